// Runs under ThreadSanitizer.
#include "rdf/rdf.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <stdio.h>

static braid_memory memory;

static const braid_graph *keep(braid_graph *edit)
{
    const braid_graph *version;
    assert_int_equal(braid_graph_keep(edit, &version), BRAID_OK);
    return must(version);
}

static int expect_no_memory_in_use(BRAID_UNUSED void **state)
{
    return memory.used_bytes != 0;
}

// ---- Against a table of booleans ------------------------------------------------------------------------------------

// A quad is a number whose digits are its parts. Terms are numbered too, and graph 0 is the default one.
enum { TERMS = 12, GRAPHS = 3, QUADS = TERMS * TERMS * TERMS * GRAPHS, ANY = -1, NAME_CHARS = 32 };

typedef struct {
    int parts[4];
} model_quad;

typedef struct {
    const braid_graph *graph;
    bool has[QUADS];
} model;

static model_quad model_quad_of(int number)
{
    return (model_quad){
        {number % TERMS, number / TERMS % TERMS, number / (TERMS * TERMS) % TERMS, number / (TERMS * TERMS * TERMS)}};
}

static bool model_matches(model_quad pattern, model_quad quad)
{
    for (size_t i = 0; i < 4; i++)
        if (pattern.parts[i] != ANY && pattern.parts[i] != quad.parts[i])
            return false;
    return pattern.parts[3] != ANY || quad.parts[3] != 0;
}

static braid_term numbered(int number, char name[NAME_CHARS])
{
    (void)snprintf(name, NAME_CHARS, "urn:%d", number);
    return braid_term_iri(name);
}

// With an edit, the terms are interned there.
static braid_quad real_quad(const braid_graph *graph, braid_graph *edit, model_quad quad)
{
    braid_term_id ids[4];
    for (size_t i = 0; i < 4; i++) {
        char name[NAME_CHARS];
        const braid_term term = numbered(quad.parts[i], name);
        if (quad.parts[i] == ANY)
            ids[i] = BRAID_ANY_TERM;
        else
            ids[i] = edit ? braid_graph_intern(edit, term) : braid_graph_find(graph, term);
    }
    return (braid_quad){ids[0], ids[1], ids[2], quad.parts[3] ? ids[3] : BRAID_DEFAULT_GRAPH};
}

static int number_of(const braid_graph *graph, braid_term_id id)
{
    int64_t number = 0;
    const braid_term *term = id == BRAID_DEFAULT_GRAPH ? NULL : must(braid_graph_term(graph, id));
    assert_true(!term || braid_integer_parse(term->text + strlen("urn:"), term->length - strlen("urn:"), &number));
    return (int)number;
}

static model_quad random_pattern(uint64_t *seed, uint64_t wildcards)
{
    model_quad pattern = model_quad_of((int)random_below(seed, QUADS));
    BRAID_EACH_BIT(part, wildcards)
        pattern.parts[part] = ANY;
    return pattern;
}

static void check_pattern(const model *state, model_quad pattern)
{
    const braid_graph *graph = state->graph;
    bool seen[QUADS] = {false};
    size_t count = 0;
    BRAID_GRAPH_EACH(match, graph, real_quad(graph, NULL, pattern)) {
        const int high = number_of(graph, match.quad.graph) * TERMS + number_of(graph, match.quad.object);
        seen[(high * TERMS + number_of(graph, match.quad.predicate)) * TERMS + number_of(graph, match.quad.subject)] =
            true;
        count++;
    }
    assert_int_equal(braid_graph_count(graph, real_quad(graph, NULL, pattern)), count);
    for (int number = 0; number < QUADS; number++) {
        if (seen[number] != (state->has[number] && model_matches(pattern, model_quad_of(number))))
            stop_test("quad %d is wrongly %s", number, seen[number] ? "matched" : "missed");
        count -= seen[number];
    }
    assert_int_equal(count, 0);
}

