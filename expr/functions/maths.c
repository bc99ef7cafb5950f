// Functions of numbers. Those that sieves know, abs and sqrt, are with the arithmetic.
#include "../builtin.h"

#include <float.h>

// For a function whose result may be infinite: only a NaN made from a number is a failure.
static braid_value apply_unbounded(const braid_call *call)
{
    const double x = call->arguments[0].real, result = call->expr->builtin->real(x);
    return isnan(result) && !isnan(x) ? braid_call_fail(call, "argument out of range") : braid_real(result);
}

static braid_value apply(const braid_call *call)
{
    const braid_value result = apply_unbounded(call);
    if (result.is_null || !isinf(result.real) || isinf(call->arguments[0].real))
        return result;
    return braid_call_fail(call, call->arguments[0].real == 0 ? "argument out of range" : "overflow");
}

static braid_value exponential(const braid_call *call)
{
    const braid_value result = apply(call);
    const bool vanished = !result.is_null && result.real == 0 && !isinf(call->arguments[0].real);
    return vanished ? braid_call_fail(call, "underflow") : result;
}

static double sign(double x)
{
    return (x > 0) - (x < 0);
}

static double cotangent(double x)
{
    return 1 / tan(x);
}

static double degrees(double x)
{
    return x / BRAID_RADIANS_PER_DEGREE;
}

static double radians(double x)
{
    return x * BRAID_RADIANS_PER_DEGREE;
}

static braid_value power(const braid_call *call)
{
    const double x = call->arguments[0].real, y = call->arguments[1].real, result = pow(x, y);
    if (x == 0 && y < 0)
        return braid_call_fail(call, "division by zero");
    if (x < 0 && islessgreater(floor(y), y))
        return braid_call_fail(call, "negative number raised to a fraction");
    if (isfinite(x) && isfinite(y) && (isinf(result) || (result == 0 && x != 0)))
        return braid_call_fail(call, result == 0 ? "underflow" : "overflow");
    return braid_real(result);
}

static braid_value logarithm_to_base(const braid_call *call)
{
    const double base = call->arguments[0].real, x = call->arguments[1].real;
    if (base <= 0 || base == 1 || x <= 0)
        return braid_call_fail(call, "argument out of range");
    // The quotient of two rounded logarithms can just miss a whole power.
    const double result = log2(x) / log2(base), whole = rint(result);
    return braid_real(pow(base, whole) == x ? whole : result);
}

static braid_value angle(const braid_call *call)
{
    return braid_real(atan2(call->arguments[0].real, call->arguments[1].real));
}

static braid_value pi(BRAID_UNUSED const braid_call *call)
{
    return braid_real(M_PI);
}

static braid_value random_fraction(BRAID_UNUSED const braid_call *call)
{
    static _Thread_local uint64_t state;
    if (!state)
        state = braid_hash_word((uintptr_t)&state, (uint64_t)braid_wall_clock_us());
    state += 0x9E3779B97F4A7C15ULL;
    return braid_real((double)(braid_hash_word(0, state) >> 11) * 0x1p-53);
}

// ---- Counting how often one thing fits in another -------------------------------------------------------------------

static braid_value integer_quotient(const braid_call *call)
{
    const int64_t x = call->arguments[0].integer, y = call->arguments[1].integer;
    if (y == 0)
        return braid_call_fail(call, "division by zero");
    return x == INT64_MIN && y == -1 ? braid_call_fail(call, "integer overflow") : braid_integer(x / y);
}

static uint64_t magnitude(int64_t x)
{
    return x < 0 ? -(uint64_t)x : (uint64_t)x;
}

static uint64_t euclid(uint64_t x, uint64_t y)
{
    return y ? euclid(y, x % y) : x;
}

static braid_value common_divisor(const braid_call *call)
{
    const uint64_t divisor = euclid(magnitude(call->arguments[0].integer), magnitude(call->arguments[1].integer));
    return divisor > INT64_MAX ? braid_call_fail(call, "integer overflow") : braid_integer((int64_t)divisor);
}

