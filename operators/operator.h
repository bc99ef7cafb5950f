/// What every operator is.
///
/// An operator has a plan, which is immutable and lives in its query's arena, and a state, which is charged to the
/// query and can outlive the plan. Only the holder of the strand's token calls it, and it never blocks.
#pragma once

#include "base/base.h"
#include "expr/expr.h"
#include "scheduler/scheduler.h"

typedef struct braid_operator braid_operator;
typedef struct braid_step braid_step;
typedef struct braid_cargo braid_cargo;
typedef struct braid_transfer braid_transfer;

typedef enum { BRAID_REJECT_MALFORMED, BRAID_REJECT_LATE, BRAID_REJECT_FUTURE, BRAID_REJECT_ERROR } braid_reject_reason;

/// What the operators share while one batch of admitted rows passes through them.
typedef struct {
    braid_arena scratch; ///< An operator rewinds what it takes before it returns.
    uint64_t sequence;   ///< Of the last of those rows. Rows emitted from `advance` carry it.
    int64_t now_us;      ///< Set only if some operator has `reads_clock`.
    bool backlog;        ///< More rows are waiting.
    braid_error error;   ///< For expressions to fail into.
} braid_turn;

/// An operator's way out.
struct braid_step {
    braid_turn *turn;
    braid_status (*emit)(braid_step *step, const braid_batch *batch);
    braid_status (*reject)(braid_step *step, const braid_stamp *stamp, braid_reject_reason reason, const char *detail);
};

/// Pass rows on. They are done with when this returns.
static inline braid_status braid_step_emit(braid_step *step, const braid_batch *batch)
{
    return batch->count ? step->emit(step, batch) : BRAID_OK;
}

/// A context for expressions over these columns.
static inline braid_eval braid_step_eval(const braid_step *step, const braid_column *columns)
{
    braid_turn *turn = step->turn;
    return (braid_eval){.columns = columns, .scratch = &turn->scratch, .error = &turn->error, .now_us = turn->now_us};
}

/// Reject a row whose expression has just failed; or fail, if it was for want of memory.
static inline braid_status braid_step_reject_failed(braid_step *step, const braid_stamp *stamp)
{
    if (step->turn->error.status == BRAID_ERR_NO_MEMORY)
        return BRAID_ERR_NO_MEMORY;
    return step->reject(step, stamp, BRAID_REJECT_ERROR, step->turn->error.message);
}

static inline braid_status braid_step_reject_late(braid_step *step, const braid_stamp *stamp)
{
    return step->reject(step, stamp, BRAID_REJECT_LATE, NULL);
}

/// The time that a stamp takes from a TIMESTAMP.
static inline int64_t braid_stamp_time_of(braid_value time)
{
    return time.is_null ? BRAID_NO_TIME : time.integer;
}

