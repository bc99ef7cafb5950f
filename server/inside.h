/// The inside of the supervisor. It has a thread for each client, and one that keeps the workers alive.
///
/// Its runtime holds the catalog and runs nothing. Whoever changes that, or finds a worker dead, works out from it what
/// each worker should hold, and makes it so: see settle.c. All of this belongs to the holder of `lock`, unless a field
/// says otherwise. Locks are taken in the order `following.lock`, `lock`, the runtime's, `report_lock`.
#pragma once

#include "cluster/inside.h"
#include "orders.h"

#define BRAID_NO_DEADLINE INT64_MAX
#define BRAID_FIRST_WORKER "main"

static inline int64_t braid_patient_deadline_ns(void)
{
    return braid_steady_clock_ns() + BRAID_PATIENCE_NS;
}

// ---- Placement

enum { BRAID_NOWHERE = -1, BRAID_PROCESS_NAME_BYTES = 64 };

/// Where an entry runs.
typedef struct {
    int home;      ///< Among the placement's `homes`. A stream is nowhere until something uses it.
    bool is_asked; ///< For by its `process`.
    bool is_set_aside;
    const char *former_home; ///< Of a query that has moved, in the placement before this one; or NULL.
    unsigned crashes;
    int64_t crashed_ns;
} braid_berth;

typedef struct {
    braid_arena arena;
    braid_outlines outlines;
    braid_berth *places; ///< One for each outline, with room for `capacity`.
    size_t capacity;
    size_t first_new; ///< The outlines before it were there before the last revision. 0 if it has had none.
    bool has_moves;   ///< Some entry has another host than in the placement before this one.
    bool is_stale;    ///< The catalog has changed, and could not be placed.
    const char *homes[BRAID_MAX_PROCESSES]; ///< The names of workers, the general ones first.
    size_t home_count, general_count;
    uint64_t reaches[BRAID_MAX_PROCESSES]; ///< For each home, those that its rows get to. There is no cycle.
} braid_placement;

/// Place what `runtime` holds, moving as little as it can from `before`, which may be NULL. `used` names a stream that
/// must have a place now, or is NULL. The caller releases `*out` with braid_placement_free(), which accepts NULL.
braid_status braid_placement_new(braid_runtime *runtime, const braid_placement *before, size_t general_count,
                                 const char *used, braid_placement **out, braid_error *error);
void braid_placement_free(braid_placement *placement);

/// Take in what the runtime's ledger holds, at the cost of that alone, holding `lock` while anything changes. False if
/// that is more than new queries and new plans which leave the workers, and the rows' ways between them, as they are.
bool braid_placement_revise(braid_placement *placement, braid_runtime *runtime, pthread_mutex_t *lock);

/// Whether every worker has one of its own, as of braid_rejects.
bool braid_outline_is_everywhere(const braid_outline *outline);

/// The place of that name among the outlines, or their count.
size_t braid_placement_find(const braid_placement *placement, const char *name);

/// The name of the worker in which an entry runs; NULL if it runs in none.
const char *braid_placement_host(const braid_placement *placement, size_t entry);

/// The place of a name among the homes, where it is added if need be; BRAID_NOWHERE if there is no room.
int braid_placement_home(braid_placement *placement, const char *name);

/// Keep the places in a server's folder; and give them back to a placement of the same catalog.
braid_status braid_placement_save(const braid_placement *placement, const char *folder, braid_buffer *last_saved,
                                  braid_error *error);
braid_status braid_placement_restore(braid_placement *placement, const char *folder, braid_buffer *last_saved,
                                     braid_error *error);

// ---- Workers

struct braid_process {
    char name[BRAID_PROCESS_NAME_BYTES + 1];
    uint64_t id;
    bool is_select; ///< It runs one bare SELECT, belongs to a session, and is not started again.
    braid_posting posting;

    braid_link *orders; ///< NULL while it is down.
    int death_watch, last_words;
    uint64_t last_order;
    uint64_t owed_drain;   ///< One that was not waited for to its end; or 0.
    uint64_t edition;      ///< Of the catalog that it has; 0 if that is not known.
    uint64_t release_hash; ///< Of the last BRAID_ORDER_RELEASE.
    bool is_held, has_run, owes_checkpoint;
    int64_t started_ns, retry_ns;
    unsigned false_starts;

