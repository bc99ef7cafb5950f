#include "dict.h"

void braid_dict_fini(braid_dict *dict)
{
    braid_free(dict->slots);
    *dict = (braid_dict){.memory = dict->memory};
}

void braid_dict_clear(braid_dict *dict)
{
    if (dict->count)
        memset(dict->slots, 0, (dict->mask + 1) * sizeof *dict->slots);
    dict->count = 0;
}

static void place(braid_dict *dict, braid_dict_slot slot)
{
    size_t at = slot.hash & dict->mask;
    while (dict->slots[at].item)
        at = (at + 1) & dict->mask;
    dict->slots[at] = slot;
    dict->count++;
}

static BRAID_NOINLINE bool grow(braid_dict *dict)
{
    const size_t capacity = dict->slots ? 2 * (dict->mask + 1) : 8;
    braid_dict larger = {dict->memory, BRAID_NEW(dict->memory, braid_dict_slot, capacity), capacity - 1, 0};
    if (!larger.slots)
        return false;
    BRAID_DICT_EACH(slot, dict)
        place(&larger, *slot);
    braid_free(dict->slots);
    *dict = larger;
    return true;
}

bool braid_dict_add(braid_dict *dict, uint64_t hash, void *item)
{
    if (2 * dict->count >= dict->mask && !grow(dict))
        return false;
    place(dict, (braid_dict_slot){hash, item});
    return true;
}

void braid_dict_remove(braid_dict *dict, uint64_t hash, const void *item)
{
    const size_t mask = dict->mask;
    braid_dict_slot *slots = dict->slots;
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
    dict->count--;
}
