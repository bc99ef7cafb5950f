#include "passing.h"

static bool widen(braid_column *column, const braid_batch *batch, braid_arena *scratch)
{
    braid_value *values = braid_arena_take(scratch, braid_batch_extent(batch) * sizeof *values);
    for (size_t i = 0; values && i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        const braid_value value = braid_column_get(column, at);
        values[at] = value.is_null ? value : braid_real((double)value.integer);
    }
    *column = (braid_column){values, 1};
    return values;
}

static braid_column *arrange(const braid_passing *how, const braid_pick *pick, const braid_batch *batch,
                             const braid_value *name, braid_arena *scratch)
{
    static const braid_value nothing = {.is_null = 1};
    braid_column *columns = braid_arena_take(scratch, how->width * sizeof *columns);
    for (size_t i = 0; columns && i < how->width; i++) {
        const braid_pick_column from = pick->columns[i];
        columns[i] = from.place < BRAID_PICK_NAME ? batch->columns[from.place]
                                                  : (braid_column){from.place == BRAID_PICK_NAME ? name : &nothing, 0};
        if (from.widens && !widen(&columns[i], batch, scratch))
            return NULL;
    }
    return columns;
}

static const braid_stamp *restamp(const braid_passing *how, const braid_pick *pick, const braid_batch *batch,
                                  braid_arena *scratch)
{
    const bool retimes = pick->time_place != BRAID_PICK_NOTHING;
    if (!retimes && how->watermark_us == BRAID_NO_TIME)
        return batch->stamps;
    braid_stamp *stamps = braid_arena_take(scratch, braid_batch_extent(batch) * sizeof *stamps);
    for (size_t i = 0; stamps && i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        braid_stamp *stamp = &stamps[at];
        *stamp = batch->stamps[at];
        if (retimes)
            stamp->time_us = braid_stamp_time_of(braid_column_get(&batch->columns[pick->time_place], at));
        if (stamp->time_us < how->watermark_us && stamp->time_us != BRAID_NO_TIME)
            stamp->flags |= BRAID_ROW_LATE;
    }
    return stamps;
}

static braid_status pass(const braid_passing *how, const braid_pick *pick, const braid_batch *batch, braid_step *step)
{
    braid_arena *scratch = &step->turn->scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    const braid_value name = braid_string(how->name);
    const braid_batch passed = {batch->count, batch->selection, arrange(how, pick, batch, &name, scratch),
                                restamp(how, pick, batch, scratch)};
    const braid_status status = passed.columns && passed.stamps ? braid_step_emit(step, &passed) : BRAID_ERR_NO_MEMORY;
    braid_arena_rewind(scratch, mark);
    return status;
}

braid_status braid_picks_pass(const braid_passing *how, const braid_pick *picks, const braid_batch *batch,
                              braid_step *step)
{
    const size_t rows = picks->next ? 1 : batch->count;
    for (size_t i = 0; i < batch->count; i += rows) {
        const braid_batch slice = braid_batch_slice(batch, i, rows);
        for (const braid_pick *pick = picks; pick; pick = pick->next)
            BRAID_TRY(pass(how, pick, &slice, step));
    }
    return BRAID_OK;
}
