// `braid run` on files: output, rejects, limits and sinks.
#include "shell.h"

#include <signal.h>

static int put_files(BRAID_UNUSED void **state)
{
    put_file("pair.csv", "name,n\nab,1\n=c,22\n");
    put_file("numbers.sql", "CREATE STREAM s (n BIGINT) WITH (path = '${FILE}');");
    expect_run("(echo n; seq 150000) >many.csv", 0, "");
    return 0;
}

static void test_rows_are_json_unless_on_a_terminal(BRAID_UNUSED void **state)
{
    const char *command = "braid run -e \"SELECT * FROM 'pair.csv'\"";
    const char *table = "name   n\n----  --\nab     1\n=c    22\n";
    expect_run(command, 0, "{\"name\":\"ab\",\"n\":1}\n{\"name\":\"=c\",\"n\":22}\n");
    expect_run(text_of("%s --format csv", command), 0, "name,n\nab,1\n'=c,22\n");
    expect_run(text_of("%s --format=table", command), 0, table);
    assert_string_equal(shell_finish(shell_start_on_terminal(command))->out.text, table);
}

static void test_an_empty_answer_has_a_header(BRAID_UNUSED void **state)
{
    expect_run("braid run --format csv -e \"SELECT * FROM 'pair.csv' WHERE n < 0\"", 0, "name,n\n");
}

static void test_tables_that_take_turns_are_set_apart(BRAID_UNUSED void **state)
{
    expect_run("braid run --format table -e 'CREATE STREAM s (n INT); SELECT n AS a FROM s; SELECT n + 5 AS b FROM s;"
               "INSERT INTO s VALUES (1), (2)'",
               0, "a\n-\n1\n\nb\n-\n6\n\na\n-\n2\n\nb\n-\n7\n");
}

static void test_paths_are_relative_to_their_script(BRAID_UNUSED void **state)
{
    expect_run("mkdir inner; printf 'n\\n7\\n' >inner/pair.csv; echo \"SELECT n FROM 'pair.csv'\" >inner/q.sql;"
               "braid run inner/q.sql -e \"SELECT sum(n) FROM 'pair.csv'\"",
               0, "{\"n\":7}\n{\"sum\":23}\n");
}

static void test_a_script_can_come_from_standard_input(BRAID_UNUSED void **state)
{
    expect_run("echo \"SELECT TIMESTAMP '2024-01-01' AS t\" | braid run --set timezone=Asia/Tokyo -", 0,
               "{\"t\":\"2023-12-31T15:00:00Z\"}\n");
}

static void test_the_first_ten_rejects_are_shown_and_all_are_counted(BRAID_UNUSED void **state)
{
    const char *message = expect_run("(echo n; echo 1; seq -f 'x%g' 12; echo 2) >bad.csv;"
                                     "FILE=bad.csv braid run numbers.sql -e 'SELECT sum(n) FROM s'",
                                     3, "{\"sum\":3}\n");
    assert_contains(message, "${FILE}:3: rejected (malformed): \"x1\"");
    assert_contains(message, "${FILE}:12: rejected (malformed): \"x10\"");
    assert_null(strstr(message, "x11"));
    assert_contains(message, "12 rows were rejected");
}

static void test_strict_stops_at_the_first_reject(BRAID_UNUSED void **state)
{
    put_file("zero.csv", "n\n1\n0\n2\n");
    const char *message = expect_run("FILE=zero.csv braid run --strict --format csv numbers.sql "
                                     "-e 'SELECT 6 / n AS q FROM s; SELECT count(*) FROM s'",
                                     1, "q\n6\n");
    assert_contains(message, "${FILE}:3: rejected (error): division by zero");
    assert_contains(message, "--strict");
}

static void test_a_missing_file_or_a_full_disk_is_a_failure(BRAID_UNUSED void **state)
{
    const char *message = expect_run("FILE=absent.csv braid run numbers.sql -e 'SELECT * FROM s'", 1, "");
    assert_contains(message, "cannot open \"${FILE}\"");
    message = expect_run("braid run -e 'SELECT 1' >/dev/full", 1, "");
    assert_contains(message, "standard output");
    message = expect_run("braid run -e 'SELECT 1 AS one WHERE false' --format csv >/dev/full", 1, "");
    assert_contains(message, "standard output");
}

static void test_a_reader_that_leaves_ends_the_run_quietly(BRAID_UNUSED void **state)
{
    assert_string_equal(
        expect_run("FILE=many.csv braid run numbers.sql -e 'SELECT * FROM s' | head -1", 128 + SIGPIPE, "{\"n\":1}\n"),
        "");
}

static void test_past_the_memory_limit_only_the_largest_query_stops(BRAID_UNUSED void **state)
{
    const char *message =
        expect_run("FILE=many.csv braid run --memory 8M --cores 1 numbers.sql -e \"CREATE QUERY greedy AS "
                   "SELECT repeat('x', 100) || n AS k, count(*) FROM s GROUP BY k; SELECT count(*) FROM s\"",
                   1, "{\"count\":150000}\n");
    assert_contains(message, "query \"greedy\" was stopped");
    assert_contains(message, "--memory");
}

