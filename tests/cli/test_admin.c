// The commands that talk to a server, as real processes.
#include "shell.h"
#include "tests/support/served.h"

#include <signal.h>
#include <stdlib.h>

static pid_t server;

static int start_server(BRAID_UNUSED void **state)
{
    const char *folder = served_new_folder();
    server = served_start(folder);
    assert_int_equal(setenv("BRAID_DIR", folder, 1), 0);
    expect_run("braid sql -e \"CREATE STREAM s (ts TIMESTAMP, id BIGINT, temp DOUBLE PATH '$.env.temp',"
               "                            WATERMARK FOR ts AS ts);"
               "               CREATE QUERY hot AS SELECT id FROM s WHERE temp > 30;"
               "               CREATE TABLE t (k BIGINT PRIMARY KEY, v TEXT)\"",
               0, "");
    return 0;
}

static int stop_server(BRAID_UNUSED void **state)
{
    if (server)
        served_stop(server, SIGTERM);
    return 0;
}

static shell_job *start_subscriber(const char *arguments)
{
    shell_job *job = shell_start(text_of("exec braid subscribe %s", arguments));
    shell_await(job, &job->err, "subscribed\n");
    return job;
}

static void expect_end(shell_job *job, int status, const char *out)
{
    shell_wait(job);
    if (job->status != status || strcmp(job->out.text, out) != 0)
        stop_test("status %d and:\n%s%s", job->status, job->out.text, job->err.text);
}

static void test_sql_takes_files_text_and_standard_input(BRAID_UNUSED void **state)
{
    expect_run(
        "mkdir scripts; printf 'a,b\\n1,2\\n' >scripts/near.csv; echo \"SELECT b FROM 'near.csv'\" >scripts/q.sql;"
        "braid sql scripts/q.sql -e \"SELECT a FROM 'scripts/near.csv'\"",
        0, "{\"b\":2}\n{\"a\":1}\n");
    expect_run("echo \"INSERT INTO t VALUES (1, 'x'); SELECT * FROM t; SELECT k FROM t WHERE k > 1; DESCRIBE hot\" |"
               "braid sql --format csv",
               0, "k,v\n1,x\nk\nname,type,role\nid,BIGINT,\n");
    assert_contains(expect_run("braid sql -e 'SELECT k FROM t WHERE k > 1' --format csv >/dev/full", 1, ""),
                    "standard output");
}

static void test_sql_stops_at_a_refusal_and_shows_its_place(BRAID_UNUSED void **state)
{
    put_file("bad.sql", "SELECT 1 AS one;\nSELECT tmep FROM s;\nDROP TABLE t");
    const char *said = expect_run("braid sql bad.sql", 2, "{\"one\":1}\n");
    assert_contains(said, "bad.sql:2:8: ");
    assert_contains(said, "  SELECT tmep FROM s;\n         ^\nhint: ");
    expect_run("braid sql -e 'SELECT * FROM t'", 0, "");
}

static void test_a_live_select_prints_until_a_signal(BRAID_UNUSED void **state)
{
    shell_job *job = shell_start("exec braid sql -e \"SELECT id FROM s; INSERT INTO s VALUES ('2024-01-01', 4, 1)\"");
    shell_await(job, &job->out, "{\"id\":4}\n");
    kill(job->pid, SIGINT);
    expect_end(job, 0, "{\"id\":4}\n");
    expect_run("braid sql -e 'DROP QUERY hot; DROP STREAM s'", 0, ""); // So nothing reads it any more.
}

static void test_the_rejects_of_a_live_select_are_logged(BRAID_UNUSED void **state)
{
    shell_job *job = shell_start("exec braid sql -e \"SELECT 8 / id AS n FROM s;"
                                 "INSERT INTO s VALUES ('2024-01-01', 0, 1), ('2024-01-01', 4, 1)\"");
    shell_await(job, &job->out, "{\"n\":2}\n");
    assert_contains(shell_run("cat \"$BRAID_DIR.log\"")->out.text, "rejected (error): division by zero in 8 / 0");
    kill(job->pid, SIGINT);
    expect_end(job, 0, "{\"n\":2}\n");
}

static void test_published_rows_reach_subscribers_that_ask_for_them(BRAID_UNUSED void **state)
{
    shell_job *hot = start_subscriber("hot --limit 3 --format csv"),
              *cold = start_subscriber("s --where 'temp < 0' --limit 1");
    put_file("de.csv", "Temp;ID;ts\n31,5;1;31.12.2023 23:45\n-2,5;2;31.12.2023 23:46\n");
    assert_string_equal(expect_run("gzip de.csv; braid publish s de.csv.gz --with timezone=Europe/Berlin", 0, ""), "");
    expect_run(
        "for id in 3 4 5; do echo '{\"ts\":\"2024-01-01\",\"id\":'$id',\"env\":{\"temp\":40}}'; done | braid publish s",
        0, "");
    expect_end(hot, 0, "id\n1\n3\n4\n");
    expect_end(cold, 0, "{\"ts\":\"2023-12-31T22:46:00Z\",\"id\":2,\"temp\":-2.5}\n");
}

