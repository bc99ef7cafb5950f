// Rewriting running queries through their triples, and what is refused.
#include "rig.h"

#define STREAM(name) \
    "CREATE STREAM " name " (n BIGINT, k BIGINT, ts AS to_timestamp(1704067200 + n), WATERMARK FOR ts AS ts);"
#define SET(class, query, property, value)                                                       \
    "SPARQL { DELETE { ?x braid:" property " ?old } INSERT { ?x braid:" property " " value " } " \
    "WHERE { ?x a braid:" class " ; braid:query query:" query " ; braid:" property " ?old } };"
#define SUMS \
    "CREATE QUERY w AS SELECT sum(k) AS total FROM TUMBLE(s, ts, INTERVAL '10s') WHERE k > 0 GROUP BY window_end;"
#define Q(node) "<urn:braid:query:q/" node "> "
#define HAND_MADE(name, source)                                                        \
    "query:" name " a braid:Query ; braid:name '" name "' ; braid:root [ "             \
    "a braid:Project ; braid:query query:" name " ; "                                  \
    "braid:column [ braid:position 1 ; braid:name 'k' ; braid:expression 'k + 1' ] ; " \
    "braid:input [ a braid:Scan ; braid:query query:" name " ; braid:source " source " ] ] . "

static int set_up(void **state)
{
    rig *r = *state = rig_open((braid_runtime_options){0});
    r->wall_offset_us += BRAID_DAY_US;
    run(r, STREAM("s") STREAM("spare") "CREATE QUERY q AS SELECT n, k FROM s WHERE k > 1");
    return 0;
}

#define query_test(test) cmocka_unit_test_setup_teardown(test, set_up, rig_tear_down)

static const char *triples_of(rig *r)
{
    return run(r, "SPARQL { SELECT * { ?s ?p ?o } ORDER BY ?s ?p ?o }");
}

static void test_a_predicate_changes_between_two_rows_and_the_window_stays(void **state)
{
    rig *r = *state;
    run(r, SUMS);
    listen_to(r, "w");
    assert_string_equal(
        run(r, "INSERT INTO s VALUES (1, 1), (2, 2);" SET("Filter", "w", "predicate",
                                                          "'k > 4'") "INSERT INTO s VALUES (3, 4), (4, 8), (10, 0)"),
        "");
    assert_string_equal(heard(r), "w: 11\n");
}

static void test_another_source_resets_the_state_downstream_and_says_so(void **state)
{
    rig *r = *state;
    run(r, "CREATE QUERY all_of AS SELECT * FROM s;"
           "CREATE QUERY w AS SELECT sum(k) FROM TUMBLE(all_of, ts, INTERVAL '10s') GROUP BY window_end");
    listen_to(r, "w");
    const char *answer =
        run(r, "INSERT INTO s VALUES (1, 1); INSERT INTO spare VALUES (1, 2);" SET(
                   "Scan", "all_of", "source",
                   "stream:spare") "INSERT INTO s VALUES (2, 4); INSERT INTO spare VALUES (2, 8), (10, 0)");
    assert_contains(answer, "! state of \"w\" was reset");
    assert_contains(answer, "sum(k)");
    assert_string_equal(heard(r), "w: 8\n");
}

static void test_an_operator_is_inserted_and_removed(void **state)
{
    rig *r = *state;
    listen_to(r, "q");
    run(r, "SPARQL { DELETE { ?p braid:input ?below }"
           "  INSERT { ?p braid:input [ a braid:Filter ; braid:query query:q ; braid:input ?below ;"
           "                            braid:predicate 'k < 5' ] }"
           "  WHERE { query:q braid:root ?p . ?p braid:input ?below } };"
           "INSERT INTO s VALUES (1, 1), (2, 3), (3, 7);"
           "SPARQL { DELETE { ?above braid:input ?f . ?f ?p ?o } INSERT { ?above braid:input ?below }"
           "  WHERE { ?f braid:predicate 'k > 1' ; braid:input ?below ; ?p ?o . ?above braid:input ?f } };"
           "INSERT INTO s VALUES (4, 1), (5, 7)");
    assert_string_equal(heard(r), "q: 2,3\nq: 4,1\n");
}

