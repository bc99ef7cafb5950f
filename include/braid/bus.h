/// What carries a cluster: messages between its nodes, and a key-value store that all of them watch.
#ifndef BRAID_BUS_H
#define BRAID_BUS_H

#include "types.h"

/// No message or value is longer.
#define BRAID_BUS_MAX_BYTES (512 * 1024)

typedef enum {
    /// What somebody sent to this node's address.
    BRAID_BUS_MESSAGE,
    /// A key's value. Entries come in the store's order, this node's own writes among them. Any but a key's last may be
    /// left out. An erased key has length 0.
    BRAID_BUS_ENTRY,
    /// The watch has stopped. When it starts again, an entry comes for each key and then BRAID_BUS_CURRENT.
    BRAID_BUS_INTERRUPTED,
    /// Every key has been reported since the watch started, so any other is absent. A lost store has been made again.
    BRAID_BUS_CURRENT,
} braid_bus_event_kind;

typedef struct {
    braid_bus_event_kind kind;
    const char *key;   ///< Of an entry.
    uint64_t revision; ///< Of an entry: what `write` must expect to replace it. Never 0.
    const char *bytes;
    size_t length;
} braid_bus_event;

#define BRAID_BUS_ANY_REVISION UINT64_MAX

/// No call waits for the network or reports a failure, and each copies what it is given. A node learns what became of
/// a write from the watch, and of a message from its peer, and tries again. So a bus may drop either, and while it is
/// not connected it should. Addresses and keys are made of letters, digits and dots. Threads: one at a time.
typedef struct {
    void *self;
    /// Receive what is sent to `address`, and start the watch. Called once, before the others.
    void (*listen)(void *self, const char *address);
    /// Messages from one node to another should keep their order: one that overtakes costs a resend.
    void (*send)(void *self, const char *address, const void *bytes, size_t length);
    /// Set a key if its revision is `expected`, which is 0 for a key that has never been reported. Length 0 erases it.
    void (*write)(void *self, const char *key, const void *bytes, size_t length, uint64_t expected);
    /// Writes are not coming back: make sure that the store exists, and start the watch again.
    void (*rewatch)(void *self);
    /// Take the next event, which is valid until the next call of this. False if there is none.
    bool (*next)(void *self, braid_bus_event *event);
} braid_bus;

#endif
