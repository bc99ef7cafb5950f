// Maps in a server: the map as a stream between processes.
#include "rig.h"

#include <signal.h>

static const char queries[] = "CREATE MAP m WITH (path = '" BRAID_SOURCE_DIR "/tests/samples/map.osm');"
                              "CREATE STREAM ego (lon DOUBLE, lat DOUBLE); CREATE STREAM v (lon DOUBLE, lat DOUBLE);"
                              "CREATE QUERY around WITH (process = 'mapper') AS SELECT * FROM MAP_AROUND(m, ego, lon, "
                              "lat, mesh => 20, span => 1);"
                              "CREATE QUERY ids WITH (process = 'matcher') AS SELECT id FROM around WHERE id <> 2;"
                              "CREATE QUERY matched WITH (process = 'matcher') AS SELECT r.id FROM v"
                              " LEFT NEAREST JOIN around r ON ST_DWithin(r.geom, ST_Point(lon, lat), 500)";

#define AT_ROADS_1_AND_2 "VALUES (-0.0009, 51.50005)"
#define AT_ROADS_2_AND_3 "VALUES (0.0005, 51.501)"

static const char *after(const server *self, collector *rows, const char *statement)
{
    sql(self, statement);
    flush(self);
    return collected(rows);
}

// Rows of two streams have no order between processes, so the map is flushed through first.
static const char *match_after(const server *self, collector *matches, const char *move)
{
    sql(self, move);
    flush(self);
    return after(self, matches, "INSERT INTO v " AT_ROADS_1_AND_2);
}

static void test_deletes_reach_a_query_and_a_subscriber_in_other_processes(void **state)
{
    server *self = server_start(state, "");
    sql(self, queries);
    collector *matches = collect(self, "matched");
    shell_job *subscriber = shell_start(text_of("exec braid subscribe ids --limit 3 --dir '%s'", self->folder));
    shell_await(subscriber, &subscriber->err, "subscribed");
    assert_string_equal(match_after(self, matches, "INSERT INTO ego " AT_ROADS_1_AND_2), "1\n");
    assert_string_equal(match_after(self, matches, "INSERT INTO ego " AT_ROADS_2_AND_3), "2\n");
    assert_string_equal(shell_finish(subscriber)->out.text, "{\"id\":1}\n{\"id\":1,\"_op\":\"delete\"}\n{\"id\":3}\n");
}

static void test_the_range_and_its_copy_outlast_a_restart(void **state)
{
    server *self = server_start(state, "");
    sql(self, queries);
    sql(self, "INSERT INTO ego " AT_ROADS_1_AND_2);
    assert_int_equal(server_end(self, SIGTERM)->status, 0);
    server_start(state, NULL);
    collector *ids = collect(self, "ids"), *matches = collect(self, "matched");
    assert_string_equal(after(self, matches, "INSERT INTO v " AT_ROADS_1_AND_2), "1\n");
    assert_string_equal(after(self, ids, "INSERT INTO ego " AT_ROADS_1_AND_2), "");
    assert_string_equal(match_after(self, matches, "INSERT INTO ego " AT_ROADS_2_AND_3), "2\n");
}

static void test_a_map_is_read_whole_and_dropped(void **state)
{
    server *self = server_start(state, "");
    sql(self, queries);
    assert_string_equal(sql(self, "SELECT count(*) FROM m"), "3\n");
    assert_contains(sql_refusal(self, "DROP MAP m"), "is read by the query \"around\"");
    assert_string_equal(sql(self, "DROP QUERY matched; DROP QUERY ids; DROP QUERY around; DROP MAP m; SHOW MAPS"), "");
}

static const char *script_with_map(const char *file)
{
    return put_file("edited.sql", text_of("CREATE MAP m WITH (path = '" BRAID_SOURCE_DIR "/tests/samples/%s');"
                                          "CREATE STREAM ego (lon DOUBLE, lat DOUBLE);"
                                          "CREATE QUERY around WITH (process = 'mapper') AS"
                                          " SELECT id FROM MAP_AROUND(m, ego, lon, lat, mesh => 20, span => 1);"
                                          "CREATE TABLE near (id BIGINT PRIMARY KEY) FROM around;"
                                          "CREATE QUERY ids WITH (process = 'other') AS SELECT id FROM around",
                                          file));
}

static void test_a_script_gives_a_map_another_store(void **state)
{
    static const char *const notes[] = {"state of \"around\" was reset", "state of \"near\" was reset"};
    server *self = server_start(state, script_with_map("map.osm"));
    sql(self, "INSERT INTO ego " AT_ROADS_1_AND_2);
    server_end(self, SIGTERM);
    collector *ids = collect(server_start(state, script_with_map("map-1.map")), "ids");
    assert_string_equal(after(self, ids, "INSERT INTO ego " AT_ROADS_1_AND_2), "1\n2\n");
    const char *said = server_end(self, SIGTERM)->err.text;
    for (size_t i = 0; i < BRAID_COUNT(notes); i++)
        assert_said_once(said, notes[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_deletes_reach_a_query_and_a_subscriber_in_other_processes),
        server_test(test_the_range_and_its_copy_outlast_a_restart),
        server_test(test_a_map_is_read_whole_and_dropped),
        server_test(test_a_script_gives_a_map_another_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
