// The store's indexes: buckets, the groups and shelves that hold them, and sorting a group again for a new edition.
#include "groups.h"

// ---- Buckets

static size_t bucket_size(size_t lane_count, size_t capacity)
{
    return sizeof(braid_bucket) + capacity * (sizeof(braid_stored *) + (1 + lane_count) * sizeof(int64_t));
}

static inline braid_status retire_bucket(braid_join_store *store, braid_bucket *bucket)
{
    return braid_join_store_retire(store, bucket, bucket_size(bucket->lane_count, bucket->capacity));
}

static inline void append(braid_bucket *bucket, const braid_join_side *side, braid_stored *row)
{
    int64_t *cell = braid_bucket_cells(bucket) + bucket->end;
    bucket->in_time_order &= bucket->end == bucket->begin || cell[-1] <= row->time_us;
    bucket->rows[bucket->end++] = row;
    *cell = row->time_us;
    for (size_t lane = 0; lane < side->lanes.count; lane++)
        cell[(lane + 1) * bucket->capacity] = row->values[side->lanes.items[lane]].integer;
}

static inline braid_bucket *new_bucket(braid_join_store *store, size_t lane_count, size_t capacity)
{
    braid_bucket *bucket =
        capacity > UINT32_MAX ? NULL : braid_pool_take(&store->pool, bucket_size(lane_count, capacity));
    if (bucket)
        *bucket =
            (braid_bucket){.capacity = (uint32_t)capacity, .in_time_order = true, .lane_count = (uint8_t)lane_count};
    return bucket;
}

// Move a bucket's candidates to the front of a new one, with as much room again.
static BRAID_NOINLINE braid_status renew(braid_join_store *store, braid_bucket **place)
{
    braid_bucket *old = *place;
    const size_t count = old->end - old->begin;
    braid_bucket *bucket = new_bucket(store, old->lane_count, 2 * count + 2);
    if (!bucket)
        return BRAID_ERR_NO_MEMORY;
    int64_t *cells = braid_bucket_cells(bucket);
    memcpy(bucket->rows, old->rows + old->begin, count * sizeof *old->rows);
    for (size_t lane = 0; lane <= bucket->lane_count; lane++)
        memcpy(cells + lane * bucket->capacity, braid_bucket_cells(old) + lane * old->capacity + old->begin,
               count * sizeof *cells);
    for (size_t i = 1; i < count && !old->in_time_order; i++)
        bucket->in_time_order &= cells[i - 1] <= cells[i];
    bucket->end = (uint32_t)count;
    *place = bucket;
    return retire_bucket(store, old);
}

// Rows leave in about the order in which they came, so the few before this one move up.
static BRAID_NOINLINE braid_status remove_from_middle(braid_join_store *store, braid_bucket **place,
                                                      const braid_stored *row)
{
    if (store->shared)
        BRAID_TRY(renew(store, place));
    braid_bucket *bucket = *place;
    size_t before = 0;
    while (bucket->rows[bucket->begin + before] != row)
        before++;
    memmove(bucket->rows + bucket->begin + 1, bucket->rows + bucket->begin, before * sizeof *bucket->rows);
    for (size_t lane = 0; lane <= bucket->lane_count; lane++) {
        int64_t *cells = braid_bucket_cells(bucket) + lane * bucket->capacity + bucket->begin;
        memmove(cells + 1, cells, before * sizeof *cells);
    }
    bucket->begin++;
    return BRAID_OK;
}

// ---- Groups

static size_t buckets_size(const braid_join_index *index)
{
    return braid_round_up((size_t)__builtin_popcount(index->inputs) * sizeof(braid_bucket *), 16);
}

static inline braid_join_group *new_group(braid_join_store *store, const braid_join_index *index, size_t key_bytes)
{
    const size_t size = buckets_size(index) + sizeof(braid_join_group) + key_bytes;
    char *bytes = braid_pool_take(&store->pool, size);
    if (!bytes)
        return NULL;
    braid_join_group *group = (void *)(bytes + buckets_size(index));
    *group = (braid_join_group){.size = (uint32_t)size, .edition = store->edition};
    return group;
}

