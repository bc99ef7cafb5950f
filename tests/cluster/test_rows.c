/// Rows between nodes: volume, balance, back-pressure, size, and each kind of fault by itself.
#include "world.h"

#include <math.h>
#include <stdlib.h>

static const braid_extent everything[AXES] = {{-INFINITY, INFINITY}, {-INFINITY, INFINITY}};

static void keep_up_traffic(world *w, int64_t duration_us)
{
    for (const int64_t end_us = w->network.now_us + duration_us; w->network.now_us < end_us;) {
        world_run(w, 40 * MS);
        world_traffic(w, 20);
    }
}

static world *busy_world(uint64_t seed)
{
    world *w = world_of(seed, 4, 30);
    keep_up_traffic(w, SECOND);
    return w;
}

static void finish_without_loss(world *w)
{
    world_rest(w);
    assert_int_equal(world_check(w), 0);
    assert_int_equal(world_gaps(w), 0);
    world_free(w);
}

/// The heaviest region's subscriptions over the mean.
static double imbalance(const site *at, uint64_t *matched)
{
    braid_cluster_stream_figures figures;
    braid_cluster_measure_stream(at->node, 0, &figures);
    uint64_t most = 0, all = 0;
    *matched = 0;
    for (size_t i = 0; i < braid_regions_count(figures.regions); i++) {
        most = BRAID_MAX(most, figures.loads[i].subscriptions);
        all += figures.loads[i].subscriptions;
        *matched += figures.loads[i].readings;
    }
    return (double)(most * braid_regions_count(figures.regions)) / (double)all;
}

/// BRAID_TEST_ROUNDS=50 makes it 10,000 subscriptions and a million rows.
static void test_rows_flow_while_load_evens_out_and_nodes_come_and_go(BRAID_UNUSED void **state)
{
    const size_t rows = rounds_of(20000);
    world *w = world_of(1, 5, rounds_of(1) > 1 ? 2000 : 300);
    const uint64_t first_epoch = site_figures(&w->sites[0]).epoch;
    for (size_t turn = 0; w->rows.count < rows; turn++) {
        if (turn == 700)
            must(world_start(w, "late", 0));
        if (turn == 1400)
            braid_cluster_leave(w->sites[2].node);
        world_traffic(w, rows / 2000);
    }
    world_run(w, 4 * SECOND);
    uint64_t matched;
    assert_true(imbalance(&w->sites[0], &matched) < 1.2);
    assert_int_equal(site_figures(&w->sites[2]).state, BRAID_CLUSTER_LEFT);
    assert_true(site_figures(&w->sites[0]).epoch > first_epoch + 3);
    finish_without_loss(w);
}

static void test_a_reading_is_matched_once_and_an_idle_cluster_only_renews_leases(BRAID_UNUSED void **state)
{
    world *w = busy_world(2);
    world_run(w, 5 * SECOND);
    uint64_t matched;
    (void)imbalance(&w->sites[3], &matched);
    assert_int_equal(matched, w->rows.count);

    w->network.message_count = w->network.write_count = 0;
    world_run(w, 10 * SECOND);
    assert_int_equal(w->network.message_count, 0);
    assert_int_equal(w->network.write_count, 4 * 20);
    finish_without_loss(w);
}

static void test_a_row_crosses_once_to_a_node_however_many_boxes_hold_it(BRAID_UNUSED void **state)
{
    enum { LENGTH = 100000 };
    world *w = world_of(3, 5, 0);
    for (size_t i = 0; i < 50; i++)
        assert_int_equal(site_subscribe_to(&w->sites[1], everything), BRAID_OK);
    world_run(w, 3 * SECOND);
    w->network.message_bytes = 0;
    assert_int_equal(site_publish(&w->sites[0], LENGTH), BRAID_OK);
    world_rest(w);
    assert_int_equal(w->sites[1].delivered, 1);
    assert_in_range(w->network.message_bytes, LENGTH, 2 * LENGTH + 2000);
    finish_without_loss(w);
}

