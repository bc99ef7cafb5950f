// Aggregation by TUMBLE, by HOP, and by the windows that rows already have.
//
// A row is added once, to the pane of its key and slice. A pane is tagged with the sum of the numbers of its first and
// last windows, which tells slices apart, and waits in the agenda under the first. When that window closes the pane is
// answered; or, if windows overlap, it joins its key's run. Rows that come later still start another pane.
//
// Under conditions, which can tell a row's windows apart, it is added to a pane for each window in which it meets them.
// A row that comes as a copy for each window is added to such panes too.
#include "../agenda.h"
#include "overlap.h"
#include "tally.h"

typedef struct {
    braid_grouper grouper;
    braid_placer placer;
    braid_agenda waiting;
    braid_overlap overlap;
    braid_window_conditions conditions;
    braid_window_picks picks;
    braid_column *judged; ///< What the conditions read: the input's columns, and then `bounds`.
    braid_value bounds[BRAID_WINDOW_COLUMNS];
} window_grouper;

static bool overlaps(const window_grouper *self)
{
    return self->placer.windows.size_us > self->placer.windows.slide_us;
}

/// The tag of a pane that is in one window only. Where windows overlap, it is out of the reach of any slice's.
static int64_t lone_tag(const window_grouper *self, int64_t number)
{
    return (int64_t)(2 * (uint64_t)number + (overlaps(self) ? UINT64_C(1) << 62 : 0));
}

/// The last window of a pane that waits for `first`.
static int64_t last_window(const window_grouper *self, const braid_group *pane, int64_t first)
{
    return pane->tag == lone_tag(self, first) ? first : (int64_t)((uint64_t)pane->tag - (uint64_t)first);
}

// ---- Rows -----------------------------------------------------------------------------------------------------------

/// For the rows accepted since the last call, which are all in the placer's slice.
static braid_status find_panes(window_grouper *self, braid_tally *tally)
{
    const braid_slice *slice = &self->placer.slice;
    braid_group_list added = {0};
    BRAID_TRY(braid_tally_find(tally, &self->grouper, slice->first + slice->last, &added));
    for (braid_group *pane = added.first; pane; pane = pane->next)
        if (!braid_agenda_add(&self->waiting, slice->first, pane))
            return BRAID_ERR_NO_MEMORY;
    return BRAID_OK;
}

static braid_status add_to_window(window_grouper *self, const braid_batch *batch, size_t at, int64_t number)
{
    braid_grouper *grouper = &self->grouper;
    bool added;
    braid_columns_gather(grouper->intake.columns, grouper->groups.key_count, at, grouper->keys);
    braid_group *pane = braid_groups_find(&grouper->groups, lone_tag(self, number), grouper->keys, &added);
    if (!pane || (added && !braid_agenda_add(&self->waiting, number, pane)))
        return BRAID_ERR_NO_MEMORY;
    return braid_intake_add_row(&grouper->intake, braid_group_states(&grouper->groups, pane), batch->stamps, at);
}

/// For a row of the placer's slice. It is rejected in each window in which an expression fails.
static braid_status judge_row(window_grouper *self, const braid_batch *batch, size_t at, braid_step *step)
{
    braid_eval eval = braid_step_eval(step, self->judged);
    eval.at = at;
    for (int64_t number = self->placer.slice.first; number <= self->placer.slice.last; number++) {
        braid_window_write(braid_placer_window(&self->placer, number), self->bounds);
        const braid_value verdict = braid_window_judge(self->conditions.items, self->conditions.count, &eval);
        if (braid_is_true(verdict) && braid_intake_prepare(&self->grouper.intake, &eval, at))
            BRAID_TRY(add_to_window(self, batch, at, number));
        else if (braid_is_true(verdict) || braid_failed(verdict))
            BRAID_TRY(braid_step_reject_failed(step, &batch->stamps[at]));
    }
    return BRAID_OK;
}

