/// Marking the bytes that give text its structure, one bit for each, with the widest vectors that the processor has.
#pragma once

#include "base/base.h"

/// Text is followed by this many zero bytes, so that vectors and words can be loaded past its end.
enum { BRAID_TEXT_PADDING = 128 };

/// Marked are `first`, `second`, the control characters and, if `high`, the bytes that are not ASCII.
typedef struct {
    char first, second;
    bool high;
} braid_mark_set;

/// Fill one word of `marks` for each block of 64 bytes. Returns whether any byte is not ASCII.
typedef bool braid_scanner(const char *text, size_t blocks, braid_mark_set set, uint64_t *marks);

/// The scanners that this processor can run: the portable one at `index` 0, then ever faster ones, then NULL.
braid_scanner *braid_scanner_at(size_t index);
braid_scanner *braid_scanner_best(void);

static inline uint64_t braid_word_at(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/// The first marked position from `at` on. The padding is marked, so there always is one.
BRAID_INLINE size_t braid_next_mark(const uint64_t *marks, size_t at)
{
    for (;; at += 56) {
        const uint64_t ahead = braid_word_at((const char *)marks + at / 8) >> (at % 8);
        if (BRAID_LIKELY(ahead))
            return at + (size_t)__builtin_ctzll(ahead);
    }
}
