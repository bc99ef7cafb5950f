#include "store.h"

braid_status braid_store_init(braid_store *store, const braid_join_plan *plan, braid_memory *memory)
{
    *store = (braid_store){.pool.arena.memory = memory,
                           .indexes = BRAID_NEW(memory, braid_map, plan->indexes.count),
                           .windows = BRAID_NEW(memory, braid_window, plan->count)};
    if (!store->indexes || !store->windows)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < plan->indexes.count; i++)
        store->indexes[i].memory = memory;
    for (size_t i = 0; i < plan->count; i++)
        store->windows[i] = (braid_window){.by_time.memory = memory, .partitions.memory = memory};
    return BRAID_OK;
}

void braid_store_fini(braid_store *store, const braid_join_plan *plan)
{
    for (size_t i = 0; store->indexes && i < plan->indexes.count; i++)
        braid_map_fini(&store->indexes[i]);
    for (size_t i = 0; store->windows && i < plan->count; i++) {
        braid_agenda_fini(&store->windows[i].by_time);
        braid_map_fini(&store->windows[i].partitions);
    }
    braid_free(store->indexes);
    braid_free(store->windows);
    braid_free(store->retired.items);
    braid_pool_fini(&store->pool);
    *store = (braid_store){0};
}

static inline braid_status retire(braid_store *store, void *bytes, size_t size)
{
    if (BRAID_LIKELY(!store->shared))
        braid_pool_give(&store->pool, bytes, size);
    else if (!braid_array_push(store->pool.arena.memory, &store->retired, (braid_retired){bytes, size}))
        return BRAID_ERR_NO_MEMORY;
    return BRAID_OK;
}

void braid_store_recycle(braid_store *store)
{
    for (size_t i = 0; i < store->retired.count; i++)
        braid_pool_give(&store->pool, store->retired.items[i].bytes, store->retired.items[i].size);
    store->retired.count = 0;
}

// ---- Buckets

