// Sets of names, as orders list them.
#include "host.h"

braid_status braid_name_set_add(braid_name_set *set, braid_memory *memory, braid_span list, braid_error *error)
{
    set->arena.memory = set->names.memory = memory;
    if (!list.length)
        return BRAID_OK;
    const braid_span copy = {braid_arena_string(&set->arena, list.bytes, list.length), list.length};
    if (!copy.bytes)
        return braid_fail_memory(error);
    BRAID_EACH_LISTED(name, copy)
        if (!braid_dict_add(&set->names, braid_name_hash(name), (void *)name))
            return braid_fail_memory(error);
    return BRAID_OK;
}

bool braid_name_set_has(const braid_name_set *set, const char *name)
{
    const uint64_t hash = braid_name_hash(name);
    BRAID_DICT_EACH_MATCH(slot, &set->names, hash)
        if (braid_name_equal(slot->item, name))
            return true;
    return false;
}

void braid_name_set_fini(braid_name_set *set)
{
    braid_arena_fini(&set->arena);
    braid_dict_fini(&set->names);
    *set = (braid_name_set){0};
}
