/// Holds rows until their turn, and hands them to their partitions in runs: a row, the rows of one time, or all rows.
#include "../agenda.h"
#include "../rowwise.h"
#include "partitions.h"

typedef struct {
    braid_operator op;
    braid_over_form form;
    braid_row_shape shape;
    braid_ordering ordering;
    bool waits_for_ties;  ///< A row is due when the watermark has passed it, not when it has reached it.
    int64_t look_back_us; ///< How far from a row's time its functions can see, or BRAID_UNBOUNDED_PRECEDING.
    braid_outbox outbox;
    BRAID_ARRAY(braid_held *) run;
    BRAID_ARRAY(braid_over_seat) seats;

    braid_partitions partitions;
    braid_agenda waiting; ///< Of held rows, which are in the partitions' pool.
    int64_t watermark_us;
} over;

static braid_pool *pool_of(over *self)
{
    return &self->partitions.roster.pool;
}

static bool is_sorted(const over *self)
{
    return self->form == BRAID_OVER_SORTED || self->form == BRAID_OVER_SORTED_BY_WINDOW;
}

static bool goes_by_watermark(const over *self)
{
    return self->form == BRAID_OVER_BY_TIME || self->form == BRAID_OVER_SORTED_BY_WINDOW;
}

// ---- Answering a run ------------------------------------------------------------------------------------------------

static bool has_distances(const braid_ordering *ordering)
{
    const braid_type type = ordering->count == 1 ? ordering->keys->expr->type : BRAID_TYPE_NULL;
    return type == BRAID_TYPE_BIGINT || type == BRAID_TYPE_TIMESTAMP || type == BRAID_TYPE_INTERVAL;
}

/// `previous` is the seat before in the run, or NULL.
static braid_over_place place_of(const over *self, const braid_over_seat *seat, const braid_over_seat *previous)
{
    const braid_ordering *ordering = &self->ordering;
    if (self->form == BRAID_OVER_BY_TIME)
        return seat->stamp.time_us;
    if (!has_distances(ordering))
        return previous ? previous->place + (braid_ordering_compare(ordering, previous->values, seat->values) != 0) : 0;
    const braid_value key = seat->values[ordering->first];
    if (key.is_null)
        return ordering->keys->nulls_first ? -BRAID_NULL_PLACE : BRAID_NULL_PLACE;
    return ordering->keys->descending ? -(braid_over_place)key.integer : key.integer;
}

static braid_over_seat seat_of(const over *self, const braid_value *values, braid_stamp stamp,
                               const braid_over_seat *previous)
{
    if (self->ordering.count && self->ordering.keys->expr->type == BRAID_TYPE_TIMESTAMP)
        stamp.time_us = braid_stamp_time_of(values[self->ordering.first]);
    braid_over_seat seat = {.values = values, .stamp = stamp};
    seat.place = place_of(self, &seat, previous);
    return seat;
}

/// Put a row that has entered its partition in the outbox. The bytes of its own columns are not copied.
static braid_status answer(over *self, const braid_over_seat *seat, braid_stamp stamp, braid_step *step)
{
    braid_eval eval = braid_step_eval(step, NULL);
    braid_value *row = braid_outbox_row(&self->outbox);
    memcpy(row, seat->values, self->shape.input_width * sizeof *row);
    const braid_status status = braid_partitions_answer(&self->partitions, seat, &eval, row + self->shape.input_width);
    if (status == BRAID_ERR_DATA)
        return braid_step_reject_failed(step, &seat->stamp);
    return status == BRAID_OK ? braid_outbox_commit(&self->outbox, stamp, step) : status;
}

/// Answer the rows of `run` from `first` on.
static braid_status answer_run(over *self, size_t first, braid_step *step)
{
    braid_held **rows = self->run.items + first;
    const size_t count = self->run.count - first;
    if (!braid_array_reserve(self->waiting.memory, &self->seats, count))
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_ordering_sort(&self->ordering, rows, count, &step->turn->scratch));
    braid_over_seat *seats = self->seats.items;
    for (size_t i = 0; i < count; i++) {
        seats[i] = seat_of(self, rows[i]->values, rows[i]->stamp, i ? &seats[i - 1] : NULL);
        BRAID_TRY(braid_partitions_enter(&self->partitions, &seats[i]));
    }

    const braid_arena_mark mark = braid_arena_here(&step->turn->scratch);
    for (size_t i = 0; i < count; i++) {
        BRAID_TRY(answer(self, &seats[i], (braid_stamp){step->turn->sequence, rows[i]->stamp.time_us, 0}, step));
        if (!self->outbox.count)
            braid_arena_rewind(&step->turn->scratch, mark);
    }
    if (is_sorted(self))
        braid_partitions_forget(&self->partitions, BRAID_NULL_PLACE + 1);
    return BRAID_OK;
}

// ---- Taking turns ---------------------------------------------------------------------------------------------------

