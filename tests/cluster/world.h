/// Nodes on a simulated network, with a record of what each was owed and what it got in the stream "readings".
#pragma once

#include "network.h"

enum { AXES = 2 };

typedef struct world world;

typedef struct {
    braid_extent box[AXES];
    braid_cluster_subscription *handle; ///< NULL once it has ended.
    uint64_t mark;
    size_t first_row; ///< The first that was published after it took effect.
} interest;

typedef struct {
    world *world;
    const char *name;
    braid_cluster *node; ///< NULL once it has been killed.
    port *port;
    int64_t wake_us, paused_until_us;
    braid_cluster_stream *stream;
    BRAID_ARRAY(interest) interests;
    size_t effective;             ///< So many interests have taken effect.
    size_t next_from[MOST_PORTS]; ///< No row of that publisher may come before this one.
    size_t excused;               ///< The rows before this one were published before a gap was reported.
    size_t delivered, gaps, counted_lost, streams, accepted, refused;
    braid_error refusal;
} site;

typedef struct {
    double point[AXES];
    uint32_t publisher, length;
    uint32_t reached; ///< A bit for each site.
} reading;

struct world {
    uint64_t seed, first_seed;
    braid_memory *node_memory;
    braid_memory memory;
    network network;
    site sites[MOST_PORTS];
    size_t site_count;
    BRAID_ARRAY(reading) rows;
};

extern const braid_cluster_declaration readings;

world *world_new(uint64_t seed);
void world_free(world *w);

/// NULL only if the nodes' memory ran out.
site *world_start(world *w, const char *name, uint64_t identity);

/// Settled nodes "n0", "n1" and so on, with the stream declared and `interests` subscriptions each.
world *world_of(uint64_t seed, size_t node_count, size_t interests);

void world_run(world *w, int64_t duration_us);

/// Run until every running node is a settled member with nothing under way, or has stopped. False after `limit_us`.
bool world_rests_within(world *w, int64_t limit_us);
void world_rest(world *w);

/// Have the nodes that have room publish `count` rows in all, and run for a millisecond or so.
void world_traffic(world *w, size_t count);

/// Compare with a match of every row against every box. Returns the number of rows that a gap has excused.
size_t world_check(const world *w);
size_t world_gaps(const world *w);

braid_cluster_figures site_figures(const site *at);

/// It is running, has the stream and is not leaving.
bool site_is_open(const site *at);
void site_kill(site *at);

/// A narrow box near the popular values, or now and then one that is wide or open.
braid_status site_subscribe(site *at);
braid_status site_subscribe_to(site *at, const braid_extent *box);
void site_unsubscribe(site *at, size_t index);
braid_status site_publish(site *at, size_t length);
