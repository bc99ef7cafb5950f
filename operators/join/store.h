/// A join's state: each input's window of rows, and the indexes on them. It holds no intermediate results.
///
/// An index maps a key to a group, which has a bucket for each input that has rows with that key. A bucket keeps its
/// candidates side by side in order of arrival, with their times and tested columns in lanes for sieves.
///
/// Rows that fail a test on their own input lie on their groups' *shelves*. So a plan with other tests or lanes can
/// take the store as it is: it starts a new *edition*, and sorts each group again when a row or a probe first comes to
/// it. Until all its groups are sorted, a row can be on one's shelf and in another's bucket.
///
/// A straggler may still be scanning a bucket, and rows that have been emitted point into stored ones. So while
/// `shared` is set nothing that they can see is changed, and pieces that are let go wait in `retired`.
#pragma once

#include "../agenda.h"
#include "plan.h"

/// A row that is not indexed matches nothing, and only takes its place in the window.
enum { BRAID_UNLISTED, BRAID_INDEXED, BRAID_SHELVED };

/// After `values` come their bytes, and at the very end a pointer to the group of each of the input's homes.
typedef struct braid_stored {
    uint64_t arrival;
    int64_t time_us;
    struct braid_stored *next; ///< In its partition of a ROWS window.
    uint32_t size;
    uint8_t input;
    uint8_t listing;
    bool doubtful; ///< A test on it alone failed, which counts only if it finds partners.
    bool matched;
    braid_value values[];
} braid_stored;

static inline braid_stored *braid_stored_of(const braid_value *values)
{
    return BRAID_OWNER(values, braid_stored, values);
}

/// Candidates `begin` to `end` are alive. After `rows` come the lanes, each of `capacity` cells.
typedef struct {
    uint32_t begin, end, capacity;
    bool in_time_order;
    uint8_t lane_count; ///< Beside the times.
    braid_stored *rows[];
} braid_bucket;

static inline int64_t *braid_bucket_cells(braid_bucket *bucket)
{
    return (int64_t *)(void *)(bucket->rows + bucket->capacity);
}

#define BRAID_SHELF UINT64_MAX

/// After `key` come its bytes, and before the group its buckets, last slot first.
typedef struct braid_join_group {
    uint64_t hash;
    uint32_t present; ///< The inputs whose buckets exist. A bucket is never empty.
    uint32_t size;
    struct braid_join_group *twin; ///< Its shelf, which is a group with no key, or NULL. A shelf's is its owner.
    uint64_t edition;              ///< BRAID_SHELF for a shelf.
    braid_value key[];
} braid_join_group;

static inline braid_bucket **braid_join_group_bucket(braid_join_group *group, size_t slot)
{
    return (braid_bucket **)(void *)group - 1 - slot;
}

static inline braid_join_group **braid_stored_groups(braid_stored *row, const braid_join_side *side)
{
    return (braid_join_group **)(void *)((char *)row + row->size) - side->homes.count;
}

typedef struct {
    braid_stored *oldest, *newest;
    size_t count;
    braid_value key[];
} braid_join_partition;

typedef struct {
    braid_agenda by_time;       ///< Its rows, unless it keeps ROWS.
    braid_dict partitions;      ///< Its rows, if it does.
    braid_join_partition *last; ///< The partition of its last row.
} braid_join_window;

typedef struct {
    void *bytes;
    size_t size;
} braid_retired;

typedef struct {
    braid_pool pool;
    braid_dict *indexes;
    braid_join_window *windows;
    uint64_t arrivals, edition;
    size_t row_count, doubtful_count;
    bool shared;
    BRAID_ARRAY(braid_retired) retired;
} braid_join_store;

braid_status braid_join_store_init(braid_join_store *store, const braid_join_plan *plan, braid_memory *memory);
void braid_join_store_fini(braid_join_store *store, const braid_join_plan *plan);

static inline braid_join_group *braid_join_store_find(const braid_join_store *store, const braid_join_plan *plan,
                                                      size_t index, uint64_t hash, const braid_value *key)
{
    const braid_join_index *keys = &plan->indexes.items[index];
    BRAID_DICT_EACH_MATCH(slot, &store->indexes[index], hash) {
        braid_join_group *group = slot->item;
        if (braid_row_same(keys->types, group->key, key, keys->width))
            return group;
    }
    return NULL;
}

/// Make a stored row of an input's `values`, which has room after them for its computed keys, and find its groups and
/// its partition. The row is not in the window yet, and nothing else may be added or removed until it is. Gives
/// BRAID_ERR_DATA, with `eval`'s error, if a key of it fails.
braid_status braid_join_store_prepare(braid_join_store *store, const braid_join_plan *plan, size_t input,
                                      braid_value *values, int64_t time_us, braid_eval *eval, braid_stored **out);

/// Put a prepared row in its window and its buckets. `*pushed_out` is the row that a ROWS window drops for it, or NULL.
braid_status braid_join_store_add(braid_join_store *store, const braid_join_plan *plan, braid_stored *row,
                                  braid_stored **pushed_out);

/// Sort a group of an earlier edition, or every such group.
braid_status braid_join_store_revise_group(braid_join_store *store, const braid_join_plan *plan, size_t index,
                                           braid_join_group *group, const braid_eval *eval);
braid_status braid_join_store_revise(braid_join_store *store, const braid_join_plan *plan, braid_eval *eval);

/// Take a row that has left its window out of its buckets.
braid_status braid_join_store_unindex(braid_join_store *store, const braid_join_plan *plan, braid_stored *row);

/// Let go of a row that has been unindexed.
braid_status braid_join_store_release(braid_join_store *store, braid_stored *row);

/// Reuse what has been retired. Nobody else may be looking at it.
void braid_join_store_recycle(braid_join_store *store);

/// Every row, in no useful order, in an array that the caller frees. NULL if memory ran out.
braid_stored **braid_join_store_list(const braid_join_store *store, const braid_join_plan *plan);

braid_status braid_join_store_save(const braid_join_store *store, const braid_join_plan *plan, braid_buffer *out);
braid_status braid_join_store_restore(braid_join_store *store, const braid_join_plan *plan, braid_snapshot *in,
                                      braid_eval *eval);

/// Copy into an empty store the rows of one with the same windows, each through its input's transfer.
braid_status braid_join_store_inherit(braid_join_store *store, const braid_join_plan *plan, const braid_join_store *old,
                                      const braid_transfer *transfers, braid_eval *eval);
