// A bare SELECT, and EXPLAIN. Each makes a query with a name of the engine's own. In a script that runs until the end;
// in an embedded engine it runs at once, and is dropped again.
#include "inside.h"

#include <inttypes.h>
#include <stdio.h>

static braid_status lower(const braid_statement *statement, braid_entry **out)
{
    braid_runtime *runtime = statement->runtime;
    char name[48];
    braid_runtime_note_said(runtime, NULL, 0); // Its plan is no history.
    do
        (void)snprintf(name, sizeof name, "braid_select_%" PRIu64, ++runtime->selects);
    while (braid_catalog_find(runtime, name));
    *out = braid_entry_new(runtime, BRAID_SQL_QUERY, name, true);
    if (*out)
        (*out)->title =
            braid_arena_print(&(*out)->arena, "the SELECT at line %" PRIu32, statement->syntax->position.line);
    return *out && (*out)->title
               ? braid_entry_lower(*out, statement->syntax->query, &runtime->settings, statement->error)
               : BRAID_ERR_NO_MEMORY;
}

static braid_status copy_stream(const braid_entry *entry, braid_entry *copy)
{
    copy->relation = entry->relation;
    copy->input = braid_arena_copy(&copy->arena, entry->input, sizeof *entry->input);
    if (!copy->input)
        return BRAID_ERR_NO_MEMORY;
    copy->input->source = NULL;
    copy->input->reader = NULL;
    copy->input->started = false;
    return braid_source_new(copy->runtime->flow, &copy->input->spec, &copy->input->source);
}

// Give a file that has been read a stand-in that reads it again, and so too each query that leads from it to here.
static braid_status stand_in_for(braid_entry *entry, braid_error *error)
{
    if (entry->stand_in || entry->relation.kind == BRAID_SQL_TABLE || !braid_entry_reads_file(entry, true))
        return BRAID_OK;
    for (size_t i = 0; braid_entry_source(entry, i); i++)
        BRAID_TRY(stand_in_for(braid_entry_source(entry, i), error));
    braid_entry *copy = braid_entry_new(entry->runtime, entry->relation.kind, entry->relation.name, false);
    if (!copy)
        return BRAID_ERR_NO_MEMORY;
    entry->stand_in = copy;
    return entry->input ? copy_stream(entry, copy) : braid_runtime_install(entry->runtime, &copy, 1, error);
}

static braid_status install_rereading(const braid_statement *statement, braid_entry *entry)
{
    braid_runtime *runtime = statement->runtime;
    const braid_planner planner = braid_runtime_planner(runtime, &runtime->memory);
    braid_name_list names = {0};
    braid_status status =
        braid_plan_list_sources(runtime->edit, entry->relation.name, statement->arena, &names, statement->error);
    if (status == BRAID_OK)
        status = braid_plan_list_offers(&planner, runtime->edit, entry->relation.name, statement->arena, &names,
                                        statement->error);
    for (size_t i = 0; status == BRAID_OK && i < names.count; i++)
        status = stand_in_for(braid_catalog_find(runtime, names.items[i]), statement->error);
    if (status == BRAID_OK)
        status = braid_runtime_install(runtime, &entry, 1, statement->error);
    for (size_t i = runtime->entries.count - 1; runtime->entries.items[i] != entry; i--) // The stand-ins are younger.
        braid_catalog_find(runtime, runtime->entries.items[i]->relation.name)->stand_in = NULL;
    return status;
}

braid_status braid_select_install(const braid_statement *statement, braid_entry **out)
{
    BRAID_TRY(lower(statement, out));
    return install_rereading(statement, *out);
}

static bool reads_only_tables(const braid_entry *entry)
{
    for (size_t i = 0; braid_entry_source(entry, i); i++)
        if (braid_entry_source(entry, i)->relation.kind != BRAID_SQL_TABLE)
            return false;
    return true;
}

braid_status braid_select_listen(braid_entry *entry, const braid_script *script, bool wants_rows, braid_error *error)
{
    const braid_outlet_spec spec = {.kind = "SELECT",
                                    .name = entry->relation.name,
                                    .make = wants_rows && script->open_rows ? script->open_rows : braid_open_nowhere,
                                    .user = script->user};
    return braid_outlet_attach(entry, &spec, &entry->outlet, error);
}

static braid_status listen_to(const braid_statement *statement, braid_entry *entry, bool wants_rows)
{
    BRAID_TRY(braid_select_listen(entry, statement->runtime->script, wants_rows, statement->error));
    const braid_runtime_mode mode = statement->runtime->options.mode;
    if (mode == BRAID_EMBEDDED ||
        (mode == BRAID_SCRIPTED && reads_only_tables(entry) && !braid_entry_reads_file(entry, false)))
        braid_entry_take_snapshots(entry);
    return BRAID_OK;
}

