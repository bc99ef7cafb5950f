// What a running query keeps: across swaps, pauses, and saving and restoring.
#include "engine/inside.h"
#include "rig.h"

#include <stdio.h>

#define STREAMS                                                                             \
    "CREATE STREAM s (ts TIMESTAMP, k BIGINT, j BIGINT, v BIGINT, WATERMARK FOR ts AS ts);" \
    "CREATE STREAM u (ts TIMESTAMP, k BIGINT, j BIGINT, v BIGINT, WATERMARK FOR ts AS ts);" \
    "CREATE TABLE t (k BIGINT PRIMARY KEY, w BIGINT) FROM latest;"
#define WINDOW "TUMBLE(s, ts, INTERVAL '10' SECOND)"
#define SESSIONS "SESSION(s PARTITION BY k, ts, INTERVAL '3' SECOND)"
#define PAIRS "s [RANGE 20 SECONDS] JOIN u [RANGE 20 SECONDS] ON s.k = u.k"

static rig *open_streams(void)
{
    rig *r = rig_open((braid_runtime_options){0});
    run(r, "CREATE STREAM latest (k BIGINT, w BIGINT);" STREAMS);
    return r;
}

static braid_unit *unit_named(rig *r, const char *name)
{
    return braid_entry_unit(must(braid_catalog_find(r->runtime, name)));
}

static void insert(rig *r, const char *stream, int second, int k, int v)
{
    run(r, "INSERT INTO %s VALUES (to_timestamp(%d), %d, %d, %d)", stream, 1704067000 + second, k, k % 2, v);
}

// Rows of both streams for these seconds, and changes to the table.
static void feed(rig *r, int first, int end)
{
    for (int second = first; second < end; second++) {
        uint64_t seed = (uint64_t)second;
        insert(r, "s", second, (int)random_below(&seed, 3), (int)random_below(&seed, 50));
        insert(r, "u", second, (int)random_below(&seed, 3), (int)random_below(&seed, 50));
        if (second % 4 == 0)
            run(r, "INSERT INTO latest VALUES (%d, %d)", second % 3, second);
    }
}

// The two queries hold the same state until the change. So the second must then go on as if it had run all along.
static void assert_goes_on(const char *before, const char *after, const char *note)
{
    rig *changed = open_streams(), *steady = open_streams();
    run(changed, "CREATE QUERY q AS %s", before);
    run(steady, "CREATE QUERY q AS %s", after);
    feed(changed, 0, 7);
    feed(steady, 0, 7);
    const char *answer = run(changed, "CREATE OR REPLACE QUERY q AS %s", after);
    assert_null(strstr(answer, "reset"));
    if (note)
        assert_contains(answer, note);
    else
        assert_string_equal(answer, "");
    listen_to(changed, "q");
    listen_to(steady, "q");
    feed(changed, 7, 14);
    feed(steady, 7, 14);
    assert_heard_alike(changed, steady, "q: ");
    rig_close(changed);
    rig_close(steady);
}

static void assert_keeps_state(const char *before, const char *after)
{
    assert_goes_on(before, after, NULL);
}

static void test_state_is_kept_whatever_changes_around_it(void **state BRAID_UNUSED)
{
    static const char *const pairs[][2] = {
        {"SELECT k, j, sum(v) a, max(k) b, count(*) c FROM " WINDOW " GROUP BY k, j, window_end",
         "SELECT count(*) c, max(k) b, j, sum(v) a, k FROM " WINDOW " GROUP BY window_end, j, k"},
        {"SELECT k, sum(v) a FROM " WINDOW " WHERE j < 9 GROUP BY k, window_end HAVING sum(v) > 999",
         "SELECT k, sum(v) + 1 a FROM " WINDOW " GROUP BY k, window_end HAVING sum(v) > 9"},
        {"SELECT k, sum(v) a FROM " WINDOW " GROUP BY k, window_start",
         "SELECT k, sum(v) a FROM (SELECT v * 2 x, v, window_end, k FROM " WINDOW
         " WHERE v >= 0) GROUP BY k, window_end"},
        {"SELECT k, min(v) a, count(*) b FROM s GROUP BY k HAVING count(*) > 0 EMIT CHANGES",
         "SELECT count(*) b, k, min(v) a FROM s GROUP BY k HAVING min(v) >= 0 EMIT CHANGES"},
        {"SELECT lag(v) OVER (ORDER BY ts) a, lag(v, 2) OVER (ORDER BY ts) b, row_number() OVER (ORDER BY ts) c FROM s",
         "SELECT row_number() OVER (ORDER BY ts) c, lag(v, 2) OVER (ORDER BY ts) b, lag(v) OVER (ORDER BY ts) a FROM "
         "s"},
        {"SELECT s.v FROM " PAIRS " WHERE s.v > 40 AND u.v < 30",
         "SELECT s.v, u.v w FROM " PAIRS " AND s.v < u.v WHERE s.v < 40"},
        {"SELECT s.v FROM s JOIN t ON t.k = s.k", "SELECT t.w FROM s LEFT JOIN t ON t.k = s.k AND t.w > 0"},
        {"SELECT s.v FROM s JOIN t ON t.k = s.k", "SELECT t.w FROM s JOIN t ON t.w = s.j"},
    };
    for (size_t i = 0; i < BRAID_COUNT(pairs); i++)
        assert_keeps_state(pairs[i][0], pairs[i][1]);
}

