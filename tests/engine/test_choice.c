// Sources chosen by data: columns, time, streams that come and go or do not fit, the graph, and refusals.
#include "rig.h"

#define NS "PREFIX : <urn:x:> "
#define NEAREST                                                                                  \
    "METADATA { " NS "SELECT ?camera WHERE { VALUES (?at) { SELECT x FROM gps } ?camera :x ?x }" \
    " ORDER BY ABS(?x - ?at) LIMIT 1 }"
#define IN_SIGHT     \
    "METADATA { " NS \
    "SELECT ?camera WHERE { VALUES (?at) { SELECT x FROM gps } ?camera :x ?x FILTER (ABS(?x - ?at) < 8) } }"
#define ALL "METADATA { " NS "SELECT ?camera WHERE { ?camera :x ?x } }"
#define CAMERA "(ts TIMESTAMP, frame BIGINT, WATERMARK FOR ts AS ts)"
#define AT(second) "'2023-12-31T23:00:" #second "Z'"
#define WINDOWS                                                                                                      \
    "SELECT extract(second FROM window_end)::BIGINT, count(*) FROM TUMBLE(?camera, ts, INTERVAL '10' SECOND) GROUP " \
    "BY window_end "

static const char street[] = "CREATE STREAM gps (ts TIMESTAMP, x DOUBLE, WATERMARK FOR ts AS ts);"
                             "CREATE STREAM a " CAMERA "; CREATE STREAM b " CAMERA ";"
                             "SPARQL { " NS "INSERT DATA { stream:a :x 0 . stream:b :x 10 } };";

static void follow(rig *self, const char *select)
{
    assert_string_equal(run(self, "%s CREATE QUERY q AS %s", street, select), "");
    listen_to(self, "q");
}

static const char *tell(rig *self, const char *update)
{
    return run(self, "SPARQL { " NS "%s }", update);
}

static void walk_to(rig *self, int second, int x)
{
    run(self, "INSERT INTO gps VALUES ('2023-12-31T23:00:%02dZ', %d)", second, x);
}

static void film(rig *self, const char *camera, int second)
{
    run(self, "INSERT INTO %s (ts, frame) VALUES ('2023-12-31T23:00:%02dZ', %d)", camera, second, second);
}

// ---- Columns

static void test_star_gives_the_shared_columns_and_hides_the_source(void **state)
{
    rig *self = *state;
    run(self, "CREATE STREAM a (v BIGINT, own TEXT, k TEXT); CREATE STREAM b (K TEXT, v DOUBLE);"
              "SPARQL { " NS "INSERT DATA { stream:a :x 0 . stream:b :x 1 } };"
              "CREATE QUERY q AS SELECT *, camera._source, _row FROM ?camera " ALL);
    listen_to(self, "q");
    run(self, "INSERT INTO a VALUES (3, 'mine', 'p'), (NULL, '', 'q'); INSERT INTO b VALUES ('r', 0.5)");
    assert_string_equal(heard(self), "q: 3.0,p,a,1\nq: ,q,a,2\nq: 0.5,r,b,1\n");
}

static void test_a_stream_is_read_once_for_each_set_of_columns(void **state)
{
    rig *self = *state;
    run(self, "CREATE STREAM a (left_eye TEXT, right_eye TEXT); CREATE STREAM b (v TEXT);"
              "SPARQL { " NS "INSERT DATA { stream:a :x 0, 1 ; :eye 'left_eye', 'RIGHT_EYE' . stream:b :x 2 } };"
              "CREATE QUERY q AS SELECT _source, ?eye FROM ?camera METADATA { " NS
              "SELECT ?camera ?eye ?x { ?camera :x ?x OPTIONAL { ?camera :eye ?eye } } ORDER BY LCASE(?eye) }");
    assert_contains(run(self, "DESCRIBE q"), "\neye,TEXT");
    listen_to(self, "q");
    run(self, "INSERT INTO a VALUES ('l1', 'r1'), ('l2', 'r2'); INSERT INTO b VALUES ('unread')");
    assert_string_equal(heard(self), "q: a,l1\nq: a,r1\nq: a,l2\nq: a,r2\nq: b,\n");
}

