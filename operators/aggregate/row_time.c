// The time in each row's stamp, as a column.
#include "aggregate.h"

static braid_status process(braid_operator *op, BRAID_UNUSED size_t input, const braid_batch *batch, braid_step *step)
{
    braid_arena *scratch = &step->turn->scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    braid_batch timed;
    BRAID_TRY(braid_batch_show_time(batch, op->width, op->width - 1, scratch, &timed));
    const braid_status status = braid_step_emit(step, &timed);
    braid_arena_rewind(scratch, mark);
    return status;
}

static const braid_operator_class row_time_class = {.name = "RowTime", .process = process};

braid_status braid_batch_show_time(const braid_batch *batch, size_t width, size_t place, braid_arena *scratch,
                                   braid_batch *out)
{
    braid_column *columns = braid_arena_take(scratch, width * sizeof *columns);
    braid_value *times = braid_arena_take(scratch, (batch->count ? braid_batch_extent(batch) : 0) * sizeof *times);
    if (!columns || !times)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < width; i++)
        columns[i] = i == place ? (braid_column){times, 1} : batch->columns[i];
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        const int64_t time_us = batch->stamps[at].time_us;
        times[at] = time_us == BRAID_NO_TIME ? braid_null() : braid_integer(time_us);
    }
    *out = *batch;
    out->columns = columns;
    return BRAID_OK;
}

braid_status braid_row_time_new(const braid_site *site, size_t input_width, braid_operator **out)
{
    const braid_operator made = {.class = &row_time_class, .width = input_width + 1, .reads_time = true};
    *out = braid_arena_copy(site->arena, &made, sizeof made);
    return *out ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}