    // These are changed under both locks, and read under either.
    pid_t pid; ///< 0 while it is down.
    unsigned restarts;
    braid_error trouble; ///< Why it is down.

    // The holder of `report_lock`'s.
    braid_link *reports;
    braid_arena report_arena;
    braid_report report;
    bool is_silent;
};

/// One end of a channel, if that is a worker's.
typedef struct {
    braid_process *at; ///< NULL while it is not open.
    bool was_lost;     ///< With a worker that died.
    bool has_base;
    uint64_t base;
} braid_channel_end;

/// A ring. It outlives the workers at its ends.
typedef struct {
    uint64_t id;
    braid_channel_kind kind;
    braid_arena arena;
    const char *name, *condition;
    braid_ring_handles ring;
    braid_channel_end writer, reader;
    bool was_open;
    bool is_refused; ///< By a worker, or since its entry is going. It has been shut.

    // Of a client's.
    braid_session *session;
    braid_process *select; ///< That it is the subscription of; or NULL.
    braid_inlet inlet;     ///< This or the outlet keeps the entry as it is in the supervisor's catalog.
    braid_outlet *outlet;
    uint32_t shared_ring; ///< As in a braid_channel. The handles go with the last that has them.

    // Between workers.
    braid_process *from, *to;
    uint64_t shape; ///< Also of a shared ring's entry.
    uint64_t edits; ///< This and the next two are as in a braid_outline.
    int64_t grain_us;
    const braid_overlay_box *box;
    bool is_needed;
    bool is_lent;    ///< To a SELECT that runs alone, and is in no list. That has the writer, and ends the loan.
    bool is_resumed; ///< It takes the place of one that the last server in this folder had.
    bool is_stale;   ///< Its reader needs the whole table again.
} braid_conduit;

/// What the workers have answered to BRAID_ORDER_GLANCE.
typedef struct {
    braid_arena arena;
    braid_map_reports maps;
    braid_buffer choices;
} braid_glance;

typedef struct braid_connection braid_connection;

struct braid_server {
    braid_server_options options;
    braid_memory *memory;
    braid_runtime *runtime; ///< Threads: any.
    braid_topology topology;
    size_t general_count;
    _Atomic bool interrupted;
    int alarm; ///< Readable once it is interrupted.

    pthread_mutex_t lock;
    uint64_t edition;         ///< Counts the changes to the catalog, and to where its entries run.
    braid_buffer amendment;   ///< What the last of them did, if it leaves every entry where it was.
    uint64_t amended_edition; ///< The one that it leads to.
    bool amends_only_queries;
    braid_buffer saved_placement;
    BRAID_ARRAY(braid_conduit *) conduits;
    bool has_started; ///< What the folder held has been restored.
    bool is_open;     ///< The startup scripts have been run.
    _Atomic uint64_t next_id;
    _Atomic bool rejects_are_read; ///< Or once were.
    _Atomic uint64_t failures;     ///< How many have stopped something in a worker.
    braid_error last_failure;

    /// The next three are changed under both locks, and read under either.
    pthread_mutex_t report_lock;
    braid_placement *placement;
    BRAID_ARRAY(braid_process *) processes;
    braid_glance glance;
    int64_t reported_ns;          ///< The holder of `report_lock`'s.
    _Atomic bool reports_are_old; ///< Rows have been run since.

    braid_following following;

    int deaths; ///< An epoll set of the workers' deaths, and of `alarm`.
    pthread_t keeper;
    bool has_keeper;
    int listener;
    BRAID_ARRAY(braid_connection *) connections; ///< The accepting thread's.
};

enum { BRAID_MOST_UNSENT = 256 };

/// Changes that follow one another in a script. The session has the lock from the first to the last.
typedef struct {
    int64_t began_ns;                           ///< 0 if there are none.
    bool holds;                                 ///< The workers' input is held.
    size_t unsent;                              ///< How many of them the workers have yet to be given.
    uint64_t unsent_queries[BRAID_MOST_UNSENT]; ///< For each of those, the hash of its `query`.
    braid_position first_unsent;
    int64_t last_end_ns; ///< How long it took to end the run before.
} braid_change_run;

