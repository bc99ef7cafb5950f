/// Hashing and comparing the keys of groups. Most are short texts, which take two loads here, with no loop or call.
#pragma once

#include "base/base.h"

static inline bool braid_key_is_short(braid_value key)
{
    return key.length >= 1 && key.length <= 16;
}

/// Two words that between them hold every byte of a short text. They may overlap.
typedef struct {
    uint64_t head, tail;
} braid_key_words;

BRAID_INLINE braid_key_words braid_key_load(const char *bytes, size_t length)
{
    braid_key_words words = {0, 0};
    if (length >= 8) {
        memcpy(&words.head, bytes, 8);
        memcpy(&words.tail, bytes + length - 8, 8);
    } else if (length >= 4) {
        uint32_t head, tail;
        memcpy(&head, bytes, 4);
        memcpy(&tail, bytes + length - 4, 4);
        words.tail = (uint64_t)head << 32 | tail;
    } else {
        const unsigned char *few = (const unsigned char *)bytes;
        words.tail = (uint64_t)few[0] << 16 | (uint64_t)few[length / 2] << 8 | few[length - 1];
    }
    return words;
}

/// Fold a key into `seed`. Keys that are the same hash alike.
BRAID_INLINE uint64_t braid_key_hash(uint64_t seed, braid_type type, braid_value key)
{
    if (!braid_key_is_short(key))
        return braid_value_hash(seed, type, key);
    const braid_key_words words = braid_key_load(key.bytes, key.length);
    const uint64_t head = (words.head ^ seed) * 0xD6E8FEB86659FD93ULL;
    return braid_hash_word((head ^ (head >> 32)) + key.length, words.tail);
}

/// As braid_value_same().
BRAID_INLINE bool braid_key_same(braid_type type, braid_value a, braid_value b)
{
    if (a.length != b.length || !braid_key_is_short(a))
        return braid_value_same(type, a, b);
    const braid_key_words ours = braid_key_load(a.bytes, a.length), theirs = braid_key_load(b.bytes, a.length);
    return !((ours.head ^ theirs.head) | (ours.tail ^ theirs.tail));
}
