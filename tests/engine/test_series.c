// CORRELATE and SUMMARIZE in SQL. Runs under ThreadSanitizer.
#include "restarts.h"

#define LONG_STREAM "CREATE STREAM s (ts TIMESTAMP, k BIGINT, v DOUBLE, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND);"
#define WIDE_STREAM "CREATE STREAM w (z BIGINT, note TEXT, b DOUBLE, \"A\" DOUBLE);"
#define OVER_S "s, series => k, value => v, step => INTERVAL '1' SECOND, "
#define PAIRS(threshold) "SELECT * FROM CORRELATE(" OVER_S "points => 24, every => 4, threshold => " threshold ")"

static void feed(rig *r, int series, int first, int end)
{
    for (int second = first; second < end; second++) {
        braid_buffer sql = {.memory = &r->memory};
        uint64_t seed = (uint64_t)second;
        const int shared = (int)random_below(&seed, 100);
        for (int k = 0; k < series; k++)
            braid_buffer_print(&sql, "%s(to_timestamp(%d), %d, %d)", k ? ", " : "", 1704067000 + second, k,
                               (int)random_below(&seed, 100) + shared * (k % 3 - 1));
        run(r, "INSERT INTO s VALUES %s", braid_buffer_string(&sql));
        braid_buffer_fini(&sql);
    }
}

static void test_wide_rows_are_steps(void **state)
{
    rig *r = *state;
    run(r, WIDE_STREAM
        "CREATE QUERY c AS SELECT * FROM CORRELATE(w, points => 3, every => 2, threshold => 1, max_gap => 1);"
        "CREATE QUERY m AS SELECT * FROM SUMMARIZE(w, points => 2, every => 3) WHERE series <> 'b'");
    listen_to(r, "c");
    listen_to(r, "m");
    run(r, "INSERT INTO w VALUES (1, 'x', 3, 0.5), (2, 'x', 2, 0.5), (4, 'x', 0, 0.5), (NULL, 'x', 0, 1), (6, 'x', -2, "
           "'NaN')");
    assert_string_equal(heard(r), "m: 2,A,0.5,0.0,0.0\nm: 2,z,1.5,0.25,1.0\nc: 3,b,z,-1.0\nc: 5,b,z,-1.0\n");
}

static void test_wide_rows_can_be_put_on_a_grid(void **state)
{
    const char *path =
        file_of("wide.csv", "ts,x\n2024-01-01T00:00:25Z,5\n2024-01-01T00:00:11Z,1\n2024-01-01T00:00:19Z,3\n");
    assert_string_equal(
        run(*state, "SELECT * FROM SUMMARIZE('%s', step => INTERVAL '10' SECOND, points => 2, every => 1)", path),
        "30,x,3.5,2.25,3.0\n");
}

static void test_bad_rows_are_rejected_and_a_leap_in_time_is_quick(void **state)
{
    rig *r = *state;
    run(r,
        LONG_STREAM "CREATE QUERY m AS SELECT window_end, series, mean FROM SUMMARIZE(s, series => k, value => 1 / v, "
                    "step => INTERVAL '1' MILLISECOND, points => 2, every => 1);"
                    "CREATE QUERY bad AS SELECT line, reason FROM braid_rejects");
    listen_to(r, "m");
    listen_to(r, "bad");
    pass_time(r, BRAID_MINUTE_US);
    run(r, "INSERT INTO s VALUES ('1900-01-01', 7, 1), ('2023-12-31 23:59:59.998', 7, 1), ('2023-12-31 23:59:59.999', "
           "7, 0.5),"
           "('2024-01-01', 7, 0), ('2024-01-01', NULL, 1), ('2023-01-01', 7, 1), ('2024-01-01 00:00:03', 8, NULL)");
    const char *rows = heard(r);
    assert_contains(rows, "m: 0,7,1.5\n");
    assert_contains(rows, "bad: 4,error\nbad: 5,malformed\nbad: 6,late\n");
}

static void test_arguments_that_make_no_sense_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"CORRELATE(w, points => 8, every => 2)", "needs the argument \"threshold\""},
        {"CORRELATE(w, 8)", "need their names"},
        {"CORRELATE(w, pionts => 8)", "no argument \"pionts\""},
        {"SUMMARIZE(w, points => 8, every => 2, threshold => 1)", "no argument \"threshold\""},
        {"SUMMARIZE(w, points => 1, every => 2)", "points must be a constant from 2"},
        {"SUMMARIZE(w, points => NULL, every => 2)", "points must be a constant from 2"},
        {"SUMMARIZE(w, points => 8, every => 0)", "every must be a constant from 1"},
        {"SUMMARIZE(w, points => 8, every => 2, max_gap => -1)", "max_gap must be a constant from 0"},
        {"SUMMARIZE(w, points => 8, every => 3, method => 'dft')", "every (3) must divide points (8)"},
        {"SUMMARIZE(w, points => 8, every => 2, method => 'fft')", "no method \"fft\""},
        {"SUMMARIZE(w, points => 8, every => 2, method => dft)", "single quotes"},
        {"CORRELATE(w, points => 8, every => 2, threshold => -0.5)", "from 0 to 1"},
        {"CORRELATE(w, points => 8, every => 2, threshold => 'NaN')", "from 0 to 1"},
        {"CORRELATE((SELECT note, b FROM w), points => 8, every => 2, threshold => 1)", "has only one"},
        {"SUMMARIZE(s, series => k, value => v, points => 8, every => 2)", "needs the argument \"step\""},
        {"SUMMARIZE(s, value => v, points => 8, every => 2)", "needs the argument \"series\""},
        {"SUMMARIZE(s, step => INTERVAL '0' SECOND, points => 8, every => 2)", "more than zero"},
        {"SUMMARIZE(unmarked, step => INTERVAL '1' SECOND, points => 8, every => 2)", "has no watermark"},
        {"SUMMARIZE(t, step => INTERVAL '1' SECOND, points => 8, every => 2)", "have no time"},
    };
    run(*state, LONG_STREAM WIDE_STREAM "CREATE STREAM unmarked (ts TIMESTAMP, v DOUBLE); CREATE TABLE t (v DOUBLE)");
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_contains(refusal(*state, BRAID_ERR_INVALID, "CREATE QUERY q AS SELECT * FROM %s", cases[i][0]),
                        cases[i][1]);
}

