/// A sorted set of 128-bit keys, as a B+ tree whose copies share their nodes.
///
/// A node with one reference belongs to the tree that reaches it, and is changed in place. Any other is copied first,
/// so a tree that nobody changes can be read by any thread while its copies change.
#pragma once

#include "base/base.h"

/// The head of a heap block that goes with its last reference.
typedef struct {
    _Atomic size_t references;
} braid_shared;

static inline void braid_shared_retain(braid_shared *shared)
{
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
}

/// Give up a reference. True if it was the last, and the caller must free the block.
static inline bool braid_shared_release(braid_shared *shared)
{
    // R1 and A1, pairing with each other and with A2 in own(): whoever frees or changes a block follows its readers.
    return atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) == 1;
}

typedef struct braid_tree_key {
    uint64_t high;
    union {
        uint64_t low;
        braid_shared *block; ///< In a tree that holds blocks. Each leaf has a reference to those of its keys.
    };
} braid_tree_key;

typedef struct braid_tree_node braid_tree_node;

/// Zero is an empty tree.
typedef struct {
    braid_tree_node *root;
    bool holds_blocks;
} braid_tree;

braid_tree braid_tree_copy(const braid_tree *tree);
void braid_tree_fini(braid_tree *tree);

/// Add a key that is not there, or remove one that is. False if memory ran out, and then the keys are as they were.
bool braid_tree_insert(braid_tree *tree, braid_memory *memory, braid_tree_key key);
bool braid_tree_erase(braid_tree *tree, braid_memory *memory, braid_tree_key key);

/// The least key that is not below `key`, or NULL.
const braid_tree_key *braid_tree_seek(const braid_tree_node *root, braid_tree_key key);

/// Some keys that follow one another.
typedef struct {
    const braid_tree_node *root; ///< Of a subtree that has them all.
    size_t rank;                 ///< How many of its keys are below them.
    size_t count;
} braid_tree_range;

/// The keys from `first` on that are below `beyond`.
braid_tree_range braid_tree_find_range(const braid_tree_node *root, braid_tree_key first, braid_tree_key beyond);

/// The key that has `rank` keys below it, which must exist. Those after it up to `*end` lie next to it.
const braid_tree_key *braid_tree_run(const braid_tree_node *root, size_t rank, const braid_tree_key **end);
