/// Random runs against a match of every row with every box.
#include "world.h"

#include <stdlib.h>

static size_t count_open(const world *w)
{
    size_t count = 0;
    for (size_t i = 0; i < w->site_count; i++)
        count += site_is_open(&w->sites[i]);
    return count;
}

static site *any_site(world *w)
{
    return &w->sites[random_below(&w->seed, w->site_count)];
}

static void change_interests(world *w, site *at)
{
    for (size_t left = random_below(&w->seed, 40); left; left--)
        if (at->interests.count && random_below(&w->seed, 3) == 0)
            site_unsubscribe(at, random_below(&w->seed, at->interests.count));
        else
            assert_int_equal(site_subscribe(at), BRAID_OK);
}

static void change_gracefully(world *w)
{
    site *at = any_site(w);
    const size_t choice = random_below(&w->seed, 8);
    if (choice == 0 && w->site_count < 10)
        must(world_start(w, text_of("n%zu", w->site_count), 0));
    if (!site_is_open(at))
        return;
    if (choice == 1 && count_open(w) > 2)
        braid_cluster_leave(at->node);
    else if (choice == 2)
        braid_cluster_hold(at->node, true);
    else
        change_interests(w, at);
    at->wake_us = 0;
}

static void heal(world *w)
{
    for (site *at = w->sites; at < w->sites + w->site_count; at++) {
        if (at->node)
            braid_cluster_hold(at->node, false);
        if (at->port->is_cut_off)
            network_reconnect(at->port);
        at->wake_us = 0;
    }
}

static void restart_broker(world *w, bool loses_store)
{
    for (size_t i = 0; i < w->site_count; i++)
        network_cut_off(w->sites[i].port);
    if (loses_store)
        network_wipe_store(&w->network);
}

static void copy_view(world *w, braid_buffer *copy)
{
    const stored_value *view = network_get(&w->network, "view");
    if (!view)
        return;
    copy->length = 0;
    braid_buffer_add(copy, view->bytes, view->length);
}

static void strike(world *w, const braid_buffer *old_view)
{
    site *at = any_site(w);
    const size_t choice = random_below(&w->seed, 7);
    if (choice == 6)
        network_put(&w->network, "view", old_view->bytes, old_view->length);
    else if (choice < 2)
        restart_broker(w, choice == 0);
    else if (choice == 2)
        network_cut_off(at->port);
    else if (choice == 3)
        at->paused_until_us = w->network.now_us + (int64_t)random_below(&w->seed, (size_t)7 * SECOND);
    else if (site_is_open(at) && count_open(w) > 1)
        site_kill(at);
    if (choice == 5 && !at->node && w->site_count < 16)
        must(world_start(w, at->name, 0));
}

/// Bursts of rows for a stretch of time, most of it quiet.
static void flow(world *w, int64_t most_us)
{
    for (size_t bursts = 1 + random_below(&w->seed, 3); bursts; bursts--) {
        world_run(w, random_below(&w->seed, 2) ? (int64_t)random_below(&w->seed, (size_t)most_us / 3) : 0);
        for (size_t left = random_below(&w->seed, 8); left; left--)
            world_traffic(w, 10);
    }
}

static world *rough_world(uint64_t seed)
{
    world *w = world_of(seed, 2 + seed % 4, 15);
    w->network.most_delay_us = (int64_t[]){100, 2 * MS, 20 * MS}[seed % 3];
    w->network.stall_us = seed % 7 < 3 ? 50 * MS : 0;
    w->network.drops_in_1000 = (size_t[]){0, 0, 10, 50, 100}[seed % 5];
    return w;
}

static void test_graceful_changes_lose_nothing_and_report_no_gap(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= rounds_of(15); seed++) {
        world *w = rough_world(seed);
        for (size_t turn = 0; turn < 40; turn++) {
            change_gracefully(w);
            flow(w, 600 * MS);
            if (turn % 2)
                heal(w);
        }
        w->network.drops_in_1000 = 0;
        world_rest(w);
        assert_int_equal(world_check(w), 0);
        assert_int_equal(world_gaps(w), 0);
        assert_true(w->sites[0].delivered + w->sites[1].delivered > 0);
        world_free(w);
    }
}

