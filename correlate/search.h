/// The search for a window's pairs. The grid or the dense matrix names candidates, and the method judges each of them,
/// so the way that a pair was found cannot show.
#pragma once

#include "inside.h"

enum { MOST_BINS = 32 };

typedef BRAID_ARRAY(braid_pair) braid_pair_list;

/// The pairs that one hand has found, in bins by their `a`; and its room for sorting a bin.
typedef struct {
    alignas(BRAID_CACHE_LINE) braid_pair_list bins[MOST_BINS];
    braid_pair_list half_sorted;
    BRAID_ARRAY(uint32_t) starts;
    uint64_t candidates, pairs;
    bool failed;
} braid_catch;

typedef struct braid_dft_grid braid_dft_grid;
typedef struct braid_dense braid_dense;

struct braid_search {
    braid_correlator *correlator;
    braid_hands hands;
    double threshold;
    BRAID_ARRAY(uint32_t) entrants; ///< The slots of the series that take part.
    braid_dft_grid *grid;
    braid_dense *dense; ///< NULL while pruning pays.
    braid_catch *catches;
    size_t catch_count;
    size_t places;
    unsigned bin_shift; ///< From a place to its bin.
    size_t bin_starts[MOST_BINS + 1];
    braid_pair_list sorted;
    braid_correlator_figures figures;
};

void braid_search_free(braid_search *self);

// ---- sweep.c

/// What a sweep needs of a series. They lie side by side, since a series' own record is seldom in the cache.
typedef struct {
    const void *profile; ///< NULL unless it takes part.
    uint32_t place;
} braid_swept_series;

static inline braid_swept_series braid_entry_of(const braid_correlator *correlator, size_t slot)
{
    const braid_series *series = &correlator->series.items[slot];
    return (braid_swept_series){series->takes_part ? braid_profile_of(correlator, slot) : NULL, series->place};
}

/// A way to name candidates.
typedef struct {
    const braid_swept_series *entries; ///< The series in its panels, one panel after another.
    size_t count;
    /// Called once for each two panels, the row not after the column. False if it has not filled `hits`, having none.
    bool (*visit)(const braid_search *search, size_t row, size_t column, braid_hits *hits);
    double cost_ns; ///< For each pair.
} braid_sweep;

/// Visit the panels, judge the hits, and catch the pairs.
void braid_search_sweep(braid_search *search, braid_sweep sweep);

static inline size_t braid_panels_for(size_t series)
{
    return (series + PANEL - 1) / PANEL;
}

// ---- grid.c

braid_status braid_grid_search(braid_search *search);
void braid_grid_free(braid_dft_grid *self);

// ---- dense.c

/// Make or drop the search's dense matrix, by how well pruning would do. Without memory for one, pruning has to serve.
void braid_dense_decide(braid_search *search);

void braid_dense_search(braid_search *search);

/// Say that a slot has lost its series. `self` may be NULL.
void braid_dense_forget(braid_dense *self, uint32_t slot);
void braid_dense_free(braid_dense *self);
