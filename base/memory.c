#include "memory.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jemalloc/jemalloc.h>

// Weak, because a library that is linked to jemalloc cannot be loaded with dlopen. Programs link it; hosts may not.
#pragma weak mallocx
#pragma weak dallocx
#pragma weak mallctl

enum { MAX_NODES = 64, SIZE_BITS = 48 };

typedef struct {
    braid_memory *memory;
    uint64_t size : SIZE_BITS; // Of the whole allocation.
    uint64_t offset : 15;      // From its start to the caller's block.
    uint64_t on_heap : 1;      // It came from mallocx.
} header;

void braid_memory_init(braid_memory *memory, braid_memory *parent)
{
    *memory = (braid_memory){.allocator = parent->allocator, .parent = parent, .heap = parent->heap};
}

static void refund(braid_memory *memory, const braid_memory *stop, size_t size)
{
    for (; memory != stop; memory = memory->parent)
        atomic_fetch_sub_explicit(&memory->used_bytes, size, memory_order_relaxed);
}

static bool charge(braid_memory *memory, size_t size)
{
    for (braid_memory *account = memory; account; account = account->parent) {
        const size_t used = atomic_fetch_add_explicit(&account->used_bytes, size, memory_order_relaxed) + size;
        if (account->limit_bytes && used > account->limit_bytes) {
            refund(memory, account->parent, size);
            return false;
        }
    }
    return true;
}

static char *take(const braid_allocator *allocator, unsigned heap, size_t size)
{
    if (allocator)
        return allocator->allocate(allocator->user, size);
    return heap ? mallocx(size, (int)MALLOCX_ARENA(heap) | MALLOCX_TCACHE_NONE) : malloc(size);
}

static void *allocate_aligned(braid_memory *memory, size_t size, size_t alignment)
{
    if (size >> (SIZE_BITS - 1))
        return NULL;
    const size_t whole = braid_round_up(size, alignment) + alignment;
    if (!charge(memory, whole))
        return NULL;
    const unsigned heap = atomic_load_explicit(&memory->heap, memory_order_relaxed);
    char *start = take(memory->allocator, heap, whole);
    if (!start) {
        refund(memory, NULL, whole);
        return NULL;
    }
    const size_t offset = alignment - (uintptr_t)start % alignment;
    ((header *)(void *)(start + offset))[-1] =
        (header){memory, whole & ((1ULL << SIZE_BITS) - 1), offset & 0x7FFF, heap != 0};
    return start + offset;
}

void *braid_allocate_raw(braid_memory *memory, size_t size)
{
    return allocate_aligned(memory, size, sizeof(header));
}

void *braid_allocate(braid_memory *memory, size_t size)
{
    void *block = braid_allocate_raw(memory, size);
    return block ? memset(block, 0, size) : NULL;
}

void *braid_allocate_lines(braid_memory *memory, size_t size)
{
    void *block = allocate_aligned(memory, size, BRAID_CACHE_LINE);
    return block ? memset(block, 0, size) : NULL;
}

void braid_free(void *block)
{
    if (!block)
        return;
    const header head = ((header *)block)[-1];
    const braid_allocator *allocator = head.memory->allocator;
    char *start = (char *)block - head.offset;
    BRAID_UNPOISON(start, head.size);
    refund(head.memory, NULL, head.size); // This may release the account itself, so it comes first.
    if (allocator)
        allocator->release(allocator->user, start, head.size);
    else if (head.on_heap)
        dallocx(start, MALLOCX_TCACHE_NONE);
    else
        free(start);
}

BRAID_NOINLINE bool braid_array_grow(braid_memory *memory, void *items_at, size_t *capacity, size_t needed,
                                     size_t item_size)
{
    const size_t larger = BRAID_MAX(needed, 2 * *capacity + 4);
    size_t size;
    void *old;
    void *items = __builtin_mul_overflow(larger, item_size, &size) ? NULL : braid_allocate_raw(memory, size);
    if (!items)
        return false;
    memcpy(&old, items_at, sizeof old);
    if (old)
        memcpy(items, old, *capacity * item_size);
    braid_free(old);
    memcpy(items_at, &items, sizeof items);
    *capacity = larger;
    return true;
}

// jemalloc never lets go of an arena's hooks, so these last as long as the process.
typedef struct {
    extent_hooks_t hooks;
    extent_alloc_t *take_pages;
    braid_heap_placer *place;
    unsigned node, arena;
} node_heap;

static void *take_placed_pages(extent_hooks_t *hooks, void *address, size_t size, size_t alignment, bool *zero,
                               bool *commit, unsigned arena)
{
    const node_heap *heap = BRAID_OWNER(hooks, node_heap, hooks);
    void *pages = heap->take_pages(hooks, address, size, alignment, zero, commit, arena);
    if (pages)
        heap->place(pages, size, heap->node);
    return pages;
}

static void make_heap(node_heap *heap, unsigned node, braid_heap_placer *place)
{
    extent_hooks_t *hooks;
    unsigned arena;
    size_t hooks_size = sizeof hooks, arena_size = sizeof arena;
    char name[64];
    if (mallctl("arenas.create", &arena, &arena_size, NULL, 0) != 0)
        return;
    (void)snprintf(name, sizeof name, "arena.%u.extent_hooks", arena);
    if (mallctl(name, &hooks, &hooks_size, NULL, 0) != 0)
        return;
    *heap = (node_heap){*hooks, hooks->alloc, place, node, arena};
    heap->hooks.alloc = take_placed_pages;
    hooks = &heap->hooks;
    (void)mallctl(name, NULL, NULL, &hooks, sizeof hooks); // Without the hooks, pages go where they are first touched.
}

unsigned braid_heap_of_node(unsigned node, braid_heap_placer *place)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static node_heap heaps[MAX_NODES];
    if (!mallctl || node >= MAX_NODES)
        return 0;
    pthread_mutex_lock(&lock);
    if (!heaps[node].arena)
        make_heap(&heaps[node], node, place);
    const unsigned arena = heaps[node].arena;
    pthread_mutex_unlock(&lock);
    return arena;
}

void braid_heap_decay(void)
{
    char name[32];
    (void)snprintf(name, sizeof name, "arena.%d.decay", MALLCTL_ARENAS_ALL);
    if (mallctl)
        (void)mallctl(name, NULL, NULL, NULL, 0);
}

void braid_heap_forgo_cache(void)
{
    if (mallctl)
        (void)mallctl("thread.tcache.enabled", NULL, NULL, &(bool){false}, sizeof(bool));
}
