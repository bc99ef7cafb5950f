/// The public calls of <braid/braid.h>. They check their arguments, and leave the rest to the operations of an embedded
/// engine or of a connection to a server.
#pragma once

#include "engine/engine.h"
#include "wire/wire.h"

#include <braid/braid.h>

/// The layers below always fill an error, and the caller may not want one.
#define OR_SPARE(error) ((error) ? (error) : &(braid_error){0})

/// Refuse an argument that is NULL.
#define braid_require(pointer, name, error) \
    ((pointer) ? BRAID_OK : braid_fail(error, BRAID_ERR_INVALID, "the argument \"%s\" is NULL", name))

/// Where a writer's rows go. Each kind of engine starts a struct of its own with it.
typedef struct {
    const char *name;
    braid_schema schema;
    bool is_table, has_watermark;
} braid_port;

/// Turns batches into calls of a row callback.
typedef struct {
    braid_row_callback *callback;
    void *user;
    braid_schema schema;
    uint64_t missed; ///< Just before the next row.
    bool follows_gap;
} braid_row_caller;

void braid_row_caller_call(braid_row_caller *caller, const braid_batch *batch);

/// Each kind of engine starts a struct of its own with it.
struct braid_subscription {
    braid_row_caller caller;
    braid_engine *engine;
};

/// Rows have been checked. `error` may be NULL.
typedef braid_status braid_port_push(braid_port *port, const braid_value *rows, size_t count, braid_error *error);

/// Only the calls on a port may get NULL for `error`.
typedef struct {
    braid_status (*stop)(braid_engine *engine); ///< Deliver what has been pushed. No callback runs after that.
    void (*free)(braid_engine *engine);         ///< With its subscriptions.
    braid_status (*exec)(braid_engine *engine, const char *sql, const braid_listener *listener, braid_error *error);
    braid_status (*flush)(braid_engine *engine, bool awaits_files, braid_error *error);
    braid_status (*poll)(braid_engine *engine, int64_t timeout_us, braid_error *error);

    braid_status (*open_port)(braid_engine *engine, const char *name, braid_port **out, braid_error *error);
    braid_status (*close_port)(braid_engine *engine, braid_port *port); ///< It is freed afterwards, unless this fails.
    void (*free_port)(braid_port *port);
    braid_port_push *push;
    braid_status (*advance)(braid_port *port, int64_t watermark_us, braid_error *error);

    braid_status (*subscribe)(braid_engine *engine, const char *name, const char *condition, braid_row_caller caller,
                              braid_subscription **out, braid_error *error);
    braid_status (*unsubscribe)(braid_subscription *subscription);
} braid_operations;

struct braid_engine {
    const braid_operations *operations;
    braid_memory *memory;
    braid_runtime *runtime; ///< NULL for a connection.
    pthread_mutex_t lock;   ///< Guards `writers`.
    braid_writer *writers;
};

void braid_engine_init(braid_engine *engine, const braid_operations *operations, braid_memory *memory);

/// braid_connect(), with its memory from an account.
braid_status braid_connection_open(braid_memory *memory, const char *folder, braid_engine **out, braid_error *error);

/// Free the writers that are still open, once nothing can call them.
void braid_writers_free(braid_writer *first);

/// The failures of a push that every kind of engine has.
braid_status braid_port_fail(const braid_port *port, braid_status status, braid_error *error);
