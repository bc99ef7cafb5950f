// Rows on their way into and out of their windows.
#include "groups.h"

braid_status braid_join_store_init(braid_join_store *store, const braid_join_plan *plan, braid_memory *memory)
{
    *store = (braid_join_store){.pool.arena.memory = memory,
                                .indexes = BRAID_NEW(memory, braid_dict, plan->indexes.count),
                                .windows = BRAID_NEW(memory, braid_join_window, plan->count)};
    if (!store->indexes || !store->windows)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < plan->indexes.count; i++)
        store->indexes[i].memory = memory;
    for (size_t i = 0; i < plan->count; i++)
        store->windows[i] = (braid_join_window){.by_time.memory = memory, .partitions.memory = memory};
    return BRAID_OK;
}

void braid_join_store_fini(braid_join_store *store, const braid_join_plan *plan)
{
    for (size_t i = 0; store->indexes && i < plan->indexes.count; i++)
        braid_dict_fini(&store->indexes[i]);
    for (size_t i = 0; store->windows && i < plan->count; i++) {
        braid_agenda_fini(&store->windows[i].by_time);
        braid_dict_fini(&store->windows[i].partitions);
    }
    braid_free(store->indexes);
    braid_free(store->windows);
    braid_free(store->retired.items);
    braid_pool_fini(&store->pool);
    *store = (braid_join_store){0};
}

void braid_join_store_recycle(braid_join_store *store)
{
    for (size_t i = 0; i < store->retired.count; i++)
        braid_pool_give(&store->pool, store->retired.items[i].bytes, store->retired.items[i].size);
    store->retired.count = 0;
}

static braid_status failure(const braid_eval *eval)
{
    return eval->error->status == BRAID_ERR_NO_MEMORY ? BRAID_ERR_NO_MEMORY : BRAID_ERR_DATA;
}

static BRAID_NOINLINE braid_status find_partition(braid_join_store *store, const braid_join_side *side,
                                                  braid_join_window *window, const braid_value *values, braid_eval eval)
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
    BRAID_DICT_EACH_MATCH(slot, &window->partitions, hash) {
        window->last = slot->item;
        if (braid_row_same(side->partition_types, window->last->key, key, width))
            return BRAID_OK;
    }
    window->last = braid_pool_take(&store->pool, sizeof(braid_join_partition) + braid_row_size(key, width));
    if (!window->last)
        return BRAID_ERR_NO_MEMORY;
    *window->last = (braid_join_partition){0};
    braid_row_copy(window->last->key, key, width);
    return braid_dict_add(&window->partitions, hash, window->last) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

// The row's own tests come before its keys, so that they can guard them: on the way to a shelf, a key may fail.
static BRAID_NOINLINE braid_status examine(const braid_join_plan *plan, size_t input, braid_value *values,
                                           braid_eval eval, uint8_t *listing, bool *doubtful)
{
    const braid_join_side *side = &plan->sides[input];
    const braid_value *rows[BRAID_MAX_JOIN_INPUTS];
    rows[input] = values;
    eval.rows = rows;
    const bool passes = *listing != BRAID_INDEXED || braid_join_passes(&side->tests, &eval, doubtful);
    if (!passes)
        *listing = BRAID_SHELVED;
    braid_value *keys = values + side->spec->schema.count;
    for (size_t i = 0; i < side->computed_keys.count; i++) {
        keys[i] = *listing != BRAID_UNLISTED ? braid_expr_evaluate(side->computed_keys.items[i], &eval) : braid_null();
        if (braid_failed(keys[i]) && (passes || failure(&eval) == BRAID_ERR_NO_MEMORY))
            return failure(&eval);
        keys[i] = braid_failed(keys[i]) ? braid_null() : keys[i];
    }
    return BRAID_OK;
}

braid_status braid_join_store_prepare(braid_join_store *store, const braid_join_plan *plan, size_t input,
                                      braid_value *values, int64_t time_us, braid_eval *eval, braid_stored **out)
{
    const braid_join_side *side = &plan->sides[input];
    braid_join_window *window = &store->windows[input];
    uint8_t listing = time_us != BRAID_NO_TIME || !side->bounded_with ? BRAID_INDEXED : BRAID_UNLISTED;
    bool doubtful = false;
    if (side->tests.count || side->computed_keys.count)
        BRAID_TRY(examine(plan, input, values, *eval, &listing, &doubtful));
    for (size_t i = 0; i < side->required.count; i++)
        listing = values[side->required.items[i]].is_null ? BRAID_UNLISTED : listing;
    if (side->spec->keep == BRAID_KEEP_ROWS && (side->spec->partition_count || !window->last))
        BRAID_TRY(find_partition(store, side, window, values, *eval));

    const size_t size = sizeof(braid_stored) +
                        braid_round_up(braid_row_size(values, side->width), sizeof(braid_join_group *)) +
                        side->homes.count * sizeof(braid_join_group *);
    braid_stored *row = *out = size > UINT32_MAX ? NULL : braid_pool_take(&store->pool, size);
    if (!row)
        return BRAID_ERR_NO_MEMORY;
    *row = (braid_stored){store->arrivals++, time_us, NULL, (uint32_t)size, (uint8_t)input, listing, doubtful, false};
    braid_row_copy(row->values, values, side->width);
    return listing == BRAID_UNLISTED ? BRAID_OK : braid_join_groups_find(store, plan, row, values, eval);
}

static braid_stored *add_to_partition(braid_join_partition *partition, braid_stored *row, size_t most)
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

braid_status braid_join_store_add(braid_join_store *store, const braid_join_plan *plan, braid_stored *row,
                                  braid_stored **pushed_out)
{
    const braid_join_side *side = &plan->sides[row->input];
    braid_join_window *window = &store->windows[row->input];
    *pushed_out = NULL;
    store->row_count++;
    store->doubtful_count += row->doubtful;
    if (row->listing != BRAID_UNLISTED)
        BRAID_TRY(braid_join_groups_add(store, side, row));
    if (side->spec->keep == BRAID_KEEP_ROWS)
        *pushed_out = add_to_partition(window->last, row, side->spec->rows);
    else if (!braid_agenda_add(&window->by_time, row->time_us, row))
        return BRAID_ERR_NO_MEMORY;
    return BRAID_OK;
}

braid_status braid_join_store_unindex(braid_join_store *store, const braid_join_plan *plan, braid_stored *row)
{
    store->row_count--;
    store->doubtful_count -= row->doubtful;
    return row->listing == BRAID_UNLISTED ? BRAID_OK : braid_join_groups_remove(store, plan, row);
}

braid_status braid_join_store_release(braid_join_store *store, braid_stored *row)
{
    return braid_join_store_retire(store, row, row->size);
}
