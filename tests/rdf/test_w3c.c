// The W3C's SPARQL 1.0 and 1.1 suites, run from their manifests.
#include "results.h"

#include <glob.h>
#include <stdlib.h>

#define MF "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#"
#define QT "http://www.w3.org/2001/sw/DataAccess/tests/test-query#"
#define UT "http://www.w3.org/2009/sparql/tests/test-update#"

enum { TESTS_IN_THE_SUITES = 348 };

// Each name is followed by a space. docs/sparql.md must say why it fails.
static const char known_failures[] = "";

static braid_memory memory;
static braid_arena arena = {.memory = &memory};
static braid_graph *manifest;

static braid_term_id object_of(braid_term_id subject, const char *predicate)
{
    braid_matches found = braid_graph_match(manifest, braid_graph_objects(manifest, subject, predicate));
    return braid_matches_next(&found) ? found.quad.object : BRAID_NO_TERM;
}

static const char *term_text(braid_term_id id)
{
    return ((const braid_term *)must(braid_graph_term(manifest, id)))->text;
}

static const char *path_of(braid_term_id file)
{
    return term_text(file) + strlen("file://");
}

static void load(braid_graph *edit, const char *name, const char *path)
{
    braid_error error;
    const braid_term_id into = name ? braid_graph_intern(edit, braid_term_iri(name)) : BRAID_DEFAULT_GRAPH;
    assert_ok(braid_turtle_read_file(edit, into, path, NULL, &error), error);
}

static braid_graph *dataset_of(braid_term_id node)
{
    braid_graph *edit = must(braid_graph_edit(&memory, NULL));
    BRAID_GRAPH_EACH(part, manifest, braid_triple(node, BRAID_ANY_TERM, BRAID_ANY_TERM)) {
        const char *role = term_text(part.quad.predicate);
        const braid_term_id file = part.quad.object;
        if (strcmp(role, QT "data") == 0 || strcmp(role, UT "data") == 0)
            load(edit, NULL, path_of(file));
        else if (strcmp(role, QT "graphData") == 0)
            load(edit, term_text(file), path_of(file));
        else if (strcmp(role, UT "graphData") == 0)
            load(edit, term_text(object_of(file, BRAID_NS_RDFS "label")), path_of(object_of(file, UT "graph")));
    }
    return edit;
}

// NULL if it is refused.
static const braid_sparql *parse(braid_term_id file, bool *is_ordered)
{
    size_t length;
    const char *text = read_whole_file(&arena, path_of(file), &length), *order = strcasestr(text, "ORDER BY");
    const braid_sparql *request;
    braid_sparql_parse(&memory, text, length, &(braid_sparql_options){.base_iri = term_text(file)}, &request, NULL);
    *is_ordered = order && !strchr(order, '}');
    return request;
}

static bool run_update(braid_sparql_runner *runner, braid_term_id test, results *actual)
{
    braid_graph *edit = dataset_of(object_of(test, MF "action"));
    const bool ran = braid_sparql_update(runner, edit, &(braid_sparql_input){0}, NULL) == BRAID_OK;
    results_add_quads(actual, edit);
    braid_graph_release(edit);
    return ran;
}

static bool run_query(braid_sparql_runner *runner, braid_term_id test, results *actual)
{
    const braid_graph *version;
    braid_sparql_answer answer;
    assert_int_equal(braid_graph_keep(dataset_of(object_of(test, MF "action")), &version), BRAID_OK);
    const bool ran = braid_sparql_query(runner, version, &(braid_sparql_input){0}, &answer, NULL) == BRAID_OK;
    if (ran)
        results_add_answer(actual, &answer);
    braid_graph_release(version);
    return ran;
}

static bool gives_result(const braid_sparql *request, braid_term_id test, bool is_ordered)
{
    results expected = {.arena = &arena}, actual = expected;
    if (request->kind == BRAID_SPARQL_UPDATE) {
        braid_graph *after = dataset_of(object_of(test, MF "result"));
        results_add_quads(&expected, after);
        braid_graph_release(after);
    } else {
        results_add_file(&expected, path_of(object_of(test, MF "result")), request->kind == BRAID_SPARQL_CONSTRUCT);
    }
    memcpy(actual.columns, expected.columns, sizeof actual.columns);
    braid_sparql_runner *runner = must(braid_sparql_runner_new(&memory, request));
    const bool ran = (request->kind == BRAID_SPARQL_UPDATE ? run_update : run_query)(runner, test, &actual);
    braid_sparql_runner_free(runner);
    return ran && results_same(&expected, &actual, is_ordered);
}

static bool passes(braid_term_id test)
{
    const bool is_negative = braid_graph_is_a(manifest, test, MF "NegativeSyntaxTest11");
    const bool is_update = braid_graph_is_a(manifest, test, MF "UpdateEvaluationTest");
    const braid_term_id action = object_of(test, MF "action");
    bool is_ordered;
    const braid_sparql *request =
        parse(is_negative ? action : object_of(action, is_update ? UT "request" : QT "query"), &is_ordered);
    const bool passed = is_negative ? !request : request && gives_result(request, test, is_ordered);
    braid_sparql_free(request);
    return passed;
}

static size_t run_manifest(const char *path, braid_buffer *failures)
{
    size_t count = 0;
    manifest = must(braid_graph_edit(&memory, NULL));
    load(manifest, NULL, path);
    for (braid_term_id cell = object_of(BRAID_ANY_TERM, MF "entries"), test;
         (test = object_of(cell, BRAID_NS_RDF "first")); cell = object_of(cell, BRAID_NS_RDF "rest"), count++)
        if (!passes(test))
            braid_buffer_print(failures, "%s ", strrchr(term_text(test), '#') + 1);
    braid_graph_release(manifest);
    braid_arena_rewind(&arena, (braid_arena_mark){0});
    return count;
}

static void test_all_pass_but_the_known_failures(BRAID_UNUSED void **state)
{
    glob_t manifests;
    braid_buffer failures = {.memory = &memory};
    size_t count = 0;
    assert_int_equal(
        glob(braid_arena_print(&arena, "%s/*/*/manifest.ttl", shared_path("data/w3c")), 0, NULL, &manifests), 0);
    for (size_t i = 0; i < manifests.gl_pathc; i++)
        count += run_manifest(manifests.gl_pathv[i], &failures);
    globfree(&manifests);
    assert_string_equal(braid_buffer_string(&failures), known_failures);
    assert_int_equal(count, TESTS_IN_THE_SUITES);
    braid_buffer_fini(&failures);
    braid_arena_fini(&arena);
    assert_int_equal(memory.used_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_all_pass_but_the_known_failures)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
