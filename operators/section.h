/// A stretch of saved bytes with its length in front, so that a reader can take it whole or pass it by.
#pragma once

#include "base/base.h"

#include <endian.h>

/// Returns where the section's bytes start.
static inline size_t braid_section_begin(braid_buffer *out)
{
    braid_save_word(out, 0);
    return out->length;
}

static inline void braid_section_end(braid_buffer *out, size_t start)
{
    const uint64_t length = htole64(out->length - start);
    if (!out->failed)
        memcpy(out->bytes + start - sizeof length, &length, sizeof length);
}

/// It is empty and damaged if `in` is.
static inline braid_snapshot braid_section_load(braid_snapshot *in)
{
    const uint64_t length = braid_load_word(in);
    const char *start = in->next;
    in->damaged |= length > (size_t)(in->end - start);
    in->next += in->damaged ? 0 : length;
    return (braid_snapshot){start, in->next, in->damaged};
}
