/// The public calls, over an embedded engine. They are declared in <braid/braid.h>; this is what they share.
#pragma once

#include "engine/engine.h"

#include <braid/braid.h>

/// The layers below always fill an error, and the caller may not want one.
#define OR_SPARE(error) ((error) ? (error) : &(braid_error){0})

/// Refuse an argument that is NULL.
#define braid_require(pointer, name, error) \
    ((pointer) ? BRAID_OK : braid_fail(error, BRAID_ERR_INVALID, "the argument \"%s\" is NULL", name))

struct braid_engine {
    braid_runtime *runtime;
    pthread_mutex_t lock; ///< Guards `writers`.
    braid_writer *writers;
};

/// Turns batches into calls of a row callback.
typedef struct {
    braid_row_callback *callback;
    void *user;
    braid_memory *memory;
    braid_schema schema;
} braid_row_caller;

/// A braid_receiver_maker whose `user` is a braid_row_caller, which it copies.
braid_status braid_row_caller_open(void *caller, braid_schema schema, bool deletes, braid_receiver *out,
                                   braid_error *error);

/// Free the writers that are still open, once nothing can call them.
void braid_writers_free(braid_writer *first);

/// Read a struct that starts with its size into one of ours. Fields that the caller does not know read as zero, and
/// those that we do not know must be zero.
braid_status braid_read_sized(void *ours, size_t our_size, const void *theirs, const char *name, braid_error *error);
