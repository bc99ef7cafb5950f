// What the W3C suites leave out: functions, parameters, views, limits, formats and bad input.
// Runs under ThreadSanitizer.
#include "rdf/rdf.h"
#include "tests/support/support.h"

#include <pthread.h>

#define NEAREST                                                                                        \
    "SELECT ?c { VALUES (?tx ?ty) { SELECT x, '}' FROM gps } ?c braid:x ?x ; braid:y ?y ; braid:v ?v " \
    "FILTER(?x > ?tx - 500) } ORDER BY ((?x - ?tx) * (?x - ?tx) + (?y - ?ty) * (?y - ?ty)) LIMIT 1"

#define BUSY_UPDATE                                                                                                   \
    "INSERT DATA { braid:a braid:p 1, 'x'@en, [ braid:p (2.5 braid:a) ] GRAPH braid:g { braid:a braid:p 3 } }; "      \
    "COPY braid:g TO braid:h; WITH braid:h DELETE { ?s ?p ?o } INSERT { ?s ?p ?n, [] } WHERE { ?s ?p ?o BIND(?o + 1 " \
    "AS ?n) }"

#define BUSY_QUERY                                                                                                     \
    "CONSTRUCT { ?s braid:n ?n, ?all, [] } { { SELECT ?s (COUNT(DISTINCT ?o) AS ?n) (GROUP_CONCAT(?t) AS ?all) { "     \
    "?s (braid:p|!braid:q)+ ?o OPTIONAL { ?o ?p ?z } MINUS { ?s braid:q 1 } BIND(REPLACE(STR(?o), '(.)', '$1') AS "    \
    "?t) "                                                                                                             \
    "FILTER NOT EXISTS { ?o a ?s } } GROUP BY ?s ORDER BY DESC(?n) LIMIT 3 } UNION { GRAPH ?g { ?s ?p ?n } VALUES ?n " \
    "{ 3 7 } } }"

static braid_memory memory;
static braid_error error;
static size_t fills;

static braid_status fill_stats(BRAID_UNUSED void *user, braid_graph *edit, BRAID_UNUSED braid_error *failure)
{
    fills++;
    braid_graph_add_integer(edit, BRAID_NS "a", BRAID_NS "rows", 7);
    return BRAID_OK;
}

typedef struct {
    braid_memory *memory;
    const braid_graph *graph;
    braid_buffer out;
    braid_sparql_format format;
    int64_t time_limit_us;
} world;

static braid_status run_parsed(world *in, braid_sparql_runner *runner, bool is_update)
{
    const braid_sparql_input input = {.view = {BRAID_NS "stats", fill_stats, NULL}, .time_limit_us = in->time_limit_us};
    braid_graph *edit = braid_graph_edit(in->memory, in->graph);
    if (!edit)
        return BRAID_ERR_NO_MEMORY;
    const braid_status status = is_update ? braid_sparql_update(runner, edit, &input, &error) : BRAID_OK;
    const braid_graph *next;
    BRAID_TRY(braid_graph_keep(edit, &next));
    braid_graph_release(in->graph);
    in->graph = next;
    if (is_update)
        return status;
    braid_sparql_answer answer;
    BRAID_TRY(braid_sparql_query(runner, in->graph, &input, &answer, &error));
    braid_sparql_write(&in->out, &answer, in->format);
    return braid_buffer_status(&in->out);
}

static braid_status run(world *in, const char *text)
{
    const braid_sparql *request;
    in->out.length = 0;
    BRAID_TRY(braid_sparql_parse(in->memory, text, strlen(text), &(braid_sparql_options){0}, &request, &error));
    braid_sparql_runner *runner = braid_sparql_runner_new(in->memory, request);
    const braid_status status =
        runner ? run_parsed(in, runner, request->kind == BRAID_SPARQL_UPDATE) : BRAID_ERR_NO_MEMORY;
    braid_sparql_runner_free(runner);
    braid_sparql_free(request);
    return status;
}

static const char *answer_to(world *in, const char *text)
{
    assert_ok(run(in, text), error);
    return braid_buffer_string(&in->out);
}

static void end_world(world *in)
{
    braid_graph_release(in->graph);
    braid_buffer_fini(&in->out);
}

static int set_up(void **state)
{
    static world fresh;
    fresh = (world){&memory, .out.memory = &memory, .format = BRAID_SPARQL_CSV};
    *state = &fresh;
    return 0;
}

static int tear_down(void **state)
{
    end_world(*state);
    return memory.used_bytes != 0;
}

