// Taking on a share of a catalog, and starting its files when they are wanted in any engine.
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
        if (entry->relation.kind == BRAID_SQL_QUERY && braid_entry_is_hosted(entry) != !entry->program->deputy &&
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

// ---- Files that are wanted

static braid_status mark_wanted(braid_entry *entry, void *is_news)
{
    if (entry->relation.kind != BRAID_SQL_STREAM || !entry->input || !entry->input->request.path)
        return BRAID_OK;
    *(bool *)is_news |= !entry->input->is_wanted;
    entry->input->is_wanted = true;
    return BRAID_OK;
}

// A script that is given again is not run again, so its words are all that tells its streams from the others.
braid_status braid_runtime_want_scripted(braid_runtime *runtime, const braid_script *script, braid_error *error)
{
    braid_arena arena = {.memory = &runtime->memory};
    braid_sql_script cursor = {.text = script->text, .length = script->length};
    const braid_sql_statement *syntax;
    braid_status status = BRAID_OK;
    bool is_news = false;
    while (status == BRAID_OK && (status = braid_sql_parse_next(&cursor, &arena, &syntax, error)) == BRAID_OK &&
           syntax) {
        if (syntax->kind == BRAID_SQL_CREATE)
            status = braid_runtime_want(runtime, syntax->name.text, &is_news, error);
        braid_arena_rewind(&arena, (braid_arena_mark){0});
    }
    braid_arena_fini(&arena);
    return status;
}

braid_status braid_runtime_want(braid_runtime *runtime, const char *name, bool *is_news, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_entry *entry = braid_catalog_find(runtime, name);
    if (entry)
        (void)braid_entry_visit_upstream(entry, mark_wanted, is_news);
    braid_runtime_leave(runtime);
    return BRAID_OK;
}

static void start(braid_entry *entry)
{
    if (entry->program)
        braid_entry_take_snapshots(entry);
    if (!entry->input || entry->input->started)
        return;
    entry->input->is_wanted = true;
    braid_entry_await_start(entry);
}

braid_status braid_runtime_start_wanted(braid_runtime *runtime, const char *names, size_t length, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    for (size_t at = 0; at < length; at += strlen(names + at) + 1) {
        braid_entry *entry = braid_catalog_find(runtime, names + at);
        if (entry)
            start(entry);
    }
    const braid_status status = braid_runtime_start_listened(runtime, error);
    braid_runtime_leave(runtime);
    return status;
}
