// Tables that are read from PostgreSQL, and sinks that write to it.
#include "maps.h"

#include <stdlib.h>
#include <unistd.h>

static PGconn *server;

#define COLUMNS "(n BIGINT, x DOUBLE, t TEXT, p BOOLEAN, ts TIMESTAMP, d INTERVAL, b BYTES, j JSON, g GEOMETRY)"

static const char *ask(const char *sql)
{
    PGresult *result = postgis_ask(server, sql);
    const char *text = text_of("%s", PQgetvalue(result, 0, 0));
    PQclear(result);
    return text;
}

#define eventually_equal(call, expected)                                                 \
    do {                                                                                 \
        const char *found;                                                               \
        for (int turn = 0; strcmp(found = (call), expected) != 0 && turn < 3000; turn++) \
            usleep(20000);                                                               \
        assert_string_equal(found, expected);                                            \
    } while (0)

static void test_every_type_goes_there_and_back(BRAID_UNUSED void **state)
{
    server_run(server, "CREATE TABLE \"Odd; name\" (n bigint, x float8, \"T\" text, p bool, ts timestamptz, d "
                       "interval, b bytea, j json, g geometry, extra serial)");
    braid_engine *engine =
        engine_with("CREATE STREAM s " COLUMNS
                    "; CREATE TABLE sent FROM s; CREATE SINK k FROM s WITH (url = '${DATABASE}', table = 'Odd; name');"
                    "INSERT INTO s VALUES (-9223372036854775807, 0.1 + 0.2, 'it''s $1 \\ ü', true, '2024-02-29 "
                    "01:02:03.000004', INTERVAL '-36 hours 0.5 seconds',"
                    " '\\x00ff27', '{\"a\":[1]}', ST_Point(7.4, 43.7)), (1, 'NaN', '', false, NULL, NULL, '', 'null', "
                    "NULL), (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)");
    eventually_equal(ask("SELECT count(*) FROM \"Odd; name\""), "3");
    assert_string_equal(ask("SELECT concat_ws('|', x, \"T\", encode(b, 'hex'), extract(epoch FROM d), ST_AsEWKT(g)) "
                            "FROM \"Odd; name\" WHERE p"),
                        "0.30000000000000004|it's $1 \\ ü|00ff27|-129599.500000|SRID=4326;POINT(7.4 43.7)");
    engine_rows(engine, "CREATE TABLE back " COLUMNS " WITH (url = '${DATABASE}', table = 'Odd; name')");
    static const char all[] =
        "SELECT n, x::TEXT, t, p::TEXT, ts::TEXT, d::TEXT, b::TEXT, j::TEXT, ST_X(g) FROM %s ORDER BY n";
    assert_string_equal(engine_rows(engine, text_of(all, "back")), engine_rows(engine, text_of(all, "sent")));
    braid_close(engine);
}

static void test_a_key_upserts_and_deletes_and_a_bad_row_costs_only_itself(BRAID_UNUSED void **state)
{
    server_run(server, "CREATE TABLE totals (k int, site text, total int CHECK (total <> 13), PRIMARY KEY (k, site))");
    braid_engine *engine =
        engine_with("CREATE STREAM s (k INT, v DOUBLE); CREATE QUERY q AS SELECT k, 'here' AS site, sum(v) AS total "
                    "FROM s GROUP BY k HAVING sum(v) < 100 EMIT CHANGES;"
                    "CREATE QUERY why AS SELECT detail, raw FROM braid_rejects; CREATE TABLE bad FROM why;"
                    "CREATE SINK k FROM q WITH (url = '${DATABASE}', table = 'totals', key = 'K, site');"
                    "INSERT INTO s VALUES (1, 1), (1, 2.2), (2, 5), (3, 13), (4, 1), (2, 100), (5, 1), (1, 1)");
    eventually_equal(ask("SELECT string_agg(k || '=' || total, ' ' ORDER BY k) FROM totals"), "1=4 4=1 5=1");
    assert_string_equal(engine_rows(engine, "SELECT detail LIKE '%check constraint%', raw FROM bad"),
                        "true|{\"k\":3,\"site\":\"here\",\"total\":13.0}\n");
    braid_close(engine);
}

