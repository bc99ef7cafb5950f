#include "switch.h"

#include "../shape.h"

typedef struct {
    braid_value *block; // Owns the latest row's bytes.
    size_t size;
} latest_row;

// Invariant: `chosen` lists the inputs whose `picks` are not NULL, and of the candidates just those are not `muted`.
typedef struct {
    braid_operator op;
    braid_switch_spec spec;
    braid_memory *memory;
    latest_row *latest;
    const braid_value **rows; // For each control: its block, or NULL while it has no row.
    braid_pick **picks;       // For each candidate.
    _Atomic bool *muted;
    int64_t watermark_us;
    uint64_t choices;
    braid_picks latest_picks; // As the chooser gave them.

    // If candidates have to connect: a copy of the last choice that was ready, and whether it is still being read.
    braid_arena former_arena;
    braid_picks former;
    bool lingers;
    bool *is_told_read; // For each candidate.

    // Other threads read these. `edition` is odd while they change.
    _Atomic uint64_t edition;
    _Atomic size_t *chosen, chosen_count;
} switcher;

// ---- Choosing -------------------------------------------------------------------------------------------------------

static size_t count_chosen(const switcher *self)
{
    return atomic_load_explicit(&self->chosen_count, memory_order_relaxed);
}

static size_t chosen_input(const switcher *self, size_t i)
{
    return atomic_load_explicit(&self->chosen[i], memory_order_relaxed);
}

static void set_muted(switcher *self, size_t input, bool muted)
{
    atomic_store_explicit(&self->muted[input], muted, memory_order_relaxed);
}

static bool read_alike(const braid_pick *a, const braid_pick *b, size_t width)
{
    for (size_t i = 0; i < width; i++)
        if (a->columns[i].place != b->columns[i].place)
            return false;
    return true;
}

// Gives whether it is the first for its stream.
static bool add_pick(switcher *self, braid_pick *pick)
{
    braid_pick **end = &self->picks[pick->input];
    for (; *end; end = &(*end)->next)
        if (read_alike(*end, pick, self->op.width))
            return false;
    pick->next = NULL;
    *end = pick;
    return end == &self->picks[pick->input];
}

static bool is_among_first(const switcher *self, size_t count, size_t input)
{
    for (size_t i = 0; i < count; i++)
        if (chosen_input(self, i) == input)
            return true;
    return false;
}

// The stores are releases that pair with the acquires in read_chosen(): whoever sees one of them also sees
// that the edition has moved.
static void set_picks(switcher *self, braid_picks picks, braid_picks former)
{
    const uint64_t edition = atomic_load_explicit(&self->edition, memory_order_relaxed);
    size_t count = 0;
    for (size_t i = 0; i < count_chosen(self); i++) {
        self->picks[chosen_input(self, i)] = NULL;
        set_muted(self, chosen_input(self, i), true);
    }
    atomic_store_explicit(&self->edition, edition + 1, memory_order_relaxed);
    for (braid_pick *pick = picks.items; pick && pick < picks.items + picks.count; pick++) {
        set_muted(self, pick->input, false);
        if (add_pick(self, pick))
            atomic_store_explicit(&self->chosen[count++], pick->input, memory_order_release);
    }
    const size_t newly_chosen = count;
    for (braid_pick *pick = former.items; pick && pick < former.items + former.count; pick++) {
        if (is_among_first(self, newly_chosen, pick->input))
            continue;
        set_muted(self, pick->input, false);
        if (add_pick(self, pick))
            atomic_store_explicit(&self->chosen[count++], pick->input, memory_order_release);
    }
    atomic_store_explicit(&self->chosen_count, count, memory_order_release);
    atomic_store_explicit(&self->edition, edition + 2, memory_order_release);
}

static bool is_ready(const switcher *self, size_t input)
{
    const braid_readiness *readiness = self->spec.readiness[input];
    return !readiness || atomic_load(&readiness->is_connected);
}

