/// Sources: where rows are admitted, and get their place in the sequence, their time and their lateness.
#pragma once

#include "flow.h"

/// All that it points to must outlive the unit.
typedef struct {
    const char *name;
    const char *path; ///< Of its file, for rejects; or NULL.
    uint64_t order;
    size_t read_width;       ///< Of the rows that it is given.
    braid_schema schema;     ///< Of the rows that it emits, before their `_row` and `_time`.
    braid_operator *compute; ///< From the one to the other, each with those two. NULL if they are the same.
    size_t time_column;      ///< May be that of `_time`, which is a watermark of its own.
    bool has_watermark;
    bool live;
    int64_t delay_us, max_future_us;
    int64_t idle_timeout_us; ///< 0 for none.
} braid_source_spec;

/// A source, which runs from now on. To drop it, apply it as `previous` and free it.
braid_status braid_source_new(braid_flow *flow, const braid_source_spec *spec, braid_unit **out);

/// Make it ready for braid_source_push().
braid_status braid_source_open(braid_unit *source);

/// Admit rows that lie one after another. They run on this thread if the strand is idle, and are queued otherwise,
/// which waits while the queue is full. From inside a strand they are always queued, and never wait. Gives
/// BRAID_ERR_STATE after the source's end. Threads: any.
braid_status braid_source_push(braid_unit *source, const braid_value *rows, size_t count);

/// The same for a watermark. BRAID_END_OF_TIME ends the source.
braid_status braid_source_push_watermark(braid_unit *source, int64_t watermark_us);

/// The control thread's forms of those two, which return when the rows have run.
braid_status braid_source_insert(braid_unit *source, const braid_value *rows, size_t count);
void braid_source_end(braid_unit *source);

/// Sees what a source admits, in order and just before it runs, from inside the strand. If a call fails, that does not
/// run, and the source is stopped with the error.
typedef struct {
    /// The batch has no selection. Its columns are the `read_width` that were given, then `_row` and `_time`; all its
    /// rows have one `_time`. Its stamps have their sequence numbers, which order the rows of one strand.
    braid_status (*rows)(void *user, const braid_batch *batch, braid_error *error);
    /// A watermark that no row has caused: one that was pushed, the end, or the clock's. May be NULL.
    braid_status (*watermark)(void *user, int64_t watermark_us, braid_error *error);
    void *user;
} braid_tap;

/// Set a source's tap, which is copied, or with NULL remove it.
void braid_source_set_tap(braid_unit *source, const braid_tap *tap);

/// Run again what a tap saw, without showing it to the tap: rows with their `_time`, and a watermark.
void braid_source_readmit(braid_unit *source, const braid_value *rows, size_t count, int64_t arrival_us);
void braid_source_readmit_watermark(braid_unit *source, int64_t watermark_us);

/// Mark in `wanted` the columns of its schema that some reader needs.
void braid_source_find_wanted(braid_unit *source, bool *wanted);

/// The delay that would have admitted the rows that were rejected as late; 0 if there were none.
int64_t braid_source_needed_delay_us(braid_unit *source);
