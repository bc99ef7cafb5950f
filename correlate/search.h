/// The search for a window's pairs. The grid or the dense matrix names candidates, and the method judges each of them,
/// so the way that a pair was found cannot show.
#pragma once

#include "inside.h"

/// The pairs that one hand has found.
typedef struct {
    alignas(BRAID_CACHE_LINE) BRAID_ARRAY(braid_pair) pairs;
    uint64_t candidates;
    bool failed;
} braid_catch;

typedef struct braid_grid braid_grid;
typedef struct braid_dense braid_dense;

struct braid_search {
    braid_correlator *correlator;
    braid_hands hands;
    double threshold;
    BRAID_ARRAY(uint32_t) entrants; ///< The slots of the series that take part.
    braid_grid *grid;
    braid_dense *dense; ///< NULL while pruning pays.
    braid_catch *catches;
    size_t catch_count;
    BRAID_ARRAY(braid_pair) sorted, half_sorted;
    BRAID_ARRAY(size_t) starts;
    braid_correlator_figures figures;
};

void braid_search_free(braid_search *self);

/// Judge the hits of two panels, whose series have these slots. In a panel against itself, each pair counts once.
void braid_search_judge(braid_search *self, size_t hand, const uint32_t *rows, const uint32_t *columns,
                        const braid_hits *hits);

/// A sweep visits each pair of panels once, the row not after the column. An item is a few rows, which stay in the
/// cache while the columns go by.
typedef void braid_panel_visitor(braid_search *self, size_t row, size_t column, size_t hand);
void braid_search_sweep(braid_search *self, size_t panels, braid_panel_visitor *visit, double cost_ns);

static inline size_t braid_panels_for(size_t series)
{
    return (series + PANEL - 1) / PANEL;
}

// ---- grid.c

braid_status braid_grid_search(braid_search *search);
void braid_grid_free(braid_grid *self);

// ---- dense.c

/// Make or drop the search's dense matrix, by how well pruning would do. Without memory for one, pruning has to serve.
void braid_dense_decide(braid_search *search);

void braid_dense_search(braid_search *search);

/// Say that a slot has a new series. `self` may be NULL.
void braid_dense_forget(braid_dense *self, uint32_t slot);
void braid_dense_free(braid_dense *self);
