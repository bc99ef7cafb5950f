// Sources chosen by data: what a position costs when it picks the nearest of many cameras, what the cameras' rows cost,
// and how long it takes to declare them all while the query runs.
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_CAMERAS = 1000, MOST_POSITIONS = 2000, FIELD_METRES = 10000, PUSHED_FRAMES = 100000 };

#define PREFIX "PREFIX ns: <http://example.org/ns#> "

typedef struct {
    braid_engine *engine;
    braid_writer *gps, *cameras[MOST_CAMERAS];
    size_t count;
    uint64_t heard;
} street;

typedef struct {
    double x, y;
} point;

// Cameras stand at whole metres, so their places are the same in the graph as here.
static point camera_at(size_t camera)
{
    return (point){(double)(bench_random(2 * camera) % FIELD_METRES),
                   (double)(bench_random(2 * camera + 1) % FIELD_METRES)};
}

static size_t nearest_to(point walker, size_t count)
{
    size_t nearest = 0;
    double least = INFINITY;
    for (size_t i = 0; i < count; i++) {
        const double distance = hypot(camera_at(i).x - walker.x, camera_at(i).y - walker.y);
        nearest = distance < least ? i : nearest;
        least = fmin(least, distance);
    }
    return nearest;
}

static void count_row(BRAID_UNUSED const braid_row *row, void *user)
{
    ((street *)user)->heard++;
}

static void open_street(street *self)
{
    braid_subscription *subscription;
    BENCH_CHECK(braid_open(&(braid_options){.size = sizeof(braid_options), .cores = 1}, &self->engine, &error));
    BENCH_CHECK(
        braid_exec(self->engine,
                   "CREATE STREAM gps (x DOUBLE, y DOUBLE);"
                   "CREATE QUERY follow AS SELECT _source, ?video FROM ?camera (?video BIGINT) METADATA { " PREFIX
                   "SELECT ?camera ?video WHERE { VALUES (?tx ?ty) { SELECT x, y FROM gps }"
                   " ?camera ns:locationX ?x ; ns:locationY ?y ; ns:video ?video . }"
                   " ORDER BY ((?x - ?tx) * (?x - ?tx) + (?y - ?ty) * (?y - ?ty)) LIMIT 1 }",
                   &error));
    BENCH_CHECK(braid_subscribe(self->engine, "follow", count_row, self, &subscription, &error));
    BENCH_CHECK(braid_writer_open(self->engine, "gps", &self->gps, &error));
}

// One call for each, so that the query has to take each up as it comes. Gives the milliseconds for them all.
static double declare_cameras(street *self)
{
    const int64_t began_ns = braid_steady_clock_ns();
    for (size_t i = 0; i < self->count; i++) {
        char name[32], sql[512];
        (void)snprintf(name, sizeof name, "camera%zu", i);
        (void)snprintf(sql, sizeof sql,
                       "CREATE STREAM %s (frame BIGINT); SPARQL { " PREFIX
                       "INSERT DATA { stream:%s ns:locationX %d ; ns:locationY %d ; ns:video 'frame' } }",
                       name, name, (int)camera_at(i).x, (int)camera_at(i).y);
        BENCH_CHECK(braid_exec(self->engine, sql, &error));
        BENCH_CHECK(braid_writer_open(self->engine, name, &self->cameras[i], &error));
    }
    return (double)(braid_steady_clock_ns() - began_ns) / 1e6;
}

// Gives the nanoseconds for each frame, of which all or none must come through.
static double film(street *self, size_t camera, uint64_t frames, bool is_chosen)
{
    const uint64_t before = self->heard;
    const int64_t began_ns = braid_steady_clock_ns();
    for (uint64_t i = 0; i < frames; i++)
        BENCH_CHECK(braid_push_batch(self->cameras[camera], &(braid_value){.integer = 1}, 1, &error));
    BENCH_CHECK(braid_flush(self->engine, &error));
    const double each_ns = (double)(braid_steady_clock_ns() - began_ns) / (double)frames;
    if (self->heard - before != (is_chosen ? frames : 0))
        bench_fail("the query does not read just the nearest camera");
    return each_ns;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Fills in the microseconds for each position, in order of size, and gives the camera that is chosen at the end.
static size_t walk(street *self, double *times_us, size_t positions)
{
    size_t nearest = 0;
    for (size_t i = 0; i < positions; i++) {
        const point walker = {bench_fraction(~(2 * i)) * FIELD_METRES, bench_fraction(~(2 * i + 1)) * FIELD_METRES};
        const braid_value row[] = {braid_real(walker.x), braid_real(walker.y)};
        const int64_t began_ns = braid_steady_clock_ns();
        BENCH_CHECK(braid_push_batch(self->gps, row, 1, &error));
        times_us[i] = (double)(braid_steady_clock_ns() - began_ns) / 1e3;
        nearest = nearest_to(walker, self->count);
        film(self, nearest, 1, true);
    }
    qsort(times_us, positions, sizeof *times_us, ascending);
    return nearest;
}

// Gives the median for a position.
static double measure(bench_table *table, size_t cameras)
{
    const size_t positions = bench.quick ? MOST_POSITIONS / 10 : MOST_POSITIONS;
    double times_us[MOST_POSITIONS];
    street self = {.count = cameras};
    open_street(&self);
    const double declaring_ms = declare_cameras(&self);
    const size_t chosen = walk(&self, times_us, positions);
    bench_table_add(table,
                    (double[]){times_us[positions / 2], times_us[positions * 99 / 100],
                               film(&self, chosen, PUSHED_FRAMES, true),
                               film(&self, (chosen + 1) % cameras, PUSHED_FRAMES, false), declaring_ms},
                    "%zu", cameras);
    BENCH_CHECK(braid_close(self.engine));
    return times_us[positions / 2];
}

void bench_choice(void)
{
    bench_table table = {.title = "Choosing the nearest camera",
                         .label = "cameras",
                         .columns = {"position p50 us", "p99 us", "chosen row ns", "other row ns", "declaring ms"}};
    if (!bench_table_begin(&table))
        return;
    measure(&table, 10);
    measure(&table, 100);
    const double median_us = measure(&table, MOST_CAMERAS);
    bench_table_end(&table);
    bench_target("microseconds to choose the nearest of 1,000 sources", median_us, BENCH_AT_MOST, 200);
}
