// TUMBLE and HOP with no aggregation: each row goes on with its window.
#include "placer.h"

typedef struct {
    braid_operator op;
    braid_placer placer;
    size_t input_width;
    bool keeps_time;
    braid_outbox outbox;
} assigner;

static braid_status emit_copies(assigner *self, const braid_batch *batch, size_t at, braid_step *step)
{
    const int64_t time_us = braid_column_get(&batch->columns[self->placer.windows.time.column], at).integer;
    for (int64_t number = self->placer.slice.first; number <= self->placer.slice.last; number++) {
        const braid_window window = braid_placer_window(&self->placer, number);
        braid_value *row = braid_outbox_row(&self->outbox);
        braid_columns_gather(batch->columns, self->input_width, at, row);
        braid_window_write(window, row + self->input_width);
        const braid_stamp stamp = {batch->stamps[at].sequence, self->keeps_time ? time_us : window.end_us - 1, 0};
        BRAID_TRY(braid_outbox_commit(&self->outbox, stamp, step));
    }
    return BRAID_OK;
}

static braid_status process(braid_operator *op, BRAID_UNUSED size_t input, const braid_batch *batch, braid_step *step)
{
    assigner *self = (assigner *)op;
    for (size_t first = 0, end; first < batch->count; first = BRAID_MAX(end, first + 1)) {
        BRAID_TRY(braid_placer_take(&self->placer, batch, first, step, &end));
        for (size_t i = first; i < end; i++)
            BRAID_TRY(emit_copies(self, batch, braid_batch_at(batch, i), step));
    }
    return braid_outbox_flush(&self->outbox, step);
}

static braid_status advance(braid_operator *op, const int64_t *watermarks, int64_t *passed,
                            BRAID_UNUSED braid_step *step)
{
    *passed = braid_placer_advance(&((assigner *)op)->placer, watermarks[0]);
    return BRAID_OK;
}

static braid_status save(braid_operator *op, braid_buffer *out)
{
    braid_placer_save(&((assigner *)op)->placer, out);
    return braid_buffer_status(out);
}

static braid_status restore(braid_operator *op, braid_snapshot *in, BRAID_UNUSED braid_turn *turn)
{
    braid_placer_restore(&((assigner *)op)->placer, in);
    return braid_load_status(in);
}

static bool adopt(braid_operator *op, braid_operator *old)
{
    braid_placer_adopt(&((assigner *)op)->placer, &((assigner *)old)->placer);
    return true;
}

static void describe(const braid_operator *op, BRAID_UNUSED bool analyze, braid_buffer *out)
{
    braid_placer_describe(&((const assigner *)op)->placer, out);
    braid_buffer_add_string(out, "passes each row on at once, for each of its open windows\n");
}

static const braid_operator_class assigner_class = {.name = "window assign",
                                                    .process = process,
                                                    .advance = advance,
                                                    .save = save,
                                                    .restore = restore,
                                                    .adopt = adopt,
                                                    .describe = describe};

braid_status braid_window_assign_new(const braid_site *site, const braid_window_assign_spec *spec, braid_operator **out)
{
    assigner *self = BRAID_ARENA_NEW(site->arena, assigner, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    braid_placer_init(&self->placer, &spec->windows);
    self->input_width = spec->input_width;
    self->keeps_time = spec->keeps_time;
    self->op = (braid_operator){.class = &assigner_class,
                                .width = spec->input_width + BRAID_WINDOW_COLUMNS,
                                .fingerprint = spec->keeps_time ? 0 : braid_placer_hash(site->lineage, &self->placer),
                                .grain_us = spec->windows.time.watermarked ? self->placer.grain_us : 0,
                                .reads_time = true};
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, self->op.width));
    *out = &self->op;
    return BRAID_OK;
}