static void test_publish_sends_a_line_as_soon_as_it_comes_and_fills_tables(BRAID_UNUSED void **state)
{
    shell_job *subscriber = start_subscriber("hot --limit 1"),
              *publisher = shell_start("braid publish s --format json");
    shell_send(publisher, "{\"ts\":1700000000,\"id\":7,\"env\":{\"temp\":31}}\n");
    expect_end(subscriber, 0, "{\"id\":7}\n");
    assert_int_equal(shell_finish(publisher)->status, 0);
    expect_run(
        "(echo k,v; seq -f %g,text 50000) | braid publish t; braid sql -e 'SELECT count(*) AS n, sum(k) AS sum FROM t'",
        0, "{\"n\":50000,\"sum\":1250025000}\n");
}

static void test_publish_reports_the_rejects_of_both_sides(BRAID_UNUSED void **state)
{
    shell_job *rejects = start_subscriber("braid_rejects --limit 2 --format csv");
    put_file("rows.csv", "ts,id,temp\n2024-01-02,1,1\n2024-01-02,two,2\n");
    const char *said = expect_run("braid publish s rows.csv", 3, "");
    assert_contains(said, "rows.csv:3: rejected (malformed): ");
    assert_contains(said, "1 row was rejected");
    expect_run(
        "braid sql -e 'CREATE QUERY w AS SELECT count(*) FROM TUMBLE(s, ts, INTERVAL '\"'1s'\"') GROUP BY window_end'",
        0, "");
    assert_contains(expect_run("printf 'ts,id,temp\\n2024-01-01,3,3\\n' | braid publish s --format csv", 3, ""),
                    "1 row was rejected");
    assert_contains(shell_wait(rejects)->out.text, "s,3,malformed,");
    assert_contains(rejects->out.text, ",late,");
    assert_contains(expect_run("braid publish s rows.csv --strict", 1, ""), "--strict");
}

static void test_sql_reports_rejects_and_goes_on(BRAID_UNUSED void **state)
{
    const char *said =
        expect_run("braid sql -e 'INSERT INTO s (id) VALUES (1), (2)' -e 'SELECT 5 AS n'", 3, "{\"n\":5}\n");
    assert_contains(said, "row 2 of \"s\": rejected (malformed): ");
    assert_contains(said, "2 rows were rejected");
    put_file("rows.csv", "n\n0\n4\n");
    said = expect_run("braid sql -e \"SELECT 8 / n AS n FROM 'rows.csv'\"", 3, "{\"n\":2}\n");
    assert_contains(said, "rows.csv:2: rejected (error): division by zero");
    assert_contains(said, "1 row was rejected");
}

static void test_sparql_gives_a_servers_triples_as_turtle(BRAID_UNUSED void **state)
{
    const shell_job *job = shell_run("braid sparql -e 'CONSTRUCT WHERE { ?q a braid:Query }'");
    assert_contains(job->out.text, "query:hot\n    a braid:Query .");
}

static void test_wrong_names_and_flags_are_refused_with_their_cause(BRAID_UNUSED void **state)
{
    assert_contains(expect_run("braid subscribe hto", 2, ""), "\"hot\"");
    assert_contains(expect_run("braid subscribe s --where 'tmep > 1'", 2, ""), "\"temp\"");
    assert_contains(expect_run("braid subscribe s --where 'id > 1; DROP TABLE t'", 2, ""), "--where");
    assert_contains(expect_run("braid subscribe", 2, ""), "needs the name");
    assert_contains(expect_run("braid publish hot", 2, ""), "hot");
    assert_contains(expect_run("braid publish s --with delimter=x", 2, ""), "delimter");
    assert_contains(expect_run("braid publish s missing.csv", 1, ""), "missing.csv");
    assert_contains(expect_run("printf 'a,b\\n1,2\\n' >ab.csv; braid publish t ab.csv --with header=true", 1, ""),
                    "\"k\"");
    assert_contains(expect_run("braid status --format csv", 2, ""), "table or json");
}

static void test_a_subscriber_that_stalls_is_told_and_ends_with_status_3(BRAID_UNUSED void **state)
{
    shell_job *stalled = start_subscriber("hot >/dev/null");
    kill(stalled->pid, SIGSTOP);
    expect_run("(echo ts,id,temp; seq -f 2024-01-01,%g,40 50000) | braid publish s --format csv", 0, "");
    kill(stalled->pid, SIGCONT);
    shell_await(stalled, &stalled->err, "rows were missed");
    kill(stalled->pid, SIGTERM);
    expect_end(stalled, 3, "");
}

