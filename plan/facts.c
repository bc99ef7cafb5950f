// What is known of an expression: where it comes from, and how it is tied to the row's time and window.
#include "binder.h"

static uint64_t origin_of(braid_scope scope, const braid_expr *expr)
{
    if (expr->kind == BRAID_EXPR_COLUMN)
        return scope.items[expr->index].facts.origin;
    uint64_t hash = braid_expr_hash_top(0, expr);
    for (size_t i = 0; i < expr->argument_count; i++)
        hash = braid_hash_word(hash, origin_of(scope, expr->arguments[i]));
    return hash;
}

static bool is_short_interval(const braid_expr *expr)
{
    return expr->kind == BRAID_EXPR_CONSTANT && expr->type == BRAID_TYPE_INTERVAL && !expr->constant.is_null &&
           expr->constant.integer >= -BRAID_LONGEST_WINDOW_US && expr->constant.integer <= BRAID_LONGEST_WINDOW_US;
}

static bool is_call(const braid_expr *expr, const char *name)
{
    return expr->argument_count && expr->name && strcmp(expr->name, name) == 0;
}

static bool gives_an_argument(const braid_expr *expr)
{
    return is_call(expr, "coalesce") || is_call(expr, "greatest") || is_call(expr, "least");
}

static braid_time_tie tie_of(braid_scope scope, const braid_expr *expr)
{
    if (expr->kind == BRAID_EXPR_COLUMN)
        return scope.items[expr->index].facts.tie;
    if (gives_an_argument(expr)) {
        braid_time_tie tie = tie_of(scope, expr->arguments[0]);
        for (size_t i = 1; i < expr->argument_count; i++)
            tie = braid_tie_either(tie, tie_of(scope, expr->arguments[i]));
        return tie;
    }
    const bool adds = expr->kind == BRAID_EXPR_ADD;
    if ((!adds && expr->kind != BRAID_EXPR_SUBTRACT) || expr->type != BRAID_TYPE_TIMESTAMP)
        return (braid_time_tie){0};
    const bool time_first = expr->arguments[0]->type == BRAID_TYPE_TIMESTAMP;
    const braid_expr *offset = expr->arguments[time_first];
    if (!is_short_interval(offset))
        return (braid_time_tie){0};
    const braid_time_tie tie = tie_of(scope, expr->arguments[!time_first]);
    const int64_t shift_us = adds ? offset->constant.integer : -offset->constant.integer;
    return braid_tie_widen(tie, shift_us, shift_us);
}

braid_time_tie braid_tie_widen(braid_time_tie tie, int64_t low_us, int64_t high_us)
{
    tie.low_us = braid_add_clamped(tie.low_us, low_us);
    tie.high_us = braid_add_clamped(tie.high_us, high_us);
    const bool near = tie.low_us >= -2 * BRAID_LONGEST_WINDOW_US && tie.high_us <= 2 * BRAID_LONGEST_WINDOW_US;
    return tie.tied && near ? tie : (braid_time_tie){0};
}

/// Merging the two sides' columns of a window, as USING does, gives that column for every row of a FULL join.
static braid_window_role role_of(braid_scope scope, const braid_expr *expr)
{
    if (!gives_an_argument(expr) || expr->argument_count != 2 || expr->arguments[0]->kind != BRAID_EXPR_COLUMN ||
        expr->arguments[1]->kind != BRAID_EXPR_COLUMN)
        return BRAID_NO_ROLE;
    const braid_column_facts a = scope.items[expr->arguments[0]->index].facts;
    const braid_column_facts b = scope.items[expr->arguments[1]->index].facts;
    const bool alike = a.role_if_present == b.role_if_present && braid_tie_is_exact(tie_of(scope, expr));
    return alike && a.right_side != b.right_side ? a.role_if_present : BRAID_NO_ROLE;
}

braid_column_facts braid_facts_of(braid_scope scope, const braid_expr *expr)
{
    if (expr->kind == BRAID_EXPR_COLUMN)
        return scope.items[expr->index].facts;
    return (braid_column_facts){
        .tie = tie_of(scope, expr), .role = role_of(scope, expr), .origin = origin_of(scope, expr)};
}

typedef struct {
    braid_scope scope;
    bool found;
} window_search;

static void look_for_window(const braid_expr *leaf, void *user)
{
    window_search *search = user;
    search->found |= search->scope.items[leaf->index].facts.role != BRAID_NO_ROLE;
}

bool braid_reads_window(braid_scope scope, const braid_expr *expr)
{
    window_search search = {.scope = scope};
    if (expr)
        braid_expr_each_leaf(expr, look_for_window, &search);
    return search.found;
}
