// What each statement does to a running engine, and that a refused one does nothing.
#include "rig.h"

#define STREAM "CREATE STREAM s (n BIGINT, k BIGINT, ts AS to_timestamp(1704067200 + n), WATERMARK FOR ts AS ts);"
#define WINDOWS " FROM TUMBLE(s, ts, INTERVAL '10s') "

static int set_up(void **state)
{
    rig *r = *state = rig_open((braid_runtime_options){0});
    r->wall_offset_us += BRAID_DAY_US;
    run(r, STREAM);
    return 0;
}

#define stream_test(test) cmocka_unit_test_setup_teardown(test, set_up, rig_tear_down)

static const char *turtle_of(rig *r)
{
    braid_buffer text = {.memory = &r->memory};
    braid_runtime_describe_plans(r->runtime, BRAID_PLANS_TURTLE, &text);
    const char *copy = must(braid_arena_string(&r->arena, text.bytes, text.length));
    braid_buffer_fini(&text);
    return copy;
}

static void test_a_replaced_query_keeps_its_state_exactly_when_that_still_fits(void **state)
{
    rig *r = *state;
    run(r, "CREATE QUERY w AS SELECT sum(k) AS total" WINDOWS "GROUP BY window_end");
    listen_to(r, "w");
    assert_string_equal(run(r, "INSERT INTO s VALUES (1, 1), (2, 2);"
                               "CREATE OR REPLACE QUERY w AS SELECT sum(k) * 10 AS total" WINDOWS
                               "WHERE k <> 4 GROUP BY window_end;"
                               "INSERT INTO s VALUES (3, 4), (4, 8), (11, 16)"),
                        "");
    assert_string_equal(heard(r), "w: 110\n");
    assert_contains(run(r, "CREATE OR REPLACE QUERY w AS SELECT max(k) AS total" WINDOWS "GROUP BY window_end;"
                           "INSERT INTO s VALUES (12, 3), (20, 0)"),
                    "! state of \"w\" was reset");
    assert_string_equal(heard(r), "w: 3\n");
}

static void test_joins_tables_and_windows_downstream_keep_their_state(void **state)
{
    rig *r = *state;
    run(r, "CREATE QUERY f AS SELECT * FROM s WHERE k > 0; CREATE TABLE t (k BIGINT PRIMARY KEY, n BIGINT) FROM f;"
           "CREATE QUERY j AS SELECT a.n, b.n AS m FROM f [ROWS 5] a JOIN s [ROWS 5] b ON a.k = b.k AND a.n < b.n;"
           "CREATE QUERY l AS SELECT t.n FROM s JOIN t ON t.k = s.k - 1;"
           "CREATE QUERY w AS SELECT count(*) AS c FROM TUMBLE(f, ts, INTERVAL '10s') GROUP BY window_end;"
           "INSERT INTO s VALUES (1, 1)");
    listen_to(r, "j");
    listen_to(r, "l");
    listen_to(r, "w");
    assert_string_equal(run(r, "CREATE OR REPLACE QUERY f AS SELECT * FROM s WHERE k > 1;"
                               "CREATE OR REPLACE QUERY j WITH (join_strategy = 'trees') AS SELECT a.n, b.n AS m"
                               "  FROM f [ROWS 5] a JOIN s [ROWS 5] b ON a.k = b.k AND a.n < b.n;"
                               "INSERT INTO s VALUES (2, 1), (3, 2), (10, 9)"),
                        "");
    assert_string_equal(heard(r), "j: 1,2\nl: 1\nw: 2\n");
}

static void test_a_refused_replacement_changes_nothing(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT n, k FROM b", "cycle"},
        {"SELECT n, k FROM a", "cycle"},
        {"SELECT s.n, s.k FROM s JOIN t ON t.k = s.k", "cycle"},
        {"SELECT k FROM s", "would break"},
        {"SELECT n * 1.5 AS n, k FROM s", "from BIGINT to DOUBLE"},
    };
    rig *r = *state;
    run(r, "CREATE QUERY a AS SELECT n, k FROM s; CREATE QUERY b AS SELECT n, k FROM a;"
           "CREATE TABLE t (k BIGINT PRIMARY KEY) FROM b");
    listen_to(r, "b");
    const char *before = turtle_of(r);
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const braid_status status = i == 3 ? BRAID_ERR_NOT_FOUND : BRAID_ERR_INVALID;
        assert_contains(refusal(r, status, "CREATE OR REPLACE QUERY a AS %s", cases[i][0]), cases[i][1]);
        assert_string_equal(turtle_of(r), before);
        run(r, "INSERT INTO s VALUES (1, 2)");
        assert_string_equal(heard(r), "b: 1,2\n");
    }
}