static void test_status_says_why_nothing_comes_out(BRAID_UNUSED void **state)
{
    expect_run("braid sql -e \"INSERT INTO s VALUES ('2024-01-01', 1, 1)\"", 0, "");
    const char *json = shell_run("braid status --format json")->out.text;
    const char *table = shell_run("until braid status >seen && ! grep -q unresponsive seen; do sleep 0.1; done;"
                                  "cat seen")
                            ->out.text;
    braid_json member;
    assert_true(braid_json_valid(json, strlen(json), NULL));
    for (const char *const *key = (const char *[]){"processes", "sources", "queries", "sinks", NULL}; *key; key++)
        assert_true(braid_json_member((braid_json){json, strlen(json)}, *key, strlen(*key), &member) &&
                    *member.bytes == '[');
    assert_contains(table, text_of(" %d ", server));
    assert_contains((const char *)must(strstr(table, "\nQueries\n")), "hot");
    assert_contains((const char *)must(strstr(table, "\nWaiting\n")), "  hot waits for ");
}

static void test_top_goes_on_until_a_signal_and_gives_the_screen_back(BRAID_UNUSED void **state)
{
    shell_job *top = shell_start_on_terminal("exec braid top");
    shell_await(top, &top->out, "q quits");
    kill(top->pid, SIGINT);
    assert_int_equal(shell_wait(top)->status, 0);
    assert_contains((const char *)must(strstr(top->out.text, "Queries")), "\033[?1049l");
}

static void test_sparql_changes_and_reads_the_servers_graph(BRAID_UNUSED void **state)
{
    const char *shown =
        shell_run("braid sparql -e 'DELETE { ?f braid:predicate ?p } INSERT { ?f braid:predicate \"temp > 40\" }"
                  "                 WHERE { ?f braid:query query:hot; braid:predicate ?p }'"
                  "             -e 'SELECT ?p { ?f braid:predicate ?p }' --format csv")
            ->out.text;
    assert_contains(shown, "temp > 40");
    assert_contains(expect_run("braid sparql -e 'SELECT ?p {'", 2, ""), "-e:1:");
}

static void test_the_example_runs_on_a_server_with_one_line_changed(BRAID_UNUSED void **state)
{
    const char *embedded = shell_run("threshold")->out.text;
    assert_contains(embedded, "sensor 8");
    expect_run("braid sql -e 'DROP QUERY hot';"
               "sed 's/braid_open(.*}, /braid_connect(NULL, /' '" BRAID_SOURCE_DIR
               "/examples/threshold.c' >attached.c;" BRAID_COMPILER " attached.c -I'" BRAID_SOURCE_DIR
               "/include' '" BRAID_BINARY_DIR "/libbraid.so' -Wl,-rpath,'" BRAID_BINARY_DIR
               "' -o attached; ./attached; braid sql -e 'DESCRIBE readings' >/dev/null",
               0, embedded);
}

static void test_commands_end_with_status_1_when_the_server_goes(BRAID_UNUSED void **state)
{
    shell_job *subscriber = start_subscriber("hot"), *publisher = shell_start("braid publish s");
    shell_send(publisher, "{\"ts\":1700000000,\"id\":7,\"env\":{\"temp\":31}}\n");
    shell_await(subscriber, &subscriber->out, "7");
    served_stop(server, SIGKILL);
    server = 0;
    expect_end(subscriber, 1, "{\"id\":7}\n");
    expect_end(publisher, 1, "");
    assert_true(strstr(subscriber->err.text, "has gone") && strstr(publisher->err.text, "has gone"));
    for (const char *const *command = (const char *[]){"status", "top", "sql -e ''", "publish s", "subscribe s", NULL};
         *command; command++)
        assert_contains(expect_run(text_of("braid %s", *command), 1, ""), "no server is running in");
}

#define WITH_A_SERVER(test) cmocka_unit_test_setup_teardown(test, start_server, stop_server)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_A_SERVER(test_sql_takes_files_text_and_standard_input),
        WITH_A_SERVER(test_sql_stops_at_a_refusal_and_shows_its_place),
        WITH_A_SERVER(test_a_live_select_prints_until_a_signal),
        WITH_A_SERVER(test_the_rejects_of_a_live_select_are_logged),
        WITH_A_SERVER(test_published_rows_reach_subscribers_that_ask_for_them),
        WITH_A_SERVER(test_publish_sends_a_line_as_soon_as_it_comes_and_fills_tables),
        WITH_A_SERVER(test_publish_reports_the_rejects_of_both_sides),
        WITH_A_SERVER(test_sql_reports_rejects_and_goes_on),
        WITH_A_SERVER(test_sparql_gives_a_servers_triples_as_turtle),
        WITH_A_SERVER(test_wrong_names_and_flags_are_refused_with_their_cause),
        WITH_A_SERVER(test_a_subscriber_that_stalls_is_told_and_ends_with_status_3),
        WITH_A_SERVER(test_status_says_why_nothing_comes_out),
        WITH_A_SERVER(test_top_goes_on_until_a_signal_and_gives_the_screen_back),
        WITH_A_SERVER(test_sparql_changes_and_reads_the_servers_graph),
        WITH_A_SERVER(test_the_example_runs_on_a_server_with_one_line_changed),
        WITH_A_SERVER(test_commands_end_with_status_1_when_the_server_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
