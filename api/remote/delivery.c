// Who runs the callbacks of a connection's subscriptions.
#include "remote.h"

#include <errno.h>
#include <signal.h>

static _Thread_local const connection *sending_for;

static const void *this_thread(void)
{
    return (const void *)&sending_for;
}

void braid_delivery_note(connection *self, const braid_error *failure)
{
    if (self->failure.status == BRAID_OK)
        self->failure = *failure;
}

// ---- The deliverer's work

static bool deliver_round(connection *self)
{
    bool has_delivered = false;
    for (incoming_ring *ring = self->rings; ring; ring = ring->next)
        has_delivered |= braid_incoming_deliver(self, ring);
    return has_delivered;
}

static void deliver_all(connection *self)
{
    for (incoming_ring *ring = self->rings; ring; ring = ring->next) {
        const uint64_t horizon = ring->reader ? braid_ring_horizon(ring->reader) : 0;
        while (ring->reader && !braid_ring_has_passed(ring->reader, horizon) && braid_incoming_deliver(self, ring))
            continue;
    }
}

static void send_deferred(connection *self)
{
    if (BRAID_LIKELY(!braid_has_deferred(self)))
        return;
    sending_for = self;
    braid_ports_send_deferred(self);
    sending_for = NULL;
}

static void drain(connection *self)
{
    deliver_all(self);
    send_deferred(self);
    self->drains_done = self->drains_asked;
    pthread_cond_broadcast(&self->changed);
}

// Wait for rows and deliver some, unless a visitor or the time limit comes first. False if there were none.
static bool take_turn(connection *self, int64_t timeout_us)
{
    if (braid_watch_wait(self->watch, braid_has_deferred(self) ? 0 : timeout_us) & BRAID_WOKEN_BY_DESCRIPTOR) {
        braid_watch_remove_descriptor(self->watch, braid_client_lifeline(self->client));
        atomic_store(&self->is_cut_off, true);
    }
    const bool has_delivered = deliver_round(self);
    send_deferred(self);
    return has_delivered;
}

static void *run_thread(void *user)
{
    connection *self = user;
    pthread_mutex_lock(&self->delivering);
    while (!self->is_closing && !atomic_load(&self->poller)) {
        if (self->drains_done != self->drains_asked)
            drain(self);
        else if (atomic_load(&self->visitors))
            pthread_cond_wait(&self->changed, &self->delivering);
        else if (take_turn(self, -1))
            atomic_store_explicit(&self->has_had_rows, true, memory_order_relaxed);
    }
    pthread_mutex_unlock(&self->delivering);
    return NULL;
}

void braid_delivery_anticipate(connection *self)
{
    if (atomic_exchange_explicit(&self->has_had_rows, false, memory_order_relaxed))
        braid_watch_nudge(self->watch);
}

// ---- Visitors

void braid_delivery_visit(connection *self)
{
    atomic_fetch_add(&self->visitors, 1);
    braid_watch_nudge(self->watch);
    pthread_mutex_lock(&self->delivering);
}

void braid_delivery_leave(connection *self)
{
    atomic_fetch_sub(&self->visitors, 1);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->delivering);
}

void braid_delivery_drain(connection *self)
{
    braid_delivery_visit(self);
    const uint64_t ticket = ++self->drains_asked;
    pthread_cond_broadcast(&self->changed);
    while (self->drains_done < ticket && !atomic_load(&self->poller))
        pthread_cond_wait(&self->changed, &self->delivering);
    if (self->drains_done < ticket)
        drain(self);
    braid_delivery_leave(self);
}

braid_status braid_delivery_take_failure(connection *self, braid_error *error)
{
    braid_delivery_visit(self);
    const braid_status status = braid_failure_take(&self->failure, error);
    braid_delivery_leave(self);
    return status;
}

void braid_delivery_help(connection *self)
{
    if (sending_for == self) {
        deliver_all(self);
    } else if (atomic_load(&self->poller) == this_thread() && pthread_mutex_trylock(&self->delivering) == 0) {
        deliver_all(self);
        pthread_mutex_unlock(&self->delivering);
    }
}

braid_status braid_remote_poll(braid_engine *engine, int64_t timeout_us, braid_error *error)
{
    connection *self = (connection *)engine;
    BRAID_TRY(braid_connection_enter(self, error));
    if (BRAID_UNLIKELY(atomic_load(&self->poller) != this_thread())) {
        braid_delivery_visit(self);
        atomic_store(&self->poller, this_thread());
        braid_delivery_leave(self);
    }
    const int64_t began_us = timeout_us > 0 ? braid_steady_clock_ns() / 1000 : 0;
    bool has_delivered = false, was_cut_off = false;
    pthread_mutex_lock(&self->delivering);
    for (int64_t left_us = timeout_us; !has_delivered && !was_cut_off;) {
        while (atomic_load(&self->visitors))
            pthread_cond_wait(&self->changed, &self->delivering);
        has_delivered = take_turn(self, atomic_load(&self->is_cut_off) ? 0 : left_us);
        was_cut_off = !has_delivered && atomic_load(&self->is_cut_off);
        if (timeout_us > 0 && !has_delivered)
            left_us = BRAID_MAX(timeout_us - (braid_steady_clock_ns() / 1000 - began_us), 0);
        if (!left_us)
            break;
    }
    const braid_status status = braid_failure_take(&self->failure, error);
    pthread_mutex_unlock(&self->delivering);
    return status == BRAID_OK && was_cut_off ? braid_client_fail_cut_off(self->client, error) : status;
}

// ---- The thread

// The thread takes none of the host's signals.
braid_status braid_delivery_start(connection *self, braid_error *error)
{
    sigset_t all, before;
    BRAID_TRY(braid_watch_new(self->base.memory, false, &self->watch, error));
    BRAID_TRY(braid_watch_add_descriptor(self->watch, braid_client_lifeline(self->client), error));
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int cause = pthread_create(&self->thread, NULL, run_thread, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return cause ? braid_fail_system(error, "start", "a thread for callbacks") : BRAID_OK;
}

void braid_delivery_stop(connection *self)
{
    braid_delivery_visit(self);
    self->is_closing = true;
    braid_delivery_leave(self);
    pthread_join(self->thread, NULL);
}

void braid_delivery_free(connection *self)
{
    braid_incoming_free_all(self);
    braid_watch_free(self->watch);
}
