/// What a store asks of its indexes, for a row that is indexed or shelved.
#pragma once

#include "store.h"

/// Point a new row at its group or shelf in each of its input's homes. Groups are added, or sorted again, as need be.
braid_status braid_join_groups_find(braid_join_store *store, const braid_join_plan *plan, braid_stored *row,
                                    const braid_value *values, const braid_eval *eval);

/// Put the row in its bucket in each of those; or take it out, and free what that leaves empty.
braid_status braid_join_groups_add(braid_join_store *store, const braid_join_side *side, braid_stored *row);
braid_status braid_join_groups_remove(braid_join_store *store, const braid_join_plan *plan, braid_stored *row);

/// Let go of a piece that a straggler or an emitted row may still see.
static inline braid_status braid_join_store_retire(braid_join_store *store, void *bytes, size_t size)
{
    if (BRAID_LIKELY(!store->shared))
        braid_pool_give(&store->pool, bytes, size);
    else if (!braid_array_push(store->pool.arena.memory, &store->retired, (braid_retired){bytes, size}))
        return BRAID_ERR_NO_MEMORY;
    return BRAID_OK;
}
