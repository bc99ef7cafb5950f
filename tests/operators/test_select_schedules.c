// Each way in which a select's forked branch can end, forced by holding the worker. Runs under ThreadSanitizer.
#include "cores.h"

#include <unistd.h>

typedef struct {
    gate g;
    rig r;
    braid_registry registry;
    braid_builder builder;
    const braid_expr *a, *b; // gated(a) and gated(b).
    int64_t cost_ns;
} fixture;

// Its argument, after at least `cost_ns`. It fails for a negative one.
static braid_status gated(const braid_value *arguments, braid_value *result, void *user, braid_error *error)
{
    fixture *f = user;
    gate_pass(&f->g);
    for (const int64_t end_ns = braid_steady_clock_ns() + f->cost_ns; braid_steady_clock_ns() < end_ns;)
        continue;
    *result = arguments[0];
    return result->integer < 0 ? braid_fail(error, BRAID_ERR_DATA, "it is negative") : BRAID_OK;
}

static const braid_expr *gated_column(const fixture *f, size_t index)
{
    const braid_expr *column = braid_build_column(&f->builder, BRAID_TYPE_BIGINT, index);
    return must(braid_build_call(&f->builder, "gated", &column, 1));
}

static int begin(void **state)
{
    static fixture f;
    *state = memset(&f, 0, sizeof f);
    gate_init(&f.g);
    rig_init(&f.r, NULL, 1, 1);
    f.r.site.scheduler = f.g.scheduler;
    f.r.site.parallel = BRAID_PARALLEL_ALWAYS;
    f.registry.arena.memory = &f.r.own_memory;
    f.builder = (braid_builder){.arena = f.r.arena, .registry = &f.registry, .error = &f.r.turn.error};
    const braid_function function = {.name = "gated",
                                     .argument_count = 1,
                                     .call = gated,
                                     .user = &f,
                                     .result_type = BRAID_TYPE_BIGINT,
                                     .pure = true};
    cores_register(&f.registry, function, BRAID_TYPE_BIGINT);
    f.a = gated_column(&f, 0);
    f.b = gated_column(&f, 1);
    return 0;
}

static int end(void **state)
{
    fixture *f = *state;
    gate_open(&f->g);
    braid_registry_fini(&f->registry);
    rig_fini(&f->r);
    gate_fini(&f->g);
    return 0;
}

static const braid_expr *is_not_zero(const fixture *f, const braid_expr *expr)
{
    return braid_build_binary(&f->builder, "<>", expr,
                              braid_build_constant(&f->builder, BRAID_TYPE_BIGINT, braid_integer(0)));
}

// WHERE gated(a) <> 0 AND second <> 0.
static void make_filter(fixture *f, const braid_expr *second)
{
    const braid_expr *both[] = {is_not_zero(f, f->a), is_not_zero(f, second)};
    const braid_select_spec spec = {.input_width = 2, .condition = must(braid_build_and(&f->builder, both, 2))};
    assert_int_equal(braid_select_new(&f->r.site, &spec, &f->r.op), BRAID_OK);
}

static braid_operator *make_projection(fixture *f, const braid_expr *const *columns, size_t count)
{
    const braid_select_spec spec = {2, NULL, must(braid_arena_copy(f->r.arena, columns, count * sizeof *columns)),
                                    count};
    assert_int_equal(braid_select_new(&f->r.site, &spec, &f->r.op), BRAID_OK);
    return f->r.op;
}

static void push(fixture *f, gate_plan plan, int64_t a, int64_t b)
{
    const braid_value values[] = {braid_integer(a), braid_integer(b)};
    f->g.plan = plan;
    assert_int_equal(rig_feed(&f->r, 0, 2, &(rig_row){.values = values}, 1), BRAID_OK);
}

static void assert_outcome(const fixture *f, size_t rows, size_t rejects, size_t holder_calls, size_t worker_calls)
{
    assert_int_equal(f->r.rows.count, rows);
    assert_int_equal(f->r.rejects.count, rejects);
    assert_int_equal(f->g.holder_calls, holder_calls);
    assert_int_equal(f->g.worker_calls, worker_calls);
}

