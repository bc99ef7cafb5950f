// The `hierarchy` method: three nodes for each doubling of the window.
//
// Level i moves on after every 2^i basic windows, and its nodes cover twice that. So R is the newest, S overlaps its
// older half, and L ends where R starts. A node holds its children's moments and a drawing of them in equal steps. The
// window is pieced together from the finest drawings that cover each part of it, and its coefficients are theirs.
#include "inside.h"

enum { R, S, L, NODES_PER_LEVEL };
enum { CHILD_STEPS = 6, NODE_STEPS = 2 * CHILD_STEPS };

/// A stretch rises or falls if its correlation with time is beyond this.
#define LEAST_TREND 0.5

typedef struct {
    braid_moments halves[2];
} stretch;

typedef struct {
    stretch whole;
    double steps[NODE_STEPS];
    double undrawn; ///< The variance that the steps leave out.
} node;

typedef struct {
    stretch filling, previous; ///< Basic windows.
    node nodes[];              ///< By level, then R, S and L.
} ladder;

/// What the window has of one step of a node.
typedef struct {
    size_t node, step;
    double length;
    braid_spectrum spectrum;
} piece;

typedef struct {
    size_t levels, count;
    piece pieces[]; ///< Newest first.
} shared;

// The top level's L and R together have to span the window.
static size_t count_levels(const braid_correlation *spec)
{
    size_t levels = 1;
    while (spec->every << (levels + 1) < spec->points)
        levels++;
    return levels;
}

static braid_method_sizes measure(const braid_correlation *spec)
{
    const size_t nodes = count_levels(spec) * NODES_PER_LEVEL, saved = sizeof(ladder) + nodes * sizeof(node);
    return (braid_method_sizes){sizeof(shared) + nodes * NODE_STEPS * sizeof(piece), saved + sizeof(braid_spectrum),
                                saved, saved};
}

static void init(braid_correlator *self)
{
    ((shared *)self->shared)->levels = count_levels(&self->spec);
}

// ---- Drawing --------------------------------------------------------------------------------------------------------

static braid_moments moments_of(const stretch *whole)
{
    return braid_moments_join(whole->halves[0], whole->halves[1]);
}

// 1 if it rises, -1 if it falls, and 0 if it is flat.
static int direction(braid_moments moments)
{
    const double least = LEAST_TREND * sqrt(moments.ssd * braid_moments_time_ssd(moments));
    return (moments.tilt > least) - (moments.tilt < -least);
}

static void draw_three_steps(braid_moments moments, int slope, double *steps, size_t width)
{
    const double rise = slope * sqrt(moments.ssd / moments.count);
    for (size_t i = 0; i < 3 * width; i++)
        steps[i] = moments.mean + rise * ((int)(i / width) - 1);
}

static void draw_child(const stretch *child, bool with_trend, double *steps)
{
    const int first = direction(child->halves[0]), second = direction(child->halves[1]);
    if (with_trend && first * second < 0) {
        draw_three_steps(child->halves[0], first, steps, 1);
        draw_three_steps(child->halves[1], second, steps + CHILD_STEPS / 2, 1);
        return;
    }
    const braid_moments whole = moments_of(child);
    draw_three_steps(whole, with_trend ? direction(whole) : 0, steps, 2);
}

static node make_node(const braid_correlator *self, const stretch *older, const stretch *newer)
{
    const bool with_trend = self->spec.method == BRAID_CORRELATE_HIERARCHY;
    node made = {.whole = {{moments_of(older), moments_of(newer)}}};
    draw_child(older, with_trend, made.steps);
    draw_child(newer, with_trend, made.steps + CHILD_STEPS);
    const braid_moments whole = moments_of(&made.whole);
    const double undrawn = whole.ssd / whole.count - braid_moments_of(made.steps, NODE_STEPS, 0).ssd / NODE_STEPS;
    made.undrawn = BRAID_MAX(undrawn, 0);
    return made;
}

// ---- Moving on ------------------------------------------------------------------------------------------------------

static stretch constant_stretch(size_t count, double value)
{
    const size_t older = count / 2;
    return (stretch){{{.count = (double)older, .mean = value}, {.count = (double)(count - older), .mean = value}}};
}

static void start(const braid_correlator *self, void *state, double value)
{
    ladder *series = state;
    const size_t every = self->spec.every, filled = self->absorbed % every, older = BRAID_MIN(filled, every / 2);
    series->previous = constant_stretch(every, value);
    series->filling =
        (stretch){{{.count = (double)older, .mean = value}, {.count = (double)(filled - older), .mean = value}}};
    for (size_t i = 0; i < ((const shared *)self->shared)->levels * NODES_PER_LEVEL; i++) {
        const stretch child = constant_stretch(every << i / NODES_PER_LEVEL, value);
        series->nodes[i] = make_node(self, &child, &child);
    }
}

