// Streams and tables that have a url. Runs under ThreadSanitizer.
#include "far_end.h"
#include "restarts.h"

#include <stdlib.h>

static void plug_in(rig *self)
{
    assert_ok(braid_runtime_add_plugin(self->runtime, &far_plugin, &self->error), self->error);
}

static int set_up(void **state)
{
    far_reset();
    rig_set_up(state);
    plug_in(*state);
    return 0;
}

static void await_state(rig *self, const char *name, braid_connection_state state)
{
    eventually(figures_of(self, name).connection.state == state);
}

// Gives what has been heard once the stream has had that many rows, good or bad.
static const char *heard_after(rig *self, const char *name, uint64_t rows)
{
    eventually(figures_of(self, name).rows_in >= rows);
    return heard(self);
}

static void expect_decoding(rig *self, const char *definition, const char *const *messages, uint64_t rows,
                            const char *expected)
{
    far_forget(&far_a);
    run(self, "CREATE STREAM s %s; CREATE QUERY bad AS SELECT line, detail, raw FROM braid_rejects", definition);
    braid_outlet *outlets[] = {listen_to(self, "bad"), listen_to(self, "s")};
    await_state(self, "s", BRAID_CONNECTION_UP);
    while (*messages)
        far_publish(&far_a, *messages++);
    assert_string_equal(heard_after(self, "s", rows), expected);
    for (size_t i = 0; i < BRAID_COUNT(outlets); i++)
        assert_int_equal(braid_outlet_close(self->runtime, outlets[i]), BRAID_OK);
    run(self, "DROP STREAM s; DROP QUERY bad");
}

#define MESSAGES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void test_a_json_message_is_a_row_or_an_array_of_rows_or_one_reject(void **state)
{
    expect_decoding(
        *state,
        "(n BIGINT, at BIGINT METADATA FROM 'offset', t TEXT PATH '$.in.t', twice AS n * 2) WITH (url = 'mock://a')",
        MESSAGES("{\"n\":1}", "{\n \"n\": 2,\n \"in\": {\"t\": \"x\"}\n}", "[{\"n\":3},{\"n\":\"a\"},{\"n\":4}]",
                 "[{\"n\":9},{\"n\"", "two\nlines \xFF", "", "[]", "{\"n\":5}"),
        9,
        "s: 1,1,,2\ns: 2,2,x,4\ns: 3,3,,6\n"
        "bad: 4,\"a\" in column \"n\" is not a valid BIGINT,{\"n\":\"a\"}\ns: 4,3,,8\n"
        "bad: 6,invalid JSON: a colon is missing after a key,[{\"n\":9},{\"n\"\n"
        "bad: 7,invalid JSON: a value is missing,two\nlines \xEF\xBF\xBD\n"
        "bad: 8,invalid JSON: a value is missing,\ns: 5,8,,10\n");
}

static void test_messages_can_be_csv_raw_nmea_or_unread(void **state)
{
    expect_decoding(
        *state, "(n DOUBLE, t TEXT, ts TIMESTAMP) WITH (url = 'mock://a', format = 'csv')",
        MESSAGES("1.5,\"a,b\",2024-01-01T00:00:07Z", "2,b,\n3,c,\n", "4", "5,d,03/04/2024", "6,e,"), 6,
        "s: 1.5,a,b,7\ns: 2.0,b,\ns: 3.0,c,\nbad: 4,the row has too few cells: 1 instead of 3,4\n"
        "bad: 5,a date with slashes needs the option date_order, 'dmy' or 'mdy',5,d,03/04/2024\ns: 6.0,e,\n");
    expect_decoding(*state, "(body TEXT) WITH (url = 'mock://a', format = 'raw')", MESSAGES("one\ntwo", "", "{"), 3,
                    "s: one\ntwo\ns: \ns: {\n");
    expect_decoding(*state, "(lat DOUBLE) WITH (url = 'mock://a', format = 'nmea')",
                    MESSAGES("$GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W*6A"), 1,
                    "s: 48.1173\n");
    expect_decoding(*state, "(\"offset\" BIGINT METADATA) WITH (url = 'mock://a')", MESSAGES("?", "!"), 2,
                    "s: 1\ns: 2\n");
}

