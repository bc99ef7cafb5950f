// A file starts when its rows are wanted in any engine.
#include "../inside.h"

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
