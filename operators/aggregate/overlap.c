#include "overlap.h"

// Invariant: tags rise from the top of `front` to its bottom, which has `bottom_tag`, and fall from the top of `back`.
// None in `back` is less than `bottom_tag`. Between windows `front` is not empty.
typedef struct {
    braid_group group;
    braid_group *front, *back;
    int64_t bottom_tag;
} pane_run;

braid_status braid_overlap_init(braid_overlap *overlap, const braid_site *site, braid_grouper *grouper,
                                const braid_grouping *grouping)
{
    const braid_states *all = &grouper->states;
    *overlap =
        (braid_overlap){.grouper = grouper,
                        .stacked = {BRAID_ARENA_NEW(site->arena, braid_state_slot, all->count), .pool = all->pool},
                        .gathered = {BRAID_ARENA_NEW(site->arena, braid_state_slot, all->count), .pool = all->pool},
                        .answer = braid_arena_zeroed(site->arena, all->size)};
    if (!overlap->stacked.slots || !overlap->gathered.slots || !overlap->answer)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < all->count; i++) {
        braid_states *part = all->slots[i].function->holistic ? &overlap->gathered : &overlap->stacked;
        part->slots[part->count++] = all->slots[i];
    }
    return braid_groups_init(&overlap->runs, site, all, grouping->keys, grouping->key_count, sizeof(pane_run));
}

void braid_overlap_fini(braid_overlap *overlap)
{
    braid_dict_fini(&overlap->runs.dict);
}

static char *states_of(const braid_overlap *overlap, braid_group *pane)
{
    return braid_group_states(&overlap->grouper->groups, pane);
}

static char *back_total(const braid_overlap *overlap, pane_run *run)
{
    return braid_group_states(&overlap->runs, &run->group);
}

// ---- Adding ---------------------------------------------------------------------------------------------------------

/// Put a pane into a stack at `link`, or into the pane there if the two leave together.
static braid_status insert(braid_overlap *overlap, braid_group **link, braid_group *pane)
{
    if (*link && (*link)->tag == pane->tag)
        return braid_groups_absorb(&overlap->grouper->groups, *link, pane);
    pane->next = *link;
    *link = pane;
    overlap->pane_count++;
    return BRAID_OK;
}

/// Only a pane of late rows goes anywhere but on top.
static braid_status add_to_back(braid_overlap *overlap, pane_run *run, braid_group *pane)
{
    BRAID_TRY(braid_states_merge(&overlap->stacked, back_total(overlap, run), states_of(overlap, pane)));
    braid_group **link = &run->back;
    while (*link && (*link)->tag > pane->tag)
        link = &(*link)->next;
    return insert(overlap, link, pane);
}

/// For a pane of late rows that belongs above the bottom.
static braid_status add_to_front(braid_overlap *overlap, pane_run *run, braid_group *pane)
{
    braid_group **link = &run->front;
    for (; (*link)->tag < pane->tag; link = &(*link)->next)
        BRAID_TRY(braid_states_merge(&overlap->stacked, states_of(overlap, *link), states_of(overlap, pane)));
    if ((*link)->tag != pane->tag)
        BRAID_TRY(braid_states_merge(&overlap->stacked, states_of(overlap, pane), states_of(overlap, *link)));
    return insert(overlap, link, pane);
}

braid_status braid_overlap_add(braid_overlap *overlap, braid_group *pane)
{
    bool added;
    const braid_value *keys = braid_group_keys(&overlap->grouper->groups, pane);
    pane_run *run = (pane_run *)braid_groups_find(&overlap->runs, 0, keys, &added);
    if (!run)
        return BRAID_ERR_NO_MEMORY;
    if (added)
        braid_group_list_append(&overlap->active, &run->group);
    return run->front && pane->tag < run->bottom_tag ? add_to_front(overlap, run, pane)
                                                     : add_to_back(overlap, run, pane);
}

// ---- Answering ------------------------------------------------------------------------------------------------------

static braid_status turn_over(braid_overlap *overlap, pane_run *run)
{
    run->bottom_tag = run->back->tag;
    braid_states_clear(&overlap->stacked, back_total(overlap, run));
    while (run->back) {
        braid_group *pane = run->back;
        if (run->front)
            BRAID_TRY(braid_states_merge(&overlap->stacked, states_of(overlap, pane), states_of(overlap, run->front)));
        run->back = pane->next;
        pane->next = run->front;
        run->front = pane;
    }
    return BRAID_OK;
}

static braid_status drop_through(braid_overlap *overlap, pane_run *run, int64_t number)
{
    for (;;) {
        if (!run->front && run->back)
            BRAID_TRY(turn_over(overlap, run));
        braid_group *oldest = run->front;
        if (!oldest || oldest->tag > number)
            return BRAID_OK;
        run->front = oldest->next;
        braid_groups_release(&overlap->grouper->groups, oldest);
        overlap->pane_count--;
    }
}

