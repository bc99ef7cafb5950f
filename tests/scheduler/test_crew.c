// Long jobs on several cores. Runs under ThreadSanitizer.
#include "machines.h"

#include <unistd.h>

enum { ITEMS = 500, CORES = 3 };

typedef struct {
    unsigned runs[ITEMS];
    size_t by_hand[CORES]; // Not atomic: two items at once on one hand would be a race.
} tally;

static void count_item(void *job, size_t item, size_t hand)
{
    tally *self = job;
    self->runs[item]++;
    self->by_hand[hand]++;
}

static void assert_each_item_runs_once(braid_scheduler *scheduler, braid_parallel parallel, size_t hands)
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    braid_crew *crew = must(braid_crew_new(&arena, scheduler, parallel));
    assert_int_equal(braid_crew_hands(crew), hands);
    for (size_t count = 0; count <= ITEMS; count += 1 + count / 8) {
        tally done = {0};
        braid_crew_run(crew, count_item, &done, count);
        for (size_t item = 0; item < ITEMS; item++)
            assert_int_equal(done.runs[item], item < count);
        assert_int_equal(done.by_hand[0] + done.by_hand[1] + done.by_hand[2], count);
    }
    braid_arena_fini(&arena);
}

static void test_each_item_runs_once_whoever_helps(void **state BRAID_UNUSED)
{
    braid_scheduler *scheduler = start_scheduler((braid_scheduler_options){.cores = CORES});
    blocker busy;
    assert_each_item_runs_once(NULL, BRAID_PARALLEL_ALWAYS, 1);
    assert_each_item_runs_once(scheduler, BRAID_PARALLEL_NEVER, 1);
    assert_each_item_runs_once(scheduler, BRAID_PARALLEL_AUTO, CORES);
    blocker_start(&busy, scheduler, 1);
    assert_each_item_runs_once(scheduler, BRAID_PARALLEL_AUTO, CORES);
    blocker_stop(&busy);
    braid_scheduler_free(scheduler);
}

// A job on a worker, which would go on for hours unless a task that is posted meanwhile gets its turn.
typedef struct {
    braid_task holder, other;
    braid_crew *crew;
    _Atomic unsigned hands_seen;
    _Atomic bool other_has_run;
} standoff;

static void wait_for_other(void *job, BRAID_UNUSED size_t item, size_t hand)
{
    standoff *self = job;
    atomic_fetch_or(&self->hands_seen, 1U << hand);
    if (!atomic_load(&self->other_has_run))
        usleep(10 * 1000);
}

static void hold(braid_task *task)
{
    standoff *self = BRAID_OWNER(task, standoff, holder);
    braid_crew_run(self->crew, wait_for_other, self, (size_t)HANG_SECONDS * 1000);
}

static void run_other(braid_task *task)
{
    atomic_store(&BRAID_OWNER(task, standoff, other)->other_has_run, true);
}

static void test_a_job_holds_up_no_task_of_its_own_worker_or_its_helper(void **state BRAID_UNUSED)
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    braid_scheduler *scheduler = start_scheduler((braid_scheduler_options){.cores = 2, .fill_every_seat = true});
    for (size_t seat = 0; seat < 2; seat++) {
        standoff scene = {
            {.run = hold}, {.run = run_other}, must(braid_crew_new(&arena, scheduler, BRAID_PARALLEL_AUTO)), 0, false};
        braid_task_post(scheduler, 0, &scene.holder);
        for (unsigned turn = 0; atomic_load(&scene.hands_seen) != 3; turn++)
            braid_back_off(turn);
        braid_task_post(scheduler, seat, &scene.other);
        braid_task_await(&scene.other);
        braid_task_await(&scene.holder);
        assert_true(scene.other_has_run);
    }
    braid_scheduler_free(scheduler);
    braid_arena_fini(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_item_runs_once_whoever_helps),
        cmocka_unit_test(test_a_job_holds_up_no_task_of_its_own_worker_or_its_helper),
    };
    alarm(HANG_SECONDS);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