static void test_a_map_is_passed_over(void **state)
{
    run(*state, "CREATE MAP m WITH (path = '" BRAID_SOURCE_DIR "/tests/samples/map-1.map')");
    assert_contains(refusal(*state, BRAID_ERR_INVALID,
                            "CREATE QUERY q AS SELECT * FROM ?s METADATA { SELECT ?s { ?s braid:name 'm' } }"),
                    "is passed over, since it is not the IRI of a stream or a query");
}

static void test_columns_that_a_pattern_matches_by_name_are_not_reported(void **state)
{
    rig *self = *state;
    run(self, "CREATE STREAM wanted (frame BIGINT)");
    assert_string_equal(run(self, "CREATE QUERY q AS SELECT frame FROM ?s METADATA { SELECT ?s { VALUES ?n { 'wanted' "
                                  "'frame' } ?s braid:name ?n } }"),
                        "");
    listen_to(self, "q");
    run(self, "INSERT INTO wanted VALUES (7)");
    assert_string_equal(heard(self), "q: 7\n");
}

static void test_a_stream_that_does_not_fit_is_passed_over_and_reported_once(void **state)
{
    rig *self = *state;
    follow(self, "SELECT _source, frame FROM ?camera " NEAREST);
    run(self, "CREATE STREAM wrong (frame TEXT); CREATE STREAM lacking (v BIGINT); CREATE STREAM bare (frame BIGINT)");
    const char *said = tell(self, "INSERT DATA { stream:wrong :x 20 . stream:lacking :x 30 . stream:bare :x 40 ."
                                  " stream:unmade :x 50 . :bench :x 60 }");
    assert_contains(
        said, "! in \"q\", the stream \"wrong\" is passed over, since its column \"frame\" is TEXT, not BIGINT\n");
    assert_contains(said, "the stream \"lacking\" is passed over, since it has no column \"frame\"\n");
    assert_contains(said, "stream:unmade is passed over, since it does not exist\n");
    assert_contains(said, "<urn:x:bench> is passed over, since it is not the IRI of a stream or a query\n");
    assert_null(strstr(said, "bare"));
    assert_string_equal(tell(self, "INSERT DATA { :other :thing 1 }"), "");
    assert_string_equal(run(self, "INSERT INTO gps VALUES (" AT(01) ", 20); INSERT INTO wrong VALUES ('no');"
                                                                    "INSERT INTO gps VALUES (" AT(
                                                                        02) ", 40); INSERT INTO bare VALUES (7)"),
                        "");
    assert_string_equal(heard(self), "q: bare,7\n");
}

static void test_a_window_passes_over_a_live_stream_with_no_watermark(void **state)
{
    rig *self = *state;
    follow(self, WINDOWS ALL);
    run(self, "CREATE STREAM c (ts TIMESTAMP, frame BIGINT)");
    assert_contains(tell(self, "INSERT DATA { stream:c :x 5 }"), "it is live and has no WATERMARK FOR ts");
    film(self, "c", 1), film(self, "a", 2), film(self, "a", 10), film(self, "b", 10);
    assert_string_equal(heard(self), "q: 10,1\n");
}

static void test_declared_columns_let_a_query_come_before_its_streams(void **state)
{
    rig *self = *state;
    run(self, "CREATE QUERY q AS SELECT _source, sum(?v) FROM ?s (?v DOUBLE) GROUP BY _source EMIT CHANGES "
              "METADATA { " NS "SELECT ?s ?v { ?s :value ?v } }");
    listen_to(self, "q");
    tell(self, "INSERT DATA { stream:a :value 'n' }");
    run(self, "CREATE STREAM a (n BIGINT); INSERT INTO a VALUES (1); DROP STREAM a;"
              "CREATE STREAM a (other TEXT, n DOUBLE); INSERT INTO a VALUES ('', 0.5);"
              "CREATE OR REPLACE STREAM a (n BIGINT); INSERT INTO a VALUES (2)");
    assert_string_equal(heard(self), "q: a,1.0\nq: a,1.5\nq: a,3.5\n");
}

