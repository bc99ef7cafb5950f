#include "tests/support/support.h"

static void assert_ascending(braid_type type, const braid_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            const int order = braid_value_compare(type, values[i], values[j]);
            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
            assert_int_equal(braid_value_same(type, values[i], values[j]), i == j);
            assert_int_equal(braid_value_hash(0, type, values[i]) == braid_value_hash(0, type, values[j]), i == j);
        }
    }
}

static void test_values_sort_as_in_postgresql(BRAID_UNUSED void **state)
{
    const braid_value integers[] = {braid_integer(INT64_MIN), braid_integer(0), braid_integer(INT64_MAX), braid_null()};
    const braid_value reals[] = {braid_real(-INFINITY), braid_real(0), braid_real(INFINITY), braid_real(NAN),
                                 braid_null()};
    const braid_value texts[] = {braid_string(""),   braid_string("Z"), braid_string("a"),
                                 braid_string("ab"), braid_string("é"), braid_null()};
    assert_ascending(BRAID_TYPE_BIGINT, integers, BRAID_COUNT(integers));
    assert_ascending(BRAID_TYPE_DOUBLE, reals, BRAID_COUNT(reals));
    assert_ascending(BRAID_TYPE_TEXT, texts, BRAID_COUNT(texts));
}

static void test_signs_of_zero_and_nan_make_no_difference(BRAID_UNUSED void **state)
{
    const braid_type types[] = {BRAID_TYPE_DOUBLE, BRAID_TYPE_DOUBLE};
    const braid_value a[] = {braid_real(0.0), braid_real(NAN)}, b[] = {braid_real(-0.0), braid_real(-NAN)};
    assert_true(braid_row_same(types, a, b, 2));
    assert_int_equal(braid_row_hash(types, a, 2), braid_row_hash(types, b, 2));
}

static void test_types_are_found_by_name_or_alias(BRAID_UNUSED void **state)
{
    for (braid_type type = BRAID_TYPE_NULL; type <= BRAID_TYPE_GEOMETRY; type++)
        assert_int_equal(braid_type_named(braid_type_name(type)), type);
    assert_string_equal(braid_type_name(braid_type_named("varchar")), "TEXT");
    assert_int_equal(braid_type_named("money"), BRAID_TYPE_NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values_sort_as_in_postgresql),
        cmocka_unit_test(test_signs_of_zero_and_nan_make_no_difference),
        cmocka_unit_test(test_types_are_found_by_name_or_alias),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
