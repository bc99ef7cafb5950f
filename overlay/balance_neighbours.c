// Neighbour balancing. The regions lie in a row. Each two neighbours in turn compare their numbers of boxes, and if the
// difference passes a threshold, their boundary moves so that half of it changes hands.
#include "map_inside.h"

// The threshold, as a part of what the two hold, and in boxes. Along a row, the differences that it lets be add up.
static const double least_part = 0.0025, least_boxes = 2;

static bool count_boxes(braid_model *model, braid_pieces near, const braid_extent *region, double *out)
{
    braid_pieces inside;
    const bool has_room = braid_model_pick(model, near, region, &inside);
    *out = braid_model_count(model, inside, region);
    model->pieces.count = inside.start;
    return has_room;
}

static bool share_out(braid_model *model, braid_pieces near, braid_extent *left, braid_extent *right, braid_cut *cut)
{
    braid_sides before;
    braid_pieces inside;
    if (!count_boxes(model, near, left, &before.left) || !count_boxes(model, near, right, &before.right))
        return false;
    const double difference = fabs(before.left - before.right);
    if (difference <= fmax(least_boxes, least_part * (before.left + before.right)))
        return true;
    left[0].high = right[0].high;
    if (!braid_model_pick(model, near, left, &inside))
        return false;
    const braid_trial trial = braid_model_cut(model, inside, left, 0, (braid_sides){1, 1});
    model->pieces.count = inside.start;
    if (fmax(trial.boxes.left, trial.boxes.right) < fmax(before.left, before.right) - 0.5)
        cut->at = trial.cut.at;
    return true;
}

bool braid_balance_neighbours(braid_regions *map, braid_model *model)
{
    const size_t count = model->pieces.count;
    braid_pieces near = {0, 0};
    braid_cell left = braid_cell_whole(map), right = left;
    for (size_t i = 0; i < map->cuts.count; i++) {
        braid_cut *cut = &map->cuts.items[i];
        left.bounds[0] = (braid_extent){i > 0 ? cut[-1].at : -INFINITY, nextafter(cut->at, -INFINITY)};
        right.bounds[0] = (braid_extent){cut->at, i + 1 < map->cuts.count ? nextafter(cut[1].at, -INFINITY) : INFINITY};
        // The pieces are in the order of the regions as they were.
        while (near.end < count && model->pieces.items[near.end].bounds[0].low <= right.bounds[0].high)
            near.end++;
        while (near.start < near.end && model->pieces.items[near.start].bounds[0].high < left.bounds[0].low)
            near.start++;
        if (!share_out(model, near, left.bounds, right.bounds, cut))
            return false;
    }
    return true;
}
