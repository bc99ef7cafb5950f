// A join's saved state is its rows, each with its place in the order of arrival. They are written as they lie, since
// rows wait meanwhile, and sorted when they are read. Keys, indexes and lanes are made again from them, so any plan
// with the same fingerprint can read it.
#include "../saving.h"
#include "store.h"

#include <stdlib.h>

braid_stored **braid_join_store_list(const braid_join_store *store, const braid_join_plan *plan)
{
    braid_stored **rows = BRAID_NEW(store->pool.arena.memory, braid_stored *, store->row_count);
    size_t count = 0;
    if (!rows)
        return NULL;
    for (const braid_join_window *window = store->windows; window < store->windows + plan->count; window++) {
        for (size_t i = 0; i < braid_agenda_count(&window->by_time); i++)
            rows[count++] = braid_agenda_at(&window->by_time, i)->item;
        BRAID_DICT_EACH(slot, &window->partitions)
            for (braid_stored *row = ((braid_join_partition *)slot->item)->oldest; row; row = row->next)
                rows[count++] = row;
    }
    return rows;
}

static inline uint64_t marks_of(const braid_stored *row)
{
    return (uint64_t)row->input << 1 | row->matched;
}

static inline void save_row(const braid_join_side *side, const braid_stored *row, braid_buffer *out)
{
    const uint64_t head[] = {row->arrival, marks_of(row), (uint64_t)row->time_us};
    braid_save_record(out, head, BRAID_COUNT(head), side->types, row->values, side->spec->schema.count);
}

static void save_partitions(const braid_dict_walk *walk, const braid_join_side *side, braid_buffer *out)
{
    const void *oldest[BRAID_LOOK_AHEAD];
    for (size_t i = 0; i < walk->count; i++)
        oldest[i] = ((const braid_join_partition *)walk->items[i])->oldest;
    braid_scout_lists(oldest, walk->count, offsetof(braid_stored, next));
    for (size_t i = 0; i < walk->count; i++)
        for (const braid_stored *row = ((const braid_join_partition *)walk->items[i])->oldest; row; row = row->next)
            save_row(side, row, out);
}

static void save_window(const braid_join_window *window, const braid_join_side *side, braid_buffer *out)
{
    for (size_t i = 0; i < braid_agenda_count(&window->by_time); i++)
        save_row(side, braid_agenda_walk(&window->by_time, i)->item, out);
    for (braid_dict_walk walk = {.of = &window->partitions}; braid_dict_walk_on(&walk);)
        save_partitions(&walk, side, out);
}

braid_status braid_join_store_save(const braid_join_store *store, const braid_join_plan *plan, braid_buffer *out)
{
    braid_save_word(out, store->row_count);
    for (size_t input = 0; input < plan->count; input++)
        save_window(&store->windows[input], &plan->sides[input], out);
    return braid_buffer_status(out);
}

typedef struct {
    braid_join_store *store;
    const braid_join_plan *plan;
    braid_eval *eval;
} restoration;

// A row whose key fails is left out, as it would have been if this plan had been given it.
static braid_status add_row(const restoration *work, uint64_t marks, int64_t time_us, braid_value *values)
{
    braid_stored *row, *pushed_out;
    const braid_status status =
        braid_join_store_prepare(work->store, work->plan, marks >> 1, values, time_us, work->eval, &row);
    if (status != BRAID_OK)
        return status == BRAID_ERR_DATA ? BRAID_OK : status;
    row->matched = marks & 1;
    BRAID_TRY(braid_join_store_add(work->store, work->plan, row, &pushed_out));
    return pushed_out ? BRAID_ERR_DATA : BRAID_OK;
}

static braid_status load_row(void *user, braid_snapshot *in, bool keeps)
{
    const restoration *work = user;
    const uint64_t marks = braid_load_word(in);
    const int64_t time_us = braid_load_time(in);
    if (marks >> 1 >= work->plan->count)
        return BRAID_ERR_DATA;
    const braid_join_side *side = &work->plan->sides[marks >> 1];
    const braid_arena_mark mark = braid_arena_here(work->eval->scratch);
    braid_value *values = braid_arena_take(work->eval->scratch, side->width * sizeof *values);
    if (!values)
        return BRAID_ERR_NO_MEMORY;
    braid_load_row(in, side->types, values, side->spec->schema.count);
    const braid_status status = keeps ? add_row(work, marks, time_us, values) : BRAID_OK;
    braid_arena_rewind(work->eval->scratch, mark);
    return status;
}

braid_status braid_join_store_restore(braid_join_store *store, const braid_join_plan *plan, braid_snapshot *in,
                                      braid_eval *eval)
{
    return braid_load_in_order(in, store->pool.arena.memory, load_row, &(restoration){store, plan, eval});
}

static int by_arrival(const void *left, const void *right)
{
    const braid_stored *a = *(braid_stored *const *)left, *b = *(braid_stored *const *)right;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static braid_status inherit_row(const restoration *work, const braid_stored *row, const braid_transfer *transfer)
{
    const braid_arena_mark mark = braid_arena_here(work->eval->scratch);
    braid_value *values = braid_arena_take(work->eval->scratch, work->plan->sides[row->input].width * sizeof *values);
    if (!values)
        return BRAID_ERR_NO_MEMORY;
    braid_transfer_row(transfer, row->values, values);
    const braid_status status = add_row(work, marks_of(row), row->time_us, values);
    braid_arena_rewind(work->eval->scratch, mark);
    return status;
}

braid_status braid_join_store_inherit(braid_join_store *store, const braid_join_plan *plan, const braid_join_store *old,
                                      const braid_transfer *transfers, braid_eval *eval)
{
    braid_stored **rows = braid_join_store_list(old, plan);
    if (!rows)
        return BRAID_ERR_NO_MEMORY;
    qsort(rows, old->row_count, sizeof *rows, by_arrival);
    braid_status status = BRAID_OK;
    for (size_t i = 0; status == BRAID_OK && i < old->row_count; i++)
        status = inherit_row(&(restoration){store, plan, eval}, rows[i], &transfers[rows[i]->input]);
    braid_free(rows);
    return status;
}
