// Sieves and braid_expr_select() against the scalar kernels, on random conditions and awkward values.
#include "notation.h"

#include <stdlib.h>

enum { WIDTH = 6, MOST_ROWS = 200, WORDS = (MOST_ROWS + 63) / 64 };

static const braid_type types[WIDTH] = {BRAID_TYPE_BIGINT, BRAID_TYPE_BIGINT,    BRAID_TYPE_DOUBLE,
                                        BRAID_TYPE_DOUBLE, BRAID_TYPE_TIMESTAMP, BRAID_TYPE_INTERVAL};
static const char *const relations[] = {"=", "<>", "<", "<=", ">", ">="};

typedef struct {
    const braid_builder *builder;
    uint64_t seed;
    bool of_fields; ///< Leaves are fields of inputs 0 and 1, not columns.
} generator;

static const braid_expr *random_leaf(generator *g)
{
    const size_t index = random_below(&g->seed, WIDTH), choice = random_below(&g->seed, 4);
    if (choice == 0)
        return braid_build_constant(g->builder, types[index], awkward_value(&g->seed, types[index]));
    return g->of_fields ? braid_build_field(g->builder, types[index], choice == 1, index)
                        : braid_build_column(g->builder, types[index], index);
}

// Operands are drawn again until the operator takes their types.
static const braid_expr *random_call(generator *g, const char *name, size_t count, size_t depth)
{
    static const char *const operators[] = {"+", "-", "*", "/", "-", "abs", "sqrt"};
    const braid_expr *call = NULL, *operands[2];
    while (!call) {
        for (size_t i = 0; i < count; i++) {
            const size_t pick = random_below(&g->seed, 2 * BRAID_COUNT(operators));
            operands[i] = depth && pick < BRAID_COUNT(operators)
                              ? random_call(g, operators[pick], pick < 4 ? 2 : 1, depth - 1)
                              : random_leaf(g);
        }
        call = braid_build_call(g->builder, name, operands, count);
    }
    return call;
}

static const braid_expr *random_condition(generator *g, size_t depth)
{
    const size_t choice = depth ? random_below(&g->seed, 8) : 7;
    if (choice == 0)
        return braid_build_is_null(g->builder, random_leaf(g));
    if (choice > 3) {
        const char *relation = relations[random_below(&g->seed, BRAID_COUNT(relations))];
        return random_call(g, relation, 2, random_below(&g->seed, 3));
    }
    const braid_expr *pair[] = {random_condition(g, depth - 1), NULL};
    pair[1] = random_condition(g, depth - 1);
    return (choice == 1 ? braid_build_or : braid_build_and)(g->builder, pair, 2);
}

static void fill(uint64_t *seed, braid_value (*rows)[WIDTH], size_t count)
{
    for (size_t i = 0; i < count * WIDTH; i++)
        rows[i / WIDTH][i % WIDTH] = awkward_value(seed, types[i % WIDTH]);
}

static bool must_keep(const braid_expr *condition, braid_eval *eval)
{
    const braid_value value = braid_expr_evaluate(condition, eval);
    return braid_failed(value) || braid_is_true(value);
}

static bool has_bit(const uint64_t *words, size_t i)
{
    return words[i / 64] >> i % 64 & 1;
}

static size_t lane_of_column(size_t index, BRAID_UNUSED void *user)
{
    return index;
}

// The lanes end where the last candidate does, so a read past it is caught.
static void run_sieve(const braid_sieve *sieve, braid_eval *eval, braid_value (*rows)[WIDTH], size_t count,
                      uint64_t *alive)
{
    int64_t *cells = calloc(WIDTH * count, sizeof *cells);
    if (!cells)
        stop_test("out of memory");
    for (size_t i = 0; i < WIDTH * count; i++)
        cells[i] = rows[i % count][i / count].integer;
    braid_sieve_run(sieve, eval, cells, count, count, alive);
    free(cells);
}

