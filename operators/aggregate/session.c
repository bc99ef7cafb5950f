// Finding each row's session, and closing sessions.
#include "session.h"

// ---- Finding a row's session ----------------------------------------------------------------------------------------

braid_session_window *braid_session_start(braid_session_operator *self, braid_session_partition *owner,
                                          braid_stretch stretch, int64_t serial)
{
    braid_session_window *started = braid_pool_take(&self->grouper.pool, sizeof *started);
    if (!started)
        return NULL;
    *started = (braid_session_window){.stretch = stretch, .owner = owner, .serial = serial};
    self->state.session_count++;
    return braid_agenda_add(&self->state.endings, braid_session_end_us(self, started), started) ? started : NULL;
}

static braid_status move_group(braid_session_operator *self, braid_group *group, braid_session_window *to)
{
    braid_groups *groups = &self->grouper.groups;
    braid_groups_unlist(groups, group);
    group->tag = to->serial;
    braid_group *twin = braid_groups_search(groups, group->tag, group->key_hash, braid_group_keys(groups, group));
    if (twin) {
        self->state.group_count--;
        return braid_groups_absorb(groups, twin, group);
    }
    braid_group_list_append(&to->groups, group);
    return braid_groups_list(groups, group);
}

/// The session that two become, or NULL if memory ran out. The one with fewer groups gives them up.
static braid_session_window *merge(braid_session_operator *self, braid_session_window *earlier,
                                   braid_session_window *later)
{
    const bool keeps_earlier = self->holds_rows || earlier->groups.count >= later->groups.count;
    braid_session_window *kept = keeps_earlier ? earlier : later, *gone = keeps_earlier ? later : earlier;
    kept->stretch.first_us = earlier->stretch.first_us;
    kept->stretch.last_us = later->stretch.last_us;
    gone->owner = NULL;
    self->state.session_count--;
    if (self->holds_rows) {
        braid_group_list_join(&kept->groups, gone->groups);
        return kept;
    }
    while (gone->groups.count)
        if (move_group(self, braid_group_list_pop(&gone->groups), kept) != BRAID_OK)
            return NULL;
    return kept;
}

/// The partition's session for a row at this time: an old one, a new one, or two merged. NULL if memory ran out.
static braid_session_window *session_at(braid_session_operator *self, braid_session_partition *owner, int64_t time_us)
{
    const int64_t gap_us = self->sessions.gap_us;
    const braid_timeline_cut cut = braid_timeline_split(owner->timeline, time_us);
    braid_session_window *before =
        cut.before && time_us - cut.before->last_us < gap_us ? (braid_session_window *)cut.before : NULL;
    braid_session_window *after =
        cut.after && cut.after->first_us - time_us < gap_us ? (braid_session_window *)cut.after : NULL;
    braid_session_window *found = before ? before : after;
    if (before && after)
        found = merge(self, before, after);
    else if (!found)
        found =
            braid_session_start(self, owner, (braid_stretch){time_us, time_us, NULL, NULL}, self->state.next_serial++);
    if (!found)
        return NULL;
    found->stretch = (braid_stretch){.first_us = BRAID_MIN(found->stretch.first_us, time_us),
                                     .last_us = BRAID_MAX(found->stretch.last_us, time_us),
                                     .earlier = before ? before->stretch.earlier : cut.before,
                                     .later = after ? after->stretch.later : cut.after};
    owner->timeline = &found->stretch;
    return found;
}

// ---- Rows -----------------------------------------------------------------------------------------------------------

braid_group *braid_session_find_group(braid_session_operator *self, braid_session_window *home, const braid_value *keys)
{
    braid_groups *groups = &self->grouper.groups;
    bool added = true;
    braid_group *group = self->holds_rows ? braid_groups_make(groups, 0, 0, keys)
                                          : braid_groups_find(groups, home->serial, keys, &added);
    if (group && added) {
        braid_group_list_append(&home->groups, group);
        self->state.group_count++;
    }
    return group;
}

