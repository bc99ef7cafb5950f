/// What the tests of forking operators share: schedulers, functions that hold a worker, and comparing two runs.
#pragma once

#include "rig.h"

#include <semaphore.h>

/// For alarm(), so that a deadlock fails the test.
enum { CORES_HANG_SECONDS = 120 };

/// With `spin`, a worker is sure to see a branch that is posted to it.
braid_scheduler *cores_new(size_t count, bool spin);

/// Register a function of `count` arguments, all of one type.
void cores_register(braid_registry *registry, braid_function function, braid_type argument_type);

/// An operator's lines for EXPLAIN ANALYZE, in the rig's arena.
const char *cores_describe(const rig *r);

/// Fail the test unless two rigs have recorded the same rows and rejects, in the same order.
void assert_same_records(const rig *got, const rig *wanted, const braid_type *types);

/// What the holder does when it next comes to the gate. In either case it waits for the worker to come there too.
typedef enum { GATE_UNSTEERED, GATE_LET_IT_FINISH, GATE_LEAVE_IT_HELD } gate_plan;

/// Steers the one worker of a scheduler from inside the functions that a row's branches call.
typedef struct {
    braid_task task;
    braid_scheduler *scheduler;
    pthread_t holder;
    sem_t entered, opened;
    gate_plan plan;
    size_t holder_calls;
    _Atomic size_t worker_calls;
} gate;

void gate_init(gate *g);
void gate_fini(gate *g);

/// The first time that the worker comes here, it waits until the gate is opened. The holder follows the plan.
void gate_pass(gate *g);
void gate_open(gate *g);

/// Wait until the worker has finished the branch that it has begun.
void gate_drain(gate *g);

/// Hold the worker at the gate while it seems idle, as when the system has given its core to another thread.
void gate_stall_worker(gate *g);
