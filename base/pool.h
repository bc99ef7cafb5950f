/// Recycled pieces for an operator's state, so that a query in its stride allocates nothing.
#pragma once

#include "arena.h"

/// Pieces up to this size are kept on free lists; larger ones go to and from the heap.
enum { BRAID_POOL_LARGEST_BYTES = 64 * 1024, BRAID_POOL_CLASSES = 48 };

typedef struct braid_pool_piece {
    struct braid_pool_piece *next, *previous;
} braid_pool_piece;

/// `(braid_pool){.arena.memory = account}` is an empty pool. Threads: one at a time.
typedef struct {
    braid_arena arena;
    braid_pool_piece *free[BRAID_POOL_CLASSES];
    braid_pool_piece *large;
} braid_pool;

/// Release every piece, given back or not.
void braid_pool_fini(braid_pool *pool);

void *braid_pool_take_new(braid_pool *pool, size_t size);
void braid_pool_give_large(braid_pool *pool, void *piece);

/// Classes are 16 bytes apart up to 256, and then four to each doubling.
static inline size_t braid_pool_class(size_t size)
{
    if (BRAID_LIKELY(size <= 256))
        return (size - 1) / 16;
    const size_t top = 63 - (size_t)__builtin_clzll(size - 1);
    return 16 + (top - 8) * 4 + (((size - 1) >> (top - 2)) & 3);
}

/// `size` unwritten bytes, at least 1, aligned to 16. NULL if memory ran out.
static inline void *braid_pool_take(braid_pool *pool, size_t size)
{
    braid_pool_piece *piece = size <= BRAID_POOL_LARGEST_BYTES ? pool->free[braid_pool_class(size)] : NULL;
    if (BRAID_UNLIKELY(!piece))
        return braid_pool_take_new(pool, size);
    BRAID_UNPOISON(piece, BRAID_MAX(size, sizeof *piece));
    pool->free[braid_pool_class(size)] = piece->next;
    return piece;
}

/// Give back a piece with the size that it was taken with.
static inline void braid_pool_give(braid_pool *pool, void *bytes, size_t size)
{
    if (BRAID_UNLIKELY(size > BRAID_POOL_LARGEST_BYTES)) {
        braid_pool_give_large(pool, bytes);
        return;
    }
    braid_pool_piece *piece = bytes;
    piece->next = pool->free[braid_pool_class(size)];
    pool->free[braid_pool_class(size)] = piece;
    BRAID_POISON(piece, size);
}
