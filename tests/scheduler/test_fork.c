// Deciding to fork, and forks from several holders at once. Runs under ThreadSanitizer.
#include "machines.h"

#include "scheduler/worker.h"

#include <unistd.h>

static void test_shares_cover_the_branches_and_none_is_much_too_long(void **state BRAID_UNUSED)
{
    uint64_t seed = 1;
    for (size_t round = 0; round < 3000; round++) {
        braid_branch branches[40];
        braid_share shares[BRAID_MAX_SHARES] = {0};
        const size_t count = 1 + random_below(&seed, 40), most = 1 + random_below(&seed, BRAID_MAX_SHARES);
        float total_ns = 0, dearest_ns = 0;
        for (size_t i = 0; i < count; i++) {
            branches[i] = (braid_branch){(float)random_below(&seed, (size_t)1 << random_below(&seed, 14)), 1};
            total_ns += branches[i].cost_ns + 1;
            dearest_ns = BRAID_MAX(dearest_ns, branches[i].cost_ns + 1);
        }
        const size_t made = braid_shares_cut(branches, count, most, shares);
        assert_int_equal(made, BRAID_MIN(count, most));
        assert_int_equal(shares[made - 1].end, count);
        for (size_t s = 0; s < made; s++) {
            assert_int_equal(shares[s].first, s ? shares[s - 1].end : 0);
            assert_true(shares[s].first < shares[s].end);
            assert_true(shares[s].cost_ns <= total_ns / (float)made + 2 * dearest_ns);
        }
    }
}

static float saving_of(braid_branch first, braid_branch second)
{
    const braid_branch branches[] = {first, second};
    braid_share shares[2] = {0};
    return braid_shares_saving_ns(branches, shares, braid_shares_cut(branches, 2, 2, shares));
}

static void test_a_fork_saves_the_shorter_branch_if_rows_reach_it(void **state BRAID_UNUSED)
{
    assert_float_equal(saving_of((braid_branch){5000, 1}, (braid_branch){5000, 1}), 5000, 2);
    assert_float_equal(saving_of((braid_branch){5000, 1}, (braid_branch){100, 1}), 100, 2);
    assert_float_equal(saving_of((braid_branch){100, 1}, (braid_branch){5000, 1}), 100, 2);
    assert_float_equal(saving_of((braid_branch){5000, 1}, (braid_branch){5000, 0}), 0, 2);
}

static void test_a_saving_must_beat_the_handoff_and_under_backlog_dwarf_it(void **state BRAID_UNUSED)
{
    assert_int_equal(braid_fork_judge(400, 400, false), BRAID_FORK_CHEAP);
    assert_int_equal(braid_fork_judge(1500, 400, false), BRAID_FORK_PAYS);
    assert_int_equal(braid_fork_judge(400, 400, true), BRAID_FORK_CHEAP);
    assert_int_equal(braid_fork_judge(1500, 400, true), BRAID_FORK_BACKLOG);
    assert_int_equal(braid_fork_judge(100000, 400, true), BRAID_FORK_PAYS);
}

typedef struct {
    braid_memory memory;
    braid_arena arena;
    braid_fork fork;
    size_t faults;
} site;

static void site_init(site *s, braid_scheduler *scheduler, braid_parallel parallel)
{
    *s = (site){.arena.memory = &s->memory};
    assert_int_equal(braid_fork_init(&s->fork, &s->arena, scheduler, parallel), BRAID_OK);
}

static int open_site(void **state)
{
    static site s;
    site_init(*state = &s, start_scheduler((braid_scheduler_options){.cores = 2, .spin = true}), BRAID_PARALLEL_AUTO);
    return 0;
}

static int close_site(void **state)
{
    site *s = *state;
    braid_scheduler_free(s->fork.scheduler);
    braid_arena_fini(&s->arena);
    return 0;
}

// The decision on two branches of one cost. Nothing is posted, so nothing is learnt.
static braid_fork_reason decide(braid_fork *fork, float cost_ns, bool backlog)
{
    const braid_branch branches[] = {{cost_ns, 1}, {cost_ns, 1}};
    if (braid_fork_begin(fork, branches, 2, backlog))
        braid_fork_end(fork);
    return fork->reason;
}

