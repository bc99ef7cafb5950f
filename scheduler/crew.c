#include "crew.h"

#include "worker.h"

typedef struct {
    alignas(BRAID_CACHE_LINE) braid_task task;
    braid_crew *crew;
    size_t hand;
} helper;

struct braid_crew {
    braid_scheduler *scheduler;
    size_t helper_count;
    braid_crew_runner *run; ///< These three change only while no helper is posted.
    void *job;
    size_t count;
    alignas(BRAID_CACHE_LINE) _Atomic size_t next;
    helper helpers[];
};

// False if none was left. What an item writes is published by the end of its helper's task.
static bool run_item(braid_crew *crew, size_t hand)
{
    const size_t item = atomic_fetch_add_explicit(&crew->next, 1, memory_order_relaxed);
    if (item < crew->count)
        crew->run(crew->job, item, hand);
    return item < crew->count;
}

static void help(braid_task *task)
{
    const helper *self = BRAID_OWNER(task, helper, task);
    while (!braid_worker_is_wanted(braid_worker_self()) && run_item(self->crew, self->hand))
        continue;
}

braid_crew *braid_crew_new(braid_arena *arena, braid_scheduler *scheduler, braid_parallel parallel)
{
    const size_t helpers = scheduler && parallel != BRAID_PARALLEL_NEVER ? braid_scheduler_seats(scheduler) - 1 : 0;
    braid_crew *crew = braid_arena_lines(arena, sizeof *crew + helpers * sizeof(helper));
    if (!crew)
        return NULL;
    crew->scheduler = scheduler;
    crew->helper_count = helpers;
    for (size_t i = 0; i < helpers; i++)
        crew->helpers[i] = (helper){{.run = help}, crew, i + 1};
    return crew;
}

size_t braid_crew_hands(const braid_crew *crew)
{
    return crew->helper_count + 1;
}

// Those that have not come yet, or have left for other work.
static void call_helpers(braid_crew *crew, size_t here)
{
    const size_t next = atomic_load_explicit(&crew->next, memory_order_relaxed);
    for (size_t i = 0; i < crew->helper_count && next + i + 1 < crew->count; i++)
        if (!atomic_load_explicit(&crew->helpers[i].task.state, memory_order_relaxed))
            braid_task_post(crew->scheduler, braid_scheduler_neighbour(crew->scheduler, here, i),
                            &crew->helpers[i].task);
}

void braid_crew_run(braid_crew *crew, braid_crew_runner *run, void *job, size_t count)
{
    const size_t here = crew->helper_count ? braid_scheduler_sit(crew->scheduler) : 0;
    crew->run = run;
    crew->job = job;
    crew->count = count;
    atomic_store_explicit(&crew->next, 0, memory_order_relaxed);
    do {
        braid_crew_make_way();
        call_helpers(crew, here);
    } while (run_item(crew, 0));
    for (size_t i = 0; i < crew->helper_count; i++)
        braid_task_cancel(&crew->helpers[i].task);
}

void braid_crew_make_way(void)
{
    braid_worker *self = braid_worker_self();
    if (self)
        braid_worker_pass_tasks_on(self);
}
