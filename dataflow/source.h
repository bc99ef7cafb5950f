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

/// Mark in `wanted` the columns of its schema that some reader needs.
void braid_source_find_wanted(braid_unit *source, bool *wanted);

/// The delay that would have admitted the rows that were rejected as late; 0 if there were none.
int64_t braid_source_needed_delay_us(braid_unit *source);