static void test_a_tumbling_aggregate_is_kept_when_its_filter_reads_the_window(void **state BRAID_UNUSED)
{
    static const char query[] = "CREATE OR REPLACE QUERY q AS SELECT window_end, sum(v) FROM "
                                "TUMBLE(s, ts, INTERVAL '10' SECOND) %s GROUP BY window_end";
    rig *r = rig_open((braid_runtime_options){.mode = BRAID_SCRIPTED});
    run(r, "CREATE STREAM s (n BIGINT, v BIGINT, ts AS to_timestamp(1704067200 + n), WATERMARK FOR ts AS ts)");
    run(r, query, "");
    listen_to(r, "q");
    run(r, "INSERT INTO s VALUES (1, 1)");
    assert_string_equal(run(r, query,
                            "WHERE ts >= window_start + INTERVAL '3s' AND window_end - ts > INTERVAL '1s' "
                            "AND window_end - window_time = INTERVAL '0.000001s'"),
                        "");
    run(r, "INSERT INTO s VALUES (2, 2), (3, 4), (8, 8), (9, 16), (12, 32), (13, 64)");
    assert_string_equal(run(r, query, "WHERE v > 0"), "");
    run(r, "INSERT INTO s VALUES (19, 128), (20, 0), (30, 0)");
    assert_string_equal(heard_so_far(r), "q: 10,13\nq: 20,192\n");
    rig_close(r);
}

static void test_any_aligned_window_is_kept_when_a_condition_reads_it(void **state BRAID_UNUSED)
{
    static const char *const sources[] = {
        "HOP(s, ts, INTERVAL '2' SECOND, INTERVAL '6' SECOND) x WHERE",
        "HOP(s, ts, INTERVAL '2' SECOND, INTERVAL '7' SECOND) x LEFT JOIN t ON t.k = x.k WHERE",
        WINDOW " x LEFT JOIN t ON t.k = x.k WHERE",
        WINDOW " x LEFT JOIN t ON t.k = x.k AND",
        WINDOW " x, t WHERE t.k = x.k AND",
        "HOP(s, ts, INTERVAL '2' SECOND, INTERVAL '7' SECOND) x LEFT JOIN t ON t.k = x.k AND",
        "HOP(s, ts, INTERVAL '2' SECOND, INTERVAL '6' SECOND) x, t WHERE t.k = x.k AND",
    };
    static const char *const conditions[] = {"v >= 0", "ts >= window_start AND window_end > window_time"};
    char texts[2][300];
    for (size_t pair = 0; pair < 2 * BRAID_COUNT(sources); pair++) {
        for (size_t i = 0; i < 2; i++)
            (void)snprintf(texts[i], sizeof texts[i],
                           "SELECT window_end, sum(v), first(v), median(v) FROM %s %s GROUP BY window_end",
                           sources[pair / 2], conditions[(pair + i) % 2]);
        assert_keeps_state(texts[0], texts[1]);
    }
}

static void test_an_aligned_window_is_kept_when_a_subquery_reads_it(void **state BRAID_UNUSED)
{
    static const char *const windows[] = {WINDOW, "HOP(s, ts, INTERVAL '2' SECOND, INTERVAL '7' SECOND)"};
    static const char *const readers[][2] = {{"", "WHERE ts >= window_start"}, {", window_end - ts AS left_over", ""}};
    char texts[2][300];
    for (size_t pair = 0; pair < 2 * BRAID_COUNT(windows) * BRAID_COUNT(readers); pair++) {
        const char *const *reader = readers[pair / 2 % BRAID_COUNT(readers)];
        for (size_t i = 0; i < 2; i++)
            (void)snprintf(texts[i], sizeof texts[i],
                           "SELECT window_start, sum(v), first(v), median(v) FROM "
                           "(SELECT window_start, window_time, v %s FROM %s %s) GROUP BY window_time",
                           (pair + i) % 2 ? reader[0] : "", windows[pair / 2 / BRAID_COUNT(readers)],
                           (pair + i) % 2 ? reader[1] : "");
        assert_keeps_state(texts[0], texts[1]);
    }
}