static void test_a_long_array_gives_every_element(void **state)
{
    rig *self = *state;
    braid_buffer text = {.memory = &self->memory};
    for (int i = 1; i <= 5000; i++)
        braid_buffer_print(&text, "%c{\"n\":%d}%s", i == 1 ? '[' : ',', i, i == 5000 ? "]" : "");
    far_publish(&far_a, braid_buffer_string(&text));
    far_publish(&far_a, "end");
    run(self, "CREATE STREAM s (n BIGINT) WITH (url = 'mock://a', replay = TRUE);"
              "CREATE QUERY q AS SELECT count(*), sum(n) FROM TUMBLE(s, _time, INTERVAL '1' DAY) GROUP BY window_end;"
              "CREATE TABLE t FROM q");
    eventually(figures_of(self, "s").state == BRAID_UNIT_ENDED);
    assert_string_equal(run(self, "SELECT * FROM t"), "5000,12502500\n");
    braid_buffer_fini(&text);
}

static void test_typed_rows_are_checked(void **state)
{
    rig *self = *state;
    far_publish(&far_a, "1one");
    far_publish(&far_a, "2\xFF");
    far_publish(&far_a, "3");
    run(self, "CREATE STREAM s (n BIGINT, t TEXT) WITH (url = 'rows://a'); CREATE QUERY bad AS SELECT detail FROM "
              "braid_rejects");
    listen_to(self, "bad");
    listen_to(self, "s");
    assert_string_equal(heard_after(self, "s", 3),
                        "s: 1,one\nbad: for the column \"t\", the connector gave a value that is not UTF-8\ns: 3,\n");
}

static void test_what_is_wrong_is_refused_at_its_place(void **state)
{
    static const struct {
        const char *statement, *place, *message, *hint;
    } cases[] = {
        {"STREAM s (n INT) WITH (url = 'mock://a', replai = true)", "replai", "a stream on mock:// has no option",
         "\"replay\""},
        {"STREAM s (n INT) WITH (url = 'mock://a', header = true)", "header", "has no option", "url, replay, secret"},
        {"STREAM s (n INT) WITH (url = 'rows://a', format = 'csv')", "format", "has no option", ""},
        {"STREAM s (n INT) WITH (path = 'a.csv', url = 'mock://a')", "path", "has no option", ""},
        {"STREAM s (n INT) WITH (url = 'mock://a', replay = 'maybe')", "'maybe", "is no value", "true|false"},
        {"STREAM s (n INT) WITH (url = 'none://user:pass@a')", "'none", "no connector for \"none://\"", ""},
        {"STREAM s (n INT) WITH (url = 'mock://${NOT_SET}')", "'mock", "no variable \"NOT_SET\"", ""},
        {"STREAM s (size INT METADATA) WITH (url = 'mock://a')", "size", "no METADATA \"size\"", "It has offset."},
        {"STREAM s (at TEXT METADATA FROM 'offset') WITH (url = 'mock://a')", "at TEXT", "is BIGINT, not TEXT", ""},
        {"STREAM s WITH (url = 'mock://a')", "s WITH", "has no columns", ""},
        {"TABLE t (n INT) WITH (url = 'mock://a')", "'mock", "a table cannot have a mock:// url", ""},
        {"TABLE t (n INT) WITH (url = 'rows://a', refresh = 'often')", "'often", "is no value", ""},
        {"SINK k FROM plain WITH (url = 'mock://a')", "k FROM", "has no topic", ""},
        {"SINK k FROM plain WITH (url = 'mock://a', topic = 'a/{sight}')", "'a/", "no column \"sight\"", ""},
        {"SINK k FROM plain WITH (url = 'mock://a', topic = 'a/{site')", "'a/", "has no closing", ""},
        {"SINK k FROM plain WITH (url = 'rows://a', overflow = 'spill')", "'spill", "no folder", "--dir"},
        {"SINK k FROM plain WITH (url = 'rows://a', spill_limit = '1')", "'1", "is no value", ""},
    };
    rig *self = *state;
    run(self, "CREATE STREAM plain (site TEXT)");
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const char *sql = must(braid_arena_print(&self->arena, "CREATE %s", cases[i].statement));
        assert_int_not_equal(
            braid_runtime_exec(self->runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &self->error),
            BRAID_OK);
        assert_contains(self->error.message, cases[i].message);
        assert_contains(self->error.hint, cases[i].hint);
        assert_string_equal(sql + self->error.offset, strstr(sql, cases[i].place));
    }
    run(self, "CREATE STREAM s (n INT) WITH (url = 'mock://a')");
    assert_contains(refusal(self, BRAID_ERR_INVALID, "INSERT INTO s VALUES (1)"), "gets them from its url");
}

