// `braid run --dir`, as real processes that are stopped and killed.
#include "shell.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROWS = 6000, LONGEST_WAIT_MS = 20000 };

static const char *const outputs[] = {"rows.json",  "windows.csv", "pairs.csv",
                                      "totals.csv", "kinds.csv",   "rejects.csv"};

// The two files hold ten minutes, so at this speed a run takes half a second unless it is disturbed.
static const char script[] =
    "SET checkpoint_interval = '10 milliseconds';\n"
    "CREATE STREAM a (ts TIMESTAMP, k TEXT, v DOUBLE, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)\n"
    "  WITH (path = 'a.csv', speed = '${SPEED}');\n"
    "CREATE STREAM b (WATERMARK FOR ts AS ts) WITH (path = 'b.json.gz');\n"
    "CREATE TABLE names (k TEXT PRIMARY KEY, name TEXT); INSERT INTO names VALUES ('k1', 'one'), ('k2', 'two');\n"
    "CREATE QUERY rows AS SELECT a._row, name, lag(v) OVER (PARTITION BY a.k ORDER BY ts) AS earlier\n"
    "  FROM a LEFT JOIN names ON names.k = a.k;\n"
    "CREATE QUERY windows AS SELECT window_end, k, avg(v) AS mean FROM TUMBLE(a, ts, INTERVAL '7' SECOND)\n"
    "  GROUP BY window_end, k;\n"
    "CREATE QUERY pairs AS SELECT v, n FROM a [ROWS 2] JOIN b [ROWS 2] ON a.k = b.k;\n"
    "CREATE QUERY totals AS SELECT k, sum(v) AS total, median(v) AS middle FROM a GROUP BY k ORDER BY total;\n"
    "CREATE QUERY kinds AS SELECT DISTINCT k, n % 50 AS rest FROM b;\n"
    "CREATE SINK s1 FROM rows WITH (path = '${OUT}/rows.json');\n"
    "CREATE SINK s2 FROM windows WITH (path = '${OUT}/windows.csv');\n"
    "CREATE SINK s3 FROM pairs WITH (path = '${OUT}/pairs.csv');\n"
    "CREATE SINK s4 FROM totals WITH (path = '${OUT}/totals.csv');\n"
    "CREATE SINK s5 FROM kinds WITH (path = '${OUT}/kinds.csv');\n"
    "CREATE SINK s6 FROM braid_rejects WITH (path = '${OUT}/rejects.csv');\n";

static int write_inputs(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    braid_buffer a = {.memory = &memory}, b = {.memory = &memory};
    uint64_t seed = 1;
    braid_buffer_add_string(&a, "ts;k;v\n");
    for (size_t i = 0; i < ROWS; i++) {
        const size_t time_ms = 1700000000000 + 100 * i, late_ms = random_below(&seed, 1200);
        braid_buffer_print(&a, "%zu;k%zu;%zu,5%s\n", time_ms - late_ms, random_below(&seed, 5), i,
                           i % 701 == 700 ? ";" : "");
        if (i % 3 == 0)
            braid_buffer_print(&b, "{\"ts\":%zu,\"k\":\"k%zu\",\"n\":%zu}\n", time_ms, random_below(&seed, 5), i);
    }
    put_file("a.csv", braid_buffer_string(&a));
    put_file("b.json", braid_buffer_string(&b));
    put_file("all.sql", script);
    braid_buffer_fini(&a);
    braid_buffer_fini(&b);
    expect_run("gzip b.json; mkdir calm; SPEED=1e9 OUT=calm braid run all.sql", 3, "");
    return 0;
}

static size_t size_of(const char *name)
{
    struct stat facts;
    return stat(scratch_path(name), &facts) == 0 ? (size_t)facts.st_size : 0;
}

static void await_size(const char *name, size_t size)
{
    for (unsigned waited_ms = 0; size_of(name) < size; waited_ms++) {
        assert_true(waited_ms < LONGEST_WAIT_MS);
        usleep(1000);
    }
}

static void finish_and_compare(const char *out)
{
    const shell_job *job = shell_run(text_of("SPEED=1e9 OUT=%s braid run all.sql --dir %s/state", out, out));
    if (job->status != 0 && job->status != 3)
        stop_test("status %d: %s", job->status, job->err.text);
    for (size_t i = 0; i < BRAID_COUNT(outputs); i++)
        expect_run(text_of("cmp calm/%s %s/%s", outputs[i], out, outputs[i]), 0, "");
}

// Each process is ended once its first sink has grown to a seeded size.
static void test_killed_runs_write_the_bytes_of_an_undisturbed_one(BRAID_UNUSED void **state)
{
    const size_t whole = size_of("calm/rows.json");
    for (uint64_t round = 1; round <= rounds_of(1); round++) {
        const char *out = text_of("rough%u", (unsigned)round);
        uint64_t seed = round;
        assert_int_equal(mkdir(scratch_path(out), 0700), 0);
        for (size_t size = 0; size < whole; size += random_below(&seed, whole / 5)) {
            shell_job *job = shell_start(text_of("SPEED=1200 OUT=%s exec braid run all.sql --dir %s/state --cores %zu",
                                                 out, out, 1 + random_below(&seed, 2)));
            await_size(text_of("%s/rows.json", out), size);
            usleep((unsigned)random_below(&seed, 5000));
            assert_int_equal(kill(job->pid, random_below(&seed, 5) ? SIGKILL : SIGTERM), 0);
            assert_int_not_equal(shell_finish(job)->status, 1);
        }
        finish_and_compare(out);
        finish_and_compare(out);
    }
}

