/// What the scheduler's tests share.
#pragma once

#include "scheduler/scheduler.h"
#include "tests/support/support.h"

#include <semaphore.h>

/// For alarm(), so that a deadlock fails the test.
enum { HANG_SECONDS = 120 };

braid_scheduler *start_scheduler(braid_scheduler_options options);

/// A task that keeps its worker until it is let go.
typedef struct {
    braid_task task;
    sem_t entered, released;
} blocker;

/// Returns once the worker is in it.
void blocker_start(blocker *self, braid_scheduler *scheduler, size_t seat);
void blocker_stop(blocker *self);

/// Run `count` threads, giving each the next of `items`, and wait for them.
void run_threads(void *(*run)(void *), void *items, size_t item_size, size_t count);
