// Overlay streams, as statements and commands meet them.
#include "fleet.h"

#define STREAM "CREATE STREAM s (n BIGINT, x DOUBLE, note TEXT, twice AS n * 2) WITH (overlay = 'x, n')"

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
    assert_contains(sql_refusal(server_start(&nodes[1], ""), STREAM), "needs a server in a cluster");
    assert_contains(expect_run("braid run -e \"" STREAM "\"", 2, ""), "braid serve --cluster");
}

static void test_bad_flags_are_refused(BRAID_UNUSED void **state)
{
    static const char *const cases[][2] = {{"--node a", "add --cluster"},
                                           {"--set cluster_lease=5s", "add --cluster"},
                                           {"--cluster ann:sesame@localhost", "takes a URL"},
                                           {"--cluster $URL --node 'a b'", "takes a name"},
                                           {"--cluster $URL --set cluster_lease=1ms", "from 200ms"},
                                           {"--cluster $URL --set cluster_balancer=best", "quantiles, neighbours"},
                                           {"--cluster $URL --set cluster_leas=1s", "cluster_lease"}};
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const char *complaint = expect_run(text_of("braid serve --dir unused %s", cases[i][0]), 2, "");
        assert_contains(complaint, cases[i][1]);
        assert_null(strstr(complaint, "sesame"));
    }
}

static void test_a_declaration_is_known_to_all(BRAID_UNUSED void **state)
{
    fleet_start(2, LONG_LEASE " -e \"" STREAM "\"");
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

static void test_a_declaration_outlasts_every_node_and_the_store(BRAID_UNUSED void **state)
{
    fleet_start(1, LONG_LEASE);
    sql(nodes[0], STREAM);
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

static void test_every_kind_of_reader_gets_the_rows_of_all_nodes(BRAID_UNUSED void **state)
{
    fleet_start(2, LONG_LEASE);
    sql(nodes[0], STREAM);
    sql(nodes[1], "CREATE QUERY far WITH (process = 'apart') AS SELECT n FROM s WHERE x > 100");
    collector *far = collect(nodes[1], "far");
    shell_job *near = node_subscribe(1, "s --where \"x < 2 AND note LIKE 'k%'\" --limit 2 --format csv");
    sql(nodes[0], "INSERT INTO s VALUES (1, 1, 'keep'), (2, 1, 'lose'), (3, 2, 'keep'), (4, 101, ''), (5, 50, '')");
    put_file("more.csv", "n,x,note\n6,-1e300,kept\n7,NaN,\n8,,k\n");
    assert_int_equal(node_run(0, "publish s more.csv")->status, 0);
    assert_string_equal(shell_wait(near)->out.text, "n,x,note,twice\n1,1.0,keep,2\n6,-1e+300,kept,12\n");
    assert_int_equal(near->status, 0);
    flush(nodes[1]);
    assert_string_equal(collected(far), "4\n7\n");
    assert_int_equal(node_figure(1, "delivered"), 7); // The fifth lies in no box of that node.

    sql(nodes[0], text_of("CREATE SINK everything FROM s WITH (path = '%s')", scratch_path("all.csv")));
    sql(nodes[1], "INSERT INTO s VALUES (9, NULL, 'last')");
    flush(nodes[0]);
    assert_string_equal(get_file(scratch_path("all.csv")), "n,x,note,twice\n9,,last,18\n");

    shell_job *select = start_tied(text_of(
        "braid sql --dir %s -e 'SELECT twice FROM s WHERE n = 10 LIMIT 1; SELECT 0 AS ready'", nodes[1]->folder));
    shell_await(select, &select->out, "ready");
    sql(nodes[0], "INSERT INTO s (n) VALUES (10)");
    assert_contains(shell_wait(select)->out.text, "{\"twice\":20}");
}

static void test_status_and_metrics_show_the_cluster(BRAID_UNUSED void **state)
{
    fleet_start(2, "--http 0 -e \"" STREAM "\"");
    shell_job *subscriber = node_subscribe(1, "s");
    await_true(has_text(server_status(nodes[0]), "\"subscriptions\":1"));
    const char *text = node_run(0, "status")->out.text;
    for (const char *const *part = (const char *[]){"Cluster", "epoch", "Nodes", "Regions", "bounds", NULL}; *part;
         part++)
        assert_contains(text, *part);
    const char *url = must(strstr(nodes[0]->job->err.text, "http://"));
    text = shell_run(text_of("curl -s --noproxy '*' %.*smetrics", (int)strcspn(url, " "), url))->out.text;
    assert_contains(text, "braid_cluster_state{cluster=\"a\",state=");
    assert_contains(text, "braid_cluster_epoch{cluster=\"a\"} ");
    assert_contains(text, "braid_region_subscriptions{region=\"s\",node=\"b\"} ");
    stop_job(subscriber, SIGINT);
}

static void test_a_name_is_stable_by_default_and_is_one_nodes_alone(BRAID_UNUSED void **state)
{
    const char *names[2];
    fleet_start(1, LONG_LEASE);
    for (size_t i = 0; i < BRAID_COUNT(names); i++) {
        server_start(&nodes[1], "--cluster $URL " LONG_LEASE);
        names[i] = node_run(1, "status --format json | grep -o '\"cluster\":..\"name\":\"[^\"]*'")->out.text;
        server_end(nodes[1], SIGTERM);
    }
    assert_contains(names[0], "-");
    assert_string_equal(names[0], names[1]);
    assert_contains(expect_run("timeout 120 braid serve --dir rival --cluster $URL --node a " LONG_LEASE, 1, ""),
                    "\"a\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fleet_test(test_what_cannot_be_an_overlay_is_refused),
        fleet_test(test_bad_flags_are_refused),
        fleet_test(test_a_declaration_is_known_to_all),
        fleet_test(test_a_declaration_outlasts_every_node_and_the_store),
        fleet_test(test_every_kind_of_reader_gets_the_rows_of_all_nodes),
        fleet_test(test_status_and_metrics_show_the_cluster),
        fleet_test(test_a_name_is_stable_by_default_and_is_one_nodes_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
