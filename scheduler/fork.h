/// Forks: running the branches of one row on several cores.
///
/// The thread that has the row, the *holder*, cuts the branches into *shares* of neighbours. It keeps the first share,
/// and gives a copy of what each other share reads to a spare worker. Later it asks for each share's reply. A share
/// that nobody has started is taken back, one that is overdue is given up, and either way the holder does it itself.
///
/// So a share only reads, and may still be running after its fork has ended. What it reads besides its copy must stay
/// as it is until the fork has settled, which it has after an RCU grace period at the latest.
#pragma once

#include "counter.h"
#include "workers.h"

typedef enum { BRAID_PARALLEL_AUTO, BRAID_PARALLEL_ALWAYS, BRAID_PARALLEL_NEVER } braid_parallel;

enum { BRAID_MAX_SHARES = 32, BRAID_SHARE_BYTES = 128 * 1024 };

typedef struct braid_worker braid_worker;

/// What a share runs with. `request` and `reply` are aligned to 16, and hold BRAID_SHARE_BYTES each.
typedef struct {
    void *request;
    void *reply;
    braid_arena *scratch;
    bool timed; ///< The holder wants to know what the branches cost.
    const _Atomic uint64_t *cancelled;
    uint64_t number;
} braid_errand;

/// Whether the holder has stopped waiting, so that the rest of the share can be skipped.
static inline bool braid_errand_cancelled(const braid_errand *errand)
{
    return atomic_load_explicit(errand->cancelled, memory_order_relaxed) == errand->number;
}

/// Runs a share on a worker, and returns the size of its reply.
typedef size_t braid_share_runner(const void *plan, const braid_errand *errand);

/// What is known of a branch.
typedef struct {
    float cost_ns;
    float reach; ///< The chance that one core would need it, and not have its answer before.
} braid_branch;

typedef struct {
    size_t first, end; ///< Its branches.
    float cost_ns;
    braid_worker *worker; ///< NULL for the holder's share.
    uint64_t number;
    bool posted, answered;
} braid_share;

/// Why a row was forked or not.
typedef enum {
    BRAID_FORK_UNTRIED,
    BRAID_FORK_ASKED,   ///< parallel = 'always'.
    BRAID_FORK_PAYS,    ///< The time saved is more than the hand-off.
    BRAID_FORK_TRIAL,   ///< To learn what a hand-off costs now.
    BRAID_FORK_CHEAP,   ///< The time saved is less than the hand-off.
    BRAID_FORK_BACKLOG, ///< Rows are waiting, so the cores are better spent on them.
    BRAID_FORK_ASLEEP,  ///< Rows are too rare to keep a worker awake, and waking one costs more than it saves.
    BRAID_FORK_NO_CORE, ///< No worker is free.
} braid_fork_reason;

typedef struct {
    braid_worker *worker;
    uint64_t number;
} braid_straggler;

/// A place in a plan where rows may fork, with what has been measured there. Threads: the holder.
typedef struct {
    braid_scheduler *scheduler; ///< NULL if it never forks.
    braid_parallel parallel;
    braid_fork_reason reason; ///< Of the last decision.
    uint32_t rows, sampled_row;
    bool timed;           ///< This row's costs are being sampled.
    float handoff_ns;     ///< What a fork adds to its longest share: there and back.
    float handoffs_ns[2]; ///< The last two that were timed.
    float serial_ns;      ///< What the branches cost on one core, at the last decision.
    float saving_ns;      ///< What forking them would save, before the hand-off.
    int64_t began_ns;     ///< When this fork began.
    int64_t wanted_ns;    ///< When a row last found the workers asleep.
    uint64_t forks_when_wanted;
    int64_t trial_ns; ///< When the last trial began, and at which row.
    uint32_t trial_row;
    uint32_t trial_rows_left;
    size_t share_count;
    braid_share *shares;
    braid_straggler *stragglers;
    size_t straggler_count;
    braid_counter forks;
    uint64_t taken_back, recomputed;
    uint64_t without_core; ///< Rows that would have forked, but found no worker free and awake.
    uint64_t *branches_at; ///< By seat: the branches that its worker has answered.
} braid_fork;

