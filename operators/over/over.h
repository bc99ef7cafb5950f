/// OVER: functions of a row's place among the rows of its partition.
#pragma once

#include "../order/order.h"

#define BRAID_UNBOUNDED_PRECEDING INT64_MIN
#define BRAID_UNBOUNDED_FOLLOWING INT64_MAX

/// The rows from `start` to `end`, both counted from the current row: negative is PRECEDING, 0 is CURRENT ROW and
/// positive is FOLLOWING. SQL's default is `{true, BRAID_UNBOUNDED_PRECEDING, 0}`, which in the sorted forms is the
/// whole partition if there is no ORDER BY.
///
/// RANGE counts in the order's own unit (microseconds for time), and its 0 takes in the row's ties. In the sorted forms
/// any other bounded distance needs exactly one key, of type BIGINT, TIMESTAMP or INTERVAL.
typedef struct {
    bool range;
    int64_t start, end;
} braid_over_frame;

typedef enum {
    BRAID_OVER_AGGREGATE,
    BRAID_OVER_LAG,
    BRAID_OVER_LEAD,
    BRAID_OVER_ROW_NUMBER, ///< This and the ranks give a BIGINT.
    BRAID_OVER_RANK,
    BRAID_OVER_DENSE_RANK,
    BRAID_OVER_HELD, ///< Gives an INTERVAL. In the sorted forms the first key must be a TIMESTAMP, ascending.
} braid_over_kind;

/// Expressions are over COLUMN leaves. What a kind does not use is zero.
typedef struct {
    braid_over_kind kind;

    const braid_aggregate *aggregate;
    const braid_expr *filter; ///< May be NULL.
    braid_over_frame frame;

    const braid_expr *argument; ///< The value of lag and lead, or the condition of held.
    int64_t distance;           ///< Of lag and lead, in rows: 0 or more.
    const braid_expr *fallback; ///< Their default, of the argument's type. May be NULL.
} braid_over_function;

/// The first two forms cannot look ahead: they take no lead, and no frame that ends after the current row.
typedef enum {
    /// Rows are taken as they come, and emitted at once. All are ties, and a frame holds only rows that have come.
    BRAID_OVER_BY_ARRIVAL,
    /// In order of the times in their stamps. A row is emitted when the watermark reaches it; if any function has a
    /// RANGE frame, when the watermark has passed it.
    BRAID_OVER_BY_TIME,
    /// Sorted by `order`, and emitted in that order at the end of input. No watermark is passed before.
    BRAID_OVER_SORTED,
    /// The same for each group of rows with one time, once the watermark has passed it: the top N of each window. No
    /// partition spans two groups.
    BRAID_OVER_SORTED_BY_WINDOW,
} braid_over_form;

typedef struct {
    braid_schema input; ///< The leading columns of its rows, which it keeps. No row is a delete.
    braid_over_form form;
    const braid_expr *const *partition;
    size_t partition_count;
    const braid_sort_key *order; ///< Only in the sorted forms, where there may also be none.
    size_t order_count;
    const braid_over_function *functions;
    size_t function_count;
} braid_over_spec;

/// Emits the input's columns and then one for each function. Ties keep arrival order, rows keep their times, and late
/// rows are rejected.
braid_status braid_over_new(const braid_site *site, const braid_over_spec *spec, braid_operator **out);