static void test_a_join_keeps_its_windows_across_strategies(void **state)
{
    rig *r = *state;
    run(r, "CREATE QUERY j AS SELECT a.n, b.n AS m FROM s [ROWS 9] a JOIN spare [ROWS 9] b ON a.k = b.k");
    listen_to(r, "j");
    assert_string_equal(
        run(r, "INSERT INTO s VALUES (1, 7);" SET(
                   "Join", "j", "strategy",
                   "'trees'") "INSERT INTO spare VALUES (2, 7);" SET("Join", "j", "strategy",
                                                                     "'mjoin'") "INSERT INTO s VALUES (3, 7)"),
        "");
    assert_string_equal(heard(r), "j: 1,2\nj: 3,2\n");
}

static void test_queries_are_made_changed_and_dropped_as_triples(void **state)
{
    rig *r = *state;
    const char *before = triples_of(r);
    run(r, "SPARQL { INSERT DATA { " HAND_MADE("a", "query:b") HAND_MADE("b", "stream:s") "} }");
    braid_outlet *outlet = listen_to(r, "a");
    run(r, "INSERT INTO s VALUES (1, 1);"
           "SPARQL { DELETE { ?c braid:expression ?e } INSERT { ?c braid:expression 'k * 10' }"
           "         WHERE { query:b braid:root/braid:column ?c . ?c braid:expression ?e } };"
           "INSERT INTO s VALUES (2, 1)");
    assert_string_equal(heard(r), "a: 3\na: 11\n");
    const char *drop_both = "SPARQL { DELETE WHERE { query:a ?p ?o } ; DELETE WHERE { query:b ?p ?o } }";
    assert_contains(refusal(r, BRAID_ERR_INVALID, "%s", drop_both), "open subscription");
    assert_int_equal(braid_outlet_close(r->runtime, outlet), BRAID_OK);
    assert_contains(refusal(r, BRAID_ERR_INVALID, "SPARQL { DELETE WHERE { query:b ?p ?o } }"),
                    "read by the query \"a\"");
    run(r, "%s; INSERT INTO s VALUES (3, 1)", drop_both);
    assert_string_equal(triples_of(r), before);
    assert_string_equal(run(r, "SHOW QUERIES"), "q,running,0\n");
}

static void test_a_query_is_renamed_and_its_old_name_is_free(void **state)
{
    rig *r = *state;
    run(r, "SPARQL { DELETE { query:q ?p ?o . ?node braid:query query:q }"
           "  INSERT { query:p a braid:Query ; braid:name 'p' ; braid:root ?root . ?node braid:query query:p }"
           "  WHERE { query:q ?p ?o ; braid:root ?root . ?node braid:query query:q } };"
           "CREATE QUERY q AS SELECT k FROM p WHERE n > 1");
    listen_to(r, "q");
    run(r, "INSERT INTO s VALUES (1, 5), (2, 1), (3, 6)");
    assert_string_equal(heard(r), "q: 6\n");
}

static void test_what_an_update_leaves_behind_does_not_spoil_a_later_plan(void **state)
{
    rig *r = *state;
    run(r, "SPARQL { DELETE { query:q braid:root ?root . ?root ?p ?o } INSERT { query:q braid:root ?below }"
           "         WHERE { query:q braid:root ?root . ?root braid:input ?below ; ?p ?o } };"
           "CREATE OR REPLACE QUERY q AS SELECT k * 2 AS twice FROM s");
    listen_to(r, "q");
    run(r, "INSERT INTO s VALUES (1, 5)");
    assert_string_equal(heard(r), "q: 10\n");
}

