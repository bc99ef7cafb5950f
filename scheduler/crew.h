/// A long job, in items, on all the cores that have nothing else to do.
///
/// The thread that has the job takes items itself, and so never waits for a worker to come. Between two items a worker
/// leaves if it has a task or a fork, so a job holds other strands up for one item at most.
#pragma once

#include "fork.h"

/// No two items run at once with the same `hand`.
typedef void braid_crew_runner(void *job, size_t item, size_t hand);

typedef struct braid_crew braid_crew;

/// It lives in `arena`. `scheduler` may be NULL. NULL if memory ran out.
braid_crew *braid_crew_new(braid_arena *arena, braid_scheduler *scheduler, braid_parallel parallel);

/// At least 1.
size_t braid_crew_hands(const braid_crew *crew);

/// Run each item below `count`, starting them in order, and return when all are done. Threads: one at a time.
void braid_crew_run(braid_crew *crew, braid_crew_runner *run, void *job, size_t count);

/// For a thread that is in the middle of long work: if it is a worker, give the tasks that wait for it to another.
void braid_crew_make_way(void);
