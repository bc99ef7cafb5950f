#include "machines.h"

braid_scheduler *start_scheduler(braid_scheduler_options options)
{
    static braid_memory memory;
    braid_scheduler *scheduler;
    braid_error error;
    assert_ok(braid_scheduler_new(&memory, &options, &scheduler, &error), error);
    return scheduler;
}

static void block(braid_task *task)
{
    blocker *self = BRAID_OWNER(task, blocker, task);
    sem_post(&self->entered);
    sem_wait(&self->released);
}

void blocker_start(blocker *self, braid_scheduler *scheduler, size_t seat)
{
    *self = (blocker){.task.run = block};
    assert_int_equal(sem_init(&self->entered, 0, 0), 0);
    assert_int_equal(sem_init(&self->released, 0, 0), 0);
    braid_task_post(scheduler, seat, &self->task);
    sem_wait(&self->entered);
}

void blocker_stop(blocker *self)
{
    sem_post(&self->released);
    braid_task_await(&self->task);
    sem_destroy(&self->entered);
    sem_destroy(&self->released);
}

void run_threads(void *(*run)(void *), void *items, size_t item_size, size_t count)
{
    pthread_t threads[8];
    assert_in_range(count, 1, BRAID_COUNT(threads));
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run, (char *)items + i * item_size), 0);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}
