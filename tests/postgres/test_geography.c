// The geometry functions against PostGIS, on random shapes.
#include "maps.h"

#include <stdlib.h>

enum { PAIRS = 1500 };

static braid_memory memory;
static PGconn *postgis;
static uint64_t seed = 1;

typedef braid_point point_maker(braid_point centre, double metres);

static braid_point anywhere_near(braid_point centre, double metres)
{
    const braid_point degree = braid_degree_metres(centre.y);
    return (braid_point){remainder(centre.x + random_between(&seed, -metres, metres) / degree.x, 360),
                         centre.y + random_between(&seed, -metres, metres) / degree.y};
}

// On so few points, shapes often share vertices and edges.
static braid_point on_lattice(BRAID_UNUSED braid_point centre, BRAID_UNUSED double metres)
{
    return (braid_point){(double)random_below(&seed, 3) * 2 + (double)(random_below(&seed, 6) == 0),
                         (double)random_below(&seed, 3) * 2};
}

static const char *make_shape(size_t form, point_maker *make, braid_point centre, double metres)
{
    const char *at[4];
    for (size_t i = 0; i < BRAID_COUNT(at); i++) {
        const braid_point point = make(centre, metres);
        at[i] = text_of("%.9f %.9f", point.x, point.y);
    }
    switch (form) {
    case 0:
        return text_of("POINT(%s)", at[0]);
    case 1:
        return text_of("LINESTRING(%s,%s)", at[0], at[1]);
    case 2:
        return text_of("MULTILINESTRING((%s,%s),(%s,%s))", at[0], at[1], at[2], at[3]);
    case 3:
        return text_of("MULTIPOINT((%s),(%s))", at[0], at[1]);
    case 4:
        return text_of("POLYGON((%s,%s,%s,%s))", at[0], at[1], at[2], at[0]);
    case 5:
        return text_of("POLYGON((%s,%s,%s,%s,%s))", at[0], at[1], at[2], at[3], at[0]);
    default:
        return random_below(&seed, 2) ? "POLYGON((0 0,4 0,4 4,0 4,0 0),(1 2,2 1,3 2,1 2))"
                                      : "POLYGON((0 0,4 0,4 4,2 2,0 4,0 0))";
    }
}

// Give both the same pairs, and the rows of each one's query over them. Those that PostGIS finds invalid are left out.
static char *ask_both(braid_buffer *csv, const char *ours, const char *theirs, PGresult **expected)
{
    server_run(postgis, "DROP TABLE IF EXISTS pairs; CREATE TABLE pairs (n int, a geometry, b geometry)");
    server_copy(postgis, "pairs", braid_buffer_string(csv));
    *expected =
        postgis_ask(postgis, text_of("SELECT ST_IsValid(a) AND ST_IsValid(b), %s FROM pairs ORDER BY n", theirs));
    braid_engine *engine =
        engine_with(text_of("CREATE TABLE pairs (n BIGINT, a GEOMETRY, b GEOMETRY) WITH (path = '%s')",
                            scratch_file("pairs.csv", csv->bytes, csv->length)));
    char *rows = text_of("%s", engine_rows(engine, text_of("SELECT %s, ST_AsText(a), ST_AsText(b) FROM pairs", ours)));
    braid_close(engine);
    braid_buffer_fini(csv);
    return rows;
}

static braid_buffer begin_pairs(void)
{
    braid_buffer csv = {.memory = &memory};
    braid_buffer_add_string(&csv, "n,a,b\n");
    return csv;
}

// Shapes of the first `forms`, of any size up to 10 km across. Points alone also lie over the antimeridian.
static braid_buffer scatter_pairs(size_t forms)
{
    braid_buffer csv = begin_pairs();
    for (int n = 0; n < PAIRS; n++) {
        const braid_point centre = {n % 10 || forms > 1 ? random_between(&seed, -170, 170) : 180,
                                    random_between(&seed, -89, 89)};
        const double metres = exp(random_between(&seed, 0, log(3500)));
        const char *first = make_shape(random_below(&seed, forms), anywhere_near, centre, metres);
        braid_buffer_print(&csv, "%d,\"%s\",\"%s\"\n", n, first,
                           make_shape(n % 2 ? 0 : random_below(&seed, forms), anywhere_near, centre, metres));
    }
    return csv;
}

static void expect_close(char *rows, PGresult *expected, int count, double relative, double absolute)
{
    for (int n = 0; n < PAIRS; n++) {
        char *line = must(strsep(&rows, "\n")), *next = line;
        for (int i = 0; i < count && *PQgetvalue(expected, n, 0) == 't'; i++, next++) {
            const double wanted = strtod(PQgetvalue(expected, n, 1 + i), NULL);
            if (!(fabs(strtod(next, &next) - wanted) <= relative * fabs(wanted) + absolute))
                stop_test("PostGIS has %.9g in column %d of %s", wanted, i + 1, line);
        }
    }
    PQclear(expected);
}

// PostGIS's own rounding is about a millimetre.
static void test_distances_and_closest_points(BRAID_UNUSED void **state)
{
    PGresult *expected;
    braid_buffer csv = scatter_pairs(5);
    char *rows = ask_both(
        &csv, "ST_Distance(a, b), CASE WHEN ST_Intersects(a, b) THEN 0 ELSE ST_Distance(ST_ClosestPoint(a, b), b) END",
        "ST_Distance(a::geography, b::geography), ST_Distance(a::geography, b::geography)", &expected);
    expect_close(rows, expected, 2, 1e-3, 0.002);
}

static void test_azimuths(BRAID_UNUSED void **state)
{
    PGresult *expected;
    braid_buffer csv = scatter_pairs(1);
    char *rows =
        ask_both(&csv, "ST_Azimuth(a, b), ST_Distance(a, b) / 1000",
                 "ST_Azimuth(a::geography, b::geography), ST_Distance(a::geography, b::geography) / 1000", &expected);
    expect_close(rows, expected, 2, 2e-5, 1e-6);
}

static void test_containment_and_geojson(BRAID_UNUSED void **state)
{
    PGresult *expected;
    size_t contained = 0;
    braid_buffer csv = begin_pairs();
    for (int n = 0; n < 3 * PAIRS; n++) {
        const char *first = make_shape(random_below(&seed, 8), on_lattice, (braid_point){0}, 0);
        braid_buffer_print(&csv, "%d,\"%s\",\"%s\"\n", n, first,
                           make_shape(random_below(&seed, 7), on_lattice, (braid_point){0}, 0));
    }
    char *rows = ask_both(&csv, "ST_Contains(a, b), ST_Intersects(a, b), ST_AsGeoJSON(a)",
                          "CASE WHEN ST_IsValid(a) AND ST_IsValid(b) THEN ST_Contains(a, b) || '|' || ST_Intersects(a, "
                          "b) || '|' || ST_AsGeoJSON(a) END",
                          &expected);
    for (int n = 0; n < 3 * PAIRS; n++) {
        const char *line = must(strsep(&rows, "\n")), *wanted = PQgetvalue(expected, n, 1);
        if (strncmp(line, wanted, strlen(wanted)) != 0)
            stop_test("PostGIS has %s for %s", wanted, line);
        contained += *wanted == 't';
    }
    assert_true(contained > 100);
    PQclear(expected);
}

static int start(BRAID_UNUSED void **state)
{
    postgis = postgis_start();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_distances_and_closest_points),
        cmocka_unit_test(test_azimuths),
        cmocka_unit_test(test_containment_and_geojson),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