// Only the holder reads groups, so they need not wait.
static inline void free_group(braid_join_store *store, const braid_join_index *index, braid_join_group *group)
{
    braid_pool_give(&store->pool, (char *)group - buckets_size(index), group->size);
}

static inline braid_join_group *find_or_add_group(braid_join_store *store, const braid_join_plan *plan,
                                                  const braid_join_side *side, size_t at, const braid_value *values)
{
    const braid_join_index *index = &plan->indexes.items[at];
    braid_value key[BRAID_MAX_JOIN_KEYS];
    size_t width = 0;
    BRAID_EACH_BIT(k, index->keys)
        key[width++] = values[side->key_at[k]];
    const uint64_t hash = braid_row_hash(index->types, key, width);
    braid_join_group *group = braid_join_store_find(store, plan, at, hash, key);
    if (group)
        return group;
    group = new_group(store, index, braid_row_size(key, width));
    if (!group)
        return NULL;
    group->hash = hash;
    braid_row_copy(group->key, key, width);
    return braid_dict_add(&store->indexes[at], hash, group) ? group : NULL;
}

static inline braid_status add_to_group(braid_join_store *store, const braid_join_side *side, braid_join_group *group,
                                        size_t slot, braid_stored *row)
{
    braid_bucket **place = braid_join_group_bucket(group, slot);
    if (!(group->present & 1U << row->input)) {
        *place = new_bucket(store, side->lanes.count, 1);
        if (!*place)
            return BRAID_ERR_NO_MEMORY;
        group->present |= 1U << row->input;
    } else if ((*place)->end == (*place)->capacity) {
        BRAID_TRY(renew(store, place));
    }
    append(*place, side, row);
    return BRAID_OK;
}

// NULL if memory ran out.
static BRAID_NOINLINE braid_join_group *shelf_of(braid_join_store *store, const braid_join_index *index,
                                                 braid_join_group *group)
{
    if (group->twin)
        return group->twin;
    group->twin = new_group(store, index, 0);
    if (group->twin)
        *group->twin = (braid_join_group){.size = group->twin->size, .twin = group, .edition = BRAID_SHELF};
    return group->twin;
}

static BRAID_NOINLINE braid_join_group *drop_shelf(braid_join_store *store, const braid_join_index *index,
                                                   braid_join_group *shelf)
{
    braid_join_group *owner = shelf->twin;
    owner->twin = NULL;
    free_group(store, index, shelf);
    return owner;
}

