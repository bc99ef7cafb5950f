#include "intake.h"

enum { MOST_ARGUMENTS = 2 };

static const braid_column *add_column(braid_group_intake *intake, const braid_expr *expr, const braid_column *filter)
{
    if (!expr)
        return NULL;
    braid_column *column = &intake->columns[intake->column_count++];
    const braid_intake_source source = {.expr = expr, .column = column, .filter = filter};
    if (expr->kind == BRAID_EXPR_CONSTANT)
        *column = (braid_column){&expr->constant, 0};
    else if (expr->kind == BRAID_EXPR_COLUMN)
        intake->viewed[intake->viewed_count++] = source;
    else
        intake->computed[intake->computed_count++] = source;
    intake->traits |= expr->traits;
    return column;
}

static braid_intake_call add_call(braid_group_intake *intake, const braid_aggregate_call *call)
{
    const braid_column *filter = add_column(intake, call->filter, NULL);
    const braid_column *arguments = &intake->columns[intake->column_count];
    for (size_t i = 0; i < call->function->argument_count; i++)
        add_column(intake, call->function->arguments[i], filter);
    return (braid_intake_call){filter, arguments};
}

braid_status braid_intake_init(braid_group_intake *intake, braid_arena *arena, const braid_expr *const *leading_keys,
                               size_t leading_count, const braid_grouping *grouping, const braid_states *states)
{
    const size_t most = leading_count + grouping->key_count + 1 + grouping->call_count * (1 + MOST_ARGUMENTS);
    *intake = (braid_group_intake){.states = states,
                                   .columns = BRAID_ARENA_NEW(arena, braid_column, most),
                                   .calls = BRAID_ARENA_NEW(arena, braid_intake_call, grouping->call_count),
                                   .viewed = BRAID_ARENA_NEW(arena, braid_intake_source, most),
                                   .computed = BRAID_ARENA_NEW(arena, braid_intake_source, most)};
    if (!intake->columns || !intake->calls || !intake->viewed || !intake->computed)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < leading_count; i++)
        add_column(intake, leading_keys[i], NULL);
    for (size_t i = 0; i < grouping->key_count; i++)
        add_column(intake, grouping->keys[i], NULL);
    intake->time = add_column(intake, grouping->time, NULL);
    for (size_t i = 0; i < grouping->call_count; i++)
        intake->calls[i] = add_call(intake, &grouping->calls[i]);
    return BRAID_OK;
}

braid_status braid_intake_begin(braid_group_intake *intake, const braid_batch *batch, braid_arena *scratch)
{
    for (size_t i = 0; i < intake->viewed_count; i++)
        *intake->viewed[i].column = batch->columns[intake->viewed[i].expr->index];
    for (size_t i = 0; i < intake->computed_count; i++) {
        braid_intake_source *source = &intake->computed[i];
        source->cells = braid_arena_take(scratch, braid_batch_extent(batch) * sizeof *source->cells);
        if (!source->cells)
            return BRAID_ERR_NO_MEMORY;
        *source->column = (braid_column){source->cells, 1};
    }
    return BRAID_OK;
}

static bool passes(const braid_column *filter, size_t at)
{
    return !filter || braid_is_true(braid_column_get(filter, at));
}

bool braid_intake_prepare(const braid_group_intake *intake, braid_eval *eval, size_t at)
{
    eval->at = at;
    for (size_t i = 0; i < intake->computed_count; i++) {
        const braid_intake_source *source = &intake->computed[i];
        if (!passes(source->filter, at))
            continue;
        source->cells[at] = braid_expr_evaluate(source->expr, eval);
        if (braid_failed(source->cells[at]))
            return false;
    }
    return true;
}

/// The stamp that the aggregates are to see.
static braid_stamp stamp_at(const braid_group_intake *intake, const braid_stamp *stamps, size_t at)
{
    braid_stamp stamp = stamps[at];
    if (intake->time)
        stamp.time_us = braid_stamp_time_of(braid_column_get(intake->time, at));
    return stamp;
}

braid_status braid_intake_add_row(const braid_group_intake *intake, char *block, const braid_stamp *stamps, size_t at)
{
    const braid_states *states = intake->states;
    const braid_stamp stamp = stamp_at(intake, stamps, at);
    for (size_t i = 0; i < states->count; i++) {
        const braid_aggregate *function = states->slots[i].function;
        if (!passes(intake->calls[i].filter, at))
            continue;
        braid_value arguments[MOST_ARGUMENTS];
        braid_columns_gather(intake->calls[i].arguments, function->argument_count, at, arguments);
        BRAID_TRY(function->add(function, block + states->slots[i].offset, arguments, &stamp, states->pool));
    }
    return BRAID_OK;
}

static braid_status add_filtered(braid_state_slot slot, char *const *blocks, braid_batch rows,
                                 const braid_column *filter, braid_pool *pool)
{
    char *kept_blocks[BRAID_BATCH_ROWS];
    uint16_t kept[BRAID_BATCH_ROWS];
    size_t count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const size_t at = braid_batch_at(&rows, i);
        kept_blocks[count] = blocks[i];
        kept[count] = (uint16_t)at;
        count += passes(filter, at);
    }
    rows.count = count;
    rows.selection = kept;
    return count ? slot.function->add_batch(slot.function, kept_blocks, slot.offset, &rows, pool) : BRAID_OK;
}

static braid_status restamp(const braid_group_intake *intake, braid_batch *rows, braid_arena *scratch)
{
    braid_stamp *stamps = braid_arena_take(scratch, braid_batch_extent(rows) * sizeof *stamps);
    if (!stamps)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < rows->count; i++)
        stamps[braid_batch_at(rows, i)] = stamp_at(intake, rows->stamps, braid_batch_at(rows, i));
    rows->stamps = stamps;
    return BRAID_OK;
}

braid_status braid_intake_add_rows(const braid_group_intake *intake, char *const *blocks, const braid_batch *batch,
                                   braid_arena *scratch)
{
    if (batch->count <= 1)
        return batch->count ? braid_intake_add_row(intake, blocks[0], batch->stamps, braid_batch_at(batch, 0))
                            : BRAID_OK;
    braid_batch rows = *batch;
    if (intake->time)
        BRAID_TRY(restamp(intake, &rows, scratch));
    const braid_states *states = intake->states;
    for (size_t i = 0; i < states->count; i++) {
        const braid_state_slot slot = states->slots[i];
        const braid_column *filter = intake->calls[i].filter;
        rows.columns = intake->calls[i].arguments;
        BRAID_TRY(filter ? add_filtered(slot, blocks, rows, filter, states->pool)
                         : slot.function->add_batch(slot.function, blocks, slot.offset, &rows, states->pool));
    }
    return BRAID_OK;
}
