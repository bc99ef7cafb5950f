/// Saving and loading what operators hold. Rows wait while state is saved, so writers take things as they lie in memory
/// and fetch ahead, and leave any sorting to the reader.
#pragma once

#include "base/base.h"

#include <endian.h>

/// How many items ahead a walk asks for memory.
enum { BRAID_LOOK_AHEAD = 16 };

/// Always inlined, or the compiler would take it for a function with no effect and drop the call.
BRAID_INLINE void braid_prefetch_item(const void *item)
{
    if (!item)
        return;
    __builtin_prefetch(item);
    __builtin_prefetch((const char *)item + BRAID_CACHE_LINE);
    __builtin_prefetch((const char *)item + (size_t)2 * BRAID_CACHE_LINE);
}

/// A walk over a dict's items, a few at a time and in no useful order. It starts as `{.of = dict}`.
typedef struct {
    const braid_dict *of;
    size_t next_slot, count, coming_count;
    void *items[BRAID_LOOK_AHEAD], *coming[BRAID_LOOK_AHEAD];
} braid_dict_walk;

/// Go on to the next few `items`, and ask for the memory of those after them. False at the end.
bool braid_dict_walk_on(braid_dict_walk *walk);

/// Bring linked lists into the cache. They are followed side by side, so that their misses overlap. `links` are their
/// heads, which may be NULL, and are used up.
void braid_scout_lists(const void **links, size_t count, size_t next_offset);

static inline char *braid_put_word(char *at, uint64_t word)
{
    word = htole64(word);
    memcpy(at, &word, sizeof word);
    return at + sizeof word;
}

/// As braid_save_word() for each word and then braid_save_value() for each value, but in one step.
BRAID_INLINE void braid_save_record(braid_buffer *out, const uint64_t *words, size_t word_count,
                                    const braid_type *types, const braid_value *values, size_t width)
{
    char *const start = braid_buffer_room(out, word_count * sizeof *words + braid_row_size(values, width)), *at = start;
    if (!start)
        return;
    for (size_t i = 0; i < word_count; i++)
        at = braid_put_word(at, words[i]);
    for (size_t i = 0; i < width; i++) {
        const braid_value value = values[i];
        *at++ = (char)!value.is_null;
        if (!value.is_null)
            at = braid_put_word(at, braid_type_has_bytes(types[i]) ? value.length : (uint64_t)value.integer);
        if (value.length)
            at = mempcpy(at, value.bytes, value.length);
    }
    out->length += (size_t)(at - start);
}

static inline void braid_save_words(braid_buffer *out, const uint64_t *words, size_t count)
{
    braid_save_record(out, words, count, NULL, NULL, 0);
}

/// What braid_load_stamp() reads.
#define BRAID_STAMP_WORDS(stamp) (stamp).sequence, (uint64_t)(stamp).time_us, (stamp).flags

/// Write rows and their stamps, and read them back with their bytes in the snapshot.
void braid_save_row(braid_buffer *out, const braid_type *types, const braid_value *values, size_t width);
void braid_load_row(braid_snapshot *in, const braid_type *types, braid_value *values, size_t width);
void braid_save_stamp(braid_buffer *out, const braid_stamp *stamp);
braid_stamp braid_load_stamp(braid_snapshot *in);

static inline braid_status braid_load_status(const braid_snapshot *in)
{
    return in->damaged ? BRAID_ERR_DATA : BRAID_OK;
}

/// Reads the rest of a record. Unless it `keeps` it, that is only to find its end.
typedef braid_status braid_record_loader(void *user, braid_snapshot *in, bool keeps);

/// Read a count and that many records, and keep them in the order of their first words.
braid_status braid_load_in_order(braid_snapshot *in, braid_memory *memory, braid_record_loader *load, void *user);

/// Begin a section: bytes with their length in front, which a reader can take whole or pass by. Returns where the
/// section's bytes start.
static inline size_t braid_section_begin(braid_buffer *out)
{
    braid_save_word(out, 0);
    return out->length;
}

/// End it with a count of items in front, in place of its length.
static inline void braid_section_end_counted(braid_buffer *out, size_t start, uint64_t count)
{
    if (!out->failed)
        braid_put_word(out->bytes + start - sizeof count, count);
}

static inline void braid_section_end(braid_buffer *out, size_t start)
{
    braid_section_end_counted(out, start, out->length - start);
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
