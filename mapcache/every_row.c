// Reading a whole map in order, a batch at a time.
#include "atlas.h"

#include <stdlib.h>
#include <unistd.h>

// A batch is copied out before it is handed on, since the taker may come to ask the same store.
typedef struct {
    braid_atlas *atlas;
    braid_feature_keys keys;
    size_t first;
    braid_arena copies;
    BRAID_ARRAY(const braid_value *) rows;
} reading;

static braid_status list_key(void *user, size_t box BRAID_UNUSED, braid_feature_key key)
{
    reading *work = user;
    return braid_array_push(work->copies.memory, &work->keys, key) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status list_keys(reading *work, braid_error *error)
{
    return braid_atlas_find(work->atlas, &(braid_box){-360, -90, 360, 90}, 1, list_key, work, error);
}

static braid_status copy_row(void *user, const braid_value *row)
{
    reading *work = user;
    braid_value *copy = braid_arena_take(&work->copies, braid_row_size(row, BRAID_MAP_WIDTH));
    if (!copy || !braid_array_push(work->copies.memory, &work->rows, copy))
        return BRAID_ERR_NO_MEMORY;
    braid_row_copy(copy, row, BRAID_MAP_WIDTH);
    return BRAID_OK;
}

static int compare_rows(const void *a, const void *b)
{
    const braid_feature_key x = braid_map_row_key(*(const braid_value *const *)a);
    const braid_feature_key y = braid_map_row_key(*(const braid_value *const *)b);
    return braid_feature_key_compare(&x, &y);
}

static braid_status copy_batch(reading *work, braid_error *error)
{
    braid_feature_keys batch = {work->keys.items + work->first,
                                BRAID_MIN(work->keys.count - work->first, BRAID_FETCH_KEYS), 0};
    work->rows.count = 0;
    braid_arena_rewind(&work->copies, (braid_arena_mark){0});
    BRAID_TRY(braid_atlas_fetch(work->atlas, &batch, copy_row, work, error));
    if (work->rows.count)
        qsort(work->rows.items, work->rows.count, sizeof *work->rows.items, compare_rows);
    return BRAID_OK;
}

static braid_status persist(braid_status (*attempt)(reading *, braid_error *), reading *work, braid_error *error)
{
    braid_status status;
    while ((status = attempt(work, error)) == BRAID_ERR_STATE) {
        BRAID_TRY(braid_atlas_check_patience(work->atlas, error));
        usleep(BRAID_RETRY_PAUSE_US);
    }
    return status;
}

static braid_status read_rows(reading *work, braid_map_row_taker *take, void *user, braid_error *error)
{
    BRAID_TRY(persist(list_keys, work, error));
    braid_feature_keys_sort(&work->keys);
    for (; work->first < work->keys.count; work->first += BRAID_FETCH_KEYS) {
        BRAID_TRY(persist(copy_batch, work, error));
        for (size_t i = 0; i < work->rows.count; i++)
            BRAID_TRY(take(user, work->rows.items[i]));
    }
    return BRAID_OK;
}

braid_status braid_atlas_each_row(braid_atlas *atlas, braid_memory *memory, braid_map_row_taker *take, void *user,
                                  braid_error *error)
{
    reading work = {.atlas = atlas, .copies.memory = memory};
    const braid_status status = read_rows(&work, take, user, error);
    braid_free(work.keys.items);
    braid_free(work.rows.items);
    braid_arena_fini(&work.copies);
    return status;
}