static void test_readers_get_their_columns_by_name(void **state)
{
    rig *r = *state;
    const char *path = scratch_path("out.csv");
    run(r, "CREATE SINK out FROM q WITH (path = '%s'); CREATE QUERY d AS SELECT k FROM q", path);
    listen_to(r, "q");
    listen_to(r, "d");
    run(r, "INSERT INTO s VALUES (1, 5); CREATE OR REPLACE QUERY q AS SELECT 'x' AS tag, k, n FROM s;"
           "INSERT INTO s VALUES (2, 6); CREATE OR REPLACE QUERY q AS SELECT n, k, 1.5 AS more FROM s;"
           "INSERT INTO s VALUES (3, 7)");
    assert_string_equal(heard(r), "q: 1,5\nd: 5\nq: 2,6\nd: 6\nq: 3,7\nd: 7\n");
    assert_string_equal(read_whole_file(&r->arena, path, NULL), "n,k\n1,5\n2,6\n3,7\n");
    assert_string_equal(run(r, "DESCRIBE out"), "n,BIGINT,\nk,BIGINT,\n");
    assert_contains(run(r, "SHOW SINKS"), "out,running,3,");
    assert_contains(refusal(r, BRAID_ERR_INVALID, "CREATE OR REPLACE QUERY q AS SELECT k FROM s"),
                    "would lose a column: there is no \"n\"");
}

static void test_a_select_that_would_break_is_named_by_its_line(BRAID_UNUSED void **state)
{
    rig *r = rig_open((braid_runtime_options){.mode = BRAID_SCRIPTED});
    run(r, STREAM("s") "CREATE QUERY q AS SELECT n, k FROM s;\nSELECT * FROM q");
    assert_contains(refusal(r, BRAID_ERR_NOT_FOUND, "CREATE OR REPLACE QUERY q AS SELECT n FROM s"),
                    "the SELECT at line 2 would break: ");
    assert_null(strstr(r->error.message, "braid_select"));
    assert_contains(refusal(r, BRAID_ERR_INVALID, "SPARQL { DELETE WHERE { ?q a braid:Query ; ?p ?o } }"),
                    "the SELECT at line 2 cannot be dropped");
    assert_contains(refusal(r, BRAID_ERR_INVALID, "CREATE OR REPLACE QUERY q AS SELECT n, 'x' AS k FROM s"),
                    "the SELECT at line 2 would lose a column");
    assert_string_equal(run(r, "CREATE OR REPLACE QUERY q AS SELECT k, ts, n FROM s; INSERT INTO s VALUES (1, 2)"),
                        "1,2\n");
    rig_close(r);
}

