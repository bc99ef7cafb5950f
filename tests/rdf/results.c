#include "results.h"

#include <expat.h>
#include <stdlib.h>

#define RS "http://www.w3.org/2001/sw/DataAccess/tests/result-set#"

static void add_row(results *out)
{
    assert_true(out->row_count++ < MOST_ROWS);
}

// The suites spell computed numbers in more than one way, so a number is compared by its type and value.
static void set_cell(results *out, const char *name, braid_term term)
{
    size_t column = 0;
    while (out->columns[column] && strcmp(out->columns[column], name) != 0)
        assert_true(++column < MOST_CELLS);
    out->columns[column] = braid_arena_print(out->arena, "%s", name);
    braid_buffer text = {.memory = out->arena->memory};
    char digits[BRAID_NUMBER_CHARS];
    double real;
    const char *type = term.datatype ? strrchr(term.datatype, '#') : NULL;
    if (type && strstr("#decimal #float #double", type) && braid_real_parse(term.text, term.length, &real)) {
        term.length = braid_real_print(real, digits);
        term.text = digits;
    }
    term.datatype = type && strcmp(type, "#string") == 0 ? NULL : term.datatype;
    braid_term_print(&text, &term);
    for (size_t i = term.language ? text.length - strlen(term.language) : text.length; i < text.length; i++)
        text.bytes[i] |= 0x20;
    out->rows[out->row_count - 1][column] = braid_arena_string(out->arena, text.bytes, text.length);
    braid_buffer_fini(&text);
}

static void add_truth(results *out, const char *truth)
{
    add_row(out);
    set_cell(out, "boolean", braid_term_literal(truth, NULL));
}

void results_add_quads(results *out, const braid_graph *graph)
{
    for (braid_term_id name = BRAID_DEFAULT_GRAPH; name; name = braid_graph_next_named(graph, name)) {
        BRAID_GRAPH_EACH(match, graph, ((braid_quad){BRAID_ANY_TERM, BRAID_ANY_TERM, BRAID_ANY_TERM, name})) {
            add_row(out);
            set_cell(out, "s", *braid_graph_term(graph, match.quad.subject));
            set_cell(out, "p", *braid_graph_term(graph, match.quad.predicate));
            set_cell(out, "o", *braid_graph_term(graph, match.quad.object));
            if (name != BRAID_DEFAULT_GRAPH)
                set_cell(out, "g", *braid_graph_term(graph, name));
        }
    }
}

void results_add_answer(results *out, const braid_sparql_answer *answer)
{
    if (answer->kind == BRAID_SPARQL_ASK)
        add_truth(out, answer->truth ? "true" : "false");
    if (answer->kind == BRAID_SPARQL_CONSTRUCT)
        results_add_quads(out, answer->graph);
    for (size_t row = 0; row < answer->row_count; row++) {
        add_row(out);
        for (size_t column = 0; column < answer->column_count; column++)
            if (answer->cells[row * answer->column_count + column])
                set_cell(out, answer->columns[column], *answer->cells[row * answer->column_count + column]);
    }
}

// ---- XML: the results format, and result sets in RDF/XML, whose solutions are written in order ----------------------

typedef struct {
    results *out;
    const char *text, *name, *datatype, *language, *resource, *label;
} xml_reader;

static const char *attribute(const xml_reader *self, const char **attributes, const char *ending)
{
    for (; *attributes; attributes += 2)
        if (strcmp(*attributes, ending) == 0 ||
            (strncmp(*attributes, "rdf:", 4) == 0 && strcmp(*attributes + 4, ending) == 0))
            return braid_arena_print(self->out->arena, "%s", attributes[1]);
    return NULL;
}

static void on_start(void *user, const char *tag, const char **attributes)
{
    xml_reader *self = user;
    if (strcmp(tag, "result") == 0 || strcmp(tag, "rs:solution") == 0)
        add_row(self->out);
    *self = (xml_reader){self->out,
                         "",
                         strcmp(tag, "binding") == 0 ? attribute(self, attributes, "name") : self->name,
                         attribute(self, attributes, "datatype"),
                         attribute(self, attributes, "xml:lang"),
                         attribute(self, attributes, "resource"),
                         attribute(self, attributes, "nodeID")};
}

static void on_text(void *user, const char *text, int length)
{
    xml_reader *self = user;
    self->text = braid_arena_print(self->out->arena, "%s%.*s", self->text, length, text);
}

static void on_end(void *user, const char *tag)
{
    xml_reader *self = user;
    const char *named = self->resource ? self->resource : self->label;
    braid_term term = braid_term_literal(named ? named : self->text, self->datatype);
    term.language = self->language;
    if (self->resource || strcmp(tag, "uri") == 0)
        term.kind = BRAID_TERM_IRI;
    if (self->label || strcmp(tag, "bnode") == 0)
        term.kind = BRAID_TERM_BLANK;
    if (strcmp(tag, "rs:variable") == 0)
        self->name = self->text;
    else if (strcmp(tag, "boolean") == 0)
        add_truth(self->out, self->text);
    else if (strstr(" uri bnode literal rs:value ", braid_arena_print(self->out->arena, " %s ", tag)))
        set_cell(self->out, self->name, term);
}

