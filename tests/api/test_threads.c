// Many writers, callbacks that push, and statements while rows flow. Runs under ThreadSanitizer.
#include "client.h"
#include "scheduler/scheduler.h"

#include <stdio.h>

enum { WRITERS = 4, LARGE_BYTES = 40 * 1024, INBOX_ROWS = 1024, NAPPING_TURN = 1500 };

#define COLUMNS " (who BIGINT, n BIGINT, pad TEXT);"

static const braid_options manners[] = {{.cores = 1},
                                        {.cores = 2},
                                        {.cores = 1, .queued = true},
                                        {.cores = 6},
                                        {.cores = 3, .queued = true},
                                        {.directory = on_a_server}};

static char padding[LARGE_BYTES];

static size_t pad_length(int64_t n)
{
    return n % 257 == 5 ? LARGE_BYTES : (size_t)n % 70;
}

static braid_status push_numbered(braid_writer *writer, int64_t who, int64_t n)
{
    braid_set_text(writer, 2, padding, pad_length(n));
    return push_pair(writer, who, n);
}

// Checks that each writer's rows come whole, in order, once each, and one at a time. It may pass them on.
typedef struct {
    _Atomic int64_t next[WRITERS];
    _Atomic bool inside;
    bool joins_late;
    size_t faults;
    braid_writer *onward;
} audit;

static void audit_row(const braid_row *row, void *user)
{
    audit *self = user;
    const int64_t who = braid_get_int(row, 0), n = braid_get_int(row, 1);
    size_t length;
    const char *pad = braid_get_text(row, 2, &length);
    self->faults += atomic_exchange_explicit(&self->inside, true, memory_order_relaxed);
    const int64_t expected = atomic_exchange_explicit(&self->next[who], n + 1, memory_order_relaxed);
    self->faults += n != expected && !(self->joins_late && !expected);
    self->faults += length != pad_length(n) || memcmp(pad, padding, length) != 0;
    if (self->onward)
        self->faults += push_numbered(self->onward, who, n) != BRAID_OK;
    atomic_store_explicit(&self->inside, false, memory_order_relaxed);
}

typedef struct {
    pthread_t thread;
    braid_writer *writer;
    int64_t who;
    _Atomic int64_t pushed, wanted;
    size_t faults;
} pusher;

static void *keep_pushing(void *user)
{
    pusher *self = user;
    for (int64_t n = 0; n < self->wanted;) {
        braid_value rows[7][3];
        const size_t count = self->who == 0 ? BRAID_COUNT(rows) : 1;
        for (size_t i = 0; i < count; i++, n++) {
            rows[i][0] = braid_integer(self->who);
            rows[i][1] = braid_integer(n);
            rows[i][2] = braid_bytes(padding, pad_length(n));
        }
        self->faults += (count > 1 ? braid_push_batch(self->writer, rows[0], count, NULL)
                                   : push_numbered(self->writer, self->who, n - 1)) != BRAID_OK;
        self->pushed = n;
    }
    return NULL;
}

static void start_pusher(pusher *self, braid_writer *writer, int64_t who, int64_t wanted)
{
    *self = (pusher){.writer = writer, .who = who, .wanted = wanted};
    assert_int_equal(pthread_create(&self->thread, NULL, keep_pushing, self), 0);
}

static void join_pushers(pusher *pushers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(pthread_join(pushers[i].thread, NULL), 0);
        assert_int_equal(pushers[i].faults, 0);
    }
}

static void stop_pushers(pusher *pushers)
{
    for (size_t i = 0; i < WRITERS; i++)
        pushers[i].wanted = 0;
    join_pushers(pushers, WRITERS);
}

static void assert_complete(const audit *found, const pusher *pushers)
{
    assert_int_equal(found->faults, 0);
    for (size_t i = 0; i < WRITERS; i++)
        assert_int_equal(found->next[i], pushers[i].pushed);
}