static void test_a_refusal_names_its_cause_and_changes_nothing(void **state)
{
    static const char *const cases[][2] = {
        {SET("Filter", "q", "predicate", "'pressure > 2'"), "braid:predicate \"pressure > 2\": there is no column"},
        {SET("Filter", "q", "input", Q("project1")), "project1>: this makes a cycle"},
        {SET("Filter", "q", "input", "<urn:nowhere>"), "<urn:nowhere>: the input is dangling"},
        {SET("Scan", "q", "source", "query:d"), "braid:source query:d: \"q\" would read its own rows"},
        {SET("Scan", "q", "source", "stream:absent"), "braid:source stream:absent: there is no stream"},
        {"SPARQL { DELETE DATA { " Q("project1") "braid:column " Q("project1/column2") "} }",
         "column2>: its reader \"d\" would break"},
        {"SPARQL { INSERT DATA { " Q("project1") "braid:column <urn:braid:query:d/project1/column1> } }",
         "belongs to the query \"d\" and the query \"q\""},
        {"SPARQL { DELETE DATA { query:q a braid:Query } }", "query:q is described, but not as a braid:Query"},
        {"SPARQL { DELETE DATA { query:q braid:name 'q' } ; INSERT DATA { query:q braid:name 'p' } }",
         "braid:name \"p\""},
        {"SPARQL { INSERT DATA { <urn:mine> a braid:Query } }", "this is not the IRI of a query"},
        {"SPARQL { INSERT DATA { " HAND_MADE("s", "stream:spare") "} }", "there is a stream \"s\" already"},
        {"SPARQL { INSERT DATA { " HAND_MADE("braid_x", "stream:s") "} }", "kept for the engine's own"},
        {"SPARQL { INSERT DATA { " HAND_MADE("fine", "stream:s") HAND_MADE("loop", "query:loop") "} }", "cycle"},
        {"SPARQL { INSERT DATA { stream:new a braid:Stream } }", "the stream \"new\" would be untrue"},
        {"SPARQL { DELETE DATA { <urn:braid:stream:s/column1> braid:type 'BIGINT' } }",
         "deleting <urn:braid:stream:s/column1> braid:type \"BIGINT\": the description of the stream \"s\""},
        {"SPARQL { CLEAR ALL }", "would be untrue"},
        {"SPARQL { DROP DEFAULT }", "would be untrue"},
        {"SPARQL { MOVE DEFAULT TO <urn:elsewhere> }", "would be untrue"},
        {"SPARQL { INSERT DATA { GRAPH braid:stats { query:q braid:rowsIn 7 } } }", "stats"},
    };
    rig *r = *state;
    run(r, "CREATE QUERY d AS SELECT k FROM q");
    listen_to(r, "d");
    const char *triples = triples_of(r), *history = run(r, "SHOW HISTORY");
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const braid_status status = strstr(cases[i][1], "there is no") || strstr(cases[i][1], "would break")
                                        ? BRAID_ERR_NOT_FOUND
                                        : BRAID_ERR_INVALID;
        assert_contains(refusal(r, status, "%s", cases[i][0]), cases[i][1]);
        assert_string_equal(triples_of(r), triples);
        assert_string_equal(run(r, "SHOW HISTORY; INSERT INTO s VALUES (1, 1), (1, 2)"), history);
        assert_string_equal(heard(r), "d: 2\n");
    }
    assert_string_equal(run(r, "SHOW QUERIES"), "q,running,19\nd,running,19\n");
}

static void test_the_users_own_triples_come_and_go_freely(void **state)
{
    rig *r = *state;
    run(r, "SPARQL { INSERT DATA { stream:s rdfs:label 'main' . query:q a <urn:Alarm> ."
           "                       GRAPH <urn:drafts> { query:x a braid:Query } } };"
           "CREATE OR REPLACE QUERY q AS SELECT n FROM s; SPARQL { CLEAR NAMED }");
    assert_string_equal(run(r, "SPARQL { SELECT ?label { stream:s rdfs:label ?label . query:q a <urn:Alarm> } };"
                               "SPARQL { ASK { GRAPH <urn:drafts> { ?s ?p ?o } } }"),
                        "main\nfalse\n");
    assert_contains(run(r, "SPARQL { INSERT DATA { " Q("filtre1") "braid:predicate 'k > 3' } }"),
                    "filtre1> belongs to no query");
}

static void test_answers_are_rows_with_the_types_that_fit(void **state)
{
    rig *r = *state;
    assert_string_equal(run(r, "SPARQL { SELECT * { VALUES (?i ?d ?t ?mixed ?huge) {"
                               "  (01 1 '2024-01-01T01:00:05+01:00'^^xsd:dateTime 01 99999999999999999999)"
                               "  (UNDEF 2.5 UNDEF stream:s 1) } } }"),
                        "1,1.0,5,01,99999999999999999999\n,2.5,,urn:braid:stream:s,1\n");
    assert_string_equal(run(r, "SPARQL { CONSTRUCT { ?q rdfs:label ?n } { ?q a braid:Query ; braid:name ?n } }"),
                        "urn:braid:query:q," BRAID_NS_RDFS "label,q\n");
    refusal(r, BRAID_ERR_SYNTAX, "SHOW QUERIES;\nSPARQL { SELECT ?s\n { ?s ?p } }");
    assert_int_equal(r->error.line, 3);
}

