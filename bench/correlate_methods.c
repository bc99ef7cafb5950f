// The methods side by side: how near each comes to the direct formula, and what it keeps.
#include "correlate.h"

#include <stdio.h>
#include <stdlib.h>

#define WEATHER "../shared/data/series/Tmax_1990.dat"

enum { METHODS = BRAID_CORRELATE_MEANS + 1, STATIONS = 328, DAYS = 1461, NO_READING = -9999 };

static const char *const method_names[METHODS] = {"exact", "dft", "hierarchy", "means only"};

typedef struct {
    const char *name;
    size_t series, steps;
    double *rows;
} data_set;

typedef struct {
    bench_correlator *at_threshold, *of_all_pairs;
    double error, worst_error, ms;
    uint64_t compared, right;
} trial;

static data_set generate(const char *name, bench_signal signal)
{
    const size_t series = bench.quick ? 200 : 1000, steps = BENCH_POINTS + (bench.quick ? 3U : 15U) * BENCH_EVERY;
    const data_set set = {name, series, steps, bench_allocate(series * steps * sizeof(double))};
    bench_series source = bench_series_new(signal, series);
    bench_series_draw(&source, set.rows, steps);
    braid_free(source.levels);
    return set;
}

// The stations that miss no day. It has none if the file is absent.
static data_set read_weather(void)
{
    data_set set = {"weather", 0, DAYS, bench_allocate(sizeof(double) * STATIONS * DAYS)};
    bool has_gap[STATIONS] = {0};
    char word[16];
    FILE *file = fopen(WEATHER, "re");
    if (!file)
        return set;
    for (size_t i = 0; i < (size_t)STATIONS * DAYS; i++) {
        set.rows[i] = fscanf(file, "%15s", word) == 1 ? strtod(word, NULL) : NO_READING;
        has_gap[i % STATIONS] |= set.rows[i] == NO_READING;
    }
    (void)fclose(file);
    for (size_t i = 0; i < (size_t)STATIONS * DAYS; i++)
        if (!has_gap[i % STATIONS])
            set.rows[set.series++] = set.rows[i];
    set.series /= DAYS;
    return set;
}

// ---- Accuracy -------------------------------------------------------------------------------------------------------

static void normalize(const double *rows, size_t stride, double *out)
{
    double mean = 0, squares = 0;
    for (size_t i = 0; i < BENCH_POINTS; i++)
        mean += rows[i * stride] / BENCH_POINTS;
    for (size_t i = 0; i < BENCH_POINTS; i++) {
        out[i] = rows[i * stride] - mean;
        squares += out[i] * out[i];
    }
    for (size_t i = 0; i < BENCH_POINTS; i++)
        out[i] /= sqrt(squares);
}

