// Graph patterns.
#include "parser.h"

step *braid_syntax_step(parser *self, step_kind kind, step *parent)
{
    step *made = MAKE(self, step);
    made->kind = kind;
    made->number = self->request->step_count++;
    if (parent)
        APPEND(self, &parent->children, made);
    return made;
}

static void add_child(parser *self, step *parent, step *child)
{
    APPEND(self, &parent->children, child);
}

// ---- VALUES ---------------------------------------------------------------------------------------------------------

static const char *past(const char *at, const char *end, const char *closer)
{
    const char *found = memmem(at, (size_t)(end - at), closer, strlen(closer));
    return found ? found + strlen(closer) : end;
}

// Past one byte of SQL, or a whole quotation or comment.
static const char *past_sql_piece(const char *at, const char *end)
{
    static const char *const pairs[][2] = {{"'", "'"}, {"\"", "\""}, {"`", "`"}, {"--", "\n"}, {"/*", "*/"}};
    for (size_t i = 0; i < BRAID_COUNT(pairs); i++) {
        const size_t length = strlen(pairs[i][0]);
        if ((size_t)(end - at) >= length && memcmp(at, pairs[i][0], length) == 0)
            return past(at + length, end, pairs[i][1]);
    }
    return at + 1;
}

static bool at_sql_block(const parser *self)
{
    braid_scan scan = {self->token.end, self->end};
    for (braid_scan_spaces(&scan); braid_scan_peek(&scan) == '-' || braid_scan_peek(&scan) == '/';
         braid_scan_spaces(&scan))
        scan.next = past_sql_piece(scan.next, scan.end);
    return braid_syntax_at(self, "{") && (braid_scan_word(&scan, "select") || braid_scan_word(&scan, "with"));
}

static const char *end_of_sql(parser *self)
{
    size_t depth = 1;
    for (const char *at = self->token.end; at < self->end; at = past_sql_piece(at, self->end)) {
        depth += *at == '{';
        if (*at == '}' && --depth == 0)
            return at;
    }
    braid_syntax_fail(self, self->token.start, NULL, "this \"{\" is never closed");
}

static void parameter(parser *self, step *table)
{
    if (!self->options->has_parameters)
        braid_syntax_fail(self, self->token.start, "List the rows, as in VALUES (?a ?b) { (1 2) (3 4) }.",
                          "VALUES can hold SQL only in the METADATA of a query");
    const char *start = self->token.end, *end = end_of_sql(self);
    const braid_sparql_parameter made = {
        .sql = checked(self, braid_arena_string(&self->request->arena, start, (size_t)(end - start))),
        .position = braid_syntax_position(self, start),
        .variables = braid_syntax_names(self, &table->columns),
        .variable_count = table->columns.count,
    };
    table->kind = STEP_PARAMETER;
    table->parameter = self->request->parameters.count;
    APPEND(self, &self->request->parameters, made);
    self->token.end = end + 1;
    braid_syntax_advance(self);
}

static void add_cell(parser *self, step *table)
{
    place cell = {0};
    if (!braid_syntax_accept(self, "UNDEF")) {
        if (self->token.kind != TOKEN_VARIABLE && self->token.kind != TOKEN_BLANK)
            cell = braid_syntax_term(self);
        if (!cell.kind)
            braid_syntax_expected(self, "an IRI, a literal or UNDEF");
    }
    APPEND(self, &table->cells, cell);
}

static void add_row(parser *self, step *table)
{
    const char *start = self->token.start;
    size_t count = 0;
    braid_syntax_expect(self, "(");
    for (; !braid_syntax_accept(self, ")"); count++)
        add_cell(self, table);
    if (count != table->columns.count)
        braid_syntax_fail(self, start, "Write UNDEF for a value that is missing.",
                          "this row has %zu values for %zu variables", count, table->columns.count);
}

void braid_syntax_values(parser *self, step *parent)
{
    step *table = braid_syntax_step(self, STEP_VALUES, parent);
    const bool has_brackets = braid_syntax_accept(self, "(");
    while (has_brackets ? !braid_syntax_accept(self, ")") : !table->columns.count) {
        const place column = braid_syntax_bind(self, braid_syntax_variable(self));
        APPEND(self, &table->columns, column.index);
    }
    if (at_sql_block(self)) {
        parameter(self, table);
        return;
    }
    braid_syntax_expect(self, "{");
    for (; !braid_syntax_accept(self, "}"); table->row_count++)
        (has_brackets ? add_row : add_cell)(self, table);
}

// ---- Groups ---------------------------------------------------------------------------------------------------------

static void subquery(parser *self, step *group)
{
    query *outer = self->query;
    step *table = braid_syntax_step(self, STEP_SUBQUERY, group);
    const query *inner = table->subquery = braid_syntax_select(self, NULL);
    self->query = outer;
    for (size_t i = 0; i < inner->columns.count; i++) {
        const char *name = inner->variables.items[inner->columns.items[i]]->name;
        const place column = braid_syntax_bind(self, braid_syntax_named_variable(self, name, strlen(name)));
        APPEND(self, &table->columns, column.index);
    }
}