struct braid_session {
    braid_audience audience;
    braid_caller caller;
    braid_server *server;
    uint64_t id;
    uint64_t failures_told;
    braid_change_run run;
    size_t channels;
    uint32_t shared_rings;        ///< The number of the last.
    bool uses_overlay;            ///< It has written to one, or reads what comes from one.
    bool has_unconfirmed_readers; ///< It may have made a reader of one whose box is not yet in effect.
    bool follows_cluster;         ///< Its statements only repeat what the cluster has.
    uint32_t flags;               ///< Of the running request.
    uint64_t rejects;             ///< By its bare SELECTs.
};

// supervisor.c

/// Wait a while. True if that was cut short, since the server is interrupted.
bool braid_server_pause(const braid_server *server, int duration_ms);

// process.c

/// A worker that is down, and in no list. NULL if memory ran out.
braid_process *braid_process_new(braid_server *server, const char *name);

/// End it if it runs, and release it. Accepts NULL.
void braid_process_free(braid_process *process);

/// Start it, ready to adopt a catalog. After a failure it must be stopped.
braid_status braid_process_start(braid_server *server, braid_process *process, braid_error *error);

/// Kill it unless it has ended, and give its wait status.
int braid_process_stop(braid_server *server, braid_process *process);
bool braid_process_has_died(const braid_process *process);
braid_status braid_process_fail_down(const braid_process *process, braid_error *error);

typedef struct {
    int64_t deadline_ns;            ///< On the steady clock.
    const braid_audience *audience; ///< For the parts of the answer. With NULL, notices are logged.
    const braid_caller *caller;     ///< Who may cancel it; or NULL.
    bool minds_deaths;              ///< Give up when any worker has died. The caller holds the lock.
    uint64_t number;                ///< Set to that of the answer.
    bool is_answered;               ///< Otherwise the failure is that it has died, or was not waited for.
} braid_wait;

/// Give an order, and give the worker's answer. One that is not waited for is carried out all the same.
braid_status braid_process_call(braid_server *server, braid_process *process, braid_message order, braid_wait *wait,
                                braid_error *error);

/// Wait for the answer to an earlier order.
braid_status braid_process_await(braid_server *server, braid_process *process, uint64_t order, braid_wait *wait,
                                 braid_error *error);

/// These need either lock, and the last two `lock`. The first two give NULL if there is none, as for a NULL name.
braid_process *braid_server_find_process(const braid_server *server, const char *name);
braid_process *braid_server_find_host(const braid_server *server, size_t entry);
bool braid_server_add_process(braid_server *server, braid_process *process);
void braid_server_remove_process(braid_server *server, const braid_process *process);

// cores.c

/// Find the machine's cores, and from them the number of general workers unless that was given.
braid_status braid_server_count_general_workers(braid_server *server, braid_error *error);

/// Divide the cores among the workers, and move those that run.
void braid_server_post_workers(braid_server *server);

/// A share for a bare SELECT, which may use any core.
braid_posting braid_server_post_select(const braid_server *server);

// conduits.c

/// A listed channel with no end open. NULL after a failure.
braid_conduit *braid_conduit_new(braid_server *server, braid_channel_kind kind, const char *name, const char *condition,
                                 braid_error *error);

/// The same for a subscription on the shared ring of another; and open that where the other is open.
braid_conduit *braid_conduit_new_beside(braid_server *server, const braid_conduit *other, const char *condition,
                                        braid_error *error);
braid_status braid_conduit_open_beside(braid_server *server, braid_conduit *conduit, const braid_conduit *other,
                                       braid_error *error);

/// NULL if there is none.
braid_conduit *braid_conduit_find(const braid_server *server, uint64_t id);

bool braid_conduit_is_between_workers(const braid_conduit *conduit);

/// That of its entry; NULL for a bare SELECT's results, or if the entry has gone.
const braid_outline *braid_conduit_outline(const braid_server *server, const braid_conduit *conduit);

