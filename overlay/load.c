// A node's report of its load, and the model that all the reports make together: a weighted sample of all boxes.
//
// A box that many nodes hold has many chances to be sampled, and weighs that much less. The weights are then fitted to
// the nodes' exact counts. So the less the cuts move, the less the sampling matters, and the rounds close in on the
// true quantiles.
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

enum { FITTING_PASSES = 8, END_OF_HOLDERS = UINT16_MAX };

// Wide boxes are thinned out, so that a region is judged by no more than about this many reports' worth of samples.
enum { MOST_REPORTS = 8 };

typedef struct {
    braid_model *model;
    const braid_regions *map;
    const braid_load *const *loads;
    BRAID_ARRAY(uint16_t) holders; ///< For each sample in turn, the nodes that have reported and should hold it.
} builder;

static bool add_sample(builder *self, const braid_extent *box, uint64_t dice)
{
    size_t nodes[BRAID_REGIONS_MAX_NODES];
    const size_t count = braid_regions_overlapping(self->map, box, nodes), start = self->holders.count;
    const size_t one_in = (count + MOST_REPORTS - 1) / MOST_REPORTS;
    if (!count || dice % one_in)
        return true;
    if (!braid_array_reserve(self->map->memory, &self->holders, start + count + 1))
        return false;
    double chances = 0;
    for (size_t i = 0; i < count; i++) {
        const braid_load *load = self->loads[nodes[i]];
        if (load && load->count) {
            chances += (double)braid_load_sample_count(load) / (double)load->count;
            self->holders.items[self->holders.count++] = (uint16_t)nodes[i];
        }
    }
    if (self->holders.count == start)
        return true;
    self->holders.items[self->holders.count++] = END_OF_HOLDERS;
    return braid_array_push(self->map->memory, &self->model->samples,
                            (braid_sampled_box){box, (double)one_in / chances});
}

static void measure_excess(builder *self)
{
    braid_model *model = self->model;
    const uint16_t *holders = self->holders.items;
    memset(model->excess, 0, sizeof model->excess);
    for (size_t at = 0, sample = 0; at < self->holders.count; at++) {
        if (holders[at] == END_OF_HOLDERS)
            sample++;
        else
            model->excess[holders[at]] += model->samples.items[sample].weight;
    }
    for (size_t i = 0; self->loads && i < self->map->nodes.count; i++)
        model->excess[i] =
            self->loads[i] && model->excess[i] > 0 ? model->excess[i] / (double)self->loads[i]->count : 1;
}

// Divide each weight by the mean excess of its holders.
static void fit_weights(builder *self)
{
    braid_model *model = self->model;
    const uint16_t *holders = self->holders.items;
    for (size_t at = 0, sample = 0; at < self->holders.count; at++, sample++) {
        double excess = 0, count = 0;
        for (; holders[at] != END_OF_HOLDERS; at++, count++)
            excess += model->excess[holders[at]];
        model->samples.items[sample].weight *= count / excess;
    }
}

bool braid_model_init(braid_model *model, const braid_regions *map, const braid_load *const *loads)
{
    *model = (braid_model){.memory = map->memory, .attribute_count = map->attribute_count};
    builder self = {.model = model, .map = map, .loads = loads};
    bool has_room = true;
    for (size_t node = 0; loads && node < map->nodes.count; node++)
        for (size_t i = 0; has_room && loads[node] && i < braid_load_sample_count(loads[node]); i++)
            has_room = add_sample(&self, loads[node]->samples + i * map->attribute_count,
                                  braid_hash_word(0, node * BRAID_LOAD_SAMPLES + i));
    for (int pass = 0; has_room && pass <= FITTING_PASSES; pass++) {
        if (pass)
            fit_weights(&self);
        measure_excess(&self);
    }
    braid_free(self.holders.items);
    model->steps = braid_allocate_raw(map->memory, (2 * model->samples.count + 1) * sizeof *model->steps);
    return has_room && model->steps;
}

void braid_model_fini(braid_model *model)
{
    braid_free(model->samples.items);
    braid_free(model->steps);
}

bool braid_model_pick(braid_model *model, braid_samples from, const braid_extent *bounds, braid_samples *out)
{
    *out = (braid_samples){.start = model->samples.count, .end = model->samples.count};
    if (!braid_extents_overlap(bounds, bounds, model->attribute_count))
        return true;
    if (!braid_array_reserve(model->memory, &model->samples, out->start + from.end - from.start))
        return false;
    for (size_t i = from.start; i < from.end; i++) {
        const braid_sampled_box sample = model->samples.items[i];
        bool overlaps = true;
        for (size_t k = 0; k < model->attribute_count; k++)
            overlaps &= (sample.box[k].low <= bounds[k].high) & (sample.box[k].high >= bounds[k].low);
        model->samples.items[out->end] = sample;
        out->end += overlaps;
        out->boxes += sample.weight * overlaps;
    }
    model->samples.count = out->end;
    return true;
}
