/// The one seam to the heap. Every block is charged to an account, and to the accounts above it.
#pragma once

#include "language.h"

#include <braid/types.h>
#include <stdatomic.h>

/// An account. Zero is a valid one, on the default allocator and without a limit. Threads: any.
typedef struct braid_memory {
    const braid_allocator *allocator; ///< NULL for jemalloc if the process has it, else malloc.
    struct braid_memory *parent;
    size_t limit_bytes; ///< 0 for none.
    _Atomic size_t used_bytes;
    _Atomic unsigned heap; ///< The jemalloc arena for new blocks, from braid_heap_of_node(); 0 for the thread's own.
} braid_memory;

/// An account that takes from the same allocator and heap as `parent`, and is charged to it too.
void braid_memory_init(braid_memory *memory, braid_memory *parent);

/// A block aligned to 16 bytes, or NULL. braid_allocate_raw() leaves it unwritten, the others zero it.
void *braid_allocate(braid_memory *memory, size_t size);
void *braid_allocate_raw(braid_memory *memory, size_t size);
void *braid_allocate_lines(braid_memory *memory, size_t size); ///< On cache lines of its own.
#define BRAID_NEW(memory, type, count) ((type *)braid_allocate(memory, sizeof(type) * (count)))

/// Release a block to the account that it came from, which must still exist. Accepts NULL.
void braid_free(void *block);

/// A growing array. Zero is an empty one. Its items live on the heap or in an arena, by which call grows it.
#define BRAID_ARRAY(type)       \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/// Make room for `needed` items in a heap array, which braid_free(array.items) releases. False if memory ran out.
#define braid_array_reserve(memory, array, needed) \
    ((needed) <= (array)->capacity ||              \
     braid_array_grow(memory, &(array)->items, &(array)->capacity, needed, sizeof *(array)->items))

/// Append an item to a heap array. False if memory ran out.
#define braid_array_push(memory, array, ...) \
    (braid_array_reserve(memory, array, (array)->count + 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

bool braid_array_grow(braid_memory *memory, void *items_at, size_t *capacity, size_t needed, size_t item_size);

/// Called for each range of fresh pages that a heap takes from the system.
typedef void braid_heap_placer(void *pages, size_t size, unsigned node);

/// The process's jemalloc arena for a NUMA node, made on first use. 0 if the process does not run on jemalloc.
unsigned braid_heap_of_node(unsigned node, braid_heap_placer *place);

/// These do nothing without jemalloc. It gives back pages that have long been free only while it is in use, and the
/// first has it do so now. The second is for a thread that seldom allocates, whose cache would only take room.
void braid_heap_decay(void);
void braid_heap_forgo_cache(void);

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define BRAID_POISON(start, size) ASAN_POISON_MEMORY_REGION(start, size)
#define BRAID_UNPOISON(start, size) ASAN_UNPOISON_MEMORY_REGION(start, size)
#else
#define BRAID_POISON(start, size) ((void)(start), (void)(size))
#define BRAID_UNPOISON(start, size) ((void)(start), (void)(size))
#endif
