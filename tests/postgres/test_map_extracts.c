// On real extracts, every store gives each point the road that PostGIS's `geography` does, ties aside.
// Each extract gets 1,000 points; BRAID_TEST_ROUNDS=100 makes the full comparison.
#include "maps.h"

#include <stdlib.h>

#define RADIUS_M "30"

static PGconn *postgis;

// Most points are scattered around the roads' vertices, some lie on one, and some anywhere.
static const char *make_points(size_t count)
{
    server_run(
        postgis,
        text_of(
            "DROP TABLE IF EXISTS globe, points;"
            "CREATE TABLE globe AS SELECT id, geom::geography FROM roads WHERE layer = 'road';"
            "CREATE INDEX ON globe USING gist (geom); CREATE INDEX ON globe (id); ANALYZE globe; SELECT setseed(0.5);"
            "CREATE TABLE points AS WITH vertices AS (SELECT row_number() OVER () AS at, (d).geom AS p FROM"
            "  (SELECT ST_DumpPoints(geom) AS d FROM roads WHERE layer = 'road' ORDER BY id) AS dumped),"
            " picks AS (SELECT n, 1 + floor(random() * (SELECT count(*) FROM vertices))::bigint AS at,"
            "  CASE n %% 20 WHEN 0 THEN 0 WHEN 1 THEN 0.02 ELSE 0.0006 END AS spread, random() - 0.5 AS x, random() - "
            "0.5 AS y"
            "  FROM generate_series(0, %zu) AS n)"
            " SELECT n, ST_X(p) + x * spread AS lon, ST_Y(p) + y * spread AS lat FROM picks JOIN vertices USING (at)",
            count - 1));
    PGresult *result = postgis_ask(
        postgis,
        "SELECT 'n,lon,lat' || string_agg(E'\\n' || n || ',' || lon || ',' || lat, '' ORDER BY n) FROM points");
    const char *path = scratch_file("points.csv", PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0));
    PQclear(result);
    return path;
}

static const char *match(const char *points, const char *options)
{
    braid_engine *engine = engine_with(
        text_of("CREATE MAP m WITH (%s); CREATE STREAM p (n BIGINT, lon DOUBLE, lat DOUBLE) WITH (path = '%s')",
                options, points));
    const char *rows =
        engine_rows(engine, "SELECT r.id, ST_Distance(r.geom, ST_Point(p.lon, p.lat)) FROM p"
                            " LEFT NEAREST JOIN m r ON ST_DWithin(r.geom, ST_Point(p.lon, p.lat), " RADIUS_M ")");
    braid_close(engine);
    return rows;
}

static double postgis_distance(size_t n, long long road)
{
    PGresult *result = postgis_ask(
        postgis,
        text_of(
            "SELECT ST_Distance(geom, ST_Point(lon, lat)::geography) FROM points, globe WHERE n = %zu AND id = %lld", n,
            road));
    const double metres = strtod(PQgetvalue(result, 0, 0), NULL);
    PQclear(result);
    return metres;
}

// PostGIS rounds to about a millimetre, so roads that are closer than that in distance are a tie.
static bool is_tie(double a_m, double b_m)
{
    return fabs(a_m - b_m) <= 0.001 + 1e-4 * a_m;
}

// Returns whether the two chose different roads.
static bool compare_point(size_t n, const char *ours, const PGresult *theirs)
{
    char *rest;
    const long long road = strtoll(ours, &rest, 10), wanted = strtoll(PQgetvalue(theirs, (int)n, 0), NULL, 10);
    const double metres = strtod(road ? rest + 1 : RADIUS_M, NULL);
    const double wanted_m = strtod(wanted ? PQgetvalue(theirs, (int)n, 1) : RADIUS_M, NULL);
    if (!is_tie(wanted_m, metres) || (road && road != wanted && !is_tie(wanted_m, postgis_distance(n, road))))
        stop_test("point %zu has road %lld at %.4f m, but in PostGIS %lld at %.4f m", n, road, metres, wanted,
                  wanted_m);
    return road != wanted;
}

static void compare_with_postgis(const char *rows, size_t count)
{
    PGresult *theirs =
        postgis_ask(postgis, "SELECT id, metres FROM points LEFT JOIN LATERAL (SELECT id, ST_Distance(geom, "
                             "ST_Point(lon, lat)::geography) AS metres"
                             " FROM globe WHERE ST_DWithin(geom, ST_Point(lon, lat)::geography, " RADIUS_M
                             ") ORDER BY 2, 1 LIMIT 1) AS nearest ON true ORDER BY n");
    size_t matched = 0, ties = 0;
    assert_int_equal(PQntuples(theirs), count);
    for (size_t n = 0; n < count; n++, rows = (char *)must(strchr(rows, '\n')) + 1) {
        matched += *rows != '|';
        ties += compare_point(n, rows, theirs);
    }
    PQclear(theirs);
    print_message("%zu points, %zu with a road, %zu ties broken differently\n", count, matched, ties);
    assert_true(matched > count / 2 && matched < count);
}

static void test_an_extract(void **state)
{
    const char *extract = shared_path(text_of("data/maps/%s", (const char *)*state));
    const size_t count = rounds_of(1000);
    braid_error error;
    assert_ok(import_map(extract, cluster_url(), NULL, &error), error);
    assert_ok(import_map(extract, scratch_path("roads.map"), NULL, &error), error);
    const char *points = make_points(count), *rows = match(points, text_of("path = '%s'", extract));
    compare_with_postgis(rows, count);
    assert_true(strcmp(rows, match(points, text_of("path = '%s', mesh = 25", scratch_path("roads.map")))) == 0);
    assert_true(strcmp(rows, match(points, text_of("url = '%s', mesh = 100", cluster_url()))) == 0);
}

static int start(BRAID_UNUSED void **state)
{
    postgis = postgis_start();
    return 0;
}

#define EXTRACT(name)                                  \
    {                                                  \
        name, test_an_extract, .initial_state = (name) \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {EXTRACT("monaco.osm.pbf"), EXTRACT("helsinki-centre.osm.pbf"),
                                       EXTRACT("campo-grande.osm.gz")};
    return cmocka_run_group_tests(tests, start, NULL);
}
