// Seeded random edits of plan triples, with rows between them. An edit is refused and changes nothing, or it runs, and
// as the same operators that a new engine makes of those triples.
#include "rig.h"

#include <stdlib.h>

#define SOURCES                                                                                                 \
    "CREATE STREAM s (ts TIMESTAMP, k BIGINT, v DOUBLE, j JSON, WATERMARK FOR ts AS ts - INTERVAL '1s');"       \
    "CREATE STREAM u (ts TIMESTAMP, k BIGINT, v DOUBLE, j JSON, WATERMARK FOR ts AS ts);"                       \
    "CREATE TABLE t (k BIGINT PRIMARY KEY, name TEXT); INSERT INTO t VALUES (0, 'zero'), (1, 'one');"           \
    "CREATE MAP m WITH (path = '" BRAID_SOURCE_DIR "/tests/samples/map-1.map', refill = 'inline', mesh = 500);" \
    "CREATE QUERY c AS SELECT k, max(v) AS v FROM s GROUP BY k HAVING count(*) <> 3 EMIT CHANGES;"

// Every class of node is in one of them. The last few need finite input.
// NOLINTBEGIN(bugprone-suspicious-missing-comma): the long ones take two lines.
static const char *const selects[] = {
    "SELECT ts, k, v / k AS v FROM s WHERE v > 1",
    "SELECT a.k, b.v FROM s [RANGE 3 SECONDS] a JOIN u [RANGE 2 SECONDS] b ON a.k = b.k",
    "SELECT a.k, d.v FROM s [ROWS 3] a, u [PARTITION BY k ROWS 1] b, s [ROWS 2] d WHERE a.k = b.k AND b.v < d.v",
    "SELECT a.ts, b.k FROM s a FULL JOIN u b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '2s'",
    "SELECT s.k, name, x FROM s LEFT JOIN t ON t.k = s.k CROSS JOIN UNNEST(j) AS x WHERE v > 0",
    "SELECT window_end, k, avg(v) AS v FROM TUMBLE(s, ts, INTERVAL '4s') WHERE v > 0 GROUP BY window_end, k",
    "SELECT k, median(v) AS v FROM HOP(s, ts, INTERVAL '2s', INTERVAL '6s') GROUP BY window_start, k HAVING count(*) > "
    "1",
    "SELECT k, count(DISTINCT v) AS v FROM SESSION(s PARTITION BY k, ts, INTERVAL '2s') GROUP BY window_start, k",
    "SELECT k, sum(v) OVER (PARTITION BY k ORDER BY ts) AS v, lag(v) OVER (ORDER BY ts) AS was FROM s",
    "SELECT k, row_number() OVER (PARTITION BY window_end ORDER BY v DESC) AS place FROM"
    "  (SELECT window_end, k, sum(v) AS v FROM TUMBLE(u, ts, INTERVAL '3s') GROUP BY window_end, k)",
    "SELECT _source, ?value AS v FROM ?x METADATA { SELECT ?x ?value { VALUES (?k) { SELECT k FROM u }"
    "  VALUES (?k ?x ?value) { (0 stream:s 'v') (1 stream:u 'v') } } }",
    "SELECT id AS k, name FROM MAP_AROUND(m, s, k * 0.01, 51.5, span => 1)",
    "SELECT a.k, r.id AS v FROM s a LEFT NEAREST JOIN m r ON ST_DWithin(r.geom, ST_Point(a.v / 1000, 51.5), 90)",
    "SELECT a.k, r.id AS v FROM s a NEAREST JOIN MAP_AROUND(m, u, k * 0.01, 51.5) r"
    "  ON ST_DWithin(r.geom, ST_Point(0, 51.5), 90)",
    "SELECT window_end, a, r AS v FROM CORRELATE(s, series => k, value => v, step => INTERVAL '1s', points => 4,"
    "  every => 1, threshold => 0.5, max_gap => 3)",
    "SELECT series, mean AS v FROM SUMMARIZE(u, points => 4, every => 2)",
    "SELECT k, lag(v) OVER (ORDER BY ts) AS v FROM (SELECT k, v FROM s)",
    "SELECT k, v FROM c WHERE v > 1 UNION ALL SELECT k, k FROM u",
    "SELECT DISTINCT k, v FROM s ORDER BY v DESC NULLS LAST LIMIT 5 OFFSET 1",
    "SELECT t.name, count(*) AS v FROM t JOIN u ON t.k < u.k GROUP BY t.name",
    "SELECT a.k, b.name FROM t a JOIN t b ON a.k <= b.k",
};
// NOLINTEND(bugprone-suspicious-missing-comma)
enum { FINITE_SELECTS = 3, EDITS = 30 };

