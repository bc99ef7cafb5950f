/// ORDER BY, LIMIT and DISTINCT. Each emits the columns that it is given.
#pragma once

#include "../operator.h"

#define BRAID_NO_LIMIT UINT64_MAX

typedef struct {
    const braid_expr *expr; ///< Over COLUMN leaves.
    bool descending;
    bool nulls_first; ///< In the output, whatever the direction. SQL's default is the same as `descending`.
} braid_sort_key;

typedef struct {
    braid_schema input; ///< The leading columns of its rows, which it keeps.
    const braid_sort_key *keys;
    size_t key_count;
    uint64_t limit; ///< How many rows are wanted, OFFSET included, or BRAID_NO_LIMIT. It holds at most twice that.
} braid_sort_spec;

/// Emits at the end of input, and passes no watermark before. Ties keep arrival order, and rows keep their times.
/// Late rows are rejected.
braid_status braid_sort_new(const braid_site *site, const braid_sort_spec *spec, braid_operator **out);

typedef struct {
    size_t width;
    uint64_t offset;
    uint64_t limit; ///< Or BRAID_NO_LIMIT.
} braid_limit_spec;

/// After its last row it is `finished`, and its watermark is BRAID_END_OF_TIME.
braid_status braid_limit_new(const braid_site *site, const braid_limit_spec *spec, braid_operator **out);

typedef struct {
    braid_schema input; ///< The leading columns of its rows, which it compares. No row is a delete.
    /// The rows hold their window or their time, so equal rows have equal times. It then forgets a row once the
    /// watermark has passed it.
    bool windowed;
} braid_distinct_spec;

/// Emits each new row at once. NULL is the same as NULL. Late rows are rejected.
braid_status braid_distinct_new(const braid_site *site, const braid_distinct_spec *spec, braid_operator **out);
