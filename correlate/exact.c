// The `exact` method. A series keeps its window in a ring, whose order does not matter to r.
//
// The ring is cut into blocks. When one changes, it is taken apart afresh into a mean, a spread and a shape of
// length 1. So nothing is a running sum, all is a function of the ring, and single precision loses nothing to an offset
// or a spike. Pairs are pruned by the blocks' means and spreads, and the shapes give the r of the others.
#include "inside.h"

enum { LANES = 8 };

/// An r from the shapes that is this near to the threshold, or to 1, is worked out again in double precision.
#define NEAR (32 * FLOAT_ROUNDING)

/// What is known of PANEL blocks. A block's mean is taken from its origin, which is its first value.
typedef struct {
    double origins[PANEL], means[PANEL], spreads[PANEL];
} digest;

typedef struct {
    alignas(BRAID_CACHE_LINE) double origin;
    double mean, length;
} totals;

/// Where the parts of a series' state are. The ring comes first.
typedef struct {
    size_t blocks, runs; ///< A run is PANEL blocks.
    size_t totals, digests, outlines, shapes, end;
} layout;

typedef struct {
    double counts[PANEL], roots[PANEL]; ///< The points in each block, and their square roots.
    braid_lanes waves[FEATURES];        ///< Orthonormal cosines over the blocks, from the oldest.
} run_table;

typedef struct {
    layout at;
    size_t next, oldest_block; ///< In the ring: where the staged steps go, and where the waves start.
    run_table runs[];
} shared;

#define PART(type, state, offset) ((type *)__builtin_assume_aligned((char *)(state) + (offset), BRAID_CACHE_LINE))

static layout lay_out(const braid_correlation *spec)
{
    layout at = {.blocks = (spec->points + BLOCK - 1) / BLOCK};
    at.runs = (at.blocks + PANEL - 1) / PANEL;
    at.totals = at.blocks * BLOCK * sizeof(double);
    at.digests = at.totals + sizeof(totals);
    at.outlines = at.digests + at.runs * sizeof(digest);
    at.shapes = at.outlines + at.runs * sizeof(braid_outline);
    at.end = at.shapes + braid_round_up(at.blocks, SHAPES_AT_ONCE) * sizeof(braid_shape);
    return at;
}

static braid_method_sizes measure(const braid_correlation *spec)
{
    const layout at = lay_out(spec);
    const size_t ring = spec->points * sizeof(double);
    if (spec->summarizes)
        return (braid_method_sizes){sizeof(shared), ring, ring};
    return (braid_method_sizes){sizeof(shared) + at.runs * sizeof(run_table), at.end, ring};
}

static void init(braid_correlator *self)
{
    shared *known = self->shared;
    known->at = lay_out(&self->spec);
    known->oldest_block = SIZE_MAX;
    for (size_t block = 0; !self->spec.summarizes && block < known->at.blocks; block++) {
        const double count = (double)BRAID_MIN(self->spec.points - block * BLOCK, (size_t)BLOCK);
        known->runs[block / PANEL].counts[block % PANEL] = count;
        known->runs[block / PANEL].roots[block % PANEL] = sqrt(count);
    }
    // A feature is off by at most `runs` + 8 roundings, so a product of sketches by 2 * sqrt(FEATURES) times that.
    self->doubt += 8 * (double)(known->at.runs + 8) * FLOAT_ROUNDING;
}

// Cosines hold more of a wandering series than sines and cosines together do, as they need not join its two ends.
static void draw_waves(shared *known)
{
    const size_t blocks = known->at.blocks;
    const double size = sqrt(2 / (double)blocks);
    for (size_t age = 0; age < blocks; age++) {
        const size_t block = (known->oldest_block + age) % blocks;
        const double first = cos(M_PI * ((double)age + 0.5) / (double)blocks);
        double wave = first, before = 1;
        for (size_t i = 0; i < BRAID_MIN((size_t)FEATURES, blocks - 1); i++) {
            known->runs[block / PANEL].waves[i].lanes[block % PANEL] = (float)(size * wave);
            const double next = 2 * first * wave - before;
            before = wave;
            wave = next;
        }
    }
}

static void prepare(braid_correlator *self, bool ends_window)
{
    shared *known = self->shared;
    known->next = self->absorbed % self->spec.points;
    const size_t oldest_block = braid_correlator_steps(self) % self->spec.points / BLOCK;
    if (!ends_window || self->spec.summarizes || oldest_block == known->oldest_block)
        return;
    known->oldest_block = oldest_block;
    draw_waves(known);
}

// ---- Sums, in an order that no vector width changes -----------------------------------------------------------------

typedef struct {
    double lanes[LANES];
} tally;