/// The session at this time of the partition whose keys are in the grouper's. NULL if memory ran out.
static braid_session_window *enter_session(braid_session_operator *self, int64_t time_us)
{
    bool added;
    braid_session_partition *owner =
        (braid_session_partition *)braid_groups_find(&self->partitions, 0, self->grouper.keys, &added);
    return owner ? session_at(self, owner, time_us) : NULL;
}

// A later row may merge this one's group away, so rows cannot wait to be added together.
static braid_status add_row(braid_session_operator *self, const braid_batch *batch, size_t at, int64_t time_us)
{
    braid_grouper *grouper = &self->grouper;
    const size_t leading_count = self->partitions.key_count;
    braid_columns_gather(grouper->intake.columns, leading_count + grouper->groups.key_count, at, grouper->keys);
    braid_session_window *home = enter_session(self, time_us);
    braid_group *group = home ? braid_session_find_group(self, home, grouper->keys + leading_count) : NULL;
    if (!group)
        return BRAID_ERR_NO_MEMORY;
    return braid_intake_add_row(&grouper->intake, braid_group_states(&grouper->groups, group), batch->stamps, at);
}

/// Count a row towards its session, and towards no group. It is rejected once, even if it fails twice.
static braid_status pass_by(braid_session_operator *self, const braid_stamp *stamp, int64_t time_us, bool has_failed,
                            braid_eval *eval, braid_step *step)
{
    if (has_failed)
        BRAID_TRY(braid_step_reject_failed(step, stamp));
    for (size_t i = 0; i < self->partitions.key_count; i++)
        if (braid_failed(self->grouper.keys[i] = braid_expr_evaluate(self->sessions.partition[i], eval)))
            return has_failed && eval->error->status != BRAID_ERR_NO_MEMORY ? BRAID_OK
                                                                            : braid_step_reject_failed(step, stamp);
    return enter_session(self, time_us) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status take_row(braid_session_operator *self, const braid_batch *batch, size_t at, braid_eval *eval,
                             braid_step *step)
{
    const braid_stamp *stamp = &batch->stamps[at];
    const braid_value time = braid_column_get(&batch->columns[self->sessions.time.column], at);
    if (time.is_null)
        return braid_window_reject_timeless(step, stamp);
    if (time.integer < self->state.watermark || (self->sessions.time.watermarked && (stamp->flags & BRAID_ROW_LATE)))
        return braid_step_reject_late(step, stamp);
    if (!braid_session_fits_calendar(self, time.integer))
        return braid_window_reject_out_of_range(step, stamp);
    eval->at = at;
    const braid_value verdict = braid_window_judge(self->conditions, self->condition_count, eval);
    if (!braid_is_true(verdict))
        return pass_by(self, stamp, time.integer, braid_failed(verdict), eval, step);
    if (!braid_intake_prepare(&self->grouper.intake, eval, at))
        return braid_step_reject_failed(step, stamp);
    return add_row(self, batch, at, time.integer);
}

static braid_status process(braid_operator *op, BRAID_UNUSED size_t input, const braid_batch *batch, braid_step *step)
{
    braid_session_operator *self = (braid_session_operator *)op;
    braid_eval eval = braid_step_eval(step, batch->columns);
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    BRAID_TRY(braid_intake_begin(&self->grouper.intake, batch, eval.scratch));
    for (size_t i = 0; i < batch->count; i++)
        BRAID_TRY(take_row(self, batch, braid_batch_at(batch, i), &eval, step));
    braid_arena_rewind(eval.scratch, mark);
    return BRAID_OK;
}

// ---- Closing --------------------------------------------------------------------------------------------------------

/// Forget a session, which is the earliest of its partition.
static void drop_session(braid_session_operator *self, braid_session_window *closed)
{
    braid_session_partition *owner = closed->owner;
    owner->timeline = braid_timeline_split(owner->timeline, closed->stretch.first_us).after;
    if (!owner->timeline) {
        braid_groups_unlist(&self->partitions, &owner->group);
        braid_groups_release(&self->partitions, &owner->group);
    }
    braid_pool_give(&self->grouper.pool, closed, sizeof *closed);
    self->state.session_count--;
}

/// Answer a group, unless its session fails the closing conditions.
static braid_status close_group(braid_session_operator *self, braid_group *group, braid_window window, braid_step *step)
{
    braid_value bounds[BRAID_WINDOW_COLUMNS];
    braid_column columns[BRAID_WINDOW_COLUMNS];
    braid_window_write(window, bounds);
    braid_columns_view(columns, BRAID_WINDOW_COLUMNS, bounds, 0);
    braid_eval eval = braid_step_eval(step, columns);
    const braid_arena_mark mark = braid_arena_here(eval.scratch);
    const braid_value verdict = braid_window_judge(self->closing_conditions, self->closing_count, &eval);
    braid_arena_rewind(eval.scratch, mark);
    if (braid_is_true(verdict))
        return braid_grouper_close(&self->grouper, group, &window, step);
    braid_groups_release(&self->grouper.groups, group);
    const braid_stamp stamp = {step->turn->sequence, window.end_us - 1, 0};
    return braid_failed(verdict) ? braid_step_reject_failed(step, &stamp) : BRAID_OK;
}

static braid_status close_session(braid_session_operator *self, braid_session_window *closed, braid_step *step)
{
    const braid_window window = {closed->stretch.first_us, braid_session_end_us(self, closed)};
    self->state.group_count -= closed->groups.count;
    while (closed->groups.count) {
        braid_group *group = braid_group_list_pop(&closed->groups);
        if (!self->holds_rows)
            braid_groups_unlist(&self->grouper.groups, group);
        BRAID_TRY(self->closing_count ? close_group(self, group, window, step)
                                      : braid_grouper_close(&self->grouper, group, &window, step));
    }
    drop_session(self, closed);
    return BRAID_OK;
}

static bool is_due(const braid_agenda *agenda, int64_t time_us)
{
    return braid_agenda_count(agenda) && braid_agenda_first(agenda)->time_us <= time_us;
}

/// False if memory ran out.
static bool queue_or_put_off(braid_session_operator *self, braid_session_window *due, int64_t time_us)
{
    const int64_t end_us = braid_session_end_us(self, due);
    return end_us == time_us ? braid_agenda_add(&self->closing, due->serial, due)
                             : braid_agenda_add(&self->state.endings, end_us, due);
}

/// Keep the earliest appointments, which are at `time_us`.
static braid_status close_at(braid_session_operator *self, int64_t time_us, braid_step *step)
{
    braid_agenda *endings = &self->state.endings;
    while (is_due(endings, time_us)) {
        braid_session_window *due = braid_agenda_pop(endings);
        if (!due->owner)
            braid_pool_give(&self->grouper.pool, due, sizeof *due);
        else if (!queue_or_put_off(self, due, time_us))
            return BRAID_ERR_NO_MEMORY;
    }
    while (braid_agenda_count(&self->closing))
        BRAID_TRY(close_session(self, braid_agenda_pop(&self->closing), step));
    return BRAID_OK;
}

static braid_status advance(braid_operator *op, const int64_t *watermarks, int64_t *passed, braid_step *step)
{
    braid_session_operator *self = (braid_session_operator *)op;
    braid_session_state *state = &self->state;
    *passed = braid_window_watermark(self->sessions.time, watermarks[0]);
    state->watermark = BRAID_MAX(state->watermark, *passed);
    while (is_due(&state->endings, state->watermark))
        BRAID_TRY(close_at(self, braid_agenda_next_us(&state->endings), step));
    return braid_grouper_flush(&self->grouper, step);
}

// ---- The operator ---------------------------------------------------------------------------------------------------

static void describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const braid_session_operator *self = (const braid_session_operator *)op;
    char gap[BRAID_TIME_CHARS];
    const int length = (int)braid_interval_print(self->sessions.gap_us, gap);
    braid_buffer_print(out, "sessions with a gap of %.*s, closed by %s\n", length, gap,
                       braid_window_closer(self->sessions.time));
    braid_buffer_add_string(out, self->holds_rows ? "holds each row until its session closes\n"
                                                  : "adds each row to its session, and merges sessions that meet\n");
    if (analyze)
        braid_buffer_print(out, "%s: %zu, open windows: %zu, partitions: %zu\n", self->holds_rows ? "rows" : "groups",
                           self->state.group_count, self->state.session_count, self->partitions.dict.count);
}

