// Random joins against a brute-force model, under every setting. Runs under ThreadSanitizer.
// For a longer search, give the first seed and the number of seeds as arguments.
#include "cores.h"
#include "join_trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t first_seed = 0, seed_count = 39;
static braid_scheduler *schedulers[3];
static braid_type types[2 * BRAID_MAX_JOIN_INPUTS];
static char under_way[64];

// Setting 0 is MJoin on one core.
enum { SETTINGS = 27 };

static braid_status make_join(rig *r, braid_join_spec spec, size_t setting, braid_operator **out)
{
    static const braid_join_strategy strategies[] = {BRAID_JOIN_MJOIN, BRAID_JOIN_TREES, BRAID_JOIN_AUTO};
    r->site.scheduler = schedulers[setting % 3];
    r->site.parallel = (braid_parallel)(setting / 3 % 3);
    spec.strategy = strategies[setting / 9];
    return braid_join_new(&r->site, &spec, out);
}

// Each hand-over is to a join with a random setting.
static braid_status play(rig *r, const join_trial *trial, braid_join_spec spec, size_t setting, size_t hand_overs)
{
    size_t played = 0;
    BRAID_TRY(make_join(r, spec, setting, &r->op));
    for (; hand_overs; hand_overs--) {
        const size_t count = random_below(&r->seed, 2 * (trial->events.count - played) / (hand_overs + 1) + 1);
        braid_operator *successor;
        BRAID_TRY(rig_play(r, trial->events.items + played, count));
        BRAID_TRY(make_join(r, spec, random_below(&r->seed, SETTINGS), &successor));
        BRAID_TRY(rig_hand_over(r, successor, random_below(&r->seed, 2)));
        played += count;
    }
    BRAID_TRY(rig_play(r, trial->events.items + played, trial->events.count - played));
    return rig_end(r);
}

static void run(rig *r, const join_trial *trial, braid_join_spec spec, size_t setting, size_t hand_overs)
{
    (void)snprintf(under_way, sizeof under_way, "seed %" PRIu64 ", setting %zu", trial->seed, setting);
    rig_init(r, NULL, trial->count, trial->seed * SETTINGS + setting + hand_overs);
    assert_int_equal(play(r, trial, spec, setting, hand_overs), BRAID_OK);
    assert_int_equal(r->passed_us, BRAID_END_OF_TIME);
}

static void try_every_setting(const join_trial *trial)
{
    size_t impure_calls = 0;
    const braid_join_spec spec = join_trial_spec(trial, trial->arena, &impure_calls);
    rig first, other;
    run(&first, trial, spec, 0, 0);
    join_model_check(trial, &first);
    for (size_t i = 1; i < SETTINGS + 4; i++) {
        assert_int_equal(impure_calls, i * trial->impure_calls);
        run(&other, trial, spec, i % SETTINGS, i < SETTINGS ? 0 : 5);
        assert_same_records(&other, &first, types);
        rig_fini(&other);
    }
    rig_fini(&first);
}

static void test_every_setting_gives_the_models_rows_in_one_order(void **state BRAID_UNUSED)
{
    size_t fruitful = 0, rejecting = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        braid_memory memory = {0};
        braid_arena arena = {.memory = &memory};
        join_trial trial;
        join_trial_invent(&trial, &arena, seed);
        join_model_run(&trial);
        try_every_setting(&trial);
        fruitful += trial.results.count > 0;
        rejecting += trial.rejects.count > 0;
        braid_arena_fini(&arena);
    }
    *under_way = '\0';
    assert_true(fruitful >= seed_count / 2 && rejecting >= seed_count / 4);
}

// Only the tests change, so the fingerprint stays. The first is on one input, and the second gives two inputs a lane.
static braid_join_spec vary_tests(join_trial trial, uint64_t *seed)
{
    static size_t impure_calls;
    const size_t a = random_below(seed, trial.count), b = (a + 1) % trial.count;
    trial.conjuncts.capacity = trial.conjuncts.count; // So that it grows into a copy.
    trial.conjuncts.items =
        must(braid_arena_copy(trial.arena, trial.conjuncts.items, trial.conjuncts.count * sizeof(join_conjunct)));
    if (random_below(seed, 4))
        join_trial_require(&trial, (join_conjunct){random_below(seed, 2) ? JOIN_OWN : JOIN_OWN_RATIO, a, a, a,
                                                   (int64_t)random_below(seed, 12)});
    if (random_below(seed, 2))
        join_trial_require(&trial, (join_conjunct){JOIN_X_BELOW, a, b, b, 0});
    // A spec points into its trial, and a straggler may read it after the next has been made.
    return join_trial_spec(must(braid_arena_copy(trial.arena, &trial, sizeof trial)), trial.arena, &impure_calls);
}

