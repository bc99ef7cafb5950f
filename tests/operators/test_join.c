// What a join does besides finding its rows: letting go, adapting and choosing. Runs under ThreadSanitizer.
#include "cores.h"
#include "join_trial.h"

#include <unistd.h>

typedef struct {
    rig r;
    join_trial trial;
    braid_join_spec spec;
    braid_registry registry;
    braid_builder builder;
    size_t impure_calls;
} fixture;

static void begin(fixture *f, size_t count, size_t cores)
{
    *f = (fixture){0};
    rig_init(&f->r, NULL, count, 1);
    join_trial_init(&f->trial, f->r.arena, count);
    f->r.site.scheduler = cores_new(cores, false);
    f->registry.arena.memory = &f->r.own_memory;
    f->builder = (braid_builder){.arena = f->r.arena, .registry = &f->registry, .error = &f->r.turn.error};
}

static void end(fixture *f)
{
    braid_registry_fini(&f->registry);
    rig_fini(&f->r);
    braid_scheduler_free(f->r.site.scheduler);
}

static void require(fixture *f, join_form form, size_t a, size_t b, int64_t n)
{
    join_trial_require(&f->trial, (join_conjunct){form, a, b, 0, n});
}

static void keep_rows(fixture *f, size_t rows)
{
    for (size_t i = 0; i < f->trial.count; i++) {
        f->trial.inputs[i].keep = BRAID_KEEP_ROWS;
        f->trial.inputs[i].rows = rows;
    }
}

static const braid_expr *v_of(const fixture *f, size_t input)
{
    return braid_build_field(&f->builder, BRAID_TYPE_BIGINT, input, JOIN_V);
}

// The trial's join, with `function` of each of the first `count` pairs of inputs added to its condition.
static void make_with(fixture *f, braid_join_strategy strategy, const char *function, const size_t (*pairs)[2],
                      size_t count)
{
    f->spec = join_trial_spec(&f->trial, f->r.arena, &f->impure_calls);
    f->spec.strategy = strategy;
    for (size_t i = 0; i < count; i++) {
        const braid_expr *test = braid_build_binary(&f->builder, function, v_of(f, pairs[i][0]), v_of(f, pairs[i][1]));
        const braid_expr *both[] = {test, f->spec.condition};
        f->spec.condition = must(braid_build_and(&f->builder, both, both[1] ? 2 : 1));
    }
    assert_int_equal(braid_join_new(&f->r.site, &f->spec, &f->r.op), BRAID_OK);
}

static void make(fixture *f, braid_join_strategy strategy)
{
    make_with(f, strategy, NULL, NULL, 0);
}

// A row whose watermark is its own time.
static void push(fixture *f, size_t input, int64_t time_us, int64_t key)
{
    join_trial_add_row(&f->trial, input, time_us, key, time_us);
    assert_int_equal(rig_play(&f->r, &f->trial.events.items[f->trial.events.count - 1], 1), BRAID_OK);
}

static void push_many(fixture *f, size_t input, int64_t key, size_t count)
{
    while (count--)
        push(f, input, 0, key);
}

// Keys never come again, and times are a little out of order.
static void push_rounds(fixture *f, int64_t first, int64_t end)
{
    for (int64_t round = first; round < end; round++)
        for (size_t input = 0; input < f->trial.count; input++)
            join_trial_add_row(&f->trial, input, round - round % 3 * 2, round, round - 4);
    const size_t count = (size_t)(end - first) * f->trial.count;
    assert_int_equal(rig_play(&f->r, f->trial.events.items + f->trial.events.count - count, count), BRAID_OK);
}

static void test_memory_is_flat_on_an_endless_stream(void **state BRAID_UNUSED)
{
    enum { ROUNDS = 3000, SLACK_BYTES = 128 * 1024 }; // A leak of the smallest piece a row would be more.
    for (size_t i = 0; i < 6; i++) {
        fixture f;
        begin(&f, 3, 1 + i % 2);
        for (size_t input = 0; input < 3; input++) {
            f.trial.inputs[input].keep = (braid_keep)(i / 2);
            f.trial.inputs[input].rows = 10;
            f.trial.inputs[input].range_us = 10;
            require(&f, input ? JOIN_SAME_NAME : JOIN_SAME_K, input, (input + 1) % 3, 0);
            if (i / 2 == BRAID_KEEP_ALL)
                require(&f, JOIN_UNTIL, input, (input + 1) % 3, 10);
        }
        make(&f, i % 2 ? BRAID_JOIN_TREES : BRAID_JOIN_MJOIN);
        push_rounds(&f, 0, ROUNDS / 10);
        const size_t early_bytes = f.r.operator_memory.used_bytes;
        push_rounds(&f, ROUNDS / 10, ROUNDS);
        assert_int_equal(f.r.rows.count, ROUNDS);
        assert_in_range(f.r.operator_memory.used_bytes, 1, early_bytes + SLACK_BYTES);
        end(&f);
    }
}

