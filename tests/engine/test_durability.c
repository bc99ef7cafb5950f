// What a folder keeps of statements, startup scripts and rows, and what happens when it is damaged or full.
#include "restarts.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define STREAM "CREATE STREAM s (v BIGINT) WITH (durable = true);"
#define LAG "CREATE QUERY q AS SELECT v, lag(v) OVER (ORDER BY _time) AS earlier FROM s"

static int set_up(void **state)
{
    static gateway g;
    static char name[32];
    static unsigned count;
    (void)snprintf(name, sizeof name, "home%u", ++count);
    g = (gateway){0};
    gateway_open(&g, name);
    *state = &g;
    return 0;
}

static int tear_down(void **state)
{
    gateway_close(*state);
    return 0;
}

static void push(gateway *g, int64_t value)
{
    g->engine->steady_us += BRAID_SECOND_US;
    gateway_push(g, "s", &(braid_value){.integer = value});
}

static const char *text(gateway *g, const char *path)
{
    return read_whole_file(&g->engine->arena, path, NULL);
}

static const char *inside(gateway *g, const char *name)
{
    return must(braid_arena_print(&g->engine->arena, "%s/%s", g->folder, name));
}

static uint64_t checkpoints(const gateway *g)
{
    return braid_runtime_checkpoint_report(g->engine->runtime).count;
}

static void start_up(gateway *g, const char *script)
{
    assert_ok(gateway_start_up(g, script), g->engine->error);
}

static void test_statements_are_durable_when_they_are_answered(void **state)
{
    gateway *g = *state;
    run(g->engine, "SET checkpoint_interval = '1 hour';"
                   "SET timezone = 'Europe/Berlin'; CREATE TABLE t (k BIGINT PRIMARY KEY, ts TIMESTAMP);" STREAM
                   "CREATE QUERY gone AS SELECT v FROM s; DROP QUERY gone; INSERT INTO t VALUES (1, NULL), (2, NULL)");
    run(g->engine, "DELETE FROM t WHERE k = 1");
    assert_int_equal(checkpoints(g), 2);
    for (int k = 3; k < 50; k++)
        run(g->engine, "INSERT INTO t VALUES (%d, NULL); SHOW TABLES; SELECT * FROM t", k);
    assert_int_equal(checkpoints(g), 2);
    gateway_crash(g);
    assert_string_equal(run(g->engine, "SELECT count(*), min(k), TIMESTAMP '2024-01-01 01:00' FROM t"), "48,2,0\n");
    assert_string_equal(run(g->engine, "SHOW QUERIES"), "");
    assert_string_equal(gateway_told(g), "");
}

static void test_a_lag_a_rewrite_a_pause_and_the_history_span_a_crash(void **state)
{
    gateway *g = *state;
    run(g->engine, STREAM LAG "; CREATE QUERY big AS SELECT v FROM s WHERE v > 0; CREATE QUERY off AS SELECT v FROM s");
    push(g, 1);
    run(g->engine,
        "PAUSE QUERY off; SPARQL { DELETE { ?f braid:predicate ?old } INSERT { ?f braid:predicate \"v > 3\" } "
        "WHERE { ?f a braid:Filter ; braid:query query:big ; braid:predicate ?old } };"
        "SPARQL { INSERT DATA { GRAPH <urn:g> { stream:s <urn:note> \"eins\"@de } } }");
    push(g, 2);
    char *history = strdup(run(g->engine, "SHOW HISTORY"));
    gateway_crash(g);
    assert_string_equal(run(g->engine, "SHOW HISTORY"), history);
    free(history);
    assert_string_equal(run(g->engine, "SPARQL { SELECT (lang(?n) AS ?l) { GRAPH <urn:g> { ?s <urn:note> ?n } } }"),
                        "de\n");
    listen_to(g->engine, "q");
    listen_to(g->engine, "big");
    listen_to(g->engine, "off");
    push(g, 3);
    push(g, 4);
    assert_string_equal(heard(g->engine), "q: 3,2\nq: 4,3\nbig: 4\n");
}