/// The first window of the placer's slice whose column in the picks' role is `time_us` or more; else the last.
static int64_t find_picked(window_grouper *self, int64_t time_us)
{
    int64_t first = self->placer.slice.first;
    for (int64_t last = self->placer.slice.last; first < last;) {
        const int64_t middle = first + (last - first) / 2;
        braid_window_write(braid_placer_window(&self->placer, middle), self->bounds);
        if (self->bounds[self->picks.role].integer < time_us)
            first = middle + 1;
        else
            last = middle;
    }
    return first;
}

/// For a row of the placer's slice. It is passed by if the window that it is a copy for has closed.
static braid_status add_copy(window_grouper *self, const braid_batch *batch, size_t at, int64_t picked_us,
                             braid_step *step)
{
    const int64_t number = find_picked(self, picked_us);
    braid_window_write(braid_placer_window(&self->placer, number), self->bounds);
    if (self->bounds[self->picks.role].integer != picked_us)
        return BRAID_OK;
    braid_eval eval = braid_step_eval(step, batch->columns);
    return braid_intake_prepare(&self->grouper.intake, &eval, at) ? add_to_window(self, batch, at, number)
                                                                  : braid_step_reject_failed(step, &batch->stamps[at]);
}

/// `picked` has a column of each row's one window; or is NULL, and the conditions decide.
static braid_status add_by_window(window_grouper *self, const braid_batch *batch, const braid_column *picked,
                                  braid_step *step)
{
    BRAID_TRY(braid_intake_begin(&self->grouper.intake, batch, &step->turn->scratch));
    for (size_t first = 0, end; first < batch->count; first = BRAID_MAX(end, first + 1)) {
        BRAID_TRY(braid_placer_take(&self->placer, batch, first, step, &end));
        for (size_t i = first; i < end; i++) {
            const size_t at = braid_batch_at(batch, i);
            BRAID_TRY(picked ? add_copy(self, batch, at, braid_column_get(picked, at).integer, step)
                             : judge_row(self, batch, at, step));
        }
    }
    return BRAID_OK;
}

static braid_status judge_rows(window_grouper *self, const braid_batch *batch, braid_step *step)
{
    const braid_arena_mark mark = braid_arena_here(&step->turn->scratch);
    memcpy(self->judged, batch->columns, self->conditions.input_width * sizeof *self->judged);
    BRAID_TRY(add_by_window(self, batch, NULL, step));
    braid_arena_rewind(&step->turn->scratch, mark);
    return BRAID_OK;
}

static braid_status add_copies(window_grouper *self, const braid_batch *batch, braid_step *step)
{
    const braid_arena_mark mark = braid_arena_here(&step->turn->scratch);
    const size_t time = self->placer.windows.time.column;
    braid_batch timed;
    BRAID_TRY(braid_batch_show_time(batch, self->picks.input_width, time, &step->turn->scratch, &timed));
    BRAID_TRY(add_by_window(self, &timed, &batch->columns[time], step));
    braid_arena_rewind(&step->turn->scratch, mark);
    return BRAID_OK;
}

static braid_status process(braid_operator *op, BRAID_UNUSED size_t input, const braid_batch *batch, braid_step *step)
{
    window_grouper *self = (window_grouper *)op;
    if (self->conditions.count)
        return judge_rows(self, batch, step);
    if (self->picks.input_width)
        return add_copies(self, batch, step);
    braid_tally tally;
    BRAID_TRY(braid_tally_begin(&tally, &self->grouper, batch, step));
    for (size_t first = 0, end; first < batch->count; first = BRAID_MAX(end, first + 1)) {
        BRAID_TRY(braid_placer_take(&self->placer, batch, first, step, &end));
        BRAID_TRY(braid_tally_offer(&tally, &self->grouper, batch, first, end, step));
        BRAID_TRY(find_panes(self, &tally));
    }
    return braid_tally_finish(&tally, &self->grouper, batch);
}

// ---- Closing --------------------------------------------------------------------------------------------------------