// A row counts in the windows in which it met the filter that it came under, in hours and in a zone's days alike.
static void assert_picks_windows(const char *unit, const char *time, bool is_in_subquery)
{
    static const char query[] = "CREATE OR REPLACE QUERY q AS SELECT extract(%s FROM window_start), sum(v) FROM "
                                "%s HOP(s, ts, INTERVAL '1' %s, INTERVAL '3' %s) %s %s GROUP BY window_start";
    const char *open = is_in_subquery ? "(SELECT window_start, v FROM" : "", *close = is_in_subquery ? ")" : "";
    rig *r = rig_open((braid_runtime_options){.mode = BRAID_SCRIPTED});
    r->wall_offset_us += 365 * BRAID_DAY_US;
    run(r, "SET timezone = 'Europe/Berlin'; CREATE STREAM s (ts TIMESTAMP, v BIGINT, WATERMARK FOR ts AS ts)");
    run(r, query, unit, open, unit, unit, "", close);
    listen_to(r, "q");
    run(r, "INSERT INTO s VALUES ('%s', 1)", time);
    const char *middle = "WHERE extract(hour FROM window_start) = 3 OR extract(day FROM window_start) = 3";
    assert_string_equal(run(r, query, unit, open, unit, unit, middle, close), "");
    run(r, "INSERT INTO s VALUES ('%s', 10)", time);
    assert_string_equal(run(r, query, unit, open, unit, unit, "WHERE v > 0", close), "");
    run(r, "INSERT INTO s VALUES ('%s', 100), ('2024-05-01', 0)", time);
    assert_string_equal(heard_so_far(r), "q: 2.0,101\nq: 3.0,111\nq: 4.0,101\n");
    rig_close(r);
}

static void test_a_filter_picks_among_the_windows_of_a_row(void **state BRAID_UNUSED)
{
    for (int is_in_subquery = 0; is_in_subquery < 2; is_in_subquery++) {
        assert_picks_windows("hour", "2024-03-30 04:30", is_in_subquery);
        assert_picks_windows("day", "2024-04-04 00:30", is_in_subquery);
    }
}

// The window is on another column than the stream's time, and 31 March has 23 hours.
static void test_a_day_in_a_zone_is_kept_when_a_lookup_reads_it(void **state BRAID_UNUSED)
{
    static const char query[] =
        "CREATE OR REPLACE QUERY q AS SELECT sum(v), first(v) FROM TUMBLE(s, at, INTERVAL '1' DAY)"
        " JOIN t ON %s GROUP BY window_end";
    rig *r = rig_open((braid_runtime_options){.mode = BRAID_SCRIPTED});
    run(r, "SET timezone = 'Europe/Berlin'; CREATE STREAM s (ts TIMESTAMP, at TIMESTAMP, v BIGINT);"
           "CREATE TABLE t (length INTERVAL); INSERT INTO t VALUES ('23 hours')");
    run(r, query, "true");
    listen_to(r, "q");
    run(r, "INSERT INTO s VALUES ('2020-01-01', '2024-03-30 12:00', 1), ('2020-01-02', '2024-03-31 12:00', 2)");
    assert_string_equal(run(r, query, "window_end - window_start = length"), "");
    run(r, "INSERT INTO s VALUES ('2020-01-03', '2024-03-30 00:10', 4), ('2020-01-04', '2024-03-31 00:10', 8)");
    assert_ok(braid_runtime_run(r->runtime, NULL, NULL, &r->error), r->error);
    assert_string_equal(heard_so_far(r), "q: 1,1\nq: 10,8\n");
    rig_close(r);
}