static void test_a_gap_is_reported_and_what_was_written_stays(void **state)
{
    gateway *g = *state;
    const char *out = scratch_path("gap.csv");
    run(g->engine,
        "CREATE STREAM s (v BIGINT); CREATE STREAM quiet (v BIGINT); CREATE SINK k FROM s WITH (path = '%s')", out);
    push(g, 1);
    gateway_restart(g);
    push(g, 2);
    assert_string_equal(gateway_told(g), "");
    gateway_crash(g);
    file_of("gap.csv", "v\n1\n2\n12345"); // The last line is torn.
    push(g, 3);
    assert_string_equal(gateway_told(g),
                        "the stream \"s\" has a gap: any rows that it took after the last checkpoint are "
                        "lost; WITH (durable = true) would keep them\n");
    assert_string_equal(text(g, out), "v\n1\n2\n3\n");
}

static void test_a_sink_keeps_its_columns_and_notices_another_file(void **state)
{
    gateway *g = *state;
    const char *out = scratch_path("columns.csv");
    run(g->engine,
        STREAM "CREATE QUERY q AS SELECT v FROM s; CREATE SINK k FROM q WITH (path = '%s');"
               "CREATE OR REPLACE QUERY q AS SELECT -v AS w, v FROM s",
        out);
    push(g, 1);
    gateway_restart(g);
    push(g, 2);
    assert_string_equal(text(g, out), "v\n1\n2\n");
    gateway_restart(g);
    file_of("columns.csv", "somebody else's\n");
    push(g, 3);
    assert_contains(gateway_told(g), "was removed, cut or replaced since the sink \"k\" wrote it");
    assert_string_equal(text(g, out), "somebody else's\n3\n");
}

static void test_the_same_script_is_not_run_again(void **state)
{
    gateway *g = *state;
    start_up(g, STREAM "CREATE TABLE t (v BIGINT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (1);"
                       "CREATE QUERY q AS SELECT v FROM s; CREATE QUERY gone AS SELECT v FROM s");
    run(g->engine, "CREATE OR REPLACE QUERY q AS SELECT -v AS v FROM s; DROP QUERY gone");
    gateway_crash(g);
    start_up(g, STREAM "CREATE TABLE t (v BIGINT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (1);"
                       "INSERT INTO t VALUES (1); CREATE QUERY q AS -- it's the same\n  SELECT v FROM s;"
                       "CREATE QUERY gone AS SELECT v FROM s");
    assert_string_equal(run(g->engine, "SELECT count(*) FROM t"), "3\n");
    assert_null(strstr(run(g->engine, "SHOW QUERIES"), "gone"));
    listen_to(g->engine, "q");
    push(g, 5);
    assert_string_equal(heard(g->engine), "q: -5\n");
}

// Each of these holds what would start a comment elsewhere, and `n` comes after it on the same line.
static void start_up_with_dashes(gateway *g, int n, const char *remark)
{
    start_up(g, braid_arena_print(&g->engine->arena,
                                  "CREATE TABLE t (v TEXT); INSERT INTO t /* %s */ VALUES ('once');\n"
                                  "INSERT INTO t /* it's */ VALUES ('--a%d');\n"
                                  "INSERT INTO t VALUES (E'\\'--b%d');\n"
                                  "INSERT INTO t /* -- */ VALUES ('c%d');\n"
                                  "SPARQL { INSERT DATA { <urn:x--y> <urn:n> %d } # %s\n}",
                                  remark, n, n, n, n, remark));
}

static void test_every_edit_of_a_statement_counts_and_none_of_a_comment(void **state)
{
    gateway *g = *state;
    start_up_with_dashes(g, 1, "first");
    gateway_restart(g);
    start_up_with_dashes(g, 2, "second");
    assert_string_equal(run(g->engine, "SELECT v FROM t ORDER BY v"), "'--b1\n'--b2\n--a1\n--a2\nc1\nc2\nonce\n");
    assert_string_equal(run(g->engine, "SPARQL { SELECT ?n { ?s <urn:n> ?n } ORDER BY ?n }"), "1\n2\n");
}

