// The thread that saves a checkpoint after each interval in which something has changed.
#include "home.h"

#include <errno.h>

enum { USUAL_INTERVAL_US = 5 * 1000 * 1000, LOCK_PATIENCE_US = 20 * 1000 };

// False if the home is closing. A new interval starts the wait again.
static bool await_turn(braid_home *home)
{
    pthread_mutex_lock(&home->keeper_lock);
    for (int outcome = 0; !home->is_closing && outcome != ETIMEDOUT;) {
        const struct timespec deadline = braid_deadline_after(CLOCK_MONOTONIC, home->interval_us);
        outcome = pthread_cond_clockwait(&home->keeper_wake, &home->keeper_lock, CLOCK_MONOTONIC, &deadline);
    }
    const bool goes_on = !home->is_closing;
    pthread_mutex_unlock(&home->keeper_lock);
    return goes_on;
}

// Whoever closes the home holds the runtime's lock while it waits for this thread.
static bool enter(braid_home *home)
{
    while (!atomic_load(&home->is_closing)) {
        const struct timespec deadline = braid_deadline_after(CLOCK_REALTIME, LOCK_PATIENCE_US);
        if (pthread_mutex_timedlock(&home->runtime->lock, &deadline) == 0)
            return true;
    }
    return false;
}

// Of failures in a row only the first is announced. The report has the last. Behind a blocked sink none is tried,
// since it could only keep statements waiting.
static void *keep(void *user)
{
    braid_home *home = user;
    while (await_turn(home) && enter(home)) {
        const bool had_failed = atomic_load(&home->has_failed);
        braid_error error;
        if (!braid_checkpoint_is_possible(home) || !braid_checkpoint_is_needed(home) ||
            !braid_flow_is_moving(home->runtime->flow))
            braid_runtime_leave(home->runtime);
        else if (braid_checkpoint_save(home, true, &error) != BRAID_OK && !had_failed)
            braid_runtime_note_failure(home->runtime, &error);
        braid_heap_decay();
    }
    return NULL;
}

void braid_keeper_follow_interval(braid_home *home)
{
    const int64_t chosen_us = home->runtime->keeping.checkpoint_interval_us;
    const int64_t interval_us = chosen_us ? chosen_us : USUAL_INTERVAL_US;
    pthread_mutex_lock(&home->keeper_lock);
    if (home->interval_us != interval_us)
        pthread_cond_signal(&home->keeper_wake);
    home->interval_us = interval_us;
    pthread_mutex_unlock(&home->keeper_lock);
}

braid_status braid_keeper_start(braid_home *home, braid_error *error)
{
    braid_keeper_follow_interval(home);
    BRAID_TRY(braid_thread_start(&home->keeper, "braid-keeper", keep, home, error));
    home->has_keeper = true;
    return BRAID_OK;
}

void braid_keeper_stop(braid_home *home)
{
    pthread_mutex_lock(&home->keeper_lock);
    home->is_closing = true;
    pthread_cond_signal(&home->keeper_wake);
    pthread_mutex_unlock(&home->keeper_lock);
    if (home->has_keeper)
        pthread_join(home->keeper, NULL);
    home->has_keeper = false;
}