static void test_the_longest_row_crosses_a_bus_that_drops_messages(BRAID_UNUSED void **state)
{
    world *w = world_of(4, 2, 0);
    assert_int_equal(site_subscribe_to(&w->sites[1], everything), BRAID_OK);
    world_rest(w);
    w->network.drops_in_1000 = 30;
    assert_int_equal(site_publish(&w->sites[0], BRAID_MAX_ROW_BYTES), BRAID_OK);
    assert_false(braid_cluster_has_room(w->sites[0].node));
    world_rest(w);
    assert_int_equal(w->sites[1].delivered, 1);
    assert_true(site_figures(&w->sites[0]).resends > 0);
    finish_without_loss(w);
}

static void test_a_held_home_makes_its_publishers_wait_and_nobody_else(BRAID_UNUSED void **state)
{
    world *w = world_of(5, 3, 0);
    site *publisher = &w->sites[0], *home = &w->sites[1];
    assert_int_equal(site_subscribe_to(home, everything), BRAID_OK);
    world_rest(w);
    braid_cluster_hold(home->node, true);
    for (size_t turn = 0; turn < 200; turn++) {
        for (size_t i = 0; i < 10 && braid_cluster_has_room(publisher->node); i++)
            assert_int_equal(site_publish(publisher, 4096), BRAID_OK);
        world_run(w, 100 * MS);
    }
    assert_in_range(w->rows.count, 1000, 1024);
    assert_in_range(home->delivered, 1, 16 * 10);
    assert_false(braid_cluster_has_passed(publisher->node, braid_cluster_mark(publisher->node)));

    site *other = &w->sites[2];
    assert_int_equal(site_subscribe_to(other, everything), BRAID_OK);
    const site *late = must(world_start(w, "late", 0));
    world_run(w, 100 * MS);
    assert_true(braid_cluster_has_passed(other->node, braid_cluster_mark(other->node)));
    assert_true(site_figures(late).is_settled);

    braid_cluster_hold(home->node, false);
    world_rest(w);
    assert_int_equal(home->delivered, w->rows.count);
    finish_without_loss(w);
}

static void test_a_restart_of_the_broker_loses_nothing_with_or_without_its_store(BRAID_UNUSED void **state)
{
    for (int loses_store = 0; loses_store < 2; loses_store++) {
        world *w = busy_world(6);
        world_run(w, 3 * SECOND);
        world_traffic(w, 100);
        for (size_t i = 0; i < w->site_count; i++)
            network_cut_off(w->sites[i].port);
        if (loses_store)
            network_wipe_store(&w->network);
        keep_up_traffic(w, 20 * SECOND);
        assert_false(braid_cluster_has_room(w->sites[0].node));
        for (size_t i = 0; i < w->site_count; i++) {
            network_reconnect(w->sites[i].port);
            keep_up_traffic(w, 300 * MS);
        }
        assert_true(world_rests_within(w, SECOND));
        finish_without_loss(w);
    }
}

static void test_a_death_loses_only_the_dead_nodes_rows_and_every_home_hears_of_it(BRAID_UNUSED void **state)
{
    world *w = busy_world(7);
    world_rest(w);
    site_kill(&w->sites[0]);
    keep_up_traffic(w, 5 * SECOND);
    assert_true(world_rests_within(w, 100 * MS));
    assert_int_equal(world_check(w), 0);
    for (size_t i = 1; i < w->site_count; i++)
        assert_int_equal(w->sites[i].gaps, 1);
    world_free(w);
}

static void test_rows_that_died_with_their_owner_are_counted(BRAID_UNUSED void **state)
{
    world *w = world_of(8, 3, 100);
    site *home = &w->sites[1];
    assert_int_equal(site_subscribe_to(home, everything), BRAID_OK);
    world_run(w, 3 * SECOND);
    for (size_t i = 0; i < 300; i++)
        assert_int_equal(site_publish(&w->sites[0], 8), BRAID_OK);
    home->port->deaf_to = w->sites[2].port;
    world_run(w, 100 * MS);
    site_kill(&w->sites[2]);
    world_rest(w);
    assert_true(home->counted_lost > 0);
    assert_int_equal(home->counted_lost, 300 - home->delivered);
    assert_int_equal(world_check(w), home->counted_lost);
    world_free(w);
}

