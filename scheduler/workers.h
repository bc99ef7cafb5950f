/// The worker threads, and tasks for them.
///
/// An engine has a seat for each of its cores. A worker is pinned to each seat but one, which is left to the host's
/// thread. That thread is never pinned: when it turns up on a worker's seat, the worker moves to the empty one.
#pragma once

#include "topology.h"

typedef struct braid_scheduler braid_scheduler;

typedef struct {
    size_t cores;          ///< 0 for all that are usable. More than there are is allowed, and they then share.
    bool fill_every_seat;  ///< The host runs no rows, so it needs no seat.
    bool spin;             ///< Workers never sleep.
    const char *synthetic; ///< As for braid_topology_init().
} braid_scheduler_options;

braid_status braid_scheduler_new(braid_memory *memory, const braid_scheduler_options *options, braid_scheduler **out,
                                 braid_error *error);

/// Run the tasks that are left, which must post no more, and end the workers.
void braid_scheduler_free(braid_scheduler *scheduler);

const braid_topology *braid_scheduler_topology(const braid_scheduler *scheduler);
size_t braid_scheduler_seats(const braid_scheduler *scheduler);
size_t braid_scheduler_workers(const braid_scheduler *scheduler);
const braid_core *braid_scheduler_core(const braid_scheduler *scheduler, size_t seat);

/// The calling thread's seat: the one whose core it is on, else the empty one.
size_t braid_scheduler_here(const braid_scheduler *scheduler);

/// The same, for a thread that is about to hand work out. If it is the host's and on a worker's core, that one moves.
size_t braid_scheduler_sit(braid_scheduler *scheduler);

/// The seat that is `rank`th nearest to `seat`, from 0 to two less than the number of seats.
size_t braid_scheduler_neighbour(const braid_scheduler *scheduler, size_t seat, size_t rank);

/// Give a strand the least crowded home, or take one back. Threads: one at a time.
size_t braid_scheduler_place(braid_scheduler *scheduler);
void braid_scheduler_unplace(braid_scheduler *scheduler, size_t seat);

/// Start a thread that blocks every signal but its own faults, since signals are the host's.
braid_status braid_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *user,
                                braid_error *error);

/// Work that is handed to a worker. It is embedded in what it works on, so posting allocates nothing.
typedef struct braid_task {
    void (*run)(struct braid_task *task);
    struct braid_task *next;
    _Atomic(struct braid_worker *) worker; ///< That it was last posted or passed on to.
    _Atomic unsigned state;                ///< Whether it is waiting, and how many runs are under way.
} braid_task;

/// Have the task run at `seat`, or nearest to it, unless it is waiting to run already. There must be a worker.
void braid_task_post(braid_scheduler *scheduler, size_t seat, braid_task *task);

/// Wait until the task is neither waiting nor running.
void braid_task_await(braid_task *task);

/// The same, but withdraw it if it is waiting, so that a worker may call this too. Nobody may be posting it.
void braid_task_cancel(braid_task *task);
