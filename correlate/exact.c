// The `exact` method: taking blocks apart as they change, and outlining each window.
#include "exact.h"
#include "sums.h"

enum { MOST_PREFETCHED = 4096 };

#define PART(type, state, offset) ((type *)__builtin_assume_aligned((char *)(state) + (offset), BRAID_CACHE_LINE))

static exact_layout lay_out(const braid_correlation *spec)
{
    exact_layout at = {.blocks = (spec->points + BLOCK - 1) / BLOCK};
    at.runs = (at.blocks + PANEL - 1) / PANEL;
    at.digests = at.blocks * BLOCK * sizeof(double);
    at.outlines = braid_round_up(at.digests + at.runs * sizeof(exact_digest) + sizeof(exact_totals), BRAID_CACHE_LINE);
    at.shapes = at.outlines + at.runs * sizeof(braid_block_outline);
    at.end = at.shapes + at.runs * sizeof(braid_shapes);
    return at;
}

static braid_method_sizes measure(const braid_correlation *spec)
{
    const exact_layout at = lay_out(spec);
    const size_t ring = spec->points * sizeof(double);
    if (spec->summarizes)
        return (braid_method_sizes){sizeof(exact_shared), ring, ring, ring};
    return (braid_method_sizes){sizeof(exact_shared) + at.runs * sizeof(run_table), at.end, ring, at.outlines};
}

static block_table draw_block(size_t count)
{
    block_table table = {0};
    const double length = sqrt(braid_moments_time_ssd((braid_moments){.count = (double)count}));
    for (size_t i = 0; i < count; i++) {
        table.ones[i] = 1;
        table.ramp[i] = count > 1 ? ((double)i - (double)(count - 1) / 2) / length : 0;
    }
    return table;
}

static void init(braid_correlator *self)
{
    exact_shared *known = self->shared;
    known->at = lay_out(&self->spec);
    known->oldest_block = SIZE_MAX;
    known->full = draw_block(BLOCK);
    known->last = draw_block((self->spec.points - 1) % BLOCK + 1);
    for (size_t block = 0; !self->spec.summarizes && block < known->at.blocks; block++) {
        const double count = (double)BRAID_MIN(self->spec.points - block * BLOCK, (size_t)BLOCK);
        known->runs[block / PANEL].counts[block % PANEL] = count;
        known->runs[block / PANEL].roots[block % PANEL] = sqrt(count);
    }
    // A feature is off by at most `runs` + 8 roundings, so a product of sketches by 2 * sqrt(FEATURES) times that.
    self->doubt += 8 * (double)(known->at.runs + 8) * FLOAT_ROUNDING;
}

// Cosines hold more of a wandering series than sines and cosines together do, as they need not join its two ends.
static void draw_waves(exact_shared *known)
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
    exact_shared *known = self->shared;
    known->next = self->absorbed % self->spec.points;
    const size_t oldest_block = braid_correlator_steps(self) % self->spec.points / BLOCK;
    if (!ends_window || self->spec.summarizes || oldest_block == known->oldest_block)
        return;
    known->oldest_block = oldest_block;
    draw_waves(known);
}

// ---- Blocks ---------------------------------------------------------------------------------------------------------

#define EACH_POINT(i) for (size_t i = 0; (i) < BLOCK; (i)++)

// Scale a block to length 1, unless it is all zeros, and give the length that it had.
BRAID_INLINE double normalize(double *points)
{
    double scale = 1, squares = block_product(points, points);
    if (BRAID_UNLIKELY(needs_scaling(squares))) {
        scale = scale_for(squares);
        EACH_POINT(i)
            points[i] *= scale;
        squares = block_product(points, points);
    }
    const double length = sqrt(squares), inverse = length > 0 ? 1 / length : 0;
    EACH_POINT(i)
        points[i] *= inverse;
    return length / scale;
}

