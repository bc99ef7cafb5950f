// What holds rows up, for how long, and what `status` says of it. These sit out the server's real limits, idly.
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

static void test_a_statement_behind_a_blocked_sink_fails_while_reads_are_answered(void **state)
{
    const char *pipe_path = scratch_path("pipe");
    assert_int_equal(mkfifo(pipe_path, 0600), 0);
    const int unread = open(pipe_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    server *s = server_start(state, "");
    sql(s, text_of("CREATE STREAM s (n BIGINT); CREATE QUERY q AS SELECT repeat('x', 2000000) AS t FROM s;"
                   "CREATE SINK k FROM q WITH (path = '%s')",
                   pipe_path));
    push_numbers(open_writer(s, "s"), 1, 1);
    shell_job *change = shell_start(text_of("braid sql --dir %s -e 'CREATE QUERY late AS SELECT n FROM s'", s->folder));
    await_true(has_text(server_fact(s, "queries", "q", "waiting"), "block"));
    assert_string_equal(sql(s, "SPARQL { SELECT ?n WHERE { ?q a braid:Query ; braid:name ?n } }"), "q\n");
    assert_int_not_equal(shell_finish(change)->status, 0);
    assert_contains(change->err.text, "10 seconds");

    char bytes[65536];
    assert_int_equal(fcntl(unread, F_SETFL, 0), 0);
    for (ssize_t got = 0; got <= 0 || bytes[got - 1] != '\n';)
        got = read(unread, bytes, sizeof bytes);
    flush(s);
    assert_string_equal(sql(s, "SHOW QUERIES; DROP SINK k"), "q,running,1\n");
    close(unread);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_status_says_why_nothing_comes_out),
        server_test(test_a_stalled_subscriber_is_passed_over_and_told),
        server_test(test_a_statement_behind_a_blocked_sink_fails_while_reads_are_answered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