static void test_a_refused_script_leaves_its_sinks_files_alone(BRAID_UNUSED void **state)
{
    put_file("kept.csv", "n\n1\n");
    put_file("sink.sql", "CREATE STREAM s (k BIGINT); CREATE SINK o FROM s WITH (path = 'kept.csv')");
    expect_run("braid run sink.sql -e 'SELECT nothing FROM s' 2>/dev/null || cat kept.csv", 0, "n\n1\n");
    expect_run("braid run sink.sql; cat kept.csv", 0, "k\n");
}

static void test_a_select_waits_for_the_file_that_fills_its_table(BRAID_UNUSED void **state)
{
    put_file("latest.csv", "k,v\n1,10\n2,20\n1,30\n");
    put_file("latest.sql", "CREATE STREAM s WITH (path = 'latest.csv');"
                           "CREATE TABLE t (k BIGINT PRIMARY KEY, v BIGINT) FROM s; SELECT sum(v) FROM t");
    expect_run("braid run latest.sql", 0, "{\"sum\":50}\n");
    put_file("unseen.sql", "CREATE TABLE t (k BIGINT PRIMARY KEY); CREATE STREAM s (k BIGINT);"
                           "SELECT t.k FROM t LEFT JOIN s ON s.k = t.k WHERE s.k IS NULL;"
                           "INSERT INTO s VALUES (1); INSERT INTO t VALUES (1), (2)");
    expect_run("braid run unseen.sql", 0, "{\"k\":2}\n");
}

static void test_a_dumped_plan_finds_the_file_that_it_names(BRAID_UNUSED void **state)
{
    put_file("named.csv", "n\n1\n2\n");
    expect_run("braid explain --format turtle -e \"CREATE QUERY q AS SELECT n FROM 'named.csv' WHERE n > 1\" >q.ttl;"
               "braid run q.ttl -e 'SELECT * FROM q'",
               0, "{\"n\":2}\n");
}

static void test_a_table_that_is_stopped_answers_nothing(BRAID_UNUSED void **state)
{
    expect_run("(echo n; seq 100000) >many.csv; braid run --memory 2M 2>/dev/null"
               " -e \"CREATE TABLE t WITH (path = 'many.csv'); SELECT count(*) FROM t\"",
               1, "");
}

static void test_sinks_write_the_format_of_their_name(BRAID_UNUSED void **state)
{
    put_file("sinks.sql", "CREATE QUERY q AS SELECT * FROM 'pair.csv' WHERE n > 1;"
                          "CREATE SINK a FROM q WITH (path = 'a.csv');"
                          "CREATE SINK b FROM q WITH (path = 'b.jsonl');"
                          "CREATE SINK c FROM q WITH (path = 'c.tsv', header = false, escape_formulas = false);");
    expect_run("braid explain sinks.sql >/dev/null; test ! -e a.csv", 0, "");
    expect_run("braid run sinks.sql; cat a.csv b.jsonl c.tsv", 0,
               "name,n\n'=c,22\n{\"name\":\"=c\",\"n\":22}\n=c\t22\n");
}

static void test_a_sink_cannot_overwrite_an_input(BRAID_UNUSED void **state)
{
    const char *message =
        expect_run("FILE=pair.csv braid run numbers.sql -e \"CREATE SINK o FROM s WITH (path = './pair.csv')\"", 2, "");
    assert_contains(message, "would overwrite");
    assert_string_equal(get_file(scratch_path("pair.csv")), "name,n\nab,1\n=c,22\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_are_json_unless_on_a_terminal),
        cmocka_unit_test(test_an_empty_answer_has_a_header),
        cmocka_unit_test(test_tables_that_take_turns_are_set_apart),
        cmocka_unit_test(test_paths_are_relative_to_their_script),
        cmocka_unit_test(test_a_script_can_come_from_standard_input),
        cmocka_unit_test(test_the_first_ten_rejects_are_shown_and_all_are_counted),
        cmocka_unit_test(test_strict_stops_at_the_first_reject),
        cmocka_unit_test(test_a_missing_file_or_a_full_disk_is_a_failure),
        cmocka_unit_test(test_a_reader_that_leaves_ends_the_run_quietly),
        cmocka_unit_test(test_past_the_memory_limit_only_the_largest_query_stops),
        cmocka_unit_test(test_a_refused_script_leaves_its_sinks_files_alone),
        cmocka_unit_test(test_a_select_waits_for_the_file_that_fills_its_table),
        cmocka_unit_test(test_a_dumped_plan_finds_the_file_that_it_names),
        cmocka_unit_test(test_a_table_that_is_stopped_answers_nothing),
        cmocka_unit_test(test_sinks_write_the_format_of_their_name),
        cmocka_unit_test(test_a_sink_cannot_overwrite_an_input),
    };
    return cmocka_run_group_tests(tests, put_files, NULL);
}
