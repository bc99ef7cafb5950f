// Nodes to triples.
#include "triples.h"

typedef struct {
    braid_binder *binder;
    braid_graph *edit;
    const char *query; ///< Its IRI.
    braid_buffer text;
    size_t numbers[BRAID_NODE_CLASSES];
} writer;

static braid_status write_node(writer *w, const braid_plan_node *node, const char **iri);
static braid_status write_properties(writer *w, const char *subject, const void *record,
                                     const braid_property *properties);

static braid_status write_expression(writer *w, const char *subject, const char *property, const braid_sql_expr *expr)
{
    if (!expr)
        return BRAID_OK;
    w->text.length = 0;
    braid_sql_print_expr(&w->text, expr);
    braid_graph_add_text(w->edit, subject, property, braid_buffer_string(&w->text));
    return braid_buffer_status(&w->text);
}

static void write_interval(writer *w, const char *subject, const char *property, int64_t us)
{
    char text[BRAID_TIME_CHARS + 1];
    if (us == BRAID_ABSENT)
        return;
    text[braid_interval_print(us, text)] = '\0';
    braid_graph_add_text(w->edit, subject, property, text);
}

static braid_status write_link(writer *w, const char *subject, const braid_property *property, const void *member)
{
    const char *object = NULL;
    const braid_reference *source = member;
    if (property->form == BRAID_FORM_NODE)
        BRAID_TRY(write_node(w, *(braid_plan_node *const *)member, &object));
    else
        object = braid_plan_iri(w->binder->scratch, source->kind, source->name);
    BRAID_NEED(w->binder, object);
    braid_graph_add_iri(w->edit, subject, property->iri, object);
    return BRAID_OK;
}

static braid_status write_list(writer *w, const char *subject, const braid_property *property, const void *member)
{
    const braid_items *items = member;
    const braid_operands *operands = member;
    const bool of_items = property->form == BRAID_FORM_ITEMS;
    for (size_t i = 0; i < (of_items ? items->count : operands->count); i++) {
        const char *entry = braid_add_entry(w->edit, w->binder->scratch, subject, property->iri, i + 1);
        BRAID_NEED(w->binder, entry);
        BRAID_TRY(write_properties(w, entry, of_items ? (void *)&items->items[i] : (void *)&operands->items[i],
                                   property->entry));
    }
    return BRAID_OK;
}

static void write_text(writer *w, const char *subject, const char *property, const char *text)
{
    if (text)
        braid_graph_add_text(w->edit, subject, property, text);
}

static braid_status write_property(writer *w, const char *subject, const braid_property *property, const void *member)
{
    switch (property->form) {
    case BRAID_FORM_TEXT:
        write_text(w, subject, property->iri, *(const char *const *)member);
        break;
    case BRAID_FORM_CHOICE:
        write_text(w, subject, property->iri, property->choices->words[*(const unsigned *)member]);
        break;
    case BRAID_FORM_COUNT:
        if (*(const int64_t *)member != BRAID_ABSENT)
            braid_graph_add_integer(w->edit, subject, property->iri, *(const int64_t *)member);
        break;
    case BRAID_FORM_FLAG:
        if (*(const bool *)member)
            braid_graph_add_boolean(w->edit, subject, property->iri, true);
        break;
    case BRAID_FORM_INTERVAL:
        write_interval(w, subject, property->iri, *(const int64_t *)member);
        break;
    case BRAID_FORM_EXPRESSION:
        return write_expression(w, subject, property->iri, *(const braid_sql_expr *const *)member);
    case BRAID_FORM_SOURCE:
    case BRAID_FORM_NODE:
        return write_link(w, subject, property, member);
    case BRAID_FORM_ITEMS:
    case BRAID_FORM_OPERANDS:
        return write_list(w, subject, property, member);
    }
    return BRAID_OK;
}

static braid_status write_properties(writer *w, const char *subject, const void *record,
                                     const braid_property *properties)
{
    for (const braid_property *property = properties; property->iri; property++)
        BRAID_TRY(write_property(w, subject, property, (const char *)record + property->offset));
    return BRAID_OK;
}

/// Nodes of a class are numbered from the root down, and from left to right.
static braid_status write_node(writer *w, const braid_plan_node *node, const char **iri)
{
    size_t class = 0;
    while (strcmp(braid_node_classes[class]->name, node->class->name) != 0)
        class ++;
    const char *name = node->class->name;
    const char *type = braid_arena_print(w->binder->scratch, BRAID_NS "%s", name);
    braid_term_id known;
    do { // An update may have given a node of this name to another query, or left some of its triples behind.
        *iri = braid_arena_print(w->binder->scratch, "%s/%c%s%zu", w->query, name[0] - 'A' + 'a', name + 1,
                                 ++w->numbers[class]);
        BRAID_NEED(w->binder, type && *iri);
        known = braid_graph_find_iri(w->edit, *iri);
    } while (known && braid_graph_count(w->edit, braid_graph_objects(w->edit, known, BRAID_QUERY_PROPERTY)));
    braid_graph_remove_subject(w->edit, known);
    braid_graph_add_iri(w->edit, *iri, BRAID_RDF_TYPE, type);
    braid_graph_add_iri(w->edit, *iri, BRAID_QUERY_PROPERTY, w->query);
    BRAID_TRY(write_properties(w, *iri, node, braid_common_properties));
    return write_properties(w, *iri, node, node->class->properties);
}

static braid_status write_query(writer *w, const braid_query_plan *plan)
{
    const char *root;
    BRAID_NEED(w->binder, w->query);
    braid_graph_add_iri(w->edit, w->query, BRAID_RDF_TYPE, braid_object_class(BRAID_SQL_QUERY));
    braid_graph_add_text(w->edit, w->query, BRAID_NAME_PROPERTY, plan->name);
    BRAID_TRY(write_properties(w, w->query, &plan->settings, braid_settings_properties));
    BRAID_TRY(write_node(w, plan->root, &root));
    braid_graph_add_iri(w->edit, w->query, BRAID_NS "root", root);
    return braid_graph_status(w->edit);
}

braid_status braid_triples_write(braid_binder *binder, const braid_query_plan *plan, braid_graph *edit)
{
    writer w = {.binder = binder,
                .edit = edit,
                .query = braid_plan_iri(binder->scratch, BRAID_SQL_QUERY, plan->name),
                .text.memory = binder->scratch->memory};
    const braid_status status = write_query(&w, plan);
    braid_buffer_fini(&w.text);
    return status;
}
