// Maps in the catalog, and NEAREST JOIN against each layer of a local dynamic map.
#include "rig.h"

#define SAMPLE BRAID_SOURCE_DIR "/tests/samples/map.osm"
#define NEAR(metres) "ST_DWithin(r.geom, ST_Point(v.lon, v.lat), " #metres ")"

// Roads 1 and 2 share the stretch west of longitude 0, at latitude 51.5, where road 3 and the signals are too.
static rig *town(void **state)
{
    run(*state, "CREATE MAP m WITH (path = '" SAMPLE "', layers = 'road, furniture');"
                "CREATE STREAM v (id BIGINT, lon DOUBLE, lat DOUBLE)");
    return *state;
}

static const char *answer(rig *r, const char *select, const char *rows)
{
    run(r, "CREATE QUERY q AS %s", select);
    braid_outlet *outlet = listen_to(r, "q");
    run(r, "INSERT INTO v VALUES %s", rows);
    const char *result = heard(r);
    assert_int_equal(braid_outlet_close(r->runtime, outlet), BRAID_OK);
    run(r, "DROP QUERY q");
    return result;
}

static void test_every_kind_of_right_side_gives_the_same_match(void **state)
{
    static const char *const sides[] = {"m", "(SELECT * FROM m WHERE id > 0)", "MAP_AROUND(m, v, lon, lat, span => 3)"};
    rig *r = town(state);
    for (size_t i = 0; i < BRAID_COUNT(sides); i++) {
        const char *select = braid_arena_print(
            &r->arena, "SELECT v.id, r.id AS r, r.layer FROM v LEFT NEAREST JOIN %s r ON " NEAR(20), sides[i]);
        assert_string_equal(
            answer(r, select,
                   "(1, -0.0005, 51.5001), (2, 0.0005, 51.5011), (3, 0.0011, 51.5011), (4, 9, 9), (5, NULL, 0)"),
            "q: 1,1,road\nq: 2,2,road\nq: 3,2,road\nq: 4,,\nq: 5,,\n");
    }
}

static void test_the_nearest_that_meets_the_condition_wins_and_where_only_filters(void **state)
{
    rig *r = town(state);
    const char *row = "(1, -0.0002, 51.5)";
    assert_string_equal(answer(r, "SELECT r.kind FROM v NEAREST JOIN m r ON r.layer = 'furniture' AND " NEAR(500), row),
                        "q: traffic_signals\n");
    assert_string_equal(
        answer(r, "SELECT r.kind FROM v NEAREST JOIN m r ON " NEAR(500) " WHERE r.layer = 'furniture'", row), "");
    assert_string_equal(answer(r, "SELECT r.id FROM v NEAREST JOIN m r ON r.id > v.id + 1 AND " NEAR(v.id * 20), row),
                        "q: 3\n");
    assert_string_equal(answer(r, "SELECT r.id FROM v NEAREST JOIN m r ON " NEAR((r.id - 3.5) * 300), row), "q: 4\n");
}

static void test_each_vehicle_meets_the_nearest_other(void **state)
{
    rig *r = town(state);
    run(r, "CREATE TABLE latest (id BIGINT PRIMARY KEY, lon DOUBLE, lat DOUBLE) FROM v");
    assert_string_equal(answer(r,
                               "SELECT v.id, o.id AS other FROM v NEAREST JOIN latest o ON o.id <> v.id"
                               " AND ST_DWithin(ST_Point(v.lon, v.lat), ST_Point(o.lon, o.lat), 100)",
                               "(1, 0, 0), (2, 0.0008, 0), (3, 0.0007, 0), (2, 1, 1), (1, 0.0008, 0), (3, 1, 1)"),
                        "q: 2,1\nq: 3,2\nq: 1,3\nq: 3,2\n");
}

static void test_a_failure_rejects_only_the_row_that_it_belongs_to(void **state)
{
    rig *r = town(state);
    run(r, "CREATE TABLE t (id BIGINT PRIMARY KEY, wkt TEXT, share BIGINT);"
           "CREATE QUERY bad AS SELECT source, line FROM braid_rejects;"
           "CREATE QUERY q AS SELECT v.id, t.id AS t FROM v LEFT NEAREST JOIN t ON v.id > 0 AND t.wkt <> ''"
           " AND ST_DWithin(ST_GeomFromText(t.wkt), ST_Point(v.lon, v.lat), 500) AND 1 / t.share = 1");
    listen_to(r, "q");
    listen_to(r, "bad");
    run(r, "INSERT INTO t VALUES (1, 'POINT(0 0)', 1), (2, '', 1), (3, 'POINT(', 1), (4, 'POINT(0.001 0)', 0);"
           "INSERT INTO v VALUES (1, 0, 0), (2, 0.001, 0), (3, 0, 99), (-4, 0, 99)");
    assert_string_equal(heard(r), "bad: t,3\nq: 1,1\nbad: v,2\nbad: v,3\nq: -4,\n");
}

