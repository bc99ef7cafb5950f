// A worker's loop: answer a fork, else run tasks, else spin, else sleep.
#include "worker.h"

#include "wait.h"

#include <sched.h>

enum { TASK_WAITING = 1, TASK_RUN = 2, LOOKS_PER_CLOCK = 64, SPINS_PER_WORK = 16, LONGEST_SPIN_NS = 1000 * 1000 };

static _Thread_local braid_worker *self;

braid_worker *braid_worker_self(void)
{
    return self;
}

void braid_worker_wake(braid_worker *worker)
{
    uint32_t asleep = BRAID_ASLEEP;
    // S1, with S2 in sleep_until_woken(): either it sees what we have left for it, or we see that it sleeps.
    if (atomic_load_explicit(&worker->mood, memory_order_seq_cst) == BRAID_ASLEEP &&
        atomic_compare_exchange_strong(&worker->mood, &asleep, BRAID_WAKING))
        braid_futex_wake(&worker->mood);
}

static braid_worker *worker_near(braid_scheduler *scheduler, size_t seat)
{
    braid_worker *worker = atomic_load_explicit(&scheduler->seats[seat].worker, memory_order_relaxed);
    if (!worker)
        worker = atomic_load_explicit(&scheduler->seats[braid_scheduler_neighbour(scheduler, seat, 0)].worker,
                                      memory_order_relaxed);
    return worker ? worker : scheduler->workers[0]; // One is changing seats just now.
}

static void give(braid_worker *worker, braid_task *task)
{
    atomic_store_explicit(&task->worker, worker, memory_order_relaxed);
    task->next = atomic_load_explicit(&worker->tasks, memory_order_relaxed);
    while (!atomic_compare_exchange_weak_explicit(&worker->tasks, &task->next, task, memory_order_seq_cst,
                                                  memory_order_relaxed))
        continue;
    braid_worker_wake(worker);
}

void braid_task_post(braid_scheduler *scheduler, size_t seat, braid_task *task)
{
    // Pairs with the change in run_task(): a run that is still to come sees all that we did before this call.
    if (!(atomic_fetch_or_explicit(&task->state, TASK_WAITING, memory_order_acq_rel) & TASK_WAITING))
        give(worker_near(scheduler, seat), task);
}

void braid_task_await(braid_task *task)
{
    for (unsigned turn = 0; atomic_load_explicit(&task->state, memory_order_acquire); turn++) // Pairs with R1.
        braid_back_off(turn);
}

static void run_task(braid_task *task)
{
    atomic_fetch_add_explicit(&task->state, TASK_RUN - TASK_WAITING, memory_order_acq_rel);
    task->run(task);
    atomic_fetch_sub_explicit(&task->state, TASK_RUN, memory_order_release); // R1. The task may be freed from here on.
}

static void lock_fetched(braid_worker *worker)
{
    for (unsigned turn = 0; atomic_exchange_explicit(&worker->fetched_lock, true, memory_order_acquire); turn++)
        braid_back_off(turn);
}

static void unlock_fetched(braid_worker *worker, braid_task *oldest)
{
    atomic_store_explicit(&worker->fetched, oldest, memory_order_relaxed);
    atomic_store_explicit(&worker->fetched_lock, false, memory_order_release);
}

// The tasks that have been posted since the last fetch, oldest first.
static braid_task *fetch(braid_worker *worker)
{
    braid_task *oldest = NULL, *next;
    for (braid_task *task = atomic_exchange_explicit(&worker->tasks, NULL, memory_order_acquire); task; task = next) {
        next = task->next;
        task->next = oldest;
        oldest = task;
    }
    return oldest;
}

// All the tasks that wait for a worker, oldest first. The caller has its lock.
static braid_task *fetch_all(braid_worker *worker)
{
    braid_task *oldest = atomic_load_explicit(&worker->fetched, memory_order_relaxed), **place = &oldest;
    while (*place)
        place = &(*place)->next;
    *place = fetch(worker);
    return oldest;
}

// False if the worker does not have it.
static bool withdraw(braid_worker *worker, braid_task *task)
{
    lock_fetched(worker);
    braid_task *oldest = fetch_all(worker), **place = &oldest;
    while (*place && *place != task)
        place = &(*place)->next;
    const bool found = *place;
    if (found) {
        *place = task->next;
        atomic_fetch_sub_explicit(&task->state, TASK_WAITING, memory_order_relaxed);
    }
    unlock_fetched(worker, oldest);
    atomic_fetch_or(&worker->mood, 0); // It may have seen neither list meanwhile, and be falling asleep.
    braid_worker_wake(worker);
    return found;
}

