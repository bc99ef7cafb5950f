/// The graph that rows run on. Unless a field says otherwise, it belongs to the holder of its strand's token. Atomic
/// fields have that one writer too, and are atomic so that figures can be read at any time.
///
/// A batch goes down each edge at once, depth first. That keeps the order of rows except where two edges that one
/// source feeds meet again: at an operator with several inputs, or at the sinks. Those edges end at a *junction*, which
/// holds their rows until the batch has gone everywhere else, and then passes them on by sequence number.
#pragma once

#include "dataflow.h"

typedef struct braid_node braid_node;
typedef struct braid_edge braid_edge;
typedef struct braid_strand braid_strand;
typedef struct braid_dispatch braid_dispatch;
typedef struct braid_held_rows braid_held_rows;
typedef BRAID_ARRAY(braid_edge *) braid_edges;

typedef struct braid_junction {
    struct braid_junction *next; ///< Among those that wait, by rank.
    braid_edge *edges, *last;    ///< Those that hold something, by precedence.
    uint64_t rank;               ///< By depth, so that it comes after those that feed it; then by age.
    braid_held_rows *spare;      ///< Room for a few rows, which it lends to edges so that it stays in the cache.
} braid_junction;

enum {
    BRAID_NEEDS_WATERMARKS = 1, ///< Before the end.
    BRAID_NEEDS_TIMES = 2,      ///< In stamps.
    BRAID_NEEDS_PROGRESS = 4,   ///< Time has to move for it to emit rows, or in a join to let go of them.
    BRAID_NEEDS_CLOCK = 8,
    BRAID_NEEDS_SINK_ORDER = 16, ///< There is more than one sink.
    BRAID_NEEDS_ROW_COLUMN = 32, ///< These two concern only the source that is read directly.
    BRAID_NEEDS_TIME_COLUMN = 64,
};

/// What all that lies downstream of some place asks of the sources upstream.
typedef struct {
    unsigned needs;
    int64_t grain_us;
    const braid_unit *sink; ///< If there is just one.
} braid_demand;

/// The first multiple of a grain that is after a watermark.
static inline int64_t braid_grain_after(int64_t watermark_us, int64_t grain_us)
{
    const int64_t past_us = watermark_us % grain_us;
    return braid_add_clamped(watermark_us, past_us < 0 ? -past_us : grain_us - past_us);
}

enum { BRAID_TRAIL_LINES = 14 };

/// The cache lines that a row touches on its way from a filter.
typedef struct {
    uint32_t count, visits;
    const void *lines[BRAID_TRAIL_LINES];
} braid_trail;

/// The rows that a reader may have a use for.
typedef struct {
    braid_box_cover cover;
    braid_box_entry **entries;   ///< For each box, if the node that it reads has an index.
    braid_counter rows, skipped; ///< To be read with braid_edge_rows() and braid_edge_rows_skipped().
} braid_filter;

/// All that a row needs of an edge is in its first cache line, or for a filter in those before `ticket`.
struct braid_edge {
    alignas(BRAID_CACHE_LINE) braid_node *to;
    braid_node *from;
    braid_counter rows; ///< That have been delivered.
    uint32_t input;
    bool meets;            ///< It ends at a junction.
    bool skips;            ///< Its reader is paused.
    bool is_exact;         ///< Its reader wants every row that its filter's boxes hold.
    bool holds_watermark;  ///< It has moved, and the reader is to hear of that at the junction.
    braid_held_rows *held; ///< Room for rows to wait in at the junction, or NULL.
    braid_edge *next_waiting;
    uint64_t precedence; ///< Among the edges of a junction, for rows of one sequence number.
    uint64_t order;      ///< Of its reader's unit.

    const struct braid_hit *hits; ///< The rows of the present batch that the index has found for it.
    braid_trail trail;

    uint64_t ticket;  ///< Among those of one order.
    bool replayed;    ///< It has had its table's rows.
    bool is_attached; ///< It is among its node's readers.
    bool is_filtered; ///< Its filter rules some rows out.
    braid_demand demand;
    const braid_wire *wire;
    braid_filter filter;
};

/// One fork over the selects among a node's first readers.
typedef struct braid_shared_fork {
    braid_ahead *ahead;
    braid_arena arena;
    struct braid_shared_fork *next_retired;
} braid_shared_fork;

/// A count, and when the readers of figures last found that it had moved. Guarded by the flow's roster lock.
typedef struct {
    uint64_t count;
    int64_t moved_us;
} braid_sighting;

/// All that a row needs of a node with at most one reader is in its first cache line.
struct braid_node {
    alignas(BRAID_CACHE_LINE) braid_step step;
    braid_operator *op;      ///< NULL for a source, and in a unit that has failed.
    braid_edge *only_reader; ///< NULL unless it has exactly one.
    braid_counter rows_out;
    size_t width;
    bool is_sink, rests; ///< As its unit's spec says.

