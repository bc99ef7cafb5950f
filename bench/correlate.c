// The exact method against OpenBLAS, on one core and on two; and what SQL adds to it.
#include "correlate.h"

#include "scheduler/scheduler.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BLAS_ON_ONE, EXACT_ON_ONE, BLAS_ON_TWO, EXACT_ON_TWO, CONTENDERS };
enum { MANY_SERIES = 5000 };
enum {
    MOST_ROUNDS = 7,
    WINDOWS_PER_ROUND = 8,
    ROUND_STEPS = WINDOWS_PER_ROUND * BENCH_EVERY,
    BLAS_SPIN_US = 150 * 1000
};

// ---- Series, and the library as a finder ----------------------------------------------------------------------------

bench_series bench_series_new(bench_signal signal, size_t series)
{
    return (bench_series){signal, series, 0, bench_allocate(series * sizeof(double))};
}

void bench_series_draw(bench_series *self, double *rows, size_t steps)
{
    for (size_t step = 0; step < steps; step++, rows += self->series)
        for (size_t i = 0; i < self->series; i++) {
            const double shock = bench_fraction(self->draws++) - 0.5;
            if (self->signal == BENCH_WALKS)
                rows[i] = self->levels[i] += shock;
            else
                rows[i] = i % 100 == 99 ? rows[i - 1] + 0.4 * shock : shock;
        }
}

static void find_pairs(bench_correlator *self)
{
    if (braid_correlator_pairs(self->correlator, self->hands, self->order, self->threshold, &self->last) != BRAID_OK)
        bench_fail("out of memory");
    uint64_t digest = 0;
    for (size_t i = 0; i < self->last.count; i++)
        digest += bench_pair_digest(self->last.items[i].a, self->last.items[i].b);
    self->finder.digest += digest;
    self->finder.found += self->last.count;
}

static void take(bench_finder *finder, const double *rows, size_t steps)
{
    bench_correlator *self = (bench_correlator *)finder;
    for (size_t step = 0; step < steps; step++, rows += self->series) {
        memcpy(braid_correlator_row(self->correlator), rows, self->series * sizeof *rows);
        if (braid_correlator_step(self->correlator, self->hands))
            find_pairs(self);
    }
}

static void release(bench_finder *finder)
{
    bench_correlator *self = (bench_correlator *)finder;
    braid_correlator_free(self->correlator);
    braid_free(self->order);
    braid_free(self);
}

bench_correlator *bench_correlator_new(braid_correlation correlation, size_t series, double threshold,
                                       braid_hands hands)
{
    bench_correlator *self = bench_allocate(sizeof *self);
    *self = (bench_correlator){.finder = {.take = take, .release = release},
                               .hands = hands,
                               .threshold = threshold,
                               .series = series,
                               .order = bench_allocate(series * sizeof(uint32_t))};
    self->correlator = braid_correlator_new(&self->finder.memory, &correlation);
    for (size_t i = 0; i < series; i++)
        if (!self->correlator || braid_correlator_add(self->correlator, &self->order[i]) != BRAID_OK)
            bench_fail("out of memory");
    return self;
}

double bench_thread_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// ---- Against OpenBLAS -----------------------------------------------------------------------------------------------

static void share(void *crew, braid_item_runner *run, void *job, size_t count)
{
    braid_crew_run(crew, run, job, count);
}

static braid_hands new_hands(braid_arena *arena, braid_scheduler *scheduler)
{
    braid_crew *crew = braid_crew_new(arena, scheduler, BRAID_PARALLEL_AUTO);
    if (!crew)
        bench_fail("out of memory");
    return (braid_hands){share, crew, braid_crew_hands(crew)};
}

static double now_ms(size_t contender)
{
    return contender < BLAS_ON_TWO ? bench_thread_ms() : (double)braid_steady_clock_ns() / 1e6;
}

// The first window of a round is not timed, as it fetches what the others have pushed out of the cache.
static double time_round(bench_finder *finder, size_t contender, const double *rows, size_t series)
{
    finder->take(finder, rows, BENCH_EVERY);
    const double began_ms = now_ms(contender);
    finder->take(finder, rows + BENCH_EVERY * series, ROUND_STEPS - BENCH_EVERY);
    const double window_ms = (now_ms(contender) - began_ms) / (WINDOWS_PER_ROUND - 1);
    if (contender == BLAS_ON_TWO)
        usleep(BLAS_SPIN_US);
    return window_ms;
}

