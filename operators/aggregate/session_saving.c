// Saving open sessions, and handing them to another plan.
#include "session.h"

static void save_session(const braid_session_operator *self, const braid_session_window *saved, braid_buffer *out)
{
    const braid_value *keys = braid_group_keys(&self->partitions, &saved->owner->group);
    braid_save_row(out, self->partitions.key_types, keys, self->partitions.key_count);
    braid_save_word(out, (uint64_t)saved->stretch.first_us);
    braid_save_word(out, (uint64_t)saved->stretch.last_us);
    braid_save_word(out, (uint64_t)saved->serial);
    braid_groups_save_chain(&self->grouper.groups, saved->groups.first, out);
}

braid_status braid_session_save(braid_operator *op, braid_buffer *out)
{
    const braid_session_operator *self = (braid_session_operator *)op;
    const braid_session_state *state = &self->state;
    braid_save_word(out, (uint64_t)state->watermark);
    braid_save_word(out, (uint64_t)state->next_serial);
    braid_save_word(out, state->session_count);
    for (size_t i = 0; i < braid_agenda_count(&state->endings); i++) {
        const braid_session_window *one = braid_agenda_walk(&state->endings, i)->item;
        if (one->owner)
            save_session(self, one, out);
    }
    return braid_buffer_status(out);
}

static braid_session_partition *restore_partition(braid_session_operator *self, braid_snapshot *in)
{
    bool added;
    braid_load_row(in, self->partitions.key_types, self->grouper.keys, self->partitions.key_count);
    return (braid_session_partition *)braid_groups_find(&self->partitions, 0, self->grouper.keys, &added);
}

/// Read a stretch, with the partition's others hung under it. False unless it can be a session among them.
static bool restore_stretch(const braid_session_operator *self, braid_session_partition *owner, braid_snapshot *in,
                            braid_stretch *out)
{
    const int64_t first_us = (int64_t)braid_load_word(in), last_us = (int64_t)braid_load_word(in);
    if (first_us > last_us || !braid_session_fits_calendar(self, first_us) ||
        !braid_session_fits_calendar(self, last_us))
        return false;
    const braid_timeline_cut cut = braid_timeline_split(owner->timeline, first_us);
    *out = (braid_stretch){first_us, last_us, cut.before, cut.after};
    return (!cut.before || first_us - cut.before->last_us >= self->sessions.gap_us) &&
           (!cut.after || cut.after->first_us - last_us >= self->sessions.gap_us);
}

static braid_status restore_session(braid_session_operator *self, braid_snapshot *in)
{
    braid_session_partition *owner = restore_partition(self, in);
    if (!owner)
        return BRAID_ERR_NO_MEMORY;
    braid_stretch stretch;
    if (!restore_stretch(self, owner, in, &stretch))
        return BRAID_ERR_DATA;
    braid_session_window *restored = braid_session_start(self, owner, stretch, (int64_t)braid_load_word(in));
    if (!restored)
        return BRAID_ERR_NO_MEMORY;
    owner->timeline = &restored->stretch;
    BRAID_TRY(braid_groups_restore_chain(&self->grouper.groups, in, self->grouper.keys, &restored->groups));
    self->state.group_count += restored->groups.count;
    for (braid_group *group = restored->groups.first; group && !self->holds_rows; group = group->next)
        BRAID_TRY(braid_groups_list(&self->grouper.groups, group));
    return BRAID_OK;
}

braid_status braid_session_restore(braid_operator *op, braid_snapshot *in, BRAID_UNUSED braid_turn *turn)
{
    braid_session_operator *self = (braid_session_operator *)op;
    self->state.watermark = (int64_t)braid_load_word(in);
    self->state.next_serial = braid_load_count(in);
    for (uint64_t left = braid_load_word(in); left; left--)
        BRAID_TRY(restore_session(self, in));
    return braid_load_status(in);
}

bool braid_session_adopt(braid_operator *op, braid_operator *old_op)
{
    braid_session_operator *self = (braid_session_operator *)op, *old = (braid_session_operator *)old_op;
    if (!braid_grouper_adopt(&self->grouper, &old->grouper))
        return false;
    braid_groups_swap(&self->partitions, &old->partitions);
    self->state = old->state;
    old->state = (braid_session_state){0};
    return true;
}

static braid_status inherit_rows(braid_session_operator *self, const braid_groups *before, braid_session_window *home,
                                 const braid_transfer *transfer)
{
    braid_group_list rows = home->groups;
    home->groups = (braid_group_list){0};
    self->state.group_count -= rows.count;
    while (rows.count) {
        braid_group *row = braid_group_list_pop(&rows);
        braid_transfer_row(transfer, braid_group_keys(before, row), self->grouper.keys);
        if (!braid_session_find_group(self, home, self->grouper.keys))
            return BRAID_ERR_NO_MEMORY;
        braid_groups_release(before, row);
    }
    return BRAID_OK;
}

braid_status braid_session_inherit(braid_operator *op, braid_operator *old, const braid_transfer *transfer,
                                   BRAID_UNUSED braid_turn *turn)
{
    braid_session_operator *self = (braid_session_operator *)op;
    if (!braid_session_adopt(op, old))
        return BRAID_ERR_STATE;
    braid_groups before = ((braid_session_operator *)old)->grouper.groups;
    before.states = &self->no_states; // The old rows lie in this one's pool now.
    for (size_t i = 0; i < braid_agenda_count(&self->state.endings); i++) {
        braid_session_window *one = braid_agenda_at(&self->state.endings, i)->item;
        if (one->owner)
            BRAID_TRY(inherit_rows(self, &before, one, transfer));
    }
    return BRAID_OK;
}
