/// The benchmarks. The machine is noisy, so each sets its contenders against one another in alternating rounds of one
/// run, checks that they give the same answer, and judges ratios.
#pragma once

#include "base/base.h"

#include <braid/braid.h>

// ---- main.c

typedef struct {
    bool json;          ///< Print JSON in place of tables.
    bool quick;         ///< Fewer rounds and rows, to see that all runs.
    const char *only;   ///< Run only the tables whose titles hold this.
    const char *folder; ///< For JSON files and plots.
    const char *braid;  ///< The program.
    size_t cores;       ///< That this process may use.
    const char *machine;
    double minutes; ///< Of the soak.
    bool counting;  ///< New engines count their allocations, and so do without jemalloc's heaps.
} bench_settings;

extern bench_settings bench;
extern braid_memory bench_memory;

_Noreturn void bench_fail(const char *format, ...) BRAID_PRINTF(1, 2);
void *bench_allocate(size_t size) __attribute__((returns_nonnull));

/// Exit, with the error's message, unless `call` succeeds. It may use `error`.
#define BENCH_CHECK(call)                    \
    do {                                     \
        braid_error error;                   \
        if ((call) != BRAID_OK)              \
            bench_fail("%s", error.message); \
    } while (0)

/// The same number for the same `n`, spread evenly.
static inline uint64_t bench_random(uint64_t n)
{
    return braid_hash_word(0x5EED, n);
}

static inline double bench_fraction(uint64_t n)
{
    return (double)(bench_random(n) >> 11) / 0x1p53;
}

void bench_mjoin(void);
void bench_latency(void);
void bench_files(void);
void bench_checkpoint(void); ///< A part of `ipc`.
void bench_rewrite(void);
void bench_map(void);
void bench_ipc(void);
void bench_correlate(void);
void bench_gateway(void);
void bench_overlay(void);
void bench_limits(void);
void bench_soak(void);
void bench_rules(void);
void bench_aggregate_in_memory(void); ///< A part of `files`.
void bench_choice(void);              ///< A part of `rewrite`.

/// The readings of the `files` benchmark: one a millisecond, each from one of 1,000 sensors.
enum { BENCH_SENSORS = 1000 };

typedef struct {
    int64_t time_us;
    size_t sensor;
    double value;
} bench_reading;

static inline bench_reading bench_reading_at(uint64_t n)
{
    const uint64_t bits = bench_random(n);
    return (bench_reading){INT64_C(1717243200) * BRAID_SECOND_US + (int64_t)n * 1000, bits % BENCH_SENSORS,
                           (double)((bits >> 20) % 100000) / 1000};
}

#define BENCH_SENSOR_NAME "sensor-%03zu"
#define BENCH_COLUMNS_SQL "(ts TIMESTAMP, sensor TEXT, value DOUBLE, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)"
#define BENCH_AGGREGATE_SQL                                                               \
    "SELECT window_start, sensor, count(*) AS n, max(value) AS peak, avg(value) AS mean " \
    "FROM TUMBLE(readings, ts, INTERVAL '10' SECOND) GROUP BY window_start, sensor"

// ---- report.c and plot.c

enum { BENCH_COLUMNS = 12, BENCH_ROWS = 64 };

/// Figures in rows that each have a label. NaN is a blank.
typedef struct {
    const char *title;
    const char *label;                  ///< The heading of the labels.
    const char *columns[BENCH_COLUMNS]; ///< Ends with NULL.
    size_t count;
    char labels[BENCH_ROWS][48];
    double cells[BENCH_ROWS][BENCH_COLUMNS];
} bench_table;

/// Print the table's heading. False if it has been left out by --only.
bool bench_table_begin(const bench_table *table);
void bench_table_add(bench_table *table, const double *cells, const char *format, ...) BRAID_PRINTF(3, 4);
void bench_table_end(const bench_table *table);

/// Draw the first `lines` columns against the labels, on a logarithmic scale, as NAME.svg in the folder.
void bench_plot(const bench_table *table, size_t lines, const char *unit, const char *name);

void bench_note(const char *format, ...) BRAID_PRINTF(1, 2);

/// Record a figure that should be at least, or at most, its goal.
typedef enum { BENCH_AT_LEAST, BENCH_AT_MOST } bench_direction;
void bench_target(const char *what, double figure, bench_direction direction, double goal);