static void test_a_conjunct_runs_on_the_worker(void **state)
{
    fixture *f = *state;
    make_filter(f, f->b);
    push(f, GATE_LET_IT_FINISH, 1, 0);
    assert_outcome(f, 0, 0, 1, 1);
    assert_contains(cores_describe(&f->r), "1 forks, 0 taken back, 0 recomputed, 1 branches on core");
}

static void test_a_column_runs_on_the_worker(void **state)
{
    fixture *f = *state;
    make_projection(f, (const braid_expr *[]){f->a, f->b}, 2);
    push(f, GATE_LET_IT_FINISH, 3, 4);
    assert_outcome(f, 1, 0, 1, 1);
    assert_int_equal(f->r.rows.items[0].values[1].integer, 4);
}

static void test_a_call_inside_a_column_runs_on_the_worker(void **state)
{
    fixture *f = *state;
    make_projection(f, (const braid_expr *[]){braid_build_binary(&f->builder, "-", f->a, f->b)}, 1);
    push(f, GATE_LET_IT_FINISH, 3, 4);
    assert_outcome(f, 1, 0, 1, 1);
    assert_int_equal(f->r.rows.items[0].values[0].integer, -1);
}

static void test_a_later_query_runs_on_the_worker(void **state)
{
    fixture *f = *state;
    braid_operator *selects[2];
    selects[0] = make_projection(f, &f->a, 1);
    selects[1] = make_projection(f, &f->b, 1);
    braid_ahead *ahead = must(braid_ahead_new(f->r.arena, selects, 2));
    const braid_value values[] = {braid_integer(3), braid_integer(4)};
    const braid_batch row = {1, NULL, (braid_column[]){{values, 0}, {values + 1, 0}}, &(braid_stamp){0}};
    f->g.plan = GATE_LET_IT_FINISH;
    braid_ahead_begin(ahead, &row, &f->r.turn);
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(selects[i]->class->process(selects[i], 0, &row, &f->r.step), BRAID_OK);
    braid_ahead_end(ahead);
    assert_outcome(f, 2, 0, 1, 1);
    assert_int_equal(f->r.rows.items[1].values[0].integer, 4);
    braid_ahead_fini(ahead);
    braid_operator_fini(selects[0]);
}

static void test_a_guarded_division_that_ran_early_does_not_show(void **state)
{
    fixture *f = *state;
    make_filter(f, braid_build_binary(&f->builder, "/", f->b, braid_build_column(&f->builder, BRAID_TYPE_BIGINT, 0)));
    push(f, GATE_LET_IT_FINISH, 0, 5);
    assert_outcome(f, 0, 0, 1, 1);
}

static void test_a_function_that_failed_behind_a_false_conjunct_does_not_show(void **state)
{
    fixture *f = *state;
    make_filter(f, f->b);
    push(f, GATE_LET_IT_FINISH, 0, -1);
    assert_outcome(f, 0, 0, 1, 1);
}

static void test_a_failure_on_the_worker_is_reported_by_the_holder(void **state)
{
    fixture *f = *state;
    make_filter(f, f->b);
    push(f, GATE_LET_IT_FINISH, 1, -1);
    assert_outcome(f, 0, 1, 2, 1);
    assert_contains(f->r.rejects.items[0].detail, "it is negative");
}

static void test_a_false_conjunct_does_not_wait_for_those_after_it(void **state)
{
    fixture *f = *state;
    make_filter(f, f->b);
    push(f, GATE_LEAVE_IT_HELD, 0, 1);
    assert_outcome(f, 0, 0, 1, 1);
    assert_contains(cores_describe(&f->r), "1 forks, 0 taken back, 0 recomputed");
}

