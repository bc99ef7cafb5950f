// The thread that keeps the bus connected, and sends what the node has queued.
#include "bus.h"

#include <stdio.h>

enum { LOOK_MS = 100, RETRY_MS = 150, RETRY_REFUSED_MS = 1000, LAST_FLUSH_MS = 1000, HEADER_BYTES = 1024 };

static struct timespec after_ms(int64_t ms)
{
    const int64_t ns = braid_steady_clock_ns() + ms * 1000 * 1000;
    return (struct timespec){ns / 1000000000, ns % 1000000000};
}

// False once the time has come.
static bool await_change(braid_nats_bus *self, const struct timespec *limit)
{
    return pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, limit) == 0;
}

// ---- Receiving

static void count_subscription(braid_nats_bus *self, bool is_new)
{
    pthread_mutex_lock(&self->lock);
    self->subscriptions = is_new ? self->subscriptions + 1 : self->subscriptions - 1;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

static void on_last_callback(void *bus)
{
    count_subscription(bus, false);
}

braid_status braid_nats_bus_subscribe(braid_nats_bus *self, const char *subject, natsMsgHandler handler,
                                      natsSubscription **out, braid_error *error)
{
    BRAID_TRY(braid_nats_judge(natsConnection_Subscribe(out, self->connection, subject, handler, self), error));
    count_subscription(self, true);
    const natsStatus outcome = natsSubscription_SetOnCompleteCB(*out, on_last_callback, self);
    if (outcome != NATS_OK)
        count_subscription(self, false);
    BRAID_TRY(braid_nats_judge(outcome, error));
    return braid_nats_limit_pending(*out, error);
}

static void on_message(BRAID_UNUSED natsConnection *connection, BRAID_UNUSED natsSubscription *subscription,
                       natsMsg *message, void *bus)
{
    braid_nats_bus *self = bus;
    const braid_bus_event event = {
        .kind = BRAID_BUS_MESSAGE, .bytes = natsMsg_GetData(message), .length = (size_t)natsMsg_GetDataLength(message)};
    pthread_mutex_lock(&self->lock);
    if (braid_nats_queue_add(&self->messages, &event))
        braid_nats_bus_signal(self);
    pthread_mutex_unlock(&self->lock);
    natsMsg_Destroy(message);
}

// ---- A connection

static braid_status connect_bus(braid_nats_bus *self, braid_error *error)
{
    char subject[sizeof BRAID_NATS_NODES + BRAID_NATS_NAME_BYTES];
    BRAID_TRY(braid_nats_connect(&self->request, true, &self->connection, error));
    const int64_t most_bytes = natsConnection_GetMaxPayload(self->connection);
    if (most_bytes < BRAID_BUS_MAX_BYTES + HEADER_BYTES) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                        "the NATS server's max_payload of %lld bytes is too small", (long long)most_bytes);
        braid_error_hint(error, "Set it to 1MB, which is the default.");
        return BRAID_ERR_INVALID;
    }
    (void)snprintf(subject, sizeof subject, BRAID_NATS_NODES "%s", self->address);
    BRAID_TRY(braid_nats_bus_subscribe(self, subject, on_message, &self->listening, error));
    return braid_nats_confirm(self->connection, error);
}

static void disconnect(braid_nats_bus *self, const braid_error *cause)
{
    pthread_mutex_lock(&self->lock);
    braid_nats_watch_interrupt(self);
    braid_nats_bus_blame(self, cause);
    self->is_connected = false;
    braid_nats_queue_clear(&self->writes);
    braid_nats_queue_clear(&self->sends);
    pthread_mutex_unlock(&self->lock);
    natsConnection_Close(self->connection);
    braid_nats_watch_end(self);
    natsSubscription_Destroy(self->listening);
    natsConnection_Destroy(self->connection);
    self->listening = NULL;
    self->connection = NULL;
}

// A server that denies a subject keeps the connection, and only complains.
static braid_status check_connection(braid_nats_bus *self, braid_error *error)
{
    if (natsConnection_IsClosed(self->connection))
        return braid_fail(error, BRAID_ERR_STATE, "the connection to NATS was lost");
    if (natsConnection_GetLastError(self->connection, &(const char *){NULL}) == NATS_NOT_PERMITTED)
        return braid_nats_confirm(self->connection, error);
    return BRAID_OK;
}

static braid_status send_queued(braid_nats_bus *self, braid_error *error)
{
    braid_bus_event event;
    while (braid_nats_queue_take(&self->writes, &event))
        BRAID_TRY(braid_nats_judge(braid_nats_store_write(self, &event), error));
    while (braid_nats_queue_take(&self->sends, &event)) {
        char subject[sizeof BRAID_NATS_NODES + BRAID_NATS_NAME_BYTES];
        (void)snprintf(subject, sizeof subject, BRAID_NATS_NODES "%s", event.key);
        BRAID_TRY(
            braid_nats_judge(natsConnection_Publish(self->connection, subject, event.bytes, (int)event.length), error));
    }
    return BRAID_OK;
}

typedef struct {
    bool needs_watch, is_closing;
} duties;

static duties await_duties(braid_nats_bus *self)
{
    const struct timespec limit = after_ms(LOOK_MS);
    pthread_mutex_lock(&self->lock);
    self->is_connected = true;
    while (!self->is_closing && self->watch.subscription && !self->writes.filling.length &&
           !self->sends.filling.length && await_change(self, &limit))
        continue;
    braid_nats_watch_check(self);
    braid_nats_queue_turn(&self->writes);
    braid_nats_queue_turn(&self->sends);
    const duties found = {!self->watch.subscription, self->is_closing};
    pthread_mutex_unlock(&self->lock);
    return found;
}

// Until the connection fails or the bus closes.
static braid_status serve(braid_nats_bus *self, braid_error *error)
{
    BRAID_TRY(connect_bus(self, error));
    for (;;) {
        const duties due = await_duties(self);
        BRAID_TRY(check_connection(self, error));
        if (due.needs_watch && !due.is_closing)
            BRAID_TRY(braid_nats_watch_start(self, error));
        BRAID_TRY(send_queued(self, error));
        if (due.is_closing)
            return braid_nats_judge(natsConnection_FlushTimeout(self->connection, LAST_FLUSH_MS), error);
    }
}

// Wait for that long, and until there is an address. False if the bus is closing.
static bool await_attempt(braid_nats_bus *self, int64_t ms)
{
    const struct timespec limit = after_ms(ms);
    pthread_mutex_lock(&self->lock);
    while (!self->is_closing && await_change(self, &limit))
        continue;
    while (self->subscriptions || !(self->is_closing || self->address[0]))
        pthread_cond_wait(&self->changed, &self->lock);
    const bool goes_on = !self->is_closing;
    pthread_mutex_unlock(&self->lock);
    return goes_on;
}

void *braid_nats_bus_keep(void *bus)
{
    braid_nats_bus *self = bus;
    for (int64_t pause_ms = 0; await_attempt(self, pause_ms);) {
        braid_error error = {0};
        pause_ms = serve(self, &error) == BRAID_ERR_INVALID ? RETRY_REFUSED_MS : RETRY_MS;
        disconnect(self, &error);
    }
    return NULL;
}
