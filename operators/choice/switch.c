#include "switch.h"

#include "../shape.h"
#include "lineup.h"
#include "passing.h"

typedef struct {
    braid_value *block; // Owns the latest row's bytes.
    size_t size;
} latest_row;

typedef struct {
    braid_operator op;
    braid_switch_spec spec;
    braid_memory *memory;
    latest_row *latest;
    const braid_value **rows; // For each control: its block, or NULL while it has no row.
    braid_lineup lineup;
    int64_t watermark_us;
    uint64_t choices;
} switcher;

// ---- Choosing -------------------------------------------------------------------------------------------------------

braid_status braid_switch_choose(braid_operator *op, braid_error *error)
{
    switcher *self = (switcher *)op;
    self->choices++;
    return braid_lineup_choose(&self->lineup, self->rows, error);
}

size_t braid_switch_list_chosen(const braid_operator *op, const char **names)
{
    return braid_lineup_read(&((const switcher *)op)->lineup, names);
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

// ---- Rows -----------------------------------------------------------------------------------------------------------

static braid_status take_candidate(const switcher *self, size_t input, const braid_batch *batch, braid_step *step)
{
    const braid_pick *picks = self->lineup.picks[input];
    if (!picks)
        return BRAID_OK;
    return braid_picks_pass(&(braid_passing){self->spec.names[input], self->op.width, self->watermark_us}, picks, batch,
                            step);
}

static braid_status process(braid_operator *op, size_t input, const braid_batch *batch, braid_step *step)
{
    switcher *self = (switcher *)op;
    if (BRAID_UNLIKELY(self->lineup.lingers))
        braid_lineup_catch_up(&self->lineup);
    if (input < self->spec.candidate_count)
        return take_candidate(self, input, batch, step);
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
    for (size_t i = 0; i < braid_lineup_count(&self->lineup); i++) {
        const size_t input = braid_lineup_input(&self->lineup, i);
        for (const braid_pick *pick = self->lineup.picks[input]; pick && watermarks[input] != BRAID_END_OF_TIME;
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
    const size_t count = braid_lineup_count(&self->lineup);
    braid_buffer_add_string(out, count ? "reads" : "reads nothing");
    for (size_t i = 0; i < BRAID_MIN(count, MOST_NAMED); i++)
        braid_buffer_print(out, "%s %s", i ? "," : "", self->spec.names[braid_lineup_input(&self->lineup, i)]);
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
    braid_lineup_fini(&self->lineup);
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

void braid_switch_catch_up(braid_operator *op)
{
    if (op->class == &switch_class && ((switcher *)op)->lineup.lingers)
        braid_lineup_catch_up(&((switcher *)op)->lineup);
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
    self->memory = site->memory;
    self->watermark_us = BRAID_NO_TIME;
    self->latest = BRAID_ARENA_NEW(site->arena, latest_row, spec->control_count);
    self->rows = BRAID_ARENA_NEW(site->arena, const braid_value *, spec->control_count);
    if (!self->latest || !self->rows)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_lineup_init(&self->lineup, site, &self->spec));
    // After a change of choice its watermark leaps at the next move of any input that it heeds, so it sees every move.
    self->op = (braid_operator){.class = &switch_class,
                                .width = spec->width,
                                .fingerprint = fingerprint(site, spec),
                                .grain_us = spec->watermarked,
                                .muted = self->lineup.muted,
                                .relays_time = true};
    *out = &self->op;
    return BRAID_OK;
}
