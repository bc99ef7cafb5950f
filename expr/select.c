// A condition over a batch. Comparisons of plain columns and constants get loops without a branch on the data.
#include "shapes.h"

static bool is_plain(const braid_expr *expr)
{
    return (expr->kind == BRAID_EXPR_COLUMN || expr->kind == BRAID_EXPR_CONSTANT) && !braid_type_has_bytes(expr->type);
}

static bool has_loop(const braid_expr *condition)
{
    return braid_expr_is_comparison(condition) && is_plain(condition->arguments[0]) &&
           is_plain(condition->arguments[1]);
}

typedef struct {
    braid_column left, right;
    bool keeps_null;
} comparison;

static braid_column column_of(const braid_expr *leaf, const braid_eval *eval)
{
    return leaf->kind == BRAID_EXPR_COLUMN ? eval->columns[leaf->index] : (braid_column){&leaf->constant, 0};
}

BRAID_INLINE bool passes(braid_expr_kind relation, bool real, bool keeps_null, braid_value a, braid_value b)
{
    const bool holds =
        real ? braid_reals_are(relation, a.real, b.real) : braid_integers_are(relation, a.integer, b.integer);
    const bool is_null = (a.is_null | b.is_null) != 0;
    return (holds & !is_null) | (keeps_null & is_null);
}

BRAID_INLINE size_t sift(braid_expr_kind relation, bool real, comparison test, const braid_batch *rows, uint16_t *kept)
{
    const uint16_t *selection = rows->selection;
    const size_t total = rows->count;
    size_t count = 0;
    if (!selection && !test.right.stride && !test.right.values->is_null && !test.keeps_null) {
        const braid_value bound = braid_integer(test.right.values->integer);
        for (size_t at = 0; at < total; at++) {
            kept[count] = (uint16_t)at;
            count += passes(relation, real, false, braid_column_get(&test.left, at), bound);
        }
        return count;
    }
    for (size_t i = 0; i < total; i++) {
        const size_t at = selection ? selection[i] : i;
        kept[count] = (uint16_t)at;
        count += passes(relation, real, test.keeps_null, braid_column_get(&test.left, at),
                        braid_column_get(&test.right, at));
    }
    return count;
}

static size_t select_by_loop(const braid_expr *condition, bool keeps_null, const braid_batch *rows,
                             const braid_eval *eval, uint16_t *kept)
{
    const comparison test = {column_of(condition->arguments[0], eval), column_of(condition->arguments[1], eval),
                             keeps_null};
    const bool real = condition->arguments[0]->type == DOUBLE;
#define SIFT(name, symbol, relation) \
    case relation:                   \
        return real ? sift(relation, true, test, rows, kept) : sift(relation, false, test, rows, kept);
    switch (condition->kind) {
        EACH_RELATION(SIFT)
    default:
        __builtin_unreachable();
    }
}

static size_t select_by_walk(const braid_expr *condition, const braid_batch *rows, braid_eval *eval, uint16_t *kept,
                             bool *any_failed)
{
    const braid_arena_mark mark = braid_arena_here(eval->scratch);
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        const size_t at = eval->at = braid_batch_at(rows, i);
        const braid_value value = braid_expr_evaluate(condition, eval);
        kept[count] = (uint16_t)at;
        count += BRAID_UNLIKELY(value.is_null) ? braid_failed(value) : value.integer != 0;
        if (braid_failed(value))
            *any_failed = true;
        braid_arena_rewind(eval->scratch, mark);
    }
    return count;
}

size_t braid_expr_select(const braid_expr *condition, const braid_batch *batch, braid_eval *eval, uint16_t *kept,
                         bool *any_failed)
{
    const bool is_and = condition->kind == BRAID_EXPR_AND;
    const braid_expr *const *terms = is_and ? condition->arguments : &condition;
    const size_t term_count = is_and ? condition->argument_count : 1;
    size_t looped = 0;
    while (looped < term_count && has_loop(terms[looped]))
        looped++;

    // AND goes on past a NULL, and a later term may then fail, so such rows are left for the walk to judge.
    const bool needs_walk = looped < term_count;
    braid_batch rows = *batch;
    eval->columns = batch->columns;
    *any_failed = false;
    for (size_t i = 0; i < looped && rows.count; i++) {
        rows.count = select_by_loop(terms[i], needs_walk, &rows, eval, kept);
        rows.selection = kept;
    }
    return needs_walk ? select_by_walk(condition, &rows, eval, kept, any_failed) : rows.count;
}
