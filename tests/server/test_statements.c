// Statements, rows and answers, within one worker and across several.
// Runs under ThreadSanitizer.
#include "rig.h"

#include <sched.h>
#include <signal.h>

static void test_a_statement_acts_between_the_rows_before_and_after_it(void **state)
{
    server *s = server_start(state, "-e 'CREATE STREAM s (n BIGINT); CREATE QUERY q AS SELECT n FROM s'");
    collector *rows = collect(s, "q");
    braid_writer *writer = open_writer(s, "s");
    push_numbers(writer, 1, 2);
    sql(s, "CREATE OR REPLACE QUERY q AS SELECT n * 10 AS n FROM s; INSERT INTO s VALUES (3)");
    push_numbers(writer, 4, 4);
    flush(s);
    assert_string_equal(collected(rows), "1\n2\n30\n40\n");
    await_rows(s, "SHOW QUERIES", "q,running,4\n");
    assert_contains(sql_refusal(s, "DROP QUERY q"), "open subscription");
}

static void test_a_refusal_has_its_place_in_the_script_and_changes_nothing(void **state)
{
    server *s = server_start(state, "-e 'CREATE STREAM s (n BIGINT)'");
    assert_contains(sql_refusal(s, "SHOW STREAMS;\n  INSERT INTO t VALUES (1)"), "2:15: ");
    assert_contains(sql_refusal(s, "SHOW STREAMS; SELECT m FROM s"), "1:22: ");
    assert_contains(sql_refusal(s, "SELECT n FROM s"), "would never return");
    assert_contains(sql_refusal(s, "CREATE SINK k FROM s WITH (path = '/no/such/folder/k.csv')"), "/no/such/folder");
    assert_contains(sql_refusal(s, "CREATE TABLE t (n BIGINT) WITH (path = '/no/such/t.csv')"), "/no/such/t.csv");
    assert_string_equal(sql(s, "SHOW SINKS; SHOW TABLES"), "");
    assert_null(strstr(sql(s, "SHOW HISTORY"), "CREATE SINK"));
    server_end(s, SIGKILL);
    assert_string_equal(sql(server_start(state, NULL), "SHOW SINKS; SHOW TABLES"), "");
}

static void test_writers_of_one_client_keep_their_order_across_processes(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE TABLE t (n BIGINT PRIMARY KEY); CREATE STREAM s (n BIGINT);"
           "CREATE QUERY here AS SELECT s.n FROM s LEFT JOIN t ON t.n = s.n LEFT JOIN t u ON u.n = s.n + 1"
           "  WHERE t.n IS NULL OR u.n IS NOT NULL;"
           "CREATE QUERY there WITH (process = 'other') AS SELECT s.n FROM s LEFT JOIN t ON t.n = s.n"
           "  LEFT JOIN t u ON u.n = s.n + 1 WHERE t.n IS NULL OR u.n IS NOT NULL");
    collector *here = collect(s, "here"), *there = collect(s, "there");
    braid_writer *table = open_writer(s, "t"), *stream = open_writer(s, "s");
    for (int64_t n = 1; n <= 2000; n++) {
        push_numbers(table, n, n);
        push_numbers(stream, n, n);
    }
    push_numbers(stream, 5, 5);
    flush(s);
    assert_string_equal(collected(here), "5\n");
    assert_string_equal(collected(there), "5\n");
}

static void test_a_table_is_looked_up_in_another_process_and_after_its_restart(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE TABLE t (n BIGINT PRIMARY KEY, word TEXT); INSERT INTO t VALUES (1, 'one'), (2, 'two');"
           "CREATE STREAM s (n BIGINT);"
           "CREATE QUERY q WITH (process = 'other') AS SELECT s.n, word FROM s LEFT JOIN t ON t.n = s.n");
    collector *rows = collect(s, "q");
    sql(s, "INSERT INTO s VALUES (1), (2); DELETE FROM t WHERE n = 1; INSERT INTO t VALUES (2, 'zwei');"
           "INSERT INTO s VALUES (1), (2)");
    flush(s);
    assert_string_equal(collected(rows), "1,one\n2,two\n1,\n2,zwei\n");
    server_kill_worker(s, "other");
    sql(s, "INSERT INTO s VALUES (1), (2)");
    flush(s);
    assert_string_equal(collected(rows), "1,\n2,zwei\n");
}

