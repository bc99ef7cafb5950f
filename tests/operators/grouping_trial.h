/// Random rows for the grouping and window operators, and a brute-force account of what their aggregates must be.
#pragma once

#include "rig.h"

/// The columns of a row. READING_ID is a DOUBLE, a tenth of the row's index, so that sums of it are not exact.
enum { READING_TIME, READING_NAME, READING_KIND, READING_AMOUNT, READING_ID, READING_WIDTH };
enum { TRIAL_ROWS = 150, TRIAL_CALLS = 9, TRIAL_MOST_COLUMNS = 2 + BRAID_WINDOW_COLUMNS + TRIAL_CALLS };

/// That a row counts in a window. With no window both times are 0.
typedef struct {
    size_t row;
    int64_t start_us, end_us;
} membership;

typedef struct trial trial;
struct trial {
    uint64_t seed;
    braid_memory memory;
    braid_arena arena;
    BRAID_ARRAY(rig_event) events;
    braid_grouping grouping; ///< By none, one or both of the name and the kind. It fails for some rows.
    bool watermarked;

    /// The test fills these in.
    braid_status (*make)(const trial *t, const braid_site *site, braid_operator **out);
    const void *spec;
    BRAID_ARRAY(membership) members;
    BRAID_ARRAY(rig_reject) rejects;
};

/// Rows out of order, a few `unit_us` apart from about `start_us` on, with some long gaps, NULLs and late ones.
void trial_init(trial *t, uint64_t seed, int64_t start_us, int64_t unit_us);
void trial_fini(trial *t);

const braid_value *trial_row(const trial *t, size_t row);
bool trial_row_fails(const trial *t, size_t row);
int64_t trial_watermark_before(const trial *t, size_t row);
void trial_expect_member(trial *t, membership member);
void trial_expect_reject(trial *t, size_t row, braid_reject_reason reason);

/// Run the operator to the end of input in `r`, which the caller finishes, and check its rejects. Check also that a
/// run with other cuts, which hands its state over on the way, gives the same bits in the same order.
void trial_run(trial *t, rig *r);

/// Check the results of the trial's calls against the rows of the `count` first members that share a group with `one`.
void trial_check_results(const trial *t, membership one, size_t count, const braid_value *results);

/// Check that there is one row for each group of members, when its window closes.
void trial_check_groups(trial *t, const rig *r);

/// trial_run() and then trial_check_groups().
void trial_check_windows(trial *t);

/// Check that a row from an assignment is that of a member, with its window.
void trial_check_assigned(const trial *t, rig_row got, membership member);

/// Check that windows come out by their end, each with the first watermark that reaches it.
void trial_check_closing(const trial *t, const rig *r);

/// Check that allocation failures, and saved bytes that are cut short or changed, are met with a status.
void trial_check_failures(trial *t);

/// Fail the test unless what the operator says in EXPLAIN ANALYZE has this in it.
void assert_holds(const rig *r, const char *line);

/// Check that a steady stream of ever new names takes no more memory after it has warmed up.
void trial_check_flat_memory(trial *t, int64_t step_us);
