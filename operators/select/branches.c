// Which parts of a select can be evaluated apart, and the copy of the row that they need.
//
// The branches are its conjuncts and its columns; or, where one of those holds several costly calls or something
// impure, the costly pure parts inside it.
#include "inside.h"

enum { COSTLY_NS = 60, MOST_BRANCHES = 256 };

typedef struct {
    braid_select *select;
    braid_arena *arena;
} marking;

static bool is_costly(const braid_expr *expr)
{
    return expr->cost_ns >= COSTLY_NS;
}

static bool has_independent_parts(const braid_expr *expr)
{
    const braid_expr *costly = NULL;
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (costly && is_costly(expr->arguments[i]))
            return true;
        costly = is_costly(expr->arguments[i]) ? expr->arguments[i] : costly;
    }
    return costly && has_independent_parts(costly);
}

static bool is_among(const braid_expr *expr, const braid_expr *const *exprs, size_t count)
{
    for (size_t i = 0; i < count && i < MOST_BRANCHES; i++)
        if (exprs[i] == expr)
            return true;
    return false;
}

static const braid_expr *mark(const braid_expr *expr, void *user)
{
    const marking *state = user;
    braid_select *select = state->select;
    const braid_expr *condition = select->plain.condition;
    const bool is_and = condition && condition->kind == BRAID_EXPR_AND;
    if (!expr->argument_count || (expr->traits & BRAID_EXPR_IMPURE) || (is_and && expr == condition) ||
        select->branches.count == MOST_BRANCHES || has_independent_parts(expr))
        return expr;
    const bool decides = is_and ? is_among(expr, condition->arguments, condition->argument_count) : expr == condition;
    const bool asked = select->parallel == BRAID_PARALLEL_ALWAYS &&
                       (decides || is_among(expr, select->plain.computed, select->plain.computed_count));
    if (!asked && !is_costly(expr))
        return expr;
    if (!braid_arena_push(state->arena, &select->branches, (braid_select_branch){expr, decides}))
        return NULL;
    return braid_expr_wrap(state->arena, expr, braid_ahead_branch, select->branches.count - 1);
}

bool braid_select_find_branches(braid_select *select, braid_arena *arena)
{
    marking state = {select, arena};
    const braid_formula *plain = &select->plain;
    braid_formula *marked = &select->marked;
    marked->computed_count = plain->computed_count;
    marked->computed = BRAID_ARENA_NEW(arena, const braid_expr *, plain->computed_count);
    marked->condition = plain->condition ? braid_expr_replace(arena, plain->condition, mark, &state) : NULL;
    bool whole = marked->computed && (marked->condition || !plain->condition);
    for (size_t i = 0; whole && i < plain->computed_count; i++) {
        marked->computed[i] = braid_expr_replace(arena, plain->computed[i], mark, &state);
        whole = marked->computed[i];
    }
    return whole;
}

static const braid_expr *to_copy(const braid_expr *expr, void *user)
{
    braid_copy_plan *plan = user;
    if (expr->kind != BRAID_EXPR_COLUMN)
        return expr;
    size_t at = 0;
    while (at < plan->columns.count && plan->columns.items[at] != expr->index)
        at++;
    if (at == plan->columns.count && !braid_arena_push(plan->arena, &plan->columns, expr->index))
        return NULL;
    return braid_expr_field(plan->arena, expr->type, 0, at);
}

const braid_expr *braid_copy_plan_add(braid_copy_plan *plan, const braid_expr *expr)
{
    return braid_expr_replace(plan->arena, expr, to_copy, plan);
}

// The copy's line belongs to a spinning worker, so it is only written here, never read back.
size_t braid_copy_row(const braid_copy_plan *plan, const braid_column *columns, size_t at, void *copy, size_t room)
{
    braid_value *values = copy;
    size_t size = plan->columns.count * sizeof *values;
    for (size_t i = 0; i < plan->columns.count; i++) {
        braid_value value = braid_column_get(&columns[plan->columns.items[i]], at);
        if (size + value.length > room)
            return SIZE_MAX;
        if (value.length)
            value.bytes = memcpy((char *)copy + size, value.bytes, value.length);
        size += value.length;
        values[i] = value;
    }
    return braid_round_up(size, 16);
}