static void test_sessions_are_kept_when_a_filter_comes_or_goes(void **state BRAID_UNUSED)
{
    static const char *const filters[] = {"", "WHERE v >= 0", "WHERE _row > 0 AND j < 9",
                                          "WHERE v + 1 > 0 AND window_end - window_start > INTERVAL '3s' AND j < 9"};
    char texts[2][200];
    for (size_t pair = 0; pair < BRAID_COUNT(filters) * BRAID_COUNT(filters); pair++) {
        for (size_t i = 0; i < 2; i++)
            (void)snprintf(texts[i], sizeof texts[i], "SELECT k, sum(v) a FROM " SESSIONS " %s GROUP BY k, window_end",
                           filters[i ? pair / BRAID_COUNT(filters) : pair % BRAID_COUNT(filters)]);
        assert_keeps_state(texts[0], texts[1]);
    }
}

static void test_a_filtered_row_lengthens_its_session_and_is_judged_once(void **state BRAID_UNUSED)
{
    rig *r = open_streams();
    run(r, "CREATE QUERY q AS SELECT window_end, sum(60 / v) FROM " SESSIONS " WHERE v > 0 GROUP BY k, window_end");
    listen_to(r, "q");
    insert(r, "s", 100, 0, 2);
    insert(r, "s", 102, 0, 0);
    insert(r, "s", 102, 1, 0);
    run(r, "CREATE OR REPLACE QUERY q AS SELECT window_end, sum(60 / v) FROM " SESSIONS
           " WHERE v > 5 GROUP BY k, window_end");
    insert(r, "s", 104, 0, 6);
    insert(r, "s", 106, 0, 3);
    insert(r, "s", 150, 0, 0);
    assert_string_equal(heard(r), "q: -91,40\n");
    rig_close(r);
}

static void test_a_condition_on_a_session_is_judged_as_it_closes(void **state BRAID_UNUSED)
{
    static const char query[] = "CREATE OR REPLACE QUERY q AS SELECT k, %s FROM " SESSIONS " %s GROUP BY k, window_end";
    static const char lasts[] = "WHERE window_end - window_start > INTERVAL '3s' AND v <> 9";
    rig *r = open_streams();
    run(r, query, "sum(v)", "");
    listen_to(r, "q");
    listen_to(r, "braid_rejects");
    insert(r, "s", 100, 0, 1);
    insert(r, "s", 100, 1, 2);
    assert_string_equal(run(r, query, "sum(v)", lasts), "");
    insert(r, "s", 101, 0, 4);
    insert(r, "s", 102, 0, 9);
    insert(r, "s", 150, 2, 9);
    assert_string_equal(heard(r), "q: 0,5\n");

    // The short session's zero is never divided by, so these rows have to be held.
    run(r, query, "sum(60 / v)", lasts);
    insert(r, "s", 160, 0, 0);
    insert(r, "s", 160, 1, 2);
    insert(r, "s", 161, 1, 3);
    insert(r, "s", 190, 2, 9);
    assert_string_equal(heard(r), "q: 1,50\n");
    rig_close(r);
}

static void test_operators_that_differ_only_by_a_filter_each_keep_their_own_state(void **state BRAID_UNUSED)
{
#define ABOVE(name, least) "SELECT '" name "' tag, sum(v) a FROM " WINDOW " WHERE v > " least " GROUP BY window_end"
    static const char *const changes[][2] = {
        {ABOVE("b", "5"), "q: b,9\n"},
        {ABOVE("b", "5") " UNION ALL " ABOVE("a", "0"), "q: b,9\nq: a,10\n"},
        {ABOVE("c", "7") " UNION ALL " ABOVE("a", "0") " UNION ALL " ABOVE("b", "5"), "q: a,10\nq: b,9\n"},
        {ABOVE("a", "5") " UNION ALL " ABOVE("b", "7"), "q: a,10\nq: b,9\n"},
    };
    for (size_t i = 0; i < BRAID_COUNT(changes); i++) {
        rig *r = open_streams();
        run(r, "CREATE QUERY q AS " ABOVE("a", "0") " UNION ALL " ABOVE("b", "5"));
        listen_to(r, "q");
        insert(r, "s", 1, 0, 1);
        insert(r, "s", 2, 0, 9);
        run(r, "CREATE OR REPLACE QUERY q AS %s", changes[i][0]);
        insert(r, "s", 20, 0, 0);
        assert_string_equal(heard(r), changes[i][1]);
        rig_close(r);
    }
}