static void test_functions_follow_the_standard(void **state)
{
    static const char *const cases[][2] = {
        {"0.1 + 0.2", "0.3"},
        {"2 / 3", "0.666666666666666667"},
        {"1 / 0", ""},
        {"1e0 / 0", "INF"},
        {"4 -1 * 2", "2"},
        {"9223372036854775807 + 1", ""},
        {"9007199254740993 * 1 - 9007199254740992", "1"},
        {"-0.5 * 1", "-0.5"},
        {"xsd:float('0.1')", "1.0E-1"},
        {"125e0 * 2", "2.5E2"},
        {"ROUND(-2.5)", "-2.0"},
        {"CEIL(1.1)", "2.0"},
        {"isNumeric('1200'^^xsd:byte) || isNumeric('0'^^xsd:positiveInteger) || isNumeric('-1'^^xsd:unsignedInt)",
         "false"},
        {"'-128'^^xsd:byte + '255'^^xsd:unsignedByte + '0'^^xsd:nonPositiveInteger", "127"},
        {"FLOOR(-1.1e0)", "-2.0E0"},
        {"ABS(-3)", "3"},
        {"xsd:integer(-2.9e0)", "-2"},
        {"xsd:integer('1.5')", ""},
        {"xsd:decimal(1.25e-3)", "0.00125"},
        {"xsd:string(1e2)", "100"},
        {"xsd:boolean(' 1 ')", "true"},
        {"SUBSTR('añob', 2, 2)", "ño"},
        {"STRLEN('año')", "3"},
        {"UCASE('año')", "AÑO"},
        {"STRBEFORE('abc', 'b')", "a"},
        {"STRAFTER('abc'@en, 'b'@de)", ""},
        {"STRLANG('a', 'e1')", ""},
        {"LANG(STRLANG('a', 'de-CH-1996'))", "de-ch-1996"},
        {"LANG(CONCAT('a'@EN, 'b'@en))", "en"},
        {"ENCODE_FOR_URI('a é')", "a%20%C3%A9"},
        {"STRENDS('abc', 'bc')", "true"},
        {"REPLACE('abab', '(A)(b)', '$2\\\\$$1', 'i')", "b$ab$a"},
        {"REPLACE('a', 'x*', 'y')", ""},
        {"REGEX('a', '(')", ""},
        {"MD5('abc')", "900150983cd24fb0d6963f7d28e17f72"},
        {"SUBSTR(SHA256('abc'), 1, 8)", "ba7816bf"},
        {"HOURS('2011-01-10T14:45:13.815-05:00'^^xsd:dateTime)", "14"},
        {"SECONDS('2011-01-10T14:45:13.815Z'^^xsd:dateTime)", "13.815"},
        {"TIMEZONE(xsd:dateTime('2011-01-10T14:45:13+05:30'))", "PT5H30M"},
        {"xsd:date(xsd:dateTime('2011-01-10T23:45:13-05:00'))", "2011-01-10-05:00"},
        {"STRLEN(STRUUID())", "36"},
        {"NOW() = NOW() && RAND() < 1", "true"},
        {"BNODE('a') = BNODE('a') && BNODE() != BNODE()", "true"},
        {"STRDT('2', xsd:integer) + 1", "3"},
        {"IRI('a> b')", ""},
        {"COALESCE(1 / 0, IF(2 IN (1 / 0, 2), 5, 6))", "5"},
        {"'=1+1'", "'=1+1"},
        {"'a,\"b'", "\"a,\"\"b\""},
    };
    braid_arena arena = {.memory = &memory};
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_string_equal(answer_to(*state, braid_arena_print(&arena, "SELECT (%s AS ?v) {}", cases[i][0])),
                            braid_arena_print(&arena, "v\n%s\n", cases[i][1]));
    braid_arena_fini(&arena);
}

static void test_load_reads_turtle_whole_or_not_at_all(void **state)
{
    static const char good[] = "braid:a braid:p braid:b.\n", bad[] = "braid:a braid:p braid:c . oops";
    braid_arena arena = {.memory = &memory};
    answer_to(*state,
              braid_arena_print(&arena, "LOAD <%s>; LOAD SILENT <%s>", scratch_file("good.ttl", good, strlen(good)),
                                scratch_file("bad.ttl", bad, strlen(bad))));
    braid_arena_fini(&arena);
    assert_string_equal(answer_to(*state, "DESCRIBE braid:a"),
                        "subject,predicate,object\nurn:braid:a,urn:braid:p,urn:braid:b\n");
}