static void check_every_kind_of_pattern(const model *state, uint64_t *seed)
{
    for (uint64_t wildcards = 0; wildcards < 16; wildcards++)
        check_pattern(state, random_pattern(seed, wildcards));
}

static void change_at_random(model *state, braid_graph *edit, uint64_t *seed, bool grow)
{
    for (size_t i = 0; i < (grow ? 700 : 20); i++) {
        const int number = (int)random_below(seed, QUADS);
        braid_graph_add(edit, real_quad(edit, edit, model_quad_of(number)));
        state->has[number] = true;
    }
    for (size_t i = 0; i < (grow ? 4 : 30); i++) {
        const model_quad pattern = random_pattern(seed, random_below(seed, grow ? 7 : 15));
        braid_graph_remove(edit, real_quad(edit, NULL, pattern));
        for (int number = 0; number < QUADS; number++)
            state->has[number] &= !model_matches(pattern, model_quad_of(number));
    }
}

static void test_versions_and_edits_match_as_a_plain_set_does(BRAID_UNUSED void **state)
{
    model current = {.graph = keep(must(braid_graph_edit(&memory, NULL)))};
    uint64_t seed = 5;
    for (size_t round = 0; round < 24; round++) {
        braid_graph *edit = must(braid_graph_edit(&memory, current.graph));
        model next = current;
        next.graph = edit;
        change_at_random(&next, edit, &seed, round % 12 < 7);
        check_every_kind_of_pattern(&next, &seed);
        if (round % 5 == 4) {
            braid_graph_release(edit);
            continue;
        }
        next.graph = keep(edit);
        check_every_kind_of_pattern(&current, &seed);
        braid_graph_release(current.graph);
        current = next;
    }
    braid_graph_release(current.graph);
}

// ---- Terms and properties -------------------------------------------------------------------------------------------

static void test_terms_are_the_same_only_when_rdf_says_so(BRAID_UNUSED void **state)
{
    const braid_term terms[] = {
        braid_term_iri("a"),
        {.kind = BRAID_TERM_BLANK, .text = "a", .length = 1},
        braid_term_literal("a", NULL),
        braid_term_literal("a", "urn:en"),
        {.kind = BRAID_TERM_LITERAL, .text = "a", .length = 1, .language = "en-GB"},
        {.kind = BRAID_TERM_LITERAL, .text = "a\0b", .length = 3},
        {.kind = BRAID_TERM_LITERAL},
    };
    braid_graph *edit = must(braid_graph_edit(&memory, NULL));
    braid_term_id ids[BRAID_COUNT(terms)];
    for (size_t i = 0; i < BRAID_COUNT(terms); i++) {
        assert_int_equal(braid_graph_find(edit, terms[i]), BRAID_NO_TERM);
        ids[i] = braid_graph_intern(edit, terms[i]);
        assert_int_equal(braid_graph_find(edit, terms[i]), ids[i]);
    }
    assert_int_equal(braid_graph_find(edit, braid_term_literal("a", BRAID_NS_XSD "string")), ids[2]);
    assert_string_equal(braid_graph_term(edit, ids[4])->language, "en-gb");
    assert_int_equal(braid_graph_find(edit, *braid_graph_term(edit, ids[4])), ids[4]);
    assert_int_not_equal(braid_graph_new_blank(edit), braid_graph_new_blank(edit));

    braid_graph_add(edit, (braid_quad){ids[0], ids[0], ids[2], ids[1]});
    const braid_graph *version = keep(edit);
    for (size_t i = 0; i < BRAID_COUNT(terms); i++)
        assert_int_equal(braid_graph_find(version, terms[i]), i < 3 ? ids[i] : BRAID_NO_TERM);
    assert_int_equal(braid_graph_next_named(version, BRAID_NO_TERM), ids[1]);
    assert_int_equal(braid_graph_next_named(version, ids[1]), BRAID_NO_TERM);
    braid_graph_release(version);
}

