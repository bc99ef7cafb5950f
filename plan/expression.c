// Expressions in syntax to typed ones.
#include "binder.h"

static bool is(const braid_sql_expr *expr, const char *name)
{
    return strcmp(expr->name, name) == 0;
}

braid_sql_expr *braid_syntax_column(braid_binder *binder, const char *qualifier, const char *name,
                                    braid_position position)
{
    const braid_sql_expr column = {
        .kind = BRAID_SQL_COLUMN, .position = position, .name = name, .qualifier = qualifier};
    return braid_arena_copy(binder->scratch, &column, sizeof column);
}

bool braid_is_aggregate(const braid_binder *binder, const braid_sql_expr *expr)
{
    return expr->kind == BRAID_SQL_CALL && !expr->over && braid_aggregate_exists(binder->builder.registry, expr->name);
}

static const braid_expr *build_literal(const braid_builder *builder, const braid_sql_expr *literal)
{
    if (literal->type == BRAID_TYPE_NULL)
        return braid_build_null(builder, BRAID_TYPE_NULL);
    if (literal->type == BRAID_TYPE_TEXT)
        return braid_build_literal(builder, literal->value.bytes, literal->value.length);
    return braid_build_constant(builder, literal->type, literal->value);
}

static const braid_expr *build_operator(const braid_builder *builder, const braid_sql_expr *expr,
                                        const braid_expr *const *arguments, size_t count)
{
    if (is(expr, "and"))
        return braid_build_and(builder, arguments, count);
    if (is(expr, "or"))
        return braid_build_or(builder, arguments, count);
    if (is(expr, "not"))
        return braid_build_not(builder, arguments[0]);
    if (is(expr, "is null"))
        return braid_build_is_null(builder, arguments[0]);
    if (is(expr, "is true") || is(expr, "is false"))
        return braid_build_is(builder, arguments[0], is(expr, "is true"));
    if (is(expr, "is distinct from"))
        return braid_build_is_distinct(builder, arguments[0], arguments[1]);
    if (is(expr, "between"))
        return braid_build_between(builder, arguments[0], arguments[1], arguments[2]);
    if (is(expr, "in"))
        return braid_build_in(builder, arguments[0], arguments + 1, count - 1);
    if (is(expr, "case"))
        return braid_build_case(builder, arguments, count);
    if (is(expr, "case of"))
        return braid_build_case_of(builder, arguments[0], arguments + 1, count - 1);
    return braid_build_call(builder, expr->name, arguments, count);
}

/// Aggregates and window functions have nodes of their own, so one that is met here is out of place.
static braid_status check_call(braid_binder *binder, const braid_sql_expr *call, const char *place)
{
    if (call->over)
        return braid_refuse(binder, call->position, "Compute it in the SELECT list of a subquery, and use its name.",
                            "%s() with OVER cannot be used in %s", call->name, place);
    if (braid_aggregate_exists(binder->builder.registry, call->name))
        return braid_refuse(binder, call->position, "Use HAVING, or compute it in a subquery.",
                            "the aggregate %s() cannot be used in %s", call->name, place);
    if (call->distinct || call->filter || call->within_group)
        return braid_refuse(binder, call->position, "Only aggregates take DISTINCT, FILTER and WITHIN GROUP.",
                            "%s() is not an aggregate", call->name);
    if (braid_over_kind_named(call->name) != BRAID_OVER_AGGREGATE)
        return braid_refuse(binder, call->position, "Add OVER (PARTITION BY key ORDER BY ts).", "%s() needs OVER",
                            call->name);
    return BRAID_OK;
}

static const braid_expr *bind_compound(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr,
                                       const char *place)
{
    const size_t count = expr->arguments.count;
    if (expr->kind == BRAID_SQL_CALL && check_call(binder, expr, place) != BRAID_OK)
        return NULL;
    const braid_expr **arguments = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, count);
    if (!arguments)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        arguments[i] = braid_bind(binder, scope, expr->arguments.items[i], place);
        if (!arguments[i])
            return NULL;
    }
    const braid_builder *builder = &binder->builder;
    if (expr->kind == BRAID_SQL_CAST)
        return (is(expr, "cast") ? braid_build_cast : braid_build_try_cast)(builder, arguments[0], expr->type);
    if (expr->kind == BRAID_SQL_OPERATOR)
        return build_operator(builder, expr, arguments, count);
    return braid_build_call(builder, expr->name, arguments, count);
}

static const braid_expr *bind_unplaced(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr,
                                       const char *place)
{
    size_t index;
    switch (expr->kind) {
    case BRAID_SQL_LITERAL:
        return build_literal(&binder->builder, expr);
    case BRAID_SQL_COLUMN:
        if (braid_scope_find(scope, expr, &index, binder->builder.error) != BRAID_OK)
            return NULL;
        return braid_build_column(&binder->builder, scope.items[index].type, index);
    case BRAID_SQL_STAR:
        (void)braid_refuse(binder, expr->position, "Name the columns.", "* cannot be used in %s", place);
        return NULL;
    default:
        return bind_compound(binder, scope, expr, place);
    }
}

static const braid_expr *placed(const braid_binder *binder, const braid_expr *bound, const braid_sql_expr *expr)
{
    if (!bound && binder->builder.error->status != BRAID_OK)
        braid_error_place(binder->builder.error, expr->position);
    return bound;
}