// For each operator that holds rows, the texts that stand before and after its input.
static const char *const holders[][2] = {
    {"SELECT a.v, u.v w FROM ", " [RANGE 20 SECONDS] a JOIN u [RANGE 20 SECONDS] ON a.k + 1 = u.k + 1"},
    {"SELECT a.v, u.v w FROM u [ROWS 4] JOIN ", " [PARTITION BY k ROWS 2] a ON a.v < u.v"},
    {"SELECT a.v, u.v w FROM ", " a FULL JOIN u ON a.k = u.k AND u.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND"},
    {"SELECT v, sum(v) OVER (PARTITION BY k ORDER BY ts) a, lag(v) OVER (PARTITION BY k ORDER BY ts) b FROM ", ""},
    {"SELECT v, window_start FROM SESSION(", " PARTITION BY k, ts, INTERVAL '3' SECOND)"},
    {"SELECT v, k FROM (SELECT * FROM TUMBLE(", ", ts, INTERVAL '10' SECOND) ORDER BY window_end, v DESC)"},
};

static void test_held_rows_are_kept_when_columns_come_go_or_move(void **state BRAID_UNUSED)
{
    static const char *const inputs[] = {"(SELECT ts, k, v FROM s)", "(SELECT 'x' || j AS x, v, j, k, ts FROM s)",
                                         "(SELECT v, ts, k FROM s)"};
    char texts[2][300];
    for (size_t holder = 0; holder < BRAID_COUNT(holders); holder++) {
        for (size_t from = 0; from < BRAID_COUNT(inputs); from++) {
            for (size_t i = 0; i < 2; i++)
                (void)snprintf(texts[i], sizeof texts[i], "%s%s%s", holders[holder][0],
                               inputs[(from + i) % BRAID_COUNT(inputs)], holders[holder][1]);
            assert_goes_on(texts[0], texts[1], from == 0 ? "have NULL for \"x\"" : NULL);
        }
    }
    assert_keeps_state("SELECT DISTINCT window_end, k, j FROM " WINDOW,
                       "SELECT DISTINCT j, window_end, k FROM " WINDOW);
}

static void test_held_rows_keep_their_values_and_lack_new_columns(void **state BRAID_UNUSED)
{
    rig *r = open_streams();
    run(r, "CREATE QUERY up AS SELECT k, v * 2 AS x FROM s;"
           "CREATE QUERY q AS SELECT x FROM up [ROWS 5] JOIN u [ROWS 5] ON up.k = u.k");
    insert(r, "s", 1, 1, 10);
    assert_contains(run(r, "CREATE OR REPLACE QUERY up AS SELECT j, v * 3 AS x, k FROM s"), "have NULL for \"j\"");
    assert_string_equal(
        run(r, "CREATE OR REPLACE QUERY q AS SELECT x, up.j FROM up [ROWS 5] JOIN u [ROWS 5] ON up.k = u.k"), "");
    listen_to(r, "q");
    insert(r, "s", 2, 1, 10);
    insert(r, "u", 3, 1, 0);
    assert_string_equal(heard(r), "q: 20,\nq: 30,1\n");
    rig_close(r);
}

static void test_a_table_keeps_its_rows_unless_its_key_is_computed_differently(void **state BRAID_UNUSED)
{
    rig *r = open_streams();
    run(r, "CREATE QUERY up AS SELECT k, v FROM s; CREATE TABLE kept (k BIGINT PRIMARY KEY, v BIGINT) FROM up");
    insert(r, "s", 1, 1, 10);
    assert_string_equal(run(r, "CREATE OR REPLACE QUERY up AS SELECT ts, v * 2 AS v, k FROM s"), "");
    insert(r, "s", 2, 2, 10);
    assert_string_equal(run(r, "SELECT * FROM kept"), "1,10\n2,20\n");
    assert_contains(run(r, "CREATE OR REPLACE QUERY up AS SELECT j AS k, v FROM s"), "\"kept\" was reset");
    rig_close(r);
}

static void test_a_join_keeps_its_rows_when_it_becomes_outer_or_inner(void **state BRAID_UNUSED)
{
#define NEAR(kind)                                                                                                   \
    "SELECT s.v, u.v w FROM s " kind " JOIN u ON s.k = u.k AND s.v < u.v AND u.ts BETWEEN s.ts AND s.ts + INTERVAL " \
    "'2s'"
    assert_keeps_state(NEAR(""), NEAR("LEFT"));
    assert_keeps_state(NEAR(""), NEAR("FULL"));
    assert_keeps_state(NEAR("LEFT"), NEAR("FULL"));
    assert_keeps_state(NEAR("FULL"), NEAR(""));
}

