// Figures, and why nothing is coming out. Runs under ThreadSanitizer.
#include "rig.h"

#define STREAM "CREATE STREAM %s (ts TIMESTAMP, v BIGINT, WATERMARK FOR ts AS ts)"

static void assert_waits(rig *r, const char *name, braid_wait_reason reason, const char *culprit)
{
    const braid_figures figures = figures_of(r, name);
    assert_int_equal(figures.waits_for, reason);
    assert_contains(figures.culprit, culprit);
    assert_contains(figures.waiting, culprit);
}

static void insert(rig *r, const char *stream, int second, int v)
{
    run(r, "INSERT INTO %s VALUES (to_timestamp(%d), %d)", stream, 1704067000 + second, v);
}

static void test_a_filter_waits_for_input_or_for_a_match(void **state)
{
    rig *r = *state;
    run(r, STREAM "; CREATE QUERY q AS SELECT v FROM s WHERE 100 / v < 5; CREATE QUERY after AS SELECT * FROM q", "s");
    assert_waits(r, "after", BRAID_WAITS_FOR_FIRST_INPUT, "s");
    insert(r, "s", 1, 1);
    assert_waits(r, "after", BRAID_WAITS_FOR_MATCH, "100 / v < 5");
    insert(r, "s", 2, 50);
    assert_waits(r, "after", BRAID_WAITS_FOR_NOTHING, "");
    pass_time(r, 5 * BRAID_SECOND_US);
    assert_waits(r, "after", BRAID_WAITS_FOR_MORE_INPUT, "s");
    insert(r, "s", 3, 0);
    assert_waits(r, "q", BRAID_WAITS_FOR_MATCH, "100 / v < 5");

    const braid_figures figures = figures_of(r, "q");
    assert_int_equal(figures.rows_in, 3);
    assert_int_equal(figures.rows_out, 1);
    assert_int_equal(figures.rejects, 1);
    assert_int_equal(figures.watermark_us, (1704067000 + 3) * BRAID_SECOND_US);
    assert_int_equal(figures.operators[0].rows_in, 3);
    assert_true(figures.memory_bytes && figures.core >= 0);
    assert_true(figures.latency_p50_ns && figures.latency_p50_ns <= figures.latency_p99_ns);
    assert_int_equal(figures_of(r, "s").rejects, 1);
}

static void test_a_window_waits_for_the_source_that_is_furthest_behind(void **state)
{
    rig *r = *state;
    run(r, STREAM ";" STREAM, "a", "b");
    run(r, "CREATE QUERY both AS SELECT * FROM a UNION ALL SELECT * FROM b;"
           "CREATE QUERY q AS SELECT count(*) FROM TUMBLE(both, ts, INTERVAL '1' HOUR) GROUP BY window_end");
    insert(r, "a", 5, 1);
    assert_waits(r, "q", BRAID_WAITS_FOR_WATERMARK, "b");
    assert_contains(figures_of(r, "q").waiting, "idle_timeout");
    insert(r, "b", 6, 1);
    assert_waits(r, "q", BRAID_WAITS_FOR_WATERMARK, "a");
}

static void test_a_join_waits_for_the_input_that_has_had_nothing(void **state)
{
    rig *r = *state;
    run(r, STREAM ";" STREAM, "a", "b");
    run(r, "CREATE QUERY q AS SELECT a.v FROM a [ROWS 5] JOIN b [ROWS 5] ON a.v = b.v");
    insert(r, "a", 1, 1);
    assert_waits(r, "q", BRAID_WAITS_FOR_FIRST_INPUT, "b");
    insert(r, "b", 1, 2);
    assert_waits(r, "q", BRAID_WAITS_FOR_MATCH, "a.v = b.v");
}

static braid_status read_all(braid_memory *memory, void *flow)
{
    braid_arena arena = {.memory = memory};
    braid_figures_list all;
    const braid_status status = braid_flow_read_figures(flow, &arena, &all);
    braid_arena_fini(&arena);
    return status;
}

