// The life of versions and edits.
#include "graph.h"

braid_graph *braid_graph_edit(braid_memory *memory, const braid_graph *base)
{
    static const braid_graph empty = {.terms_by_id.holds_blocks = true, .newest_id = BRAID_DEFAULT_GRAPH};
    braid_graph *edit = BRAID_NEW(memory, braid_graph, 1);
    if (!edit)
        return NULL;
    if (!base)
        base = &empty;
    atomic_init(&edit->shared.references, 1);
    edit->memory = memory;
    for (size_t i = 0; i < INDEX_COUNT; i++)
        edit->indexes[i] = braid_tree_copy(&base->indexes[i]);
    edit->terms_by_id = braid_tree_copy(&base->terms_by_id);
    edit->ids_by_hash = braid_tree_copy(&base->ids_by_hash);
    for (size_t i = 0; i < RECENT_TERMS; i++) {
        atomic_init(&edit->recent.by_hash[i], atomic_load_explicit(&base->recent.by_hash[i], memory_order_relaxed));
        atomic_init(&edit->recent.by_id[i], atomic_load_explicit(&base->recent.by_id[i], memory_order_relaxed));
    }
    edit->newest_id = base->newest_id;
    edit->blank_count = base->blank_count;
    return edit;
}

braid_status braid_graph_status(const braid_graph *edit)
{
    return edit->failed ? BRAID_ERR_NO_MEMORY : BRAID_OK;
}

const braid_graph_change *braid_graph_changes(const braid_graph *edit, size_t *count)
{
    *count = edit->changes.count;
    return edit->changes.items;
}

// Every term of the base was in use, so only new terms and those of removed quads can be idle now.
static void forget_unused_terms(braid_graph *edit)
{
    for (size_t i = 0; i < edit->new_terms.count; i++)
        braid_graph_forget_if_unused(edit, edit->new_terms.items[i]);
    for (size_t i = 0; i < edit->changes.count; i++) {
        const braid_quad quad = edit->changes.items[i].quad;
        const braid_term_id parts[] = {quad.subject, quad.predicate, quad.object, quad.graph};
        for (size_t part = 0; !edit->changes.items[i].added && part < BRAID_COUNT(parts); part++)
            braid_graph_forget_if_unused(edit, parts[part]);
    }
}

static void drop_history(braid_graph *graph)
{
    braid_free(graph->changes.items);
    braid_free(graph->new_terms.items);
    memset(&graph->changes, 0, sizeof graph->changes);
    memset(&graph->new_terms, 0, sizeof graph->new_terms);
}

braid_status braid_graph_keep(braid_graph *edit, const braid_graph **out)
{
    forget_unused_terms(edit);
    drop_history(edit);
    const braid_status status = braid_graph_status(edit);
    *out = status == BRAID_OK ? edit : NULL;
    if (status != BRAID_OK)
        braid_graph_release(edit);
    return status;
}

const braid_graph *braid_graph_retain(const braid_graph *version)
{
    braid_shared_retain((braid_shared *)&version->shared);
    return version;
}

void braid_graph_release(const braid_graph *graph)
{
    braid_graph *last = (braid_graph *)graph;
    if (!last || !braid_shared_release(&last->shared))
        return;
    for (size_t i = 0; i < INDEX_COUNT; i++)
        braid_tree_fini(&last->indexes[i]);
    braid_tree_fini(&last->terms_by_id);
    braid_tree_fini(&last->ids_by_hash);
    drop_history(last);
    braid_free(last);
}
