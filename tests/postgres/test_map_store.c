// The PostGIS store: imports, users' own tables, and a server that goes away.
#include "maps.h"

#include <unistd.h>

#define SAMPLES BRAID_SOURCE_DIR "/tests/samples/"
#define SAMPLE SAMPLES "map.osm"

static braid_memory memory;
static PGconn *postgis;
static braid_error error;

static const char *rows_of_map(const char *options, const char *sql)
{
    braid_engine *engine = engine_with(text_of("CREATE MAP m WITH (%s)", options));
    const char *rows = engine_rows(engine, sql);
    braid_close(engine);
    return rows;
}

static const char *in_postgis(const char *options)
{
    return text_of("url = '%s', %s", cluster_url(), options);
}

static void test_an_import_gives_the_rows_of_its_file_and_can_be_repeated(BRAID_UNUSED void **state)
{
    assert_ok(import_map(SAMPLE, cluster_url(), NULL, &error), error);
    assert_ok(import_map(SAMPLE, cluster_url(), NULL, &error), error);
    assert_int_equal(import_map(scratch_file("cut.osm", "<osm><node", 10), cluster_url(), NULL, &error),
                     BRAID_ERR_DATA);
    assert_string_equal(rows_of_map(in_postgis("layers = 'road, furniture'"), "SELECT * FROM m"),
                        rows_of_map("path = '" SAMPLE "', layers = 'road, furniture'", "SELECT * FROM m"));
    assert_string_equal(rows_of_map(in_postgis("layers = 'furniture'"), "SELECT id, kind FROM m"),
                        "2|traffic_signals\n4|traffic_sign\n");
}

static void test_the_last_of_a_repeated_feature_is_kept_as_in_a_file(BRAID_UNUSED void **state)
{
    static const char text[] = "<osm><node id='1' lon='0' lat='0'><tag k='highway' v='stop'/></node>"
                               "<node id='2' lon='1' lat='0'/>"
                               "<way id='1'><nd ref='1'/><nd ref='2'/><tag k='highway' v='track'/></way>"
                               "<way id='1'><nd ref='1'/><nd ref='2'/><tag k='highway' v='path'/></way></osm>";
    const char *path = scratch_file("repeats.osm", text, strlen(text));
    assert_ok(import_map(path, cluster_url(), "repeats", &error), error);
    const char *const stores[] = {in_postgis("table = 'repeats'"), text_of("path = '%s'", path)};
    for (size_t i = 0; i < BRAID_COUNT(stores); i++)
        assert_string_equal(rows_of_map(text_of("%s, layers = 'road, furniture'", stores[i]), "SELECT id, kind FROM m"),
                            "1|stop\n1|path\n");
}

static void test_an_import_replaces_no_table_of_a_user(BRAID_UNUSED void **state)
{
    server_run(postgis, "CREATE TABLE precious (id int)");
    assert_int_equal(import_map(SAMPLE, cluster_url(), "precious", &error), BRAID_ERR_INVALID);
    assert_contains(error.message, "exists, and is not from an import");
}

static void test_names_stay_names(BRAID_UNUSED void **state)
{
    server_run(postgis, "CREATE SCHEMA \"Old Town\"");
    assert_ok(import_map(SAMPLE, cluster_url(), "Old Town.St. Mary's \"roads\"; 100%", &error), error);
    assert_string_equal(
        rows_of_map(in_postgis("table = 'Old Town.St. Mary''s \"roads\"; 100%'"), "SELECT count(*) FROM m"), "3\n");
    server_run(postgis, "CREATE TABLE odd (\"Nr. \"\"1\"\"\" int, \"it's %s\" geometry, \"o'clock \\\" text);"
                        "INSERT INTO odd VALUES (7, 'POINT(1 2)', 'five')");
    assert_string_equal(rows_of_map(in_postgis("table = 'ODD', id_column = 'nr. \"1\"', geometry_column = 'it''s %s'"),
                                    "SELECT * FROM m"),
                        "7|road|||{\"o'clock \\\\\":\"five\"}|POINT(1 2)\n");
}