// A task that waits and is not found is just being started, or passed on.
void braid_task_cancel(braid_task *task)
{
    for (unsigned turn = 0; atomic_load_explicit(&task->state, memory_order_relaxed) & TASK_WAITING &&
                            !withdraw(atomic_load_explicit(&task->worker, memory_order_relaxed), task);
         turn++)
        braid_back_off(turn);
    braid_task_await(task);
}

static bool has_tasks(const braid_worker *worker, memory_order order)
{
    return atomic_load_explicit(&worker->tasks, order) || atomic_load_explicit(&worker->fetched, order);
}

bool braid_worker_is_wanted(const braid_worker *worker)
{
    return has_tasks(worker, memory_order_relaxed) ||
           atomic_load_explicit(&worker->request->number, memory_order_relaxed) != worker->served;
}

static braid_worker *nearest_other(const braid_worker *worker)
{
    const braid_scheduler *scheduler = worker->scheduler;
    const size_t here = atomic_load_explicit(&worker->seat, memory_order_relaxed);
    for (size_t rank = 0; rank + 1 < scheduler->seat_count; rank++) {
        const braid_seat *seat = &scheduler->seats[braid_scheduler_neighbour(scheduler, here, rank)];
        braid_worker *other = atomic_load_explicit(&seat->worker, memory_order_relaxed);
        if (other && other != worker)
            return other;
    }
    return NULL;
}

void braid_worker_pass_tasks_on(braid_worker *worker)
{
    braid_worker *other = has_tasks(worker, memory_order_relaxed) ? nearest_other(worker) : NULL;
    if (!other || atomic_load_explicit(&worker->scheduler->stopping, memory_order_relaxed))
        return;
    lock_fetched(worker);
    braid_task *task = fetch_all(worker);
    unlock_fetched(worker, NULL);
    for (braid_task *next; task; task = next) {
        next = task->next;
        give(other, task);
    }
}

static void run_oldest_task(braid_worker *worker)
{
    lock_fetched(worker);
    braid_task *task = atomic_load_explicit(&worker->fetched, memory_order_relaxed);
    task = task ? task : fetch(worker);
    unlock_fetched(worker, task ? task->next : NULL);
    if (!task)
        return;
    atomic_store_explicit(&worker->mood, BRAID_WORKING, memory_order_relaxed);
    run_task(task);
    atomic_store_explicit(&worker->mood, BRAID_SPINNING, memory_order_relaxed);
}

// A fork that is posted just as the worker falls asleep may not wake it. Its holder takes it back.
static void sleep_until_woken(braid_worker *worker)
{
    atomic_store_explicit(&worker->mood, BRAID_ASLEEP, memory_order_seq_cst); // S2.
    while (!has_tasks(worker, memory_order_seq_cst) && !atomic_load(&worker->scheduler->stopping) &&
           atomic_load(&worker->mood) == BRAID_ASLEEP)
        braid_futex_wait(&worker->mood, BRAID_ASLEEP, -1);
    atomic_store_explicit(&worker->mood, BRAID_SPINNING, memory_order_relaxed);
}

// Look for work for a microsecond or two, and do what there is. False if there was none.
static bool work(braid_worker *worker)
{
    const braid_request *request = worker->request;
    for (int look = 0; look < LOOKS_PER_CLOCK; look++) {
        // A2, pairs with R2 in braid_fork_post(): whoever sees the number sees the request.
        const uint64_t number = atomic_load_explicit(&request->number, memory_order_acquire);
        if (number != worker->served) {
            braid_worker_serve(worker, number);
            return true;
        }
        if (has_tasks(worker, memory_order_relaxed)) {
            run_oldest_task(worker);
            return true;
        }
        braid_relax();
    }
    return false;
}

// A worker spins for longer after a long spell of work, since rows that cost more also come further apart.
void *braid_worker_main(void *user)
{
    braid_worker *worker = self = user;
    const braid_scheduler *scheduler = worker->scheduler;
    int64_t now_ns = braid_steady_clock_ns(), sleep_at_ns = 0;
    for (;;) {
        const bool stopping = atomic_load_explicit(&scheduler->stopping, memory_order_acquire);
        if (work(worker)) {
            sleep_at_ns = 0;
            continue;
        }
        if (stopping)
            return NULL;
        if (scheduler->crowded)
            sched_yield();
        const int64_t before_ns = now_ns;
        now_ns = braid_steady_clock_ns();
        if (!sleep_at_ns)
            sleep_at_ns =
                now_ns + BRAID_MIN(BRAID_MAX(SPINS_PER_WORK * (now_ns - before_ns), BRAID_SPIN_NS), LONGEST_SPIN_NS);
        if (now_ns > sleep_at_ns && !scheduler->spin) {
            sleep_until_woken(worker);
            now_ns = braid_steady_clock_ns();
            sleep_at_ns = 0;
        }
    }
}
