/// Names, declarations, and the view in the store.
#include "world.h"

#include <stdlib.h>

static void declare(site *at, const char *name, const char *text)
{
    const braid_cluster_declaration declaration = {.name = name, .text = text, .attribute_count = 1};
    assert_int_equal(braid_cluster_declare(at->node, &declaration, at, NULL), BRAID_OK);
    at->wake_us = 0;
}

static void test_a_name_that_a_running_node_has_is_refused(BRAID_UNUSED void **state)
{
    world *w = world_of(1, 2, 5);
    site *twin = must(world_start(w, "n1", 0));
    declare(twin, "s", "");
    world_rest(w);
    const braid_error *refusal = must(braid_cluster_refusal(twin->node));
    assert_string_equal(refusal->message, "node \"n1\" cannot join: a running node has that name");
    assert_int_equal(twin->refused, 1);
    assert_int_equal(site_figures(&w->sites[1]).state, BRAID_CLUSTER_MEMBER);
    assert_int_equal(world_gaps(w), 0);
    world_free(w);
}

static void test_a_restarted_node_takes_its_name_back(BRAID_UNUSED void **state)
{
    world *w = world_of(2, 2, 5);
    site_kill(&w->sites[1]);
    site *second = must(world_start(w, "n1", 77));
    assert_false(world_rests_within(w, 3 * SECOND));
    assert_true(world_rests_within(w, 2 * SECOND));
    assert_non_null(second->stream);

    site_kill(second);
    site *third = must(world_start(w, "n1", 77));
    assert_true(world_rests_within(w, 100 * MS));
    assert_non_null(third->stream);
    assert_int_equal(w->sites[0].gaps, 2);
    world_free(w);
}

static void test_two_nodes_with_one_identity_do_not_fight(BRAID_UNUSED void **state)
{
    world *w = world_new(3);
    const site *first = must(world_start(w, "a", 77));
    world_rest(w);
    const site *second = must(world_start(w, "a", 77));
    world_rest(w);
    assert_int_equal(site_figures(first).state, BRAID_CLUSTER_REFUSED);
    assert_int_equal(site_figures(second).state, BRAID_CLUSTER_MEMBER);
    world_free(w);
}

static void test_a_bad_name_is_refused(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    braid_cluster *node;
    braid_error error;
    assert_int_equal(braid_cluster_new(&memory, &(braid_cluster_options){.name = ""}, &node, &error),
                     BRAID_ERR_INVALID);
    assert_string_equal(error.hint, "A name has 1 to 63 bytes.");
}

static void test_of_two_declarations_that_differ_one_is_refused(BRAID_UNUSED void **state)
{
    world *w = world_of(4, 4, 0);
    declare(&w->sites[1], "s", "one");
    declare(&w->sites[2], "S", "other");
    world_run(w, 100 * MS);
    const site *loser = &w->sites[w->sites[1].refused ? 1 : 2];
    assert_int_equal(w->sites[1].accepted + w->sites[2].accepted, 1);
    assert_contains(loser->refusal.message, "the cluster has another stream named");

    declare(&w->sites[3], "s", loser == &w->sites[1] ? "other" : "one");
    world_run(w, 100 * MS);
    assert_int_equal(w->sites[3].accepted, 1);
    for (size_t i = 0; i < w->site_count; i++)
        assert_int_equal(w->sites[i].streams, 2);
    world_free(w);
}

static void test_a_stream_can_be_dropped_and_declared_again_under_traffic(BRAID_UNUSED void **state)
{
    world *w = world_of(5, 3, 20);
    site *at = &w->sites[1];
    world_traffic(w, 100);
    assert_int_equal(braid_cluster_drop(at->node, "READINGS", at, NULL), BRAID_OK);
    assert_int_equal(braid_cluster_drop(at->node, "absent", at, NULL), BRAID_OK);
    assert_int_equal(braid_cluster_declare(at->node, &readings, at, NULL), BRAID_OK);
    for (size_t turn = 0; turn < 50; turn++)
        world_traffic(w, 100);
    assert_int_equal(at->accepted, 3);
    assert_null(w->sites[2].interests.items[0].handle);

    const size_t delivered = at->delivered;
    for (size_t i = 0; i < 20; i++)
        assert_int_equal(site_subscribe(at), BRAID_OK);
    world_rest(w);
    world_traffic(w, 1000);
    world_rest(w);
    assert_true(at->delivered > delivered);
    assert_int_equal(world_check(w) + world_gaps(w), 0);
    world_free(w);
}

static void test_declarations_past_the_limit_are_refused(BRAID_UNUSED void **state)
{
    world *w = world_of(6, 2, 0);
    site *at = &w->sites[1];
    for (size_t i = 0; i < 3; i++)
        declare(at, text_of("s%zu", i), text_of("%100000s", ""));
    world_run(w, 100 * MS);
    assert_int_equal(at->accepted, 2);
    assert_string_equal(at->refusal.message,
                        "with \"s2\" the cluster's declarations and maps would take more than 256 KiB");
    world_free(w);
}

