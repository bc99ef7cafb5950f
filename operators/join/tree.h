/// A left-deep tree of two-way hash joins over a join's stored rows, with its intermediate results.
/// Threads: one at a time, which need not be the holder.
#pragma once

#include "store.h"

typedef struct braid_join_tree_level braid_join_tree_level;
typedef struct braid_join_tree braid_join_tree;

/// Asked now and then during a row. Once it says false, the tree only brings its state up to date.
typedef bool braid_join_tree_watcher(braid_join_tree *tree);

struct braid_join_tree {
    const braid_join_plan *plan;
    braid_arena arena;
    uint8_t order[BRAID_MAX_JOIN_INPUTS]; ///< Its inputs, the one nearest the root last.
    uint8_t position[BRAID_MAX_JOIN_INPUTS];
    braid_join_tree_level *levels;
    braid_pool pool;
    braid_arena scratch;
    braid_dict leaves;
    size_t entry_count, most_entries;
    bool overgrown; ///< It has passed `most_entries` or run out of memory, and is of no more use.

    braid_join_tree_watcher *watch;
    bool answering;
    bool doubt;                               ///< About some result.
    BRAID_ARRAY(const braid_value *) results; ///< A row of each input for each, in the order that MJoin gives them.
    const braid_value *rows[BRAID_MAX_JOIN_INPUTS];
};

/// The order starts at input `first` and goes on through its neighbours, forwards or backwards. False without memory.
bool braid_join_tree_init(braid_join_tree *tree, const braid_join_plan *plan, braid_memory *memory, size_t first,
                          bool forwards);
void braid_join_tree_fini(braid_join_tree *tree);

/// Take in an indexed row. If `answering` is set before and still is after, `results` holds the row's.
void braid_join_tree_add(braid_join_tree *tree, const braid_stored *row);
void braid_join_tree_remove(braid_join_tree *tree, const braid_stored *row);