static const char *ask(rig *r, const char *text)
{
    braid_buffer out = {.memory = &r->memory};
    const braid_script request = {.text = text, .length = strlen(text)};
    assert_ok(braid_runtime_sparql(r->runtime, &request, BRAID_SPARQL_JSON, &out, &r->error), r->error);
    const char *answer = must(braid_arena_print(&r->arena, "%s", braid_buffer_string(&out)));
    braid_buffer_fini(&out);
    return answer;
}

static void test_a_bare_request_is_answered_in_its_format(void **state)
{
    rig *r = *state;
    assert_string_equal(ask(r, "INSERT DATA { " HAND_MADE("a", "stream:s") "}"), "");
    assert_contains(ask(r, "SELECT ?name { query:a braid:name ?name }"), "\"bindings\"");
    assert_contains(run(r, "SHOW HISTORY"), ",made query a,");
}

static void test_a_paused_query_skips_and_counts_rows_even_across_a_rewrite(void **state)
{
    rig *r = *state;
    listen_to(r, "q");
    run(r, "INSERT INTO s VALUES (1, 5); PAUSE QUERY q; INSERT INTO s VALUES (2, 5);" SET(
               "Filter", "q", "predicate", "'k > 2'") "INSERT INTO s VALUES (3, 5)");
    assert_string_equal(run(r, "SHOW QUERIES"), "q,paused,1\n");
    run(r, "RESUME QUERY q; INSERT INTO s VALUES (4, 5), (5, 2)");
    assert_string_equal(heard(r), "q: 1,5\nq: 4,5\n");
    assert_string_equal(run(r, "SPARQL { SELECT ?state ?out ?skipped ?mark { GRAPH braid:stats {"
                               "  query:q braid:state ?state ; braid:rowsOut ?out ; braid:skipped ?skipped ."
                               "  stream:s braid:watermark ?mark } } }"),
                        "running,2,2,5\n");
    assert_contains(refusal(r, BRAID_ERR_INVALID, "PAUSE QUERY s"), "not a query");
}

static void test_an_update_can_act_on_the_counters(void **state)
{
    rig *r = *state;
    const char *tighten = "SPARQL { DELETE { ?f braid:predicate ?old } INSERT { ?f braid:predicate 'k > 9' } WHERE {"
                          "  GRAPH braid:stats { ?q braid:rowsOut ?rows FILTER (?rows >= 2) }"
                          "  ?f braid:query ?q ; braid:predicate ?old } }";
    listen_to(r, "q");
    for (int n = 1; n <= 3; n++)
        run(r, "INSERT INTO s VALUES (%d, 5); %s", n, tighten);
    assert_string_equal(heard(r), "q: 1,5\nq: 2,5\n");
}

// The counts of a query's operators start again when it is compiled, and so show whether it was.
static void test_a_reader_is_compiled_again_only_if_it_would_see_a_difference(void **state)
{
    rig *r = *state;
    const char *count = "SPARQL { SELECT ?n { GRAPH braid:stats { query:d braid:operator/braid:rowsIn ?n } } }";
    run(r, "CREATE QUERY d AS SELECT k FROM q WHERE n > 0; INSERT INTO s VALUES (1, 5);" SET("Filter", "q", "predicate",
                                                                                             "'k > 2'"));
    assert_string_equal(run(r, "%s", count), "1\n");
    run(r, "CREATE OR REPLACE QUERY q AS SELECT k, n FROM s");
    assert_string_equal(run(r, "%s", count), "0\n");
}

