#include "notation.h"

#include <stdlib.h>

enum { ROWS = 300 };

typedef struct {
    alignas(16) char bytes[160];
} block;

/// Rows of two arguments.
typedef struct {
    braid_value values[ROWS][2];
    braid_stamp stamps[ROWS];
    size_t count;
} sample;

static const braid_aggregate *aggregate_of(workshop *shop, const char *name, const char *first, const char *second,
                                           bool distinct)
{
    const braid_expr *arguments[] = {first ? tree(shop, first) : NULL, second ? tree(shop, second) : NULL};
    const braid_aggregate *made =
        braid_build_aggregate(&shop->builder, name, arguments, second ? 2 : first != NULL, distinct);
    assert_true(!made || made->state_size <= sizeof(block));
    return made;
}

static braid_status add_rows(const braid_aggregate *function, block *state, const sample *rows, size_t from, size_t to,
                             braid_pool *pool)
{
    for (size_t i = from; i < to; i++)
        BRAID_TRY(function->add(function, state, rows->values[i], &rows->stamps[i], pool));
    return BRAID_OK;
}

// The result over all rows, taken in slices of `slice` rows that are then merged.
static const char *result_of(workshop *shop, const braid_aggregate *function, const sample *rows, size_t slice)
{
    braid_pool pool = {.arena.memory = &shop->memory};
    block total = {0}, part = {0};
    for (size_t from = 0; from < rows->count; from += slice) {
        assert_int_equal(add_rows(function, &part, rows, from, BRAID_MIN(from + slice, rows->count), &pool), BRAID_OK);
        assert_int_equal(function->merge(function, &total, &part, &pool), BRAID_OK);
        function->clear(function, &part, &pool);
    }
    const char *result = spell(shop, function->type, function->result(function, &total, &shop->eval));
    braid_pool_fini(&pool);
    return result;
}

// `values` are constants with a semicolon after each.
static void check(workshop *shop, const char *name, const char *leaf, const char *values, const char *wanted)
{
    const bool distinct = name[0] == '#';
    const braid_aggregate *function = must(aggregate_of(shop, name + distinct, leaf, NULL, distinct));
    sample rows = {0};
    for (const char *end; (end = strchr(values, ';')); values = end + 1) {
        const char *text = must(braid_arena_string(&shop->arena, values, (size_t)(end - values)));
        const braid_expr *value =
            must(braid_build_cast(&shop->builder, tree(shop, text), function->arguments[0]->type));
        rows.values[rows.count++][0] = value->constant;
    }
    for (size_t slice = 1; slice <= rows.count + 1; slice++)
        assert_string_equal(result_of(shop, function, &rows, slice), wanted);
}

// A # before the name is DISTINCT.
static void test_results_do_not_depend_on_slices(void **state)
{
    check(*state, "sum", "i0", "null;", "null");
    check(*state, "count", "s0", "", "0");
    check(*state, "sum", "i0", "9223372036854775807; 9223372036854775807; -9223372036854775807;",
          "9223372036854775807");
    check(*state, "sum", "i0", "9223372036854775807; 1;",
          "fails: integer overflow in sum: about 9.223372036854776e+18 does not fit BIGINT");
    check(*state, "sum", "d0", "1; 1e100; 1; -1e100;", "2.0");
    check(*state, "sum", "d0", "1e308; 1e308;", "fails: overflow in sum");
    check(*state, "sum", "d0", "1; Infinity;", "Infinity");
    check(*state, "avg", "d0", "-Infinity; Infinity;", "NaN");
    check(*state, "avg", "i0", "1; null; 2;", "1.5");
    check(*state, "avg", "v0", "'1s'; '2s';", "1.5");
    check(*state, "max", "d0", "-1; NaN; Infinity;", "NaN");
    check(*state, "min", "d0", "NaN; -2; -1;", "-2.0");
    check(*state, "max", "i0", "-9223372036854775808;", "-9223372036854775808");
    check(*state, "min", "s0", "'b'; ''; 'a';", "\"\"");
    check(*state, "bool_and", "b0", "true; null; false;", "false");
    check(*state, "first", "s0", "null; 'a'; 'b';", "\"a\"");
    check(*state, "last", "s0", "'a'; 'b'; null;", "\"b\"");
    check(*state, "var_samp", "d0", "1;", "null");
    check(*state, "var_pop", "d0", "1; Infinity;", "NaN");
    check(*state, "stddev_pop", "d0", "0.1; 0.1; 0.1;", "0.0");
    check(*state, "median", "i0", "9; 1; 4; 2;", "3.0");
    check(*state, "#count", "d0", "0.0; -0.0; NaN; NaN; null; 1;", "3");
    check(*state, "#count", "s0", "'a'; ''; 'b'; 'a'; '';", "3");
    check(*state, "#sum", "i0", "1; 2; 1; 3; 4; 5; 2;", "15");
}

