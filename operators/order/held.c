#include "held.h"

braid_held *braid_held_new(braid_pool *pool, const braid_row_shape *shape, braid_stamp stamp)
{
    braid_held *row = braid_pool_take(pool, sizeof *row + braid_row_size(shape->values, shape->width));
    if (!row)
        return NULL;
    row->stamp = stamp;
    braid_row_copy(row->values, shape->values, shape->width);
    return row;
}

void braid_held_free(braid_pool *pool, const braid_row_shape *shape, braid_held *row)
{
    braid_pool_give(pool, row, sizeof *row + braid_row_size(row->values, shape->width));
}

braid_held *braid_held_inherit(braid_pool *pool, braid_row_shape *shape, const braid_row_shape *old_shape,
                               const braid_held *row, const braid_transfer *transfer)
{
    braid_transfer_row(transfer, row->values, shape->values);
    memcpy(shape->values + shape->input_width, row->values + old_shape->input_width,
           (shape->width - shape->input_width) * sizeof *row->values);
    return braid_held_new(pool, shape, row->stamp);
}

void braid_held_save(braid_buffer *out, const braid_row_shape *shape, const braid_held *row)
{
    braid_save_stamp(out, &row->stamp);
    braid_save_row(out, shape->types, row->values, shape->width);
}

braid_status braid_held_load(braid_snapshot *in, braid_row_shape *shape, braid_stamp *stamp)
{
    *stamp = braid_load_stamp(in);
    braid_load_row(in, shape->types, shape->values, shape->width);
    return braid_load_status(in);
}

braid_ordering braid_ordering_add(braid_row_shape *shape, const braid_sort_key *keys, size_t count)
{
    const braid_ordering ordering = {keys, count, shape->width};
    for (size_t i = 0; i < count; i++) {
        shape->hash = braid_hash_word(shape->hash, 2U * keys[i].descending + keys[i].nulls_first);
        braid_row_shape_add(shape, keys[i].expr, BRAID_NO_VALUE);
    }
    return ordering;
}

static int compare_key(const braid_sort_key *key, braid_value a, braid_value b)
{
    if (a.is_null | b.is_null) {
        const int nulls_last = (int)a.is_null - (int)b.is_null;
        return key->nulls_first ? -nulls_last : nulls_last;
    }
    return key->descending ? braid_value_compare(key->expr->type, b, a) : braid_value_compare(key->expr->type, a, b);
}

int braid_ordering_compare(const braid_ordering *ordering, const braid_value *a, const braid_value *b)
{
    int order = 0;
    for (size_t i = 0; i < ordering->count && !order; i++)
        order = compare_key(&ordering->keys[i], a[ordering->first + i], b[ordering->first + i]);
    return order;
}

static bool precedes(const braid_ordering *ordering, const braid_held *a, const braid_held *b)
{
    return braid_ordering_compare(ordering, a->values, b->values) < 0;
}

/// It goes depth first, so that rows are still in the cache when they are merged. `spare` has room for half of them.
static void merge_sort(const braid_ordering *ordering, braid_held **rows, size_t count, braid_held **spare)
{
    if (count < 2)
        return;
    const size_t half = count / 2;
    merge_sort(ordering, rows, half, spare);
    merge_sort(ordering, rows + half, count - half, spare);
    if (!precedes(ordering, rows[half], rows[half - 1]))
        return;
    memcpy(spare, rows, half * sizeof *rows);
    for (size_t left = 0, right = half, to = 0; left < half; to++)
        rows[to] = right < count && precedes(ordering, rows[right], spare[left]) ? rows[right++] : spare[left++];
}

braid_status braid_ordering_sort(const braid_ordering *ordering, braid_held **rows, size_t count, braid_arena *scratch)
{
    if (!ordering->count)
        return BRAID_OK;
    const braid_arena_mark mark = braid_arena_here(scratch);
    braid_held **spare = braid_arena_take(scratch, count / 2 * sizeof *spare);
    if (!spare)
        return BRAID_ERR_NO_MEMORY;
    merge_sort(ordering, rows, count, spare);
    braid_arena_rewind(scratch, mark);
    return BRAID_OK;
}