static braid_status gather(braid_overlap *overlap, braid_group *stack)
{
    for (braid_group *pane = stack; pane && overlap->gathered.count; pane = pane->next)
        BRAID_TRY(braid_states_merge(&overlap->gathered, overlap->answer, states_of(overlap, pane)));
    return BRAID_OK;
}

static braid_status answer_run(braid_overlap *overlap, pane_run *run, braid_window window, braid_step *step)
{
    if (run->front)
        BRAID_TRY(braid_states_merge(&overlap->stacked, overlap->answer, states_of(overlap, run->front)));
    BRAID_TRY(braid_states_merge(&overlap->stacked, overlap->answer, back_total(overlap, run)));
    BRAID_TRY(gather(overlap, run->front));
    BRAID_TRY(gather(overlap, run->back));
    const braid_value *keys = braid_group_keys(&overlap->runs, &run->group);
    BRAID_TRY(braid_grouper_answer(overlap->grouper, keys, overlap->answer, &window, step));
    braid_states_clear(&overlap->grouper->states, overlap->answer);
    return BRAID_OK;
}

braid_status braid_overlap_answer(braid_overlap *overlap, int64_t number, braid_window window, braid_step *step)
{
    for (size_t left = overlap->active.count; left; left--) {
        pane_run *run = (pane_run *)braid_group_list_pop(&overlap->active);
        BRAID_TRY(answer_run(overlap, run, window, step));
        BRAID_TRY(drop_through(overlap, run, number));
        if (run->front) {
            braid_group_list_append(&overlap->active, &run->group);
        } else {
            braid_groups_unlist(&overlap->runs, &run->group);
            braid_groups_release(&overlap->runs, &run->group);
        }
    }
    return BRAID_OK;
}

int64_t braid_overlap_reach(const braid_overlap *overlap)
{
    int64_t reach = INT64_MIN;
    for (const braid_group *group = overlap->active.first; group; group = group->next) {
        const pane_run *run = (const pane_run *)group;
        const int64_t newest = run->back ? run->back->tag : run->bottom_tag;
        reach = BRAID_MAX(reach, newest);
    }
    return reach;
}

// ---- State ----------------------------------------------------------------------------------------------------------

// Bring the panes of the next few runs into the cache, and return the run after those.
static const braid_group *scout_runs(const braid_group *group)
{
    const void *stacks[2 * BRAID_LOOK_AHEAD];
    size_t count = 0;
    for (; group && count < BRAID_COUNT(stacks); group = group->next) {
        stacks[count++] = ((const pane_run *)group)->front;
        stacks[count++] = ((const pane_run *)group)->back;
    }
    braid_scout_lists(stacks, count, offsetof(braid_group, next));
    return group;
}

// The stacks are saved as they stand, so that sums are merged in the same order afterwards.
void braid_overlap_save(const braid_overlap *overlap, braid_buffer *out)
{
    braid_groups_save_chain(&overlap->runs, overlap->active.first, out);
    const braid_group *unscouted = overlap->active.first;
    for (braid_group *group = overlap->active.first; group; group = group->next) {
        if (group == unscouted)
            unscouted = scout_runs(group);
        braid_groups_save_chain(&overlap->grouper->groups, ((pane_run *)group)->front, out);
        braid_groups_save_chain(&overlap->grouper->groups, ((pane_run *)group)->back, out);
    }
}

static braid_status restore_stack(braid_overlap *overlap, const braid_placer *placer, braid_snapshot *in,
                                  braid_group_list *stack)
{
    BRAID_TRY(braid_groups_restore_chain(&overlap->grouper->groups, in, overlap->grouper->keys, stack));
    for (const braid_group *pane = stack->first; pane; pane = pane->next)
        if (!braid_placer_is_range(placer, placer->open, pane->tag))
            return BRAID_ERR_DATA;
    overlap->pane_count += stack->count;
    return BRAID_OK;
}

braid_status braid_overlap_restore(braid_overlap *overlap, const braid_placer *placer, braid_snapshot *in)
{
    BRAID_TRY(braid_groups_restore_chain(&overlap->runs, in, overlap->grouper->keys, &overlap->active));
    for (braid_group *group = overlap->active.first; group; group = group->next) {
        braid_group_list front = {0}, back = {0};
        BRAID_TRY(restore_stack(overlap, placer, in, &front));
        BRAID_TRY(restore_stack(overlap, placer, in, &back));
        if (!front.count)
            return BRAID_ERR_DATA;
        *(pane_run *)group = (pane_run){*group, front.first, back.first, front.last->tag};
        BRAID_TRY(braid_groups_list(&overlap->runs, group));
    }
    return BRAID_OK;
}

void braid_overlap_adopt(braid_overlap *overlap, braid_overlap *old)
{
    braid_groups_swap(&overlap->runs, &old->runs);
    overlap->active = old->active;
    overlap->pane_count = old->pane_count;
}
