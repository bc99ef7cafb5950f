/// The inside of the flow. Unless a field says otherwise, it belongs to the holder of its strand's token.
#pragma once

#include "dataflow.h"

typedef struct braid_node braid_node;
typedef struct braid_edge braid_edge;
typedef struct braid_strand braid_strand;

// ---- The graph
//
// A batch goes down each edge at once, depth first. That keeps the order of rows except where two edges that one source
// feeds meet again: at an operator with several inputs, or at the sinks. Those edges end at a *junction*, which holds
// their rows until the batch has gone everywhere else, and then passes them on by sequence number.

typedef struct braid_junction {
    struct braid_junction *next; ///< Among those that wait, by rank.
    braid_edge *edges, *last;    ///< Those that hold something, by precedence.
    uint64_t rank;
} braid_junction;

/// Copies of the rows that an edge holds at its junction.
typedef struct {
    BRAID_ARRAY(braid_value) values;
    BRAID_ARRAY(braid_stamp) stamps;
    braid_arena bytes;
    size_t passed;
} braid_held;

struct braid_edge {
    braid_node *from, *to;
    size_t input;
    braid_junction *junction; ///< NULL if rows go straight through.
    const braid_wire *wire;
    uint64_t precedence; ///< Among the edges of a junction, for rows of one sequence number.
    braid_edge *next_waiting;
    bool waiting;
    bool replayed; ///< It has had its table's rows.
    braid_held held;
};

struct braid_node {
    braid_step step;
    braid_operator *op; ///< NULL for a source, and in a unit that has failed.
    BRAID_ARRAY(braid_edge *) readers;
    braid_ahead *ahead; ///< For the selects among its readers.
    braid_unit *unit;
    uint64_t rows_in, rows_out;
    int64_t watermark_us;
    bool passes_time; ///< Something downstream looks at watermarks before the end.

    size_t width, depth;
    /// The order of the last query that its rows have left, or 0. Rows that reach a junction straight from a source,
    /// or through the junction's own query, go from left to right; then those of other queries, as those were made.
    uint64_t origin;
    braid_edge *inputs;
    size_t input_count;
    int64_t *watermarks; ///< Of its inputs.
    braid_junction junction;
    braid_arena ahead_arena;
    bool readers_changed;
    size_t coming_readers;     ///< Those that a change has made room for.
    bool inherited;            ///< Its operator has taken over another's state.
    const braid_unit *visitor; ///< The source from which the analysis last reached it.
    uint64_t search;           ///< The pump's last search that reached it.
    double timed_ns;
    uint64_t timed_rows;
};

/// Whether it, or anything downstream, looks at watermarks before the end.
static inline bool braid_node_takes_time(const braid_node *node)
{
    return node->passes_time || (node->op && node->op->class->advance);
}

typedef struct {
    braid_source_spec spec;
    braid_column *columns; ///< Of the rows that it is given, with `_row` and `_time`.
    uint64_t row_count;
    size_t batch_rows; ///< The most that it admits at once.
    int64_t grain_us, next_cut_us, watermark_us;
    int64_t wall_us; ///< As it was last read. It is read again only for a row that seems to be ahead of it.
    bool reads_arrival, reads_wall, reads_row;
    _Atomic bool ticks;
    _Atomic bool may_idle;                  ///< It has no file, or one that is being read and has nothing now.
    _Atomic bool closed;                    ///< Its end has been pushed.
    int64_t active_us, active_watermark_us; ///< On the steady clock, when it last had a row; and its watermark then.
    int64_t needed_delay_us;
} braid_source;

struct braid_unit {
    _Atomic(braid_strand *) strand; ///< Published for pushers. NULL while it does not run.
    braid_flow *flow;
    braid_source *source; ///< NULL for the others.
    braid_unit_spec spec;
    braid_arena arena;
    braid_node *nodes;
    size_t node_count;
    braid_unit *next_in_strand;
    braid_unit *next_unrested;
    bool unrested;
    bool failed;
    _Atomic bool condemned; ///< It is the largest, and memory is short.
    _Atomic bool buried;    ///< It has failed, and its state is gone.
};

static inline braid_node *braid_unit_root(const braid_unit *unit)
{
    return &unit->nodes[unit->node_count - 1];
}

// ---- Strands

/// In the stamp of a row whose computed columns failed. Such a row goes no further.
enum { BRAID_ROW_NOT_COMPUTED = 1 << 16 };

