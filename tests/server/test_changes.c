// Changes that are logged in place of a checkpoint, and runs of them in one script.
#include "rig.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

enum { ROUNDS = 40, RULES = 300 };

static const char plant[] = "SET checkpoint_interval = '1 hour';"
                            "CREATE STREAM s (n BIGINT) WITH (durable = true);"
                            "CREATE QUERY q AS SELECT n, 0 AS edition FROM s;"
                            "CREATE SINK out FROM q WITH (path = 'out.csv');";

static server *start_plant(void *state)
{
    return server_start(state, put_file("plant.sql", plant));
}

static void kill_supervisor(server *s)
{
    assert_null(strstr(server_end(s, SIGKILL)->err.text, "Sanitizer"));
    server_start(&s, NULL);
}

static void publish(const server *s, int64_t first, int64_t last)
{
    braid_writer *writer = open_writer(s, "s");
    push_numbers(writer, first, last);
    flush(s);
    braid_writer_close(writer);
}

static void test_a_change_to_queries_takes_no_checkpoint_and_is_durable(void **state)
{
    server *s = start_plant(state);
    const char *in_worker = server_fact(s, "processes", "main", "checkpoints");
    const char *in_supervisor = server_fact(s, "processes", "supervisor", "checkpoints");
    publish(s, 1, 3);
    sql(s, "CREATE QUERY total AS SELECT sum(n) AS total FROM s EMIT CHANGES; CREATE QUERY brief AS SELECT n FROM s");
    publish(s, 4, 5);
    sql(s, "DROP QUERY brief; PAUSE QUERY q");
    sql(s, "SPARQL { INSERT DATA { stream:s rdfs:label 'kept' } }");
    assert_string_equal(server_fact(s, "processes", "main", "checkpoints"), in_worker);
    assert_string_equal(server_fact(s, "processes", "supervisor", "checkpoints"), in_supervisor);
    const char *history = sql(s, "SHOW HISTORY");

    kill_supervisor(s);
    assert_string_equal(sql(s, "SHOW HISTORY"), history);
    assert_string_equal(sql(s, "SPARQL { SELECT ?label { stream:s rdfs:label ?label } }"), "kept\n");
    assert_null(server_fact(s, "queries", "brief", "state"));
    assert_string_equal(server_fact(s, "queries", "q", "state"), "\"paused\"");
    collector *totals = collect(s, "total");
    publish(s, 6, 6);
    assert_string_equal(collected(totals), "15\n");
    assert_string_equal(server_fact(s, "queries", "q", "skipped"), "1");
    assert_string_equal(server_fact(s, "queries", "total", "skipped"), "0");
}

static void test_queries_that_come_one_by_one_run_where_they_belong(void **state)
{
    const server *s = start_plant(state);
    sql(s, "CREATE QUERY far WITH (process = 'other') AS SELECT n FROM s");
    sql(s, "CREATE QUERY twice AS SELECT 2 * n AS n FROM s");
    sql(s, "DROP QUERY twice");
    sql(s, "CREATE QUERY twice AS SELECT 2 * n AS n FROM far");
    sql(s, "CREATE QUERY near AS SELECT -n AS n FROM s");
    sql(s, "CREATE QUERY both_ways AS SELECT n FROM twice UNION ALL SELECT n FROM near WHERE n < -1");
    sql(s, "CREATE OR REPLACE QUERY near AS SELECT -n AS n, 0 AS more FROM s");
    assert_string_equal(server_fact(s, "queries", "near", "process"), "\"main\"");
    assert_string_equal(server_fact(s, "queries", "both_ways", "process"), "\"other\"");
    collector *near = collect(s, "near"), *both_ways = collect(s, "both_ways");
    publish(s, 1, 1);
    assert_string_equal(collected(near), "-1,0\n");
    assert_string_equal(collected(both_ways), "2\n");
}