// One worker says when its thread ends, and the other goes on forking after that.
typedef struct {
    braid_task leaver, stayer;
    pthread_key_t key;
    sem_t has_left;
    site site;
} parting;

static void say_goodbye(void *has_left)
{
    sem_post(has_left);
}

static void prepare_to_leave(braid_task *task)
{
    parting *self = BRAID_OWNER(task, parting, leaver);
    pthread_setspecific(self->key, &self->has_left);
}

static void fork_when_alone(braid_task *task)
{
    parting *self = BRAID_OWNER(task, parting, stayer);
    sem_wait(&self->has_left);
    for (unsigned turn = 0; turn < 1200; turn++) {
        decide(&self->site.fork, 1, false);
        braid_back_off(turn);
    }
}

static void test_a_last_task_may_fork_when_other_workers_have_ended(void **state BRAID_UNUSED)
{
    braid_scheduler *scheduler =
        start_scheduler((braid_scheduler_options){.cores = 2, .fill_every_seat = true, .spin = true});
    parting p = {.leaver.run = prepare_to_leave, .stayer.run = fork_when_alone};
    site_init(&p.site, scheduler, BRAID_PARALLEL_ALWAYS);
    assert_true(pthread_key_create(&p.key, say_goodbye) == 0 && sem_init(&p.has_left, 0, 0) == 0);
    braid_task_post(scheduler, 0, &p.leaver);
    braid_task_post(scheduler, 1, &p.stayer);
    braid_scheduler_free(scheduler);
    assert_int_equal(p.site.fork.forks + p.site.fork.without_core, 1200);
    pthread_key_delete(p.key);
    sem_destroy(&p.has_left);
    braid_arena_fini(&p.site.arena);
}

static void test_auto_follows_the_cost_of_branches_but_not_one_stall(void **state)
{
    braid_fork *fork = &((site *)*state)->fork;
    float cost_ns = 0;
    braid_estimate_add(&cost_ns, 100);
    braid_estimate_add(&cost_ns, 5e6F);
    assert_int_equal(decide(fork, cost_ns, false), BRAID_FORK_CHEAP);
    for (size_t i = 0; i < 10; i++)
        braid_estimate_add(&cost_ns, 2000);
    assert_int_equal(decide(fork, cost_ns, false), BRAID_FORK_PAYS);
    assert_int_equal(decide(fork, cost_ns, true), BRAID_FORK_BACKLOG);
    braid_estimate_add(&cost_ns, 100);
    assert_int_equal(decide(fork, cost_ns, false), BRAID_FORK_CHEAP);
    assert_int_equal(fork->forks, 1);
}

static void test_auto_follows_the_handoff_but_not_one_stall(void **state)
{
    braid_fork *fork = &((site *)*state)->fork;
    braid_fork_learn_handoff(fork, 5e6F);
    assert_int_equal(decide(fork, 2000, false), BRAID_FORK_PAYS);
    for (size_t i = 0; i < 30; i++)
        braid_fork_learn_handoff(fork, 4000);
    assert_int_equal(decide(fork, 2000, false), BRAID_FORK_CHEAP);
    for (size_t i = 0; i < 30; i++)
        braid_fork_learn_handoff(fork, 200);
    assert_int_equal(decide(fork, 2000, false), BRAID_FORK_PAYS);
}

static void test_a_site_that_has_stopped_forking_tries_again_but_seldom(void **state)
{
    enum { ROWS = 10000 };
    braid_fork *fork = &((site *)*state)->fork;
    for (size_t backlog = 2; backlog-- > 0;) {
        for (size_t i = 0; i < ROWS; i++) {
            braid_fork_next_row(fork);
            decide(fork, 300, backlog);
        }
        assert_in_range(fork->forks, !backlog, backlog ? 0 : ROWS / 20);
    }
}

