// Making the seats and their workers, and placing strands among them.
#include "worker.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

enum { MOVE_INTERVAL_NS = 1000 * 1000 };

static void find_neighbours(braid_scheduler *scheduler, size_t seat)
{
    const size_t count = scheduler->seat_count;
    uint16_t *next = &scheduler->neighbours[seat * count];
    // Counting on from the seat spreads the first choices of different seats over different workers.
    for (braid_distance distance = BRAID_SAME_CACHE; distance <= BRAID_SAME_THREAD; distance++)
        for (size_t other = (seat + 1) % count; other != seat; other = (other + 1) % count)
            if (braid_core_distance(scheduler->seats[seat].core, scheduler->seats[other].core) == distance)
                *next++ = (uint16_t)other;
}

static bool make_seats(braid_scheduler *scheduler, braid_memory *memory)
{
    const braid_topology *topology = &scheduler->topology;
    const size_t count = scheduler->seat_count;
    for (size_t i = 0; i < topology->count; i++)
        scheduler->cpu_count = BRAID_MAX(scheduler->cpu_count, (size_t)topology->cores[i].cpu + 1);
    scheduler->seats = BRAID_NEW(memory, braid_seat, count);
    scheduler->workers = BRAID_NEW(memory, braid_worker *, count);
    scheduler->neighbours = BRAID_NEW(memory, uint16_t, count * count);
    scheduler->seat_of_cpu = BRAID_NEW(memory, uint16_t, scheduler->cpu_count);
    if (!scheduler->seats || !scheduler->workers || !scheduler->neighbours || !scheduler->seat_of_cpu)
        return false;
    for (size_t cpu = 0; cpu < scheduler->cpu_count; cpu++)
        scheduler->seat_of_cpu[cpu] = (uint16_t)count;
    for (size_t i = 0; i < count; i++) {
        braid_seat *seat = &scheduler->seats[i];
        seat->core = i < topology->count ? &topology->cores[i] : scheduler->seats[i - topology->count].core;
        braid_memory_init(&seat->memory, memory);
        seat->memory.heap = braid_topology_heap(topology, seat->core);
        if (topology->is_real && i < topology->count)
            scheduler->seat_of_cpu[seat->core->cpu] = (uint16_t)i;
    }
    for (size_t i = 0; i < count; i++)
        find_neighbours(scheduler, i);
    return true;
}

// Only the heads of the mailboxes are written here, so the pages behind them cost nothing until a fork needs them.
static braid_worker *make_worker(braid_scheduler *scheduler, size_t seat)
{
    const size_t apart = alignof(braid_worker), mailbox = braid_round_up(sizeof(braid_request), apart);
    braid_memory *memory = &scheduler->seats[seat].memory;
    char *block = braid_allocate_raw(memory, apart + sizeof(braid_worker) + 2 * mailbox);
    if (!block)
        return NULL;
    braid_worker *worker = (void *)(block + apart - (uintptr_t)block % apart);
    *worker = (braid_worker){.seat = seat,
                             .scheduler = scheduler,
                             .request = (void *)(worker + 1),
                             .reply = (void *)((char *)(worker + 1) + mailbox),
                             .block = block,
                             .scratch.memory = memory};
    atomic_init(&worker->request->number, 0);
    atomic_init(&worker->reply->number, 0);
    return worker;
}

braid_status braid_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *user,
                                braid_error *error)
{
    // Blocked, these would bypass the host's handlers.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    sigset_t all, before;
    sigfillset(&all);
    for (size_t i = 0; i < BRAID_COUNT(faults); i++)
        sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(thread, NULL, run, user);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        errno = failure;
        return braid_fail_system(error, "start the thread", name);
    }
    pthread_setname_np(*thread, name);
    return BRAID_OK;
}

static braid_status start_worker(braid_worker *worker, braid_error *error)
{
    BRAID_TRY(braid_thread_start(&worker->thread, "braid-worker", braid_worker_main, worker, error));
    worker->started = true;
    braid_topology_pin(&worker->scheduler->topology, worker->thread, worker->scheduler->seats[worker->seat].core);
    return BRAID_OK;
}

static braid_status start(braid_scheduler *scheduler, braid_memory *memory, const braid_scheduler_options *options,
                          braid_error *error)
{
    BRAID_TRY(braid_topology_init(&scheduler->topology, memory, options->synthetic, error));
    scheduler->seat_count = options->cores ? options->cores : scheduler->topology.usable;
    scheduler->spin = options->spin;
    scheduler->crowded = scheduler->seat_count > scheduler->topology.count || !scheduler->topology.is_real;
    if (!make_seats(scheduler, memory))
        return braid_fail_memory(error);
    for (size_t seat = options->fill_every_seat ? 0 : 1; seat < scheduler->seat_count; seat++) {
        braid_worker *worker = make_worker(scheduler, seat);
        if (!worker)
            return braid_fail_memory(error);
        scheduler->seats[seat].worker = scheduler->workers[scheduler->worker_count++] = worker;
        BRAID_TRY(start_worker(worker, error));
    }
    return BRAID_OK;
}

