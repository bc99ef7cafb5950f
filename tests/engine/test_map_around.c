// After any drive, MAP_AROUND's inserts less its deletes are exactly the features in range, and none is sent twice.
#include "rig.h"

#include <stdlib.h>

enum { ROADS = 150, MOST_NODES = 4, POSITIONS = 60 };

// The model works in metres from the corner of the extent, by its own arithmetic.
typedef struct {
    rig *rig;
    uint64_t seed;
    braid_point corner, degree;
    braid_point roads[ROADS][MOST_NODES];
    bool is_held[ROADS];
    int mesh_m, span;
} world;

static double random_between(world *w, double low, double high)
{
    return low + (high - low) * (double)(random_next(&w->seed) >> 11) / 0x1p53;
}

static braid_point in_degrees(const world *w, braid_point metres)
{
    return (braid_point){w->corner.x + metres.x / w->degree.x, w->corner.y + metres.y / w->degree.y};
}

static void lay_out(world *w, braid_point corner)
{
    const double latitude = corner.y * M_PI / 180, squeeze = 1 - 0.00669437999014 * pow(sin(latitude), 2);
    w->corner = corner;
    w->degree = (braid_point){6378137 * M_PI / 180 * cos(latitude) / sqrt(squeeze),
                              6335439.3272928 * M_PI / 180 / pow(squeeze, 1.5)};
    braid_buffer osm = {.memory = &w->rig->memory};
    braid_buffer_add_string(&osm, "<osm>");
    for (int road = 0; road < ROADS; road++) {
        const double stride_m = road % 10 ? 60 : 700;
        braid_point at = {random_between(w, -300, 900), random_between(w, -300, 900)};
        for (int i = 0; i < MOST_NODES; i++) {
            w->roads[road][i] = at = (braid_point){at.x + random_between(w, -stride_m, stride_m),
                                                   at.y + random_between(w, -stride_m, stride_m)};
            braid_buffer_print(&osm, "<node id='%d' lon='%.14f' lat='%.14f'/>", road * MOST_NODES + i,
                               in_degrees(w, at).x, in_degrees(w, at).y);
        }
        braid_buffer_print(&osm, "<way id='%d'><tag k='highway' v='path'/>", road);
        for (int i = 0; i < MOST_NODES; i++)
            braid_buffer_print(&osm, "<nd ref='%d'/>", road * MOST_NODES + i);
        braid_buffer_add_string(&osm, "</way>");
    }
    braid_buffer_add_string(&osm, "</osm>");
    file_of("town.osm", braid_buffer_string(&osm));
    braid_buffer_fini(&osm);
}

// Narrow the part of a segment that is between two bounds along one axis.
static void clip(double from, double to, double low, double high, double part[2])
{
    const double a = (low - from) / (to - from), b = (high - from) / (to - from);
    part[0] = fmax(part[0], fmin(a, b));
    part[1] = fmin(part[1], fmax(a, b));
}

static bool is_in_range(const world *w, int road, braid_point ego)
{
    const int reach = w->span / 2;
    const braid_point low = {(floor(ego.x / w->mesh_m) - reach) * w->mesh_m,
                             (floor(ego.y / w->mesh_m) - reach) * w->mesh_m};
    for (int i = 1; i < MOST_NODES; i++) {
        double part[] = {0, 1};
        clip(w->roads[road][i - 1].x, w->roads[road][i].x, low.x, low.x + w->span * w->mesh_m, part);
        clip(w->roads[road][i - 1].y, w->roads[road][i].y, low.y, low.y + w->span * w->mesh_m, part);
        if (part[0] <= part[1])
            return true;
    }
    return false;
}

