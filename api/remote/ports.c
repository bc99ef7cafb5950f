// Writers of a connection. A callback must not wait for room, since the server may be waiting for its thread to read:
// so its pushes are deferred to a queue, which the deliverer sends.
#include "remote.h"

// Past the first, pushes from outside callbacks wait until the queue has been worked off.
enum { OVERFULL_BYTES = 64 * 1024, MOST_DEFERRED_BYTES = 256 << 20 };

// One push: some rows, or else a watermark. In the queue it has at most one row, which follows it, packed.
typedef struct {
    alignas(sizeof(braid_value)) ring_port *port;
    size_t count, row_bytes;
    int64_t watermark_us;
} push;

static bool keep_waiting(void *user)
{
    connection *owner = user;
    braid_delivery_help(owner);
    if (braid_client_is_cut_off(owner->client))
        atomic_store(&owner->is_cut_off, true);
    return !atomic_load(&owner->is_cut_off);
}

// The marks let the server keep the order of pushes to different writers.
static inline braid_status put(const push *what, const braid_value *rows, braid_error *error)
{
    const ring_port *port = what->port;
    connection *owner = port->owner;
    if (BRAID_UNLIKELY(atomic_load_explicit(&owner->last_port, memory_order_relaxed) != port)) {
        atomic_store_explicit(&owner->last_port, port, memory_order_relaxed);
        const uint64_t mark = atomic_fetch_add_explicit(&owner->last_mark, 1, memory_order_relaxed) + 1;
        BRAID_TRY(braid_ring_put_mark(port->ring, mark, error));
    }
    return what->count ? braid_ring_put_rows(port->ring, rows, what->count, error)
                       : braid_ring_put_watermark(port->ring, what->watermark_us, error);
}

static inline braid_status send_push(const push *what, const braid_value *rows, braid_error *error)
{
    const braid_status status = put(what, rows, error);
    if (BRAID_UNLIKELY(status == BRAID_ERR_LIMIT && atomic_load(&what->port->owner->is_cut_off)))
        return braid_client_fail_cut_off(what->port->owner->client, error);
    return status;
}

// ---- Deferring

static bool enqueue(connection *owner, push what, const braid_value *row)
{
    const size_t width = row ? what.port->base.schema.count : 0;
    what.count = row != NULL;
    what.row_bytes = braid_round_up(braid_row_size(row, width), alignof(push));
    if (owner->deferred.length > MOST_DEFERRED_BYTES)
        return false;
    push *queued = (push *)(void *)braid_buffer_room(&owner->deferred, sizeof what + what.row_bytes);
    if (!queued)
        return false;
    *queued = what;
    braid_row_pack((braid_value *)(queued + 1), row, width);
    owner->deferred.length += sizeof what + what.row_bytes;
    atomic_fetch_add(&what.port->deferred, 1);
    atomic_fetch_add(&owner->deferred_count, 1);
    return true;
}

static BRAID_NOINLINE braid_status defer(const push *what, const braid_value *rows, braid_error *error)
{
    connection *owner = what->port->owner;
    pthread_mutex_lock(&owner->deferring);
    bool whole = what->count || enqueue(owner, *what, NULL);
    for (size_t i = 0; whole && i < what->count; i++)
        whole = enqueue(owner, *what, rows + i * what->port->base.schema.count);
    if (owner->deferred.length > OVERFULL_BYTES)
        atomic_store(&owner->is_overfull, true);
    pthread_mutex_unlock(&owner->deferring);
    braid_watch_nudge(owner->watch); // The callback may be another connection's.
    return whole ? BRAID_OK : braid_fail_memory(error);
}

void braid_ports_send_deferred(connection *self)
{
    pthread_mutex_lock(&self->deferring);
    const braid_buffer taken = self->deferred;
    self->deferred = self->sending;
    pthread_mutex_unlock(&self->deferring);
    for (size_t at = 0; at < taken.length;) {
        push *next = (push *)(void *)(taken.bytes + at);
        braid_value *row = (braid_value *)(next + 1);
        braid_error failure;
        braid_row_open(row, next->count * next->port->base.schema.count);
        if (send_push(next, row, &failure) != BRAID_OK)
            braid_delivery_note(self, &failure);
        at += sizeof *next + next->row_bytes;
        atomic_fetch_sub(&next->port->deferred, 1);
        atomic_fetch_add(&self->sent_count, 1);
    }
    self->sending = (braid_buffer){taken.memory, taken.bytes, 0, taken.capacity, false};
    pthread_mutex_lock(&self->deferring);
    atomic_store(&self->is_overfull, self->deferred.length > OVERFULL_BYTES);
    pthread_mutex_unlock(&self->deferring);
}

// ---- Pushing

