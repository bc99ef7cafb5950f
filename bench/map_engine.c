// Braid in the `map` benchmark: from braid_push() to the subscriber's callback.
#include "map.h"

#include <braid/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SLOW_SCHEME "slow://"

enum { STORE_DELAY_US = 5000 };

// ---- A map file that answers slowly

typedef struct {
    braid_map_request request;
    void *file;
} slow_store;

static braid_status open_slow(const braid_map_request *request, void **store, braid_box *bounds, braid_error *error)
{
    slow_store *self = *store = bench_allocate(sizeof *self);
    self->request = *request;
    self->request.location += strlen(SLOW_SCHEME);
    const braid_status status = braid_map_file_store.open(&self->request, &self->file, bounds, error);
    if (status != BRAID_OK)
        braid_free(self);
    return status;
}

static braid_status find_slowly(void *store, const braid_box *boxes, size_t count, braid_key_taker *take, void *user,
                                braid_error *error)
{
    usleep(STORE_DELAY_US);
    return braid_map_file_store.find(((slow_store *)store)->file, boxes, count, take, user, error);
}

static braid_status fetch_slowly(void *store, const braid_feature_key *keys, size_t count, braid_feature_taker *take,
                                 void *user, braid_error *error)
{
    usleep(STORE_DELAY_US);
    return braid_map_file_store.fetch(((slow_store *)store)->file, keys, count, take, user, error);
}

static void close_slow(void *store)
{
    braid_map_file_store.close(((slow_store *)store)->file);
    braid_free(store);
}

static const braid_map_store slow_calls = {
    .size = sizeof slow_calls, .open = open_slow, .find = find_slowly, .fetch = fetch_slowly, .close = close_slow};
static const char *const slow_schemes[] = {"slow", NULL};
static const braid_connector slow_connector = {
    .size = sizeof slow_connector, .schemes = slow_schemes, .map_store = &slow_calls};
static const braid_connector *const slow_connectors[] = {&slow_connector, NULL};
static const braid_plugin slow_plugin = {
    .size = sizeof slow_plugin, .abi = BRAID_PLUGIN_ABI, .name = "slow", .connectors = slow_connectors};

// ---- The engine

typedef struct {
    bench_matcher matcher;
    braid_engine *engine;
    braid_writer *ego, *vehicles;
} engine_matcher;

static void push_fix(braid_writer *writer, uint64_t row, braid_point fix)
{
    braid_set_int(writer, 0, (int64_t)row);
    braid_set_double(writer, 1, fix.x);
    braid_set_double(writer, 2, fix.y);
    BENCH_CHECK(braid_push(writer, &error));
}

// The first vehicle of a convoy moves the map too, and its time includes that.
static void push(bench_contender *base, uint64_t row)
{
    const engine_matcher *self = (engine_matcher *)base;
    const bench_drive *drive = self->matcher.drive;
    if (drive->is_convoy && row % drive->vehicles == 0)
        push_fix(self->ego, row, drive->fixes[row]);
    push_fix(self->vehicles, row, drive->fixes[row]);
}

static void on_match(const braid_row *row, void *self)
{
    bench_matcher_answer(self, (uint64_t)braid_get_int(row, 0), braid_get_int(row, 1));
}

static void release(bench_contender *base)
{
    braid_close(((engine_matcher *)base)->engine);
    bench_matcher_free(base);
}

static void write_sql(braid_buffer *sql, const bench_drive *drive, bench_map_setup setup)
{
    braid_buffer_print(sql, "CREATE MAP city WITH (%s%s', mesh = %d, refill = '%s');",
                       setup.is_slow ? "url = '" SLOW_SCHEME : "path = '", drive->roads->map_path, setup.mesh_m,
                       setup.is_inline ? "inline" : "background");
    braid_buffer_add_string(sql, "CREATE STREAM ego (n BIGINT, lon DOUBLE, lat DOUBLE);"
                                 "CREATE STREAM vehicles (n BIGINT, lon DOUBLE, lat DOUBLE);");
    braid_buffer_print(sql,
                       "CREATE QUERY matched AS SELECT v.n, r.id%s FROM vehicles v NEAREST JOIN %s r"
                       " ON ST_DWithin(r.geom, ST_Point(v.lon, v.lat), 25)",
                       setup.measures ? ", ST_Distance(r.geom, ST_Point(v.lon, v.lat)) AS metres" : "",
                       drive->is_convoy ? "MAP_AROUND(city, ego, lon, lat, span => 5)" : "city");
}

bench_matcher *bench_engine_matcher(const bench_drive *drive, bench_map_setup setup)
{
    engine_matcher *self = bench_matcher_new(drive, sizeof *self, push, release);
    braid_buffer sql = {.memory = &bench_memory};
    write_sql(&sql, drive, setup);
    BENCH_CHECK(braid_open(&(braid_options){.size = sizeof(braid_options), .cores = 1}, &self->engine, &error));
    BENCH_CHECK(braid_register_plugin(self->engine, &slow_plugin, &error));
    BENCH_CHECK(braid_exec(self->engine, braid_buffer_string(&sql), &error));
    BENCH_CHECK(braid_subscribe(self->engine, "matched", on_match, self, NULL, &error));
    BENCH_CHECK(braid_writer_open(self->engine, "ego", &self->ego, &error));
    BENCH_CHECK(braid_writer_open(self->engine, "vehicles", &self->vehicles, &error));
    braid_buffer_fini(&sql);
    return &self->matcher;
}

static void read_waits(const braid_row *row, void *waits)
{
    static const char lead[] = "waited for the store ";
    const braid_value line = braid_get_value(row, 0);
    const char *found = memmem(line.bytes, line.length, lead, strlen(lead));
    if (found)
        *(uint64_t *)waits = strtoull(found + strlen(lead), NULL, 10);
}

uint64_t bench_engine_waits(bench_matcher *matcher)
{
    uint64_t waits = UINT64_MAX;
    const braid_listener reader = {.size = sizeof reader, .on_row = read_waits, .user = &waits};
    BENCH_CHECK(braid_exec_with(((engine_matcher *)matcher)->engine, "EXPLAIN ANALYZE matched", &reader, &error));
    if (waits == UINT64_MAX)
        bench_fail("EXPLAIN ANALYZE does not say how often rows waited");
    return waits;
}
