#include "zones.h"

enum { SLOTS = 2048, MOST_PROBES = 32 }; // There are about 600 zones.

/// Immutable once it is in a slot. It lies in its own arena.
typedef struct {
    braid_arena arena;
    const char *name;
    const braid_zone *zone;
} entry;

static braid_memory memory;
static _Atomic(const entry *) slots[SLOTS];

/// Load a zone into an empty slot, unless another thread fills the slot first.
static braid_status fill(_Atomic(const entry *) *slot, const char *name, braid_error *error)
{
    braid_arena arena = {.memory = &memory};
    entry *made = BRAID_ARENA_NEW(&arena, entry, 1);
    const entry *empty = NULL;
    if (made)
        made->name = braid_arena_string(&arena, name, strlen(name));
    const braid_status status =
        made && made->name ? braid_zone_load(&arena, name, &made->zone, error) : braid_fail_memory(error);
    if (status == BRAID_OK)
        made->arena = arena;
    // R1, pairs with A1 in braid_zones_find(): whoever sees the entry sees its whole zone.
    if (status != BRAID_OK ||
        !atomic_compare_exchange_strong_explicit(slot, &empty, made, memory_order_release, memory_order_relaxed))
        braid_arena_fini(&arena);
    return status;
}

braid_status braid_zones_find(braid_arena *scratch, const char *name, const braid_zone **out, braid_error *error)
{
    const uint64_t hash = braid_name_hash(name);
    for (size_t probe = 0; probe < MOST_PROBES;) {
        _Atomic(const entry *) *slot = &slots[(hash + probe) % SLOTS];
        const entry *found = atomic_load_explicit(slot, memory_order_acquire); // A1, pairs with R1 in fill().
        if (!found) {
            BRAID_TRY(fill(slot, name, error));
        } else if (braid_name_equal(found->name, name)) {
            *out = found->zone;
            return BRAID_OK;
        } else {
            probe++;
        }
    }
    return braid_zone_load(scratch, name, out, error);
}
