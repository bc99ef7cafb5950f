// A node's report of its load, and the model that estimates from all reports how many boxes any region would get.
//
// A box that several nodes hold must count once. So it counts for a region only through the node that now holds the
// lowest corner of their overlap. That estimate has no bias, and it is exact for the regions as they are: the less
// the cuts move, the less the sampling matters, and so the rounds close in on the true quantiles.
#include "map_inside.h"

void braid_load_init(braid_load *load, size_t attribute_count)
{
    load->attribute_count = attribute_count;
    load->count = 0;
    load->ends = (braid_extent){INFINITY, -INFINITY};
}

static void note_end(braid_extent *ends, double end)
{
    if (isfinite(end))
        *ends = (braid_extent){BRAID_MIN(ends->low, end), BRAID_MAX(ends->high, end)};
}

// Reservoir sampling, with a hash of the count for dice, so that the same boxes give the same report.
void braid_load_add(braid_load *load, const braid_extent *box)
{
    const uint64_t seen = load->count++;
    const uint64_t slot = seen < BRAID_LOAD_SAMPLES ? seen : braid_hash_word(0, seen) % load->count;
    note_end(&load->ends, box[0].low);
    note_end(&load->ends, box[0].high);
    for (size_t i = 0; slot < BRAID_LOAD_SAMPLES && i < load->attribute_count; i++)
        load->samples[slot * load->attribute_count + i] = braid_extent_ordered(box[i]);
}

// ---- The model

enum { STEPS_FOR_A_PIECE = 3 };

static void add_pieces(braid_model *model, const braid_load *load, const braid_extent *region)
{
    const size_t width = model->attribute_count, samples = braid_load_sample_count(load);
    for (const braid_extent *box = load->samples; box < load->samples + samples * width; box += width) {
        braid_extent *bounds = model->bounds + model->pieces.count * width;
        braid_piece piece = {.bounds = bounds, .weight = (double)load->count / (double)samples};
        for (size_t i = 0; i < width; i++) {
            bounds[i] = braid_extent_shared(box[i], region[i]);
            piece.continued |= (unsigned)(box[i].low < region[i].low) << i;
        }
        if (braid_extents_overlap(box, region, width))
            model->pieces.items[model->pieces.count++] = piece;
    }
}

bool braid_model_init(braid_model *model, const braid_regions *map, const braid_load *const *loads)
{
    size_t most = 1;
    for (size_t i = 0; loads && i < map->nodes.count; i++)
        most += loads[i] ? braid_load_sample_count(loads[i]) : 0;
    *model =
        (braid_model){.memory = map->memory,
                      .attribute_count = map->attribute_count,
                      .bounds = braid_allocate_raw(map->memory, most * map->attribute_count * sizeof(braid_extent)),
                      .steps = braid_allocate_raw(map->memory, most * STEPS_FOR_A_PIECE * sizeof(braid_model_step))};
    if (!model->bounds || !model->steps || !braid_array_reserve(map->memory, &model->pieces, most))
        return false;
    for (size_t i = 0; loads && i < map->nodes.count; i++) {
        braid_extent region[BRAID_REGIONS_MAX_ATTRIBUTES];
        braid_regions_bounds(map, i, region);
        if (loads[i])
            add_pieces(model, loads[i], region);
    }
    return true;
}

void braid_model_fini(braid_model *model)
{
    braid_free(model->bounds);
    braid_free(model->pieces.items);
    braid_free(model->steps);
}

bool braid_model_pick(braid_model *model, braid_pieces from, const braid_extent *bounds, braid_pieces *out)
{
    *out = (braid_pieces){model->pieces.count, model->pieces.count};
    if (!braid_array_reserve(model->memory, &model->pieces, out->start + from.end - from.start))
        return false;
    for (size_t i = from.start; i < from.end; i++)
        if (braid_extents_overlap(model->pieces.items[i].bounds, bounds, model->attribute_count))
            model->pieces.items[out->end++] = model->pieces.items[i];
    model->pieces.count = out->end;
    return true;
}

// The attributes in which the lowest corner of the box, within `bounds`, lies before this piece.
static unsigned corner_before(const braid_piece *piece, const braid_extent *bounds)
{
    unsigned before = 0;
    BRAID_EACH_BIT(i, piece->continued)
        before |= (unsigned)(bounds[i].low < piece->bounds[i].low) << i;
    return before;
}

double braid_model_count(const braid_model *model, braid_pieces pieces, const braid_extent *bounds)
{
    double count = 0;
    for (size_t i = pieces.start; i < pieces.end; i++)
        count += corner_before(&model->pieces.items[i], bounds) ? 0 : model->pieces.items[i].weight;
    return count;
}

// ---- Finding a cut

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

static void add_step(search *self, double at, braid_sides gain)
{
    if (at <= self->span.low)
        self->boxes = plus(self->boxes, gain);
    else if (at <= self->span.high && isfinite(at))
        self->steps[self->count++] = (braid_model_step){at, gain};
}

static search list_steps(braid_model *model, braid_pieces pieces, const braid_extent *bounds, size_t attribute)
{
    search self = {.steps = model->steps, .span = bounds[attribute]};
    for (size_t i = pieces.start; i < pieces.end; i++) {
        const braid_piece *piece = &model->pieces.items[i];
        const braid_extent extent = piece->bounds[attribute];
        const unsigned before = corner_before(piece, bounds);
        if (before & ~(1U << attribute))
            continue;
        if (!before)
            add_step(&self, isinf(extent.low) ? extent.low : nextafter(extent.low, INFINITY),
                     (braid_sides){.left = piece->weight});
        add_step(&self, before ? extent.low : -INFINITY, (braid_sides){.right = piece->weight});
        add_step(&self, nextafter(extent.high, INFINITY), (braid_sides){.right = -piece->weight});
    }
    return self;
}

static braid_sides boxes_at(const search *self, double at)
{
    braid_sides boxes = self->boxes;
    for (size_t i = 0; i < self->count; i++)
        if (self->steps[i].at <= at)
            boxes = plus(boxes, self->steps[i].gain);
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

braid_trial braid_model_cut(braid_model *model, braid_pieces pieces, const braid_extent *bounds, size_t attribute,
                            braid_sides shares)
{
    search best = list_steps(model, pieces, bounds, attribute), beyond = {.boxes = {INFINITY, INFINITY}};
    narrow(&best, shares, &beyond);
    if (is_better(beyond.boxes, best.boxes, shares))
        best = beyond;
    return (braid_trial){
        .cut = {.at = braid_round_between(best.span.low, best.span.high), .attribute = (uint32_t)attribute},
        .boxes = best.boxes};
}

braid_trial braid_model_best_cut(braid_model *model, braid_pieces pieces, const braid_extent *bounds,
                                 braid_sides shares)
{
    braid_trial best = braid_model_cut(model, pieces, bounds, 0, shares);
    for (size_t attribute = 1; attribute < model->attribute_count; attribute++) {
        const braid_trial trial = braid_model_cut(model, pieces, bounds, attribute, shares);
        if (is_better(trial.boxes, best.boxes, shares))
            best = trial;
    }
    return best;
}