static void test_two_scans_with_one_metadata_both_take_up_a_new_stream(void **state)
{
    rig *self = *state;
    run(self, "CREATE QUERY q AS SELECT l.n, r.n FROM ?l (n BIGINT) [ROWS 1] JOIN ?r (n BIGINT) [ROWS 1] ON true "
              "METADATA { " NS "SELECT ?l ?r { ?l :feeds ?r } }");
    listen_to(self, "q");
    run(self, "CREATE STREAM a (n BIGINT); CREATE STREAM b (n BIGINT); CREATE STREAM c (n BIGINT)");
    tell(self, "INSERT DATA { stream:a :feeds stream:b }");
    run(self, "INSERT INTO a VALUES (1); INSERT INTO b VALUES (2); INSERT INTO c VALUES (3)");
    tell(self, "INSERT DATA { stream:a :feeds stream:c }");
    run(self, "INSERT INTO c VALUES (4)");
    assert_string_equal(heard(self), "q: 1,2\nq: 1,4\n");
}

// ---- VALUES

static void test_several_blocks_each_hold_their_latest_row(void **state)
{
    rig *self = *state;
    run(self,
        "%s CREATE TABLE lens (k BIGINT PRIMARY KEY, reach DOUBLE);"
        "CREATE QUERY q AS SELECT _source, frame FROM ?camera METADATA { " NS "SELECT ?camera {"
        " VALUES (?at) { SELECT x * 2 FROM gps WHERE x >= 0 } VALUES (?reach) { SELECT reach FROM lens }"
        " VALUES (?one) { SELECT 1 } ?camera :x ?x FILTER (ABS(?x - ?at) <= ?reach * ?one) } }",
        street);
    listen_to(self, "q");
    walk_to(self, 1, 1), film(self, "a", 2);
    run(self, "INSERT INTO lens VALUES (1, 3)");
    walk_to(self, 3, -50), film(self, "a", 4), film(self, "b", 4);
    run(self, "INSERT INTO lens VALUES (1, 8)");
    film(self, "a", 5), film(self, "b", 5);
    run(self, "DELETE FROM lens");
    film(self, "a", 6);
    assert_string_equal(heard(self), "q: a,4\nq: a,5\nq: b,5\n");
}

static void test_values_can_name_any_stream(void **state)
{
    rig *self = *state;
    run(self,
        "%s CREATE STREAM remote (name TEXT); CREATE QUERY q AS SELECT _source, frame FROM ?s (frame BIGINT) "
        "METADATA { SELECT ?s { VALUES (?name) { SELECT name FROM remote }"
        " BIND (IRI(CONCAT('urn:braid:stream:', ?name)) AS ?s) } }",
        street);
    listen_to(self, "q");
    run(self, "INSERT INTO remote VALUES ('b')");
    film(self, "a", 1), film(self, "b", 2);
    assert_string_equal(run(self, "INSERT INTO remote VALUES ('gps')"),
                        "! in \"q\", stream:gps is passed over, since it does not exist or does not fit\n");
    film(self, "b", 3);
    assert_string_equal(heard(self), "q: b,2\n");
}

static void test_a_row_that_changes_the_choice_is_judged_by_the_old_one(void **state)
{
    rig *self = *state;
    follow(self, "SELECT frame FROM ?camera METADATA { " NS
                 "SELECT ?camera { VALUES (?last) { SELECT frame FROM a } ?camera :x 0 FILTER (?last > 0) } }");
    run(self, "INSERT INTO a VALUES (" AT(01) ", 1), (" AT(01) ", -2), (" AT(01) ", 3), (" AT(01) ", 4)");
    assert_string_equal(heard(self), "q: -2\nq: 4\n");
}