typedef struct {
    double ms[CONTENDERS]; ///< For a window. NaN for one that did not run.
    double blas_mb, exact_mb, pairs;
} outcome;

static void time_rounds(bench_finder *const *finders, size_t count, bench_series *source, double *medians_ms)
{
    const size_t rounds = bench.quick || source->series >= MANY_SERIES ? 3 : MOST_ROUNDS,
                 filling = BENCH_POINTS / ROUND_STEPS;
    double *rows = bench_allocate(ROUND_STEPS * source->series * sizeof *rows), ms[CONTENDERS][MOST_ROUNDS];
    for (size_t round = 0; round < filling + rounds; round++) {
        bench_series_draw(source, rows, ROUND_STEPS);
        for (size_t i = 0; i < count; i++) {
            ms[i][round < filling ? 0 : round - filling] = time_round(finders[i], i, rows, source->series);
            if (finders[i]->digest != finders[0]->digest)
                bench_fail("the exact method and OpenBLAS have found different pairs");
        }
    }
    for (size_t i = 0; i < CONTENDERS; i++)
        medians_ms[i] = i < count ? bench_quantile(ms[i], rounds, 0.5) : NAN;
    braid_free(rows);
}

static outcome race(bench_signal signal, size_t series, const braid_hands *hands)
{
    const braid_correlation exact = {.points = BENCH_POINTS, .every = BENCH_EVERY};
    const size_t count = bench.cores > 1 ? CONTENDERS : BLAS_ON_TWO;
    bench_series source = bench_series_new(signal, series);
    bench_finder *finders[CONTENDERS];
    for (size_t i = 0; i < count; i += 2) {
        finders[i] = bench_blas_new(series, hands[i / 2]);
        finders[i + 1] = &bench_correlator_new(exact, series, BENCH_THRESHOLD, hands[i / 2])->finder;
    }
    outcome result;
    time_rounds(finders, count, &source, result.ms);
    const bench_correlator *ours = (bench_correlator *)finders[EXACT_ON_ONE];
    result.blas_mb = (double)finders[BLAS_ON_ONE]->memory.used_bytes / 1e6;
    result.exact_mb = (double)ours->finder.memory.used_bytes / 1e6;
    result.pairs = (double)ours->finder.found / (double)braid_correlator_figures_of(ours->correlator).windows;
    for (size_t i = 0; i < count; i++)
        finders[i]->release(finders[i]);
    braid_free(source.levels);
    return result;
}

static void add_target(const char *what, const char *signal, size_t series, double figure, double goal)
{
    char text[128];
    (void)snprintf(text, sizeof text, "%s, %zu series of %s", what, series, signal);
    if (!isnan(figure))
        bench_target(text, figure, BENCH_AT_LEAST, goal);
}

static void against_blas(bench_signal signal, const braid_hands *hands)
{
    static const size_t sizes[] = {1000, 2000, 5000, 10000};
    const bool walks = signal == BENCH_WALKS;
    const char *name = walks ? "random walks" : "noise";
    bench_table table = {.title = walks ? "Exact correlation of random walks: ms for a window of 1,024 points, every 32"
                                        : "Exact correlation of noise: ms for a window of 1,024 points, every 32",
                         .label = "series",
                         .columns = {"BLAS, 1 core", "exact, 1 core", "BLAS, 2 cores", "exact, 2 cores", "BLAS MB",
                                     "exact MB", "pairs"}};
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < (bench.quick ? 2 : BRAID_COUNT(sizes)); i++) {
        const outcome o = race(signal, sizes[i], hands);
        const double *ms = o.ms;
        bench_table_add(&table, (double[]){ms[0], ms[1], ms[2], ms[3], o.blas_mb, o.exact_mb, o.pairs}, "%zu",
                        sizes[i]);
        add_target("speed over BLAS on 1 core", name, sizes[i], ms[BLAS_ON_ONE] / ms[EXACT_ON_ONE], walks ? 4 : 1);
        add_target("speed over BLAS on 2 cores", name, sizes[i], ms[BLAS_ON_TWO] / ms[EXACT_ON_TWO], walks ? 4 : 1);
        add_target("2 cores over 1", name, sizes[i], ms[EXACT_ON_ONE] / ms[EXACT_ON_TWO], 1.7);
        if (walks)
            add_target("memory of BLAS over exact", name, sizes[i], o.blas_mb / o.exact_mb, 1);
    }
    bench_table_end(&table);
    bench_plot(&table, CONTENDERS, "ms", walks ? "correlate-walks" : "correlate-noise");
}

