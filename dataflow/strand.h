/// Strands, and the flow that they make up. Unless a field says otherwise, it belongs to the holder of its token.
#pragma once

#include "graph.h"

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
    _Atomic int last_cpu;
    int64_t admitted_ns;           ///< When this step began, if it is timed.
    _Atomic(braid_node *) at_work; ///< The node whose operator is running, or NULL.
    int crowding_sources;
    bool sinks_meet;

    braid_flow *flow;
    braid_unit *units;
    size_t unit_count;
    size_t seat;
    braid_memory memory; ///< On its seat's node.
    braid_task task;
    braid_strand *next_ready;
    bool holds_gate;            ///< It is waiting for its holder's later turn.
    braid_strand *next_in_flow; ///< Set once.
    braid_strand *next_listed;  ///< The control thread's: in a lockset, or among the spare ones.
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

    /// Held by whoever waits for a token, and through a change. Only its holder adds to `strands`.
    pthread_mutex_t control;
    _Atomic(braid_strand *) strands; ///< None leaves it, so any thread may walk it.
    braid_strand *spare_strands;
    uint64_t next_rank, walks;
    _Atomic int ticking_sources;
    _Atomic int64_t last_hold_ns;

    /// Guards `units`, the ends of edges for readers of figures, and the calls to the options' callbacks. Nothing is
    /// waited for under it.
    alignas(BRAID_CACHE_LINE) pthread_mutex_t roster;
    BRAID_ARRAY(braid_unit *) units;
    uint64_t readings;
    _Atomic uint64_t deferred_pushes, reject_count, searches;
    _Atomic int64_t arrival_offset_us, offset_checked_us;
};

/// Of a node that runs.
static inline braid_strand *braid_node_strand(const braid_node *node)
{
    return BRAID_OWNER(node->step.turn, braid_strand, turn);
}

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

/// While the rejects have readers there is one strand, which has them too.
static inline bool braid_strand_has_rejects(const braid_strand *strand)
{
    return atomic_load(&strand->flow->rejects->strand) == strand;
}

/// Whether that many more bytes are within the memory limit.
static inline bool braid_flow_has_room(const braid_flow *flow, size_t bytes)
{
    return atomic_load_explicit(&flow->options.memory->used_bytes, memory_order_relaxed) + bytes <=
           flow->options.memory_limit_bytes;
}

// strand.c

/// A strand that the caller has locked. NULL if memory ran out. The caller holds `control`, here and for locks.
braid_strand *braid_strand_new(braid_flow *flow);

/// Take a strand's token and run what its inbox held by then, or fail at the deadline; and let go of it.
bool braid_strand_lock(braid_strand *strand, int64_t deadline_ns);
void braid_strand_unlock(braid_strand *strand);

/// Make a unit part of a locked strand; and take it out, under the roster lock and after the strand has rested.
void braid_strand_add_unit(braid_strand *strand, braid_unit *unit);
void braid_strand_remove_unit(braid_strand *strand, braid_unit *unit);

/// Tell the sinks that have had rows that no more are waiting.
void braid_strand_rest(braid_strand *strand);
void braid_strand_note_unrested(braid_strand *strand, braid_unit *sink); ///< It does no harm twice.

/// Move all of a locked strand into another.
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

// lockset.c

/// The strands that a thread holds for one change. While it is open, the thread holds the flow's `control`.
typedef struct {
    braid_flow *flow;
    braid_strand *strands;
    int64_t deadline_ns;
    braid_status status; ///< BRAID_ERR_STATE once the flow's patience has run out.
} braid_lockset;

/// It needs closing only if this succeeds.
braid_status braid_lockset_open(braid_lockset *set, braid_flow *flow);

/// Lock a strand, unless it is NULL or in the set; lock them all; and take in one that is locked already.
void braid_lockset_add(braid_lockset *set, braid_strand *strand);
void braid_lockset_add_all(braid_lockset *set);
void braid_lockset_adopt(braid_lockset *set, braid_strand *strand);

/// Let the strands go, and retire those without units. Closing does so too.
void braid_lockset_release(braid_lockset *set);
void braid_lockset_close(braid_lockset *set);
