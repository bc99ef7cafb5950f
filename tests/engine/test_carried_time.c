// The time of a query that does not select it.
#include "rig.h"

#define COLUMNS "(ts TIMESTAMP, k BIGINT, v BIGINT, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)"
#define STREAMS "CREATE STREAM s " COLUMNS "; CREATE STREAM u " COLUMNS ";"
#define SUMS(window) "SELECT window_end, sum(v), first(v) FROM " window " GROUP BY window_end"

static void feed(rig *r, int first, int end)
{
    for (int i = first; i < end; i++)
        run(r, "INSERT INTO %s VALUES (to_timestamp(%d), %d, %d)", i % 3 ? "s" : "u", 1704067000 + (i ^ 1) + i / 10 * 5,
            i % 2, i);
}

static rig *open_reader(const char *columns, const char *select)
{
    rig *r = rig_open((braid_runtime_options){0});
    run(r, STREAMS "CREATE QUERY q AS SELECT %s FROM s WHERE v <> 4; CREATE QUERY p AS SELECT %s FROM u;", columns,
        columns);
    run(r, "CREATE QUERY reader AS %s", select);
    listen_to(r, "reader");
    return r;
}

static void test_it_gives_the_rows_that_the_selected_time_gives(BRAID_UNUSED void **state)
{
    static const char *const selects[] = {
        SUMS("TUMBLE(q, ts, INTERVAL '4s')"),
        SUMS("HOP(q, TS, INTERVAL '2s', INTERVAL '6s')"),
        SUMS("SESSION(q, ts, INTERVAL '3s')"),
        "SELECT q.window_start, ts, v FROM SESSION(q PARTITION BY k, ts, INTERVAL '3s')",
        SUMS("TUMBLE((SELECT * FROM q UNION ALL SELECT * FROM p), ts, INTERVAL '4s')"),
        "WITH w AS (SELECT * FROM q) " SUMS("TUMBLE(w, ts, INTERVAL '4s')"),
        "SELECT ts, v, 1 + lag(v) OVER (PARTITION BY k ORDER BY ts) FROM q",
        "SELECT sum(v) OVER w FROM q x WINDOW w AS (ORDER BY x.ts RANGE INTERVAL '3s' PRECEDING)",
        "SELECT q.v, p.v FROM q LEFT JOIN p ON p.ts BETWEEN q.ts AND q.ts + INTERVAL '1s'",
        "SELECT a.v, b.v, u.v FROM q a, u, p b WHERE a.ts = u.ts + INTERVAL '1s' AND b.ts = u.ts",
        "SELECT q.v, p.v FROM q [RANGE 2 SECONDS] JOIN p [RANGE 2 SECONDS] ON q.k = p.k",
        "SELECT * FROM SUMMARIZE(q, series => k, value => v, step => INTERVAL '2s', points => 2, every => 1)",
    };
    for (size_t i = 0; i < BRAID_COUNT(selects); i++) {
        rig *with = open_reader("k, v, ts", selects[i]), *without = open_reader("k, v", selects[i]);
        feed(with, 0, 30);
        feed(without, 0, 30);
        assert_heard_alike(without, with, "reader: ");
        rig_close(with);
        rig_close(without);
    }
}

static void test_its_name_is_that_of_the_last_column_that_held_it(void **state)
{
    rig *r = *state;
    run(r, STREAMS
        "CREATE STREAM bare (v BIGINT);"
        "CREATE QUERY renamed AS SELECT v FROM (SELECT ts AS seen, v FROM s);"
        "CREATE QUERY fours AS SELECT sum(v) AS v FROM TUMBLE(renamed, seen, INTERVAL '4s') GROUP BY window_end");
    run(r, "CREATE QUERY eights AS " SUMS("TUMBLE(fours, window_time, INTERVAL '8s')"));
    run(r, "CREATE QUERY arrivals AS SELECT * FROM TUMBLE((SELECT v FROM bare), _time, INTERVAL '4s')");
    listen_to(r, "eights");
    listen_to(r, "arrivals");
    feed(r, 0, 12);
    pass_time(r, 5 * BRAID_SECOND_US);
    run(r, "INSERT INTO bare VALUES (7)");
    assert_string_equal(heard(r), "eights: -192,19,3\narrivals: 7,4,8,7\n");
}

static void test_a_window_keeps_its_state_when_the_time_is_no_longer_selected(void **state)
{
    static const char query[] = "CREATE OR REPLACE QUERY q AS " SUMS("TUMBLE((SELECT %s FROM s), ts, INTERVAL '8s')");
    rig *r = *state;
    run(r, STREAMS);
    run(r, query, "ts, v");
    listen_to(r, "q");
    feed(r, 0, 5);
    assert_string_equal(run(r, query, "v"), "");
    feed(r, 5, 12);
    assert_string_equal(heard(r), "q: -192,19,1\n");
}

static void test_elsewhere_it_is_no_column_and_a_refusal_names_it(void **state)
{
    rig *r = *state;
    run(r, STREAMS "CREATE QUERY q AS SELECT k, v FROM s; CREATE QUERY by_alias AS SELECT v / 2 AS ts, count(*) FROM q "
                   "GROUP BY ts EMIT CHANGES");
    assert_contains(refusal(r, BRAID_ERR_NOT_FOUND, "CREATE QUERY x AS SELECT ts FROM q"), "no column \"ts\"");
    refusal(r, BRAID_ERR_NOT_FOUND, "CREATE QUERY x AS SELECT 1 FROM q a JOIN q b ON ts IS NULL");
    assert_contains(r->error.hint, "written a.ts in ON");
    refusal(r, BRAID_ERR_NOT_FOUND, "CREATE QUERY x AS " SUMS("TUMBLE(q, at, INTERVAL '4s')"));
    assert_contains(r->error.hint, "The time of these rows is ts, which can be used here");
    refusal(r, BRAID_ERR_INVALID,
            "CREATE QUERY x AS " SUMS("TUMBLE((SELECT to_timestamp(v) AS at, v FROM s), at, INTERVAL '4s')"));
    assert_contains(r->error.hint, "Use \"ts\", which follows the WATERMARK");
    assert_contains(refusal(r, BRAID_ERR_NOT_FOUND,
                            SUMS("TUMBLE((SELECT max(v) AS v FROM (SELECT * FROM s LIMIT 9)), ts, INTERVAL '4s')")),
                    "no column \"ts\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_it_gives_the_rows_that_the_selected_time_gives),
        rig_test(test_its_name_is_that_of_the_last_column_that_held_it),
        rig_test(test_a_window_keeps_its_state_when_the_time_is_no_longer_selected),
        rig_test(test_elsewhere_it_is_no_column_and_a_refusal_names_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
