#include "snapshot.h"

#include "batch.h"
#include "bounds.h"

#include <endian.h>

#define FARTHEST (INT64_C(1) << 61)

void braid_save_word(braid_buffer *out, uint64_t word)
{
    word = htole64(word);
    braid_buffer_add(out, &word, sizeof word);
}

void braid_save_value(braid_buffer *out, braid_type type, braid_value value)
{
    braid_buffer_add_char(out, value.is_null ? 0 : 1);
    if (value.is_null)
        return;
    braid_save_word(out, braid_type_has_bytes(type) ? value.length : (uint64_t)value.integer);
    braid_buffer_add(out, value.bytes, value.length);
}

static const char *take(braid_snapshot *in, uint64_t size)
{
    in->damaged |= size > (size_t)(in->end - in->next);
    if (in->damaged)
        return NULL;
    in->next += size;
    return in->next - size;
}

uint64_t braid_load_word(braid_snapshot *in)
{
    uint64_t word = 0;
    const char *bytes = take(in, sizeof word);
    if (bytes)
        memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

int64_t braid_load_count(braid_snapshot *in)
{
    const int64_t count = (int64_t)braid_load_word(in);
    in->damaged |= count < 0 || count > FARTHEST;
    return in->damaged ? 0 : count;
}

int64_t braid_load_time(braid_snapshot *in)
{
    const int64_t time_us = (int64_t)braid_load_word(in);
    in->damaged |= time_us != BRAID_NO_TIME && (time_us < -FARTHEST || time_us > FARTHEST);
    return in->damaged ? 0 : time_us;
}

braid_value braid_load_value(braid_snapshot *in, braid_type type)
{
    const char *present = take(in, 1);
    if (!present || !*present)
        return braid_null();
    const uint64_t word = braid_load_word(in);
    if (!braid_type_has_bytes(type))
        return braid_integer((int64_t)word);
    in->damaged |= word > BRAID_MAX_ROW_BYTES;
    const char *bytes = take(in, word);
    return bytes ? braid_bytes(bytes, word) : braid_null();
}
