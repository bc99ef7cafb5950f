/// Passing a chosen stream's rows on, in the columns that its picks ask for.
#pragma once

#include "switch.h"

typedef struct {
    const char *name;     ///< Of the stream.
    size_t width;         ///< Of the rows that are emitted.
    int64_t watermark_us; ///< The switch's. An earlier row is marked late.
} braid_passing;

/// `picks` is a list. A stream that is read in several ways gives them all for one row before any for the next.
braid_status braid_picks_pass(const braid_passing *how, const braid_pick *picks, const braid_batch *batch,
                              braid_step *step);
