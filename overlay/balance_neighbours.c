// Neighbour balancing. The regions lie in a row. Each two neighbours in turn compare their numbers of boxes, and if the
// difference passes a threshold, their boundary moves so that half of it changes hands.
#include "map_inside.h"

#include <stdlib.h>

// The threshold, as a part of what the two hold, and in boxes. Along a row, the differences that it lets be add up.
static const double least_part = 0.0025, least_boxes = 2;

static int by_low_end(const void *a, const void *b)
{
    return braid_real_compare(((const braid_sampled_box *)a)->box[0].low, ((const braid_sampled_box *)b)->box[0].low);
}

// Make `near` the samples that overlap `span`, which only moves up. Those after it are in the order of their low ends.
static void advance(braid_model *model, braid_samples *near, braid_extent span)
{
    braid_sampled_box *samples = model->samples.items;
    while (near->end < model->samples.count && samples[near->end].box[0].low <= span.high)
        near->end++;
    size_t kept = near->end;
    near->boxes = 0;
    for (size_t i = near->end; i-- > near->start;) {
        if (samples[i].box[0].high >= span.low) {
            near->boxes += samples[i].weight;
            samples[--kept] = samples[i];
        }
    }
    near->start = kept;
}

static braid_sides boxes_beside(const braid_model *model, braid_samples near, double at)
{
    braid_sides boxes = {0};
    for (size_t i = near.start; i < near.end; i++) {
        const braid_sampled_box sample = model->samples.items[i];
        boxes.left += sample.box[0].low < at ? sample.weight : 0;
        boxes.right += sample.box[0].high >= at ? sample.weight : 0;
    }
    return boxes;
}

static braid_sides corrected(braid_sides boxes, braid_sides excess)
{
    return (braid_sides){boxes.left / excess.left, boxes.right / excess.right};
}

static void share_out(braid_model *model, braid_samples near, braid_extent span, braid_sides excess,
                      braid_region_cut *cut)
{
    const braid_sides before = corrected(boxes_beside(model, near, cut->at), excess);
    if (fabs(before.left - before.right) <= fmax(least_boxes, least_part * (before.left + before.right)))
        return;
    const braid_cut_trial trial = braid_model_cut(model, near, &span, 0, excess);
    const braid_sides after = corrected(trial.boxes, excess);
    if (fmax(after.left, after.right) < fmax(before.left, before.right) - 0.5)
        cut->at = trial.cut.at;
}

void braid_balance_neighbours(braid_regions *map, braid_model *model)
{
    braid_samples near = {0};
    if (model->samples.count)
        qsort(model->samples.items, model->samples.count, sizeof(braid_sampled_box), by_low_end);
    for (size_t i = 0; i < map->cuts.count; i++) {
        braid_region_cut *cut = &map->cuts.items[i];
        const braid_extent span = {i > 0 ? cut[-1].at : -INFINITY,
                                   i + 1 < map->cuts.count ? nextafter(cut[1].at, -INFINITY) : INFINITY};
        advance(model, &near, span);
        share_out(model, near, span, (braid_sides){model->excess[i], model->excess[i + 1]}, cut);
    }
}
