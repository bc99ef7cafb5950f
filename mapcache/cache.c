// The index of a cache's meshes, and searching the whole map through it.
#include "cache.h"

// A fix a second at motorway speed stays inside what was fetched ahead.
enum { LEAST_AHEAD_M = 50, TRIM_SLOTS = 1024 };

braid_mesh_cache *braid_mesh_cache_new(braid_memory *memory, braid_atlas *atlas, double mesh_m, size_t span)
{
    braid_mesh_cache *cache = BRAID_NEW(memory, braid_mesh_cache, 1);
    if (!cache)
        return NULL;
    *cache = (braid_mesh_cache){.atlas = braid_atlas_retain(atlas),
                                .mesh_m = mesh_m,
                                .span = span,
                                .limit_bytes = braid_atlas_spec_of(atlas)->cache_bytes,
                                .meshes.memory = &cache->memory,
                                .epoch = 1,
                                .output = BRAID_EMPTY_BOX,
                                .cached = BRAID_EMPTY_BOX,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_orders = PTHREAD_COND_INITIALIZER,
                                .has_news = PTHREAD_COND_INITIALIZER,
                                .stock = {atlas, .makes_pieces = !span, .features.memory = &cache->memory}};
    braid_memory_init(&cache->memory, memory);
    return cache;
}

static void order_drop(braid_mesh_cache *cache, braid_mesh *mesh)
{
    mesh->next_dropped = cache->unsent.dropped;
    cache->unsent.dropped = mesh;
}

void braid_mesh_cache_free(braid_mesh_cache *cache)
{
    if (!cache)
        return;
    BRAID_DICT_EACH(slot, &cache->meshes)
        order_drop(cache, slot->item);
    braid_refill_stop(cache);
    braid_stock_fini(&cache->stock);
    braid_dict_fini(&cache->meshes);
    braid_free(cache->surroundings.items);
    braid_atlas_release(cache->atlas);
    braid_free(cache);
}

braid_status braid_mesh_cache_prepare(braid_mesh_cache *cache, braid_error *error)
{
    if (BRAID_LIKELY(cache->has_grids))
        return BRAID_OK;
    BRAID_TRY(braid_refill_await(cache, NULL, error));
    braid_grids_init(cache->grids, braid_atlas_origin(cache->atlas), cache->mesh_m);
    cache->has_grids = true;
    return BRAID_OK;
}

// One that is off the map is filled from the start, with nothing.
static BRAID_NOINLINE braid_mesh *add_mesh(braid_mesh_cache *cache, braid_mesh_cell cell)
{
    braid_mesh *mesh = BRAID_NEW(&cache->memory, braid_mesh, 1);
    if (!mesh || !braid_dict_add(&cache->meshes, braid_mesh_cell_hash(cell), mesh)) {
        braid_free(mesh);
        return NULL;
    }
    mesh->cell = cell;
    mesh->box = braid_grid_box(&cache->grids[cell.level], cell);
    if (!braid_boxes_meet(mesh->box, braid_atlas_bounds(cache->atlas))) {
        atomic_init(&mesh->is_filled, true);
        return mesh;
    }
    braid_orders *orders = &cache->unsent;
    *(orders->wanted ? &orders->last_wanted->next_wanted : &orders->wanted) = mesh;
    orders->last_wanted = mesh;
    cache->wanted_count++;
    return mesh;
}

braid_mesh *braid_mesh_cache_want(braid_mesh_cache *cache, braid_mesh_cell cell)
{
    braid_mesh *mesh = braid_mesh_cell_find(&cache->meshes, cell);
    if (BRAID_UNLIKELY(!mesh))
        mesh = add_mesh(cache, cell);
    if (mesh)
        mesh->was_used = true;
    return mesh;
}

