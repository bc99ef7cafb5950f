// An index of places that come and go. Each piece is in the finest grid in which it covers only a few cells.
//
// Much of what comes into a moving range leaves it with no search having come near. So a place first waits in a list,
// and is cut into pieces only when a search approaches, or has had to pass it over too often.
#include "search.h"

#include <math.h>

enum { MOST_WAITING = 1024, MOST_PASSES = 32, APPROACH_M = 24 };

// The mark of its place is its number in the list, from 1.
typedef struct {
    braid_quick_box quick_box;
    braid_place *place;
    uint64_t last_pass;
} newcomer;

typedef struct {
    braid_mesh_cell cell;
    braid_place_piece *pieces;
    size_t count, capacity;
} bucket;

// No bucket is empty.
struct braid_places {
    braid_grid grids[BRAID_GRID_LEVELS];
    size_t bucket_counts[BRAID_GRID_LEVELS];
    uint64_t levels; // A bit for each that has buckets.
    braid_dict buckets;
    braid_pool pool;
    BRAID_ARRAY(newcomer) waiting;
    braid_box settled; // No place that waits meets it.
    uint64_t pass_count;
};

typedef bool piece_action(braid_places *places, braid_mesh_cell cell, const braid_place_piece *piece);

braid_places *braid_places_new(braid_memory *memory, double radius_m)
{
    braid_places *places = BRAID_NEW(memory, braid_places, 1);
    if (!places)
        return NULL;
    places->buckets.memory = places->pool.arena.memory = memory;
    braid_grids_init(places->grids, (braid_point){0}, fmin(fmax(2 * radius_m, 128), 512));
    return places;
}

void braid_places_free(braid_places *places)
{
    if (!places)
        return;
    braid_dict_fini(&places->buckets);
    braid_pool_fini(&places->pool);
    braid_free(places->waiting.items);
    braid_free(places);
}

static bucket *add_bucket(braid_places *places, braid_mesh_cell cell)
{
    bucket *made = braid_pool_take(&places->pool, sizeof *made);
    if (!made || !braid_dict_add(&places->buckets, braid_mesh_cell_hash(cell), made))
        return NULL;
    *made = (bucket){.cell = cell};
    places->bucket_counts[cell.level]++;
    places->levels |= UINT64_C(1) << cell.level;
    return made;
}

static void remove_bucket(braid_places *places, bucket *empty)
{
    if (--places->bucket_counts[empty->cell.level] == 0)
        places->levels &= ~(UINT64_C(1) << empty->cell.level);
    braid_dict_remove(&places->buckets, braid_mesh_cell_hash(empty->cell), empty);
    braid_pool_give(&places->pool, empty->pieces, empty->capacity * sizeof *empty->pieces);
    braid_pool_give(&places->pool, empty, sizeof *empty);
}

static bool grow(braid_places *places, bucket *full)
{
    const size_t capacity = 2 * full->capacity + 2;
    braid_place_piece *pieces = braid_pool_take(&places->pool, capacity * sizeof *pieces);
    if (!pieces)
        return false;
    if (full->capacity) {
        memcpy(pieces, full->pieces, full->count * sizeof *pieces);
        braid_pool_give(&places->pool, full->pieces, full->capacity * sizeof *pieces);
    }
    full->pieces = pieces;
    full->capacity = capacity;
    return true;
}

static bool put_piece(braid_places *places, braid_mesh_cell cell, const braid_place_piece *piece)
{
    bucket *home = braid_mesh_cell_find(&places->buckets, cell);
    if (!home)
        home = add_bucket(places, cell);
    if (!home || (home->count == home->capacity && !grow(places, home)))
        return false;
    home->pieces[home->count++] = *piece;
    return true;
}

static bool take_pieces(braid_places *places, braid_mesh_cell cell, const braid_place_piece *piece)
{
    bucket *home = braid_mesh_cell_find(&places->buckets, cell);
    if (!home)
        return true;
    size_t kept = 0;
    for (size_t i = 0; i < home->count; i++)
        if (home->pieces[i].place != piece->place)
            home->pieces[kept++] = home->pieces[i];
    home->count = kept;
    if (!kept)
        remove_bucket(places, home);
    return true;
}

static bool act_on_cells(braid_places *places, const braid_place_piece *piece, braid_box box, piece_action *act)
{
    const double degrees = BRAID_MAX(box.east - box.west, box.north - box.south);
    braid_grid *grid = places->grids;
    while (degrees > 3 * grid->height && grid->level + 1 < BRAID_GRID_LEVELS)
        grid++;
    BRAID_EACH_CELL(cover, grid, box)
        if (!act(places, cover.cell, piece))
            return false;
    return true;
}

