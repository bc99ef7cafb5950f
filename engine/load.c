// Making queries from the triples of a Turtle document.
#include "inside.h"

typedef struct {
    const braid_graph *document;
    braid_graph *edit;
    const char *label; // A blank node's that is new, and that starts those of the document's.
    braid_arena *arena;
    bool out_of_memory;
} carrier;

static braid_term_id carry_term(carrier *by, braid_term_id id)
{
    braid_term term = *braid_graph_term(by->document, id);
    const char *label =
        term.kind == BRAID_TERM_BLANK ? braid_arena_print(by->arena, "%s%s", by->label, term.text) : NULL;
    by->out_of_memory |= term.kind == BRAID_TERM_BLANK && !label;
    return braid_graph_intern(by->edit,
                              label ? (braid_term){.kind = term.kind, .text = label, .length = strlen(label)} : term);
}

static braid_status carry_query(carrier *by, const char *name)
{
    braid_term_list subjects = {0};
    BRAID_TRY(braid_plan_list_subjects(by->document, BRAID_SQL_QUERY, name, by->arena, &subjects));
    for (size_t i = 0; i < subjects.count; i++) {
        BRAID_GRAPH_EACH(match, by->document, braid_triple(subjects.items[i], BRAID_ANY_TERM, BRAID_ANY_TERM))
            braid_graph_add(by->edit,
                            braid_triple(carry_term(by, match.quad.subject), carry_term(by, match.quad.predicate),
                                         carry_term(by, match.quad.object)));
    }
    return by->out_of_memory ? BRAID_ERR_NO_MEMORY : braid_graph_status(by->edit);
}

static braid_status carry_queries(braid_runtime *runtime, const braid_graph *document, braid_name_list names,
                                  braid_arena *arena)
{
    braid_graph *edit = braid_runtime_edit(runtime);
    const braid_term *blank = edit ? braid_graph_term(edit, braid_graph_new_blank(edit)) : NULL;
    if (!blank)
        return BRAID_ERR_NO_MEMORY;
    carrier by = {document, edit, blank->text, arena, false};
    for (size_t i = 0; i < names.count; i++)
        BRAID_TRY(braid_plan_remove(edit, BRAID_SQL_QUERY, names.items[i], &runtime->memory));
    for (size_t i = 0; i < names.count; i++)
        BRAID_TRY(carry_query(&by, names.items[i]));
    return BRAID_OK;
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
    braid_entry *entry;
    for (size_t i = 0; i < names.count; i++)
        BRAID_TRY(braid_catalog_find_or_add_query(runtime, names.items[i], &entry, error));
    BRAID_TRY(carry_queries(runtime, document, names, arena));
    for (size_t i = 0; i < names.count; i++)
        BRAID_TRY(declare_files(runtime, document, names.items[i], arena, error));
    return braid_runtime_rewrite(runtime, NULL, error);
}

braid_status braid_runtime_load_plans(braid_runtime *runtime, const char *text, size_t length, braid_error *error)
{
    const braid_script said = {.text = text, .length = length};
    BRAID_TRY(braid_runtime_open_transaction(runtime, &said, error));
    braid_arena arena = {.memory = &runtime->memory};
    braid_graph *document = braid_graph_edit(&runtime->memory, NULL);
    braid_status status =
        document ? braid_turtle_read(document, BRAID_DEFAULT_GRAPH, text, length, NULL, error) : BRAID_ERR_NO_MEMORY;
    if (status == BRAID_OK)
        status = load(runtime, document, &arena, error);
    braid_graph_release(document);
    braid_arena_fini(&arena);
    return braid_runtime_close_transaction(runtime, status, error);
}
