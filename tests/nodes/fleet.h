/// Real servers in a cluster, on a nats-server on loopback.
#pragma once

#include "tests/connectors/scene.h"
#include "tests/server/rig.h"

/// So long that it does not lapse on a busy machine.
#define LONG_LEASE "--set cluster_lease=16s"

#define SMALL_STREAM "CREATE STREAM s (n BIGINT, x DOUBLE, note TEXT, twice AS n * 2) WITH (overlay = 'x, n')"
#define READINGS_STREAM \
    "CREATE STREAM readings (n BIGINT, lon DOUBLE, lat DOUBLE, temp BIGINT) WITH (overlay = 'lon, lat, temp')"

enum { MOST_NODES = 6, ATTRIBUTES = 3 };

/// They are named a, b, c and so on.
extern server *nodes[MOST_NODES];

/// For cmocka: give each node a folder, and start none; and stop all that run, and the broker.
int fleet_set_up(void **state);
int fleet_tear_down(void **state);
#define fleet_test(test) cmocka_unit_test_setup_teardown(test, fleet_set_up, fleet_tear_down)

/// Start a node with these further flags.
server *node_start(size_t node, const char *flags);

/// Start the broker and the first nodes, and wait until each knows of all.
void fleet_start(size_t count, const char *flags);

/// A member of a node's object in the list `cluster` of its status, as a number; -1 if it is not one.
int64_t node_figure(size_t node, const char *key);
bool node_is(size_t node, const char *state);

/// Run a braid command against a node, as in "status --format json".
shell_job *node_run(size_t node, const char *command);
shell_job *node_subscribe(size_t node, const char *words); ///< It has said "subscribed".

/// What `braid status` prints, once that has the text. A worker that is late by a second has no figures there.
const char *node_await_status(size_t node, const char *text);

/// A reading's lon, lat and temp, from 0 to 9,999. They crowd around the middle.
void locate_reading(uint64_t n, int32_t point[ATTRIBUTES]);

/// A thread that pushes numbered readings from 0 at the first nodes: as fast as it can up to `rush_to`, and then
/// slowly.
typedef struct {
    _Atomic uint64_t rush_to, pushed;
    _Atomic bool should_stop;
    braid_writer *writers[MOST_NODES];
    size_t writer_count;
    braid_error failure;
    pthread_t thread;
} publisher;

publisher *publisher_start(size_t node_count);
void publisher_stop(void);
