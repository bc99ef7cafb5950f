// Plans as triples: what is written, and what is made of triples that anyone may have written.
#include "world.h"

#define WARM "SELECT * FROM readings WHERE temp > 30"
#define Q(node) "<urn:braid:query:q/" node "> "

static braid_graph *load(world *w, const braid_graph *base, const char *turtle)
{
    braid_graph *edit = must(braid_graph_edit(&w->memory, base));
    assert_ok(braid_turtle_read(edit, BRAID_DEFAULT_GRAPH, turtle, strlen(turtle), NULL, &w->error), w->error);
    return edit;
}

static void add(world *w, const char *turtle)
{
    assert_ok(braid_turtle_read(w->graph, BRAID_DEFAULT_GRAPH, turtle, strlen(turtle), NULL, &w->error), w->error);
}

static size_t size_of(const braid_graph *graph)
{
    return braid_graph_count(graph, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM));
}

static void assert_holds(world *w, const char *turtle)
{
    const size_t before = size_of(w->graph);
    const char *text = turtle_of(w, w->graph);
    add(w, turtle);
    if (size_of(w->graph) != before)
        stop_test("some of these are missing:\n%s\nfrom:\n%s", turtle, text);
}

static void test_the_triples_of_a_filter(void **state)
{
    world *w = *state;
    create(w, "CREATE QUERY warm AS " WARM);
    assert_holds(
        w,
        "query:warm a braid:Query ; braid:name \"warm\" ; braid:root <urn:braid:query:warm/project1> .\n"
        "<urn:braid:query:warm/scan1> a braid:Scan ; braid:query query:warm ; braid:source stream:readings .\n"
        "<urn:braid:query:warm/filter1> a braid:Filter ; braid:query query:warm ;\n"
        "    braid:input <urn:braid:query:warm/scan1> ; braid:predicate \"temp > 30\" .\n"
        "<urn:braid:query:warm/project1> a braid:Project ; braid:query query:warm ;\n"
        "    braid:input <urn:braid:query:warm/filter1> ; braid:column <urn:braid:query:warm/project1/column3> .\n"
        "<urn:braid:query:warm/project1/column3> braid:position 3 ; braid:name \"temp\" ; braid:expression \"temp\" .");
    plan(w, "SELECT sensor FROM log GROUP BY sensor HAVING count(*) > 1");
    assert_holds(w, Q("aggregate1") "braid:having \"count > 1\" .");
    assert_null(strstr(turtle_of(w, w->graph), "q/filter"));
}

static void test_a_plan_compiles_to_the_same_after_turtle(void **state)
{
    world *w = *state;
    w->settings = (braid_settings){"Europe/Berlin", "edge", BRAID_PARALLEL_NEVER, BRAID_JOIN_TREES};
    for (const char *const *select = sample_queries; *select; select++) {
        const braid_compiled *first = plan(w, *select);
        braid_graph *loaded = load(w, NULL, turtle_of(w, w->graph));
        const braid_compiled *second = compile(w, loaded);
        braid_graph_release(loaded);
        assert_string_equal(labels_of(w, first), labels_of(w, second));
        assert_string_equal(columns_of(w, first->circuit.schema), columns_of(w, second->circuit.schema));
        for (size_t i = 0; i < first->circuit.parts.count; i++)
            assert_true(first->circuit.parts.items[i].op->fingerprint ==
                        second->circuit.parts.items[i].op->fingerprint);
        assert_string_equal(second->settings.timezone, "Europe/Berlin");
        assert_string_equal(second->settings.process, "edge");
        assert_int_equal(second->settings.parallel, BRAID_PARALLEL_NEVER);
    }
}

static void test_a_query_written_by_hand(void **state)
{
    world *w = *state;
    add(w, "query:q a braid:Query ; braid:name \"q\" ; braid:root _:join .\n"
           "_:scan a braid:Scan ; braid:query query:q ; braid:source stream:readings .\n"
           "_:hot a braid:Filter ; braid:query query:q ; braid:input _:scan ; braid:predicate \"temp > 9\" ; "
           "braid:alias \"hot\" .\n"
           "_:join a braid:Join ; braid:query query:q ; braid:condition \"hot.temp > readings.temp\" ;\n"
           "    braid:operand [ braid:position 20 ; braid:input _:scan ; braid:rows 1 ] ,\n"
           "                  [ braid:position 10 ; braid:input _:hot ; braid:rows 2 ] .");
    const braid_compiled *q = compile(w, w->graph);
    assert_string_equal(labels_of(w, q),
                        "Filter temp > 9\nJoin hot [ROWS 2], readings [ROWS 1] on hot.temp > readings.temp");
    assert_contains(columns_of(w, q->relation.schema), "temp DOUBLE, ts_1 TIMESTAMP");
    assert_int_equal(braid_plan_remove(w->graph, BRAID_SQL_QUERY, "q", &w->memory), BRAID_OK);
    assert_int_equal(size_of(w->graph), 0);
}

