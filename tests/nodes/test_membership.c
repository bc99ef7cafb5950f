// Joining and leaving a cluster, and what a node shows of it.
#include "fleet.h"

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
    assert_contains(expect_run("braid serve --dir unused --cluster $URL,$URL", 1, ""), "Name one NATS server");
}

static void test_a_name_is_stable_by_default_and_is_one_nodes_alone(BRAID_UNUSED void **state)
{
    const char *names[2];
    fleet_start(1, LONG_LEASE);
    for (size_t i = 0; i < BRAID_COUNT(names); i++) {
        server_start(&nodes[1], "--cluster $URL " LONG_LEASE);
        const char *object = must(strstr(server_status(nodes[1]), "\"cluster\":[{\"name\":"));
        names[i] = text_of("%.*s", (int)strcspn(object, ","), object);
        server_end(nodes[1], SIGTERM);
    }
    assert_contains(names[0], "-");
    assert_string_equal(names[0], names[1]);
    assert_contains(expect_run("timeout 120 braid serve --dir rival --cluster $URL --node a " LONG_LEASE, 1, ""),
                    "\"a\"");
}

static void test_a_node_leaves_when_all_its_processes_are_told_to_stop(BRAID_UNUSED void **state)
{
    fleet_start(2, LONG_LEASE " -e \"" SMALL_STREAM "\"");
    const pid_t worker = server_pid(nodes[1], "main");
    freeze(nodes[1]->job->pid);
    kill(nodes[1]->job->pid, SIGTERM);
    kill(worker, SIGTERM);
    await_true(node_figure(0, "nodes") == 1);
    const shell_job *job = server_end(nodes[1], SIGCONT);
    assert_contains(job->err.text, "has left");
    assert_null(strstr(job->err.text, "without a last checkpoint"));
    assert_int_equal(job->status, 0);
}

static void test_status_and_metrics_show_the_cluster(BRAID_UNUSED void **state)
{
    fleet_start(2, "--http 0 -e \"" SMALL_STREAM "\"");
    shell_job *subscriber = node_subscribe(1, "s");
    await_true(has_text(server_status(nodes[0]), "\"subscriptions\":1"));
    const char *text = node_await_status(0, "Regions");
    for (const char *const *part = (const char *[]){"Cluster", "epoch", "Nodes", "Regions", "bounds", NULL}; *part;
         part++)
        assert_contains(text, *part);
    const char *url = must(strstr(nodes[0]->job->err.text, "http://"));
    const char *fetch = text_of("curl -s --noproxy '*' %.*smetrics", (int)strcspn(url, " "), url);
    await_true(has_text(text = shell_run(fetch)->out.text, "braid_cluster_state{cluster=\"a\",state="));
    assert_contains(text, "braid_cluster_epoch{cluster=\"a\"} ");
    assert_contains(text, "braid_region_subscriptions{region=\"s\",node=\"b\"} ");
    stop_job(subscriber, SIGINT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fleet_test(test_bad_flags_are_refused),
        fleet_test(test_a_name_is_stable_by_default_and_is_one_nodes_alone),
        fleet_test(test_a_node_leaves_when_all_its_processes_are_told_to_stop),
        fleet_test(test_status_and_metrics_show_the_cluster),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
