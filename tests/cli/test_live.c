// `braid run` while it runs: pipes, followed files, signals and the progress line.
#include "shell.h"

#include <signal.h>

#define FIRST_WINDOW "{\"start\":0.0,\"count\":2}\n"

static shell_job *start_counting_windows(void)
{
    put_file("windows.sql",
             "CREATE STREAM s (ts TIMESTAMP, WATERMARK FOR ts AS ts) WITH (path = '-', format = 'json');"
             "SELECT extract(epoch FROM window_start) AS start, count(*) FROM TUMBLE(s, ts, INTERVAL '10' SECOND)"
             "GROUP BY window_start");
    shell_job *job = shell_start("exec braid run windows.sql");
    shell_send(job, "{\"ts\":1}\n{\"ts\":9}\n{\"ts\":10}\n");
    shell_await(job, &job->out, FIRST_WINDOW);
    return job;
}

static void test_the_end_of_input_closes_every_window(BRAID_UNUSED void **state)
{
    const shell_job *job = shell_finish(start_counting_windows());
    assert_string_equal(job->out.text, FIRST_WINDOW "{\"start\":10.0,\"count\":1}\n");
    assert_string_equal(job->err.text, "");
    assert_int_equal(job->status, 0);
}

static void test_a_signal_closes_no_window(BRAID_UNUSED void **state)
{
    static const int signals[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < BRAID_COUNT(signals); i++) {
        shell_job *job = start_counting_windows();
        assert_int_equal(kill(job->pid, signals[i]), 0);
        assert_int_equal(shell_wait(job)->status, 0);
        assert_string_equal(job->out.text, FIRST_WINDOW);
        assert_contains(job->err.text, "stopped by a signal");
    }
}

static void test_each_line_of_a_pipe_is_answered_before_the_next_is_sent(BRAID_UNUSED void **state)
{
    shell_job *job = shell_start("braid run --format csv -e \"SELECT n * 2 AS twice FROM '-'\"");
    shell_send(job, "n\n1\n");
    shell_await(job, &job->out, "twice\n2.0\n");
    shell_send(job, "oops\n");
    shell_await(job, &job->err, "standard input:3: rejected (malformed)");
    shell_send(job, "2.25\n");
    shell_await(job, &job->out, "4.5\n");
    assert_int_equal(shell_finish(job)->status, 3);
    assert_string_equal(job->out.text, "twice\n2.0\n4.5\n");
}

static void test_a_field_that_a_pipe_gains_is_pointed_out_once(BRAID_UNUSED void **state)
{
    shell_job *job = shell_start("braid run -e \"SELECT * FROM '-'\"");
    shell_send(job, "{\"k\":\"a\"}\n");
    shell_await(job, &job->out, "\"a\"");
    shell_send(job, "{\"k\":\"b\",\"temp\":1}\n{\"k\":\"c\",\"wind\":2}\n");
    assert_int_equal(shell_finish(job)->status, 0);
    assert_string_equal(job->out.text, "{\"k\":\"a\"}\n{\"k\":\"b\"}\n{\"k\":\"c\"}\n");
    assert_contains(job->err.text, "Declare the columns to read them; the first is \"temp\"");
    assert_null(strstr(job->err.text, "wind"));
}

static void test_limit_ends_the_run_while_the_pipe_is_open(BRAID_UNUSED void **state)
{
    shell_job *job = shell_start("braid run -e \"SELECT * FROM '-' LIMIT 1\"");
    shell_send(job, "{\"k\":\"a\"}\n");
    assert_int_equal(shell_wait(job)->status, 0);
    assert_string_equal(job->out.text, "{\"k\":\"a\"}\n");
}

static void test_a_file_is_followed_across_both_kinds_of_rotation(BRAID_UNUSED void **state)
{
    static const char *const steps[][2] = {
        {"echo second >>app.log", "second\n"},
        {"mv app.log app.log.1; echo 'third, in a new file' >app.log", "third"},
        {"echo cut >app.log", "cut\n"},
    };
    put_file("app.log", "first\n");
    shell_job *job = shell_start("exec braid run --format csv -e \"CREATE STREAM log (line TEXT) "
                                 "WITH (path = 'app.log', format = 'raw', follow = true); SELECT * FROM log\"");
    shell_await(job, &job->out, "first\n");
    for (size_t i = 0; i < BRAID_COUNT(steps); i++) {
        expect_run(steps[i][0], 0, "");
        shell_await(job, &job->out, steps[i][1]);
    }
    assert_int_equal(kill(job->pid, SIGTERM), 0);
    assert_int_equal(shell_wait(job)->status, 0);
    assert_string_equal(job->out.text, "line\nfirst\nsecond\n\"third, in a new file\"\ncut\n");
}

// At this speed the file would take hours, so the line is sure to come. An unfinished count must not look empty.
static void test_a_slow_file_shows_progress_on_a_terminal_and_takes_it_away(BRAID_UNUSED void **state)
{
    expect_run("(echo ts; seq 1000000000 1000400000) >slow.csv", 0, "");
    shell_job *job = shell_start_on_terminal("exec braid run -e \"CREATE STREAM s (ts TIMESTAMP) "
                                             "WITH (path = 'slow.csv', speed = 20); SELECT count(*) FROM s\"");
    shell_await(job, &job->out, " of 4 MiB");
    assert_int_equal(kill(job->pid, SIGINT), 0);
    assert_int_equal(shell_wait(job)->status, 0);
    assert_contains(job->out.text, "MiB/s\r\033[Kbraid: stopped by a signal");
    assert_null(strstr(job->out.text, "count"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_end_of_input_closes_every_window),
        cmocka_unit_test(test_a_signal_closes_no_window),
        cmocka_unit_test(test_each_line_of_a_pipe_is_answered_before_the_next_is_sent),
        cmocka_unit_test(test_a_field_that_a_pipe_gains_is_pointed_out_once),
        cmocka_unit_test(test_limit_ends_the_run_while_the_pipe_is_open),
        cmocka_unit_test(test_a_file_is_followed_across_both_kinds_of_rotation),
        cmocka_unit_test(test_a_slow_file_shows_progress_on_a_terminal_and_takes_it_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
