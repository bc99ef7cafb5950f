/// Grouping and windows: GROUP BY, TUMBLE, HOP and SESSION.
///
/// Each of these operators has one input, which carries no deletes, and its expressions are over that input's COLUMN
/// leaves. A row whose key, filter or argument fails is rejected before it touches any state, and a result that fails
/// rejects its group's row. A constructor fails only for memory.
///
/// A row that has a window has `window_time`, a microsecond before the window's end, as the time in its stamp, and is
/// never late: no such row is before a watermark that the operator has passed on. So windows can be chained and joined.
#pragma once

#include "../operator.h"

typedef struct {
    const braid_aggregate *function;
    const braid_expr *filter; ///< NULL to take every row. The arguments are evaluated only if it is true.
} braid_aggregate_call;

/// What rows are grouped by, and what is computed for each group. Either list may be empty.
typedef struct {
    const braid_expr *const *keys;
    size_t key_count;
    const braid_aggregate_call *calls;
    size_t call_count;
    const braid_expr *time; ///< The TIMESTAMP that first() and last() go by; NULL for the time in the row's stamp.
} braid_grouping;

// ---- With no window -------------------------------------------------------------------------------------------------

typedef struct {
    braid_grouping grouping;
    bool emit_changes;
    const braid_expr *having; ///< Over the emitted columns; may be NULL. Only with `emit_changes`: else add a select.
} braid_group_spec;

/// Emits the keys, then the aggregates. Late rows are rejected.
///
/// It answers at the end of input, in order of first arrival, with rows that have no time, and passes on no watermark
/// until then. With no keys there is one row even for no input.
///
/// With `emit_changes` it gives the group's new row after each input row, with that row's stamp, and passes the
/// watermark on. A group that stops meeting `having` gives its last emitted row again, as a delete.
braid_status braid_group_new(const braid_site *site, const braid_group_spec *spec, braid_operator **out);

// ---- The time that a row carries ------------------------------------------------------------------------------------

/// Emits the first `input_width` columns of each row, deletes too, and then the time in its stamp, or NULL.
braid_status braid_row_time_new(const braid_site *site, size_t input_width, braid_operator **out);

/// The same rows in `width` columns, of which the one at `place` is that time. What is new is in `scratch`.
braid_status braid_batch_show_time(const braid_batch *batch, size_t width, size_t place, braid_arena *scratch,
                                   braid_batch *out);

// ---- TUMBLE and HOP -------------------------------------------------------------------------------------------------

/// A size, slide or gap is positive and at most this.
#define BRAID_LONGEST_WINDOW_US (3650000 * BRAID_DAY_US)

/// The columns that a window adds, in their order. Each is a TIMESTAMP.
enum { BRAID_WINDOW_START, BRAID_WINDOW_END, BRAID_WINDOW_TIME, BRAID_WINDOW_COLUMNS };

/// The TIMESTAMP column that rows are windowed on. A row in which it is NULL is malformed.
typedef struct {
    size_t column;
    /// The input's watermark speaks of this column: it closes windows, and is passed on. Otherwise rows may come in
    /// any order and none is late, every window closes at the end of input, and no watermark is passed on until then.
    bool watermarked;
} braid_window_time;

/// A half-open window of `size_us` starts at each multiple of `slide_us`. For TUMBLE the two are equal.
///
/// A row counts in those of its windows whose end the watermark has not reached, and is rejected as late if that
/// leaves none. With a slide longer than the size, a punctual row between two windows is passed by.
typedef struct {
    braid_window_time time;
    int64_t slide_us, size_us;
    const braid_zone *zone; ///< If the slide is whole days, windows go by this zone's clocks. NULL for UTC.
} braid_windows;

/// A row counts only in those of its windows in which it meets all of these, in order. They read the input's first
/// `input_width` columns, and after those the window's. They are no part of the operator's fingerprint.
typedef struct {
    const braid_expr *const *items;
    size_t count;
    size_t input_width;
} braid_window_conditions;

