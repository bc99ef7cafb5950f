/// Parts of TEXT values. Whatever the bytes are, these stay within them.
#pragma once

#include "../builtin.h"

static inline braid_value braid_slice(braid_value text, size_t from, size_t to)
{
    return from < to ? braid_bytes(text.bytes + from, to - from) : braid_bytes("", 0);
}

/// The offset that is `characters` after the offset `from`, or the text's length.
static inline size_t braid_slice_skip(braid_value text, size_t from, int64_t characters)
{
    for (; characters > 0 && from < text.length; characters--)
        for (from++; from < text.length && braid_utf8_continues(text.bytes[from]);)
            from++;
    return from;
}

/// The offset that is `characters` before the offset `to`, or 0.
static inline size_t braid_slice_back(braid_value text, size_t to, uint64_t characters)
{
    for (; characters && to; characters--)
        for (to--; to && braid_utf8_continues(text.bytes[to]);)
            to--;
    return to;
}

/// The offset of the first `part` at or after `from`; SIZE_MAX if there is none.
static inline size_t braid_slice_find(braid_value text, size_t from, braid_value part)
{
    if (!part.length)
        return from;
    const char *found = part.length <= text.length - from
                            ? memmem(text.bytes + from, text.length - from, part.bytes, part.length)
                            : NULL;
    return found ? (size_t)(found - text.bytes) : SIZE_MAX;
}

static inline void braid_slice_add(braid_buffer *out, braid_value text)
{
    braid_buffer_add(out, text.bytes, text.length);
}

/// Whether the text is this word, in any letter case.
static inline bool braid_slice_is(braid_value text, const char *word)
{
    return text.length && braid_name_matches(word, text.bytes, text.length);
}

/// The text with each character changed by `map`.
braid_value braid_text_map(const braid_call *call, braid_value text, uint32_t (*map)(uint32_t));