/// Opening fails only if the worker refuses. Closing accepts an end that is not open, and gives what the next does.
braid_status braid_conduit_open_end(braid_server *server, braid_conduit *conduit, braid_channel_end *end,
                                    braid_process *process, braid_error *error);
uint64_t braid_conduit_close_end(braid_server *server, const braid_conduit *conduit, braid_channel_end *end,
                                 const braid_audience *audience);

/// Close its ends and release it. Gives a writer's count of rejects, and `audience`, which may be NULL, their notices.
uint64_t braid_conduit_close(braid_server *server, braid_conduit *conduit, const braid_audience *audience);

/// Shut the clients' rings of an entry, so that it can be dropped at once. Their sessions still close them.
void braid_conduits_send_away(braid_server *server, const char *name, const char *why);

/// Note that a worker has lost its ends; or close the channels of one that is leaving.
void braid_conduits_orphan(braid_server *server, const braid_process *process);
void braid_conduits_abandon(braid_server *server, const braid_process *process);

/// Leave a SELECT the rings that it writes when it leaves the list. It takes no more orders about them.
void braid_conduits_lend(braid_server *server, const braid_process *select);

/// A stream has had rows from elsewhere, so its writers can no longer tell from its count which of theirs it has had.
void braid_conduits_lose_count(braid_server *server, const char *stream);

// wiring.c

/// Make the rings that the placement needs, and close what it has no more use for.
braid_status braid_conduits_plan(braid_server *server, braid_error *error);

/// Open the ends that are not open, giving the first refusal.
braid_status braid_conduits_connect(braid_server *server, braid_error *error);

/// Have a ring from an entry's host to a worker. `from` is NULL for braid_rejects, which comes from all the others.
braid_status braid_conduits_require(braid_server *server, const braid_outline *entry, braid_process *from,
                                    braid_process *to, braid_error *error);

// settle.c

/// Take the lock, with the dead workers started again; and let go of it.
braid_status braid_server_enter(braid_server *server, int64_t deadline_ns, braid_error *error);
void braid_server_leave(braid_server *server);

/// Place the runtime's catalog anew. `used` is as for braid_placement_new().
braid_status braid_server_place(braid_server *server, const char *used, braid_error *error);

/// Have a place for the entry of a client's new channel, and start its files if that `listens`.
braid_status braid_server_use(braid_server *server, const char *name, bool listens, braid_error *error);

/// Draft an amendment of what has changed in it, and place it. Once the workers have taken that, ratify it.
braid_status braid_server_draft_amendment(braid_server *server, braid_error *error);
braid_status braid_server_ratify(braid_server *server, braid_error *error);

/// Note that the workers need the whole catalog again, as when an entry has another host.
void braid_server_outdate_workers(braid_server *server);

/// Have the workers that the placement needs, each with the catalog. `audience` gets their notices, and may be NULL.
braid_status braid_server_spread(braid_server *server, const braid_audience *audience, braid_error *error);

/// The same; then have them save it, connect the rings, and release any hold. The one gives the first refusal, and the
/// other logs it.
braid_status braid_server_settle(braid_server *server, braid_error *error);
void braid_server_mend(braid_server *server);

// drain.c

typedef struct {
    int64_t deadline_ns;
    const char *host; ///< Only this worker and those that feed it; NULL for all.
    const char *name; ///< Pass over the rows that a blocked sink holds up, unless they are this entry's. May be NULL.
    bool holds;       ///< Until they are next settled.
    bool is_reading;  ///< Set if files are being read.
    bool is_held_up;  ///< Set if it has met a blocked sink.
} braid_drain;

/// Have all that has been published run, upstream first. It fails only with BRAID_ERR_STATE, when that takes too long.
braid_status braid_server_drain(braid_server *server, braid_drain *drain, braid_error *error);

/// The same without the lock, for as long as it takes; with `awaits_files`, also until those have been read.
braid_status braid_session_flush(braid_session *session, const char *name, bool awaits_files, braid_error *error);

/// List the workers, upstream first, in `out`, which has room for BRAID_MAX_PROCESSES. Bare SELECTs are left out.
size_t braid_server_list_workers(const braid_server *server, braid_process **out);
braid_status braid_fail_held_up(braid_error *error);