// The fault at the end shows whether it was read that far.
static void test_load_stops_at_the_time_limit(void **state)
{
    static const char text[] = "braid:a braid:p braid:c . oops";
    const char *path = scratch_file("slow.ttl", text, strlen(text));
    braid_graph *edit = must(braid_graph_edit(&memory, NULL));
    assert_int_equal(braid_turtle_read_file_until(edit, BRAID_DEFAULT_GRAPH, path, NULL, 0, &error), BRAID_ERR_LIMIT);
    braid_graph_release(edit);
    braid_arena arena = {.memory = &memory};
    ((world *)*state)->time_limit_us = -1;
    assert_int_equal(run(*state, braid_arena_print(&arena, "LOAD SILENT <%s>", path)), BRAID_ERR_LIMIT);
    braid_arena_fini(&arena);
}

static void test_refusals_give_a_place_and_a_hint(void **state)
{
    assert_int_equal(run(*state, "SELECT * {\n  ?s ex:p ?o }"), BRAID_ERR_SYNTAX);
    assert_int_equal(error.line * 100 + error.column, 206);
    assert_contains(error.hint, "PREFIX ex:");
    assert_int_equal(run(*state, "ASK { FILTER(STRLN('a')) }"), BRAID_ERR_SYNTAX);
    assert_contains(error.hint, "STRLEN");
    assert_int_equal(run(*state, "ASK { ?s ?p 'a'@en_GB }"), BRAID_ERR_SYNTAX);
    assert_int_equal(error.column, 16);
    assert_contains(error.message, "expected a language");
    assert_int_equal(run(*state, "LOAD <http://example.org/a.ttl>"), BRAID_ERR_INVALID);
    assert_contains(error.message, "local files only");
}

static void test_a_view_is_filled_when_read_and_cannot_be_changed(void **state)
{
    fills = 0;
    answer_to(*state, "INSERT DATA { braid:a braid:name 'a' }; DROP NAMED");
    assert_string_equal(answer_to(*state, "SELECT ?o { ?s ?p ?o }"), "o\na\n");
    assert_int_equal(fills, 0);
    assert_string_equal(answer_to(*state, "SELECT ?n ?r { ?s braid:name ?n GRAPH ?g { ?s braid:rows ?r } }"),
                        "n,r\na,7\n");
    assert_int_equal(fills, 1);
    assert_int_equal(run(*state, "DELETE WHERE { GRAPH braid:stats { ?s ?p ?o } }"), BRAID_ERR_INVALID);
    assert_int_equal(run(*state, "MOVE braid:stats TO DEFAULT"), BRAID_ERR_INVALID);
    answer_to(*state, "ADD braid:stats TO braid:g; ADD DEFAULT TO braid:g; ADD DEFAULT TO braid:h");
    assert_string_equal(answer_to(*state, "SELECT ?o FROM braid:g FROM braid:h { ?s ?p ?o } ORDER BY ?o"), "o\n7\na\n");
}

static void test_limits_are_named(void **state)
{
    world *in = *state;
    char deep[512] = "ASK";
    memset(deep + 3, '{', 201);
    assert_int_equal(run(in, deep), BRAID_ERR_LIMIT);
    memset(deep + 203, '}', 200);
    assert_string_equal(answer_to(in, deep), "true\n");
    answer_to(in, "INSERT DATA { braid:a braid:p (1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20) }");
    in->time_limit_us = 1000;
    assert_int_equal(
        run(in,
            "SELECT (COUNT(*) AS ?n) { [] ?a [] . [] ?b [] . [] ?c [] . [] ?d [] . [] ?e [] . [] ?f [] . [] ?g [] }"),
        BRAID_ERR_LIMIT);
    assert_contains(error.message, "1 millisecond");
    assert_int_equal(run(in, "ASK { FILTER REGEX('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab', '^(a|a)+$') }"),
                     BRAID_ERR_LIMIT);
}

enum { CAMERAS = 1000, ROUNDS = 20 };

typedef struct {
    const braid_sparql *request;
    const braid_graph *graph;
    size_t right;
} chooser;

static void *choose_repeatedly(void *user)
{
    chooser *self = user;
    braid_memory own = {0};
    braid_sparql_runner *runner = braid_sparql_runner_new(&own, self->request);
    size_t settled_bytes = 0;
    for (int64_t round = 0; round < ROUNDS; round++) {
        const int64_t nearest = CAMERAS - 1 - round * 37;
        const braid_sparql_argument position = {
            (const braid_type[]){BRAID_TYPE_DOUBLE, BRAID_TYPE_BIGINT},
            (const braid_value[]){braid_real((double)nearest + 0.25), braid_integer(0)}};
        braid_sparql_answer answer;
        int64_t chosen = -1;
        if (braid_sparql_query(runner, self->graph, &(braid_sparql_input){.arguments = &position}, &answer, NULL) ==
                BRAID_OK &&
            answer.row_count == 1)
            braid_integer_parse(answer.cells[0]->text + 2, answer.cells[0]->length - 2, &chosen);
        settled_bytes = round ? settled_bytes : own.used_bytes;
        self->right += chosen == nearest && own.used_bytes == settled_bytes;
    }
    braid_sparql_runner_free(runner);
    return NULL;
}

