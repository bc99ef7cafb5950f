/// Runs statements: the catalog of streams, tables, queries and sinks, the graph that describes them, and their files.
///
/// No `error` here may be NULL. Threads: any, but from inside a callback every call gives BRAID_ERR_STATE.
#pragma once

#include "dataflow/dataflow.h"
#include "durable/durable.h"
#include "io/io.h"

typedef struct braid_entry braid_entry;
typedef struct braid_outlet braid_outlet;
typedef struct braid_referral braid_referral;

typedef enum {
    BRAID_EMBEDDED, ///< Streams without a file are live, and a file starts when something listens to it.
    BRAID_SCRIPTED, ///< Every stream that is not followed is finite, and files start in braid_runtime_run().
    BRAID_PLANNING, ///< As a script, but only to see its plans: no row is read or inserted, and no file is written.
} braid_runtime_mode;

/// Which entries run in this engine, when others share its catalog. Zero for all of them.
typedef struct {
    bool (*hosts)(void *user, const char *name);
    /// May be NULL. Fill in the figures of an entry that runs elsewhere, which come with its kind and name.
    braid_status (*read_figures)(void *user, braid_arena *arena, braid_figures *figures);
    void *user;
    /// May be NULL. Append what braid_runtime_list_choices() gives in the other engines. It is called with the lock.
    void (*list_choices)(void *user, braid_buffer *pairs);
    /// May be NULL. Before a checkpoint is written: wait until the other engines have the rows that were sent before
    /// it.
    void (*await_delivery)(void *user);
    /// May be NULL. Say whether the mirror of a `url` stream is read now. It is called from any thread, with locks.
    void (*want)(void *user, const char *stream, bool is_wanted);
    /// Takes the rows of an INSERT into an overlay stream, in place of its source. With NULL there can be no such
    /// stream.
    braid_status (*publish)(void *user, const char *stream, const braid_value *rows, size_t count, braid_error *error);
} braid_hosting;

typedef struct {
    braid_runtime_mode mode;
    braid_hosting hosting;
    braid_scheduler_options scheduler;
    const braid_allocator *allocator;
    size_t memory_limit_bytes; ///< 0 for half of what the machine or its control group has.
    const char *directory;     ///< The folder that it saves itself in and resumes from; NULL for none.
    bool queued, strict, without_index;
    braid_clock clock;
    void (*on_reject)(void *user, const braid_reject *reject); ///< As in braid_flow_options.
    void (*on_failure)(void *user, const braid_error *error);
    void (*on_notice)(void *user, const char *text); ///< Of restarts and connectors, from any thread. May be NULL.
    void *user;
} braid_runtime_options;

braid_status braid_runtime_new(const braid_runtime_options *options, braid_runtime **out, braid_error *error);

/// Deliver what has been pushed, and close every outlet. After that it can only be freed.
braid_status braid_runtime_stop(braid_runtime *runtime);

/// Stop it if need be, and release it. Accepts NULL.
void braid_runtime_free(braid_runtime *runtime);

braid_memory *braid_runtime_memory(braid_runtime *runtime);
size_t braid_runtime_memory_limit(const braid_runtime *runtime);
braid_flow *braid_runtime_flow(braid_runtime *runtime);

/// Where rows go. A failure stops it. `rest` says that no more rows are waiting; it and `close` may be NULL.
typedef struct {
    braid_status (*write)(void *user, const braid_batch *batch, braid_error *error);
    braid_status (*rest)(void *user, braid_error *error);
    void (*close)(void *user);
    /// Its outlet's condition has failed for a row, so no more come. If this is NULL, that is a failure of the outlet.
    void (*give_up)(void *user, const braid_error *why);
    void *user;
} braid_receiver;

/// Makes the receiver for rows of this shape. The schema lasts until the receiver is closed.
typedef braid_status braid_receiver_maker(void *user, braid_schema schema, bool deletes, braid_receiver *out,
                                          braid_error *error);