static void test_an_edited_script_keeps_what_state_it_can(void **state)
{
    gateway *g = *state;
    const char *out = scratch_path("edited.json");
    char script[1024];
    (void)snprintf(script, sizeof script, STREAM LAG "; CREATE SINK k FROM q WITH (path = '%s')", out);
    start_up(g, script);
    push(g, 1);
    gateway_crash(g);
    (void)snprintf(script, sizeof script,
                   "CREATE STREAM s (v BIGINT) WITH (durable = true, max_future = '2 days');"
                   "CREATE QUERY q AS SELECT v * 10 AS tens, lag(v) OVER (ORDER BY _time) AS earlier FROM s;"
                   "CREATE SINK k FROM q WITH (path = '%s')",
                   out);
    start_up(g, script);
    push(g, 2);
    gateway_crash(g);
    start_up(g, script);
    push(g, 3);
    assert_string_equal(text(g, out),
                        "{\"v\":1,\"earlier\":null}\n{\"tens\":20,\"earlier\":1}\n{\"tens\":30,\"earlier\":2}\n");
    assert_string_equal(gateway_told(g), "");
}

static void test_a_column_is_renamed_together_with_its_readers(void **state)
{
    gateway *g = *state;
    start_up(g, STREAM "CREATE QUERY q AS SELECT v FROM s; CREATE TABLE t (v BIGINT); INSERT INTO t VALUES (7)");
    gateway_restart(g);
    braid_outlet *outlet = listen_to(g->engine, "braid_rejects");
    assert_int_not_equal(gateway_start_up(g, "CREATE STREAM s (w BIGINT); CREATE QUERY q AS SELECT v FROM s"),
                         BRAID_OK);
    assert_int_equal(braid_outlet_close(g->engine->runtime, outlet), BRAID_OK); // Though nothing else works now.
    gateway_restart(g);
    start_up(g, "CREATE STREAM s (w BIGINT); CREATE QUERY q AS SELECT w + 1 AS n FROM s; CREATE TABLE t (v DOUBLE);"
                "INSERT INTO t VALUES (7)");
    listen_to(g->engine, "q");
    push(g, 1);
    assert_string_equal(heard(g->engine), "q: 2\n");
    assert_string_equal(run(g->engine, "SELECT v / 2 FROM t"), "3.5\n");
}

static void start_up_with_map(gateway *g, const char *file, const char *layers)
{
    start_up(g, braid_arena_print(&g->engine->arena,
                                  STREAM LAG
                                  ";CREATE MAP m WITH (path = '%s/tests/samples/%s', layers = '%s');"
                                  "CREATE QUERY around AS SELECT layer, id FROM MAP_AROUND(m, s, 0.0 * v, 51.5, "
                                  "mesh => 10, span => 1);"
                                  "CREATE TABLE near (layer TEXT, id BIGINT, PRIMARY KEY (layer, id)) FROM around;"
                                  "CREATE QUERY nearest AS SELECT r.layer FROM q NEAREST JOIN m r "
                                  "ON r.id = 2 AND ST_DWithin(r.geom, ST_Point(0.0001 * earlier, 51.5), 90)",
                                  BRAID_SOURCE_DIR, file, layers));
}

static void test_an_edited_map_reaches_its_readers(void **state)
{
    gateway *g = *state;
    start_up_with_map(g, "map.osm", "road");
    push(g, 1);
    gateway_crash(g);
    start_up_with_map(g, "map.osm", "furniture");
    assert_string_equal(gateway_told(g), "");
    listen_to(g->engine, "around");
    listen_to(g->engine, "nearest");
    push(g, 2);
    assert_string_equal(heard(g->engine), "around: -road,1\naround: -road,2\naround: -road,3\naround: furniture,2\n"
                                          "nearest: furniture\n");

    gateway_restart(g);
    start_up_with_map(g, "map-1.map", "road");
    const char *told = gateway_told(g);
    assert_contains(told, "state of \"around\" was reset");
    assert_contains(told, "state of \"near\" was reset");
    assert_null(strstr(told, "\"q\""));
    gateway_crash(g);
    start_up_with_map(g, "map-1.map", "road");
    listen_to(g->engine, "nearest");
    push(g, 3);
    assert_string_equal(heard(g->engine), "nearest: road\n");
    assert_string_equal(run(g->engine, "SELECT layer, id FROM near ORDER BY id"), "road,1\nroad,2\nroad,3\n");
    assert_string_equal(gateway_told(g), "");
}

