// Streams, tables, queries and sinks in the graph: their IRIs, and listing and removing them.
#include "triples.h"

static const struct {
    const char *prefix, *class;
} objects[] = {
    [BRAID_SQL_STREAM] = {BRAID_NS_STREAM, BRAID_NS "Stream"}, [BRAID_SQL_TABLE] = {BRAID_NS_TABLE, BRAID_NS "Table"},
    [BRAID_SQL_QUERY] = {BRAID_NS_QUERY, BRAID_NS "Query"},    [BRAID_SQL_MAP] = {BRAID_NS_MAP, BRAID_NS "Map"},
    [BRAID_SQL_SINK] = {BRAID_NS_SINK, BRAID_NS "Sink"},
};

const char *braid_object_class(braid_sql_object kind)
{
    return objects[kind].class;
}

const char *braid_plan_iri(braid_arena *arena, braid_sql_object kind, const char *name)
{
    braid_buffer text = {.memory = arena->memory};
    braid_buffer_add_string(&text, objects[kind].prefix);
    braid_iri_add_name(&text, name);
    const char *iri = text.failed ? NULL : braid_arena_string(arena, text.bytes, text.length);
    braid_buffer_fini(&text);
    return iri;
}

/// Undo braid_iri_add_name(), in place. Whatever it would not have written stays as it is.
static void unescape(char *name)
{
    char *out = name;
    for (const char *in = name; *in; in++) {
        const int high = *in == '%' ? braid_hex_digit(in[1]) : -1,
                  low = high >= 0 && high < 8 ? braid_hex_digit(in[2]) : -1;
        const bool escape = low >= 0 && high + low > 0;
        *out++ = (char)(escape ? high * 16 + low : *in);
        in += escape ? 2 : 0;
    }
    *out = '\0';
}

braid_status braid_reference_of_term(const braid_term *iri, braid_arena *arena, braid_reference *out,
                                     braid_error *error)
{
    for (braid_sql_object kind = 0; iri->kind == BRAID_TERM_IRI && kind != BRAID_SQL_SINK; kind++) {
        const size_t length = strlen(objects[kind].prefix);
        if (strncmp(iri->text, objects[kind].prefix, length) != 0)
            continue;
        char *name = braid_arena_string(arena, iri->text + length, iri->length - length);
        if (!name)
            return braid_fail_memory(error);
        unescape(name);
        *out = (braid_reference){kind, name};
        return BRAID_OK;
    }
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "this is not a stream, table or query");
    braid_error_hint(error, "Write stream:name, query:name or <" BRAID_NS_TABLE "name>.");
    return BRAID_ERR_INVALID;
}

