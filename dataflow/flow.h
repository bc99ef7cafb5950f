/// The flow as a whole, and changes to its units.
#pragma once

#include "operators/operators.h"

typedef struct braid_flow braid_flow;
typedef struct braid_unit braid_unit;
typedef struct braid_figures braid_figures;

/// The clocks that a flow reads, from any thread. Zero is the system's.
typedef struct {
    int64_t (*wall_us)(void *user);
    int64_t (*steady_us)(void *user);
    void *user;
} braid_clock;

/// A row that was rejected. Its strings last for the call.
typedef struct {
    const char *source;
    const char *path; ///< The file whose line it is, or NULL if `line` is the row's number.
    uint64_t line;
    braid_reject_reason reason;
    const char *detail;
    braid_value raw;
} braid_reject;

const char *braid_reject_reason_name(braid_reject_reason reason);

enum { BRAID_REJECT_WIDTH = 5 };

/// A reject as a row of braid_rejects.
void braid_reject_as_row(const braid_reject *reject, braid_value row[BRAID_REJECT_WIDTH]);

typedef struct {
    braid_memory *memory;
    braid_scheduler *scheduler;
    size_t memory_limit_bytes; ///< Past this, the largest query is stopped. 0 for none.
    bool queued;               ///< A pusher never runs its row.
    bool strict;               ///< The first reject halts the flow.
    bool without_index;        ///< Every filter is asked about every row.
    int64_t patience_us;       ///< How long a change waits for a strand. 0 for ever.
    braid_clock clock;

    /// These may be NULL. They come from inside a strand, one at a time.
    void (*on_reject)(void *user, const braid_reject *reject);
    void (*on_failure)(void *user, const braid_error *error);
    /// May be NULL. Adds what is known outside the flow to a unit's figures, on the thread that reads them.
    void (*annotate)(void *user, braid_figures *figures);
    void *user;
} braid_flow_options;

/// NULL if memory ran out.
braid_flow *braid_flow_new(const braid_flow_options *options);

/// Halt the flow and wait until no strand runs. After that, units may be freed in any order, and then the flow.
void braid_flow_close(braid_flow *flow);
void braid_flow_free(braid_flow *flow);

/// Whether it admits no more rows, because of a reject under `strict` or because it is closing.
bool braid_flow_halted(const braid_flow *flow);

/// Whether the calling thread is inside a strand, as in a callback.
bool braid_flow_inside(void);

/// The name of the unit whose operator the calling thread is running, or NULL. Threads: any, and signal handlers.
const char *braid_flow_culprit(void);

/// Wait until all that follows from the rows pushed so far has been delivered.
void braid_flow_flush(braid_flow *flow);

/// Wait until every strand has been between two rows; or give false as soon as a sink turns out to be blocked.
bool braid_flow_is_moving(braid_flow *flow);

/// Have the largest query stopped, if the memory limit is passed with what other flows hold under it. Threads: any.
void braid_flow_shed_largest(braid_flow *flow, size_t bytes_elsewhere);

int64_t braid_flow_wall_us(const braid_flow *flow);
uint64_t braid_flow_reject_count(const braid_flow *flow);

/// Move the watermarks that follow a clock. Whether there are any, and so whether to call again soon. Threads: any
/// outside a strand.
bool braid_flow_tick(braid_flow *flow);
bool braid_flow_needs_ticks(braid_flow *flow);

/// The columns of `braid_rejects`, and its unit, which belongs to the flow. It ends when it is told to.
extern const braid_schema braid_rejects_schema;
braid_unit *braid_flow_rejects(braid_flow *flow);

// ---- Queries and sinks

