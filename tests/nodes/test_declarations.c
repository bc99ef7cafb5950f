// Declaring and dropping overlay streams.
#include "fleet.h"

static bool has_stream(size_t node, const char *name)
{
    return server_fact(nodes[node], "sources", name, "name");
}

static void test_what_cannot_be_an_overlay_is_refused(BRAID_UNUSED void **state)
{
    static const char *const cases[][2] = {{"'lon, lot'", "1:85: \"s\" has no column \"lot\""},
                                           {"'lon, name'", "\"name\" is not a number"},
                                           {"'far'", "\"far\" is computed"},
                                           {"'lon, LON'", "named twice"},
                                           {"' , '", "is no value for the option"},
                                           {"'lon', path = 'a.csv'", "cannot have the option \"path\""},
                                           {"'lon', url = 'nats://localhost'", "cannot have the option \"url\""},
                                           {"'lon', durable = true", "cannot have the option \"durable\""}};
    fleet_start(1, LONG_LEASE);
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_contains(
            sql_refusal(nodes[0], text_of("CREATE STREAM s (lon DOUBLE, lat DOUBLE, name TEXT, far AS lon * 2)"
                                          " WITH (overlay = %s)",
                                          cases[i][0])),
            cases[i][1]);
    assert_contains(sql_refusal(nodes[0], "CREATE TABLE t (x DOUBLE) WITH (overlay = 'x')"), "no option \"overlay\"");
    assert_false(has_stream(0, "s"));
    assert_contains(sql_refusal(server_start(&nodes[1], ""), SMALL_STREAM), "needs a server in a cluster");
    assert_contains(expect_run("braid run -e \"" SMALL_STREAM "\"", 2, ""), "braid serve --cluster");
}

static void test_a_declaration_is_known_to_all(BRAID_UNUSED void **state)
{
    fleet_start(2, LONG_LEASE " -e \"" SMALL_STREAM "\"");
    sql(nodes[1], "create stream S (N int, x real, note text, twice as N*2) with (overlay = 'x,n');"
                  "CREATE STREAM t (x DOUBLE, ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)"
                  " WITH (overlay = 'x', idle_timeout = '5s')");
    assert_contains(sql(nodes[0], "DESCRIBE t"), "ts,TIMESTAMP");
    assert_contains(sql_refusal(nodes[0], "CREATE STREAM t (y DOUBLE) WITH (overlay = 'y')"), "in another way");
    assert_contains(sql_refusal(nodes[0], "CREATE OR REPLACE STREAM t (y DOUBLE)"), "in another way");
    node_start(2, LONG_LEASE " -e 'CREATE QUERY q AS SELECT x FROM t'");
    assert_true(has_stream(2, "s"));

    server_end(nodes[1], SIGTERM);
    sql(nodes[0], "DROP STREAM s");
    await_true(!has_stream(2, "s"));
    node_start(1, LONG_LEASE);
    await_true(!has_stream(1, "s") && has_stream(1, "t"));

    // A stream that is read stays at that node until its readers have gone.
    shell_job *subscriber = node_subscribe(2, "t");
    sql(nodes[0], "DROP STREAM t");
    assert_contains(shell_wait(subscriber)->err.text, "has been dropped");
    assert_contains(sql_refusal(nodes[2], "INSERT INTO t (x) VALUES (1)"), "has been dropped");
    sql(nodes[2], "DROP QUERY q");
    await_true(!has_stream(2, "t"));
}

static void test_a_stream_is_made_anew_past_its_idle_clients(BRAID_UNUSED void **state)
{
    fleet_start(2, LONG_LEASE " -e \"" SMALL_STREAM "\"");
    (void)open_writer(nodes[1], "s");
    shell_job *subscriber = node_subscribe(1, "s --where 'x > 0'");
    freeze(subscriber->pid);
    sql(nodes[0], "DROP STREAM s; CREATE STREAM s (z DOUBLE, kind AS CAST(z AS TEXT) || 'A') WITH (overlay = 'z')");
    shell_job *newcomer = node_subscribe(1, "s --where 'z > 0' --limit 1");
    sql(nodes[1], "INSERT INTO s (z) VALUES (1.5)");
    assert_string_equal(shell_wait(newcomer)->out.text, "{\"z\":1.5,\"kind\":\"1.5A\"}\n");
    kill(subscriber->pid, SIGCONT);
    assert_contains(shell_wait(subscriber)->err.text, "has been dropped");

    // Names match in any letter case, but text does not.
    sql(nodes[1], "CREATE STREAM S (Z DOUBLE, KIND AS CAST(Z AS TEXT) || 'A') WITH (overlay = 'Z')");
    assert_contains(
        sql_refusal(nodes[1], "CREATE STREAM s (z DOUBLE, kind AS CAST(z AS TEXT) || 'a') WITH (overlay = 'z')"),
        "in another way");
}

static void test_a_declaration_outlasts_every_node_and_the_store(BRAID_UNUSED void **state)
{
    fleet_start(1, LONG_LEASE);
    sql(nodes[0], SMALL_STREAM);
    server_end(nodes[0], SIGTERM);
    broker_stop(&the_broker);
    expect_run("rm -r stored", 0, "");
    node_start(0, LONG_LEASE);
    assert_true(node_is(0, "joining"));
    assert_string_equal(sql(nodes[0], "CREATE STREAM plain (n BIGINT); INSERT INTO plain VALUES (1); SELECT 1"), "1\n");
    start_broker(JETSTREAM);
    await_true(node_is(0, "member"));
    collector *rows = collect(nodes[0], "s");
    sql(node_start(1, LONG_LEASE), "INSERT INTO s VALUES (4, NULL, 'back')");
    flush(nodes[0]);
    assert_string_equal(collected(rows), "4,,back,8\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fleet_test(test_what_cannot_be_an_overlay_is_refused),
        fleet_test(test_a_declaration_is_known_to_all),
        fleet_test(test_a_stream_is_made_anew_past_its_idle_clients),
        fleet_test(test_a_declaration_outlasts_every_node_and_the_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