static void test_a_run_that_filled_the_disk_can_be_finished(BRAID_UNUSED void **state)
{
    assert_contains(
        expect_run("mkdir full; trap '' XFSZ; ulimit -f 100; SPEED=3000 OUT=full braid run all.sql --dir full/state", 1,
                   ""),
        "cannot write \"${OUT}/rows.json\"");
    finish_and_compare("full");
}

static shell_job *stop_after(const char *command, const char *awaited)
{
    shell_job *job = shell_start(command);
    shell_await(job, &job->out, awaited);
    assert_int_equal(kill(job->pid, SIGTERM), 0);
    assert_int_equal(shell_wait(job)->status, 0);
    return job;
}

static void test_a_select_over_a_followed_file_goes_on(BRAID_UNUSED void **state)
{
    static const char command[] =
        "exec braid run --dir followed -e \"CREATE STREAM s (n BIGINT) WITH (path = 'log.csv', follow = true);"
        "SELECT n, count(*) AS seen, _row FROM s GROUP BY n, _row EMIT CHANGES;"
        "SELECT sum(n) AS total FROM s EMIT CHANGES\"";
    put_file("log.csv", "n\n1\n2\n");
    assert_contains(stop_after(command, "{\"total\":3}")->err.text, "the same command goes on from here");
    expect_run("echo 3 >>log.csv; mv log.csv log.csv.1; printf 'n\\n4\\n' >log.csv", 0, "");
    assert_string_equal(
        stop_after(command, "{\"total\":10}")->out.text,
        "{\"n\":3,\"seen\":1,\"_row\":3}\n{\"total\":6}\n{\"n\":4,\"seen\":1,\"_row\":4}\n{\"total\":10}\n");
}

static void test_a_folder_is_held_only_by_a_living_run(BRAID_UNUSED void **state)
{
    static const char command[] =
        "exec braid run --dir held -e \"CREATE STREAM s (n BIGINT) WITH (path = '-'); SELECT n FROM s\"";
    shell_job *first = shell_start(command);
    shell_send(first, "{\"n\":1}\n");
    shell_await(first, &first->out, "1");
    assert_contains(expect_run(command, 1, ""), "\"held\" is in use by another engine");
    assert_int_equal(kill(first->pid, SIGKILL), 0);
    shell_wait(first);
    assert_contains(expect_run(text_of("echo '{\"n\":2}' | %s", command), 0, "{\"n\":2}\n"),
                    "the stream \"s\" has a gap");
}

static void test_a_file_that_has_changed_is_reported(BRAID_UNUSED void **state)
{
    static const char command[] =
        "exec braid run --dir changed -e \"CREATE STREAM s WITH (path = 'slow.csv', speed = 1);"
        "SELECT n FROM s\"";
    put_file("slow.csv", "ts,n\n2020-01-01,1\n2021-01-01,2\n");
    stop_after(command, "1");
    put_file("slow.csv", "ts,n\n2020-01-01,7\n2021-01-01,8\n");
    assert_contains(expect_run(command, 1, ""), "\"slow.csv\" has been replaced or cut");
    put_file("slow.csv", "ts,n\n2020-01-01,1\n2021-01-01,2\n");
    expect_run(command, 0, "{\"n\":2}\n");
    put_file("slow.csv", "ts,n\n");
    assert_contains(expect_run(command, 0, ""), "is not read again, although it has changed since");
}

static void test_paths_keep_their_meaning_in_another_working_directory(BRAID_UNUSED void **state)
{
    expect_run("mkdir -p job elsewhere", 0, "");
    put_file("job/in.csv", "n\n1\n");
    put_file("job/q.sql", "CREATE STREAM s WITH (path = 'in.csv', follow = true); SELECT n FROM s");
    stop_after("cd job; exec braid run q.sql --dir state", "1");
    expect_run("echo 2 >>job/in.csv", 0, "");
    assert_string_equal(stop_after("cd elsewhere; exec braid run ../job/q.sql --dir ../job/state", "2")->out.text,
                        "{\"n\":2.0}\n");
}

static void test_an_edited_script_inserts_into_its_tables(BRAID_UNUSED void **state)
{
    expect_run("braid run --dir tables -e 'CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (1)'", 0, "");
    expect_run("braid run --dir tables -e 'CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (1), (2);"
               "SELECT sum(a) AS total FROM t'",
               0, "{\"total\":4}\n");
    assert_contains(expect_run("braid run --dir tables -e 'CREATE TABLE t (a BIGINT, b BIGINT);"
                               "INSERT INTO t VALUES (5, 6); SELECT * FROM t'",
                               0, "{\"a\":5,\"b\":6}\n"),
                    "state of \"t\" was reset");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_killed_runs_write_the_bytes_of_an_undisturbed_one),
        cmocka_unit_test(test_a_run_that_filled_the_disk_can_be_finished),
        cmocka_unit_test(test_a_select_over_a_followed_file_goes_on),
        cmocka_unit_test(test_a_folder_is_held_only_by_a_living_run),
        cmocka_unit_test(test_a_file_that_has_changed_is_reported),
        cmocka_unit_test(test_paths_keep_their_meaning_in_another_working_directory),
        cmocka_unit_test(test_an_edited_script_inserts_into_its_tables),
    };
    return cmocka_run_group_tests(tests, write_inputs, NULL);
}
