// What holds rows up, for how long, and what `status` says of it. These sit out the server's real limits, idly.
// Runs under ThreadSanitizer.
#include "rig.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static void test_status_says_why_nothing_comes_out(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM quiet (n BIGINT); CREATE STREAM s (ts TIMESTAMP, WATERMARK FOR ts AS ts);"
           "CREATE QUERY starved AS SELECT n FROM quiet;"
           "CREATE QUERY picky AS SELECT ts FROM s WHERE ts IS NULL;"
           "CREATE QUERY daily WITH (process = 'p') AS SELECT count(*) AS c FROM TUMBLE(s, ts, INTERVAL '1' DAY)"
           "  GROUP BY window_end;"
           "INSERT INTO s VALUES ('2024-01-01')");
    flush(s);
    assert_contains(server_fact(s, "queries", "starved", "waiting"), "quiet");
    assert_contains(server_fact(s, "queries", "picky", "waiting"), "ts IS NULL");
    assert_contains(server_fact(s, "queries", "daily", "waiting"), "idle_timeout");
    assert_string_equal(server_fact(s, "sources", "s", "rows"), "1");
    assert_int_equal(server_pid(s, "supervisor"), s->job->pid);
}

static void test_a_stalled_subscriber_is_passed_over_and_told(void **state)
{
    server *s = server_start(state, "-e 'CREATE STREAM s (n BIGINT)'");
    shell_job *stalled = shell_start(text_of("exec braid subscribe s --dir %s > /dev/null", s->folder));
    shell_await(stalled, &stalled->err, "subscribed");
    freeze(stalled->pid);
    braid_writer *writer = open_writer(s, "s");
    braid_error error;
    push_numbers(writer, 1, 100000);
    flush(s);
    const char *missed = server_fact(s, "sources", "s", "missed");
    assert_string_not_equal(missed, "0");
    assert_string_equal(server_fact(s, "sources", "s", "rows"), "100000");
    kill(stalled->pid, SIGCONT);
    assert_ok(braid_end_stream(writer, &error), error);
    assert_int_equal(shell_finish(stalled)->status, 3);
    assert_contains(stalled->err.text, missed);
}

// One row of "s" is more than the pipe holds.
static int add_sink_that_blocks(const server *s, const char *options)
{
    static unsigned count;
    const char *path = scratch_path(text_of("pipe%u", ++count));
    assert_int_equal(mkfifo(path, 0600), 0);
    const int unread = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    sql(s,
        text_of("CREATE STREAM s (n BIGINT); CREATE QUERY q %s AS SELECT repeat('x', 2000000) AS t FROM s WHERE n = 1;"
                "CREATE SINK k FROM q WITH (path = '%s')",
                options, path));
    return unread;
}

static void drop_blocked_sink(const server *s)
{
    braid_error error;
    sql(s, "DROP SINK k");
    assert_int_equal(braid_flush(s->engine, &error), BRAID_ERR_IO);
    assert_contains(error.message, "has not taken its last rows");
}

static void check_that_only_its_own_rows_wait(void **state, const char *options)
{
    server *s = server_start(state, "--set checkpoint_interval=1h");
    sql(s, "CREATE STREAM other (n BIGINT) WITH (durable = true)");
    const int unread = add_sink_that_blocks(s, options);
    collector *held = collect(s, "s"), *passed = collect(s, "other");
    braid_writer *first = open_writer(s, "s"), *second = open_writer(s, "s"), *beside = open_writer(s, "other");
    push_numbers(first, 1, 2);
    push_numbers(beside, 1, 1);
    push_numbers(second, 3, 3);
    push_numbers(first, 4, 4);
    push_numbers(beside, 2, 2);
    await_true(has_text(server_fact(s, "sources", "other", "rows"), "2") &&
               has_text(server_fact(s, "sinks", "k", "waiting"), "block"));

    shell_job *reader = shell_start(text_of("exec braid subscribe other --limit 2 --dir %s", s->folder));
    shell_await(reader, &reader->err, "subscribed");
    expect_run(text_of("echo '{\"n\":3}' | braid publish other --dir %s", s->folder), 0, "");
    sql(s, "INSERT INTO other VALUES (4)");
    assert_string_equal(shell_finish(reader)->out.text, "{\"n\":3}\n{\"n\":4}\n");

    drop_blocked_sink(s);
    flush(s);
    assert_string_equal(collected(held), "1\n2\n3\n4\n");
    assert_string_equal(collected(passed), "1\n2\n3\n4\n");
    close(unread);
}

