// Every kind of state, stopped or crashed at seeded points, gives the bytes of an undisturbed run.
// Runs under ThreadSanitizer.
#include "restarts.h"

#include <stdlib.h>
#include <time.h>

enum { ROWS = 150, SPAN_US = 400 * 1000 };

// NOLINTBEGIN(bugprone-suspicious-missing-comma): the long queries take two lines.
static const char *const queries[] = {
    "SELECT _row, _time, k, v FROM a",
    "SELECT window_end, k, count(*) AS n, avg(v) AS mean, median(v) AS middle, count(DISTINCT v) AS kinds, first(v) AS "
    "f, stddev_pop(v) AS s FROM TUMBLE(a, ts, INTERVAL '5' SECOND) GROUP BY window_end, k",
    "SELECT window_end, max(v) AS top FROM HOP(a, ts, INTERVAL '2' SECOND, INTERVAL '6' SECOND) GROUP BY window_end",
    "SELECT window_start, window_end, k, sum(v) AS total FROM SESSION(a PARTITION BY k, ts, INTERVAL '2' SECOND) GROUP "
    "BY "
    "window_start, window_end, k",
    "SELECT ts, lag(v) OVER (PARTITION BY k ORDER BY ts) AS earlier, held(v > 3) OVER (PARTITION BY k ORDER BY ts) AS "
    "h FROM a",
    "SELECT ts, sum(v) OVER (ORDER BY ts RANGE BETWEEN INTERVAL '3' SECOND PRECEDING AND CURRENT ROW) AS recent FROM a",
    "SELECT window_end, k, row_number() OVER (PARTITION BY window_end ORDER BY n DESC, k) AS place FROM (SELECT "
    "window_end, "
    "k, count(*) AS n FROM TUMBLE(a, ts, INTERVAL '5' SECOND) GROUP BY window_end, k) w",
    "SELECT k, count(*) AS n FROM a GROUP BY k EMIT CHANGES",
    "SELECT a.ts, a.v, b.v AS w FROM a FULL JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '1' SECOND AND a.ts",
    "SELECT a.v, b.v AS w FROM a [RANGE 2 SECONDS] JOIN b [RANGE 3 SECONDS] ON a.k = b.k",
    "SELECT a.v, b.v AS w FROM a [ROWS 3] JOIN b [PARTITION BY k ROWS 1] ON a.k = b.k",
    "SELECT a.v, l.v AS w, n.name FROM a LEFT JOIN latest l ON l.k = a.k LEFT JOIN names n ON n.k = a.k",
    "SELECT v FROM a UNION ALL SELECT v FROM b LIMIT 100",
    "SELECT _source, v FROM ?s METADATA { SELECT ?s WHERE { VALUES (?n) { SELECT v % 2 AS n FROM b } ?s <urn:n> ?n } }",
    "SELECT source, line, reason FROM braid_rejects WHERE source = 'a'",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static void set_up(gateway *g)
{
    rig *engine = g->engine;
    braid_buffer sql = {.memory = &engine->memory};
    for (int name = 'a'; name <= 'b'; name++)
        braid_buffer_print(
            &sql,
            "CREATE STREAM %c (ts TIMESTAMP, k TEXT, v BIGINT, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) "
            "WITH (durable = true);",
            name);
    braid_buffer_add_string(&sql, "SPARQL { INSERT DATA { stream:a <urn:n> 0 . stream:b <urn:n> 1 } };"
                                  "CREATE TABLE latest (k TEXT PRIMARY KEY, v BIGINT) FROM b;"
                                  "CREATE TABLE names (k TEXT PRIMARY KEY, name TEXT);");
    for (size_t i = 0; i < BRAID_COUNT(queries); i++)
        braid_buffer_print(&sql, "CREATE QUERY q%zu AS %s; CREATE SINK s%zu FROM q%zu WITH (path = '%s.%zu.csv');", i,
                           queries[i], i, i, scratch_path(g->name), i);
    run(engine, "%s", braid_buffer_string(&sql));
    braid_buffer_fini(&sql);
}

static void add_row(gateway *g, size_t i, uint64_t *seed)
{
    const int64_t ts_us = START_US + (int64_t)i * SPAN_US - (int64_t)random_below(seed, (size_t)5 * SPAN_US);
    const char key = (char)('p' + random_below(seed, 3));
    const size_t choice = random_below(seed, 20);
    const braid_value row[] = {braid_integer(ts_us), braid_bytes(&key, 1),
                               braid_integer((int64_t)random_below(seed, 9))};
    g->engine->steady_us += SPAN_US;
    if (choice == 0)
        run(g->engine, "INSERT INTO names VALUES ('%c', 'name %zu')", key, i);
    else
        gateway_push(g, choice % 3 ? "a" : "b", row);
}

// `disturbance` seeds the stops, and is 0 for none.
static void play(const char *name, uint64_t seed, uint64_t disturbance, size_t cores)
{
    gateway g = {.cores = cores};
    gateway_open(&g, name);
    set_up(&g);
    for (size_t i = 0; i < ROWS; i++) {
        const size_t choice = disturbance ? random_below(&disturbance, 36) : SIZE_MAX;
        if (choice == 0)
            gateway_restart(&g);
        else if (choice <= 2)
            gateway_crash(&g);
        else if (choice <= 4)
            run(g.engine, "CHECKPOINT");
        add_row(&g, i, &seed);
    }
    assert_string_equal(gateway_told(&g), "");
    gateway_close(&g);
}

static void assert_same_files(braid_arena *arena, const char *first, const char *second)
{
    for (size_t i = 0; i < BRAID_COUNT(queries); i++) {
        const char *expected =
            read_whole_file(arena, scratch_path(braid_arena_print(arena, "%s.%zu.csv", first, i)), NULL);
        const char *got = read_whole_file(arena, scratch_path(braid_arena_print(arena, "%s.%zu.csv", second, i)), NULL);
        assert_true(strchr(expected, '\n') < strrchr(expected, '\n'));
        if (strcmp(expected, got) != 0)
            stop_test("%s: %s\nexpected:\n%s\ngot:\n%s", second, queries[i], expected, got);
    }
}

static void test_restarts_do_not_show_in_the_output(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    for (uint64_t round = 1; round <= rounds_of(2); round++) {
        const char *calm = braid_arena_print(&arena, "calm%u", (unsigned)round);
        const char *rough = braid_arena_print(&arena, "rough%u", (unsigned)round);
        play(calm, round, 0, 1);
        play(rough, round, round + 100, 1 + round % 2);
        assert_same_files(&arena, calm, rough);
    }
    braid_arena_fini(&arena);
}

static void test_the_keeper_saves_beside_a_writer(BRAID_UNUSED void **state)
{
    gateway g = {0};
    int64_t count = 0;
    gateway_open(&g, "keeper");
    run(g.engine, "SET checkpoint_interval = '1 millisecond'; CREATE STREAM s (n BIGINT) WITH (durable = true);"
                  "CREATE QUERY total AS SELECT count(*) AS n FROM s EMIT CHANGES; CREATE TABLE t FROM total");
    while (braid_runtime_checkpoint_report(g.engine->runtime).count < 6)
        gateway_push(&g, "s", &(braid_value){.integer = ++count});
    gateway_restart(&g);
    assert_int_equal(strtol(run(g.engine, "SELECT max(n) FROM t"), NULL, 10), count);
    gateway_close(&g);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_restarts_do_not_show_in_the_output),
        cmocka_unit_test(test_the_keeper_saves_beside_a_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