static braid_value common_multiple(const braid_call *call)
{
    const uint64_t x = magnitude(call->arguments[0].integer), y = magnitude(call->arguments[1].integer);
    int64_t multiple = 0;
    if (x && y && __builtin_mul_overflow(x / euclid(x, y), y, &multiple))
        return braid_call_fail(call, "integer overflow");
    return braid_integer(multiple);
}

static braid_value real_quotient(const braid_call *call)
{
    const double x = call->arguments[0].real, y = call->arguments[1].real;
    if (y == 0)
        return braid_call_fail(call, "division by zero");
    const double whole = trunc(x / y);
    return isinf(whole) && !isinf(x) ? braid_call_fail(call, "overflow") : braid_real(whole == 0 ? 0 : whole);
}

// The buckets run from `from` to `to`, which may be downwards. Their number is bounded as it is in PostgreSQL.
static braid_value width_bucket(const braid_call *call)
{
    const double x = call->arguments[0].real, from = call->arguments[1].real, to = call->arguments[2].real;
    const int64_t count = call->arguments[3].integer;
    if (count <= 0 || count > INT32_MAX || isnan(x) || !isfinite(from) || !isfinite(to) || from == to)
        return braid_call_fail(call, "argument out of range");
    if (from < to ? x < from : x > from)
        return braid_integer(0);
    if (from < to ? x >= to : x <= to)
        return braid_integer(count + 1);
    const double share = isinf(to - from) ? (x / 2 - from / 2) / (to / 2 - from / 2) : (x - from) / (to - from);
    const int64_t before = (int64_t)((double)count * share);
    return braid_integer(BRAID_MIN(before + 1, count));
}

// ---- Rounding to decimal places -------------------------------------------------------------------------------------

static double shift_point(double x, int64_t places)
{
    const double scale = pow(10, fabs((double)places));
    return places < 0 ? x / scale : x * scale;
}

// A number is rounded as it is written, so 1.005 is a half although the nearest double lies just below it. Shifting a
// short decimal back gives its nearest double, which can be compared with the number itself.
static braid_value cut_decimals(const braid_call *call, double threshold)
{
    const double x = call->arguments[0].real, size = fabs(x);
    const int64_t places = BRAID_MAX(call->arguments[1].integer, -2 * DBL_MAX_10_EXP);
    const double shifted = shift_point(size, places);
    if (!(shifted < 0x1p52))
        return braid_real(x);
    if (shifted == 0)
        return braid_real(0);
    const double above = floor(shifted + 1.5 - threshold);
    const double units = size >= shift_point(above - 1 + threshold, -places) ? above : above - 1;
    const double result = units == 0 ? 0 : copysign(shift_point(units, -places), x);
    return isinf(result) ? braid_call_fail(call, "overflow") : braid_real(result);
}

static braid_value round_decimals(const braid_call *call)
{
    return cut_decimals(call, 0.5);
}

static braid_value truncate_decimals(const braid_call *call)
{
    return cut_decimals(call, 1);
}

// ---- Bits -----------------------------------------------------------------------------------------------------------

static braid_value combine_bits(const braid_call *call)
{
    const int64_t a = call->arguments[0].integer, b = call->arguments[1].integer;
    switch (call->expr->name[0]) {
    case '&':
        return braid_integer(a & b);
    case '|':
        return braid_integer(a | b);
    case '<':
        return braid_integer((int64_t)((uint64_t)a << (b & 63)));
    case '>':
        return braid_integer(a >> (b & 63));
    default:
        return braid_integer(a ^ b);
    }
}

static braid_value invert_bits(const braid_call *call)
{
    return braid_integer(~call->arguments[0].integer);
}