/// `scheduler` may be NULL. The fork's arrays live in `arena`.
braid_status braid_fork_init(braid_fork *fork, braid_arena *arena, braid_scheduler *scheduler, braid_parallel parallel);

void braid_fork_schedule_sample(braid_fork *fork);

/// Count a row, and say whether to sample its costs.
static inline bool braid_fork_next_row(braid_fork *fork)
{
    fork->timed = ++fork->rows == fork->sampled_row;
    if (BRAID_UNLIKELY(fork->timed))
        braid_fork_schedule_sample(fork);
    return fork->timed;
}

/// Whether rows are still too rare to keep a worker awake, as the last decision found.
bool braid_fork_still_asleep(braid_fork *fork);

/// For branches that cost about the same for every row: count a row and say true, if the last decision was not to fork
/// and holds until the next sample.
static inline bool braid_fork_skips_row(braid_fork *fork, bool backlog)
{
    const bool skips = (fork->reason == BRAID_FORK_CHEAP || (fork->reason == BRAID_FORK_BACKLOG && backlog)) &&
                       fork->rows + 1 != fork->sampled_row;
    fork->rows += skips;
    return skips;
}

/// False if branches that cost this much together are surely not worth a decision.
static inline bool braid_fork_may_pay(braid_fork *fork, float total_ns)
{
    if (!fork->scheduler || fork->parallel == BRAID_PARALLEL_ALWAYS || fork->timed)
        return fork->scheduler;
    return total_ns > fork->handoff_ns && !(fork->reason == BRAID_FORK_ASLEEP && braid_fork_still_asleep(fork));
}

/// Decide whether to fork this row. If so, `shares` are cut and each but the first has a worker, and the caller posts
/// them, does the first, awaits those that it needs, and ends the fork.
bool braid_fork_begin(braid_fork *fork, const braid_branch *branches, size_t count, bool backlog);

/// Where to write a share's copy before posting it. A share that is not posted falls to the holder.
void *braid_share_request(const braid_share *share);
void braid_fork_post(braid_fork *fork, braid_share *share, braid_share_runner *run, const void *plan, size_t size);

/// The share's reply, valid until the fork ends; or NULL if the holder has to do the share.
void *braid_fork_await(braid_fork *fork, braid_share *share);

/// Call off the shares that have not answered, and let the workers go.
void braid_fork_end(braid_fork *fork);

/// Whether every share of the forks that have ended has stopped running.
bool braid_fork_settled(braid_fork *fork);

/// Wait until that is so. Call it before freeing a plan that shares read.
void braid_fork_settle(braid_fork *fork);

/// Append the last decision and its figures, as one line without its end.
void braid_fork_describe(const braid_fork *fork, bool with_figures, braid_buffer *out);

/// Fold a sample into a running estimate, of which 0 means none yet. One stall moves it little.
static inline void braid_estimate_add(float *estimate, float sample)
{
    sample = BRAID_MAX(sample, 0.01F);
    if (*estimate == 0 || sample < *estimate / 4)
        *estimate = sample;
    else
        *estimate += (BRAID_MIN(sample, 3 * *estimate) - *estimate) / 4;
}

/// The time since `*since_ns`, less what reading the clock takes. Moves `*since_ns` on to now.
float braid_lap_ns(int64_t *since_ns);

/// The median time of an empty fork to the nearest worker and back. 0 if there is none, or it never answers.
double braid_scheduler_measure_round_trip_ns(braid_scheduler *scheduler);

// ---- The decision, apart from any thread or clock -------------------------------------------------------------------

/// Cut the branches into at most `most` shares so that the longest is short. Returns how many.
size_t braid_shares_cut(const braid_branch *branches, size_t count, size_t most, braid_share *shares);

/// The time that running these shares at once saves on average, before the hand-off.
float braid_shares_saving_ns(const braid_branch *branches, const braid_share *shares, size_t share_count);

/// Under 'auto', whether a saving is worth a hand-off.
braid_fork_reason braid_fork_judge(float saving_ns, float handoff_ns, bool backlog);