static void expect_shift(world *w, braid_point ego)
{
    braid_buffer wanted = {.memory = &w->rig->memory};
    for (int inserts = 0; inserts < 2; inserts++)
        for (int road = 0; road < ROADS; road++)
            if (is_in_range(w, road, ego) == inserts && w->is_held[road] != inserts) {
                braid_buffer_print(&wanted, "around: %s%d\n", inserts ? "" : "-", road);
                w->is_held[road] = inserts;
            }
    assert_string_equal(heard(w->rig), braid_buffer_string(&wanted));
    braid_buffer_fini(&wanted);
}

static void choose_range(world *w)
{
    w->mesh_m = 25 << random_below(&w->seed, 3);
    w->span = 1 + 2 * (int)random_below(&w->seed, 4);
    assert_string_equal(
        run(w->rig,
            "CREATE OR REPLACE QUERY around AS SELECT id FROM MAP_AROUND(town, ego, lon, lat, mesh => %d, span => %d)",
            w->mesh_m, w->span),
        "");
}

// Mostly it drives on. It also jumps, leaves the map, loses its fix, and has its query changed under it.
static void drive(world *w)
{
    braid_point ego = {300, 300};
    for (int i = 0; i < POSITIONS; i++) {
        const size_t event = random_below(&w->seed, 16);
        if (event == 0)
            run(w->rig, "INSERT INTO ego VALUES (NULL, %.9f), (%.9f, NULL)", w->corner.y, w->corner.x);
        if (event == 1)
            choose_range(w);
        const double far_m = event == 2 ? 30000 : 900;
        ego = event == 2 || event == 3 || fabs(ego.x) > 2000
                  ? (braid_point){random_between(w, -far_m / 2, far_m), random_between(w, -far_m / 2, far_m)}
                  : (braid_point){ego.x + random_between(w, -40, 60), ego.y + random_between(w, -50, 50)};
        run(w->rig, "INSERT INTO ego VALUES (%.14f, %.14f)", in_degrees(w, ego).x, in_degrees(w, ego).y);
        expect_shift(w, ego);
    }
}

static void test_what_is_held_is_what_is_in_range(BRAID_UNUSED void **state)
{
    static const braid_point corners[] = {{11.5, 48.1}, {-54.6, -20.6}, {-0.004, -0.003}, {15.6, 78.2}, {166.7, -85}};
    for (size_t round = 0; round < rounds_of(20); round++) {
        world w = {.rig = rig_open((braid_runtime_options){0}), .seed = round};
        lay_out(&w, corners[round % BRAID_COUNT(corners)]);
        run(w.rig,
            "CREATE MAP town WITH (path = '%s', extent = '%.3f, %.3f, 170, 80', refill = '%s'); CREATE STREAM ego (lon "
            "DOUBLE, lat DOUBLE)",
            scratch_path("town.osm"), w.corner.x, w.corner.y, round % 3 ? "background" : "inline");
        choose_range(&w);
        listen_to(w.rig, "around");
        drive(&w);
        rig_close(w.rig);
    }
}

static void create_map(rig *r, const char *nodes)
{
    const char *osm = braid_arena_print(&r->arena, "<osm>%s</osm>", nodes);
    run(r,
        "CREATE MAP m WITH (path = '%s', layers = 'furniture');"
        "CREATE STREAM ego (ts TIMESTAMP, lon DOUBLE, lat DOUBLE, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)",
        file_of("m.osm", osm));
}

#define STOP(id, lon, lat) "<node id='" #id "' lon='" #lon "' lat='" #lat "'><tag k='highway' v='stop'/></node>"
#define AT(second, place) "('2023-12-31 00:00:0" #second "', " place ")"

static void test_a_range_reaches_over_the_antimeridian_and_stays_square_far_north(void **state)
{
    rig *r = *state;
    create_map(r, STOP(1, 179.9997, 0) STOP(2, -179.9997, 0) STOP(3, 10.004, 80) STOP(4, 10.009, 80));
    run(r, "CREATE QUERY q AS SELECT id FROM MAP_AROUND(m, ego, lon, lat)");
    listen_to(r, "q");
    run(r, "INSERT INTO ego VALUES " AT(1, "179.9999, 0") ", " AT(2, "10, 80") ", " AT(3, "0, 90"));
    assert_string_equal(heard(r), "q: 1\nq: 2\nq: -1\nq: -2\nq: 3\nq: -3\n");
}

