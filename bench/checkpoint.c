// How long a checkpoint holds rows up, beside a memcpy of the state as it lies in memory. What is saved is smaller,
// since it has no links or hash tables, so the table also sets the pause against a memcpy of only that much.
#include "bench.h"

#include "engine/engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 7, BATCH_ROWS = 1000, WIDTH = 4, STATE_BYTES = 100 * 1000 * 1000 };

typedef struct {
    const char *label, *sql;
    int64_t keys; // 0 for a key to each row.
} workload;

static const workload workloads[] = {
    {"join windows",
     "CREATE QUERY q AS SELECT s.v, s.w FROM s JOIN other o ON o.k = s.k AND o.ts BETWEEN s.ts - INTERVAL '1' HOUR AND "
     "s.ts + INTERVAL '1' HOUR",
     1000},
    {"grouped window",
     "CREATE QUERY q AS SELECT window_end, k, count(*) AS n, avg(v) AS mean, max(w) AS top "
     "FROM TUMBLE(s, ts, INTERVAL '1' HOUR) GROUP BY window_end, k",
     0},
    {"table", "CREATE TABLE t (ts TIMESTAMP, k BIGINT PRIMARY KEY, v DOUBLE, w DOUBLE) FROM s", 0},
};

static void execute(braid_runtime *runtime, const char *sql)
{
    BENCH_CHECK(braid_runtime_exec(runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &error));
}

static void push_batch(const braid_inlet *inlet, const workload *work, int64_t first)
{
    static braid_value rows[BATCH_ROWS][WIDTH];
    for (int64_t i = 0, n = first; i < BATCH_ROWS; i++, n++) {
        rows[i][0] = braid_integer(bench_reading_at(0).time_us + n);
        rows[i][1] = braid_integer(work->keys ? n % work->keys : n);
        rows[i][2] = rows[i][3] = braid_real(bench_fraction((uint64_t)n));
    }
    if (braid_source_push(inlet->source, rows[0], BATCH_ROWS) != BRAID_OK)
        bench_fail("a push failed");
}

static braid_checkpoint_report checkpoint(braid_runtime *runtime)
{
    BENCH_CHECK(braid_runtime_checkpoint(runtime, &error));
    return braid_runtime_checkpoint_report(runtime);
}

static size_t used_bytes(braid_runtime *runtime)
{
    return atomic_load(&braid_runtime_memory(runtime)->used_bytes);
}

// Returns the size of the state.
static size_t fill(braid_runtime *runtime, const workload *work)
{
    const size_t wanted = bench.quick ? STATE_BYTES / 10 : STATE_BYTES;
    braid_inlet inlet;
    BENCH_CHECK(braid_inlet_open(runtime, "s", &inlet, &error));
    const size_t before = used_bytes(runtime);
    for (int64_t first = 0; used_bytes(runtime) < before + wanted; first += BATCH_ROWS) {
        push_batch(&inlet, work, first);
        BENCH_CHECK(braid_runtime_flush(runtime, &error));
    }
    (void)braid_inlet_close(runtime, &inlet);
    return used_bytes(runtime) - before;
}

static double copy_ms(char *to, const char *from, size_t size)
{
    const int64_t began_ns = braid_steady_clock_ns();
    memcpy(to, from, size);
    __asm__ volatile("" : : "r"(to) : "memory");
    return (double)(braid_steady_clock_ns() - began_ns) / 1e6;
}

// Returns the pause in memcpys.
static double measure(braid_runtime *runtime, const workload *work, bench_table *table)
{
    const size_t size = fill(runtime, work);
    char *from = bench_allocate(size), *to = bench_allocate(size);
    double pauses[ROUNDS], copies[ROUNDS], wholes[ROUNDS];
    memset(from, 1, size);
    for (size_t i = 0; i < ROUNDS; i++) {
        const int64_t began_ns = braid_steady_clock_ns();
        pauses[i] = (double)checkpoint(runtime).pause_us / 1e3;
        wholes[i] = (double)(braid_steady_clock_ns() - began_ns) / 1e6;
        copies[i] = copy_ms(to, from, size);
    }
    braid_free(from);
    braid_free(to);
    const double pause_ms = bench_quantile(pauses, ROUNDS, 0.5), memcpy_ms = bench_quantile(copies, ROUNDS, 0.5);
    const double saved = (double)braid_runtime_checkpoint_report(runtime).bytes, ratio = pause_ms / memcpy_ms;
    const double cells[] = {(double)size / 1e6,
                            pause_ms,
                            memcpy_ms,
                            ratio,
                            saved / 1e6,
                            ratio * (double)size / saved,
                            bench_quantile(wholes, ROUNDS, 0.5)};
    bench_table_add(table, cells, "%s", work->label);
    return ratio;
}

static void remove_folder(const char *folder)
{
    static const char *const names[] = {"checkpoint", "lock", "log", ""};
    char path[4096];
    for (size_t i = 0; i < BRAID_COUNT(names); i++)
        if (snprintf(path, sizeof path, "%s/%s", folder, names[i]) < (int)sizeof path)
            (void)remove(path);
}

static double run(const workload *work, bench_table *table)
{
    char folder[] = "/tmp/braid-bench-XXXXXX";
    braid_runtime *runtime;
    if (!mkdtemp(folder))
        bench_fail("cannot make a folder in /tmp");
    BENCH_CHECK(braid_runtime_new(&(braid_runtime_options){.directory = folder}, &runtime, &error));
    execute(runtime, "SET checkpoint_interval = '1 hour';"
                     "CREATE STREAM s (ts TIMESTAMP, k BIGINT, v DOUBLE, w DOUBLE, WATERMARK FOR ts AS ts);"
                     "CREATE STREAM other (ts TIMESTAMP, k BIGINT, WATERMARK FOR ts AS ts)");
    execute(runtime, work->sql);
    const double ratio = measure(runtime, work, table);
    braid_runtime_free(runtime);
    remove_folder(folder);
    return ratio;
}

void bench_checkpoint(void)
{
    bench_table table = {
        .title = "Checkpoint: how long rows wait, and how long it takes to reach the disk",
        .label = "state",
        .columns = {"MB", "pause ms", "memcpy ms", "pause/memcpy", "saved MB", "against that", "on disk ms"}};
    double worst = 0;
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(workloads); i++) {
        const double ratio = run(&workloads[i], &table);
        worst = BRAID_MAX(worst, ratio);
    }
    bench_table_end(&table);
    bench_target("a checkpoint's longest pause, in memcpys of the state", worst, BENCH_AT_MOST, 5);
}