static void test_a_query_moves_between_processes_with_no_row_lost_or_doubled(void **state)
{
    server *s = server_start(state, "-e 'CREATE STREAM s (n BIGINT); CREATE QUERY q AS SELECT n FROM s'");
    collector *rows = collect(s, "q");
    braid_writer *writer = open_writer(s, "s");
    push_numbers(writer, 1, 2);
    assert_contains(sql(s, "CREATE OR REPLACE QUERY q WITH (process = 'a b') AS SELECT n FROM s"),
                    "from the process \"main\" to \"a b\"");
    assert_string_equal(server_fact(s, "queries", "q", "process"), "\"a b\"");
    push_numbers(writer, 3, 4);
    sql(s, "CREATE OR REPLACE QUERY q AS SELECT n FROM s");
    push_numbers(writer, 5, 6);
    flush(s);
    assert_string_equal(collected(rows), "1\n2\n3\n4\n5\n6\n");
    assert_int_equal(rows->missed, 0);
    assert_null(server_fact(s, "processes", "a b", "pid"));
}

// The longer way is held still for a while, so that the next INSERT would overtake it if it could.
static void test_an_insert_is_not_overtaken_on_its_way_through_other_processes(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM a (n BIGINT); CREATE STREAM b (n BIGINT);"
           "CREATE QUERY far WITH (process = 'p') AS SELECT n FROM a;"
           "CREATE QUERY met WITH (process = 'r') AS SELECT n FROM far UNION ALL SELECT n FROM b");
    collector *rows = collect(s, "met");
    const pid_t worker = server_pid(s, "p");
    freeze(worker);
    shell_job *thaw = shell_start(text_of("sleep 0.3; kill -CONT %d", (int)worker));
    sql(s, "INSERT INTO a VALUES (1); INSERT INTO b VALUES (2); INSERT INTO a VALUES (3); INSERT INTO b VALUES (4)");
    shell_finish(thaw);
    flush(s);
    assert_string_equal(collected(rows), "1\n2\n3\n4\n");
}

static void test_the_memory_limit_is_for_all_processes_together(void **state)
{
    server *s = server_start(state, "--memory 40M --set checkpoint_interval=1h");
    const char *rest = "|| n AS t, count(*) AS c FROM TUMBLE(s, ts, INTERVAL '1' DAY) GROUP BY window_end, t";
    sql(s, text_of("CREATE STREAM s (n BIGINT, ts AS to_timestamp(n), WATERMARK FOR ts AS ts);"
                   "CREATE QUERY small AS SELECT repeat('x', 80000) %s;"
                   "CREATE QUERY large WITH (process = 'p') AS SELECT repeat('x', 140000) %s",
                   rest, rest));
    for (int n = 0; n < 200; n += 4)
        sql(s, text_of("INSERT INTO s VALUES (%d), (%d), (%d), (%d)", n, n + 1, n + 2, n + 3));
    shell_await(s->job, &s->job->err, "query \"large\" was stopped: the memory limit of 40960 KiB");
    assert_string_equal(server_fact(s, "queries", "small", "state"), "\"running\"");
    assert_string_equal(server_fact(s, "queries", "small", "rows_in"), "200");
}

static void test_processes_may_not_form_a_cycle(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM s (n BIGINT); CREATE QUERY one WITH (process = 'a') AS SELECT n FROM s;"
           "CREATE QUERY two WITH (process = 'b') AS SELECT n FROM one");
    assert_contains(sql_refusal(s, "CREATE QUERY three WITH (process = 'a') AS SELECT n FROM two"), "form a cycle");
    collector *rows = (sql(s, "CREATE QUERY three AS SELECT n FROM two"), collect(s, "three"));
    sql(s, "INSERT INTO s VALUES (7)");
    flush(s);
    assert_string_equal(collected(rows), "7\n");
    assert_string_equal(server_fact(s, "queries", "three", "process"), "\"b\"");
}

