#include "../agenda.h"
#include "../cargo.h"
#include "../roster.h"
#include "../rowwise.h"
#include "../shape.h"
#include "order.h"

/// If it is windowed, each member of `seen` has its time as its extra, and an appointment in `expiries`.
typedef struct {
    braid_operator op;
    braid_row_shape shape;
    bool windowed;
    braid_outbox outbox;
    braid_roster seen;
    braid_agenda expiries;
    int64_t watermark_us;
} distinct;

static int64_t *time_of(braid_member *member)
{
    return (int64_t *)(void *)member->extra;
}

static braid_status remember(distinct *self, const braid_value *values, int64_t time_us)
{
    braid_member *member = braid_roster_add(&self->seen, values);
    if (!member)
        return BRAID_ERR_NO_MEMORY;
    if (!self->windowed)
        return BRAID_OK;
    *time_of(member) = time_us;
    return braid_agenda_add(&self->expiries, time_us, member) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status take_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    distinct *self = (distinct *)op;
    if (braid_stamp_is_late(stamp, self->windowed ? self->watermark_us : BRAID_NO_TIME))
        return braid_step_reject_late(step, stamp);
    braid_value *row = braid_outbox_row(&self->outbox);
    braid_columns_gather(eval->columns, op->width, eval->at, row);
    if (braid_roster_find(&self->seen, row))
        return BRAID_OK;
    BRAID_TRY(remember(self, row, stamp->time_us));
    return braid_outbox_commit(&self->outbox, *stamp, step);
}

static braid_status distinct_process(braid_operator *op, size_t input BRAID_UNUSED, const braid_batch *batch,
                                     braid_step *step)
{
    return braid_rowwise_process(op, batch, step, &((distinct *)op)->outbox, take_row);
}

static braid_status distinct_advance(braid_operator *op, const int64_t *watermarks, int64_t *passed BRAID_UNUSED,
                                     braid_step *step BRAID_UNUSED)
{
    distinct *self = (distinct *)op;
    self->watermark_us = watermarks[0];
    while (braid_agenda_next_us(&self->expiries) < self->watermark_us)
        braid_roster_remove(&self->seen, braid_agenda_pop(&self->expiries));
    return BRAID_OK;
}

static braid_status distinct_save(braid_operator *op, braid_buffer *out)
{
    const distinct *self = (distinct *)op;
    braid_save_word(out, (uint64_t)self->watermark_us);
    braid_save_word(out, self->seen.count);
    for (braid_member *member = self->seen.first; member; member = member->next) {
        braid_save_word(out, self->windowed ? (uint64_t)*time_of(member) : 0);
        braid_save_row(out, self->shape.types, member->values, op->width);
    }
    return braid_buffer_status(out);
}

static braid_status distinct_restore(braid_operator *op, braid_snapshot *in, braid_turn *turn BRAID_UNUSED)
{
    distinct *self = (distinct *)op;
    self->watermark_us = (int64_t)braid_load_word(in);
    for (uint64_t left = braid_load_word(in); left && !in->damaged; left--) {
        const int64_t time_us = (int64_t)braid_load_word(in);
        braid_load_row(in, self->shape.types, self->shape.values, op->width);
        BRAID_TRY(remember(self, self->shape.values, time_us));
    }
    return braid_load_status(in);
}

static bool distinct_adopt(braid_operator *op, braid_operator *old_op)
{
    distinct *self = (distinct *)op, *old = (distinct *)old_op;
    if (!braid_roster_adopt(&self->seen, &old->seen))
        return false;
    self->watermark_us = old->watermark_us;
    self->expiries = old->expiries;
    old->expiries = (braid_agenda){0};
    return true;
}

static braid_status distinct_inherit(braid_operator *op, braid_operator *old_op, const braid_transfer *transfer,
                                     braid_turn *turn BRAID_UNUSED)
{
    distinct *self = (distinct *)op, *old = (distinct *)old_op;
    self->watermark_us = old->watermark_us;
    for (braid_member *member = old->seen.first; member; member = member->next) {
        braid_transfer_row(transfer, member->values, self->shape.values);
        BRAID_TRY(remember(self, self->shape.values, self->windowed ? *time_of(member) : 0));
    }
    return BRAID_OK;
}

static void distinct_describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const distinct *self = (const distinct *)op;
    braid_buffer_add_string(out, self->windowed ? "forgets rows as the watermark passes\n" : "remembers every row\n");
    if (analyze)
        braid_buffer_print(out, "holds %zu rows\n", self->seen.count);
}

static void distinct_fini(braid_operator *op)
{
    distinct *self = (distinct *)op;
    braid_agenda_fini(&self->expiries);
    braid_roster_fini(&self->seen);
}

static const braid_operator_class distinct_class = {.name = "Distinct",
                                                    .process = distinct_process,
                                                    .advance = distinct_advance,
                                                    .save = distinct_save,
                                                    .restore = distinct_restore,
                                                    .adopt = distinct_adopt,
                                                    .inherit = distinct_inherit,
                                                    .describe = distinct_describe,
                                                    .fini = distinct_fini};

braid_status braid_distinct_new(const braid_site *site, const braid_distinct_spec *spec, braid_operator **out)
{
    distinct *self = BRAID_ARENA_NEW(site->arena, distinct, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    const size_t width = spec->input.count;
    BRAID_TRY(braid_row_shape_init(&self->shape, site, spec->input, 0));
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, width));
    braid_roster_init(&self->seen, site->memory,
                      (braid_roster_layout){self->shape.types, width, width, spec->windowed ? sizeof(int64_t) : 0});
    self->windowed = spec->windowed;
    self->expiries.memory = site->memory;
    self->watermark_us = BRAID_NO_TIME;
    self->op =
        (braid_operator){.class = &distinct_class,
                         .width = width,
                         .fingerprint = braid_row_shape_fingerprint(&self->shape, &distinct_class, spec->windowed),
                         .reads_time = spec->windowed};
    *out = &self->op;
    return BRAID_OK;
}
