#include "tally.h"

// For fewer rows than this, guessing first costs more than it saves.
enum { FEWEST_GUESSED = 4 };

/// Some accepted rows whose groups are wanted.
typedef struct {
    const uint16_t *positions;
    size_t count;
    char **blocks; ///< For each, its group's states; NULL while that is not known.
} wanted_rows;

/// As braid_groups_hash_keys() does, but a column at a time.
static void hash_keys(const braid_grouper *grouper, wanted_rows rows, uint64_t *hashes)
{
    memset(hashes, 0, rows.count * sizeof *hashes);
    for (size_t key = 0; key < grouper->groups.key_count; key++) {
        const braid_column column = grouper->intake.columns[key];
        const braid_type type = grouper->groups.key_types[key];
        for (size_t i = 0; i < rows.count; i++)
            hashes[i] = braid_key_hash(hashes[i], type, braid_column_get(&column, rows.positions[i]));
    }
}

/// Take for each row the group with its hash, if that is in one of the two likeliest slots.
static void guess(const braid_grouper *grouper, wanted_rows rows, int64_t tag)
{
    uint64_t hashes[BRAID_BATCH_ROWS];
    hash_keys(grouper, rows, hashes);
    const braid_dict dict = grouper->groups.dict;
    const size_t offset = grouper->groups.states_offset;
    for (size_t i = 0; i < rows.count; i++) {
        const uint64_t hash = braid_group_hash(hashes[i], tag);
        const braid_dict_slot slot = dict.slots[(hash + (dict.slots[hash & dict.mask].hash != hash)) & dict.mask];
        rows.blocks[i] = slot.hash == hash && slot.item ? (char *)slot.item + offset : NULL;
    }
}

/// Drop each guess whose keys are not the row's.
static void confirm(const braid_grouper *grouper, wanted_rows rows)
{
    const braid_groups *groups = &grouper->groups;
    for (size_t key = 0; key < groups->key_count; key++) {
        const braid_column column = grouper->intake.columns[key];
        const braid_type type = groups->key_types[key];
        const size_t offset = groups->keys_offset - groups->states_offset + key * sizeof(braid_value);
        for (size_t i = 0; i < rows.count; i++) {
            const braid_value *held = rows.blocks[i] ? (const void *)(rows.blocks[i] + offset) : NULL;
            if (held && BRAID_UNLIKELY(!braid_key_same(type, *held, braid_column_get(&column, rows.positions[i]))))
                rows.blocks[i] = NULL;
        }
    }
}

braid_status braid_tally_find(braid_tally *tally, braid_grouper *grouper, int64_t tag, braid_group_list *added)
{
    braid_groups *groups = &grouper->groups;
    const size_t found = tally->found;
    const wanted_rows rows = {tally->positions + found, tally->count - found, tally->blocks + found};
    const bool guesses = rows.count >= FEWEST_GUESSED && groups->dict.count;
    if (guesses) {
        guess(grouper, rows, tag);
        confirm(grouper, rows);
    }
    for (size_t i = 0; i < rows.count; i++) {
        if (guesses && BRAID_LIKELY(rows.blocks[i]))
            continue;
        bool is_new;
        braid_columns_gather(grouper->intake.columns, groups->key_count, rows.positions[i], grouper->keys);
        braid_group *group = braid_groups_find(groups, tag, grouper->keys, &is_new);
        if (!group)
            return BRAID_ERR_NO_MEMORY;
        if (is_new)
            braid_group_list_append(added, group);
        rows.blocks[i] = braid_group_states(groups, group);
    }
    tally->found = tally->count;
    return BRAID_OK;
}
