#include "tests/support/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef ROUNDS
#define ROUNDS 40000
#endif

static void check_integer(int64_t integer)
{
    char ours[BRAID_NUMBER_CHARS], theirs[BRAID_NUMBER_CHARS];
    int64_t back;
    ours[braid_integer_print(integer, ours)] = '\0';
    (void)snprintf(theirs, sizeof theirs, "%" PRId64, integer);
    assert_string_equal(ours, theirs);
    assert_true(braid_integer_parse(ours, strlen(ours), &back));
    assert_int_equal(back, integer);
}

static void test_integers_print_as_printf_does_and_read_back(BRAID_UNUSED void **state)
{
    check_integer(INT64_MIN);
    check_integer(INT64_MAX);
    for (uint64_t power = 1; power <= INT64_MAX; power *= 10) {
        check_integer((int64_t)power - 1);
        check_integer(-(int64_t)power);
    }
    uint64_t seed = 1;
    for (int i = 0; i < ROUNDS; i++)
        check_integer((int64_t)random_next(&seed) >> i % 64);
}

static void test_what_is_not_a_number_is_refused(BRAID_UNUSED void **state)
{
    const char *const integers[] = {
        "", "-", "+-1", "1.0", " 1", "1 ", "9223372036854775808", "-9223372036854775809", "18446744073709551617"};
    const char *const reals[] = {
        "",        ".",    "-",    "e5", "1e", "1e+", "1,5", "0x10", "1.2.3", "1e309", "-1e99999999999999999999",
        "infinit", "nan1", ".inf", "1f", "1 "};
    int64_t integer;
    double real;
    for (size_t i = 0; i < BRAID_COUNT(integers); i++)
        assert_false(braid_integer_parse(integers[i], strlen(integers[i]), &integer));
    for (size_t i = 0; i < BRAID_COUNT(reals); i++)
        assert_false(braid_real_parse(reals[i], strlen(reals[i]), &real));
    assert_true(braid_integer_parse("+0000000000000000000000042", 26, &integer));
    assert_int_equal(integer, 42);
}

static void check_reading(const char *text)
{
    double ours;
    if (!braid_real_parse(text, strlen(text), &ours) ||
        braid_real(ours).integer != braid_real(strtod(text, NULL)).integer)
        stop_test("%s is misread", text);
}

static void test_reals_are_read_as_strtod_does(BRAID_UNUSED void **state)
{
    const char *const edges[] = {"0",
                                 "-0",
                                 ".5",
                                 "5.",
                                 "+1E+2",
                                 "9007199254740993",
                                 "9007199254740995",
                                 "4503599627370496.5",
                                 "1e22",
                                 "1e23",
                                 "2.4703282292062328e-324",
                                 "1e-400",
                                 "0e999999999999",
                                 "1.7976931348623158e308",
                                 "NaN",
                                 "-inf",
                                 "INFINITY"};
    for (size_t i = 0; i < BRAID_COUNT(edges); i++)
        check_reading(edges[i]);
    char text[2100];
    for (int last = 0; last < 2; last++) { // The two-thousandth digit decides a tie.
        (void)snprintf(text, sizeof text, "9007199254740993.%02000d", last);
        check_reading(text);
    }
    uint64_t seed = 2;
    for (int i = 0; i < ROUNDS; i++) {
        const uint64_t whole = random_next(&seed) >> random_below(&seed, 64),
                       part = random_next(&seed) >> random_below(&seed, 64);
        const int exponent = i % 4 ? (int)random_below(&seed, 60) - 30 : (int)random_below(&seed, 630) - 345;
        (void)snprintf(text, sizeof text, "%" PRIu64 ".%" PRIu64 "e%d", whole, part, exponent);
        check_reading(text);
        (void)snprintf(text, sizeof text, "%" PRIu64 "e%d", whole, exponent);
        check_reading(text);
    }
}

static int significant_digits(const char *text)
{
    int seen = 0, count = 0;
    for (; *text && *text != 'e'; text++) {
        seen += braid_is_digit(*text) && (seen || *text != '0');
        if (*text > '0')
            count = seen;
    }
    return count;
}

// It reads back, a digit less would not, and it is printf's rounding whenever that reads back too.
static void check_shortest(double real)
{
    char ours[BRAID_NUMBER_CHARS], rounded[512], shorter[512];
    ours[braid_real_print(real, ours)] = '\0';
    const int digits = significant_digits(ours);
    (void)snprintf(rounded, sizeof rounded, "%.*g", digits, real);
    (void)snprintf(shorter, sizeof shorter, "%.*g", digits - 1, real);
    if (strtod(ours, NULL) != real || (digits > 1 && strtod(shorter, NULL) == real) ||
        (strtod(rounded, NULL) == real && strtold(rounded, NULL) != strtold(ours, NULL)))
        stop_test("%.17g is printed as %s", real, ours);
}

static void test_reals_print_in_the_fewest_digits(BRAID_UNUSED void **state)
{
    for (int power = -1074; power <= 1023; power++) {
        check_shortest(ldexp(1, power));
        check_shortest(nextafter(ldexp(1, power), 0));
        check_shortest(nextafter(ldexp(1, power), INFINITY));
    }
    uint64_t seed = 3;
    for (int i = 0; i < ROUNDS; i++) {
        check_shortest(braid_integer((int64_t)random_below(&seed, 0x7FF0000000000000)).real);
        check_shortest(ldexp((double)(random_next(&seed) >> i % 64), (int)random_below(&seed, 110) - 105));
        check_shortest((double)random_below(&seed, 10000000) / pow(10, i % 12));
    }
}

static void test_reals_are_laid_out_as_in_postgresql(BRAID_UNUSED void **state)
{
    const char *const texts[] = {"0",        "-0",
                                 "18",       "0.5",
                                 "-21.25",   "1200",
                                 "0.0001",   "1e-05",
                                 "1.5e-07",  "999999999999999",
                                 "1e+15",    "1.234567890123456e+15",
                                 "1e+20",    "0.30000000000000004",
                                 "5e-324",   "-1.7976931348623157e+308",
                                 "NaN",      "Infinity",
                                 "-Infinity"};
    for (size_t i = 0; i < BRAID_COUNT(texts); i++) {
        char ours[BRAID_NUMBER_CHARS];
        ours[braid_real_print(strtod(texts[i], NULL), ours)] = '\0';
        assert_string_equal(ours, texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_integers_print_as_printf_does_and_read_back),
        cmocka_unit_test(test_what_is_not_a_number_is_refused),
        cmocka_unit_test(test_reals_are_read_as_strtod_does),
        cmocka_unit_test(test_reals_print_in_the_fewest_digits),
        cmocka_unit_test(test_reals_are_laid_out_as_in_postgresql),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