BRAID_INLINE double longest_strand(const double *points)
{
    lane_sums squares;
    multiply_blocks(points, points, &squares);
    const double *s = squares.lanes;
    return sqrt(larger(larger(s[0] + s[1], s[2] + s[3]), larger(s[4] + s[5], s[6] + s[7])));
}

// Rounding makes a strand longer by less than 2.
BRAID_INLINE double finest_unit(const double *points)
{
    return larger(larger(block_peak(points), 0x1p-40) * (1.0 / INT16_MAX),
                  longest_strand(points) * (1.0 / (LONGEST_STRAND - 2)));
}

// Leaves the errors in `points`, and gives the unit. Adding and taking off a large number rounds to the nearest.
BRAID_INLINE double round_to_shape(double *restrict points, braid_shapes *restrict shapes, size_t lane)
{
    const double unit = finest_unit(points), inverse = 1 / unit;
    int16_t shape[BLOCK];
    EACH_POINT(i) {
        const double rounded = (points[i] * inverse + 0x1.8p52) - 0x1.8p52;
        shape[i] = (int16_t)(int32_t)rounded;
        points[i] -= rounded * unit;
    }
#pragma GCC unroll 16
    for (size_t row = 0; row < BLOCK / 2; row++)
        memcpy(shapes->rows[row].lanes[lane], &shape[2 * row], sizeof shapes->rows[row].lanes[lane]);
    return unit;
}

BRAID_VECTOR_CLONES
static void seal(const exact_shared *known, void *state, size_t block)
{
    const block_table *table = block + 1 < known->at.blocks ? &known->full : &known->last;
    const double *values = PART(const double, state, block *BLOCK * sizeof(double));
    exact_digest *run = PART(exact_digest, state, known->at.digests) + block / PANEL;
    const size_t lane = block % PANEL;
    alignas(BRAID_CACHE_LINE) double points[BLOCK];
    EACH_POINT(i)
        points[i] = values[i] - values[0];
    const double mean = block_product(points, table->ones) / known->runs[block / PANEL].counts[lane];
    EACH_POINT(i)
        points[i] = (points[i] - mean) * table->ones[i];
    const double spread = normalize(points), ramp = block_product(points, table->ramp);
    EACH_POINT(i)
        points[i] -= ramp * table->ramp[i];
    run->origins[lane] = values[0];
    run->means[lane] = mean;
    run->spreads[lane] = spread;
    run->ramps[lane] = (float)ramp;
    run->weights[lane] = sqrtf((float)block_product(points, points));
    run->units[lane] = (float)round_to_shape(points, PART(braid_shapes, state, known->at.shapes) + block / PANEL, lane);
    run->errors[lane] = sqrtf((float)block_product(points, points));
}

static void prefetch(const braid_correlator *self, const void *state)
{
    const exact_shared *known = self->shared;
    const char *bytes = state;
    braid_prefetch_bytes(bytes + known->next * sizeof(double), self->staged * sizeof(double));
    if (self->spec.summarizes)
        return;
    braid_prefetch_bytes(bytes + known->at.digests,
                         BRAID_MIN(known->at.shapes - known->at.digests, (size_t)MOST_PREFETCHED));
    braid_prefetch_bytes(bytes + known->at.shapes + known->next / BLOCK / PANEL * sizeof(braid_shapes),
                         sizeof(braid_shapes));
}

