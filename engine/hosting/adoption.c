// Taking on a share of a catalog.
#include "../inside.h"

static bool has_come_here(const braid_entry *entry)
{
    return entry->relation.kind == BRAID_SQL_STREAM && entry->is_remote && braid_entry_is_hosted(entry) &&
           braid_entry_check_unused(entry, (braid_position){0}, NULL) == BRAID_OK;
}

// The import makes them again, with sources of their own.
static braid_status drop_streams_that_come(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    for (size_t i = runtime->entries.count; i-- > 0;)
        if (has_come_here(runtime->entries.items[i]))
            braid_entry_drop(runtime->entries.items[i]);
    braid_runtime_leave(runtime);
    return BRAID_OK;
}

static braid_status rebuild_moved_queries(braid_runtime *runtime, braid_error *error)
{
    braid_entry_list moved = {0};
    braid_status status = BRAID_OK;
    BRAID_TRY(braid_runtime_enter(runtime, error));
    for (size_t i = 0; status == BRAID_OK && i < runtime->entries.count; i++) {
        braid_entry *entry = runtime->entries.items[i];
        if (entry->relation.kind == BRAID_SQL_QUERY && braid_entry_is_hosted(entry) != !entry->program->mirror_plan &&
            !braid_array_push(&runtime->memory, &moved, entry))
            status = braid_fail_memory(error);
    }
    if (status == BRAID_OK && moved.count)
        status = braid_runtime_recompile(runtime, moved.items, moved.count, error);
    braid_free(moved.items);
    braid_runtime_leave(runtime);
    return status;
}

braid_status braid_runtime_adopt(braid_runtime *runtime, const char *bytes, size_t length, braid_error *error)
{
    BRAID_TRY(drop_streams_that_come(runtime, error));
    BRAID_TRY(braid_runtime_import(runtime, bytes, length, error));
    return rebuild_moved_queries(runtime, error);
}

void braid_runtime_expect_to_lose(braid_runtime *runtime, const char *sink)
{
    atomic_store(&runtime->leaving_sink, sink ? braid_name_hash(sink) : 0);
}