static void test_bad_triples_are_refused_by_name(void **state)
{
    world *w = *state;
    static const struct {
        const char *node, *removed, *added, *message;
    } cases[] = {
        {"filter1", "input", "braid:input " Q("project1"), "cycle"},
        {"filter1", "input", "braid:input <urn:nowhere>", "<urn:nowhere>: the input is dangling"},
        {"filter1", "input", "braid:input stream:readings", "dangling"},
        {"filter1", "predicate", "braid:predicate \"pressure > 2\"", "filter1>: there is no column \"pressure\""},
        {"filter1", "predicate", "braid:predicate \"temp >\"", "braid:predicate \"temp >\""},
        {"filter1", "predicate", "braid:predicate 7", "braid:predicate 7"},
        {"filter1", "predicate", "rdfs:label \"none\"", "braid:predicate"},
        {"filter1", "none", "braid:predicate \"temp > 40\"", "braid:predicate"},
        {"filter1", "none", "braid:predicat \"true\"", "no such property"},
        {"filter1", "none", "a braid:Project", "another class"},
        {"filter1", "query", "braid:query query:other", "another braid:query"},
        {"scan1", "source", "braid:source stream:absent", "scan1>: there is no stream, table or query \"absent\""},
        {"scan1", "source", "braid:source stream:sites", "is a table"},
        {"scan1", "source", "braid:source query:q", "cycle"},
        {"scan1", "source", "braid:source \"readings\"", "not a stream"},
        {"project1/column2", "position", "braid:position 1", "same braid:position"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        assert_ok(lower(w, WARM), w->error);
        const char *node = must(braid_arena_print(&w->arena, BRAID_NS_QUERY "q/%s", cases[i].node));
        const char *removed = must(braid_arena_print(&w->arena, BRAID_NS "%s", cases[i].removed));
        braid_graph_remove(w->graph, braid_graph_objects(w->graph, braid_graph_find_iri(w->graph, node), removed));
        add(w, must(braid_arena_print(&w->arena, "<%s> %s .", node, cases[i].added)));
        braid_compiled compiled;
        assert_int_not_equal(braid_plan_compile(&w->planner, w->graph, "q", &compiled, &w->error), BRAID_OK);
        assert_contains(w->error.message, cases[i].message);
        assert_contains(w->error.message, cases[i].node);
        assert_int_equal(w->error.line, 0);
        braid_graph_remove(w->graph, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM));
    }
}

static void test_a_bad_choice_is_told_the_good_ones(void **state)
{
    world *w = *state;
    assert_ok(lower(w, "SELECT * FROM SUMMARIZE(log, points => 4, every => 2)"), w->error);
    const braid_term_id node = braid_graph_find_iri(w->graph, BRAID_NS_QUERY "q/summarize1");
    braid_graph_remove(w->graph, braid_graph_objects(w->graph, node, BRAID_NS "method"));
    add(w, Q("summarize1") " braid:method \"guess\" .");
    braid_compiled compiled;
    assert_int_equal(braid_plan_compile(&w->planner, w->graph, "q", &compiled, &w->error), BRAID_ERR_INVALID);
    assert_string_equal(w->error.hint, "Use 'exact', 'dft' or 'hierarchy'.");
}