static inline braid_status submit(const push *what, const braid_value *rows, braid_error *error)
{
    ring_port *port = what->port;
    connection *owner = port->owner;
    if (BRAID_UNLIKELY(atomic_load_explicit(&owner->is_cut_off, memory_order_relaxed)))
        return braid_client_fail_cut_off(owner->client, error);
    if (BRAID_UNLIKELY(port->has_ended))
        return braid_port_fail(&port->base, BRAID_ERR_STATE, error);
    if (braid_remote_is_calling)
        return defer(what, rows, error);
    while (BRAID_UNLIKELY(atomic_load_explicit(&port->deferred, memory_order_acquire) ||
                          atomic_load_explicit(&owner->is_overfull, memory_order_relaxed)))
        braid_delivery_drain(owner);
    if (BRAID_UNLIKELY(!atomic_load_explicit(&owner->was_fed, memory_order_relaxed)))
        atomic_store_explicit(&owner->was_fed, true, memory_order_relaxed);
    BRAID_TRY(send_push(what, rows, error));
    if (BRAID_UNLIKELY(braid_ring_has_woken(port->ring)))
        braid_delivery_anticipate(owner);
    return BRAID_OK;
}

braid_status braid_remote_push(braid_port *port, const braid_value *rows, size_t count, braid_error *error)
{
    return submit(&(push){.port = (ring_port *)port, .count = count}, rows, error);
}

// The server takes what has been published before it acts on any request, so after an empty one the end holds for
// the stream's other writers too.
braid_status braid_remote_advance(braid_port *port, int64_t watermark_us, braid_error *error)
{
    ring_port *self = (ring_port *)port;
    BRAID_TRY(submit(&(push){.port = self, .watermark_us = watermark_us}, NULL, error));
    self->has_ended = watermark_us == BRAID_END_OF_TIME;
    return self->has_ended && !braid_remote_is_calling ? braid_exec(&self->owner->base, "", error) : BRAID_OK;
}

// ---- Opening and closing

static braid_status take_channel(void *user, const braid_channel *channel, braid_error *error)
{
    ring_port *port = user;
    const braid_heading *heading = &channel->heading;
    const braid_ring_writer_options options = {
        .schema = heading->schema, .keep_waiting = keep_waiting, .user = port->owner};
    port->channel = channel->number;
    port->base = (braid_port){.name = braid_arena_print(&port->arena, "%s", heading->name ? heading->name : ""),
                              .is_table = heading->is_table,
                              .has_watermark = heading->has_watermark};
    if (!port->base.name || !braid_schema_keep(&port->arena, heading->schema, &port->base.schema))
        return braid_fail_memory(error);
    return braid_ring_writer_open(port->arena.memory, channel->ring, &options, &port->ring, error);
}

braid_status braid_remote_open_port(braid_engine *engine, const char *name, braid_port **out, braid_error *error)
{
    connection *self = (connection *)engine;
    ring_port *port = braid_allocate_lines(engine->memory, sizeof *port);
    if (!port)
        return braid_fail_memory(error);
    port->owner = self;
    port->arena.memory = engine->memory;
    const braid_message request = {.kind = BRAID_ASK_WRITER, .name = braid_span_of(name)};
    const braid_status status = braid_connection_open_channel(self, request, take_channel, port, error);
    if (status != BRAID_OK) {
        braid_remote_free_port(&port->base);
        return status;
    }
    pthread_mutex_lock(&self->asking);
    port->next = self->ports;
    self->ports = port;
    pthread_mutex_unlock(&self->asking);
    *out = &port->base;
    return BRAID_OK;
}

static void note_losses(ring_port *port)
{
    const uint32_t losses = braid_ring_writer_look(port->ring).reader_losses;
    if (losses != port->losses_told)
        (void)braid_fail(&port->owner->loss, BRAID_ERR_DATA,
                         "the worker of \"%s\" has been restarted, and may have lost rows that it had taken",
                         port->base.name);
    port->losses_told = losses;
    port->shutting_told = port->shutting_told || braid_ring_check_delivery(port->ring, &port->owner->loss) != BRAID_OK;
}

braid_status braid_remote_close_port(braid_engine *engine, braid_port *port)
{
    connection *self = (connection *)engine;
    ring_port *closing = (ring_port *)port;
    BRAID_TRY(braid_connection_enter(self, NULL));
    while (atomic_load(&closing->deferred))
        braid_delivery_drain(self);
    braid_connection_close_channel(self, closing->channel);
    pthread_mutex_lock(&self->asking);
    note_losses(closing);
    ring_port **place = &self->ports;
    while (*place != closing)
        place = &(*place)->next;
    *place = closing->next;
    pthread_mutex_unlock(&self->asking);
    atomic_store(&self->last_port, NULL); // The next port may get the same address.
    return BRAID_OK;
}

void braid_remote_free_port(braid_port *port)
{
    ring_port *self = (ring_port *)port;
    braid_ring_writer_free(self->ring);
    braid_arena_fini(&self->arena);
    braid_free(self);
}

braid_status braid_ports_check(connection *self, braid_error *error)
{
    pthread_mutex_lock(&self->asking);
    for (ring_port *port = self->ports; port; port = port->next)
        note_losses(port);
    const braid_status status = braid_failure_take(&self->loss, error);
    pthread_mutex_unlock(&self->asking);
    return status;
}