// What no sample says.
static const char *const oddities[][2] = {
    {"braid:source", "query:c"},
    {"braid:source", "query:reader"},
    {"braid:source", "stream:braid_rejects"},
    {"braid:kind", "'right'"},
    {"braid:kind", "'left'"},
    {"braid:kind", "'inner'"},
    {"braid:strategy", "'trees'"},
    {"braid:parallel", "'always'"},
    {"braid:timezone", "'Europe/Berlin'"},
    {"braid:size", "'0 seconds'"},
    {"braid:size", "'1 day'"},
    {"braid:slide", "'0 seconds'"},
    {"braid:slide", "'7 seconds'"},
    {"braid:gap", "'0 seconds'"},
    {"braid:gap", "'106751991 days'"},
    {"braid:range", "'106751991 days'"},
    {"braid:range", "'0 seconds'"},
    {"braid:rows", "0"},
    {"braid:rows", "9223372036854775807"},
    {"braid:limit", "0"},
    {"braid:offset", "9223372036854775807"},
    {"braid:position", "-9"},
    {"braid:name", "'_time'"},
    {"braid:name", "'window_end'"},
    {"braid:time", "'_time'"},
    {"braid:time", "'window_time'"},
    {"braid:expression", "'NULL'"},
    {"braid:expression", "'*'"},
    {"braid:expression", "'_row'"},
    {"braid:expression", "\"'text'\""},
    {"braid:condition", "'true'"},
    {"braid:condition", "'NULL'"},
    {"braid:predicate", "'1 / 0 > 1'"},
    {"braid:emitChanges", "true"},
    {"braid:map", "stream:s"},
    {"braid:span", "'2'"},
    {"braid:mesh", "'0'"},
    {"braid:latitude", "'v * 100'"},
    {"braid:points", "'1'"},
    {"braid:points", "'9223372036854775807'"},
    {"braid:every", "'0'"},
    {"braid:step", "\"INTERVAL '0s'\""},
    {"braid:threshold", "'NULL'"},
    {"braid:method", "'dft'"},
    {"braid:method", "'hierarchy'"},
};

typedef struct {
    const char *subject, *predicate, *object;
} triple;

typedef BRAID_ARRAY(triple) triples;

typedef struct {
    rig *rig;
    uint64_t seed;
    triples samples[BRAID_COUNT(selects)];
    triples plan;
    const char *turtle;
    int second;
    size_t grafts, accepted, refused;
} trial;

static const char *describe(rig *r, braid_plans_format format)
{
    braid_buffer text = {.memory = &r->memory};
    braid_runtime_describe_plans(r->runtime, format, &text);
    const char *copy = must(braid_arena_print(&r->arena, "%s", braid_buffer_string(&text)));
    braid_buffer_fini(&text);
    return copy;
}

static const char *spell(rig *r, const braid_graph *graph, braid_term_id id)
{
    return must(braid_arena_print(&r->arena, "%s", braid_graph_describe(graph, id).text));
}

static void add_triples_of_q(rig *r, const char *turtle, triples *out)
{
    braid_graph *graph = must(braid_graph_edit(&r->memory, NULL));
    assert_ok(braid_turtle_read(graph, BRAID_DEFAULT_GRAPH, turtle, strlen(turtle), NULL, &r->error), r->error);
    BRAID_GRAPH_EACH(match, graph, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM))
        if (strstr(braid_graph_term(graph, match.quad.subject)->text, BRAID_NS_QUERY "q"))
            assert_true(
                braid_arena_push(&r->arena, out,
                                 (triple){spell(r, graph, match.quad.subject), spell(r, graph, match.quad.predicate),
                                          spell(r, graph, match.quad.object)}));
    braid_graph_release(graph);
}