    braid_edges readers;
    braid_dispatch *dispatch;                 ///< NULL unless many of its readers are filters.
    _Atomic(braid_shared_fork *) shared_fork; ///< The control thread may set it without the token, if it is NULL.
    braid_unit *unit;
    _Atomic int64_t watermark_us;
    braid_demand demand; ///< Of its readers.

    size_t depth;
    size_t filter_count; ///< Among its readers.
    /// The order of the last query that its rows have left, or 0. Rows that reach a junction straight from a source,
    /// or through the junction's own query, go from left to right; then those of other queries, as those were made.
    uint64_t origin;
    braid_edge *inputs;
    size_t input_count;
    /// A tournament. Its inputs' are from `input_count` on, and each `i` from 1 up to there is the lesser of `2 * i`
    /// and the next.
    int64_t *watermarks;
    braid_junction junction;
    const char *label;
    uint64_t wording;           ///< A hash of its label, and of those of the nodes of its unit that feed it.
    const braid_operator *plan; ///< `op` as it was made, for what does not touch its state.
    bool inherited;             ///< Its operator has taken over another's state.
    bool was_reset;             ///< Its own state found no heir.
    uint64_t search;            ///< The last search that reached it, from the flow's `searches`.
    double timed_ns;
    uint64_t timed_rows;
    braid_sighting seen_in, seen_out;
    uint64_t reading; ///< The last walk for figures that reached it.

    // The control thread's.
    size_t coming_readers; ///< Those that a change has made room for.
    uint64_t walk;         ///< The last walk upstream that reached it, and by which input of its start.
    size_t walked_input;
    braid_node *next_unshared;
    bool unshared; ///< Its first readers have changed, so it needs a new shared fork.
};

typedef enum { BRAID_TIME_PLAIN, BRAID_TIME_WATERMARKED, BRAID_TIME_OF_ARRIVAL, BRAID_TIME_MIRRORED } braid_time_kind;

typedef struct {
    braid_source_spec spec;
    braid_column *columns; ///< Of the rows that it is given, with `_row` and `_time`.
    braid_counter row_count;
    size_t batch_rows; ///< The most that it admits at once.
    int64_t next_cut_us, watermark_us;
    int64_t wall_us; ///< As it was last read. It is read again only for a row that seems to be ahead of it.
    braid_time_kind time_kind;
    bool reads_arrival, reads_wall, reads_row;
    bool crowds_sinks; ///< Because of it, the strand's sinks meet at a junction.
    _Atomic bool ticks;
    _Atomic bool may_idle; ///< It has no file, or one that is being read and has nothing now.
    _Atomic bool closed;   ///< Its end has been pushed.
    braid_tap tap;
    bool readmits;                          ///< What it admits now has been through the tap before.
    int64_t arrival_us;                     ///< Of the rows that it admits now, if it reads that.
    int64_t active_us, active_watermark_us; ///< On the steady clock, when it last had a row; and its watermark then.
    int64_t needed_delay_us;
} braid_source;

enum { BRAID_LATENCY_SAMPLES = 128 };

/// What goes with a unit's name from one unit to the next.
typedef struct {
    braid_counter earlier_in, earlier_out; ///< Rows before this unit.
    braid_counter skipped, rejects;
    braid_counter sampled;
    _Atomic uint32_t latencies_ns[BRAID_LATENCY_SAMPLES]; ///< The last that were sampled.
} braid_unit_record;

struct braid_unit {
    _Atomic(braid_strand *) strand; ///< Published for pushers. NULL while it does not run.
    braid_flow *flow;
    braid_source *source; ///< NULL for the others.
    braid_unit_spec spec;
    braid_arena arena;
    braid_node *nodes;
    size_t node_count;
    braid_unit *next_in_strand, **place_in_strand;
    size_t place_in_roster;
    braid_unit *next_unrested;
    bool unrested;
    _Atomic bool failed, paused;
    _Atomic bool condemned; ///< It is the largest, and memory is short.
    _Atomic bool buried;    ///< It has failed, and its state is gone.
    braid_unit_record record;
};

#define BRAID_EACH_NODE(node, unit) \
    for (braid_node * (node) = (unit)->nodes; (node) < (unit)->nodes + (unit)->node_count; (node)++)

#define BRAID_EACH_INPUT(edge, node) \
    for (braid_edge * (edge) = (node)->inputs; (edge) && (edge) < (node)->inputs + (node)->input_count; (edge)++)

