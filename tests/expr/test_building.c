// The shapes of trees, refusals, and functions registered from C.
#include "notation.h"

static void test_refusals_name_the_types_and_a_way_out(void **state)
{
    static const example examples[] = {
        {"(sqr 1)", "refused: there is no function \"sqr\". Try the function \"sqrt\"."},
        {"(sum 1)", "refused: the aggregate sum is not allowed here"},
        {"(> s0 1)", "refused: operator > does not take TEXT and BIGINT. Add CAST(... AS DOUBLE) around the TEXT."},
        {"(+ t0 1)", "refused: operator + does not take TIMESTAMP and BIGINT. Give the number a unit, as in ... * "
                     "INTERVAL '1' SECOND."},
        {"(upper i0)", "refused: function upper does not take (BIGINT). Add CAST(... AS TEXT) around argument 1; upper "
                       "takes (TEXT)."},
        {"(lpad s0)", "refused: function lpad does not take (TEXT). It takes (TEXT, BIGINT, [TEXT])."},
        {"(and b0 i1)", "refused: an argument of AND must be BOOLEAN, not BIGINT. Add CAST(... AS BOOLEAN)."},
        {"(case b0 1 s1)", "refused: CASE cannot mix BIGINT and TEXT. Give them one type, with CAST(... AS type)."},
        {"(cast i0 TIMESTAMP)",
         "refused: cannot cast BIGINT to TIMESTAMP. Use to_timestamp(...) for seconds since 1970."},
        {"(assign s0 DOUBLE)", "refused: column \"c\" is DOUBLE, but the value is TEXT. Add CAST(... AS DOUBLE)."},
        {"(json_build_object 'a')", "refused: function json_build_object takes a value for each key"},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

static void test_a_literal_takes_its_type_from_its_use(void **state)
{
    workshop *shop = *state;
    const braid_expr *bound = tree(shop, "(> t0 '1970-01-02')")->arguments[1];
    assert_int_equal(bound->type, BRAID_TYPE_TIMESTAMP);
    assert_int_equal(bound->constant.integer, BRAID_DAY_US);
    assert_null(try_tree(&shop->builder, "(> t0 'soon')"));
    assert_int_equal(shop->error.status, BRAID_ERR_INVALID);
    assert_contains(shop->error.message, "soon");
    assert_null(try_tree(&shop->builder, "(> t0 (cast '1970-01-02' TEXT))"));
    assert_int_equal(braid_build_settled(&shop->builder, tree(shop, "null"))->type, BRAID_TYPE_TEXT);
}

static void test_conditions_take_the_shapes_that_joins_read(void **state)
{
    workshop *shop = *state;
    assert_true(
        braid_expr_same(tree(shop, "(and b0 (between i1 1 (+ 1 1)))"), tree(shop, "(and b0 (>= i1 1) (<= i1 2))")));
    assert_true(braid_expr_same(tree(shop, "(not (< d0 d1))"), tree(shop, "(>= d0 d1)")));
    assert_int_equal(tree(shop, "(between (random) 0 1)")->kind, BRAID_EXPR_CALL);
    assert_int_equal(tree(shop, "(> (now) t0)")->traits, BRAID_EXPR_IMPURE | BRAID_EXPR_READS_CLOCK);
}

static void test_trees_are_the_same_only_if_they_compute_the_same(void **state)
{
    workshop *shop = *state;
    const char *const texts[] = {"(* d0 0.0)",           "(* d0 -0.0)", "(* d1 0.0)", "(* 0.d0 0.0)",
                                 "(* 1.d0 0.0)",         "(sin d0)",    "(cos d0)",   "(cast s0 BIGINT)",
                                 "(try_cast s0 BIGINT)", "(|| s0 'a')", "(|| s0 'b')"};
    for (size_t i = 0; i < BRAID_COUNT(texts); i++) {
        for (size_t j = 0; j < BRAID_COUNT(texts); j++) {
            const braid_expr *a = tree(shop, texts[i]), *b = tree(shop, texts[j]);
            assert_int_equal(braid_expr_same(a, b), i == j);
            assert_int_equal(braid_expr_hash(0, a) == braid_expr_hash(0, b), i == j);
        }
    }
    const braid_expr *in_utc = tree(shop, "(date_trunc 'day' t0)");
    assert_ok(braid_zone_load(&shop->arena, "Asia/Tokyo", &shop->builder.zone, &shop->error), shop->error);
    assert_false(braid_expr_same(in_utc, tree(shop, "(date_trunc 'day' t0)")));
}

static const braid_expr *swap(const braid_expr *expr, void *pair)
{
    const braid_expr **trees = pair;
    return braid_expr_same(expr, trees[0]) ? trees[1] : expr;
}

static const braid_expr *replaced(workshop *shop, const char *text, const char *old, const char *replacement)
{
    const braid_expr *pair[] = {tree(shop, old), tree(shop, replacement)};
    return must(braid_expr_replace(&shop->arena, tree(shop, text), swap, pair));
}

static void test_replacing_picks_kernels_and_settings_anew(void **state)
{
    workshop *shop = *state;
    const braid_value row[] = {braid_integer(5), braid_string("abc")};
    braid_eval eval = {.rows = (const braid_value *[]){row}, .scratch = &shop->arena};
    assert_true(braid_is_true(braid_expr_evaluate(replaced(shop, "(> i0 4)", "i0", "0.i0"), &eval)));
    assert_true(braid_is_true(braid_expr_evaluate(replaced(shop, "(~ 0.s1 'x')", "'x'", "'b'"), &eval)));
    assert_true(braid_is_true(braid_expr_evaluate(replaced(shop, "(in 0.i0 1 2)", "2", "5"), &eval)));
    assert_true(braid_expr_same(replaced(shop, "(and b0 b1)", "b0", "(and b2 b3)"), tree(shop, "(and b2 b3 b1)")));
}

static void test_trees_that_grow_without_end_are_refused(void **state)
{
    workshop *shop = *state;
    const braid_expr *deep = tree(shop, "i0"), *wide = deep, *one = tree(shop, "1");
    for (int i = 0; i < 5000; i++)
        deep = braid_build_binary(&shop->builder, "+", deep, one);
    assert_null(deep);
    assert_contains(shop->error.message, "deeper than the limit");
    for (int i = 0; i < 64; i++)
        wide = braid_build_binary(&shop->builder, "+", wide, wide);
    assert_null(wide);
    assert_contains(shop->error.message, "larger than the limit");
}

static braid_status echo(const braid_value *arguments, braid_value *result, void *calls, braid_error *error)
{
    ++*(int *)calls;
    if (arguments[0].length == 1 && arguments[0].bytes[0] == '!') {
        strcpy(error->message, "too loud");
        return BRAID_ERR_DATA;
    }
    *result = arguments[0];
    return BRAID_OK;
}

static braid_function echoing(const char *name, const braid_type *from, braid_type to, int *calls)
{
    return (braid_function){sizeof(braid_function), name, from, 1, echo, calls, to, .pure = true};
}

static void test_registered_functions_are_checked_and_never_folded(void **state)
{
    static const braid_type bytes = BRAID_TYPE_BYTES, real = BRAID_TYPE_DOUBLE;
    workshop *shop = *state;
    braid_registry registry = {.arena.memory = &shop->memory};
    int calls = 0;
    const braid_function accepted[] = {echoing("echo", &bytes, BRAID_TYPE_JSON, &calls),
                                       echoing("echo", &real, real, &calls)};
    const braid_function refused[] = {echoing("ECHO", &real, real, &calls), echoing("Upper", &real, real, &calls),
                                      echoing("sum", &real, real, &calls),  echoing("a b", &real, real, &calls),
                                      echoing("f", NULL, real, &calls),     {.name = "g"}};
    for (size_t i = 0; i < BRAID_COUNT(accepted); i++)
        assert_ok(braid_registry_add(&registry, &accepted[i], &shop->error), shop->error);
    for (size_t i = 0; i < BRAID_COUNT(refused); i++)
        assert_int_equal(braid_registry_add(&registry, &refused[i], NULL), BRAID_ERR_INVALID);
    shop->builder.registry = &registry;
    const braid_expr *outlives = tree(shop, "(+ (Echo 1) 1)");
    CHECK_EXAMPLES(shop, {"(echo null)", "null"});
    assert_int_equal(calls, 0);
    CHECK_EXAMPLES(shop, {"(echo (cast '[1]' BYTES))", "[1]"},
                   {"(echo (cast '!' BYTES))", "fails: function echo failed: too loud"},
                   {"(echo (cast '\\xff' BYTES))", "fails: function echo gave a value that is not JSON"});
    assert_true(braid_failed(braid_expr_evaluate(tree(shop, "(echo (cast '[' BYTES))"), &shop->eval)));
    braid_registry_fini(&registry);
    assert_string_equal(spell(shop, real, braid_expr_evaluate(outlives, &shop->eval)), "2.0");
}

static braid_status build_and_evaluate(braid_memory *memory, BRAID_UNUSED void *user)
{
    braid_arena arena = {.memory = memory}, scratch = {.memory = memory};
    braid_error error = {0};
    const braid_expr *built = try_tree(
        &(braid_builder){.arena = &arena, .error = &error},
        "(case (and (in 0.s0 'a' 'b') (~ 0.s0 (|| 0.s0 '+')) (ilike 0.s0 'A%') (between (try_cast '1' BIGINT) 0 2))"
        " (regexp_replace (cast (json_build_array (repeat 0.s0 2000)) TEXT) 'a+' (upper 'x')))");
    const braid_value row[] = {braid_string("a")};
    braid_eval eval = {.rows = (const braid_value *[]){row}, .scratch = &scratch, .error = &error};
    const braid_value value = built ? braid_expr_evaluate(built, &eval) : braid_null();
    if (error.status == BRAID_OK)
        assert_true(braid_value_same(BRAID_TYPE_TEXT, value, braid_string("[\"X\"]")));
    braid_arena_fini(&scratch);
    braid_arena_fini(&arena);
    return error.status;
}

static void test_every_allocation_may_fail(BRAID_UNUSED void **state)
{
    fail_each_allocation(build_and_evaluate, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSHOP_TEST(test_refusals_name_the_types_and_a_way_out),
        WORKSHOP_TEST(test_a_literal_takes_its_type_from_its_use),
        WORKSHOP_TEST(test_conditions_take_the_shapes_that_joins_read),
        WORKSHOP_TEST(test_trees_are_the_same_only_if_they_compute_the_same),
        WORKSHOP_TEST(test_replacing_picks_kernels_and_settings_anew),
        WORKSHOP_TEST(test_trees_that_grow_without_end_are_refused),
        WORKSHOP_TEST(test_registered_functions_are_checked_and_never_folded),
        cmocka_unit_test(test_every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