static void test_streams_outlast_every_node(BRAID_UNUSED void **state)
{
    world *w = world_of(7, 3, 5);
    world_traffic(w, 100);
    for (size_t i = 0; i < 3; i++)
        braid_cluster_leave(w->sites[i].node);
    assert_int_equal(site_publish(&w->sites[0], 8), BRAID_ERR_STATE);
    world_rest(w);
    const site *heir = must(world_start(w, "n0", 0));
    assert_true(world_rests_within(w, 100 * MS));
    assert_non_null(heir->stream);
    assert_false(site_figures(heir).has_founded);
    assert_int_equal(world_gaps(w), 0);
    world_free(w);
}

static void test_streams_come_back_when_a_newcomer_is_first_at_an_empty_store(BRAID_UNUSED void **state)
{
    world *w = world_of(8, 2, 20);
    for (size_t i = 0; i < 2; i++)
        network_cut_off(w->sites[i].port);
    network_wipe_store(&w->network);
    const site *newcomer = must(world_start(w, "new", 0));
    world_traffic(w, 200);
    world_run(w, SECOND);
    for (size_t i = 0; i < 2; i++)
        network_reconnect(w->sites[i].port);
    world_rest(w);
    world_traffic(w, 200);
    world_rest(w);
    assert_non_null(newcomer->stream);
    assert_true(site_figures(newcomer).has_founded);
    assert_non_null(w->sites[0].interests.items[0].handle);
    assert_int_equal(world_gaps(w), 2);
    world_check(w);
    world_free(w);
}

static void test_a_store_that_goes_back_in_time_is_reported_as_a_gap(BRAID_UNUSED void **state)
{
    world *w = world_of(9, 3, 50);
    const stored_value *view = must(network_get(&w->network, "view"));
    const size_t length = view->length;
    char *old = memcpy(block_of(length), view->bytes, length);
    declare(&w->sites[0], "later", "");
    world_run(w, 3 * SECOND);
    world_traffic(w, 200);
    network_put(&w->network, "view", old, length);
    free(old);
    world_rest(w);
    for (size_t i = 0; i < 3; i++) {
        assert_true(w->sites[i].gaps > 0);
        assert_int_equal(w->sites[i].streams, 2);
    }
    world_check(w);
    world_free(w);
}

static const site *join_sample(world *w, const char *path)
{
    braid_arena arena = {.memory = &w->memory};
    size_t length;
    const char *bytes = read_whole_file(&arena, path, &length);
    network_put(&w->network, "view", bytes, length);
    braid_arena_fini(&arena);
    const site *at = must(world_start(w, "new", 0));
    world_rest(w);
    return at;
}

static void test_the_sample_view_is_read_and_its_dead_members_are_evicted(BRAID_UNUSED void **state)
{
    world *w = world_new(10);
    const site *at = join_sample(w, BRAID_SOURCE_DIR "/tests/samples/view-1");
    braid_cluster_stream_figures figures;
    braid_cluster_measure_stream(at->node, 0, &figures);
    assert_string_equal(figures.declaration.text, readings.text);
    assert_int_equal(figures.declaration.attribute_count, AXES);
    assert_int_equal(site_figures(at).member_count, 1);
    world_free(w);
}

static void test_a_view_of_another_version_is_left_alone(BRAID_UNUSED void **state)
{
    world *w = world_new(11);
    char view[24] = "BRAIDCV\x02";
    const uint64_t checksum = braid_hash_bytes(braid_hash_bytes(0, view, 8), view + 16, 8);
    memcpy(view + 8, &checksum, sizeof checksum);
    const site *at = join_sample(w, scratch_file("view-2", view, sizeof view));
    assert_contains(((const braid_error *)must(braid_cluster_refusal(at->node)))->message, "another version");
    assert_memory_equal(network_get(&w->network, "view")->bytes, view, sizeof view);
    world_free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_name_that_a_running_node_has_is_refused),
        cmocka_unit_test(test_a_restarted_node_takes_its_name_back),
        cmocka_unit_test(test_two_nodes_with_one_identity_do_not_fight),
        cmocka_unit_test(test_a_bad_name_is_refused),
        cmocka_unit_test(test_of_two_declarations_that_differ_one_is_refused),
        cmocka_unit_test(test_a_stream_can_be_dropped_and_declared_again_under_traffic),
        cmocka_unit_test(test_declarations_past_the_limit_are_refused),
        cmocka_unit_test(test_streams_outlast_every_node),
        cmocka_unit_test(test_streams_come_back_when_a_newcomer_is_first_at_an_empty_store),
        cmocka_unit_test(test_a_store_that_goes_back_in_time_is_reported_as_a_gap),
        cmocka_unit_test(test_the_sample_view_is_read_and_its_dead_members_are_evicted),
        cmocka_unit_test(test_a_view_of_another_version_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
