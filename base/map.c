#include "map.h"

void braid_map_fini(braid_map *map)
{
    braid_free(map->slots);
    *map = (braid_map){.memory = map->memory};
}

void braid_map_clear(braid_map *map)
{
    if (map->count)
        memset(map->slots, 0, (map->mask + 1) * sizeof *map->slots);
    map->count = 0;
}

static void place(braid_map *map, braid_map_slot slot)
{
    size_t at = slot.hash & map->mask;
    while (map->slots[at].item)
        at = (at + 1) & map->mask;
    map->slots[at] = slot;
    map->count++;
}

static BRAID_NOINLINE bool grow(braid_map *map)
{
    const size_t capacity = map->slots ? 2 * (map->mask + 1) : 8;
    braid_map larger = {map->memory, BRAID_NEW(map->memory, braid_map_slot, capacity), capacity - 1, 0};
    if (!larger.slots)
        return false;
    BRAID_MAP_EACH(slot, map)
        place(&larger, *slot);
    braid_free(map->slots);
    *map = larger;
    return true;
}

bool braid_map_add(braid_map *map, uint64_t hash, void *item)
{
    if (2 * map->count >= map->mask && !grow(map))
        return false;
    place(map, (braid_map_slot){hash, item});
    return true;
}

void braid_map_remove(braid_map *map, uint64_t hash, const void *item)
{
    const size_t mask = map->mask;
    braid_map_slot *slots = map->slots;
    size_t hole = hash & mask;
    while (slots[hole].item != item)
        hole = (hole + 1) & mask;
    // Pull back each later item of the run whose home is not after the hole.
    for (size_t at = (hole + 1) & mask; slots[at].item; at = (at + 1) & mask) {
        if (((at - slots[at].hash) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].item = NULL;
    map->count--;
}