typedef struct {
    const char *text;
    size_t length;
    const char *folder;              ///< What relative paths are relative to; NULL for the working directory.
    braid_receiver_maker *open_rows; ///< For each statement that gives rows. NULL discards them.
    void (*on_notice)(const char *text, void *user); ///< May be NULL.
    void *user;                                      ///< In a script, these three are used until the runtime is freed.
    bool is_startup; ///< With a folder: it is given at every start, so only what is new in it is run.
    /// May be NULL. It sees to each statement in place of the engine.
    braid_status (*delegate)(void *user, const braid_referral *referral, braid_error *error);
    const char *dataset; ///< For bare SPARQL, as in braid_sparql_options.
} braid_script;

/// Run statements up to the first that fails. BRAID_ERR_DATA, _IO and _NO_MEMORY are failures; the rest are refusals.
braid_status braid_runtime_exec(braid_runtime *runtime, const braid_script *script, braid_error *error);

/// Create or replace the queries whose plans a Turtle document holds. What they read must exist.
braid_status braid_runtime_load_plans(braid_runtime *runtime, const char *text, size_t length, braid_error *error);

/// As SET does.
braid_status braid_runtime_set(braid_runtime *runtime, const char *key, const char *value, braid_error *error);

braid_status braid_runtime_register(braid_runtime *runtime, const braid_function *function, braid_error *error);

/// Deliver what has been pushed, and give the first failure since the last call, if there was one.
braid_status braid_runtime_flush(braid_runtime *runtime, braid_error *error);
braid_status braid_runtime_wait_for_files(braid_runtime *runtime, braid_error *error);

/// After a script's last statement: end the streams that have no file, and read the files until they end, the run is
/// interrupted or halted, or one fails. `on_progress` may be NULL.
braid_status braid_runtime_run(braid_runtime *runtime, void (*on_progress)(void *user, braid_read_progress progress),
                               void *user, braid_error *error);

/// Stop a script before its next statement or turn, closing no window. Threads: any, and signal handlers.
void braid_runtime_interrupt(braid_runtime *runtime);

/// Append a line for each stream that had rows rejected as late, with the delay that would have admitted them.
void braid_runtime_describe_lateness(braid_runtime *runtime, braid_buffer *out);

typedef enum { BRAID_PLANS_TEXT, BRAID_PLANS_ANALYZED, BRAID_PLANS_TURTLE, BRAID_PLANS_DOT } braid_plans_format;

/// Append the plans of all queries.
void braid_runtime_describe_plans(braid_runtime *runtime, braid_plans_format format, braid_buffer *out);

/// For each stream that a query which runs here has chosen now, append the IRIs of its Scan and of it, each terminated.
braid_status braid_runtime_list_choices(braid_runtime *runtime, braid_buffer *pairs, braid_error *error);

/// A way into a stream or table, which cannot be dropped until it is closed.
typedef struct {
    braid_entry *entry;
    braid_unit *source; ///< For braid_source_push().
    const char *name;
    braid_schema schema;
    bool is_table, has_watermark;
} braid_inlet;

braid_status braid_inlet_open(braid_runtime *runtime, const char *name, braid_inlet *out, braid_error *error);
braid_status braid_inlet_close(braid_runtime *runtime, braid_inlet *inlet);

/// How a client should read files for an inlet: each column's PATH or NULL, and the zone of times, which may be NULL.
void braid_inlet_describe_reading(const braid_inlet *inlet, const char **paths, const char **zone);

/// Send the later rows of a stream or query to the receiver that `make` gives.
braid_status braid_outlet_open(braid_runtime *runtime, const char *name, braid_receiver_maker *make, void *user,
                               braid_outlet **out, braid_error *error);

/// The same for the rows that meet a condition in SQL, unless that is NULL or empty. `on_end` may be NULL. It is called
/// with the receiver's `user` once there can be no more rows, which may be at once.
braid_status braid_outlet_open_where(braid_runtime *runtime, const char *name, const char *condition,
                                     braid_receiver_maker *make, void (*on_end)(void *user), void *user,
                                     braid_outlet **out, braid_error *error);
braid_status braid_outlet_close(braid_runtime *runtime, braid_outlet *outlet);

/// Write all of a buffer to a descriptor, and empty it. `name` is for the message.
braid_status braid_write_out(int descriptor, const char *name, braid_buffer *buffer, braid_error *error);

#include "hosting/hosting.h"
#include "hosting/overlay.h"
#include "map/map.h"
#include "plugin/plugin.h"
#include "rewrite/rewrite.h"
