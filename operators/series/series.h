/// CORRELATE and SUMMARIZE: rows are put on a grid of steps, and each window of steps is answered.
#pragma once

#include "../operator.h"
#include "correlate/correlate.h"

/// The columns of CORRELATE, and of SUMMARIZE. `window_time` is the time in the row's stamp.
enum { BRAID_PAIR_END, BRAID_PAIR_TIME, BRAID_PAIR_A, BRAID_PAIR_B, BRAID_PAIR_R, BRAID_PAIR_WIDTH };
enum {
    BRAID_SUMMARY_SERIES = BRAID_PAIR_A,
    BRAID_SUMMARY_MEAN,
    BRAID_SUMMARY_VARIANCE,
    BRAID_SUMMARY_TREND,
    BRAID_SUMMARY_WIDTH,
};

/// A BIGINT or DOUBLE column of wide input.
typedef struct {
    braid_field field;
    size_t at;
} braid_series_column;

typedef struct {
    braid_correlation correlation;
    double threshold;
    size_t max_gap;
    int64_t step_us;  ///< 0 if each row is a step, which only wide input can have. `window_end` is then a BIGINT.
    bool watermarked; ///< The watermark completes steps. Otherwise rows come in any order, until the end.

    const braid_expr *series, *value;   ///< TEXT and DOUBLE. NULL for wide input.
    const braid_series_column *columns; ///< Their names are distinct.
    size_t column_count;
} braid_series_spec;

/// Fold in the settings that the state depends on, of which the threshold is not one.
uint64_t braid_series_hash(uint64_t seed, const braid_series_spec *spec);

/// Its input has no deletes, and steps go by the times in its stamps. Late rows are rejected. It fails only for memory.
braid_status braid_series_new(const braid_site *site, const braid_series_spec *spec, braid_operator **out);