/// Rows with the same one are a run.
static int64_t turn_of(const over *self, const braid_stamp *stamp)
{
    return self->form == BRAID_OVER_SORTED ? BRAID_END_OF_TIME - 1 : stamp->time_us;
}

static bool is_due(const over *self, int64_t turn_us)
{
    return self->waits_for_ties ? turn_us < self->watermark_us : turn_us <= self->watermark_us;
}

/// Hold the row in the shape's `values`.
static braid_status hold(over *self, const braid_stamp *stamp)
{
    braid_held *row = braid_held_new(pool_of(self), &self->shape, *stamp);
    return row && braid_agenda_add(&self->waiting, turn_of(self, stamp), row) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status take_row(braid_operator *op, braid_eval *eval, const braid_stamp *stamp, braid_step *step)
{
    over *self = (over *)op;
    if (goes_by_watermark(self) && stamp->time_us == BRAID_NO_TIME)
        return step->reject(step, stamp, BRAID_REJECT_MALFORMED, "the row has no time, which OVER needs");
    if (braid_stamp_is_late(stamp, goes_by_watermark(self) ? self->watermark_us : BRAID_NO_TIME))
        return braid_step_reject_late(step, stamp);
    if (!braid_row_shape_fill(&self->shape, eval))
        return braid_step_reject_failed(step, stamp);
    if (self->form != BRAID_OVER_BY_ARRIVAL && !is_due(self, turn_of(self, stamp)))
        return hold(self, stamp);

    braid_over_seat seat = seat_of(self, self->shape.values, *stamp, NULL);
    BRAID_TRY(braid_partitions_enter(&self->partitions, &seat));
    return answer(self, &seat, *stamp, step);
}

static braid_status over_process(braid_operator *op, size_t input BRAID_UNUSED, const braid_batch *batch,
                                 braid_step *step)
{
    return braid_rowwise_process(op, batch, step, &((over *)op)->outbox, take_row);
}

/// The rows stay in `run`, since the outbox points into them.
static braid_status answer_due_runs(over *self, braid_step *step)
{
    braid_agenda *waiting = &self->waiting;
    while (braid_agenda_count(waiting) && is_due(self, braid_agenda_next_us(waiting))) {
        const int64_t turn_us = braid_agenda_next_us(waiting);
        const size_t first = self->run.count;
        while (braid_agenda_count(waiting) && braid_agenda_first(waiting)->time_us == turn_us)
            if (!braid_array_push(waiting->memory, &self->run, braid_agenda_pop(waiting)))
                return BRAID_ERR_NO_MEMORY;
        BRAID_TRY(answer_run(self, first, step));
    }
    return braid_outbox_flush(&self->outbox, step);
}

static braid_status over_advance(braid_operator *op, const int64_t *watermarks, int64_t *passed, braid_step *step)
{
    over *self = (over *)op;
    self->watermark_us = BRAID_MAX(self->watermark_us, watermarks[0]);
    if (self->form == BRAID_OVER_SORTED && watermarks[0] != BRAID_END_OF_TIME)
        *passed = BRAID_NO_TIME;

    const braid_arena_mark mark = braid_arena_here(&step->turn->scratch);
    BRAID_TRY(answer_due_runs(self, step));
    braid_arena_rewind(&step->turn->scratch, mark);
    while (self->run.count)
        braid_held_free(pool_of(self), &self->shape, self->run.items[--self->run.count]);
    if (self->look_back_us != BRAID_UNBOUNDED_PRECEDING)
        braid_partitions_forget(&self->partitions, (braid_over_place)self->watermark_us + self->look_back_us);
    return BRAID_OK;
}

// ---- State ----------------------------------------------------------------------------------------------------------

static braid_status over_save(braid_operator *op, braid_buffer *out)
{
    const over *self = (over *)op;
    braid_save_word(out, (uint64_t)self->watermark_us);
    braid_partitions_save(&self->partitions, out);
    braid_save_word(out, braid_agenda_count(&self->waiting));
    for (size_t i = 0; i < braid_agenda_count(&self->waiting); i++) {
        const braid_appointment *appointment = braid_agenda_walk(&self->waiting, i);
        braid_save_word(out, appointment->order);
        braid_held_save(out, &self->shape, appointment->item);
    }
    return braid_buffer_status(out);
}

static braid_status over_restore(braid_operator *op, braid_snapshot *in, braid_turn *turn BRAID_UNUSED)
{
    over *self = (over *)op;
    self->watermark_us = (int64_t)braid_load_word(in);
    BRAID_TRY(braid_partitions_restore(&self->partitions, in, self->shape.values));
    for (uint64_t left = braid_load_word(in); left; left--) {
        const uint64_t order = braid_load_word(in);
        braid_stamp stamp;
        BRAID_TRY(braid_held_load(in, &self->shape, &stamp));
        braid_held *row = braid_held_new(pool_of(self), &self->shape, stamp);
        if (!row || !braid_agenda_add_again(&self->waiting, (braid_appointment){turn_of(self, &stamp), order, row}))
            return BRAID_ERR_NO_MEMORY;
    }
    return braid_load_status(in);
}

static bool over_adopt(braid_operator *op, braid_operator *old_op)
{
    over *self = (over *)op, *old = (over *)old_op;
    if (!braid_roster_adopt(&self->partitions.roster, &old->partitions.roster))
        return false;
    self->waiting = old->waiting;
    self->watermark_us = old->watermark_us;
    old->waiting = (braid_agenda){0};
    return true;
}

// The partitions hold only keys and arguments, so just the waiting rows need another form.
static braid_status over_inherit(braid_operator *op, braid_operator *old_op, const braid_transfer *transfer,
                                 braid_turn *turn BRAID_UNUSED)
{
    over *self = (over *)op, *old = (over *)old_op;
    if (!braid_roster_adopt(&self->partitions.roster, &old->partitions.roster))
        return BRAID_ERR_STATE;
    self->watermark_us = old->watermark_us;
    while (braid_agenda_count(&old->waiting)) {
        braid_held *before = braid_agenda_pop(&old->waiting);
        braid_held *row = braid_held_inherit(pool_of(self), &self->shape, &old->shape, before, transfer);
        if (!row || !braid_agenda_add(&self->waiting, turn_of(self, &row->stamp), row))
            return BRAID_ERR_NO_MEMORY;
        braid_held_free(pool_of(self), &old->shape, before);
    }
    return BRAID_OK;
}

static const char *when_answered(const over *self)
{
    if (self->form == BRAID_OVER_BY_ARRIVAL)
        return "at once";
    if (self->form == BRAID_OVER_SORTED)
        return "at the end of input";
    return self->waits_for_ties ? "when the watermark has passed a row" : "when the watermark reaches a row";
}

static void over_describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const over *self = (const over *)op;
    braid_buffer_print(out, "answers %s\n", when_answered(self));
    if (analyze)
        braid_buffer_print(out, "holds %zu rows and %zu partitions\n", braid_agenda_count(&self->waiting),
                           self->partitions.roster.count);
}