static void test_a_rewrite_changes_queries_in_two_processes_at_one_row(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM s (n BIGINT); CREATE QUERY one AS SELECT n FROM s WHERE n % 2 = 0;"
           "CREATE QUERY two WITH (process = 'other') AS SELECT n FROM one WHERE n % 2 = 0");
    collector *rows = collect(s, "two");
    braid_writer *writer = open_writer(s, "s");
    push_numbers(writer, 1, 4);
    sql(s, "SPARQL { DELETE { ?f braid:predicate ?old } INSERT { ?f braid:predicate \"n % 2 = 1\" }"
           "         WHERE { ?f braid:predicate ?old } }");
    push_numbers(writer, 5, 8);
    flush(s);
    assert_string_equal(collected(rows), "2\n4\n5\n7\n");
    assert_contains(sql(s, "EXPLAIN ANALYZE two"), "n % 2 = 1");
    await_rows(s, "SHOW QUERIES", "one,running,4\ntwo,running,4\n");
    await_true(has_text(sql(s, "SPARQL { SELECT ?o WHERE { GRAPH braid:stats { query:two ?p ?o } } }"), "4\n"));
}

static void test_sources_are_chosen_in_another_process(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM a (n BIGINT); CREATE STREAM b (n BIGINT); CREATE STREAM knob (n BIGINT);"
           "SPARQL { INSERT DATA { stream:a <urn:at> 1 . stream:b <urn:at> 2 } };"
           "CREATE QUERY q WITH (process = 'other') AS SELECT _source, n FROM ?s"
           "  METADATA { SELECT ?s WHERE { VALUES (?k) { SELECT n FROM knob } ?s <urn:at> ?k } }");
    collector *rows = collect(s, "q");
    sql(s, "INSERT INTO knob VALUES (1); INSERT INTO a VALUES (1); INSERT INTO b VALUES (2);"
           "INSERT INTO knob VALUES (2); INSERT INTO a VALUES (3); INSERT INTO b VALUES (4);"
           "CREATE STREAM c (n BIGINT); SPARQL { INSERT DATA { stream:c <urn:at> 2 } }; INSERT INTO c VALUES (5)");
    flush(s);
    assert_string_equal(collected(rows), "a,1\nb,4\nc,5\n");
    await_rows(s, "SPARQL { SELECT ?n WHERE { ?scan braid:source ?s . ?s <urn:at> ?k ; braid:name ?n } ORDER BY ?n }",
               "b\nc\n");
}

static void test_the_rejects_of_every_process_are_one_stream(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM s (n BIGINT); CREATE QUERY here AS SELECT 1 / n AS r FROM s;"
           "CREATE QUERY there WITH (process = 'other') AS SELECT 1 / (n - 1) AS r FROM s;"
           "CREATE QUERY seen WITH (process = 'third') AS SELECT source, reason FROM braid_rejects");
    collector *direct = collect(s, "braid_rejects"), *seen = collect(s, "seen");
    sql(s, "INSERT INTO s VALUES (0), (1), (2)");
    flush(s);
    assert_string_equal(collected(seen), "s,error\ns,error\n");
    const char *rows = collected(direct);
    assert_contains(rows, "s,1,error,division by zero");
    assert_contains(rows, "s,2,error,division by zero");
}

static void test_the_rejects_of_a_select_that_ends_are_in_that_stream(void **state)
{
    const char *file = put_file("flawed.csv", "n\n1\nx\n0\n");
    server *s = server_start(state, "");
    sql(s, text_of("CREATE STREAM f (n BIGINT) WITH (path = '%s'); CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (0);"
                   "CREATE QUERY seen WITH (process = 'other') AS SELECT source, line, reason FROM braid_rejects",
                   file));
    collector *direct = collect(s, "braid_rejects"), *seen = collect(s, "seen");
    assert_contains(sql(s, "SELECT 6 / n FROM f"), "6\n");
    flush(s);
    assert_string_equal(collected(seen), "f,3,malformed\nf,4,error\n");
    const char *rejects = collected(direct);
    assert_contains(rejects, "f,4,error,division by zero in 6 / 0,{\"n\":0}");
    sql(s, "SELECT 6 / n FROM t");
    flush(s);
    assert_contains(collected(seen), "error\n");
    assert_null(server_fact(s, "processes", "select", "pid"));
}

