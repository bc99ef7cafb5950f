// What is chosen now. It is never written to the runtime's graph, so it is no history and sets off no new choice.
#include "follower.h"

static braid_status add_sources(const braid_program *program, const braid_stream_search *search, braid_arena *arena,
                                braid_graph *edit)
{
    const size_t most = program->compiled.circuit.parts.items[braid_search_part(search)].input_count;
    const char **names = BRAID_ARENA_NEW(arena, const char *, most);
    if (!names)
        return BRAID_ERR_NO_MEMORY;
    const size_t count = braid_switch_list_chosen(braid_search_switch(search), names);
    for (size_t i = 0; i < count; i++) {
        const char *source = braid_plan_iri(arena, braid_search_find(search, names[i])->kind, names[i]);
        if (!source)
            return BRAID_ERR_NO_MEMORY;
        if (*braid_search_scan_iri(search))
            braid_graph_add_iri(edit, braid_search_scan_iri(search), BRAID_NS "source", source);
    }
    return BRAID_OK;
}

static braid_status add_all_sources(const braid_runtime *runtime, braid_arena *arena, braid_graph *edit)
{
    for (size_t i = 0; i < runtime->choosing.followers.count; i++) {
        const braid_program *program = braid_follower_program(runtime, runtime->choosing.followers.items[i]);
        for (size_t k = 0; program && k < program->compiled.searches.count; k++)
            BRAID_TRY(add_sources(program, program->compiled.searches.items[k], arena, edit));
    }
    return BRAID_OK;
}

braid_status braid_choosing_show(braid_runtime *runtime, const braid_graph **out)
{
    *out = NULL;
    runtime->choosing.may_wait = false;
    braid_choosing_refresh(runtime);
    if (!runtime->choosing.followers.count) {
        *out = runtime->graph ? braid_graph_retain(runtime->graph) : NULL;
        return BRAID_OK;
    }
    braid_arena arena = {.memory = &runtime->memory};
    braid_graph *edit = braid_graph_edit(&runtime->memory, runtime->graph);
    const braid_status status = edit ? add_all_sources(runtime, &arena, edit) : BRAID_ERR_NO_MEMORY;
    braid_arena_fini(&arena);
    if (status == BRAID_OK)
        return braid_graph_keep(edit, out);
    braid_graph_release(edit);
    return status;
}

bool braid_choosing_reads_now(const braid_entry *reader, const braid_entry *source)
{
    if (!braid_entry_only_offers(source, reader))
        return true;
    const braid_searches searches = reader->program->compiled.searches;
    for (size_t i = 0; i < searches.count; i++)
        if (braid_switch_has_chosen(braid_search_switch(searches.items[i]), source->relation.name))
            return true;
    return false;
}