static void test_listing_and_removing_with_odd_names(void **state)
{
    world *w = *state;
    create(w, "CREATE STREAM \"data/a b%.csv\" (ts TIMESTAMP)");
    create(w, "CREATE QUERY \"héllo/x\" AS SELECT 1 FROM 'data/a b%.csv' a, log [PARTITION BY sensor ROWS 1] b, log c, "
              "sites");
    add(w, "<urn:braid:query:héllo%2Fx> rdfs:label \"mine\" .");
    braid_name_list queries = {0}, sources = {0};
    assert_ok(braid_plan_list_queries(w->graph, &w->arena, &queries, &w->error), w->error);
    assert_int_equal(queries.count, 1);
    assert_ok(braid_plan_list_sources(w->graph, queries.items[0], &w->arena, &sources, &w->error), w->error);
    assert_int_equal(sources.count, 3);
    assert_string_equal(sources.items[0], "data/a b%.csv");
    assert_int_equal(braid_plan_remove(w->graph, BRAID_SQL_QUERY, "héllo/x", &w->memory), BRAID_OK);
    assert_int_equal(size_of(w->graph), 1);

    add(w, "query:a a braid:Query ; braid:name \"b\" .");
    assert_int_equal(braid_plan_list_queries(w->graph, &w->arena, &queries, &w->error), BRAID_ERR_INVALID);
}

#define DESCRIBED                                                                                               \
    "CREATE STREAM s (ts TIMESTAMP PATH '$.t', f AS 1 + 1, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) WITH " \
    "(password = '${SECRET}')"
static const braid_field described_fields[] = {{"ts", BRAID_TYPE_TIMESTAMP}, {"f", BRAID_TYPE_BIGINT}};

static void test_the_triples_of_a_stream(void **state)
{
    world *w = *state;
    assert_int_equal(
        braid_plan_describe(w->graph, parse(w, DESCRIBED), (braid_schema){described_fields, 2}, NULL, &w->memory),
        BRAID_OK);
    assert_holds(w,
                 "stream:s a braid:Stream ; braid:name \"s\" ; braid:watermark \"ts\" ; braid:delay \"2 seconds\" .\n"
                 "<urn:braid:stream:s/column1> braid:name \"ts\" ; braid:type \"TIMESTAMP\" ; braid:path \"$.t\" .\n"
                 "<urn:braid:stream:s/column2> braid:position 2 ; braid:expression \"1 + 1\" .\n"
                 "<urn:braid:stream:s/option1> braid:name \"password\" ; braid:value \"${SECRET}\" .");
    assert_int_equal(braid_plan_remove(w->graph, BRAID_SQL_STREAM, "s", &w->memory), BRAID_OK);
    assert_int_equal(size_of(w->graph), 0);
}

// ---- Random edits ---------------------------------------------------------------------------------------------------

typedef BRAID_ARRAY(braid_quad) quads;

/// The triples of every sample query, all under the name q, and so in each other's way.
static quads collect_samples(world *w, const braid_graph **samples)
{
    quads all = {0};
    for (size_t i = 0; sample_queries[i]; i++) {
        assert_ok(
            braid_plan_lower(&w->planner, parse(w, sample_queries[i])->query, "q", &w->settings, w->graph, &w->error),
            w->error);
    }
    BRAID_GRAPH_EACH(match, w->graph, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM))
        assert_true(braid_arena_push(&w->arena, &all, match.quad));
    for (size_t i = 0; sample_queries[i]; i++) {
        braid_graph *edit = must(braid_graph_edit(&w->memory, NULL));
        assert_ok(braid_plan_lower(&w->planner, parse(w, sample_queries[i])->query, "q", &w->settings, edit, &w->error),
                  w->error);
        assert_int_equal(braid_graph_keep(edit, &samples[i]), BRAID_OK);
    }
    all.items = must(all.items);
    return all;
}

static braid_term_id import(const world *w, braid_graph *edit, braid_term_id term)
{
    return braid_graph_intern(edit, *braid_graph_term(w->graph, term));
}

/// Remove a triple, add one from some other plan, or most often give one an object that its property has elsewhere.
static void edit_at_random(const world *w, braid_graph *edit, quads all, uint64_t *seed)
{
    braid_matches matches = braid_graph_match(edit, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM));
    for (size_t skip = 1 + random_below(seed, matches.left); skip; skip--)
        braid_matches_next(&matches);
    const braid_quad victim = matches.quad;
    const size_t how = random_below(seed, 8);
    braid_quad donor = all.items[random_below(seed, all.count)];
    for (int tries = 0; how > 2 && tries < 999 && import(w, edit, donor.predicate) != victim.predicate; tries++)
        donor = all.items[random_below(seed, all.count)];
    const braid_term_id predicate = how == 1 ? import(w, edit, donor.predicate) : victim.predicate;
    if (how != 1)
        braid_graph_remove(edit, victim);
    if (how != 0)
        braid_graph_add(edit, braid_triple(victim.subject, predicate, import(w, edit, donor.object)));
}