static void test_state_is_reset_when_what_it_means_changes(void **state BRAID_UNUSED)
{
#define SUM_OF(value) \
    "SELECT sum(x) a FROM TUMBLE((SELECT ts, " value " AS x FROM s), ts, INTERVAL '10s') GROUP BY window_end"
    static const char *const pairs[][2] = {
        {SUM_OF("v"), SUM_OF("v + 1")},
        {SUM_OF("v"), SUM_OF("v::DOUBLE")},
        {SUM_OF("lag(v) OVER (ORDER BY ts)"), SUM_OF("lag(v, 2) OVER (ORDER BY ts)")},
        {SUM_OF("lag(v) OVER (ORDER BY ts)"), SUM_OF("lag(v) OVER (PARTITION BY k ORDER BY ts)")},
        {SUM_OF("lag(v, 1, 0) OVER (ORDER BY ts)"), SUM_OF("lag(v, 1, 7) OVER (ORDER BY ts)")},
        {"SELECT s.v FROM " PAIRS, "SELECT s.v FROM " PAIRS " AND s.j = u.j"},
        {"SELECT s.v FROM " PAIRS, "SELECT s.v FROM s [RANGE 9 SECONDS] JOIN u [RANGE 20 SECONDS] ON s.k = u.k"},
        {"SELECT s.v FROM " PAIRS,
         "SELECT s.v FROM (SELECT ts, j AS k, v FROM s) [RANGE 20 SECONDS] s JOIN u [RANGE 20 SECONDS] ON s.k = u.k"},
        {"SELECT lag(v) OVER (PARTITION BY k ORDER BY ts) FROM s",
         "SELECT lag(v) OVER (PARTITION BY j ORDER BY ts) FROM s"},
        {"SELECT lag(v) OVER (ORDER BY ts) FROM s", "SELECT lag(v) OVER (ORDER BY ts) FROM u"},
        {"SELECT v FROM " SESSIONS, "SELECT v FROM SESSION(s PARTITION BY j, ts, INTERVAL '3' SECOND)"},
        {"SELECT v FROM " WINDOW " ORDER BY window_end, v", "SELECT v FROM " WINDOW " ORDER BY window_end, v DESC"},
        {"SELECT DISTINCT window_end, k FROM " WINDOW, "SELECT DISTINCT window_end, j AS k FROM " WINDOW},
    };
    for (size_t i = 0; i < BRAID_COUNT(pairs); i++) {
        rig *r = open_streams();
        run(r, "CREATE QUERY q AS %s", pairs[i][0]);
        feed(r, 0, 3);
        const char *answer = run(r, "CREATE OR REPLACE QUERY q AS %s", pairs[i][1]);
        assert_contains(answer, "was reset");
        if (strstr(pairs[i][0], "sum(x)"))
            assert_contains(answer, "Aggregate sum(x)");
        rig_close(r);
    }
}

static void test_trees_hold_no_row_up_at_a_change_and_answer_again_later(void **state BRAID_UNUSED)
{
#define CHAIN                                                                                                       \
    "QUERY q WITH (join_strategy = '%s') AS SELECT a.v, u.v w, c.v x FROM s [ROWS 30] a JOIN u [ROWS 30] ON a.v = " \
    "u.v JOIN s [ROWS 30] c ON c.k = u.k WHERE c.v > %d"
    rig *rigs[] = {open_streams(), open_streams()};
    for (size_t i = 0; i < 2; i++) {
        const char *strategy = i ? "mjoin" : "trees";
        run(rigs[i], "CREATE " CHAIN, strategy, 40);
        listen_to(rigs[i], "q");
        feed(rigs[i], 0, 40);
        assert_string_equal(run(rigs[i], "CREATE OR REPLACE " CHAIN, strategy, 20), "");
        feed(rigs[i], 40, 50);
    }
    assert_contains(run(rigs[0], "EXPLAIN ANALYZE q"), "MJoin answers until 60 rows");
    feed(rigs[0], 50, 80);
    feed(rigs[1], 50, 80);
    const char *explained = run(rigs[0], "EXPLAIN ANALYZE q");
    assert_contains(explained, "first for ");
    assert_null(strstr(explained, "first for 0 rows"));
    assert_null(strstr(explained, "MJoin"));
    assert_string_equal(heard(rigs[0]), heard(rigs[1]));
    rig_close(rigs[0]);
    rig_close(rigs[1]);
}

