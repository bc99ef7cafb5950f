// A tour on generated data: the power that eight disks draw, joined eight ways.
#include "demo.h"

#include <braid/braid.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DISKS = 8,
    WINDOW_ROWS = 8192,
    ROUNDS = 10,
    TICKS_A_ROUND = 400,
    TICK_US = 1000,
    GAP_NS = 40 * 1000, // Between two readings as they are pushed.
    SHOWN_RESULTS = 5,
};

typedef struct {
    const char *setting;
    braid_engine *engine;
    braid_writer *writers[DISKS];
    int64_t tick, answered_ns;
    uint64_t results, digest;
    size_t shown, timed;
    int64_t latencies_ns[ROUNDS * TICKS_A_ROUND];
} contestant;

static void write_sql(braid_buffer *sql)
{
    for (int disk = 1; disk <= DISKS; disk++)
        braid_buffer_print(sql, "CREATE STREAM disk%d (ts TIMESTAMP, watts_5v DOUBLE, watts_12v DOUBLE);\n", disk);
    braid_buffer_print(sql,
                       "\nCREATE QUERY same_surge AS\nSELECT d1.ts, round(d1.watts_5v + d1.watts_12v, 2) AS watts, "
                       "d1.ts - least(d2.ts, d3.ts, d4.ts, d5.ts, d6.ts, d7.ts, d8.ts) AS lag\n"
                       "FROM disk1 [ROWS 1] d1");
    for (int disk = 2; disk <= DISKS; disk++)
        braid_buffer_print(
            sql,
            "\nJOIN disk%d [ROWS %d] d%d ON sqrt((d%d.watts_5v - d1.watts_5v) * (d%d.watts_5v - d1.watts_5v)"
            "\n    + (d%d.watts_12v - d1.watts_12v) * (d%d.watts_12v - d1.watts_12v)) < 0.0001",
            disk, WINDOW_ROWS, disk, disk, disk, disk, disk);
    braid_buffer_add_string(sql, ";\n");
}

// Every disk does the same work, so it draws the same power as the others, but each is some way ahead of the first.
static void push_reading(contestant *self, size_t disk)
{
    const uint64_t job = braid_hash_word(1, (uint64_t)self->tick + (disk ? 100 + 37 * disk : 0));
    braid_writer *writer = self->writers[disk];
    braid_set_timestamp(writer, 0, INT64_C(1717243200) * BRAID_SECOND_US + self->tick * TICK_US);
    braid_set_double(writer, 1, 2 + (double)(job & 0xFFFFFF) / 0x800000);
    braid_set_double(writer, 2, 4 + (double)(job >> 40) / 0x200000);
    braid_push(writer, NULL);
}

static void on_result(const braid_row *row, void *user)
{
    contestant *self = user;
    char time[BRAID_TIME_CHARS];
    self->answered_ns = braid_steady_clock_ns();
    self->results++;
    self->digest = braid_hash_word(self->digest, (uint64_t)(braid_get_int(row, 0) + braid_get_int(row, 2)));
    if (self->shown && self->shown--)
        printf("  %-24.*s  %5.2f  %.3f\n", (int)braid_timestamp_print(braid_get_int(row, 0), time), time,
               braid_get_double(row, 1), (double)braid_get_int(row, 2) / 1e6);
}

static braid_status set_up(contestant *self, const char *sql, size_t cores, braid_error *error)
{
    BRAID_TRY(braid_open(&(braid_options){.size = sizeof(braid_options), .cores = cores}, &self->engine, error));
    BRAID_TRY(braid_exec(self->engine, self->setting, error));
    BRAID_TRY(braid_exec(self->engine, sql, error));
    BRAID_TRY(braid_subscribe(self->engine, "same_surge", on_result, self, NULL, error));
    for (size_t disk = 0; disk < DISKS; disk++) {
        const char name[] = {'d', 'i', 's', 'k', (char)('1' + disk), '\0'};
        BRAID_TRY(braid_writer_open(self->engine, name, &self->writers[disk], error));
    }
    for (; self->tick < WINDOW_ROWS; self->tick++)
        for (size_t disk = 1; disk < DISKS; disk++)
            push_reading(self, disk);
    return BRAID_OK;
}

