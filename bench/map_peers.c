// The peers of the `map` benchmark, each in its quickest form: on coordinates that are already projected to metres,
// giving only the road's id.
#include "../tests/postgres/cluster.h"
#include "map.h"

#include <endian.h>
#include <geos_c.h>
#include <libpq-fe.h>
#include <stdio.h>

// ---- PostGIS: a prepared nearest-neighbour query on a GiST index, in binary over a Unix socket

static PGconn *connection;

static PGresult *checked(PGresult *result)
{
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        bench_fail("PostgreSQL: %s", PQerrorMessage(connection));
    return result;
}

static void start_postgis(const bench_roads *roads)
{
    const char *failure = cluster_start();
    if (failure)
        bench_fail("%s", failure);
    bench_roads_import(roads, cluster_url());
    char sql[512];
    (void)snprintf(
        sql, sizeof sql,
        "CREATE TABLE plane AS SELECT id, ST_SetSRID(ST_TransScale(geom, %.17g, %.17g, %.17g, %.17g), 0) AS geom"
        " FROM roads WHERE layer = 'road'; CREATE INDEX ON plane USING gist (geom); ANALYZE plane;"
        " SET plan_cache_mode = force_generic_plan",
        -roads->box.west, -roads->box.south, roads->degree.x, roads->degree.y);
    connection = PQconnectdb(cluster_url());
    PQclear(checked(PQexec(connection, sql)));
    PQclear(
        checked(PQprepare(connection, "nearest",
                          "SELECT id FROM plane ORDER BY geom <-> ST_Point($1::float8, $2::float8) LIMIT 1", 2, NULL)));
}

static void ask_postgis(bench_contender *base, uint64_t row)
{
    bench_matcher *self = (bench_matcher *)base;
    const braid_point at = bench_roads_project(self->drive->roads, self->drive->fixes[row]);
    const uint64_t words[] = {htobe64((uint64_t)braid_real(at.x).integer), htobe64((uint64_t)braid_real(at.y).integer)};
    PGresult *result = checked(PQexecPrepared(connection, "nearest", 2,
                                              (const char *[]){(const char *)words, (const char *)(words + 1)},
                                              (int[]){8, 8}, (int[]){1, 1}, 1));
    uint64_t road;
    memcpy(&road, PQgetvalue(result, 0, 0), sizeof road);
    bench_matcher_answer(self, row, (int64_t)be64toh(road));
    PQclear(result);
}

bench_matcher *bench_postgis_matcher(const bench_drive *drive)
{
    if (!connection)
        start_postgis(drive->roads);
    return bench_matcher_new(drive, sizeof(bench_matcher), ask_postgis, bench_matcher_free);
}

// ---- GEOS: an STRtree of single segments, with a distance function that makes no call into GEOS

typedef struct {
    bench_matcher matcher;
    GEOSContextHandle_t context;
    GEOSSTRtree *tree;
    bench_segment *segments;
} geos_matcher;

enum { NODE_CAPACITY = 10 };

// One of the two items is the fix, which is `user`.
static int segment_distance(const void *a, const void *b, double *out, void *user)
{
    const braid_point *fix = user;
    const bench_segment *segment = a == user ? b : a;
    const double x = fix->x - segment->from.x, y = fix->y - segment->from.y;
    const double east = segment->to.x - segment->from.x, north = segment->to.y - segment->from.y;
    const double foot = (x * east + y * north) / (east * east + north * north),
                 share = BRAID_MAX(BRAID_MIN(foot, 1), 0);
    *out = sqrt((x - share * east) * (x - share * east) + (y - share * north) * (y - share * north));
    return 1;
}

static void ask_geos(bench_contender *base, uint64_t row)
{
    geos_matcher *self = (geos_matcher *)base;
    braid_point at = bench_roads_project(self->matcher.drive->roads, self->matcher.drive->fixes[row]);
    GEOSGeometry *point = GEOSGeom_createPointFromXY_r(self->context, at.x, at.y);
    const bench_segment *nearest =
        GEOSSTRtree_nearest_generic_r(self->context, self->tree, &at, point, segment_distance, &at);
    bench_matcher_answer(&self->matcher, row, nearest->road);
    GEOSGeom_destroy_r(self->context, point);
}

static void release_geos(bench_contender *base)
{
    geos_matcher *self = (geos_matcher *)base;
    GEOSSTRtree_destroy_r(self->context, self->tree);
    GEOS_finish_r(self->context);
    braid_free(self->segments);
    bench_matcher_free(base);
}

static void insert_segment(geos_matcher *self, bench_segment *segment)
{
    const double ends[] = {segment->from.x, segment->from.y, segment->to.x, segment->to.y};
    GEOSGeometry *line =
        GEOSGeom_createLineString_r(self->context, GEOSCoordSeq_copyFromBuffer_r(self->context, ends, 2, 0, 0));
    GEOSSTRtree_insert_r(self->context, self->tree, line, segment);
    GEOSGeom_destroy_r(self->context, line);
}

bench_matcher *bench_geos_matcher(const bench_drive *drive)
{
    const bench_roads *roads = drive->roads;
    geos_matcher *self = bench_matcher_new(drive, sizeof *self, ask_geos, release_geos);
    self->context = GEOS_init_r();
    self->tree = GEOSSTRtree_create_r(self->context, NODE_CAPACITY);
    self->segments = bench_allocate(roads->segments.count * sizeof *self->segments);
    for (size_t i = 0, count = 0; i < roads->segments.count; i++) {
        const bench_segment each = roads->segments.items[i];
        if (each.from.x > each.to.x || (each.from.x == each.to.x && each.from.y > each.to.y))
            continue;
        self->segments[count] =
            (bench_segment){bench_roads_project(roads, each.from), bench_roads_project(roads, each.to), each.road};
        insert_segment(self, &self->segments[count++]);
    }
    return &self->matcher;
}