static void test_a_paused_query_skips_rows_across_a_swap_and_closes_its_windows(void **state BRAID_UNUSED)
{
    rig *r = open_streams();
    braid_figures figures;
    run(r, "CREATE QUERY q AS SELECT sum(v) a FROM " WINDOW " GROUP BY window_end");
    listen_to(r, "q");
    insert(r, "s", 1, 0, 1);
    assert_int_equal(braid_unit_set_paused(unit_named(r, "q"), true), BRAID_OK);
    insert(r, "s", 2, 0, 10);
    run(r, "CREATE OR REPLACE QUERY q AS SELECT sum(v) a FROM " WINDOW " WHERE v > 0 GROUP BY window_end");
    insert(r, "s", 3, 0, 100);
    insert(r, "s", 11, 0, 1000);
    assert_string_equal(heard(r), "q: 1\n");
    assert_int_equal(braid_unit_set_paused(unit_named(r, "q"), false), BRAID_OK);
    insert(r, "s", 12, 0, 5);
    insert(r, "s", 20, 0, 7);
    assert_string_equal(heard(r), "q: 5\n");
    assert_int_equal(braid_unit_read_figures(unit_named(r, "q"), &r->arena, &figures), BRAID_OK);
    assert_int_equal(figures.skipped, 3);
    assert_int_equal(figures.rows_in, 3);
    assert_int_equal(figures.rows_out, 2);
    rig_close(r);
}

// ---- Saving and restoring

static const char *const saved_names[] = {"q", "t", "s", "u", "latest"};
enum { SAVED_UNITS = BRAID_COUNT(saved_names) };

typedef struct {
    braid_saved_unit units[SAVED_UNITS];
    braid_buffer bytes[SAVED_UNITS], losses;
} checkpoint;

static braid_status save_all(void *user)
{
    checkpoint *saved = user;
    for (size_t i = 0; i < SAVED_UNITS; i++)
        BRAID_TRY(braid_unit_save(saved->units[i].unit, &saved->bytes[i]));
    return BRAID_OK;
}

static void take_checkpoint(rig *r, checkpoint *saved)
{
    *saved = (checkpoint){.losses.memory = &r->memory};
    for (size_t i = 0; i < SAVED_UNITS; i++) {
        saved->units[i].unit = unit_named(r, saved_names[i]);
        saved->bytes[i].memory = &r->memory;
    }
    assert_int_equal(braid_flow_hold(braid_runtime_flow(r->runtime), save_all, saved), BRAID_OK);
}

static void note_loss(void *losses, BRAID_UNUSED const braid_unit *unit, const char *label)
{
    braid_buffer_add_string(losses, label);
}

static braid_status restore(rig *r, checkpoint *saved)
{
    for (size_t i = 0; i < SAVED_UNITS; i++)
        saved->units[i] =
            (braid_saved_unit){unit_named(r, saved_names[i]), saved->bytes[i].bytes, saved->bytes[i].length, false};
    return braid_flow_restore(braid_runtime_flow(r->runtime), saved->units, SAVED_UNITS, note_loss, &saved->losses,
                              &r->error);
}

static void checkpoint_fini(checkpoint *saved)
{
    for (size_t i = 0; i < SAVED_UNITS; i++)
        braid_buffer_fini(&saved->bytes[i]);
    braid_buffer_fini(&saved->losses);
}

static rig *open_query(const char *query)
{
    rig *r = open_streams();
    run(r, "CREATE QUERY q AS %s", query);
    return r;
}

static const char *const stateful[] = {
    "SELECT k, sum(v) a, first(v) b FROM TUMBLE(s, ts, INTERVAL '10' SECOND) GROUP BY k, window_end",
    "SELECT k, avg(v) a FROM HOP(s, ts, INTERVAL '2' SECOND, INTERVAL '8' SECOND) GROUP BY k, window_end",
    "SELECT k, count(*) a FROM SESSION(s PARTITION BY k, ts, INTERVAL '3' SECOND) GROUP BY k, window_end",
    "SELECT _row, sum(v) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL '5' SECOND PRECEDING) a FROM s",
    "SELECT s.v, u.v w FROM s LEFT JOIN u ON s.k = u.k AND u.ts BETWEEN s.ts AND s.ts + INTERVAL '2' SECOND",
    "SELECT s.v, u.v w FROM s [PARTITION BY k ROWS 2] JOIN u [ROWS 3] ON s.j = u.j",
    "SELECT s.v, t.w FROM s CROSS JOIN t",
};

