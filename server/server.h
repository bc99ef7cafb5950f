/// The server: a supervisor, which owns the folder, the catalog and the control socket, and its worker processes.
///
/// No `error` here may be NULL.
#pragma once

#include "engine/engine.h"
#include "wire/wire.h"

enum { BRAID_MAX_PROCESSES = 64 };

/// Takes one line of the log, without its end. Threads: any.
typedef void braid_logger(const char *line);

// ---- The supervisor

typedef struct braid_server braid_server;

/// On which a server is a node of a cluster. Zero is the default of each.
typedef struct {
    braid_balancer balancer; ///< Of the streams that are declared at this node.
    int64_t lease_us, interval_us;
    uint64_t identity; ///< The server sets it.
} braid_node_terms;

/// Apply a setting whose key starts with cluster_.
braid_status braid_node_terms_set(braid_node_terms *terms, const char *key, const char *value, braid_error *error);
bool braid_node_name_is_valid(const char *name);

/// All that it points to must outlive the server.
typedef struct {
    const char *folder;
    const char *program; ///< Run as `braid worker NAME`, it must call braid_host_run().
    size_t processes;    ///< 0 for one for each NUMA node.
    size_t cores, memory_bytes;
    bool spin;
    const char *const *plugins;
    size_t plugin_count;
    braid_logger *log;
    const char *cluster; ///< The URL of its NATS system, or NULL. Credentials are read from the environment.
    const char *node;    ///< Its name there; NULL for one that follows from the machine and the folder.
    braid_node_terms terms;
} braid_server_options;

/// Take the folder, restore its catalog and start the workers, which take no rows yet. `*out` is NULL on failure.
braid_status braid_server_new(braid_memory *memory, const braid_server_options *options, braid_server **out,
                              braid_error *error);

/// As SET does. Only before it is opened.
braid_status braid_server_set(braid_server *server, const char *key, const char *value, braid_error *error);

/// Before the startup scripts: wait for its place in the cluster, if it has one that can be reached, and take on the
/// overlay streams. It fails only if the cluster refuses it.
braid_status braid_server_join(braid_server *server, braid_error *error);

/// After the startup scripts, if there are any: let rows flow, and listen on the socket.
braid_status braid_server_open(braid_server *server, bool has_scripts, braid_error *error);

/// Serve clients until it is interrupted.
void braid_server_run(braid_server *server);

/// End that, and whatever a session is waiting for. Threads: any, and signal handlers.
void braid_server_interrupt(braid_server *server);

/// Stop the workers, each with a last checkpoint, and release the server. It fails if one could not. Accepts NULL.
braid_status braid_server_close(braid_server *server, braid_error *error);

// ---- Sessions: what a client asks, however it came

/// Threads: one at a time, and any number of sessions at once. Free it before the server is closed.
typedef struct braid_session braid_session;

typedef struct {
    /// Takes each part of an answer, as wire.h describes them, and does not wait.
    braid_status (*say)(void *user, const braid_message *part, braid_error *error);
    /// May be NULL. Asked often while a long request runs, which false ends. It may wait for a slow client.
    bool (*keep_going)(void *user);
    void *user;
    bool is_startup; ///< Its scripts are the server's own, and what an earlier start has run of them is skipped.
} braid_caller;

/// NULL if memory ran out.
braid_session *braid_session_new(braid_server *server, braid_caller caller);

/// Close its channels, after the rows that its writers have published. Accepts NULL.
void braid_session_free(braid_session *session);

/// Answer a request, whose spans are terminated. `*number` is that of its BRAID_SAY_DONE.
braid_status braid_session_ask(braid_session *session, const braid_message *request, uint64_t *number,
                               braid_error *error);

// ---- A worker process

/// Be the worker that a supervisor has started, until it says stop or dies. This takes over the process's signals.
braid_status braid_host_run(braid_memory *memory, braid_logger *log, braid_error *error);

#include "http/http.h"
