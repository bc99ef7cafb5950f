// A statement changes the graph and the catalog whole or not at all.
#include "inside.h"

uint64_t braid_runtime_begin(braid_runtime *runtime, braid_error *error)
{
    runtime->input_failed = false;
    error->status = BRAID_OK;
    return runtime->next_order;
}

braid_graph *braid_runtime_edit(braid_runtime *runtime)
{
    if (!runtime->edit) {
        runtime->edit = braid_graph_edit(&runtime->memory, runtime->sealed ? runtime->sealed : runtime->graph);
        braid_graph_release(runtime->sealed);
        runtime->sealed = NULL;
    }
    return runtime->edit;
}

braid_status braid_runtime_seal(braid_runtime *runtime)
{
    braid_graph *edit = runtime->edit;
    runtime->edit = NULL;
    return edit ? braid_graph_keep(edit, &runtime->sealed) : BRAID_OK;
}

braid_status braid_runtime_conclude(braid_runtime *runtime, braid_status status, uint64_t first_order,
                                    braid_error *error)
{
    if (status == BRAID_OK)
        status = braid_runtime_seal(runtime);
    if (status == BRAID_OK && runtime->sealed) {
        const braid_graph *before = runtime->graph;
        runtime->graph = runtime->sealed;
        runtime->sealed = before;
    }
    braid_graph_release(runtime->sealed);
    braid_graph_release(runtime->edit);
    runtime->sealed = runtime->edit = NULL;
    if (status != BRAID_OK)
        braid_catalog_drop_from(runtime, first_order);
    return status == BRAID_ERR_NO_MEMORY && error->status != status ? braid_fail_memory(error) : status;
}
