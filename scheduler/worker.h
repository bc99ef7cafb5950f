/// The inside of the scheduler and its workers. Each group of fields has one writer, and a cache line of its own.
#pragma once

#include "fork.h"

/// How long an idle worker spins, at least, before it sleeps.
enum { BRAID_SPIN_NS = 200 * 1000 };

typedef enum { BRAID_SPINNING, BRAID_WORKING, BRAID_ASLEEP, BRAID_WAKING } braid_mood;

/// Written by the holder that has claimed the worker. A small copy travels in the same line as its number.
typedef struct {
    _Atomic uint64_t number;
    _Atomic uint32_t size;
    bool timed;
    braid_share_runner *run;
    const void *plan;
    alignas(16) char bytes[BRAID_SHARE_BYTES];
} braid_request;

/// Written by the worker.
typedef struct {
    _Atomic uint64_t number;
    uint32_t size;
    float run_ns; ///< If the request was timed.
    alignas(16) char bytes[BRAID_SHARE_BYTES];
} braid_share_reply;

/// Processors fetch lines in pairs, so lines that different cores write are kept two apart.
#define BRAID_APART alignas(2 * BRAID_CACHE_LINE)

struct braid_worker {
    /// The number of the last request that was started or taken back. Whoever moves it from n - 1 to n has request n.
    /// The holder looks only when a reply is late, so as a rule the line stays with the worker.
    BRAID_APART _Atomic uint64_t ticket;

    BRAID_APART _Atomic uint64_t cancelled; ///< A request whose reply nobody wants.

    BRAID_APART _Atomic bool claimed; ///< By a holder, which then owns the two fields below, and the request.
    uint64_t posted;                  ///< The last request's number.
    bool owes_reply;                  ///< That request was started, and its reply has not been seen.

    BRAID_APART _Atomic(braid_task *) tasks; ///< Newest first.

    /// The tasks that it has fetched from there, oldest first. Its lock is contended only when a task is cancelled.
    BRAID_APART _Atomic(braid_task *) fetched;
    atomic_bool fetched_lock;

    BRAID_APART _Atomic uint32_t mood;
    _Atomic size_t seat;
    braid_scheduler *scheduler;
    braid_request *request;
    braid_share_reply *reply;
    pthread_t thread;
    bool started;
    void *block; ///< The allocation that holds the worker, its request and its reply.

    BRAID_APART braid_arena scratch;
    uint64_t served; ///< The last request that it has seen.
};

typedef struct {
    const braid_core *core;
    _Atomic(braid_worker *) worker; ///< NULL in the empty seat.
    braid_memory memory;            ///< On the core's node.
    size_t strands;
} braid_seat;

struct braid_scheduler {
    braid_topology topology;
    braid_seat *seats;
    size_t seat_count;
    braid_worker **workers;
    size_t worker_count;
    uint16_t *neighbours;  ///< For each seat, the others, nearest first.
    uint16_t *seat_of_cpu; ///< `seat_count` for a core that has no seat.
    size_t cpu_count;
    bool spin;
    bool crowded; ///< There are more seats than cores, so spinning yields.
    _Atomic bool stopping;
    _Atomic size_t empty_seat;
    _Atomic int64_t moved_ns; ///< When a worker last changed seats.
};

/// The worker that the calling thread is, or NULL.
braid_worker *braid_worker_self(void);

void *braid_worker_main(void *user);
void braid_worker_wake(braid_worker *worker);

/// Whether a task or a fork is waiting for it. Threads: the worker.
bool braid_worker_is_wanted(const braid_worker *worker);

/// Give the tasks that are waiting for it to the nearest other worker, if there is one. Threads: the worker.
void braid_worker_pass_tasks_on(braid_worker *worker);

/// Run the request that is waiting, if nobody has taken it back.
void braid_worker_serve(braid_worker *worker, uint64_t number);

/// Claim up to `most` workers near the caller for the fork's shares, from the second on. Returns how many.
size_t braid_fork_claim(braid_fork *fork, size_t most, bool sleepers_too, braid_worker **first_sleeper);

/// Learn from a fork that added about this much to its share.
void braid_fork_learn_handoff(braid_fork *fork, float handoff_ns);
