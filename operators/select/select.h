/// Select: a filter and a projection in one pass, with no state.
#pragma once

#include "../operator.h"

typedef struct {
    size_t input_width;
    const braid_expr *condition;      ///< Over COLUMN leaves; NULL to keep every row.
    const braid_expr *const *columns; ///< NULL to pass the input's columns on.
    size_t column_count;
} braid_select_spec;

braid_status braid_select_new(const braid_site *site, const braid_select_spec *spec, braid_operator **out);

/// Evaluation ahead of its turn, on other cores, for the selects that read one stream in separate queries.
typedef struct braid_ahead braid_ahead;

/// Whether an operator is a select with something that may be worth a fork.
bool braid_select_may_fork(const braid_operator *op);

/// Let such selects, in the order in which they get each row, fork together. NULL if memory ran out.
braid_ahead *braid_ahead_new(braid_arena *arena, braid_operator *const *selects, size_t count);

/// Call these around giving a batch to all of those selects.
void braid_ahead_begin(braid_ahead *ahead, const braid_batch *batch, braid_turn *turn);
void braid_ahead_end(braid_ahead *ahead);

/// Wait for its stragglers. Call it before its arena or any of its selects goes.
void braid_ahead_fini(braid_ahead *ahead);

/// Whether such a batch is to be given to them a row at a time.
bool braid_ahead_wants_single_rows(const braid_ahead *ahead);

void braid_ahead_describe(const braid_ahead *ahead, bool analyze, braid_buffer *out);

/// Threads: any.
uint64_t braid_ahead_count_forks(const braid_ahead *ahead);