static void test_properties_are_read_back_or_refused_by_name(BRAID_UNUSED void **state)
{
    static const char warm[] = BRAID_NS_QUERY "warm";
    braid_graph *edit = must(braid_graph_edit(&memory, NULL));
    braid_graph_add_iri(edit, warm, BRAID_RDF_TYPE, BRAID_NS "Query");
    braid_graph_add_text(edit, warm, BRAID_NS "name", "warm");
    braid_graph_add_integer(edit, warm, BRAID_NS "size", INT64_MIN);
    braid_graph_add_boolean(edit, warm, BRAID_NS "paused", true);
    const braid_term_id query = braid_graph_find_iri(edit, warm);
    braid_error error;
    braid_term_id id = BRAID_NO_TERM;
    const char *text = "default";
    int64_t integer = 0;
    bool boolean = false;

    assert_ok(braid_graph_get_text(edit, query, BRAID_NS "absent", &text, &error), error);
    assert_string_equal(text, "default");
    assert_ok(braid_graph_get_text(edit, query, BRAID_NS "name", &text, &error), error);
    assert_string_equal(text, "warm");
    assert_ok(braid_graph_get_integer(edit, query, BRAID_NS "size", &integer, &error), error);
    assert_ok(braid_graph_get_boolean(edit, query, BRAID_NS "paused", &boolean, &error), error);
    assert_true(integer == INT64_MIN && boolean);
    assert_ok(braid_graph_get(edit, query, BRAID_RDF_TYPE, &id, &error), error);
    assert_int_equal(braid_graph_count(edit, braid_graph_subjects(edit, BRAID_RDF_TYPE, id)), 1);
    assert_true(braid_graph_is_a(edit, query, BRAID_NS "Query") && !braid_graph_is_a(edit, query, BRAID_NS "Scan"));

    assert_int_equal(braid_graph_require(edit, query, BRAID_NS "root", &error), BRAID_ERR_INVALID);
    assert_string_equal(error.message, "query:warm has no braid:root");
    assert_int_equal(braid_graph_get_integer(edit, query, BRAID_NS "name", &integer, &error), BRAID_ERR_INVALID);
    assert_contains(error.message, "query:warm braid:name \"warm\"");
    assert_int_equal(braid_graph_get_text(edit, query, BRAID_NS "size", &text, &error), BRAID_ERR_INVALID);
    braid_graph_add_text(edit, warm, BRAID_NS "name", "hot");
    assert_int_equal(braid_graph_get(edit, query, BRAID_NS "name", &id, &error), BRAID_ERR_INVALID);
    assert_contains(error.message, "\"hot\"");

    braid_graph_remove_subject(edit, query);
    size_t count;
    const braid_graph_change *changes = braid_graph_changes(edit, &count);
    assert_true(count == 10 && changes[4].added && !changes[5].added && changes[9].quad.subject == query);
    braid_graph_release(edit);
}

// ---- Rewriting ------------------------------------------------------------------------------------------------------

static void add_filters(braid_graph *edit, int count)
{
    for (int i = 0; i < count; i++) {
        char name[NAME_CHARS];
        braid_graph_add_integer(edit, numbered(i, name).text, BRAID_NS "predicate", -i);
    }
}

// Releases `old`.
static const braid_graph *rewritten(const braid_graph *old, int filter, int64_t value)
{
    char name[NAME_CHARS];
    braid_graph *edit = must(braid_graph_edit(&memory, old));
    braid_graph_remove_subject(edit, braid_graph_find(edit, numbered(filter, name)));
    braid_graph_add_integer(edit, name, BRAID_NS "predicate", value);
    braid_graph_release(old);
    return keep(edit);
}

static const braid_graph *new_filters(int count)
{
    braid_graph *edit = must(braid_graph_edit(&memory, NULL));
    add_filters(edit, count);
    return keep(edit);
}

