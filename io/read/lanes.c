/// Each lane holds eight characters of one cell, with the first in its lowest byte. A comparison gives a lane of ones
/// where it holds. The steps are macros, since a function that took a vector would tie its callers to one target.
#include "lanes.h"

#include "layout.h"
#include "quick.h"

typedef uint64_t lanes __attribute__((vector_size(8 * BRAID_LANES)));
typedef double real_lanes __attribute__((vector_size(8 * BRAID_LANES)));
typedef uint8_t byte_lanes __attribute__((vector_size(8 * BRAID_LANES)));
typedef uint16_t pair_lanes __attribute__((vector_size(8 * BRAID_LANES)));
typedef uint32_t half_lanes __attribute__((vector_size(8 * BRAID_LANES)));

#define WORDS_AT(c, offset)                                                                  \
    ((lanes){braid_word_at((c)[0].bytes + (offset)), braid_word_at((c)[1].bytes + (offset)), \
             braid_word_at((c)[2].bytes + (offset)), braid_word_at((c)[3].bytes + (offset))})

/// Each cell's length, with its kind in the upper half.
#define TAILS_OF(c)                                                                                       \
    ((lanes){braid_word_at(&(c)[0].length), braid_word_at(&(c)[1].length), braid_word_at(&(c)[2].length), \
             braid_word_at(&(c)[3].length)})

#define ANY(v) ((v)[0] | (v)[1] | (v)[2] | (v)[3])
#define NOT_DIGITS(v) ((((v) + BRAID_EACH_BYTE(0x76)) | (v)) & BRAID_EACH_BYTE(0x80))

// The number that eight digit values spell, by joining neighbours three times.
#define JOIN_DIGITS(v) ((half_lanes)((pair_lanes)(v) * (1 + (10 << 8)) >> 8))
#define JOIN_PAIRS(v) ((lanes)((v) * (1 + (100 << 16)) >> 16))
#define JOIN_FOURS(v) ((lanes)((half_lanes)((v)&0xFFFF) * 10000) + ((v) >> 32))
#define NUMBER(v) JOIN_FOURS(JOIN_PAIRS(JOIN_DIGITS(v)))

/// Exact below 2^52, and needs no instruction that older processors lack.
#define AS_REALS(v) ((real_lanes)((v) | 0x4330000000000000) - 0x1p52)

BRAID_INLINE void store(braid_value *cells, const lanes *values)
{
    const lanes first = {(*values)[0], 0, (*values)[1], 0}, second = {(*values)[2], 0, (*values)[3], 0};
    memcpy(cells, &first, sizeof first);
    memcpy(cells + 2, &second, sizeof second);
}

BRAID_INLINE bool read_reals(braid_value *cells, uint64_t cell_mark)
{
    const lanes tails = TAILS_OF(cells), first = WORDS_AT(cells, 0);
    const lanes is_negative = (lanes)((first & 0xFF) == '-'), is_json = (lanes)(tails >> 32 == BRAID_CELL_JSON);
    const lanes text = ((WORDS_AT(cells, 1) & is_negative) | (first & ~is_negative)) ^ BRAID_EACH_BYTE('0');
    const lanes length = (tails & UINT32_MAX) + is_negative;
    const lanes marks = (BRAID_EACH_BYTE('.' ^ '0') & is_json) | (cell_mark & ~is_json);

    const lanes aligned = text << ((64 - 8 * length) & 63);
    const lanes found = (lanes)((byte_lanes)aligned == (byte_lanes)marks);
    const lanes mark = found & -found, has_mark = (lanes)(mark != 0);
    const lanes before = (mark - 1) & has_mark, after = ~(before | ((mark << 8) - mark));
    const lanes digits = (aligned & before) << 8 | (aligned & after);

    const lanes last_place = (lanes){0} + (UINT64_C(1) << 56);
    const lanes has_leading_zero = (lanes)((text & 0xF0FF) == 0) & (lanes)(length != 1);
    const lanes faults =
        (length - 1) >> 3 | NOT_DIGITS(digits) | NOT_DIGITS(text & 0xFF) | (mark & last_place) | has_leading_zero;
    if (ANY(faults))
        return false;
    // A one in the mark's place spells the power of ten to divide by. Both are exact, so the result is rounded once.
    const lanes power = mark | (last_place & ~has_mark);
    const lanes reals = (lanes)(AS_REALS(NUMBER(digits)) / AS_REALS(NUMBER(power))) | is_negative << 63;
    store(cells, &reals);
    return true;
}

BRAID_VECTOR_CLONES static size_t read_all_reals(braid_value *cells, size_t count, char decimal)
{
    const uint64_t mark = BRAID_EACH_BYTE((unsigned char)decimal ^ '0');
    size_t done = 0;
    while (done + BRAID_LANES <= count && read_reals(cells + done, mark))
        done += BRAID_LANES;
    return done;
}

size_t braid_lanes_reals(braid_value *cells, size_t count, char decimal)
{
    return read_all_reals(cells, count, decimal);
}

BRAID_INLINE bool read_times(braid_value *cells, const braid_time_memo *date, uint64_t needs_z)
{
    const lanes clock = WORDS_AT(cells, 11) ^ braid_word_at("00:00:00");
    const lanes pairs = (clock << 3) + (clock << 1) + (clock >> 8), hours = pairs & 0xFF;
    const lanes clock_faults = (((clock + BRAID_CLOCK_HEADROOM) | clock) & BRAID_EACH_BYTE(0x80)) | (23 - hours) >> 63;

    // What follows the seconds: nothing or a point and up to six digits, then perhaps a Z.
    const lanes rest = WORDS_AT(cells, 19), rest_length = (TAILS_OF(cells) & UINT32_MAX) - 19;
    const lanes has_z = (lanes)((rest >> ((8 * rest_length - 8) & 63) & 0xFF) == 'Z') & (lanes)(rest_length != 0);
    const lanes length = rest_length + has_z;
    const lanes fraction = (rest ^ braid_word_at(".0000000")) & ~(((lanes){0} + UINT64_MAX) << (8 * length & 63));
    const lanes rest_faults =
        length >> 3 | (lanes)(length == 1) | (fraction & 0xFF) | NOT_DIGITS(fraction) | (~has_z & needs_z);

    const lanes faults =
        (WORDS_AT(cells, 0) ^ date->head) | (WORDS_AT(cells, 3) ^ date->tail) | clock_faults | rest_faults;
    if (ANY(faults))
        return false;
    const lanes seconds =
        (lanes)((half_lanes)hours * 3600 + (half_lanes)(pairs >> 24 & 0xFF) * 60) + (pairs >> 48 & 0xFF);
    const lanes times = ((lanes)((half_lanes)seconds * (uint32_t)(BRAID_SECOND_US / 64)) << 6) + NUMBER(fraction << 8) +
                        (uint64_t)date->midnight_us;
    store(cells, &times);
    return true;
}

BRAID_VECTOR_CLONES static size_t read_all_times(braid_value *cells, size_t count, bool local_is_utc)
{
    braid_time_memo date = BRAID_NO_TIME_MEMO;
    if (count < BRAID_LANES || !braid_quick_second(cells[0].bytes, &date))
        return 0;
    size_t done = 0;
    while (done + BRAID_LANES <= count && read_times(cells + done, &date, !local_is_utc))
        done += BRAID_LANES;
    return done;
}

size_t braid_lanes_times(braid_value *cells, size_t count, bool local_is_utc)
{
    return read_all_times(cells, count, local_is_utc);
}
