/// Pearson's r between thousands of series over a sliding window, and each series' mean, variance and trend.
///
/// A correlator is fed a step at a time. The first window ends after `points` steps, and another after each `every`
/// more. What it gives depends on the values alone: not on slots, hands, vector instructions, or being restored.
/// Threads: one at a time.
#pragma once

#include "base/base.h"

typedef enum {
    BRAID_CORRELATE_EXACT,
    BRAID_CORRELATE_DFT,
    BRAID_CORRELATE_HIERARCHY,
    BRAID_CORRELATE_MEANS, ///< The hierarchy with no trend in its sketches, to compare it with.
} braid_correlation_method;

/// The widest vector instructions to use, if the processor has them.
typedef enum { BRAID_VECTORS_512, BRAID_VECTORS_256, BRAID_VECTORS_128 } braid_vectors;

enum { BRAID_MOST_POINTS = 1 << 30 };

/// No sum of values within this can overflow.
#define BRAID_LARGEST_POINT 1e290

typedef struct {
    braid_correlation_method method;
    size_t points;   ///< From 2 to BRAID_MOST_POINTS.
    size_t every;    ///< From 1 to BRAID_MOST_POINTS. It divides `points`, unless the method is exact.
    bool summarizes; ///< It gives summaries, and no pairs.
    braid_vectors vectors;
} braid_correlation;

/// One item of a job. No two items run at once with the same `hand`.
typedef void braid_item_runner(void *job, size_t item, size_t hand);

/// Those who share the work. Zero is the calling thread alone.
typedef struct {
    /// Run each item below `count`, starting them in order, and return when all are done.
    void (*share)(void *user, braid_item_runner *run, void *job, size_t count);
    void *user;
    size_t count;
} braid_hands;

typedef struct braid_correlator braid_correlator;

/// NULL if memory ran out.
braid_correlator *braid_correlator_new(braid_memory *memory, const braid_correlation *correlation);
void braid_correlator_free(braid_correlator *self);

/// The least memory that so many series take.
size_t braid_correlation_bytes(const braid_correlation *correlation, size_t series);

/// Give a slot to a series that has had no value so far. Slots count from 0, and those of removed series are reused.
braid_status braid_correlator_add(braid_correlator *self, uint32_t *slot);
void braid_correlator_remove(braid_correlator *self, uint32_t slot);

/// Where to write the next step, by slot: for every series a value within BRAID_LARGEST_POINT, or NaN for a gap. Valid
/// until the next call that changes the correlator.
double *braid_correlator_row(braid_correlator *self);

/// Take that step. True if it ends a window, which can be asked about until the next change.
bool braid_correlator_step(braid_correlator *self, braid_hands hands);

/// Let steps go by, while there is no series.
void braid_correlator_skip(braid_correlator *self, uint64_t steps);

uint64_t braid_correlator_steps(const braid_correlator *self);

typedef struct {
    uint32_t a, b; ///< Places in the order that was asked for; `a` is the less.
    double r;
} braid_pair;

typedef struct {
    const braid_pair *items;
    size_t count;
} braid_pairs;

/// The window's pairs whose `r` is at least `threshold` in size, by `a` and then `b`. `order` holds each series' slot
/// once. One with a gap in the window, or no variance, is in no pair. They are valid until the next call.
braid_status braid_correlator_pairs(braid_correlator *self, braid_hands hands, const uint32_t *order, double threshold,
                                    braid_pairs *out);

typedef struct {
    double mean, variance, trend;
} braid_summary;

/// NULL if the series has a gap in the window.
const braid_summary *braid_correlator_summary(const braid_correlator *self, uint32_t slot);

/// What the searches for pairs have done since the correlator was made.
typedef struct {
    uint64_t windows, dense_windows, rebuilds;
    uint64_t candidates, pairs;
} braid_correlator_figures;

braid_correlator_figures braid_correlator_figures_of(const braid_correlator *self);

/// Save the correlator and then each series; restore them into a new one in the same way. Damaged bytes give
/// BRAID_ERR_DATA.
void braid_correlator_save(const braid_correlator *self, braid_buffer *out);
void braid_correlator_save_series(const braid_correlator *self, uint32_t slot, braid_buffer *out);
braid_status braid_correlator_restore(braid_correlator *self, braid_snapshot *in);
braid_status braid_correlator_restore_series(braid_correlator *self, braid_snapshot *in, uint32_t *slot);
