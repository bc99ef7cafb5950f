// Both indexes find what trying every feature finds, anywhere on the earth. Runs under ThreadSanitizer.
#include "memory_store.h"

static braid_memory memory;

static const braid_point places_on_earth[] = {{7.42, 43.73}, {-54.6, -20.5},   {0, 0},
                                              {15.6, 78.2},  {179.999, -16.8}, {-120, -89.9}};
static const double radii_m[] = {0, 6, 25, 25, 120, 900, 3e7};

typedef struct {
    memory_store *store;
    bool is_absent[MOST_FEATURES];
    int64_t divisor; // Only ids that it divides are accepted.
    braid_near_search search;
    braid_buffer around;
    uint64_t seed;
} trial;

static bool accepts(void *user, const braid_place *place)
{
    return place->row[BRAID_MAP_ID].integer % ((const trial *)user)->divisor == 0;
}

static bool precedes(BRAID_UNUSED void *user, const braid_place *a, const braid_place *b)
{
    return a->row[BRAID_MAP_ID].integer < b->row[BRAID_MAP_ID].integer;
}

static void trial_init(trial *t, braid_memory *account, memory_store *store)
{
    *t = (trial){store, .search = {account, accepts, precedes, .user = t}, .around.memory = &memory, .seed = 11};
}

static void trial_fini(trial *t)
{
    braid_near_search_fini(&t->search);
    braid_buffer_fini(&t->around);
}

static int64_t try_every_feature(trial *t, braid_value around, double radius_m)
{
    int64_t best = -1;
    for (size_t i = 0; i < t->store->count; i++) {
        if (t->is_absent[i] || !accepts(t, &t->store->places[i]))
            continue;
        const double metres = braid_geometry_distance(t->store->places[i].geometry, around, NULL);
        if (metres < radius_m || (metres == radius_m && best < 0)) {
            best = (int64_t)i;
            radius_m = metres;
        }
    }
    return best;
}

// Aim at a point, a vertex or a short line near some feature, and give the id that ought to be found.
static int64_t aim_at_random(trial *t)
{
    braid_paths paths = braid_paths_of(t->store->places[random_below(&t->seed, t->store->count)].geometry);
    assert_true(braid_paths_next(&paths));
    const size_t form = random_below(&t->seed, 10);
    const braid_point at = scatter(braid_paths_at(&paths, 0), form == 0 ? 0 : form == 1 ? 600 : 40, &t->seed);
    const braid_point line[] = {at, {at.x, at.y + 0.0003}};
    t->around.length = 0;
    if (form == 2)
        braid_geometry_add_line(&t->around, line, 2);
    else
        t->around.length = braid_geometry_of_point(at, must(braid_buffer_room(&t->around, BRAID_POINT_BYTES))).length;
    const braid_value around = braid_bytes(t->around.bytes, t->around.length);
    const double radius_m = radii_m[random_below(&t->seed, BRAID_COUNT(radii_m))];
    t->divisor = random_below(&t->seed, 3) ? 1 : 7;
    braid_near_search_aim(&t->search, around, radius_m);
    return try_every_feature(t, around, radius_m);
}

static int64_t id_of(const braid_place *place)
{
    return place ? place->row[BRAID_MAP_ID].integer : -1;
}

static braid_status come_go_and_search(trial *t, braid_places *places, size_t rounds)
{
    for (size_t i = 0; i < t->store->count; i++)
        BRAID_TRY(braid_places_add(places, &t->store->places[i]));
    for (size_t round = 0; round < rounds; round++) {
        const size_t changed = random_below(&t->seed, t->store->count);
        t->is_absent[changed] ^= true;
        if (t->is_absent[changed])
            braid_places_remove(places, &t->store->places[changed]);
        else
            BRAID_TRY(braid_places_add(places, &t->store->places[changed]));
        const int64_t wanted = aim_at_random(t);
        const braid_place *found;
        BRAID_TRY(braid_places_find(places, &t->search, &found));
        assert_int_equal(id_of(found), wanted);
    }
    return BRAID_OK;
}

static braid_status try_places(braid_memory *account, memory_store *store, size_t rounds)
{
    trial t;
    trial_init(&t, account, store);
    braid_places *places = braid_places_new(account, 25);
    const braid_status status = places ? come_go_and_search(&t, places, rounds) : BRAID_ERR_NO_MEMORY;
    braid_places_free(places);
    trial_fini(&t);
    return status;
}

static void test_places_that_come_and_go(BRAID_UNUSED void **state)
{
    for (size_t i = 0; i < 2 * BRAID_COUNT(places_on_earth); i++) {
        memory_store *store = memory_store_new(places_on_earth[i / 2], i % 2 ? 9000 : 500, i % 2 ? 3000 : 60, 120, i);
        assert_int_equal(try_places(&memory, store, 250), BRAID_OK);
        memory_store_free(store);
    }
}

