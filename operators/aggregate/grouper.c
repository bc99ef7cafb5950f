#include "grouper.h"

static uint64_t hash_optional(uint64_t hash, const braid_expr *expr)
{
    return expr ? braid_expr_hash(hash, expr) : braid_hash_word(hash, 0);
}

static uint64_t hash_keys(uint64_t hash, const braid_expr *const *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = braid_expr_hash(hash, keys[i]);
    return braid_hash_word(hash, count);
}

static uint64_t fingerprint(uint64_t lineage, const braid_grouper_spec *spec)
{
    const braid_grouping *grouping = spec->grouping;
    uint64_t hash = braid_hash_bytes(lineage, spec->class->name, strlen(spec->class->name));
    hash = hash_keys(hash, spec->leading_keys, spec->leading_count);
    hash = hash_keys(hash, grouping->keys, grouping->key_count);
    for (size_t i = 0; i < grouping->call_count; i++)
        hash =
            hash_optional(braid_hash_word(hash, grouping->calls[i].function->fingerprint), grouping->calls[i].filter);
    return hash_optional(hash, grouping->time);
}

static braid_status init(braid_grouper *grouper, const braid_site *site, const braid_grouper_spec *spec)
{
    const braid_grouping *grouping = spec->grouping;
    grouper->pool.arena.memory = site->memory;
    grouper->window_width = spec->shows_window ? BRAID_WINDOW_COLUMNS : 0;
    grouper->keys = BRAID_ARENA_NEW(site->arena, braid_value, spec->leading_count + grouping->key_count);
    if (!grouper->keys)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_states_init(&grouper->states, site->arena, grouping, &grouper->pool));
    BRAID_TRY(braid_intake_init(&grouper->intake, site->arena, spec->leading_keys, spec->leading_count, grouping,
                                &grouper->states));
    BRAID_TRY(braid_groups_init(&grouper->groups, site, &grouper->states, grouping->keys, grouping->key_count,
                                spec->header_size));
    grouper->op = (braid_operator){.class = spec->class,
                                   .width = grouping->key_count + grouper->window_width + grouping->call_count,
                                   .fingerprint = fingerprint(site->lineage, spec),
                                   .reads_time = true,
                                   .holds_results = true,
                                   .reads_clock = grouper->intake.traits & BRAID_EXPR_READS_CLOCK};
    return braid_outbox_init(&grouper->outbox, site->arena, grouper->op.width);
}

void *braid_grouper_new(const braid_site *site, const braid_grouper_spec *spec)
{
    braid_grouper *grouper = braid_arena_zeroed(site->arena, spec->operator_size);
    return grouper && init(grouper, site, spec) == BRAID_OK ? grouper : NULL;
}

void braid_grouper_fini(braid_grouper *grouper)
{
    braid_dict_fini(&grouper->groups.dict);
    braid_pool_fini(&grouper->pool);
}

bool braid_grouper_adopt(braid_grouper *grouper, braid_grouper *old)
{
    if (grouper->pool.arena.memory != old->pool.arena.memory)
        return false;
    const braid_pool empty = grouper->pool;
    grouper->pool = old->pool;
    old->pool = empty;
    braid_groups_swap(&grouper->groups, &old->groups);
    return true;
}

bool braid_grouper_compose(braid_grouper *grouper, const braid_value *keys, char *block, braid_step *step)
{
    if (!grouper->outbox.count)
        grouper->outbox_mark = braid_arena_here(&step->turn->scratch);
    braid_value *row = braid_outbox_row(&grouper->outbox);
    const size_t key_count = grouper->groups.key_count;
    for (size_t i = 0; i < key_count; i++)
        row[i] = keys[i];
    braid_eval eval = braid_step_eval(step, NULL);
    return braid_states_results(&grouper->states, block, &eval, row + key_count + grouper->window_width);
}

braid_status braid_grouper_commit(braid_grouper *grouper, braid_stamp stamp, braid_step *step)
{
    braid_arena *scratch = &step->turn->scratch;
    braid_value *row = braid_outbox_row(&grouper->outbox);
    for (size_t i = 0; i < grouper->op.width; i++)
        BRAID_TRY(braid_value_detach(&row[i], scratch));
    BRAID_TRY(braid_outbox_commit(&grouper->outbox, stamp, step));
    if (!grouper->outbox.count)
        braid_arena_rewind(scratch, grouper->outbox_mark);
    return BRAID_OK;
}

braid_status braid_grouper_answer(braid_grouper *grouper, const braid_value *keys, char *block,
                                  const braid_window *window, braid_step *step)
{
    const braid_stamp stamp = {step->turn->sequence, window ? window->end_us - 1 : BRAID_NO_TIME, 0};
    if (!braid_grouper_compose(grouper, keys, block, step)) {
        if (!grouper->outbox.count)
            braid_arena_rewind(&step->turn->scratch, grouper->outbox_mark);
        return braid_step_reject_failed(step, &stamp);
    }
    if (window && grouper->window_width)
        braid_window_write(*window, braid_outbox_row(&grouper->outbox) + grouper->groups.key_count);
    return braid_grouper_commit(grouper, stamp, step);
}

braid_status braid_grouper_close(braid_grouper *grouper, braid_group *group, const braid_window *window,
                                 braid_step *step)
{
    braid_groups *groups = &grouper->groups;
    const braid_value *keys = braid_group_keys(groups, group);
    BRAID_TRY(braid_grouper_answer(grouper, keys, braid_group_states(groups, group), window, step));
    braid_groups_release(groups, group);
    return BRAID_OK;
}

braid_status braid_grouper_flush(braid_grouper *grouper, braid_step *step)
{
    if (!grouper->outbox.count)
        return BRAID_OK;
    BRAID_TRY(braid_outbox_flush(&grouper->outbox, step));
    braid_arena_rewind(&step->turn->scratch, grouper->outbox_mark);
    return BRAID_OK;
}
