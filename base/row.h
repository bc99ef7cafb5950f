/// Rows that own their bytes: the values, and then the bytes that they refer to, in one block.
#pragma once

#include "batch.h"

/// The size of such a block for these values.
static inline size_t braid_row_size(const braid_value *values, size_t width)
{
    size_t size = width * sizeof *values;
    for (size_t i = 0; i < width; i++)
        size += values[i].length;
    return size;
}

/// Copy values and their bytes to a block of braid_row_size(). The copy points into itself, so it cannot move.
static inline void braid_row_copy(braid_value *block, const braid_value *values, size_t width)
{
    char *bytes = (char *)(block + width);
    for (size_t i = 0; i < width; i++) {
        block[i] = values[i];
        if (values[i].length) {
            block[i].bytes = memcpy(bytes, values[i].bytes, values[i].length);
            bytes += values[i].length;
        }
    }
}

/// Like braid_row_copy(), but with offsets from `block` in place of pointers: a packed row, which can move.
void braid_row_pack(braid_value *block, const braid_value *values, size_t width);

/// Turn a packed row's offsets into pointers, where it lies.
void braid_row_open(braid_value *block, size_t width);

static inline uint64_t braid_row_hash(const braid_type *types, const braid_value *values, size_t width)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < width; i++)
        hash = braid_value_hash(hash, types[i], values[i]);
    return hash;
}

static inline bool braid_row_same(const braid_type *types, const braid_value *a, const braid_value *b, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (!braid_value_same(types[i], a[i], b[i]))
            return false;
    return true;
}