/// For rows that an assignment with `keeps_time` has copied for each of their windows, so that what lies between could
/// tell those apart. A copy counts in its own window only. This is no part of the operator's fingerprint.
typedef struct {
    size_t input_width; ///< 0 if the rows are not such copies.
    size_t role;        ///< The column of its window that a copy has in place of the time, such as BRAID_WINDOW_END.
} braid_window_picks;

typedef struct {
    braid_windows windows;
    braid_grouping grouping; ///< Without the window's columns: any one of them in GROUP BY stands for all three.
    braid_window_conditions conditions;
    braid_window_picks picks; ///< Not with conditions.
} braid_window_group_spec;

/// Emits the keys, `window_start`, `window_end`, `window_time`, then the aggregates, when the watermark reaches the
/// window's end. Windows come out by their end, and one with no rows gives nothing. The groups of a tumbling window
/// are in order of first arrival; those of overlapping windows, in the order in which they entered their run of
/// windows.
braid_status braid_window_group_new(const braid_site *site, const braid_window_group_spec *spec, braid_operator **out);

typedef struct {
    braid_windows windows;
    size_t input_width;
    /// The stamps get the time that was windowed on, for an aggregate with `picks`. It then has no state of its own.
    bool keeps_time;
} braid_window_assign_spec;

/// Emits each row at once, followed by `window_start`, `window_end` and `window_time`: a copy for each of its open
/// windows, earliest first. Its only state is the watermark.
braid_status braid_window_assign_new(const braid_site *site, const braid_window_assign_spec *spec,
                                     braid_operator **out);

// ---- Rows that have their window already ----------------------------------------------------------------------------

typedef struct {
    /// The window's columns are ordinary keys here. After an assignment, set `time` to the column that was windowed on.
    braid_grouping grouping;
    int64_t grain_us; ///< That of the operator that gave the rows their windows. 0 stands for 1, which is always right.
} braid_regroup_spec;

/// Groups rows whose stamps hold `window_time`: those of an assignment, a window aggregate, or a join of equal windows.
/// Rows with different times in their stamps never share a group, so the keys must settle the window's end.
///
/// Emits the keys, then the aggregates, when the watermark reaches that end: by end, then in order of first arrival.
/// It passes the watermark on.
braid_status braid_regroup_new(const braid_site *site, const braid_regroup_spec *spec, braid_operator **out);

// ---- SESSION --------------------------------------------------------------------------------------------------------

/// Rows of one partition that are less than `gap_us` apart share a session, which runs from its first row's time to its
/// last row's plus the gap. It closes when the watermark reaches that end. Late rows are rejected.
typedef struct {
    braid_window_time time;
    int64_t gap_us;
    const braid_expr *const *partition;
    size_t partition_count;
} braid_sessions;

typedef struct {
    braid_sessions sessions;
    braid_grouping grouping;             ///< Its keys divide each session further. They may repeat the partition's.
    const braid_expr *const *conditions; ///< A row that fails one of these, in order, counts only towards the session.
    size_t condition_count;
    /// Over the window's columns alone. A session that fails one gives no rows. Neither list is in the fingerprint.
    const braid_expr *const *closing_conditions;
    size_t closing_count;
} braid_session_group_spec;

/// Emits the grouping's keys, `window_start`, `window_end`, `window_time`, then the aggregates, for each group of each
/// session, by the session's end. Two sessions never share a group: if GROUP BY leaves out a key of the partition,
/// assign the sessions and regroup.
braid_status braid_session_group_new(const braid_site *site, const braid_session_group_spec *spec,
                                     braid_operator **out);

typedef struct {
    braid_sessions sessions;
    braid_schema schema; ///< The leading columns of the input's rows, which are held.
} braid_session_assign_spec;

/// Holds each row until its session closes, and then emits it followed by `window_start`, `window_end` and
/// `window_time`. Sessions come out by their end.
braid_status braid_session_assign_new(const braid_site *site, const braid_session_assign_spec *spec,
                                      braid_operator **out);
