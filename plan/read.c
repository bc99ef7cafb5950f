// Triples to nodes. Anyone may have written them, so nothing about their shape is taken on trust.
#include "triples.h"

#include <stdlib.h>

typedef struct {
    braid_binder *binder;
    braid_error *error;
    const braid_graph *graph;
    braid_term_id query;
    braid_term_id path[BRAID_MAX_PLAN_DEPTH]; ///< The nodes from the root to the one being read.
    size_t depth;
} reader;

/// A subject's one triple with some property.
typedef struct {
    braid_quad triple;
    const braid_property *property;
    void *member;
} slot;

static braid_status read_node(reader *r, braid_quad link, braid_plan_node **out);
static braid_status read_properties(reader *r, braid_term_id subject, void *record, const braid_property *properties);

/// Name the triple in front of a failure that has been described.
static BRAID_NOINLINE braid_status blame(reader *r, braid_quad triple, braid_status status)
{
    if (status != BRAID_OK && status != BRAID_ERR_NO_MEMORY)
        braid_error_prefix(r->error, "%s", braid_graph_describe_triple(r->graph, triple).text);
    return status;
}

static braid_status refuse(reader *r, braid_quad triple, const char *reason, const char *hint)
{
    return blame(r, triple, braid_refuse(r->binder, (braid_position){0}, hint, "%s", reason));
}

// ---- Values ---------------------------------------------------------------------------------------------------------

static braid_status read_text(reader *r, slot s)
{
    const char *text = NULL;
    BRAID_TRY(braid_graph_get_text(r->graph, s.triple.subject, s.property->iri, &text, r->error));
    const size_t length = strlen(text);
    BRAID_TRY(braid_binder_spend(r->binder, length / 4));
    if (s.property->form == BRAID_FORM_EXPRESSION)
        return blame(r, s.triple, braid_sql_parse_expr(text, length, r->binder->scratch, s.member, r->error));
    if (s.property->form == BRAID_FORM_TEXT) {
        *(const char **)s.member = text;
        return length ? BRAID_OK : refuse(r, s.triple, "the text is empty", "Give a name.");
    }
    if (s.property->form == BRAID_FORM_INTERVAL) {
        const bool valid = braid_interval_parse(text, length, s.member) && *(int64_t *)s.member >= 0;
        return valid ? BRAID_OK : refuse(r, s.triple, "this is not a length of time", "Write one as \"10 seconds\".");
    }
    if (braid_choices_find(s.property->choices, text, s.member))
        return BRAID_OK;
    const braid_status status = refuse(r, s.triple, "this is not one of the choices", "");
    braid_error_hint(r->error, "Use %s.", s.property->choices->hint);
    return status;
}

static braid_status read_count(reader *r, slot s)
{
    BRAID_TRY(braid_graph_get_integer(r->graph, s.triple.subject, s.property->iri, s.member, r->error));
    return *(int64_t *)s.member >= 0 ? BRAID_OK : refuse(r, s.triple, "the count is negative", "Use 0 or more.");
}

// ---- Lists ----------------------------------------------------------------------------------------------------------

typedef struct {
    int64_t position;
    braid_quad link;
} entry;

static int by_position(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    if (x->position != y->position)
        return x->position < y->position ? -1 : 1;
    return (x->link.object > y->link.object) - (x->link.object < y->link.object);
}

/// Positions need only be distinct, so an entry can be added or removed without renumbering the rest.
static BRAID_NOINLINE braid_status sort_entries(reader *r, braid_quad pattern, entry *entries, size_t count)
{
    entry *next = entries;
    BRAID_GRAPH_EACH(match, r->graph, pattern) {
        next->link = match.quad;
        BRAID_TRY(braid_graph_require(r->graph, match.quad.object, BRAID_POSITION_PROPERTY, r->error));
        BRAID_TRY(
            braid_graph_get_integer(r->graph, match.quad.object, BRAID_POSITION_PROPERTY, &next++->position, r->error));
    }
    qsort(entries, count, sizeof *entries, by_position);
    for (size_t i = 1; i < count; i++)
        if (entries[i].position == entries[i - 1].position)
            return refuse(r, entries[i].link, "another entry has the same braid:position", "Give each its own.");
    return BRAID_OK;
}

static bool has_property(const braid_property *properties, const char *iri, braid_nearest *nearest)
{
    for (const braid_property *property = properties; property->iri; property++) {
        if (strcmp(property->iri, iri) == 0)
            return true;
        braid_nearest_offer(nearest, braid_local_name(property->iri));
    }
    return false;
}

