// Each event is followed by its key and its bytes, both aligned.
#include "bus_queue.h"

enum { MOST_QUEUED_BYTES = 64 << 20, ALIGNMENT = 8 };

static size_t key_room(const char *key)
{
    return braid_round_up(strlen(key) + 1, ALIGNMENT);
}

bool braid_nats_queue_add(braid_nats_queue *queue, const braid_bus_event *event)
{
    braid_buffer *out = &queue->filling;
    const char *key = event->key ? event->key : "";
    const size_t size = sizeof *event + key_room(key) + braid_round_up(event->length, ALIGNMENT);
    out->failed = false;
    char *room = out->length + size <= MOST_QUEUED_BYTES ? braid_buffer_room(out, size) : NULL;
    if (!room)
        return false;
    memcpy(room, event, sizeof *event);
    memcpy(room + sizeof *event, key, strlen(key) + 1);
    if (event->length)
        memcpy(room + sizeof *event + key_room(key), event->bytes, event->length);
    out->length += size;
    return true;
}

void braid_nats_queue_turn(braid_nats_queue *queue)
{
    if (queue->taken < queue->draining.length)
        return;
    const braid_buffer drained = queue->draining;
    queue->draining = queue->filling;
    queue->filling = drained;
    queue->filling.length = queue->taken = 0;
}

bool braid_nats_queue_take(braid_nats_queue *queue, braid_bus_event *event)
{
    if (queue->taken == queue->draining.length)
        return false;
    memcpy(event, queue->draining.bytes + queue->taken, sizeof *event);
    event->key = queue->draining.bytes + queue->taken + sizeof *event;
    event->bytes = event->key + key_room(event->key);
    queue->taken = (size_t)(event->bytes - queue->draining.bytes) + braid_round_up(event->length, ALIGNMENT);
    return true;
}

void braid_nats_queue_clear(braid_nats_queue *queue)
{
    queue->filling.length = 0;
    queue->taken = queue->draining.length;
}

void braid_nats_queue_fini(braid_nats_queue *queue)
{
    braid_buffer_fini(&queue->filling);
    braid_buffer_fini(&queue->draining);
}
