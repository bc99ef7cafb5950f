/// A cluster's bus over NATS. The node's calls only fill and empty queues. A thread, the keeper, makes the connection
/// and the watch, makes them again, and sends; the library's threads bring in what arrives.
#pragma once

#include "bus_queue.h"
#include "client.h"

#include <pthread.h>

#define BRAID_NATS_BUCKET "braid"
#define BRAID_NATS_KEYS "$KV." BRAID_NATS_BUCKET "."
#define BRAID_NATS_NODES "braid.node."

enum { BRAID_NATS_NAME_BYTES = 256 };

typedef struct {
    natsSubscription *subscription; ///< NULL while there is no watch. What another one brings is stale.
    uint64_t last_revision;         ///< The store's, when the watch started.
    uint64_t delivered;
    int64_t heard_ns;
    bool is_current;
} braid_nats_watch;

typedef struct {
    braid_arena arena;
    const char *options[BRAID_NATS_OPTION_COUNT];
    braid_connector_request request;
    int descriptor;
    pthread_t keeper;

    // The keeper's own.
    natsConnection *connection;
    natsSubscription *listening, *watching;
    natsInbox *inbox; ///< Of the watch, where the store also answers writes.

    pthread_mutex_t lock; ///< For all below.
    pthread_cond_t changed;
    char address[BRAID_NATS_NAME_BYTES];
    braid_nats_queue entries, messages; ///< For the node.
    braid_nats_queue writes, sends;     ///< For the keeper.
    braid_nats_watch watch;
    braid_error fault;
    size_t subscriptions; ///< Whose callbacks may still come.
    bool is_connected, is_interrupted, is_signalled, is_closing;
} braid_nats_bus;

// These four are called under the lock.

/// Make the descriptor readable.
void braid_nats_bus_signal(braid_nats_bus *self);

/// Keep a fault, or NULL for none.
void braid_nats_bus_blame(braid_nats_bus *self, const braid_error *fault);

/// End the watch, if there is one. The keeper starts another.
void braid_nats_watch_interrupt(braid_nats_bus *self);

/// End the watch if the server has been silent for too long.
void braid_nats_watch_check(braid_nats_bus *self);

// These are the keeper's.

void *braid_nats_bus_keep(void *bus);
braid_status braid_nats_bus_subscribe(braid_nats_bus *self, const char *subject, natsMsgHandler handler,
                                      natsSubscription **out, braid_error *error);
braid_status braid_nats_watch_start(braid_nats_bus *self, braid_error *error);
void braid_nats_watch_end(braid_nats_bus *self);
natsStatus braid_nats_store_write(braid_nats_bus *self, const braid_bus_event *entry);
