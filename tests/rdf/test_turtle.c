#include "rdf/rdf.h"
#include "tests/support/support.h"

#include <glob.h>

typedef struct {
    braid_memory memory;
    braid_graph *edit;
    braid_buffer in, out;
    braid_error error;
} fixture;

static int set_up(void **state)
{
    static fixture f;
    f = (fixture){.in.memory = &f.memory, .out.memory = &f.memory};
    *state = &f;
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    braid_graph_release(f->edit);
    braid_buffer_fini(&f->in);
    braid_buffer_fini(&f->out);
    return f->memory.used_bytes != 0;
}

static braid_graph *start_afresh(fixture *f)
{
    braid_graph_release(f->edit);
    return f->edit = must(braid_graph_edit(&f->memory, NULL));
}

static braid_status read_text(fixture *f, const char *text)
{
    return braid_turtle_read(start_afresh(f), BRAID_DEFAULT_GRAPH, text, strlen(text), NULL, &f->error);
}

static const char *written(fixture *f)
{
    f->out.length = 0;
    braid_turtle_write(&f->out, f->edit, BRAID_DEFAULT_GRAPH);
    return braid_buffer_string(&f->out);
}

static size_t triple_count(const fixture *f)
{
    return braid_graph_count(f->edit, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM));
}

static const char tour[] = "@base <http://example.org/a/b> . @prefix : <c#> . # (\n"
                           ":s :p \"\"\"x\n\"y\"\"\"@EN, -1.50, 2e0, false, '1'^^xsd:boolean, \"\\u0000\\\\é\"^^:t ;\n"
                           "  <../q> [ a rdfs:Class ; :p ( 1 _:x ) ], _:x .\n";

static void test_writing_is_sorted_and_grouped(void **state)
{
    static const char wanted[] = "@prefix braid: <urn:braid:> .\n"
                                 "@prefix query: <urn:braid:query:> .\n"
                                 "\n"
                                 "query:warm\n"
                                 "    a braid:Query ;\n"
                                 "    braid:name \"warm\" .\n"
                                 "\n"
                                 "<urn:braid:query:warm/filter1>\n"
                                 "    braid:column 1 ,\n"
                                 "        2 ;\n"
                                 "    braid:predicate \"\\\"Temp\\\" > 30\" .\n";
    fixture *f = *state;
    assert_ok(read_text(f, "<urn:braid:query:warm/filter1> braid:predicate '\"Temp\" > 30' ; braid:column 2, 1 ."
                           "query:warm braid:name 'warm'^^xsd:string ; rdf:type braid:Query ."),
              f->error);
    assert_string_equal(written(f), wanted);
    assert_ok(read_text(f, wanted), f->error);
    assert_string_equal(written(f), wanted);
}

static void test_every_kind_of_term_is_read_and_written(void **state)
{
    fixture *f = *state;
    assert_ok(read_text(f, tour), f->error);
    for (int pass = 0; pass < 2; pass++) {
        assert_int_equal(triple_count(f), 14);
        static const char *const parts[] = {"<http://example.org/a/c#s>\n",
                                            "<http://example.org/q> _:",
                                            "\"x\\n\\\"y\"@en",
                                            " -1.50 ",
                                            "\"2e0\"^^xsd:double",
                                            " false ",
                                            "\"1\"^^xsd:boolean",
                                            "\"\\u0000\\\\é\"^^<http://example.org/a/c#t>"};
        for (size_t i = 0; i < BRAID_COUNT(parts); i++)
            assert_contains(written(f), parts[i]);
        assert_ok(read_text(f, written(f)), f->error);
    }
}

static void test_each_document_has_its_own_blank_nodes_and_base(void **state)
{
    static const char text[] = "_:a <p> _:a .";
    fixture *f = *state;
    const char *path = scratch_file("a b.ttl", text, strlen(text));
    const braid_term_id named = braid_graph_intern(start_afresh(f), braid_term_iri("urn:g"));
    assert_ok(braid_turtle_read_file(f->edit, named, path, "http://x/", &f->error), f->error);
    assert_string_equal(written(f), "");
    assert_int_not_equal(braid_graph_find_iri(f->edit, "http://x/p"), BRAID_NO_TERM);
    for (int pass = 0; pass < 2; pass++)
        assert_ok(braid_turtle_read_file(f->edit, BRAID_DEFAULT_GRAPH, path, NULL, &f->error), f->error);
    assert_int_equal(triple_count(f), 2);
    assert_contains(written(f), "<file:///");
    assert_int_equal(braid_turtle_read_file(f->edit, named, scratch_path("absent"), NULL, &f->error), BRAID_ERR_IO);
}

static void test_errors_have_a_line_and_a_column(void **state)
{
    static const struct {
        const char *line, *message;
        uint32_t column;
    } mistakes[] = {
        {"<urn:é> ex:p 1 .", "\"ex:p\" has no declared prefix", 9},
        {"<urn:s> <p> 1 .", "<p> is relative", 10},
        {"<urn:s> <urn:p> 1 2 .", "invalid Turtle", 19},
        {"<urn:s> <urn:p> 'abc", "ends in the middle", 21},
        {"<urn:s> <urn:p> 1", "ends in the middle", 18},
        {"<urn:s> <urn:p>", "ends in the middle", 16},
        {"<urn:s> <urn:p> '\xFF' .", "not UTF-8", 18},
        {"} <urn:s> <urn:p> 1 .", "invalid Turtle", 1},
    };
    fixture *f = *state;
    for (size_t i = 0; i < BRAID_COUNT(mistakes); i++) {
        f->in.length = 0;
        braid_buffer_print(&f->in, "<urn:a> <urn:b> 1 .\n%s", mistakes[i].line);
        assert_int_equal(read_text(f, braid_buffer_string(&f->in)), BRAID_ERR_SYNTAX);
        assert_contains(f->error.message, mistakes[i].message);
        assert_int_equal(f->error.line, 2);
        assert_int_equal(f->error.column, mistakes[i].column);
    }
    assert_ok(read_text(f, ""), f->error);
    assert_ok(read_text(f, "\xEF\xBB\xBF# nothing"), f->error);
}

