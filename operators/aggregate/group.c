// GROUP BY with no window: answered at the end of input, or after each row.
#include "tally.h"

typedef struct {
    braid_group group;
    braid_value *shown; ///< The row that was last emitted for it, unless that has been deleted.
} shown_group;

typedef struct {
    braid_grouper grouper;
    bool emit_changes;
    const braid_expr *having;
    braid_group_list arrivals;
    bool ended;
} group_operator;

// ---- Changes --------------------------------------------------------------------------------------------------------

static void forget_shown(group_operator *self, shown_group *group)
{
    if (group->shown)
        braid_pool_give(&self->grouper.pool, group->shown, braid_row_size(group->shown, self->grouper.op.width) + 1);
    group->shown = NULL;
}

static braid_status remember_shown(group_operator *self, shown_group *group, const braid_value *row)
{
    const size_t width = self->grouper.op.width;
    forget_shown(self, group);
    group->shown = braid_pool_take(&self->grouper.pool, braid_row_size(row, width) + 1); // A row may have no columns.
    if (!group->shown)
        return BRAID_ERR_NO_MEMORY;
    braid_row_copy(group->shown, row, width);
    return BRAID_OK;
}

static braid_status withdraw(group_operator *self, shown_group *group, braid_stamp stamp, braid_step *step)
{
    braid_grouper *grouper = &self->grouper;
    memcpy(braid_outbox_row(&grouper->outbox), group->shown, grouper->op.width * sizeof *group->shown);
    stamp.flags |= BRAID_ROW_DELETE;
    BRAID_TRY(braid_grouper_commit(grouper, stamp, step));
    forget_shown(self, group);
    return BRAID_OK;
}

/// HAVING for the row that has just been composed.
static braid_value judge(const group_operator *self, braid_step *step)
{
    braid_eval eval = braid_step_eval(step, self->grouper.outbox.columns);
    eval.at = self->grouper.outbox.count;
    return self->having ? braid_expr_evaluate(self->having, &eval) : braid_integer(true);
}

static braid_status show_change(group_operator *self, shown_group *group, const braid_stamp *stamp, braid_step *step)
{
    braid_grouper *grouper = &self->grouper;
    const braid_value *keys = braid_group_keys(&grouper->groups, &group->group);
    if (!braid_grouper_compose(grouper, keys, braid_group_states(&grouper->groups, &group->group), step))
        return braid_step_reject_failed(step, stamp);
    const braid_value wanted = judge(self, step);
    if (braid_failed(wanted))
        return braid_step_reject_failed(step, stamp);
    if (!braid_is_true(wanted))
        return group->shown ? withdraw(self, group, *stamp, step) : BRAID_OK;
    BRAID_TRY(remember_shown(self, group, braid_outbox_row(&grouper->outbox)));
    return braid_grouper_commit(grouper, *stamp, step);
}

static braid_group *find_group(group_operator *self)
{
    bool added;
    braid_group *group = braid_groups_find(&self->grouper.groups, 0, self->grouper.keys, &added);
    if (group && added)
        braid_group_list_append(&self->arrivals, group);
    return group;
}

static braid_status change(group_operator *self, const braid_batch *batch, size_t at, braid_eval *eval,
                           braid_step *step)
{
    braid_grouper *grouper = &self->grouper;
    const braid_stamp *stamp = &batch->stamps[at];
    if (stamp->flags & BRAID_ROW_LATE)
        return braid_step_reject_late(step, stamp);
    if (!braid_intake_prepare(&grouper->intake, eval, at))
        return braid_step_reject_failed(step, stamp);
    braid_columns_gather(grouper->intake.columns, grouper->groups.key_count, at, grouper->keys);
    braid_group *group = find_group(self);
    if (!group)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_intake_add_row(&grouper->intake, braid_group_states(&grouper->groups, group), batch->stamps, at));
    return show_change(self, (shown_group *)group, stamp, step);
}

static braid_status change_each(group_operator *self, const braid_batch *batch, braid_eval *eval, braid_step *step)
{
    for (size_t i = 0; i < batch->count; i++)
        BRAID_TRY(change(self, batch, braid_batch_at(batch, i), eval, step));
    return braid_grouper_flush(&self->grouper, step);
}

// ---- The operator ---------------------------------------------------------------------------------------------------

/// Offer each stretch of rows that are not late, and reject those between.
static braid_status offer_punctual(braid_tally *tally, const braid_grouper *grouper, const braid_batch *batch,
                                   braid_step *step)
{
    size_t first = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const braid_stamp *stamp = &batch->stamps[braid_batch_at(batch, i)];
        if (BRAID_LIKELY(!(stamp->flags & BRAID_ROW_LATE)))
            continue;
        BRAID_TRY(braid_tally_offer(tally, grouper, batch, first, i, step));
        BRAID_TRY(braid_step_reject_late(step, stamp));
        first = i + 1;
    }
    return braid_tally_offer(tally, grouper, batch, first, batch->count, step);
}

