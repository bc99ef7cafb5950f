/// Says which tumbling or hopping windows a row is in, and which of those are still open.
///
/// Window `n` starts at `n` times the slide. Starts and ends both rise with `n`, so a row's windows are a range.
#pragma once

#include "grouper.h"

/// A stretch of time in which no window starts or ends, and the open windows that cover it.
typedef struct {
    int64_t from_us, until_us;
    int64_t first, last;
} braid_slice;

typedef struct {
    braid_windows windows;
    bool by_stamp; ///< The time is in the row's stamp, and not in a column.
    int64_t grain_us;
    int64_t open;      ///< The first window that has not closed.
    int64_t closes_us; ///< No earlier watermark closes it.
    braid_slice slice; ///< That of the last row that had an open window.
} braid_placer;

void braid_placer_init(braid_placer *placer, const braid_windows *windows);
braid_window braid_placer_window(const braid_placer *placer, int64_t number);

/// Take the batch's rows from `first` on that are in one slice, which becomes `slice`, and set `*end` past them. If the
/// first has no open window it is dealt with instead, and `*end` is `first`.
braid_status braid_placer_take(braid_placer *placer, const braid_batch *batch, size_t first, braid_step *step,
                               size_t *end);

/// Close the windows that the input's watermark has reached, and give the watermark to pass on.
int64_t braid_placer_advance(braid_placer *placer, int64_t watermark);

/// Whether a row could be in just these open windows. Saved numbers are checked with it.
bool braid_placer_is_range(const braid_placer *placer, int64_t first, int64_t last);

void braid_placer_save(const braid_placer *placer, braid_buffer *out);
void braid_placer_restore(braid_placer *placer, braid_snapshot *in);
void braid_placer_adopt(braid_placer *placer, const braid_placer *old);
uint64_t braid_placer_hash(uint64_t seed, const braid_placer *placer);
void braid_placer_describe(const braid_placer *placer, braid_buffer *out);

// ---- For sessions too -----------------------------------------------------------------------------------------------

/// The watermark as windows on this time are to take it.
static inline int64_t braid_window_watermark(braid_window_time time, int64_t watermark)
{
    return time.watermarked || watermark == BRAID_END_OF_TIME ? watermark : BRAID_NO_TIME;
}

/// The value of the first condition that is not true, or else true.
static inline braid_value braid_window_judge(const braid_expr *const *conditions, size_t count, braid_eval *eval)
{
    braid_value verdict = braid_integer(true);
    for (size_t i = 0; i < count && braid_is_true(verdict); i++)
        verdict = braid_expr_evaluate(conditions[i], eval);
    return verdict;
}

/// What closes such windows, in words.
const char *braid_window_closer(braid_window_time time);

/// Reject a row whose time is NULL, or whose window would start or end where there is no TIMESTAMP.
braid_status braid_window_reject_timeless(braid_step *step, const braid_stamp *stamp);
braid_status braid_window_reject_out_of_range(braid_step *step, const braid_stamp *stamp);