static void add_xml(results *out, const char *text, size_t length)
{
    XML_Parser parser = must(XML_ParserCreate(NULL));
    xml_reader reader = {.out = out, .text = ""};
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    assert_int_equal(XML_Parse(parser, text, (int)length, true), XML_STATUS_OK);
    XML_ParserFree(parser);
}

// ---- JSON and Turtle ------------------------------------------------------------------------------------------------

static braid_json member(braid_json object, const char *name)
{
    braid_json found = {0};
    return braid_json_member(object, name, strlen(name), &found) ? found : (braid_json){0};
}

static const char *unquoted(results *out, braid_json string)
{
    char *text = string.bytes ? must(braid_arena_zeroed(out->arena, string.length)) : NULL;
    if (text)
        braid_json_unquote(string, text);
    return text;
}

static void add_json(results *out, braid_json document)
{
    braid_json solution, name, cell;
    for (braid_json_walk rows = braid_json_enter(member(member(document, "results"), "bindings"));
         braid_json_next(&rows, NULL, &solution);) {
        add_row(out);
        for (braid_json_walk cells = braid_json_enter(solution); braid_json_next(&cells, &name, &cell);) {
            assert_string_equal(unquoted(out, member(cell, "type")), "literal");
            set_cell(out, must(unquoted(out, name)),
                     braid_term_literal(must(unquoted(out, member(cell, "value"))),
                                        unquoted(out, member(cell, "datatype"))));
        }
    }
}

static const braid_term *object_of(const braid_graph *graph, braid_term_id subject, const char *predicate)
{
    braid_term_id object = BRAID_NO_TERM;
    assert_int_equal(braid_graph_get(graph, subject, predicate, &object, NULL), BRAID_OK);
    return braid_graph_term(graph, object);
}

static void add_result_set(results *out, const braid_graph *graph)
{
    BRAID_GRAPH_EACH(truth, graph, braid_graph_objects(graph, BRAID_ANY_TERM, RS "boolean"))
        add_truth(out, braid_graph_term(graph, truth.quad.object)->text);
    for (int64_t index = 0; index < MOST_ROWS; index++) {
        BRAID_GRAPH_EACH(solution, graph, braid_graph_objects(graph, BRAID_ANY_TERM, RS "solution")) {
            const braid_term *place = object_of(graph, solution.quad.object, RS "index");
            if ((place ? strtol(place->text, NULL, 10) : 0) != index)
                continue;
            add_row(out);
            BRAID_GRAPH_EACH(cell, graph, braid_graph_objects(graph, solution.quad.object, RS "binding"))
                set_cell(out, object_of(graph, cell.quad.object, RS "variable")->text,
                         *object_of(graph, cell.quad.object, RS "value"));
        }
    }
}

void results_add_file(results *out, const char *path, bool are_triples)
{
    size_t length;
    const char *text = read_whole_file(out->arena, path, &length), *ending = strrchr(path, '.');
    if (strcmp(ending, ".srj") == 0) {
        add_json(out, (braid_json){text, length});
    } else if (strcmp(ending, ".ttl") != 0) {
        add_xml(out, text, length);
    } else {
        braid_graph *graph = must(braid_graph_edit(out->arena->memory, NULL));
        braid_error error;
        assert_ok(braid_turtle_read_file(graph, BRAID_DEFAULT_GRAPH, path, NULL, &error), error);
        (are_triples ? results_add_quads : add_result_set)(out, graph);
        braid_graph_release(graph);
    }
}

// ---- Comparing ------------------------------------------------------------------------------------------------------

typedef struct {
    const results *a, *b;
    bool in_order, is_taken[MOST_ROWS];
    const char *pairs[MOST_ROWS][2]; // Labels that stand for the same node.
    size_t pair_count;
} matching;

static bool cells_match(matching *self, const char *a, const char *b)
{
    if (!a || !b || *a != '_' || *b != '_')
        return a && b ? strcmp(a, b) == 0 : a == b;
    for (size_t i = 0; i < self->pair_count; i++) {
        const bool has_a = strcmp(self->pairs[i][0], a) == 0, has_b = strcmp(self->pairs[i][1], b) == 0;
        if (has_a || has_b)
            return has_a && has_b;
    }
    assert_true(self->pair_count < MOST_ROWS);
    self->pairs[self->pair_count][0] = a;
    self->pairs[self->pair_count++][1] = b;
    return true;
}

static bool rows_match_from(matching *self, size_t row)
{
    const size_t known = self->pair_count;
    for (size_t other = 0; row < self->a->row_count && other < self->b->row_count; other++, self->pair_count = known) {
        bool matches = !self->is_taken[other] && (!self->in_order || other == row);
        for (size_t column = 0; matches && column < MOST_CELLS; column++)
            matches = cells_match(self, self->a->rows[row][column], self->b->rows[other][column]);
        if (!matches)
            continue;
        const bool had_choice = self->pair_count > known;
        self->is_taken[other] = true;
        if (rows_match_from(self, row + 1))
            return true;
        self->is_taken[other] = false;
        if (!had_choice)
            break;
    }
    return row == self->a->row_count;
}

bool results_same(const results *a, const results *b, bool in_order)
{
    return a->row_count == b->row_count && rows_match_from(&(matching){.a = a, .b = b, .in_order = in_order}, 0);
}