/// All that it points to must outlive the unit.
typedef struct {
    const char *kind, *name; ///< For messages: "query", "hot".
    const char *title;       ///< For a failure, in place of those two, if the user gave it no name. May be NULL.
    braid_circuit *circuit;
    braid_memory *memory; ///< What its state is charged to. If that has no limit, it is never stopped as the largest.
    uint64_t order;       ///< What one row causes acts in this order.

    /// A sink has one part, which emits nothing and may wait. If it fails, it says why in the turn's error.
    bool is_sink;
    /// For a sink that buffers: it has just started, or no more rows are waiting. May be NULL.
    braid_status (*rest)(braid_operator *sink, braid_error *error);
    const void *touched[2]; ///< What a sink's rows touch beyond its operator, to be fetched ahead. May be NULL.

    braid_unit *(*find)(void *user, const char *name); ///< The unit that a wire names. Used only while it is made.
    void *user;
} braid_unit_spec;

/// A unit that does not run until it is applied.
braid_status braid_unit_new(braid_flow *flow, const braid_unit_spec *spec, braid_unit **out, braid_error *error);

/// Free a unit that is not running. Accepts NULL. Finish its circuit afterwards.
void braid_unit_free(braid_unit *unit);

/// Start `next`, stop `previous`, or both: then `next` takes over the readers, and the state of each operator that has
/// the same fingerprint. A reader must be replaced with it if its columns change or its depth grows. The pause and the
/// counters carry over, and so does a sink's failure.
typedef struct {
    braid_unit *previous, *next;
    bool reset; ///< Set if `previous` had state that was not taken over.
} braid_change;

/// Make the changes between two rows, all or none. Each unit comes after those that it reads, and one that is only
/// stopped has no reader. A source that is stopped has no writer either. Fails only for memory, or with
/// BRAID_ERR_STATE if a strand does not come to rest within the flow's `patience_us`, as behind a blocked sink.
braid_status braid_flow_apply(braid_flow *flow, braid_change *changes, size_t count);

/// Stop a unit that is about to be freed, however long that takes. It cannot fail.
void braid_flow_stop(braid_flow *flow, braid_unit *unit);

/// The label of each operator whose state a change has reset, for `i` from 0; then NULL. It is in `previous`'s circuit.
const char *braid_change_reset_label(const braid_change *change, size_t i);

/// For how long the last braid_flow_apply() kept rows from running.
int64_t braid_flow_last_hold_ns(const braid_flow *flow);

/// How many operators its rows have passed, at most.
size_t braid_unit_depth(const braid_unit *unit);

/// The rows that it has emitted, or as a sink taken, across swaps and restores. A batch counts before it is passed on.
/// Threads: any; for a sink, the control thread or its strand.
uint64_t braid_unit_rows_out(const braid_unit *unit);

/// Call a function on one of a unit's operators between two rows, and then have that act on its inputs' watermarks. If
/// the function fails, the unit is stopped with its error. BRAID_ERR_STATE if the unit has been stopped before,
/// and BRAID_ERR_LIMIT, with nothing called, if the flow's patience runs out.
typedef braid_status braid_operator_call(braid_operator *op, void *user, braid_error *error);
braid_status braid_unit_call(braid_unit *unit, size_t part, braid_operator_call *call, void *user);

/// Pause or resume a query or sink between two rows. While paused it skips and counts the rows of its streams, as if a
/// filter had dropped them. It keeps its state and follows its tables. Watermarks and the end still reach it, so its
/// open windows close on time and it holds up no reader. A unit that takes its place is paused too. Fails only with
/// BRAID_ERR_STATE.
braid_status braid_unit_set_paused(braid_unit *unit, bool paused);

/// Give a unit the tables that it reads as snapshots, if it has not had them yet.
void braid_unit_take_snapshots(braid_unit *unit);

/// Delete the rows that meet a condition from a table, as one step. If it fails for any row, none is deleted.
/// With no condition, all are.
braid_status braid_unit_delete_where(braid_unit *table, const braid_expr *condition, braid_error *error);

typedef struct {
    bool ended, failed, paused;
    uint64_t rows; ///< That it has emitted, or as a sink taken.
    size_t readers;
} braid_unit_status;

braid_unit_status braid_unit_look(braid_unit *unit);

/// Append a query's operators and placement, root first. With `analyze`, also what has been counted and measured.
void braid_unit_explain(braid_unit *unit, bool analyze, braid_buffer *out);
