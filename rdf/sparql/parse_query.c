// The forms of a query, and the clauses after its pattern.
#include "parser.h"

typedef struct {
    const char *at;
    place variable;
    expression *expression; // NULL for a variable alone.
} selected;

typedef BRAID_ARRAY(selected) selection;

query *braid_syntax_begin_query(parser *self)
{
    query *made = self->query = MAKE(self, query);
    made->where = braid_syntax_step(self, STEP_GROUP, NULL);
    made->finish = braid_syntax_step(self, STEP_GROUP, NULL);
    made->finish->sees_all = true;
    made->limit = SIZE_MAX;
    return made;
}

void braid_syntax_dataset(parser *self, const char *keyword, dataset *out)
{
    while (braid_syntax_accept(self, keyword)) {
        place_list *graphs = braid_syntax_accept(self, "NAMED") ? &out->named : &out->defaults;
        const place name = braid_syntax_iri_constant(self, braid_syntax_iri(self));
        APPEND(self, graphs, name);
        out->is_given = true;
    }
}

// ---- Modifiers ------------------------------------------------------------------------------------------------------

static bool at_key(const parser *self)
{
    return self->token.kind == TOKEN_VARIABLE || braid_syntax_at_constraint(self);
}

static expression *plain_key(parser *self)
{
    return self->token.kind == TOKEN_VARIABLE ? braid_syntax_leaf(self, braid_syntax_variable(self))
                                              : braid_syntax_constraint(self);
}

static void group_key(parser *self)
{
    key made = {0};
    place name = {0};
    if (braid_syntax_at(self, "(")) {
        braid_syntax_open(self, "(");
        made.expression = braid_syntax_expression(self);
        if (braid_syntax_accept(self, "AS"))
            name = braid_syntax_bind(self, braid_syntax_variable(self));
        braid_syntax_close(self, ")");
    } else {
        made.expression = plain_key(self);
    }
    if (!name.kind)
        name = made.expression->place.kind == PLACE_VARIABLE ? made.expression->place : braid_syntax_new_variable(self);
    made.variable = name.index;
    APPEND(self, &self->query->group_keys, made);
}

static void having_condition(parser *self)
{
    step *filter = braid_syntax_step(self, STEP_FILTER, self->query->finish);
    filter->expression = braid_syntax_constraint(self);
}

static void order_key(parser *self)
{
    key made = {.is_descending = braid_syntax_accept(self, "DESC")};
    if ((made.is_descending || braid_syntax_accept(self, "ASC")) && !braid_syntax_at(self, "("))
        braid_syntax_fail(self, self->token.start, "Write DESC(?name) or ASC(?name).",
                          "ASC and DESC come before their key, which is in brackets");
    made.expression = plain_key(self);
    APPEND(self, &self->query->order_keys, made);
}

static void clause(parser *self, const char *word, bool takes_by, void (*read_item)(parser *self))
{
    if (!braid_syntax_accept(self, word))
        return;
    if (takes_by)
        braid_syntax_expect(self, "BY");
    do
        read_item(self);
    while (at_key(self));
}

static bool row_count(parser *self, const char *word, size_t *out)
{
    if (!braid_syntax_accept(self, word))
        return false;
    if (self->token.kind != TOKEN_NUMBER)
        braid_syntax_expected(self, "a whole number");
    *out = 0;
    for (const char *digit = self->token.start; digit < self->token.end; digit++) {
        if (!braid_is_digit(*digit))
            braid_syntax_expected(self, "a whole number");
        *out = BRAID_MIN(*out * 10 + (size_t)(*digit - '0'), SIZE_MAX / 16);
    }
    braid_syntax_advance(self);
    return true;
}

// Without groups the table joins the pattern, where it can narrow the search.
static void trailing_values(parser *self, query *owner)
{
    if (is_grouped(owner)) {
        braid_syntax_values(self, owner->finish);
        return;
    }
    step *both = braid_syntax_step(self, STEP_GROUP, NULL);
    APPEND(self, &both->children, owner->where);
    braid_syntax_values(self, both);
    owner->where = both;
}

static void modifiers(parser *self)
{
    query *owner = self->query;
    clause(self, "GROUP", true, group_key);
    self->takes_aggregates = true;
    clause(self, "HAVING", false, having_condition);
    clause(self, "ORDER", true, order_key);
    self->takes_aggregates = false;
    const bool has_limit = row_count(self, "LIMIT", &owner->limit);
    if (row_count(self, "OFFSET", &owner->offset) && !has_limit)
        row_count(self, "LIMIT", &owner->limit);
    if (braid_syntax_accept(self, "VALUES"))
        trailing_values(self, owner);
    for (size_t i = 0; i < owner->variables.count; i++)
        if (owner->variables.items[i]->name && owner->variables.items[i]->bound_at)
            APPEND(self, &owner->in_scope, i);
}

static void pattern_and_modifiers(parser *self)
{
    query *owner = self->query;
    braid_syntax_accept(self, "WHERE");
    owner->where = braid_syntax_group(self);
    modifiers(self);
}

// ---- SELECT ---------------------------------------------------------------------------------------------------------

static selected selected_item(parser *self)
{
    if (!braid_syntax_at(self, "(")) {
        const char *at = self->token.start;
        return (selected){at, braid_syntax_variable(self), NULL};
    }
    braid_syntax_open(self, "(");
    self->takes_aggregates = true;
    selected made = {.expression = braid_syntax_expression(self)};
    self->takes_aggregates = false;
    braid_syntax_expect(self, "AS");
    made.at = self->token.start;
    made.variable = braid_syntax_variable(self);
    braid_syntax_close(self, ")");
    return made;
}

