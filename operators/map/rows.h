/// What the operators on maps share.
#pragma once

#include "../roster.h"
#include "../rowwise.h"
#include "../shape.h"
#include "map.h"

/// Reject the row if the store is only out of reach. Any other failure stops the query.
static inline braid_status braid_step_settle_store(braid_step *step, const braid_stamp *stamp, braid_status status)
{
    return status == BRAID_ERR_STATE ? braid_step_reject_failed(step, stamp) : status;
}

/// Fail an expression's way, for coordinates that are not degrees.
static inline braid_value braid_fail_off_earth(braid_eval *eval)
{
    braid_error_set(eval->error, BRAID_ERR_DATA, (braid_position){0},
                    "the position is not in degrees of longitude and latitude");
    return braid_failure();
}

/// Write the first `width` values of each member.
static inline braid_status braid_roster_save_rows(const braid_roster *roster, size_t width, braid_buffer *out)
{
    braid_save_word(out, roster->count);
    for (const braid_member *member = roster->first; member; member = member->next)
        braid_save_row(out, roster->layout.types, member->values, width);
    return braid_buffer_status(out);
}

/// Give `*cache` an old operator's cache, leaving that its own unused one. False if their accounts differ.
static inline bool braid_mesh_cache_swap(braid_mesh_cache **cache, braid_mesh_cache **old, const braid_memory *memory,
                                         const braid_memory *old_memory)
{
    if (memory != old_memory)
        return false;
    braid_mesh_cache *unused = *cache;
    *cache = *old;
    *old = unused;
    return true;
}
