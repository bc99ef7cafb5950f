// Subscriptions of a connection, and who runs their callbacks.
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

static void release_ring(connection *self, ring_subscription *subscription)
{
    if (subscription->ring)
        braid_watch_remove(self->watch, subscription->ring);
    braid_ring_reader_free(subscription->ring);
    subscription->ring = NULL;
}

// False if nothing was waiting.
static bool deliver_record(connection *self, ring_subscription *subscription)
{
    braid_row_caller *caller = &subscription->base.caller;
    braid_record record;
    braid_error failure;
    if (!subscription->ring)
        return false;
    if (BRAID_UNLIKELY(braid_ring_take(subscription->ring, &record, &failure) != BRAID_OK)) {
        braid_error_prefix(&failure, "the subscription to \"%s\" has ended", subscription->name);
        if (!subscription->is_closing)
            braid_delivery_note(self, &failure);
        release_ring(self, subscription);
        return true;
    }
    if (record.kind == BRAID_RECORD_ROWS) {
        braid_remote_is_calling = true;
        braid_row_caller_call(caller, &record.batch);
        braid_remote_is_calling = false;
    } else if (record.kind == BRAID_RECORD_GAP) {
        caller->missed += record.missed;
        caller->follows_gap = true;
    }
    return record.kind != BRAID_RECORD_NONE;
}

static bool deliver_round(connection *self)
{
    bool has_delivered = false;
    for (ring_subscription *each = self->subscriptions; each; each = each->next)
        has_delivered |= deliver_record(self, each);
    return has_delivered;
}

static void deliver_all(connection *self)
{
    for (ring_subscription *each = self->subscriptions; each; each = each->next) {
        const uint64_t horizon = each->ring ? braid_ring_horizon(each->ring) : 0;
        while (each->ring && !braid_ring_has_passed(each->ring, horizon) && deliver_record(self, each))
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

static void visit(connection *self)
{
    atomic_fetch_add(&self->visitors, 1);
    braid_watch_nudge(self->watch);
    pthread_mutex_lock(&self->delivering);
}

static void leave(connection *self)
{
    atomic_fetch_sub(&self->visitors, 1);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->delivering);
}

void braid_delivery_drain(connection *self)
{
    visit(self);
    const uint64_t ticket = ++self->drains_asked;
    pthread_cond_broadcast(&self->changed);
    while (self->drains_done < ticket && !atomic_load(&self->poller))
        pthread_cond_wait(&self->changed, &self->delivering);
    if (self->drains_done < ticket)
        drain(self);
    leave(self);
}

braid_status braid_delivery_take_failure(connection *self, braid_error *error)
{
    visit(self);
    const braid_status status = braid_failure_take(&self->failure, error);
    leave(self);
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
        visit(self);
        atomic_store(&self->poller, this_thread());
        leave(self);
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

// ---- Subscriptions

static void free_subscription(connection *self, ring_subscription *subscription)
{
    release_ring(self, subscription);
    braid_arena_fini(&subscription->arena);
    braid_free(subscription);
}

static void remove_subscription(connection *self, ring_subscription *subscription)
{
    visit(self);
    ring_subscription **place = &self->subscriptions;
    while (*place && *place != subscription)
        place = &(*place)->next;
    if (*place)
        *place = subscription->next;
    free_subscription(self, subscription);
    leave(self);
}

// The ring is read from now on, since a file may fill it before the server has answered.
static braid_status take_channel(void *user, const braid_channel *channel, braid_error *error)
{
    ring_subscription *subscription = user;
    connection *self = (connection *)subscription->base.engine;
    const braid_ring_reader_options options = {.schema = channel->heading.schema, .trusting = true};
    subscription->channel = channel->number;
    if (!braid_schema_keep(&subscription->arena, options.schema, &subscription->base.caller.schema))
        return braid_fail_memory(error);
    BRAID_TRY(braid_ring_reader_open(self->base.memory, channel->ring, &options, &subscription->ring, error));
    visit(self);
    const braid_status status = braid_watch_add(self->watch, subscription->ring, error);
    ring_subscription **last = &self->subscriptions;
    while (*last)
        last = &(*last)->next;
    *last = status == BRAID_OK ? subscription : NULL;
    leave(self);
    return status;
}

braid_status braid_remote_subscribe(braid_engine *engine, const char *name, braid_row_caller caller,
                                    braid_subscription **out, braid_error *error)
{
    connection *self = (connection *)engine;
    BRAID_TRY(braid_connection_enter(self, error));
    ring_subscription *made = BRAID_NEW(engine->memory, ring_subscription, 1);
    if (!made)
        return braid_fail_memory(error);
    *made = (ring_subscription){.base = {caller, engine}, .arena.memory = engine->memory};
    made->name = braid_arena_print(&made->arena, "%s", name);
    const braid_status status =
        made->name ? braid_connection_open_channel(self, BRAID_ASK_SUBSCRIBE, name, take_channel, made, error)
                   : braid_fail_memory(error);
    if (status == BRAID_OK)
        *out = &made->base;
    else
        remove_subscription(self, made);
    return status;
}

braid_status braid_remote_unsubscribe(braid_subscription *subscription)
{
    connection *self = (connection *)subscription->engine;
    ring_subscription *ending = (ring_subscription *)subscription;
    BRAID_TRY(braid_connection_enter(self, NULL));
    ending->is_closing = true;
    braid_connection_close_channel(self, ending->channel);
    braid_delivery_drain(self);
    remove_subscription(self, ending);
    return BRAID_OK;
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
    visit(self);
    self->is_closing = true;
    leave(self);
    pthread_join(self->thread, NULL);
}

void braid_delivery_free(connection *self)
{
    for (ring_subscription *next; self->subscriptions; self->subscriptions = next) {
        next = self->subscriptions->next;
        free_subscription(self, self->subscriptions);
    }
    braid_watch_free(self->watch);
}
