// Changing the predicate of a query that holds much state, among a thousand others; and doing without, by dropping the
// query and filling its window again.
#include "bench.h"

#include "engine/engine.h"

enum { QUERIES = 1000, OTHER_STREAMS = 100, FULL_ROWS = 1000 * 1000, PASSING = 1000 * 1000 };
enum { TIME, ID, VALUE, WIDTH };

#define COLUMNS "(ts TIMESTAMP, id BIGINT, v BIGINT, WATERMARK FOR ts AS ts)"

// Each keeps every row of s that passes, and later gives one result for it.
static const struct {
    const char *name, *select;
} keepers[] = {
    {"groups", "SELECT id, sum(v) FROM TUMBLE(s, ts, INTERVAL '1' HOUR) WHERE v > 0 GROUP BY window_end, id"},
    {"join", "SELECT a.v FROM (SELECT * FROM s WHERE v > 0) [RANGE 1 HOUR] a JOIN probes [RANGE 1 SECOND] b "
             "ON a.id = b.id"},
};

typedef struct {
    size_t keeper, rows;
    bool shares_stream; ///< The other queries read s too.
} shape;

typedef struct {
    braid_runtime *runtime;
    braid_arena arena;
    braid_inlet stream, probes;
    uint64_t results;
} trial;

enum { LIVE_P50, LIVE_P99, HOLD_P50, HOLD_P99, REPLACE_P50, REFILL, SPEED_UP, FIGURES };

// Gives the microseconds that it took.
static double execute(trial *self, const char *sql)
{
    if (!sql)
        bench_fail("out of memory");
    const int64_t began_ns = braid_steady_clock_ns();
    BENCH_CHECK(braid_runtime_exec(self->runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &error));
    return (double)(braid_steady_clock_ns() - began_ns) / 1000;
}

static void push(const braid_inlet *inlet, size_t first, size_t count, int64_t value)
{
    static braid_value rows[BRAID_BATCH_ROWS][WIDTH];
    for (size_t done = 0; done < count; done += BRAID_BATCH_ROWS) {
        const size_t size = BRAID_MIN(count - done, BRAID_BATCH_ROWS);
        for (size_t i = 0; i < size; i++) {
            rows[i][TIME] = braid_integer(bench_reading_at(0).time_us);
            rows[i][ID] = braid_integer((int64_t)(first + done + i));
            rows[i][VALUE] = braid_integer(value);
        }
        if (braid_source_push(inlet->source, *rows, size) != BRAID_OK)
            bench_fail("a push has failed");
    }
}

static void load_others(trial *self, bool share_stream)
{
    for (size_t i = 0; i < OTHER_STREAMS; i++)
        execute(self, braid_arena_print(&self->arena, "CREATE STREAM s%zu " COLUMNS, i));
    for (size_t i = 1; i < QUERIES; i++) {
        const char *source = share_stream ? "s" : braid_arena_print(&self->arena, "s%zu", i % OTHER_STREAMS);
        execute(self,
                braid_arena_print(&self->arena, "CREATE QUERY q%zu AS SELECT id FROM %s WHERE v < -%zu", i, source, i));
    }
}

// The refill has the stream to itself and its rows ready in memory, which flatters it.
static double time_refills(trial *self, shape how)
{
    const char *create =
        braid_arena_print(&self->arena, "DROP QUERY IF EXISTS q; CREATE QUERY q AS %s", keepers[how.keeper].select);
    double samples[4];
    for (size_t i = 0; i < BRAID_COUNT(samples); i++) {
        const int64_t began_ns = braid_steady_clock_ns();
        execute(self, create);
        push(&self->stream, 0, how.rows, PASSING);
        samples[i] = (double)(braid_steady_clock_ns() - began_ns) / 1000;
    }
    return bench_quantile(samples + 1, BRAID_COUNT(samples) - 1, 0.5); // The first had nothing to drop.
}

// After each change comes a row that only an earlier predicate would pass.
static void time_updates(trial *self, shape how, double *figures)
{
    enum { MOST_ROUNDS = 2000 };
    static double live[MOST_ROUNDS], hold[MOST_ROUNDS];
    const size_t rounds = bench.quick ? MOST_ROUNDS / 10 : MOST_ROUNDS;
    for (size_t i = 0; i < rounds; i++) {
        live[i] = execute(
            self, braid_arena_print(&self->arena,
                                    "SPARQL { DELETE { ?f braid:predicate ?old } "
                                    "INSERT { ?f braid:predicate 'v > %zu' } "
                                    "WHERE { ?f a braid:Filter ; braid:query query:q ; braid:predicate ?old } }",
                                    i + 1));
        hold[i] = (double)braid_flow_last_hold_ns(braid_runtime_flow(self->runtime)) / 1000;
        push(&self->stream, how.rows + i, 1, (int64_t)i + 1);
    }
    figures[LIVE_P50] = bench_quantile(live, rounds, 0.5);
    figures[LIVE_P99] = bench_quantile(live, rounds, 0.99);
    figures[HOLD_P50] = bench_quantile(hold, rounds, 0.5);
    figures[HOLD_P99] = bench_quantile(hold, rounds, 0.99);
}