static void test_an_unmatched_row_waits_until_the_other_watermark_rules_a_match_out(void **state BRAID_UNUSED)
{
    fixture f;
    begin(&f, 2, 1);
    f.trial.inputs[0].preserved = true;
    require(&f, JOIN_SAME_K, 0, 1, 0);
    require(&f, JOIN_UNTIL, 0, 1, 10);
    make(&f, BRAID_JOIN_AUTO);
    push(&f, 0, 100, 7);
    assert_int_equal(rig_advance(&f.r, 0, 500), BRAID_OK);
    assert_int_equal(rig_advance(&f.r, 1, 110), BRAID_OK);
    assert_int_equal(f.r.rows.count, 0);
    assert_int_equal(f.r.passed_us, 100);
    assert_int_equal(rig_advance(&f.r, 1, 111), BRAID_OK);
    assert_int_equal(f.r.rows.count, 1);
    assert_int_equal(f.r.rows.items[0].stamp.time_us, 100);
    assert_int_equal(f.r.passed_us, 111);
    end(&f);
}

// s0.k = s1.k AND 10 / s0.v = s1.v, where v is k.
static void test_a_division_behind_a_key_fails_only_for_rows_that_meet(void **state BRAID_UNUSED)
{
    fixture f;
    begin(&f, 2, 1);
    require(&f, JOIN_SAME_K, 0, 1, 0);
    f.spec = join_trial_spec(&f.trial, f.r.arena, NULL);
    const braid_expr *ten = braid_build_constant(&f.builder, BRAID_TYPE_BIGINT, braid_integer(10));
    const braid_expr *ratio = braid_build_binary(&f.builder, "/", ten, v_of(&f, 0));
    const braid_expr *both[] = {f.spec.condition, braid_build_binary(&f.builder, "=", ratio, v_of(&f, 1))};
    f.spec.condition = must(braid_build_and(&f.builder, both, 2));
    assert_int_equal(braid_join_new(&f.r.site, &f.spec, &f.r.op), BRAID_OK);
    push(&f, 0, 0, 0);
    push_many(&f, 1, 3, 2);
    push(&f, 0, 0, 3);
    assert_int_equal(f.r.rows.count, 2);
    assert_int_equal(f.r.rejects.count, 0);
    push(&f, 1, 0, 0);
    assert_int_equal(f.r.rejects.count, 1);
    end(&f);
}

static void test_damaged_state_is_refused(void **state BRAID_UNUSED)
{
    fixture f;
    begin(&f, 2, 1);
    make(&f, BRAID_JOIN_AUTO);
    push_rounds(&f, 0, 2);
    braid_buffer saved = {.memory = &f.r.own_memory};
    assert_int_equal(f.r.op->class->save(f.r.op, &saved), BRAID_OK);
    for (size_t length = 0; length <= saved.length; length++) {
        braid_operator *op;
        braid_snapshot in = {saved.bytes, saved.bytes + length, false};
        assert_int_equal(braid_join_new(&f.r.site, &f.spec, &op), BRAID_OK);
        assert_int_equal(op->class->restore(op, &in, &f.r.turn), length < saved.length ? BRAID_ERR_DATA : BRAID_OK);
        braid_operator_fini(op);
    }
    braid_buffer_fini(&saved);
    end(&f);
}

// Equality that takes at least `*cost_ns`, which the join cannot use as a key.
static braid_status alike(const braid_value *arguments, braid_value *result, void *cost_ns,
                          braid_error *error BRAID_UNUSED)
{
    for (const int64_t end_ns = braid_steady_clock_ns() + *(int64_t *)cost_ns; braid_steady_clock_ns() < end_ns;)
        continue;
    *result = braid_integer(arguments[0].integer == arguments[1].integer);
    return BRAID_OK;
}

static void register_alike(fixture *f, const int64_t *cost_ns)
{
    const braid_function function = {.name = "alike",
                                     .argument_count = 2,
                                     .call = alike,
                                     .user = (void *)cost_ns,
                                     .result_type = BRAID_TYPE_BOOLEAN,
                                     .pure = true};
    cores_register(&f->registry, function, BRAID_TYPE_BIGINT);
}

static const size_t star[][2] = {{0, 1}, {0, 2}}, chain[][2] = {{0, 1}, {1, 2}};

static void test_the_probe_that_ends_most_rows_moves_to_the_front(void **state BRAID_UNUSED)
{
    fixture f;
    begin(&f, 3, 1);
    keep_rows(&f, 1);
    register_alike(&f, &(int64_t){0});
    make_with(&f, BRAID_JOIN_MJOIN, "alike", star, 2);
    push(&f, 1, 0, 1);
    push(&f, 2, 0, 2);
    push_many(&f, 0, 1, 3000);
    assert_contains(cores_describe(&f.r), "s0: keeps 1 row, probes s2 (no key) | s1 (no key)");
    push_many(&f, 0, 2, 3000);
    assert_contains(cores_describe(&f.r), "s0: keeps 1 row, probes s1 (no key) | s2 (no key)");
    end(&f);
}