static void test_a_changed_or_paused_join_keeps_the_map_that_it_was_sent(void **state)
{
    rig *r = town(state);
    run(r,
        "CREATE STREAM ego (lon DOUBLE, lat DOUBLE); CREATE QUERY around AS SELECT * FROM MAP_AROUND(m, ego, lon, lat);"
        "CREATE QUERY q AS SELECT r.id FROM v NEAREST JOIN around r ON " NEAR(1) "; INSERT INTO ego VALUES (0, 51.5)");
    listen_to(r, "q");
    assert_string_equal(
        run(r, "CREATE OR REPLACE QUERY q AS SELECT r.id FROM v NEAREST JOIN around r ON r.id > 1 AND " NEAR(30)), "");
    run(r, "INSERT INTO v VALUES (1, -0.0005, 51.5001)");
    assert_string_equal(heard(r), "q: 2\n");
    run(r, "PAUSE QUERY q; INSERT INTO ego VALUES (5, 5); RESUME QUERY q; INSERT INTO v VALUES (1, -0.0005, 51.5001)");
    assert_string_equal(heard(r), "");
}

static void test_the_plan_is_in_the_graph_and_shows_its_figures(void **state)
{
    rig *r = town(state);
    run(r, "CREATE QUERY q AS SELECT r.id FROM v NEAREST JOIN MAP_AROUND(m, v, lon, lat, mesh => 10, span => 1) r "
           "ON " NEAR(90));
    listen_to(r, "q");
    run(r, "INSERT INTO v VALUES (1, -0.0005, 51.4995)");
    run(r, "SPARQL { DELETE { ?n braid:span ?old } INSERT { ?n braid:span '21' }"
           " WHERE { ?n a braid:MapAround ; braid:map <urn:braid:map:m> ; braid:span ?old ."
           " ?j a braid:NearestJoin ; braid:candidates ?n } }; INSERT INTO v VALUES (2, -0.0005, 51.4995)");
    assert_string_equal(heard(r), "q: 1\n");
    const char *plan = run(r, "EXPLAIN ANALYZE q");
    assert_contains(plan, "meshes of 10 m, refilled off the data path");
    assert_contains(plan, "waited for the store");
    assert_contains(plan, "has 4 features in range, after 2 shifts");
    assert_contains(plan, "found a match for 1 rows");
}

static void test_a_map_can_be_read_like_a_table(void **state)
{
    rig *r = town(state);
    assert_string_equal(run(r, "SELECT layer, count(*) FROM m GROUP BY layer ORDER BY layer"), "furniture,2\nroad,3\n");
    assert_string_equal(answer(r, "SELECT m.kind FROM v JOIN m ON m.id = v.id", "(2, 0, 0)"),
                        "q: traffic_signals\nq: track\n");
    assert_contains(run(r, "DESCRIBE m"), "id,BIGINT,key\nlayer,TEXT,key\nkind,TEXT,\n");
    assert_string_equal(run(r, "SHOW MAPS"), "m,open,10," SAMPLE ",\n");
}

static void test_a_map_that_is_read_stays(void **state)
{
    rig *r = town(state);
    run(r, "CREATE QUERY a AS SELECT id FROM MAP_AROUND(m, v, lon, lat); CREATE QUERY b AS SELECT r.id FROM v NEAREST "
           "JOIN m r ON " NEAR(5));
    assert_contains(refusal(r, BRAID_ERR_INVALID, "DROP MAP m"), "is read by the query \"a\"");
    run(r, "DROP QUERY a");
    assert_contains(refusal(r, BRAID_ERR_INVALID, "CREATE OR REPLACE MAP m WITH (path = '" SAMPLE "')"),
                    "is read by the query \"b\"");
    assert_string_equal(run(r,
                            "DROP QUERY b; SELECT count(*) FROM m; CREATE OR REPLACE MAP m WITH (path = '" SAMPLE "');"
                            "SELECT count(*) FROM m; DROP MAP m; SHOW MAPS"),
                        "5\n3\n");
}