static bool are_ready(const switcher *self, braid_picks picks)
{
    for (size_t i = 0; i < picks.count; i++)
        if (!is_ready(self, picks.items[i].input))
            return false;
    return true;
}

// The chooser takes its picks back at its next call.
static braid_status keep_as_former(switcher *self)
{
    braid_arena_rewind(&self->former_arena, (braid_arena_mark){0});
    self->former = (braid_picks){0};
    for (size_t i = 0; i < self->latest_picks.count; i++) {
        braid_pick copy = self->latest_picks.items[i];
        copy.columns = braid_arena_copy(&self->former_arena, copy.columns, self->op.width * sizeof *copy.columns);
        if (!copy.columns || !braid_arena_push(&self->former_arena, &self->former, copy))
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

// Streams are told of after all have changed, so one that stays chosen never looks unread.
static void tell_of_choice(switcher *self)
{
    for (size_t i = 0; i < self->spec.candidate_count; i++) {
        const bool is_read = self->picks[i];
        if (self->spec.readiness[i] && self->is_told_read[i] != is_read)
            self->spec.readiness[i]->on_choice(self->spec.readiness[i]);
        self->is_told_read[i] = is_read;
    }
}

static void hand_over(switcher *self)
{
    self->lingers = !are_ready(self, self->latest_picks);
    set_picks(self, self->latest_picks, self->lingers ? self->former : (braid_picks){0});
    tell_of_choice(self);
}

braid_status braid_switch_choose(braid_operator *op, braid_error *error)
{
    switcher *self = (switcher *)op;
    braid_picks picks = {0};
    const bool was_ready = self->spec.readiness && (!self->lingers || are_ready(self, self->latest_picks));
    const braid_status status = was_ready && keep_as_former(self) != BRAID_OK
                                    ? braid_fail_memory(error)
                                    : self->spec.chooser->choose(self->spec.chooser, self->rows, &picks, error);
    self->latest_picks = status == BRAID_OK ? picks : (braid_picks){0};
    if (self->spec.readiness)
        hand_over(self);
    else
        set_picks(self, self->latest_picks, (braid_picks){0});
    self->choices++;
    return status;
}

// Gives how many are chosen that have the name `wanted`, or any if that is NULL. `names` may be NULL.
static size_t read_chosen(const switcher *self, const char *wanted, const char **names)
{
    for (unsigned turn = 0;; braid_back_off(turn++)) {
        const uint64_t edition = atomic_load_explicit(&self->edition, memory_order_acquire);
        const size_t count = atomic_load_explicit(&self->chosen_count, memory_order_acquire);
        size_t found = 0;
        for (size_t i = 0; i < count; i++) {
            const char *name = self->spec.names[atomic_load_explicit(&self->chosen[i], memory_order_acquire)];
            found += !wanted || strcmp(name, wanted) == 0;
            if (names)
                names[i] = name;
        }
        if (edition % 2 == 0 && atomic_load_explicit(&self->edition, memory_order_relaxed) == edition)
            return found;
    }
}

size_t braid_switch_list_chosen(const braid_operator *op, const char **names)
{
    return read_chosen((const switcher *)op, NULL, names);
}

bool braid_switch_has_chosen(const braid_operator *op, const char *name)
{
    return read_chosen((const switcher *)op, name, NULL) > 0;
}

// ---- The controls ---------------------------------------------------------------------------------------------------

static braid_status hold(switcher *self, size_t control, const braid_value *row)
{
    latest_row *latest = &self->latest[control];
    const size_t width = self->spec.controls[control].width, size = braid_row_size(row, width);
    if (size >= latest->size) {
        self->rows[control] = NULL;
        braid_free(latest->block);
        latest->block = braid_allocate_raw(self->memory, 2 * size + 1);
        latest->size = latest->block ? 2 * size + 1 : 0;
        if (!latest->block)
            return BRAID_ERR_NO_MEMORY;
    }
    braid_row_copy(latest->block, row, width);
    self->rows[control] = latest->block;
    return BRAID_OK;
}

// No candidate's row comes between those of a batch, so only the choice after the last of them can show.
static braid_status take_control(switcher *self, size_t control, const braid_batch *batch, braid_step *step)
{
    const braid_control *shape = &self->spec.controls[control];
    braid_value *row = braid_arena_take(&step->turn->scratch, shape->width * sizeof *row);
    if (!row)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        braid_columns_gather(batch->columns, shape->width, at, row);
        if (!(batch->stamps[at].flags & BRAID_ROW_DELETE))
            BRAID_TRY(hold(self, control, row));
        else if (self->rows[control] && braid_row_same(shape->types, self->rows[control], row, shape->width))
            self->rows[control] = NULL;
    }
    return braid_switch_choose(&self->op, &step->turn->error);
}

// ---- The chosen rows ------------------------------------------------------------------------------------------------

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

static braid_column *arrange(const switcher *self, const braid_pick *pick, const braid_batch *batch,
                             const braid_value *name, braid_arena *scratch)
{
    static const braid_value nothing = {.is_null = 1};
    braid_column *columns = braid_arena_take(scratch, self->op.width * sizeof *columns);
    for (size_t i = 0; columns && i < self->op.width; i++) {
        const braid_pick_column from = pick->columns[i];
        columns[i] = from.place < BRAID_PICK_NAME ? batch->columns[from.place]
                                                  : (braid_column){from.place == BRAID_PICK_NAME ? name : &nothing, 0};
        if (from.widens && !widen(&columns[i], batch, scratch))
            return NULL;
    }
    return columns;
}

static const braid_stamp *restamp(const switcher *self, const braid_pick *pick, const braid_batch *batch,
                                  braid_arena *scratch)
{
    const bool retimes = pick->time_place != BRAID_PICK_NOTHING;
    if (!retimes && self->watermark_us == BRAID_NO_TIME)
        return batch->stamps;
    braid_stamp *stamps = braid_arena_take(scratch, braid_batch_extent(batch) * sizeof *stamps);
    for (size_t i = 0; stamps && i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        braid_stamp *stamp = &stamps[at];
        *stamp = batch->stamps[at];
        if (retimes) {
            const braid_value time = braid_column_get(&batch->columns[pick->time_place], at);
            stamp->time_us = time.is_null ? BRAID_NO_TIME : time.integer;
        }
        if (stamp->time_us < self->watermark_us && stamp->time_us != BRAID_NO_TIME)
            stamp->flags |= BRAID_ROW_LATE;
    }
    return stamps;
}

static braid_status pass(const switcher *self, const braid_pick *pick, const braid_batch *batch, braid_step *step)
{
    braid_arena *scratch = &step->turn->scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    const braid_value name = braid_string(self->spec.names[pick->input]);
    const braid_batch passed = {batch->count, batch->selection, arrange(self, pick, batch, &name, scratch),
                                restamp(self, pick, batch, scratch)};
    const braid_status status = passed.columns && passed.stamps ? braid_step_emit(step, &passed) : BRAID_ERR_NO_MEMORY;
    braid_arena_rewind(scratch, mark);
    return status;
}

// A stream that is read in several ways gives them all for one row before any for the next.
static braid_status pass_each(const switcher *self, const braid_pick *picks, const braid_batch *batch, braid_step *step)
{
    const size_t rows = picks->next ? 1 : batch->count;
    for (size_t i = 0; i < batch->count; i += rows) {
        const braid_batch slice = braid_batch_slice(batch, i, rows);
        for (const braid_pick *pick = picks; pick; pick = pick->next)
            BRAID_TRY(pass(self, pick, &slice, step));
    }
    return BRAID_OK;
}

static braid_status process(braid_operator *op, size_t input, const braid_batch *batch, braid_step *step)
{
    switcher *self = (switcher *)op;
    if (BRAID_UNLIKELY(self->lingers) && are_ready(self, self->latest_picks))
        hand_over(self);
    if (input < self->spec.candidate_count)
        return self->picks[input] ? pass_each(self, self->picks[input], batch, step) : BRAID_OK;
    const braid_arena_mark mark = braid_arena_here(&step->turn->scratch);
    const braid_status status = take_control(self, input - self->spec.candidate_count, batch, step);
    braid_arena_rewind(&step->turn->scratch, mark);
    return status;
}

// ---- The watermark --------------------------------------------------------------------------------------------------

static bool have_ended(const int64_t *watermarks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (watermarks[i] != BRAID_END_OF_TIME)
            return false;
    return true;
}

// BRAID_END_OF_TIME if no stream that is chosen has rows to come.
static int64_t least_of_chosen(const switcher *self, const int64_t *watermarks)
{
    int64_t least_us = BRAID_END_OF_TIME;
    for (size_t i = 0; i < count_chosen(self); i++) {
        const size_t input = chosen_input(self, i);
        for (const braid_pick *pick = self->picks[input]; pick && watermarks[input] != BRAID_END_OF_TIME;
             pick = pick->next)
            least_us = BRAID_MIN(least_us, pick->marks_time ? watermarks[input] : BRAID_NO_TIME);
    }
    return least_us;
}

// With nothing to read, time is taken to have passed when the controls and some candidate all say so.
static int64_t time_while_idle(const switcher *self, const int64_t *watermarks)
{
    const size_t candidates = self->spec.candidate_count;
    int64_t limit_us = BRAID_END_OF_TIME, furthest_us = BRAID_NO_TIME;
    for (size_t i = 0; i < self->spec.control_count; i++)
        limit_us = BRAID_MIN(limit_us, watermarks[candidates + i]);
    if (limit_us == BRAID_END_OF_TIME)
        return BRAID_NO_TIME;
    for (size_t i = 0; i < candidates && furthest_us < limit_us; i++)
        if (watermarks[i] != BRAID_END_OF_TIME)
            furthest_us = BRAID_MAX(furthest_us, watermarks[i]);
    return BRAID_MIN(limit_us, furthest_us);
}

static braid_status advance(braid_operator *op, const int64_t *watermarks, int64_t *passed,
                            braid_step *step BRAID_UNUSED)
{
    switcher *self = (switcher *)op;
    if (self->spec.watermarked && op->is_time_read) {
        const int64_t least_us = least_of_chosen(self, watermarks);
        const int64_t reached_us = least_us == BRAID_END_OF_TIME ? time_while_idle(self, watermarks) : least_us;
        self->watermark_us = BRAID_MAX(self->watermark_us, reached_us);
    }
    *passed = have_ended(watermarks, self->spec.candidate_count) ? BRAID_END_OF_TIME : self->watermark_us;
    return BRAID_OK;
}

// ---- The rest of the class ------------------------------------------------------------------------------------------

static braid_status save(braid_operator *op, braid_buffer *out)
{
    const switcher *self = (switcher *)op;
    braid_save_word(out, (uint64_t)self->watermark_us);
    for (size_t i = 0; i < self->spec.control_count; i++) {
        braid_save_word(out, self->rows[i] != NULL);
        if (self->rows[i])
            braid_save_row(out, self->spec.controls[i].types, self->rows[i], self->spec.controls[i].width);
    }
    return braid_buffer_status(out);
}

static braid_status restore_row(switcher *self, size_t control, braid_snapshot *in, braid_arena *scratch)
{
    const braid_control *shape = &self->spec.controls[control];
    const braid_arena_mark mark = braid_arena_here(scratch);
    braid_value *row = braid_arena_take(scratch, shape->width * sizeof *row);
    if (row)
        braid_load_row(in, shape->types, row, shape->width);
    const braid_status status = row ? hold(self, control, row) : BRAID_ERR_NO_MEMORY;
    braid_arena_rewind(scratch, mark);
    return status;
}

// The choice itself is not saved: it follows from the rows.
static braid_status restore(braid_operator *op, braid_snapshot *in, braid_turn *turn)
{
    switcher *self = (switcher *)op;
    self->watermark_us = (int64_t)braid_load_word(in);
    for (size_t i = 0; i < self->spec.control_count; i++)
        if (braid_load_word(in))
            BRAID_TRY(restore_row(self, i, in, &turn->scratch));
    BRAID_TRY(braid_load_status(in));
    return braid_switch_choose(op, &turn->error);
}

static void describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    enum { MOST_NAMED = 8 };
    const switcher *self = (const switcher *)op;
    const size_t count = count_chosen(self);
    braid_buffer_add_string(out, count ? "reads" : "reads nothing");
    for (size_t i = 0; i < BRAID_MIN(count, MOST_NAMED); i++)
        braid_buffer_print(out, "%s %s", i ? "," : "", self->spec.names[chosen_input(self, i)]);
    if (count > MOST_NAMED)
        braid_buffer_print(out, " and %zu more", count - MOST_NAMED);
    braid_buffer_add_string(out, " now");
    if (analyze)
        braid_buffer_print(out, ", and has chosen %llu times", (unsigned long long)self->choices);
    braid_buffer_add_char(out, '\n');
    self->spec.chooser->describe(self->spec.chooser, out);
}

