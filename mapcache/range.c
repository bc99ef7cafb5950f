// A range of meshes that follows a position. The cache range is a ring wider than the output range, so the next output
// is in memory whichever way the position moves, and it reaches further still in the direction of travel.
#include "cache.h"

enum { LEAST_AHEAD_M = 100 };

// The box between the centres of the meshes that are `reach` from the centre's, and `ahead` more along the heading.
static braid_box box_of_range(braid_mesh_cache *cache, braid_cell centre, size_t reach, double ahead)
{
    const braid_box own = braid_grid_box(cache->grids, centre);
    const braid_point middle = braid_box_centre(own), size = {own.east - own.west, own.north - own.south};
    const braid_cell heading = cache->heading;
    const double rings = (double)reach;
    return (braid_box){middle.x - size.x * (rings + (heading.column < 0 ? ahead : 0)),
                       middle.y - size.y * (rings + (heading.row < 0 ? ahead : 0)),
                       middle.x + size.x * (rings + (heading.column > 0 ? ahead : 0)),
                       middle.y + size.y * (rings + (heading.row > 0 ? ahead : 0))};
}

static braid_status want_cache_range(braid_mesh_cache *cache, braid_cell centre, braid_error *error)
{
    const size_t ahead =
        braid_atlas_spec_of(cache->atlas)->refills_inline ? 0 : (size_t)(LEAST_AHEAD_M / cache->mesh_m);
    const braid_box box = box_of_range(cache, centre, cache->span / 2 + 1, (double)BRAID_MIN(ahead, cache->span));
    return braid_mesh_cache_want_box(cache, cache->grids, box, error);
}

// After a jump the whole cache range is asked for at once, so that it comes in one batch.
static braid_status await_output_range(braid_mesh_cache *cache, braid_cell centre, braid_error *error)
{
    BRAID_EACH_CELL(cover, cache->grids, box_of_range(cache, centre, cache->span / 2, 0)) {
        braid_mesh *mesh = braid_cell_find(&cache->meshes, cover.cell);
        if (!mesh)
            BRAID_TRY(want_cache_range(cache, centre, error));
        BRAID_TRY(braid_mesh_cache_need(cache, cover.cell, &mesh, error));
    }
    return BRAID_OK;
}

static braid_status give_output_range(braid_mesh_cache *cache, braid_map_row_taker *take, void *user)
{
    BRAID_EACH_CELL(cover, cache->grids, box_of_range(cache, cache->centre, cache->span / 2, 0)) {
        const braid_mesh *mesh = braid_cell_find(&cache->meshes, cover.cell);
        for (size_t i = 0; mesh && i < mesh->place_count; i++)
            BRAID_TRY(take(user, mesh->places[i]->row));
    }
    return BRAID_OK;
}

// While the store is away, the orders of positions that were given up would otherwise pile up.
static void cancel_orders(braid_mesh_cache *cache)
{
    BRAID_MAP_EACH(slot, &cache->meshes) {
        braid_mesh *mesh = slot->item;
        mesh->was_used = braid_mesh_is_filled(mesh) && braid_boxes_meet(mesh->box, braid_atlas_bounds(cache->atlas));
    }
    braid_mesh_cache_sweep(cache, SIZE_MAX);
}

braid_status braid_mesh_cache_move(braid_mesh_cache *cache, braid_point position, braid_map_row_taker *take, void *user,
                                   bool *moved, braid_error *error)
{
    *moved = false;
    BRAID_TRY(braid_mesh_cache_prepare(cache, error));
    const braid_cell cell = braid_grid_cell(cache->grids, position), before = cache->has_centre ? cache->centre : cell;
    if (cache->has_centre && braid_cell_same(cell, before))
        return BRAID_OK;
    cache->heading = (braid_cell){cell.row - before.row, cell.column - before.column, 0};
    const braid_status status = await_output_range(cache, cell, error);
    if (status == BRAID_ERR_STATE)
        cancel_orders(cache);
    BRAID_TRY(status);
    cache->centre = cell;
    cache->has_centre = *moved = true;
    return give_output_range(cache, take, user);
}

braid_status braid_mesh_cache_shift(braid_mesh_cache *cache, braid_error *error)
{
    BRAID_TRY(want_cache_range(cache, cache->centre, error));
    braid_mesh_cache_sweep(cache, SIZE_MAX);
    return braid_refill_send(cache, error);
}