static void play_with_changing_tests(rig *r, const join_trial *trial, bool adopts)
{
    enum { PLANS = 8 };
    uint64_t seed = trial->seed;
    rig_init(r, NULL, trial->count, seed);
    for (size_t i = 0; i < PLANS; i++) {
        const size_t first = trial->events.count * i / PLANS, end = trial->events.count * (i + 1) / PLANS;
        const braid_join_spec spec = vary_tests(*trial, &seed);
        braid_operator *next;
        assert_int_equal(make_join(r, spec, random_below(&seed, SETTINGS), i ? &next : &r->op), BRAID_OK);
        if (i) {
            assert_int_equal(next->fingerprint, r->op->fingerprint);
            assert_int_equal(rig_hand_over(r, next, adopts), BRAID_OK);
        }
        assert_int_equal(rig_play(r, trial->events.items + first, end - first), BRAID_OK);
    }
    assert_int_equal(rig_end(r), BRAID_OK);
}

static void test_adopted_rows_meet_new_tests_just_as_restored_ones_do(void **state BRAID_UNUSED)
{
    size_t fruitful = 0;
    for (uint64_t seed = first_seed; seed < first_seed + 2 * seed_count; seed++) {
        braid_memory memory = {0};
        braid_arena arena = {.memory = &memory};
        join_trial trial;
        rig adopted, restored;
        join_trial_invent(&trial, &arena, seed);
        join_model_run(&trial);
        play_with_changing_tests(&adopted, &trial, true);
        play_with_changing_tests(&restored, &trial, false);
        assert_same_records(&adopted, &restored, types);
        fruitful += adopted.rows.count > 0;
        rig_fini(&adopted);
        rig_fini(&restored);
        braid_arena_fini(&arena);
    }
    assert_true(fruitful >= seed_count);
}

typedef struct {
    join_trial trial;
    braid_join_spec spec;
    size_t setting;
} starved_join;

static braid_status try_starved(braid_memory *memory, void *user)
{
    const starved_join *join = user;
    rig r;
    rig_init(&r, memory, join->trial.count, 1);
    const braid_status status = play(&r, &join->trial, join->spec, join->setting, 2);
    if (status == BRAID_OK)
        join_model_check(&join->trial, &r);
    rig_fini(&r);
    return status;
}

static void test_a_join_without_memory_fails_or_is_right(void **state BRAID_UNUSED)
{
    for (uint64_t seed = 0; seed < 5; seed++) {
        braid_memory memory = {0};
        braid_arena arena = {.memory = &memory};
        size_t impure_calls = 0;
        starved_join join = {.setting = seed % 2 ? 13 : 4}; // Trees or MJoin, always forked, on two cores.
        join_trial_invent(&join.trial, &arena, seed);
        join.trial.events.count = BRAID_MIN(join.trial.events.count, 40);
        join_model_run(&join.trial);
        join.spec = join_trial_spec(&join.trial, &arena, &impure_calls);
        fail_each_allocation(try_starved, &join);
        braid_arena_fini(&arena);
    }
}

static int start(void **state BRAID_UNUSED)
{
    for (size_t i = 0; i < BRAID_COUNT(types); i++)
        types[i] = i % 2 ? BRAID_TYPE_TEXT : BRAID_TYPE_BIGINT;
    for (size_t i = 0; i < BRAID_COUNT(schedulers); i++)
        schedulers[i] = cores_new(i * i + 1, false);
    return 0;
}

static int stop(void **state BRAID_UNUSED)
{
    if (*under_way)
        print_error("stopped at %s\n", under_way);
    for (size_t i = 0; i < BRAID_COUNT(schedulers); i++)
        braid_scheduler_free(schedulers[i]);
    return 0;
}

int main(int count, char **arguments)
{
    if (count == 3) {
        first_seed = strtoull(arguments[1], NULL, 10);
        seed_count = strtoull(arguments[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_setting_gives_the_models_rows_in_one_order),
        cmocka_unit_test(test_adopted_rows_meet_new_tests_just_as_restored_ones_do),
        cmocka_unit_test(test_a_join_without_memory_fails_or_is_right),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
