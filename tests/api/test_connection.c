// What only a connection has: polling, order between rings, gaps, and a server that goes. Runs under ThreadSanitizer.
#include "client.h"

#include "api/api.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MORE_THAN_RINGS_HOLD = 50000 };

static const braid_options served = {.directory = on_a_server};
static braid_error error;

#define STREAM "CREATE STREAM s (a BIGINT, b BIGINT);"

// Rows are numbered in their first column.
typedef struct {
    pthread_t thread;
    int64_t next, last_b;
    uint64_t missed, gaps, faults;
    bool has_run_here, has_run_elsewhere;
} tally;

static void count_numbered(const braid_row *row, void *user)
{
    tally *self = user;
    *(pthread_equal(self->thread, pthread_self()) ? &self->has_run_here : &self->has_run_elsewhere) = true;
    self->missed += braid_missed(row);
    self->gaps += braid_follows_gap(row);
    self->faults += braid_get_int(row, 0) != self->next + (int64_t)braid_missed(row);
    self->next = braid_get_int(row, 0) + 1;
    self->last_b = braid_get_int(row, 1);
}

static void push_numbered(braid_writer *writer, int64_t first, int64_t count)
{
    for (int64_t n = first; n < first + count; n++)
        assert_int_equal(push_pair(writer, n, 0), BRAID_OK);
}

static void test_callbacks_move_to_the_thread_that_polls_even_while_it_only_pushes(BRAID_UNUSED void **state)
{
    braid_engine *engine = start(served, STREAM);
    braid_writer *writer = writer_of(engine, "s");
    tally seen = {.thread = pthread_self()};
    subscribe(engine, "s", count_numbered, &seen);
    push_numbered(writer, 0, 10);
    flush(engine);
    assert_true(seen.next == 10 && !seen.has_run_here);

    seen.has_run_elsewhere = false;
    assert_ok(braid_poll(engine, 1000, &error), error);
    push_numbered(writer, 10, 1);
    assert_ok(braid_poll(engine, -1, &error), error);
    assert_int_equal(seen.next, 11);
    push_numbered(writer, 11, MORE_THAN_RINGS_HOLD);
    flush(engine);
    assert_true(seen.next == 11 + MORE_THAN_RINGS_HOLD && !seen.has_run_elsewhere && !seen.faults && !seen.gaps);
    braid_close(engine);
}

static void check_lookup(const braid_row *row, void *user)
{
    count_numbered(row, user);
    ((tally *)user)->faults += braid_get_int(row, 0) != braid_get_int(row, 1);
}

static void test_pushes_to_different_writers_and_statements_keep_their_order(BRAID_UNUSED void **state)
{
    braid_engine *engine = start(served, STREAM "CREATE TABLE t (k BIGINT PRIMARY KEY, v BIGINT);"
                                                "CREATE QUERY q AS SELECT a, v FROM s LEFT JOIN t ON k = b");
    braid_writer *stream = writer_of(engine, "s"), *table = writer_of(engine, "t");
    tally seen = {0};
    subscribe(engine, "q", check_lookup, &seen);
    for (int64_t n = 0; n < 5000; n++)
        assert_true(push_pair(table, 0, n) == BRAID_OK && push_pair(stream, n, 0) == BRAID_OK);
    exec(engine, "INSERT INTO t VALUES (0, 5000)");
    push_numbered(stream, 5000, 1);
    flush(engine);
    assert_int_equal(seen.next, 5001);
    assert_int_equal(seen.faults, 0);
    braid_close(engine);
}

static void test_a_stalled_subscriber_is_passed_over_and_counts_what_it_missed(BRAID_UNUSED void **state)
{
    braid_engine *engine = start(served, STREAM), *stalled = attach();
    braid_writer *writer = writer_of(engine, "s");
    tally prompt = {0}, late = {0};
    subscribe(engine, "s", count_numbered, &prompt);
    subscribe(stalled, "s", count_numbered, &late);
    assert_ok(braid_poll(stalled, 0, &error), error);
    push_numbered(writer, 0, MORE_THAN_RINGS_HOLD);
    flush(engine);
    flush(stalled);
    push_numbered(writer, MORE_THAN_RINGS_HOLD, 1);
    flush(engine);
    flush(stalled);
    assert_true(prompt.next == MORE_THAN_RINGS_HOLD + 1 && !prompt.missed && !prompt.faults);
    assert_true(late.next == prompt.next && late.missed > 0 && late.gaps == 1 && !late.faults);
    braid_close(stalled);
    braid_close(engine);
}

static braid_status keep_text(void *out, braid_span text, BRAID_UNUSED braid_error *failure)
{
    braid_buffer_add(out, text.bytes, text.length);
    return BRAID_OK;
}

// The last process of the status.
static pid_t find_worker(void)
{
    braid_memory memory = {0};
    braid_buffer status = {.memory = &memory};
    braid_client *client;
    braid_json list, entry, pid;
    assert_ok(braid_client_connect(&memory, server_folder, &client, &error), error);
    assert_ok(braid_client_ask(client, (braid_message){.kind = BRAID_ASK_STATUS},
                               &(braid_answer){.on_text = keep_text, .user = &status}, &error),
              error);
    if (!braid_json_member((braid_json){status.bytes, status.length}, "processes", strlen("processes"), &list) ||
        !braid_json_element(list, -1, &entry) || !braid_json_member(entry, "pid", strlen("pid"), &pid))
        stop_test("no process is named in %s", braid_buffer_string(&status));
    const pid_t worker = (pid_t)strtol(pid.bytes, NULL, 10);
    braid_buffer_fini(&status);
    braid_client_free(client);
    assert_true(worker > 0 && worker != server);
    return worker;
}

