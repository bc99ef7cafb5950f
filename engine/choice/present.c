// What is chosen now. It is never written to the runtime's graph, so it is no history and sets off no new choice.
#include "follower.h"

static void add_terminated(braid_buffer *out, const char *text)
{
    out->failed |= !text;
    if (text)
        braid_buffer_add(out, text, strlen(text) + 1);
}

static void list_search(const braid_program *program, const braid_stream_search *search, braid_buffer *pairs)
{
    braid_arena arena = {.memory = pairs->memory};
    const size_t most = program->compiled.circuit.parts.items[braid_search_part(search)].input_count;
    const char **names = BRAID_ARENA_NEW(&arena, const char *, most);
    const size_t count = names ? braid_switch_list_chosen(braid_search_switch(search), names) : 0;
    pairs->failed |= !names;
    for (size_t i = 0; i < count && *braid_search_scan_iri(search); i++) {
        add_terminated(pairs, braid_search_scan_iri(search));
        add_terminated(pairs, braid_plan_iri(&arena, braid_search_find(search, names[i])->kind, names[i]));
    }
    braid_arena_fini(&arena);
}

static void list_own(const braid_runtime *runtime, braid_buffer *pairs)
{
    for (size_t i = 0; i < runtime->choosing.followers.count; i++) {
        const braid_program *program = braid_follower_program(runtime, runtime->choosing.followers.items[i]);
        for (size_t k = 0; program && !program->mirror_plan && k < program->compiled.searches.count; k++)
            list_search(program, program->compiled.searches.items[k], pairs);
    }
}

braid_status braid_runtime_list_choices(braid_runtime *runtime, braid_buffer *pairs, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    list_own(runtime, pairs);
    braid_runtime_leave(runtime);
    return pairs->failed ? braid_fail_memory(error) : BRAID_OK;
}

static braid_status add_all_sources(braid_runtime *runtime, braid_graph *edit)
{
    const braid_hosting *hosting = &runtime->options.hosting;
    braid_buffer pairs = {.memory = &runtime->memory};
    list_own(runtime, &pairs);
    if (hosting->list_choices)
        hosting->list_choices(hosting->user, &pairs);
    const char *texts = braid_buffer_string(&pairs);
    for (size_t at = 0; !pairs.failed && at < pairs.length;) {
        const size_t source = at + strlen(texts + at) + 1;
        if (source >= pairs.length)
            break;
        braid_graph_add_iri(edit, texts + at, BRAID_NS "source", texts + source);
        at = source + strlen(texts + source) + 1;
    }
    const braid_status status = braid_buffer_status(&pairs);
    braid_buffer_fini(&pairs);
    return status;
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
    braid_graph *edit = braid_graph_edit(&runtime->memory, runtime->graph);
    const braid_status status = edit ? add_all_sources(runtime, edit) : BRAID_ERR_NO_MEMORY;
    if (status == BRAID_OK)
        return braid_graph_keep(edit, out);
    braid_graph_release(edit);
    return status;
}
