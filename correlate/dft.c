// The `dft` method: a ring of basic windows, each with its moments and its share of the window's coefficients.
//
// A point's phase goes by its place in the ring. That turns every series' coefficients alike, which keeps distances, so
// sliding is only a matter of replacing the oldest basic window. The shares are added afresh, so nothing drifts.
#include "inside.h"

/// Its moments and spectrum are of the deviations from `origin`.
typedef struct {
    double origin;
    braid_moments moments;
    braid_spectrum spectrum;
} basic_window;

typedef struct {
    braid_spectrum of_point[BLOCK]; ///< For each staged step.
    braid_spectrum of_basic[];      ///< For each place in the ring: that of a basic window of ones.
} shared;

static size_t count_basics(const braid_correlation *spec)
{
    return spec->points / spec->every;
}

// In the ring, of the basic window that has this step.
static size_t place_of(const braid_correlation *spec, uint64_t step)
{
    return step % spec->points / spec->every;
}

static braid_method_sizes measure(const braid_correlation *spec)
{
    const size_t saved = count_basics(spec) * sizeof(basic_window);
    return (braid_method_sizes){sizeof(shared) + count_basics(spec) * sizeof(braid_spectrum),
                                saved + sizeof(braid_spectrum), saved, saved};
}

static void init(braid_correlator *self)
{
    const braid_correlation *spec = &self->spec;
    for (size_t i = 0; i < count_basics(spec); i++)
        ((shared *)self->shared)->of_basic[i] =
            braid_spectrum_of_step(spec->points, (double)(i * spec->every), (double)spec->every);
}

static void prepare(braid_correlator *self, BRAID_UNUSED bool ends_window)
{
    const size_t points = self->spec.points;
    for (size_t i = 0; i < self->staged; i++)
        ((shared *)self->shared)->of_point[i] =
            braid_spectrum_of_step(points, (double)((self->absorbed + i) % points), 1);
}

// A basic window that a series starts in the middle of has a gap, so it is never used.
BRAID_VECTOR_CLONES
static void absorb(const braid_correlator *self, void *state, const double *values)
{
    const shared *known = self->shared;
    basic_window *basic = (basic_window *)state + place_of(&self->spec, self->absorbed);
    if (self->absorbed % self->spec.every == 0)
        *basic = (basic_window){.origin = values[0]};
    basic->moments = braid_moments_join(basic->moments, braid_moments_of(values, self->staged, basic->origin));
    for (size_t i = 0; i < self->staged; i++)
        braid_spectrum_add(&basic->spectrum, &known->of_point[i], values[i] - basic->origin);
}

// Taken from the origin of the first in the ring.
static braid_moments window_moments(const braid_correlator *self, const basic_window *basics)
{
    const size_t count = count_basics(&self->spec);
    size_t at = place_of(&self->spec, braid_correlator_steps(self));
    braid_moments window = {0};
    for (size_t i = 0; i < count; i++, at = at + 1 == count ? 0 : at + 1) {
        braid_moments moments = basics[at].moments;
        moments.mean += basics[at].origin - basics->origin;
        window = braid_moments_join(window, moments);
    }
    return window;
}

static braid_summary summarize(const braid_correlator *self, const void *state)
{
    const basic_window *basics = state;
    return braid_moments_summary(window_moments(self, basics), basics->origin);
}

BRAID_VECTOR_CLONES
static bool sketch(const braid_correlator *self, void *state, braid_sketch *out)
{
    const shared *known = self->shared;
    basic_window *basics = state;
    const size_t count = count_basics(&self->spec);
    braid_spectrum *spectrum = (braid_spectrum *)(basics + count);
    *spectrum = (braid_spectrum){0};
    for (size_t i = 0; i < count; i++) {
        braid_spectrum_add(spectrum, &basics[i].spectrum, 1);
        braid_spectrum_add(spectrum, &known->of_basic[i], basics[i].origin - basics->origin);
    }
    return braid_spectrum_sketch(spectrum, window_moments(self, basics).ssd, out);
}

const braid_correlation_class braid_dft_class = {.measure = measure,
                                                 .init = init,
                                                 .prepare = prepare,
                                                 .absorb = absorb,
                                                 .summarize = summarize,
                                                 .sketch = sketch,
                                                 .judge = braid_spectrum_judge};
