/// The vector kernels, and the forms of what they read.
#pragma once

#include "correlate.h"

enum {
    PANEL = 16,    ///< Series that lie side by side, one in each lane.
    BLOCK = 32,    ///< Points that are summed up together.
    FEATURES = 16, ///< Coordinates in a sketch.
    SIDES = 4,     ///< Of a panel's box.
};

/// The relative error of one rounding in single precision.
#define FLOAT_ROUNDING 0x1p-24

typedef struct {
    alignas(BRAID_CACHE_LINE) float lanes[PANEL];
} braid_lanes;

/// The pairs of two panels that are still in question: for each column, a bit for each row.
typedef struct {
    uint16_t rows[PANEL];
} braid_hits;

/// Two short numbers in each lane.
typedef struct {
    alignas(BRAID_CACHE_LINE) int16_t lanes[PANEL][2];
} braid_twins;

/// Sketches, scaled so that the product of two fits in 32 bits. A pair is a hit if
/// |features . features| + rest * rest >= limit + limit.
typedef struct {
    braid_twins features[FEATURES / 2];
    braid_twins rest; ///< The second of each two is 0.
    alignas(BRAID_CACHE_LINE) int32_t limits[PANEL];
} braid_sketch_panel;

/// What turns cross-products into r. A pair is a hit if |product * gain * gain - shift * shift| >= limit + limit.
typedef struct {
    braid_lanes gain, shift, limit;
} braid_scale_panel;

/// The cross-products of two panels.
typedef struct {
    braid_lanes rows[PANEL];
} braid_tile;

/// A window of mean 0 and length 1 is a run of these. Each block of it has three parts at right angles: a level, a
/// ramp, and a rest whose length is its weight. That rest is nearly its shape times its unit.
typedef struct {
    braid_lanes levels, ramps, weights, units;
} braid_block_outline;

/// The shapes of an outline's blocks, one in each lane, and two points to a row. No point is INT16_MIN.
typedef struct {
    braid_twins rows[BLOCK / 2];
} braid_shapes;

/// A shape's rows are dealt in turn into strands. None is longer than this, so the product of two fits in 32 bits.
enum { STRANDS = 4, LONGEST_STRAND = 46340 };

/// Two series that may correlate, by their numbers in a trial.
typedef struct {
    uint16_t x, y;
} braid_suspect_pair;

enum { MOST_PICKS = 512 };

/// Pairs are judged many at a time, a stage after another, so that none waits for the one before it.
typedef struct {
    const void *const *profiles;
    braid_suspect_pair *picks; ///< Those with the same `x` are together.
    size_t count;
    double threshold;
} braid_trial;

/// All but `correlate` only prune, so they may round as suits the processor.
typedef struct {
    void (*screen)(const braid_sketch_panel *rows, const braid_sketch_panel *columns, braid_hits *hits);
    void (*update)(braid_tile *tile, const braid_lanes *rows, const braid_lanes *columns, size_t depth);
    void (*scan)(const braid_tile *tile, const braid_scale_panel *rows, const braid_scale_panel *columns,
                 braid_hits *hits);
    /// For each pick, the most that its |r| could be, whatever the shapes. A profile is `runs` outlines.
    void (*bound)(const braid_trial *trial, size_t runs, float *most);
    /// For each pick, its r by the outlines and the shapes that follow them. It is within 5 roundings of the levels'
    /// share and 15 of the others', and the same either way round, and in every kernel.
    void (*correlate)(const braid_trial *trial, size_t runs, double *r);
} braid_correlation_kernel;

extern const braid_correlation_kernel braid_correlation_kernel_512, braid_correlation_kernel_256,
    braid_correlation_kernel_128;
