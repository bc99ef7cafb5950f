/// The states of a group's aggregates, side by side in one block.
#pragma once

#include "../saving.h"
#include "aggregate.h"

typedef struct {
    const braid_aggregate *function;
    size_t offset;
} braid_state_slot;

/// How such a block is laid out, or some of its states. A block starts as zeros.
typedef struct {
    braid_state_slot *slots;
    size_t count, size;
    braid_pool *pool; ///< Where the states take their pieces.
} braid_states;

braid_status braid_states_init(braid_states *states, braid_arena *arena, const braid_grouping *grouping,
                               braid_pool *pool);

/// Add to `block` all that `other` has taken.
braid_status braid_states_merge(const braid_states *states, char *block, const char *other);
void braid_states_clear(const braid_states *states, char *block);

/// Write a value for each state to `results`. False if one failed.
bool braid_states_results(const braid_states *states, char *block, braid_eval *eval, braid_value *results);

void braid_states_save(const braid_states *states, const char *block, braid_buffer *out);
braid_status braid_states_restore(const braid_states *states, char *block, braid_snapshot *in);