static void test_reading_without_memory_fails_cleanly(void **state)
{
    rig *r = *state;
    run(r, STREAM, "s");
    for (int i = 0; i < 40; i++)
        run(r, "CREATE QUERY q%d AS SELECT v FROM s WHERE v > %d", i, i);
    fail_each_allocation(read_all, braid_runtime_flow(r->runtime));
    assert_waits(r, "q39", BRAID_WAITS_FOR_FIRST_INPUT, "s");
}

#define FORKED_QUERY "CREATE OR REPLACE QUERY %s WITH (parallel = 'always') AS SELECT v FROM s WHERE v + %d >= 0"
enum { PUSHED_ROWS = 3000 };

typedef struct {
    braid_flow *flow;
    braid_unit *source;
    size_t unit_count;
    _Atomic int pushing;
    _Atomic bool failed;
} crowd;

static void *push_rows(void *user)
{
    crowd *all = user;
    for (int64_t i = 0; i < PUSHED_ROWS; i++)
        all->failed |= braid_source_push(all->source, &(braid_value){.integer = i}, 1) != BRAID_OK;
    all->pushing--;
    return NULL;
}

static braid_status check_still(void *user)
{
    crowd *all = user;
    const uint64_t before = braid_unit_rows_out(all->source);
    sched_yield();
    return braid_unit_rows_out(all->source) == before ? BRAID_OK : BRAID_ERR_STATE;
}

static void *watch(void *user)
{
    crowd *all = user;
    braid_memory memory = {0};
    do {
        braid_arena arena = {.memory = &memory};
        braid_figures_list list;
        all->failed |= braid_flow_read_figures(all->flow, &arena, &list) != BRAID_OK || list.count != all->unit_count ||
                       braid_flow_hold(all->flow, check_still, all) != BRAID_OK;
        braid_arena_fini(&arena);
    } while (all->pushing);
    return NULL;
}

static void test_counts_stay_exact_among_pushers_swaps_barriers_and_readers(void **state BRAID_UNUSED)
{
    rig *r = rig_open((braid_runtime_options){.scheduler.cores = 2});

    braid_inlet inlet;
    pthread_t threads[3];
    run(r, "CREATE STREAM s (v BIGINT)");
    run(r, FORKED_QUERY, "p", 0);
    run(r, FORKED_QUERY, "q", 0);
    assert_ok(braid_inlet_open(r->runtime, "s", &inlet, &r->error), r->error);
    braid_figures_list units;
    assert_int_equal(braid_flow_read_figures(braid_runtime_flow(r->runtime), &r->arena, &units), BRAID_OK);
    crowd all = {braid_runtime_flow(r->runtime), inlet.source, units.count, 2, false};
    for (size_t i = 0; i < BRAID_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, i < 2 ? push_rows : watch, &all), 0);
    for (int i = 1; i <= 40; i++)
        run(r, FORKED_QUERY, i % 2 ? "p" : "q", i);
    for (size_t i = 0; i < BRAID_COUNT(threads); i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    braid_flow_flush(all.flow);
    assert_false(all.failed);
    assert_int_equal(figures_of(r, "p").rows_out, 2 * PUSHED_ROWS);
    assert_int_equal(figures_of(r, "q").rows_in, 2 * PUSHED_ROWS);
    assert_int_equal(braid_inlet_close(r->runtime, &inlet), BRAID_OK);
    rig_close(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_a_filter_waits_for_input_or_for_a_match),
        rig_test(test_a_window_waits_for_the_source_that_is_furthest_behind),
        rig_test(test_a_join_waits_for_the_input_that_has_had_nothing),
        rig_test(test_reading_without_memory_fails_cleanly),
        cmocka_unit_test(test_counts_stay_exact_among_pushers_swaps_barriers_and_readers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
