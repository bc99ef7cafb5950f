/// Each box is filed under the attribute of its tightest range. The boxes of one attribute form a group with a tree of
/// its own, whose axes are the first few attributes that they name. So a row visits at most one tree for each column,
/// whatever the mixture of boxes.
#pragma once

#include "box_tree.h"

/// Names often begin alike, so an equality of bytes has an axis of hashes.
typedef struct {
    uint32_t attribute;
    braid_type type;
    bool is_hashed;
    size_t users; ///< Without any it is free, and rows may no longer have such a column.
} braid_box_axis;

typedef struct braid_box_group {
    braid_box_tree tree;
    struct braid_box_group *next;
    uint32_t attribute;
    unsigned axes_in_use;
    braid_box_axis axes[BRAID_TREE_AXES];
} braid_box_group;

struct braid_box_index {
    braid_memory *memory;
    braid_box_group *groups;
    size_t count;
};

static inline uint64_t braid_axis_rank(const braid_box_axis *along, braid_value value)
{
    return along->is_hashed ? braid_hash_bytes(0, value.bytes, value.length) : braid_value_rank(along->type, value);
}
