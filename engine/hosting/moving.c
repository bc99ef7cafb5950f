// The state of a query that moves from one engine to another.
#include "../durable/image.h"

static braid_status find_query(braid_runtime *runtime, const char *name, braid_entry **out, braid_error *error)
{
    const braid_entry *entry = *out = braid_catalog_find(runtime, name);
    if (!entry || !entry->program || entry->program->mirror_plan)
        return braid_fail(error, BRAID_ERR_NOT_FOUND, "the query \"%s\" does not run here", name);
    return BRAID_OK;
}

typedef struct {
    braid_entry *query;
    braid_buffer *out;
} packing;

static braid_status pack(void *user)
{
    const packing *work = user;
    return braid_unit_save(work->query->program->unit, work->out);
}

braid_status braid_runtime_pack_state(braid_runtime *runtime, const char *query, braid_buffer *out, braid_error *error)
{
    packing work = {.out = out};
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_status status = find_query(runtime, query, &work.query, error);
    if (status == BRAID_OK)
        status = braid_runtime_explain_wait(braid_flow_hold(runtime->flow, pack, &work), error);
    braid_runtime_leave(runtime);
    return status == BRAID_ERR_NO_MEMORY ? braid_fail_memory(error) : status;
}

static void report_loss(void *query, BRAID_UNUSED const braid_unit *unit, const char *label)
{
    const braid_entry *entry = query;
    braid_runtime_tell(entry->runtime, "state of \"%s\" was reset, since it changed as it moved to another process: %s",
                       entry->relation.name, label);
}

braid_status braid_runtime_unpack_state(braid_runtime *runtime, const char *query, const char *bytes, size_t length,
                                        braid_error *error)
{
    braid_entry *entry;
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_status status = find_query(runtime, query, &entry, error);
    if (status == BRAID_OK) {
        braid_saved_unit saved = {.unit = entry->program->unit, .bytes = bytes, .length = length, .has_moved = true};
        status = braid_flow_restore(runtime->flow, &saved, 1, report_loss, entry, error);
    }
    braid_runtime_leave(runtime);
    return status == BRAID_OK ? braid_runtime_checkpoint(runtime, error) : status;
}