braid_status braid_mesh_cache_want_box(braid_mesh_cache *cache, braid_box box, braid_box known, braid_error *error)
{
    BRAID_EACH_CELL_BUT(cover, cache->grids, box, known)
        if (!braid_mesh_cache_want(cache, cover.cell))
            return braid_fail_memory(error);
    return BRAID_OK;
}

braid_status braid_mesh_cache_need(braid_mesh_cache *cache, braid_mesh_cell cell, braid_mesh **out, braid_error *error)
{
    *out = braid_mesh_cache_want(cache, cell);
    if (BRAID_UNLIKELY(!*out))
        return braid_fail_memory(error);
    return BRAID_LIKELY(braid_mesh_is_filled(*out)) ? BRAID_OK : braid_refill_await(cache, *out, error);
}

// Removing moves items between slots, so it waits until they have all been seen.
void braid_mesh_cache_sweep(braid_mesh_cache *cache, size_t slot_count)
{
    const braid_mesh *earlier = cache->unsent.dropped;
    for (size_t i = 0; cache->meshes.slots && i < slot_count && i <= cache->meshes.mask; i++) {
        braid_mesh *mesh = cache->meshes.slots[cache->hand++ & cache->meshes.mask].item;
        if (mesh && !mesh->was_used)
            order_drop(cache, mesh);
        else if (mesh)
            mesh->was_used = false;
    }
    for (const braid_mesh *mesh = cache->unsent.dropped; mesh != earlier; mesh = mesh->next_dropped)
        braid_dict_remove(&cache->meshes, braid_mesh_cell_hash(mesh->cell), mesh);
    cache->epoch += cache->unsent.dropped != earlier;
}

bool braid_mesh_cache_is_full(const braid_mesh_cache *cache)
{
    return atomic_load_explicit(&cache->memory.used_bytes, memory_order_relaxed) > cache->limit_bytes &&
           !atomic_load_explicit(&cache->is_trimming, memory_order_relaxed);
}

// The orders go with the next look ahead.
void braid_mesh_cache_trim(braid_mesh_cache *cache)
{
    while (cache->meshes.count && !cache->unsent.dropped)
        braid_mesh_cache_sweep(cache, TRIM_SLOTS);
    atomic_store_explicit(&cache->is_trimming, cache->unsent.dropped != NULL, memory_order_relaxed);
}

// ---- Searching ------------------------------------------------------------------------------------------------------

static braid_status want_surroundings(braid_mesh_cache *cache, braid_error *error)
{
    while (cache->surroundings.count)
        BRAID_TRY(braid_mesh_cache_want_box(cache, cache->surroundings.items[--cache->surroundings.count],
                                            BRAID_EMPTY_BOX, error));
    return BRAID_OK;
}

// Whoever is in this mesh can go on to any neighbour, and search from there, without waiting. They are asked for after
// the answer; but after a jump at once, so that all come in one batch. Once the cache has had to be trimmed, a jump
// fetches only what it needs, lest scattered rows crowd each other out; the next row there looks ahead.
static BRAID_NOINLINE braid_status surround(braid_mesh_cache *cache, braid_mesh *mesh, const braid_near_search *search,
                                            braid_error *error)
{
    if (cache->epoch > 1 && !braid_mesh_is_filled(mesh))
        return BRAID_OK;
    const double ahead_m =
        BRAID_MAX(BRAID_MIN(search->radius_m, 2 * cache->mesh_m), 0) + BRAID_MAX(cache->mesh_m, LEAST_AHEAD_M);
    const braid_box box = braid_box_around(braid_box_centre(mesh->box), search->cosine, ahead_m + 0.48 * cache->mesh_m);
    if (!braid_array_push(&cache->memory, &cache->surroundings, box))
        return braid_fail_memory(error);
    mesh->surrounded = cache->epoch;
    return braid_mesh_is_filled(mesh) ? BRAID_OK : want_surroundings(cache, error);
}

braid_status braid_mesh_cache_look_ahead(braid_mesh_cache *cache, braid_error *error)
{
    BRAID_TRY(want_surroundings(cache, error));
    return braid_refill_send(cache, error);
}