static void test_what_an_edited_script_drops_is_made_again(void **state)
{
    static const char edited[] = STREAM "DROP QUERY IF EXISTS q; DROP STREAM IF EXISTS u;"
                                        "CREATE QUERY u AS SELECT -v AS v FROM s;"
                                        "CREATE QUERY q AS SELECT v FROM u";
    gateway *g = *state;
    start_up(g, STREAM "CREATE STREAM u (v BIGINT); CREATE QUERY q AS SELECT v FROM u");
    for (int i = 0; i < 2; i++) {
        gateway_restart(g);
        start_up(g, edited);
        listen_to(g->engine, "q");
        push(g, 4);
        assert_string_equal(heard(g->engine), "q: -4\n");
    }
}

static void test_the_environment_is_neither_stored_nor_shown(void **state)
{
    gateway *g = *state;
    size_t length;
    assert_int_equal(setenv("PLACE", scratch_path("secret"), 1), 0);
    file_of("secret.csv", "v\n1\n");
    run(g->engine, "CREATE STREAM s WITH (path = '${PLACE}.csv'); CREATE SINK k FROM s WITH (path = '${PLACE}.json')");
    assert_string_equal(heard(g->engine), "");
    assert_contains(refusal(g->engine, BRAID_ERR_IO, "SELECT * FROM '${PLACE}.txt'"), "\"${PLACE}.txt\"");
    assert_contains(refusal(g->engine, BRAID_ERR_IO, "CREATE SINK j FROM s WITH (path = '${PLACE}/a')"),
                    "\"${PLACE}/a\"");
    gateway_restart(g);
    const char *bytes = read_whole_file(&g->engine->arena, inside(g, "checkpoint"), &length);
    assert_null(memmem(bytes, length, "secret", strlen("secret")));
    assert_string_equal(heard(g->engine), "");
    assert_string_equal(text(g, scratch_path("secret.json")), "{\"v\":1}\n");
    assert_string_equal(gateway_told(g),
                        "\"${PLACE}.csv\" was read to its end in an earlier run, and is not read again\n");
}

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = BRAID_MIN(bytes, limit.rlim_max);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

static braid_status try_run(gateway *g, const char *sql)
{
    return braid_runtime_exec(g->engine->runtime, &(braid_script){.text = sql, .length = strlen(sql)},
                              &g->engine->error);
}

static void test_a_full_disk_is_an_error_and_the_last_checkpoint_stays(void **state)
{
    gateway *g = *state;
    run(g->engine, "CREATE TABLE kept (v BIGINT); INSERT INTO kept VALUES (1)");
    limit_files(200);
    const braid_status outcomes[] = {try_run(g, "CREATE TABLE lost (v BIGINT)"),
                                     try_run(g, "INSERT INTO lost VALUES (1)"), try_run(g, "CHECKPOINT"),
                                     braid_runtime_flush(g->engine->runtime, &g->engine->error)};
    limit_files(RLIM_INFINITY);
    for (size_t i = 0; i < BRAID_COUNT(outcomes); i++)
        assert_int_equal(outcomes[i], BRAID_ERR_IO);
    assert_contains(braid_runtime_checkpoint_report(g->engine->runtime).error.message,
                    "the checkpoint failed: cannot write");
    gateway_crash(g);
    assert_string_equal(run(g->engine, "SELECT v FROM kept"), "1\n");
    refusal(g->engine, BRAID_ERR_NOT_FOUND, "SELECT v FROM lost");
}

static void test_a_statement_that_cannot_be_saved_says_that_it_has_taken_effect(void **state)
{
    gateway *g = *state;
    limit_files(20);
    const braid_status status = try_run(g, "CREATE TABLE late (v BIGINT)");
    limit_files(RLIM_INFINITY);
    assert_int_equal(status, BRAID_ERR_IO);
    assert_contains(g->engine->error.hint, "has taken effect");
    run(g->engine, "CHECKPOINT");
    gateway_crash(g);
    assert_string_equal(run(g->engine, "SELECT count(*) FROM late"), "0\n");
}

