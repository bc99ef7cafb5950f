// The `exact` method: judging pairs by their outlines, then their shapes, and if need be their rings.
#include "exact.h"
#include "sums.h"

/// The most by which an r from the shapes may be off.
#define TOLERANCE 0.99e-6

static const exact_totals *totals_of(const void *profile)
{
    return (const exact_totals *)profile - 1;
}

braid_exact_window braid_exact_window_of(const braid_correlator *self, const void *profile)
{
    const exact_totals *window = totals_of(profile);
    return (braid_exact_window){braid_exact_ring((const char *)profile - self->sizes.profile_at), window->origin,
                                window->mean, window->length};
}

void braid_exact_sift(const braid_correlator *self, braid_trial *trial)
{
    const float least = (float)(trial->threshold - self->doubt);
    float most[MOST_PICKS];
    self->kernel->bound(trial, ((const exact_shared *)self->shared)->at.runs, most);
    size_t kept = 0;
    for (size_t i = 0; i < trial->count; i++) {
        trial->picks[kept] = trial->picks[i];
        kept += most[i] >= least;
    }
    trial->count = kept;
}

BRAID_INLINE double squared_gap(braid_exact_window x, double x_gain, braid_exact_window y, double y_gain, size_t at)
{
    const double gap = (x.ring[at] - x.origin - x.mean) * x_gain - (y.ring[at] - y.origin - y.mean) * y_gain;
    return gap * gap;
}

// By the distance between the two, which leaves no rounding in the r of series that are the same but for scale.
BRAID_VECTOR_CLONES
static double correlate_rings(const braid_correlator *self, braid_exact_window x, braid_exact_window y, double sign)
{
    const size_t points = self->spec.points;
    const double x_gain = 1 / x.length, y_gain = sign / y.length;
    lane_sums squares = {0};
    size_t at = 0;
    for (; at + LANES <= points; at += LANES)
        EACH_LANE(i)
            squares.lanes[i] += squared_gap(x, x_gain, y, y_gain, at + i);
    double sum = total(&squares);
    for (; at < points; at++)
        sum += squared_gap(x, x_gain, y, y_gain, at);
    return sign * (1 - sum / 2);
}

// The rings decide wherever the error could take r across the threshold or past 1.
static double confirm(const braid_correlator *self, const void *x, const void *y, double r, double threshold)
{
    const double size = fabs(r);
    const exact_totals *a = totals_of(x), *b = totals_of(y);
    const double error =
        (a->rounding + b->rounding) + (a->error * b->weight + b->error * a->weight) + a->error * b->error;
    const bool is_sure = fabs(size - threshold) > error && size + error < 1 && error < TOLERANCE;
    if (BRAID_LIKELY(is_sure) || size + error < threshold)
        return r;
    return correlate_rings(self, braid_exact_window_of(self, x), braid_exact_window_of(self, y), copysign(1, r));
}

void braid_exact_judge(const braid_correlator *self, braid_trial *trial, double *r)
{
    braid_exact_sift(self, trial);
    self->kernel->correlate(trial, ((const exact_shared *)self->shared)->at.runs, r);
    for (size_t i = 0; i < trial->count; i++)
        r[i] = confirm(self, trial->profiles[trial->picks[i].x], trial->profiles[trial->picks[i].y], r[i],
                       trial->threshold);
}
