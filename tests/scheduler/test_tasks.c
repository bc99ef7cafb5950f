// Tasks, and the workers' threads. Runs under ThreadSanitizer.
#include "machines.h"

#include "scheduler/worker.h"

#include <sched.h>
#include <signal.h>
#include <unistd.h>

typedef struct {
    braid_task task;
    braid_buffer *log;
    char letter;
} writer;

static void write_letter(braid_task *task)
{
    const writer *self = BRAID_OWNER(task, writer, task);
    braid_buffer_add_char(self->log, self->letter);
}

// While the one worker is busy, post the task of each lower-case letter and cancel that of each capital.
static void assert_runs(const char *script, const char *wanted)
{
    braid_memory memory = {0};
    braid_buffer log = {.memory = &memory};
    braid_scheduler *scheduler = start_scheduler((braid_scheduler_options){.cores = 2});
    writer writers[4];
    blocker busy;
    for (size_t i = 0; i < BRAID_COUNT(writers); i++)
        writers[i] = (writer){{.run = write_letter}, &log, (char)('a' + i)};
    blocker_start(&busy, scheduler, 1);
    for (const char *next = script; *next; next++) {
        if (*next >= 'a')
            braid_task_post(scheduler, (size_t)*next % 2, &writers[*next - 'a'].task);
        else
            braid_task_cancel(&writers[*next - 'A'].task);
    }
    blocker_stop(&busy);
    braid_scheduler_free(scheduler);
    assert_string_equal(braid_buffer_string(&log), wanted);
    braid_buffer_fini(&log);
}

static void test_waiting_tasks_run_once_and_in_order_before_the_end(void **state BRAID_UNUSED)
{
    assert_runs("abacdb", "abcd");
}

static void test_a_cancelled_task_does_not_run_and_the_others_keep_their_order(void **state BRAID_UNUSED)
{
    assert_runs("Aa", "a");
    assert_runs("aA", "");
    assert_runs("abcBd", "acd");
    assert_runs("abAcCda", "bda");
}

typedef struct {
    braid_task task;
    braid_scheduler *scheduler;
    _Atomic size_t posted, seen;
} counter;

static void look(braid_task *task)
{
    counter *self = BRAID_OWNER(task, counter, task);
    const size_t posted = atomic_load_explicit(&self->posted, memory_order_relaxed);
    for (size_t seen = self->seen; seen < posted && !atomic_compare_exchange_weak(&self->seen, &seen, posted);)
        continue;
}

static void *post_often(void *argument)
{
    counter *self = argument;
    for (size_t i = 0; i < 5000; i++) {
        atomic_fetch_add_explicit(&self->posted, 1, memory_order_relaxed);
        braid_task_post(self->scheduler, i % 6, &self->task);
    }
    return NULL;
}

static void test_a_run_follows_every_post_with_more_workers_than_cores(void **state BRAID_UNUSED)
{
    counter shared = {.task.run = look, .scheduler = start_scheduler((braid_scheduler_options){.cores = 6})};
    run_threads(post_often, &shared, 0, 4);
    braid_task_await(&shared.task);
    assert_int_equal(shared.seen, 4 * 5000);
    braid_scheduler_free(shared.scheduler);
}

static void *post_and_cancel(void *scheduler)
{
    counter kept = {.task.run = look}, cancelled = {.task.run = look};
    for (kept.posted = 1; kept.posted < 1000 && kept.seen + 1 == kept.posted; kept.posted++) {
        braid_task_post(scheduler, 1, &kept.task);
        braid_task_post(scheduler, 1, &cancelled.task);
        braid_task_cancel(&cancelled.task);
        braid_task_await(&kept.task);
    }
    assert_int_equal(kept.seen, 999);
    return NULL;
}

static void test_cancelling_one_task_never_strands_another(void **state BRAID_UNUSED)
{
    braid_scheduler *scheduler = start_scheduler((braid_scheduler_options){.cores = 2});
    run_threads(post_and_cancel, scheduler, 0, 2);
    braid_scheduler_free(scheduler);
}

