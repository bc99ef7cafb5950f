// A range of meshes that follows a position. The cache range is a ring wider than the output range, so the next output
// is in memory whichever way the position moves, and it reaches further still in the direction of travel.
#include "cache.h"

#include <math.h>

enum { LEAST_AHEAD_M = 100 };

// The box between the centres of the meshes that are `reach` from the centre's, and `ahead` more along the heading.
static braid_box box_of_range(braid_mesh_cache *cache, braid_mesh_cell centre, size_t reach, double ahead)
{
    const braid_box own = braid_grid_box(cache->grids, centre);
    const braid_point middle = {fmax(fmin(braid_box_centre(own).x, 180), -180), braid_box_centre(own).y};
    const braid_point size = {own.east - own.west, own.north - own.south};
    const braid_mesh_cell heading = cache->heading;
    const double rings = (double)reach;
    return (braid_box){middle.x - size.x * (rings + (heading.column < 0 ? ahead : 0)),
                       middle.y - size.y * (rings + (heading.row < 0 ? ahead : 0)),
                       middle.x + size.x * (rings + (heading.column > 0 ? ahead : 0)),
                       middle.y + size.y * (rings + (heading.row > 0 ? ahead : 0))};
}

static braid_status want_cache_range(braid_mesh_cache *cache, braid_mesh_cell centre, braid_error *error)
{
    const size_t ahead =
        braid_atlas_spec_of(cache->atlas)->refills_inline ? 0 : (size_t)(LEAST_AHEAD_M / cache->mesh_m);
    const braid_box box = box_of_range(cache, centre, cache->span / 2 + 1, (double)BRAID_MIN(ahead, cache->span));
    BRAID_TRY(braid_mesh_cache_want_box(cache, box, cache->cached, error));
    cache->cached = box;
    return BRAID_OK;
}

// After a jump the whole cache range is asked for at once, so that it comes in one batch.
static braid_status await_entering(braid_mesh_cache *cache, braid_mesh_cell centre, braid_box box, braid_error *error)
{
    BRAID_EACH_CELL_BUT(cover, cache->grids, box, cache->output) {
        braid_mesh *mesh = braid_mesh_cell_find(&cache->meshes, cover.cell);
        if (!mesh)
            BRAID_TRY(want_cache_range(cache, centre, error));
        BRAID_TRY(braid_mesh_cache_need(cache, cover.cell, &mesh, error));
    }
    return BRAID_OK;
}

static braid_status give_rows(braid_mesh_cache *cache, braid_box box, braid_box other, int change,
                              braid_range_taker *take, void *user)
{
    BRAID_EACH_CELL_BUT(cover, cache->grids, box, other) {
        const braid_mesh *mesh = braid_mesh_cell_find(&cache->meshes, cover.cell);
        for (size_t i = 0; mesh && i < mesh->place_count; i++) {
            braid_place *place = mesh->places[i];
            if (change > 0 ? !place->mark++ : !--place->mark)
                BRAID_TRY(take(user, place->row, change));
        }
    }
    return BRAID_OK;
}

// While the store is away, the orders of positions that were given up would otherwise pile up.
static void cancel_orders(braid_mesh_cache *cache)
{
    BRAID_DICT_EACH(slot, &cache->meshes) {
        braid_mesh *mesh = slot->item;
        mesh->was_used = braid_mesh_is_filled(mesh) && mesh->place_count;
    }
    braid_mesh_cache_sweep(cache, SIZE_MAX);
    cache->cached = BRAID_EMPTY_BOX;
}

braid_status braid_mesh_cache_move(braid_mesh_cache *cache, braid_point position, braid_range_taker *take, void *user,
                                   bool *moved, braid_error *error)
{
    *moved = false;
    BRAID_TRY(braid_mesh_cache_prepare(cache, error));
    const braid_mesh_cell cell = braid_grid_cell(cache->grids, position);
    const braid_box before = cache->output;
    const bool is_first = braid_box_is_empty(before);
    if (!is_first && braid_mesh_cell_same(cell, cache->centre))
        return BRAID_OK;
    if (!is_first)
        cache->heading = (braid_mesh_cell){cell.row - cache->centre.row, cell.column - cache->centre.column, 0};
    const braid_box after = box_of_range(cache, cell, cache->span / 2, 0);
    const braid_status status = await_entering(cache, cell, after, error);
    if (status == BRAID_ERR_STATE)
        cancel_orders(cache);
    BRAID_TRY(status);
    cache->centre = cell;
    cache->output = after;
    *moved = true;
    BRAID_TRY(give_rows(cache, after, before, 1, take, user));
    return is_first ? BRAID_OK : give_rows(cache, before, after, -1, take, user);
}

// Meshes are dropped only when shifts and new meshes have come to as many as the range holds. So that costs little for
// each, and a position that goes to and fro does not fetch them again.
braid_status braid_mesh_cache_shift(braid_mesh_cache *cache, braid_error *error)
{
    const bool sweeps = ++cache->shift_count + cache->meshes.count > cache->sweep_at;
    if (sweeps)
        cache->cached = BRAID_EMPTY_BOX;
    BRAID_TRY(want_cache_range(cache, cache->centre, error));
    if (sweeps) {
        braid_mesh_cache_sweep(cache, SIZE_MAX);
        cache->sweep_at = cache->shift_count + cache->meshes.count + (cache->span + 2) * (cache->span + 2);
    }
    return braid_refill_send(cache, error);
}