static void test_a_branch_that_nobody_starts_is_taken_back(void **state)
{
    fixture *f = *state;
    make_filter(f, f->b);
    gate_stall_worker(&f->g);
    push(f, GATE_UNSTEERED, 1, 1);
    gate_open(&f->g);
    gate_drain(&f->g);
    assert_outcome(f, 1, 0, 2, 0);
    assert_contains(cores_describe(&f->r), "1 forks, 1 taken back, 0 recomputed");
}

static void test_an_overdue_branch_is_recomputed_and_its_late_reply_ignored(void **state)
{
    fixture *f = *state;
    make_projection(f, (const braid_expr *[]){f->a, f->b}, 2);
    push(f, GATE_LEAVE_IT_HELD, 1, 10);
    push(f, GATE_UNSTEERED, 2, 20);
    assert_outcome(f, 2, 0, 4, 1);
    assert_contains(cores_describe(&f->r), "1 forks, 0 taken back, 1 recomputed");
    gate_open(&f->g);
    gate_drain(&f->g);
    push(f, GATE_UNSTEERED, 3, 30);
    assert_contains(cores_describe(&f->r), "2 forks");
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(f->r.rows.items[i].values[1].integer, 10 * (i + 1));
}

// The first batch shows that rows are slow, and the second is spread. Every seventh row fails.
static void spread_second_batch(fixture *f, gate_plan plan)
{
    enum { ROWS = 64 };
    braid_value values[2 * ROWS];
    rig_row rows[2 * ROWS];
    for (size_t i = 0; i < 2 * ROWS; i++) {
        values[i] = braid_integer(i % 7 ? (int64_t)i : -1);
        rows[i] = (rig_row){{.sequence = i}, &values[i]};
    }
    f->cost_ns = 20 * 1000;
    f->r.site.parallel = BRAID_PARALLEL_AUTO;
    make_projection(f, &f->a, 1);
    assert_int_equal(rig_feed(&f->r, 0, 1, rows, ROWS), BRAID_OK);
    f->g.plan = plan;
    assert_int_equal(rig_feed(&f->r, 0, 1, rows + ROWS, ROWS), BRAID_OK);
    for (size_t i = 0; i < f->r.rows.count; i++)
        assert_int_equal(f->r.rows.items[i].values[0].integer, i + i / 6 + 1);
    for (size_t i = 0; i < f->r.rejects.count; i++)
        assert_int_equal(f->r.rejects.items[i].stamp.sequence, 7 * i);
}

static void test_half_of_a_batch_runs_on_the_worker(void **state)
{
    fixture *f = *state;
    spread_second_batch(f, GATE_LET_IT_FINISH);
    assert_outcome(f, 109, 19, 96 + 5, 32); // The holder repeats the worker's five failures.
    assert_contains(cores_describe(&f->r), "1 spread, 32 rows on other cores");
}

static void test_an_overdue_half_of_a_batch_is_recomputed(void **state)
{
    fixture *f = *state;
    spread_second_batch(f, GATE_LEAVE_IT_HELD);
    assert_outcome(f, 109, 19, 128, 1);
    gate_open(&f->g);
    gate_drain(&f->g);
    assert_int_equal(f->g.worker_calls, 1); // It saw that it was called off.
}

int main(void)
{
    alarm(CORES_HANG_SECONDS);
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
    const struct CMUnitTest tests[] = {
        TEST(test_a_conjunct_runs_on_the_worker),
        TEST(test_a_column_runs_on_the_worker),
        TEST(test_a_call_inside_a_column_runs_on_the_worker),
        TEST(test_a_later_query_runs_on_the_worker),
        TEST(test_a_guarded_division_that_ran_early_does_not_show),
        TEST(test_a_function_that_failed_behind_a_false_conjunct_does_not_show),
        TEST(test_a_failure_on_the_worker_is_reported_by_the_holder),
        TEST(test_a_false_conjunct_does_not_wait_for_those_after_it),
        TEST(test_a_branch_that_nobody_starts_is_taken_back),
        TEST(test_an_overdue_branch_is_recomputed_and_its_late_reply_ignored),
        TEST(test_half_of_a_batch_runs_on_the_worker),
        TEST(test_an_overdue_half_of_a_batch_is_recomputed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
