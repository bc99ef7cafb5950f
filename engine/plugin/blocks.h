/// The inside of a backlog.
#pragma once

#include "backlog.h"
#include "endpoint.h"
#include "store/store.h"

typedef struct {
    braid_buffer bytes; ///< A word for the number of rows, which is set when it is spilled, and then the rows.
    uint64_t rows;
} braid_backlog_block;

enum { BRAID_BLOCK_HEAD_BYTES = sizeof(uint64_t) };

typedef struct {
    uint64_t number, rows, length;
} braid_spilled_block;

struct braid_backlog {
    braid_runtime *runtime;
    braid_backlog *next;
    size_t claims;
    braid_arena arena;
    const char *name, *folder;
    braid_log *log; ///< NULL if the runtime has no folder.

    /// Guards the rest. The sender reads `sending` without it, since no other thread changes that.
    pthread_mutex_t lock;
    pthread_cond_t changed;
    braid_backlog_policy policy;
    braid_backlog_block sending, filling;
    size_t sent_bytes;                       // Of `sending`.
    bool sends_spilled;                      ///< It is the record before the cursor.
    BRAID_ARRAY(braid_spilled_block) blocks; ///< Those from `first_block` on are waiting.
    size_t first_block;
    uint64_t spilled_rows, spilled_bytes, spill_end;
    braid_log_cursor cursor;
    uint64_t fates[BRAID_FATES];
    size_t loosenings;
    bool is_dropping; ///< It has said so, and has not been empty since.
};

static inline bool braid_backlog_has_spilled(const braid_backlog *self)
{
    return self->first_block < self->blocks.count;
}

static inline uint64_t braid_backlog_queued(const braid_backlog *self)
{
    return self->sending.rows + self->spilled_rows + self->filling.rows;
}

/// These give false if memory ran out.
bool braid_backlog_append(braid_backlog_block *to, const char *bytes, size_t length, uint64_t rows);
bool braid_backlog_note_spilled(braid_backlog *self, braid_spilled_block one);

/// Read a record into the cursor. BRAID_ERR_DATA if it is damaged or missing.
braid_status braid_backlog_read_spilled(braid_backlog *self, uint64_t number, braid_error *error);

/// Delete the files that hold only blocks that have gone. The caller holds the lock, which is let go meanwhile.
void braid_backlog_trim(braid_backlog *self);