static bool act_on_pieces(braid_places *places, const braid_place *place, piece_action *act)
{
    BRAID_EACH_PIECE(walk, place)
        if (!act_on_cells(places, &walk.piece, walk.box, act))
            return false;
    return true;
}

braid_status braid_places_add(braid_places *places, braid_place *place)
{
    const braid_box box = braid_geometry_box(place->geometry);
    place->mark = 0;
    if (braid_box_is_empty(box))
        return BRAID_OK;
    const newcomer added = {braid_quick_box_of(braid_box_with_arcs(box)), place, places->pass_count + MOST_PASSES};
    if (places->waiting.count == MOST_WAITING ||
        braid_quick_boxes_meet(added.quick_box, braid_quick_box_turn(braid_quick_box_of(places->settled))))
        return act_on_pieces(places, place, put_piece) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    if (!braid_array_push(places->buckets.memory, &places->waiting, added))
        return BRAID_ERR_NO_MEMORY;
    place->mark = places->waiting.count;
    return BRAID_OK;
}

static void stop_waiting(braid_places *places, size_t at)
{
    newcomer *waiting = places->waiting.items;
    braid_place *place = waiting[at].place;
    waiting[at] = waiting[--places->waiting.count];
    waiting[at].place->mark = at + 1;
    place->mark = 0;
}

void braid_places_remove(braid_places *places, const braid_place *place)
{
    if (place->mark)
        stop_waiting(places, place->mark - 1);
    else
        act_on_pieces(places, place, take_pieces);
}

static BRAID_NOINLINE bool settle_around(braid_places *places, const braid_near_search *search)
{
    places->settled =
        braid_box_around(search->centre, search->cosine, BRAID_MAX(search->reach_m, 0) + search->spread_m + APPROACH_M);
    places->pass_count++;
    const braid_quick_box wanted = braid_quick_box_turn(braid_quick_box_of(places->settled));
    for (size_t at = places->waiting.count; at--;) {
        const newcomer each = places->waiting.items[at];
        if (!braid_quick_boxes_meet(each.quick_box, wanted) && each.last_pass > places->pass_count)
            continue;
        stop_waiting(places, at);
        if (!act_on_pieces(places, each.place, put_piece))
            return false;
    }
    return true;
}

static void scan_cell(const braid_places *places, braid_mesh_cell cell, braid_near_search *search)
{
    const bucket *found = braid_mesh_cell_find(&places->buckets, cell);
    if (found)
        braid_near_search_scan(search, found->pieces, found->count);
}

// The cell of the search itself comes first, since what it holds usually rules its neighbours out.
static void scan_level(const braid_places *places, braid_grid *grid, braid_near_search *search)
{
    const braid_mesh_cell own = braid_grid_cell(grid, search->centre);
    scan_cell(places, own, search);
    const braid_box box = braid_near_search_box(search);
    if (braid_cell_box_holds(braid_grid_box(grid, own), box))
        return;
    BRAID_EACH_CELL(cover, grid, box)
        if (!braid_mesh_cell_same(cover.cell, own))
            scan_cell(places, cover.cell, search);
}

static void scan_everything(const braid_places *places, braid_near_search *search)
{
    BRAID_DICT_EACH(slot, &places->buckets) {
        const bucket *each = slot->item;
        braid_near_search_scan(search, each->pieces, each->count);
    }
}

static void scan_round(braid_places *places, braid_near_search *search)
{
    const double across = 2 * (search->reach_m + search->spread_m) / places->grids->mesh_m;
    if (across * across > (double)places->buckets.count) {
        scan_everything(places, search);
        return;
    }
    BRAID_EACH_BIT(level, places->levels)
        scan_level(places, &places->grids[level], search);
}

braid_status braid_places_find(braid_places *places, braid_near_search *search, const braid_place **out)
{
    double reach_m = search->usual_reach_m;
    do {
        braid_near_search_begin_round(search, reach_m);
        if (places->waiting.count && !braid_box_holds(places->settled, braid_near_search_box(search)) &&
            !settle_around(places, search))
            return BRAID_ERR_NO_MEMORY;
        scan_round(places, search);
        reach_m = BRAID_MAX(4 * reach_m, places->grids->mesh_m);
    } while (!braid_near_search_conclude(search, out));
    return search->failed ? BRAID_ERR_NO_MEMORY : BRAID_OK;
}
