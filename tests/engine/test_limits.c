// The limits, and running out of memory.
#include "rig.h"

enum { LIMIT_BYTES = 4 << 20 };

static rig *open_limited(size_t cores)
{
    return rig_open((braid_runtime_options){.scheduler.cores = cores, .memory_limit_bytes = LIMIT_BYTES});
}

static void push_numbers(rig *r, const char *name, int64_t count)
{
    braid_inlet inlet;
    assert_ok(braid_inlet_open(r->runtime, name, &inlet, &r->error), r->error);
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(braid_source_push(inlet.source, &(braid_value){.integer = i}, 1), BRAID_OK);
    assert_int_equal(braid_inlet_close(r->runtime, &inlet), BRAID_OK);
}

// The largest is on another stream than the one that passes the limit, and shares a fork with a query that goes on.
static void test_the_memory_limit_stops_and_names_the_largest_query(BRAID_UNUSED void **state)
{
    static const char keep[] = "CREATE OR REPLACE QUERY %s AS SELECT a.k FROM (SELECT k, repeat('x', 1000) AS pad"
                               "  FROM %s WHERE k >= 0) [ROWS 9999] a JOIN none [ROWS 1] b ON a.pad = b.pad";
    for (size_t cores = 1; cores <= 2; cores++) {
        rig *r = open_limited(cores);
        run(r, "SET parallel = 'always'; CREATE STREAM s (k BIGINT); CREATE STREAM u (k BIGINT);"
               "CREATE STREAM none (pad TEXT); CREATE QUERY light AS SELECT k + 1 AS k FROM s WHERE k < 0 AND k > -9");
        run(r, keep, "large", "s");
        run(r, "CREATE QUERY small AS SELECT k, max(repeat('x', 1000)) AS pad FROM u GROUP BY k EMIT CHANGES");
        listen_to(r, "light");
        push_numbers(r, "s", 2200);
        assert_string_equal(heard(r), "");
        push_numbers(r, "u", 1000);
        assert_int_equal(braid_runtime_flush(r->runtime, &r->error), BRAID_ERR_NO_MEMORY);
        assert_contains(r->error.message, "query \"large\" was stopped: the memory limit of 4096 KiB");
        assert_true(braid_runtime_memory(r->runtime)->used_bytes < LIMIT_BYTES);
        assert_string_equal(run(r, "INSERT INTO s VALUES (-3); SHOW QUERIES"),
                            "light,running,1\nlarge,stopped,0\nsmall,running,1000\n");
        assert_string_equal(heard(r), "light: -2\n");
        run(r, keep, "large", "s");
        assert_contains(run(r, "SHOW QUERIES"), "large,running");
        rig_close(r);
    }
}

static void test_a_select_fails_if_it_or_what_it_reads_is_stopped(BRAID_UNUSED void **state)
{
    rig *r = open_limited(1);
    run(r, "CREATE STREAM s (k BIGINT); CREATE QUERY q AS SELECT k, repeat('x', 1000) AS pad FROM s;"
           "CREATE TABLE t (k BIGINT PRIMARY KEY, pad TEXT) FROM q");
    push_numbers(r, "s", 1000);
    assert_contains(refusal(r, BRAID_ERR_NO_MEMORY, "\nSELECT pad || pad || pad || pad || k AS p FROM t ORDER BY p"),
                    "the SELECT at line 2 was stopped: the memory limit");
    assert_string_equal(run(r, "SELECT count(*) FROM t"), "1000\n");
    push_numbers(r, "s", 5000);
    assert_int_equal(braid_runtime_flush(r->runtime, &r->error), BRAID_ERR_NO_MEMORY);
    assert_contains(refusal(r, BRAID_ERR_STATE, "SELECT count(*) FROM t"), "table \"t\" has been stopped");
    assert_string_equal(run(r, "SELECT 1"), "1\n");
    rig_close(r);
}

// `count` copies of a piece, in which each # is the copy's number and each @ the next.
static const char *repeated(rig *r, const char *piece, size_t count)
{
    braid_buffer text = {.memory = &r->memory};
    for (size_t i = 0; i < count; i++) {
        for (const char *c = piece; *c; c++) {
            if (*c == '#' || *c == '@')
                braid_buffer_print(&text, "%zu", i + (*c == '@'));
            else
                braid_buffer_add_char(&text, *c);
        }
    }
    const char *copy = must(braid_arena_string(&r->arena, text.bytes, text.length));
    braid_buffer_fini(&text);
    return copy;
}

