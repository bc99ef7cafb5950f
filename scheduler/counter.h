/// A count that one thread at a time keeps, and any may read. Keeping it costs no more than a plain one.
#pragma once

#include "base/base.h"

typedef _Atomic uint64_t braid_counter;

static inline uint64_t braid_counter_get(const braid_counter *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void braid_counter_set(braid_counter *counter, uint64_t count)
{
    atomic_store_explicit(counter, count, memory_order_relaxed);
}

static inline void braid_counter_add(braid_counter *counter, uint64_t more)
{
    braid_counter_set(counter, braid_counter_get(counter) + more);
}