/// Copy a value's bytes to scratch memory, so that it can be emitted when its owner has changed or gone.
static inline braid_status braid_value_detach(braid_value *value, braid_arena *scratch)
{
    if (!value->length)
        return BRAID_OK;
    value->bytes = braid_arena_copy(scratch, value->bytes, value->length);
    return value->bytes ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

/// In place of its input's number, for an operator with a `filter`: that is known to be true for all of these rows.
enum { BRAID_INPUT_MET = 1 };

/// Any failure stops the query, whose operators are then only freed. All but `name` and `process` may be NULL.
///
/// What an operator emits must not depend on where its input is cut into batches.
typedef struct {
    const char *name;

    /// Consume a whole batch from one input, emitting as often as need be. Each row that is emitted carries the
    /// sequence number of the row that caused it.
    braid_status (*process)(braid_operator *self, size_t input, const braid_batch *batch, braid_step *step);

    /// Some input's watermark has moved, after the rows that moved it; BRAID_END_OF_TIME ends that input. `*passed`
    /// comes in as the least of them and becomes this operator's watermark, so one that holds rows back lowers it.
    braid_status (*advance)(braid_operator *self, const int64_t *watermarks, int64_t *passed, braid_step *step);

    /// For a sink that has no use for watermarks: its input has ended.
    void (*end)(braid_operator *self);

    /// Emit every row that it holds, for a reader that has just been attached. Only tables do.
    braid_status (*replay)(braid_operator *self, braid_step *step);

    /// Write the state, or read into a new operator what one with the same fingerprint wrote. Damaged bytes give
    /// BRAID_ERR_DATA.
    braid_status (*save)(braid_operator *self, braid_buffer *out);
    braid_status (*restore)(braid_operator *self, braid_snapshot *in, braid_turn *turn);

    /// Move the state of an operator with the same fingerprint into this new one, without copying it. False if the
    /// two lay it out differently, and it has to be saved and restored.
    bool (*adopt)(braid_operator *self, braid_operator *old);

    /// Take the state of an operator with the same kinship, copying the rows that it holds through their input's
    /// transfer.
    braid_status (*inherit)(braid_operator *self, braid_operator *old, const braid_transfer *transfers,
                            braid_turn *turn);

    /// As `adopt`, for the copy of a table that `old`, of the same class, has made from the same table. False if this
    /// one needs a different copy, and so the table's `replay`.
    bool (*adopt_copy)(braid_operator *self, braid_operator *old);

    /// How many rows it has forked. Threads: any, also after `fini`.
    uint64_t (*count_forks)(const braid_operator *self);

    /// Append lines for EXPLAIN, each ended: how it works, and with `analyze` what it holds and has measured.
    void (*describe)(const braid_operator *self, bool analyze, braid_buffer *out);

    /// Release the state. The plan goes with its arena.
    void (*fini)(braid_operator *self);
} braid_operator_class;

/// The first member of each operator's own struct.
struct braid_operator {
    const braid_operator_class *class;
    size_t width; ///< Of the rows that it emits.

    /// Equal for two operators exactly when one can carry on with the other's state as it is: a hash of the sources,
    /// keys, window, aggregates and held columns as they were bound. 0 if it has no state.
    uint64_t fingerprint;

    /// The same without the held columns, which are its `cargo` from each input. The planner sets these for an operator
    /// that can `inherit`.
    uint64_t kinship;
    const braid_cargo *cargo;
    size_t cargo_count;
    const char *unfilled; ///< A column that is NULL in rows that it inherited, since they were held without it.

    /// Batches are cut after each row that takes the watermark to or past a multiple of this, so that `advance` comes
    /// between the same two rows however they arrive. 1 for every move; 0 if what it emits does not depend on that.
    int64_t grain_us;

    /// May be NULL. For each input, whether its watermark is of no interest now: only its end then calls `advance`.
    const _Atomic bool *muted;

    /// May be NULL. It has one input, and a row for which this is false or NULL makes no difference to it at all.
    const braid_expr *filter;

    bool reads_time;    ///< It looks at the times in stamps, or at watermarks.
    bool reads_clock;   ///< Its expressions call now().
    bool holds_results; ///< It emits only when a watermark or the end lets it.
    bool relays_time;   ///< Its grain and watermarks count only while something that reads its rows waits for time.
    bool is_time_read;  ///< Set by the flow: whether something does.
    bool finished;      ///< It will emit nothing more, whatever comes.
};

typedef enum { BRAID_JOIN_AUTO, BRAID_JOIN_MJOIN, BRAID_JOIN_TREES } braid_join_strategy;

/// Where an operator is made. Each constructor takes one, and a spec whose arrays and expressions are in `arena` too.
typedef struct {
    braid_arena *arena;         ///< For the plan, and the operator's own struct.
    braid_memory *memory;       ///< For the state.
    braid_scheduler *scheduler; ///< May be NULL.
    braid_parallel parallel;
    uint64_t lineage; ///< A hash of where the operator's rows come from, to start its fingerprint.
} braid_site;

/// Give `old`'s state to the new operator `self`, which has the same fingerprint. `old` is fit only to be finished.
braid_status braid_operator_take_over(braid_operator *self, braid_operator *old, braid_turn *turn);

static inline void braid_operator_fini(braid_operator *self)
{
    if (self && self->class->fini)
        self->class->fini(self);
}