static void check_grouped(parser *self, const char *at, const expression *checked_one, const bool *is_known)
{
    const place read = checked_one->place;
    const char *name = read.kind == PLACE_VARIABLE ? self->query->variables.items[read.index]->name : NULL;
    if (name && !is_known[read.index])
        braid_syntax_fail(self, at, braid_arena_print(&self->scratch, "Group by it, or use SAMPLE(?%s).", name),
                          "?%s is neither in GROUP BY nor inside an aggregate", name);
    for (const expression *operand = checked_one->operands; operand; operand = operand->next)
        check_grouped(self, at, operand, is_known);
}

static void check_groups(parser *self, const selection *items)
{
    const query *owner = self->query;
    bool *is_known = checked(self, BRAID_ARENA_NEW(&self->scratch, bool, owner->variables.count));
    for (size_t i = 0; i < owner->group_keys.count; i++)
        is_known[owner->group_keys.items[i].variable] = true;
    for (size_t i = 0; i < items->count; i++) {
        const selected *item = &items->items[i];
        check_grouped(self, item->at, item->expression ? item->expression : &(expression){.place = item->variable},
                      is_known);
        is_known[item->variable.index] = true;
    }
}

static void add_column(parser *self, const selected *item)
{
    query *owner = self->query;
    if (item->expression) {
        braid_syntax_check_unbound(self, item->at, item->variable, 0);
        step *assignment = braid_syntax_step(self, STEP_BIND, owner->finish);
        assignment->expression = item->expression;
        assignment->name = item->variable;
    }
    braid_syntax_bind(self, item->variable);
    for (size_t i = 0; i < owner->columns.count; i++)
        if (owner->columns.items[i] == item->variable.index)
            return;
    APPEND(self, &owner->columns, item->variable.index);
}

query *braid_syntax_select(parser *self, dataset *from)
{
    query *made = braid_syntax_begin_query(self);
    braid_syntax_expect(self, "SELECT");
    made->is_distinct = braid_syntax_accept(self, "DISTINCT") || braid_syntax_accept(self, "REDUCED");
    const char *star = braid_syntax_at(self, "*") ? self->token.start : NULL;
    selection items = {0};
    while (!star && (self->token.kind == TOKEN_VARIABLE || braid_syntax_at(self, "("))) {
        const selected item = selected_item(self);
        APPEND(self, &items, item);
    }
    if (!items.count && !braid_syntax_accept(self, "*"))
        braid_syntax_expected(self, "\"*\", a variable or (expression AS ?name)");
    if (braid_syntax_at(self, ","))
        braid_syntax_fail(self, self->token.start, "Leave it out: SELECT ?a ?b.", "SELECT takes no commas");
    if (from)
        braid_syntax_dataset(self, "FROM", from);
    pattern_and_modifiers(self);
    if (star && is_grouped(made))
        braid_syntax_fail(self, star, "Name the keys and the aggregates.", "SELECT * cannot be used with groups");
    if (is_grouped(made))
        check_groups(self, &items);
    if (star)
        made->columns = made->in_scope;
    for (size_t i = 0; i < items.count; i++)
        add_column(self, &items.items[i]);
    return made;
}

// ---- The other forms ------------------------------------------------------------------------------------------------

static void construct(parser *self, operation *out)
{
    const bool has_template = braid_syntax_at(self, "{");
    if (has_template)
        braid_syntax_templates(self, &out->inserts, false);
    braid_syntax_dataset(self, "FROM", &out->dataset);
    if (has_template) {
        pattern_and_modifiers(self);
        return;
    }
    braid_syntax_expect(self, "WHERE");
    braid_syntax_templates_as_pattern(self, &out->inserts, false);
    modifiers(self);
}

static void describe(parser *self, operation *out)
{
    const bool is_all = braid_syntax_accept(self, "*");
    while (!is_all && (!out->described.count || at_iri(self) || self->token.kind == TOKEN_VARIABLE)) {
        const place resource = braid_syntax_variable_or_iri(self);
        APPEND(self, &out->described, resource);
    }
    braid_syntax_dataset(self, "FROM", &out->dataset);
    if (braid_syntax_at(self, "WHERE") || braid_syntax_at(self, "{"))
        pattern_and_modifiers(self);
    else
        modifiers(self);
    for (size_t i = 0; is_all && i < out->query->in_scope.count; i++)
        APPEND(self, &out->described, (place){PLACE_VARIABLE, out->query->in_scope.items[i]});
}

void braid_syntax_query(parser *self, operation *out)
{
    braid_sparql *face = &self->request->face;
    if (braid_syntax_at(self, "SELECT")) {
        out->query = braid_syntax_select(self, &out->dataset);
        face->kind = BRAID_SPARQL_SELECT;
        face->columns = braid_syntax_names(self, &out->query->columns);
        face->column_count = out->query->columns.count;
        return;
    }
    out->query = braid_syntax_begin_query(self);
    face->kind = braid_syntax_at(self, "ASK") ? BRAID_SPARQL_ASK : BRAID_SPARQL_CONSTRUCT;
    if (braid_syntax_accept(self, "CONSTRUCT")) {
        construct(self, out);
    } else if (braid_syntax_accept(self, "DESCRIBE")) {
        describe(self, out);
    } else {
        braid_syntax_expect(self, "ASK");
        braid_syntax_dataset(self, "FROM", &out->dataset);
        pattern_and_modifiers(self);
        out->query->limit = BRAID_MIN(out->query->limit, 1);
    }
    for (size_t i = 0; face->kind == BRAID_SPARQL_CONSTRUCT && i < out->query->variables.count; i++)
        APPEND(self, &out->query->columns, i);
}