static void test_the_environment_reaches_the_connector_and_is_never_shown(void **state)
{
    rig *self = *state;
    setenv("FAR_SECRET", "hunter2", true);
    run(self, "CREATE STREAM s (n INT) WITH (url = 'mock://${FAR_SECRET}', secret = 'my ${FAR_SECRET}'); CREATE QUERY "
              "q AS SELECT * FROM s");
    await_state(self, "s", BRAID_CONNECTION_RETRYING);
    assert_string_equal(figures_of(self, "s").connection.error, "\"my ${FAR_SECRET}\" is wrong");
    assert_string_equal(run(self, "SHOW STREAMS"), "s,retrying,0,mock://${FAR_SECRET}\n");
    assert_null(strstr(run(self, "SPARQL { SELECT * WHERE { ?s ?p ?o } }; SHOW HISTORY"), "hunter2"));
}

static void test_a_password_that_is_written_out_is_not_listed(void **state)
{
    static const char *const urls[][2] = {{"mock://ann:sesame@a", "mock://ann:***@a"},
                                          {"mock://sesame@a", "mock://***@a"},
                                          {"mock://ann:s@:/?x=''&sesame@a", "mock://ann:***@a"},
                                          {"mock://ann:${FAR_SECRET}@a", "mock://ann:${FAR_SECRET}@a"},
                                          {"mock://ann:${FAR_SECRET}sesame@a", "mock://ann:***@a"},
                                          {"mock://a:1?password=s@sesame&n=1", "mock://a:1?password=***&n=1"},
                                          {"${FAR_URL}&n=1&sslpassword=sesame", "${FAR_URL}&n=1&sslpassword=***"}};
    rig *self = *state;
    setenv("FAR_SECRET", "hunter2", true);
    setenv("FAR_URL", "mock://a?m=1", true);
    for (size_t i = 0; i < BRAID_COUNT(urls); i++) {
        run(self,
            "CREATE STREAM s (n INT) WITH (secret = 'it''s sesame', url = '%s');"
            "CREATE STREAM p (n INT); CREATE SINK k FROM p WITH (url = '%s', topic = 't')",
            urls[i][0], urls[i][0]);
        const char *ending = braid_arena_print(&self->arena, ",%s\n", urls[i][1]);
        assert_contains(run(self, "SHOW STREAMS"), ending);
        assert_contains(run(self, "SHOW SINKS"), ending);
        assert_contains(run(self, "SHOW HISTORY"),
                        braid_arena_print(&self->arena, "(secret = '***', url = '%s')", urls[i][1]));
        run(self, "DROP SINK k; DROP STREAM p; DROP STREAM s");
    }
    assert_null(strstr(run(self, "SHOW HISTORY"), "sesame"));
}

static void test_a_stream_is_connected_while_it_is_read_and_comes_back_by_itself(void **state)
{
    rig *self = *state;
    far_a.is_down = true;
    run(self, "CREATE STREAM s (n INT) WITH (url = 'mock://a')");
    assert_string_equal(run(self, "SHOW STREAMS"), "s,idle,0,mock://a\n");
    braid_outlet *outlet = listen_to(self, "s");
    await_state(self, "s", BRAID_CONNECTION_RETRYING);
    for (uint64_t round = 1; round <= 2; round++) {
        far_a.is_down = false;
        eventually(figures_of(self, "s").connection.connections >= round); // A broken one is UP a moment longer.
        await_state(self, "s", BRAID_CONNECTION_UP);
        far_publish(&far_a, "{\"n\":7}");
        assert_string_equal(heard_after(self, "s", round), "s: 7\n");
        assert_int_equal(figures_of(self, "s").connection.connections, round);
        far_a.is_down = round == 1;
        eventually(far_a.readers == round - 1);
    }
    assert_int_equal(far_a.farewells, 0);
    assert_int_equal(braid_outlet_close(self->runtime, outlet), BRAID_OK);
    await_state(self, "s", BRAID_CONNECTION_IDLE);
    assert_int_equal(far_a.farewells, 1);
}