static braid_status scan_mesh(braid_mesh_cache *cache, const braid_mesh *mesh, braid_near_search *search,
                              braid_error *error)
{
    if (BRAID_UNLIKELY(!mesh))
        return braid_fail_memory(error);
    if (BRAID_UNLIKELY(!braid_mesh_is_filled(mesh)))
        BRAID_TRY(braid_refill_await(cache, mesh, error));
    if (mesh->piece_count)
        braid_near_search_scan(search, mesh->pieces, mesh->piece_count);
    return BRAID_OK;
}

// The mesh of the search itself comes first, since what it holds usually rules its neighbours out.
static braid_status scan_level(braid_mesh_cache *cache, braid_grid *grid, braid_near_search *search, braid_error *error)
{
    const braid_mesh_cell own = braid_grid_cell(grid, search->centre);
    braid_mesh *mesh = braid_mesh_cache_want(cache, own);
    if (BRAID_UNLIKELY(!mesh))
        return braid_fail_memory(error);
    if (BRAID_UNLIKELY(mesh->surrounded != cache->epoch) && grid == cache->grids)
        BRAID_TRY(surround(cache, mesh, search, error));
    BRAID_TRY(scan_mesh(cache, mesh, search, error));
    const braid_box box = braid_near_search_box(search);
    if (braid_cell_box_holds(mesh->box, box))
        return BRAID_OK;
    BRAID_EACH_CELL(cover, grid, box)
        if (!braid_mesh_cell_same(cover.cell, own))
            BRAID_TRY(scan_mesh(cache, braid_mesh_cache_want(cache, cover.cell), search, error));
    return BRAID_OK;
}

// The first round looks as far as is usually enough, and each later one two meshes far. They start in a grid that is
// coarse enough for the size of what is searched around.
braid_status braid_mesh_cache_find(braid_mesh_cache *cache, braid_near_search *search, const braid_place **out,
                                   braid_error *error)
{
    BRAID_TRY(braid_mesh_cache_prepare(cache, error));
    braid_grid *grid = cache->grids;
    while (search->spread_m > 4 * grid->mesh_m)
        grid++;
    double reach_m = BRAID_MIN(search->usual_reach_m, 2 * grid->mesh_m);
    do {
        braid_near_search_begin_round(search, reach_m);
        BRAID_TRY(scan_level(cache, grid, search, error));
        grid += reach_m == 2 * grid->mesh_m && grid->level + 1 < BRAID_GRID_LEVELS;
        reach_m = 2 * grid->mesh_m;
    } while (!braid_near_search_conclude(search, out));
    return search->failed ? braid_fail_memory(error) : BRAID_OK;
}

// ---- Figures --------------------------------------------------------------------------------------------------------

void braid_mesh_cache_describe(const braid_mesh_cache *cache, bool analyze, braid_buffer *out)
{
    char metres[BRAID_NUMBER_CHARS];
    braid_buffer_print(out, "meshes of %.*s m, refilled %s the data path\n",
                       (int)braid_real_print(cache->mesh_m, metres), metres,
                       braid_atlas_spec_of(cache->atlas)->refills_inline ? "on" : "off");
    if (!analyze)
        return;
    braid_buffer_print(out, "caches %zu meshes in %zu KiB, and has asked for %llu\n", cache->meshes.count,
                       atomic_load_explicit(&cache->memory.used_bytes, memory_order_relaxed) >> 10,
                       (unsigned long long)cache->wanted_count);
    braid_buffer_print(out, "waited for the store %llu times: %lld us in all, %lld us at most\n",
                       (unsigned long long)cache->wait_count, (long long)cache->waited_us,
                       (long long)cache->longest_wait_us);
    const braid_atlas_status status = braid_atlas_look(cache->atlas);
    if (status.trouble.status != BRAID_OK)
        braid_buffer_print(out, "%s\n", status.trouble.message);
}