// One with this predicate, if a few tries find one.
static triple pick(trial *self, triples from, const char *predicate)
{
    triple found;
    int tries = 200;
    do
        found = from.items[random_below(&self->seed, from.count)];
    while (predicate && strcmp(found.predicate, predicate) != 0 && --tries);
    return found;
}

static void set(braid_buffer *out, triple to)
{
    braid_buffer_print(out, "DELETE WHERE { %s %s ?o } ; INSERT DATA { %s %s %s } ; ", to.subject, to.predicate,
                       to.subject, to.predicate, to.object);
}

static bool is_under(const char *term, const char *node)
{
    return strncmp(term, node, strlen(node) - 1) == 0;
}

static const char *graft_term(trial *self, const char *term, const char *node, const char *below)
{
    const int stem = (int)strlen("<" BRAID_NS_QUERY "q/");
    if (is_under(term, node))
        return must(braid_arena_print(&self->rig->arena, "%.*sgraft%zu%s", stem, term, self->grafts, term + stem));
    return is_under(term, "<" BRAID_NS_QUERY "q/>") ? below : term;
}

// Put a copy of another plan's node, with its lists, between two nodes of this one.
static void graft(trial *self, triples donor, braid_buffer *out)
{
    const triple link = pick(self, self->plan, random_below(&self->seed, 3) ? "braid:input" : "braid:root");
    const char *node = pick(self, donor, "braid:query").subject;
    self->grafts++;
    set(out, (triple){link.subject, link.predicate, graft_term(self, node, node, NULL)});
    for (const triple *t = donor.items; t < donor.items + donor.count; t++)
        if (is_under(t->subject, node))
            braid_buffer_print(out, "INSERT DATA { %s %s %s } ; ", graft_term(self, t->subject, node, link.object),
                               t->predicate, graft_term(self, t->object, node, link.object));
}

static void add_edit(trial *self, braid_buffer *out)
{
    const triples donor = self->samples[random_below(&self->seed, BRAID_COUNT(selects))];
    const triple own = pick(self, self->plan, NULL), foreign = pick(self, donor, NULL);
    const char *const *odd = oddities[random_below(&self->seed, BRAID_COUNT(oddities))];
    switch (random_below(&self->seed, 10)) {
    case 0:
        braid_buffer_print(out, "DELETE DATA { %s %s %s } ; ", own.subject, own.predicate, own.object);
        break;
    case 1:
        braid_buffer_print(out, "INSERT DATA { %s %s %s } ; ", own.subject, foreign.predicate, foreign.object);
        break;
    case 2:
        set(out, (triple){own.subject, own.predicate, pick(self, donor, own.predicate).object});
        break;
    case 3:
        set(out, (triple){own.subject, own.predicate, pick(self, self->plan, own.predicate).object});
        break;
    case 4:
        set(out, (triple){pick(self, self->plan, "braid:input").subject, "braid:input",
                          pick(self, self->plan, "braid:query").subject});
        break;
    case 5:
        set(out, (triple){"query:q", "braid:root", pick(self, self->plan, "braid:query").subject});
        break;
    case 6:
    case 7:
        set(out, (triple){pick(self, self->plan, odd[0]).subject, odd[0], odd[1]});
        break;
    default:
        graft(self, donor, out);
    }
}

static void insert_rows(trial *self)
{
    for (int i = 0; i < 4; i++) {
        self->second += (int)random_below(&self->seed, 2);
        run(self->rig, "INSERT INTO %s VALUES (to_timestamp(%d), %zu, nullif(%zu, 4), '[1, 2]')", i % 2 ? "s" : "u",
            1704060000 + self->second - (int)random_below(&self->seed, 3), random_below(&self->seed, 3),
            random_below(&self->seed, 5));
    }
}

static void look_at_plan(trial *self)
{
    self->turtle = describe(self->rig, BRAID_PLANS_TURTLE);
    self->plan = (triples){0};
    add_triples_of_q(self->rig, self->turtle, &self->plan);
}

