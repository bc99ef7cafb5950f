// The example plug-in, under `braid run` and in a server's workers.
#include "tests/cli/shell.h"

#include <signal.h>

#define PLUGIN "--plugin " BRAID_BINARY_DIR "/example_plugin.so"

static void test_a_run_ends_with_its_source_or_at_its_limit(BRAID_UNUSED void **state)
{
    expect_run("braid run " PLUGIN
               " -e \"CREATE STREAM s (n INT) WITH (url = 'example://', up_to = 2); SELECT * FROM s\"",
               0, "{\"n\":1}\n{\"n\":2}\n");
    expect_run("braid run " PLUGIN " -e \"CREATE STREAM s (n INT) WITH (url = 'example://', up_to = 999999999999);"
               "CREATE STREAM unread (n INT) WITH (url = 'example://'); SELECT * FROM s LIMIT 1\"",
               0, "{\"n\":1}\n");
}

static void test_refusals_name_the_file_or_the_option(BRAID_UNUSED void **state)
{
    assert_contains(expect_run("braid run --plugin absent.so -e 'SELECT 1'", 2, ""), "absent.so");
    put_file("empty.c", "int nothing;\n");
    assert_contains(
        expect_run("cc -shared -fPIC empty.c -o empty.so; braid run --plugin empty.so -e 'SELECT 1'", 2, ""),
        "is not a plug-in");
    assert_contains(expect_run("braid explain " PLUGIN
                               " -e \"CREATE STREAM s (n INT) WITH (url = 'example://', up_to = 0)\"",
                               2, ""),
                    "1:59: up_to is not a number above 0");
}

static void test_a_signal_reports_the_rows_that_a_sink_still_had(BRAID_UNUSED void **state)
{
    shell_job *job = shell_start("exec braid run " PLUGIN " -e \"CREATE STREAM s (n INT);"
                                 "CREATE SINK k FROM s WITH (url = 'example://', log = 'absent/log'); INSERT INTO s "
                                 "VALUES (1); SELECT 'inserted'\"");
    shell_await(job, &job->err, "the sink \"k\" is not connected, and keeps trying: No such file");
    shell_await(job, &job->out, "inserted");
    kill(job->pid, SIGTERM);
    assert_contains(shell_finish(job)->err.text, "stopped with 1 rows that it had not delivered");
}

static void test_a_server_runs_all_kinds_in_its_workers(BRAID_UNUSED void **state)
{
    put_file("served.sql",
             "CREATE STREAM s (n INT) WITH (url = 'example://', up_to = 2);"
             "CREATE QUERY q WITH (process = 'apart') AS SELECT rms(n * 0 + 3) AS r, max(n) AS n FROM s EMIT CHANGES;"
             "CREATE SINK k FROM q WITH (url = 'example://', log = 'served.log', label = '{n}')");
    shell_job *server = shell_start("exec braid serve --dir home " PLUGIN " served.sql");
    shell_await(server, &server->err, "ready");
    expect_run("timeout 60 sh -c 'until grep -qs ^2 served.log; do sleep 0.05; done'; cat served.log", 0,
               "1 {\"r\":3.0,\"n\":1}\n2 {\"r\":3.0,\"n\":2}\n");
    assert_contains(shell_run("braid sql --dir home -e 'SHOW SINKS'")->out.text, "\"rows\":2,\"path\":\"example://\"");
    kill(server->pid, SIGTERM);
    assert_int_equal(shell_finish(server)->status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_run_ends_with_its_source_or_at_its_limit),
        cmocka_unit_test(test_refusals_name_the_file_or_the_option),
        cmocka_unit_test(test_a_signal_reports_the_rows_that_a_sink_still_had),
        cmocka_unit_test(test_a_server_runs_all_kinds_in_its_workers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
