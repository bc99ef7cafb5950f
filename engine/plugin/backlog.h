/// The rows that a sink has taken and not delivered, as bytes that the sink gives meaning to.
///
/// In their order they are: the block that is being sent, blocks that have been spilled to a log, and the block that is
/// being filled. A checkpoint holds the first and the last, and the numbers of those between. A backlog outlasts a sink
/// that is replaced or edited, and passes to its successor.
///
/// Invariant: the rows that it has been given are `sent + rejected + dropped + queued`.
#pragma once

#include "../inside.h"

typedef enum { BRAID_OVERFLOW_SPILL, BRAID_OVERFLOW_BLOCK, BRAID_OVERFLOW_DROP } braid_overflow;

typedef struct {
    braid_overflow overflow;
    size_t spill_limit_bytes;
} braid_backlog_policy;

// ---- For the holder of the runtime's lock

/// Get the backlog of a sink that is being made: its forerunner's, the one in a checkpoint, or an empty one.
/// `*out` starts as NULL. A forerunner keeps its own policy until the next call is made.
braid_status braid_backlog_claim(braid_entry *sink, bool replaces, braid_backlog_policy policy, braid_backlog **out,
                                 braid_error *error);
void braid_backlog_disclaim(braid_backlog *backlog); ///< Accepts NULL.

void braid_backlog_set_policy(braid_backlog *backlog, braid_backlog_policy policy);

/// While the flow is held.
void braid_backlog_save(braid_backlog *backlog, braid_buffer *out);

/// Free those that no sink claims, with their files; and all of them, leaving their files.
void braid_backlogs_sweep(braid_connections *all);
void braid_backlogs_free(braid_connections *all);

// ---- For any thread

/// Add whole rows. If it is full, this waits, spills or drops them. It fails only for memory.
braid_status braid_backlog_add(braid_backlog *backlog, const char *bytes, size_t length, size_t rows);

/// While more calls have said true than false, adding does not wait, however full it is.
void braid_backlog_loosen(braid_backlog *backlog, bool is_loose);

/// Fill in the counts.
void braid_backlog_count(braid_backlog *backlog, braid_connection_figures *out);

/// Wait until it is empty, or for so long. Gives whether it is.
bool braid_backlog_await_empty(braid_backlog *backlog, int64_t wait_us);

// ---- For its one sender

/// The oldest rows, valid until the next call. It waits for some, up to that time or until `*stops` is set and
/// braid_backlog_wake() called, and is then empty.
braid_snapshot braid_backlog_peek(braid_backlog *backlog, int64_t wait_us, const _Atomic bool *stops);
void braid_backlog_wake(braid_backlog *backlog);

typedef enum { BRAID_FATE_SENT, BRAID_FATE_REJECTED, BRAID_FATE_DROPPED, BRAID_FATES } braid_fate;

/// Be done with the first of those rows, and give how many have met any fate so far.
uint64_t braid_backlog_settle(braid_backlog *backlog, size_t length, size_t rows, braid_fate fate);
