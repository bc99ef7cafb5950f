/// The commonest spellings of numbers and times, read eight characters at a time. Each function either gives what
/// braid_cell_convert() would, or declines. They load past the end of their text, into the chunk's padding.
#pragma once

#include "letters.h"
#include "scan.h"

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
                                     1000000000000000,
                                     10000000000000000,
                                     100000000000000000,
                                     1000000000000000000};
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
    return (size_t)(found ? __builtin_ctzll(found) : 64) / 8;
}

/// What braid_quick_real() does for more than eight characters, without the sign.
bool braid_quick_long_real(const char *digits, size_t length, char decimal, double *out);

/// As JSON spells a number without an exponent, but with `decimal` for its mark. If that is 0, only an integer.
BRAID_INLINE bool braid_quick_real(const char *text, size_t length, char decimal, double *out)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}, signs[] = {1, -1};
    const bool is_negative = text[0] == '-';
    text += is_negative;
    length -= is_negative;
    if (BRAID_UNLIKELY(length - 1 >= 8)) {
        const bool is_read = braid_quick_long_real(text, length, decimal, out);
        *out = is_read ? *out * signs[is_negative] : 0;
        return is_read;
    }
    const uint64_t word = braid_word_at(text);
    // No mark is found at the last character or the first, so that one there fails as a digit.
    const size_t found = braid_find_byte(word | 0xFF, decimal);
    const bool has_mark = (found + 1 < length) & (decimal != 0);
    const size_t whole = has_mark ? found : length, count = length - has_mark;
    const uint64_t before = UINT64_MAX >> (64 - 8 * whole);
    uint64_t digits;
    if (!braid_quick_word((word & before) | (word >> 8 & ~before), count, &digits) ||
        (((char)word == '0') & (whole > 1)))
        return false;
    // Both operands are exact, so the quotient is correctly rounded.
    *out = (double)(int64_t)digits / powers[count - whole] * signs[is_negative];
    return true;
}

/// The last date and second that were read. Rows near each other mostly share them.
typedef struct {
    uint64_t head, tail, clock; ///< "2024-01-", "4-01-15T" and "10:00:00".
    int64_t midnight_us, second_us;
} braid_time_memo;

/// No text matches it, as `head` and `tail` overlap.
#define BRAID_NO_TIME_MEMO ((braid_time_memo){.head = UINT64_MAX})

/// Read a date and the character after it. INT64_MIN if it is none.
int64_t braid_quick_date(const char *text);

/// Read an offset such as +05:30. INT64_MIN if it is none.
int64_t braid_quick_offset(const char *text);

/// What takes the greatest value allowed in each place of 29:59:59 to 0x7F.
#define BRAID_CLOCK_HEADROOM 0x767A7F767A7F767D

/// Read the 19 characters of 2024-01-15T10:00:00 into `memo`.
BRAID_INLINE bool braid_quick_second(const char *text, braid_time_memo *memo)
{
    const uint64_t head = braid_word_at(text), tail = braid_word_at(text + 3), clock = braid_word_at(text + 11);
    const bool is_same_day = head == memo->head && tail == memo->tail;
    if (is_same_day && clock == memo->clock)
        return true;
    const int64_t midnight_us = BRAID_LIKELY(is_same_day) ? memo->midnight_us : braid_quick_date(text);
    const uint64_t digits = clock ^ braid_word_at("00:00:00");
    const uint64_t pairs = digits * 10 + (digits >> 8), hours = pairs & 0xFF;
    if ((((digits + BRAID_CLOCK_HEADROOM) | digits) & BRAID_EACH_BYTE(0x80)) || hours > 23 || midnight_us == INT64_MIN)
        return false;
    const int64_t seconds = (int64_t)(hours * 3600 + (pairs >> 24 & 0xFF) * 60 + (pairs >> 48 & 0xFF));
    *memo = (braid_time_memo){head, tail, clock, midnight_us, midnight_us + seconds * BRAID_SECOND_US};
    return true;
}

/// As 2024-01-15T10:00:00, with up to six decimals and an offset. It may lack the offset only if `local_is_utc`.
BRAID_INLINE bool braid_quick_time(const char *text, size_t length, bool local_is_utc, braid_time_memo *memo,
                                   int64_t *out_us)
{
    if (length < 19 || !braid_quick_second(text, memo))
        return false;
    int64_t us = memo->second_us, offset_us;
    if (text[length - 1] == 'Z') {
        length -= 1;
    } else if (length >= 25 && (offset_us = braid_quick_offset(text + length - 6)) != INT64_MIN) {
        us -= offset_us;
        length -= 6;
    } else if (!local_is_utc) {
        return false;
    }
    if (length != 19) {
        uint64_t fraction;
        if (length - 21 > 5 || text[19] != '.' || !braid_quick_word(braid_word_at(text + 20), length - 20, &fraction))
            return false;
        us += (int64_t)fraction * braid_power_of_ten(26 - length);
    }
    *out_us = us;
    return true;
}