static void test_a_node_paused_past_its_lease_comes_back_with_its_subscriptions(BRAID_UNUSED void **state)
{
    world *w = busy_world(9);
    site *sleeper = &w->sites[2];
    sleeper->paused_until_us = w->network.now_us + 8 * SECOND;
    keep_up_traffic(w, 7 * SECOND);
    assert_int_equal(site_figures(&w->sites[0]).member_count, 3);
    keep_up_traffic(w, SECOND);
    assert_true(world_rests_within(w, SECOND));
    assert_int_equal(site_figures(&w->sites[0]).member_count, 4);
    assert_int_equal(sleeper->gaps, 1);
    assert_int_equal(w->sites[0].gaps, 2);

    const size_t lost = world_check(w), delivered = sleeper->delivered;
    keep_up_traffic(w, SECOND);
    world_rest(w);
    assert_true(lost > 0 && sleeper->delivered > delivered);
    assert_int_equal(world_check(w), lost);
    world_free(w);
}

static void test_a_pause_within_the_lease_loses_nothing(BRAID_UNUSED void **state)
{
    world *w = busy_world(10);
    w->sites[2].paused_until_us = w->network.now_us + 2500 * MS;
    keep_up_traffic(w, 6 * SECOND);
    finish_without_loss(w);
}

static void test_a_box_that_comes_before_its_stream_waits_for_it(BRAID_UNUSED void **state)
{
    world *w = world_new(12);
    site *laggard = must(world_start(w, "a", 0));
    world_rest(w);
    site *home = must(world_start(w, "b", 0));
    world_rest(w);
    laggard->port->watch_lag_us = 200 * MS;
    assert_int_equal(braid_cluster_declare(home->node, &readings, home, NULL), BRAID_OK);
    home->wake_us = 0;
    world_run(w, 50 * MS);
    assert_null(laggard->stream);
    assert_int_equal(site_subscribe_to(home, everything), BRAID_OK);
    world_rest(w);
    world_traffic(w, 100);
    world_rest(w);
    assert_int_equal(home->delivered, 100);
    finish_without_loss(w);
}

static void test_garbage_costs_only_itself(BRAID_UNUSED void **state)
{
    world *w = busy_world(11);
    world_run(w, 3 * SECOND);
    for (size_t turn = 0; turn < 200; turn++) {
        const stored_value *view = must(network_get(&w->network, "view"));
        const size_t length = turn % 2 ? view->length : random_below(&w->seed, view->length + 1);
        unsigned char *bytes = memcpy(block_of(length), view->bytes, length);
        bytes[random_below(&w->seed, length + !length)] ^= (unsigned char)(1 + random_below(&w->seed, 100));
        network_inject(w->sites[turn % 4].port, bytes, length);
        network_put(&w->network, (const char *[]){"view", "lease.0", "other"}[turn % 3], bytes, length);
        free(bytes);
        keep_up_traffic(w, MS);
    }
    assert_true(site_figures(&w->sites[0]).ignored >= 240);
    finish_without_loss(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_flow_while_load_evens_out_and_nodes_come_and_go),
        cmocka_unit_test(test_a_reading_is_matched_once_and_an_idle_cluster_only_renews_leases),
        cmocka_unit_test(test_a_row_crosses_once_to_a_node_however_many_boxes_hold_it),
        cmocka_unit_test(test_the_longest_row_crosses_a_bus_that_drops_messages),
        cmocka_unit_test(test_a_held_home_makes_its_publishers_wait_and_nobody_else),
        cmocka_unit_test(test_a_restart_of_the_broker_loses_nothing_with_or_without_its_store),
        cmocka_unit_test(test_a_death_loses_only_the_dead_nodes_rows_and_every_home_hears_of_it),
        cmocka_unit_test(test_rows_that_died_with_their_owner_are_counted),
        cmocka_unit_test(test_a_node_paused_past_its_lease_comes_back_with_its_subscriptions),
        cmocka_unit_test(test_a_pause_within_the_lease_loses_nothing),
        cmocka_unit_test(test_a_box_that_comes_before_its_stream_waits_for_it),
        cmocka_unit_test(test_garbage_costs_only_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