static void test_loaded_plans_keep_their_blank_nodes_apart(void **state)
{
    static const char *const documents[] = {HAND_MADE("a", "stream:s"), HAND_MADE("b", "query:a")};
    rig *r = *state;
    for (size_t i = 0; i < BRAID_COUNT(documents); i++)
        assert_ok(braid_runtime_load_plans(r->runtime, documents[i], strlen(documents[i]), &r->error), r->error);
    listen_to(r, "b");
    run(r, "INSERT INTO s VALUES (1, 5)");
    assert_string_equal(heard(r), "b: 7\n");
}

static braid_status run_starved(braid_memory *memory, void *sql)
{
    const braid_runtime_options options = {
        .mode = BRAID_SCRIPTED, .scheduler.cores = 1, .allocator = memory->allocator};
    braid_runtime *runtime;
    braid_error error;
    BRAID_TRY(braid_runtime_new(&options, &runtime, &error));
    const braid_status status =
        braid_runtime_exec(runtime, &(braid_script){.text = sql, .length = strlen(sql)}, &error);
    braid_runtime_free(runtime);
    return status;
}

static void test_inheriting_rows_survives_each_failed_allocation(BRAID_UNUSED void **state)
{
#define HOLDERS(columns)                                                                                        \
    "CREATE OR REPLACE QUERY q AS SELECT sum(k) OVER (ORDER BY ts) FROM (SELECT " columns " FROM s) [ROWS 2] a" \
    " JOIN (SELECT k AS j FROM s) [ROWS 2] b ON k = j ORDER BY k;"
    static char sql[] = STREAM("s") HOLDERS("ts, k") "INSERT INTO s VALUES (1, 1);" HOLDERS("k, n, ts");
    fail_each_allocation(run_starved, sql);
}

static void test_rewriting_survives_each_failed_allocation(BRAID_UNUSED void **state)
{
    static char sql[] = STREAM("s") "CREATE QUERY q AS SELECT n, k FROM s WHERE k > 1; SELECT k FROM q;" SET(
        "Filter", "q", "predicate",
        "'k > 2'") "CREATE OR REPLACE QUERY q AS SELECT k, 1 AS one, n FROM s; PAUSE QUERY q;"
                   "SPARQL { INSERT DATA { " HAND_MADE(
                       "a", "query:q") "} }; SPARQL { DELETE WHERE { query:a ?p ?o } };"
                                       "SPARQL { SELECT ?n { GRAPH braid:stats { ?q braid:rowsIn ?n } } }; SHOW "
                                       "HISTORY; INSERT INTO s VALUES (1, 1)";
    fail_each_allocation(run_starved, sql);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        query_test(test_a_predicate_changes_between_two_rows_and_the_window_stays),
        query_test(test_another_source_resets_the_state_downstream_and_says_so),
        query_test(test_an_operator_is_inserted_and_removed),
        query_test(test_a_join_keeps_its_windows_across_strategies),
        query_test(test_queries_are_made_changed_and_dropped_as_triples),
        query_test(test_a_query_is_renamed_and_its_old_name_is_free),
        query_test(test_what_an_update_leaves_behind_does_not_spoil_a_later_plan),
        query_test(test_readers_get_their_columns_by_name),
        cmocka_unit_test(test_a_select_that_would_break_is_named_by_its_line),
        query_test(test_a_refusal_names_its_cause_and_changes_nothing),
        query_test(test_the_users_own_triples_come_and_go_freely),
        query_test(test_answers_are_rows_with_the_types_that_fit),
        query_test(test_a_bare_request_is_answered_in_its_format),
        query_test(test_a_paused_query_skips_and_counts_rows_even_across_a_rewrite),
        query_test(test_an_update_can_act_on_the_counters),
        query_test(test_a_reader_is_compiled_again_only_if_it_would_see_a_difference),
        query_test(test_loaded_plans_keep_their_blank_nodes_apart),
        cmocka_unit_test(test_rewriting_survives_each_failed_allocation),
        cmocka_unit_test(test_inheriting_rows_survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