static void test_threads_share_a_request_with_parameters(void **state)
{
    braid_graph *edit = must(braid_graph_edit(&memory, NULL));
    for (int64_t i = 0; i < CAMERAS; i++) {
        char name[2 + BRAID_NUMBER_CHARS] = "c:";
        braid_integer_print(i, name + 2);
        braid_graph_add_integer(edit, name, BRAID_NS "x", i);
        braid_graph_add_integer(edit, name, BRAID_NS "y", 0);
        braid_graph_add_text(edit, name, BRAID_NS "v", "frame");
    }
    world *in = *state;
    assert_int_equal(braid_graph_keep(edit, &in->graph), BRAID_OK);
    const braid_sparql *request;
    const braid_sparql_options options = {.start = {3, 10, 50}, .has_parameters = true};
    assert_ok(braid_sparql_parse(&memory, NEAREST, strlen(NEAREST), &options, &request, &error), error);
    assert_string_equal(request->parameters->sql, " SELECT x, '}' FROM gps ");
    assert_memory_equal(&request->parameters->position, (&(braid_position){3, 40, 80}), sizeof(braid_position));

    chooser first = {request, in->graph, 0}, second = first;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, choose_repeatedly, &first), 0);
    choose_repeatedly(&second);
    pthread_join(thread, NULL);
    assert_int_equal(first.right + second.right, 2 * ROUNDS);

    braid_sparql_runner *runner = must(braid_sparql_runner_new(&memory, request));
    braid_sparql_answer answer;
    assert_ok(braid_sparql_query(runner, in->graph, &(braid_sparql_input){.any_arguments = true}, &answer, &error),
              error);
    assert_int_equal(answer.row_count, CAMERAS);
    assert_ok(braid_sparql_query(runner, in->graph, &(braid_sparql_input){.arguments = &(braid_sparql_argument){0}},
                                 &answer, &error),
              error);
    assert_int_equal(answer.row_count, 0);
    answer_to(in, "DELETE { ?c braid:x ?x } WHERE { ?c braid:x ?x FILTER(?x >= 10) }");
    assert_ok(braid_sparql_query(runner, in->graph, &(braid_sparql_input){.any_arguments = true}, &answer, &error),
              error);
    assert_int_equal(answer.row_count, 10);
    braid_sparql_runner_free(runner);
    braid_sparql_free(request);
}

static braid_status run_busy_requests(braid_memory *limited, BRAID_UNUSED void *user)
{
    world in = {limited, .out.memory = limited};
    braid_status status = run(&in, BUSY_UPDATE);
    if (status == BRAID_OK)
        status = run(&in, BUSY_QUERY);
    end_world(&in);
    return status;
}

static void test_each_allocation_may_fail(BRAID_UNUSED void **state)
{
    fail_each_allocation(run_busy_requests, NULL);
}

static void test_mutated_requests_run_or_are_refused_with_a_place(BRAID_UNUSED void **state)
{
    uint64_t seed = 5;
    size_t accepted = 0;
    for (size_t round = 0; round < 3000; round++) {
        world in = {&memory, .out.memory = &memory, .format = (braid_sparql_format)random_below(&seed, 4)};
        const char *original = round % 3 ? BUSY_QUERY : BUSY_UPDATE;
        const size_t length = strlen(original), at = random_below(&seed, length), from = random_below(&seed, length);
        const size_t cut = random_below(&seed, 6), pasted = random_below(&seed, 6);
        braid_buffer text = {.memory = &memory};
        braid_buffer_print(&text, "%.*s%.*s%s", (int)at, original, (int)pasted, original + from,
                           original + BRAID_MIN(at + cut, length));
        answer_to(&in, BUSY_UPDATE);
        const braid_status status = run(&in, braid_buffer_string(&text));
        if (status != BRAID_OK && !error.line)
            stop_test("%s: %s", text.bytes, error.message);
        accepted += status == BRAID_OK;
        braid_buffer_fini(&text);
        end_world(&in);
    }
    assert_true(accepted > 100);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_functions_follow_the_standard),
        TEST(test_load_reads_turtle_whole_or_not_at_all),
        TEST(test_load_stops_at_the_time_limit),
        TEST(test_refusals_give_a_place_and_a_hint),
        TEST(test_a_view_is_filled_when_read_and_cannot_be_changed),
        TEST(test_limits_are_named),
        TEST(test_threads_share_a_request_with_parameters),
        TEST(test_each_allocation_may_fail),
        TEST(test_mutated_requests_run_or_are_refused_with_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