static void test_an_idle_worker_falls_asleep_and_a_task_wakes_it(void **state BRAID_UNUSED)
{
    counter c = {.task.run = look, .scheduler = start_scheduler((braid_scheduler_options){.cores = 2})};
    for (c.posted = 1; c.posted < 20; c.posted++) {
        for (unsigned turn = 0; c.scheduler->workers[0]->mood != BRAID_ASLEEP; turn++)
            braid_back_off(turn);
        braid_task_post(c.scheduler, 1, &c.task);
        braid_task_await(&c.task);
        assert_int_equal(c.seen, c.posted);
    }
    braid_scheduler_free(c.scheduler);
}

typedef struct {
    braid_task task;
    cpu_set_t cpus;
    sigset_t blocked;
} survey;

static void take_survey(braid_task *task)
{
    survey *self = BRAID_OWNER(task, survey, task);
    sched_getaffinity(0, sizeof self->cpus, &self->cpus);
    pthread_sigmask(SIG_SETMASK, NULL, &self->blocked);
}

static void test_workers_are_pinned_and_deaf_to_signals_and_the_host_is_left_alone(void **state BRAID_UNUSED)
{
    survey before = {0}, after = {0}, worker = {.task.run = take_survey};
    sigaddset(&before.blocked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &before.blocked, NULL);
    take_survey(&before.task);
    braid_scheduler *scheduler = start_scheduler((braid_scheduler_options){.cores = 3, .fill_every_seat = true});
    for (size_t seat = 0; seat < 3; seat++) {
        braid_task_post(scheduler, seat, &worker.task);
        braid_task_await(&worker.task);
        assert_int_equal(CPU_COUNT(&worker.cpus), 1);
        assert_true(CPU_ISSET(braid_scheduler_core(scheduler, seat)->cpu, &worker.cpus));
        assert_true(sigismember(&worker.blocked, SIGINT) && sigismember(&worker.blocked, SIGTERM));
    }
    braid_scheduler_sit(scheduler);
    take_survey(&after.task);
    assert_true(CPU_EQUAL(&before.cpus, &after.cpus));
    for (int number = 1; number < NSIG; number++)
        assert_int_equal(sigismember(&after.blocked, number), sigismember(&before.blocked, number));
    braid_scheduler_free(scheduler);
}

static void *sit_on_the_workers_core(void *argument)
{
    braid_scheduler *scheduler = argument;
    survey worker = {.task.run = take_survey};
    CPU_SET(braid_scheduler_core(scheduler, 1)->cpu, &worker.cpus);
    assert_int_equal(sched_setaffinity(0, sizeof worker.cpus, &worker.cpus), 0);
    assert_int_equal(braid_scheduler_sit(scheduler), 1);
    braid_task_post(scheduler, 1, &worker.task);
    braid_task_await(&worker.task);
    assert_true(CPU_ISSET(braid_scheduler_core(scheduler, 0)->cpu, &worker.cpus));
    return NULL;
}

static void test_a_worker_gives_its_seat_to_the_host(void **state BRAID_UNUSED)
{
    braid_scheduler *scheduler = start_scheduler((braid_scheduler_options){.cores = 2});
    const bool has_two_cores = braid_scheduler_topology(scheduler)->count > 1;
    if (has_two_cores)
        run_threads(sit_on_the_workers_core, scheduler, 0, 1);
    braid_scheduler_free(scheduler);
    if (!has_two_cores)
        skip();
}

int main(void)
{
    alarm(HANG_SECONDS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_waiting_tasks_run_once_and_in_order_before_the_end),
        cmocka_unit_test(test_a_cancelled_task_does_not_run_and_the_others_keep_their_order),
        cmocka_unit_test(test_a_run_follows_every_post_with_more_workers_than_cores),
        cmocka_unit_test(test_cancelling_one_task_never_strands_another),
        cmocka_unit_test(test_an_idle_worker_falls_asleep_and_a_task_wakes_it),
        cmocka_unit_test(test_workers_are_pinned_and_deaf_to_signals_and_the_host_is_left_alone),
        cmocka_unit_test(test_a_worker_gives_its_seat_to_the_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
