/// A table of groups, found by their keys and by a tag that says which window they are in.
#pragma once

#include "key.h"
#include "states.h"

/// The start of a group's record. The rest of its owner's header follows, then its states, then its keys and their
/// bytes. A record never moves.
typedef struct braid_group {
    int64_t tag;
    uint64_t key_hash;
    struct braid_group *next; ///< For the one list that it is on.
} braid_group;

typedef struct {
    const braid_states *states;
    braid_type *key_types;
    size_t key_count;
    size_t states_offset, keys_offset;
    braid_dict dict; ///< The groups that are listed. Records come from the pool of `states`, and go with it.
} braid_groups;

/// `header_size` is that of a struct whose first member is a braid_group.
braid_status braid_groups_init(braid_groups *groups, const braid_site *site, const braid_states *states,
                               const braid_expr *const *keys, size_t key_count, size_t header_size);

static inline char *braid_group_states(const braid_groups *groups, braid_group *group)
{
    return (char *)group + groups->states_offset;
}

static inline braid_value *braid_group_keys(const braid_groups *groups, braid_group *group)
{
    return (braid_value *)(void *)((char *)group + groups->keys_offset);
}

/// No two tags give the same hash for one key, so a search need not compare tags.
static inline uint64_t braid_group_hash(uint64_t key_hash, int64_t tag)
{
    const uint64_t spread = (uint64_t)tag * 0x9E3779B97F4A7C15ULL;
    return key_hash + (spread ^ (spread >> 32));
}

static inline uint64_t braid_groups_hash_keys(const braid_groups *groups, const braid_value *keys)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < groups->key_count; i++)
        hash = braid_key_hash(hash, groups->key_types[i], keys[i]);
    return hash;
}

/// The listed group, or NULL.
braid_group *braid_groups_search(const braid_groups *groups, int64_t tag, uint64_t key_hash, const braid_value *keys);

/// A new group with empty states and a zero header, not yet listed. NULL if memory ran out.
braid_group *braid_groups_make(braid_groups *groups, int64_t tag, uint64_t key_hash, const braid_value *keys);

/// The listed group, which is added if need be; `*added` says whether. NULL if memory ran out.
braid_group *braid_groups_find(braid_groups *groups, int64_t tag, const braid_value *keys, bool *added);

braid_status braid_groups_list(braid_groups *groups, braid_group *group);

static inline void braid_groups_unlist(braid_groups *groups, braid_group *group)
{
    braid_dict_remove(&groups->dict, braid_group_hash(group->key_hash, group->tag), group);
}

/// Free a group that is not listed.
void braid_groups_release(const braid_groups *groups, braid_group *group);

/// Merge a group that is not listed into `survivor`, and free it.
braid_status braid_groups_absorb(braid_groups *groups, braid_group *survivor, braid_group *group);

/// Write a group's tag, keys and states, or make an unlisted group from them. `keys` has room for a group's keys.
void braid_groups_save(const braid_groups *groups, braid_group *group, braid_buffer *out);
braid_status braid_groups_restore(braid_groups *groups, braid_snapshot *in, braid_value *keys, braid_group **out);

/// Exchange the contents of two tables of one layout.
void braid_groups_swap(braid_groups *a, braid_groups *b);

/// Groups in the order in which they were appended. Zero is an empty list.
typedef struct {
    braid_group *first, *last;
    size_t count;
} braid_group_list;

static inline void braid_group_list_join(braid_group_list *list, braid_group_list more)
{
    if (!more.count)
        return;
    *(list->count ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
    list->count += more.count;
}

static inline void braid_group_list_append(braid_group_list *list, braid_group *group)
{
    group->next = NULL;
    braid_group_list_join(list, (braid_group_list){group, group, 1});
}

/// Remove the first group. NULL if there is none.
static inline braid_group *braid_group_list_pop(braid_group_list *list)
{
    braid_group *group = list->first;
    if (group) {
        list->first = group->next;
        list->count--;
    }
    return group;
}

/// Write the groups from `first` on, or append to `list` unlisted groups made from what was written.
void braid_groups_save_chain(const braid_groups *groups, braid_group *first, braid_buffer *out);
braid_status braid_groups_restore_chain(braid_groups *groups, braid_snapshot *in, braid_value *keys,
                                        braid_group_list *list);