// ---- Time

static void test_a_silent_stream_that_is_not_chosen_holds_no_window_open(void **state)
{
    rig *self = *state;
    follow(self, WINDOWS NEAREST);
    walk_to(self, 0, 1), film(self, "a", 1), film(self, "a", 12);
    assert_string_equal(heard(self), "q: 10,1\n");
    walk_to(self, 13, 9), film(self, "a", 25), film(self, "b", 14);
    assert_string_equal(heard(self), "");
    film(self, "b", 20);
    assert_string_equal(heard(self), "q: 20,2\n");
}

static void test_the_watermark_does_not_step_back_to_a_stream_that_is_behind(void **state)
{
    rig *self = *state;
    follow(self, WINDOWS NEAREST);
    run(self, "CREATE QUERY late AS SELECT source, reason FROM braid_rejects");
    listen_to(self, "late");
    walk_to(self, 0, 1), film(self, "a", 1), film(self, "a", 15);
    walk_to(self, 1, 9), film(self, "b", 2), film(self, "b", 11), film(self, "b", 20);
    assert_string_equal(heard(self), "q: 10,1\nlate: b,late\nq: 20,2\n");
}

static void test_no_row_is_made_late_for_a_query_that_does_not_go_by_time(void **state)
{
    rig *self = *state;
    follow(self, "SELECT sum(frame) FROM ?camera EMIT CHANGES " NEAREST);
    walk_to(self, 0, 1), film(self, "a", 15), tell(self, "INSERT DATA { :other :thing 1 }");
    walk_to(self, 1, 9), film(self, "b", 2);
    assert_string_equal(heard(self), "q: 15\nq: 17\n");
}

static void test_a_window_in_a_reader_gets_the_watermark(void **state)
{
    rig *self = *state;
    run(self,
        "%s CREATE QUERY seen AS SELECT ts FROM ?camera " NEAREST "; CREATE QUERY q AS SELECT count(*)"
        " FROM TUMBLE(seen, ts, INTERVAL '10' SECOND) GROUP BY window_end",
        street);
    listen_to(self, "q");
    walk_to(self, 0, 3), film(self, "a", 1);
    run(self, "CREATE STREAM c " CAMERA "; SPARQL { " NS "INSERT DATA { stream:c :x 4 } }");
    film(self, "c", 2), film(self, "c", 10);
    assert_string_equal(heard(self), "q: 2\n");
}

static void test_time_passes_while_nothing_is_chosen(void **state)
{
    rig *self = *state;
    follow(self, WINDOWS IN_SIGHT);
    walk_to(self, 0, 0), film(self, "a", 1), walk_to(self, 2, 100), walk_to(self, 11, 100);
    assert_string_equal(heard(self), "");
    film(self, "b", 12), walk_to(self, 12, 100);
    assert_string_equal(heard(self), "q: 10,1\n");
}

static void test_open_windows_outlast_cameras_that_come_and_go(void **state)
{
    rig *self = *state;
    follow(self, WINDOWS NEAREST);
    walk_to(self, 0, 3), film(self, "a", 1);
    assert_string_equal(run(self, "CREATE STREAM c " CAMERA "; SPARQL { " NS "INSERT DATA { stream:c :x 4 } }"), "");
    film(self, "a", 2), film(self, "c", 3);
    assert_string_equal(run(self, "SPARQL { " NS "DELETE WHERE { stream:c :x ?x } }; DROP STREAM c"), "");
    film(self, "a", 4), film(self, "a", 10);
    assert_string_equal(heard(self), "q: 10,3\n");
}

