/// A worker process: an embedded engine, and one thread that takes rows from its rings, runs them, and between two of
/// them carries out the supervisor's orders. That thread is whichever holds the baton. All of it is that thread's,
/// unless a field says otherwise.
#pragma once

#include "../orders.h"
#include "membership/membership.h"

typedef struct braid_intake braid_intake;
typedef struct braid_outflow braid_outflow;

typedef struct {
    _Atomic uint64_t calls;  ///< Odd while its holder is running rows, which is when it may be relieved.
    braid_intake *caller;    ///< Whose rows those are.
    uint64_t changes;        ///< How often it has changed hands.
    uint64_t last_seen_call; ///< The reporting thread's.

    pthread_mutex_t lock; ///< For the rest.
    pthread_cond_t passed;
    uint64_t turn, last_turn;
} braid_baton;

/// Copies of names, among which one is found at once.
typedef struct {
    braid_arena arena;
    braid_dict names;
} braid_name_set;

typedef struct {
    braid_audience audience; ///< The supervisor.
    braid_memory *memory;
    braid_logger *log;
    braid_arena arena;
    const char *name;
    braid_link *orders;
    braid_message order; ///< The last. While it `is_busy` with that, the thread `aside` carries it out.
    pthread_t aside;
    bool is_busy;
    _Atomic bool is_done_aside;
    bool is_pending;                ///< The order waits for the rows that were published before it.
    bool is_catching_up;            ///< Some of those can be run now.
    BRAID_ARRAY(uint64_t) unclosed; ///< Channels that were held up when they were to be closed.
    braid_baton baton;
    braid_watch *watch;
    braid_runtime *runtime;
    _Atomic(braid_membership *) membership; ///< NULL unless it holds the server's node.
    _Atomic bool has_room;                  ///< The membership has, for the writers that were waiting.
    braid_name_set hosted;                  ///< The entries that run here.
    braid_selection selection;              ///< If it is there for a bare SELECT.
    bool is_selecting;
    _Atomic uint64_t unheard_rejects; ///< Those of a live SELECT, which has no answer to put them in.
    bool is_held, has_stopped;
    size_t waiting_intakes; ///< Those that stand at a ticket, and are not parked.
    size_t parked_intakes;
    bool had_parked_intakes; ///< When the order was begun.
    bool may_pass_parked;    ///< It had, but the order names an entry that they do not hold up.

    /// Other threads read the two lists, and what `runtime` points to, under this.
    pthread_mutex_t lock;
    BRAID_ARRAY(braid_intake *) intakes;
    BRAID_ARRAY(braid_outflow *) outflows;
    braid_dict outflows_by_channel;
    size_t url_outflows; ///< How many of them go to the mirror of a `url` stream.

    braid_link *reports; ///< The reporting thread's.
    pthread_t reporter;
} braid_host;

/// An order to open a channel.
typedef struct {
    uint64_t channel;
    const char *name, *condition;
    braid_ring_handles ring;
    braid_channel_terms terms;
} braid_opening;

/// A copy of the handles, for shutting the ring; -1 for one that could not be made.
braid_ring_handles braid_ring_handles_copy(braid_ring_handles ring);

// host.c

/// Run rows and orders until the worker stops; or as a stand-in, until another thread wants the baton.
braid_status braid_host_serve(braid_host *host, bool is_stand_in, braid_error *error);

// orders.c

/// Carry out the host's order, and answer it. It fails only if the supervisor has gone.
braid_status braid_host_carry_out(braid_host *host, braid_error *error);

/// Close the channels that were held up when their order came, and are no longer.
void braid_host_finish_closing(braid_host *host);

/// As a braid_audience's `say`.
braid_status braid_host_say(void *user, const braid_message *part, braid_error *error);
braid_status braid_host_open_watch(braid_host *host, bool spin, braid_error *error);

// names.c

/// Zero is an empty set, and so is one that has been finished.
braid_status braid_name_set_add(braid_name_set *set, braid_memory *memory, braid_span list, braid_error *error);
bool braid_name_set_has(const braid_name_set *set, const char *name);
void braid_name_set_fini(braid_name_set *set);

// baton.c

/// Relieve the holder, if it has been in one call since the last look and a sink is blocked. The reporting thread's.
void braid_baton_watch(braid_host *host, braid_flow *flow);

/// Wait for it, and afterwards call braid_intakes_park().
void braid_baton_take(braid_host *host);
void braid_baton_pass(braid_host *host);
bool braid_baton_is_wanted(braid_host *host);