static void test_wrong_statements_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"CREATE MAP x WITH (layers = 'road')", "needs either a path or a url"},
        {"CREATE MAP x WITH (path = 'x', table = 't')", "is for a map with a url"},
        {"CREATE MAP x WITH (path = 'x', layers = 'rivers')", "no value for the option \"layers\""},
        {"CREATE MAP x WITH (path = 'x', extent = '1, 2, 3')", "no value for the option \"extent\""},
        {"CREATE MAP x WITH (path = 'x', extent = '1, 5, 3, 4')", "no value for the option \"extent\""},
        {"CREATE MAP x WITH (path = 'x', mesh = 0)", "no value for the option \"mesh\""},
        {"INSERT INTO m VALUES (1)", "is a map, which only a SELECT can read"},
        {"CREATE TABLE t FROM m", "is a map, which only a SELECT can read"},
        {"CREATE QUERY q AS SELECT 1 FROM v NEAREST JOIN m r ON r.id = v.id", "needs an ST_DWithin"},
        {"CREATE QUERY q AS SELECT 1 FROM v NEAREST JOIN m r ON true OR " NEAR(5), "needs an ST_DWithin"},
        {"CREATE QUERY q AS SELECT 1 FROM v NEAREST JOIN m r ON ST_DWithin(r.geom, r.geom, 5)", "needs an ST_DWithin"},
        {"CREATE QUERY q AS SELECT 1 FROM m r NEAREST JOIN v ON " NEAR(5),
         "would keep the rows of its right side for ever"},
        {"CREATE QUERY q AS SELECT 1 FROM m r NEAREST JOIN v [ROWS 5] ON " NEAR(5), "takes no RANGE or ROWS"},
        {"CREATE QUERY q AS SELECT 1 FROM MAP_AROUND(m, v, lon, lat) r NEAREST JOIN v ON " NEAR(5),
         "left side of this NEAREST JOIN has deletes"},
    };
    rig *r = town(state);
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_contains(refusal(r, BRAID_ERR_INVALID, "%s", cases[i][0]), cases[i][1]);
    assert_contains(refusal(r, BRAID_ERR_NOT_FOUND, "CREATE MAP x WITH (path = 'x', layer = 'road')"),
                    "has no option \"layer\"");
    assert_contains(refusal(r, BRAID_ERR_DATA, "CREATE MAP x WITH (path = '%s')", file_of("cut.osm", "<osm><way")),
                    "is damaged");
}

static braid_status attempt(braid_memory *memory, BRAID_UNUSED void *user)
{
    static const char sql[] =
        "CREATE MAP m WITH (path = '" BRAID_SOURCE_DIR "/tests/samples/map-1.map', refill = 'inline', mesh = 500);"
        "CREATE STREAM v (lon DOUBLE, lat DOUBLE);"
        "CREATE QUERY q AS SELECT r.id FROM v NEAREST JOIN MAP_AROUND(m, v, lon, lat, span => 1) r ON " NEAR(
            5) ";"
               "INSERT INTO v VALUES (0, 51.5)";
    const braid_runtime_options options = {.scheduler.cores = 1, .allocator = memory->allocator};
    braid_runtime *runtime;
    braid_error error;
    BRAID_TRY(braid_runtime_new(&options, &runtime, &error));
    braid_status status = braid_runtime_exec(runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &error);
    if (status == BRAID_OK)
        status = braid_runtime_flush(runtime, &error);
    braid_runtime_free(runtime);
    return status;
}

static void test_running_out_of_memory(BRAID_UNUSED void **state)
{
    fail_each_allocation(attempt, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_every_kind_of_right_side_gives_the_same_match),
        rig_test(test_the_nearest_that_meets_the_condition_wins_and_where_only_filters),
        rig_test(test_each_vehicle_meets_the_nearest_other),
        rig_test(test_a_failure_rejects_only_the_row_that_it_belongs_to),
        rig_test(test_a_changed_or_paused_join_keeps_the_map_that_it_was_sent),
        rig_test(test_the_plan_is_in_the_graph_and_shows_its_figures),
        rig_test(test_a_map_can_be_read_like_a_table),
        rig_test(test_a_map_that_is_read_stays),
        rig_test(test_wrong_statements_are_refused),
        cmocka_unit_test(test_running_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