static void fini(braid_operator *op)
{
    switcher *self = (switcher *)op;
    set_picks(self, (braid_picks){0}, (braid_picks){0});
    braid_arena_fini(&self->former_arena);
    for (size_t i = 0; i < self->spec.control_count; i++)
        braid_free(self->latest[i].block);
    self->spec.chooser->fini(self->spec.chooser);
}

static const braid_operator_class switch_class = {.name = "Switch",
                                                  .process = process,
                                                  .advance = advance,
                                                  .save = save,
                                                  .restore = restore,
                                                  .describe = describe,
                                                  .fini = fini};

braid_chooser *braid_switch_chooser(const braid_operator *op)
{
    return op && op->class == &switch_class ? ((const switcher *)op)->spec.chooser : NULL;
}

// The candidates are left out, so that the state outlasts a change among them.
static uint64_t fingerprint(const braid_site *site, const braid_switch_spec *spec)
{
    uint64_t hash = braid_hash_word(site->lineage, spec->watermarked);
    for (const braid_control *control = spec->controls; control < spec->controls + spec->control_count; control++)
        hash = braid_hash_bytes(hash, (const char *)control->types, control->width * sizeof *control->types);
    return braid_operator_fingerprint(&switch_class, hash);
}

braid_status braid_switch_new(const braid_site *site, const braid_switch_spec *spec, braid_operator **out)
{
    switcher *self = BRAID_ARENA_NEW(site->arena, switcher, 1);
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->spec = *spec;
    self->memory = self->former_arena.memory = site->memory;
    self->watermark_us = BRAID_NO_TIME;
    self->latest = BRAID_ARENA_NEW(site->arena, latest_row, spec->control_count);
    self->rows = BRAID_ARENA_NEW(site->arena, const braid_value *, spec->control_count);
    self->picks = BRAID_ARENA_NEW(site->arena, braid_pick *, spec->candidate_count);
    self->chosen = BRAID_ARENA_NEW(site->arena, _Atomic size_t, spec->candidate_count);
    self->muted = BRAID_ARENA_NEW(site->arena, _Atomic bool, spec->candidate_count + spec->control_count);
    self->is_told_read = BRAID_ARENA_NEW(site->arena, bool, spec->candidate_count);
    if (!self->is_told_read || !self->latest || !self->rows || !self->picks || !self->chosen || !self->muted)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < spec->candidate_count; i++)
        set_muted(self, i, true);
    // After a change of choice its watermark leaps at the next move of any input that it heeds, so it sees every move.
    self->op = (braid_operator){.class = &switch_class,
                                .width = spec->width,
                                .fingerprint = fingerprint(site, spec),
                                .grain_us = spec->watermarked,
                                .muted = self->muted,
                                .relays_time = true};
    *out = &self->op;
    return BRAID_OK;
}
