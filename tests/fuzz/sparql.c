// SPARQL, parsed and run on a small graph; and Turtle.
#include "fuzz.h"
#include "rdf/rdf.h"

static const braid_graph *sample_graph(void)
{
    static const char turtle[] =
        "@prefix : <urn:x:> . :a a :Probe ; :next :b ; :n 1, 2.5, -3e0 ; :name 'Größe'@de, 'a' ."
        ":b :next :c, [ :n 9223372036854775807 ] ; :on true . :c :next :a ; :list (1 2) ;"
        ":at '2031-03-04T10:15:00+01:00'^^xsd:dateTime .";
    static braid_memory memory;
    static const braid_graph *graph;
    if (graph)
        return graph;
    braid_graph *edit = must(braid_graph_edit(&memory, NULL));
    const braid_term_id names[] = {BRAID_DEFAULT_GRAPH, braid_graph_intern(edit, braid_term_iri("urn:x:g"))};
    braid_error error;
    for (size_t i = 0; i < BRAID_COUNT(names); i++)
        assert_ok(braid_turtle_read(edit, names[i], turtle, strlen(turtle), NULL, &error), error);
    assert_int_equal(braid_graph_keep(edit, &graph), BRAID_OK);
    return graph;
}

// Whatever a graph holds is written as Turtle that reads back.
static void check_turtle(const braid_graph *graph, braid_memory *memory)
{
    const braid_quad all = braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM);
    braid_buffer text = {.memory = memory};
    braid_graph *again = must(braid_graph_edit(memory, NULL));
    braid_error error;
    braid_turtle_write(&text, graph, BRAID_DEFAULT_GRAPH);
    const char *bytes = braid_buffer_string(&text);
    if (braid_turtle_read(again, BRAID_DEFAULT_GRAPH, bytes, text.length, "urn:x:", &error) != BRAID_OK)
        stop_test("%s in:\n%s", error.message, bytes);
    assert_int_equal(braid_graph_count(again, all), braid_graph_count(graph, all));
    braid_graph_release(again);
    braid_buffer_fini(&text);
}

static void check_answer(const braid_sparql_answer *answer, braid_memory *memory)
{
    for (braid_sparql_format format = BRAID_SPARQL_TABLE; format <= BRAID_SPARQL_TURTLE; format++) {
        braid_buffer text = {.memory = memory};
        braid_sparql_write(&text, answer, format);
        assert_true(format != BRAID_SPARQL_JSON || text.failed || braid_json_valid(text.bytes, text.length, NULL));
        braid_buffer_fini(&text);
    }
}

static void run(const braid_sparql *request, braid_memory *memory)
{
    enum { MOST_ROWS_WRITTEN = 500 };
    const braid_sparql_input input = {.any_arguments = request->parameter_count, .time_limit_us = 20000};
    braid_sparql_runner *runner = must(braid_sparql_runner_new(memory, request));
    braid_graph *edit = must(braid_graph_edit(memory, sample_graph()));
    braid_sparql_answer answer;
    braid_error error;
    if (request->kind == BRAID_SPARQL_UPDATE) {
        if (check_outcome(braid_sparql_update(runner, edit, &input, &error), &error))
            check_turtle(edit, memory);
    } else if (check_outcome(braid_sparql_query(runner, sample_graph(), &input, &answer, &error), &error)) {
        answer.row_count = BRAID_MIN(answer.row_count, MOST_ROWS_WRITTEN);
        check_answer(&answer, memory);
    }
    braid_graph_release(edit);
    braid_sparql_runner_free(runner);
}

static void read_as_turtle(braid_scan text, braid_memory *memory)
{
    braid_graph *edit = must(braid_graph_edit(memory, NULL));
    braid_error error;
    if (check_outcome(braid_turtle_read(edit, BRAID_DEFAULT_GRAPH, text.next, size_of(text), NULL, &error), &error))
        check_turtle(edit, memory);
    braid_graph_release(edit);
}

void fuzz_sparql(braid_scan input)
{
    const braid_sparql_options options = {.folder = "/nowhere", .has_parameters = true};
    braid_memory memory = {.limit_bytes = FUZZ_MEMORY_BYTES};
    const braid_sparql *request;
    braid_error error;
    confine(NULL);
    if (check_outcome(braid_sparql_parse(&memory, input.next, size_of(input), &options, &request, &error), &error))
        run(request, &memory);
    else
        read_as_turtle(input, &memory);
    braid_sparql_free(request);
    release_from_confinement();
    assert_int_equal(memory.used_bytes, 0);
}