static void assignment(parser *self, step *group, size_t group_start)
{
    step *made = braid_syntax_step(self, STEP_BIND, group);
    braid_syntax_open(self, "(");
    made->expression = braid_syntax_expression(self);
    braid_syntax_expect(self, "AS");
    const char *at = self->token.start;
    const place target = braid_syntax_variable(self);
    braid_syntax_check_unbound(self, at, target, group_start);
    made->name = braid_syntax_bind(self, target);
    braid_syntax_close(self, ")");
}

// The filters of an OPTIONAL see the variables to its left, so they move out of its group into one that hides nothing.
static void optional(parser *self, step *group)
{
    step *inner = braid_syntax_group(self);
    step *outer = braid_syntax_step(self, STEP_GROUP, braid_syntax_step(self, STEP_OPTIONAL, group));
    outer->sees_all = true;
    add_child(self, outer, inner);
    while (inner->children.count && inner->children.items[inner->children.count - 1]->kind == STEP_FILTER)
        add_child(self, outer, inner->children.items[--inner->children.count]);
}

static void group_or_union(parser *self, step *group)
{
    step *first = braid_syntax_group(self);
    step *parent = braid_syntax_at(self, "UNION") ? braid_syntax_step(self, STEP_UNION, group) : group;
    add_child(self, parent, first);
    while (braid_syntax_accept(self, "UNION"))
        add_child(self, parent, braid_syntax_group(self));
}

static void named_graph(parser *self, step *group)
{
    step *made = braid_syntax_step(self, STEP_GRAPH, group);
    made->name = braid_syntax_variable_or_iri(self);
    add_child(self, made, braid_syntax_group(self));
    braid_syntax_bind(self, made->name);
}

// False if triples come next.
static bool other_pattern(parser *self, step *group, size_t group_start, step_list *filters)
{
    if (braid_syntax_at(self, "{")) {
        group_or_union(self, group);
    } else if (braid_syntax_accept(self, "OPTIONAL")) {
        optional(self, group);
    } else if (braid_syntax_accept(self, "MINUS")) {
        step *minus = braid_syntax_step(self, STEP_MINUS, group);
        add_child(self, minus, braid_syntax_group_apart(self));
    } else if (braid_syntax_accept(self, "GRAPH")) {
        named_graph(self, group);
    } else if (braid_syntax_accept(self, "FILTER")) {
        step *filter = braid_syntax_step(self, STEP_FILTER, NULL);
        filter->expression = braid_syntax_constraint(self);
        APPEND(self, filters, filter);
    } else if (braid_syntax_accept(self, "BIND")) {
        assignment(self, group, group_start);
    } else if (braid_syntax_accept(self, "VALUES")) {
        braid_syntax_values(self, group);
    } else if (braid_syntax_at(self, "SERVICE")) {
        braid_syntax_fail(self, self->token.start, "Save the other service's data as Turtle, and LOAD the file.",
                          "SERVICE is not supported");
    } else {
        return false;
    }
    return true;
}

// The filters come last, wherever they were written.
static void patterns(parser *self, step *group)
{
    const size_t group_start = self->clock;
    step_list filters = {0};
    for (bool may_start_triple = true; !braid_syntax_at(self, "}");) {
        const bool is_other = other_pattern(self, group, group_start, &filters);
        if (!is_other && !may_start_triple)
            braid_syntax_expected(self, "\".\" or \"}\"");
        self->group = group;
        if (!is_other)
            braid_syntax_triples(self);
        may_start_triple = braid_syntax_accept(self, ".") || is_other;
    }
    for (size_t i = 0; i < filters.count; i++)
        add_child(self, group, filters.items[i]);
}

step *braid_syntax_group(parser *self)
{
    step *group = braid_syntax_step(self, STEP_GROUP, NULL);
    braid_syntax_open(self, "{");
    if (braid_syntax_at(self, "SELECT"))
        subquery(self, group);
    else
        patterns(self, group);
    braid_syntax_close(self, "}");
    return group;
}

step *braid_syntax_group_apart(parser *self)
{
    const query *owner = self->query;
    const size_t count = owner->variables.count;
    const braid_arena_mark mark = braid_arena_here(&self->stack);
    size_t *bound_at = checked(self, braid_arena_take(&self->stack, count * sizeof *bound_at));
    for (size_t i = 0; i < count; i++)
        bound_at[i] = owner->variables.items[i]->bound_at;
    step *group = braid_syntax_group(self);
    for (size_t i = 0; i < owner->variables.count; i++)
        owner->variables.items[i]->bound_at = i < count ? bound_at[i] : 0;
    braid_arena_rewind(&self->stack, mark);
    return group;
}
