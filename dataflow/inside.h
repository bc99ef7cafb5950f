/// The inside of the flow: what a step is made of. The caller holds the token, except for the clocks and figures.
#pragma once

#include "dispatch.h"
#include "strand.h"

/// Copy the row at `at` to `row`, and its bytes to an arena. False if memory ran out.
static inline bool braid_batch_keep_row(const braid_batch *batch, size_t width, size_t at, braid_arena *bytes,
                                        braid_value *row)
{
    braid_columns_gather(batch->columns, width, at, row);
    for (braid_value *value = row; value < row + width; value++)
        if (value->length && !(value->bytes = braid_arena_copy(bytes, value->bytes, value->length)))
            return false;
    return true;
}

// clock.c

int64_t braid_flow_steady_us(const braid_flow *flow);

/// The wall clock, except that it never steps back.
int64_t braid_flow_arrival_us(braid_flow *flow);

/// Make sure that it is not before a time that an earlier run has used.
void braid_flow_keep_arrival_after(braid_flow *flow, int64_t time_us);

// admit.c

/// Admit rows that start `stride` values apart, or some rows of a file's piece.
void braid_admit_rows(braid_unit *source, const braid_value *rows, size_t stride, size_t count);
void braid_admit_piece(braid_unit *source, const braid_piece *piece, size_t first, size_t count);
void braid_admit_malformed(braid_unit *source, const braid_piece *piece);
void braid_admit_watermark(braid_unit *source, int64_t watermark_us);
void braid_admit_tick(braid_unit *source);

/// Begin a step that admits no row. Its rejects are put down to `cause`, which need not be a source.
void braid_step_begin_empty(braid_strand *strand, braid_unit *cause);

/// Pass on the watermark that a source has been restored to.
void braid_source_resume(braid_unit *unit);

// settle.c

/// Finish a step: drain the junctions, report the rejects, and feed the sinks.
void braid_strand_settle(braid_strand *strand);

// rejects.c

braid_status braid_rejects_add(braid_strand *strand, uint64_t sequence, braid_reject_reason reason, const char *detail,
                               braid_value raw);
void braid_rejects_report(braid_strand *strand);
void braid_flow_count_reject(braid_flow *flow, const braid_reject *reject); ///< And tell of it. It needs no token.

// failure.c

/// Stop a unit because of `status` and the turn's error. Its state is released by braid_strand_bury().
void braid_unit_fail(braid_unit *unit, braid_status status);

/// The same, without telling anyone. The caller holds the roster lock.
void braid_unit_mark_failed(braid_unit *unit);

/// Say that a table is of no use because it has been stopped.
braid_status braid_fail_for_table(const braid_unit *table, braid_error *error);
void braid_strand_bury(braid_strand *strand);

// diagnosis.c. The caller holds the roster lock.

/// Fill in what a unit waits for, given its state.
braid_status braid_unit_diagnose(const braid_unit *unit, braid_arena *arena, braid_figures *out);

/// The source above a node whose watermark is furthest behind, or NULL. With `stops_at_operators`, one that keeps a
/// watermark stands for all above it.
braid_node *braid_node_find_slowest(braid_node *node, bool stops_at_operators);