static void test_a_window_past_the_memory_limit_is_refused(void **state BRAID_UNUSED)
{
    static const char query[] = "CREATE QUERY q AS SELECT * FROM CORRELATE(w, points => 1048576, every => 32, "
                                "threshold => 0.9, method => '%s')";
    rig *r = rig_open((braid_runtime_options){.memory_limit_bytes = 16 << 20});
    run(r, WIDE_STREAM);
    assert_contains(refusal(r, BRAID_ERR_LIMIT, query, "exact"), "past the memory limit of 16 MiB");
    assert_string_equal(run(r, query, "hierarchy"), "");
    rig_close(r);
}

static void test_pairs_can_be_grouped_windowed_and_joined(void **state)
{
    rig *r = *state;
    run(r, LONG_STREAM "CREATE QUERY p AS " PAIRS(
               "0") ";"
                    "CREATE QUERY grouped AS SELECT window_end, count(*) FROM p GROUP BY window_end;"
                    "CREATE QUERY windowed AS SELECT window_end, count(*) FROM TUMBLE(p, window_end, INTERVAL '8' "
                    "SECOND) GROUP BY window_end;"
                    "CREATE QUERY joined AS SELECT p.window_end, a, b FROM p JOIN SUMMARIZE(" OVER_S
                    "points => 24, every => 4) m "
                    "ON m.window_end = p.window_end AND m.series = p.a WHERE m.mean > 30 AND p.window_end < "
                    "to_timestamp(1704067026)");
    listen_to(r, "grouped");
    listen_to(r, "joined");
    feed(r, 3, 0, 27);
    const char *first = heard(r);
    assert_contains(first, "grouped: -176,3\n");
    assert_contains(first, "joined: -176,1,2\n");
    assert_null(strstr(first, "joined: -176,0"));
    listen_to(r, "windowed");
    feed(r, 3, 27, 35);
    assert_string_equal(heard(r), "grouped: -172,3\ngrouped: -168,3\nwindowed: -168,6\n");
    assert_contains(run(r, "EXPLAIN ANALYZE p"), "series: 3, steps: 32");
    assert_contains(run(r, "EXPLAIN ANALYZE joined"), "Summarize v for each k over 24 steps");
}

static void test_a_changed_threshold_keeps_the_state_and_a_changed_window_does_not(void **state)
{
    rig *changed = *state, *steady = rig_open((braid_runtime_options){0});
    run(changed, LONG_STREAM "CREATE QUERY q AS " PAIRS("0.99"));
    run(steady, LONG_STREAM "CREATE QUERY q AS " PAIRS("0.3"));
    feed(changed, 6, 0, 29);
    feed(steady, 6, 0, 29);
    assert_string_equal(run(changed, "CREATE OR REPLACE QUERY q AS " PAIRS("0.8")), "");
    assert_null(strstr(run(changed, "SPARQL { DELETE { ?c braid:threshold ?t } INSERT { ?c braid:threshold \"0.3\" } "
                                    "WHERE { ?c a braid:Correlate ; braid:threshold ?t } }"),
                       "reset"));
    listen_to(changed, "q");
    listen_to(steady, "q");
    feed(changed, 6, 29, 40);
    feed(steady, 6, 29, 40);
    assert_heard_alike(changed, steady, "q: ");
    assert_contains(run(changed, "CREATE OR REPLACE QUERY q AS SELECT * FROM CORRELATE(" OVER_S
                                 "points => 28, every => 4, threshold => 0.3)"),
                    "reset");
    rig_close(steady);
}

static void test_cores_and_restarts_change_no_bit(void **state)
{
    static const char script[] = LONG_STREAM
        "CREATE QUERY q AS " PAIRS("0.7") " UNION ALL SELECT * FROM CORRELATE(" OVER_S
                                          "points => 24, every => 6, threshold => 0.97, method => 'hierarchy')";
    enum { SERIES = 330 };
    rig *steady = *state;
    gateway g = {.cores = 2};
    gateway_open(&g, "series");
    run(steady, script);
    run(g.engine, script);
    listen_to(steady, "q");
    for (int second = 0; second < 42; second += 14) {
        gateway_restart(&g);
        listen_to(g.engine, "q");
        feed(steady, SERIES, second, second + 14);
        feed(g.engine, SERIES, second, second + 14);
        const char *wanted = heard(steady);
        assert_true(second < 14 || strlen(wanted) > 1000);
        assert_true(strcmp(heard(g.engine), wanted) == 0);
    }
    gateway_close(&g);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_wide_rows_are_steps),
        rig_test(test_wide_rows_can_be_put_on_a_grid),
        rig_test(test_bad_rows_are_rejected_and_a_leap_in_time_is_quick),
        rig_test(test_arguments_that_make_no_sense_are_refused),
        cmocka_unit_test(test_a_window_past_the_memory_limit_is_refused),
        rig_test(test_pairs_can_be_grouped_windowed_and_joined),
        rig_test(test_a_changed_threshold_keeps_the_state_and_a_changed_window_does_not),
        rig_test(test_cores_and_restarts_change_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