static size_t bucket_size(const braid_join_side *side, size_t capacity)
{
    return sizeof(braid_bucket) + capacity * (sizeof(braid_stored *) + (1 + side->lanes.count) * sizeof(int64_t));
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

static inline braid_bucket *new_bucket(braid_store *store, const braid_join_side *side, size_t capacity)
{
    braid_bucket *bucket = capacity > UINT32_MAX ? NULL : braid_pool_take(&store->pool, bucket_size(side, capacity));
    if (bucket)
        *bucket = (braid_bucket){.capacity = (uint32_t)capacity, .in_time_order = true};
    return bucket;
}

// Move a bucket's candidates to the front of a new one, with as much room again.
static BRAID_NOINLINE braid_status renew(braid_store *store, const braid_join_side *side, braid_bucket **place)
{
    braid_bucket *old = *place;
    const size_t count = old->end - old->begin;
    braid_bucket *bucket = new_bucket(store, side, 2 * count + 2);
    if (!bucket)
        return BRAID_ERR_NO_MEMORY;
    int64_t *cells = braid_bucket_cells(bucket);
    memcpy(bucket->rows, old->rows + old->begin, count * sizeof *old->rows);
    for (size_t lane = 0; lane <= side->lanes.count; lane++)
        memcpy(cells + lane * bucket->capacity, braid_bucket_cells(old) + lane * old->capacity + old->begin,
               count * sizeof *cells);
    for (size_t i = 1; i < count && !old->in_time_order; i++)
        bucket->in_time_order &= cells[i - 1] <= cells[i];
    bucket->end = (uint32_t)count;
    *place = bucket;
    return retire(store, old, bucket_size(side, old->capacity));
}

// Rows leave in about the order in which they came, so the few before this one move up.
static BRAID_NOINLINE braid_status remove_from_middle(braid_store *store, const braid_join_side *side,
                                                      braid_bucket **place, const braid_stored *row)
{
    if (store->shared)
        BRAID_TRY(renew(store, side, place));
    braid_bucket *bucket = *place;
    size_t before = 0;
    while (bucket->rows[bucket->begin + before] != row)
        before++;
    memmove(bucket->rows + bucket->begin + 1, bucket->rows + bucket->begin, before * sizeof *bucket->rows);
    for (size_t lane = 0; lane <= side->lanes.count; lane++) {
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

static inline braid_group *find_or_add_group(braid_store *store, const braid_join_plan *plan,
                                             const braid_join_side *side, size_t at, const braid_value *values)
{
    const braid_join_index *index = &plan->indexes.items[at];
    braid_value key[BRAID_MAX_JOIN_KEYS];
    size_t width = 0;
    BRAID_EACH_BIT(k, index->keys)
        key[width++] = values[side->key_at[k]];
    const uint64_t hash = braid_row_hash(index->types, key, width);
    braid_group *group = braid_store_find(store, plan, at, hash, key);
    if (group)
        return group;
    const size_t size = buckets_size(index) + sizeof *group + braid_row_size(key, width);
    char *bytes = braid_pool_take(&store->pool, size);
    if (!bytes)
        return NULL;
    group = (void *)(bytes + buckets_size(index));
    *group = (braid_group){.hash = hash, .size = (uint32_t)size};
    braid_row_copy(group->key, key, width);
    return braid_map_add(&store->indexes[at], hash, group) ? group : NULL;
}

static inline braid_status add_to_group(braid_store *store, const braid_join_side *side, braid_group *group,
                                        size_t slot, braid_stored *row)
{
    braid_bucket **place = braid_group_bucket(group, slot);
    if (!(group->present & 1U << row->input)) {
        *place = new_bucket(store, side, 1);
        if (!*place)
            return BRAID_ERR_NO_MEMORY;
        group->present |= 1U << row->input;
    } else if ((*place)->end == (*place)->capacity) {
        BRAID_TRY(renew(store, side, place));
    }
    append(*place, side, row);
    return BRAID_OK;
}

braid_status braid_store_unindex(braid_store *store, const braid_join_plan *plan, braid_stored *row)
{
    const braid_join_side *side = &plan->sides[row->input];
    store->row_count--;
    store->doubtful_count -= row->doubtful;
    for (size_t i = 0; row->indexed && i < side->homes.count; i++) {
        const braid_join_home home = side->homes.items[i];
        braid_group *group = braid_stored_groups(row, side)[i];
        braid_bucket **place = braid_group_bucket(group, home.slot), *bucket = *place;
        if (bucket->rows[bucket->begin] != row) {
            BRAID_TRY(remove_from_middle(store, side, place, row));
        } else if (++bucket->begin == bucket->end) {
            group->present &= ~(1U << row->input);
            BRAID_TRY(retire(store, bucket, bucket_size(side, bucket->capacity)));
        }
        if (!group->present) { // Only the holder reads groups, so they need not wait.
            braid_map_remove(&store->indexes[home.index], group->hash, group);
            braid_pool_give(&store->pool, (char *)group - buckets_size(&plan->indexes.items[home.index]), group->size);
        }
    }
    return BRAID_OK;
}

braid_status braid_store_release(braid_store *store, braid_stored *row)
{
    return retire(store, row, row->size);
}

// ---- Windows

static braid_status failure(const braid_eval *eval)
{
    return eval->error->status == BRAID_ERR_NO_MEMORY ? BRAID_ERR_NO_MEMORY : BRAID_ERR_DATA;
}

static BRAID_NOINLINE braid_status find_partition(braid_store *store, const braid_join_side *side, braid_window *window,
                                                  const braid_value *values, braid_eval eval)
{
    const size_t width = side->spec->partition_count;
    braid_column *columns = braid_arena_take(eval.scratch, side->spec->schema.count * sizeof *columns);
    braid_value *key = braid_arena_take(eval.scratch, width * sizeof *key);
    if (!columns || !key)
        return BRAID_ERR_NO_MEMORY;
    braid_columns_view(columns, side->spec->schema.count, values, 0);
    eval.columns = columns;
    for (size_t i = 0; i < width; i++)
        if (braid_failed(key[i] = braid_expr_evaluate(side->spec->partition[i], &eval)))
            return failure(&eval);
    const uint64_t hash = braid_row_hash(side->partition_types, key, width);
    BRAID_MAP_EACH_MATCH(slot, &window->partitions, hash) {
        window->last = slot->item;
        if (braid_row_same(side->partition_types, window->last->key, key, width))
            return BRAID_OK;
    }
    window->last = braid_pool_take(&store->pool, sizeof(braid_partition) + braid_row_size(key, width));
    if (!window->last)
        return BRAID_ERR_NO_MEMORY;
    *window->last = (braid_partition){0};
    braid_row_copy(window->last->key, key, width);
    return braid_map_add(&window->partitions, hash, window->last) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

typedef struct {
    bool indexed, doubtful;
} standing;

// The row's own tests come before its keys, so that they can guard them.
static BRAID_NOINLINE braid_status examine(const braid_join_side *side, size_t input, braid_value *values,
                                           braid_eval eval, standing *found)
{
    const braid_value *rows[BRAID_MAX_JOIN_INPUTS];
    rows[input] = values;
    eval.rows = rows;
    for (size_t i = 0; i < side->tests.count && found->indexed; i++) {
        const braid_value verdict = braid_expr_evaluate(side->tests.items[i].expr, &eval);
        found->doubtful |= braid_failed(verdict);
        found->indexed = braid_failed(verdict) || braid_is_true(verdict);
    }
    braid_value *keys = values + side->spec->schema.count;
    for (size_t i = 0; i < side->computed_keys.count; i++) {
        keys[i] = found->indexed ? braid_expr_evaluate(side->computed_keys.items[i], &eval) : braid_null();
        if (braid_failed(keys[i]))
            return failure(&eval);
    }
    return BRAID_OK;
}

braid_status braid_store_prepare(braid_store *store, const braid_join_plan *plan, size_t input, braid_value *values,
                                 int64_t time_us, braid_eval *eval, braid_stored **out)
{
    const braid_join_side *side = &plan->sides[input];
    braid_window *window = &store->windows[input];
    standing found = {.indexed = time_us != BRAID_NO_TIME || !side->bounded_with};
    if (side->tests.count || side->computed_keys.count)
        BRAID_TRY(examine(side, input, values, *eval, &found));
    bool indexed = found.indexed;
    for (size_t i = 0; i < side->required.count; i++)
        indexed &= !values[side->required.items[i]].is_null;
    if (side->spec->keep == BRAID_KEEP_ROWS && (side->spec->partition_count || !window->last))
        BRAID_TRY(find_partition(store, side, window, values, *eval));

    const size_t size = sizeof(braid_stored) +
                        braid_round_up(braid_row_size(values, side->width), sizeof(braid_group *)) +
                        side->homes.count * sizeof(braid_group *);
    braid_stored *row = *out = size > UINT32_MAX ? NULL : braid_pool_take(&store->pool, size);
    if (!row)
        return BRAID_ERR_NO_MEMORY;
    *row = (braid_stored){store->arrivals++, time_us, NULL,           (uint32_t)size,
                          (uint8_t)input,    indexed, found.doubtful, false};
    braid_row_copy(row->values, values, side->width);
    braid_group **groups = braid_stored_groups(row, side);
    for (size_t i = 0; indexed && i < side->homes.count; i++) {
        groups[i] = find_or_add_group(store, plan, side, side->homes.items[i].index, values);
        if (!groups[i])
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

static braid_stored *add_to_partition(braid_partition *partition, braid_stored *row, size_t most)
{
    *(partition->count++ ? &partition->newest->next : &partition->oldest) = row;
    partition->newest = row;
    if (partition->count <= most)
        return NULL;
    braid_stored *oldest = partition->oldest;
    partition->oldest = oldest->next;
    partition->count--;
    return oldest;
}

braid_status braid_store_add(braid_store *store, const braid_join_plan *plan, braid_stored *row,
                             braid_stored **pushed_out)
{
    const braid_join_side *side = &plan->sides[row->input];
    braid_window *window = &store->windows[row->input];
    *pushed_out = NULL;
    store->row_count++;
    store->doubtful_count += row->doubtful;
    for (size_t i = 0; row->indexed && i < side->homes.count; i++)
        BRAID_TRY(add_to_group(store, side, braid_stored_groups(row, side)[i], side->homes.items[i].slot, row));
    if (side->spec->keep == BRAID_KEEP_ROWS)
        *pushed_out = add_to_partition(window->last, row, side->spec->rows);
    else if (!braid_agenda_add(&window->by_time, row->time_us, row))
        return BRAID_ERR_NO_MEMORY;
    return BRAID_OK;
}
