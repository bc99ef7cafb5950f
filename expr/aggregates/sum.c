// count, sum and avg.
#include "aggregate.h"

#include <float.h>

// ---- Counts ---------------------------------------------------------------------------------------------------------

BRAID_INLINE void count_value(uint64_t *count, BRAID_UNUSED braid_value value)
{
    ++*count;
}

static void combine_counts(uint64_t *count, const uint64_t *other)
{
    *count += *other;
}

DEFINE_ADDERS(count_value)
DEFINE_MERGER(count, combine_counts)

static braid_status count_row(BRAID_UNUSED const braid_aggregate *self, void *state,
                              BRAID_UNUSED const braid_value *arguments, BRAID_UNUSED const braid_stamp *stamp,
                              BRAID_UNUSED braid_pool *pool)
{
    count_value(state, braid_null());
    return BRAID_OK;
}

static braid_status count_rows(BRAID_UNUSED const braid_aggregate *self, char *const *groups, size_t offset,
                               const braid_batch *batch, BRAID_UNUSED braid_pool *pool)
{
    for (size_t i = 0, total = batch->count; i < total; i++)
        count_value((void *)(groups[i] + offset), braid_null());
    return BRAID_OK;
}

static braid_value read_count(BRAID_UNUSED const braid_aggregate *self, void *state, BRAID_UNUSED braid_eval *eval)
{
    const uint64_t *count = state;
    return braid_integer((int64_t)*count);
}

// ---- BIGINT and INTERVAL: exact, in 128 bits ------------------------------------------------------------------------

typedef struct {
    __uint128_t sum; ///< In two's complement.
    uint64_t count, unused;
} integer_total;

BRAID_INLINE void sum_integer(integer_total *total, braid_value value)
{
    total->sum += (__uint128_t)(__int128_t)value.integer;
    total->count++;
}

static void combine_integers(integer_total *total, const integer_total *other)
{
    total->sum += other->sum;
    total->count += other->count;
}

DEFINE_ADDERS(sum_integer)
DEFINE_MERGER(sum_integer, combine_integers)

static braid_value read_integer_sum(const braid_aggregate *self, void *state, braid_eval *eval)
{
    const integer_total *total = state;
    const __int128_t sum = (__int128_t)total->sum;
    if (sum < INT64_MIN || sum > INT64_MAX)
        return braid_eval_fail(eval, "integer overflow in sum: about %s does not fit %s",
                               braid_value_show(DOUBLE, braid_real((double)sum)).text, braid_type_name(self->type));
    return total->count ? braid_integer((int64_t)sum) : braid_null();
}

static braid_value read_integer_mean(const braid_aggregate *self, void *state, BRAID_UNUSED braid_eval *eval)
{
    const integer_total *total = state;
    const __int128_t sum = (__int128_t)total->sum, count = total->count;
    if (!count)
        return braid_null();
    if (self->type == DOUBLE)
        return braid_real((double)sum / (double)count);
    const __int128_t rest = sum % count;
    return braid_integer((int64_t)(sum / count + 2 * rest / count));
}

// ---- DOUBLE: with the rounding errors summed beside it --------------------------------------------------------------

typedef struct {
    double sum, error; ///< Of the finite values, so a `sum` that is not finite has overflowed.
    double others;     ///< The sum of the infinities and NaNs.
    uint64_t count;
} real_total;

// Knuth's two-sum, which finds the exact error of an addition without a branch.
BRAID_INLINE void add_finite(real_total *total, double x)
{
    const double before = total->sum, sum = before + x, taken = sum - before;
    total->error += (before - (sum - taken)) + (x - taken);
    total->sum = sum;
}

BRAID_INLINE void sum_real(real_total *total, braid_value value)
{
    if (BRAID_LIKELY(fabs(value.real) <= DBL_MAX))
        add_finite(total, value.real);
    else
        total->others += value.real;
    total->count++;
}

static void combine_reals(real_total *total, const real_total *other)
{
    add_finite(total, other->sum);
    total->error += other->error;
    total->others += other->others;
    total->count += other->count;
}

DEFINE_ADDERS(sum_real)
DEFINE_MERGER(sum_real, combine_reals)

static braid_value read_real_sum(const braid_aggregate *self, void *state, braid_eval *eval)
{
    const real_total *total = state;
    const double sum = total->sum + total->error;
    if (!total->count)
        return braid_null();
    if (total->others != 0)
        return braid_real(isnan(total->others) ? (double)NAN : total->others);
    return isfinite(sum) ? braid_real(sum) : braid_eval_fail(eval, "overflow in %s", self->name);
}

static braid_value read_real_mean(const braid_aggregate *self, void *state, braid_eval *eval)
{
    const real_total *total = state;
    const braid_value sum = read_real_sum(self, state, eval);
    return sum.is_null ? sum : braid_real(sum.real / (double)total->count);
}

static const braid_aggregate rows = {
    .state_size = sizeof(uint64_t), .add = count_row, .add_batch = count_rows, .merge = count_merge};
static const braid_aggregate values = {
    .state_size = sizeof(uint64_t), .add = count_value_add, .add_batch = count_value_add_batch, .merge = count_merge};
static const braid_aggregate integers = {.state_size = sizeof(integer_total),
                                         .add = sum_integer_add,
                                         .add_batch = sum_integer_add_batch,
                                         .merge = sum_integer_merge};
static const braid_aggregate reals = {
    .state_size = sizeof(real_total), .add = sum_real_add, .add_batch = sum_real_add_batch, .merge = sum_real_merge};

const braid_aggregate_form braid_sum_forms[] = {
    {"count", BIGINT, .methods = &rows, .read = read_count},
    {"count", BIGINT, {ANY}, .methods = &values, .read = read_count},
    {"sum", BIGINT, {BIGINT}, .methods = &integers, .read = read_integer_sum},
    {"sum", DOUBLE, {DOUBLE}, .methods = &reals, .read = read_real_sum},
    {"sum", INTERVAL, {INTERVAL}, .methods = &integers, .read = read_integer_sum},
    {"avg", DOUBLE, {BIGINT}, .methods = &integers, .read = read_integer_mean},
    {"avg", DOUBLE, {DOUBLE}, .methods = &reals, .read = read_real_mean},
    {"avg", INTERVAL, {INTERVAL}, .methods = &integers, .read = read_integer_mean},
    {0},
};
