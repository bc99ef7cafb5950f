// When a cache goes to its store, and what it does when that fails. Runs under ThreadSanitizer.
#include "memory_store.h"

#include <unistd.h>

static const braid_point centre = {7.42, 43.73};

typedef struct {
    braid_memory memory;
    memory_store *store;
    braid_atlas_spec spec;
    braid_atlas *atlas;
    braid_mesh_cache *cache;
    braid_error error;
} fixture;

static int set_up(void **state)
{
    fixture *f = *state = must(test_calloc(1, sizeof *f));
    f->store = memory_store_new(centre, 2000, 80, MOST_FEATURES, 5);
    f->spec = memory_store_spec(f->store);
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    braid_mesh_cache_free(f->cache);
    braid_atlas_release(f->atlas);
    assert_int_equal(f->memory.used_bytes, 0);
    memory_store_free(f->store);
    test_free(f);
    return 0;
}

static void make_cache(fixture *f, size_t span)
{
    f->atlas = must(braid_atlas_new(&f->memory, &f->spec));
    f->cache = must(braid_mesh_cache_new(&f->memory, f->atlas, f->spec.mesh_m, span));
}

static braid_point east_by(double metres)
{
    return (braid_point){centre.x + metres / braid_degree_metres(centre.y).x, centre.y};
}

static braid_status ignore_row(BRAID_UNUSED void *user, BRAID_UNUSED const braid_value *row)
{
    return BRAID_OK;
}

static braid_status ignore_change(BRAID_UNUSED void *user, BRAID_UNUSED const braid_value *row, BRAID_UNUSED int change)
{
    return BRAID_OK;
}

static braid_status move_to(fixture *f, braid_point position)
{
    bool moved;
    BRAID_TRY(braid_mesh_cache_move(f->cache, position, ignore_change, NULL, &moved, &f->error));
    return moved ? braid_mesh_cache_shift(f->cache, &f->error) : BRAID_OK;
}

static bool never(BRAID_UNUSED void *user, BRAID_UNUSED const braid_place *a, BRAID_UNUSED const braid_place *b)
{
    return false;
}

static braid_status search_at(fixture *f, braid_point position)
{
    char bytes[BRAID_POINT_BYTES];
    braid_near_search search = {.memory = &f->memory, .precedes = never};
    const braid_place *found;
    braid_near_search_aim(&search, braid_geometry_of_point(position, bytes), 25);
    if (braid_mesh_cache_is_full(f->cache))
        braid_mesh_cache_trim(f->cache);
    const braid_status status = braid_mesh_cache_find(f->cache, &search, &found, &f->error);
    braid_near_search_fini(&search);
    return status == BRAID_OK ? braid_mesh_cache_look_ahead(f->cache, &f->error) : status;
}

static void test_nothing_is_opened_until_a_row_needs_it(void **state)
{
    fixture *f = *state;
    make_cache(f, 5);
    assert_int_equal(f->store->opens, 0);
    assert_false(braid_atlas_look(f->atlas).is_open);
    assert_ok(move_to(f, centre), f->error);
    assert_int_equal(f->store->opens, 1);
    assert_int_equal(f->store->finds, 1);
}

// The store does not answer until the move has returned, so a move that waited for it would never end.
static void expect_no_wait(fixture *f, braid_status (*go)(fixture *, braid_point))
{
    assert_ok(go(f, centre), f->error);
    f->store->is_held = true;
    assert_ok(go(f, east_by(50)), f->error);
    sem_wait(&f->store->arrived);
    f->store->is_held = false;
    sem_post(&f->store->released);
}

static void test_a_range_moves_on_while_the_store_is_busy(void **state)
{
    make_cache(*state, 5);
    expect_no_wait(*state, move_to);
}

static void test_a_search_moves_on_while_the_store_is_busy(void **state)
{
    make_cache(*state, 0);
    expect_no_wait(*state, search_at);
}

static void test_a_feature_is_fetched_once_however_many_meshes_it_spans(void **state)
{
    fixture *f = *state;
    f->spec.refills_inline = true;
    f->spec.mesh_m = 400;
    make_cache(f, 21);
    assert_ok(move_to(f, centre), f->error);
    assert_ok(move_to(f, east_by(400)), f->error);
    assert_int_equal(f->store->fetched, MOST_FEATURES);
}

static size_t most_bytes_on_a_tour(fixture *f, braid_status (*go)(fixture *, braid_point))
{
    size_t most = 0;
    uint64_t seed = 1;
    for (int i = 0; i < 300; i++) {
        assert_ok(go(f, scatter(centre, 2500, &seed)), f->error);
        most = BRAID_MAX(most, f->memory.used_bytes);
    }
    return most;
}