static void over_fini(braid_operator *op)
{
    over *self = (over *)op;
    braid_free(self->run.items);
    braid_free(self->seats.items);
    braid_agenda_fini(&self->waiting);
    braid_roster_fini(&self->partitions.roster);
}

static const braid_operator_class over_class = {.name = "Over",
                                                .process = over_process,
                                                .advance = over_advance,
                                                .save = over_save,
                                                .restore = over_restore,
                                                .adopt = over_adopt,
                                                .inherit = over_inherit,
                                                .describe = over_describe,
                                                .fini = over_fini};

// ---- Planning -------------------------------------------------------------------------------------------------------

/// A partition can be forgotten only if every function looks back over a bounded stretch of time.
static void plan_timing(over *self, const braid_over_spec *spec)
{
    self->waits_for_ties = is_sorted(self);
    self->look_back_us = spec->form == BRAID_OVER_BY_TIME ? 0 : BRAID_UNBOUNDED_PRECEDING;
    for (size_t i = 0; i < spec->function_count; i++) {
        const braid_over_frame *frame = &spec->functions[i].frame;
        self->waits_for_ties |= frame->range;
        self->look_back_us = BRAID_MIN(self->look_back_us, frame->range ? frame->start : BRAID_UNBOUNDED_PRECEDING);
    }
}

braid_status braid_over_new(const braid_site *site, const braid_over_spec *spec, braid_operator **out)
{
    over *self = BRAID_ARENA_NEW(site->arena, over, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->form = spec->form;
    self->waiting.memory = site->memory;
    self->watermark_us = BRAID_NO_TIME;
    plan_timing(self, spec);

    const size_t width = spec->input.count + spec->function_count;
    BRAID_TRY(braid_row_shape_init(&self->shape, site, spec->input,
                                   spec->order_count + braid_partitions_most_computed(spec)));
    self->ordering = braid_ordering_add(&self->shape, spec->order, spec->order_count);
    BRAID_TRY(braid_partitions_init(&self->partitions, site, spec, &self->shape));
    BRAID_TRY(braid_outbox_init(&self->outbox, site->arena, width));

    // Windows close on the grain of the operator that made them, so only the order by time needs one of its own.
    self->op = (braid_operator){.class = &over_class,
                                .width = width,
                                .fingerprint = braid_row_shape_fingerprint(&self->shape, &over_class, spec->form),
                                .grain_us = spec->form == BRAID_OVER_BY_TIME,
                                .reads_time = true,
                                .holds_results = spec->form != BRAID_OVER_BY_ARRIVAL,
                                .reads_clock = self->shape.reads_clock};
    *out = &self->op;
    return BRAID_OK;
}