// ---- Through SQL ----------------------------------------------------------------------------------------------------

static void count_pair(BRAID_UNUSED const braid_row *row, void *pairs)
{
    ++*(uint64_t *)pairs;
}

static void push_steps(braid_writer *writer, bench_series *source, size_t first, size_t steps)
{
    double *values = bench_allocate(source->series * sizeof *values);
    for (size_t step = first; step < first + steps; step++) {
        const int64_t time_us = (int64_t)step * BRAID_SECOND_US;
        bench_series_draw(source, values, 1);
        for (size_t i = 0; i < source->series; i++) {
            const char name[] = {(char)('a' + i / 676), (char)('a' + i / 26 % 26), (char)('a' + i % 26)};
            braid_set_timestamp(writer, 0, time_us);
            braid_set_text(writer, 1, name, sizeof name);
            braid_set_double(writer, 2, values[i]);
            BENCH_CHECK(braid_push(writer, &error));
        }
    }
    braid_free(values);
}

static double time_sql_ms(size_t series, size_t cores)
{
    const size_t windows = bench.quick ? 8 : series >= MANY_SERIES ? 16 : 64;
    bench_series source = bench_series_new(BENCH_WALKS, series);
    braid_engine *engine;
    braid_writer *writer;
    uint64_t pairs = 0;
    BENCH_CHECK(braid_open(&(braid_options){.size = sizeof(braid_options), .cores = cores}, &engine, &error));
    BENCH_CHECK(braid_exec(engine,
                           "CREATE STREAM s (ts TIMESTAMP, sensor TEXT, v DOUBLE, WATERMARK FOR ts AS ts);"
                           "CREATE QUERY pairs AS SELECT * FROM CORRELATE(s, series => sensor, value => v, "
                           "step => INTERVAL '1' SECOND, points => 1024, every => 32, threshold => 0.9)",
                           &error));
    BENCH_CHECK(braid_subscribe(engine, "pairs", count_pair, &pairs, NULL, &error));
    BENCH_CHECK(braid_writer_open(engine, "s", &writer, &error));
    push_steps(writer, &source, 0, BENCH_POINTS + 1);
    const int64_t began_ns = braid_steady_clock_ns();
    push_steps(writer, &source, BENCH_POINTS + 1, windows * BENCH_EVERY);
    BENCH_CHECK(braid_flush(engine, &error));
    const double window_ms = (double)(braid_steady_clock_ns() - began_ns) / 1e6 / (double)windows;
    braid_close(engine);
    braid_free(source.levels);
    if (!pairs)
        bench_fail("CORRELATE has found no pair");
    return window_ms;
}

static void through_sql(void)
{
    static const size_t sizes[] = {1000, 5000, 10000};
    bench_table table = {.title = "Through SQL, a push for each reading and a callback for each pair: ms for a window",
                         .label = "random walks",
                         .columns = {"1 core", "2 cores", "M rows/s"}};
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < (bench.quick ? 1 : BRAID_COUNT(sizes)); i++) {
        const double one_ms = time_sql_ms(sizes[i], 1), two_ms = bench.cores > 1 ? time_sql_ms(sizes[i], 2) : NAN;
        bench_table_add(&table,
                        (double[]){one_ms, two_ms, (double)(sizes[i] * BENCH_EVERY) / fmin(one_ms, two_ms) / 1e3},
                        "%zu", sizes[i]);
    }
    bench_table_end(&table);
}

void bench_correlate(void)
{
    braid_arena arena = {.memory = &bench_memory};
    braid_scheduler *scheduler;
    bench_note("OpenBLAS uses its %s kernels. On one core, times are CPU times.", bench_blas_load());
    BENCH_CHECK(braid_scheduler_new(&bench_memory, &(braid_scheduler_options){.cores = 2}, &scheduler, &error));
    const braid_hands hands[] = {new_hands(&arena, NULL), new_hands(&arena, scheduler)};
    against_blas(BENCH_WALKS, hands);
    against_blas(BENCH_NOISE, hands);
    braid_scheduler_free(scheduler);
    braid_arena_fini(&arena);
    through_sql();
    bench_correlate_accuracy();
    bench_correlate_state();
}