// Small steps leave most places waiting, and answers that are near make the first round short.
static void walk_among(trial *t, braid_places *places, double step_m)
{
    braid_paths paths = braid_paths_of(t->store->places->geometry);
    assert_true(braid_paths_next(&paths));
    braid_point at = braid_paths_at(&paths, 0);
    for (size_t round = 0; round < 400; round++, at = scatter(at, step_m, &t->seed)) {
        const size_t changed = random_below(&t->seed, t->store->count);
        if ((t->is_absent[changed] ^= true))
            braid_places_remove(places, &t->store->places[changed]);
        else
            assert_int_equal(braid_places_add(places, &t->store->places[changed]), BRAID_OK);
        char bytes[BRAID_POINT_BYTES];
        const braid_value around = braid_geometry_of_point(at, bytes);
        const braid_place *found;
        braid_near_search_aim(&t->search, around, 25);
        assert_int_equal(braid_places_find(places, &t->search, &found), BRAID_OK);
        assert_int_equal(id_of(found), try_every_feature(t, around, 25));
    }
}

static void test_places_that_come_and_go_around_a_walk(BRAID_UNUSED void **state)
{
    for (size_t i = 0; i < 2 * BRAID_COUNT(places_on_earth); i++) {
        memory_store *store = memory_store_new(places_on_earth[i / 2], i % 2 ? 80 : 0.5, i % 2 ? 40 : 0.5, 60, i);
        braid_places *places = must(braid_places_new(&memory, 25));
        trial t;
        trial_init(&t, &memory, store);
        t.divisor = 1;
        for (size_t each = 0; each < store->count; each++)
            t.is_absent[each] = true;
        walk_among(&t, places, i % 2 ? 5 : 0.05);
        trial_fini(&t);
        braid_places_free(places);
        memory_store_free(store);
    }
}

static braid_status search_cache(trial *t, braid_mesh_cache *cache, size_t rounds)
{
    for (size_t round = 0; round < rounds; round++) {
        const int64_t wanted = aim_at_random(t);
        const braid_place *found;
        braid_error error;
        if (braid_mesh_cache_is_full(cache))
            braid_mesh_cache_trim(cache);
        BRAID_TRY(braid_mesh_cache_find(cache, &t->search, &found, &error));
        assert_int_equal(id_of(found), wanted);
        BRAID_TRY(braid_mesh_cache_look_ahead(cache, &error));
    }
    return BRAID_OK;
}

static braid_status try_cache(braid_memory *account, const braid_atlas_spec *spec, size_t rounds)
{
    trial t;
    trial_init(&t, account, spec->store.user);
    braid_atlas *atlas = braid_atlas_new(account, spec);
    braid_mesh_cache *cache = atlas ? braid_mesh_cache_new(account, atlas, spec->mesh_m, 0) : NULL;
    braid_atlas_release(atlas);
    const braid_status status = cache ? search_cache(&t, cache, rounds) : BRAID_ERR_NO_MEMORY;
    braid_mesh_cache_free(cache);
    trial_fini(&t);
    return status;
}

static void test_a_whole_map_whatever_its_meshes_and_cache(BRAID_UNUSED void **state)
{
    for (size_t i = 0; i < 2 * BRAID_COUNT(places_on_earth); i++) {
        memory_store *store = memory_store_new(places_on_earth[i / 2], 500, 60, 120, i);
        braid_atlas_spec spec = memory_store_spec(store);
        spec.mesh_m = 25 << i % 3;
        spec.cache_bytes = i % 2 ? 40000 : SIZE_MAX;
        spec.refills_inline = i % 4 == 1;
        if (i % 5 == 0)
            spec.extent = (braid_box){-30, -10, 0, 0};
        assert_int_equal(try_cache(&memory, &spec, 250), BRAID_OK);
        memory_store_free(store);
    }
    assert_int_equal(memory.used_bytes, 0);
}

static braid_status attempt_both(braid_memory *account, void *store)
{
    braid_atlas_spec spec = memory_store_spec(store);
    spec.refills_inline = true;
    spec.mesh_m = 200;
    BRAID_TRY(try_places(account, store, 5));
    return try_cache(account, &spec, 3);
}

static void test_running_out_of_memory(BRAID_UNUSED void **state)
{
    memory_store *store = memory_store_new(places_on_earth[0], 100, 40, 8, 3);
    fail_each_allocation(attempt_both, store);
    memory_store_free(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_places_that_come_and_go),
        cmocka_unit_test(test_places_that_come_and_go_around_a_walk),
        cmocka_unit_test(test_a_whole_map_whatever_its_meshes_and_cache),
        cmocka_unit_test(test_running_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