static braid_status process(braid_operator *op, BRAID_UNUSED size_t input, const braid_batch *batch, braid_step *step)
{
    group_operator *self = (group_operator *)op;
    braid_tally tally;
    BRAID_TRY(braid_tally_begin(&tally, &self->grouper, batch, step));
    if (self->emit_changes) {
        BRAID_TRY(change_each(self, batch, &tally.eval, step));
    } else {
        BRAID_TRY(offer_punctual(&tally, &self->grouper, batch, step));
        BRAID_TRY(braid_tally_find(&tally, &self->grouper, 0, &self->arrivals));
    }
    return braid_tally_finish(&tally, &self->grouper, batch);
}

static braid_status answer_all(group_operator *self, braid_step *step)
{
    braid_grouper *grouper = &self->grouper;
    braid_groups *groups = &grouper->groups;
    if (!groups->key_count && !find_group(self))
        return BRAID_ERR_NO_MEMORY;
    for (braid_group *group = self->arrivals.first; group; group = group->next)
        BRAID_TRY(braid_grouper_answer(grouper, braid_group_keys(groups, group), braid_group_states(groups, group),
                                       NULL, step));
    return braid_grouper_flush(grouper, step);
}

static braid_status advance(braid_operator *op, const int64_t *watermarks, int64_t *passed, braid_step *step)
{
    group_operator *self = (group_operator *)op;
    if (self->emit_changes || self->ended)
        return BRAID_OK;
    if (watermarks[0] != BRAID_END_OF_TIME) {
        *passed = BRAID_NO_TIME;
        return BRAID_OK;
    }
    self->ended = true;
    return answer_all(self, step);
}

static braid_type column_type(const braid_grouper *grouper, size_t column)
{
    const size_t key_count = grouper->groups.key_count;
    return column < key_count ? grouper->groups.key_types[column]
                              : grouper->states.slots[column - key_count].function->type;
}

static braid_status save(braid_operator *op, braid_buffer *out)
{
    const group_operator *self = (group_operator *)op;
    braid_save_word(out, self->ended);
    braid_groups_save_chain(&self->grouper.groups, self->arrivals.first, out);
    for (const braid_group *group = self->arrivals.first; group; group = group->next) {
        const braid_value *shown = ((const shown_group *)group)->shown;
        braid_save_word(out, shown != NULL);
        for (size_t i = 0; shown && i < op->width; i++)
            braid_save_value(out, column_type(&self->grouper, i), shown[i]);
    }
    return braid_buffer_status(out);
}

static braid_status restore_shown(group_operator *self, shown_group *group, braid_snapshot *in)
{
    if (!braid_load_word(in))
        return BRAID_OK;
    braid_value *row = braid_outbox_row(&self->grouper.outbox);
    for (size_t i = 0; i < self->grouper.op.width; i++)
        row[i] = braid_load_value(in, column_type(&self->grouper, i));
    return remember_shown(self, group, row);
}

static braid_status restore(braid_operator *op, braid_snapshot *in, BRAID_UNUSED braid_turn *turn)
{
    group_operator *self = (group_operator *)op;
    self->ended = braid_load_word(in);
    BRAID_TRY(braid_groups_restore_chain(&self->grouper.groups, in, self->grouper.keys, &self->arrivals));
    for (braid_group *group = self->arrivals.first; group; group = group->next) {
        BRAID_TRY(braid_groups_list(&self->grouper.groups, group));
        BRAID_TRY(restore_shown(self, (shown_group *)group, in));
    }
    return braid_load_status(in);
}

static bool adopt(braid_operator *op, braid_operator *old_op)
{
    group_operator *self = (group_operator *)op, *old = (group_operator *)old_op;
    if (!braid_grouper_adopt(&self->grouper, &old->grouper))
        return false;
    self->arrivals = old->arrivals;
    self->ended = old->ended;
    return true;
}

static void describe(const braid_operator *op, bool analyze, braid_buffer *out)
{
    const group_operator *self = (const group_operator *)op;
    braid_buffer_print(out, "hashes rows into groups, and answers %s\n",
                       self->emit_changes ? "after each row" : "at the end of input");
    if (analyze)
        braid_buffer_print(out, "groups: %zu\n", self->arrivals.count);
}

static void fini(braid_operator *op)
{
    braid_grouper_fini((braid_grouper *)op);
}

static const braid_operator_class group_class = {.name = "group",
                                                 .process = process,
                                                 .advance = advance,
                                                 .save = save,
                                                 .restore = restore,
                                                 .adopt = adopt,
                                                 .describe = describe,
                                                 .fini = fini};

braid_status braid_group_new(const braid_site *site, const braid_group_spec *spec, braid_operator **out)
{
    group_operator *self = braid_grouper_new(site, &(braid_grouper_spec){.class = &group_class,
                                                                         .operator_size = sizeof *self,
                                                                         .header_size = sizeof(shown_group),
                                                                         .grouping = &spec->grouping});
    if (!self)
        return BRAID_ERR_NO_MEMORY;
    self->emit_changes = spec->emit_changes;
    self->having = spec->having;
    self->grouper.op.holds_results = !spec->emit_changes;
    self->grouper.op.reads_clock |= braid_expr_reads_clock(spec->having);
    *out = &self->grouper.op;
    return BRAID_OK;
}