#define BRAID_EACH_EDGE(edge, unit)   \
    BRAID_EACH_NODE(edge##_end, unit) \
        BRAID_EACH_INPUT(edge, edge##_end)

static inline braid_node *braid_unit_root(const braid_unit *unit)
{
    return &unit->nodes[unit->node_count - 1];
}

/// For the holder of its token.
static inline braid_strand *braid_unit_strand(const braid_unit *unit)
{
    return atomic_load_explicit(&unit->strand, memory_order_relaxed);
}

static inline bool braid_node_takes_rows(const braid_node *node)
{
    return node->op && !node->op->finished;
}

static inline int64_t braid_node_watermark(const braid_node *node)
{
    return atomic_load_explicit(&node->watermark_us, memory_order_relaxed);
}

/// A snapshot is no reader: it gets the table's rows once, and none of its changes.
static inline bool braid_edge_is_reader(const braid_edge *edge)
{
    return edge->wire->kind != BRAID_WIRE_SNAPSHOT;
}

static inline bool braid_edge_carries_stream(const braid_edge *edge)
{
    return edge->wire->kind == BRAID_WIRE_PART || edge->wire->kind == BRAID_WIRE_STREAM;
}

static inline bool braid_edge_is_muted(const braid_edge *edge)
{
    const _Atomic bool *muted = edge->to->plan->muted;
    return muted && atomic_load_explicit(&muted[edge->input], memory_order_relaxed);
}

// node.c

void braid_node_init(braid_node *node, braid_unit *unit, braid_operator *op, size_t width);
uint64_t braid_node_rows_in(const braid_node *node);
braid_status braid_node_emit(braid_step *step, const braid_batch *batch);
void braid_node_pass_watermark(braid_node *node, int64_t watermark_us);
void braid_edge_pass_watermark(braid_edge *edge, int64_t watermark_us);

/// Only note how far an edge has come.
void braid_edge_set_watermark(const braid_edge *edge, int64_t watermark_us);

/// Send a batch down an edge. `is_met` says that all its rows meet the reader's filter.
void braid_edge_offer(braid_edge *edge, const braid_batch *batch, bool is_met);

/// Give an edge's reader a batch now; and have a node act on its inputs' watermarks now.
void braid_edge_deliver(braid_edge *edge, const braid_batch *batch, bool is_met);
void braid_node_advance(braid_node *node);

// junction.c

/// Hold a batch at the edge's junction, and the news that its watermark has moved.
void braid_junction_hold_rows(braid_edge *edge, const braid_batch *batch, bool is_met);
void braid_junction_hold_watermark(braid_edge *edge);
void braid_junction_drain(braid_strand *strand, braid_junction *junction);

/// Free the spare room of a junction that holds nothing; and with a node's, that of its inputs. They stay usable.
void braid_junction_shrink(braid_junction *junction);
void braid_node_free_room(braid_node *node);

// unit.c

/// A source that does not run yet, and emits rows of `width`. NULL if memory ran out.
braid_unit *braid_source_make(braid_flow *flow, const braid_source_spec *spec, size_t width);

/// With those of the units whose place it has taken.
uint64_t braid_unit_rows_in(const braid_unit *unit);
uint64_t braid_unit_rows_skipped(const braid_unit *unit);

void braid_unit_mark_paused(braid_unit *unit, bool paused);

// succession.c

/// Give `next` the state of `previous`; and give a new unit its tables, and tell it how far its inputs have come.
void braid_change_hand_over(braid_change *change);
void braid_unit_catch_up(braid_unit *unit);

/// A node that has inherited nothing yet, and whose operator can carry on from one with this fingerprint; or NULL.
braid_node *braid_unit_find_heir(const braid_unit *unit, uint64_t fingerprint);

// table.c

/// Give an edge the rows of its table, as a step of its own.
void braid_edge_replay(braid_edge *edge);

bool braid_unit_has_had_snapshots(const braid_unit *unit);

/// The node's state has the rows of the snapshots above it already, so they are not to be taken again.
void braid_node_forgo_snapshots(braid_node *node);

// analysis.c. Each call costs what it changes, and not the size of the strand.

/// Give a unit that has joined a strand its junctions, and tell the nodes above it what it needs.
void braid_unit_analyse(braid_unit *unit);

/// Add to a node's demand; and work it out again, when it may have become less.
void braid_node_widen_demand(braid_node *node, braid_demand more);
void braid_node_narrow_demand(braid_node *node);

/// Withdraw the demands of a unit that has left, unless the one in its place, which may be NULL, makes the same.
void braid_unit_withdraw_demands(const braid_unit *unit, const braid_unit *successor);

/// Find again where rows meet, in all that lies below a unit that reads other sources than the one before it.
void braid_unit_rejoin_readers(const braid_unit *unit, const braid_unit *previous);

/// Have a source do just what its readers and its tap need.
void braid_source_follow_demand(braid_unit *unit);

/// The furthest watermark of the streams that a node's rows meet downstream, and that so wait for its own. It is
/// BRAID_NO_TIME if there are none, and BRAID_END_OF_TIME if its rows go to another process, where there may be.
int64_t braid_node_awaited_watermark(const braid_node *node);

/// Have a strand's sinks meet at a junction if they need to, after any of the above.
void braid_strand_order_sinks(braid_strand *strand);

// sharing.c

/// Only so many of a node's readers share a fork, so that adding one more costs no more than a constant.
enum { BRAID_MOST_SHARING_READERS = 256 };

/// The shared forks that a change makes useless. They are freed and made again after it has let go of the token.
typedef struct {
    braid_node *unshared;
    braid_shared_fork *retired;
} braid_resharing;

void braid_resharing_add(braid_resharing *work, braid_node *node);
void braid_resharing_finish(braid_resharing *work);
void braid_node_drop_shared_fork(braid_node *node);