// intake.c and opening.c: rings that are read here

braid_status braid_intake_open(braid_host *host, const braid_opening *opening, uint64_t *base, braid_error *error);

/// Tell the supervisor of its rejects, and free it. Gives their number, or 0 if there is none.
uint64_t braid_intake_close(braid_host *host, uint64_t channel);
bool braid_intake_is_parked(const braid_host *host, uint64_t channel);

/// Whether the rows of an entry wait with those of the parked rings.
bool braid_intakes_hold_up(const braid_host *host, const char *name);

/// Run one record of each ring.
void braid_intakes_turn(braid_host *host);

/// Note what the rings hold now; and whether any that is not parked still holds some of that.
void braid_intakes_note_horizons(braid_host *host);
bool braid_intakes_are_behind(braid_host *host);

/// For a thread that has just got the baton: leave alone the rings whose rows would join those of a stuck thread, and
/// take from the others. `freed` is the intake in which this thread was stuck, or NULL.
void braid_intakes_park(braid_host *host, braid_intake *freed);

/// Leave the rings of clients alone, or take from them again.
braid_status braid_intakes_hold(braid_host *host, bool is_held, braid_error *error);

/// Take from the writers that have waited for room in the cluster.
void braid_intakes_give_room(braid_host *host);

/// As braid_hosting's.
void braid_intakes_want(void *user, const char *stream, bool is_wanted);

/// Find the units again after a change to the catalog.
void braid_intakes_refresh(braid_host *host);
bool braid_intakes_feed_mirrors(const braid_host *host);
bool braid_intakes_may_be_logged(const braid_host *host);

/// Put a reject in words, unless so many have come `earlier` that it is only counted.
bool braid_host_describe_reject(uint64_t earlier, const braid_reject *reject, braid_error *notice);

/// Put a reject down to the writer whose rows this thread is running, if it is.
void braid_intake_note_reject(const braid_reject *reject);

/// The caller holds the lock, here and in braid_outflows_report().
void braid_intakes_report(const braid_host *host, braid_report *report);
void braid_intakes_free(braid_host *host);

// outflow.c: rings that are written here

braid_status braid_outflow_open(braid_host *host, const braid_opening *opening, uint64_t *base, braid_error *error);
void braid_outflow_close(braid_host *host, uint64_t channel);
bool braid_outflow_is_held_up(const braid_host *host, uint64_t channel);

/// Send a reject to the other workers that read braid_rejects. Threads: any.
void braid_outflows_share_reject(braid_host *host, const braid_reject *reject);

/// Tell the relays of `url` streams whether their mirrors are read. Threads: any.
void braid_outflows_follow_demand(braid_host *host);

/// As a braid_membership_host's `on_gap`: tell those that read an overlay stream, or what comes from any.
void braid_outflows_note_gap(void *user, const char *stream);

/// As braid_hosting's. A checkpoint ends the replay of the rows before it, so it waits for other workers to have them.
void braid_outflows_await_delivery(void *host);
void braid_outflows_report(const braid_host *host, braid_report *report);

/// Once no more rows come.
void braid_outflows_free(braid_host *host);

// sharing.c: a ring that several of a client's subscriptions are written to

typedef struct braid_shared_writer braid_shared_writer;

/// It has one user, who releases it after a failure too. Releasing accepts NULL.
braid_status braid_shared_writer_open(braid_memory *memory, braid_ring_handles ring, braid_ring_writer_options options,
                                      braid_shared_writer **out, braid_error *error);
braid_shared_writer *braid_shared_writer_keep(braid_shared_writer *shared);
void braid_shared_writer_release(braid_shared_writer *shared);
braid_ring_writer *braid_shared_writer_ring(const braid_shared_writer *shared);

/// One subscription's part in it.
typedef struct {
    uint64_t channel, rows_given;
    _Atomic uint64_t rows_passed_over;
} braid_sharer;

braid_status braid_shared_writer_put(braid_shared_writer *shared, braid_sharer *sharer, const braid_batch *batch,
                                     braid_error *error);

// reporter.c

/// Start the thread that answers requests for reports, and that ends the process when the supervisor has gone.
braid_status braid_reporter_start(braid_host *host, braid_error *error);
void braid_reporter_stop(braid_host *host);

// signals.c

/// Have SIGTERM nudge `watch`, and a crash name its query.
void braid_signals_catch(braid_watch *watch);
bool braid_signals_ask_to_stop(void);
