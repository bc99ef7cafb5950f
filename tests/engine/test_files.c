// When files are read, in what order their rows come, and file sinks. Runs under ThreadSanitizer.
#include "rig.h"

#include <stdlib.h>

enum { FILES = 3, LINES = 3000 };

static const char *content_of(rig *r, const char *name)
{
    heard(r);
    return read_whole_file(&r->arena, scratch_path(name), NULL);
}

// The files are not quite in order, and their times are read, computed, and read beside a computed column.
static void test_files_merge_by_time_with_ties_in_order_of_declaration(BRAID_UNUSED void **state)
{
    static const char *const columns[FILES] = {"n TIMESTAMP", "n BIGINT, ts AS to_timestamp(n)",
                                               "one AS 1, n TIMESTAMP"};
    static int seconds[FILES][LINES];
    for (uint64_t cores = 1, seed = 5; cores <= 3; cores++) {
        rig *r = rig_open((braid_runtime_options){.scheduler.cores = cores});
        braid_buffer text = {.memory = &r->memory};
        for (int file = 0; file < FILES; file++) {
            braid_buffer_add_string(&text, "n\n");
            for (int i = 0; i < LINES; i++) {
                seconds[file][i] = 1704067200 + i / 4 + (int)random_below(&seed, 3);
                braid_buffer_print(&text, "%d\n", seconds[file][i]);
            }
            run(r, "CREATE STREAM s%d (%s) WITH (path = '%s')", file, columns[file],
                file_of((char[]){(char)('a' + file), '.', 'c', 's', 'v', 0}, braid_buffer_string(&text)));
            text.length = 0;
        }
        for (int next[FILES] = {0}, left = FILES * LINES; left; left--) {
            int first = -1;
            for (int file = 0; file < FILES; file++)
                if (next[file] < LINES && (first < 0 || seconds[file][next[file]] < seconds[first][next[first]]))
                    first = file;
            braid_buffer_print(&text, "%d,%d\n", first, ++next[BRAID_MAX(first, 0)]);
        }
        for (int reading = 0; reading < 2; reading++)
            assert_string_equal(run(r, "SELECT 2 AS file, _row FROM s2 UNION ALL SELECT 0, _row FROM s0 "
                                       "UNION ALL SELECT 1, _row FROM s1"),
                                braid_buffer_string(&text));
        braid_buffer_fini(&text);
        rig_close(r);
    }
}

static void test_a_file_waits_for_its_first_listener_and_each_select_reads_it_again(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM s WITH (path = '%s'); CREATE QUERY total AS SELECT sum(v) AS v FROM s",
        file_of("v.csv", "v\n1\n2\n3\n"));
    assert_contains(run(r, "SHOW STREAMS"), "s,waiting,0");
    listen_to(r, "total");
    assert_string_equal(heard(r), "total: 6\n");
    assert_contains(run(r, "SHOW STREAMS"), "s,ended,3");
    assert_string_equal(run(r, "SELECT v FROM s LIMIT 1; SELECT v FROM s WHERE v > 1"), "1\n2\n3\n");
    assert_string_equal(run(r, "SELECT s.v, total.v FROM s CROSS JOIN total WHERE s.v < 3"), "1,6\n2,6\n");
    assert_string_equal(run(r, "SELECT max(v) FROM '%s'", scratch_path("v.csv")), "3\n");
    assert_string_equal(heard(r), "");
    assert_string_equal(run(r, "SHOW QUERIES; DROP QUERY IF EXISTS nothing"), "total,ended,1\n");
}

static void test_a_select_on_a_table_reads_the_file_that_feeds_it(void **state)
{
    rig *r = *state;
    const char *path = file_of("kv.csv", "k,v\n1,10\n2,20\n1,30\n");
    run(r, "CREATE STREAM s WITH (path = '%s'); CREATE TABLE t (k BIGINT PRIMARY KEY, v BIGINT) FROM s", path);
    assert_string_equal(run(r, "SELECT * FROM t ORDER BY k"), "1,30\n2,20\n");
    run(r,
        "CREATE STREAM f WITH (path = '%s', follow = true);"
        "CREATE TABLE u (k BIGINT PRIMARY KEY, v BIGINT) FROM f",
        path);
    for (unsigned turn = 0; strcmp(run(r, "SELECT sum(v) FROM u"), "50\n") != 0; turn++)
        braid_back_off(turn);
    assert_contains(refusal(r, BRAID_ERR_INVALID, "SELECT * FROM f"), "never return");
}

static void test_a_missing_file_is_reported_once_and_holds_nothing_else_up(void **state)
{
    rig *r = *state;
    braid_outlet *outlet;
    run(r,
        "CREATE STREAM here (v BIGINT) WITH (path = '%s'); CREATE STREAM gone (v BIGINT) WITH (path = '%s');"
        "CREATE QUERY together AS SELECT v FROM here UNION ALL SELECT v FROM gone",
        file_of("here.csv", "v\n1\n"), scratch_path("gone.csv"));
    assert_int_equal(try_listen(r, "together", &outlet), BRAID_ERR_IO);
    assert_contains(refusal(r, BRAID_ERR_IO, "CREATE SINK out FROM gone WITH (path = '%s')", scratch_path("out.csv")),
                    "gone.csv");
    assert_contains(run(r, "SHOW STREAMS"), "here,waiting");
    file_of("gone.csv", "v\n2\n");
    listen_to(r, "together");
    assert_string_equal(heard(r), "together: 1\ntogether: 2\n");
    assert_string_equal(content_of(r, "out.csv"), "v\n2\n");
}

