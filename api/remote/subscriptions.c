// A connection's subscriptions, and the rings that bring their rows.
#include "remote.h"

static uint64_t hash_channel(uint64_t channel)
{
    return braid_hash_word(0, channel);
}

// NULL for one that has been released.
static ring_subscription *find_subscription(const incoming_ring *ring, uint64_t channel)
{
    const uint64_t hash = hash_channel(channel);
    BRAID_DICT_EACH_MATCH(slot, &ring->subscriptions, hash)
        if (((ring_subscription *)slot->item)->channel == channel)
            return slot->item;
    return NULL;
}

static void close_reader(connection *self, incoming_ring *ring)
{
    if (ring->reader)
        braid_watch_remove(self->watch, ring->reader);
    braid_ring_reader_free(ring->reader);
    ring->reader = NULL;
}

// ---- Records

static void note_gap(ring_subscription *subscription, uint64_t missed)
{
    subscription->base.caller.missed += missed;
    subscription->base.caller.follows_gap = true;
}

// Numbers start again with each worker.
static void share_out(const incoming_ring *ring, const braid_batch *batch)
{
    const braid_column *tags = batch->columns + ring->schema.count;
    for (size_t at = 0; at < batch->count; at++) {
        const uint64_t number = (uint64_t)braid_column_get(&tags[BRAID_SHARED_NUMBER], at).integer;
        ring_subscription *subscription =
            find_subscription(ring, (uint64_t)braid_column_get(&tags[BRAID_SHARED_CHANNEL], at).integer);
        if (!subscription)
            continue;
        if (BRAID_UNLIKELY(number > subscription->next_row))
            note_gap(subscription, number - subscription->next_row);
        subscription->next_row = number + 1;
        const braid_batch row = braid_batch_slice(batch, at, 1);
        braid_row_caller_call(&subscription->base.caller, &row);
    }
}

// On a shared ring, the rows' own numbers tell who was passed over.
static void take_gap(const incoming_ring *ring, uint64_t missed)
{
    if (ring->only || !missed)
        BRAID_DICT_EACH(slot, &ring->subscriptions)
            note_gap(slot->item, missed);
}

static void note_end(connection *self, const incoming_ring *ring, braid_error *why)
{
    braid_error_prefix(why, "the subscription to \"%s\" has ended", ring->name);
    if (!ring->only || !ring->only->is_closing)
        braid_delivery_note(self, why);
}

static BRAID_NOINLINE void take_failed_condition(connection *self, const incoming_ring *ring)
{
    braid_error why;
    (void)braid_fail(&why, BRAID_ERR_DATA, "its condition has failed for a row");
    braid_error_hint(&why, "The server's log says how.");
    note_end(self, ring, &why);
}

bool braid_incoming_deliver(connection *self, incoming_ring *ring)
{
    braid_record record;
    braid_error failure;
    if (!ring->reader)
        return false;
    if (BRAID_UNLIKELY(braid_ring_take(ring->reader, &record, &failure) != BRAID_OK)) {
        note_end(self, ring, &failure);
        close_reader(self, ring);
        return true;
    }
    if (record.kind == BRAID_RECORD_ROWS) {
        braid_remote_is_calling = true;
        if (ring->only)
            braid_row_caller_call(&ring->only->base.caller, &record.batch);
        else
            share_out(ring, &record.batch);
        braid_remote_is_calling = false;
    } else if (record.kind == BRAID_RECORD_GAP) {
        take_gap(ring, record.missed);
    } else if (record.kind == BRAID_RECORD_MARK && !ring->only) {
        take_failed_condition(self, ring);
    }
    return record.kind != BRAID_RECORD_NONE;
}

// ---- Rings

static void free_ring(connection *self, incoming_ring *ring)
{
    incoming_ring **place = &self->rings;
    while (*place != ring)
        place = &(*place)->next;
    *place = ring->next;
    close_reader(self, ring);
    BRAID_DICT_EACH(slot, &ring->subscriptions)
        braid_free(slot->item);
    braid_dict_fini(&ring->subscriptions);
    braid_arena_fini(&ring->arena);
    braid_free(ring);
}