static braid_status close_window(window_grouper *self, int64_t number, braid_step *step)
{
    const braid_window window = braid_placer_window(&self->placer, number);
    while (braid_agenda_next_us(&self->waiting) == number) {
        braid_group *pane = braid_agenda_pop(&self->waiting);
        braid_groups_unlist(&self->grouper.groups, pane);
        pane->tag = last_window(self, pane, number);
        BRAID_TRY(overlaps(self) ? braid_overlap_add(&self->overlap, pane)
                                 : braid_grouper_close(&self->grouper, pane, &window, step));
    }
    return braid_overlap_answer(&self->overlap, number, window, step);
}

static braid_status advance(braid_operator *op, const int64_t *watermarks, int64_t *passed, braid_step *step)
{
    window_grouper *self = (window_grouper *)op;
    int64_t number = self->placer.open;
    *passed = braid_placer_advance(&self->placer, watermarks[0]);
    for (; number < self->placer.open; number++) {
        if (!self->overlap.active.count)
            number = braid_agenda_next_us(&self->waiting);
        if (number >= self->placer.open)
            break;
        BRAID_TRY(close_window(self, number, step));
    }
    return braid_grouper_flush(&self->grouper, step);
}

// ---- State ----------------------------------------------------------------------------------------------------------

static braid_status save(braid_operator *op, braid_buffer *out)
{
    const window_grouper *self = (window_grouper *)op;
    braid_placer_save(&self->placer, out);
    braid_overlap_save(&self->overlap, out);
    braid_save_word(out, braid_agenda_count(&self->waiting));
    for (size_t i = 0; i < braid_agenda_count(&self->waiting); i++) {
        const braid_appointment *appointment = braid_agenda_walk(&self->waiting, i);
        braid_save_words(out, (uint64_t[]){(uint64_t)appointment->time_us, appointment->order}, 2);
        braid_groups_save(&self->grouper.groups, appointment->item, out);
    }
    return braid_buffer_status(out);
}

static braid_status restore_pane(window_grouper *self, braid_snapshot *in)
{
    const int64_t first = (int64_t)braid_load_word(in);
    const uint64_t order = braid_load_word(in);
    braid_group *pane;
    BRAID_TRY(braid_groups_restore(&self->grouper.groups, in, self->grouper.keys, &pane));
    if (!braid_placer_is_range(&self->placer, first, last_window(self, pane, first)))
        return BRAID_ERR_DATA;
    BRAID_TRY(braid_groups_list(&self->grouper.groups, pane));
    return braid_agenda_add_again(&self->waiting, (braid_appointment){first, order, pane}) ? BRAID_OK
                                                                                           : BRAID_ERR_NO_MEMORY;
}

static braid_status restore(braid_operator *op, braid_snapshot *in, BRAID_UNUSED braid_turn *turn)
{
    window_grouper *self = (window_grouper *)op;
    braid_placer_restore(&self->placer, in);
    BRAID_TRY(braid_overlap_restore(&self->overlap, &self->placer, in));
    for (uint64_t left = braid_load_word(in); left; left--)
        BRAID_TRY(restore_pane(self, in));
    return braid_load_status(in);
}

static bool adopt(braid_operator *op, braid_operator *old_op)
{
    window_grouper *self = (window_grouper *)op, *old = (window_grouper *)old_op;
    if (!braid_grouper_adopt(&self->grouper, &old->grouper))
        return false;
    braid_placer_adopt(&self->placer, &old->placer);
    braid_overlap_adopt(&self->overlap, &old->overlap);
    self->waiting = old->waiting;
    old->waiting = (braid_agenda){0};
    return true;
}

/// Those that hold a row.
static int64_t count_open_windows(const window_grouper *self, braid_buffer *out)
{
    int64_t reach = braid_overlap_reach(&self->overlap);
    int64_t count = reach == INT64_MIN ? 0 : reach - self->placer.open + 1;
    braid_agenda windows = {.memory = self->waiting.memory};
    for (size_t i = 0; i < braid_agenda_count(&self->waiting); i++) {
        const braid_appointment *appointment = braid_agenda_at(&self->waiting, i);
        out->failed |= !braid_agenda_add(&windows, appointment->time_us, (void *)appointment);
    }
    while (braid_agenda_count(&windows)) {
        const braid_appointment *appointment = braid_agenda_pop(&windows);
        const int64_t first = appointment->time_us, last = last_window(self, appointment->item, first);
        if (last > reach) {
            count += last - BRAID_MAX(reach, first - 1);
            reach = last;
        }
    }
    braid_agenda_fini(&windows);
    return count;
}

