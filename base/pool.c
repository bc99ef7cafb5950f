#include "pool.h"

static size_t class_bytes(size_t class)
{
    if (class < 16)
        return (class + 1) * 16;
    return (size_t)(5 + class % 4) << (class / 4 + 2);
}

void braid_pool_fini(braid_pool *pool)
{
    while (pool->large)
        braid_pool_give_large(pool, pool->large + 1);
    braid_arena_fini(&pool->arena);
    *pool = (braid_pool){.arena = pool->arena};
}

BRAID_NOINLINE void *braid_pool_take_new(braid_pool *pool, size_t size)
{
    if (size <= BRAID_POOL_LARGEST_BYTES)
        return braid_arena_take(&pool->arena, class_bytes(braid_pool_class(size)));
    braid_pool_piece *link = braid_allocate_raw(pool->arena.memory, sizeof *link + size);
    if (!link)
        return NULL;
    *link = (braid_pool_piece){.next = pool->large};
    if (pool->large)
        pool->large->previous = link;
    pool->large = link;
    return link + 1;
}

void braid_pool_give_large(braid_pool *pool, void *piece)
{
    braid_pool_piece *link = (braid_pool_piece *)piece - 1;
    if (link == pool->large)
        pool->large = link->next;
    else
        link->previous->next = link->next;
    if (link->next)
        link->next->previous = link->previous;
    braid_free(link);
}
