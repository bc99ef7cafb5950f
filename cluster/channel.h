/// Records between two incarnations, in both directions, whole, once and in order, over a bus that drops messages.
#pragma once

#include "codec.h"

#include <braid/bus.h>

/// Each direction is one run of bytes, and a position counts from its start. A message carries any stretch of it, so
/// small records share a message and a large one spans several. Invariant: done <= arrived <= sent <= the end.
typedef struct {
    uint64_t here, there; ///< The incarnations. A node's channel to itself does not touch the bus.

    braid_buffer out;
    uint64_t out_start; ///< The position of the buffer's first byte.
    size_t record_at;   ///< Where the body of the record that is being written starts.
    uint64_t sent;
    uint64_t arrived; ///< The peer has the bytes before this...
    uint64_t done;    ///< ...and has acted on those before this.
    uint64_t resends; ///< Messages carry it, so that many complaints of one loss cause one resend.
    int64_t probe_at_us, patience_us;

    braid_buffer in;
    uint64_t in_start, taken;
    uint64_t complaint; ///< One more than the `resends` of a message that came after a hole, or 0.
    bool owes_reply;
} braid_bus_channel;

typedef struct {
    uint64_t from, to;
    uint64_t position, resends, is_probe; ///< About the bytes that it carries.
    uint64_t arrived, done, complaint;    ///< About the other direction.
} braid_message_head;

typedef struct {
    char text[20];
} braid_bus_address;

/// Where a node listens. `run` is the random number that it has from its start to its end.
braid_bus_address braid_address_of(uint64_t run);

void braid_channel_fini(braid_bus_channel *channel);

/// Start a record, whose body goes into the buffer that this returns.
braid_buffer *braid_channel_begin(braid_bus_channel *channel, uint64_t kind);
void braid_channel_end(braid_bus_channel *channel);

/// Write a record whose body is these words.
#define braid_channel_put(channel, kind, ...) \
    braid_channel_put_words(channel, kind, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))
void braid_channel_put_words(braid_bus_channel *channel, uint64_t kind, const uint64_t *words, size_t size);

/// The position after all that has been written.
static inline uint64_t braid_channel_position(const braid_bus_channel *channel)
{
    return channel->out_start + channel->out.length;
}

static inline bool braid_channel_has_failed(const braid_bus_channel *channel)
{
    return channel->out.failed || channel->in.failed;
}

typedef struct {
    uint64_t kind;
    braid_snapshot body; ///< Aligned to a word. Writing to the channel does not move it.
    size_t size;
} braid_channel_record;

/// The first record that has not been taken, if all of it is here.
bool braid_channel_peek(const braid_bus_channel *channel, braid_channel_record *record);
void braid_channel_take(braid_bus_channel *channel, const braid_channel_record *record);

/// False if these bytes are no message.
bool braid_message_open(const char *bytes, size_t length, braid_message_head *head, braid_snapshot *cargo);
void braid_channel_receive(braid_bus_channel *channel, const braid_message_head *head, braid_snapshot cargo);

/// Hand a node's channel to itself what was written to it. False if there was nothing.
bool braid_channel_loop(braid_bus_channel *channel);

/// Send what is due, by way of `scratch`. Returns when to call again if nothing happens.
int64_t braid_channel_flush(braid_bus_channel *channel, const braid_bus *bus, const braid_bus_address *address,
                            braid_buffer *scratch, int64_t now_us);

/// Give back the memory of a direction that is idle.
void braid_channel_trim(braid_bus_channel *channel);