/// A misspelt property must not pass for a missing one. `link` is the one that makes the subject what it is.
static BRAID_NOINLINE braid_status check_known(reader *r, braid_term_id subject, const char *link,
                                               const braid_property *properties, const braid_property *more)
{
    BRAID_GRAPH_EACH(match, r->graph, braid_triple(subject, BRAID_ANY_TERM, BRAID_ANY_TERM)) {
        const braid_term *predicate = braid_graph_term(r->graph, match.quad.predicate);
        if (!braid_is_ours(predicate) || strcmp(predicate->text, link) == 0)
            continue;
        braid_nearest nearest = {.wanted = braid_local_name(predicate->text)};
        if (has_property(properties, predicate->text, &nearest) || has_property(more, predicate->text, &nearest))
            continue;
        const braid_status status = refuse(r, match.quad, "the subject takes no such property", "Remove it.");
        if (nearest.best)
            braid_error_hint(r->error, "Try braid:%s.", nearest.best);
        return status;
    }
    return BRAID_OK;
}

static void *add_record(reader *r, const braid_property *property, void *member)
{
    braid_items *items = member;
    braid_operands *operands = member;
    if (property->form == BRAID_FORM_ITEMS)
        return braid_arena_push(r->binder->scratch, items, (braid_item){0}) ? &items->items[items->count - 1] : NULL;
    const braid_operand operand = braid_operand_of(NULL, (braid_position){0});
    return braid_arena_push(r->binder->scratch, operands, operand) ? &operands->items[operands->count - 1] : NULL;
}

static braid_status read_list(reader *r, braid_term_id subject, const braid_property *property, void *member)
{
    const braid_quad pattern = braid_graph_objects(r->graph, subject, property->iri);
    const size_t count = braid_graph_count(r->graph, pattern);
    BRAID_TRY(braid_binder_spend(r->binder, count * 4));
    entry *entries = BRAID_ARENA_NEW(r->binder->scratch, entry, count);
    BRAID_NEED(r->binder, entries);
    BRAID_TRY(sort_entries(r, pattern, entries, count));
    for (size_t i = 0; i < count; i++) {
        void *record = add_record(r, property, member);
        BRAID_NEED(r->binder, record);
        BRAID_TRY(check_known(r, entries[i].link.object, BRAID_POSITION_PROPERTY, property->entry, property->entry));
        BRAID_TRY(read_properties(r, entries[i].link.object, record, property->entry));
    }
    return BRAID_OK;
}

// ---- Subjects -------------------------------------------------------------------------------------------------------

static braid_status read_property(reader *r, braid_term_id subject, const braid_property *property, void *member)
{
    if (property->required)
        BRAID_TRY(braid_graph_require(r->graph, subject, property->iri, r->error));
    if (property->entry)
        return read_list(r, subject, property, member);
    slot s = {braid_triple(subject, braid_graph_find_iri(r->graph, property->iri), BRAID_NO_TERM), property, member};
    BRAID_TRY(braid_graph_get(r->graph, subject, property->iri, &s.triple.object, r->error));
    if (s.triple.object == BRAID_NO_TERM)
        return BRAID_OK;
    switch (property->form) {
    case BRAID_FORM_COUNT:
        return read_count(r, s);
    case BRAID_FORM_FLAG:
        return braid_graph_get_boolean(r->graph, subject, property->iri, member, r->error);
    case BRAID_FORM_SOURCE:
        return blame(
            r, s.triple,
            braid_reference_of_term(braid_graph_term(r->graph, s.triple.object), r->binder->scratch, member, r->error));
    case BRAID_FORM_NODE:
        return read_node(r, s.triple, member);
    default:
        return read_text(r, s);
    }
}

static braid_status read_properties(reader *r, braid_term_id subject, void *record, const braid_property *properties)
{
    for (const braid_property *property = properties; property->iri; property++)
        BRAID_TRY(read_property(r, subject, property, (char *)record + property->offset));
    return BRAID_OK;
}

static const braid_node_class *class_named(const char *name)
{
    for (size_t i = 0; i < BRAID_NODE_CLASSES; i++)
        if (strcmp(braid_node_classes[i]->name, name) == 0)
            return braid_node_classes[i];
    return NULL;
}

