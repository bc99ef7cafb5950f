/// A hash table from 64-bit hashes to items. It stores no keys: the caller compares each item that has the hash.
#pragma once

#include "memory.h"

#include <string.h>

typedef struct {
    uint64_t hash;
    void *item; ///< NULL in an empty slot.
} braid_dict_slot;

/// `(braid_dict){.memory = account}` is an empty dict. Linear probing, at most half full, with no tombstones.
typedef struct {
    braid_memory *memory;
    braid_dict_slot *slots;
    size_t mask, count;
} braid_dict;

void braid_dict_fini(braid_dict *dict);
void braid_dict_clear(braid_dict *dict);

/// Add an item, which is not NULL. False if memory ran out.
bool braid_dict_add(braid_dict *dict, uint64_t hash, void *item);

/// Remove an item that was added with this hash.
void braid_dict_remove(braid_dict *dict, uint64_t hash, const void *item);

/// Run the next statement with `slot` at each slot that has `wanted` as its hash.
#define BRAID_DICT_EACH_MATCH(slot, dict, wanted)                                                              \
    for (braid_dict_slot * (slot) = (dict)->slots ? &(dict)->slots[(wanted) & (dict)->mask] : NULL;            \
         (slot) && (slot)->item; (slot) = &(dict)->slots[(size_t)((slot) - (dict)->slots + 1) & (dict)->mask]) \
        if ((slot)->hash == (wanted))

/// Run the next statement with `slot` at each full slot, in no useful order. It must not change the dict.
#define BRAID_DICT_EACH(slot, dict)                                                                            \
    for (braid_dict_slot * (slot) = (dict)->slots; (slot) && (slot) <= (dict)->slots + (dict)->mask; (slot)++) \
        if ((slot)->item)

/// An item that has this hash, or NULL: for a dict whose hashes stand for its keys.
static inline void *braid_dict_find(const braid_dict *dict, uint64_t hash)
{
    BRAID_DICT_EACH_MATCH(slot, dict, hash)
        return slot->item;
    return NULL;
}

static inline void braid_dict_prefetch(const braid_dict *dict, uint64_t hash)
{
    if (dict->slots)
        __builtin_prefetch(&dict->slots[hash & dict->mask]);
}

/// Fold `word` into `seed`.
static inline uint64_t braid_hash_word(uint64_t seed, uint64_t word)
{
    const __uint128_t product = (__uint128_t)(word ^ seed ^ 0xA0761D6478BD642FULL) * 0x9E3779B97F4A7C15ULL;
    const uint64_t folded = ((uint64_t)product ^ (uint64_t)(product >> 64)) * 0xD6E8FEB86659FD93ULL;
    return folded ^ (folded >> 32);
}

static inline uint64_t braid_hash_bytes(uint64_t seed, const char *bytes, size_t length)
{
    uint64_t word = 0;
    seed += length * 0x9E3779B97F4A7C15ULL;
    if (length >= 8) {
        for (size_t at = 0; at + 8 < length; at += 8) {
            memcpy(&word, bytes + at, 8);
            seed = braid_hash_word(seed, word);
        }
        memcpy(&word, bytes + length - 8, 8);
    } else if (length >= 4) {
        uint32_t first, last;
        memcpy(&first, bytes, 4);
        memcpy(&last, bytes + length - 4, 4);
        word = (uint64_t)first << 32 | last;
    } else if (length) {
        const unsigned char *few = (const unsigned char *)bytes;
        word = (uint64_t)few[0] << 16 | (uint64_t)few[length / 2] << 8 | few[length - 1];
    }
    return braid_hash_word(seed, word);
}