static void test_a_sieve_keeps_whatever_is_true_or_fails(void **state)
{
    workshop *shop = *state;
    size_t unwanted = 0, cleared = 0;
    for (uint64_t seed = 1; seed <= 3000; seed++) {
        generator g = {&shop->builder, seed, .of_fields = true};
        const braid_expr *condition = must(random_condition(&g, 2));
        const braid_sieve *sieve;
        assert_int_equal(braid_sieve_new(&shop->arena, condition, 0, lane_of_column, NULL, &sieve), BRAID_OK);
        if (!sieve)
            continue;
        braid_value rows[MOST_ROWS + 1][WIDTH];
        const size_t count = 1 + random_below(&g.seed, MOST_ROWS);
        fill(&g.seed, rows, count + 1);
        const braid_value *inputs[] = {NULL, rows[count]};
        braid_eval eval = {.rows = inputs, .scratch = &shop->arena};
        const uint64_t before[WORDS] = {UINT64_MAX, 0, random_next(&g.seed), UINT64_MAX};
        uint64_t alive[WORDS];
        run_sieve(sieve, &eval, rows, count, memcpy(alive, before, sizeof alive));
        for (size_t i = 0; i < 64 * WORDS; i++) {
            inputs[0] = rows[BRAID_MIN(i, count)];
            const bool may_change = i < count && has_bit(before, i) && !must_keep(condition, &eval);
            const bool changed = has_bit(alive, i) != has_bit(before, i);
            if (changed && !may_change)
                stop_test("seed %zu: candidate %zu", (size_t)seed, i);
            unwanted += may_change;
            cleared += changed;
        }
    }
    assert_true(cleared > unwanted / 2);
}

static void test_a_sieve_is_exact_on_ordinary_values(void **state)
{
    workshop *shop = *state;
    const char *const texts[] = {"(< (sqrt (+ (* (- 0.d2 1.d2) (- 0.d2 1.d2)) (* 0.d3 0.d3))) 40)",
                                 "(or (= (/ 0.i0 7) 3) (>= (abs (- 0.i1)) (* 0.d2 (sin 1.d3))))",
                                 "(and (> 1.i0 -1) (between 0.t4 (- 1.t4 1.v5) (+ 1.t4 0.v5)))"};
    braid_value rows[MOST_ROWS][WIDTH];
    uint64_t seed = 5;
    for (size_t i = 0; i < MOST_ROWS * WIDTH; i++) {
        const size_t n = 1 + random_below(&seed, 99);
        rows[i / WIDTH][i % WIDTH] =
            types[i % WIDTH] == BRAID_TYPE_DOUBLE ? braid_real((double)n) : braid_integer((int64_t)n);
    }
    const braid_value *inputs[] = {NULL, rows[0]};
    braid_eval eval = {.rows = inputs, .scratch = &shop->arena};
    for (size_t each = 0; each < BRAID_COUNT(texts); each++) {
        const braid_expr *condition = tree(shop, texts[each]);
        const braid_sieve *sieve;
        uint64_t alive[WORDS];
        assert_int_equal(braid_sieve_new(&shop->arena, condition, 0, lane_of_column, NULL, &sieve), BRAID_OK);
        run_sieve(must(sieve), &eval, rows, MOST_ROWS, memset(alive, 0xFF, sizeof alive));
        for (size_t i = 0; i < MOST_ROWS; i++) {
            inputs[0] = rows[i];
            assert_int_equal(has_bit(alive, i), must_keep(condition, &eval));
        }
    }
}

static size_t no_lane_is_wanted(size_t index, BRAID_UNUSED void *user)
{
    stop_test("a lane was asked for column %zu", index);
}

static void test_some_conditions_have_no_sieve(void **state)
{
    workshop *shop = *state;
    const char *const texts[] = {"(< 0.d2 (random))", "(= 0.s0 1.s0)", "(< 1.i0 3)", "(or (< 0.i0 1) (is-null 0.i1))",
                                 "(and (> (ln 0.d2) 0) (< 0.i0 1))"};
    for (size_t i = 0; i < BRAID_COUNT(texts); i++) {
        const braid_sieve *sieve;
        assert_int_equal(braid_sieve_new(&shop->arena, tree(shop, texts[i]), 0, no_lane_is_wanted, NULL, &sieve),
                         BRAID_OK);
        assert_null(sieve);
    }
}