static void assert_well_wired(const braid_circuit *circuit)
{
    assert_true(circuit->parts.count > 0);
    for (size_t i = 0; i < circuit->parts.count; i++)
        for (size_t j = 0; j < circuit->parts.items[i].input_count; j++) {
            const braid_wire *wire = &circuit->parts.items[i].inputs[j];
            assert_true(wire->kind == BRAID_WIRE_PART ? wire->part < i : wire->source != NULL);
        }
    assert_int_equal(circuit->parts.items[circuit->parts.count - 1].op->width, circuit->schema.count);
}

static void test_any_edit_is_refused_or_compiles(void **state)
{
    enum { ROUNDS = 3000 };
    world *w = *state;
    const braid_graph *samples[16] = {0};
    const quads all = collect_samples(w, samples);
    size_t sample_count = 0, accepted = 0;
    while (samples[sample_count])
        sample_count++;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round;
        braid_graph *edit = must(braid_graph_edit(&w->memory, samples[random_below(&seed, sample_count)]));
        for (size_t edits = 1 + random_below(&seed, 3); edits; edits--)
            edit_at_random(w, edit, all, &seed);
        braid_compiled compiled;
        const braid_status status = braid_plan_compile(&w->planner, edit, "q", &compiled, &w->error);
        if (status == BRAID_OK)
            assert_well_wired(&compiled.circuit);
        else if (status == BRAID_ERR_NO_MEMORY ||
                 !(strstr(w->error.message, "query:q") || strstr(w->error.message, "braid:")))
            stop_test("seed %zu: %s", (size_t)round, w->error.message);
        accepted += status == BRAID_OK;
        braid_circuit_fini(&compiled.circuit);
        assert_int_equal(braid_plan_remove(edit, BRAID_SQL_QUERY, "q", &w->memory), BRAID_OK);
        braid_graph_release(edit);
    }
    assert_in_range(accepted, ROUNDS / 20, ROUNDS / 2);
    for (size_t i = 0; i < sample_count; i++)
        braid_graph_release(samples[i]);
}

// ---- Memory ---------------------------------------------------------------------------------------------------------

typedef struct {
    world *w;
    const braid_sql_statement *select, *stream;
} job;

static braid_status use_graph(const job *j, const braid_planner *planner, braid_graph *edit, braid_arena *arena)
{
    braid_error *error = &j->w->error;
    braid_name_list names = {0};
    braid_compiled compiled;
    BRAID_TRY(braid_plan_lower(planner, j->select->query, "q", &j->w->settings, edit, error));
    BRAID_TRY(braid_plan_compile(planner, edit, "q", &compiled, error));
    braid_circuit_fini(&compiled.circuit);
    BRAID_TRY(braid_plan_list_queries(edit, arena, &names, error));
    BRAID_TRY(braid_plan_list_sources(edit, "q", arena, &names, error));
    BRAID_TRY(braid_plan_describe(edit, j->stream, (braid_schema){described_fields, 2}, NULL, planner->memory));
    return braid_plan_remove(edit, BRAID_SQL_QUERY, "q", planner->memory);
}

static braid_status attempt(braid_memory *memory, void *user)
{
    const job *j = user;
    braid_planner planner = j->w->planner;
    planner.memory = memory;
    braid_arena arena = {.memory = memory};
    braid_graph *edit = must(braid_graph_edit(&j->w->memory, NULL));
    const braid_status status = use_graph(j, &planner, edit, &arena);
    braid_graph_release(edit);
    braid_arena_fini(&arena);
    return status;
}

static void test_each_allocation_may_fail(void **state)
{
    world *w = *state;
    for (const char *const *select = sample_queries; *select; select++)
        fail_each_allocation(attempt, &(job){w, parse(w, *select), parse(w, DESCRIBED)});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_the_triples_of_a_filter),
        WORLD_TEST(test_a_plan_compiles_to_the_same_after_turtle),
        WORLD_TEST(test_a_query_written_by_hand),
        WORLD_TEST(test_bad_triples_are_refused_by_name),
        WORLD_TEST(test_a_bad_choice_is_told_the_good_ones),
        WORLD_TEST(test_listing_and_removing_with_odd_names),
        WORLD_TEST(test_the_triples_of_a_stream),
        WORLD_TEST(test_any_edit_is_refused_or_compiles),
        WORLD_TEST(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
