/// Rows that can be found by their leading values, and walked in the order in which they were added.
#pragma once

#include "base/base.h"

/// Members with the same key are twins. The oldest's `previous_twin` is the newest.
typedef struct braid_member {
    struct braid_member *next, *previous;
    struct braid_member *next_twin, *previous_twin;
    uint64_t hash;
    uint64_t turn; ///< Rises along the roster.
    braid_value *values;
    alignas(16) char extra[]; ///< The owner's. It starts as zeros.
} braid_member;

/// Part of the plan: it stays behind when the members move to another roster.
typedef struct {
    const braid_type *types;
    size_t key_count, width;
    size_t extra_bytes; ///< A multiple of 8.
} braid_roster_layout;

typedef struct {
    braid_roster_layout layout;
    braid_pool pool; ///< Holds the members. The owner may keep more of its state in it.
    braid_dict oldest_twins;
    braid_member *first, *last;
    size_t count;
    uint64_t turns;
} braid_roster;

void braid_roster_init(braid_roster *roster, braid_memory *memory, braid_roster_layout layout);
void braid_roster_fini(braid_roster *roster);

/// Take all that `old` holds into a new roster. False, with nothing moved, if the two have different accounts.
bool braid_roster_adopt(braid_roster *roster, braid_roster *old);

static inline braid_member *braid_roster_find_hashed(const braid_roster *roster, const braid_value *key, uint64_t hash)
{
    BRAID_DICT_EACH_MATCH(slot, &roster->oldest_twins, hash) {
        braid_member *member = slot->item;
        if (braid_row_same(roster->layout.types, member->values, key, roster->layout.key_count))
            return member;
    }
    return NULL;
}

/// The oldest member with this key, in which NULL is the same as NULL; or NULL.
static inline braid_member *braid_roster_find(const braid_roster *roster, const braid_value *key)
{
    return braid_roster_find_hashed(roster, key, braid_row_hash(roster->layout.types, key, roster->layout.key_count));
}

/// Add a copy of a row as the last member. NULL if memory ran out.
braid_member *braid_roster_add(braid_roster *roster, const braid_value *values);

void braid_roster_remove(braid_roster *roster, braid_member *member);

/// Make a member that has no twin the last.
void braid_roster_move_last(braid_roster *roster, braid_member *member);
