// + - * / %, negation, abs and sqrt. Sieves mirror these: where one fails here, a sieve must have its doubts.
#include "shapes.h"

#include <float.h>
#include <stdlib.h>

#define OPERATION(name) \
    BRAID_INLINE braid_value name(const braid_expr *expr, braid_eval *eval, braid_value a, braid_value b)

// ---- BIGINT, INTERVAL and TIMESTAMP ---------------------------------------------------------------------------------

static braid_value fail_range(const braid_expr *expr, braid_eval *eval, braid_value a, braid_value b)
{
    const char *cause = expr->type == TIMESTAMP  ? "timestamp out of range"
                        : expr->type == INTERVAL ? "interval out of range"
                                                 : "integer overflow";
    return braid_operator_fail(expr, eval, a, b, cause);
}

OPERATION(add_integers)
{
    int64_t sum;
    return __builtin_add_overflow(a.integer, b.integer, &sum) ? fail_range(expr, eval, a, b) : braid_integer(sum);
}

OPERATION(subtract_integers)
{
    int64_t rest;
    return __builtin_sub_overflow(a.integer, b.integer, &rest) ? fail_range(expr, eval, a, b) : braid_integer(rest);
}

OPERATION(multiply_integers)
{
    int64_t product;
    const bool overflowed = __builtin_mul_overflow(a.integer, b.integer, &product);
    return overflowed ? fail_range(expr, eval, a, b) : braid_integer(product);
}

OPERATION(divide_integers)
{
    if (b.integer == 0)
        return braid_operator_fail(expr, eval, a, b, "division by zero");
    if (b.integer == -1 && a.integer == INT64_MIN)
        return fail_range(expr, eval, a, b);
    return braid_integer(a.integer / b.integer);
}

OPERATION(integer_remainder)
{
    if (b.integer == 0)
        return braid_operator_fail(expr, eval, a, b, "division by zero");
    return braid_integer(b.integer == -1 ? 0 : a.integer % b.integer);
}

OPERATION(advance_time)
{
    int64_t us;
    const bool fits = !__builtin_add_overflow(a.integer, b.integer, &us) && braid_time_is_in_range(us);
    return fits ? braid_integer(us) : fail_range(expr, eval, a, b);
}

OPERATION(set_time_back)
{
    int64_t us;
    const bool fits = !__builtin_sub_overflow(a.integer, b.integer, &us) && braid_time_is_in_range(us);
    return fits ? braid_integer(us) : fail_range(expr, eval, a, b);
}

static braid_value round_interval(const braid_call *call, double us)
{
    int64_t whole;
    return braid_real_round(us, &whole) ? braid_integer(whole) : braid_call_fail(call, "interval out of range");
}

static braid_value scale_interval(const braid_call *call)
{
    const size_t interval_at = call->expr->arguments[1]->type == INTERVAL;
    return round_interval(call, (double)call->arguments[interval_at].integer * call->arguments[!interval_at].real);
}

static braid_value divide_interval(const braid_call *call)
{
    if (call->arguments[1].real == 0)
        return braid_call_fail(call, "division by zero");
    return round_interval(call, (double)call->arguments[0].integer / call->arguments[1].real);
}

// ---- DOUBLE ---------------------------------------------------------------------------------------------------------

// As in PostgreSQL, a result may be infinite only if an operand is.
BRAID_INLINE braid_value checked(const braid_expr *expr, braid_eval *eval, braid_value a, braid_value b, double result)
{
    if (BRAID_UNLIKELY(fabs(result) > DBL_MAX) && !isinf(a.real) && !isinf(b.real))
        return braid_operator_fail(expr, eval, a, b, "overflow");
    return braid_real(result);
}

OPERATION(add_reals)
{
    return checked(expr, eval, a, b, a.real + b.real);
}

OPERATION(subtract_reals)
{
    return checked(expr, eval, a, b, a.real - b.real);
}

OPERATION(multiply_reals)
{
    const double product = a.real * b.real;
    if (BRAID_UNLIKELY(product == 0) && a.real != 0 && b.real != 0)
        return braid_operator_fail(expr, eval, a, b, "underflow");
    return checked(expr, eval, a, b, product);
}

OPERATION(divide_reals)
{
    if (BRAID_UNLIKELY(b.real == 0) && !isnan(a.real))
        return braid_operator_fail(expr, eval, a, b, "division by zero");
    const double quotient = a.real / b.real;
    if (BRAID_UNLIKELY(quotient == 0) && a.real != 0 && !isinf(b.real))
        return braid_operator_fail(expr, eval, a, b, "underflow");
    return checked(expr, eval, a, b, quotient);
}

static braid_value real_remainder(const braid_call *call)
{
    const double a = call->arguments[0].real, b = call->arguments[1].real;
    return b == 0 && !isnan(a) ? braid_call_fail(call, "division by zero") : braid_real(fmod(a, b) + 0.0);
}

// ---- Of one argument ------------------------------------------------------------------------------------------------

static braid_value unchanged(const braid_call *call)
{
    return call->arguments[0];
}

static braid_value negate_integer(const braid_expr *expr, braid_eval *eval)
{
    const braid_value a = braid_expr_evaluate(expr->arguments[0], eval);
    return a.is_null ? a : a.integer == INT64_MIN ? fail_range(expr, eval, a, a) : braid_integer(-a.integer);
}

static braid_value integer_magnitude(const braid_expr *expr, braid_eval *eval)
{
    const braid_value a = braid_expr_evaluate(expr->arguments[0], eval);
    return a.is_null ? a : a.integer == INT64_MIN ? fail_range(expr, eval, a, a) : braid_integer(llabs(a.integer));
}