static void test_each_writers_rows_arrive_once_and_in_order(BRAID_UNUSED void **state)
{
    for (const braid_options *options = manners; options < manners + BRAID_COUNT(manners); options++) {
        braid_engine *engine = start(*options, "CREATE STREAM s" COLUMNS "SET parallel = 'always';"
                                               "CREATE QUERY q AS SELECT who, n + 0, pad FROM s WHERE n >= 0");
        audit direct = {0}, derived = {0};
        pusher pushers[WRITERS];
        subscribe(engine, "s", audit_row, &direct);
        subscribe(engine, "q", audit_row, &derived);
        for (int i = 0; i < WRITERS; i++)
            start_pusher(&pushers[i], writer_of(engine, "s"), i, 3000);
        join_pushers(pushers, WRITERS);
        assert_int_equal(braid_close(engine), BRAID_OK);
        assert_complete(&direct, pushers);
        assert_complete(&derived, pushers);
    }
}

static void test_flush_covers_what_callbacks_push_while_writers_go_on(BRAID_UNUSED void **state)
{
    for (const braid_options *options = manners; options < manners + BRAID_COUNT(manners); options++) {
        braid_engine *engine =
            start(*options, "CREATE STREAM a" COLUMNS "CREATE STREAM b" COLUMNS "CREATE STREAM c" COLUMNS);
        audit first = {.onward = writer_of(engine, "c")}, second = {.onward = writer_of(engine, "a")}, last = {0};
        pusher pushers[WRITERS];
        subscribe(engine, "b", audit_row, &first);
        subscribe(engine, "c", audit_row, &second);
        subscribe(engine, "a", audit_row, &last);
        for (int i = 0; i < WRITERS; i++)
            start_pusher(&pushers[i], writer_of(engine, "b"), i, INT64_MAX);
        for (size_t round = 0; round < 8; round++) {
            const size_t who = round % WRITERS;
            const int64_t pushed = pushers[who].pushed;
            flush(engine);
            assert_true(last.next[who] >= pushed);
            braid_back_off(NAPPING_TURN);
        }
        stop_pushers(pushers);
        flush(engine);
        assert_complete(&last, pushers);
        assert_int_equal(first.faults + second.faults, 0);
        braid_close(engine);
    }
}

static void test_strands_merge_and_plans_change_under_load(BRAID_UNUSED void **state)
{
    for (const braid_options *options = manners; options < manners + BRAID_COUNT(manners); options++) {
        braid_engine *engine = start(*options, "");
        audit audits[WRITERS] = {0};
        pusher pushers[WRITERS];
        char sql[200], name[] = "q0";
        for (int i = 0; i < WRITERS; i++, name[1]++) {
            (void)snprintf(sql, sizeof sql, "CREATE STREAM s%d" COLUMNS "CREATE QUERY q%d AS SELECT * FROM s%d", i, i,
                           i);
            exec(engine, sql);
            subscribe(engine, name, audit_row, &audits[i]);
        }
        for (int i = 0; i < WRITERS; i++)
            start_pusher(&pushers[i], writer_of(engine, (char[]){'s', (char)('0' + i), 0}), i, INT64_MAX);
        for (int i = 1; i < WRITERS; i++) {
            audit visitor = {.joins_late = true};
            (void)snprintf(sql, sizeof sql, "CREATE QUERY u AS SELECT * FROM q0 UNION ALL SELECT * FROM q%d", i);
            exec(engine, sql);
            braid_subscription *subscription = subscribe(engine, "u", audit_row, &visitor);
            exec(engine, "CREATE OR REPLACE QUERY q0 AS SELECT * FROM s0 WHERE n >= 0; EXPLAIN ANALYZE u");
            assert_int_equal(braid_unsubscribe(subscription), BRAID_OK);
            assert_int_equal(visitor.faults, 0);
            exec(engine, "DROP QUERY u");
        }
        stop_pushers(pushers);
        flush(engine);
        for (int i = 0; i < WRITERS; i++) {
            assert_int_equal(audits[i].faults, 0);
            assert_int_equal(audits[i].next[i], pushers[i].pushed);
        }
        braid_close(engine);
    }
}