static void test_it_is_an_input_of_joins_over_and_subqueries(void **state)
{
    rig *self = *state;
    follow(self, "SELECT c._source, frame, g.x FROM ?camera c JOIN gps g"
                 " ON g.ts BETWEEN c.ts - INTERVAL '1' SECOND AND c.ts " NEAREST);
    run(self, "CREATE QUERY r AS SELECT total FROM (SELECT sum(frame) OVER (ORDER BY ts ROWS 1 PRECEDING) AS total"
              " FROM ?camera " NEAREST ") WHERE total > 2");
    listen_to(self, "r");
    walk_to(self, 1, 1), film(self, "a", 2), film(self, "b", 2), walk_to(self, 4, 9), film(self, "b", 5);
    assert_string_equal(heard(self), "q: a,2,1.0\nq: b,5,9.0\nr: 7\n");
}

static void test_a_query_can_be_chosen_unless_it_makes_a_cycle(void **state)
{
    rig *self = *state;
    follow(self, "SELECT _source, frame FROM ?camera " ALL);
    run(self, "CREATE QUERY doubled AS SELECT frame * 2 AS frame FROM a; CREATE QUERY reader AS SELECT frame FROM q");
    assert_string_equal(tell(self, "INSERT DATA { query:doubled :x 1 . query:reader :x 2 }"),
                        "! in \"q\", query:reader is passed over, since the query would read its own rows\n");
    film(self, "a", 1);
    run(self, "CREATE OR REPLACE QUERY doubled AS SELECT ts, frame * 3 AS frame FROM a");
    film(self, "a", 2);
    run(self, "DROP QUERY doubled");
    film(self, "a", 3);
    assert_string_equal(heard(self), "q: a,1\nq: doubled,2\nq: a,2\nq: doubled,6\nq: a,3\n");
}

static void test_a_script_ends_it_even_with_no_candidate(BRAID_UNUSED void **state)
{
    rig *self = rig_open((braid_runtime_options){.mode = BRAID_SCRIPTED});
    run(self, "SELECT count(*) FROM ?camera (frame BIGINT) " ALL);
    assert_ok(braid_runtime_run(self->runtime, NULL, NULL, &self->error), self->error);
    assert_string_equal(run(self, ";"), "0\n");
    rig_close(self);
}

static void test_each_select_reads_the_chosen_files_from_their_start(void **state)
{
    rig *self = *state;
    run(self, "CREATE STREAM f WITH (path = '%s'); SPARQL { " NS "INSERT DATA { stream:f :x 0 } }",
        file_of("frames.csv", "frame\n1\n2\n"));
    for (int i = 0; i < 2; i++)
        assert_string_equal(run(self, "SELECT _source, sum(frame) FROM ?camera GROUP BY _source " ALL), "f,3\n");
}

// ---- The graph

static const char *shown_sources(rig *self)
{
    return run(self, "SPARQL { SELECT ?name { ?scan a braid:Scan ; braid:metadata [] ; braid:source/braid:name ?name }"
                     " ORDER BY ?name }");
}

static void test_readers_see_the_present_choice_and_the_history_does_not(void **state)
{
    rig *self = *state;
    follow(self, "SELECT frame FROM ?camera " IN_SIGHT);
    const char *history = run(self, "SHOW HISTORY");
    assert_string_equal(shown_sources(self), "");
    walk_to(self, 1, 5);
    assert_string_equal(shown_sources(self), "a\nb\n");
    walk_to(self, 2, 9);
    assert_string_equal(shown_sources(self), "b\n");
    assert_contains(run(self, "EXPLAIN q"), "reads b now");
    assert_string_equal(run(self, "SHOW HISTORY"), history);
}

static void test_the_metadata_can_be_rewritten_and_keeps_the_position(void **state)
{
    rig *self = *state;
    follow(self, WINDOWS IN_SIGHT);
    walk_to(self, 0, 1), film(self, "a", 1), film(self, "b", 1);
    assert_string_equal(tell(self, "DELETE { ?s braid:metadata ?old } INSERT { ?s braid:metadata ?new }"
                                   " WHERE { ?s braid:metadata ?old BIND (REPLACE(?old, '< 8', '> 8') AS ?new) }"),
                        "");
    film(self, "a", 2), film(self, "b", 2), film(self, "b", 3), film(self, "b", 10);
    assert_string_equal(heard(self), "q: 10,3\n");
}