static braid_value negate_real(const braid_expr *expr, braid_eval *eval)
{
    const braid_value a = braid_expr_evaluate(expr->arguments[0], eval);
    return a.is_null ? a : braid_real(-a.real);
}

static braid_value real_magnitude(const braid_expr *expr, braid_eval *eval)
{
    const braid_value a = braid_expr_evaluate(expr->arguments[0], eval);
    return a.is_null ? a : braid_real(fabs(a.real));
}

static braid_value square_root(const braid_expr *expr, braid_eval *eval)
{
    const braid_value a = braid_expr_evaluate(expr->arguments[0], eval);
    if (a.is_null)
        return a;
    return a.real < 0 ? braid_operator_fail(expr, eval, a, a, "argument out of range") : braid_real(sqrt(a.real));
}

DEFINE_SHAPES(add_integers);
DEFINE_SHAPES(subtract_integers);
DEFINE_SHAPES(multiply_integers);
DEFINE_SHAPES(divide_integers);
DEFINE_SHAPES(integer_remainder);
DEFINE_SHAPES(advance_time);
DEFINE_SHAPES(set_time_back);
DEFINE_SHAPES(add_reals);
DEFINE_SHAPES(subtract_reals);
DEFINE_SHAPES(multiply_reals);
DEFINE_SHAPES(divide_reals);

const braid_builtin braid_arithmetic_builtins[] = {
    {"+", BIGINT, {BIGINT, BIGINT}, .shapes = add_integers_shapes, .kind = BRAID_EXPR_ADD},
    {"+", DOUBLE, {DOUBLE, DOUBLE}, .shapes = add_reals_shapes, .kind = BRAID_EXPR_ADD},
    {"+", TIMESTAMP, {TIMESTAMP, INTERVAL}, .shapes = advance_time_shapes, .kind = BRAID_EXPR_ADD},
    {"+", TIMESTAMP, {INTERVAL, TIMESTAMP}, .shapes = advance_time_shapes, .kind = BRAID_EXPR_ADD},
    {"+", INTERVAL, {INTERVAL, INTERVAL}, .shapes = add_integers_shapes, .kind = BRAID_EXPR_ADD},
    {"-", BIGINT, {BIGINT, BIGINT}, .shapes = subtract_integers_shapes, .kind = BRAID_EXPR_SUBTRACT},
    {"-", DOUBLE, {DOUBLE, DOUBLE}, .shapes = subtract_reals_shapes, .kind = BRAID_EXPR_SUBTRACT},
    {"-", TIMESTAMP, {TIMESTAMP, INTERVAL}, .shapes = set_time_back_shapes, .kind = BRAID_EXPR_SUBTRACT},
    {"-", INTERVAL, {TIMESTAMP, TIMESTAMP}, .shapes = subtract_integers_shapes, .kind = BRAID_EXPR_SUBTRACT},
    {"-", INTERVAL, {INTERVAL, INTERVAL}, .shapes = subtract_integers_shapes, .kind = BRAID_EXPR_SUBTRACT},
    {"*", BIGINT, {BIGINT, BIGINT}, .shapes = multiply_integers_shapes, .kind = BRAID_EXPR_MULTIPLY},
    {"*", DOUBLE, {DOUBLE, DOUBLE}, .shapes = multiply_reals_shapes, .kind = BRAID_EXPR_MULTIPLY},
    {"*", INTERVAL, {INTERVAL, BIGINT}, .shapes = multiply_integers_shapes, .kind = BRAID_EXPR_MULTIPLY},
    {"*", INTERVAL, {BIGINT, INTERVAL}, .shapes = multiply_integers_shapes, .kind = BRAID_EXPR_MULTIPLY},
    {"*", INTERVAL, {INTERVAL, DOUBLE}, .body = scale_interval},
    {"*", INTERVAL, {DOUBLE, INTERVAL}, .body = scale_interval},
    {"/", BIGINT, {BIGINT, BIGINT}, .shapes = divide_integers_shapes, .kind = BRAID_EXPR_DIVIDE},
    {"/", DOUBLE, {DOUBLE, DOUBLE}, .shapes = divide_reals_shapes, .kind = BRAID_EXPR_DIVIDE},
    {"/", INTERVAL, {INTERVAL, DOUBLE}, .body = divide_interval},
    {"%", BIGINT, {BIGINT, BIGINT}, .shapes = integer_remainder_shapes},
    {"%", DOUBLE, {DOUBLE, DOUBLE}, .body = real_remainder},
    {"mod", BIGINT, {BIGINT, BIGINT}, .shapes = integer_remainder_shapes},
    {"mod", DOUBLE, {DOUBLE, DOUBLE}, .body = real_remainder},
    {"+", BIGINT, {BIGINT}, .body = unchanged},
    {"+", DOUBLE, {DOUBLE}, .body = unchanged},
    {"+", INTERVAL, {INTERVAL}, .body = unchanged},
    {"-", BIGINT, {BIGINT}, .kernel = negate_integer},
    {"-", DOUBLE, {DOUBLE}, .kernel = negate_real},
    {"-", INTERVAL, {INTERVAL}, .kernel = negate_integer},
    {"abs", BIGINT, {BIGINT}, .kernel = integer_magnitude},
    {"abs", DOUBLE, {DOUBLE}, .kernel = real_magnitude},
    {"abs", INTERVAL, {INTERVAL}, .kernel = integer_magnitude},
    {"sqrt", DOUBLE, {DOUBLE}, .kernel = square_root},
    {0},
};
