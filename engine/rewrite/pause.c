// PAUSE QUERY and RESUME QUERY.
#include "../inside.h"

braid_status braid_run_pause(const braid_statement *statement)
{
    braid_runtime *runtime = statement->runtime;
    const braid_sql_name name = statement->syntax->name;
    const bool pauses = statement->syntax->kind == BRAID_SQL_PAUSE;
    braid_entry *entry;
    braid_figures figures;
    BRAID_TRY(braid_catalog_require(runtime, name, &entry, statement->error));
    if (entry->relation.kind != BRAID_SQL_QUERY)
        return braid_fail_at(statement->error, BRAID_ERR_INVALID, name.position, "\"%s\" is a %s, not a query",
                             entry->relation.name, braid_sql_object_name(entry->relation.kind));
    braid_ledger_note_entry(runtime, entry->relation.name);
    BRAID_TRY(braid_history_open_draft(&runtime->history, &runtime->memory));
    BRAID_TRY(braid_unit_read_figures(entry->program->unit, statement->arena, &figures));
    BRAID_TRY(braid_runtime_explain_wait(braid_unit_set_paused(entry->program->unit, pauses), statement->error));
    if (pauses != (figures.state == BRAID_UNIT_PAUSED))
        braid_history_note_change(&runtime->history, pauses ? "paused" : "resumed", BRAID_SQL_QUERY,
                                  entry->relation.name);
    return BRAID_OK;
}