static void test_a_row_that_cannot_be_logged_is_not_accepted(void **state)
{
    gateway *g = *state;
    run(g->engine, STREAM);
    listen_to(g->engine, "s");
    limit_files(40);
    const braid_status status = try_run(g, "INSERT INTO s VALUES (1)");
    limit_files(RLIM_INFINITY);
    assert_int_equal(status, BRAID_ERR_IO);
    assert_contains(g->engine->error.message, "\"s\" takes no more rows");
    assert_int_equal(braid_runtime_flush(g->engine->runtime, &g->engine->error), BRAID_ERR_IO);
    assert_int_equal(g->engine->heard.length, 0);
}

static braid_status resume(const char *folder, const braid_allocator *allocator, braid_error *error)
{
    braid_runtime *runtime;
    BRAID_TRY(braid_runtime_new(
        &(braid_runtime_options){.directory = folder, .allocator = allocator, .scheduler.cores = 1}, &runtime, error));
    const braid_status status = braid_runtime_resume(runtime, error);
    braid_runtime_free(runtime);
    return status;
}

static void test_a_damaged_or_busy_folder_is_refused(void **state)
{
    gateway *g = *state;
    const char *copy = scratch_path("damaged"), *names[] = {"damaged/checkpoint", "damaged/log/0000000000000000"};
    braid_error error;
    uint64_t seed = 5;
    run(g->engine, STREAM LAG);
    push(g, 1);
    assert_int_equal(resume(g->folder, NULL, &error), BRAID_ERR_STATE);
    copy_folder(g->folder, copy);
    for (size_t round = 0; round < 20; round++) {
        size_t length, after;
        const char *name = names[round % 2];
        const char *good = read_whole_file(&g->engine->arena, scratch_path(name), &length);
        char *bad = must(braid_arena_copy(&g->engine->arena, good, length));
        const size_t at = random_below(&seed, length), kept = round % 4 < 2 ? length : at;
        bad[at] = (char)(bad[at] ^ 1 << random_below(&seed, 8));
        const char *path = scratch_file(name, bad, kept);
        assert_int_not_equal(resume(copy, NULL, &error), BRAID_OK);
        assert_contains(error.message, path);
        assert_memory_equal(read_whole_file(&g->engine->arena, path, &after), bad, kept);
        scratch_file(name, good, length);
    }
    assert_ok(resume(copy, NULL, &error), error);
}

static braid_status resume_copy(braid_memory *memory, void *user)
{
    gateway *g = user;
    braid_error error;
    return resume(g->folder, memory->allocator, &error);
}

static void test_no_failed_allocation_harms_the_folder(void **state)
{
    gateway *g = *state, copy = {0};
    run(g->engine, STREAM LAG "; CREATE SINK k FROM q WITH (path = '%s')", scratch_path("memory.csv"));
    push(g, 1);
    copy_folder(g->folder, scratch_path("memory"));
    fail_each_allocation(resume_copy, &(gateway){.folder = scratch_path("memory")});
    gateway_open(&copy, "memory");
    copy.engine->steady_us = g->engine->steady_us;
    push(&copy, 2);
    assert_string_equal(text(g, scratch_path("memory.csv")), "v,earlier\n1,\n2,1\n");
    gateway_close(&copy);
}

// The sample was left by STREAM and LAG, a table with two rows, a 1 pushed, CHECKPOINT, and a 2 pushed.
static void test_the_committed_sample_opens(void **state)
{
    gateway *g = *state, sample = {0};
    if (getenv("BRAID_WRITE_SAMPLES")) {
        run(g->engine, STREAM LAG "; CREATE TABLE t (k TEXT PRIMARY KEY); INSERT INTO t VALUES ('a'), ('b')");
        push(g, 1);
        run(g->engine, "CHECKPOINT");
        push(g, 2);
        copy_folder(g->folder, BRAID_SOURCE_DIR "/tests/samples/home-1");
    }
    copy_folder(BRAID_SOURCE_DIR "/tests/samples/home-1", scratch_path("sample"));
    gateway_open(&sample, "sample");
    sample.engine->steady_us = 9 * BRAID_SECOND_US;
    listen_to(sample.engine, "q");
    push(&sample, 3);
    assert_string_equal(heard(sample.engine), "q: 3,2\n");
    assert_string_equal(run(sample.engine, "SELECT k FROM t ORDER BY k"), "a\nb\n");
    gateway_close(&sample);
}

