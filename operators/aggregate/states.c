#include "states.h"

braid_status braid_states_init(braid_states *states, braid_arena *arena, const braid_grouping *grouping,
                               braid_pool *pool)
{
    *states = (braid_states){BRAID_ARENA_NEW(arena, braid_state_slot, grouping->call_count), .pool = pool};
    if (!states->slots)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < grouping->call_count; i++) {
        const braid_aggregate *function = grouping->calls[i].function;
        states->slots[states->count++] = (braid_state_slot){function, states->size};
        states->size += braid_round_up(function->state_size, 16);
    }
    return BRAID_OK;
}

braid_status braid_states_merge(const braid_states *states, char *block, const char *other)
{
    for (size_t i = 0; i < states->count; i++) {
        const braid_state_slot slot = states->slots[i];
        BRAID_TRY(slot.function->merge(slot.function, block + slot.offset, other + slot.offset, states->pool));
    }
    return BRAID_OK;
}

void braid_states_clear(const braid_states *states, char *block)
{
    for (size_t i = 0; i < states->count; i++) {
        const braid_state_slot slot = states->slots[i];
        slot.function->clear(slot.function, block + slot.offset, states->pool);
    }
}

bool braid_states_results(const braid_states *states, char *block, braid_eval *eval, braid_value *results)
{
    for (size_t i = 0; i < states->count; i++) {
        const braid_state_slot slot = states->slots[i];
        const braid_value result = slot.function->result(slot.function, block + slot.offset, eval);
        if (braid_failed(result))
            return false;
        results[i] = result;
    }
    return true;
}

void braid_states_save(const braid_states *states, const char *block, braid_buffer *out)
{
    for (size_t i = 0; i < states->count; i++) {
        const braid_state_slot slot = states->slots[i];
        slot.function->save(slot.function, block + slot.offset, out);
    }
}

braid_status braid_states_restore(const braid_states *states, char *block, braid_snapshot *in)
{
    for (size_t i = 0; i < states->count; i++) {
        const braid_state_slot slot = states->slots[i];
        BRAID_TRY(slot.function->restore(slot.function, block + slot.offset, in, states->pool));
    }
    return braid_load_status(in);
}
