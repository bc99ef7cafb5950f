// Starting, stopping and starting again.
#include "rig.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SERVER_SAMPLE "'" BRAID_SOURCE_DIR "/tests/samples/server-1'"

static const char script[] = "CREATE STREAM s (n BIGINT); CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1);\n"
                             "CREATE QUERY q AS SELECT n, lag(n) OVER (ORDER BY _time) AS before FROM s WHERE n > 0;\n";

static void test_a_second_server_is_refused_and_one_starts_over_a_dead_one(void **state)
{
    server *s = server_start(state, put_file("plant.sql", script));
    const char *socket_path = text_of("%s/socket", s->folder);
    struct stat facts;
    assert_int_equal(stat(socket_path, &facts), 0);
    assert_int_equal(facts.st_mode & 077, 0);
    assert_contains(expect_run(text_of("braid serve --dir %s", s->folder), 1, ""), s->folder);
    assert_string_equal(sql(s, "SELECT n FROM t"), "1\n");

    assert_int_equal(server_end(s, SIGKILL)->status, 128 + SIGKILL);
    assert_string_equal(sql(server_start(state, NULL), "SELECT n FROM t"), "1\n");
    assert_int_equal(server_end(s, SIGINT)->status, 0);
    assert_int_not_equal(access(socket_path, F_OK), 0);
}

static void test_a_lag_and_a_live_rewrite_span_a_restart(void **state)
{
    server *s = server_start(state, put_file("plant.sql", script));
    sql(s, "SPARQL { DELETE { ?f braid:predicate ?old } INSERT { ?f braid:predicate \"n > 5\" }"
           "         WHERE { ?f braid:predicate ?old } }");
    push_numbers(open_writer(s, "s"), 1, 7);
    assert_contains(server_end(s, SIGTERM)->err.text, "stopped");

    collector *rows = collect(server_start(state, NULL), "q");
    sql(s, "INSERT INTO s VALUES (2), (8); CHECKPOINT");
    server_kill_worker(s, "main");
    sql(s, "INSERT INTO s VALUES (3), (9)");
    flush(s);
    assert_string_equal(collected(rows), "8,7\n9,8\n");
    assert_string_equal(server_fact(s, "processes", "main", "restarts"), "1");
}

static void test_of_an_edited_script_only_what_is_new_is_run(void **state)
{
    server *s = server_start(state, put_file("plant.sql", script));
    sql(s, "INSERT INTO s VALUES (4)");
    server_end(s, SIGTERM);
    put_file("plant.sql",
             "CREATE STREAM s (n BIGINT); CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1);\n"
             "CREATE QUERY q AS SELECT -n AS n, lag(n) OVER (ORDER BY _time) AS before FROM s WHERE n > 0;\n"
             "INSERT INTO t VALUES (2); SELECT count(*) AS c FROM t");
    collector *rows = collect(server_start(state, NULL), "q");
    sql(s, "INSERT INTO s VALUES (5)");
    flush(s);
    assert_string_equal(collected(rows), "-5,4\n");
    assert_string_equal(server_end(s, SIGTERM)->out.text, "{\"c\":2}\n");
}

static const char *script_that_sums(const char *file)
{
    put_file(file, "n\n1\n");
    return put_file("sums.sql",
                    text_of("CREATE STREAM f (n BIGINT) WITH (path = '%s', follow = true);"
                            "CREATE QUERY q WITH (process = 'other') AS SELECT sum(n) AS total FROM f EMIT CHANGES",
                            file));
}

static const char *script_that_computes(const char *column)
{
    return put_file("chain.sql", text_of("CREATE STREAM s (n BIGINT, m AS %s); CREATE QUERY near AS SELECT m FROM s;"
                                         "CREATE QUERY far WITH (process = 'other') AS "
                                         "SELECT m FROM s UNION ALL SELECT -m FROM near",
                                         column));
}