static void test_a_query_can_come_to_read_a_younger_one(void **state)
{
    rig *r = *state;
    run(r, "CREATE QUERY a AS SELECT k FROM s; CREATE QUERY b AS SELECT k + 1 AS k FROM s");
    listen_to(r, "a");
    run(r, "CREATE OR REPLACE QUERY a AS SELECT k FROM s UNION ALL SELECT k FROM b;"
           "INSERT INTO s VALUES (1, 10), (2, 20)");
    assert_string_equal(heard(r), "a: 10\na: 11\na: 20\na: 21\n");
}

static void test_only_what_is_unused_can_be_dropped(void **state)
{
    rig *r = *state;
    braid_inlet inlet;
    const char *before = turtle_of(r);
    run(r, "CREATE STREAM u (v BIGINT); CREATE QUERY q AS SELECT v FROM u");
    braid_outlet *outlet = listen_to(r, "q");
    assert_ok(braid_inlet_open(r->runtime, "U", &inlet, &r->error), r->error);
    assert_contains(refusal(r, BRAID_ERR_INVALID, "DROP STREAM u"), "is read by the query \"q\"");
    assert_contains(refusal(r, BRAID_ERR_INVALID, "DROP QUERY q"), "open subscription");
    assert_int_equal(braid_outlet_close(r->runtime, outlet), BRAID_OK);
    assert_contains(refusal(r, BRAID_ERR_INVALID, "DROP QUERY q; DROP STREAM u"), "open writer");
    assert_int_equal(braid_inlet_close(r->runtime, &inlet), BRAID_OK);
    assert_string_equal(run(r, "DROP STREAM u; DROP STREAM IF EXISTS u; SHOW STREAMS; SHOW QUERIES"), "s,running,0,\n");
    assert_string_equal(turtle_of(r), before);
}

static void test_refusals_name_their_cause_and_place(void **state)
{
    static const struct {
        braid_status status;
        const char *sql, *cause;
    } cases[] = {
        {BRAID_ERR_INVALID, "CREATE TABLE S (k BIGINT)", "there is a stream \"s\" already"},
        {BRAID_ERR_INVALID, "CREATE STREAM braid_mine (k BIGINT)", "braid_"},
        {BRAID_ERR_INVALID, "DROP STREAM braid_rejects", "braid_"},
        {BRAID_ERR_INVALID, "DROP TABLE s", "is a stream, not a table"},
        {BRAID_ERR_NOT_FOUND, "DROP SINK o", "there is no sink"},
        {BRAID_ERR_NOT_FOUND, "CREATE STREAM u (k BIGINT) WITH (pth = 'x')", "no option \"pth\""},
        {BRAID_ERR_INVALID, "CREATE STREAM u (k BIGINT) WITH (speed = 1)", "for reading a file"},
        {BRAID_ERR_INVALID, "CREATE STREAM u (ts TIMESTAMP) WITH (idle_timeout = '1s')", "has none"},
        {BRAID_ERR_INVALID, "CREATE STREAM u (k BIGINT) WITH (idle_timeout = 'soon')", "\"soon\""},
        {BRAID_ERR_INVALID, "CREATE SINK o FROM s", "has no path"},
        {BRAID_ERR_INVALID, "INSERT INTO s VALUES (1)", "takes 2"},
        {BRAID_ERR_SYNTAX, "INSERT INTO s VALUES (1, 2), (1, 2, 3)", "values"},
        {BRAID_ERR_SYNTAX, "INSERT INTO s (n) VALUES (1, 2)", "values"},
        {BRAID_ERR_SYNTAX, "INSERT INTO s (n, n) VALUES (1, 2)", "twice"},
        {BRAID_ERR_INVALID, "INSERT INTO s VALUES (1, 2), (3, 1 / 0)", "division by zero"},
        {BRAID_ERR_INVALID, "INSERT INTO braid_rejects (line) VALUES (1)", "cannot be added"},
        {BRAID_ERR_INVALID, "DELETE FROM s", "only from a table"},
        {BRAID_ERR_INVALID, "SELECT * FROM s", "never return"},
        {BRAID_ERR_INVALID, "CREATE QUERY q AS SELECT k, count(*) FROM s GROUP BY k", "live"},
        {BRAID_ERR_INVALID, "EXPLAIN s", "only a query"},
        {BRAID_ERR_NOT_FOUND, "DESCRIBE ss", "\"ss\""},
        {BRAID_ERR_INVALID, "SET parallel = 'often'", "often"},
        {BRAID_ERR_NOT_FOUND, "SET paralel = 'never'", "paralel"},
    };
    rig *r = *state;
    const char *before = turtle_of(r);
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        assert_contains(refusal(r, cases[i].status, "\n%s; INSERT INTO s VALUES (1, 1)", cases[i].sql), cases[i].cause);
        assert_int_equal(r->error.line, 2);
    }
    assert_string_equal(turtle_of(r), before);
    assert_string_equal(run(r, "SHOW STREAMS; SHOW TABLES; SHOW QUERIES; SHOW SINKS"), "s,running,0,\n");
}

