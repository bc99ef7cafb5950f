/// A broker and a store in memory, with delays, drops and outages that follow from a seed.
#pragma once

#include "cluster/cluster.h"
#include "tests/support/support.h"

#define MS INT64_C(1000)
#define SECOND INT64_C(1000000)

enum { MOST_PORTS = 32 };

typedef struct packet packet;

/// Packets keep their order in a lane, and overtake those of other lanes.
typedef struct {
    packet *first, *last;
} lane;

typedef struct network network;

typedef struct port {
    network *network;
    const struct port *deaf_to;
    char address[32];
    int64_t watch_lag_us;
    bool is_closed, is_cut_off;
    lane messages[MOST_PORTS], entries, writes;
    packet *taken;
} port;

typedef struct {
    char key[48];
    uint64_t revision;
    char *bytes;
    size_t length;
} stored_value;

struct network {
    uint64_t seed;
    int64_t now_us, most_delay_us;
    int64_t stall_us; ///< One packet in twenty holds up its lane for this long.
    size_t drops_in_1000;
    size_t message_count, message_bytes, write_count;
    port ports[MOST_PORTS];
    size_t port_count;
    stored_value values[2 * MOST_PORTS];
    size_t value_count;
    uint64_t revision;
};

/// At least `size` zero bytes, for free().
void *block_of(size_t size);

braid_bus network_open(network *net, port **out);
void network_close(port *at);
void network_fini(network *net);

/// Carry out the writes that are due, and say when the next one is.
int64_t network_run_store(network *net);

/// When the port's next event is due, or INT64_MAX.
int64_t network_due(port *at);

/// All that is on its way to or from the port is lost.
void network_cut_off(port *at);
void network_reconnect(port *at);
void network_wipe_store(network *net);

/// As a client that is no node would.
void network_put(network *net, const char *key, const void *bytes, size_t length);
void network_inject(port *at, const void *bytes, size_t length);
const stored_value *network_get(network *net, const char *key);