static void test_an_edited_stream_with_the_same_columns_still_reaches_another_process(void **state)
{
    server_end(server_start(state, script_that_computes("n + 1")), SIGTERM);
    const server *s = server_start(state, script_that_computes("n + 2"));
    collector *rows = collect(s, "far");
    sql(s, "INSERT INTO s VALUES (5)");
    flush(s);
    assert_string_equal(collected(rows), "7\n-7\n");
}

static void test_what_an_edit_starts_afresh_is_named_once(void **state)
{
    static const char *const notes[] = {"state of \"f\" was reset", "state of \"q\" was reset"};
    server_end(server_start(state, script_that_sums("old.csv")), SIGTERM);
    const char *said = server_end(server_start(state, script_that_sums("new.csv")), SIGTERM)->err.text;
    for (size_t i = 0; i < BRAID_COUNT(notes); i++)
        assert_said_once(said, notes[i]);
}

static void test_a_file_from_outside_the_script_still_waits_after_a_restart(void **state)
{
    const char *path = scratch_path("numbers.csv");
    put_file("numbers.csv", "n\n1\n2\n");
    server *s = server_start(state, put_file("files.sql", "CREATE STREAM early WITH (path = 'numbers.csv')"));
    sql(s, text_of("CREATE STREAM late WITH (path = '%s')", path));
    await_true(has_text(server_fact(s, "sources", "early", "state"), "ended"));
    server_end(s, SIGTERM);
    server_start(state, NULL);
    assert_contains(server_fact(s, "sources", "late", "waiting"), "a first SELECT");
    collector *rows = collect(s, "late");
    braid_error error;
    assert_ok(braid_wait_for_files(s->engine, &error), error);
    assert_string_equal(collected(rows), "1\n2\n");
}

static void test_a_refused_script_stops_the_server(void **state)
{
    const server *s = *state;
    put_file("bad.sql", "CREATE STREAM s (n BIGINT);\nINSERT INTO s VALUES ('x');");
    assert_contains(expect_run(text_of("braid serve --dir %s bad.sql", s->folder), 2, ""), "bad.sql:2:23");
    assert_contains(expect_run("braid worker main", 1, ""), "not by hand");
}

static void test_systemd_hears_when_it_is_ready(void **state)
{
    server *s = *state;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = scratch_path("notify");
    char heard[32] = "";
    const int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_true(manager >= 0 && strlen(path) < sizeof address.sun_path);
    memcpy(address.sun_path, path, strlen(path) + 1);
    assert_int_equal(bind(manager, (struct sockaddr *)&address, sizeof address), 0);
    s->job = shell_start(text_of("NOTIFY_SOCKET=%s exec braid serve --dir %s", path, s->folder));
    await_true(recv(manager, heard, sizeof heard - 1, MSG_DONTWAIT) > 0);
    assert_string_equal(heard, "READY=1");
    server_reconnect(s);
    close(manager);
}

static void test_a_full_disk_is_an_error_and_the_last_good_checkpoint_stays(void **state)
{
    server *s = server_start(state, put_file("plant.sql", script));
    sql(s, "INSERT INTO s VALUES (1); CHECKPOINT");
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = 64;
    assert_int_equal(prlimit(server_pid(s, "main"), RLIMIT_FSIZE, &limit, NULL), 0);
    push_numbers(open_writer(s, "s"), 2, 2);
    assert_contains(sql_refusal(s, "CHECKPOINT"), "workers/main");
    assert_contains(server_fact(s, "processes", "main", "waiting"), "checkpoint");
    const shell_job *stopped = server_end(s, SIGTERM);
    assert_int_equal(stopped->status, 1);
    assert_contains(stopped->err.text, "without a last checkpoint");

    collector *rows = collect(server_start(state, NULL), "q");
    sql(s, "INSERT INTO s VALUES (3)");
    flush(s);
    assert_string_equal(collected(rows), "3,1\n");
}