static void test_memory_stays_flat_over_rewrites(BRAID_UNUSED void **state)
{
    const braid_graph *graph = new_filters(500);
    const size_t at_start = memory.used_bytes;
    for (int round = 1; round <= 10000; round++)
        graph = rewritten(graph, round * 7 % 500, round);
    assert_in_range(memory.used_bytes, 1, at_start + at_start / 4);
    braid_graph_release(graph);
}

static void test_an_edit_copies_little_of_a_large_version(BRAID_UNUSED void **state)
{
    const braid_graph *old = new_filters(10000);
    const size_t whole = memory.used_bytes;
    const braid_graph *new = rewritten(braid_graph_retain(old), 5000, 1);
    assert_in_range(memory.used_bytes - whole, 1, whole / 100);
    braid_graph_release(old);
    braid_graph_release(new);
}

typedef struct {
    pthread_t thread;
    const braid_graph *version;
    int64_t sum;
} summing;

static void *sum_and_release(void *user)
{
    summing *reader = user;
    BRAID_GRAPH_EACH(match, reader->version, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM)) {
        int64_t value = 0;
        braid_term_to_integer(braid_graph_term(reader->version, match.quad.object), &value);
        reader->sum += value;
    }
    braid_graph_release(reader->version);
    return NULL;
}

static void test_readers_see_their_own_version_while_it_is_rewritten(BRAID_UNUSED void **state)
{
    enum { FILTERS = 200, STEP = 10 };
    summing readers[FILTERS / STEP] = {0};
    const braid_graph *graph = new_filters(FILTERS);
    for (int filter = 0; filter < FILTERS; filter++) {
        summing *reader = &readers[filter / STEP];
        if (filter % STEP == 0) {
            reader->version = braid_graph_retain(graph);
            reader->sum = (FILTERS * (FILTERS - 1) - filter * (filter - 1)) / 2; // Cancels those not yet zeroed.
            assert_int_equal(pthread_create(&reader->thread, NULL, sum_and_release, reader), 0);
        }
        graph = rewritten(graph, filter, 0);
    }
    braid_graph_release(graph);
    for (size_t i = 0; i < BRAID_COUNT(readers); i++) {
        pthread_join(readers[i].thread, NULL);
        assert_int_equal(readers[i].sum, 0);
    }
}

static braid_status edit_a_version(braid_memory *failing, void *base)
{
    braid_graph *edit = braid_graph_edit(failing, base);
    if (!edit)
        return BRAID_ERR_NO_MEMORY;
    const braid_quad all = braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM);
    add_filters(edit, 70);
    BRAID_GRAPH_EACH(match, edit, all) {
        assert_non_null(braid_graph_term(edit, match.quad.object));
    }
    braid_graph_remove(edit, all);
    const braid_graph *version;
    const braid_status status = braid_graph_keep(edit, &version);
    assert_true(status == BRAID_OK ? braid_graph_count(version, all) == 0 : !version);
    assert_int_equal(braid_graph_count(base, all), 50);
    braid_graph_release(version);
    return status;
}

static void test_a_failed_edit_leaves_its_base_alone(BRAID_UNUSED void **state)
{
    const braid_graph *base = new_filters(50);
    fail_each_allocation(edit_a_version, (void *)base);
    braid_graph_release(base);
}

#define GRAPH_TEST(test) cmocka_unit_test_teardown(test, expect_no_memory_in_use)

int main(void)
{
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(test_versions_and_edits_match_as_a_plain_set_does),
        GRAPH_TEST(test_terms_are_the_same_only_when_rdf_says_so),
        GRAPH_TEST(test_properties_are_read_back_or_refused_by_name),
        GRAPH_TEST(test_memory_stays_flat_over_rewrites),
        GRAPH_TEST(test_an_edit_copies_little_of_a_large_version),
        GRAPH_TEST(test_readers_see_their_own_version_while_it_is_rewritten),
        GRAPH_TEST(test_a_failed_edit_leaves_its_base_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
