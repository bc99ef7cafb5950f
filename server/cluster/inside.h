/// The supervisor's part in a cluster. The node is in the first worker, so this only asks it and follows it. It is a
/// part of "../inside.h".
#pragma once

#include "../orders.h"

enum { BRAID_CLUSTER_RETRY_MS = 1000 };

typedef struct braid_process braid_process;

/// How the catalog keeps to the cluster's declarations.
typedef struct {
    pthread_mutex_t lock;     ///< Held while the two may differ on purpose.
    _Atomic uint64_t edition; ///< Of the declarations that were last followed.
    braid_error obstacle;     ///< What kept the catalog from being as they are; its status is BRAID_OK if nothing did.
    pthread_t thread;
    bool has_thread;
} braid_following;

// node.c

/// Give a worker that has begun the node, if the server has one and that is its place.
braid_status braid_process_join(braid_server *server, braid_process *process, braid_error *error);

/// Have the node do something, and wait for that with no lock. `name` and `caller` may be NULL.
braid_status braid_server_run_errand(braid_server *server, braid_errand_kind kind, const char *name,
                                     const braid_caller *caller, braid_error *error);

/// Append the node's answer to a note, and give its number, as braid_process_inquire() does.
braid_status braid_server_ask_node(braid_server *server, braid_message note, braid_buffer *out, uint64_t *number);

/// Whether the catalog has an overlay stream of that name, or with NULL any. It takes the report lock.
bool braid_server_has_overlay(braid_server *server, const char *name);

// following.c

/// NULL if there is none.
const braid_overlay *braid_overlays_find(const braid_overlays *overlays, const char *name);

/// Make the catalog's overlay streams those of the cluster. The caller holds `following.lock`.
void braid_server_reconcile(braid_server *server);

/// The same, with no lock, if the cluster's have changed.
void braid_server_follow_cluster(braid_server *server);
braid_status braid_server_start_following(braid_server *server, braid_error *error);

// statements.c

typedef braid_status braid_router(braid_session *session, const braid_referral *referral, braid_error *error);

/// Have `route` run a statement, and do what that calls for in the cluster.
braid_status braid_session_route_in_cluster(braid_session *session, const braid_referral *referral, braid_router *route,
                                            braid_error *error);

/// Wait until the readers that the session has made get the rows of all nodes; or give it a notice that they do not
/// yet.
void braid_session_confirm_or_warn(braid_session *session);

/// Wait until the rows that this node has taken have reached every node, and those for this one have run.
braid_status braid_session_flush_cluster(braid_session *session, braid_error *error);