static double time_replacements(trial *self, shape how)
{
    const char *select = keepers[how.keeper].select, *bound = strstr(select, "v > 0") + strlen("v > ");
    double samples[201];
    for (size_t i = 0; i < BRAID_COUNT(samples); i++)
        samples[i] = execute(self, braid_arena_print(&self->arena, "CREATE OR REPLACE QUERY q AS %.*s%zu%s",
                                                     (int)(bound - select), select, i, bound + 1));
    return bench_quantile(samples, BRAID_COUNT(samples), 0.5);
}

static braid_status count_rows(void *self, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    ((trial *)self)->results += batch->count;
    return BRAID_OK;
}

static braid_status open_counter(void *self, BRAID_UNUSED braid_schema schema, BRAID_UNUSED bool deletes,
                                 braid_receiver *out, BRAID_UNUSED braid_error *error)
{
    *out = (braid_receiver){.write = count_rows, .user = self};
    return BRAID_OK;
}

static void check_state(trial *self, shape how)
{
    braid_outlet *outlet;
    BENCH_CHECK(braid_outlet_open(self->runtime, "q", open_counter, self, &outlet, &error));
    push(&self->probes, 0, 2 * how.rows, 0);
    braid_source_end(self->stream.source);
    BENCH_CHECK(braid_runtime_flush(self->runtime, &error));
    if (self->results != how.rows)
        bench_fail("%zu rows went into the window, and %zu came out", how.rows, (size_t)self->results);
}

static void measure(shape how, double *figures)
{
    trial self = {.arena.memory = &bench_memory};
    BENCH_CHECK(braid_runtime_new(&(braid_runtime_options){0}, &self.runtime, &error));
    execute(&self, "CREATE STREAM s " COLUMNS "; CREATE STREAM probes " COLUMNS);
    BENCH_CHECK(braid_inlet_open(self.runtime, "s", &self.stream, &error));
    BENCH_CHECK(braid_inlet_open(self.runtime, "probes", &self.probes, &error));
    figures[REFILL] = time_refills(&self, how);
    load_others(&self, how.shares_stream);
    time_updates(&self, how, figures);
    figures[REPLACE_P50] = time_replacements(&self, how);
    figures[SPEED_UP] = figures[REFILL] / figures[LIVE_P50];
    check_state(&self, how);
    braid_runtime_free(self.runtime);
    braid_arena_fini(&self.arena);
}

static void bench_predicates(void)
{
    static const shape shapes[] = {{0, 1000, false}, {0, FULL_ROWS, false}, {0, FULL_ROWS, true},
                                   {1, 1000, false}, {1, FULL_ROWS, false}, {1, FULL_ROWS, true}};
    static bench_table table = {
        .title = "A predicate changed among 1,000 queries, in microseconds",
        .label = "State, rows, stream",
        .columns = {"live p50", "live p99", "hold p50", "hold p99", "by SQL", "refill", "speed-up"}};
    double live = 0, hold = 0, speed_up = INFINITY;
    if (!bench_table_begin(&table))
        return;
    for (const shape *how = shapes; how < shapes + BRAID_COUNT(shapes); how++) {
        double figures[FIGURES];
        measure(*how, figures);
        bench_table_add(&table, figures, "%s, %zu, %s", keepers[how->keeper].name, how->rows,
                        how->shares_stream ? "shared" : "its own");
        live = fmax(live, figures[LIVE_P50]);
        hold = fmax(hold, figures[HOLD_P50]);
        speed_up = how->rows == FULL_ROWS ? fmin(speed_up, figures[SPEED_UP]) : speed_up;
    }
    bench_table_end(&table);
    bench_target("us until a changed predicate is live (p50, the worst shape)", live, BENCH_AT_MOST, 1000);
    bench_target("us for which the change holds rows up (p50, the worst shape)", hold, BENCH_AT_MOST, 50);
    bench_target("times faster than dropping and refilling (the worst shape)", speed_up, BENCH_AT_LEAST, 100);
}

void bench_rewrite(void)
{
    bench_predicates();
    bench_choice();
}
