// Changes to the map that heed the load: a new node, equal regions, and a round of a balancer.
#include "map_inside.h"

static braid_status check_loads(const braid_regions *map, const braid_load *const *loads, braid_error *error)
{
    for (size_t i = 0; loads && i < map->nodes.count; i++)
        if (loads[i] && loads[i]->attribute_count != map->attribute_count)
            return braid_fail(error, BRAID_ERR_DATA, "the node \"%s\" reports %zu attributes, and the map has %zu",
                              braid_regions_name(map, i), loads[i]->attribute_count, map->attribute_count);
    return BRAID_OK;
}

// Empty if no box has a finite end.
static braid_extent ends_of_all(const braid_regions *map, const braid_load *const *loads)
{
    braid_extent ends = {INFINITY, -INFINITY};
    for (size_t i = 0; loads && i < map->nodes.count; i++)
        if (loads[i])
            ends = (braid_extent){fmin(ends.low, loads[i]->ends.low), fmax(ends.high, loads[i]->ends.high)};
    return ends;
}

// ---- A new node

static uint64_t boxes_of(const braid_load *const *loads, size_t node)
{
    return loads && loads[node] ? loads[node]->count : 0;
}

static uint32_t depth_of(const braid_regions *map, size_t node)
{
    const uint32_t left = node > 0 ? map->cuts.items[node - 1].depth + 1 : 0;
    return BRAID_MAX(left, node < map->cuts.count ? map->cuts.items[node].depth + 1 : 0);
}

// Among equals it is the one behind the fewest cuts, which keeps the tree low.
static size_t heaviest_node(const braid_regions *map, const braid_load *const *loads)
{
    size_t heaviest = 0;
    for (size_t i = 1; i < map->nodes.count; i++)
        if (boxes_of(loads, i) != boxes_of(loads, heaviest) ? boxes_of(loads, i) > boxes_of(loads, heaviest)
                                                            : depth_of(map, i) < depth_of(map, heaviest))
            heaviest = i;
    return heaviest;
}

// Where no cut lightens a node, one through the midst of its boxes may still share out its readings.
static braid_region_cut halve(braid_model *model, braid_samples samples, const braid_extent *region, braid_extent ends)
{
    const braid_cut_trial trial = braid_model_best_cut(model, samples, region, (braid_sides){1, 1});
    if (fmax(trial.boxes.left, trial.boxes.right) < 0.95 * samples.boxes)
        return trial.cut;
    const braid_extent busy = braid_extent_shared(region[0], ends), span = busy.low < busy.high ? busy : region[0];
    return (braid_region_cut){.at = braid_round_between(span.low, span.high)};
}

braid_status braid_regions_add(braid_regions *map, const char *name, const braid_load *const *loads, braid_error *error)
{
    if (!map->nodes.count)
        return braid_regions_split(map, 0, name, (braid_region_cut){0}, error);
    BRAID_TRY(check_loads(map, loads, error));
    const size_t node = heaviest_node(map, loads);
    braid_extent region[BRAID_REGIONS_MAX_ATTRIBUTES];
    braid_regions_bounds(map, node, region);
    braid_model model;
    braid_samples samples;
    const bool has_room = braid_model_init(&model, map, loads) &&
                          braid_model_pick(&model, (braid_samples){.end = model.samples.count}, region, &samples);
    braid_region_cut cut = has_room ? halve(&model, samples, region, ends_of_all(map, loads)) : (braid_region_cut){0};
    braid_model_fini(&model);
    if (!has_room)
        return braid_fail_memory(error);
    cut.depth = depth_of(map, node);
    BRAID_TRY(braid_regions_split(map, node, name, cut, error));
    braid_regions_link(map);
    return BRAID_OK;
}

// ---- Rounds

void braid_regions_divide(braid_regions *map, braid_extent span)
{
    if (!(span.low < span.high) || isinf(span.low) || isinf(span.high))
        span = (braid_extent){0, (double)map->nodes.count};
    for (size_t i = 0; i < map->cuts.count; i++) {
        const double part = (double)(i + 1) / (double)map->nodes.count;
        map->cuts.items[i].attribute = 0;
        map->cuts.items[i].at = span.low * (1 - part) + span.high * part;
    }
}

static bool is_chain(const braid_regions *map)
{
    for (size_t i = 0; i < map->cuts.count; i++)
        if (map->cuts.items[i].attribute != 0 || (i > 0 && map->cuts.items[i].at < map->cuts.items[i - 1].at))
            return false;
    return true;
}

// Neighbours need regions that lie in a row, and start from equal ones if they do not.
static bool run_round(braid_regions *map, braid_balancer balancer, const braid_load *const *loads)
{
    if (balancer == BRAID_BALANCE_EQUAL || (balancer == BRAID_BALANCE_NEIGHBOURS && !is_chain(map))) {
        braid_regions_divide(map, ends_of_all(map, loads));
        return true;
    }
    braid_model model;
    bool has_room = braid_model_init(&model, map, loads);
    if (has_room && balancer == BRAID_BALANCE_NEIGHBOURS)
        braid_balance_neighbours(map, &model);
    else if (has_room)
        has_room = braid_balance_quantiles(map, &model, loads);
    braid_model_fini(&model);
    return has_room;
}

static bool has_work(const braid_regions *map, const braid_load *const *loads)
{
    bool has_boxes = false;
    for (size_t i = 0; i < map->nodes.count; i++) {
        if (!loads || !loads[i])
            return false;
        has_boxes |= loads[i]->count > 0;
    }
    return has_boxes && map->nodes.count > 1;
}

braid_status braid_regions_balance(braid_regions *map, braid_balancer balancer, const braid_load *const *loads,
                                   bool *moved, braid_error *error)
{
    *moved = false;
    BRAID_TRY(check_loads(map, loads, error));
    if (!has_work(map, loads))
        return BRAID_OK;
    braid_regions *next;
    BRAID_TRY(braid_regions_copy(map, &next, error));
    const bool has_room = run_round(next, balancer, loads);
    for (size_t i = 0; has_room && i < map->cuts.count; i++) {
        const braid_region_cut cut = next->cuts.items[i];
        *moved |= cut.attribute != map->cuts.items[i].attribute || cut.at != map->cuts.items[i].at;
        map->cuts.items[i] = cut;
    }
    braid_regions_free(next);
    return has_room ? BRAID_OK : braid_fail_memory(error);
}