static void edit_once(trial *self)
{
    rig *r = self->rig;
    braid_buffer text = {.memory = &r->memory}, answer = {.memory = &r->memory};
    for (size_t count = 1 + random_below(&self->seed, 4) / 3; count; count--)
        add_edit(self, &text);
    const braid_script request = {.text = text.bytes, .length = text.length - strlen("; ")};
    const braid_status status = braid_runtime_sparql(r->runtime, &request, BRAID_SPARQL_JSON, &answer, &r->error);
    braid_buffer_fini(&text);
    *(status == BRAID_OK ? &self->accepted : &self->refused) += 1;
    if (status == BRAID_OK) {
        look_at_plan(self);
        insert_rows(self);
        heard_so_far(r);
        return;
    }
    assert_true(status != BRAID_ERR_NO_MEMORY && r->error.message[0]);
    assert_string_equal(describe(r, BRAID_PLANS_TURTLE), self->turtle);
}

static rig *open_with_sources(braid_runtime_mode mode)
{
    rig *r = rig_open((braid_runtime_options){.mode = mode});
    run(r, SOURCES);
    return r;
}

static char *cut_lines_at(char *text, const char *mark)
{
    for (char *at = strstr(text, mark); at; at = strstr(at, mark)) {
        const char *rest = must(strchr(at, '\n'));
        memmove(at, rest, strlen(rest) + 1);
    }
    return text;
}

// Without what depends on where this thread happens to be, or on the rows so far.
static const char *operators_of(rig *r)
{
    return cut_lines_at(cut_lines_at((char *)describe(r, BRAID_PLANS_TEXT), "(home:"), "- reads ");
}

static void compare_with_a_new_engine(trial *self, braid_runtime_mode mode)
{
    rig *fresh = open_with_sources(mode);
    assert_ok(braid_runtime_load_plans(fresh->runtime, self->turtle, strlen(self->turtle), &fresh->error),
              fresh->error);
    assert_string_equal(operators_of(self->rig), operators_of(fresh));
    rig_close(fresh);
}

static void play_round(trial *self, size_t round)
{
    const size_t which = round % BRAID_COUNT(selects), variant = round / BRAID_COUNT(selects);
    const bool is_finite = which >= BRAID_COUNT(selects) - FINITE_SELECTS || variant % 2;
    const braid_runtime_mode mode = is_finite ? BRAID_SCRIPTED : BRAID_EMBEDDED;
    rig *r = self->rig = open_with_sources(mode);
    self->seed = round + 1;
    run(r, "CREATE QUERY q AS %s; CREATE QUERY reader AS SELECT %s FROM q", selects[which],
        variant % 3 == 2 ? "*" : "1 AS one");
    listen_to(r, "reader");
    look_at_plan(self);
    insert_rows(self);
    for (size_t i = 0; i < EDITS; i++)
        edit_once(self);
    compare_with_a_new_engine(self, mode);
    if (is_finite)
        assert_ok(braid_runtime_run(r->runtime, NULL, NULL, &r->error), r->error);
    heard_so_far(r);
    rig_close(r);
}

static size_t current_round;

static void test_an_edit_is_refused_or_runs(BRAID_UNUSED void **state)
{
    const size_t rounds = rounds_of(3 * BRAID_COUNT(selects));
    rig *library = open_with_sources(BRAID_PLANNING);
    trial self = {0};
    for (size_t i = 0; i < BRAID_COUNT(selects); i++) {
        run(library, "CREATE OR REPLACE QUERY q AS %s", selects[i]);
        add_triples_of_q(library, describe(library, BRAID_PLANS_TURTLE), &self.samples[i]);
    }
    for (current_round = 0; current_round < rounds; current_round++)
        play_round(&self, current_round);
    assert_true(self.accepted > self.refused / 10 && self.refused > self.accepted / 10);
    rig_close(library);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_an_edit_is_refused_or_runs)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (failures)
        print_error("in round %zu, which is seeded by its number\n", current_round);
    return failures;
}