static void test_a_worker_that_runs_a_task_is_not_asked(void **state)
{
    braid_fork *fork = &((site *)*state)->fork;
    blocker busy;
    blocker_start(&busy, fork->scheduler, 1);
    assert_int_equal(decide(fork, 1e6F, false), BRAID_FORK_NO_CORE);
    blocker_stop(&busy);
}

static size_t run_share(const void *plan, const braid_errand *errand)
{
    const uint64_t *request = errand->request;
    uint64_t *reply = errand->reply;
    for (size_t i = 0; i < request[0]; i++)
        reply[i] = request[1 + i] * *(const uint64_t *)plan;
    return request[0] * sizeof *reply;
}

// Some shares are not posted, and some that are posted are not awaited.
static void fork_a_row(site *s, const uint64_t *factor, uint64_t *seed)
{
    static const braid_branch branches[] = {{1e4F, 1}, {1e4F, 1}, {1e4F, 1}};
    braid_fork *fork = &s->fork;
    braid_fork_next_row(fork);
    if (!braid_fork_begin(fork, branches, BRAID_COUNT(branches), false))
        return;
    const uint64_t words = 1 + random_below(seed, 100), base = random_next(seed);
    for (size_t i = 1; i < fork->share_count && random_below(seed, 10); i++) {
        uint64_t *request = braid_share_request(&fork->shares[i]);
        request[0] = words;
        for (size_t k = 0; k < words; k++)
            request[1 + k] = base + i + k;
        braid_fork_post(fork, &fork->shares[i], run_share, factor, (1 + words) * sizeof *request);
    }
    for (size_t i = 1; i < fork->share_count && random_below(seed, 5); i++) {
        const uint64_t *reply = braid_fork_await(fork, &fork->shares[i]);
        for (size_t k = 0; reply && k < words; k++)
            s->faults += reply[k] != (base + i + k) * *factor;
    }
    braid_fork_end(fork);
}

static void *hold_rows(void *argument)
{
    site *s = argument;
    for (uint64_t plans = 0, seed = 1; plans < 20; plans++) {
        uint64_t *factor = must(BRAID_NEW(&s->memory, uint64_t, 1));
        *factor = (uintptr_t)s + plans;
        for (size_t row = 0; row < 300; row++)
            fork_a_row(s, factor, &seed);
        braid_fork_settle(&s->fork);
        braid_free(factor);
    }
    return NULL;
}

static void test_holders_that_share_workers_get_only_their_own_replies(void **state BRAID_UNUSED)
{
    for (size_t cores = 2; cores <= 8; cores *= 2) {
        braid_scheduler *scheduler = start_scheduler((braid_scheduler_options){.cores = cores});
        site sites[3];
        uint64_t forks = 0;
        for (size_t i = 0; i < BRAID_COUNT(sites); i++)
            site_init(&sites[i], scheduler, BRAID_PARALLEL_ALWAYS);
        run_threads(hold_rows, sites, sizeof *sites, BRAID_COUNT(sites));
        for (size_t i = 0; i < BRAID_COUNT(sites); i++) {
            assert_int_equal(sites[i].faults, 0);
            forks += sites[i].fork.forks;
            braid_arena_fini(&sites[i].arena);
        }
        assert_true(forks > 0);
        braid_scheduler_free(scheduler);
    }
}

int main(void)
{
    alarm(HANG_SECONDS);
#define AT_SITE(name) cmocka_unit_test_setup_teardown(name, open_site, close_site)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_shares_cover_the_branches_and_none_is_much_too_long),
        cmocka_unit_test(test_a_fork_saves_the_shorter_branch_if_rows_reach_it),
        cmocka_unit_test(test_a_saving_must_beat_the_handoff_and_under_backlog_dwarf_it),
        cmocka_unit_test(test_a_last_task_may_fork_when_other_workers_have_ended),
        AT_SITE(test_auto_follows_the_cost_of_branches_but_not_one_stall),
        AT_SITE(test_auto_follows_the_handoff_but_not_one_stall),
        AT_SITE(test_a_site_that_has_stopped_forking_tries_again_but_seldom),
        AT_SITE(test_a_worker_that_runs_a_task_is_not_asked),
        cmocka_unit_test(test_holders_that_share_workers_get_only_their_own_replies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
