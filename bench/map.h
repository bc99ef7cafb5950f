/// The `map` benchmark: each GPS fix of a fleet is matched to the nearest road.
#pragma once

#include "bench.h"
#include "mapcache/mapcache.h"

enum { BENCH_FIXES_A_SECOND = 10, BENCH_SPEED_M_S = 14 };

// ---- map_roads.c

typedef struct {
    braid_point from, to;
    int64_t road;
} bench_segment;

typedef struct {
    const char *title, *osm_path, *map_path;
    BRAID_ARRAY(bench_segment) segments; ///< Each once in either direction, in order of `from`.
    size_t road_count;
    braid_box box;
    braid_point degree; ///< In metres, at its middle.
} bench_roads;

/// The extract that BRAID_BENCH_MAP names, or else Monaco from ../shared, or else a made-up town.
const bench_roads *bench_roads_load(void);

/// Import the roads with the `braid` program.
void bench_roads_import(const bench_roads *roads, const char *location);

/// Where a place is in a plane of metres.
static inline braid_point bench_roads_project(const bench_roads *roads, braid_point place)
{
    return (braid_point){(place.x - roads->box.west) * roads->degree.x, (place.y - roads->box.south) * roads->degree.y};
}

/// Row `n` is a fix of vehicle `n % vehicles`.
typedef struct {
    const bench_roads *roads;
    size_t vehicles, count;
    bool
        is_convoy; ///< All keep close to the first, as the vehicles that one car senses do. Otherwise each roams alone.
    braid_point *fixes;
} bench_drive;

/// Fill in `fixes`, which the caller frees.
void bench_drive_make(bench_drive *drive);

/// A contender that notes the road that it finds for each fix.
typedef struct {
    bench_contender base;
    const bench_drive *drive;
    int64_t *found;
} bench_matcher;

/// `size` is that of the struct which starts with it.
void *bench_matcher_new(const bench_drive *drive, size_t size, void (*push)(bench_contender *, uint64_t),
                        void (*release)(bench_contender *));
void bench_matcher_free(bench_contender *self);

static inline void bench_matcher_answer(bench_matcher *self, uint64_t row, int64_t road)
{
    bench_answer(&self->base, row);
    self->found[row] = road;
}

/// Exit unless two have found the same roads, or ones that are as near.
void bench_matchers_compare(const bench_matcher *a, const bench_matcher *b);

// ---- map_peers.c

/// Start PostgreSQL and fill it, once.
bench_matcher *bench_postgis_matcher(const bench_drive *drive);
bench_matcher *bench_geos_matcher(const bench_drive *drive);

// ---- map_engine.c

typedef struct {
    int mesh_m;
    bool measures; ///< It selects the distance too.
    bool is_slow;  ///< Each call of its store takes 5 ms more.
    bool is_inline;
} bench_map_setup;

/// For a convoy it joins MAP_AROUND the first vehicle, and otherwise the whole map.
bench_matcher *bench_engine_matcher(const bench_drive *drive, bench_map_setup setup);

/// How often its rows have waited for the store, as EXPLAIN ANALYZE says.
uint64_t bench_engine_waits(bench_matcher *matcher);