static void describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const window_grouper *self = (const window_grouper *)op;
    braid_placer_describe(&self->placer, out);
    const bool slices = overlaps(self) && !self->conditions.count && !self->picks.input_width;
    braid_buffer_add_string(out, slices ? "adds each row to one shared slice, and merges slices on two stacks\n"
                                        : "hashes rows into groups by window and key\n");
    if (analyze)
        braid_buffer_print(out, "groups: %zu, open windows: %lld\n",
                           braid_agenda_count(&self->waiting) + self->overlap.pane_count,
                           (long long)count_open_windows(self, out));
}

static void fini(braid_operator *op)
{
    window_grouper *self = (window_grouper *)op;
    braid_agenda_fini(&self->waiting);
    braid_overlap_fini(&self->overlap);
    braid_grouper_fini(&self->grouper);
}

static const braid_operator_class window_group_class = {.name = "window group",
                                                        .process = process,
                                                        .advance = advance,
                                                        .save = save,
                                                        .restore = restore,
                                                        .adopt = adopt,
                                                        .describe = describe,
                                                        .fini = fini};

static braid_status make(const braid_site *site, const braid_placer *placer, const braid_grouping *grouping,
                         int64_t grain_us, braid_operator **out)
{
    window_grouper *self = braid_grouper_new(site, &(braid_grouper_spec){.class = &window_group_class,
                                                                         .operator_size = sizeof *self,
                                                                         .header_size = sizeof(braid_group),
                                                                         .grouping = grouping,
                                                                         .shows_window = !placer->by_stamp});
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_overlap_init(&self->overlap, site, &self->grouper, grouping));
    self->placer = *placer;
    self->waiting.memory = site->memory;
    self->grouper.op.fingerprint = braid_placer_hash(self->grouper.op.fingerprint, placer);
    self->grouper.op.grain_us = grain_us;
    *out = &self->grouper.op;
    return BRAID_OK;
}

static braid_status take_conditions(window_grouper *self, braid_arena *arena, braid_window_conditions conditions)
{
    self->conditions = conditions;
    self->judged = BRAID_ARENA_NEW(arena, braid_column, conditions.input_width + BRAID_WINDOW_COLUMNS);
    if (!self->judged)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < BRAID_WINDOW_COLUMNS; i++)
        self->judged[conditions.input_width + i] = (braid_column){&self->bounds[i], 0};
    for (size_t i = 0; i < conditions.count; i++)
        self->grouper.op.reads_clock |= (conditions.items[i]->traits & BRAID_EXPR_READS_CLOCK) != 0;
    return BRAID_OK;
}

braid_status braid_window_group_new(const braid_site *site, const braid_window_group_spec *spec, braid_operator **out)
{
    braid_placer placer;
    braid_placer_init(&placer, &spec->windows);
    BRAID_TRY(make(site, &placer, &spec->grouping, spec->windows.time.watermarked ? placer.grain_us : 0, out));
    ((window_grouper *)*out)->picks = spec->picks;
    return take_conditions((window_grouper *)*out, site->arena, spec->conditions);
}

// A window of one microsecond at `window_time` ends where the row's own window does.
braid_status braid_regroup_new(const braid_site *site, const braid_regroup_spec *spec, braid_operator **out)
{
    braid_placer placer;
    braid_placer_init(&placer, &(braid_windows){.time.watermarked = true, .slide_us = 1, .size_us = 1});
    placer.by_stamp = true;
    return make(site, &placer, &spec->grouping, BRAID_MAX(spec->grain_us, 1), out);
}
