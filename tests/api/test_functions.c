// Registered functions, and the forks that pure ones make worthwhile. Runs under ThreadSanitizer.
#include "client.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 300 };

static const braid_type bigint = BRAID_TYPE_BIGINT;

static braid_status triple(const braid_value *arguments, braid_value *result, BRAID_UNUSED void *user,
                           braid_error *error)
{
    *result = braid_integer(arguments->integer * 3);
    (void)snprintf(error->message, sizeof error->message, "%s", "thirteen is unlucky");
    return arguments->integer == 13 ? BRAID_ERR_DATA : BRAID_OK;
}

static braid_status next_ticket(BRAID_UNUSED const braid_value *arguments, braid_value *result, void *count,
                                BRAID_UNUSED braid_error *error)
{
    *result = braid_integer(++*(int64_t *)count);
    return BRAID_OK;
}

static void define(braid_engine *engine, const char *name, braid_function_call *call, void *count)
{
    const braid_function function = {sizeof function, name, &bigint, 1, call, count, bigint, .pure = !count};
    braid_error error;
    assert_ok(braid_register_function(engine, &function, &error), error);
}

static void add_up(const braid_row *row, void *sum)
{
    *(int64_t *)sum += braid_get_int(row, 0);
}

static void note_forks(const braid_row *row, void *forks)
{
    char line[400];
    size_t length;
    const char *text = braid_get_text(row, 0, &length);
    (void)snprintf(line, sizeof line, "%.*s", (int)length, text);
    if (strstr(line, "in 2 queries"))
        *(long *)forks = strtol((char *)must(strstr(line, "); ")) + 2, NULL, 10);
}

static void push_all(braid_engine *engine)
{
    braid_writer *writer = writer_of(engine, "s");
    for (int n = 0; n < ROWS; n++)
        assert_int_equal(push_pair(writer, n, 1), BRAID_OK);
    flush(engine);
}

static void test_separate_queries_on_one_stream_fork(BRAID_UNUSED void **state)
{
    braid_engine *engine = start((braid_options){.cores = 2}, "CREATE STREAM s (n BIGINT, one BIGINT)");
    int64_t first = 0, second = 0;
    size_t rejects = 0;
    long forks = 0;
    define(engine, "triple", triple, NULL);
    exec(engine, "SET parallel = 'always'; CREATE QUERY a AS SELECT triple(n) FROM s;"
                 "CREATE QUERY b AS SELECT triple(one) FROM s");
    subscribe(engine, "a", add_up, &first);
    subscribe(engine, "b", add_up, &second);
    subscribe(engine, "braid_rejects", count_row, &rejects);
    push_all(engine);
    assert_int_equal(first, 3 * (ROWS * (ROWS - 1) / 2 - 13));
    assert_int_equal(second, 3 * ROWS);
    assert_int_equal(rejects, 1);
    const braid_listener listener = {sizeof listener, note_forks, NULL, &forks};
    assert_int_equal(braid_exec_with(engine, "EXPLAIN ANALYZE a", &listener, NULL), BRAID_OK);
    assert_true(forks > 0);
    braid_close(engine);
}

static void test_an_impure_function_runs_once_for_each_row_that_needs_it(BRAID_UNUSED void **state)
{
    braid_engine *engine = start((braid_options){.cores = 2}, "CREATE STREAM s (n BIGINT, one BIGINT)");
    int64_t calls = 0, sum = 0;
    define(engine, "triple", triple, NULL);
    define(engine, "ticket", next_ticket, &calls);
    exec(engine, "SET parallel = 'always'; CREATE QUERY other AS SELECT triple(one) FROM s;"
                 "CREATE QUERY q AS SELECT ticket(n), triple(one) FROM s WHERE n % 3 = 0 AND triple(one) = 3");
    subscribe(engine, "q", add_up, &sum);
    push_all(engine);
    assert_int_equal(calls, ROWS / 3);
    assert_int_equal(sum, calls * (calls + 1) / 2);
    braid_close(engine);
}

static void test_merging_files_does_not_compute_their_other_columns_again(BRAID_UNUSED void **state)
{
    static const char rows[] = "ts,n\n2024-01-01,1\n2024-01-02,2\n";
    braid_engine *engine = start((braid_options){.cores = 1}, "");
    const char *path = scratch_file("rows.csv", rows, strlen(rows));
    int64_t calls = 0;
    char sql[1000];
    define(engine, "ticket", next_ticket, &calls);
    (void)snprintf(sql, sizeof sql,
                   "CREATE STREAM s (t AS ticket(n), ts TIMESTAMP, n BIGINT) WITH (path = '%s');"
                   "SELECT t FROM s UNION ALL SELECT n FROM '%s'",
                   path, path);
    exec(engine, sql);
    assert_int_equal(calls, 2);
    braid_close(engine);
}

static void test_a_plugin_is_added_from_its_description_but_not_to_a_server(BRAID_UNUSED void **state)
{
    const braid_function function = {sizeof function, "triple", &bigint, 1, triple, NULL, bigint, .pure = true};
    const braid_plugin plugin = {.size = sizeof plugin,
                                 .abi = BRAID_PLUGIN_ABI,
                                 .name = "mine",
                                 .functions = (const braid_function *[]){&function, NULL}};
    braid_engine *engine = start((braid_options){.cores = 1}, ""),
                 *connection = start((braid_options){.directory = on_a_server}, "");
    braid_error error;
    assert_ok(braid_register_plugin(engine, &plugin, &error), error);
    exec(engine, "SELECT triple(2)");
    assert_int_not_equal(braid_load_plugin(engine, scratch_path("absent.so"), &error), BRAID_OK);
    assert_contains(error.message, "absent.so");
    assert_int_equal(braid_register_plugin(connection, &plugin, &error), BRAID_ERR_INVALID);
    assert_contains(error.hint, "--plugin");
    braid_close(engine);
    braid_close(connection);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_separate_queries_on_one_stream_fork),
        cmocka_unit_test(test_an_impure_function_runs_once_for_each_row_that_needs_it),
        cmocka_unit_test(test_merging_files_does_not_compute_their_other_columns_again),
        cmocka_unit_test(test_a_plugin_is_added_from_its_description_but_not_to_a_server),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