static void test_edits_that_would_break_the_scan_are_refused(void **state)
{
    static const char *const cases[][3] = {
        {"braid:metadata", "'SELECT'", "its braid:metadata"},
        {"braid:metadata", "'SELECT ?camera {}'", "0 VALUES blocks that SQL feeds, and it has 1 braid:values"},
        {"braid:metadata", "'SELECT ?camera { VALUES (?a) { SELECT x FROM gps } }'", "holds SQL"},
        {"braid:variable", "'lens'", "does not give ?lens"},
        {"braid:time", "'frame'", "is not one TIMESTAMP column"},
        {"braid:source", "stream:a", "takes no such property"},
    };
    rig *self = *state;
    follow(self, "SELECT frame FROM ?camera " NEAREST);
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const char *text = braid_arena_print(&self->arena,
                                             "SPARQL { DELETE { ?s %s ?old } INSERT { ?s %s %s } WHERE"
                                             " { ?s braid:variable [] OPTIONAL { ?s %s ?old } } }",
                                             cases[i][0], cases[i][0], cases[i][1], cases[i][0]);
        assert_contains(refusal(self, i ? BRAID_ERR_INVALID : BRAID_ERR_SYNTAX, "%s", text), cases[i][2]);
    }
    walk_to(self, 0, 1), film(self, "a", 1);
    assert_string_equal(heard(self), "q: 1\n");
}

// ---- Refusals

static void test_refusals_name_the_place_and_the_cause(void **state)
{
    static const struct {
        braid_status status;
        const char *select, *message, *place;
    } cases[] = {
        {BRAID_ERR_INVALID, "SELECT 1 FROM ?camera", "nothing says which stream ?camera stands for", "?camera"},
        {BRAID_ERR_SYNTAX, "SELECT 1 FROM a " ALL, "has no ?variable in FROM", "METADATA"},
        {BRAID_ERR_INVALID, "SELECT 1 FROM ?lens " ALL, "does not give ?lens", " PREFIX"},
        {BRAID_ERR_INVALID, "SELECT 1 FROM ?c METADATA {ASK {}}", "takes a SPARQL SELECT", "ASK"},
        {BRAID_ERR_NOT_FOUND, "SELECT fram FROM ?camera " ALL, "no column \"fram\"", "fram"},
        {BRAID_ERR_NOT_FOUND, "SELECT ?video FROM ?camera " ALL, "no column \"?video\"", "?video"},
        {BRAID_ERR_INVALID, "SELECT ?camera FROM ?camera " ALL, "stands for the stream", "?camera"},
        {BRAID_ERR_INVALID, "SELECT 1 FROM ?c METADATA { SELECT ?c { ?c a 1 } }", "could pick no stream", "?c"},
        {BRAID_ERR_INVALID, "SELECT ?v FROM ?c (n INT) METADATA { SELECT * { ?c a 1, ?v } }", "type of ?v", "?v"},
        {BRAID_ERR_NOT_FOUND, "SELECT 1 FROM ?c METADATA { SELECT ?c {\n VALUES (?c) { SELECT why FROM gps } } }",
         "no column \"why\"", "why"},
        {BRAID_ERR_INVALID, "SELECT 1 FROM ?c METADATA { SELECT ?c { VALUES (?c) {SELECT * FROM gps} } }",
         "VALUES has 1 variable, and its SQL gives 2 columns", "SELECT *"},
    };
    rig *self = *state;
    run(self, "%s", street);
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const char *text = braid_arena_print(&self->arena, "CREATE QUERY q AS %s", cases[i].select);
        assert_contains(refusal(self, cases[i].status, "%s", text), cases[i].message);
        assert_int_equal(self->error.offset, strstr(text, cases[i].place) - text);
        assert_true(self->error.hint[0]);
    }
}

