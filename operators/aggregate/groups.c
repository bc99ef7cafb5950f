#include "groups.h"

enum { MOST_SPARSE_SLOTS = 8192 };

braid_status braid_groups_init(braid_groups *groups, const braid_site *site, const braid_states *states,
                               const braid_expr *const *keys, size_t key_count, size_t header_size)
{
    const size_t states_offset = braid_round_up(header_size, 16);
    *groups = (braid_groups){.states = states,
                             .key_types = BRAID_ARENA_NEW(site->arena, braid_type, key_count),
                             .key_count = key_count,
                             .states_offset = states_offset,
                             .keys_offset = states_offset + states->size,
                             .dict.memory = site->memory};
    if (!groups->key_types)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < key_count; i++)
        groups->key_types[i] = keys[i]->type;
    return BRAID_OK;
}

static size_t record_size(const braid_groups *groups, const braid_value *keys)
{
    return groups->keys_offset + braid_row_size(keys, groups->key_count);
}

braid_group *braid_groups_search(const braid_groups *groups, int64_t tag, uint64_t key_hash, const braid_value *keys)
{
    const uint64_t hash = braid_group_hash(key_hash, tag);
    BRAID_DICT_EACH_MATCH(slot, &groups->dict, hash) {
        const braid_value *held = braid_group_keys(groups, slot->item);
        size_t same = 0;
        while (same < groups->key_count && braid_key_same(groups->key_types[same], held[same], keys[same]))
            same++;
        if (same == groups->key_count)
            return slot->item;
    }
    return NULL;
}

/// Keep a small dict at most an eighth full: probing past a slot costs more than the room does.
static bool thin_out(braid_dict *dict)
{
    const size_t capacity = dict->mask + 1;
    if (!dict->slots || 8 * dict->count < capacity || capacity >= MOST_SPARSE_SLOTS)
        return true;
    braid_dict larger = {dict->memory, BRAID_NEW(dict->memory, braid_dict_slot, 2 * capacity), 2 * capacity - 1, 0};
    if (!larger.slots)
        return false;
    BRAID_DICT_EACH(slot, dict)
        (void)braid_dict_add(&larger, slot->hash, slot->item); // It has room.
    braid_dict_fini(dict);
    *dict = larger;
    return true;
}

braid_status braid_groups_list(braid_groups *groups, braid_group *group)
{
    const uint64_t hash = braid_group_hash(group->key_hash, group->tag);
    return thin_out(&groups->dict) && braid_dict_add(&groups->dict, hash, group) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

braid_group *braid_groups_make(braid_groups *groups, int64_t tag, uint64_t key_hash, const braid_value *keys)
{
    braid_group *group = braid_pool_take(groups->states->pool, record_size(groups, keys));
    if (!group)
        return NULL;
    memset(group, 0, groups->keys_offset);
    group->tag = tag;
    group->key_hash = key_hash;
    braid_row_copy(braid_group_keys(groups, group), keys, groups->key_count);
    return group;
}

braid_group *braid_groups_find(braid_groups *groups, int64_t tag, const braid_value *keys, bool *added)
{
    const uint64_t key_hash = braid_groups_hash_keys(groups, keys);
    braid_group *group = braid_groups_search(groups, tag, key_hash, keys);
    *added = !group;
    if (group)
        return group;
    group = braid_groups_make(groups, tag, key_hash, keys);
    return group && braid_groups_list(groups, group) == BRAID_OK ? group : NULL;
}

void braid_groups_release(const braid_groups *groups, braid_group *group)
{
    braid_states_clear(groups->states, braid_group_states(groups, group));
    braid_pool_give(groups->states->pool, group, record_size(groups, braid_group_keys(groups, group)));
}

braid_status braid_groups_absorb(braid_groups *groups, braid_group *survivor, braid_group *group)
{
    const char *taken = braid_group_states(groups, group);
    BRAID_TRY(braid_states_merge(groups->states, braid_group_states(groups, survivor), taken));
    braid_groups_release(groups, group);
    return BRAID_OK;
}

void braid_groups_swap(braid_groups *a, braid_groups *b)
{
    const braid_dict dict = a->dict;
    a->dict = b->dict;
    b->dict = dict;
}

void braid_groups_save(const braid_groups *groups, braid_group *group, braid_buffer *out)
{
    const uint64_t tag = (uint64_t)group->tag;
    braid_save_record(out, &tag, 1, groups->key_types, braid_group_keys(groups, group), groups->key_count);
    braid_states_save(groups->states, braid_group_states(groups, group), out);
}

braid_status braid_groups_restore(braid_groups *groups, braid_snapshot *in, braid_value *keys, braid_group **out)
{
    const int64_t tag = (int64_t)braid_load_word(in);
    braid_load_row(in, groups->key_types, keys, groups->key_count);
    *out = braid_groups_make(groups, tag, braid_groups_hash_keys(groups, keys), keys);
    if (!*out)
        return BRAID_ERR_NO_MEMORY;
    return braid_states_restore(groups->states, braid_group_states(groups, *out), in);
}

void braid_groups_save_chain(const braid_groups *groups, braid_group *first, braid_buffer *out)
{
    size_t count = 0;
    const size_t start = braid_section_begin(out);
    for (braid_group *group = first; group; group = group->next, count++)
        braid_groups_save(groups, group, out);
    braid_section_end_counted(out, start, count);
}

braid_status braid_groups_restore_chain(braid_groups *groups, braid_snapshot *in, braid_value *keys,
                                        braid_group_list *list)
{
    for (uint64_t left = braid_load_word(in); left; left--) {
        braid_group *group;
        BRAID_TRY(braid_groups_restore(groups, in, keys, &group));
        braid_group_list_append(list, group);
    }
    return braid_load_status(in);
}