static void test_between_clears_what_is_outside(BRAID_UNUSED void **state)
{
    uint64_t seed = 3;
    for (size_t count = 0; count < MOST_ROWS; count++) {
        int64_t cells[MOST_ROWS + 2];
        for (size_t i = 0; i < count + 2; i++)
            cells[i] = awkward_value(&seed, BRAID_TYPE_BIGINT).integer;
        const int64_t low = cells[count], high = cells[count + 1];
        uint64_t alive[WORDS];
        braid_sieve_between(cells, count, low, high, memset(alive, 0xFF, sizeof alive));
        for (size_t i = 0; i < 64 * WORDS; i++)
            assert_int_equal(has_bit(alive, i), i >= count || (cells[i] >= low && cells[i] <= high));
    }
}

static void test_select_keeps_exactly_what_is_true_or_fails(void **state)
{
    workshop *shop = *state;
    for (uint64_t seed = 1; seed <= 2000; seed++) {
        generator g = {&shop->builder, seed, .of_fields = false};
        const braid_expr *condition = must(random_condition(&g, 2));
        braid_value rows[MOST_ROWS][WIDTH];
        braid_column columns[WIDTH];
        fill(&g.seed, rows, MOST_ROWS);
        braid_columns_view(columns, WIDTH, rows[0], WIDTH);
        braid_eval eval = {.columns = columns, .scratch = &shop->arena};
        uint16_t kept[MOST_ROWS], wanted[MOST_ROWS];
        braid_batch batch = {.selection = seed % 2 ? kept : NULL, .columns = columns};
        size_t wanted_count = 0;
        bool any_failed = false, any_fails = false;
        for (eval.at = 0; eval.at < MOST_ROWS; eval.at += batch.selection ? 1 + random_below(&g.seed, 3) : 1) {
            kept[batch.count++] = wanted[wanted_count] = (uint16_t)eval.at;
            wanted_count += must_keep(condition, &eval);
            any_fails |= braid_failed(braid_expr_evaluate(condition, &eval));
        }
        if (braid_expr_select(condition, &batch, &eval, kept, &any_failed) != wanted_count ||
            memcmp(kept, wanted, wanted_count * sizeof *kept) != 0 || any_failed != any_fails)
            stop_test("seed %zu", (size_t)seed);
    }
}

static void test_comparisons_follow_the_order_of_values(void **state)
{
    workshop *shop = *state;
    uint64_t seed = 9;
    for (size_t round = 0; round < 6000; round++) {
        const size_t which = round % BRAID_COUNT(relations);
        const braid_type type = types[random_below(&seed, WIDTH)];
        const braid_value a = awkward_value(&seed, type), b = awkward_value(&seed, type);
        const int order = braid_value_compare(type, a, b);
        const bool holds[] = {order == 0, order != 0, (order < 0), order <= 0, order > 0, order >= 0};
        const braid_expr *compared =
            must(braid_build_binary(&shop->builder, relations[which], braid_build_constant(&shop->builder, type, a),
                                    braid_build_constant(&shop->builder, type, b)));
        const braid_value wanted = a.is_null || b.is_null ? braid_null() : braid_integer(holds[which]);
        assert_true(braid_value_same(BRAID_TYPE_BOOLEAN, compared->constant, wanted));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSHOP_TEST(test_a_sieve_keeps_whatever_is_true_or_fails),
        WORKSHOP_TEST(test_a_sieve_is_exact_on_ordinary_values),
        WORKSHOP_TEST(test_some_conditions_have_no_sieve),
        cmocka_unit_test(test_between_clears_what_is_outside),
        WORKSHOP_TEST(test_select_keeps_exactly_what_is_true_or_fails),
        WORKSHOP_TEST(test_comparisons_follow_the_order_of_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