static void test_the_old_choice_is_read_until_the_new_has_connected(void **state)
{
    rig *self = *state;
    run(self, "CREATE STREAM a (n INT) WITH (url = 'mock://a'); CREATE STREAM b (n INT) WITH (url = 'mock://b');"
              "CREATE STREAM wish (name TEXT);"
              "CREATE QUERY q AS SELECT _source, n FROM ?s (n INT) METADATA {"
              "  SELECT ?s WHERE { VALUES (?name) { SELECT name FROM wish } ?s braid:name ?name } }");
    listen_to(self, "q");
    assert_contains(run(self, "SHOW STREAMS"), "a,idle,0,mock://a\nb,idle,");
    far_b.is_down = true;
    gateway_push(&(gateway){.engine = self}, "wish", (braid_value[]){braid_string("a")});
    await_state(self, "a", BRAID_CONNECTION_UP);
    run(self, "INSERT INTO wish VALUES ('b')");
    await_state(self, "b", BRAID_CONNECTION_RETRYING);
    far_publish(&far_a, "{\"n\":1}");
    assert_string_equal(heard_after(self, "a", 1), "q: a,1\n");
    far_b.is_down = false;
    await_state(self, "b", BRAID_CONNECTION_UP);
    await_state(self, "a", BRAID_CONNECTION_IDLE);
    assert_int_equal(far_a.readers, 0);
    far_publish(&far_b, "{\"n\":2}");
    assert_string_equal(heard_after(self, "b", 1), "q: b,2\n");
}

static void test_a_table_is_loaded_at_once_and_follows_its_source(void **state)
{
    rig *self = *state;
    far_publish(&far_a, "1one");
    far_publish(&far_a, "2two");
    assert_string_equal(run(self,
                            "CREATE TABLE t (n INT PRIMARY KEY, t TEXT) WITH (url = 'rows://a', refresh = '5ms');"
                            "CREATE TABLE keyless (n INT, t TEXT) WITH (url = 'rows://a', refresh = '5ms');"
                            "CREATE TABLE once (n INT, t TEXT) WITH (url = 'rows://a'); SELECT * FROM t ORDER BY n"),
                        "1,one\n2,two\n");
    far_forget(&far_a);
    far_publish(&far_a, "2deux");
    far_publish(&far_a, "3trois");
    eventually(!strcmp(run(self, "SELECT * FROM t ORDER BY n"), "2,deux\n3,trois\n"));
    eventually(!strcmp(run(self, "SELECT * FROM keyless ORDER BY n"), "2,deux\n3,trois\n"));
    assert_string_equal(run(self, "SELECT * FROM once ORDER BY n"), "1,one\n2,two\n");
    assert_contains(refusal(self, BRAID_ERR_INVALID, "CREATE TABLE no (n INT) WITH (url = 'rows://a', secret = 'x')"),
                    "is wrong");
}

static void test_streams_wait_for_a_table_that_is_out_of_reach(void **state)
{
    rig *self = *state;
    far_b.is_down = true;
    far_publish(&far_a, "{\"n\":1}");
    far_publish(&far_b, "1one");
    run(self, "CREATE TABLE t (n INT PRIMARY KEY, t TEXT) WITH (url = 'rows://b');"
              "CREATE STREAM s (n INT) WITH (url = 'mock://a', replay = true); CREATE QUERY q AS SELECT t.t FROM s "
              "JOIN t ON t.n = s.n");
    listen_to(self, "q");
    far_b.is_down = false;
    assert_string_equal(heard_after(self, "s", 1), "q: one\n");
    (void)figures_of(self, "q");
    self->steady_us += 10 * BRAID_SECOND_US;
    run(self, "INSERT INTO t VALUES (2, 'two')");
    assert_int_equal(figures_of(self, "q").waits_for, BRAID_WAITS_FOR_MORE_INPUT);
}

static void test_a_position_and_an_identity_outlast_a_crash(BRAID_UNUSED void **state)
{
    gateway home = {0};
    char identity[sizeof far_a.identity];
    far_reset();
    gateway_open(&home, "position");
    plug_in(home.engine);
    far_publish(&far_a, "{\"n\":1}");
    run(home.engine, "CREATE STREAM s (n INT) WITH (url = 'mock://a', replay = true); CREATE TABLE t FROM s;"
                     "CREATE STREAM plain (n INT) WITH (url = 'mock://b')");
    heard_after(home.engine, "s", 1);
    run(home.engine, "CHECKPOINT");
    far_publish(&far_a, "[{\"n\":2},{\"n\":3}]");
    heard_after(home.engine, "s", 3);
    memcpy(identity, far_a.identity, sizeof identity);
    gateway_crash(&home);
    plug_in(home.engine);
    far_publish(&far_a, "{\"n\":4}");
    eventually(strchr(run(home.engine, "SELECT * FROM t"), '4'));
    assert_string_equal(run(home.engine, "SELECT * FROM t ORDER BY n"), "1\n2\n3\n4\n");
    assert_int_equal(strlen(identity), 16);
    assert_string_equal(far_a.identity, identity);
    assert_int_equal(far_a.farewells, 0);
    const char *told = gateway_told(&home);
    assert_contains(told, "\"plain\" has a gap");
    assert_null(strstr(told, "\"s\""));
    gateway_close(&home);
}

