#include "arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// A test compiles this file with smaller blocks, so that each piece can be made to fail.
#ifndef LARGEST_BLOCK_BYTES
#define LARGEST_BLOCK_BYTES ((size_t)256 * 1024)
#endif
enum { FIRST_BLOCK_BYTES = 1024 };

struct braid_arena_block {
    braid_arena_block *link;
    size_t size;
    alignas(16) char bytes[];
};

static void free_blocks(braid_arena_block *block)
{
    while (block) {
        braid_arena_block *link = block->link;
        braid_free(block);
        block = link;
    }
}

void braid_arena_fini(braid_arena *arena)
{
    braid_arena_block *current = arena->current, *spare = arena->spare;
    *arena = (braid_arena){.memory = arena->memory};
    free_blocks(spare);
    free_blocks(current);
}

// Spare blocks that are too small are released, so an arena settles on the sizes that its work needs.
static braid_arena_block *find_block(braid_arena *arena, size_t size)
{
    while (arena->spare) {
        braid_arena_block *block = arena->spare;
        arena->spare = block->link;
        if (block->size >= size)
            return block;
        braid_free(block);
    }
    const size_t usual = arena->current ? 2 * arena->current->size : FIRST_BLOCK_BYTES;
    size = BRAID_MAX(size, BRAID_MIN(usual, LARGEST_BLOCK_BYTES));
    braid_arena_block *block = braid_allocate_raw(arena->memory, sizeof *block + size);
    if (block) {
        block->size = size;
        BRAID_POISON(block->bytes, size);
    }
    return block;
}

void *braid_arena_take_from_new_block(braid_arena *arena, size_t size)
{
    braid_arena_block *block = size > SIZE_MAX / 2 ? NULL : find_block(arena, braid_round_up(size, 16));
    if (!block)
        return NULL;
    block->link = arena->current;
    arena->current = block;
    arena->next = block->bytes + braid_round_up(size, 16);
    arena->end = block->bytes + block->size;
    BRAID_UNPOISON(block->bytes, size);
    return block->bytes;
}

// The first block stays in place, so that scratch which is emptied after every row stays on the fast path.
void braid_arena_drop_blocks(braid_arena *arena, braid_arena_mark mark)
{
    if (!arena->current)
        return;
    while (arena->current != mark.block && arena->current->link) {
        braid_arena_block *block = arena->current;
        arena->current = block->link;
        block->link = arena->spare;
        arena->spare = block;
        BRAID_POISON(block->bytes, block->size);
    }
    arena->next = mark.block ? mark.next : arena->current->bytes;
    arena->end = arena->current->bytes + arena->current->size;
    BRAID_POISON(arena->next, (size_t)(arena->end - arena->next));
}

void *braid_arena_zeroed(braid_arena *arena, size_t size)
{
    void *piece = braid_arena_take(arena, size);
    return piece ? memset(piece, 0, size) : NULL;
}

void *braid_arena_lines(braid_arena *arena, size_t size)
{
    char *piece = braid_arena_zeroed(arena, braid_round_up(size, BRAID_CACHE_LINE) + BRAID_CACHE_LINE);
    return piece ? piece + BRAID_CACHE_LINE - (uintptr_t)piece % BRAID_CACHE_LINE : NULL;
}

void *braid_arena_copy(braid_arena *arena, const void *bytes, size_t size)
{
    void *piece = braid_arena_take(arena, size);
    return piece && size ? memcpy(piece, bytes, size) : piece;
}

char *braid_arena_string(braid_arena *arena, const char *bytes, size_t length)
{
    char *string = braid_arena_take(arena, length + 1);
    if (!string)
        return NULL;
    if (length)
        memcpy(string, bytes, length);
    string[length] = '\0';
    return string;
}

char *braid_arena_print(braid_arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *string = braid_arena_take(arena, size);
    if (string) {
        va_start(arguments, format);
        (void)vsnprintf(string, size, format, arguments);
        va_end(arguments);
    }
    return string;
}

bool braid_arena_grow(braid_arena *arena, void *items_at, size_t *capacity, size_t item_size)
{
    const size_t larger = *capacity ? 2 * *capacity : 2;
    void *old, *items = braid_arena_take(arena, larger * item_size);
    if (!items)
        return false;
    memcpy(&old, items_at, sizeof old);
    if (old)
        memcpy(items, old, *capacity * item_size);
    memcpy(items_at, &items, sizeof items);
    *capacity = larger;
    return true;
}
