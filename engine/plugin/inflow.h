/// The endpoint of a stream or table.
///
/// Its place, in a checkpoint, is the endpoint's hash, the number of its identity, and then the connector's position.
/// A table has a position of one byte once it has been loaded.
#pragma once

#include "tray.h"

typedef struct {
    braid_endpoint base;
    braid_connector_source source;
    braid_readiness readiness;
    int64_t refresh_us; ///< 0 to load a table once.
    bool replays;

    bool may_start;          ///< Under the lock: its place has been restored, and its script has run.
    bool is_read_here;       ///< Under the lock, as is the next.
    size_t read_mirrors;     ///< How many other engines read it now.
    _Atomic bool is_wanted;  ///< Stored under the lock.
    _Atomic bool is_settled; ///< A stream has ended, or a table has been loaded.
    _Atomic bool is_dropped;
    _Atomic bool has_no_thread; ///< One could not be started. The next statement tries again.
    _Atomic bool is_awaited;    ///< By the CREATE of a table, which reports a refusal itself.

    // The thread's, once it has started.
    braid_connector_intake intake;
    braid_tray tray;
    braid_buffer place;      ///< What the entry's place is in, unless it was restored. Changed only inside the strand.
    braid_buffer next_place; ///< That after the rows of the tray; empty if it is the same.
    uint64_t identity;
    char identity_text[17];
} braid_inflow;

static inline bool braid_inflow_is_table(const braid_inflow *self)
{
    return self->base.entry->relation.kind == BRAID_SQL_TABLE;
}

// ---- demand.c

/// Look at who reads it, and have it connected or not. Threads: the control thread, or one inside its strand.
void braid_inflow_follow_readers(braid_inflow *self);

/// Let the readers of a stream act on its `readiness`, though no row may come for a long time. Threads: any outside a
/// strand.
void braid_inflow_tell_readers(const braid_inflow *self);

// ---- receiving.c

void *braid_inflow_run(void *inflow);

enum { BRAID_PLACE_HEAD_BYTES = 2 * sizeof(uint64_t) };

/// Write the next place, which gives false if memory ran out; and make it the entry's.
bool braid_inflow_draft_place(braid_inflow *self, braid_value position);
void braid_inflow_keep_place(braid_inflow *self);

/// The position in the entry's place, or NULL.
braid_value braid_inflow_position(const braid_inflow *self);
