// A statement changes the graph and the catalog whole or not at all.
#include "inside.h"

uint64_t braid_runtime_begin(braid_runtime *runtime, braid_error *error)
{
    runtime->input_failed = false;
    runtime->transaction = (braid_transaction){.first_order = runtime->next_order, .arena.memory = &runtime->memory};
    error->status = BRAID_OK;
    return runtime->next_order;
}

void braid_runtime_note_said(braid_runtime *runtime, const char *text, size_t length)
{
    runtime->transaction.said = text;
    runtime->transaction.said_length = length;
}

const braid_graph *braid_runtime_newest_graph(const braid_runtime *runtime)
{
    return runtime->sealed ? runtime->sealed : runtime->graph;
}

braid_graph *braid_runtime_edit(braid_runtime *runtime)
{
    if (!runtime->edit && braid_history_open_draft(&runtime->history, &runtime->memory) == BRAID_OK)
        runtime->edit = braid_graph_edit(&runtime->memory, braid_runtime_newest_graph(runtime));
    return runtime->edit;
}

braid_status braid_runtime_seal(braid_runtime *runtime)
{
    braid_transaction *transaction = &runtime->transaction;
    braid_graph *edit = runtime->edit;
    if (!edit)
        return BRAID_OK;
    BRAID_TRY(braid_difference_extend(&transaction->difference, edit, &transaction->arena));
    runtime->edit = NULL;
    braid_graph_release(runtime->sealed);
    BRAID_TRY(braid_graph_keep(edit, &runtime->sealed));
    return braid_touches_find(transaction->difference, runtime->graph, runtime->sealed, &transaction->arena,
                              &transaction->touched);
}

static void commit(braid_runtime *runtime)
{
    braid_history_record(&runtime->history, &runtime->transaction, braid_flow_wall_us(runtime->flow));
    if (!runtime->sealed)
        return;
    braid_ledger_note_quads(runtime, runtime->transaction.difference.items, runtime->transaction.difference.count);
    const braid_graph *before = runtime->graph;
    runtime->graph = runtime->sealed;
    runtime->sealed = before;
}

// A statement that has let go of the lock has begun again, and what others made meanwhile is not its own to drop.
braid_status braid_runtime_conclude(braid_runtime *runtime, braid_status status, uint64_t first_order,
                                    braid_error *error)
{
    braid_transaction *transaction = &runtime->transaction;
    if (status == BRAID_OK)
        status = braid_runtime_seal(runtime);
    if (status == BRAID_OK)
        commit(runtime);
    braid_graph_release(runtime->sealed);
    braid_graph_release(runtime->edit);
    runtime->sealed = runtime->edit = NULL;
    if (status != BRAID_OK)
        braid_catalog_drop_from(runtime, BRAID_MAX(first_order, transaction->first_order));
    braid_history_blank_draft(&runtime->history);
    braid_arena_fini(&transaction->arena);
    *transaction = (braid_transaction){.first_order = runtime->next_order, .arena.memory = &runtime->memory};
    braid_choosing_refresh(runtime);
    return status == BRAID_ERR_NO_MEMORY && error->status != status ? braid_fail_memory(error) : status;
}

braid_status braid_runtime_recompile(braid_runtime *runtime, braid_entry *const *queries, size_t count,
                                     braid_error *error)
{
    const uint64_t first_order = braid_runtime_begin(runtime, error);
    return braid_runtime_conclude(runtime, braid_runtime_install(runtime, queries, count, error), first_order, error);
}

braid_status braid_runtime_open_transaction(braid_runtime *runtime, const braid_script *said, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    (void)braid_runtime_begin(runtime, error);
    runtime->script = said;
    braid_runtime_note_said(runtime, said->text, said->length);
    return BRAID_OK;
}

braid_status braid_runtime_close_transaction(braid_runtime *runtime, braid_status status, braid_error *error)
{
    status = braid_runtime_conclude(runtime, status, runtime->transaction.first_order, error);
    if (status == BRAID_OK)
        status = braid_home_commit(runtime, error);
    if (status == BRAID_OK)
        status = braid_runtime_start_listened(runtime, error);
    runtime->script = NULL;
    braid_runtime_leave(runtime);
    return status;
}