static void test_the_rejects_of_a_live_select_are_in_that_stream(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM s (n BIGINT); CREATE QUERY seen AS SELECT source, line, reason FROM braid_rejects");
    collector *seen = collect(s, "seen");
    shell_job *select =
        shell_start(text_of("exec braid sql --dir %s -e 'SELECT 6 / n AS r FROM s LIMIT 1'", s->folder));
    await_true(server_pid(s, "select"));
    sql(s, "INSERT INTO s VALUES (0)");
    flush(s);
    assert_string_equal(collected(seen), "s,1,error\n");
    sql(s, "INSERT INTO s VALUES (0), (2)");
    assert_string_equal(shell_finish(select)->out.text, "{\"r\":3}\n");
    await_true(!server_fact(s, "processes", "select", "pid"));
    flush(s);
    assert_string_equal(collected(seen), "s,2,error\n");
}

static void test_an_error_in_a_reader_of_rejects_goes_to_no_other_process(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM s (n BIGINT); CREATE QUERY q AS SELECT 1 / n AS r FROM s;"
           "CREATE QUERY fails WITH (process = 'other') AS SELECT 1 / (line - 1) AS r FROM braid_rejects;"
           "CREATE QUERY seen AS SELECT source FROM braid_rejects");
    collector *seen = collect(s, "seen");
    sql(s, "INSERT INTO s VALUES (0)");
    flush(s);
    assert_string_equal(collected(seen), "s\n");
}

static void test_bare_selects_read_files_and_tables_wherever_they_are(void **state)
{
    const char *file = put_file("three.csv", "n\n1\n2\n3\n");
    server *s = server_start(state, "");
    sql(s,
        text_of(
            "CREATE STREAM f WITH (path = '%s'); CREATE QUERY q WITH (process = 'other') AS SELECT n * 2 AS n FROM f;"
            "CREATE TABLE t (n BIGINT PRIMARY KEY) FROM q; CREATE TABLE u (n BIGINT); INSERT INTO u VALUES (4)",
            file));
    assert_string_equal(sql(s, "SELECT n FROM t"), "2\n4\n6\n");
    assert_string_equal(sql(s, "SELECT sum(n) FROM q; SELECT q.n FROM q JOIN u ON u.n = q.n"), "12\n4\n");
    assert_string_equal(sql(s, text_of("SELECT count(*) FROM '%s'; SELECT 1 + 1", file)), "3\n2\n");
    assert_contains(sql(s, "EXPLAIN ANALYZE SELECT n FROM f WHERE n > 1"), "n > 1");
    assert_null(server_fact(s, "processes", "select", "pid"));
}

static void test_a_live_select_and_a_condition_follow_a_query_in_another_process(void **state)
{
    server *s = server_start(state, "");
    sql(s, "CREATE STREAM s (n BIGINT); CREATE QUERY q WITH (process = 'other') AS SELECT n FROM s");
    shell_job *where = shell_start(text_of("exec braid subscribe q --dir %s --where 'n > 1' --limit 2", s->folder));
    shell_job *select = shell_start(text_of("exec braid sql --dir %s -e 'SELECT -n AS m FROM q LIMIT 2'", s->folder));
    shell_await(where, &where->err, "subscribed");
    await_true(server_pid(s, "select"));
    sql(s, "INSERT INTO s VALUES (1), (2), (3)");
    assert_string_equal(shell_finish(where)->out.text, "{\"n\":2}\n{\"n\":3}\n");
    assert_string_equal(shell_finish(select)->out.text, "{\"m\":-1}\n{\"m\":-2}\n");
    await_true(!server_fact(s, "processes", "select", "pid"));
}