static void test_a_damaged_file_is_named_and_left_alone(void **state)
{
    server *s = server_start(
        state, "-e \"CREATE STREAM s (n BIGINT); CREATE QUERY q WITH (process = 'p') AS SELECT n FROM s\"");
    server_end(s, SIGTERM);
    static const char *const files[] = {"placement", "workers/p/checkpoint"};
    for (size_t i = 0; i < BRAID_COUNT(files); i++) {
        const char *path = text_of("%s/%s", s->folder, files[i]);
        expect_run(text_of("cp %s good && truncate -s -1 %s && cp %s bad", path, path, path), 0, "");
        assert_contains(expect_run(text_of("braid serve --dir %s", s->folder), 1, ""), files[i]);
        expect_run(text_of("cmp bad %s && cp good %s", path, path), 0, "");
    }
}

static void test_the_placement_of_an_earlier_release_is_read(void **state)
{
    server *s = server_start(state, "-e 'CREATE STREAM a (n BIGINT); CREATE STREAM c (n BIGINT)'");
    server_end(s, SIGTERM);
    expect_run(text_of("cp " BRAID_SOURCE_DIR "/tests/samples/placement-1 %s/placement", s->folder), 0, "");
    server_start(state, NULL);
    assert_string_equal(server_fact(s, "sources", "a", "process"), "\"main\"");
    assert_string_equal(server_fact(s, "sources", "c", "process"), "\"main-2\"");
}

static void test_the_placement_of_a_later_release_is_refused(void **state)
{
    server *s = server_start(state, "-e 'CREATE STREAM a (n BIGINT)'");
    server_end(s, SIGTERM);
    expect_run(text_of("cp " BRAID_SOURCE_DIR "/tests/samples/placement-1 %s/placement", s->folder), 0, "");
    expect_run(text_of("printf '\\2' | dd of=%s/placement bs=1 seek=8 conv=notrunc", s->folder), 0, "");
    assert_contains(expect_run(text_of("braid serve --dir %s", s->folder), 1, ""),
                    "placement\" has format version 2, and this Braid reads version 1");
}

// The sample is what a crash would leave: its last change is an amendment in the logs, and in no checkpoint.
static void test_the_home_that_an_earlier_release_left_in_a_crash_is_read(void **state)
{
    server *s = *state;
    if (getenv("BRAID_WRITE_SAMPLES")) {
        sql(server_start(state, "--set checkpoint_interval=1h"),
            "CREATE STREAM s (n BIGINT) WITH (durable = true); CREATE QUERY q AS SELECT n FROM s; CHECKPOINT");
        sql(s, "CREATE OR REPLACE QUERY q AS SELECT n, lag(n) OVER (ORDER BY _time) AS before FROM s");
        sql(s, "INSERT INTO s VALUES (1)");
        expect_run(text_of("cp -r %s " SERVER_SAMPLE "; rm " SERVER_SAMPLE "/socket", s->folder), 0, "");
        server_end(s, SIGTERM);
    }
    expect_run(
        text_of("grep -qr braidamd " SERVER_SAMPLE "/log; rm -rf %s; cp -r " SERVER_SAMPLE " %s", s->folder, s->folder),
        0, "");
    collector *rows = collect(server_start(state, ""), "q");
    sql(s, "INSERT INTO s VALUES (2)");
    flush(s);
    assert_contains(collected(rows), "2,1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_a_second_server_is_refused_and_one_starts_over_a_dead_one),
        server_test(test_a_lag_and_a_live_rewrite_span_a_restart),
        server_test(test_of_an_edited_script_only_what_is_new_is_run),
        server_test(test_an_edited_stream_with_the_same_columns_still_reaches_another_process),
        server_test(test_what_an_edit_starts_afresh_is_named_once),
        server_test(test_a_file_from_outside_the_script_still_waits_after_a_restart),
        server_test(test_a_refused_script_stops_the_server),
        server_test(test_systemd_hears_when_it_is_ready),
        server_test(test_a_full_disk_is_an_error_and_the_last_good_checkpoint_stays),
        server_test(test_a_damaged_file_is_named_and_left_alone),
        server_test(test_the_placement_of_an_earlier_release_is_read),
        server_test(test_the_placement_of_a_later_release_is_refused),
        server_test(test_the_home_that_an_earlier_release_left_in_a_crash_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