static braid_status read_nested(fixture *f, const char *const form[4], size_t depth)
{
    f->in.length = 0;
    braid_buffer_add_string(&f->in, form[0]);
    for (size_t i = 0; i < 2 * depth + 1; i++)
        braid_buffer_add_string(&f->in, i < depth ? form[1] : i == depth ? " 1 " : form[2]);
    braid_buffer_add_string(&f->in, form[3]);
    return read_text(f, braid_buffer_string(&f->in));
}

static void test_nesting_stops_at_its_limit(void **state)
{
    static const char *const forms[][4] = {
        {"<urn:s> a ", "[ a ", "]", "."},  {"", "[ a ", "]", "."},
        {"<urn:s> a ", "(", ")", "."},     {"", "(", ")", " a 1 ."},
        {"", "( 1 (2) 3 ", ")", " a 1 ."}, {"", "[ a [ a 1 ], ", "]", "."},
    };
    fixture *f = *state;
    for (size_t i = 0; i < BRAID_COUNT(forms); i++) {
        const size_t most =
            BRAID_MAX_NESTING - (strlen(forms[i][1]) > 4); // The longer forms hold a level of their own.
        assert_ok(read_nested(f, forms[i], most), f->error);
        assert_int_equal(read_nested(f, forms[i], most + 1), BRAID_ERR_LIMIT);
        assert_int_equal(read_nested(f, forms[i], 50000), BRAID_ERR_LIMIT);
        assert_contains(f->error.message, "200");
    }
}

static void test_cut_and_mangled_documents_are_read_or_refused(void **state)
{
    fixture *f = *state;
    uint64_t seed = 3;
    for (size_t round = 0; round < 3000; round++) {
        char text[sizeof tour];
        memcpy(text, tour, sizeof tour);
        if (round < sizeof tour)
            text[round] = '\0';
        for (size_t i = 0; round >= sizeof tour && i <= round % 3; i++)
            text[random_below(&seed, sizeof tour - 1)] = tour[random_below(&seed, sizeof tour - 1)];
        const braid_status status = read_text(f, text);
        assert_true(status == BRAID_OK || (status == BRAID_ERR_SYNTAX && f->error.line > 0));
    }
}

static void test_descriptions_are_cut_between_characters(void **state)
{
    fixture *f = *state;
    for (size_t i = 0; i < 500; i++)
        braid_buffer_add_string(&f->in, "€");
    const braid_term_id id = braid_graph_intern(start_afresh(f), braid_term_iri(braid_buffer_string(&f->in)));
    const braid_description description = braid_graph_describe_triple(f->edit, braid_triple(id, id, BRAID_NO_TERM));
    assert_contains(description.text, "€... <€");
    assert_true(braid_utf8_valid(description.text, strlen(description.text)));
    braid_iri_add_name(&f->out, "Größe 1/x_%");
    assert_string_equal(braid_buffer_string(&f->out), "Größe%201%2Fx_%25");
}

static braid_status read_and_write(braid_memory *memory, void *path)
{
    braid_graph *edit = braid_graph_edit(memory, NULL);
    if (!edit)
        return BRAID_ERR_NO_MEMORY;
    braid_buffer out = {.memory = memory};
    braid_status status = braid_turtle_read_file(edit, BRAID_DEFAULT_GRAPH, path, NULL, NULL);
    braid_turtle_write(&out, edit, BRAID_DEFAULT_GRAPH);
    if (status == BRAID_OK)
        status = braid_buffer_status(&out);
    braid_buffer_fini(&out);
    braid_graph_release(edit);
    return status;
}

static void test_running_out_of_memory_is_reported(BRAID_UNUSED void **state)
{
    fail_each_allocation(read_and_write, (void *)scratch_file("tour.ttl", tour, strlen(tour)));
}

static void test_the_w3c_files_survive_writing(void **state)
{
    fixture *f = *state;
    glob_t found;
    braid_buffer_print(&f->in, "%s/*/*/*.ttl", shared_path("data/w3c"));
    assert_int_equal(glob(braid_buffer_string(&f->in), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (braid_turtle_read_file(start_afresh(f), BRAID_DEFAULT_GRAPH, found.gl_pathv[i], NULL, &f->error))
            stop_test("%s:%u: %s", found.gl_pathv[i], f->error.line, f->error.message);
        const size_t count = triple_count(f);
        assert_ok(read_text(f, written(f)), f->error);
        assert_int_equal(triple_count(f), count);
    }
    globfree(&found);
}

#define TURTLE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TURTLE_TEST(test_writing_is_sorted_and_grouped),
        TURTLE_TEST(test_every_kind_of_term_is_read_and_written),
        TURTLE_TEST(test_each_document_has_its_own_blank_nodes_and_base),
        TURTLE_TEST(test_errors_have_a_line_and_a_column),
        TURTLE_TEST(test_nesting_stops_at_its_limit),
        TURTLE_TEST(test_cut_and_mangled_documents_are_read_or_refused),
        TURTLE_TEST(test_descriptions_are_cut_between_characters),
        TURTLE_TEST(test_running_out_of_memory_is_reported),
        TURTLE_TEST(test_the_w3c_files_survive_writing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