static void start_edited(gateway *home, const char *stream)
{
    plug_in(home->engine);
    const char *script = braid_arena_print(&home->engine->arena,
                                           "CREATE STREAM s %s; CREATE QUERY q AS SELECT sum(n) AS total FROM s "
                                           "EMIT CHANGES; CREATE TABLE t FROM q",
                                           stream);
    assert_ok(gateway_start_up(home, script), home->engine->error);
}

static const char *totals_at(gateway *home, const char *awaited)
{
    eventually(strstr(run(home->engine, "SELECT * FROM t"), awaited));
    return run(home->engine, "SELECT * FROM t ORDER BY total");
}

static void test_an_edited_stream_goes_on_unless_its_source_is_another(BRAID_UNUSED void **state)
{
    gateway home = {0};
    char identity[sizeof far_a.identity];
    far_reset();
    gateway_open(&home, "edited");
    far_publish(&far_a, "{\"n\":1}");
    start_edited(&home, "(n INT) WITH (url = 'mock://a', replay = true)");
    assert_string_equal(totals_at(&home, "1"), "1\n");
    memcpy(identity, far_a.identity, sizeof identity);

    gateway_restart(&home);
    far_publish(&far_a, "{\"n\":2}");
    start_edited(&home, "(n INT, more TEXT) WITH (replay = true, format = 'json', url = 'mock://a')");
    assert_string_equal(totals_at(&home, "3"), "1\n3\n");
    assert_string_equal(far_a.identity, identity);
    assert_null(strstr(gateway_told(&home), "was reset"));

    gateway_restart(&home);
    far_publish(&far_b, "{\"n\":50}");
    start_edited(&home, "(n INT) WITH (url = 'mock://b', replay = true)");
    assert_contains(totals_at(&home, "5"), "50\n");
    const char *told = gateway_told(&home);
    assert_contains(told, "state of \"s\" was reset, since its path, url or connector's options changed\n");
    assert_contains(told, "state of \"q\" was reset, since a stream that it reads starts afresh\n");
    assert_contains(told, "state of \"t\" was reset");
    gateway_close(&home);
}

static void test_an_edited_table_is_loaded_again(BRAID_UNUSED void **state)
{
    static const char *const scripts[] = {
        "CREATE TABLE t (n INT PRIMARY KEY, t TEXT) WITH (url = 'rows://a')",
        "CREATE TABLE t (n INT PRIMARY KEY, t TEXT) WITH (url = 'rows://a', refresh = '1 hour')"};
    gateway home = {0};
    far_reset();
    gateway_open(&home, "table");
    for (size_t i = 0; i < BRAID_COUNT(scripts); i++) {
        far_forget(&far_a);
        far_publish(&far_a, i ? "2two" : "1one");
        plug_in(home.engine);
        assert_ok(gateway_start_up(&home, scripts[i]), home.engine->error);
        assert_string_equal(run(home.engine, "SELECT * FROM t"), i ? "2,two\n" : "1,one\n");
        gateway_restart(&home);
    }
    plug_in(home.engine);
    gateway_close(&home);
}

#define source_test(test) cmocka_unit_test_setup_teardown(test, set_up, rig_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        source_test(test_a_json_message_is_a_row_or_an_array_of_rows_or_one_reject),
        source_test(test_messages_can_be_csv_raw_nmea_or_unread),
        source_test(test_a_long_array_gives_every_element),
        source_test(test_typed_rows_are_checked),
        source_test(test_what_is_wrong_is_refused_at_its_place),
        source_test(test_the_environment_reaches_the_connector_and_is_never_shown),
        source_test(test_a_password_that_is_written_out_is_not_listed),
        source_test(test_a_stream_is_connected_while_it_is_read_and_comes_back_by_itself),
        source_test(test_the_old_choice_is_read_until_the_new_has_connected),
        source_test(test_a_table_is_loaded_at_once_and_follows_its_source),
        source_test(test_streams_wait_for_a_table_that_is_out_of_reach),
        cmocka_unit_test(test_a_position_and_an_identity_outlast_a_crash),
        cmocka_unit_test(test_an_edited_stream_goes_on_unless_its_source_is_another),
        cmocka_unit_test(test_an_edited_table_is_loaded_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
