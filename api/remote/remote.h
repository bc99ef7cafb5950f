/// A connection to a server. Requests go over its socket one at a time, and rows through a ring for each writer and
/// each subscription.
///
/// One thread at a time is the deliverer: it holds `delivering`, waits on the watch, runs callbacks, and sends what
/// they have pushed. That is the library's thread until the first braid_poll(), and after it whoever is waiting.
#pragma once

#include "../api.h"

typedef struct connection connection;

typedef struct ring_port {
    braid_port base;
    connection *owner;
    braid_ring_writer *ring;
    _Atomic size_t deferred; ///< While it has pushes in the connection's queue, its ring is the deliverer's.
    bool has_ended, shutting_told;
    uint32_t losses_told;
    uint64_t channel;
    braid_arena arena;
    struct ring_port *next;
} ring_port;

typedef struct ring_subscription ring_subscription;

/// A ring that is read, for one subscription or for all that share it. It goes with the last of them.
typedef struct incoming_ring {
    braid_ring_reader *reader; ///< NULL once it has been shut.
    uint32_t number;           ///< If it is shared; or 0.
    ring_subscription *only;   ///< If it is not.
    braid_dict subscriptions;  ///< By their channels.
    braid_schema schema;
    const char *name;
    braid_arena arena;
    struct incoming_ring *next;
} incoming_ring;

struct ring_subscription {
    braid_subscription base;
    incoming_ring *ring;
    _Atomic bool is_closing;
    uint64_t channel;
    uint64_t next_row; ///< Its number, on a shared ring.
};

struct connection {
    braid_engine base;
    _Atomic bool is_cut_off, was_fed, is_overfull;
    _Atomic(const void *) poller; ///< Stands for the last thread that has polled; NULL before the first.
    _Atomic(const ring_port *) last_port;
    _Atomic uint64_t last_mark;

    pthread_mutex_t asking; ///< Guards these three.
    braid_client *client;
    ring_port *ports;
    braid_error loss; ///< Of a port's rows, for the next flush.

    alignas(BRAID_CACHE_LINE) pthread_mutex_t delivering; ///< Guards the rest of this group.
    pthread_cond_t changed;
    _Atomic unsigned visitors; ///< Threads that want the lock. The deliverer makes way for them.
    _Atomic bool has_had_rows; ///< Since the deliverer was last woken in advance.
    braid_watch *watch;
    incoming_ring *rings;
    uint64_t drains_asked, drains_done;
    bool is_closing;
    pthread_t thread;
    braid_error failure; ///< The first since the last flush or poll.

    pthread_mutex_t deferring; ///< Guards `deferred`.
    braid_buffer deferred, sending;
    _Atomic uint64_t deferred_count, sent_count;
};

/// Whether this thread is inside a callback of some connection.
extern _Thread_local bool braid_remote_is_calling;

/// Move a failure that has been kept, if there is one, to `error`.
static inline braid_status braid_failure_take(braid_error *kept, braid_error *error)
{
    const braid_status status = kept->status;
    if (status != BRAID_OK)
        *error = *kept;
    kept->status = BRAID_OK;
    return status;
}

// connection.c

/// Refuse from inside a callback; and otherwise see that what callbacks have pushed is in the rings.
braid_status braid_connection_enter(connection *self, braid_error *error);

/// Open a channel and give it to `take`. If that fails, it is closed again.
braid_status braid_connection_open_channel(connection *self, braid_message request,
                                           braid_status (*take)(void *user, const braid_channel *channel,
                                                                braid_error *error),
                                           void *user, braid_error *error);
void braid_connection_close_channel(connection *self, uint64_t channel);

// delivery.c

braid_status braid_delivery_start(connection *self, braid_error *error);
void braid_delivery_stop(connection *self);
void braid_delivery_free(connection *self);

/// Wait until the rows that are in the rings have been delivered, and what callbacks have pushed has been sent.
void braid_delivery_drain(connection *self);

/// For a thread that waits for the server, which may itself be waiting for us to read: deliver, if it falls to it.
void braid_delivery_help(connection *self);

/// A push has woken the server. If pushes have had results, wake the deliverer meanwhile rather than afterwards.
void braid_delivery_anticipate(connection *self);

/// Keep a failure for the next flush or poll; the caller is the deliverer. And take it, from outside.
void braid_delivery_note(connection *self, const braid_error *failure);
braid_status braid_delivery_take_failure(connection *self, braid_error *error);

braid_status braid_remote_poll(braid_engine *engine, int64_t timeout_us, braid_error *error);

/// Become the holder of `delivering` between two of the deliverer's turns, and let go again.
void braid_delivery_visit(connection *self);
void braid_delivery_leave(connection *self);

// subscriptions.c

braid_status braid_remote_subscribe(braid_engine *engine, const char *name, const char *condition,
                                    braid_row_caller caller, braid_subscription **out, braid_error *error);
braid_status braid_remote_unsubscribe(braid_subscription *subscription);

/// For the deliverer: hand out a ring's next record. False if nothing was waiting.
bool braid_incoming_deliver(connection *self, incoming_ring *ring);
void braid_incoming_free_all(connection *self);

// ports.c

braid_status braid_remote_open_port(braid_engine *engine, const char *name, braid_port **out, braid_error *error);
braid_status braid_remote_close_port(braid_engine *engine, braid_port *port);
void braid_remote_free_port(braid_port *port);
braid_port_push braid_remote_push;
braid_status braid_remote_advance(braid_port *port, int64_t watermark_us, braid_error *error);

static inline bool braid_has_deferred(const connection *self)
{
    return atomic_load_explicit(&self->deferred_count, memory_order_acquire) !=
           atomic_load_explicit(&self->sent_count, memory_order_acquire);
}

/// For the deliverer: send what callbacks have pushed so far.
void braid_ports_send_deferred(connection *self);

/// Fail once for each time that a port has lost rows: to a restart of its worker, or in a ring that was shut.
braid_status braid_ports_check(connection *self, braid_error *error);