static void test_a_query_that_one_script_changes_and_changes_back_is_reset(void **state)
{
    static const char query[] = "CREATE OR REPLACE QUERY total AS SELECT %s(n) AS total FROM s EMIT CHANGES;";
    server *s = start_plant(state);
    sql(s, text_of(query, "sum"));
    collector *totals = collect(s, "total");
    publish(s, 1, 2);
    sql(s, text_of("%s%s", text_of(query, "max"), text_of(query, "sum")));
    publish(s, 4, 4);
    assert_string_equal(collected(totals), "1\n3\n4\n");
}

static void test_a_subscriber_gets_each_row_once_across_a_logged_change_and_a_crash(void **state)
{
    server *s = start_plant(state);
    collector *rows = collect(s, "q");
    publish(s, 1, 2);
    sql(s, "CREATE OR REPLACE QUERY q AS SELECT n, 1 AS edition FROM s WHERE n % 2 = 0");
    publish(s, 3, 4);
    server_kill_worker(s, "main");
    publish(s, 5, 6);
    assert_string_equal(collected(rows), "1,0\n2,0\n4,1\n6,1\n");
    assert_int_equal(rows->missed, 0);
}

static void test_each_row_meets_the_plan_of_its_time_whatever_is_killed(void **state)
{
    server *s = start_plant(state);
    const char *expected = "n,edition\n";
    uint64_t seed = 11;
    int edition = 0;
    bool is_paused = false;
    for (int64_t n = 1; n <= ROUNDS; n++) {
        const uint64_t choice = random_below(&seed, 12);
        if (choice < 5)
            sql(s, text_of("CREATE OR REPLACE QUERY q AS SELECT n, %d AS edition FROM s", ++edition));
        else if (choice < 7)
            sql(s, (is_paused = !is_paused) ? "PAUSE QUERY q" : "RESUME QUERY q");
        else if (choice < 8)
            sql(s, "CHECKPOINT");
        else if (choice < 9)
            sql(s, text_of("CREATE STREAM other%" PRId64 " (n BIGINT)", n));
        else if (choice < 11)
            server_kill_worker(s, "main");
        else
            kill_supervisor(s);
        publish(s, n, n);
        if (!is_paused)
            expected = text_of("%s%" PRId64 ",%d\n", expected, n, edition);
    }
    server_kill_worker(s, "main");
    flush(s);
    expect_run("cat out.csv", 0, expected);
}

static void test_a_refusal_in_a_long_script_takes_back_only_its_own_statement(void **state)
{
    server *s = start_plant(state);
    braid_memory memory = {0};
    braid_buffer script = {.memory = &memory};
    for (int i = 0; i < RULES; i++)
        braid_buffer_print(&script, "CREATE QUERY rule%d AS SELECT n FROM s WHERE n = %d;\n", i, i);
    braid_buffer_add_string(&script, "CREATE OR REPLACE SINK out FROM rule7 WITH (path = 'no/such/folder.csv');"
                                     "CREATE QUERY never AS SELECT n FROM s");
    assert_true(has_text(sql_refusal(s, braid_buffer_string(&script)), "folder.csv"));
    braid_buffer_fini(&script);
    assert_false(has_text(sql(s, "SHOW HISTORY"), "folder.csv"));

    kill_supervisor(s);
    collector *rows = collect(s, text_of("rule%d", RULES - 1));
    publish(s, RULES - 2, RULES - 1);
    assert_string_equal(collected(rows), text_of("%d\n", RULES - 1));
    assert_null(server_fact(s, "queries", "never", "state"));
    expect_run("cat out.csv", 0, text_of("n,edition\n%d,0\n%d,0\n", RULES - 2, RULES - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_a_change_to_queries_takes_no_checkpoint_and_is_durable),
        server_test(test_queries_that_come_one_by_one_run_where_they_belong),
        server_test(test_a_query_that_one_script_changes_and_changes_back_is_reset),
        server_test(test_a_subscriber_gets_each_row_once_across_a_logged_change_and_a_crash),
        server_test(test_each_row_meets_the_plan_of_its_time_whatever_is_killed),
        server_test(test_a_refusal_in_a_long_script_takes_back_only_its_own_statement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
