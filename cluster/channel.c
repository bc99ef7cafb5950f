#include "channel.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    CARGO_BYTES = 128 << 10,
    WINDOW_BYTES = 2 << 20,
    KEPT_BYTES = 64 << 10,
    FIRST_PATIENCE_US = 25000,
    LAST_PATIENCE_US = 400000,
};

braid_bus_address braid_address_of(uint64_t run)
{
    braid_bus_address address;
    (void)snprintf(address.text, sizeof address.text, "%016" PRIx64, run);
    return address;
}

void braid_channel_fini(braid_bus_channel *channel)
{
    braid_buffer_fini(&channel->out);
    braid_buffer_fini(&channel->in);
}

/// Drop the bytes before `position`, once that is worth moving the rest.
static void discard(braid_buffer *buffer, uint64_t *start, uint64_t position)
{
    const size_t spent = position - *start;
    if (!spent || spent < buffer->length - spent)
        return;
    buffer->length -= spent;
    memmove(buffer->bytes, buffer->bytes + spent, buffer->length);
    *start = position;
}

static void trim(braid_buffer *buffer)
{
    if (buffer->length || buffer->failed || buffer->capacity <= KEPT_BYTES)
        return;
    braid_free(buffer->bytes);
    *buffer = (braid_buffer){.memory = buffer->memory};
}

void braid_channel_trim(braid_bus_channel *channel)
{
    trim(&channel->out);
    trim(&channel->in);
}

// ---- Records

braid_buffer *braid_channel_begin(braid_bus_channel *channel, uint64_t kind)
{
    braid_save_word(&channel->out, kind);
    channel->record_at = braid_blob_begin(&channel->out);
    return &channel->out;
}

void braid_channel_end(braid_bus_channel *channel)
{
    braid_blob_end(&channel->out, channel->record_at);
}

void braid_channel_put_words(braid_bus_channel *channel, uint64_t kind, const uint64_t *words, size_t size)
{
    braid_buffer_add(braid_channel_begin(channel, kind), words, size);
    braid_channel_end(channel);
}

static uint64_t received(const braid_bus_channel *channel)
{
    return channel->in_start + channel->in.length;
}

bool braid_channel_peek(const braid_bus_channel *channel, braid_channel_record *record)
{
    if (channel->taken == received(channel))
        return false;
    const char *start = channel->in.bytes + (channel->taken - channel->in_start);
    braid_snapshot in = {.next = start, .end = channel->in.bytes + channel->in.length};
    record->kind = braid_load_word(&in);
    record->body = braid_blob_take(&in);
    record->size = (size_t)(in.next - start);
    return !in.damaged;
}

void braid_channel_take(braid_bus_channel *channel, const braid_channel_record *record)
{
    channel->taken += record->size;
    channel->owes_reply = true;
    if (channel->here == channel->there)
        channel->done = channel->taken;
    discard(&channel->in, &channel->in_start, channel->taken);
}

bool braid_channel_loop(braid_bus_channel *channel)
{
    if (!channel->out.length || braid_channel_has_failed(channel))
        return false;
    braid_buffer_add(&channel->in, channel->out.bytes, channel->out.length);
    channel->sent = channel->arrived = braid_channel_position(channel);
    discard(&channel->out, &channel->out_start, channel->arrived);
    return true;
}

// ---- Receiving

bool braid_message_open(const char *bytes, size_t length, braid_message_head *head, braid_snapshot *cargo)
{
    if (braid_seal_open(bytes, length, BRAID_SEALED_MESSAGE, cargo) != BRAID_SEAL_WHOLE)
        return false;
    const char *words = braid_take_bytes(cargo, sizeof *head);
    if (!words)
        return false;
    memcpy(head, words, sizeof *head);
    return head->done <= head->arrived && head->from != head->to;
}

static void note_reply(braid_bus_channel *channel, const braid_message_head *head)
{
    if (head->arrived > braid_channel_position(channel))
        return;
    if (head->arrived > channel->arrived || head->done > channel->done)
        channel->patience_us = 0;
    channel->arrived = BRAID_MAX(channel->arrived, head->arrived);
    channel->done = BRAID_MAX(channel->done, head->done);
    channel->sent = BRAID_MAX(channel->sent, channel->arrived);
    if (head->complaint == channel->resends + 1) {
        channel->resends++;
        channel->sent = channel->arrived;
        channel->patience_us = 0;
    }
    discard(&channel->out, &channel->out_start, channel->arrived);
}

void braid_channel_receive(braid_bus_channel *channel, const braid_message_head *head, braid_snapshot cargo)
{
    note_reply(channel, head);
    if (!head->is_probe && !braid_has_more(&cargo))
        return;
    channel->owes_reply = true;
    if (head->position > received(channel))
        channel->complaint = head->resends + 1;
    else if (braid_take_bytes(&cargo, received(channel) - head->position) && !channel->in.failed)
        braid_buffer_add(&channel->in, cargo.next, (size_t)(cargo.end - cargo.next));
}

// ---- Sending

static size_t sendable(const braid_bus_channel *channel)
{
    const uint64_t end = BRAID_MIN(braid_channel_position(channel), channel->arrived + WINDOW_BYTES);
    return BRAID_MIN(end - channel->sent, CARGO_BYTES);
}

/// A message that cannot be made for want of memory is as one that was dropped.
static bool write_message(braid_bus_channel *channel, bool is_probe, braid_buffer *out)
{
    const braid_message_head head = {.from = channel->here,
                                     .to = channel->there,
                                     .position = channel->sent,
                                     .resends = channel->resends,
                                     .is_probe = is_probe,
                                     .arrived = received(channel),
                                     .done = channel->taken,
                                     .complaint = channel->complaint};
    const size_t size = sendable(channel);
    braid_seal_begin(out, BRAID_SEALED_MESSAGE);
    braid_buffer_add(out, &head, sizeof head);
    if (size)
        braid_buffer_add(out, channel->out.bytes + (channel->sent - channel->out_start), size);
    channel->sent += size;
    channel->complaint = 0;
    channel->owes_reply = false;
    return braid_seal_end(out);
}

/// Silence is met with a probe and not with a resend, which would only bury a peer that is slow.
static bool is_time_to_probe(braid_bus_channel *channel, int64_t now_us)
{
    if (channel->done == braid_channel_position(channel)) {
        channel->patience_us = 0;
        channel->probe_at_us = INT64_MAX;
        return false;
    }
    const bool was_waiting = channel->patience_us != 0;
    if (was_waiting && now_us < channel->probe_at_us)
        return false;
    channel->patience_us = was_waiting ? BRAID_MIN(2 * channel->patience_us, LAST_PATIENCE_US) : FIRST_PATIENCE_US;
    channel->probe_at_us = now_us + channel->patience_us;
    return was_waiting;
}

int64_t braid_channel_flush(braid_bus_channel *channel, const braid_bus *bus, const braid_bus_address *address,
                            braid_buffer *scratch, int64_t now_us)
{
    for (bool is_probe = is_time_to_probe(channel, now_us); is_probe || channel->owes_reply || sendable(channel);
         is_probe = false)
        if (write_message(channel, is_probe, scratch))
            bus->send(bus->self, address->text, scratch->bytes, scratch->length);
    return channel->probe_at_us;
}