typedef struct {
    _Atomic bool open, reached;
    size_t rows;
} gate;

static void wait_at_gate(BRAID_UNUSED const braid_row *row, void *user)
{
    gate *self = user;
    self->reached = true;
    for (unsigned turn = 0; !self->open; turn++)
        braid_back_off(turn);
    self->rows++;
}

// The pusher gets some time to go too far, and is then let through.
static void assert_held_back(pusher *held, gate *stall)
{
    for (unsigned turns = 20; turns; turns -= held->pushed >= 100)
        braid_back_off(NAPPING_TURN);
    const int64_t pushed = held->pushed;
    stall->open = true;
    join_pushers(held, 1);
    assert_true(pushed <= INBOX_ROWS);
}

static void test_a_stalled_callback_holds_writers_back(BRAID_UNUSED void **state)
{
    for (const braid_options *options = manners; !options->directory; options++) { // A server has rings as well.
        braid_engine *engine = start(*options, "CREATE STREAM s" COLUMNS);
        gate stall = {0};
        pusher pushers[2];
        braid_writer *second = writer_of(engine, "s");
        subscribe(engine, "s", wait_at_gate, &stall);
        start_pusher(&pushers[0], writer_of(engine, "s"), 1, 1);
        for (unsigned turn = 0; !stall.reached; turn++)
            braid_back_off(turn);
        start_pusher(&pushers[1], second, 2, 3 * INBOX_ROWS);
        assert_held_back(&pushers[1], &stall);
        join_pushers(pushers, 1);
        flush(engine);
        assert_int_equal(stall.rows, 3 * INBOX_ROWS + 1);
        braid_close(engine);
    }
}

// The callback of the first stream cannot wait for the second, so the writer has to.
static void test_writers_are_held_back_through_a_callback_that_pushes(BRAID_UNUSED void **state)
{
    braid_engine *engine = start((braid_options){.cores = 2}, "CREATE STREAM a" COLUMNS "CREATE STREAM b" COLUMNS);
    audit relay = {.onward = writer_of(engine, "b")};
    gate stall = {0};
    pusher source;
    subscribe(engine, "a", audit_row, &relay);
    subscribe(engine, "b", wait_at_gate, &stall);
    start_pusher(&source, writer_of(engine, "a"), 1, 3 * INBOX_ROWS);
    assert_held_back(&source, &stall);
    flush(engine);
    assert_int_equal(stall.rows, 3 * INBOX_ROWS);
    braid_close(engine);
}

// Row 0 of writer 0 sets off a burst from writer 1, whose last row sets off one from writer 2, and so on.
typedef struct {
    audit check;
    braid_writer *writer;
    int64_t burst;
} echo;

static void echo_row(const braid_row *row, void *user)
{
    echo *self = user;
    const int64_t who = braid_get_int(row, 0);
    const bool is_last = who == 0 || braid_get_int(row, 1) + 1 == self->burst;
    for (int64_t n = 0; is_last && who + 1 < WRITERS && n < self->burst; n++)
        self->check.faults += push_numbered(self->writer, who + 1, n) != BRAID_OK;
    audit_row(row, &self->check); // The pushes have left this row alone.
}

static void test_a_callback_pushes_to_its_own_stream_past_a_full_inbox(BRAID_UNUSED void **state)
{
    for (const braid_options *options = manners; options < manners + BRAID_COUNT(manners); options++) {
        braid_engine *engine = start(*options, "CREATE STREAM s" COLUMNS);
        braid_writer *writer = writer_of(engine, "s");
        const bool shares_writer = options->cores == 1 && !options->queued;
        echo found = {.writer = shares_writer ? writer : writer_of(engine, "s"), .burst = 3 * INBOX_ROWS};
        subscribe(engine, "s", echo_row, &found);
        assert_int_equal(push_numbered(writer, 0, 0), BRAID_OK);
        flush(engine);
        assert_int_equal(found.check.faults, 0);
        for (size_t who = 1; who < WRITERS; who++)
            assert_int_equal(found.check.next[who], found.burst);
        braid_close(engine);
    }
}