static void test_own_tables_in_any_reference_system(BRAID_UNUSED void **state)
{
    static const char *const forms[] = {"ST_SetSRID(g, 0)", "g::geography", "ST_Transform(g, 3067)",
                                        "ST_Force3D(ST_Transform(g, 3857))"};
    for (size_t i = 0; i < BRAID_COUNT(forms); i++) {
        server_run(
            postgis,
            text_of("DROP TABLE IF EXISTS links; CREATE TABLE links AS SELECT gid, highway, name, lanes, %s AS way FROM"
                    " (VALUES (1, 'primary', 'Tie', 2, 'SRID=4326;LINESTRING(24.9 60.2,24.91 60.2)'::geometry),"
                    " (2, 'square', NULL, NULL, 'SRID=4326;POLYGON((24.92 60.2,24.93 60.2,24.93 60.21,24.92 60.2))'),"
                    " (3, NULL, NULL, NULL, NULL)) AS rows (gid, highway, name, lanes, g); CREATE INDEX ON links USING "
                    "gist (way)",
                    forms[i]));
        assert_string_equal(
            rows_of_map(in_postgis("table = 'public.links', id_column = 'gid', geometry_column = 'way'"),
                        "CREATE TABLE p (g GEOMETRY); INSERT INTO p VALUES ('POINT(24.905 60.2001)'), ('POINT(24.928 "
                        "60.203)'), ('POINT(0 0)');"
                        "SELECT id, kind, name, tags ->> 'lanes', round(ST_Distance(g, geom)) FROM p NEAREST JOIN m ON "
                        "ST_DWithin(g, geom, 20)"),
            "1|primary|Tie|2|11.0\n2|square|||0.0\n");
    }
}

static void expect_refusal(const char *options, const char *message)
{
    braid_engine *engine = engine_with("");
    assert_int_not_equal(braid_exec(engine, text_of("CREATE MAP m WITH (%s)", options), &error), BRAID_OK);
    assert_contains(error.message, message);
    assert_null(strstr(error.message, "sesame"));
    braid_close(engine);
}

static void test_what_is_wrong_with_a_table_is_named(BRAID_UNUSED void **state)
{
    server_run(postgis, "CREATE TABLE twice AS SELECT 1 AS id, ST_Point(n, 0) AS geom FROM generate_series(1, 2) n;"
                        "CREATE TABLE metres AS SELECT 1 AS id, ST_Point(385000, 6672000) AS geom;"
                        "CREATE TABLE later (LIKE twice); COMMENT ON TABLE later IS 'Braid map, version 2'");
    expect_refusal(in_postgis("table = 'absent'"), "has no table \"absent\"");
    expect_refusal(in_postgis("table = 'twice', geometry_column = 'way'"), "has no column \"way\" of type geometry");
    assert_string_equal(error.hint, "Try geometry_column = 'geom'.");
    expect_refusal(in_postgis("table = 'twice'"), "\"id\" is NULL or repeated in 1 rows");
    expect_refusal(in_postgis("table = 'metres'"), "not longitudes and latitudes");
    expect_refusal(in_postgis("table = 'later'"), "version 2, and this Braid reads version 1");
    expect_refusal(text_of("url = '%s&password=sesame&dbname=absent'", cluster_url()),
                   "database \"absent\" does not exist");
    expect_refusal(text_of("url = '%s&password=sesame%%zz'", cluster_url()), "not one that PostgreSQL can read");
}

static void load_sample_of_version_1(void)
{
    braid_arena arena = {.memory = &memory};
    server_run(postgis, "DROP TABLE IF EXISTS map_1");
    server_run(postgis, read_whole_file(&arena, SAMPLES "map-1.sql", NULL));
    braid_arena_fini(&arena);
}

static void test_a_table_of_version_1_is_listed_and_searched(BRAID_UNUSED void **state)
{
    load_sample_of_version_1();
    const char *options = in_postgis("table = 'map_1', layers = 'road, furniture'");
    assert_string_equal(rows_of_map(options, "SELECT id, layer, kind, name FROM m"),
                        "1|road|primary|Straße \"A\"\n2|furniture|traffic_signals|\n2|road|track|\n"
                        "3|road|pedestrian|\n4|furniture|traffic_sign|\n");
    assert_string_equal(rows_of_map(options, "SELECT * FROM m"),
                        rows_of_map("path = '" SAMPLES "map-1.map', layers = 'road, furniture'", "SELECT * FROM m"));
    assert_string_equal(
        rows_of_map(in_postgis("table = 'map_1', layers = 'furniture'"),
                    "CREATE TABLE p (g GEOMETRY); INSERT INTO p VALUES ('POINT(0.001 51.5009)');"
                    "SELECT id, tags ->> 'traffic_sign' FROM p NEAREST JOIN m ON ST_DWithin(g, geom, 20)"),
        "4|GB:670\n");
}