// The clock runs from the push of the first disk's reading to the callback for its result.
static void play_round(contestant *self)
{
    for (int64_t end = self->tick + TICKS_A_ROUND; self->tick < end; self->tick++) {
        for (size_t disk = 1; disk < DISKS; disk++)
            push_reading(self, disk);
        const int64_t due_ns = braid_steady_clock_ns() + GAP_NS;
        while (braid_steady_clock_ns() < due_ns)
            continue;
        push_reading(self, 0);
        if (self->answered_ns > due_ns)
            self->latencies_ns[self->timed++] = self->answered_ns - due_ns;
    }
}

static int by_size(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

// Returns the median, in microseconds.
static double print_latency(contestant *self, const char *label)
{
    qsort(self->latencies_ns, self->timed, sizeof *self->latencies_ns, by_size);
    const size_t middle = self->timed / 2, tail = self->timed * 99 / 100;
    const double median_us = (double)self->latencies_ns[middle] / 1000;
    printf("  %-22s %8.1f %8.1f %9" PRIu64 "\n", label, median_us, (double)self->latencies_ns[tail] / 1000,
           self->results);
    return median_us;
}

// The labels repeat the SQL, so they are cut at the terminal's usual width.
static void print_plan_line(const braid_row *row, BRAID_UNUSED void *user)
{
    size_t length;
    const char *line = braid_get_text(row, 0, &length);
    printf("  %.*s%s\n", (int)BRAID_MIN(length, 112), line, length > 112 ? " ..." : "");
}

static braid_status tour(contestant *plain, contestant *forked, const char *sql, size_t cores, braid_error *error)
{
    const braid_listener plan_printer = {.size = sizeof plan_printer, .on_row = print_plan_line};
    printf("Eight disks report the power that they draw. For each reading of the first, when did all the others last\n"
           "draw the same? That is seven probes, each of a window of %d readings.\n\n-- The SQL\n\n%s",
           WINDOW_ROWS, sql);
    BRAID_TRY(set_up(plain, sql, cores, error));
    BRAID_TRY(set_up(forked, sql, cores, error));
    printf("\n-- The plan\n\n");
    BRAID_TRY(braid_exec_with(forked->engine, "EXPLAIN same_surge", &plan_printer, error));
    printf("\n-- Some results\n\n  %-24s  %5s  %s\n", "ts", "watts", "lag");
    forked->shown = SHOWN_RESULTS;
    for (int round = 0; round < ROUNDS; round++) {
        play_round(plain);
        play_round(forked);
    }
    printf("\n-- From push to callback on this machine, in microseconds\n\n  %-22s %8s %8s %9s\n", "", "p50", "p99",
           "results");
    const double plain_us = print_latency(plain, "parallel = 'never'"),
                 forked_us = print_latency(forked, "parallel = 'always'");
    if (plain->digest != forked->digest || !plain->results)
        return braid_fail(error, BRAID_ERR_DATA, "the two runs gave different results");
    printf("\nThe results are the same, and forking answers in %.0f%% of the time (%.2f times as fast).\n"
           "Next: braid run -e \"SELECT * FROM 'your.csv' LIMIT 5\"\n",
           100 * forked_us / plain_us, plain_us / forked_us);
    return BRAID_OK;
}

int braid_demo_disks(const braid_arguments *arguments)
{
    static contestant plain = {.setting = "SET parallel = 'never'"};
    static contestant forked = {.setting = "SET parallel = 'always'; SET join_strategy = 'mjoin'"};
    braid_buffer sql = {.memory = arguments->arena.memory};
    braid_error error;
    write_sql(&sql);
    const braid_status status = tour(&plain, &forked, braid_buffer_string(&sql), arguments->cores, &error);
    braid_close(plain.engine);
    braid_close(forked.engine);
    braid_buffer_fini(&sql);
    return status == BRAID_OK ? EXIT_DONE : braid_say_failure(&error);
}