static void count_down(const braid_row *row, void *onward)
{
    if (braid_get_int(row, 1))
        push_pair(onward, 0, braid_get_int(row, 1) - 1);
}

static void test_rows_go_round_a_cycle_until_close_has_delivered_them(BRAID_UNUSED void **state)
{
    for (const braid_options *options = manners; options < manners + BRAID_COUNT(manners); options++) {
        braid_engine *engine = start(*options, "CREATE STREAM a" COLUMNS "CREATE STREAM b" COLUMNS);
        size_t in_a = 0, in_b = 0;
        subscribe(engine, "a", count_down, writer_of(engine, "b"));
        subscribe(engine, "b", count_down, writer_of(engine, "a"));
        subscribe(engine, "a", count_row, &in_a);
        subscribe(engine, "b", count_row, &in_b);
        assert_int_equal(push_pair(writer_of(engine, "a"), 0, 400), BRAID_OK);
        braid_close(engine);
        assert_int_equal(in_a, 201);
        assert_int_equal(in_b, 200);
    }
}

typedef struct {
    braid_engine *engine;
    braid_writer *writer;
    _Atomic(braid_subscription *) subscription; // Set once the thread that calls back is running.
    size_t refused;
    braid_error error;
} meddler;

static void meddle(BRAID_UNUSED const braid_row *row, void *user)
{
    meddler *self = user;
    braid_writer *writer;
    const braid_status statuses[] = {braid_flush(self->engine, &self->error),
                                     braid_wait_for_files(self->engine, NULL),
                                     braid_exec(self->engine, "SELECT 1", NULL),
                                     braid_close(self->engine),
                                     braid_subscribe(self->engine, "s", meddle, self, NULL, NULL),
                                     braid_unsubscribe(self->subscription),
                                     braid_writer_open(self->engine, "s", &writer, NULL),
                                     braid_writer_close(self->writer)};
    for (size_t i = 0; i < BRAID_COUNT(statuses); i++)
        self->refused += statuses[i] == BRAID_ERR_STATE;
}

static void test_calls_that_would_wait_are_refused_in_a_callback(BRAID_UNUSED void **state)
{
    for (const braid_options *options = manners; options < manners + BRAID_COUNT(manners); options++) {
        meddler found = {.engine = start(*options, "CREATE STREAM s" COLUMNS)};
        const braid_listener listener = {sizeof listener, meddle, NULL, &found};
        found.writer = writer_of(found.engine, "s");
        found.subscription = subscribe(found.engine, "s", meddle, &found);
        assert_int_equal(push_pair(found.writer, 0, 0), BRAID_OK);
        flush(found.engine);
        assert_int_equal(braid_exec_with(found.engine, "SHOW STREAMS; SELECT 1", &listener, NULL), BRAID_OK);
        assert_int_equal(found.refused, 3 * 8);
        assert_contains(found.error.message, "inside a callback");
        braid_close(found.engine);
    }
}

int main(void)
{
    for (size_t i = 0; i < sizeof padding; i++)
        padding[i] = (char)('a' + i % 23);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_writers_rows_arrive_once_and_in_order),
        cmocka_unit_test(test_flush_covers_what_callbacks_push_while_writers_go_on),
        cmocka_unit_test(test_strands_merge_and_plans_change_under_load),
        cmocka_unit_test(test_a_stalled_callback_holds_writers_back),
        cmocka_unit_test(test_writers_are_held_back_through_a_callback_that_pushes),
        cmocka_unit_test(test_a_callback_pushes_to_its_own_stream_past_a_full_inbox),
        cmocka_unit_test(test_rows_go_round_a_cycle_until_close_has_delivered_them),
        cmocka_unit_test(test_calls_that_would_wait_are_refused_in_a_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