static double product(const double *x, const double *y)
{
    double sums[4] = {0};
    for (size_t first = 0; first < BENCH_POINTS; first += 4)
        for (size_t i = 0; i < 4; i++)
            sums[i] += x[first + i] * y[first + i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

// Fills the upper triangle, and gives the number of pairs that reach the threshold.
static uint64_t correlate_directly(const double *rows, size_t series, double *truth)
{
    double *windows = bench_allocate(series * BENCH_POINTS * sizeof *windows);
    uint64_t reaching = 0;
    for (size_t b = 0; b < series; b++) {
        normalize(rows + b, series, windows + b * BENCH_POINTS);
        for (size_t a = 0; a < b; a++) {
            truth[a * series + b] = product(windows + a * BENCH_POINTS, windows + b * BENCH_POINTS);
            reaching += fabs(truth[a * series + b]) >= BENCH_THRESHOLD;
        }
    }
    braid_free(windows);
    return reaching;
}

static void try_window(trial *self, const double *rows, size_t steps, const double *truth)
{
    const size_t series = self->at_threshold->series;
    const double began_ms = bench_thread_ms();
    self->at_threshold->finder.take(&self->at_threshold->finder, rows, steps);
    self->ms += steps == BENCH_EVERY ? bench_thread_ms() - began_ms : 0;
    self->of_all_pairs->finder.take(&self->of_all_pairs->finder, rows, steps);
    const braid_pairs reported = self->at_threshold->last, all = self->of_all_pairs->last;
    for (const braid_pair *pair = reported.items; pair < reported.items + reported.count; pair++)
        self->right += fabs(truth[pair->a * series + pair->b]) >= BENCH_THRESHOLD;
    for (const braid_pair *pair = all.items; pair < all.items + all.count; pair++) {
        const double error = fabs(fabs(pair->r) - fabs(truth[pair->a * series + pair->b]));
        self->error += error;
        self->worst_error = fmax(self->worst_error, error);
    }
    self->compared += all.count;
}

// Gives the worst error of the exact method.
static double compare_methods(bench_table *table, data_set set)
{
    const size_t windows = (set.steps - BENCH_POINTS) / BENCH_EVERY + 1;
    double *truth = bench_allocate(set.series * set.series * sizeof *truth);
    trial trials[METHODS];
    uint64_t wanted = 0;
    for (braid_correlation_method method = 0; method < (unsigned)METHODS; method++) {
        const braid_correlation correlation = {.method = method, .points = BENCH_POINTS, .every = BENCH_EVERY};
        trials[method] =
            (trial){.at_threshold = bench_correlator_new(correlation, set.series, BENCH_THRESHOLD, (braid_hands){0}),
                    .of_all_pairs = bench_correlator_new(correlation, set.series, 0, (braid_hands){0})};
    }
    for (size_t window = 0; window < windows; window++) {
        const double *first = set.rows + window * BENCH_EVERY * set.series;
        const size_t fresh = window ? BENCH_EVERY : BENCH_POINTS;
        wanted += correlate_directly(first, set.series, truth);
        for (size_t i = 0; i < METHODS; i++)
            try_window(&trials[i], first + (BENCH_POINTS - fresh) * set.series, fresh, truth);
    }
    for (const trial *each = trials; each < trials + METHODS; each++) {
        bench_finder *finder = &each->at_threshold->finder;
        const double cells[] = {1000 * each->error / (double)each->compared,
                                100 * (double)each->right / (double)finder->found,
                                100 * (double)each->right / (double)wanted, each->ms / (double)(windows - 1),
                                (double)finder->memory.used_bytes / 1e6};
        bench_table_add(table, cells, "%zu %s, %s", set.series, set.name, method_names[each - trials]);
        finder->release(finder);
        each->of_all_pairs->finder.release(&each->of_all_pairs->finder);
    }
    braid_free(truth);
    return trials[BRAID_CORRELATE_EXACT].worst_error;
}

void bench_correlate_accuracy(void)
{
    bench_table table = {.title =
                             "Accuracy: 1,024 points, every 32, threshold 0.9; the error is the mean over all pairs",
                         .label = "series, method",
                         .columns = {"error, 1/1000", "precision %", "recall %", "ms", "MB"}};
    if (!bench_table_begin(&table))
        return;
    const data_set sets[] = {generate("walks", BENCH_WALKS), generate("noise", BENCH_NOISE), read_weather()};
    double worst_error = 0;
    for (size_t i = 0; i < BRAID_COUNT(sets); i++) {
        if (sets[i].series)
            worst_error = fmax(worst_error, compare_methods(&table, sets[i]));
        else
            bench_note("The weather stations are left out, as there is no " WEATHER ".");
        braid_free(sets[i].rows);
    }
    bench_table_end(&table);
    bench_target("the exact method's worst error, in millionths", worst_error * 1e6, BENCH_AT_MOST, 1);
}

// ---- State ----------------------------------------------------------------------------------------------------------

// What one more series takes, when a window has been answered.
static double measure_state_kb(braid_correlation_method method, size_t points)
{
    enum { SERIES = 2 };
    const braid_correlation correlation = {.method = method, .points = points, .every = BENCH_EVERY};
    bench_correlator *self = bench_correlator_new(correlation, SERIES, 0, (braid_hands){0});
    bench_series source = bench_series_new(BENCH_WALKS, SERIES);
    for (double rows[SERIES * BENCH_EVERY]; !self->finder.found;) {
        bench_series_draw(&source, rows, BENCH_EVERY);
        self->finder.take(&self->finder, rows, BENCH_EVERY);
    }
    const size_t with_both = self->finder.memory.used_bytes;
    braid_correlator_remove(self->correlator, self->order[1]);
    const double kb = (double)(with_both - self->finder.memory.used_bytes) / 1e3;
    self->finder.release(&self->finder);
    braid_free(source.levels);
    return kb;
}

void bench_correlate_state(void)
{
    bench_table table = {.title = "State for each series, in kB, with every = 32",
                         .label = "points",
                         .columns = {"exact", "dft", "hierarchy"}};
    if (!bench_table_begin(&table))
        return;
    double most_growth = 0;
    for (size_t points = BENCH_POINTS; points <= (bench.quick ? 1U << 14 : 1U << 20); points *= 4) {
        double cells[BRAID_CORRELATE_HIERARCHY + 1];
        for (braid_correlation_method method = 0; method <= BRAID_CORRELATE_HIERARCHY; method++)
            cells[method] = measure_state_kb(method, points);
        if (table.count)
            most_growth =
                fmax(most_growth,
                     (cells[BRAID_CORRELATE_HIERARCHY] - table.cells[table.count - 1][BRAID_CORRELATE_HIERARCHY]) / 2);
        bench_table_add(&table, cells, "%zu", points);
    }
    bench_table_end(&table);
    bench_plot(&table, BRAID_CORRELATE_HIERARCHY + 1, "kB", "correlate-state");
    bench_target("kB that the hierarchy adds for a doubling of the window", most_growth, BENCH_AT_MOST, 1);
}
