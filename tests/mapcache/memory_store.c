#include "memory_store.h"

static double random_offset(uint64_t *seed)
{
    return (double)(random_next(seed) >> 11) / 0x1p52 - 1;
}

braid_point scatter(braid_point centre, double metres, uint64_t *seed)
{
    const braid_point degree = braid_degree_metres(centre.y);
    const double x = centre.x + random_offset(seed) * metres / degree.x;
    return (braid_point){remainder(x, 360), fmax(fmin(centre.y + random_offset(seed) * metres / degree.y, 90), -90)};
}

// Like OpenStreetMap's, no feature crosses the antimeridian.
static braid_point step_from(braid_point from, double metres, uint64_t *seed)
{
    const braid_point to = scatter(from, metres, seed);
    return fabs(to.x - from.x) > 180 ? (braid_point){copysign(180, from.x), to.y} : to;
}

static braid_value make_geometry(memory_store *store, braid_point start, double size_m, uint64_t *seed)
{
    const size_t form = random_below(seed, 10), count = form == 0 ? 1 : form == 1 ? 4 : 2 + random_below(seed, 5);
    braid_buffer text = {.memory = &store->memory};
    braid_buffer_add_string(&text, form == 0 ? "POINT(" : form == 1 ? "POLYGON((" : "LINESTRING(");
    braid_point at = start;
    for (size_t i = 0; i < count; i++, at = form == 1 && i == 3 ? start : step_from(at, size_m, seed))
        braid_buffer_print(&text, "%s%.9f %.9f", i ? "," : "", at.x, at.y);
    braid_buffer_add_string(&text, form == 1 ? "))" : ")");
    char *bytes = must(braid_arena_take(&store->arena, 256));
    const size_t size = braid_geometry_parse(text.bytes, text.length, bytes);
    assert_true(size > 0);
    braid_buffer_fini(&text);
    return braid_bytes(bytes, size);
}

static braid_value next_geometry(memory_store *store, braid_point centre, double spread_m, double size_m,
                                 uint64_t *seed)
{
    const size_t kinship = store->count ? random_below(seed, 10) : SIZE_MAX;
    if (kinship > 3)
        return make_geometry(store, scatter(centre, spread_m, seed), size_m, seed);
    const braid_value earlier = store->places[random_below(seed, store->count)].geometry;
    braid_paths paths = braid_paths_of(earlier);
    assert_true(braid_paths_next(&paths));
    return kinship == 0 ? earlier : make_geometry(store, braid_paths_at(&paths, paths.count - 1), size_m, seed);
}

memory_store *memory_store_new(braid_point centre, double spread_m, double size_m, size_t count, uint64_t seed)
{
    memory_store *store = must(test_calloc(1, sizeof *store));
    store->arena.memory = &store->memory;
    sem_init(&store->arrived, 0, 0);
    sem_init(&store->released, 0, 0);
    for (; store->count < count; store->count++) {
        braid_value *row = store->rows[store->count];
        row[BRAID_MAP_ID] = braid_integer((int64_t)store->count);
        row[BRAID_MAP_GEOM] = next_geometry(store, centre, spread_m, size_m, &seed);
        store->places[store->count] = (braid_place){row[BRAID_MAP_GEOM], row, 0};
    }
    return store;
}

void memory_store_free(memory_store *store)
{
    braid_arena_fini(&store->arena);
    test_free(store);
}

static braid_status check_failure(memory_store *store, braid_error *error)
{
    const braid_status failure = store->failure;
    return failure == BRAID_OK ? BRAID_OK : braid_fail(error, failure, "the store is away");
}

static braid_status open_store(const braid_map_request *request, void **out, braid_box *bounds, braid_error *error)
{
    memory_store *store = *out = request->user;
    BRAID_TRY(check_failure(store, error));
    store->opens++;
    *bounds = BRAID_EMPTY_BOX;
    for (size_t i = 0; i < store->count; i++)
        *bounds = braid_box_join(*bounds, braid_geometry_box(store->places[i].geometry));
    return BRAID_OK;
}

static braid_status find(void *user, const braid_box *boxes, size_t count, braid_key_taker *take, void *taker,
                         braid_error *error)
{
    memory_store *store = user;
    if (store->is_held) {
        sem_post(&store->arrived);
        sem_wait(&store->released);
    }
    BRAID_TRY(check_failure(store, error));
    store->finds++;
    for (size_t i = 0; i < store->count; i++) {
        const braid_box own = braid_geometry_box(store->places[i].geometry);
        for (size_t box = 0; box < count; box++)
            if (braid_boxes_meet(own, boxes[box]))
                BRAID_TRY(take(taker, box, (braid_feature_key){.id = (int64_t)i}));
    }
    return BRAID_OK;
}

static braid_status fetch(void *user, const braid_feature_key *keys, size_t count, braid_feature_taker *take,
                          void *taker, braid_error *error)
{
    memory_store *store = user;
    BRAID_TRY(check_failure(store, error));
    store->fetched += count;
    for (size_t i = count; i-- > 0;)
        BRAID_TRY(take(taker, &(braid_feature){keys[i], braid_null(), braid_null(), braid_null(),
                                               store->places[keys[i].id].geometry}));
    return BRAID_OK;
}

static void close_store(BRAID_UNUSED void *store)
{
}

static braid_status start_thread(pthread_t *thread, BRAID_UNUSED const char *name, void *(*run)(void *), void *user,
                                 braid_error *error)
{
    return pthread_create(thread, NULL, run, user) == 0 ? BRAID_OK : braid_fail(error, BRAID_ERR_IO, "no thread");
}

braid_atlas_spec memory_store_spec(memory_store *store)
{
    return (braid_atlas_spec){.name = "test",
                              .store = {sizeof(braid_map_store), store, open_store, find, fetch, .close = close_store},
                              .request.layers = 1 << BRAID_LAYER_ROAD,
                              .extent = BRAID_EMPTY_BOX,
                              .mesh_m = 50,
                              .cache_bytes = SIZE_MAX,
                              .start_thread = start_thread};
}
