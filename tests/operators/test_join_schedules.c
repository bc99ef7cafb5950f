// Each way in which a forked probe can end, forced by holding the worker. Runs under ThreadSanitizer.
#include "cores.h"
#include "join_trial.h"

#include <unistd.h>

enum { INPUTS = 3, KEPT_ROWS = 20, FILLED = 2 * KEPT_ROWS };

typedef struct {
    gate g;
    _Atomic size_t strange_names;
    rig forked, alone;
    join_trial trial;
    braid_join_spec spec;
    size_t played;
} fixture;

static const braid_type types[2 * INPUTS] = {BRAID_TYPE_BIGINT, BRAID_TYPE_TEXT,   BRAID_TYPE_BIGINT,
                                             BRAID_TYPE_TEXT,   BRAID_TYPE_BIGINT, BRAID_TYPE_TEXT};

// Whether two names end alike. It reads both after the gate, so a straggler would notice if their rows were reused.
static braid_status rhyme(const braid_value *names, braid_value *result, void *user, braid_error *error BRAID_UNUSED)
{
    fixture *f = user;
    gate_pass(&f->g);
    for (size_t i = 0; i < 2; i++)
        for (size_t at = 0; at < names[i].length; at++)
            f->strange_names += names[i].bytes[at] < '0' || names[i].bytes[at] > '9';
    *result = braid_integer(names[0].bytes[names[0].length - 1] == names[1].bytes[names[1].length - 1]);
    return BRAID_OK;
}

static void build_spec(fixture *f, braid_arena *arena)
{
    braid_registry registry = {.arena.memory = arena->memory};
    const braid_builder builder = {.arena = arena, .registry = &registry, .error = &f->alone.turn.error};
    const braid_function function = {.name = "rhyme",
                                     .argument_count = 2,
                                     .call = rhyme,
                                     .user = f,
                                     .result_type = BRAID_TYPE_BOOLEAN,
                                     .pure = true};
    cores_register(&registry, function, BRAID_TYPE_TEXT);
    const braid_expr *conjuncts[INPUTS - 1];
    for (size_t i = 1; i < INPUTS; i++)
        conjuncts[i - 1] = braid_build_binary(&builder, "rhyme", braid_expr_field(arena, BRAID_TYPE_TEXT, 0, JOIN_NAME),
                                              braid_expr_field(arena, BRAID_TYPE_TEXT, i, JOIN_NAME));
    f->spec = join_trial_spec(&f->trial, arena, NULL);
    f->spec.condition = must(braid_build_and(&builder, conjuncts, INPUTS - 1));
    f->spec.strategy = BRAID_JOIN_MJOIN;
    braid_registry_fini(&registry);
}

// Each key is a partition, and they come at random, so rows also leave from the middle of a bucket.
static void build_trial(fixture *f, braid_arena *arena)
{
    const braid_expr *key = braid_expr_column(arena, BRAID_TYPE_BIGINT, JOIN_K);
    uint64_t seed = 1;
    join_trial_init(&f->trial, arena, INPUTS);
    for (size_t i = 0; i < INPUTS; i++) {
        braid_join_input *input = &f->trial.inputs[i];
        input->keep = BRAID_KEEP_ROWS;
        input->rows = i ? KEPT_ROWS / 4 : 1;
        input->partition = must(braid_arena_copy(arena, &key, sizeof key));
        input->partition_count = i > 0;
    }
    for (size_t i = 0; i < 400; i++) {
        const size_t input = i < FILLED ? 1 + i % 2 : i == FILLED ? 0 : random_below(&seed, INPUTS);
        join_trial_add_row(&f->trial, input, 0, 1 + (int64_t)(i < FILLED ? i / 2 % 4 : random_below(&seed, 4)), 0);
    }
}

static void play_until(fixture *f, size_t end)
{
    assert_int_equal(rig_play(&f->forked, f->trial.events.items + f->played, end - f->played), BRAID_OK);
    f->played = end;
}

// The next row is the first of s0, whose probe of s2 goes to the worker.
static int fill_windows(void **state)
{
    static fixture f;
    *state = memset(&f, 0, sizeof f);
    gate_init(&f.g);
    rig_init(&f.alone, NULL, INPUTS, 1);
    rig_init(&f.forked, NULL, INPUTS, 2);
    build_trial(&f, f.alone.arena);
    build_spec(&f, f.alone.arena);
    f.forked.site.scheduler = f.g.scheduler;
    f.forked.site.parallel = BRAID_PARALLEL_ALWAYS;
    assert_int_equal(braid_join_new(&f.alone.site, &f.spec, &f.alone.op), BRAID_OK);
    assert_int_equal(braid_join_new(&f.forked.site, &f.spec, &f.forked.op), BRAID_OK);
    assert_int_equal(rig_play(&f.alone, f.trial.events.items, f.trial.events.count), BRAID_OK);
    play_until(&f, FILLED);
    return 0;
}

