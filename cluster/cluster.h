/// One node of a cluster: a state machine that is handed the time and a bus. docs/overlay-protocol.md has the design.
///
/// What holds, whatever the bus drops or delays:
/// - A row is delivered at most once to each node, and one node's rows in a stream come in the order of publishing.
/// - A row that is published after a subscription has taken effect, and lies in its box, is delivered to that
///   subscription's node. If it is not, a gap in its stream is reported there, after the row was published.
/// - No gap is reported unless a node has lost its lease, run out of memory or seen the store go back in time.
///
/// Threads: one at a time. Callbacks come from braid_cluster_step() alone, and may call only braid_cluster_hold() and
/// the calls on a stream's facts. Any call may leave work for a step, so make one soon after.
#pragma once

#include "base/base.h"
#include "overlay/overlay.h"

#include <braid/bus.h>

enum { BRAID_CLUSTER_MAX_NODES = 64, BRAID_CLUSTER_DEFAULT_LEASE_US = 4000000 };

typedef struct braid_cluster braid_cluster;
typedef struct braid_cluster_stream braid_cluster_stream;
typedef struct braid_cluster_subscription braid_cluster_subscription;

typedef struct {
    const char *name; ///< Matches in any letter case.
    const char *text; ///< Means nothing to the node. Two declarations of a name agree if all their fields are equal.
    size_t attribute_count;
    braid_balancer balancer;
} braid_cluster_declaration;

typedef struct {
    void *user;
    /// A stream has been declared, here or elsewhere. The result is the `context` of the later calls about it.
    void *(*declared)(void *user, braid_cluster_stream *stream, const braid_cluster_declaration *declaration);
    /// The stream and its subscriptions are freed when this returns.
    void (*dropped)(void *user, void *context);
    /// A row that lay in the box of a subscription here, however many. `bytes` are aligned to 8.
    void (*deliver)(void *user, void *context, const char *bytes, size_t length);
    /// Rows for this node's subscriptions were lost: `count` of them, or an unknown number, perhaps none, if it is 0.
    void (*gap)(void *user, void *context, uint64_t count);
    /// A declaration or a drop is known to every node; or it was refused, and `refusal` is not NULL.
    void (*answered)(void *user, void *request, const braid_error *refusal);
} braid_cluster_host;

typedef struct {
    const char *name; ///< Up to BRAID_REGIONS_MAX_NAME_BYTES.
    uint64_t seed;    ///< Random, and different at each start.
    /// If not 0, a random number that no other running node has. A node that starts with the identity of the one that
    /// had its name takes over at once; any other waits for that one's lease to run out.
    uint64_t identity;
    int64_t lease_us; ///< The same at every node. 0 for the default.
    /// The least time between rounds of balancing, which is never under an eighth of a lease.
    int64_t balance_interval_us;
    braid_bus bus;
    braid_cluster_host host;
} braid_cluster_options;

typedef enum {
    BRAID_CLUSTER_JOINING, ///< At the start, and after losing its place.
    BRAID_CLUSTER_MEMBER,
    BRAID_CLUSTER_LEAVING,
    BRAID_CLUSTER_LEFT,
    BRAID_CLUSTER_REFUSED, ///< For good: see braid_cluster_refusal().
} braid_cluster_state;

braid_status braid_cluster_new(braid_memory *memory, const braid_cluster_options *options, braid_cluster **out,
                               braid_error *error);

/// Calls neither the bus nor the host. To the others, a node that has not left has died. Accepts NULL.
void braid_cluster_free(braid_cluster *node);

/// Take the bus's events and do what is due. Returns when to step again, unless the bus has an event before then.
/// `now_us` is from a clock that never goes back. A node that runs out of memory here gives up its place and rejoins.
int64_t braid_cluster_step(braid_cluster *node, int64_t now_us);

/// Send the rows that are waiting, hand over the regions, and go. Step until the state is BRAID_CLUSTER_LEFT.
void braid_cluster_leave(braid_cluster *node);

/// Why the node was refused, or NULL.
const braid_error *braid_cluster_refusal(const braid_cluster *node);

// ---- Streams

/// If these succeed, `answered` is called with `request` later. Declaring what is declared already, or dropping what is
/// not, changes nothing and is not refused.
braid_status braid_cluster_declare(braid_cluster *node, const braid_cluster_declaration *declaration, void *request,
                                   braid_error *error);
braid_status braid_cluster_drop(braid_cluster *node, const char *name, void *request, braid_error *error);

/// NULL if this node knows of no such stream.
braid_cluster_stream *braid_cluster_find(const braid_cluster *node, const char *name);

// ---- Rows

/// A box and a point have an entry for each attribute. NULL is passed as NaN, which counts as INFINITY.
braid_status braid_cluster_subscribe(braid_cluster *node, braid_cluster_stream *stream, const braid_extent *box,
                                     braid_cluster_subscription **out, braid_error *error);
void braid_cluster_unsubscribe(braid_cluster *node, braid_cluster_subscription *subscription);

/// False while too many rows are on their way or the lease is in doubt: publishers should wait for a later step.
bool braid_cluster_has_room(const braid_cluster *node);

/// Takes the row even when there is no room. Fails for a node that is leaving, has left or was refused.
braid_status braid_cluster_publish(braid_cluster *node, braid_cluster_stream *stream, const double *point,
                                   const void *bytes, size_t length, braid_error *error);

/// A mark has passed when every subscription made before it has taken effect, and every row published before it has
/// been delivered or will be reported as a gap.
uint64_t braid_cluster_mark(const braid_cluster *node);
bool braid_cluster_has_passed(const braid_cluster *node, uint64_t mark);

/// While held, the node acknowledges no deliveries, so each publisher stops within about 2 MiB. All else goes on.
void braid_cluster_hold(braid_cluster *node, bool is_held);

// ---- Figures. What they point to is valid until the next step.

typedef struct {
    braid_cluster_state state;
    bool is_connected; ///< The store has lately confirmed its lease.
    bool is_settled;   ///< Every member routes by this epoch.
    bool has_founded;  ///< This node found the store empty, and made the cluster.
    uint64_t epoch;
    size_t member_count, stream_count;
    const char *members[BRAID_CLUSTER_MAX_NODES];
    uint64_t published, delivered, gaps;
    uint64_t resends; ///< Times that a link went back for what the bus had dropped.
    uint64_t ignored; ///< Messages and entries that made no sense.
} braid_cluster_figures;

void braid_cluster_measure(const braid_cluster *node, braid_cluster_figures *figures);

typedef struct {
    uint64_t subscriptions; ///< That the owner keeps now.
    uint64_t readings;      ///< That it has matched since it started.
} braid_cluster_load;

typedef struct {
    braid_cluster_declaration declaration;
    const braid_regions *regions;                      ///< Its nodes are named as the members are.
    braid_cluster_load loads[BRAID_CLUSTER_MAX_NODES]; ///< For each region, as of its owner's last lease.
} braid_cluster_stream_figures;

/// `index` is below `stream_count`.
void braid_cluster_measure_stream(const braid_cluster *node, size_t index, braid_cluster_stream_figures *figures);