braid_status braid_scheduler_new(braid_memory *memory, const braid_scheduler_options *options, braid_scheduler **out,
                                 braid_error *error)
{
    *out = NULL;
    if (options->cores > BRAID_MAX_CORES)
        return braid_fail(error, BRAID_ERR_LIMIT, "%zu cores are more than the limit of %d", options->cores,
                          BRAID_MAX_CORES);
    braid_scheduler *scheduler = braid_allocate_lines(memory, sizeof *scheduler);
    if (!scheduler)
        return braid_fail_memory(error);
    const braid_status status = start(scheduler, memory, options, error);
    if (status == BRAID_OK)
        *out = scheduler;
    else
        braid_scheduler_free(scheduler);
    return status;
}

// All of them end before any is freed, since a last task may look at any worker.
static void stop_workers(braid_scheduler *scheduler)
{
    atomic_store(&scheduler->stopping, true);
    for (size_t i = 0; i < scheduler->worker_count; i++)
        braid_worker_wake(scheduler->workers[i]);
    for (size_t i = 0; i < scheduler->worker_count; i++)
        if (scheduler->workers[i]->started)
            pthread_join(scheduler->workers[i]->thread, NULL);
}

void braid_scheduler_free(braid_scheduler *scheduler)
{
    if (!scheduler)
        return;
    stop_workers(scheduler);
    for (size_t i = 0; i < scheduler->worker_count; i++) {
        braid_arena_fini(&scheduler->workers[i]->scratch);
        braid_free(scheduler->workers[i]->block);
    }
    braid_free(scheduler->seat_of_cpu);
    braid_free(scheduler->neighbours);
    braid_free(scheduler->workers);
    braid_free(scheduler->seats);
    braid_topology_fini(&scheduler->topology);
    braid_free(scheduler);
}

const braid_topology *braid_scheduler_topology(const braid_scheduler *scheduler)
{
    return &scheduler->topology;
}

size_t braid_scheduler_seats(const braid_scheduler *scheduler)
{
    return scheduler->seat_count;
}

size_t braid_scheduler_workers(const braid_scheduler *scheduler)
{
    return scheduler->worker_count;
}

const braid_core *braid_scheduler_core(const braid_scheduler *scheduler, size_t seat)
{
    return scheduler->seats[seat].core;
}

size_t braid_scheduler_neighbour(const braid_scheduler *scheduler, size_t seat, size_t rank)
{
    return scheduler->neighbours[seat * scheduler->seat_count + rank];
}

size_t braid_scheduler_here(const braid_scheduler *scheduler)
{
    const size_t cpu = (size_t)sched_getcpu();
    const size_t seat = cpu < scheduler->cpu_count ? scheduler->seat_of_cpu[cpu] : scheduler->seat_count;
    return seat < scheduler->seat_count ? seat : atomic_load_explicit(&scheduler->empty_seat, memory_order_relaxed);
}

// Moving takes a system call, and two host threads could chase one worker for ever, so it is done once in a while.
static void vacate(braid_scheduler *scheduler, size_t seat)
{
    const int64_t now_ns = braid_steady_clock_ns();
    int64_t moved_ns = atomic_load_explicit(&scheduler->moved_ns, memory_order_relaxed);
    if (moved_ns > now_ns - MOVE_INTERVAL_NS ||
        !atomic_compare_exchange_strong(&scheduler->moved_ns, &moved_ns, INT64_MAX)) // The largest time is the lock.
        return;
    braid_worker *worker = atomic_exchange(&scheduler->seats[seat].worker, NULL);
    if (worker) {
        const size_t empty = atomic_exchange(&scheduler->empty_seat, seat);
        atomic_store(&worker->seat, empty);
        atomic_store(&scheduler->seats[empty].worker, worker);
        braid_topology_pin(&scheduler->topology, worker->thread, scheduler->seats[empty].core);
    }
    atomic_store(&scheduler->moved_ns, now_ns);
}

size_t braid_scheduler_sit(braid_scheduler *scheduler)
{
    const size_t seat = braid_scheduler_here(scheduler);
    if (BRAID_LIKELY(!atomic_load_explicit(&scheduler->seats[seat].worker, memory_order_relaxed)) &&
        !scheduler->crowded)
        return seat;
    const braid_worker *self = braid_worker_self();
    if (self && self->scheduler == scheduler)
        return atomic_load_explicit(&self->seat, memory_order_relaxed);
    if (scheduler->worker_count < scheduler->seat_count && atomic_load(&scheduler->seats[seat].worker))
        vacate(scheduler, seat);
    return seat;
}

static size_t strands_on_node(const braid_scheduler *scheduler, unsigned node)
{
    size_t strands = 0;
    for (size_t i = 0; i < scheduler->seat_count; i++)
        strands += scheduler->seats[i].core->node == node ? scheduler->seats[i].strands : 0;
    return strands;
}

// Where the host runs the rows, their state belongs on the host's node. Otherwise strands are dealt round the nodes.
size_t braid_scheduler_place(braid_scheduler *scheduler)
{
    braid_seat *seats = scheduler->seats, *best = seats;
    const bool on_host = scheduler->worker_count < scheduler->seat_count;
    for (braid_seat *seat = seats; seat < seats + scheduler->seat_count; seat++) {
        if (seat->core->node == best->core->node)
            best = seat->strands < best->strands ? seat : best;
        else if (!on_host && seat->strands <= best->strands &&
                 (seat->strands < best->strands ||
                  strands_on_node(scheduler, seat->core->node) < strands_on_node(scheduler, best->core->node)))
            best = seat;
    }
    best->strands++;
    return (size_t)(best - seats);
}

void braid_scheduler_unplace(braid_scheduler *scheduler, size_t seat)
{
    scheduler->seats[seat].strands--;
}
