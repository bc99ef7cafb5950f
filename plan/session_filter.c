#include "session_filter.h"

typedef BRAID_ARRAY(const braid_expr *) expr_list;

/// A condition that does not read the window stays whole.
static const braid_expr *const *split(const braid_plan_node *filter, size_t *count)
{
    const braid_expr *whole = filter->condition;
    const bool splits = whole->kind == BRAID_EXPR_AND && braid_reads_window(filter->scope, whole);
    *count = splits ? whole->argument_count : 1;
    return splits ? whole->arguments : &filter->condition;
}

// ---- Checking -------------------------------------------------------------------------------------------------------

static bool is_harmless_step(const braid_expr *expr)
{
    if (expr->kind == BRAID_EXPR_CAST)
        return expr->type == BRAID_TYPE_DOUBLE && expr->arguments[0]->type == BRAID_TYPE_BIGINT;
    return expr->kind < BRAID_EXPR_ADD; // Leaves, AND, OR and the comparisons.
}

static bool cannot_fail(const braid_expr *expr)
{
    for (size_t i = 0; expr && i < expr->argument_count; i++)
        if (!cannot_fail(expr->arguments[i]))
            return false;
    return !expr || is_harmless_step(expr);
}

static bool depends_on_window_alone(braid_scope scope, const braid_expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!depends_on_window_alone(scope, expr->arguments[i]))
            return false;
    return expr->kind == BRAID_EXPR_COLUMN ? scope.items[expr->index].facts.role != BRAID_NO_ROLE
                                           : !(expr->traits & BRAID_EXPR_IMPURE);
}

static bool grouping_cannot_fail(const braid_plan_node *aggregate, const braid_bound_call *calls)
{
    bool is_safe = true;
    for (size_t i = 0; i < aggregate->keys.count; i++)
        is_safe &= cannot_fail(aggregate->keys.items[i].bound);
    for (const braid_bound_call *call = calls; call < calls + aggregate->columns.count; call++)
        is_safe &= cannot_fail(call->arguments[0]) && cannot_fail(call->arguments[1]) && cannot_fail(call->filter);
    return is_safe;
}

// From the last thing that is evaluated to the first.
bool braid_session_can_filter(const braid_plan_node *aggregate, const braid_bound_call *calls)
{
    bool rest_is_safe = grouping_cannot_fail(aggregate, calls);
    for (const braid_plan_node *filter = aggregate->input; filter->class == &braid_filter_node;
         filter = filter->input) {
        size_t left;
        for (const braid_expr *const *parts = split(filter, &left); left-- > 0;) {
            const braid_expr *part = parts[left];
            if (!braid_reads_window(filter->scope, part))
                rest_is_safe &= cannot_fail(part);
            else if (!rest_is_safe || !depends_on_window_alone(filter->scope, part))
                return false;
        }
    }
    return true;
}

// ---- Emitting -------------------------------------------------------------------------------------------------------

static braid_status sort_parts(braid_binder *binder, const braid_plan_node *filter, const braid_expr *const *columns,
                               expr_list *for_rows, expr_list *closing)
{
    if (filter->class != &braid_filter_node)
        return BRAID_OK;
    BRAID_TRY(sort_parts(binder, filter->input, columns, for_rows, closing));
    size_t count;
    const braid_expr *const *parts = split(filter, &count);
    for (size_t i = 0; i < count; i++) {
        expr_list *list = braid_reads_window(filter->scope, parts[i]) ? closing : for_rows;
        const braid_expr *part;
        BRAID_TRY(braid_substitute(binder, parts[i], columns, &part));
        BRAID_NEED(binder, braid_arena_push(binder->builder.arena, list, part));
    }
    return BRAID_OK;
}

braid_status braid_session_specify_filters(braid_binder *binder, const braid_plan_node *aggregate,
                                           const braid_plan_flow *flow, braid_session_group_spec *spec)
{
    braid_plan_flow judged = *flow;
    expr_list for_rows = {0}, closing = {0};
    BRAID_TRY(braid_window_place_columns(binder, aggregate->input, 0, &judged));
    BRAID_TRY(sort_parts(binder, aggregate->input, judged.columns, &for_rows, &closing));
    spec->conditions = for_rows.items;
    spec->condition_count = for_rows.count;
    spec->closing_conditions = closing.items;
    spec->closing_count = closing.count;
    return BRAID_OK;
}
