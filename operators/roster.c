#include "roster.h"

void braid_roster_init(braid_roster *roster, braid_memory *memory, braid_roster_layout layout)
{
    *roster = (braid_roster){.layout = layout, .pool.arena.memory = memory, .oldest_twins.memory = memory};
}

void braid_roster_fini(braid_roster *roster)
{
    braid_dict_fini(&roster->oldest_twins);
    braid_pool_fini(&roster->pool);
}

bool braid_roster_adopt(braid_roster *roster, braid_roster *old)
{
    braid_memory *memory = roster->pool.arena.memory;
    if (old->pool.arena.memory != memory)
        return false;
    const braid_roster_layout layout = roster->layout;
    *roster = *old;
    roster->layout = layout;
    braid_roster_init(old, memory, old->layout);
    return true;
}

static size_t member_bytes(const braid_roster *roster, const braid_value *values)
{
    return sizeof(braid_member) + roster->layout.extra_bytes + braid_row_size(values, roster->layout.width);
}

static void link_last(braid_roster *roster, braid_member *member)
{
    member->turn = roster->turns++;
    member->next = NULL;
    member->previous = roster->last;
    *(roster->last ? &roster->last->next : &roster->first) = member;
    roster->last = member;
    roster->count++;
}

static void unlink_member(braid_roster *roster, const braid_member *member)
{
    *(member->previous ? &member->previous->next : &roster->first) = member->next;
    *(member->next ? &member->next->previous : &roster->last) = member->previous;
    roster->count--;
}

static bool join_twins(braid_roster *roster, braid_member *member)
{
    braid_member *oldest = braid_roster_find_hashed(roster, member->values, member->hash);
    if (!oldest) {
        member->previous_twin = member;
        return braid_dict_add(&roster->oldest_twins, member->hash, member);
    }
    member->previous_twin = oldest->previous_twin;
    oldest->previous_twin->next_twin = member;
    oldest->previous_twin = member;
    return true;
}

static void leave_twins(braid_roster *roster, const braid_member *member)
{
    braid_member *next = member->next_twin, *previous = member->previous_twin;
    if (previous == member) {
        braid_dict_remove(&roster->oldest_twins, member->hash, member);
        return;
    }
    (next ? next : braid_roster_find_hashed(roster, member->values, member->hash))->previous_twin = previous;
    if (previous->next_twin) {
        previous->next_twin = next;
        return;
    }
    BRAID_DICT_EACH_MATCH(slot, &roster->oldest_twins, member->hash)
        if (slot->item == member)
            slot->item = next;
}

braid_member *braid_roster_add(braid_roster *roster, const braid_value *values)
{
    const braid_roster_layout *layout = &roster->layout;
    braid_member *member = braid_pool_take(&roster->pool, member_bytes(roster, values));
    if (!member)
        return NULL;
    memset(member, 0, sizeof *member + layout->extra_bytes);
    member->hash = braid_row_hash(layout->types, values, layout->key_count);
    member->values = (braid_value *)(void *)(member->extra + layout->extra_bytes);
    braid_row_copy(member->values, values, layout->width);
    if (!join_twins(roster, member))
        return NULL;
    link_last(roster, member);
    return member;
}

void braid_roster_remove(braid_roster *roster, braid_member *member)
{
    leave_twins(roster, member);
    unlink_member(roster, member);
    braid_pool_give(&roster->pool, member, member_bytes(roster, member->values));
}

void braid_roster_move_last(braid_roster *roster, braid_member *member)
{
    unlink_member(roster, member);
    link_last(roster, member);
}