static void test_a_sink_and_a_table_outlast_the_servers_absence(BRAID_UNUSED void **state)
{
    server_run(server, "CREATE TABLE log (n int PRIMARY KEY); INSERT INTO log SELECT generate_series(1, 4500)");
    braid_engine *engine = engine_with(
        "CREATE TABLE t (n INT PRIMARY KEY) WITH (url = '${DATABASE}', table = 'log', refresh = '100ms');"
        "CREATE STREAM s (n INT); CREATE SINK k FROM s WITH (url = '${DATABASE}', table = 'log', key = 'n')");
    cluster_stop();
    engine_rows(engine, "INSERT INTO s VALUES (5000), (5001)");
    eventually_equal(engine_rows(engine, "SHOW SINKS"), "k|retrying|2|${DATABASE}\n");
    assert_string_equal(engine_rows(engine, "SELECT count(*) FROM t"), "4500\n");
    server = server_start();
    server_run(server, "DELETE FROM log WHERE n < 4500");
    eventually_equal(engine_rows(engine, "SELECT n FROM t WHERE n > 4498 ORDER BY n"), "4500\n5000\n5001\n");
    braid_close(engine);
}

static void test_what_is_missing_or_wrong_is_named(BRAID_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"TABLE t (n INT) WITH (url = '${DATABASE}', table = 'absent')", "PostgreSQL has no table \"absent\""},
        {"TABLE t (nmae TEXT) WITH (url = '${DATABASE}', table = 'names')", "has no column \"nmae\""},
        {"TABLE t (name TEXT) WITH (url = '${DATABASE}&user=nobody', table = 'names')",
         "role \"nobody\" does not exist"},
        {"TABLE t (name TEXT) WITH (url = 'postgresql://[', table = 'names')", "not one that PostgreSQL can read"},
        {"STREAM t (name TEXT) WITH (url = '${DATABASE}', table = 'names')",
         "a stream cannot have a postgresql:// url"},
        {"SINK k FROM s WITH (url = '${DATABASE}', table = 'names', key = 'id')", "the key names \"id\""},
    };
    braid_error error;
    server_run(server, "CREATE TABLE names (name text); INSERT INTO names VALUES ('1'), ('one')");
    braid_engine *engine = engine_with("CREATE STREAM s (name TEXT)");
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        assert_int_not_equal(braid_exec(engine, text_of("CREATE %s", cases[i][0]), &error), BRAID_OK);
        assert_contains(error.message, cases[i][1]);
    }
    assert_string_equal(engine_rows(engine,
                                    "CREATE QUERY why AS SELECT raw FROM braid_rejects; CREATE TABLE bad FROM why;"
                                    "CREATE TABLE t (name INT) WITH (url = '${DATABASE}', table = 'names'); SELECT * "
                                    "FROM t; SELECT * FROM bad"),
                        "1\none\n");
    braid_close(engine);
}

static void test_a_wrong_password_is_named_and_not_shown(BRAID_UNUSED void **state)
{
    static const char create[] =
        "CREATE TABLE t (n INT) WITH (url = '${DATABASE}&user=ann&password=${PASSWORD}', table = 'guarded')";
    braid_error error;
    server_run(server, "CREATE ROLE ann LOGIN PASSWORD 'sesame'; CREATE TABLE guarded AS SELECT 1 AS n; GRANT SELECT "
                       "ON guarded TO ann");
    server_run(server, text_of("COPY (VALUES ('local all ann scram-sha-256'), ('local all all trust')) TO '%s'",
                               ask("SHOW hba_file")));
    cluster_stop();
    server = server_start();
    braid_engine *engine = engine_with("");
    setenv("PASSWORD", "hunter2", true);
    assert_int_equal(braid_exec(engine, create, &error), BRAID_ERR_DATA);
    assert_contains(error.message, "password authentication failed for user \"ann\"");
    assert_null(strstr(error.message, "hunter2"));
    setenv("PASSWORD", "sesame", true);
    assert_string_equal(engine_rows(engine, text_of("%s; SELECT * FROM t", create)), "1\n");
    braid_close(engine);
}

static int set_up(BRAID_UNUSED void **state)
{
    server = postgis_start();
    return setenv("DATABASE", cluster_url(), true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_type_goes_there_and_back),
        cmocka_unit_test(test_a_key_upserts_and_deletes_and_a_bad_row_costs_only_itself),
        cmocka_unit_test(test_a_sink_and_a_table_outlast_the_servers_absence),
        cmocka_unit_test(test_what_is_missing_or_wrong_is_named),
        cmocka_unit_test(test_a_wrong_password_is_named_and_not_shown),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