static void follow(rig *leader, rig *follower)
{
    braid_buffer bytes = {.memory = &leader->memory};
    assert_ok(braid_runtime_export(leader->runtime, &bytes, &leader->error), leader->error);
    for (size_t length = 0; length < bytes.length; length += 97)
        assert_int_equal(braid_runtime_import(follower->runtime, bytes.bytes, length, &follower->error),
                         BRAID_ERR_DATA);
    assert_ok(braid_runtime_import(follower->runtime, bytes.bytes, bytes.length, &follower->error), follower->error);
    braid_buffer_fini(&bytes);
    assert_string_equal(run(follower, "DESCRIBE q; SHOW HISTORY"), run(leader, "DESCRIBE q; SHOW HISTORY"));
}

static void test_an_import_changes_only_what_differs(void **state)
{
    gateway *g = *state;
    rig *leader = rig_open((braid_runtime_options){0});
    run(leader, STREAM LAG "; CREATE STREAM old (v BIGINT); CREATE QUERY reader AS SELECT v FROM old");
    follow(leader, g->engine);
    push(g, 1);
    run(leader, "DROP QUERY reader; DROP STREAM old; CREATE TABLE t (v BIGINT PRIMARY KEY) FROM q;"
                "CREATE OR REPLACE QUERY q AS SELECT v * 10 AS v, lag(v) OVER (ORDER BY _time) AS earlier FROM s");
    follow(leader, g->engine);
    gateway_crash(g);
    follow(leader, g->engine);
    listen_to(g->engine, "q");
    push(g, 2);
    assert_string_equal(heard(g->engine), "q: 20,1\n");
    assert_string_equal(run(g->engine, "SELECT v FROM t"), "20\n");
    rig_close(leader);
}

static void test_held_rows_are_replayed_before_an_imported_change(void **state)
{
    gateway *g = *state;
    rig *leader = rig_open((braid_runtime_options){0});
    const char *out = scratch_path("held.csv");
    run(leader, STREAM LAG "; CREATE SINK k FROM q WITH (path = '%s')", out);
    follow(leader, g->engine);
    push(g, 1);
    gateway_crash(g);
    assert_ok(braid_runtime_hold_input(g->engine->runtime, true, &g->engine->error), g->engine->error);
    follow(leader, g->engine);
    assert_string_equal(text(g, out), "v,earlier\n");
    run(leader, "CREATE OR REPLACE QUERY q AS SELECT -v AS v, lag(v) OVER (ORDER BY _time) AS earlier FROM s");
    follow(leader, g->engine);
    assert_ok(braid_runtime_hold_input(g->engine->runtime, false, &g->engine->error), g->engine->error);
    push(g, 2);
    assert_string_equal(text(g, out), "v,earlier\n1,\n-2,1\n");
    rig_close(leader);
}

#define gateway_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        gateway_test(test_statements_are_durable_when_they_are_answered),
        gateway_test(test_a_lag_a_rewrite_a_pause_and_the_history_span_a_crash),
        gateway_test(test_a_gap_is_reported_and_what_was_written_stays),
        gateway_test(test_a_sink_keeps_its_columns_and_notices_another_file),
        gateway_test(test_the_same_script_is_not_run_again),
        gateway_test(test_every_edit_of_a_statement_counts_and_none_of_a_comment),
        gateway_test(test_an_edited_script_keeps_what_state_it_can),
        gateway_test(test_a_column_is_renamed_together_with_its_readers),
        gateway_test(test_an_edited_map_reaches_its_readers),
        gateway_test(test_what_an_edited_script_drops_is_made_again),
        gateway_test(test_the_environment_is_neither_stored_nor_shown),
        gateway_test(test_a_full_disk_is_an_error_and_the_last_checkpoint_stays),
        gateway_test(test_a_statement_that_cannot_be_saved_says_that_it_has_taken_effect),
        gateway_test(test_a_row_that_cannot_be_logged_is_not_accepted),
        gateway_test(test_a_damaged_or_busy_folder_is_refused),
        gateway_test(test_no_failed_allocation_harms_the_folder),
        gateway_test(test_the_committed_sample_opens),
        gateway_test(test_an_import_changes_only_what_differs),
        gateway_test(test_held_rows_are_replayed_before_an_imported_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