static void test_restored_units_go_on_as_the_saved_ones_do(void **state BRAID_UNUSED)
{
    for (size_t i = 0; i < BRAID_COUNT(stateful); i++) {
        rig *first = open_query(stateful[i]), *second = open_query(stateful[i]);
        checkpoint saved;
        feed(first, 0, 15);
        take_checkpoint(first, &saved);
        listen_to(first, "q");
        listen_to(second, "q");
        assert_ok(restore(second, &saved), second->error);
        insert(first, "s", 9, 1, 1); // Late only if the watermark is back.
        insert(second, "s", 9, 1, 1);
        feed(first, 15, 24);
        feed(second, 15, 24);
        assert_heard_alike(second, first, "q: ");
        assert_int_equal(braid_unit_rows_out(unit_named(second, "q")), braid_unit_rows_out(unit_named(first, "q")));
        assert_int_equal(saved.losses.length, 0);
        checkpoint_fini(&saved);
        rig_close(first);
        rig_close(second);
    }
}

static void test_state_that_finds_no_taker_is_reported(void **state BRAID_UNUSED)
{
    rig *first = open_query(stateful[0]), *second = open_query(stateful[1]);
    checkpoint saved;
    feed(first, 0, 5);
    take_checkpoint(first, &saved);
    assert_ok(restore(second, &saved), second->error);
    assert_contains(braid_buffer_string(&saved.losses), "Aggregate sum(v)");
    assert_int_equal(restore(first, &saved), BRAID_ERR_STATE);
    checkpoint_fini(&saved);
    rig_close(first);
    rig_close(second);
}

// A changed byte may only change a value, but a missing one must be noticed.
static void try_damage(const char *query, checkpoint *saved, uint64_t *seed)
{
    rig *r = open_query(query);
    braid_buffer *bytes = &saved->bytes[random_below(seed, 2)];
    const size_t length = bytes->length, at = random_below(seed, length);
    const char byte = bytes->bytes[at];
    const bool cuts = !random_below(seed, 3);
    bytes->length = cuts ? at : length;
    bytes->bytes[at] = (char)random_next(seed);
    const braid_status status = restore(r, saved);
    if (cuts || status != BRAID_OK) {
        assert_int_equal(status, BRAID_ERR_DATA);
        assert_contains(r->error.message, "is damaged");
    }
    bytes->bytes[at] = byte;
    bytes->length = length;
    rig_close(r);
}

static void test_damaged_bytes_are_refused_or_harmless(void **state BRAID_UNUSED)
{
    uint64_t seed = 11;
    for (size_t i = 0; i < BRAID_COUNT(stateful); i++) {
        rig *first = open_query(stateful[i]);
        checkpoint saved;
        feed(first, 0, 15);
        take_checkpoint(first, &saved);
        for (size_t round = 0; round < 25; round++)
            try_damage(stateful[i], &saved, &seed);
        checkpoint_fini(&saved);
        rig_close(first);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_state_is_kept_whatever_changes_around_it),
        cmocka_unit_test(test_a_tumbling_aggregate_is_kept_when_its_filter_reads_the_window),
        cmocka_unit_test(test_any_aligned_window_is_kept_when_a_condition_reads_it),
        cmocka_unit_test(test_a_filter_picks_among_the_windows_of_a_row),
        cmocka_unit_test(test_operators_that_differ_only_by_a_filter_each_keep_their_own_state),
        cmocka_unit_test(test_an_aligned_window_is_kept_when_a_subquery_reads_it),
        cmocka_unit_test(test_a_day_in_a_zone_is_kept_when_a_lookup_reads_it),
        cmocka_unit_test(test_a_condition_on_a_session_is_judged_as_it_closes),
        cmocka_unit_test(test_sessions_are_kept_when_a_filter_comes_or_goes),
        cmocka_unit_test(test_a_filtered_row_lengthens_its_session_and_is_judged_once),
        cmocka_unit_test(test_held_rows_are_kept_when_columns_come_go_or_move),
        cmocka_unit_test(test_held_rows_keep_their_values_and_lack_new_columns),
        cmocka_unit_test(test_a_join_keeps_its_rows_when_it_becomes_outer_or_inner),
        cmocka_unit_test(test_state_is_reset_when_what_it_means_changes),
        cmocka_unit_test(test_trees_hold_no_row_up_at_a_change_and_answer_again_later),
        cmocka_unit_test(test_a_table_keeps_its_rows_unless_its_key_is_computed_differently),
        cmocka_unit_test(test_a_paused_query_skips_rows_across_a_swap_and_closes_its_windows),
        cmocka_unit_test(test_restored_units_go_on_as_the_saved_ones_do),
        cmocka_unit_test(test_state_that_finds_no_taker_is_reported),
        cmocka_unit_test(test_damaged_bytes_are_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
