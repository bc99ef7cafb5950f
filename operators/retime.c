#include "retime.h"

typedef struct {
    braid_operator op;
    braid_retime_spec spec;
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
        stamps[at] = batch->stamps[at];
        stamps[at].time_us = braid_stamp_time_of(braid_column_get(&batch->columns[self->spec.column], at));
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
        *passed = braid_add_clamped(*passed, ((retime *)op)->spec.shift_us);
    return BRAID_OK;
}

static const braid_operator_class retime_class = {.name = "Retime", .process = process, .advance = advance};

braid_status braid_retime_new(const braid_site *site, const braid_retime_spec *spec, braid_operator **out)
{
    // The grain of the operators above counts in the moved watermark, so every move of this one has to be seen.
    const retime made = {{.class = &retime_class, .width = spec->width, .grain_us = 1, .reads_time = true}, *spec};
    *out = braid_arena_copy(site->arena, &made, sizeof made);
    return *out ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}
