/// Events on their way between threads.
#pragma once

#include "base/base.h"

#include <braid/bus_module.h>

/// Writers add to `filling` under the bus's lock. The one reader swaps it for `draining` under the lock, and reads that
/// without.
typedef struct {
    braid_buffer filling, draining;
    size_t taken;
} braid_nats_queue;

/// False, and nothing is added, if the queue is full or memory ran out.
bool braid_nats_queue_add(braid_nats_queue *queue, const braid_bus_event *event);

/// Swap the two, if all of `draining` has been taken.
void braid_nats_queue_turn(braid_nats_queue *queue);

/// The next event of `draining`, valid until the next swap. False if there is none.
bool braid_nats_queue_take(braid_nats_queue *queue, braid_bus_event *event);

/// For the reader: drop all that has not been taken.
void braid_nats_queue_clear(braid_nats_queue *queue);
void braid_nats_queue_fini(braid_nats_queue *queue);
