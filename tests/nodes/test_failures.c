// Nodes and NATS fail while readings flow: delivery resumes by itself, nothing is doubled, and each gap is reported.
// The lease is short, and may lapse by itself on a busy machine. BRAID_USUAL_LEASE=1 asks for the default one.
#include "fleet.h"

#include <stdlib.h>

enum { PUBLISHER, BYSTANDER, VICTIM, NODES, UNBROKEN_ROWS = 200, RANGES = 60 };

// A subscriber to every reading, which one node publishes in order.
typedef struct {
    _Atomic int64_t next, unbroken_from; // The number after the last that it got; and the first since a hole.
    _Atomic uint64_t holes, gaps, doubled;
} witness;

static witness witnesses[NODES];
static publisher *source;

static void take_row(const braid_row *row, void *user)
{
    witness *self = user;
    const int64_t n = braid_get_int(row, 0);
    self->gaps += braid_follows_gap(row);
    self->doubled += n < self->next;
    if (n > self->next) {
        self->holes++;
        self->unbroken_from = n;
    }
    self->next = n + 1;
}

static void ignore_row(BRAID_UNUSED const braid_row *row, BRAID_UNUSED void *user)
{
}

static bool has_unbroken_rows(const witness *self, int64_t first)
{
    const int64_t next = self->next;
    return next - BRAID_MAX(self->unbroken_from, first) >= UNBROKEN_ROWS;
}

// Ranges spread the regions, so that every node has readings to match.
static void start_flow(void)
{
    braid_error error;
    memset(witnesses, 0, sizeof witnesses);
    fleet_start(NODES, getenv("BRAID_USUAL_LEASE") ? "" : "--set cluster_lease=1500ms");
    sql(nodes[PUBLISHER], READINGS_STREAM);
    for (int i = 0; i < RANGES; i++)
        assert_ok(braid_subscribe_where(nodes[PUBLISHER]->engine, "readings",
                                        text_of("lon BETWEEN %d AND %d", 2000 + 100 * i, 2010 + 100 * i), ignore_row,
                                        NULL, NULL, &error),
                  error);
    for (size_t i = 0; i < NODES; i++)
        assert_ok(braid_subscribe(nodes[i]->engine, "readings", take_row, &witnesses[i], NULL, &error), error);
    source = publisher_start(1);
    await_true(!has_text(server_status(nodes[PUBLISHER]), "\"readings\":0"));
    for (size_t i = 0; i < NODES; i++)
        await_true(has_unbroken_rows(&witnesses[i], 0));
}

// Only rows that are pushed from now on count.
static void await_resumption(const char *event, int64_t event_ns, size_t witness_count)
{
    const int64_t first = (int64_t)source->pushed;
    for (size_t i = 0; i < witness_count; i++)
        await_true(has_unbroken_rows(&witnesses[i], first));
    print_message("delivery had resumed %.1f s after %s\n", (double)(braid_steady_clock_ns() - event_ns) / 1e9, event);
}

static void await_gaps(size_t witness_count)
{
    for (size_t i = 0; i < witness_count; i++)
        await_true(witnesses[i].gaps);
}

// A gap is told with a later row, so they go on flowing until then.
static void check_witnesses(void)
{
    for (size_t i = 0; i < NODES; i++)
        await_true(!nodes[i]->job || !witnesses[i].holes || witnesses[i].gaps);
    publisher_stop();
    for (size_t i = 0; i < NODES; i++)
        assert_int_equal(witnesses[i].doubled, 0);
}

static void test_a_node_is_killed(BRAID_UNUSED void **state)
{
    start_flow();
    shell_job *command = node_subscribe(BYSTANDER, "readings --where 'n < 0'");
    const int64_t killed_ns = braid_steady_clock_ns();
    kill(server_pid(nodes[VICTIM], "main"), SIGKILL);
    server_end(nodes[VICTIM], SIGKILL);
    await_resumption("the kill", killed_ns, VICTIM);
    await_gaps(VICTIM);
    await_true(node_figure(PUBLISHER, "nodes") == NODES - 1);
    shell_await(command, &command->err, "rows may have been missed");
    assert_int_equal(stop_job(command, SIGINT)->status, 3);
    check_witnesses();
}

static void test_a_node_is_paused_past_its_lease(BRAID_UNUSED void **state)
{
    start_flow();
    const pid_t worker = server_pid(nodes[VICTIM], "main");
    const int64_t paused_ns = braid_steady_clock_ns();
    freeze(worker);
    await_resumption("the pause", paused_ns, VICTIM);
    await_true(node_figure(PUBLISHER, "nodes") == NODES - 1);
    kill(worker, SIGCONT);
    await_resumption("its end", braid_steady_clock_ns(), NODES);
    await_gaps(NODES);
    check_witnesses();
}

static void test_nats_is_restarted_with_its_store_and_without(BRAID_UNUSED void **state)
{
    start_flow();
    for (int loses_store = 0; loses_store < 2; loses_store++) {
        broker_stop(&the_broker);
        await_true(!node_is(BYSTANDER, "member"));
        (void)node_await_status(BYSTANDER, "b waits for ");
        if (loses_store)
            expect_run("rm -r stored", 0, "");
        start_broker(JETSTREAM);
        await_resumption("the restart", braid_steady_clock_ns(), NODES);
    }
    check_witnesses();
}

static void test_the_worker_of_a_node_is_started_again(BRAID_UNUSED void **state)
{
    start_flow();
    const int64_t killed_ns = braid_steady_clock_ns();
    server_kill_worker(nodes[VICTIM], "main");
    await_resumption("the crash", killed_ns, NODES);
    await_gaps(NODES);
    check_witnesses();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fleet_test(test_a_node_is_killed),
        fleet_test(test_a_node_is_paused_past_its_lease),
        fleet_test(test_nats_is_restarted_with_its_store_and_without),
        fleet_test(test_the_worker_of_a_node_is_started_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