// keeper.c

/// Collect the workers that have died, and say whether there is any to start.
bool braid_server_bury_dead(braid_server *server);

/// Stop one that could not start, and have it tried again later.
void braid_server_give_up_on(braid_server *server, braid_process *process, const braid_error *why);
braid_status braid_server_start_keeper(braid_server *server, braid_error *error);

// moves.c

/// A query on its way to another worker. The names are the placement's.
typedef struct {
    const char *query, *from, *to;
    int file; ///< Holds its state.
} braid_move;

typedef BRAID_ARRAY(braid_move) braid_moves;

/// Take the state of the queries that the placement has just moved, before the workers learn of it; and afterwards
/// give it to them, and tell the audience.
braid_status braid_moves_begin(braid_server *server, braid_moves *moves, braid_error *error);
void braid_moves_finish(braid_server *server, const braid_moves *moves, const braid_audience *audience);
void braid_moves_fini(braid_moves *moves);

// changes.c

typedef struct {
    braid_status (*run)(const void *user, braid_error *error); ///< In the supervisor's runtime.
    const void *user;
    braid_position position;
    bool only_adds; ///< It moves no rows from one plan to another, so the workers need not change at one instant.
    bool is_routine, replaces; ///< As braid_referral_is_routine() says.
    const char *query;         ///< That it makes, replaces or drops; or NULL.
    const char *pardoned;      ///< A query that is no longer to be set aside; or NULL.
} braid_catalog_change;

/// Make a change, which may leave the session with the lock. End the run before anything else is done or answered:
/// that gives `status`, or else what has gone wrong with the run.
braid_status braid_session_change(braid_session *session, const braid_catalog_change *change, braid_error *error);
braid_status braid_session_end_changes(braid_session *session, braid_status status, braid_error *error);

// statements.c and select.c

braid_status braid_session_exec(braid_session *session, const braid_message *request, braid_error *error);
braid_status braid_session_sparql(braid_session *session, const braid_message *request, braid_buffer *answer,
                                  braid_error *error);

/// Pass a statement to the worker in which an entry runs.
braid_status braid_session_forward(braid_session *session, braid_message order, const char *entry, braid_error *error);

/// Run a bare SELECT or its EXPLAIN ANALYZE, which is the order's `text`.
braid_status braid_session_select(braid_session *session, braid_message order, bool analyze, braid_error *error);

// session.c

/// Open a channel's ends and give it to the client. On failure it is closed.
braid_status braid_session_hand_over(braid_session *session, braid_conduit *conduit, const braid_heading *heading,
                                     braid_error *error);

// glance.c

/// Have the rows run that have been pushed, and glance at the workers, if that can be done soon. It takes the lock.
void braid_server_catch_up(braid_server *server);
void braid_glance_fini(braid_glance *glance);

/// As braid_hosting's.
void braid_server_list_choices(void *user, braid_buffer *pairs);

// inquiries.c

/// As braid_hosting's.
braid_status braid_server_read_figures(void *user, braid_arena *arena, braid_figures *figures);

/// These need the report lock. The last puts the answer in the place of the question. It fails with BRAID_ERR_STATE if
/// that takes over a second.
void braid_server_refresh_reports(braid_server *server);
const braid_entry_report *braid_server_find_report(const braid_server *server, size_t entry);
void braid_process_send_note(const braid_process *process, braid_message note);
braid_status braid_process_inquire(braid_server *server, const braid_process *process, braid_message *message);

/// Whether a worker says that a blocked sink holds up any of its rows.
bool braid_process_is_blocked(braid_server *server, const braid_process *process);

/// Have the largest query stopped, if the processes together are past the memory limit.
void braid_server_mind_memory(braid_server *server);

/// Tell the workers that a sink is about to go, if there is one of that name; or with NULL that none is.
void braid_server_announce_leaving(braid_server *server, const char *sink);

// status.c

/// If `planned` names a query, its operators are listed too.
void braid_server_describe(braid_server *server, const char *planned, braid_buffer *out);

// connections.c

void braid_server_accept(braid_server *server);
void braid_server_hang_up(braid_server *server);