static void fini(braid_operator *op)
{
    braid_session_operator *self = (braid_session_operator *)op;
    braid_agenda_fini(&self->state.endings);
    braid_agenda_fini(&self->closing);
    braid_dict_fini(&self->partitions.dict);
    braid_grouper_fini(&self->grouper);
}

static const braid_operator_class session_class = {.name = "session",
                                                   .process = process,
                                                   .advance = advance,
                                                   .save = braid_session_save,
                                                   .restore = braid_session_restore,
                                                   .adopt = braid_session_adopt,
                                                   .inherit = braid_session_inherit,
                                                   .describe = describe,
                                                   .fini = fini};

static braid_status make(const braid_site *site, const braid_sessions *sessions, const braid_grouping *grouping,
                         bool holds_rows, braid_operator **out)
{
    braid_session_operator *self =
        braid_grouper_new(site, &(braid_grouper_spec){.class = &session_class,
                                                      .operator_size = sizeof *self,
                                                      .header_size = sizeof(braid_group),
                                                      .grouping = grouping,
                                                      .leading_keys = sessions->partition,
                                                      .leading_count = sessions->partition_count,
                                                      .shows_window = true});
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->sessions = *sessions;
    self->holds_rows = holds_rows;
    self->no_states.pool = &self->grouper.pool;
    self->closing.memory = site->memory;
    self->state = (braid_session_state){.endings.memory = site->memory, .watermark = BRAID_NO_TIME};
    BRAID_TRY(braid_groups_init(&self->partitions, site, &self->no_states, sessions->partition,
                                sessions->partition_count, sizeof(braid_session_partition)));
    braid_operator *op = *out = &self->grouper.op;
    op->fingerprint = braid_hash_word(braid_hash_word(op->fingerprint, holds_rows), sessions->time.column);
    op->fingerprint = braid_hash_word(op->fingerprint, (uint64_t)sessions->gap_us);
    op->grain_us = sessions->time.watermarked ? 1 : 0;
    return BRAID_OK;
}

braid_status braid_session_group_new(const braid_site *site, const braid_session_group_spec *spec, braid_operator **out)
{
    BRAID_TRY(make(site, &spec->sessions, &spec->grouping, false, out));
    braid_session_operator *self = (braid_session_operator *)*out;
    self->conditions = spec->conditions;
    self->condition_count = spec->condition_count;
    self->closing_conditions = spec->closing_conditions;
    self->closing_count = spec->closing_count;
    for (size_t i = 0; i < spec->condition_count; i++)
        self->grouper.op.reads_clock |= braid_expr_reads_clock(spec->conditions[i]);
    return BRAID_OK;
}

braid_status braid_session_assign_new(const braid_site *site, const braid_session_assign_spec *spec,
                                      braid_operator **out)
{
    const braid_expr **columns = BRAID_ARENA_NEW(site->arena, const braid_expr *, spec->schema.count);
    if (!columns)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < spec->schema.count; i++) {
        columns[i] = braid_expr_column(site->arena, spec->schema.fields[i].type, i);
        if (!columns[i])
            return BRAID_ERR_NO_MEMORY;
    }
    return make(site, &spec->sessions, &(braid_grouping){.keys = columns, .key_count = spec->schema.count}, true, out);
}