static void climb(const braid_correlator *self, ladder *series, uint64_t basics)
{
    const stretch *older = &series->previous, *newer = &series->filling;
    for (size_t level = 0; level < ((const shared *)self->shared)->levels && basics % (1ULL << level) == 0; level++) {
        node *nodes = &series->nodes[level * NODES_PER_LEVEL];
        nodes[L] = nodes[S];
        nodes[S] = nodes[R];
        nodes[R] = make_node(self, older, newer);
        older = &nodes[L].whole;
        newer = &nodes[R].whole;
    }
    series->previous = series->filling;
    series->filling = (stretch){0};
}

static void absorb(const braid_correlator *self, void *state, const double *values)
{
    ladder *series = state;
    braid_moments *halves = series->filling.halves;
    const size_t every = self->spec.every, filled = self->absorbed % every;
    const size_t older = BRAID_MIN(self->staged, every / 2 - BRAID_MIN(filled, every / 2));
    halves[0] = braid_moments_join(halves[0], braid_moments_of(values, older, 0));
    halves[1] = braid_moments_join(halves[1], braid_moments_of(values + older, self->staged - older, 0));
    if (filled + self->staged == every)
        climb(self, series, braid_correlator_steps(self) / every);
}

// ---- The window -----------------------------------------------------------------------------------------------------

// Add what a node has of the window before `*until`, and move that back. Both count points from the window's start.
static void cover(braid_correlator *self, size_t at, double first, double length, double *until)
{
    shared *plan = self->shared;
    for (size_t step = NODE_STEPS; step--;) {
        const double from = fmax(first + length * (double)step / NODE_STEPS, 0);
        if (from >= *until)
            continue;
        plan->pieces[plan->count++] =
            (piece){at, step, *until - from, braid_spectrum_of_step(self->spec.points, from, *until - from)};
        *until = from;
    }
}

static void prepare(braid_correlator *self, bool ends_window)
{
    shared *plan = self->shared;
    const double points = (double)self->spec.points;
    double until = points;
    plan->count = 0;
    for (size_t at = 0; ends_window && at < plan->levels * NODES_PER_LEVEL; at++) {
        const size_t beat = self->spec.every << at / NODES_PER_LEVEL;
        const size_t age = braid_correlator_steps(self) % beat + beat * (2 + at % NODES_PER_LEVEL);
        cover(self, at, points - (double)age, 2 * (double)beat, &until);
    }
}

static braid_moments window_moments(const braid_correlator *self, const ladder *series)
{
    const shared *plan = self->shared;
    const double origin = series->nodes->steps[0];
    braid_moments window = {.count = (double)self->spec.points};
    for (const piece *part = plan->pieces; part < plan->pieces + plan->count; part++)
        window.mean += (series->nodes[part->node].steps[part->step] - origin) * part->length;
    window.mean = origin + window.mean / window.count;
    double until = window.count / 2;
    for (const piece *part = plan->pieces; part < plan->pieces + plan->count; until -= part++->length) {
        const double deviation = series->nodes[part->node].steps[part->step] - window.mean;
        window.ssd += (deviation * deviation + series->nodes[part->node].undrawn) * part->length;
        window.tilt += deviation * (until - part->length / 2) * part->length;
    }
    return window;
}

static braid_summary summarize(const braid_correlator *self, const void *state)
{
    return braid_moments_summary(window_moments(self, state), 0);
}

BRAID_VECTOR_CLONES
static bool sketch(const braid_correlator *self, void *state, braid_sketch *out)
{
    const shared *plan = self->shared;
    ladder *series = state;
    const braid_moments window = window_moments(self, series);
    braid_spectrum *spectrum = (braid_spectrum *)&series->nodes[plan->levels * NODES_PER_LEVEL];
    *spectrum = (braid_spectrum){0};
    for (const piece *part = plan->pieces; part < plan->pieces + plan->count; part++)
        braid_spectrum_add(spectrum, &part->spectrum, series->nodes[part->node].steps[part->step] - window.mean);
    return braid_spectrum_sketch(spectrum, window.ssd, out);
}

const braid_correlation_class braid_hierarchy_class = {.measure = measure,
                                                       .init = init,
                                                       .prepare = prepare,
                                                       .start = start,
                                                       .absorb = absorb,
                                                       .summarize = summarize,
                                                       .sketch = sketch,
                                                       .judge = braid_spectrum_judge};