static void test_first_and_last_go_by_time_and_then_by_arrival(void **state)
{
    const int64_t times[] = {5, 1, 9, 1, 9, 4};
    sample rows = {.count = BRAID_COUNT(times)};
    for (size_t i = 0; i < rows.count; i++) {
        rows.values[i][0] = braid_integer((int64_t)i);
        rows.stamps[i] = (braid_stamp){.sequence = i, .time_us = times[i]};
    }
    for (size_t slice = 1; slice <= rows.count; slice++) {
        assert_string_equal(result_of(*state, must(aggregate_of(*state, "first", "i0", NULL, false)), &rows, slice),
                            "1");
        assert_string_equal(result_of(*state, must(aggregate_of(*state, "last", "i0", NULL, false)), &rows, slice),
                            "4");
    }
}

static void assert_close(const char *text, double wanted)
{
    if (!(fabs(strtod(text, NULL) - wanted) <= 1e-12 * fabs(wanted)))
        stop_test("%s is not %.17g", text, wanted);
}

// The noise is whole numbers, whose sums are exact.
static void test_moments_are_stable_under_a_large_offset(void **state)
{
    sample rows = {.count = ROWS};
    double x = 0, y = 0, xx = 0, yy = 0, xy = 0;
    uint64_t seed = 1;
    for (size_t i = 0; i < ROWS; i++) {
        const double a = (double)random_below(&seed, 100), b = a + (double)random_below(&seed, 100);
        rows.values[i][0] = braid_real(1e9 + a / 1024);
        rows.values[i][1] = braid_real(-1e9 + b / 1024);
        x += a, y += b, xx += a * a, yy += b * b, xy += a * b;
    }
    for (size_t slice = 1; slice <= ROWS; slice += 23) {
        assert_close(result_of(*state, must(aggregate_of(*state, "var_samp", "d0", NULL, false)), &rows, slice),
                     (ROWS * xx - x * x) / (ROWS * (ROWS - 1)) / 1024 / 1024);
        assert_close(result_of(*state, must(aggregate_of(*state, "corr", "d0", "d1", false)), &rows, slice),
                     (ROWS * xy - x * y) / sqrt((ROWS * xx - x * x) * (ROWS * yy - y * y)));
    }
}

static int by_value(const void *a, const void *b)
{
    return braid_real_compare(*(const double *)a, *(const double *)b);
}

static void test_percentiles_agree_with_sorting(void **state)
{
    const char *const fractions[] = {"0", "0.1", "0.5", "0.99", "1"};
    sample rows = {0};
    double sorted[ROWS];
    uint64_t seed = 2;
    while (rows.count < 120) {
        sorted[rows.count] = (double)random_below(&seed, 50) + 1;
        rows.values[rows.count][0] = braid_real(sorted[rows.count]);
        qsort(sorted, ++rows.count, sizeof *sorted, by_value);
        for (size_t i = 0; i < BRAID_COUNT(fractions); i++) {
            const double rank = strtod(fractions[i], NULL) * (double)(rows.count - 1);
            const double low = sorted[(size_t)rank], high = sorted[(size_t)ceil(rank)];
            const braid_aggregate *function = must(aggregate_of(*state, "percentile_cont", "d0", fractions[i], false));
            assert_close(result_of(*state, function, &rows, 17), low + (rank - floor(rank)) * (high - low));
        }
    }
    assert_null(aggregate_of(*state, "percentile_cont", "d0", "1.5", false));
    assert_null(aggregate_of(*state, "percentile_cont", "d0", "d1", false));
}

typedef struct {
    workshop *shop;
    const braid_aggregate *function;
    sample rows;
} trial;