/// The rows that are being admitted, for rejects to refer to.
typedef struct {
    braid_unit *source;
    uint64_t first_sequence, first_row;
    size_t count;
    const braid_piece *piece; ///< For their lines, from its row `first_in_piece`; or NULL.
    size_t first_in_piece;
    const braid_column *columns; ///< Of the source's schema, once they have been computed.
    braid_stamp *stamps;
    int64_t *behind_us; ///< For each late row: how far it is behind its watermark.
} braid_admission;

typedef struct {
    uint64_t sequence, order;
    braid_reject_reason reason;
    const char *detail;
    braid_value raw;
} braid_pending_reject;

typedef struct braid_parcel braid_parcel;

/// A strand is never freed while the flow runs, only reused, so a pusher may try the token of one that it has just
/// read from a source. Its inbox is freed after a grace period, so a pusher uses that inside a read section.
struct braid_strand {
    alignas(BRAID_CACHE_LINE) braid_token token;
    _Atomic(braid_queue *) inbox; ///< NULL until one of its sources is opened.
    _Atomic bool has_overflow;
    _Atomic bool has_casualties; ///< Some unit has failed or been condemned, and still has its state.

    braid_turn turn;
    braid_admission admission;
    uint64_t next_sequence, steps, timed_step;
    bool timing;    ///< This step's operators are being timed.
    bool advancing; ///< The rows that pass now were held until a watermark.
    float below_ns;
    braid_junction *waiting, *last_waiting;
    braid_junction sinks;
    size_t held_bytes;
    BRAID_ARRAY(braid_pending_reject) rejects;
    braid_arena reject_text;
    bool reporting;       ///< Rejects have gone to their readers in this step, so further ones are only counted.
    uint64_t halted_from; ///< Sinks get no row from this sequence number on.
    braid_unit *unrested;
    int last_cpu;

    braid_flow *flow;
    braid_unit *units;
    size_t unit_count;
    size_t seat;
    braid_memory memory; ///< On its seat's node.
    braid_task task;
    braid_strand *next_ready;
    bool holds_gate;            ///< It is waiting for its holder's later turn.
    braid_strand *next_in_flow; ///< The control thread's.
    bool in_use, locked;        ///< The control thread's.

    pthread_mutex_t overflow_lock;
    braid_parcel *overflow, **overflow_end; ///< What callbacks pushed while the inbox was full.
};

struct braid_flow {
    braid_flow_options options;
    bool has_workers;
    _Atomic bool halted;
    /// Callbacks cannot wait, so whoever is behind with what they push holds the gate, and all other pushers wait at
    /// it: a strand that has overflowed, a thread with strands that no worker can take over, and a flush.
    _Atomic unsigned gate_holders;
    braid_unit *rejects;

    /// Held by whoever waits for a token, and through a change. It guards `strands`.
    pthread_mutex_t control;
    braid_strand *strands;
    uint64_t next_rank;

    /// Guards `units`, and the calls to the options' callbacks. Nothing is waited for under it.
    alignas(BRAID_CACHE_LINE) pthread_mutex_t roster;
    BRAID_ARRAY(braid_unit *) units;
    _Atomic uint64_t deferred_pushes, reject_count, searches;
    _Atomic int64_t arrival_offset_us, offset_checked_us;
};

static inline bool braid_gate_is_open(const braid_flow *flow)
{
    return !atomic_load_explicit(&flow->gate_holders, memory_order_relaxed);
}

static inline void braid_gate_hold(braid_flow *flow)
{
    atomic_fetch_add_explicit(&flow->gate_holders, 1, memory_order_relaxed);
}

static inline void braid_gate_let_go(braid_flow *flow)
{
    atomic_fetch_sub_explicit(&flow->gate_holders, 1, memory_order_relaxed);
}

/// Whether that many more bytes are within the memory limit.
static inline bool braid_flow_has_room(const braid_flow *flow, size_t bytes)
{
    return atomic_load_explicit(&flow->options.memory->used_bytes, memory_order_relaxed) + bytes <=
           flow->options.memory_limit_bytes;
}

// clock.c

int64_t braid_flow_steady_us(const braid_flow *flow);

/// The wall clock, except that it never steps back.
int64_t braid_flow_arrival_us(braid_flow *flow);

// strand.c

/// A strand that the caller has locked. NULL if memory ran out. The caller holds `control`, here and for locks.
braid_strand *braid_strand_new(braid_flow *flow);

/// Take a strand's token and run what its inbox held by then; and let go of it.
void braid_strand_lock(braid_strand *strand);
void braid_strand_unlock(braid_strand *strand);

/// Make a unit part of a locked strand.
void braid_strand_add_unit(braid_strand *strand, braid_unit *unit);

/// Tell the sinks that have had rows that no more are waiting.
void braid_strand_rest(braid_strand *strand);
void braid_strand_note_unrested(braid_strand *strand, braid_unit *sink);