static void test_bad_lines_are_rejects_with_their_numbers(void **state)
{
    rig *r = *state;
    run(r,
        "CREATE STREAM s (a BIGINT, b BIGINT, q AS a / b) WITH (path = '%s');"
        "CREATE QUERY bad AS SELECT source, line, reason, raw FROM braid_rejects",
        file_of("bad.csv", "a,b\n4,2\nx,1\n1,0\n9,3\n"));
    listen_to(r, "bad");
    listen_to(r, "s");
    assert_string_equal(heard(r), "s: 4,2,2\nbad: s,3,malformed,x,1\nbad: s,4,error,\ns: 9,3,3\n");
}

static void test_sinks_write_by_the_time_of_a_flush_and_can_be_replaced(void **state)
{
    rig *r = *state;
    const char *path = file_of("sink.csv", "what was here before\n");
    run(r, "CREATE STREAM s (k BIGINT, t TEXT); CREATE SINK o FROM s WITH (path = '%s')", path);
    assert_string_equal(content_of(r, "sink.csv"), "k,t\n");
    run(r, "INSERT INTO s VALUES (1, 'a,b'), (2, '=1')");
    assert_string_equal(content_of(r, "sink.csv"), "k,t\n1,\"a,b\"\n2,'=1\n");
    assert_contains(refusal(r, BRAID_ERR_INVALID, "CREATE SINK p FROM s WITH (path = '%s')", path), "is written by");
    assert_contains(refusal(r, BRAID_ERR_INVALID, "SELECT * FROM '%s'", path), "is written by");
    refusal(r, BRAID_ERR_IO, "CREATE OR REPLACE SINK o FROM s WITH (path = '%s')", scratch_path("no/folder.csv"));
    assert_contains(run(r, "INSERT INTO s VALUES (3, NULL); SHOW SINKS"), "o,running,3");
    run(r,
        "CREATE OR REPLACE SINK o FROM s WITH (path = '%s', format = 'json'); INSERT INTO s VALUES (4, 'd');"
        "DROP SINK o; INSERT INTO s VALUES (5, 'e')",
        path);
    assert_string_equal(content_of(r, "sink.csv"), "{\"k\":4,\"t\":\"d\"}\n");
}

static void test_a_sink_that_cannot_write_is_stopped_and_named(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM s (k BIGINT); CREATE SINK o FROM s WITH (path = '/dev/full')");
    listen_to(r, "s");
    run(r, "INSERT INTO s VALUES (1); INSERT INTO s VALUES (2)");
    assert_int_equal(braid_runtime_flush(r->runtime, &r->error), BRAID_ERR_IO);
    assert_contains(r->error.message, "sink \"o\" was stopped");
    assert_string_equal(heard(r), "s: 1\ns: 2\n");
}

static void test_options_take_the_environment_and_show_as_written(void **state)
{
    rig *r = *state;
    assert_int_equal(setenv("BRAID_TEST_FILE", file_of("secret.csv", "v\n7\n"), 1), 0);
    assert_string_equal(run(r, "CREATE STREAM s WITH (path = '${BRAID_TEST_FILE}'); SELECT * FROM s; SHOW STREAMS"),
                        "7\ns,ended,1,${BRAID_TEST_FILE}\n");
    assert_contains(refusal(r, BRAID_ERR_NOT_FOUND, "CREATE STREAM u WITH (path = '${BRAID_UNSET}')"), "BRAID_UNSET");
}

static void test_streams_can_be_dropped_and_the_engine_closed_while_files_are_read(BRAID_UNUSED void **state)
{
    rig *r = rig_open((braid_runtime_options){.scheduler.cores = 3});
    braid_buffer text = {.memory = &r->memory};
    for (int i = 0; i < 100000; i++)
        braid_buffer_print(&text, "{\"v\":%d}\n", i);
    const char *path = file_of("long.jsonl", braid_buffer_string(&text));
    braid_buffer_fini(&text);
    for (int round = 0; round < 4; round++) {
        run(r,
            "DROP QUERY IF EXISTS q; CREATE OR REPLACE STREAM s (v BIGINT) WITH (path = '%s');"
            "CREATE QUERY q AS SELECT v FROM s WHERE v < 0",
            path);
        braid_outlet *outlet = listen_to(r, "q");
        if (round == 0)
            assert_string_equal(run(r, "SELECT count(*) FROM s"), "100000\n");
        assert_int_equal(braid_outlet_close(r->runtime, outlet), BRAID_OK);
    }
    rig_close(r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_files_merge_by_time_with_ties_in_order_of_declaration),
        rig_test(test_a_file_waits_for_its_first_listener_and_each_select_reads_it_again),
        rig_test(test_a_select_on_a_table_reads_the_file_that_feeds_it),
        rig_test(test_a_missing_file_is_reported_once_and_holds_nothing_else_up),
        rig_test(test_bad_lines_are_rejects_with_their_numbers),
        rig_test(test_sinks_write_by_the_time_of_a_flush_and_can_be_replaced),
        rig_test(test_a_sink_that_cannot_write_is_stopped_and_named),
        rig_test(test_options_take_the_environment_and_show_as_written),
        cmocka_unit_test(test_streams_can_be_dropped_and_the_engine_closed_while_files_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
