// Sets of names, as orders list them.
#include "host.h"

braid_status braid_name_set_fill(braid_name_set *set, braid_memory *memory, braid_span list, braid_error *error)
{
    set->list.memory = set->names.memory = memory;
    set->list.length = 0;
    braid_map_clear(&set->names);
    braid_buffer_add(&set->list, list.bytes, list.length);
    if (set->list.failed)
        return braid_fail_memory(error);
    BRAID_EACH_LISTED(name, braid_span_in(&set->list))
        if (!braid_map_add(&set->names, braid_name_hash(name), (void *)name))
            return braid_fail_memory(error);
    return BRAID_OK;
}

bool braid_name_set_has(void *set, const char *name)
{
    const uint64_t hash = braid_name_hash(name);
    BRAID_MAP_EACH_MATCH(slot, &((const braid_name_set *)set)->names, hash)
        if (braid_name_equal(slot->item, name))
            return true;
    return false;
}

void braid_name_set_fini(braid_name_set *set)
{
    braid_buffer_fini(&set->list);
    braid_map_fini(&set->names);
}