const braid_builtin braid_maths_builtins[] = {
    {"sign", DOUBLE, {DOUBLE}, .body = apply, .real = sign},
    {"round", DOUBLE, {DOUBLE}, .body = apply, .real = round},
    {"round", DOUBLE, {DOUBLE, BIGINT}, .body = round_decimals},
    {"trunc", DOUBLE, {DOUBLE}, .body = apply, .real = trunc},
    {"trunc", DOUBLE, {DOUBLE, BIGINT}, .body = truncate_decimals},
    {"floor", DOUBLE, {DOUBLE}, .body = apply, .real = floor},
    {"ceil", DOUBLE, {DOUBLE}, .body = apply, .real = ceil},
    {"ceiling", DOUBLE, {DOUBLE}, .body = apply, .real = ceil},
    {"div", BIGINT, {BIGINT, BIGINT}, .body = integer_quotient},
    {"div", DOUBLE, {DOUBLE, DOUBLE}, .body = real_quotient},
    {"gcd", BIGINT, {BIGINT, BIGINT}, .body = common_divisor},
    {"lcm", BIGINT, {BIGINT, BIGINT}, .body = common_multiple},
    {"width_bucket", BIGINT, {DOUBLE, DOUBLE, DOUBLE, BIGINT}, .body = width_bucket},
    {"cbrt", DOUBLE, {DOUBLE}, .body = apply, .real = cbrt},
    {"^", DOUBLE, {DOUBLE, DOUBLE}, .body = power},
    {"power", DOUBLE, {DOUBLE, DOUBLE}, .body = power},
    {"pow", DOUBLE, {DOUBLE, DOUBLE}, .body = power},
    {"exp", DOUBLE, {DOUBLE}, .body = exponential, .real = exp},
    {"ln", DOUBLE, {DOUBLE}, .body = apply, .real = log},
    {"log", DOUBLE, {DOUBLE}, .body = apply, .real = log10},
    {"log", DOUBLE, {DOUBLE, DOUBLE}, .body = logarithm_to_base},
    {"log10", DOUBLE, {DOUBLE}, .body = apply, .real = log10},
    {"log2", DOUBLE, {DOUBLE}, .body = apply, .real = log2},
    {"pi", DOUBLE, .body = pi},
    {"sin", DOUBLE, {DOUBLE}, .body = apply, .real = sin},
    {"cos", DOUBLE, {DOUBLE}, .body = apply, .real = cos},
    {"tan", DOUBLE, {DOUBLE}, .body = apply, .real = tan},
    {"cot", DOUBLE, {DOUBLE}, .body = apply_unbounded, .real = cotangent},
    {"asin", DOUBLE, {DOUBLE}, .body = apply, .real = asin},
    {"acos", DOUBLE, {DOUBLE}, .body = apply, .real = acos},
    {"atan", DOUBLE, {DOUBLE}, .body = apply, .real = atan},
    {"atan2", DOUBLE, {DOUBLE, DOUBLE}, .body = angle},
    {"sinh", DOUBLE, {DOUBLE}, .body = apply_unbounded, .real = sinh},
    {"cosh", DOUBLE, {DOUBLE}, .body = apply_unbounded, .real = cosh},
    {"tanh", DOUBLE, {DOUBLE}, .body = apply, .real = tanh},
    {"asinh", DOUBLE, {DOUBLE}, .body = apply, .real = asinh},
    {"acosh", DOUBLE, {DOUBLE}, .body = apply, .real = acosh},
    {"atanh", DOUBLE, {DOUBLE}, .body = apply_unbounded, .real = atanh},
    {"degrees", DOUBLE, {DOUBLE}, .body = apply, .real = degrees},
    {"radians", DOUBLE, {DOUBLE}, .body = apply, .real = radians},
    {"random", DOUBLE, .body = random_fraction, .traits = BRAID_EXPR_IMPURE},
    {"&", BIGINT, {BIGINT, BIGINT}, .body = combine_bits},
    {"|", BIGINT, {BIGINT, BIGINT}, .body = combine_bits},
    {"#", BIGINT, {BIGINT, BIGINT}, .body = combine_bits},
    {"<<", BIGINT, {BIGINT, BIGINT}, .body = combine_bits},
    {">>", BIGINT, {BIGINT, BIGINT}, .body = combine_bits},
    {"~", BIGINT, {BIGINT}, .body = invert_bits},
    {0},
};
