// A join's saved state is its rows in order of arrival. Keys, indexes and lanes are made again from them, so any plan
// with the same fingerprint can read it.
#include "store.h"

#include <stdlib.h>

static int by_arrival(const void *left, const void *right)
{
    const braid_stored *const *a = left, *const *b = right;
    return (*a)->arrival < (*b)->arrival ? -1 : (*a)->arrival > (*b)->arrival;
}

braid_stored **braid_store_list(const braid_store *store, const braid_join_plan *plan)
{
    braid_stored **rows = BRAID_NEW(store->pool.arena.memory, braid_stored *, store->row_count);
    size_t count = 0;
    if (!rows)
        return NULL;
    for (const braid_window *window = store->windows; window < store->windows + plan->count; window++) {
        for (size_t i = 0; i < braid_agenda_count(&window->by_time); i++)
            rows[count++] = braid_agenda_at(&window->by_time, i)->item;
        BRAID_MAP_EACH(slot, &window->partitions)
            for (braid_stored *row = ((braid_partition *)slot->item)->oldest; row; row = row->next)
                rows[count++] = row;
    }
    return rows;
}

braid_status braid_store_save(const braid_store *store, const braid_join_plan *plan, braid_buffer *out)
{
    braid_stored **rows = braid_store_list(store, plan);
    if (!rows)
        return BRAID_ERR_NO_MEMORY;
    qsort(rows, store->row_count, sizeof *rows, by_arrival);
    braid_save_word(out, store->row_count);
    for (size_t i = 0; i < store->row_count; i++) {
        const braid_schema schema = plan->sides[rows[i]->input].spec->schema;
        braid_save_word(out, (uint64_t)rows[i]->input << 1 | rows[i]->matched);
        braid_save_word(out, (uint64_t)rows[i]->time_us);
        for (size_t column = 0; column < schema.count; column++)
            braid_save_value(out, schema.fields[column].type, rows[i]->values[column]);
    }
    braid_free(rows);
    return braid_buffer_status(out);
}

static braid_status restore_row(braid_store *store, const braid_join_plan *plan, braid_snapshot *in, braid_eval *eval)
{
    const uint64_t word = braid_load_word(in), input = word >> 1;
    const int64_t time_us = (int64_t)braid_load_word(in);
    if (input >= plan->count)
        return BRAID_ERR_DATA;
    const braid_join_side *side = &plan->sides[input];
    braid_value *values = braid_arena_take(eval->scratch, side->width * sizeof *values);
    if (!values)
        return BRAID_ERR_NO_MEMORY;
    for (size_t column = 0; column < side->spec->schema.count; column++)
        values[column] = braid_load_value(in, side->spec->schema.fields[column].type);
    if (in->damaged)
        return BRAID_ERR_DATA;
    braid_stored *row, *pushed_out;
    BRAID_TRY(braid_store_prepare(store, plan, input, values, time_us, eval, &row));
    row->matched = word & 1;
    BRAID_TRY(braid_store_add(store, plan, row, &pushed_out));
    return pushed_out ? BRAID_ERR_DATA : BRAID_OK;
}

braid_status braid_store_restore(braid_store *store, const braid_join_plan *plan, braid_snapshot *in, braid_eval *eval)
{
    const braid_arena_mark mark = braid_arena_here(eval->scratch);
    braid_status status = BRAID_OK;
    for (uint64_t left = braid_load_word(in); left && status == BRAID_OK; left--) {
        status = restore_row(store, plan, in, eval);
        braid_arena_rewind(eval->scratch, mark);
    }
    return in->damaged ? BRAID_ERR_DATA : status;
}
