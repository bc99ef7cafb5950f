// Three-valued logic: AND, OR, NOT and the tests that begin with IS.
#include "build.h"
#include "shapes.h"

// Left to right, until an argument is `decisive` or fails.
BRAID_INLINE braid_value connect(const braid_expr *expr, braid_eval *eval, bool decisive)
{
    uint32_t any_null = 0;
    const braid_expr *const *next = expr->arguments, *const *end = next + expr->argument_count;
    do {
        const braid_value value = braid_expr_evaluate(*next, eval);
        if (BRAID_UNLIKELY(value.is_null) ? braid_failed(value) : (value.integer != 0) == decisive)
            return value;
        any_null |= value.is_null;
    } while (++next < end);
    return any_null ? braid_null() : braid_integer(!decisive);
}

static braid_value all_hold(const braid_expr *expr, braid_eval *eval)
{
    return connect(expr, eval, false);
}

static braid_value any_holds(const braid_expr *expr, braid_eval *eval)
{
    return connect(expr, eval, true);
}

static braid_value negate(const braid_expr *expr, braid_eval *eval)
{
    const braid_value value = braid_expr_evaluate(expr->arguments[0], eval);
    return value.is_null ? value : braid_integer(!value.integer);
}

static braid_value is_null(const braid_expr *expr, braid_eval *eval)
{
    const braid_value value = braid_expr_evaluate(expr->arguments[0], eval);
    return braid_failed(value) ? value : braid_integer(value.is_null);
}

static braid_value is_true(const braid_expr *expr, braid_eval *eval)
{
    const braid_value value = braid_expr_evaluate(expr->arguments[0], eval);
    return braid_failed(value) ? value : braid_integer(braid_is_true(value));
}

static braid_value is_distinct(const braid_expr *expr, braid_eval *eval)
{
    const braid_value a = braid_expr_evaluate(expr->arguments[0], eval);
    const braid_value b = braid_failed(a) ? a : braid_expr_evaluate(expr->arguments[1], eval);
    return braid_failed(b) ? b : braid_integer(!braid_value_same(expr->arguments[0]->type, a, b));
}

static const braid_expr *build_connective(const braid_builder *builder, const braid_builtin *connective,
                                          const char *place, const braid_expr *const *conditions, size_t count)
{
    if (!count)
        return braid_build_constant(builder, BOOLEAN, braid_integer(connective->kind == BRAID_EXPR_AND));
    const braid_expr **arguments = braid_build_list(builder, conditions, count);
    for (size_t i = 0; arguments && i < count; i++) {
        arguments[i] = braid_build_coerce(builder, arguments[i], BOOLEAN, place);
        if (!arguments[i])
            return NULL;
    }
    return arguments && count == 1 ? arguments[0] : braid_build_node(builder, connective, BOOLEAN, arguments, count);
}

const braid_expr *braid_build_and(const braid_builder *builder, const braid_expr *const *conditions, size_t count)
{
    static const braid_builtin form = {"and", .kernel = all_hold, .kind = BRAID_EXPR_AND, .never_fails = true};
    return build_connective(builder, &form, "an argument of AND", conditions, count);
}

const braid_expr *braid_build_or(const braid_builder *builder, const braid_expr *const *conditions, size_t count)
{
    static const braid_builtin form = {"or", .kernel = any_holds, .kind = BRAID_EXPR_OR, .never_fails = true};
    return build_connective(builder, &form, "an argument of OR", conditions, count);
}

// Every type is totally ordered, NaN included, so a comparison has an opposite, which joins and sieves can read.
const braid_expr *braid_build_not(const braid_builder *builder, const braid_expr *condition)
{
    static const braid_builtin form = {"not", .kernel = negate, .never_fails = true};
    static const char *const opposites[] = {
        [BRAID_EXPR_EQUAL] = "<>",     [BRAID_EXPR_NOT_EQUAL] = "=", [BRAID_EXPR_LESS] = ">=",
        [BRAID_EXPR_LESS_EQUAL] = ">", [BRAID_EXPR_GREATER] = "<=",  [BRAID_EXPR_GREATER_EQUAL] = "<",
    };
    if (condition && braid_expr_is_comparison(condition))
        return braid_build_call(builder, opposites[condition->kind], condition->arguments, 2);
    return braid_build_unary(builder, &form, BOOLEAN,
                             braid_build_coerce(builder, condition, BOOLEAN, "the argument of NOT"));
}

const braid_expr *braid_build_is_null(const braid_builder *builder, const braid_expr *operand)
{
    static const braid_builtin form = {"is null", .kernel = is_null, .never_fails = true};
    return braid_build_unary(builder, &form, BOOLEAN, operand);
}

const braid_expr *braid_build_is(const braid_builder *builder, const braid_expr *condition, bool truth)
{
    static const braid_builtin form = {"is true", .kernel = is_true, .never_fails = true};
    condition = braid_build_coerce(builder, condition, BOOLEAN, "the argument of IS TRUE or IS FALSE");
    return braid_build_unary(builder, &form, BOOLEAN, truth ? condition : braid_build_not(builder, condition));
}

const braid_expr *braid_build_is_distinct(const braid_builder *builder, const braid_expr *left, const braid_expr *right)
{
    static const braid_builtin form = {"is distinct from", .kernel = is_distinct, .never_fails = true};
    const braid_expr **pair = braid_build_list(builder, (const braid_expr *[]){left, right}, 2);
    if (!braid_build_peers(builder, pair, 2, "IS DISTINCT FROM"))
        return NULL;
    return braid_build_node(builder, &form, BOOLEAN, pair, 2);
}