static void test_tables_are_looked_up_as_they_are_when_a_row_arrives(void **state)
{
    rig *r = *state;
    run(r,
        "CREATE TABLE t (k BIGINT PRIMARY KEY, name TEXT) WITH (path = '%s');"
        "CREATE QUERY q AS SELECT n, name FROM s LEFT JOIN t ON t.k = s.k",
        file_of("t.csv", "k,name\n1,one\n2,two\n"));
    listen_to(r, "q");
    run(r, "INSERT INTO s VALUES (1, 1); INSERT INTO t VALUES (1, 'uno'), (0, 'nil'); INSERT INTO s VALUES (2, 1);"
           "DELETE FROM t WHERE name LIKE 'u%%'; INSERT INTO s VALUES (3, 1), (4, 2)");
    assert_string_equal(heard(r), "q: 1,one\nq: 2,uno\nq: 3,\nq: 4,two\n");
    assert_contains(refusal(r, BRAID_ERR_INVALID, "DELETE FROM t WHERE 2 / k = 1"), "division by zero");
    assert_string_equal(run(r, "SELECT * FROM t ORDER BY k; DESCRIBE t"), "0,nil\n2,two\nk,BIGINT,key\nname,TEXT,\n");
}

static void test_create_passes_over_or_replaces_what_exists(void **state)
{
    rig *r = *state;
    assert_string_equal(run(r, "CREATE STREAM IF NOT EXISTS s (x TEXT); DESCRIBE s"),
                        "! the stream \"s\" exists already\nn,BIGINT,\nk,BIGINT,\nts,TIMESTAMP,watermark\n");
    refusal(r, BRAID_ERR_NOT_FOUND, "CREATE OR REPLACE STREAM s (x AS y, z TEXT)");
    assert_string_equal(run(r, "INSERT INTO s VALUES (1, 1); CREATE OR REPLACE STREAM s (x TIMESTAMP); DESCRIBE s"),
                        "x,TIMESTAMP,time\n");
}

static void test_set_governs_later_queries_only(void **state)
{
    rig *r = *state;
    run(r, "CREATE QUERY a AS SELECT extract(hour FROM ts) AS h FROM s; SET timezone = 'Asia/Tokyo';"
           "CREATE QUERY b AS SELECT extract(hour FROM ts) AS h FROM s");
    listen_to(r, "b");
    listen_to(r, "a");
    assert_string_equal(run(r, "SELECT '2024-01-01 09:00:05'::TIMESTAMP; SET timezone = 'UTC';"
                               "SELECT '2024-01-01 00:00:05'::TIMESTAMP; INSERT INTO s VALUES (1, 1)"),
                        "5\n5\n");
    assert_string_equal(heard(r), "a: 0.0\nb: 9.0\n");
}