static int compare_with_one_core(void **state)
{
    fixture *f = *state;
    gate_open(&f->g); // Whatever became of the test, the worker is held no longer,
    gate_open(&f->g); // whether it is stalled or has yet to come to the gate.
    play_until(f, f->trial.events.count);
    assert_true(f->alone.rows.count > 1000);
    assert_same_records(&f->forked, &f->alone, types);
    rig_fini(&f->forked);
    rig_fini(&f->alone);
    gate_fini(&f->g);
    assert_int_equal(f->strange_names, 0);
    return 0;
}

static void test_a_probe_runs_on_the_worker(void **state)
{
    fixture *f = *state;
    f->g.plan = GATE_LET_IT_FINISH;
    play_until(f, FILLED + 1);
    assert_int_equal(f->g.worker_calls, KEPT_ROWS);
    assert_contains(cores_describe(&f->forked), "1 forks, 0 taken back, 0 recomputed, 1 branches on core");
}

static void test_a_probe_that_nobody_starts_is_taken_back(void **state)
{
    fixture *f = *state;
    gate_stall_worker(&f->g);
    play_until(f, FILLED + 1);
    assert_contains(cores_describe(&f->forked), "1 forks, 1 taken back, 0 recomputed");
    gate_open(&f->g);
    gate_drain(&f->g);
    assert_int_equal(f->g.worker_calls, 0);
}

// By the end every row and bucket that the worker is scanning has been replaced.
static void outrun_the_worker(fixture *f, size_t end)
{
    f->g.plan = GATE_LEAVE_IT_HELD;
    play_until(f, end);
    assert_int_equal(f->g.worker_calls, 1);
    assert_contains(cores_describe(&f->forked), "1 forks, 0 taken back, 1 recomputed");
    gate_open(&f->g);
}

static void test_a_straggler_scans_on_while_its_rows_are_evicted(void **state)
{
    fixture *f = *state;
    outrun_the_worker(f, 300);
    gate_drain(&f->g);
    assert_int_equal(f->g.worker_calls, KEPT_ROWS);
}

static void test_finishing_waits_for_a_straggler(void **state)
{
    fixture *f = *state;
    outrun_the_worker(f, f->trial.events.count);
    braid_operator_fini(f->forked.op);
    f->forked.op = NULL;
    assert_int_equal(f->g.worker_calls, KEPT_ROWS);
}

static void test_adopting_waits_for_a_straggler(void **state)
{
    fixture *f = *state;
    braid_operator *successor;
    assert_int_equal(braid_join_new(&f->forked.site, &f->spec, &successor), BRAID_OK);
    outrun_the_worker(f, 300);
    assert_int_equal(rig_hand_over(&f->forked, successor, true), BRAID_OK);
    assert_int_equal(f->g.worker_calls, KEPT_ROWS);
}

// The holder does a rival's work once the ring of events is full, so a worker that never comes holds nothing up.
static void test_trees_go_on_without_their_worker(void **state)
{
    fixture *f = *state;
    braid_operator *successor;
    f->spec.strategy = BRAID_JOIN_TREES;
    assert_int_equal(braid_join_new(&f->forked.site, &f->spec, &successor), BRAID_OK);
    assert_int_equal(rig_hand_over(&f->forked, successor, true), BRAID_OK);
    gate_stall_worker(&f->g);
    play_until(f, f->trial.events.count);
    assert_contains(cores_describe(&f->forked), "tree 1: s0, s1, s2; first for 360 rows");
}

int main(void)
{
    alarm(CORES_HANG_SECONDS);
#define TEST(name) cmocka_unit_test_setup_teardown(name, fill_windows, compare_with_one_core)
    const struct CMUnitTest tests[] = {
        TEST(test_a_probe_runs_on_the_worker),
        TEST(test_a_probe_that_nobody_starts_is_taken_back),
        TEST(test_a_straggler_scans_on_while_its_rows_are_evicted),
        TEST(test_finishing_waits_for_a_straggler),
        TEST(test_adopting_waits_for_a_straggler),
        TEST(test_trees_go_on_without_their_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