/// Move all of a locked strand into another. It is then out of use.
void braid_strand_absorb(braid_strand *strand, braid_strand *other);

/// Put a locked strand that has no units out of use.
void braid_strand_retire(braid_strand *strand);
void braid_strand_free(braid_strand *strand);

/// Take the token of a unit's strand, from outside any strand and without holding `control`; and let go of it.
braid_strand *braid_unit_enter(braid_unit *unit);
void braid_strand_leave(braid_strand *strand, bool more_to_come);

/// Have a strand's holder look for work, or become its holder and see to it.
void braid_strand_poke(braid_strand *strand);

/// The way in for pushers: rows, or with `rows` NULL a watermark.
braid_status braid_strand_push(braid_unit *source, const braid_value *rows, size_t count, int64_t watermark_us);

// inbox.c

/// Give a strand that the caller holds an inbox, unless it has one.
braid_status braid_strand_open_inbox(braid_strand *strand);

/// Queue a row or a watermark. `*queued` is false if there is no room and `may_overflow` is not set.
braid_status braid_inbox_put(braid_strand *strand, braid_unit *source, const braid_value *row, int64_t watermark_us,
                             bool may_overflow, bool *queued);

/// Admit what `from`'s inbox holds now, and not what comes later. With `whole`, wait for rows that are being written.
/// Says whether there is more.
bool braid_inbox_drain(braid_strand *from, bool whole);

static inline bool braid_inbox_is_empty(const braid_strand *strand)
{
    const braid_queue *inbox = atomic_load_explicit(&strand->inbox, memory_order_acquire);
    return !inbox || (braid_queue_reserved(inbox) == braid_queue_consumed(inbox) &&
                      !atomic_load_explicit(&strand->has_overflow, memory_order_relaxed));
}

// unit.c

/// A source that does not run yet. NULL if memory ran out.
braid_unit *braid_source_make(braid_flow *flow, const braid_source_spec *spec);

// table.c

/// Give an edge the rows of its table, as a step of its own.
void braid_edge_replay(braid_edge *edge);

// admit.c. The caller holds the token.

/// Admit rows that start `stride` values apart, or some rows of a file's piece.
void braid_admit_rows(braid_unit *source, const braid_value *rows, size_t stride, size_t count);
void braid_admit_piece(braid_unit *source, const braid_piece *piece, size_t first, size_t count);
void braid_admit_malformed(braid_unit *source, const braid_piece *piece);
void braid_admit_watermark(braid_unit *source, int64_t watermark_us);
void braid_admit_tick(braid_unit *source);

/// Begin a step that admits no row. Its rejects are put down to `cause`, which need not be a source.
void braid_step_begin_empty(braid_strand *strand, braid_unit *cause);

// node.c

void braid_node_init(braid_node *node, braid_unit *unit, braid_operator *op, size_t width);
braid_status braid_node_emit(braid_step *step, const braid_batch *batch);
void braid_node_pass_watermark(braid_node *node, int64_t watermark_us);
void braid_edge_pass_watermark(braid_edge *edge, int64_t watermark_us);

/// Give an edge's reader a batch now; and have a node act on its inputs' watermarks now.
void braid_edge_deliver(const braid_edge *edge, const braid_batch *batch);
void braid_node_advance(braid_node *node);

/// Finish a step: drain the junctions, report the rejects, and feed the sinks.
void braid_strand_settle(braid_strand *strand);

// junction.c

/// Hold a batch, or with NULL only the news of a watermark, at the edge's junction.
void braid_junction_hold(braid_edge *edge, const braid_batch *batch);
void braid_junction_drain(braid_strand *strand, braid_junction *junction);
void braid_held_fini(braid_held *held);

// rejects.c

braid_status braid_rejects_add(braid_strand *strand, uint64_t sequence, braid_reject_reason reason, const char *detail,
                               braid_value raw);
void braid_rejects_report(braid_strand *strand);

// failure.c

/// Stop a unit because of `status` and the turn's error. Its state is released by braid_strand_bury().
void braid_unit_fail(braid_unit *unit, braid_status status);

/// Say that a table is of no use because it has been stopped.
braid_status braid_fail_for_table(const braid_unit *table, braid_error *error);
void braid_strand_bury(braid_strand *strand);
void braid_flow_shed_largest(braid_flow *flow);

// analysis.c

/// Work out again where a locked strand needs junctions, clocks, cuts and shared forks.
void braid_strand_analyse(braid_strand *strand);
void braid_node_share_forks(braid_node *node);
void braid_node_drop_ahead(braid_node *node);