/// Rows never stop here, and single lanes stall for many round trips, so a hand-over that skips a wait shows.
static void test_a_hand_over_waits_for_the_slowest_lane(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= rounds_of(12); seed++) {
        world *w = world_of(seed, 3, 15);
        w->network.stall_us = 30 * MS;
        for (size_t turn = 0; turn < 8; turn++) {
            site *at = any_site(w);
            if (turn % 2 && site_is_open(at) && count_open(w) > 2)
                braid_cluster_leave(at->node);
            else
                must(world_start(w, text_of("n%zu", w->site_count), 0));
            for (size_t left = 120; left; left--)
                world_traffic(w, 6);
        }
        world_rest(w);
        assert_int_equal(world_check(w) + world_gaps(w), 0);
        world_free(w);
    }
}

static void test_faults_double_nothing_and_hide_no_loss(BRAID_UNUSED void **state)
{
    size_t excused = 0;
    for (uint64_t seed = 1; seed <= rounds_of(30); seed++) {
        world *w = rough_world(seed);
        int64_t resumed_us = 0;
        braid_buffer old_view = {.memory = &w->memory};
        copy_view(w, &old_view);
        for (size_t turn = 0; turn < 20; turn++) {
            change_gracefully(w);
            flow(w, 30 * MS);
            if (random_below(&w->seed, 2))
                strike(w, &old_view);
            if (turn % 2)
                copy_view(w, &old_view);
            flow(w, turn % 3 ? 30 * MS : 9 * SECOND);
            if (random_below(&w->seed, 2))
                heal(w);
        }
        braid_buffer_fini(&old_view);
        heal(w);
        for (size_t i = 0; i < w->site_count; i++)
            resumed_us = BRAID_MAX(resumed_us, w->sites[i].paused_until_us);
        world_run(w, resumed_us - w->network.now_us);
        w->network.drops_in_1000 = 0;
        world_rest(w);
        const size_t lost = world_check(w), gaps = world_gaps(w);
        flow(w, SECOND);
        world_rest(w);
        assert_int_equal(world_check(w), lost);
        assert_int_equal(world_gaps(w), gaps);
        excused += lost;
        world_free(w);
    }
    assert_true(excused > 0);
}

static braid_status live_a_life(world *w)
{
    for (size_t i = 0; i < 2; i++)
        if (!world_start(w, i ? "b" : "a", 0))
            return BRAID_ERR_NO_MEMORY;
    site *a = &w->sites[0], *b = &w->sites[1];
    BRAID_TRY(braid_cluster_declare(a->node, &readings, a, NULL));
    while (!a->accepted || !b->stream)
        if (!world_rests_within(w, 1200 * MS) || w->network.now_us > 2 * SECOND)
            return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < 4; i++)
        BRAID_TRY(site_subscribe_to(&w->sites[i % 2], (braid_extent[]){{200 * (double)i, 999}, {0, 999}}));
    if (!world_rests_within(w, 1200 * MS))
        return BRAID_ERR_NO_MEMORY;
    world_traffic(w, 20);
    world_run(w, SECOND);
    world_traffic(w, 20);
    braid_cluster_leave(b->node);
    if (!world_rests_within(w, 1200 * MS))
        return BRAID_ERR_NO_MEMORY;
    world_check(w);
    return BRAID_OK;
}

static braid_status attempt_a_life(braid_memory *memory, void *user)
{
    world *w = world_new(5);
    w->node_memory = memory;
    const braid_status status = live_a_life(w);
    *(size_t *)user += status == BRAID_OK;
    world_free(w);
    return status;
}

static void test_a_node_recovers_from_any_failed_allocation(BRAID_UNUSED void **state)
{
    size_t recoveries = 0;
    fail_each_allocation(attempt_a_life, &recoveries);
    assert_true(recoveries > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_graceful_changes_lose_nothing_and_report_no_gap),
        cmocka_unit_test(test_a_hand_over_waits_for_the_slowest_lane),
        cmocka_unit_test(test_faults_double_nothing_and_hide_no_loss),
        cmocka_unit_test(test_a_node_recovers_from_any_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
