/// The join of 2 to 32 streams, in every form: interval, RANGE, ROWS, plain and outer.
#pragma once

#include "../operator.h"

/// No bound on a difference of times.
#define BRAID_UNBOUNDED INT64_MAX

/// How a TIMESTAMP column is tied to its row's time: `time + low_us <= column <= time + high_us`, unless it is NULL.
typedef struct {
    bool tied;
    int64_t low_us, high_us;
} braid_time_tie;

typedef enum { BRAID_KEEP_ALL, BRAID_KEEP_RANGE, BRAID_KEEP_ROWS } braid_keep;

typedef struct {
    const char *name;           ///< Its alias, for EXPLAIN.
    braid_schema schema;        ///< The leading columns of its rows, which the join keeps.
    const braid_time_tie *ties; ///< For each of those; NULL if none is tied.
    braid_keep keep;
    int64_t range_us;
    size_t rows;
    const braid_expr *const *partition; ///< For ROWS, over COLUMN leaves.
    size_t partition_count;
    bool preserved; ///< An outer join, which has two inputs, adds this one's unmatched rows.
} braid_join_input;

typedef struct {
    uint32_t input, index;
} braid_join_column;

typedef struct {
    const braid_join_input *inputs;
    size_t input_count;
    const braid_expr *condition;      ///< Over FIELD leaves: every ON, and an inner join's WHERE. NULL for the product.
    const braid_join_column *columns; ///< What it emits.
    size_t column_count;
    braid_join_strategy strategy;
} braid_join_spec;

/// `after[i][j]` is the most by which a result's row from input j can be later than its row from input i.
typedef struct {
    int64_t after[BRAID_MAX_JOIN_INPUTS][BRAID_MAX_JOIN_INPUTS];
} braid_join_bounds;

/// Find what the ranges and the condition imply. An input without ROWS can let go of a row only if `after[i][j]` is
/// bounded for every other input j that has not ended, and those have watermarks.
void braid_join_find_bounds(const braid_join_spec *spec, braid_join_bounds *out);

/// The kinship of a join whose cargo has been set. An inner join and the outer ones are kin.
uint64_t braid_join_kinship(const braid_operator *op, uint64_t lineage);

/// A result's time is that of its newest row. Late rows are rejected, and no input may carry deletes.
braid_status braid_join_new(const braid_site *site, const braid_join_spec *spec, braid_operator **out);
