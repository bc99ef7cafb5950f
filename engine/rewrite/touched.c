// Whose triples these are. A stream, table, query or sink owns itself, the nodes that name it as their braid:query, and
// the entries of their lists. Owners are found from the subject upwards, so the size of the graph does not matter.
#include "../inside.h"

#include <stdlib.h>

enum { LIST_LEVELS = 2 }; // A join's operands, and their partitions.

typedef struct {
    const braid_graph *graph;
    braid_arena *arena;
    braid_graph_change cause;
    braid_touches *found;
} search;

static bool is_in_vocabulary(const braid_term *term)
{
    return term->kind == BRAID_TERM_IRI && strncmp(term->text, BRAID_NS, strlen(BRAID_NS)) == 0;
}

bool braid_quad_describes(const braid_graph *graph, braid_quad quad)
{
    if (quad.graph != BRAID_DEFAULT_GRAPH)
        return false;
    const braid_term *predicate = braid_graph_term(graph, quad.predicate);
    return is_in_vocabulary(strcmp(predicate->text, BRAID_RDF_TYPE) == 0 ? braid_graph_term(graph, quad.object)
                                                                         : predicate);
}

static braid_status add_if_object(const search *how, braid_term_id subject)
{
    braid_touch touch = {.cause = how->cause};
    BRAID_TRY(braid_plan_read_iri(how->arena, braid_graph_term(how->graph, subject), &touch.kind, &touch.name));
    return !touch.name || braid_arena_push(how->arena, how->found, touch) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status add_owners(const search *how, braid_term_id subject, int levels)
{
    const braid_graph *graph = how->graph;
    const size_t known = how->found->count;
    BRAID_TRY(add_if_object(how, subject));
    BRAID_GRAPH_EACH(match, graph, braid_graph_objects(graph, subject, BRAID_NS "query"))
        BRAID_TRY(add_if_object(how, match.quad.object));
    if (how->found->count > known || !levels)
        return BRAID_OK;
    BRAID_GRAPH_EACH(match, graph, braid_triple(BRAID_ANY_TERM, BRAID_ANY_TERM, subject))
        if (is_in_vocabulary(braid_graph_term(graph, match.quad.predicate)))
            BRAID_TRY(add_owners(how, match.quad.subject, levels - 1));
    return BRAID_OK;
}

static int by_object(const braid_touch *a, const braid_touch *b)
{
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
}

// Of an object's causes, the first to have been added says most.
static int by_object_and_cause(const void *a, const void *b)
{
    const braid_touch *x = a, *y = b;
    const int order = by_object(x, y);
    if (order || x->cause.added != y->cause.added)
        return order ? order : y->cause.added - x->cause.added;
    return (x->cause.quad.subject > y->cause.quad.subject) - (x->cause.quad.subject < y->cause.quad.subject);
}

static void keep_each_once(braid_touches *list)
{
    size_t kept = 0;
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, by_object_and_cause);
    for (size_t i = 0; i < list->count; i++)
        if (!kept || by_object(&list->items[kept - 1], &list->items[i]) != 0)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static bool is_described(const braid_graph *graph, const char *iri)
{
    BRAID_GRAPH_EACH(match, graph, braid_triple(braid_graph_find_iri(graph, iri), BRAID_ANY_TERM, BRAID_ANY_TERM))
        if (braid_quad_describes(graph, match.quad))
            return true;
    return false;
}

// A quad is followed in the version that has it. An owner that only the other version shows has a change of its own.
braid_status braid_touches_find(braid_difference difference, const braid_graph *before, const braid_graph *after,
                                braid_arena *arena, braid_touches *out)
{
    braid_term_id followed[2] = {BRAID_NO_TERM, BRAID_NO_TERM};
    out->count = 0;
    for (size_t i = 0; i < difference.count; i++) {
        const braid_graph_change change = difference.items[i];
        const search how = {change.added ? after : before, arena, change, out};
        if (change.quad.subject == followed[change.added] || !braid_quad_describes(how.graph, change.quad))
            continue;
        followed[change.added] = change.quad.subject;
        BRAID_TRY(add_owners(&how, change.quad.subject, LIST_LEVELS));
    }
    keep_each_once(out);
    for (size_t i = 0; i < out->count; i++) {
        const char *iri = braid_plan_iri(arena, out->items[i].kind, out->items[i].name);
        if (!iri)
            return BRAID_ERR_NO_MEMORY;
        out->items[i].was = is_described(before, iri);
        out->items[i].is = is_described(after, iri);
    }
    return BRAID_OK;
}

static braid_status find_owners(const braid_graph *graph, braid_term_id subject, braid_arena *arena, braid_touches *out)
{
    out->count = 0;
    BRAID_TRY(add_owners(&(search){.graph = graph, .arena = arena, .found = out}, subject, LIST_LEVELS));
    keep_each_once(out);
    return BRAID_OK;
}

braid_status braid_touch_check_unshared(const braid_graph *graph, const char *query, braid_arena *arena,
                                        braid_error *error)
{
    braid_term_list subjects = {0};
    braid_touches owners = {0};
    BRAID_TRY(braid_plan_list_subjects(graph, BRAID_SQL_QUERY, query, arena, &subjects));
    for (size_t i = 0; i < subjects.count; i++) {
        BRAID_TRY(find_owners(graph, subjects.items[i], arena, &owners));
        if (owners.count < 2)
            continue;
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "%s belongs to the %s \"%s\" and the %s \"%s\"",
                        braid_graph_describe(graph, subjects.items[i]).text,
                        braid_sql_object_name(owners.items[0].kind), owners.items[0].name,
                        braid_sql_object_name(owners.items[1].kind), owners.items[1].name);
        braid_error_hint(error, "Give each a copy of its own.");
        return BRAID_ERR_INVALID;
    }
    return BRAID_OK;
}

braid_status braid_touch_sweep(braid_graph *edit, const braid_graph *before, const char *query, braid_arena *arena)
{
    braid_term_list subjects = {0};
    braid_touches owners = {0};
    BRAID_TRY(braid_plan_remove(edit, BRAID_SQL_QUERY, query, arena->memory));
    BRAID_TRY(braid_plan_list_subjects(before, BRAID_SQL_QUERY, query, arena, &subjects));
    for (size_t i = 0; i < subjects.count; i++) {
        if (!braid_graph_term(edit, subjects.items[i]))
            continue;
        BRAID_TRY(find_owners(edit, subjects.items[i], arena, &owners));
        if (!owners.count)
            braid_graph_remove_subject(edit, subjects.items[i]);
    }
    return braid_graph_status(edit);
}