// Its rows would be incomplete if anything on their way had been stopped.
static braid_status check_unstopped(braid_entry *entry, braid_error *error)
{
    const braid_entry *stopped =
        braid_unit_look(braid_outlet_unit(entry->outlet)).failed ? entry : braid_entry_find_stopped(entry);
    if (!stopped)
        return BRAID_OK;
    BRAID_TRY(braid_runtime_take_failure(entry->runtime, error));
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0}, "the %s \"%s\" has been stopped by a failure",
                    braid_sql_object_name(stopped->relation.kind), stopped->relation.name);
    braid_error_hint(error, "Start it again with CREATE OR REPLACE.");
    return BRAID_ERR_STATE;
}

static braid_status run_to_its_end(const braid_statement *statement, braid_entry *entry, bool analyze)
{
    BRAID_TRY(install_rereading(statement, entry));
    if (braid_entry_relation(entry)->live) {
        braid_error_set(statement->error, BRAID_ERR_INVALID, statement->syntax->position,
                        "the SELECT reads a live stream, so it would never return");
        braid_error_hint(statement->error, "Name it with CREATE QUERY, and call braid_subscribe().");
        return BRAID_ERR_INVALID;
    }
    // Files may be waiting to fill the tables.
    for (size_t i = 0; braid_entry_source(entry, i) && reads_only_tables(entry); i++)
        BRAID_TRY(braid_entry_read_files(braid_entry_source(entry, i), statement->error));
    BRAID_TRY(listen_to(statement, entry, !analyze));
    BRAID_TRY(braid_entry_read_files(entry, statement->error));
    BRAID_TRY(check_unstopped(entry, statement->error));
    return analyze ? braid_entry_explain(entry, statement->runtime->script, true, statement->error) : BRAID_OK;
}

// Undo all that the statement has made, as if it had failed.
static braid_status forget(const braid_statement *statement, braid_entry *entry, braid_status status)
{
    const uint64_t first_order = entry->order;
    braid_entry_drop(entry); // It reads the stand-ins, which are younger.
    braid_runtime_conclude(statement->runtime, BRAID_ERR_STATE, first_order, statement->error);
    return status;
}

static braid_status run_query(const braid_statement *statement, bool analyze)
{
    braid_entry *entry;
    BRAID_TRY(lower(statement, &entry));
    if (statement->runtime->options.mode == BRAID_EMBEDDED)
        return forget(statement, entry, run_to_its_end(statement, entry, analyze));
    BRAID_TRY(braid_runtime_install(statement->runtime, &entry, 1, statement->error));
    entry->script = *statement->runtime->script;
    entry->owes_analysis = analyze;
    return listen_to(statement, entry, !analyze);
}

braid_status braid_run_select(const braid_statement *statement)
{
    return run_query(statement, false);
}

// In a script the files have not been read yet, so there is nothing to say of a query on them until the end.
static braid_status explain_named(const braid_statement *statement)
{
    const braid_sql_statement *explain = statement->syntax;
    braid_runtime *runtime = statement->runtime;
    braid_entry *entry;
    BRAID_TRY(braid_catalog_require(runtime, explain->name, &entry, statement->error));
    if (!entry->program)
        return braid_fail_at(statement->error, BRAID_ERR_INVALID, explain->name.position,
                             "\"%s\" is a stream, and only a query has a plan", entry->relation.name);
    if (!explain->analyze || runtime->options.mode == BRAID_EMBEDDED || !braid_entry_reads_file(entry, false))
        return braid_entry_explain(entry, runtime->script, explain->analyze, statement->error);
    entry->script = *runtime->script;
    entry->owes_analysis = true;
    return BRAID_OK;
}

braid_status braid_run_explain(const braid_statement *statement)
{
    braid_entry *entry;
    if (!statement->syntax->query)
        return explain_named(statement);
    if (statement->syntax->analyze)
        return run_query(statement, true);
    BRAID_TRY(lower(statement, &entry));
    BRAID_TRY(braid_runtime_install(statement->runtime, &entry, 1, statement->error));
    return forget(statement, entry, braid_entry_explain(entry, statement->runtime->script, false, statement->error));
}

braid_status braid_runtime_pay_analyses(braid_runtime *runtime, braid_error *error)
{
    for (size_t i = 0; i < runtime->entries.count; i++) {
        braid_entry *entry = runtime->entries.items[i];
        if (entry->owes_analysis)
            BRAID_TRY(braid_entry_explain(entry, &entry->script, true, error));
        entry->owes_analysis = false;
    }
    return BRAID_OK;
}
