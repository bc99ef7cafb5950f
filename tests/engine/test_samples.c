// What the first release stored goes on working, and what a later one stores is refused. Set BRAID_WRITE_SAMPLES to
// make the sample of a new version; one that has been released is never written again.
#include "far_end.h"
#include "restarts.h"

#include <stdio.h>
#include <stdlib.h>

#define SAMPLE(name) BRAID_SOURCE_DIR "/tests/samples/" name
#define MINUTES "TUMBLE(s, ts, INTERVAL '1' MINUTE)"
#define SERIES "s, series => k, value => v, step => INTERVAL '4' SECOND, points => 16, every => 4"

enum { SAVED_ROWS = 90, ROWS = 200, VERSION_AT = 8 };

// Each keeps another kind of state.
static const char *const queries[] = {
    "SELECT window_end, k, count(*), count(DISTINCT n) AS kinds, sum(n), avg(v), min(k), max(v), stddev_samp(v),"
    " corr(v, n), bool_or(n > 5), first(v), last(v), median(v) FROM " MINUTES " GROUP BY window_end, k",
    "SELECT window_end, sum(v) FROM HOP(s, ts, INTERVAL '20' SECOND, INTERVAL '1' MINUTE) GROUP BY window_end",
    "SELECT window_start, n, count(*) FROM SESSION(s PARTITION BY n, ts, INTERVAL '9' SECOND) GROUP BY window_start, n",
    "SELECT k, sum(n) FROM s GROUP BY k EMIT CHANGES",
    "SELECT lag(v, 2) OVER (PARTITION BY k ORDER BY ts), held(n > 1) OVER (PARTITION BY k ORDER BY ts) FROM s",
    "SELECT max(v) OVER (ORDER BY ts RANGE BETWEEN INTERVAL '9' SECOND PRECEDING AND CURRENT ROW) FROM s",
    "SELECT * FROM (SELECT k, total, row_number() OVER (PARTITION BY window_end ORDER BY total DESC) AS place FROM"
    " (SELECT window_end, k, sum(v) AS total FROM " MINUTES " GROUP BY window_end, k)) WHERE place = 1",
    "SELECT a.v, b.v AS w FROM s a LEFT JOIN s b ON a.n = b.n + 1 AND b.ts BETWEEN a.ts - INTERVAL '5' SECOND AND a.ts",
    "SELECT a.v, b.v AS w FROM s [RANGE 5 SECONDS] a JOIN s [RANGE 9 SECONDS] b ON a.n = b.n + 1",
    "SELECT a.v, b.v AS w FROM s [ROWS 3] a JOIN s [PARTITION BY k ROWS 1] b ON a.n = b.n + 1",
    "SELECT s.v, latest.v AS w FROM s JOIN latest ON latest.n = s.n + 1",
    "SELECT n FROM s LIMIT 100",
    "SELECT * FROM CORRELATE(" SERIES ", threshold => 0.1)",
    "SELECT * FROM CORRELATE(" SERIES ", threshold => 0.1, method => 'dft')",
    "SELECT * FROM CORRELATE(" SERIES ", threshold => 0.1, method => 'hierarchy')",
    "SELECT * FROM SUMMARIZE(" SERIES ")",
};

static void push_rows(gateway *g, int64_t first, int64_t end)
{
    for (int64_t i = first; i < end; i++)
        gateway_push(g, "s",
                     (braid_value[]){braid_integer(START_US + (i - ROWS) * BRAID_SECOND_US),
                                     braid_string((const char *[]){"a", "b", "c"}[i % 3]), braid_integer(i * i % 11),
                                     braid_real((double)(i * 37 % 101) / 4)});
}

static void start_and_push(gateway *g, const char *name)
{
    gateway_open(g, name);
    run(g->engine, "CREATE STREAM s (ts TIMESTAMP, k TEXT, n BIGINT, v DOUBLE,"
                   " WATERMARK FOR ts AS ts - INTERVAL '2' SECOND);"
                   "CREATE TABLE latest (n BIGINT PRIMARY KEY, v DOUBLE) FROM s");
    for (size_t i = 0; i < BRAID_COUNT(queries); i++)
        run(g->engine, "CREATE QUERY q%zu AS %s", i, queries[i]);
    push_rows(g, 0, SAVED_ROWS);
}

static const char *the_rest(gateway *g)
{
    for (size_t i = 0; i < BRAID_COUNT(queries); i++)
        listen_to(g->engine, text_of("q%zu", i));
    push_rows(g, SAVED_ROWS, ROWS);
    return heard(g->engine);
}

static void test_every_kind_of_saved_state_goes_on_as_if_there_had_been_no_stop(BRAID_UNUSED void **state)
{
    gateway unbroken = {0}, resumed = {0};
    start_and_push(&unbroken, "unbroken");
    if (getenv("BRAID_WRITE_SAMPLES")) {
        run(unbroken.engine, "CHECKPOINT");
        copy_folder(unbroken.folder, SAMPLE("state-1"));
    }
    copy_folder(SAMPLE("state-1"), scratch_path("resumed"));
    gateway_open(&resumed, "resumed");
    const char *rows = the_rest(&resumed);
    assert_null(strstr(gateway_told(&resumed), "reset"));
    assert_string_equal(rows, the_rest(&unbroken));
    for (size_t i = 0; i < BRAID_COUNT(queries); i++)
        if (!strstr(rows, text_of("q%zu: ", i)))
            stop_test("there are no rows of %s", queries[i]);
    gateway_close(&unbroken);
    gateway_close(&resumed);
}

static void expect_refusal_of_version_2(const char *sample, const char *file, const char *noun)
{
    const char *folder = scratch_path(noun), *path = text_of("%s/%s", folder, file);
    copy_folder(sample, folder);
    FILE *changed = must(fopen(path, "r+"));
    assert_true(fseek(changed, VERSION_AT, SEEK_SET) == 0 && fputc(2, changed) == 2 && fclose(changed) == 0);

    braid_runtime *runtime;
    braid_error error;
    const braid_runtime_options options = {.directory = folder, .scheduler.cores = 1};
    braid_status status = braid_runtime_new(&options, &runtime, &error);
    if (status == BRAID_OK) {
        assert_ok(braid_runtime_add_plugin(runtime, &far_plugin, &error), error);
        status = braid_runtime_resume(runtime, &error);
        braid_runtime_free(runtime);
    }
    assert_int_equal(status, BRAID_ERR_STATE);
    assert_contains(error.message,
                    text_of("%s \"%s\" has format version 2, and this Braid reads version 1", noun, path));
}

static void test_each_file_of_a_newer_version_is_named_and_refused(BRAID_UNUSED void **state)
{
    far_reset();
    expect_refusal_of_version_2(SAMPLE("home-1"), "checkpoint", "checkpoint");
    expect_refusal_of_version_2(SAMPLE("home-1"), "log/0000000000000002", "log");
    expect_refusal_of_version_2(SAMPLE("spill-1"), "spill/30e1d49eb76fa080/0000000000000000", "spill file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_kind_of_saved_state_goes_on_as_if_there_had_been_no_stop),
        cmocka_unit_test(test_each_file_of_a_newer_version_is_named_and_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
