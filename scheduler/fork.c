// The protocol of a fork: claim, post, await or take back, end. tests/models/fork.pml is a model of it.
#include "worker.h"

#include "rcu.h"
#include "wait.h"

#include <stdlib.h>

// What the readings of the clock add to a fork that is timed.
enum { TIMING_NS = 75 };

enum { FIRST_HANDOFF_NS = 400, GRACE_NS = 2000, LOOKS_PER_CLOCK = 16, PREFETCHED_BYTES = 1024 };

braid_status braid_fork_init(braid_fork *fork, braid_arena *arena, braid_scheduler *scheduler, braid_parallel parallel)
{
    *fork = (braid_fork){.parallel = parallel,
                         .sampled_row = 1,
                         .handoff_ns = FIRST_HANDOFF_NS,
                         .handoffs_ns = {FIRST_HANDOFF_NS, FIRST_HANDOFF_NS}};
    if (!scheduler || scheduler->seat_count < 2 || parallel == BRAID_PARALLEL_NEVER)
        return BRAID_OK;
    fork->scheduler = scheduler;
    fork->shares = braid_arena_lines(arena, sizeof(braid_share) * BRAID_MIN(scheduler->seat_count, BRAID_MAX_SHARES));
    fork->stragglers = braid_arena_lines(arena, sizeof(braid_straggler) * scheduler->worker_count);
    fork->branches_at = braid_arena_lines(arena, sizeof(uint64_t) * scheduler->seat_count);
    return fork->shares && fork->stragglers && fork->branches_at ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

// A3, pairs with R3 in braid_worker_serve(): the reply is whole, and the worker has stopped reading.
static bool has_replied(const braid_worker *worker, uint64_t number)
{
    return atomic_load_explicit(&worker->reply->number, memory_order_acquire) >= number;
}

// The lines after a mailbox's first would otherwise be fetched one after the other.
static void prefetch_rest(const char *bytes, size_t size)
{
    const char *end = bytes + BRAID_MIN(size, PREFETCHED_BYTES);
    for (bytes += BRAID_CACHE_LINE - (uintptr_t)bytes % BRAID_CACHE_LINE; bytes < end; bytes += BRAID_CACHE_LINE)
        __builtin_prefetch(bytes);
}

static bool take_ticket(braid_worker *worker, uint64_t number)
{
    uint64_t before = number - 1;
    return atomic_compare_exchange_strong_explicit(&worker->ticket, &before, number, memory_order_acq_rel,
                                                   memory_order_acquire);
}

void braid_worker_serve(braid_worker *worker, uint64_t number)
{
    braid_request *request = worker->request;
    braid_share_reply *reply = worker->reply;
    worker->served = number;
    prefetch_rest(request->bytes, atomic_load_explicit(&request->size, memory_order_relaxed));
    braid_rcu_enter(); // Before the ticket: a holder that loses it knows that a grace period covers this run.
    if (take_ticket(worker, number)) {
        const braid_errand errand = {request->bytes, reply->bytes,       &worker->scratch,
                                     request->timed, &worker->cancelled, number};
        int64_t since_ns = errand.timed ? braid_steady_clock_ns() : 0;
        reply->size = (uint32_t)request->run(request->plan, &errand);
        if (errand.timed)
            reply->run_ns = braid_lap_ns(&since_ns);
        atomic_store_explicit(&reply->number, number, memory_order_release); // R3.
    }
    braid_rcu_leave();
    braid_arena_rewind(&worker->scratch, (braid_arena_mark){0});
    atomic_fetch_add_explicit(&worker->ticket, 0, memory_order_relaxed); // Fetch its line back while there is time.
}

static void unclaim(braid_worker *worker)
{
    atomic_store_explicit(&worker->claimed, false, memory_order_release); // R4, pairs with A4 in claim().
}

static bool claim(braid_worker *worker)
{
    if (atomic_exchange_explicit(&worker->claimed, true, memory_order_acquire)) // A4.
        return false;
    if (worker->owes_reply && !has_replied(worker, worker->posted)) {
        unclaim(worker);
        return false;
    }
    worker->owes_reply = false;
    return true;
}

size_t braid_fork_claim(braid_fork *fork, size_t most, bool sleepers_too, braid_worker **first_sleeper)
{
    braid_scheduler *scheduler = fork->scheduler;
    const size_t here = braid_scheduler_sit(scheduler);
    size_t claimed = 0;
    for (size_t rank = 0; claimed < most && rank + 1 < scheduler->seat_count; rank++) {
        const braid_seat *seat = &scheduler->seats[braid_scheduler_neighbour(scheduler, here, rank)];
        braid_worker *worker = atomic_load_explicit(&seat->worker, memory_order_relaxed);
        const uint32_t mood = worker ? atomic_load_explicit(&worker->mood, memory_order_relaxed) : BRAID_WORKING;
        if (mood == BRAID_WORKING)
            continue;
        if (mood != BRAID_SPINNING && !sleepers_too)
            *first_sleeper = *first_sleeper ? *first_sleeper : worker;
        else if (claim(worker))
            fork->shares[++claimed].worker = worker;
    }
    return claimed;
}

void *braid_share_request(const braid_share *share)
{
    return share->worker->request->bytes;
}

void braid_fork_post(braid_fork *fork, braid_share *share, braid_share_runner *run, const void *plan, size_t size)
{
    braid_worker *worker = share->worker;
    braid_request *request = worker->request;
    share->number = ++worker->posted;
    share->posted = worker->owes_reply = true;
    request->timed = fork->timed;
    request->run = run;
    request->plan = plan;
    atomic_store_explicit(&request->size, (uint32_t)size, memory_order_relaxed);
    atomic_store_explicit(&request->number, share->number, memory_order_release); // R2, pairs with A2 in work().
    braid_worker_wake(worker);
    if (!fork->began_ns)
        fork->began_ns = braid_steady_clock_ns(); // The holder's share starts first, so it can spare this.
}

static bool replies_by(const braid_share *share, int64_t deadline_ns)
{
    do {
        for (int look = 0; look < LOOKS_PER_CLOCK; look++) {
            if (has_replied(share->worker, share->number))
                return true;
            braid_relax();
        }
    } while (braid_steady_clock_ns() < deadline_ns);
    return false;
}

static bool take_back(braid_share *share)
{
    if (!take_ticket(share->worker, share->number))
        return false;
    share->posted = share->worker->owes_reply = false;
    return true;
}

bool braid_fork_settled(braid_fork *fork)
{
    for (size_t i = fork->straggler_count; i-- > 0;)
        if (has_replied(fork->stragglers[i].worker, fork->stragglers[i].number))
            fork->stragglers[i] = fork->stragglers[--fork->straggler_count];
    return !fork->straggler_count;
}

void braid_fork_settle(braid_fork *fork)
{
    if (!braid_fork_settled(fork))
        braid_rcu_wait();
    fork->straggler_count = 0;
}

// A worker is claimed only once it has replied, so pruning first leaves at most one entry for each.
static void give_up(braid_fork *fork, braid_share *share)
{
    atomic_store_explicit(&share->worker->cancelled, share->number, memory_order_relaxed);
    braid_fork_settled(fork);
    fork->stragglers[fork->straggler_count++] = (braid_straggler){share->worker, share->number};
    share->posted = false;
}

// A share that is on time replies within a hand-off or two of ours. Only then is the ticket tried, since that takes
// its line from the worker.
static bool wait_for_reply(braid_fork *fork, braid_share *share)
{
    const int64_t now_ns = braid_steady_clock_ns(), handoff_ns = (int64_t)BRAID_MIN(fork->handoff_ns, GRACE_NS);
    const bool awake = atomic_load_explicit(&share->worker->mood, memory_order_relaxed) == BRAID_SPINNING;
    if (awake && replies_by(share, now_ns + 2 * handoff_ns))
        return true;
    if (take_back(share)) {
        fork->taken_back++;
        return false;
    }
    const int64_t expected_ns = BRAID_MAX((int64_t)share->cost_ns, now_ns - fork->began_ns);
    if (replies_by(share, fork->began_ns + expected_ns + expected_ns / 2 + 4 * handoff_ns + GRACE_NS))
        return true;
    give_up(fork, share);
    fork->recomputed++;
    return false;
}

void *braid_fork_await(braid_fork *fork, braid_share *share)
{
    braid_worker *worker = share->worker;
    if (!share->posted || share->answered)
        return share->answered ? worker->reply->bytes : NULL;
    const bool was_ready = has_replied(worker, share->number);
    if (!was_ready && !wait_for_reply(fork, share)) {
        if (fork->timed && atomic_load_explicit(&worker->mood, memory_order_relaxed) == BRAID_SPINNING)
            braid_fork_learn_handoff(fork, 4 * fork->handoff_ns); // Its core is busy with something else.
        return NULL;
    }
    prefetch_rest(worker->reply->bytes, worker->reply->size);
    share->answered = true;
    worker->owes_reply = false;
    fork->branches_at[atomic_load_explicit(&worker->seat, memory_order_relaxed)] += share->end - share->first;
    if (fork->timed && share == fork->shares + 1) {
        int64_t since_ns = fork->began_ns;
        const float handoff_ns =
            braid_lap_ns(&since_ns) - BRAID_MAX(worker->reply->run_ns, fork->shares[0].cost_ns) - TIMING_NS;
        if (!was_ready || handoff_ns < 2 * fork->handoff_ns) // If not, the holder has had other things to do.
            braid_fork_learn_handoff(fork, handoff_ns);
    }
    return worker->reply->bytes;
}

void braid_fork_end(braid_fork *fork)
{
    for (braid_share *share = fork->shares + 1; share < fork->shares + fork->share_count; share++) {
        if (share->posted && !share->answered && !take_back(share))
            give_up(fork, share);
        unclaim(share->worker);
    }
    fork->share_count = 0;
}

static size_t run_nothing(BRAID_UNUSED const void *plan, BRAID_UNUSED const braid_errand *errand)
{
    return 0;
}

static int by_size(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

// The time of one empty fork, or 0 if it was not answered.
static float time_round_trip(braid_fork *fork)
{
    static const braid_branch branches[2] = {{1, 1}, {1, 1}};
    if (!braid_fork_begin(fork, branches, 2, false))
        return 0;
    int64_t since_ns = fork->began_ns = braid_steady_clock_ns();
    braid_fork_post(fork, &fork->shares[1], run_nothing, NULL, 0);
    const bool answered = replies_by(&fork->shares[1], since_ns + BRAID_SPIN_NS);
    const float elapsed_ns = braid_lap_ns(&since_ns);
    braid_fork_await(fork, &fork->shares[1]);
    braid_fork_end(fork);
    return answered ? elapsed_ns : 0;
}

double braid_scheduler_measure_round_trip_ns(braid_scheduler *scheduler)
{
    braid_arena arena = {.memory = &scheduler->seats[0].memory};
    braid_fork fork;
    float samples[1000];
    size_t count = 0;
    if (braid_fork_init(&fork, &arena, scheduler, BRAID_PARALLEL_ALWAYS) == BRAID_OK && fork.scheduler)
        for (size_t i = 0; i < BRAID_COUNT(samples); i++)
            count += (samples[count] = time_round_trip(&fork)) > 0;
    braid_arena_fini(&arena);
    qsort(samples, count, sizeof *samples, by_size);
    return count ? samples[count / 2] : 0;
}
