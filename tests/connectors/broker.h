/// Mosquitto or a NATS server as a child of this process, on a free loopback port. The kernel ends it if this process
/// dies. The tests and the benchmarks both use it.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    bool is_nats;
    const char *folder; ///< It runs there, and writes broker.conf and broker.log.
    int port;           ///< 0 for a free one. It stays for the next start.
    pid_t pid;
} broker;

/// Choose the port, unless it has one.
int broker_port(broker *self);

/// Start it with these further lines of configuration, and wait until it listens. Returns NULL, or what went wrong.
const char *broker_start(broker *self, const char *settings);

/// Kill it, if it runs, so that it forgets its sessions.
void broker_stop(broker *self);

/// A connection to it, or -1.
int broker_connect(const broker *self);