// The first half is added row by row, saved and restored; the second half comes as a batch.
static braid_status resume_in_a_batch(const trial *run, block *state, braid_buffer *saved, braid_pool *pool)
{
    const braid_aggregate *function = run->function;
    BRAID_TRY(add_rows(function, state, &run->rows, 0, ROWS / 2, pool));
    function->save(function, state, saved);
    function->clear(function, state, pool);
    BRAID_TRY(braid_buffer_status(saved));
    braid_snapshot cut = {saved->bytes, saved->bytes + saved->length - 1, false},
                   whole = {cut.next, cut.end + 1, false};
    assert_int_not_equal(function->restore(function, state, &cut, pool), BRAID_OK);
    function->clear(function, state, pool);
    BRAID_TRY(function->restore(function, state, &whole, pool));
    char *groups[ROWS / 2];
    uint16_t selection[ROWS / 2];
    for (size_t i = 0; i < ROWS / 2; i++) {
        groups[i] = state->bytes;
        selection[i] = (uint16_t)(ROWS / 2 + i);
    }
    braid_column columns[2];
    braid_columns_view(columns, 2, run->rows.values[0], 2);
    return function->add_batch(function, groups, 0, &(braid_batch){ROWS / 2, selection, columns, run->rows.stamps},
                               pool);
}

static braid_status compare_with_plain_adding(braid_memory *memory, void *user)
{
    const trial *run = user;
    braid_pool pool = {.arena.memory = memory};
    braid_buffer saved = {.memory = memory};
    block resumed = {0};
    const braid_status status = resume_in_a_batch(run, &resumed, &saved, &pool);
    if (status == BRAID_OK)
        assert_string_equal(
            spell(run->shop, run->function->type, run->function->result(run->function, &resumed, &run->shop->eval)),
            result_of(run->shop, run->function, &run->rows, ROWS));
    run->function->clear(run->function, &resumed, &pool);
    assert_memory_equal(&resumed, &(block){0}, sizeof resumed);
    braid_buffer_fini(&saved);
    braid_pool_fini(&pool);
    return status;
}

static braid_value random_argument(uint64_t *seed, char letter)
{
    const size_t n = random_below(seed, 200);
    if (n < 10)
        return braid_null();
    if (letter == 's')
        return braid_bytes(&"the quick brown fox jumps over it"[n % 20], n % 13);
    return letter == 'd' ? braid_real((double)n / 7) : braid_integer((int64_t)n - 99);
}

static void test_batches_and_snapshots_change_no_bit(void **state)
{
    static const char *const calls[][3] = {{"count"},      {"count", "s0"},      {"sum", "i0"},    {"avg", "d0"},
                                           {"min", "i0"},  {"max", "d0"},        {"max", "s0"},    {"first", "s0"},
                                           {"last", "d0"}, {"corr", "d0", "d1"}, {"stddev", "d0"}, {"median", "d0"}};
    uint64_t seed = 4;
    for (size_t i = 0; i < 2 * BRAID_COUNT(calls); i++) {
        const char *const *call = calls[i / 2];
        trial run = {*state, .function = must(aggregate_of(*state, call[0], call[1], call[2], call[1] && i % 2)),
                     .rows.count = ROWS};
        for (size_t row = 0; row < ROWS; row++) {
            run.rows.values[row][0] = random_argument(&seed, (call[1] ? call[1] : "i")[0]);
            run.rows.values[row][1] = random_argument(&seed, 'd');
            run.rows.stamps[row] = (braid_stamp){.sequence = row, .time_us = (int64_t)random_below(&seed, 20)};
        }
        fail_each_allocation(compare_with_plain_adding, &run);
    }
}

static void test_those_that_keep_every_value_say_so(void **state)
{
    assert_true(aggregate_of(*state, "median", "d0", NULL, false)->holistic);
    assert_true(aggregate_of(*state, "count", "d0", NULL, true)->holistic);
    assert_false(aggregate_of(*state, "count", "d0", NULL, false)->holistic);
    assert_false(aggregate_of(*state, "max", "d0", NULL, true)->holistic);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSHOP_TEST(test_results_do_not_depend_on_slices),
        WORKSHOP_TEST(test_first_and_last_go_by_time_and_then_by_arrival),
        WORKSHOP_TEST(test_moments_are_stable_under_a_large_offset),
        WORKSHOP_TEST(test_percentiles_agree_with_sorting),
        WORKSHOP_TEST(test_those_that_keep_every_value_say_so),
        WORKSHOP_TEST(test_batches_and_snapshots_change_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
