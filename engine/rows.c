// INSERT and DELETE.
#include "inside.h"

// Where each of a row's values goes: to the columns that the statement lists, or else to all in order.
static braid_status find_targets(const braid_statement *statement, const braid_entry *entry, size_t *targets)
{
    const braid_sql_statement *insert = statement->syntax;
    const braid_schema read = entry->input->read;
    const size_t given = insert->rows.items->count;
    if (!insert->targets.count && given != read.count) {
        braid_error_set(statement->error, BRAID_ERR_INVALID, insert->rows.items->items[0]->position,
                        "the row has %zu values, and \"%s\" takes %zu", given, entry->relation.name, read.count);
        braid_error_hint(statement->error, "Give a value for each column that is not computed, or list the columns.");
        return BRAID_ERR_INVALID;
    }
    for (size_t i = 0; i < given; i++) {
        targets[i] = i;
        if (insert->targets.count)
            BRAID_TRY(braid_plan_find_column(read, entry->relation.name, insert->targets.items[i], &targets[i],
                                             statement->error));
    }
    return BRAID_OK;
}

static braid_status evaluate_row(const braid_statement *statement, const braid_sql_exprs *exprs, braid_schema schema,
                                 const size_t *targets, int64_t now_us, braid_value *row)
{
    const braid_builder builder = braid_runtime_builder(statement->runtime, statement->arena, statement->error);
    for (size_t i = 0; i < schema.count; i++)
        row[i] = braid_null();
    for (size_t i = 0; i < exprs->count; i++)
        BRAID_TRY(braid_plan_value(&builder, exprs->items[i], schema.fields[targets[i]], now_us, &row[targets[i]]));
    if (braid_row_size(row, schema.count) - schema.count * sizeof *row <= BRAID_MAX_ROW_BYTES)
        return BRAID_OK;
    return braid_fail_at(statement->error, BRAID_ERR_LIMIT, exprs->items[0]->position,
                         "the row is larger than the limit of 16 MiB");
}

// Every row is evaluated before any is admitted, so a refused statement adds none.
braid_status braid_run_insert(const braid_statement *statement)
{
    const braid_sql_statement *insert = statement->syntax;
    braid_runtime *runtime = statement->runtime;
    braid_entry *entry;
    BRAID_TRY(braid_input_require(runtime, insert->name, &entry, statement->error));
    const braid_schema schema = entry->input->read;
    const size_t count = insert->rows.count, size = count * schema.count * sizeof(braid_value);
    size_t *targets = BRAID_ARENA_NEW(statement->arena, size_t, insert->rows.items->count);
    braid_value *rows = size > runtime->options.memory_limit_bytes ? NULL : braid_arena_take(statement->arena, size);
    if (!targets || !rows)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(find_targets(statement, entry, targets));
    const int64_t now_us = braid_flow_wall_us(runtime->flow);
    for (size_t i = 0; i < count; i++)
        BRAID_TRY(evaluate_row(statement, &insert->rows.items[i], schema, targets, now_us, rows + i * schema.count));
    if (runtime->options.mode == BRAID_PLANNING)
        return BRAID_OK;
    const braid_hosting *hosting = &runtime->options.hosting;
    const braid_status status =
        braid_entry_is_overlay(entry)
            ? hosting->publish(hosting->user, entry->relation.name, rows, count, statement->error)
            : braid_journal_insert(entry, rows, count, statement->error);
    if (status != BRAID_OK)
        braid_error_place(statement->error, insert->name.position);
    return status;
}

braid_status braid_run_delete(const braid_statement *statement)
{
    const braid_sql_statement *delete = statement->syntax;
    const braid_builder builder = braid_runtime_builder(statement->runtime, statement->arena, statement->error);
    const braid_expr *condition;
    braid_entry *entry;
    BRAID_TRY(braid_catalog_require(statement->runtime, delete->name, &entry, statement->error));
    if (entry->relation.kind != BRAID_SQL_TABLE || braid_name_is_reserved(entry->relation.name))
        return braid_fail_at(statement->error, BRAID_ERR_INVALID, delete->name.position,
                             "rows can be deleted only from a table of yours, and \"%s\" is none", delete->name.text);
    BRAID_TRY(braid_plan_condition(&builder, delete->where, &entry->relation, &condition));
    return braid_unit_delete_where(entry->program->unit, condition, statement->error);
}
