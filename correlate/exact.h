/// The `exact` method. A series keeps its window in a ring, whose order does not matter to r.
///
/// The ring is cut into blocks. When one changes, it is taken apart afresh into a mean, a ramp and a shape. So nothing
/// is a running sum, all is a function of the ring, and short numbers lose nothing to an offset or a spike. A pair is
/// pruned by the means and ramps; else its r comes from the shapes, if their rounding is known to be small enough; else
/// from the rings.
#pragma once

#include "inside.h"

/// What is known of PANEL blocks. A block's mean is taken from its origin, which is its first value. Its spread is the
/// length of its deviations, and the others are shares of that: as in braid_block_outline, and the length of its
/// shape's error.
typedef struct {
    double origins[PANEL], means[PANEL], spreads[PANEL];
    float ramps[PANEL], weights[PANEL], units[PANEL], errors[PANEL];
} exact_digest;

/// It lies just before the profile.
typedef struct {
    double origin, mean, length;
    double weight, error; ///< Of all the blocks together.
    double rounding;      ///< Its half of the most that the kernel's rounding can do.
} exact_totals;

/// Where the parts of a series' state are. The ring comes first.
typedef struct {
    size_t blocks, runs; ///< A run is PANEL blocks.
    size_t digests, outlines, shapes, end;
} exact_layout;

typedef struct {
    double counts[PANEL], roots[PANEL]; ///< The points in each block, and their square roots.
    braid_lanes waves[FEATURES];        ///< Orthonormal cosines over the blocks, from the oldest.
} run_table;

/// For a block of some length: 1 for each of its points, and a ramp of length 1.
typedef struct {
    double ones[BLOCK], ramp[BLOCK];
} block_table;

typedef struct {
    block_table full, last;
    exact_layout at;
    size_t next, oldest_block; ///< In the ring: where the staged steps go, and where the waves start.
    run_table runs[];
} exact_shared;

/// A series' window as it lies in its ring, where step `n` is at `n % points`.
typedef struct {
    const double *ring;
    double origin, mean; ///< The mean is taken from the origin.
    double length;       ///< The root of the sum of squared deviations.
} braid_exact_window;

/// Of a series that takes part.
braid_exact_window braid_exact_window_of(const braid_correlator *self, const void *profile);

static inline const double *braid_exact_ring(const void *state)
{
    return state;
}

/// Drop the picks that need not be worked out point by point.
void braid_exact_sift(const braid_correlator *self, braid_trial *trial);

/// The class's `judge`.
void braid_exact_judge(const braid_correlator *self, braid_trial *trial, double *r);
