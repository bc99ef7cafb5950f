// Values as a cast to TEXT spells them, which is as PostgreSQL does.
#include "builtin.h"

#include <inttypes.h>
#include <stdlib.h>

void braid_hex_spell(braid_buffer *out, braid_value bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.length && !out->failed; i++) {
        const unsigned char byte = (unsigned char)bytes.bytes[i];
        braid_buffer_add(out, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
    }
}

static void spell_clock(braid_buffer *out, uint64_t us)
{
    const uint64_t seconds = us / BRAID_SECOND_US;
    unsigned fraction = (unsigned)(us % BRAID_SECOND_US);
    braid_buffer_print(out, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (!fraction)
        return;
    int digits = 6;
    for (; fraction % 10 == 0; fraction /= 10)
        digits--;
    braid_buffer_print(out, ".%0*u", digits, fraction);
}

void braid_offset_spell(braid_buffer *out, int64_t offset_us)
{
    const int seconds = abs((int)(offset_us / BRAID_SECOND_US));
    braid_buffer_print(out, "%c%02d", offset_us < 0 ? '-' : '+', seconds / 3600);
    if (seconds % 3600)
        braid_buffer_print(out, ":%02d", seconds / 60 % 60);
    if (seconds % 60)
        braid_buffer_print(out, ":%02d", seconds % 60);
}

static void spell_timestamp(braid_buffer *out, int64_t us, const braid_zone *zone)
{
    const int64_t local_us = braid_zone_to_local(zone, us);
    const braid_civil civil = braid_civil_from_us(local_us);
    braid_buffer_print(out, "%04d-%02d-%02d ", civil.year, civil.month, civil.day);
    spell_clock(out, (uint64_t)(local_us - braid_floor_divide(local_us, BRAID_DAY_US) * BRAID_DAY_US));
    braid_offset_spell(out, local_us - us);
}

static void spell_interval(braid_buffer *out, int64_t us)
{
    const int64_t days = us / BRAID_DAY_US, rest_us = us % BRAID_DAY_US;
    if (days)
        braid_buffer_print(out, "%" PRId64 " day%s%s", days, days == 1 ? "" : "s", rest_us ? " " : "");
    if (rest_us < 0)
        braid_buffer_add_char(out, '-');
    if (rest_us || !days)
        spell_clock(out, (uint64_t)llabs(rest_us));
}

void braid_value_spell(braid_buffer *out, braid_type type, braid_value value, const braid_zone *zone)
{
    char digits[BRAID_NUMBER_CHARS];
    if (type == DOUBLE) {
        braid_buffer_add(out, digits, braid_real_print(value.real, digits));
    } else if (type == TIMESTAMP) {
        spell_timestamp(out, value.integer, zone);
    } else if (type == INTERVAL) {
        spell_interval(out, value.integer);
    } else if (type == BYTES) {
        braid_buffer_add_string(out, "\\x");
        braid_hex_spell(out, value);
    } else if (type == TEXT || type == JSON) {
        braid_buffer_add(out, value.bytes, value.length);
    } else {
        braid_value_print(out, type, value);
    }
}