static void test_a_stream_that_values_reads_cannot_be_dropped(void **state)
{
    rig *self = *state;
    follow(self, "SELECT frame FROM ?camera METADATA { " NS
                 "SELECT ?camera { VALUES (?f) { SELECT frame FROM a } ?camera :x [] } }");
    assert_contains(refusal(self, BRAID_ERR_INVALID, "DROP STREAM a"), "is read by the query \"q\"");
    assert_contains(run(self, "DROP STREAM b"), "stream:b is passed over, since it does not exist");
}

// ---- Memory

static braid_status follow_a_walker(braid_memory *memory, BRAID_UNUSED void *user)
{
    static const char text[] =
        "CREATE STREAM gps (x DOUBLE, note TEXT); CREATE STREAM a (n BIGINT);"
        "SPARQL { " NS "INSERT DATA { stream:a :x 0 ; :v 'n' . stream:b :x 9 ; :v 'm' } };"
        "CREATE QUERY q AS SELECT _source, ?v FROM ?c METADATA { " NS
        "SELECT ?c ?v { VALUES (?at ?note) { SELECT * FROM gps } ?c :x ?at ; :v ?v } };"
        "INSERT INTO gps VALUES (0, 'here'); CREATE STREAM b (m BIGINT); INSERT INTO a VALUES (1);"
        "SPARQL { ASK { ?s braid:source stream:a } }; DROP STREAM a";
    braid_runtime *runtime;
    braid_error error;
    BRAID_TRY(braid_runtime_new(&(braid_runtime_options){.allocator = memory->allocator, .scheduler.cores = 1},
                                &runtime, &error));
    braid_status status = braid_runtime_exec(runtime, &(braid_script){.text = text, .length = strlen(text)}, &error);
    if (status == BRAID_OK)
        status = braid_runtime_flush(runtime, &error);
    braid_runtime_free(runtime);
    return status;
}

static void test_each_allocation_may_fail(BRAID_UNUSED void **state)
{
    fail_each_allocation(follow_a_walker, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_star_gives_the_shared_columns_and_hides_the_source),
        rig_test(test_a_stream_is_read_once_for_each_set_of_columns),
        rig_test(test_a_map_is_passed_over),
        rig_test(test_columns_that_a_pattern_matches_by_name_are_not_reported),
        rig_test(test_a_stream_that_does_not_fit_is_passed_over_and_reported_once),
        rig_test(test_a_window_passes_over_a_live_stream_with_no_watermark),
        rig_test(test_declared_columns_let_a_query_come_before_its_streams),
        rig_test(test_two_scans_with_one_metadata_both_take_up_a_new_stream),
        rig_test(test_several_blocks_each_hold_their_latest_row),
        rig_test(test_values_can_name_any_stream),
        rig_test(test_a_row_that_changes_the_choice_is_judged_by_the_old_one),
        rig_test(test_a_silent_stream_that_is_not_chosen_holds_no_window_open),
        rig_test(test_the_watermark_does_not_step_back_to_a_stream_that_is_behind),
        rig_test(test_no_row_is_made_late_for_a_query_that_does_not_go_by_time),
        rig_test(test_a_window_in_a_reader_gets_the_watermark),
        rig_test(test_time_passes_while_nothing_is_chosen),
        rig_test(test_open_windows_outlast_cameras_that_come_and_go),
        rig_test(test_it_is_an_input_of_joins_over_and_subqueries),
        rig_test(test_a_query_can_be_chosen_unless_it_makes_a_cycle),
        cmocka_unit_test(test_a_script_ends_it_even_with_no_candidate),
        rig_test(test_each_select_reads_the_chosen_files_from_their_start),
        rig_test(test_readers_see_the_present_choice_and_the_history_does_not),
        rig_test(test_the_metadata_can_be_rewritten_and_keeps_the_position),
        rig_test(test_edits_that_would_break_the_scan_are_refused),
        rig_test(test_refusals_name_the_place_and_the_cause),
        rig_test(test_a_stream_that_values_reads_cannot_be_dropped),
        cmocka_unit_test(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