const braid_expr *braid_bind(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr, const char *place)
{
    const bool affordable = braid_binder_spend(binder, 1) == BRAID_OK;
    return placed(binder, affordable ? bind_unplaced(binder, scope, expr, place) : NULL, expr);
}

const braid_expr *braid_bind_as(braid_binder *binder, braid_scope scope, const braid_sql_expr *expr, braid_type type,
                                const char *place)
{
    const braid_expr *bound = braid_bind(binder, scope, expr, place);
    if (type == BRAID_TYPE_NULL)
        return placed(binder, braid_build_settled(&binder->builder, bound), expr);
    return placed(binder, braid_build_coerce(&binder->builder, bound, type, place), expr);
}

// ---- Aggregates -----------------------------------------------------------------------------------------------------

static const char IN_AGGREGATE[] = "the argument of an aggregate";

/// `percentile_cont(f) WITHIN GROUP (ORDER BY x)` is `percentile_cont(x, f)`.
static braid_status bind_within_group(braid_binder *binder, braid_scope scope, braid_bound_call *call)
{
    const braid_sql_expr *syntax = call->syntax;
    if (!is(syntax, "percentile_cont") || call->argument_count != 1)
        return braid_refuse(binder, syntax->position, "Write percentile_cont(0.9) WITHIN GROUP (ORDER BY x).",
                            "this call of %s() does not take WITHIN GROUP", syntax->name);
    const braid_builder *builder = &binder->builder;
    const braid_expr *fraction = call->arguments[0];
    if (syntax->within_group->descending)
        fraction =
            braid_build_binary(builder, "-", braid_build_constant(builder, BRAID_TYPE_DOUBLE, braid_real(1)), fraction);
    BRAID_NEED(binder, placed(binder, fraction, syntax));
    call->arguments[0] = braid_bind(binder, scope, syntax->within_group->expr, IN_AGGREGATE);
    call->arguments[call->argument_count++] = fraction;
    BRAID_NEED(binder, call->arguments[0]);
    return BRAID_OK;
}

static uint64_t call_origin(braid_scope scope, const braid_bound_call *call)
{
    uint64_t hash = braid_hash_word(braid_name_hash(call->syntax->name), call->syntax->distinct);
    for (size_t i = 0; i < call->argument_count; i++)
        hash = braid_hash_word(hash, braid_facts_of(scope, call->arguments[i]).origin);
    return call->filter ? braid_hash_word(hash, braid_facts_of(scope, call->filter).origin) : hash;
}

braid_status braid_bind_aggregate(braid_binder *binder, braid_scope scope, const braid_sql_expr *call,
                                  braid_bound_call *out)
{
    *out = (braid_bound_call){.syntax = call, .argument_count = call->arguments.count};
    if (out->argument_count > BRAID_COUNT(out->arguments))
        return braid_refuse(binder, call->position, "An aggregate takes at most two.", "%s() has too many arguments",
                            call->name);
    for (size_t i = 0; i < out->argument_count; i++) {
        out->arguments[i] = braid_bind(binder, scope, call->arguments.items[i], IN_AGGREGATE);
        BRAID_NEED(binder, out->arguments[i]);
    }
    if (call->within_group)
        BRAID_TRY(bind_within_group(binder, scope, out));
    if (call->filter) {
        out->filter = braid_bind_as(binder, scope, call->filter, BRAID_TYPE_BOOLEAN, "FILTER");
        BRAID_NEED(binder, out->filter);
    }
    const braid_aggregate *function =
        braid_build_aggregate(&binder->builder, call->name, out->arguments, out->argument_count, call->distinct);
    if (!function)
        placed(binder, NULL, call);
    BRAID_NEED(binder, function);
    out->type = function->type;
    out->origin = call_origin(scope, out);
    return BRAID_OK;
}

braid_over_kind braid_over_kind_named(const char *name)
{
    static const char *const names[] = {
        [BRAID_OVER_LAG] = "lag",
        [BRAID_OVER_LEAD] = "lead",
        [BRAID_OVER_ROW_NUMBER] = "row_number",
        [BRAID_OVER_RANK] = "rank",
        [BRAID_OVER_DENSE_RANK] = "dense_rank",
        [BRAID_OVER_HELD] = "held",
    };
    for (size_t kind = 0; kind < BRAID_COUNT(names); kind++)
        if (names[kind] && strcmp(names[kind], name) == 0)
            return (braid_over_kind)kind;
    return BRAID_OVER_AGGREGATE;
}

// ---- Changing leaves ------------------------------------------------------------------------------------------------

static const braid_expr *substitute_leaf(const braid_expr *expr, void *user)
{
    const braid_expr *const *columns = user;
    return expr->kind == BRAID_EXPR_COLUMN ? columns[expr->index] : expr;
}

braid_status braid_substitute(braid_binder *binder, const braid_expr *expr, const braid_expr *const *columns,
                              const braid_expr **out)
{
    *out = expr ? braid_expr_replace(binder->builder.arena, expr, substitute_leaf, (void *)columns) : NULL;
    BRAID_NEED(binder, *out || !expr);
    return BRAID_OK;
}