BRAID_FLATTEN braid_status braid_join_groups_find(braid_join_store *store, const braid_join_plan *plan,
                                                  braid_stored *row, const braid_value *values, const braid_eval *eval)
{
    const braid_join_side *side = &plan->sides[row->input];
    braid_join_group **groups = braid_stored_groups(row, side);
    for (size_t i = 0; i < side->homes.count; i++) {
        const size_t index = side->homes.items[i].index;
        groups[i] = find_or_add_group(store, plan, side, index, values);
        if (groups[i] && BRAID_UNLIKELY(groups[i]->edition != store->edition))
            BRAID_TRY(braid_join_store_revise_group(store, plan, index, groups[i], eval));
        if (groups[i] && BRAID_UNLIKELY(row->listing == BRAID_SHELVED))
            groups[i] = shelf_of(store, &plan->indexes.items[index], groups[i]);
        if (!groups[i])
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

braid_status braid_join_groups_add(braid_join_store *store, const braid_join_side *side, braid_stored *row)
{
    for (size_t i = 0; i < side->homes.count; i++)
        BRAID_TRY(add_to_group(store, side, braid_stored_groups(row, side)[i], side->homes.items[i].slot, row));
    return BRAID_OK;
}

braid_status braid_join_groups_remove(braid_join_store *store, const braid_join_plan *plan, braid_stored *row)
{
    const braid_join_side *side = &plan->sides[row->input];
    for (size_t i = 0; i < side->homes.count; i++) {
        const braid_join_home home = side->homes.items[i];
        braid_join_group *group = braid_stored_groups(row, side)[i];
        braid_bucket **place = braid_join_group_bucket(group, home.slot), *bucket = *place;
        if (bucket->rows[bucket->begin] != row) {
            BRAID_TRY(remove_from_middle(store, place, row));
        } else if (++bucket->begin == bucket->end) {
            group->present &= ~(1U << row->input);
            BRAID_TRY(retire_bucket(store, bucket));
        }
        if (!group->present && group->edition == BRAID_SHELF)
            group = drop_shelf(store, &plan->indexes.items[home.index], group);
        if (!group->present && !group->twin) {
            braid_dict_remove(&store->indexes[home.index], group->hash, group);
            free_group(store, &plan->indexes.items[home.index], group);
        }
    }
    return BRAID_OK;
}

// ---- Editions

// One input's part of a group that is being sorted.
typedef struct {
    const braid_join_side *side;
    const braid_join_index *index;
    braid_join_group *group;
    size_t home; // Which of the input's homes the index is.
} revision;

static braid_status sort_again(braid_join_store *store, const revision *work, braid_stored *row, braid_eval eval)
{
    const braid_join_side *side = work->side;
    const braid_value *rows[BRAID_MAX_JOIN_INPUTS];
    rows[row->input] = row->values;
    eval.rows = rows;
    bool doubtful = false;
    const bool passes = braid_join_passes(&side->tests, &eval, &doubtful);
    store->doubtful_count = store->doubtful_count - row->doubtful + doubtful;
    row->doubtful = doubtful;
    row->listing = passes ? BRAID_INDEXED : BRAID_SHELVED;
    braid_join_group *group = passes ? work->group : shelf_of(store, work->index, work->group);
    braid_stored_groups(row, side)[work->home] = group;
    return group ? add_to_group(store, side, group, side->homes.items[work->home].slot, row) : BRAID_ERR_NO_MEMORY;
}

// The rows of a bucket that has been taken from its group.
typedef struct {
    braid_bucket *bucket;
    braid_stored **next, **end;
} taken_rows;

static taken_rows take_bucket(braid_join_group *group, size_t input, size_t slot)
{
    if (!group || !(group->present & 1U << input))
        return (taken_rows){0};
    braid_bucket *bucket = *braid_join_group_bucket(group, slot);
    group->present &= ~(1U << input);
    return (taken_rows){bucket, bucket->rows + bucket->begin, bucket->rows + bucket->end};
}

static braid_status revise_input(braid_join_store *store, const revision *work, size_t input, const braid_eval *eval)
{
    const size_t slot = work->side->homes.items[work->home].slot;
    taken_rows a = take_bucket(work->group, input, slot), b = take_bucket(work->group->twin, input, slot);
    while (a.next != a.end || b.next != b.end) {
        const bool from_a = b.next == b.end || (a.next != a.end && (*a.next)->arrival < (*b.next)->arrival);
        BRAID_TRY(sort_again(store, work, from_a ? *a.next++ : *b.next++, *eval));
    }
    if (a.bucket)
        BRAID_TRY(retire_bucket(store, a.bucket));
    return b.bucket ? retire_bucket(store, b.bucket) : BRAID_OK;
}

BRAID_NOINLINE braid_status braid_join_store_revise_group(braid_join_store *store, const braid_join_plan *plan,
                                                          size_t index, braid_join_group *group, const braid_eval *eval)
{
    const braid_join_index *keys = &plan->indexes.items[index];
    group->edition = store->edition;
    BRAID_EACH_BIT(input, keys->inputs) {
        revision work = {&plan->sides[input], keys, group, 0};
        while (work.side->homes.items[work.home].index != index)
            work.home++;
        BRAID_TRY(revise_input(store, &work, input, eval));
    }
    if (group->twin && !group->twin->present)
        drop_shelf(store, keys, group->twin);
    return BRAID_OK;
}

braid_status braid_join_store_revise(braid_join_store *store, const braid_join_plan *plan, braid_eval *eval)
{
    for (size_t index = 0; index < plan->indexes.count; index++)
        BRAID_DICT_EACH(slot, &store->indexes[index])
            if (((braid_join_group *)slot->item)->edition != store->edition)
                BRAID_TRY(braid_join_store_revise_group(store, plan, index, slot->item, eval));
    return BRAID_OK;
}
