/// A bench for one operator: it feeds rows and watermarks, and records what comes out.
///
/// It fails the test if the operator emits an empty or oversized batch, lets sequence numbers or its watermark go back,
/// keeps scratch memory, or leaks. A batch's bytes are freed after the call, so AddressSanitizer sees any that are
/// kept.
#pragma once

#include "operators/operators.h"
#include "tests/support/support.h"

typedef struct {
    braid_stamp stamp;
    const braid_value *values;
} rig_row;

typedef struct {
    braid_stamp stamp;
    braid_reject_reason reason;
    const char *detail; ///< Empty if none was given.
} rig_reject;

/// A row on its way to an input, and that input's watermark after it.
typedef struct {
    size_t input, width;
    rig_row row;
    int64_t watermark_us;
} rig_event;

/// It points into itself, so it cannot move.
typedef struct {
    braid_operator *op; ///< Make it with `site`. rig_fini() finishes it.
    braid_site site;
    braid_turn turn;
    braid_step step;
    braid_arena *arena; ///< For the test's own specs and rows. Like the records, it never runs out.
    uint64_t seed;      ///< For batch cuts and selections.

    BRAID_ARRAY(rig_row) rows;
    BRAID_ARRAY(rig_reject) rejects;
    int64_t passed_us; ///< The operator's watermark.

    size_t input_count;
    int64_t watermarks[BRAID_MAX_JOIN_INPUTS];
    braid_memory own_memory, operator_memory;
    braid_arena records, plan;
} rig;

/// The operator's plan, state and scratch come from `memory`, or from the heap if that is NULL.
void rig_init(rig *r, braid_memory *memory, size_t input_count, uint64_t seed);
void rig_fini(rig *r);

/// A row whose values and bytes are copied to the rig's arena.
rig_row rig_make_row(rig *r, braid_stamp stamp, const braid_value *values, size_t width);

/// Give 1 to BRAID_BATCH_ROWS rows to an input as one batch, at random with a selection.
braid_status rig_feed(rig *r, size_t input, size_t width, const rig_row *rows, size_t count);

/// Move an input's watermark. Nothing happens unless it is later than before.
braid_status rig_advance(rig *r, size_t input, int64_t watermark_us);

/// End every input.
braid_status rig_end(rig *r);

/// Feed events in order, cut into batches at random, where the input changes, and where the operator's grain asks.
braid_status rig_play(rig *r, const rig_event *events, size_t count);

/// Carry on with `successor`, a new operator, which adopts the state or else restores it from saved bytes. The rig owns
/// it even if this fails.
braid_status rig_hand_over(rig *r, braid_operator *successor, bool adopt);

/// Fail the test unless two rows have the same values, doubles bit for bit, or unless two stamps are equal.
void assert_same_values(const braid_type *types, const braid_value *got, const braid_value *wanted, size_t width);
void assert_same_stamp(braid_stamp got, braid_stamp wanted);
