// A bare SELECT in an engine of its own. It reads files itself, and tables and live streams through mirrors.
#include "../inside.h"

static bool is_mirror(const braid_entry *entry)
{
    if (entry->program)
        return entry->program->mirror_plan;
    return entry->is_remote || !entry->input; // Only braid_rejects has no input, and other engines add to it.
}

static braid_status list_mirrors(braid_entry *entry, uint64_t search, braid_arena *arena, braid_selection *out)
{
    if (entry->search == search)
        return BRAID_OK;
    entry->search = search;
    if (is_mirror(entry)) {
        out->is_live |=
            entry->relation.kind != BRAID_SQL_TABLE && braid_entry_relation(entry)->live; // Even with a LIMIT.
        const braid_outline mirror = {.name = entry->relation.name, .shape = braid_entry_hash_shape(entry)};
        return braid_arena_push(arena, &out->mirrors, mirror) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    }
    out->grain_us = braid_entry_refine_grain(entry, out->grain_us);
    for (size_t i = 0; braid_entry_source(entry, i); i++)
        BRAID_TRY(list_mirrors(braid_entry_source(entry, i), search, arena, out));
    return BRAID_OK;
}

// For the readers that the last search has met.
static braid_status bound_mirrors(braid_runtime *runtime, braid_arena *arena, const braid_outline_list *mirrors)
{
    for (size_t i = 0; i < mirrors->count; i++) {
        const braid_entry *entry = braid_catalog_find(runtime, mirrors->items[i].name);
        if (braid_entry_is_overlay(entry) &&
            !(mirrors->items[i].box = braid_overlay_bound_readers(entry, runtime->searches, arena)))
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

static braid_status install(braid_statement *statement, const braid_script *script, braid_selection *out)
{
    braid_entry *entry;
    BRAID_TRY(braid_sql_parse_next(&(braid_sql_script){.text = script->text, .length = script->length},
                                   statement->arena, &statement->syntax, statement->error));
    BRAID_TRY(braid_select_install(statement, &entry));
    const braid_relation *relation = braid_entry_relation(entry);
    entry->title = "the SELECT";
    *out = (braid_selection){entry->relation.name, relation->schema, relation->deletes, relation->live, 0, {0}};
    BRAID_TRY(list_mirrors(entry, ++statement->runtime->searches, statement->arena, out));
    return bound_mirrors(statement->runtime, statement->arena, &out->mirrors);
}

braid_status braid_runtime_select(braid_runtime *runtime, const braid_script *script, braid_arena *arena,
                                  braid_selection *out, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    runtime->script = script;
    const uint64_t first_order = braid_runtime_begin(runtime, error);
    braid_statement statement = {.runtime = runtime, .arena = arena, .error = error};
    braid_status status = braid_runtime_conclude(runtime, install(&statement, script, out), first_order, error);
    if (status == BRAID_ERR_DATA && !runtime->input_failed)
        status = error->status = BRAID_ERR_INVALID;
    runtime->script = NULL;
    braid_runtime_leave(runtime);
    return status;
}

static braid_status finish(braid_entry *entry, const braid_script *script, bool analyze, braid_error *error)
{
    BRAID_TRY(braid_select_listen(entry, script, !analyze, error));
    braid_entry_take_snapshots(entry);
    BRAID_TRY(braid_entry_read_files(entry, error));
    BRAID_TRY(braid_runtime_take_failure(entry->runtime, error));
    return analyze ? braid_entry_explain(entry, script, true, error) : BRAID_OK;
}

braid_status braid_selection_finish(braid_runtime *runtime, const braid_selection *selection,
                                    const braid_script *script, bool analyze, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    runtime->script = script;
    const braid_status status = finish(braid_catalog_find(runtime, selection->name), script, analyze, error);
    runtime->script = NULL;
    braid_runtime_leave(runtime);
    return status;
}