// The meshes of all of it take over a megabyte. A range keeps those of its last few jumps.
static void test_memory_follows_the_range(void **state)
{
    fixture *f = *state;
    f->spec.refills_inline = true;
    make_cache(f, 5);
    assert_in_range(most_bytes_on_a_tour(f, move_to), 1, 256 << 10);
}

static void test_a_whole_map_keeps_to_its_cache(void **state)
{
    fixture *f = *state;
    f->spec.refills_inline = true;
    f->spec.cache_bytes = 100 << 10;
    make_cache(f, 0);
    assert_in_range(most_bytes_on_a_tour(f, search_at), 100 << 10, 150 << 10);
}

static void expect_outage(fixture *f, braid_status (*go)(fixture *, braid_point))
{
    assert_ok(go(f, centre), f->error);
    f->store->failure = BRAID_ERR_STATE;
    assert_int_equal(go(f, east_by(1500)), BRAID_ERR_STATE);
    assert_string_equal(f->error.message, "map \"test\": the store is away");
    assert_int_equal(braid_atlas_look(f->atlas).trouble.status, BRAID_ERR_STATE);
    assert_ok(go(f, east_by(10)), f->error);
    f->store->failure = BRAID_OK;
    while (go(f, east_by(1500)) == BRAID_ERR_STATE)
        usleep(10000);
    assert_int_equal(braid_atlas_look(f->atlas).trouble.status, BRAID_OK);
}

static void test_a_range_outlasts_an_outage(void **state)
{
    make_cache(*state, 3);
    expect_outage(*state, move_to);
}

static void test_searches_outlast_an_outage(void **state)
{
    make_cache(*state, 0);
    expect_outage(*state, search_at);
}

static void test_inline_refills_outlast_an_outage(void **state)
{
    ((fixture *)*state)->spec.refills_inline = true;
    make_cache(*state, 0);
    expect_outage(*state, search_at);
}

static void *bring_back(void *user)
{
    fixture *f = user;
    while (braid_atlas_look(f->atlas).trouble.status == BRAID_OK)
        usleep(1000);
    f->store->failure = BRAID_OK;
    return NULL;
}

static void test_a_row_with_patience_waits_for_a_store_that_is_down_from_the_start(void **state)
{
    fixture *f = *state;
    pthread_t mender;
    f->spec.patience_us = BRAID_DAY_US;
    f->store->failure = BRAID_ERR_STATE;
    make_cache(f, 0);
    assert_int_equal(pthread_create(&mender, NULL, bring_back, f), 0);
    assert_ok(search_at(f, centre), f->error);
    pthread_join(mender, NULL);
}

static void test_any_other_failure_is_final(void **state)
{
    fixture *f = *state;
    make_cache(f, 0);
    assert_ok(search_at(f, centre), f->error);
    f->store->failure = BRAID_ERR_DATA;
    assert_int_equal(search_at(f, east_by(1500)), BRAID_ERR_DATA);
    f->store->failure = BRAID_OK;
    assert_int_equal(search_at(f, east_by(1500)), BRAID_ERR_DATA);
}

static void test_a_geometry_that_is_not_in_degrees_is_refused(void **state)
{
    fixture *f = *state;
    make_cache(f, 0);
    assert_ok(braid_atlas_open(f->atlas, &f->error), f->error);
    f->store->places[7].geometry.length++;
    assert_int_equal(braid_atlas_each_row(f->atlas, &f->memory, ignore_row, NULL, &f->error), BRAID_ERR_DATA);
    assert_contains(f->error.message, "feature 7 cannot be read");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_nothing_is_opened_until_a_row_needs_it),
        TEST(test_a_range_moves_on_while_the_store_is_busy),
        TEST(test_a_search_moves_on_while_the_store_is_busy),
        TEST(test_a_feature_is_fetched_once_however_many_meshes_it_spans),
        TEST(test_memory_follows_the_range),
        TEST(test_a_whole_map_keeps_to_its_cache),
        TEST(test_a_range_outlasts_an_outage),
        TEST(test_searches_outlast_an_outage),
        TEST(test_inline_refills_outlast_an_outage),
        TEST(test_a_row_with_patience_waits_for_a_store_that_is_down_from_the_start),
        TEST(test_any_other_failure_is_final),
        TEST(test_a_geometry_that_is_not_in_degrees_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