#define EACH_LANE(i) for (size_t i = 0; (i) < LANES; (i)++)

BRAID_INLINE double total(tally sum)
{
    const double *s = sum.lanes;
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

// Squares have overflowed, or underflow may have taken something from them.
BRAID_INLINE bool needs_scaling(double squares)
{
    return !(squares > 0x1p-800 && squares < 0x1p800);
}

BRAID_INLINE double scale_for(double squares)
{
    return squares > 1 ? 0x1p-600 : 0x1p600;
}

BRAID_INLINE double block_squares(const double *deviations, double scale)
{
    tally squares = {0};
    for (size_t first = 0; first < BLOCK; first += LANES)
        EACH_LANE(i)
            squares.lanes[i] += (deviations[first + i] * scale) * (deviations[first + i] * scale);
    return total(squares);
}

// ---- Blocks ---------------------------------------------------------------------------------------------------------

BRAID_VECTOR_CLONES
static void seal(const shared *known, void *state, size_t block)
{
    const double *values = PART(const double, state, block *BLOCK * sizeof(double));
    const double count = known->runs[block / PANEL].counts[block % PANEL];
    alignas(BRAID_CACHE_LINE) double deviations[BLOCK];
    tally sum = {0};
    for (size_t i = 0; i < BLOCK; i++)
        deviations[i] = values[i] - values[0];
    for (size_t i = (size_t)count; i < BLOCK; i++)
        deviations[i] = 0;
    for (size_t first = 0; first < BLOCK; first += LANES)
        EACH_LANE(i)
            sum.lanes[i] += deviations[first + i];
    const double mean = total(sum) / count;
    for (size_t i = 0; i < BLOCK; i++)
        deviations[i] -= mean;
    for (size_t i = (size_t)count; i < BLOCK; i++)
        deviations[i] = 0;

    double scale = 1, squares = block_squares(deviations, 1);
    if (BRAID_UNLIKELY(needs_scaling(squares)))
        squares = block_squares(deviations, scale = scale_for(squares));
    const double spread = sqrt(squares), inverse = spread > 0 ? 1 / spread : 0;
    braid_shape *shape = PART(braid_shape, state, known->at.shapes) + block;
    for (size_t half = 0; half < BLOCK / PANEL; half++)
        for (size_t i = 0; i < PANEL; i++)
            shape->halves[half].lanes[i] = (float)(deviations[half * PANEL + i] * scale * inverse);
    digest *run = PART(digest, state, known->at.digests) + block / PANEL;
    run->origins[block % PANEL] = values[0];
    run->means[block % PANEL] = mean;
    run->spreads[block % PANEL] = spread / scale;
}

static void absorb(const braid_correlator *self, void *state, const double *values)
{
    const shared *known = self->shared;
    const size_t points = self->spec.points;
    for (size_t at = known->next, left = self->staged; left;) {
        const size_t count = BRAID_MIN(left, BRAID_MIN(points - at, BLOCK - at % BLOCK));
        memcpy((double *)state + at, values + self->staged - left, count * sizeof *values);
        if (!self->spec.summarizes)
            seal(known, state, at / BLOCK);
        at = at + count == points ? 0 : at + count;
        left -= count;
    }
}

static void mend(const braid_correlator *self, void *state)
{
    const shared *known = self->shared;
    for (size_t block = 0; !self->spec.summarizes && block < known->at.blocks; block++)
        seal(known, state, block);
}

// ---- Windows --------------------------------------------------------------------------------------------------------

static braid_summary summarize(const braid_correlator *self, const void *state)
{
    const double *ring = state;
    const size_t points = self->spec.points, oldest = braid_correlator_steps(self) % points;
    const braid_moments older = braid_moments_of(ring + oldest, points - oldest, ring[0]);
    return braid_moments_summary(braid_moments_join(older, braid_moments_of(ring, oldest, ring[0])), ring[0]);
}

BRAID_INLINE double block_mean(const digest *run, size_t i, double origin)
{
    return (run->origins[i] - origin) + run->means[i];
}

BRAID_INLINE double window_squares(const shared *known, const digest *runs, totals window, double scale)
{
    tally squares = {0};
    for (size_t run = 0; run < known->at.runs; run++)
        for (size_t first = 0; first < PANEL; first += LANES)
            EACH_LANE(i) {
                const double rise = block_mean(&runs[run], first + i, window.origin) - window.mean;
                const double level = rise * known->runs[run].roots[first + i] * scale;
                const double spread = runs[run].spreads[first + i] * scale;
                squares.lanes[i] += level * level + spread * spread;
            }
    return total(squares);
}

// False if the window has no variance.
BRAID_INLINE bool outline(const braid_correlator *self, void *state)
{
    const shared *known = self->shared;
    const digest *runs = PART(const digest, state, known->at.digests);
    totals window = {.origin = runs->origins[0]};
    tally sum = {0};
    for (size_t run = 0; run < known->at.runs; run++)
        for (size_t first = 0; first < PANEL; first += LANES)
            EACH_LANE(i)
                sum.lanes[i] += block_mean(&runs[run], first + i, window.origin) * known->runs[run].counts[first + i];
    window.mean = total(sum) / (double)self->spec.points;

    double scale = 1, squares = window_squares(known, runs, window, 1);
    if (BRAID_UNLIKELY(needs_scaling(squares)))
        squares = window_squares(known, runs, window, scale = scale_for(squares));
    const double length = sqrt(squares), inverse = 1 / length;
    window.length = length / scale;
    *PART(totals, state, known->at.totals) = window;
    braid_outline *outlines = PART(braid_outline, state, known->at.outlines);
    for (size_t run = 0; run < known->at.runs; run++)
        for (size_t i = 0; i < PANEL; i++) {
            const double rise = block_mean(&runs[run], i, window.origin) - window.mean;
            outlines[run].levels.lanes[i] = (float)(rise * known->runs[run].roots[i] * scale * inverse);
            outlines[run].weights.lanes[i] = (float)(runs[run].spreads[i] * scale * inverse);
        }
    return window.length > 0;
}

BRAID_INLINE float project(const shared *known, const braid_outline *outlines, size_t feature)
{
    float s[LANES] = {0};
    for (size_t run = 0; run < known->at.runs; run++) {
        const float *levels = outlines[run].levels.lanes, *wave = known->runs[run].waves[feature].lanes;
        EACH_LANE(i)
            s[i] += levels[i] * wave[i] + levels[LANES + i] * wave[LANES + i];
    }
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

BRAID_VECTOR_CLONES
static bool sketch(const braid_correlator *self, void *state, braid_sketch *out)
{
    const shared *known = self->shared;
    if (!outline(self, state))
        return false;
    float rest = 1 + (float)self->doubt;
    for (size_t i = 0; i < FEATURES; i++) {
        out->features[i] = project(known, PART(const braid_outline, state, known->at.outlines), i);
        rest -= out->features[i] * out->features[i];
    }
    out->rest = sqrtf(BRAID_MAX(rest, 0));
    return true;
}

const double *braid_exact_ring(const void *state)
{
    return state;
}

braid_exact_window braid_exact_window_of(const braid_correlator *self, const void *state)
{
    const totals *window = PART(const totals, state, ((const shared *)self->shared)->at.totals);
    return (braid_exact_window){state, window->origin, window->mean, window->length};
}

// ---- Pairs ----------------------------------------------------------------------------------------------------------

bool braid_exact_may_reach(const braid_correlator *self, const void *x, const void *y, double threshold)
{
    const layout *at = &((const shared *)self->shared)->at;
    return self->kernel->bound(PART(const braid_outline, x, at->outlines), PART(const braid_outline, y, at->outlines),
                               at->blocks) >= threshold - self->doubt;
}

// By the distance between the two, which leaves no rounding in the r of series that are the same but for scale.
static double correlate_precisely(const braid_correlator *self, braid_exact_window x, braid_exact_window y, double sign)
{
    double squares = 0;
    for (size_t i = 0; i < self->spec.points; i++) {
        const double gap =
            (x.ring[i] - x.origin - x.mean) / x.length - sign * (y.ring[i] - y.origin - y.mean) / y.length;
        squares += gap * gap;
    }
    return sign * (1 - squares / 2);
}

static double judge(const braid_correlator *self, const void *x, const void *y, double threshold)
{
    if (!braid_exact_may_reach(self, x, y, threshold))
        return 0;
    const layout *at = &((const shared *)self->shared)->at;
    const double r = self->kernel->correlate(
        PART(const braid_outline, x, at->outlines), PART(const braid_outline, y, at->outlines),
        PART(const braid_shape, x, at->shapes), PART(const braid_shape, y, at->shapes), at->blocks);
    if (fabs(fabs(r) - threshold) > NEAR && fabs(r) < 1 - NEAR)
        return r;
    return correlate_precisely(self, braid_exact_window_of(self, x), braid_exact_window_of(self, y), copysign(1, r));
}

const braid_correlation_class braid_exact_class = {.measure = measure,
                                                   .init = init,
                                                   .prepare = prepare,
                                                   .absorb = absorb,
                                                   .mend = mend,
                                                   .summarize = summarize,
                                                   .sketch = sketch,
                                                   .judge = judge};