void braid_incoming_free_all(connection *self)
{
    while (self->rings)
        free_ring(self, self->rings);
}

static braid_status open_reader(connection *self, incoming_ring *ring, const braid_channel *channel, braid_error *error)
{
    const braid_heading *heading = &channel->heading;
    braid_ring_reader_options options = {.schema = heading->schema, .trusting = true};
    ring->name = braid_arena_print(&ring->arena, "%s", heading->name ? heading->name : "");
    if (!ring->name || !braid_schema_keep(&ring->arena, heading->schema, &ring->schema) ||
        (ring->number && !braid_schema_share(&ring->arena, ring->schema, &options.schema)))
        return braid_fail_memory(error);
    BRAID_TRY(braid_ring_reader_open(self->base.memory, channel->ring, &options, &ring->reader, error));
    return braid_watch_add(self->watch, ring->reader, error);
}

// `*out` is a listed ring after a failure too, unless it is NULL.
static braid_status find_ring(connection *self, const braid_channel *channel, incoming_ring **out, braid_error *error)
{
    braid_memory *memory = self->base.memory;
    incoming_ring **place = &self->rings;
    while (*place && (!channel->shared_ring || (*place)->number != channel->shared_ring))
        place = &(*place)->next;
    *out = *place;
    if (*out)
        return BRAID_OK;
    *out = *place = BRAID_NEW(memory, incoming_ring, 1);
    if (!*out)
        return braid_fail_memory(error);
    **out = (incoming_ring){.number = channel->shared_ring, .subscriptions.memory = memory, .arena.memory = memory};
    return open_reader(self, *out, channel, error);
}

// ---- Subscriptions

static braid_status join_ring(connection *self, ring_subscription *subscription, const braid_channel *channel,
                              braid_error *error)
{
    incoming_ring *ring;
    braid_status status = find_ring(self, channel, &ring, error);
    subscription->channel = channel->number;
    if (status == BRAID_OK && !braid_dict_add(&ring->subscriptions, hash_channel(channel->number), subscription))
        status = braid_fail_memory(error);
    if (status != BRAID_OK) {
        if (ring && !ring->subscriptions.count)
            free_ring(self, ring);
        return status;
    }
    ring->only = ring->number ? NULL : subscription;
    subscription->ring = ring;
    subscription->base.caller.schema = ring->schema;
    return BRAID_OK;
}

// The ring is read from now on, since a file may fill it before the server has answered.
static braid_status take_channel(void *user, const braid_channel *channel, braid_error *error)
{
    ring_subscription *subscription = user;
    connection *self = (connection *)subscription->base.engine;
    braid_delivery_visit(self);
    const braid_status status = join_ring(self, subscription, channel, error);
    braid_delivery_leave(self);
    return status;
}

static void free_subscription(connection *self, ring_subscription *subscription)
{
    incoming_ring *ring = subscription->ring;
    braid_delivery_visit(self);
    if (ring)
        braid_dict_remove(&ring->subscriptions, hash_channel(subscription->channel), subscription);
    if (ring && !ring->subscriptions.count)
        free_ring(self, ring);
    braid_delivery_leave(self);
    braid_free(subscription);
}

braid_status braid_remote_subscribe(braid_engine *engine, const char *name, const char *condition,
                                    braid_row_caller caller, braid_subscription **out, braid_error *error)
{
    connection *self = (connection *)engine;
    const braid_message request = {.kind = BRAID_ASK_SUBSCRIBE,
                                   .flags = BRAID_MAY_SHARE,
                                   .name = braid_span_of(name),
                                   .text = braid_span_of(condition)};
    BRAID_TRY(braid_connection_enter(self, error));
    ring_subscription *made = BRAID_NEW(engine->memory, ring_subscription, 1);
    if (!made)
        return braid_fail_memory(error);
    made->base = (braid_subscription){caller, engine};
    const braid_status status = braid_connection_open_channel(self, request, take_channel, made, error);
    if (status == BRAID_OK)
        *out = &made->base;
    else
        free_subscription(self, made);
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
    free_subscription(self, ending);
    return BRAID_OK;
}