braid_status braid_plan_read_iri(braid_arena *arena, const braid_term *term, braid_sql_object *kind, const char **name)
{
    *name = NULL;
    for (*kind = 0; term->kind == BRAID_TERM_IRI && *kind < BRAID_COUNT(objects); ++*kind) {
        const size_t length = strlen(objects[*kind].prefix);
        if (strncmp(term->text, objects[*kind].prefix, length) != 0 || strchr(term->text, '/'))
            continue;
        char *found = braid_arena_string(arena, term->text + length, term->length - length);
        if (found)
            unescape(found);
        const char *again = found ? braid_plan_iri(arena, *kind, found) : NULL;
        *name = again && *found && strcmp(again, term->text) == 0 ? found : NULL;
        return again ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

// ---- Listing --------------------------------------------------------------------------------------------------------

static braid_status find_object(const braid_graph *graph, braid_sql_object kind, const char *name, braid_arena *arena,
                                braid_term_id *out)
{
    const char *iri = braid_plan_iri(arena, kind, name);
    *out = iri ? braid_graph_find_iri(graph, iri) : BRAID_NO_TERM;
    return iri ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

braid_status braid_plan_list_query(const braid_graph *graph, braid_term_id query, braid_arena *arena,
                                   braid_name_list *names, braid_error *error)
{
    const char *name = "";
    braid_term_id named;
    BRAID_TRY(braid_graph_require(graph, query, BRAID_NAME_PROPERTY, error));
    BRAID_TRY(braid_graph_get_text(graph, query, BRAID_NAME_PROPERTY, &name, error));
    const char *copy = braid_arena_string(arena, name, strlen(name));
    if (!copy || find_object(graph, BRAID_SQL_QUERY, name, arena, &named) != BRAID_OK ||
        !braid_arena_push(arena, names, copy))
        return braid_fail_memory(error);
    if (named == query && name[0])
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "%s cannot have the braid:name \"%s\"",
                    braid_graph_describe(graph, query).text, name);
    braid_error_hint(error, "A query's IRI is query: and its name, as in query:warm braid:name \"warm\".");
    return BRAID_ERR_INVALID;
}

braid_status braid_plan_list_queries(const braid_graph *graph, braid_arena *arena, braid_name_list *names,
                                     braid_error *error)
{
    const braid_term_id class = braid_graph_find_iri(graph, objects[BRAID_SQL_QUERY].class);
    BRAID_GRAPH_EACH(match, graph, braid_graph_subjects(graph, BRAID_RDF_TYPE, class))
        BRAID_TRY(braid_plan_list_query(graph, match.quad.subject, arena, names, error));
    return BRAID_OK;
}

static braid_status list_source(const braid_graph *graph, braid_quad triple, braid_arena *arena, braid_name_list *names,
                                braid_error *error)
{
    braid_reference source;
    const braid_status status = braid_reference_of_term(braid_graph_term(graph, triple.object), arena, &source, error);
    if (status != BRAID_OK) {
        braid_error_prefix(error, "%s", braid_graph_describe_triple(graph, triple).text);
        return status;
    }
    for (size_t i = 0; i < names->count; i++)
        if (braid_name_equal(names->items[i], source.name))
            return BRAID_OK;
    return braid_arena_push(arena, names, source.name) ? BRAID_OK : braid_fail_memory(error);
}

braid_status braid_plan_list_sources(const braid_graph *graph, const char *query, braid_arena *arena,
                                     braid_name_list *names, braid_error *error)
{
    braid_term_id subject;
    if (find_object(graph, BRAID_SQL_QUERY, query, arena, &subject) != BRAID_OK)
        return braid_fail_memory(error);
    BRAID_GRAPH_EACH(node, graph, braid_graph_subjects(graph, BRAID_QUERY_PROPERTY, subject))
        BRAID_GRAPH_EACH(source, graph, braid_graph_objects(graph, node.quad.subject, BRAID_NS "source"))
            BRAID_TRY(list_source(graph, source.quad, arena, names, error));
    return BRAID_OK;
}

static bool has(const braid_graph *graph, braid_term_id subject, const char *property)
{
    return braid_graph_count(graph, braid_graph_objects(graph, subject, property)) > 0;
}

/// Add a subject and the entries of its lists, which have a position and are not nodes.
static braid_status list_with_entries(const braid_graph *graph, braid_term_id subject, int levels, braid_arena *arena,
                                      braid_term_list *subjects)
{
    if (!braid_arena_push(arena, subjects, subject))
        return BRAID_ERR_NO_MEMORY;
    if (!levels)
        return BRAID_OK;
    BRAID_GRAPH_EACH(match, graph, braid_triple(subject, BRAID_ANY_TERM, BRAID_ANY_TERM)) {
        const braid_term_id object = match.quad.object;
        if (braid_is_ours(braid_graph_term(graph, match.quad.predicate)) &&
            has(graph, object, BRAID_POSITION_PROPERTY) && !has(graph, object, BRAID_QUERY_PROPERTY))
            BRAID_TRY(list_with_entries(graph, object, levels - 1, arena, subjects));
    }
    return BRAID_OK;
}

braid_status braid_plan_list_subjects(const braid_graph *graph, braid_sql_object kind, const char *name,
                                      braid_arena *arena, braid_term_list *subjects)
{
    enum { LEVELS = 2 }; // A join's operands, and their partitions.
    braid_term_id subject;
    BRAID_TRY(find_object(graph, kind, name, arena, &subject));
    if (subject == BRAID_NO_TERM)
        return BRAID_OK;
    BRAID_TRY(list_with_entries(graph, subject, LEVELS, arena, subjects));
    BRAID_GRAPH_EACH(node, graph, braid_graph_subjects(graph, BRAID_QUERY_PROPERTY, subject))
        if (kind == BRAID_SQL_QUERY && !has(graph, node.quad.subject, BRAID_NAME_PROPERTY))
            BRAID_TRY(list_with_entries(graph, node.quad.subject, LEVELS, arena, subjects));
    return BRAID_OK;
}

// ---- Removing -------------------------------------------------------------------------------------------------------

static braid_status remove_ours(braid_graph *edit, braid_term_id subject, braid_arena *arena)
{
    const braid_term_id type = braid_graph_find_iri(edit, BRAID_RDF_TYPE);
    BRAID_ARRAY(braid_quad) ours = {0};
    BRAID_GRAPH_EACH(match, edit, braid_triple(subject, BRAID_ANY_TERM, BRAID_ANY_TERM)) {
        const braid_quad triple = match.quad;
        if (braid_is_ours(braid_graph_term(edit, triple.predicate == type ? triple.object : triple.predicate)) &&
            !braid_arena_push(arena, &ours, triple))
            return BRAID_ERR_NO_MEMORY;
    }
    for (size_t i = 0; i < ours.count; i++)
        braid_graph_remove(edit, ours.items[i]);
    return braid_graph_status(edit);
}

braid_status braid_plan_remove(braid_graph *edit, braid_sql_object kind, const char *name, braid_memory *memory)
{
    braid_arena arena = {.memory = memory};
    braid_term_list subjects = {0};
    braid_status status = braid_plan_list_subjects(edit, kind, name, &arena, &subjects);
    for (size_t i = 1; status == BRAID_OK && i < subjects.count; i++)
        braid_graph_remove_subject(edit, subjects.items[i]);
    if (status == BRAID_OK && subjects.count)
        status = remove_ours(edit, subjects.items[0], &arena);
    braid_arena_fini(&arena);
    return status;
}
