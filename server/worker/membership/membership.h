/// A server's node of a cluster, in its first worker.
///
/// Rows that are written to an overlay stream go to the cluster and not to the stream's source. Each reader here has a
/// box, and a row that lies in any of them comes back once and enters the source, whose readers then test it as ever.
/// One thread steps the node and never waits for rows, so the lease holds; another runs what is delivered.
///
/// Threads: any. NULL stands for a worker that has no membership, except in the calls that want or publish rows.
#pragma once

#include "../../orders.h"

typedef struct braid_membership braid_membership;

typedef struct {
    /// Rows of a stream, or with NULL of any, may be missing before the next that runs.
    void (*on_gap)(void *user, const char *stream);
    void (*on_room)(void *user); ///< After braid_membership_has_room() has given false.
    braid_logger *log;
    void *user;
} braid_membership_host;

/// It is held, and does not join until it has seen a catalog. `order` is a BRAID_ORDER_JOIN.
braid_status braid_membership_new(braid_memory *memory, const braid_message *order, braid_membership_host host,
                                  braid_membership **out, braid_error *error);

/// Hand over its regions, if the cluster takes them soon.
void braid_membership_leave(braid_membership *membership);
void braid_membership_free(braid_membership *membership);

/// Run no deliveries until there has been a resumption for each pause. This waits for those that are running.
void braid_membership_pause(braid_membership *membership);
void braid_membership_resume(braid_membership *membership);

/// While it is paused: find the overlay streams, and the queries and sinks that read them.
braid_status braid_membership_see_catalog(braid_membership *membership, braid_runtime *runtime, braid_error *error);

/// Get a stream's rows in a box for a channel, and stop. With `after_loss` there is a gap until that takes effect.
braid_status braid_membership_want(braid_membership *membership, const char *name, uint64_t channel,
                                   const braid_overlay_box *box, bool after_loss, braid_error *error);
void braid_membership_unwant(braid_membership *membership, const char *name, uint64_t channel);

/// This never waits, so writers should while there is no room.
braid_status braid_membership_publish(braid_membership *membership, const char *name, const braid_value *rows,
                                      size_t count, braid_error *error);
bool braid_membership_has_room(braid_membership *membership);

/// Begin what a BRAID_NOTE_ERRAND asks for.
void braid_membership_take_errand(braid_membership *membership, const braid_message *note);

/// Answer BRAID_NOTE_DECLARATIONS or BRAID_NOTE_CLUSTER, with a body and a number.
uint64_t braid_membership_answer(braid_membership *membership, const braid_message *note, braid_buffer *body);