static const char *windows_script(const char *process, const char *out)
{
    return put_file(
        text_of("%s.sql", out),
        text_of("CREATE STREAM f (ts TIMESTAMP, n BIGINT, WATERMARK FOR ts AS ts) WITH (path = 'shuffled.csv');"
                "CREATE QUERY q %s AS SELECT window_end, count(*) AS c, sum(n) AS total"
                "  FROM TUMBLE(f, ts, INTERVAL '10' SECOND) GROUP BY window_end;"
                "CREATE SINK k FROM q WITH (path = '%s')",
                process, out));
}

static void test_late_rows_meet_the_same_windows_in_another_process(void **state)
{
    braid_error error;
    shell_run("awk 'BEGIN { print \"ts,n\"; for (i = 0; i < 5000; i++) print 1700000000 + i - i * 7 % 11 \",\" i }'"
              " > shuffled.csv");
    assert_int_equal(shell_run(text_of("braid run %s", windows_script("", "alone.csv")))->status, 3);
    server *s = server_start(state, windows_script("WITH (process = 'other')", "served.csv"));
    assert_ok(braid_wait_for_files(s->engine, &error), error);
    assert_string_equal(get_file(scratch_path("served.csv")), get_file(scratch_path("alone.csv")));
}

static void test_general_workers_share_out_what_is_not_connected(void **state)
{
    server *s = server_start(state, "--processes 2");
    sql(s, "CREATE STREAM a (n BIGINT); CREATE STREAM b (n BIGINT); CREATE STREAM c (n BIGINT);"
           "CREATE QUERY ab AS SELECT n FROM a UNION ALL SELECT n FROM b;"
           "CREATE QUERY sums AS SELECT sum(n) OVER (ORDER BY _time ROWS 9 PRECEDING) AS n FROM c;"
           "CREATE QUERY every AS SELECT n FROM ab UNION ALL SELECT n FROM sums; INSERT INTO c VALUES (5)");
    assert_string_equal(server_fact(s, "sources", "b", "process"), "\"main\"");
    assert_string_equal(server_fact(s, "sources", "c", "process"), "\"main-2\"");
    cpu_set_t mine, first, second;
    assert_int_equal(sched_getaffinity(0, sizeof mine, &mine), 0);
    assert_int_equal(sched_getaffinity(server_pid(s, "main"), sizeof first, &first), 0);
    assert_int_equal(sched_getaffinity(server_pid(s, "main-2"), sizeof second, &second), 0);
    CPU_AND(&mine, &first, &second);
    assert_true(CPU_COUNT(&mine) == 0 || CPU_EQUAL(&first, &second));

    assert_int_equal(server_end(s, SIGTERM)->status, 0);
    collector *rows = collect(server_start(state, "--processes 1"), "every");
    sql(s, "INSERT INTO a VALUES (1); INSERT INTO c VALUES (2)");
    flush(s);
    assert_string_equal(collected(rows), "1\n7\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_a_statement_acts_between_the_rows_before_and_after_it),
        server_test(test_a_refusal_has_its_place_in_the_script_and_changes_nothing),
        server_test(test_writers_of_one_client_keep_their_order_across_processes),
        server_test(test_a_table_is_looked_up_in_another_process_and_after_its_restart),
        server_test(test_a_query_moves_between_processes_with_no_row_lost_or_doubled),
        server_test(test_an_insert_is_not_overtaken_on_its_way_through_other_processes),
        server_test(test_the_memory_limit_is_for_all_processes_together),
        server_test(test_processes_may_not_form_a_cycle),
        server_test(test_a_rewrite_changes_queries_in_two_processes_at_one_row),
        server_test(test_sources_are_chosen_in_another_process),
        server_test(test_the_rejects_of_every_process_are_one_stream),
        server_test(test_the_rejects_of_a_select_that_ends_are_in_that_stream),
        server_test(test_the_rejects_of_a_live_select_are_in_that_stream),
        server_test(test_an_error_in_a_reader_of_rejects_goes_to_no_other_process),
        server_test(test_bare_selects_read_files_and_tables_wherever_they_are),
        server_test(test_a_live_select_and_a_condition_follow_a_query_in_another_process),
        server_test(test_late_rows_meet_the_same_windows_in_another_process),
        server_test(test_general_workers_share_out_what_is_not_connected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
