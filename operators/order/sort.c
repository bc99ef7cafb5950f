#include "../rowwise.h"
#include "held.h"

/// Among ties, `rows` is in arrival order. Once `trimmed`, its first `limit` rows are sorted, and a row that does not
/// come before the last of those can never be wanted.
typedef struct {
    braid_pool pool;
    BRAID_ARRAY(braid_held *) rows;
    bool trimmed;
} sort_state;

typedef struct {
    braid_operator op;
    braid_row_shape shape;
    braid_ordering ordering;
    uint64_t limit;
    braid_outbox outbox;
    sort_state state;
} sort;

static braid_status sort_and_trim(sort *self, braid_arena *scratch)
{
    sort_state *state = &self->state;
    BRAID_TRY(braid_ordering_sort(&self->ordering, state->rows.items, state->rows.count, scratch));
    while (state->rows.count > self->limit)
        braid_held_free(&state->pool, &self->shape, state->rows.items[--state->rows.count]);
    state->trimmed = state->rows.count == self->limit;
    return BRAID_OK;
}

static bool may_be_wanted(const sort *self, const braid_value *values)
{
    if (!self->limit)
        return false;
    return !self->state.trimmed ||
           braid_ordering_compare(&self->ordering, values, self->state.rows.items[self->limit - 1]->values) < 0;
}

/// Keep the row in the shape's `values`.
static braid_status keep(sort *self, braid_stamp stamp, braid_arena *scratch)
{
    sort_state *state = &self->state;
    if (!may_be_wanted(self, self->shape.values))
        return BRAID_OK;
    braid_held *row = braid_held_new(&state->pool, &self->shape, stamp);
    if (!row || !braid_array_push(state->pool.arena.memory, &state->rows, row))
        return BRAID_ERR_NO_MEMORY;
    return state->rows.count / 2 >= self->limit ? sort_and_trim(self, scratch) : BRAID_OK;
}

static braid_status take_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    sort *self = (sort *)op;
    if (stamp->flags & BRAID_ROW_LATE)
        return braid_step_reject_late(step, stamp);
    if (!braid_row_shape_fill(&self->shape, eval))
        return braid_step_reject_failed(step, stamp);
    return keep(self, *stamp, eval->scratch);
}

static braid_status sort_process(braid_operator *op, size_t input BRAID_UNUSED, const braid_batch *batch,
                                 braid_step *step)
{
    return braid_rowwise_process(op, batch, step, NULL, take_row);
}

static void sort_fini(braid_operator *op)
{
    sort_state *state = &((sort *)op)->state;
    braid_free(state->rows.items);
    braid_pool_fini(&state->pool);
    *state = (sort_state){.pool = state->pool};
}

static braid_status sort_advance(braid_operator *op, const int64_t *watermarks, int64_t *passed, braid_step *step)
{
    sort *self = (sort *)op;
    if (watermarks[0] != BRAID_END_OF_TIME) {
        *passed = BRAID_NO_TIME;
        return BRAID_OK;
    }
    BRAID_TRY(sort_and_trim(self, &step->turn->scratch));
    for (size_t i = 0; i < self->state.rows.count; i++) {
        const braid_held *row = self->state.rows.items[i];
        const braid_stamp stamp = {step->turn->sequence, row->stamp.time_us, row->stamp.flags & BRAID_ROW_DELETE};
        memcpy(braid_outbox_row(&self->outbox), row->values, op->width * sizeof *row->values);
        BRAID_TRY(braid_outbox_commit(&self->outbox, stamp, step));
    }
    BRAID_TRY(braid_outbox_flush(&self->outbox, step));
    sort_fini(op);
    return BRAID_OK;
}

static braid_status sort_save(braid_operator *op, braid_buffer *out)
{
    const sort *self = (sort *)op;
    braid_save_word(out, self->state.rows.count);
    for (size_t i = 0; i < self->state.rows.count; i++)
        braid_held_save(out, &self->shape, self->state.rows.items[i]);
    return braid_buffer_status(out);
}

static braid_status sort_restore(braid_operator *op, braid_snapshot *in, braid_turn *turn)
{
    sort *self = (sort *)op;
    for (uint64_t left = braid_load_word(in); left; left--) {
        braid_stamp stamp;
        BRAID_TRY(braid_held_load(in, &self->shape, &stamp));
        BRAID_TRY(keep(self, stamp, &turn->scratch));
    }
    return braid_load_status(in);
}

static bool sort_adopt(braid_operator *op, braid_operator *old)
{
    sort_state *state = &((sort *)op)->state, *old_state = &((sort *)old)->state;
    const sort_state empty = *state;
    if (old_state->pool.arena.memory != empty.pool.arena.memory)
        return false;
    *state = *old_state;
    *old_state = empty;
    return true;
}

static braid_status sort_inherit(braid_operator *op, braid_operator *old_op, const braid_transfer *transfer,
                                 braid_turn *turn BRAID_UNUSED)
{
    sort *self = (sort *)op, *old = (sort *)old_op;
    sort_state *state = &self->state;
    for (size_t i = 0; i < old->state.rows.count; i++) {
        braid_held *row =
            braid_held_inherit(&state->pool, &self->shape, &old->shape, old->state.rows.items[i], transfer);
        if (!row || !braid_array_push(state->pool.arena.memory, &state->rows, row))
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

static void sort_describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const sort *self = (const sort *)op;
    braid_buffer_add_string(out, "answers at the end of input\n");
    if (self->limit != BRAID_NO_LIMIT)
        braid_buffer_print(out, "keeps the first %llu rows\n", (unsigned long long)self->limit);
    if (analyze)
        braid_buffer_print(out, "holds %zu rows\n", self->state.rows.count);
}

static const braid_operator_class sort_class = {.name = "Sort",
                                                .process = sort_process,
                                                .advance = sort_advance,
                                                .save = sort_save,
                                                .restore = sort_restore,
                                                .adopt = sort_adopt,
                                                .inherit = sort_inherit,
                                                .describe = sort_describe,
                                                .fini = sort_fini};

braid_status braid_sort_new(const braid_site *site, const braid_sort_spec *spec, braid_operator **out)
{
    sort *self = BRAID_ARENA_NEW(site->arena, sort, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_row_shape_init(&self->shape, site, spec->input, spec->key_count));
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, spec->input.count));
    self->ordering = braid_ordering_add(&self->shape, spec->keys, spec->key_count);
    self->limit = spec->limit;
    self->state.pool.arena.memory = site->memory;
    self->op = (braid_operator){.class = &sort_class,
                                .width = spec->input.count,
                                .fingerprint = braid_row_shape_fingerprint(&self->shape, &sort_class, spec->limit),
                                .holds_results = true,
                                .reads_clock = self->shape.reads_clock};
    *out = &self->op;
    return BRAID_OK;
}
