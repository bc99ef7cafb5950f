/// Memory that is taken piece by piece and given back whole: a plan's, or one step's scratch.
#pragma once

#include "memory.h"

typedef struct braid_arena_block braid_arena_block;

/// `(braid_arena){.memory = account}` is an empty arena. Threads: one at a time.
typedef struct {
    braid_memory *memory;
    char *next, *end;
    braid_arena_block *current; ///< The block that `next` is in, linked to the earlier ones.
    braid_arena_block *spare;   ///< Blocks that a rewind gave back.
} braid_arena;

typedef struct {
    char *next;
    braid_arena_block *block;
} braid_arena_mark;

void braid_arena_fini(braid_arena *arena);
void *braid_arena_take_from_new_block(braid_arena *arena, size_t size);
void braid_arena_drop_blocks(braid_arena *arena, braid_arena_mark mark);

/// Unwritten bytes aligned to 16, or NULL if memory ran out.
static inline void *braid_arena_take(braid_arena *arena, size_t size)
{
    if (BRAID_UNLIKELY(size >= (size_t)(arena->end - arena->next)))
        return braid_arena_take_from_new_block(arena, size);
    void *piece = arena->next;
    arena->next += braid_round_up(size, 16);
    BRAID_UNPOISON(piece, size);
    return piece;
}

static inline braid_arena_mark braid_arena_here(const braid_arena *arena)
{
    return (braid_arena_mark){arena->next, arena->current};
}

/// Give back all that was taken since `mark`; a zero mark is the start. The blocks are kept for reuse.
static inline void braid_arena_rewind(braid_arena *arena, braid_arena_mark mark)
{
    if (BRAID_UNLIKELY(mark.block != arena->current)) {
        braid_arena_drop_blocks(arena, mark);
        return;
    }
    BRAID_POISON(mark.next, (size_t)(arena->next - mark.next));
    arena->next = mark.next;
}

/// These return NULL if memory ran out.
void *braid_arena_zeroed(braid_arena *arena, size_t size);
void *braid_arena_lines(braid_arena *arena, size_t size); ///< Zeroed, and sharing no cache line with other pieces.
void *braid_arena_copy(braid_arena *arena, const void *bytes, size_t size);
char *braid_arena_string(braid_arena *arena, const char *bytes, size_t length); ///< A terminated copy.
char *braid_arena_print(braid_arena *arena, const char *format, ...) BRAID_PRINTF(2, 3);
#define BRAID_ARENA_NEW(arena, type, count) ((type *)braid_arena_zeroed(arena, sizeof(type) * (count)))

/// Append an item to a BRAID_ARRAY that lives in the arena. False if memory ran out.
#define braid_arena_push(arena, array, ...)                                                    \
    (((array)->count < (array)->capacity ||                                                    \
      braid_arena_grow(arena, &(array)->items, &(array)->capacity, sizeof *(array)->items)) && \
     ((array)->items[(array)->count++] = (__VA_ARGS__), true))

bool braid_arena_grow(braid_arena *arena, void *items_at, size_t *capacity, size_t item_size);
