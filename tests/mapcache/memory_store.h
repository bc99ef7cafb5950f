/// A map store for tests: random features in memory, with calls that can be made to fail or to wait.
#pragma once

#include "mapcache/mapcache.h"
#include "tests/support/support.h"

#include <semaphore.h>

enum { MOST_FEATURES = 400 };

typedef struct {
    braid_memory memory;
    braid_arena arena;
    size_t count;
    braid_value rows[MOST_FEATURES][BRAID_MAP_WIDTH]; ///< The id of each is its place here.
    braid_place places[MOST_FEATURES];

    _Atomic braid_status failure; ///< What every call gives, unless it is BRAID_OK.
    _Atomic size_t opens, finds, fetched;
    _Atomic bool is_held; ///< A `find` then posts `arrived`, and waits for `released`.
    sem_t arrived, released;
} memory_store;

/// Lines, points and triangles of up to `size_m`, within `spread_m` of a place. Some share vertices or are the same.
memory_store *memory_store_new(braid_point centre, double spread_m, double size_m, size_t count, uint64_t seed);
void memory_store_free(memory_store *store);

/// A spec for an atlas of it, with meshes of 50 m, a large cache and no patience.
braid_atlas_spec memory_store_spec(memory_store *store);

/// A place up to `metres` east or west, and north or south, of another.
braid_point scatter(braid_point centre, double metres, uint64_t *seed);