static void test_writers_and_subscriptions_outlive_a_worker_and_tell_of_the_gap(BRAID_UNUSED void **state)
{
    braid_engine *engine = start(served, "SET checkpoint_interval = '1 hour';" STREAM);
    braid_writer *writer = writer_of(engine, "s");
    tally seen = {0};
    subscribe(engine, "s", count_numbered, &seen);
    assert_ok(braid_poll(engine, 0, &error), error);
    push_numbered(writer, 0, 5);
    flush(engine);
    const pid_t worker = find_worker();
    const int death = braid_peer_watch(worker);
    assert_int_equal(kill(worker, SIGKILL), 0);
    while (!braid_peer_has_died(death))
        usleep(1000);
    close(death);
    push_numbered(writer, 5, 5);
    while (seen.next < 10)
        assert_ok(braid_poll(engine, -1, &error), error);
    assert_true(seen.gaps == 1 && !seen.missed && !seen.faults);
    assert_int_not_equal(braid_flush(engine, &error), BRAID_OK);
    assert_contains(error.message, "restarted");
    flush(engine);
    braid_close(engine);
}

static void test_every_call_learns_that_the_server_has_gone_and_a_new_one_is_reached(BRAID_UNUSED void **state)
{
    braid_engine *engine = start(served, STREAM), *polling = attach();
    braid_writer *writer = writer_of(engine, "s");
    size_t rows = 0;
    braid_subscription *subscription = subscribe(engine, "s", count_row, &rows);
    served_stop(server, SIGKILL);
    server = 0;
    assert_int_equal(braid_poll(polling, -1, &error), BRAID_ERR_IO);
    while (braid_push(writer, &error) == BRAID_OK)
        continue;
    assert_contains(error.message, "has gone");
    assert_int_equal(braid_exec(engine, "SELECT 1", &error), BRAID_ERR_IO);
    assert_int_equal(braid_flush(engine, &error), BRAID_ERR_IO);
    assert_true(braid_unsubscribe(subscription) == BRAID_OK && braid_writer_close(writer) == BRAID_OK);
    assert_true(braid_close(engine) == BRAID_OK && braid_close(polling) == BRAID_OK);
    assert_int_equal(braid_connect(server_folder, &engine, &error), BRAID_ERR_IO);
    assert_null(engine);

    server = served_start(server_folder);
    engine = attach();
    rows = 0;
    subscribe(engine, "s", count_row, &rows);
    push_numbered(writer_of(engine, "s"), 0, 3);
    braid_close(engine);
    assert_int_equal(rows, 3);
}

static void test_a_statement_gives_its_rows_and_its_place(BRAID_UNUSED void **state)
{
    braid_engine *engine = start(served, STREAM "CREATE TABLE t (k BIGINT PRIMARY KEY, v BIGINT);"
                                                "INSERT INTO t VALUES (1, 8), (0, 7)");
    tally seen = {.thread = pthread_self()};
    const braid_listener listener = {sizeof listener, count_numbered, NULL, &seen};
    assert_int_equal(braid_exec_with(engine, "SELECT * FROM t ORDER BY k;\nSELECT  kk FROM t", &listener, &error),
                     BRAID_ERR_NOT_FOUND);
    assert_true(seen.next == 2 && seen.last_b == 8 && !seen.faults);
    assert_true(error.line == 2 && error.column == 9 && strstr(error.hint, "\"k\""));
    assert_int_equal(braid_exec(engine, "SELECT * FROM s", &error), BRAID_ERR_INVALID);
    assert_contains(error.message, "never return");
    braid_close(engine);
}

static void push_back(const braid_row *row, void *writer)
{
    if (braid_get_int(row, 0))
        (void)push_pair(writer, 0, 0);
}

static braid_status use_a_connection(braid_memory *memory, BRAID_UNUSED void *user)
{
    braid_engine *engine;
    braid_writer *writer = NULL;
    braid_status status = braid_connection_open(memory, server_folder, &engine, NULL);
    if (status == BRAID_OK)
        status = braid_poll(engine, 0, NULL);
    if (status == BRAID_OK)
        status = braid_writer_open(engine, "s", &writer, NULL);
    if (status == BRAID_OK)
        status = braid_subscribe(engine, "s", push_back, writer, NULL, NULL);
    if (status == BRAID_OK)
        status = push_pair(writer, 1, 0);
    if (status == BRAID_OK)
        status = braid_exec(engine, "SHOW STREAMS", NULL);
    braid_close(engine);
    return status;
}

static void test_any_allocation_may_fail(BRAID_UNUSED void **state)
{
    braid_close(start(served, STREAM));
    fail_each_allocation(use_a_connection, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_callbacks_move_to_the_thread_that_polls_even_while_it_only_pushes),
        cmocka_unit_test(test_pushes_to_different_writers_and_statements_keep_their_order),
        cmocka_unit_test(test_a_stalled_subscriber_is_passed_over_and_counts_what_it_missed),
        cmocka_unit_test(test_writers_and_subscriptions_outlive_a_worker_and_tell_of_the_gap),
        cmocka_unit_test(test_every_call_learns_that_the_server_has_gone_and_a_new_one_is_reached),
        cmocka_unit_test(test_a_statement_gives_its_rows_and_its_place),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
