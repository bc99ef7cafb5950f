// A column that is only tied to its row's time, such as one side's time after an interval join, may be behind the
// watermark by as much as the tie allows. This operator makes the column the time, and moves the watermark to match.
#include "flow.h"

typedef struct {
    braid_operator base;
    size_t column;
    int64_t shift_us;
} retime;

static braid_status process(braid_operator *op, BRAID_UNUSED size_t input, const braid_batch *batch, braid_step *step)
{
    const retime *self = (retime *)op;
    braid_arena *scratch = &step->turn->scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    braid_stamp *stamps = braid_arena_take(scratch, (batch->count ? braid_batch_extent(batch) : 0) * sizeof *stamps);
    if (!stamps)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        const braid_value time = braid_column_get(&batch->columns[self->column], at);
        stamps[at] = batch->stamps[at];
        stamps[at].time_us = time.is_null ? BRAID_NO_TIME : time.integer;
    }
    braid_batch retimed = *batch;
    retimed.stamps = stamps;
    const braid_status status = braid_step_emit(step, &retimed);
    braid_arena_rewind(scratch, mark);
    return status;
}

static braid_status advance(braid_operator *op, BRAID_UNUSED const int64_t *watermarks, int64_t *passed,
                            BRAID_UNUSED braid_step *step)
{
    if (*passed != BRAID_NO_TIME && *passed != BRAID_END_OF_TIME)
        *passed = braid_add_clamped(*passed, ((retime *)op)->shift_us);
    return BRAID_OK;
}

static const braid_operator_class retime_class = {.name = "retime", .process = process, .advance = advance};

braid_status braid_flow_retime(braid_compiler *compiler, const braid_node *node, size_t column, braid_flow *flow)
{
    const braid_attribute *time = &node->scope.items[column];
    retime *self = BRAID_ARENA_NEW(compiler->site.arena, retime, 1);
    BRAID_NEED(compiler->binder, self);
    // The grain of the operators above counts in the moved watermark, so every move of this one has to be seen.
    *self = (retime){.base = {.class = &retime_class, .width = flow->width, .grain_us = 1, .reads_time = true},
                     .column = flow->columns[column]->index,
                     .shift_us = time->facts.tie.low_us};
    braid_label_text(compiler, "Take the time from ");
    braid_sql_print_name(&compiler->label, time->name);
    return braid_flow_through(compiler, &self->base, flow);
}
