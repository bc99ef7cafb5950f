/// What the files of the select operator share.
#pragma once

#include "select.h"

/// A condition, which may be NULL, and the columns that have to be computed.
typedef struct {
    const braid_expr *condition;
    const braid_expr **computed;
    size_t computed_count;
} braid_formula;

typedef struct {
    const braid_expr *expr;
    bool decides; ///< It is a conjunct of the condition: unless it is true or NULL, no later branch is needed.
} braid_select_branch;

typedef struct braid_spread braid_spread;

typedef struct {
    braid_operator op;
    braid_formula plain;
    braid_formula met;      ///< `plain`, without its condition.
    braid_ahead *ahead;     ///< The one that has begun on the present row, or NULL.
    braid_ahead *own_ahead; ///< NULL with fewer than two branches.
    braid_select_spec spec;
    bool pure;

    braid_scheduler *scheduler;
    braid_parallel parallel;
    BRAID_ARRAY(braid_select_branch) branches; ///< In the order in which one core would reach them.
    braid_formula marked;                      ///< `plain`, with a WRAP in front of each branch.
    braid_spread *spread;                      ///< NULL if a batch is never worth spreading.
    size_t first_branch;                       ///< Where this select's branches start among those of `ahead`.

    int32_t places[]; ///< For each of its columns: the input's column that it passes on, or -1.
} braid_select;

/// Evaluate a formula on `eval`'s row. The result is true and `computed` is filled, or it is false, NULL or failed.
static inline braid_value braid_formula_evaluate(const braid_formula *formula, braid_eval *eval, braid_value *computed)
{
    const braid_value verdict = formula->condition ? braid_expr_evaluate(formula->condition, eval) : braid_integer(1);
    for (size_t i = 0; i < formula->computed_count && braid_is_true(verdict); i++) {
        computed[i] = braid_expr_evaluate(formula->computed[i], eval);
        if (BRAID_UNLIKELY(braid_failed(computed[i])))
            return computed[i];
    }
    return verdict;
}

// branches.c

/// Fill the select's `branches` and `marked`. False if memory ran out.
bool braid_select_find_branches(braid_select *select, braid_arena *arena);

/// The columns that a worker is given, side by side.
typedef struct {
    braid_arena *arena;
    BRAID_ARRAY(uint32_t) columns;
} braid_copy_plan;

/// `expr` as a worker evaluates it, on FIELD leaves of input 0, with its columns added to the copy. NULL without
/// memory.
const braid_expr *braid_copy_plan_add(braid_copy_plan *plan, const braid_expr *expr);

/// Write the copy of the row at `at`, and return its size, rounded up to 16; SIZE_MAX if it would pass `room`.
size_t braid_copy_row(const braid_copy_plan *plan, const braid_column *columns, size_t at, void *copy, size_t room);

// ahead.c

/// The kernel of a WRAP in `marked`. `eval->user` is the select.
braid_value braid_ahead_branch(const braid_expr *wrap, braid_eval *eval);

/// Count a row and say true, if there is no need to begin on it.
bool braid_ahead_skips_row(braid_ahead *ahead, const braid_turn *turn);

/// Begin on a row that has not been skipped.
void braid_ahead_begin_row(braid_ahead *ahead, const braid_batch *row, const braid_turn *turn);

/// Whether the present row has to go through `marked`, because it has forked or is being timed.
bool braid_ahead_is_watching(const braid_ahead *ahead);

// spread.c

/// The verdicts and computed columns of a batch's rows, worked out on several cores. NULL if memory ran out.
braid_spread *braid_spread_new(braid_arena *arena, const braid_select *select);
void braid_spread_fini(braid_spread *spread);

/// Give later rows of the batch to workers, if that pays, and return how many rows from the first are the caller's.
size_t braid_spread_begin(braid_spread *spread, const braid_batch *batch);

/// Fetch what a worker found for row `i`, in order. A failed result means that the caller has to evaluate the row.
/// The bytes in `computed` last until the spread ends.
braid_value braid_spread_fetch(braid_spread *spread, size_t i, braid_value *computed);

/// The caller has done `count` rows in this time.
void braid_spread_learn(braid_spread *spread, size_t count, float elapsed_ns);
void braid_spread_end(braid_spread *spread);
void braid_spread_describe(const braid_spread *spread, braid_buffer *out);
uint64_t braid_spread_count_forks(const braid_spread *spread);
