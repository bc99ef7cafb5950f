/// The commonest spellings of numbers and times, read eight characters at a time. Each function either gives what
/// braid_cell_convert() would, or declines. They load past the end of their text, into the chunk's padding.
#pragma once

#include "layout.h"

#define BRAID_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/// Whether every byte is from 0 to 9.
BRAID_INLINE bool braid_are_digit_values(uint64_t values)
{
    return !(((values + BRAID_EACH_BYTE(0x76)) | values) & BRAID_EACH_BYTE(0x80));
}

/// The number that the first `count` characters of `word` spell, for a count from 1 to 8.
BRAID_INLINE bool braid_quick_word(uint64_t word, size_t count, uint64_t *out)
{
    const uint64_t digits = (word ^ BRAID_EACH_BYTE('0')) << (64 - 8 * count);
    const uint64_t pairs = (digits * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF;
    const uint64_t fours = (pairs * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF;
    *out = fours * (1 + (UINT64_C(10000) << 32)) >> 32;
    return braid_are_digit_values(digits);
}

BRAID_INLINE int64_t braid_power_of_ten(size_t exponent)
{
    static const int64_t powers[] = {1,
                                     10,
                                     100,
                                     1000,
                                     10000,
                                     100000,
                                     1000000,
                                     10000000,
                                     100000000,
                                     1000000000,
                                     10000000000,
                                     100000000000,
                                     1000000000000,
                                     10000000000000,
                                     100000000000000,
                                     1000000000000000};
    return powers[exponent];
}

/// Add `count` more digits, at least one, to `*number`.
BRAID_INLINE bool braid_quick_digits(const char *text, size_t count, uint64_t *number)
{
    uint64_t part;
    for (; count > 8; count -= 8, text += 8) {
        if (!braid_quick_word(braid_word_at(text), 8, &part))
            return false;
        *number = *number * 100000000 + part;
    }
    const bool is_read = braid_quick_word(braid_word_at(text), count, &part);
    *number = *number * (uint64_t)braid_power_of_ten(count) + part;
    return is_read;
}

/// As JSON spells an integer, with at most 18 digits.
BRAID_INLINE bool braid_quick_integer(const char *text, size_t length, int64_t *out)
{
    const bool is_negative = text[0] == '-';
    const size_t count = length - is_negative;
    uint64_t number = 0;
    if (count - 1 >= 18 || ((text[is_negative] == '0') & (count > 1)) ||
        !braid_quick_digits(text + is_negative, count, &number))
        return false;
    *out = is_negative ? -(int64_t)number : (int64_t)number;
    return true;
}

/// Where `wanted` first is in a word, or 8.
BRAID_INLINE size_t braid_find_byte(uint64_t word, char wanted)
{
    const uint64_t apart = word ^ BRAID_EACH_BYTE((unsigned char)wanted);
    const uint64_t found = (apart - BRAID_EACH_BYTE(1)) & ~apart & BRAID_EACH_BYTE(0x80);
    return found ? (size_t)__builtin_ctzll(found) / 8 : 8;
}

/// What braid_quick_real() does for more than eight characters, without the sign.
bool braid_quick_long_real(const char *digits, size_t length, char decimal, double *out);

/// As JSON spells a number without an exponent, but with `decimal` for its mark. If that is 0, only an integer.
BRAID_INLINE bool braid_quick_real(const char *text, size_t length, char decimal, double *out)
{
    const bool is_negative = text[0] == '-';
    text += is_negative;
    length -= is_negative;
    double real;
    if (BRAID_LIKELY(length - 1 < 8)) {
        const uint64_t word = braid_word_at(text);
        const size_t found = braid_find_byte(word, decimal), whole = BRAID_MIN(found, length);
        const size_t count = length - (whole < length);
        if (!whole | (whole + 1 == length) | (!decimal & (whole < length)) | ((text[0] == '0') & (whole > 1)))
            return false;
        const uint64_t before = UINT64_MAX >> (64 - 8 * whole);
        uint64_t digits;
        if (!braid_quick_word((word & before) | (word >> 8 & ~before), count, &digits))
            return false;
        // Both operands are exact, so the quotient is correctly rounded.
        real = (double)(int64_t)digits / (double)braid_power_of_ten(count - whole);
    } else if (!braid_quick_long_real(text, length, decimal, &real)) {
        return false;
    }
    const uint64_t bits = braid_word_at(&real) | (uint64_t)is_negative << 63;
    memcpy(out, &bits, sizeof bits);
    return true;
}

/// The last date read, with the character after it. Rows near each other mostly share theirs.
typedef struct {
    uint64_t head, tail; ///< "2024-01-" and "4-01-15T".
    int64_t midnight_us;
} braid_date_memo;

#define BRAID_NO_DATE ((braid_date_memo){.head = UINT64_MAX})

bool braid_quick_new_date(braid_date_memo *memo, const char *text);

/// Read an offset such as +05:30.
bool braid_quick_offset(const char *text, int64_t *time_us);

/// As 2024-01-15T10:00:00, with up to six decimals and an offset. It may lack the offset only if `local_is_utc`.
BRAID_INLINE bool braid_quick_time(const char *text, size_t length, bool local_is_utc, braid_date_memo *memo,
                                   int64_t *out_us)
{
    if (length < 19)
        return false;
    if (BRAID_UNLIKELY((braid_word_at(text) != memo->head) | (braid_word_at(text + 3) != memo->tail)) &&
        !braid_quick_new_date(memo, text))
        return false;
    const uint64_t clock = braid_word_at(text + 11) ^ braid_word_at("00:00:00");
    const uint64_t pairs = clock * 10 + (clock >> 8), hours = pairs & 0xFF;
    // Each byte, plus what takes its greatest allowed value to 0x7F, must not reach 0x80.
    if ((((clock + 0x767A7F767A7F767D) | clock) & BRAID_EACH_BYTE(0x80)) | (hours > 23))
        return false;
    int64_t us = memo->midnight_us +
                 (int64_t)(hours * 3600 + (pairs >> 24 & 0xFF) * 60 + (pairs >> 48 & 0xFF)) * BRAID_SECOND_US;

    if (text[length - 1] == 'Z')
        length -= 1;
    else if (length >= 25 && text[length - 3] == ':' && braid_quick_offset(text + length - 6, &us))
        length -= 6;
    else if (!local_is_utc)
        return false;
    if (length != 19) {
        uint64_t fraction;
        if (length - 21 > 5 || text[19] != '.' || !braid_quick_word(braid_word_at(text + 20), length - 20, &fraction))
            return false;
        us += (int64_t)fraction * braid_power_of_ten(26 - length);
    }
    *out_us = us;
    return true;
}

/// What the quick readers need to know of the options, and remember between rows.
typedef struct {
    bool reads_times, local_is_utc;
    const char *null_spelling;
    size_t null_length;       ///< SIZE_MAX if there is no such option.
    braid_date_memo dates[4]; ///< By column, modulo their number.
} braid_quick_state;

static inline braid_quick_state braid_quick_start(const braid_read_options *options)
{
    return (braid_quick_state){.reads_times = !options->time_format,
                               .local_is_utc = !options->zone,
                               .null_spelling = options->null_spelling,
                               .null_length = options->null_spelling ? strlen(options->null_spelling) : SIZE_MAX,
                               .dates = {BRAID_NO_DATE, BRAID_NO_DATE, BRAID_NO_DATE, BRAID_NO_DATE}};
}

/// The `null` option may spell what is otherwise a plain value, such as -9999.
BRAID_INLINE bool braid_quick_may_be_null(const braid_quick_state *state, const char *text, size_t length)
{
    return BRAID_UNLIKELY(length == state->null_length) && text[0] == state->null_spelling[0];
}

/// Read the text of a number, a time or a truth value.
BRAID_INLINE bool braid_quick_value(braid_quick_state *state, const braid_file_column *column, char decimal,
                                    const char *text, size_t length, braid_value *out)
{
    out->length = out->is_null = 0;
    if (column->type == BRAID_TYPE_DOUBLE)
        return braid_quick_real(text, length, decimal, &out->real);
    if (column->type == BRAID_TYPE_TIMESTAMP)
        return state->reads_times &&
               braid_quick_time(text, length, state->local_is_utc, &state->dates[column->slot % 4], &out->integer);
    if (column->type == BRAID_TYPE_BIGINT)
        return braid_quick_integer(text, length, &out->integer);
    out->integer = length == 4;
    return column->type == BRAID_TYPE_BOOLEAN &&
           (length == 4 ? memcmp(text, "true", 4) == 0 : length == 5 && memcmp(text, "false", 5) == 0);
}