// The first tree keeps every pair of s0 and s1, while MJoin keeps only the rows.
static void outgrow(size_t cores, size_t rows, size_t limit_bytes)
{
    fixture f;
    begin(&f, 3, cores);
    f.r.operator_memory.limit_bytes = limit_bytes;
    require(&f, JOIN_SAME_K, 0, 1, 0);
    require(&f, JOIN_SAME_K, 1, 2, 0);
    make(&f, BRAID_JOIN_TREES);
    push_many(&f, 0, 1, rows);
    push(&f, 0, 0, 2);
    push(&f, 1, 0, 2);
    push(&f, 2, 0, 2);
    assert_contains(cores_describe(&f.r), "strategy: trees");
    push_many(&f, 1, 1, rows);
    assert_contains(cores_describe(&f.r), "strategy: MJoin, not trees: their intermediate results outgrew");
    push(&f, 2, 0, 2);
    assert_int_equal(f.r.rows.count, 2);
    end(&f);
}

static void test_trees_that_outgrow_their_room_give_way_to_mjoin(void **state BRAID_UNUSED)
{
    outgrow(1, 300, 2 << 20);
    outgrow(2, 1030, 0);
}

static void test_two_inputs_are_told_that_they_have_one_tree(void **state BRAID_UNUSED)
{
    fixture f;
    begin(&f, 2, 2);
    make(&f, BRAID_JOIN_TREES);
    assert_contains(cores_describe(&f.r), "strategy: MJoin, not trees: two inputs");
    end(&f);
}

// Whether 'auto' tries trees for rows whose probes are slow.
static bool tries_trees(size_t cores, braid_parallel parallel, bool is_chain, bool backlog)
{
    fixture f;
    begin(&f, 3, cores);
    f.r.site.parallel = parallel;
    f.r.turn.backlog = backlog;
    keep_rows(&f, 1);
    register_alike(&f, &(int64_t){10 * 1000});
    require(&f, JOIN_SAME_K, 0, 1, 0);
    if (!is_chain)
        require(&f, JOIN_SAME_K, 0, 2, 0);
    make_with(&f, BRAID_JOIN_AUTO, "alike", chain, is_chain ? 2 : 0);
    push(&f, 1, 0, 1);
    push(&f, 2, 0, 1);
    push_many(&f, 0, 1, 1100);
    assert_int_equal(f.r.rows.count, 1100);
    const char *text = cores_describe(&f.r);
    const bool tried = strstr(text, " trials") && !strstr(text, "after 0 trials");
    end(&f);
    return tried;
}

static void test_auto_tries_trees_only_where_they_can_win(void **state BRAID_UNUSED)
{
    assert_true(tries_trees(2, BRAID_PARALLEL_AUTO, true, false));
    assert_false(tries_trees(2, BRAID_PARALLEL_AUTO, false, false));
    assert_false(tries_trees(2, BRAID_PARALLEL_AUTO, true, true));
    assert_false(tries_trees(2, BRAID_PARALLEL_NEVER, true, false));
    assert_false(tries_trees(1, BRAID_PARALLEL_AUTO, true, false));
}

typedef struct {
    braid_task task;
    fixture *f;
    braid_status status;
} errand;

static void play_and_finish(braid_task *task)
{
    errand *self = BRAID_OWNER(task, errand, task);
    self->status = rig_play(&self->f->r, self->f->trial.events.items, self->f->trial.events.count);
    braid_operator_fini(self->f->r.op);
    self->f->r.op = NULL;
}

// The rival's task then waits behind the holder's own.
static void test_the_only_worker_can_hold_the_trees_and_stop_them(void **state BRAID_UNUSED)
{
    fixture f;
    begin(&f, 3, 2);
    make(&f, BRAID_JOIN_TREES);
    for (size_t input = 0; input < 3; input++)
        join_trial_add_row(&f.trial, input, 0, 1, 0);
    errand work = {.task.run = play_and_finish, .f = &f};
    braid_task_post(f.r.site.scheduler, 1, &work.task);
    braid_task_await(&work.task);
    assert_int_equal(work.status, BRAID_OK);
    assert_int_equal(f.r.rows.count, 1);
    end(&f);
}

int main(void)
{
    alarm(CORES_HANG_SECONDS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_memory_is_flat_on_an_endless_stream),
        cmocka_unit_test(test_an_unmatched_row_waits_until_the_other_watermark_rules_a_match_out),
        cmocka_unit_test(test_a_division_behind_a_key_fails_only_for_rows_that_meet),
        cmocka_unit_test(test_damaged_state_is_refused),
        cmocka_unit_test(test_the_probe_that_ends_most_rows_moves_to_the_front),
        cmocka_unit_test(test_trees_that_outgrow_their_room_give_way_to_mjoin),
        cmocka_unit_test(test_two_inputs_are_told_that_they_have_one_tree),
        cmocka_unit_test(test_auto_tries_trees_only_where_they_can_win),
        cmocka_unit_test(test_the_only_worker_can_hold_the_trees_and_stop_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