static void absorb(const braid_correlator *self, void *state, const double *values)
{
    const exact_shared *known = self->shared;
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
    const exact_shared *known = self->shared;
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

BRAID_INLINE double block_mean(const exact_digest *run, size_t i, double origin)
{
    return (run->origins[i] - origin) + run->means[i];
}

BRAID_INLINE double window_squares(const exact_shared *known, const exact_digest *runs, exact_totals window,
                                   double scale)
{
    lane_sums squares = {0};
    for (size_t run = 0; run < known->at.runs; run++)
        for (size_t first = 0; first < PANEL; first += LANES)
            EACH_LANE(i) {
                const double rise = block_mean(&runs[run], first + i, window.origin) - window.mean;
                const double level = rise * known->runs[run].roots[first + i] * scale;
                const double spread = runs[run].spreads[first + i] * scale;
                squares.lanes[i] += level * level + spread * spread;
            }
    return total(&squares);
}

BRAID_INLINE void fill_outlines(const exact_shared *known, const exact_digest *restrict runs, exact_totals *window,
                                braid_block_outline *restrict outlines)
{
    const double inverse = 1 / window->length, origin = window->origin, mean = window->mean;
    float spreads[PANEL] = {0}, weights[PANEL] = {0}, errors[PANEL] = {0};
    for (size_t run = 0; run < known->at.runs; run++)
        for (size_t i = 0; i < PANEL; i++) {
            const float spread = (float)(runs[run].spreads[i] * inverse);
            const float weight = spread * runs[run].weights[i], error = spread * runs[run].errors[i];
            outlines[run].levels.lanes[i] =
                (float)((block_mean(&runs[run], i, origin) - mean) * known->runs[run].roots[i] * inverse);
            outlines[run].ramps.lanes[i] = spread * runs[run].ramps[i];
            outlines[run].weights.lanes[i] = weight;
            outlines[run].units.lanes[i] = spread * runs[run].units[i];
            spreads[i] += spread * spread;
            weights[i] += weight * weight;
            errors[i] += error * error;
        }
    window->weight = sqrtf(total_of_floats(weights));
    window->error = sqrtf(total_of_floats(errors));
    window->rounding = (5.125F + 10 * total_of_floats(spreads)) / 2 * FLOAT_ROUNDING;
}

// False if the window has no variance.
BRAID_INLINE bool outline(const braid_correlator *self, void *state)
{
    const exact_shared *known = self->shared;
    const exact_digest *runs = PART(const exact_digest, state, known->at.digests);
    exact_totals window = {.origin = runs->origins[0]};
    lane_sums sum = {0};
    for (size_t run = 0; run < known->at.runs; run++)
        for (size_t first = 0; first < PANEL; first += LANES)
            EACH_LANE(i)
                sum.lanes[i] += block_mean(&runs[run], first + i, window.origin) * known->runs[run].counts[first + i];
    window.mean = total(&sum) / (double)self->spec.points;

    double scale = 1, squares = window_squares(known, runs, window, 1);
    if (BRAID_UNLIKELY(needs_scaling(squares)))
        squares = window_squares(known, runs, window, scale = scale_for(squares));
    window.length = sqrt(squares) / scale;
    if (!isfinite(1 / window.length))
        return false;
    braid_block_outline *outlines = PART(braid_block_outline, state, known->at.outlines);
    fill_outlines(known, runs, &window, outlines);
    ((exact_totals *)outlines)[-1] = window;
    return true;
}

BRAID_INLINE float project(const exact_shared *known, const braid_block_outline *outlines, size_t feature)
{
    float sums[PANEL] = {0};
    for (size_t run = 0; run < known->at.runs; run++)
        for (size_t i = 0; i < PANEL; i++)
            sums[i] += outlines[run].levels.lanes[i] * known->runs[run].waves[feature].lanes[i];
    return total_of_floats(sums);
}

BRAID_VECTOR_CLONES
static bool sketch(const braid_correlator *self, void *state, braid_sketch *out)
{
    const exact_shared *known = self->shared;
    if (!outline(self, state))
        return false;
    float rest = 1 + (float)self->doubt;
    for (size_t i = 0; i < FEATURES; i++) {
        out->features[i] = project(known, PART(const braid_block_outline, state, known->at.outlines), i);
        rest -= out->features[i] * out->features[i];
    }
    out->rest = sqrtf(BRAID_MAX(rest, 0));
    return true;
}

const braid_correlation_class braid_exact_class = {.measure = measure,
                                                   .init = init,
                                                   .prepare = prepare,
                                                   .prefetch = prefetch,
                                                   .absorb = absorb,
                                                   .mend = mend,
                                                   .summarize = summarize,
                                                   .sketch = sketch,
                                                   .judge = braid_exact_judge};
