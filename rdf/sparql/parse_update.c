// The operations of an update, and templates of triples.
#include "parser.h"

static void template_block(parser *self, bool takes_graphs)
{
    braid_syntax_open(self, "{");
    while (!braid_syntax_at(self, "}")) {
        if (takes_graphs && braid_syntax_accept(self, "GRAPH")) {
            const place outer = self->template_graph;
            self->template_graph = braid_syntax_variable_or_iri(self);
            template_block(self, false);
            self->template_graph = outer;
        } else {
            braid_syntax_triples(self);
            if (!braid_syntax_at(self, ".") && !braid_syntax_at(self, "}") && !braid_syntax_at(self, "GRAPH"))
                braid_syntax_expected(self, "\".\" or \"}\"");
        }
        braid_syntax_accept(self, ".");
    }
    braid_syntax_close(self, "}");
}

void braid_syntax_templates(parser *self, template_list *out, bool takes_graphs)
{
    self->templates = out;
    template_block(self, takes_graphs);
    self->templates = NULL;
    self->refuses_blanks = self->refuses_variables = NULL;
}

void braid_syntax_templates_as_pattern(parser *self, template_list *out, bool takes_graphs)
{
    braid_syntax_templates(self, out, takes_graphs);
    const size_t first_blank = self->query->variables.count;
    for (size_t i = 0; i < self->query->new_blank_count; i++)
        braid_syntax_new_variable(self);
    for (size_t i = 0; i < out->count; i++) {
        quad_template quad = out->items[i];
        for (size_t part = 0; part < TRIPLE_PARTS; part++)
            if (quad.places[part].kind == PLACE_NEW_BLANK)
                quad.places[part] = (place){PLACE_VARIABLE, first_blank + quad.places[part].index};
        self->group = self->query->where;
        if (quad.places[GRAPH].kind) {
            self->group = braid_syntax_step(self, STEP_GRAPH, self->group);
            self->group->name = quad.places[GRAPH];
        }
        braid_syntax_add_triple(self, quad.places[SUBJECT], quad.places[PREDICATE], quad.places[OBJECT]);
    }
}

// ---- Changing triples -----------------------------------------------------------------------------------------------

static place graph_name(parser *self)
{
    return braid_syntax_iri_constant(self, braid_syntax_iri(self));
}

static void templates_and_pattern(parser *self, operation *out, bool deletes)
{
    if (deletes) {
        self->refuses_blanks = "DELETE";
        braid_syntax_templates(self, &out->deletes, true);
    }
    if (!deletes || braid_syntax_accept(self, "INSERT"))
        braid_syntax_templates(self, &out->inserts, true);
    braid_syntax_dataset(self, "USING", &out->dataset);
    if (!out->dataset.is_given && self->template_graph.kind)
        APPEND(self, &out->dataset.defaults, self->template_graph);
    if (self->token.kind == TOKEN_END || braid_syntax_at(self, ";"))
        braid_syntax_fail(self, self->token.start, "For triples without variables, write INSERT DATA or DELETE DATA.",
                          "this update has no WHERE");
    braid_syntax_expect(self, "WHERE");
    out->query->where = braid_syntax_group(self);
}

static void modify(parser *self, operation *out)
{
    out->kind = OPERATION_MODIFY;
    out->query = braid_syntax_begin_query(self);
    const bool has_with = braid_syntax_accept(self, "WITH");
    self->template_graph = has_with ? graph_name(self) : (place){0};
    const bool deletes = braid_syntax_accept(self, "DELETE");
    if (!deletes && !braid_syntax_accept(self, "INSERT"))
        braid_syntax_expected(self, has_with ? "INSERT or DELETE" : "SELECT, ASK, CONSTRUCT, DESCRIBE or an update");
    if (!has_with && braid_syntax_accept(self, "DATA")) {
        self->refuses_variables = deletes ? "DELETE DATA" : "INSERT DATA";
        self->refuses_blanks = deletes ? "DELETE DATA" : NULL;
        braid_syntax_templates(self, deletes ? &out->deletes : &out->inserts, true);
    } else if (!has_with && deletes && braid_syntax_accept(self, "WHERE")) {
        self->refuses_blanks = "DELETE WHERE";
        braid_syntax_templates_as_pattern(self, &out->deletes, true);
    } else {
        templates_and_pattern(self, out, deletes);
    }
    for (size_t i = 0; i < out->query->variables.count; i++)
        APPEND(self, &out->query->columns, i);
}

// ---- Whole graphs ---------------------------------------------------------------------------------------------------

static place graph_reference(parser *self)
{
    braid_syntax_expect(self, "GRAPH");
    return graph_name(self);
}

static place graph_or_default(parser *self)
{
    if (braid_syntax_accept(self, "DEFAULT"))
        return (place){0};
    braid_syntax_accept(self, "GRAPH");
    return graph_name(self);
}

static void load(parser *self, operation *out)
{
    out->file_iri = braid_syntax_file_iri(self);
    if (braid_syntax_accept(self, "INTO"))
        out->target = graph_reference(self);
}

static void create(parser *self, operation *out)
{
    out->target = graph_reference(self);
}

static void clear(parser *self, operation *out)
{
    out->clears_target = !braid_syntax_at(self, "NAMED");
    out->clears_named = braid_syntax_accept(self, "NAMED") || braid_syntax_accept(self, "ALL");
    if (out->clears_named || braid_syntax_accept(self, "DEFAULT"))
        return;
    if (!braid_syntax_at(self, "GRAPH"))
        braid_syntax_expected(self, "GRAPH, DEFAULT, NAMED or ALL");
    out->target = graph_reference(self);
}

static void transfer(parser *self, operation *out)
{
    out->source = graph_or_default(self);
    braid_syntax_expect(self, "TO");
    out->target = graph_or_default(self);
}

void braid_syntax_update(parser *self, operation *out)
{
    static const struct {
        const char *word;
        operation_kind kind;
        void (*read_rest)(parser *self, operation *out);
    } forms[] = {
        {"LOAD", OPERATION_LOAD, load},     {"CREATE", OPERATION_CREATE, create}, {"CLEAR", OPERATION_CLEAR, clear},
        {"DROP", OPERATION_CLEAR, clear},   {"ADD", OPERATION_ADD, transfer},     {"COPY", OPERATION_COPY, transfer},
        {"MOVE", OPERATION_MOVE, transfer},
    };
    for (size_t i = 0; i < BRAID_COUNT(forms); i++) {
        if (braid_syntax_accept(self, forms[i].word)) {
            out->kind = forms[i].kind;
            out->is_silent = braid_syntax_accept(self, "SILENT");
            forms[i].read_rest(self, out);
            return;
        }
    }
    modify(self, out);
}