void bench_report_begin(const char *name);
void bench_report_end(const char *name);

/// Write a file in the folder.
void bench_write(const char *name, const char *ending, const braid_buffer *content);

// ---- duel.c

/// Something that takes numbered rows. It calls bench_answer() for each result.
typedef struct bench_contender {
    void (*prepare)(struct bench_contender *self, uint64_t row); ///< What comes before the row, untimed. May be NULL.
    void (*push)(struct bench_contender *self, uint64_t row);
    void (*release)(struct bench_contender *self);
    uint64_t next_row;
    bool is_timed;
    int64_t answered_ns;
    uint64_t results, digest;

    double p50_ns, p99_ns, p999_ns, mean_ns; ///< What the last duel found.
} bench_contender;

/// The digest does not depend on the order of the results.
static inline void bench_answer(bench_contender *self, uint64_t value)
{
    if (self->is_timed && !self->answered_ns)
        self->answered_ns = braid_steady_clock_ns();
    self->results++;
    self->digest += value * value + value;
}

typedef struct {
    double gap_ns; ///< The mean time between arrivals, which lie from a half to one and a half of it apart.
    size_t rows;   ///< Timed, in each round.
    size_t rounds;
} bench_arrivals;

/// Open loop: a row's time runs from when it was due, even if the one before it is not done, until its first result,
/// or until the push returns if it has none.
void bench_duel(bench_contender *const *contenders, size_t count, bench_arrivals arrivals);

/// Closed loop: the median over rounds of the time that a row takes, in `mean_ns`.
void bench_race(bench_contender *const *contenders, size_t count, size_t rows, size_t rounds);

void bench_release(bench_contender *const *contenders, size_t count);

/// Sorts the samples.
double bench_quantile(double *samples, size_t count, double fraction);

/// The time of a cache line's way to the nearest other core and back, just now. 0 with one core.
double bench_round_trip_ns(void);

// ---- workloads.c

/// How an engine is to run. `strategy` may be NULL.
typedef struct {
    size_t cores;
    const char *parallel, *strategy;
} bench_mode;

/// Arithmetic that takes `steps` dependent steps and gives `x` back; and the steps that take a time.
double bench_work(double x, uint64_t steps);
uint64_t bench_steps_for(double cost_ns);

/// How many blocks the counting engines have taken so far.
uint64_t bench_allocations(void);

typedef enum { BENCH_CONJUNCTS, BENCH_COLUMNS_OF_ONE, BENCH_SEPARATE_QUERIES } bench_branching;

typedef struct {
    bench_branching kind;
    size_t count;
    double cost_ns; ///< Of each; 0 for plain comparisons.
    double pass;    ///< The share of rows that each conjunct lets through.
    size_t batch;   ///< Rows to a push; 0 for one.
} bench_branches;

bench_contender *bench_branching_engine(bench_branches shape, bench_mode mode);

/// A star of `inputs` streams on one key, each keeping `window` rows, of which `candidates` have each key.
///
/// With neither a cost nor several candidates, all inputs take turns and each row has one result. Otherwise the timed
/// rows are the hub's, with a test between it and each other input: a function of that cost, or else a distance that
/// one of the candidates is within. A row for one of the others comes between them.
typedef struct {
    size_t inputs, window, candidates;
    double cost_ns;
    double pass; ///< The share of functions that hold; 0 for all.
} bench_star;

typedef struct {
    size_t input;
    int64_t key;
    double x, y;
} bench_star_row;

static inline bool bench_star_has_hub(const bench_star *star)
{
    return star->cost_ns > 0 || star->candidates > 1;
}

/// How many rows fill the windows, and the `n`th row of all.
uint64_t bench_star_filling(const bench_star *star);
bench_star_row bench_star_row_at(const bench_star *star, uint64_t n);

#define BENCH_NEAR 1e-7

bench_contender *bench_star_engine(bench_star star, bench_mode mode);
bench_contender *bench_star_by_hand(bench_star star);

/// A chain a - b - c in which a's rows and then c's are frequent and unselective. `order` names the inputs as written.
bench_contender *bench_drifting_chain(const char *order, bench_mode mode);
enum { BENCH_PHASE_ROWS = 500 };
