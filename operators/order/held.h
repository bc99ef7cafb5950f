/// Rows that are held back until their turn, and putting them in order.
#pragma once

#include "../cargo.h"
#include "../shape.h"
#include "order.h"

/// A row of some shape, with its bytes, in one piece of a pool.
typedef struct {
    braid_stamp stamp;
    braid_value values[];
} braid_held;

/// A copy of the shape's `values`. NULL if memory ran out.
braid_held *braid_held_new(braid_pool *pool, const braid_row_shape *shape, braid_stamp stamp);
void braid_held_free(braid_pool *pool, const braid_row_shape *shape, braid_held *row);

/// A copy of a row of `old_shape`, which computes the same values after other columns. NULL if memory ran out.
braid_held *braid_held_inherit(braid_pool *pool, braid_row_shape *shape, const braid_row_shape *old_shape,
                               const braid_held *row, const braid_transfer *transfer);

void braid_held_save(braid_buffer *out, const braid_row_shape *shape, const braid_held *row);

/// Read a saved row into the shape's `values`.
braid_status braid_held_load(braid_snapshot *in, braid_row_shape *shape, braid_stamp *stamp);

/// Sort keys whose values lie in a row from position `first` on.
typedef struct {
    const braid_sort_key *keys;
    size_t count, first;
} braid_ordering;

/// Add the keys to a shape, whose hash then covers their directions too.
braid_ordering braid_ordering_add(braid_row_shape *shape, const braid_sort_key *keys, size_t count);

/// Negative if row `a` comes first, and zero for a tie.
int braid_ordering_compare(const braid_ordering *ordering, const braid_value *a, const braid_value *b);

/// Ties keep their order.
braid_status braid_ordering_sort(const braid_ordering *ordering, braid_held **rows, size_t count, braid_arena *scratch);
