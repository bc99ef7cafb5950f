/// The vector kernels, and the forms of what they read.
#pragma once

#include "correlate.h"

enum {
    PANEL = 16,    ///< Series that lie side by side, one in each lane.
    BLOCK = 32,    ///< Points that are summed up together.
    FEATURES = 12, ///< Coordinates in a sketch.
    SIDES = 4,     ///< Of a panel's box.
};

/// The relative error of one rounding in single precision.
#define FLOAT_ROUNDING 0x1p-24

typedef struct {
    alignas(BRAID_CACHE_LINE) float lanes[PANEL];
} braid_lanes;

/// The pairs of two panels that are still in question: for each column, a bit for each row.
typedef union {
    uint16_t rows[PANEL];
    uint64_t words[PANEL / 4];
} braid_hits;

/// Sketches. A pair is a hit if |features . features| + rest * rest >= limit + limit.
typedef struct {
    braid_lanes features[FEATURES], rest, limit;
} braid_sketch_panel;

/// What turns cross-products into r. A pair is a hit if |product * gain * gain - shift * shift| >= limit + limit.
typedef struct {
    braid_lanes gain, shift, limit;
} braid_scale_panel;

/// The cross-products of two panels.
typedef struct {
    braid_lanes rows[PANEL];
} braid_tile;

/// A window of mean 0 and length 1 is a run of these. Each block of it is a level plus a weight times a shape, where
/// the shape has mean 0 and length 1 too.
typedef struct {
    braid_lanes levels, weights;
} braid_outline;

typedef struct {
    braid_lanes halves[BLOCK / PANEL];
} braid_shape;

/// Shapes are multiplied this many at a time, so those past the last are zeros.
enum { SHAPES_AT_ONCE = 4 };

/// All but `correlate` only prune, so they may round as suits the processor.
typedef struct {
    void (*screen)(const braid_sketch_panel *rows, const braid_sketch_panel *columns, braid_hits *hits);
    void (*update)(braid_tile *tile, const braid_lanes *rows, const braid_lanes *columns, size_t depth);
    void (*scan)(const braid_tile *tile, const braid_scale_panel *rows, const braid_scale_panel *columns,
                 braid_hits *hits);
    /// The most that |r| can be, whatever the shapes are.
    float (*bound)(const braid_outline *x, const braid_outline *y, size_t blocks);
    /// r, to within 14 roundings. It is the same for `y` and `x`, and in every kernel.
    double (*correlate)(const braid_outline *x, const braid_outline *y, const braid_shape *x_shapes,
                        const braid_shape *y_shapes, size_t blocks);
} braid_correlation_kernel;

extern const braid_correlation_kernel braid_correlation_kernel_512, braid_correlation_kernel_256,
    braid_correlation_kernel_128;
