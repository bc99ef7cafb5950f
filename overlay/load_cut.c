// Where, by the model, a cut would best share out a region's boxes.
#include "map_inside.h"

#include <float.h>

static braid_sides plus(braid_sides a, braid_sides b)
{
    return (braid_sides){a.left + b.left, a.right + b.right};
}

/// A search among the steps that a cut meets on its way up through `span`.
typedef struct {
    braid_model_step *steps;
    size_t count;
    braid_extent span;
    braid_sides boxes; ///< With the cut at the low end of the span.
} search;

static void add_step(search *self, double end, braid_sides gain)
{
    if (end < self->span.low || end == -INFINITY)
        self->boxes = plus(self->boxes, gain);
    else if (end < self->span.high && end < DBL_MAX)
        self->steps[self->count++] = (braid_model_step){nextafter(end, INFINITY), gain};
}

// A box joins the left side once the cut is above its low end, and leaves the right once it is above its high end.
static search list_steps(braid_model *model, braid_samples samples, braid_extent span, size_t attribute)
{
    search self = {.steps = model->steps, .span = span, .boxes.right = samples.boxes};
    for (size_t i = samples.start; i < samples.end; i++) {
        const braid_sampled_box sample = model->samples.items[i];
        add_step(&self, sample.box[attribute].low, (braid_sides){.left = sample.weight});
        add_step(&self, sample.box[attribute].high, (braid_sides){.right = -sample.weight});
    }
    return self;
}

static braid_sides boxes_at(const search *self, double at)
{
    braid_sides boxes = self->boxes;
    for (size_t i = 0; i < self->count; i++) {
        const double is_passed = self->steps[i].at <= at; // A branch here would be a toss of a coin.
        boxes.left += is_passed * self->steps[i].gain.left;
        boxes.right += is_passed * self->steps[i].gain.right;
    }
    return boxes;
}

// As in quickselect: narrow the span to the last gap between steps in which the left side is short of its share.
// `beyond` becomes the gap after it, if there is one.
static void narrow(search *self, braid_sides shares, search *beyond)
{
    while (self->count) {
        const double pivot = self->steps[braid_hash_word(0, self->count) % self->count].at;
        const braid_sides boxes = boxes_at(self, pivot);
        if (boxes.left * shares.right < boxes.right * shares.left) {
            self->span.low = pivot;
            self->boxes = boxes;
        } else {
            *beyond = (search){.span = {pivot, self->span.high}, .boxes = boxes};
            self->span.high = pivot;
        }
        size_t kept = 0;
        for (size_t i = 0; i < self->count; i++) {
            const double at = self->steps[i].at;
            if (at > self->span.low && at < self->span.high)
                self->steps[kept++] = self->steps[i];
            else if (at > beyond->span.low && at < beyond->span.high)
                beyond->span.high = at;
        }
        self->count = kept;
    }
}

// The side that is furthest over its share decides, and then the number of copies.
static bool is_better(braid_sides a, braid_sides b, braid_sides shares)
{
    const double lead =
        fmax(b.left / shares.left, b.right / shares.right) - fmax(a.left / shares.left, a.right / shares.right);
    return fabs(lead) > 1e-6 ? lead > 0 : a.left + a.right < b.left + b.right - 1e-6;
}

braid_cut_trial braid_model_cut(braid_model *model, braid_samples samples, const braid_extent *bounds, size_t attribute,
                                braid_sides shares)
{
    search best = list_steps(model, samples, bounds[attribute], attribute), beyond = {.boxes = {INFINITY, INFINITY}};
    narrow(&best, shares, &beyond);
    if (is_better(beyond.boxes, best.boxes, shares))
        best = beyond;
    return (braid_cut_trial){
        .cut = {.at = braid_round_between(best.span.low, best.span.high), .attribute = (uint32_t)attribute},
        .boxes = best.boxes};
}

braid_cut_trial braid_model_best_cut(braid_model *model, braid_samples samples, const braid_extent *bounds,
                                     braid_sides shares)
{
    braid_cut_trial best = braid_model_cut(model, samples, bounds, 0, shares);
    for (size_t attribute = 1; attribute < model->attribute_count; attribute++) {
        const braid_cut_trial trial = braid_model_cut(model, samples, bounds, attribute, shares);
        if (is_better(trial.boxes, best.boxes, shares))
            best = trial;
    }
    return best;
}