static void test_explain_shows_the_plan_and_analyze_its_counts(void **state)
{
    rig *r = *state;
    run(r, "CREATE QUERY q AS SELECT n FROM s WHERE k > 1; INSERT INTO s VALUES (1, 1), (2, 2), (3, 3)");
    assert_contains(run(r, "EXPLAIN q"), "Filter k > 1");
    assert_contains(run(r, "EXPLAIN ANALYZE q"), "3 rows in, 2 out");
    assert_contains(run(r, "EXPLAIN SELECT n FROM q"), "Scan q");
    assert_contains(run(r, "EXPLAIN ANALYZE SELECT v FROM '%s' WHERE v > 1", file_of("v.csv", "v\n1\n2\n")),
                    "2 rows in, 1 out");
    assert_string_equal(run(r, "SHOW STREAMS; SHOW QUERIES"), "s,running,3,\nq,running,2\n");
}

static void test_a_late_row_is_one_reject_and_filters_pass_it(void **state)
{
    rig *r = *state;
    braid_buffer report = {.memory = &r->memory};
    run(r, "CREATE QUERY a AS SELECT count(*) AS c" WINDOWS "GROUP BY window_end;"
           "CREATE QUERY b AS SELECT x.n FROM s x JOIN s y ON x.ts = y.ts;"
           "CREATE QUERY f AS SELECT n FROM s WHERE k = 2;"
           "CREATE QUERY worse AS SELECT 1 / (line - 2) AS x FROM braid_rejects");
    listen_to(r, "f");
    listen_to(r, "braid_rejects");
    run(r, "INSERT INTO s VALUES (25, 1), (3, 2)");
    assert_string_equal(heard(r),
                        "braid_rejects: s,2,late,its time 2024-01-01T00:00:03Z is 22 seconds before the watermark,"
                        "{\"n\":3,\"k\":2,\"ts\":\"2024-01-01T00:00:03Z\"}\nf: 3\n");
    assert_int_equal(braid_flow_reject_count(braid_runtime_flow(r->runtime)), 2); // Its reader's error is only counted.
    braid_runtime_describe_lateness(r->runtime, &report);
    assert_contains(braid_buffer_string(&report), "delay of 22 seconds on \"s\"");
    braid_buffer_fini(&report);
}

static const char *rows_of_plans(rig *r)
{
    listen_to(r, "pairs");
    listen_to(r, "w");
    run(r, "INSERT INTO s VALUES (1, 1), (2, 1), (3, 0), (4, 1), (12, 2), (13, 2), (30, 1)");
    return heard(r);
}

static void test_plans_dumped_to_turtle_and_loaded_again_give_the_same_rows(void **state)
{
    rig *r = *state, *other;
    set_up((void **)&other);
    run(r, "CREATE QUERY pairs AS SELECT a.ts, a.n, b.n AS m FROM s a JOIN s b"
           "  ON a.k = b.k AND b.ts BETWEEN a.ts + INTERVAL '1s' AND a.ts + INTERVAL '2s' WHERE a.k > 0;"
           "CREATE QUERY w AS SELECT window_end, sum(k) AS total" WINDOWS "GROUP BY window_end HAVING count(*) > 2");
    const char *plans = turtle_of(r), *expected = "pairs: 1,1,2\npairs: 2,2,4\nw: 10,3\npairs: 12,12,13\n";
    assert_int_equal(braid_runtime_load_plans(other->runtime, plans, strlen(plans) / 2 + 1, &other->error) != 0, true);
    assert_string_equal(run(other, "SHOW QUERIES"), "");
    assert_ok(braid_runtime_load_plans(other->runtime, plans, strlen(plans), &other->error), other->error);
    assert_string_equal(rows_of_plans(r), expected);
    assert_string_equal(rows_of_plans(other), expected);
    rig_close(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        stream_test(test_a_replaced_query_keeps_its_state_exactly_when_that_still_fits),
        stream_test(test_joins_tables_and_windows_downstream_keep_their_state),
        stream_test(test_a_refused_replacement_changes_nothing),
        stream_test(test_a_query_can_come_to_read_a_younger_one),
        stream_test(test_only_what_is_unused_can_be_dropped),
        stream_test(test_refusals_name_their_cause_and_place),
        stream_test(test_tables_are_looked_up_as_they_are_when_a_row_arrives),
        stream_test(test_create_passes_over_or_replaces_what_exists),
        stream_test(test_set_governs_later_queries_only),
        stream_test(test_explain_shows_the_plan_and_analyze_its_counts),
        stream_test(test_a_late_row_is_one_reject_and_filters_pass_it),
        stream_test(test_plans_dumped_to_turtle_and_loaded_again_give_the_same_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
