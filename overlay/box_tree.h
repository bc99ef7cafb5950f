/// A tree of boxes. Each node holds the bounds of up to 16 children side by side, so that a point is tested against all
/// of them at once. The bounds are ranks, coarsened to 16 bits on a scale of the node's own.
///
/// Invariant: a child's bounds hold those of every entry below it. They widen as entries come, and a subtree is built
/// afresh once it has had half as many changes as it had entries. So its depth is logarithmic, whatever their order.
#pragma once

#include "index.h"

enum { BRAID_TREE_WIDTH = 16, BRAID_TREE_AXES = 8 };

typedef struct {
    braid_ranks ranks[BRAID_TREE_AXES]; ///< All of them, on an axis where it has no range.
    uint8_t null_axes;                  ///< Those on which it holds NULL.
} braid_bounds;

typedef struct braid_box_node braid_box_node;

struct braid_box_entry {
    braid_range_box box;
    void *item;
    braid_box_node *leaf;
    struct braid_box_group *group;
    uint8_t axes;   ///< Those on which it has a range.
    bool is_ranked; ///< Its bounds say all that its box does.
    braid_bounds bounds;
    braid_range ranges[];
};

typedef struct {
    uint64_t base;
    uint16_t null_holders;
    uint8_t axis, shift;
} braid_tree_scale;

/// The least and the greatest grade stand for open ends.
typedef struct {
    alignas(BRAID_CACHE_LINE) int16_t low[BRAID_TREE_WIDTH];
    int16_t high[BRAID_TREE_WIDTH];
} braid_tree_lane;

/// It has a lane for each axis on which it was built with a bound. Masks have a bit for each child.
struct braid_box_node {
    uint16_t used;
    uint16_t decided; ///< The entries that hold every point which is clear inside their grades.
    uint8_t lane_count;
    bool is_leaf;
    braid_tree_scale scales[BRAID_TREE_AXES];
    braid_box_node *parent;
    size_t count, changes_left;
    alignas(BRAID_CACHE_LINE) void *children[BRAID_TREE_WIDTH]; ///< Nodes, or in a leaf its entries' items.
    braid_box_entry *entries[BRAID_TREE_WIDTH];
    braid_tree_lane lanes[];
};

typedef struct {
    braid_memory *memory;
    braid_box_node *root; ///< NULL while it is empty.
} braid_box_tree;

/// A rank on a node's scale. A lesser rank never has a greater grade.
static inline int16_t braid_tree_grade(const braid_tree_scale *scale, uint64_t rank)
{
    const uint64_t steps = BRAID_MIN((rank - scale->base) >> scale->shift, UINT16_MAX - 3);
    return (int16_t)(rank < scale->base ? INT16_MIN + 1 : INT16_MIN + 2 + (int)steps);
}

// box_tree.c

/// False, with nothing changed, if memory ran out.
bool braid_box_tree_add(braid_box_tree *tree, braid_box_entry *entry);
void braid_box_tree_remove(braid_box_tree *tree, braid_box_entry *entry);

/// Frees its entries too.
void braid_box_tree_fini(braid_box_tree *tree);

// box_split.c

typedef struct {
    braid_box_entry *entry;
    uint64_t key;
} braid_keyed_entry;

/// Arrange entries so that the `first` of them and the others hold as few points in common as can be. `turn` says which
/// axis wins a tie.
void braid_entries_split(braid_keyed_entry *entries, size_t count, size_t first, unsigned turn);
