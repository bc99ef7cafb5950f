// Variance, standard deviation, covariance and correlation.
//
// Rows are added by Welford's method and states are merged by Chan's. Each series is measured from its own first value,
// so a large offset costs no precision.
#include "aggregate.h"

typedef struct {
    double origin;
    double mean;    ///< Less the origin.
    double squares; ///< Of the distances from the mean.
} series;

typedef struct {
    uint64_t count;      ///< Of the finite rows.
    uint64_t not_finite; ///< The number of the others. One makes every result NaN.
    series x;
} spread;

typedef struct {
    spread first;
    series y;
    double products;
} joint_spread;

// Take the `count`th value, and give its distance from the mean of those before it.
BRAID_INLINE double extend(series *s, double value, uint64_t count)
{
    if (count == 1)
        s->origin = value;
    const double shifted = value - s->origin, distance = shifted - s->mean;
    s->mean += distance / (double)count;
    s->squares += distance * (shifted - s->mean);
    return distance;
}

// Take another series, which is `share` of the two. Gives the distance between their means.
static double absorb(series *s, const series *other, double count, double share)
{
    const double distance = (other->origin - s->origin) + (other->mean - s->mean);
    s->mean += distance * share;
    s->squares += other->squares + distance * distance * count * share;
    return distance;
}

BRAID_INLINE void spread_value(spread *state, braid_value value)
{
    if (BRAID_LIKELY(isfinite(value.real)))
        extend(&state->x, value.real, ++state->count);
    else
        state->not_finite++;
}

DEFINE_ADDERS(spread_value)

static braid_status add_pair(BRAID_UNUSED const braid_aggregate *self, void *state, const braid_value *arguments,
                             BRAID_UNUSED const braid_stamp *stamp, BRAID_UNUSED braid_pool *pool)
{
    joint_spread *joint = state;
    if (arguments[0].is_null || arguments[1].is_null)
        return BRAID_OK;
    const double x = arguments[0].real, y = arguments[1].real;
    if (!isfinite(x) || !isfinite(y)) {
        joint->first.not_finite++;
        return BRAID_OK;
    }
    const double distance = extend(&joint->first.x, x, ++joint->first.count);
    extend(&joint->y, y, joint->first.count);
    joint->products += distance * (y - joint->y.origin - joint->y.mean);
    return BRAID_OK;
}

static braid_status merge_spreads(const braid_aggregate *self, void *state, const void *other,
                                  BRAID_UNUSED braid_pool *pool)
{
    spread *ours = state;
    const spread *theirs = other;
    const uint64_t not_finite = ours->not_finite + theirs->not_finite;
    if (!ours->count) {
        memcpy(state, other, self->state_size);
    } else if (theirs->count) {
        const double count = (double)ours->count, share = (double)theirs->count / (count + (double)theirs->count);
        const double distance = absorb(&ours->x, &theirs->x, count, share);
        ours->count += theirs->count;
        if (self->argument_count == 2) {
            joint_spread *joint = state;
            const joint_spread *more = other;
            joint->products += more->products + distance * absorb(&joint->y, &more->y, count, share) * count * share;
        }
    }
    ours->not_finite = not_finite;
    return BRAID_OK;
}

// A sum of squares or products, divided by the count less `lost` degrees of freedom.
static braid_value average(const braid_aggregate *self, const spread *state, double sum, uint64_t lost,
                           braid_eval *eval)
{
    if (state->count + state->not_finite <= lost)
        return braid_null();
    if (state->not_finite)
        return braid_real(NAN);
    if (!isfinite(sum))
        return braid_eval_fail(eval, "overflow in %s", self->name);
    return braid_real(sum / (double)(state->count - lost));
}

static braid_value root(braid_value variance)
{
    return variance.is_null ? variance : braid_real(sqrt(variance.real));
}

static braid_value population_variance(const braid_aggregate *self, void *state, braid_eval *eval)
{
    return average(self, state, ((spread *)state)->x.squares, 0, eval);
}

static braid_value sample_variance(const braid_aggregate *self, void *state, braid_eval *eval)
{
    return average(self, state, ((spread *)state)->x.squares, 1, eval);
}

static braid_value population_deviation(const braid_aggregate *self, void *state, braid_eval *eval)
{
    return root(population_variance(self, state, eval));
}

static braid_value sample_deviation(const braid_aggregate *self, void *state, braid_eval *eval)
{
    return root(sample_variance(self, state, eval));
}

static braid_value population_covariance(const braid_aggregate *self, void *state, braid_eval *eval)
{
    return average(self, state, ((joint_spread *)state)->products, 0, eval);
}

static braid_value sample_covariance(const braid_aggregate *self, void *state, braid_eval *eval)
{
    return average(self, state, ((joint_spread *)state)->products, 1, eval);
}

static braid_value correlation(const braid_aggregate *self, void *state, braid_eval *eval)
{
    const joint_spread *joint = state;
    const double x = joint->first.x.squares, y = joint->y.squares;
    const braid_value defined = average(self, state, x + y, 0, eval);
    if (defined.is_null || isnan(defined.real))
        return defined;
    if (x == 0 || y == 0)
        return braid_null();
    const double r = joint->products / (isnormal(x * y) ? sqrt(x * y) : sqrt(x) * sqrt(y));
    return braid_real(fmax(-1, fmin(r, 1)));
}

static const braid_aggregate of_one = {
    .state_size = sizeof(spread), .add = spread_value_add, .add_batch = spread_value_add_batch, .merge = merge_spreads};
static const braid_aggregate of_two = {.state_size = sizeof(joint_spread), .add = add_pair, .merge = merge_spreads};

const braid_aggregate_form braid_moment_forms[] = {
    {"var_pop", DOUBLE, {DOUBLE}, &of_one, .read = population_variance},
    {"var_samp", DOUBLE, {DOUBLE}, &of_one, .read = sample_variance},
    {"variance", DOUBLE, {DOUBLE}, &of_one, .read = sample_variance},
    {"stddev_pop", DOUBLE, {DOUBLE}, &of_one, .read = population_deviation},
    {"stddev_samp", DOUBLE, {DOUBLE}, &of_one, .read = sample_deviation},
    {"stddev", DOUBLE, {DOUBLE}, &of_one, .read = sample_deviation},
    {"covar_pop", DOUBLE, {DOUBLE, DOUBLE}, &of_two, .read = population_covariance},
    {"covar_samp", DOUBLE, {DOUBLE, DOUBLE}, &of_two, .read = sample_covariance},
    {"corr", DOUBLE, {DOUBLE, DOUBLE}, &of_two, .read = correlation},
    {0},
};
