/// Streams, tables and sinks that have a `url`, as the rest of the engine sees them. It is a part of "../inside.h".
#pragma once

#include "../engine.h"
#include "sql/sql.h"

typedef struct braid_endpoint braid_endpoint;
typedef struct braid_backlog braid_backlog;
typedef struct braid_statement braid_statement;

typedef struct {
    pthread_mutex_t lock; ///< For changing the endpoints, and for reading them without the runtime's.
    BRAID_ARRAY(braid_endpoint *) endpoints; ///< Those that run here, and the mirrors of streams.
    pthread_mutex_t sync_lock;               ///< The same for the backlogs, and held while their files are synced.
    braid_backlog *backlogs;                 ///< Also those whose sinks have gone during this call.
} braid_connections;

// ---- inflow.c

/// Takes an option that is not the connector's own.
typedef braid_status braid_option_taker(void *user, const braid_sql_option *option, braid_error *error);

/// Give a stream or table its endpoint, and hand `take` the options that any input has.
braid_status braid_inflow_read_options(braid_entry *entry, const braid_sql_statement *create, braid_option_taker *take,
                                       braid_error *error);

/// Once its columns are declared: match them with what the connector gives.
braid_status braid_inflow_bind(braid_entry *entry, const braid_sql_statement *create, braid_error *error);

/// Once it has its source. A new table is loaded before this returns, unless an embedded engine cannot reach it.
braid_status braid_inflow_install(braid_entry *entry, braid_error *error);

// ---- demand.c

/// One more of a stream's mirrors in other engines is read, or one fewer. Threads: any.
void braid_inflow_count_mirror(braid_endpoint *endpoint, bool is_read);

/// As braid_crossing_set_connected().
void braid_inflow_mirror_connection(braid_endpoint *endpoint, bool is_connected);

// ---- sender.c

braid_status braid_sender_make(braid_entry *entry, const braid_statement *statement);

/// While the flow is held: append the rows that a sink has yet to deliver, or where they are.
void braid_sender_save(const braid_entry *entry, braid_buffer *out);

// ---- connections.c

void braid_connections_init(braid_connections *connections);
void braid_connections_fini(braid_connections *connections);

/// Before the runtime's lock is let go: connect the streams that are read, and disconnect the others.
void braid_connections_review(braid_runtime *runtime);

/// Whether a script has a stream that may yet give rows to some use, or a sink with rows to deliver.
bool braid_connections_are_busy(braid_runtime *runtime);

/// Stop the sources, give the sinks a moment to deliver, and stop those too.
void braid_connections_stop(braid_runtime *runtime);

/// Wait until what has been spilled is on disk. Threads: any.
braid_status braid_connections_sync(braid_runtime *runtime, braid_error *error);

/// For braid_flow_options.
void braid_connections_annotate(void *runtime, braid_figures *figures);

/// Before an entry leaves the flow, and when it is freed. They accept NULL.
void braid_endpoint_release(braid_endpoint *endpoint);
void braid_endpoint_free(braid_endpoint *endpoint);

/// Whether an edited CREATE STREAM has the url and the connector's options of this one, so that its place still holds.
bool braid_inflow_keeps_source(const braid_endpoint *endpoint, const braid_sql_statement *create);
