/// The tree of cuts, and the model of the load on which the balancers try their cuts.
#pragma once

#include "map.h"

/// Values below `at`, which is finite, go left; the others and NaN go right.
typedef struct {
    double at;
    uint32_t attribute;
    uint32_t depth;
    uint32_t left, right; ///< The next cut on each side, where that side has several nodes.
} braid_region_cut;

// Invariant: nodes are in order from left to right, and cut i lies between nodes i and i + 1. Among the cuts between a
// run of nodes, the first of least depth is made first. So any depths at all describe a tree.
typedef struct {
    char name[BRAID_REGIONS_MAX_NAME_BYTES + 1];
} braid_region_name;

struct braid_regions {
    braid_memory *memory;
    size_t attribute_count;
    uint32_t root;
    BRAID_ARRAY(braid_region_name) nodes;
    BRAID_ARRAY(braid_region_cut) cuts;
};

/// A subtree: a run of nodes, and the space that they share.
typedef struct {
    size_t first, last;
    size_t cut; ///< Its first cut, unless it is a single node.
    braid_extent bounds[BRAID_REGIONS_MAX_ATTRIBUTES];
} braid_subtree;

/// Of a map that has nodes.
braid_subtree braid_cell_whole(const braid_regions *map);
braid_subtree braid_cell_side(const braid_regions *map, const braid_subtree *cell, bool is_right);

/// Put a node to the right of `node`, beyond a new cut of its region. Into a map without nodes, put just the node.
braid_status braid_regions_split(braid_regions *map, size_t node, const char *name, braid_region_cut cut,
                                 braid_error *error);

/// Work out the root and each cut's sides from the depths.
void braid_regions_link(braid_regions *map);

/// A finite number near the middle that is short to write. It is `low` if there is none between the two.
double braid_round_between(double low, double high);

/// `extent` with INFINITY for NaN.
static inline braid_extent braid_extent_ordered(braid_extent extent)
{
    return (braid_extent){isnan(extent.low) ? INFINITY : extent.low, isnan(extent.high) ? INFINITY : extent.high};
}

/// Of two extents without NaN.
static inline braid_extent braid_extent_shared(braid_extent a, braid_extent b)
{
    return (braid_extent){BRAID_MAX(a.low, b.low), BRAID_MIN(a.high, b.high)};
}

static inline size_t braid_load_sample_count(const braid_load *load)
{
    return (size_t)BRAID_MIN(load->count, BRAID_LOAD_SAMPLES);
}

// ---- The model

typedef struct {
    const braid_extent *box; ///< In a node's report.
    double weight;           ///< How many boxes it stands for.
} braid_sampled_box;

/// How many boxes a cut leaves on each side; or how many each side should get, in proportion.
typedef struct {
    double left, right;
} braid_sides;

/// What a cut gains on each side once it is at `at` or above.
typedef struct {
    double at;
    braid_sides gain;
} braid_model_step;

typedef struct {
    braid_memory *memory;
    size_t attribute_count;
    BRAID_ARRAY(braid_sampled_box) samples; ///< All of them, and then the runs that were picked from them.
    braid_model_step *steps;
    double excess[BRAID_REGIONS_MAX_NODES]; ///< Each node's load by the model, over its count.
} braid_model;

/// Samples of a model, from `start` up to `end`.
typedef struct {
    size_t start, end;
    double boxes; ///< That they stand for, if they were picked.
} braid_samples;

/// The model needs braid_model_fini() even if this fails.
bool braid_model_init(braid_model *model, const braid_regions *map, const braid_load *const *loads);
void braid_model_fini(braid_model *model);

/// Append those of the samples that overlap `bounds`. To drop them again, set `samples.count` to `out->start`.
bool braid_model_pick(braid_model *model, braid_samples from, const braid_extent *bounds, braid_samples *out);

/// A place for a cut, and the boxes that would overlap each side.
typedef struct {
    braid_region_cut cut;
    braid_sides boxes;
} braid_cut_trial;

/// Where a cut in this attribute comes closest to giving each side its share of the samples picked for `bounds`.
braid_cut_trial braid_model_cut(braid_model *model, braid_samples samples, const braid_extent *bounds, size_t attribute,
                                braid_sides shares);

/// The best of those over all attributes.
braid_cut_trial braid_model_best_cut(braid_model *model, braid_samples samples, const braid_extent *bounds,
                                     braid_sides shares);

// ---- The balancers. Each changes only the cuts of `map`, which has several nodes.

/// False if memory ran out.
bool braid_balance_quantiles(braid_regions *map, braid_model *model, const braid_load *const *loads);
void braid_balance_neighbours(braid_regions *map, braid_model *model);
