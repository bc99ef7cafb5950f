/// The cluster of the overlay demo: nats-server and some servers, on loopback and in a temporary folder.
#pragma once

#include "demo.h"

#include <braid/braid.h>
#include <limits.h>

enum { BRAID_DEMO_NODES = 3 };

typedef struct {
    const char *name;
    char folder[PATH_MAX + 16];
    pid_t process;
    braid_engine *engine;
} braid_demo_node;

typedef struct {
    char folder[PATH_MAX], url[32];
    pid_t broker;
    braid_demo_node nodes[BRAID_DEMO_NODES];
} braid_demo_cluster;

/// Start all of it, and connect to each node. Stop it after a failure too, which leaves no process or file.
braid_status braid_demo_cluster_start(braid_demo_cluster *cluster, braid_error *error);
void braid_demo_cluster_stop(braid_demo_cluster *cluster);

/// Pause briefly. It fails once SIGINT or SIGTERM has come since the start.
braid_status braid_demo_pause(int pause_ms, braid_error *error);