static BRAID_NOINLINE braid_status find_class(reader *r, braid_quad link, const braid_node_class **out)
{
    *out = NULL;
    BRAID_GRAPH_EACH(match, r->graph, braid_graph_objects(r->graph, link.object, BRAID_RDF_TYPE)) {
        const braid_term *type = braid_graph_term(r->graph, match.quad.object);
        if (!braid_is_ours(type))
            continue;
        if (*out)
            return refuse(r, match.quad, "the node has another class too", "Give it one.");
        *out = class_named(braid_local_name(type->text));
        if (!*out)
            return refuse(r, match.quad, "this is not a class of node",
                          "Use Scan, Filter, Project, Join, Lookup, Unnest, Tumble, Hop, Session, Aggregate, Over, "
                          "Distinct, Sort, Limit, Union, MapAround, NearestJoin, Correlate or Summarize.");
    }
    if (*out == &braid_scan_node &&
        braid_graph_count(r->graph, braid_graph_objects(r->graph, link.object, BRAID_NS "metadata")))
        *out = &braid_chosen_scan_node;
    return *out ? BRAID_OK
                : refuse(r, link, "the input is dangling, for it has no class", "Give it one, such as braid:Filter.");
}

static BRAID_NOINLINE braid_status start_node(reader *r, braid_quad link, braid_plan_node **out)
{
    for (size_t i = 0; i < r->depth; i++)
        if (r->path[i] == link.object)
            return refuse(r, link, "this makes a cycle", "No node may be among its own inputs.");
    if (r->depth == BRAID_MAX_PLAN_DEPTH)
        return blame(r, link, braid_refuse_depth(r->binder));
    const braid_node_class *class;
    braid_term_id query = BRAID_NO_TERM;
    BRAID_TRY(find_class(r, link, &class));
    BRAID_TRY(braid_graph_require(r->graph, link.object, BRAID_QUERY_PROPERTY, r->error));
    BRAID_TRY(braid_graph_get(r->graph, link.object, BRAID_QUERY_PROPERTY, &query, r->error));
    if (query != r->query)
        return refuse(r, link, "the input belongs to another braid:query", "Read that query with a braid:Scan.");
    BRAID_TRY(check_known(r, link.object, BRAID_QUERY_PROPERTY, class->properties, braid_common_properties));
    *out = braid_node_make(r->binder, class, NULL, (braid_position){0});
    BRAID_NEED(r->binder, *out);
    const braid_term *term = braid_graph_term(r->graph, link.object);
    (*out)->iri = term->kind == BRAID_TERM_IRI ? term->text : NULL;
    (*out)->subject = braid_arena_print(r->binder->scratch, "%s", braid_graph_describe(r->graph, link.object).text);
    BRAID_NEED(r->binder, (*out)->subject);
    return BRAID_OK;
}

/// A node that is the input of several is read once for each, so the plan is always a tree.
static braid_status read_node(reader *r, braid_quad link, braid_plan_node **out)
{
    BRAID_TRY(start_node(r, link, out));
    r->path[r->depth++] = link.object;
    BRAID_TRY(read_properties(r, link.object, *out, braid_common_properties));
    BRAID_TRY(read_properties(r, link.object, *out, (*out)->class->properties));
    r->depth--;
    return braid_node_bind(r->binder, *out);
}

braid_status braid_triples_read(braid_binder *binder, const braid_graph *graph, braid_query_plan *out)
{
    static const braid_property root[] = {BRAID_PROPERTY(braid_query_plan, "root", NODE, root, .required = true), {0}};
    const char *iri = braid_plan_iri(binder->scratch, BRAID_SQL_QUERY, binder->query);
    BRAID_NEED(binder, iri);
    reader r = {
        .binder = binder, .error = binder->builder.error, .graph = graph, .query = braid_graph_find_iri(graph, iri)};
    if (!braid_graph_is_a(graph, r.query, braid_object_class(BRAID_SQL_QUERY)))
        return braid_fail(r.error, BRAID_ERR_NOT_FOUND, "<%s> is not a braid:Query", iri);
    *out = (braid_query_plan){.name = binder->query};
    BRAID_TRY(check_known(&r, r.query, BRAID_NAME_PROPERTY, root, braid_settings_properties));
    BRAID_TRY(read_properties(&r, r.query, &out->settings, braid_settings_properties));
    const braid_status status = braid_binder_use_zone(binder, out->settings.timezone);
    if (status != BRAID_OK) {
        braid_error_prefix(r.error, "the braid:timezone of %s", braid_graph_describe(graph, r.query).text);
        return status;
    }
    BRAID_TRY(read_properties(&r, r.query, out, root));
    return braid_node_close(binder, out->root);
}
