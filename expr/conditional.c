// Forms that give one of their arguments: CASE, coalesce, nullif, greatest and least.
#include "build.h"
#include "shapes.h"

// The arguments are WHEN and THEN in turn, and then ELSE if their number is odd.
static braid_value first_true_arm(const braid_expr *expr, braid_eval *eval)
{
    const braid_expr *const *arm = expr->arguments, *const *end = arm + expr->argument_count;
    for (; end - arm >= 2; arm += 2) {
        const braid_value when = braid_expr_evaluate(arm[0], eval);
        if (braid_failed(when))
            return when;
        if (braid_is_true(when))
            return braid_expr_evaluate(arm[1], eval);
    }
    return arm < end ? braid_expr_evaluate(*arm, eval) : braid_null();
}

// The same, after the operand.
static braid_value first_equal_arm(const braid_expr *expr, braid_eval *eval)
{
    const braid_value operand = braid_expr_evaluate(expr->arguments[0], eval);
    if (braid_failed(operand))
        return operand;
    const braid_expr *const *arm = expr->arguments + 1, *const *end = expr->arguments + expr->argument_count;
    for (; end - arm >= 2; arm += 2) {
        const braid_value when = braid_expr_evaluate(arm[0], eval);
        if (braid_failed(when))
            return when;
        if (!when.is_null && braid_value_same(arm[0]->type, operand, when))
            return braid_expr_evaluate(arm[1], eval);
    }
    return arm < end ? braid_expr_evaluate(*arm, eval) : braid_null();
}

/// The arms of a CASE, sorted by their role. `tests` starts with the operand, if there is one.
typedef struct {
    const braid_expr **tests, **results;
    size_t test_count, result_count;
} case_parts;

static bool type_parts(const braid_builder *builder, const case_parts *parts, bool has_operand)
{
    if (has_operand && !braid_build_peers(builder, parts->tests, parts->test_count, "WHEN"))
        return false;
    for (size_t i = 0; !has_operand && i < parts->test_count; i++) {
        parts->tests[i] = braid_build_coerce(builder, parts->tests[i], BOOLEAN, "WHEN");
        if (!parts->tests[i])
            return false;
    }
    return braid_build_unify(builder, parts->results, parts->result_count, "CASE");
}

// Whether an argument of a CASE is its operand or a WHEN. The first arm is at `first`.
static bool is_test(size_t i, size_t first, size_t count)
{
    return i < first || ((i - first) % 2 == 0 && i + 1 < count);
}

static const braid_expr *build_case(const braid_builder *builder, const braid_builtin *form,
                                    const braid_expr **arguments, size_t first, size_t count)
{
    if (!arguments)
        return NULL;
    if (count < first + 2)
        return braid_build_fail(builder, BRAID_ERR_INVALID, "CASE needs a WHEN and a THEN");
    case_parts parts = {.tests = braid_build_list(builder, arguments, count),
                        .results = braid_build_list(builder, arguments, count)};
    if (!parts.tests || !parts.results)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_test(i, first, count))
            parts.tests[parts.test_count++] = arguments[i];
        else
            parts.results[parts.result_count++] = arguments[i];
    }
    if (!type_parts(builder, &parts, first))
        return NULL;
    for (size_t i = 0; i < count; i++)
        arguments[i] = is_test(i, first, count) ? *parts.tests++ : *parts.results++;
    return braid_build_node(builder, form, arguments[count - 1]->type, arguments, count);
}

const braid_expr *braid_build_case(const braid_builder *builder, const braid_expr *const *arms, size_t count)
{
    static const braid_builtin form = {"case", .kernel = first_true_arm, .never_fails = true};
    return build_case(builder, &form, braid_build_list(builder, arms, count), 0, count);
}

const braid_expr *braid_build_case_of(const braid_builder *builder, const braid_expr *operand,
                                      const braid_expr *const *arms, size_t count)
{
    static const braid_builtin form = {"case of", .kernel = first_equal_arm, .never_fails = true};
    return build_case(builder, &form, braid_build_prefixed(builder, operand, arms, count), 1, count + 1);
}

static braid_value first_present(const braid_expr *expr, braid_eval *eval)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        const braid_value value = braid_expr_evaluate(expr->arguments[i], eval);
        if (!value.is_null || braid_failed(value))
            return value;
    }
    return braid_null();
}

static braid_value null_if_equal(const braid_expr *expr, braid_eval *eval)
{
    const braid_value a = braid_expr_evaluate(expr->arguments[0], eval);
    const braid_value b = braid_failed(a) ? a : braid_expr_evaluate(expr->arguments[1], eval);
    return braid_failed(b) ? b : braid_value_same(expr->type, a, b) ? braid_null() : a;
}

static braid_value extreme(const braid_expr *expr, braid_eval *eval, braid_expr_kind better)
{
    braid_value best = braid_null();
    for (size_t i = 0; i < expr->argument_count; i++) {
        const braid_value value = braid_expr_evaluate(expr->arguments[i], eval);
        if (braid_failed(value))
            return value;
        if (best.is_null ||
            (!value.is_null && braid_integers_are(better, braid_value_compare(expr->type, value, best), 0)))
            best = value;
    }
    return best;
}

static braid_value greatest(const braid_expr *expr, braid_eval *eval)
{
    return extreme(expr, eval, BRAID_EXPR_GREATER);
}

static braid_value least(const braid_expr *expr, braid_eval *eval)
{
    return extreme(expr, eval, BRAID_EXPR_LESS);
}

const braid_builtin braid_conditional_builtins[] = {
    {"coalesce", COMMON, {COMMON}, .kernel = first_present, .repeats = true, .never_fails = true},
    {"nullif", COMMON, {COMMON, COMMON}, .kernel = null_if_equal, .compares = true, .never_fails = true},
    {"greatest", COMMON, {COMMON}, .kernel = greatest, .repeats = true, .compares = true, .never_fails = true},
    {"least", COMMON, {COMMON}, .kernel = least, .repeats = true, .compares = true, .never_fails = true},
    {0},
};
