/// Turns a batch into columns of keys, filters and arguments, and gives those to the aggregates.
///
/// A plain column or a constant is only viewed. Anything else is computed a row at a time, before the row's group is
/// looked for, so that a failure leaves no trace.
#pragma once

#include "states.h"

/// How one of the intake's columns is filled.
typedef struct {
    const braid_expr *expr;
    braid_column *column;
    const braid_column *filter; ///< If not NULL, it is computed only where this is true.
    braid_value *cells;         ///< For the present batch, by position.
} braid_intake_source;

typedef struct {
    const braid_column *filter; ///< May be NULL.
    const braid_column *arguments;
} braid_intake_call;

typedef struct {
    const braid_states *states;
    braid_column *columns; ///< The leading keys come first, and then the grouping's.
    size_t column_count;
    const braid_column *time; ///< May be NULL.
    braid_intake_call *calls;
    braid_intake_source *viewed, *computed;
    size_t viewed_count, computed_count;
    uint32_t traits; ///< Of all its expressions.
} braid_group_intake;

braid_status braid_intake_init(braid_group_intake *intake, braid_arena *arena, const braid_expr *const *leading_keys,
                               size_t leading_count, const braid_grouping *grouping, const braid_states *states);

/// Start on a batch. What is computed for it is taken from `scratch`, which the caller rewinds.
braid_status braid_intake_begin(braid_group_intake *intake, const braid_batch *batch, braid_arena *scratch);

/// Make the columns ready at one position. False if an expression failed.
bool braid_intake_prepare(const braid_group_intake *intake, braid_eval *eval, size_t at);

/// Add one prepared row to a block of states.
braid_status braid_intake_add_row(const braid_group_intake *intake, char *block, const braid_stamp *stamps, size_t at);

/// Add each prepared row `i` of a batch to `blocks[i]`. The batch's columns are not read.
braid_status braid_intake_add_rows(const braid_group_intake *intake, char *const *blocks, const braid_batch *batch,
                                   braid_arena *scratch);
