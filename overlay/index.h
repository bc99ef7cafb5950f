/// The box index: which of many boxes hold a row, for about the cost of those that do.
#pragma once

#include "box.h"

/// All of its boxes give an attribute the same type. Threads: one at a time, or any number that only stab.
typedef struct braid_box_index braid_box_index;
typedef struct braid_box_entry braid_box_entry;

/// NULL if memory ran out.
braid_box_index *braid_box_index_new(braid_memory *memory);

/// Frees its entries too. Accepts NULL.
void braid_box_index_free(braid_box_index *index);

/// Add a copy of a box, bytes and all, which stands for `item`. NULL, with nothing changed, if memory ran out.
braid_box_entry *braid_box_index_add(braid_box_index *index, braid_range_box box, void *item);

/// Remove an entry and free it. It cannot fail.
void braid_box_index_remove(braid_box_index *index, braid_box_entry *entry);

size_t braid_box_index_count(const braid_box_index *index);

/// Write to `found` the item of each box that holds the row, in no useful order, and return their number. `found` has
/// room for braid_box_index_count() items, and all of it may be written. These allocate nothing.
size_t braid_box_index_stab(const braid_box_index *index, const braid_value *row, void **found);
size_t braid_box_index_stab_at(const braid_box_index *index, const braid_column *columns, size_t at, void **found);
