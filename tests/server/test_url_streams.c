// Streams from Mosquitto that one worker hosts and another reads.
#include "rig.h"

#include "tests/connectors/broker.h"

#include <signal.h>
#include <sys/stat.h>

#define NS "PREFIX : <urn:x:> "
#define CHOICE                                      \
    "SELECT _source, n FROM ?camera METADATA { " NS \
    "SELECT ?camera { VALUES (?at) { SELECT x FROM gps } ?camera :x ?at } }"
#define APART "WITH (process = 'other') AS "

static broker north, south;

static void start(broker *self)
{
    const char *failure = broker_start(self, "allow_anonymous true");
    if (failure)
        stop_test("%s", failure);
}

static void publish(const broker *at, int n)
{
    expect_run(text_of("mosquitto_pub -h 127.0.0.1 -p %d -q 1 -t in -m '{\"n\":%d}'", at->port, n), 0, "");
}

static const char *declare(const char *name, broker *at)
{
    at->folder = scratch_path(name);
    (void)mkdir(at->folder, 0700);
    return text_of("CREATE STREAM %s (n BIGINT) WITH (url = 'mqtt://127.0.0.1:%d', topic = 'in');", name,
                   broker_port(at));
}

// The broker of the south is down.
static server *start_cameras(void **state)
{
    server *s = server_start(state, "");
    sql(s, text_of("CREATE STREAM gps (x BIGINT) WITH (durable = true); %s %s", declare("north", &north),
                   declare("south", &south)));
    sql(s, "SPARQL { " NS "INSERT DATA { stream:north :x 1 . stream:south :x 2 } }");
    start(&north);
    return s;
}

static int tear_down(void **state)
{
    const int outcome = server_tear_down(state);
    broker_stop(&north);
    broker_stop(&south);
    return outcome;
}

static const char *state_of(const server *s, const char *stream)
{
    return server_fact(s, "sources", stream, "state");
}

static void await_state(const server *s, const char *stream, const char *state)
{
    await_true(has_text(state_of(s, stream), state));
}

static void expect_row(collector *rows, const char *row)
{
    const char *got;
    await_true(*(got = collected(rows)));
    assert_string_equal(got, row);
}

static void expect_to_read_north(const server *s, collector *rows, int n)
{
    await_state(s, "north", "\"connected\"");
    publish(&north, n);
    expect_row(rows, text_of("north,%d\n", n));
}

static collector *choose_north(const server *s)
{
    sql(s, "CREATE QUERY seen " APART CHOICE);
    collector *rows = collect(s, "seen");
    sql(s, "INSERT INTO gps VALUES (1)");
    expect_to_read_north(s, rows, 1);
    assert_string_equal(state_of(s, "south"), "\"idle\"");
    return rows;
}

static void choose_south(const server *s, collector *rows)
{
    sql(s, "INSERT INTO gps VALUES (2)");
    await_state(s, "south", "retrying");
    expect_to_read_north(s, rows, 2);
}

static void let_south_take_over(const server *s, collector *rows)
{
    start(&south);
    await_state(s, "north", "idle");
    publish(&north, 3);
    publish(&south, 4);
    expect_row(rows, "south,4\n");
    sql(s, "INSERT INTO gps VALUES (0)");
    await_state(s, "south", "idle");
}

static void test_the_old_choice_is_read_until_the_new_one_has_connected(void **state)
{
    const server *s = start_cameras(state);
    collector *rows = choose_north(s);
    choose_south(s, rows);
    let_south_take_over(s, rows);
}

static void test_a_reader_that_was_killed_finds_its_choice_connected(void **state)
{
    server *s = start_cameras(state);
    collector *rows = choose_north(s);
    server_kill_worker(s, "other");
    choose_south(s, rows);
    let_south_take_over(s, rows);
}

static void test_a_host_that_was_killed_connects_only_what_is_read(void **state)
{
    server *s = start_cameras(state);
    collector *rows = choose_north(s);
    server_kill_worker(s, "main");
    expect_to_read_north(s, rows, 10);
    assert_string_equal(state_of(s, "south"), "\"idle\"");
    choose_south(s, rows);
    server_kill_worker(s, "main");
    expect_to_read_north(s, rows, 11);
    let_south_take_over(s, rows);
}

static void test_a_stream_is_connected_until_its_last_reader_lets_go(void **state)
{
    const server *s = start_cameras(state);
    (void)choose_north(s);
    sql(s, "CREATE QUERY always WITH (process = 'third') AS SELECT 'north' AS camera, n FROM north");
    collector *rows = collect(s, "always");
    start(&south);
    sql(s, "INSERT INTO gps VALUES (2)");
    await_state(s, "south", "\"connected\"");
    expect_to_read_north(s, rows, 2);
    sql(s, "CREATE OR REPLACE QUERY always WITH (process = 'third') AS SELECT 'south' AS camera, n FROM south");
    await_state(s, "north", "idle");
    sql(s, "INSERT INTO gps VALUES (0)");
    publish(&south, 3);
    expect_row(rows, "south,3\n");
}

static void test_a_bare_select_connects_what_it_chooses(void **state)
{
    const server *s = start_cameras(state);
    shell_job *job =
        shell_start(text_of("exec braid sql --dir %s %s", s->folder, put_file("choice.sql", CHOICE " LIMIT 1")));
    await_true((sql(s, "INSERT INTO gps VALUES (1)"), has_text(state_of(s, "north"), "\"connected\"")));
    assert_string_equal(state_of(s, "south"), "\"idle\"");
    publish(&north, 1);
    assert_string_equal(shell_finish(job)->out.text, "{\"_source\":\"north\",\"n\":1}\n");
    await_state(s, "north", "idle");
}

// A stream that nothing reads ends its session, and the broker then keeps nothing for it.
static void test_a_session_outlasts_a_move_of_its_reader_and_a_stop(void **state)
{
    server *s = start_cameras(state);
    sql(s, "CREATE QUERY q AS SELECT n FROM north");
    await_state(s, "north", "\"connected\"");
    sql(s, "CREATE OR REPLACE QUERY q " APART "SELECT n FROM north; CREATE TABLE kept (n BIGINT PRIMARY KEY) FROM q");
    publish(&north, 1);
    await_rows(s, "SELECT n FROM kept", "1\n");
    server_end(s, SIGTERM);
    publish(&north, 2);
    await_rows(server_start(state, NULL), "SELECT n FROM kept ORDER BY n", "1\n2\n");
}

#define camera_test(test) cmocka_unit_test_setup_teardown(test, server_set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        camera_test(test_the_old_choice_is_read_until_the_new_one_has_connected),
        camera_test(test_a_reader_that_was_killed_finds_its_choice_connected),
        camera_test(test_a_host_that_was_killed_connects_only_what_is_read),
        camera_test(test_a_stream_is_connected_until_its_last_reader_lets_go),
        camera_test(test_a_bare_select_connects_what_it_chooses),
        camera_test(test_a_session_outlasts_a_move_of_its_reader_and_a_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
