// Queries in their stride allocate nothing, and any allocation may fail.
#include "client.h"

#include <stdio.h>
#include <stdlib.h>

static void *allocate_counted(void *count, size_t size)
{
    ++*(_Atomic size_t *)count;
    return malloc(size);
}

static void release(BRAID_UNUSED void *count, void *block, BRAID_UNUSED size_t size)
{
    free(block);
}

// Each key lives for a while and never comes again, so whatever is kept for a key has to go with it.
static void push_stretch(braid_writer *const *writers, int64_t first, int64_t count)
{
    for (int64_t n = first; n < first + count; n++) {
        braid_writer *writer = writers[n % 2];
        braid_set_timestamp(writer, 2, n * BRAID_SECOND_US);
        braid_set_text(writer, 3, "some text", 9);
        assert_int_equal(push_pair(writer, n / 8, n), BRAID_OK);
    }
}

static void test_an_endless_stream_allocates_nothing(BRAID_UNUSED void **state)
{
    static const char *const queries[] = {
        "SELECT upper(t) FROM a WHERE v > 5 AND k > 1",
        "SELECT a.t FROM a JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '5s' AND a.ts",
        "SELECT b.t FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '5s' AND a.ts",
        "SELECT a.t FROM a [RANGE 9 SECONDS] JOIN b [RANGE 9 SECONDS] ON a.k = b.k",
        "SELECT a.t FROM a [ROWS 9] JOIN b [ROWS 9] ON a.k = b.k JOIN a [ROWS 3] c ON c.k = b.k",
        "SELECT k, max(t), avg(v) FROM HOP(a, ts, INTERVAL '4s', INTERVAL '16s') GROUP BY window_end, k",
        "SELECT k, count(*) FROM SESSION(a PARTITION BY k, ts, INTERVAL '3s') GROUP BY window_start, window_end, k",
    };
    for (size_t i = 0; i < 2 * BRAID_COUNT(queries); i++) {
        _Atomic size_t allocations = 0;
        size_t rows = 0, rows_of_stream = 0;
        char sql[300];
        const braid_allocator allocator = {allocate_counted, release, &allocations};
        braid_engine *engine =
            start((braid_options){.cores = 1 + i % 2, .allocator = &allocator},
                  "CREATE STREAM a (k BIGINT, v BIGINT, ts TIMESTAMP, t TEXT, WATERMARK FOR ts AS ts);"
                  "CREATE STREAM b (k BIGINT, v BIGINT, ts TIMESTAMP, t TEXT, WATERMARK FOR ts AS ts)");
        braid_writer *const writers[] = {writer_of(engine, "a"), writer_of(engine, "b")};
        (void)snprintf(sql, sizeof sql, "CREATE QUERY q WITH (parallel = '%s') AS %s", i % 2 ? "always" : "never",
                       queries[i / 2]);
        exec(engine, sql);
        subscribe(engine, "q", count_row, &rows);
        subscribe(engine, "a", count_row, &rows_of_stream);
        push_stretch(writers, 0, 2000);
        // A straggler that is later than any before it takes a few blocks, at any time. So forks get several tries.
        size_t taken = 1;
        for (int64_t try = 0; taken && try < (i % 2 ? 8 : 1); try++) {
            const size_t before = allocations;
            push_stretch(writers, 2000 + try * 10000, 10000);
            taken = allocations - before;
        }
        if (taken || rows < 1000)
            stop_test("%zu allocations and %zu rows: %s", taken, rows, sql);
        braid_close(engine);
    }
}

typedef struct {
    braid_writer *writer;
    braid_status status;
} flood;

static void push_until_refused(const braid_row *row, void *user)
{
    flood *self = user;
    while (braid_get_int(row, 0) && self->status == BRAID_OK)
        self->status = push_pair(self->writer, 0, 0);
}

static void test_what_callbacks_push_is_bounded_by_the_memory_limit(BRAID_UNUSED void **state)
{
    braid_engine *engine =
        start((braid_options){.cores = 1, .memory_bytes = 1 << 20}, "CREATE STREAM s (a INT, b INT)");
    flood found = {.writer = writer_of(engine, "s")};
    subscribe(engine, "s", push_until_refused, &found);
    exec(engine, "INSERT INTO s VALUES (1, 1)");
    assert_int_equal(found.status, BRAID_ERR_NO_MEMORY);
    flush(engine);
    exec(engine, "SELECT 1");
    braid_close(engine);
}

// A failure may show at once, or stop something and show at the flush; but no row may go missing in silence.
static braid_status use_engine(braid_engine *engine, const char *script, size_t *rows)
{
    const braid_listener listener = {sizeof listener, count_row, NULL, rows};
    braid_subscription *subscription;
    braid_writer *writer;
    BRAID_TRY(braid_exec(engine,
                         "CREATE STREAM s (k BIGINT, t TEXT); CREATE QUERY q AS SELECT a.t "
                         "FROM s [ROWS 2] a JOIN s [ROWS 2] b ON a.k = b.k",
                         NULL));
    BRAID_TRY(braid_subscribe(engine, "q", count_row, rows, &subscription, NULL));
    BRAID_TRY(braid_writer_open(engine, "s", &writer, NULL));
    braid_set_int(writer, 0, 1);
    braid_set_text(writer, 1, "one", 3);
    BRAID_TRY(braid_push(writer, NULL));
    BRAID_TRY(braid_flush(engine, NULL));
    BRAID_TRY(braid_exec_with(engine, script, &listener, NULL));
    BRAID_TRY(braid_unsubscribe(subscription));
    return braid_flush(engine, NULL);
}

static braid_status attempt(braid_memory *memory, void *script)
{
    braid_engine *engine;
    size_t rows = 0;
    BRAID_TRY(braid_open(&(braid_options){sizeof(braid_options), 1, .allocator = memory->allocator}, &engine, NULL));
    const braid_status status = use_engine(engine, script, &rows);
    assert_int_equal(braid_close(engine), BRAID_OK);
    if (status == BRAID_OK)
        assert_int_equal(rows, 1 + 3 + 2 + 2 + 1);
    return status;
}

static void test_any_allocation_of_an_embedded_engine_may_fail(BRAID_UNUSED void **state)
{
    char script[1000];
    (void)snprintf(script, sizeof script,
                   "CREATE OR REPLACE QUERY q AS SELECT b.t FROM s [ROWS 2] a JOIN s [ROWS 2] b ON a.k = b.k;"
                   "INSERT INTO s VALUES (1, 'uno'); CREATE STREAM f WITH (path = '%s');"
                   "SELECT * FROM f; SELECT * FROM f; CREATE OR REPLACE STREAM f (x TEXT); DROP STREAM f; SHOW QUERIES",
                   scratch_file("f.csv", "v\n1\n2\n", 6));
    fail_each_allocation(attempt, script);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_endless_stream_allocates_nothing),
        cmocka_unit_test(test_what_callbacks_push_is_bounded_by_the_memory_limit),
        cmocka_unit_test(test_any_allocation_of_an_embedded_engine_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