static void test_a_blocked_sink_holds_up_only_its_own_rows_and_can_be_dropped(void **state)
{
    check_that_only_its_own_rows_wait(state, "");
}

static void test_so_does_one_in_another_process(void **state)
{
    check_that_only_its_own_rows_wait(state, "WITH (process = 'p')");
}

// The example plug-in's sink cannot connect while the folder of its log is missing.
static void test_a_blocked_sink_with_a_url_is_replaced_and_no_row_is_lost(void **state)
{
    expect_run("cc -shared -fPIC -I " BRAID_SOURCE_DIR "/include " BRAID_SOURCE_DIR
               "/examples/plugin.c -o example.so -lm",
               0, "");
    server *s = server_start(state, "--plugin ./example.so");
    const char *sink = "SINK k FROM q WITH (url = 'example://', overflow = 'block', log = ";
    sql(s, text_of("CREATE STREAM s (n BIGINT); CREATE QUERY q AS SELECT n, repeat('x', 200000) AS t FROM s;"
                   "CREATE %s'%s')",
                   sink, scratch_path("missing/log")));
    push_numbers(open_writer(s, "s"), 1, 16);
    await_true(has_text(server_fact(s, "queries", "q", "waiting"), "block"));
    await_true(has_text(server_fact(s, "sinks", "k", "state"), "retrying"));
    assert_string_not_equal(server_fact(s, "sinks", "k", "last_error"), "null");
    sql(s, text_of("CREATE OR REPLACE %s'%s')", sink, scratch_path("log")));
    await_true(strcmp(shell_run("wc -l < log")->out.text, "16\n") == 0);
}

static void test_an_insert_that_blocks_a_sink_is_answered(void **state)
{
    server *s = server_start(state, "");
    const int unread = add_sink_that_blocks(s, "");
    assert_contains(sql_refusal(s, "INSERT INTO s VALUES (1)"), "has begun");
    drop_blocked_sink(s);
    assert_string_equal(server_fact(s, "sources", "s", "rows"), "1");
    close(unread);
}

static void test_a_statement_behind_a_blocked_sink_fails_while_reads_are_answered(void **state)
{
    server *s = server_start(state, "");
    const int unread = add_sink_that_blocks(s, "");
    push_numbers(open_writer(s, "s"), 1, 1);
    shell_job *change = shell_start(text_of("braid sql --dir %s -e 'CREATE QUERY late AS SELECT n FROM s'", s->folder));
    shell_job *insert = shell_start(text_of("braid sql --dir %s -e 'INSERT INTO s VALUES (2)'", s->folder));
    await_true(has_text(server_fact(s, "queries", "q", "waiting"), "block"));
    assert_string_equal(sql(s, "SPARQL { SELECT ?n WHERE { ?q a braid:Query ; braid:name ?n } }"), "q\n");
    assert_int_not_equal(shell_finish(change)->status, 0);
    assert_contains(change->err.text, "10 seconds");
    assert_contains(shell_finish(insert)->err.text, "Nothing has changed");

    char bytes[65536];
    assert_int_equal(fcntl(unread, F_SETFL, 0), 0);
    for (ssize_t got = 0; got <= 0 || bytes[got - 1] != '\n';)
        got = read(unread, bytes, sizeof bytes);
    flush(s);
    await_rows(s, "SHOW QUERIES", "q,running,1\n");
    sql(s, "DROP SINK k");
    assert_string_equal(server_fact(s, "sources", "s", "rows"), "1");
    close(unread);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_status_says_why_nothing_comes_out),
        server_test(test_a_stalled_subscriber_is_passed_over_and_told),
        server_test(test_a_blocked_sink_holds_up_only_its_own_rows_and_can_be_dropped),
        server_test(test_so_does_one_in_another_process),
        server_test(test_a_blocked_sink_with_a_url_is_replaced_and_no_row_is_lost),
        server_test(test_an_insert_that_blocks_a_sink_is_answered),
        server_test(test_a_statement_behind_a_blocked_sink_fails_while_reads_are_answered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
