// The keyed aggregate of the `files` benchmark from batches in memory, beside a loop written for it alone.
#include "bench.h"

#include <stdio.h>

enum { BATCH_ROWS = 1000, BATCHES = 100, SLOTS = 4096, NAME_BYTES = 16, WINDOW_US = 10 * 1000 * 1000 };

static char names[BENCH_SENSORS][NAME_BYTES];

typedef struct {
    char name[NAME_BYTES];
    uint32_t length;
    int64_t count;
    double sum, peak;
} group;

// Both get the same rows. Those are used again and again, with later times, so that making them costs next to nothing.
typedef struct {
    bench_contender base;
    braid_value rows[BATCHES][BATCH_ROWS][3];
    braid_engine *engine;
    braid_writer *writer;
    int64_t window_end_us;
    group groups[SLOTS];
} aggregator;

static const braid_value *next_batch(aggregator *self, uint64_t number)
{
    braid_value(*rows)[3] = self->rows[number % BATCHES];
    for (size_t i = 0; i < BATCH_ROWS; i++)
        rows[i][0].integer = bench_reading_at(0).time_us + (int64_t)(number * BATCH_ROWS + i) * 1000;
    return rows[0];
}

static void note_result(aggregator *self, int64_t count, double peak, double mean)
{
    bench_answer(&self->base,
                 (uint64_t)(count + (int64_t)(peak * 1000) + (int64_t)(mean * (double)count * 1000 + 0.5)));
}

static void close_window(aggregator *self)
{
    for (group *each = self->groups; each < self->groups + SLOTS; each++) {
        if (each->count)
            note_result(self, each->count, each->peak, each->sum / (double)each->count);
        each->count = 0;
    }
}

// It knows that the rows are in order and never NULL, and that the keys are few and short.
static void push_by_hand(bench_contender *contender, uint64_t number)
{
    aggregator *self = (aggregator *)contender;
    const braid_value *row = next_batch(self, number);
    for (size_t i = 0; i < BATCH_ROWS; i++, row += 3) {
        if (row[0].integer >= self->window_end_us) {
            close_window(self);
            self->window_end_us = (row[0].integer / WINDOW_US + 1) * WINDOW_US;
        }
        size_t at = braid_hash_bytes(0, row[1].bytes, row[1].length) % SLOTS;
        group *home = &self->groups[at];
        while (home->length && (home->length != row[1].length || memcmp(home->name, row[1].bytes, row[1].length) != 0))
            home = &self->groups[at = (at + 1) % SLOTS];
        if (!home->length)
            memcpy(home->name, row[1].bytes, home->length = row[1].length);
        home->peak = home->count && home->peak > row[2].real ? home->peak : row[2].real;
        home->sum = (home->count++ ? home->sum : 0) + row[2].real;
    }
}

static void push_to_engine(bench_contender *contender, uint64_t number)
{
    aggregator *self = (aggregator *)contender;
    BENCH_CHECK(braid_push_batch(self->writer, next_batch(self, number), BATCH_ROWS, &error));
}

static void on_result(const braid_row *row, void *user)
{
    note_result(user, braid_get_int(row, 2), braid_get_double(row, 3), braid_get_double(row, 4));
}

static void release(bench_contender *self)
{
    braid_close(((aggregator *)self)->engine);
    braid_free(self);
}

static aggregator *new_aggregator(void (*push)(bench_contender *, uint64_t))
{
    aggregator *self = bench_allocate(sizeof *self);
    self->base = (bench_contender){.push = push, .release = release};
    for (size_t n = 0; n < BATCHES * BATCH_ROWS; n++) {
        const bench_reading reading = bench_reading_at(n);
        (void)snprintf(names[reading.sensor], NAME_BYTES, BENCH_SENSOR_NAME, reading.sensor);
        self->rows[n / BATCH_ROWS][n % BATCH_ROWS][1] = braid_string(names[reading.sensor]);
        self->rows[n / BATCH_ROWS][n % BATCH_ROWS][2] = braid_real(reading.value);
    }
    return self;
}

// A round ends three seconds into a window, when both have closed the one before.
void bench_aggregate_in_memory(void)
{
    bench_table table = {
        .title = "The aggregate from batches in memory, on one core", .label = "code", .columns = {"M rows/s"}};
    if (!bench_table_begin(&table))
        return;
    aggregator *engine = new_aggregator(push_to_engine);
    bench_contender *both[] = {&new_aggregator(push_by_hand)->base, &engine->base};
    BENCH_CHECK(braid_open(&(braid_options){.size = sizeof(braid_options), .cores = 1}, &engine->engine, &error));
    BENCH_CHECK(braid_exec(engine->engine,
                           "CREATE STREAM readings " BENCH_COLUMNS_SQL "; CREATE QUERY q AS " BENCH_AGGREGATE_SQL,
                           &error));
    BENCH_CHECK(braid_subscribe(engine->engine, "q", on_result, engine, NULL, &error));
    BENCH_CHECK(braid_writer_open(engine->engine, "readings", &engine->writer, &error));
    both[0]->next_row = both[1]->next_row = 3;
    bench_race(both, 2, 1000, 21);
    bench_table_add(&table, (double[]){1e3 * BATCH_ROWS / both[0]->mean_ns}, "a loop written by hand");
    bench_table_add(&table, (double[]){1e3 * BATCH_ROWS / both[1]->mean_ns}, "Braid");
    bench_target("Braid over a hand-written loop, in memory", both[0]->mean_ns / both[1]->mean_ns, BENCH_AT_LEAST,
                 0.25);
    bench_table_end(&table);
    bench_release(both, 2);
}