static void test_a_table_of_an_unknown_version_is_named_and_refused(BRAID_UNUSED void **state)
{
    static const char *const versions[] = {"2", "10"};
    load_sample_of_version_1();
    for (size_t i = 0; i < BRAID_COUNT(versions); i++) {
        server_run(postgis, text_of("COMMENT ON TABLE map_1 IS 'Braid map, version %s'", versions[i]));
        expect_refusal(
            in_postgis("table = 'map_1'"),
            text_of("the table \"map_1\" is a Braid map, version %s, and this Braid reads version 1", versions[i]));
    }
}

static const char *answer_at(braid_engine *engine, braid_buffer *heard, double longitude)
{
    heard->length = 0;
    engine_rows(engine, text_of("INSERT INTO v VALUES (%f, 0)", longitude));
    assert_ok(braid_flush(engine, &error), error);
    return braid_buffer_string(heard);
}

static void test_cached_meshes_answer_while_the_server_is_away(BRAID_UNUSED void **state)
{
    braid_buffer heard = {.memory = &memory};
    server_run(postgis,
               "CREATE TABLE posts AS SELECT n AS id, ST_Point(n, 0) AS geom FROM generate_series(1, 3) n; CHECKPOINT");
    const char *create =
        text_of("CREATE MAP %%s WITH (url = '%s&password=sesame', table = 'posts', patience = '0s');", cluster_url());
    braid_engine *engine = engine_with(text_of(create, "m"));
    engine_rows(engine, "CREATE STREAM v (lon DOUBLE, lat DOUBLE);"
                        "CREATE QUERY q AS SELECT id FROM v NEAREST JOIN m ON ST_DWithin(geom, ST_Point(lon, lat), 20);"
                        "CREATE QUERY bad AS SELECT detail FROM braid_rejects");
    assert_ok(braid_subscribe(engine, "q", append_row, &heard, NULL, &error), error);
    assert_ok(braid_subscribe(engine, "bad", append_row, &heard, NULL, &error), error);
    assert_string_equal(answer_at(engine, &heard, 1), "1\n");

    cluster_stop();
    assert_contains(answer_at(engine, &heard, 2), "map \"m\": PostgreSQL is out of reach");
    assert_string_equal(answer_at(engine, &heard, 1.0001), "1\n");
    engine_rows(engine, text_of(create, "made_meanwhile"));
    assert_contains(engine_rows(engine, "SHOW MAPS"),
                    text_of("m|unreachable|1|%s&password=***|map \"m\": PostgreSQL is out", cluster_url()));
    assert_null(strstr(engine_rows(engine, "SHOW MAPS"), "sesame"));

    postgis = postgis_start();
    while (strcmp(answer_at(engine, &heard, 2), "2\n") != 0)
        usleep(20000);
    assert_contains(engine_rows(engine, "SHOW MAPS"), "m|open|2|");
    braid_close(engine);
    braid_buffer_fini(&heard);
}

static int start(BRAID_UNUSED void **state)
{
    postgis = postgis_start();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_import_gives_the_rows_of_its_file_and_can_be_repeated),
        cmocka_unit_test(test_the_last_of_a_repeated_feature_is_kept_as_in_a_file),
        cmocka_unit_test(test_an_import_replaces_no_table_of_a_user),
        cmocka_unit_test(test_names_stay_names),
        cmocka_unit_test(test_own_tables_in_any_reference_system),
        cmocka_unit_test(test_what_is_wrong_with_a_table_is_named),
        cmocka_unit_test(test_a_table_of_version_1_is_listed_and_searched),
        cmocka_unit_test(test_a_table_of_an_unknown_version_is_named_and_refused),
        cmocka_unit_test(test_cached_meshes_answer_while_the_server_is_away),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