static void test_deletes_pass_filters_and_projections_and_empty_a_table(void **state)
{
    rig *r = *state;
    create_map(r, STOP(1, 0, 0) STOP(2, 0.0001, 0) STOP(3, 1, 1));
    run(r, "CREATE QUERY q AS SELECT id * 10 AS n, upper(kind) AS what FROM MAP_AROUND(m, ego, lon, lat) WHERE id <> 2;"
           "CREATE TABLE near (n BIGINT PRIMARY KEY) FROM q");
    listen_to(r, "q");
    run(r, "INSERT INTO ego VALUES " AT(1, "0, 0") ", " AT(2, "1, 1"));
    assert_string_equal(heard(r), "q: 10,STOP\nq: -10,STOP\nq: 30,STOP\n");
    assert_string_equal(run(r, "SELECT * FROM near"), "30\n");
}

static void test_a_late_or_impossible_position_is_rejected_and_moves_nothing(void **state)
{
    rig *r = *state;
    create_map(r, STOP(1, 0, 0) STOP(3, 1, 1));
    run(r, "CREATE QUERY q AS SELECT id FROM MAP_AROUND(m, ego, lon, lat); CREATE QUERY bad AS SELECT line, reason "
           "FROM braid_rejects");
    listen_to(r, "q");
    listen_to(r, "bad");
    run(r, "INSERT INTO ego VALUES " AT(5, "0, 0") ", " AT(1, "1, 1") ", " AT(6, "1, 91") ", " AT(7, "'NaN', 1"));
    assert_string_equal(heard(r), "q: 1\nbad: 2,late\nbad: 3,error\nbad: 4,error\n");
}

static void test_wrong_calls_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"* FROM MAP_AROUND(m, ego, lon, lat, span => 4)", "span must be an odd constant"},
        {"* FROM MAP_AROUND(m, ego, lon, lat, span => 1001)", "from 1 to 101"},
        {"* FROM MAP_AROUND(m, ego, lon, lat, mesh => 0)", "mesh must be a constant from 1"},
        {"* FROM MAP_AROUND(m, ego, lon, lat, size => 3)", "has no argument \"size\""},
        {"* FROM MAP_AROUND(m, ego, lon)", "needs a map, a stream, a longitude and a latitude"},
        {"* FROM MAP_AROUND(m, ego, lon, ts)", "the latitude must be DOUBLE"},
        {"* FROM MAP_AROUND(ego, m, lon, lat)", "\"ego\" is a stream, not a map"},
        {"* FROM MAP_AROUND(ego, ego, lon, lat)", "\"ego\" is a stream, not a map"},
        {"* FROM MAP_AROUND(m, 1, lon, lat)", "must name a stream or a query"},
        {"count(*) FROM MAP_AROUND(m, ego, lon, lat) EMIT CHANGES", "has deletes, which it cannot take"},
        {"DISTINCT kind FROM MAP_AROUND(m, ego, lon, lat)", "has deletes, which it cannot take"},
        {"1 FROM ego [ROWS 1] e JOIN MAP_AROUND(m, ego, lon, lat) [ROWS 1] r ON true",
         "has deletes, which it cannot take"},
    };
    rig *r = *state;
    create_map(r, "");
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_contains(refusal(r, BRAID_ERR_INVALID, "CREATE QUERY q AS SELECT %s", cases[i][0]), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_is_held_is_what_is_in_range),
        rig_test(test_a_range_reaches_over_the_antimeridian_and_stays_square_far_north),
        rig_test(test_deletes_pass_filters_and_projections_and_empty_a_table),
        rig_test(test_a_late_or_impossible_position_is_rejected_and_moves_nothing),
        rig_test(test_wrong_calls_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
