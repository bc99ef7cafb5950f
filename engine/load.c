// Making queries from the triples of a Turtle document.
#include "inside.h"

static braid_term_id carry_term(braid_graph *edit, const braid_graph *from, braid_term_id id)
{
    return braid_graph_intern(edit, *braid_graph_term(from, id));
}

static braid_status carry_query(braid_runtime *runtime, const braid_graph *document, const char *name,
                                braid_arena *arena)
{
    braid_graph *edit = braid_runtime_edit(runtime);
    braid_term_list subjects = {0};
    if (!edit)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_plan_remove(edit, BRAID_SQL_QUERY, name, &runtime->memory));
    BRAID_TRY(braid_plan_list_subjects(document, BRAID_SQL_QUERY, name, arena, &subjects));
    for (size_t i = 0; i < subjects.count; i++)
        BRAID_GRAPH_EACH(match, document, braid_triple(subjects.items[i], BRAID_ANY_TERM, BRAID_ANY_TERM))
            braid_graph_add(edit, braid_triple(carry_term(edit, document, match.quad.subject),
                                               carry_term(edit, document, match.quad.predicate),
                                               carry_term(edit, document, match.quad.object)));
    return braid_graph_status(edit);
}

static braid_status find_or_add_query(braid_runtime *runtime, const char *name, braid_entry **out, braid_error *error)
{
    *out = braid_catalog_find(runtime, name);
    if (*out && ((*out)->relation.kind != BRAID_SQL_QUERY || strcmp((*out)->relation.name, name) != 0))
        return braid_fail(error, BRAID_ERR_INVALID, "there is a %s \"%s\" already",
                          braid_sql_object_name((*out)->relation.kind), (*out)->relation.name);
    *out = *out ? *out : braid_entry_new(runtime, BRAID_SQL_QUERY, name, true);
    return *out ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

// A stream that FROM 'path' declared is named after its path.
static braid_status declare_files(braid_runtime *runtime, const braid_graph *document, const char *query,
                                  braid_arena *arena, braid_error *error)
{
    braid_name_list sources = {0};
    const braid_relation *file;
    BRAID_TRY(braid_plan_list_sources(document, query, arena, &sources, error));
    for (size_t i = 0; i < sources.count; i++)
        if (!braid_catalog_find(runtime, sources.items[i]) && strpbrk(sources.items[i], "./"))
            BRAID_TRY(braid_catalog_open_file(runtime, sources.items[i], &file, error));
    return BRAID_OK;
}

static braid_status load(braid_runtime *runtime, const braid_graph *document, braid_arena *arena, braid_error *error)
{
    braid_name_list names = {0};
    BRAID_TRY(braid_plan_list_queries(document, arena, &names, error));
    if (!names.count)
        return braid_fail(error, BRAID_ERR_INVALID, "the document describes no braid:Query");
    braid_entry **entries = BRAID_ARENA_NEW(arena, braid_entry *, names.count);
    if (!entries)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < names.count; i++) {
        BRAID_TRY(find_or_add_query(runtime, names.items[i], &entries[i], error));
        BRAID_TRY(carry_query(runtime, document, names.items[i], arena));
    }
    for (size_t i = 0; i < names.count; i++)
        BRAID_TRY(declare_files(runtime, document, names.items[i], arena, error));
    return braid_runtime_install(runtime, entries, names.count, error);
}

braid_status braid_runtime_load_plans(braid_runtime *runtime, const char *text, size_t length, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const uint64_t first_order = braid_runtime_begin(runtime, error);
    braid_arena arena = {.memory = &runtime->memory};
    braid_graph *document = braid_graph_edit(&runtime->memory, NULL);
    braid_status status =
        document ? braid_turtle_read(document, BRAID_DEFAULT_GRAPH, text, length, NULL, error) : BRAID_ERR_NO_MEMORY;
    if (status == BRAID_OK)
        status = load(runtime, document, &arena, error);
    status = braid_runtime_conclude(runtime, status, first_order, error);
    if (status == BRAID_OK)
        status = braid_runtime_start_listened(runtime, error);
    braid_graph_release(document);
    braid_arena_fini(&arena);
    braid_runtime_leave(runtime);
    return status;
}