static void test_each_limit_is_reached_and_then_named(void **state)
{
    rig *r = *state;
    assert_contains(refusal(r, BRAID_ERR_LIMIT, "SELECT '%s'", repeated(r, "x", 1 << 20)), "1 MiB");
    assert_contains(refusal(r, BRAID_ERR_LIMIT, "SELECT %s1%s", repeated(r, "(", 201), repeated(r, ")", 201)), "200");
    run(r, "CREATE STREAM wide (%s k BIGINT)", repeated(r, "c# BIGINT,", BRAID_MAX_COLUMNS - 1));
    assert_contains(
        refusal(r, BRAID_ERR_LIMIT, "CREATE STREAM wider (%s k BIGINT)", repeated(r, "c# BIGINT,", BRAID_MAX_COLUMNS)),
        "192");
    run(r, "CREATE STREAM s (k BIGINT, a TEXT, b TEXT)");
    assert_contains(refusal(r, BRAID_ERR_LIMIT, "INSERT INTO s VALUES (1, repeat('x', 9000000), repeat('y', 9000000))"),
                    "16 MiB");
    static const char join[] = "CREATE OR REPLACE QUERY j AS SELECT a0.k FROM s [ROWS 1] a0 %s";
    run(r, join, repeated(r, "JOIN s [ROWS 1] a@ ON a@.k = a#.k ", BRAID_MAX_JOIN_INPUTS - 1));
    assert_contains(refusal(r, BRAID_ERR_LIMIT, join, repeated(r, "JOIN s [ROWS 1] a@ ON a@.k = a#.k ", 32)), "32");
    listen_to(r, "j");
    run(r, "INSERT INTO s (k) VALUES (7)");
    assert_string_equal(heard(r), "j: 7\n");
}

static void test_a_chain_of_queries_has_a_limit_too(void **state)
{
    rig *r = *state;
    run(r, "CREATE STREAM q0 (k BIGINT)");
    assert_contains(
        refusal(r, BRAID_ERR_LIMIT, "%s", repeated(r, "CREATE QUERY q@ AS SELECT k + 1 AS k FROM q#;", 1001)), "1000");
    listen_to(r, "q999");
    run(r, "INSERT INTO q0 VALUES (0)");
    assert_string_equal(heard(r), "q999: 999\n");
}

static braid_status run_script(braid_memory *memory, void *sql)
{
    const braid_runtime_options options = {
        .mode = BRAID_SCRIPTED, .scheduler.cores = 1, .allocator = memory->allocator};
    braid_runtime *runtime;
    braid_error error;
    BRAID_TRY(braid_runtime_new(&options, &runtime, &error));
    braid_status status = braid_runtime_exec(runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &error);
    if (status == BRAID_OK)
        status = braid_runtime_run(runtime, NULL, NULL, &error);
    if (status == BRAID_OK)
        status = braid_runtime_flush(runtime, &error);
    braid_runtime_free(runtime);
    return status;
}

static void test_any_allocation_of_a_script_may_fail(void **state)
{
    rig *r = *state;
    const char *path = file_of("rows.csv", "n,k\n1,1\n2,x\n15,1\n3,1\n");
    char *sql = braid_arena_print(
        &r->arena,
        "CREATE STREAM s (n BIGINT, k BIGINT, ts AS to_timestamp(n), WATERMARK FOR ts AS ts) WITH (path = '%s');"
        "CREATE TABLE t (k BIGINT PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b');"
        "CREATE QUERY q AS SELECT count(*) AS c FROM TUMBLE(s, ts, INTERVAL '10s') GROUP BY window_end;"
        "CREATE SINK o FROM q WITH (path = '/dev/null'); DELETE FROM t WHERE k = 2;"
        "SELECT name FROM s JOIN t ON t.k = s.k UNION ALL SELECT reason FROM braid_rejects; EXPLAIN ANALYZE q",
        path);
    fail_each_allocation(run_script, must(sql));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_memory_limit_stops_and_names_the_largest_query),
        cmocka_unit_test(test_a_select_fails_if_it_or_what_it_reads_is_stopped),
        rig_test(test_each_limit_is_reached_and_then_named),
        rig_test(test_a_chain_of_queries_has_a_limit_too),
        rig_test(test_any_allocation_of_a_script_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
