// What operators and functions give. Where PostgreSQL has the function, the values are its own.
#include "notation.h"

#include <stdlib.h>

static void test_logic_has_three_values_and_stops_early(void **state)
{
    static const example examples[] = {
        {"(and null false)", "false"},
        {"(and null true)", "null"},
        {"(or null true)", "true"},
        {"(or false null)", "null"},
        {"(not null)", "null"},
        {"(and)", "true"},
        {"(or)", "false"},
        {"(and false (= (/ 1 0) 1))", "false"},
        {"(or true (= (/ 1 0) 1))", "true"},
        {"(and null (= (/ 1 0) 1))", "fails: division by zero in 1 / 0"},
        {"(is-true null)", "false"},
        {"(is-false null)", "false"},
        {"(is-false (> 1 2))", "true"},
        {"(is-null (/ 1 0))", "fails: division by zero in 1 / 0"},
        {"(is-distinct null null)", "false"},
        {"(is-distinct 1 1.0)", "false"},
        {"(is-distinct 1 null)", "true"},
        {"(in 3 1 null)", "null"},
        {"(in 1 null 1.0)", "true"},
        {"(in 'a' 'b' 'c')", "false"},
        {"(in 1 1 (/ 1 0))", "true"},
        {"(in NaN 1 NaN)", "true"},
        {"(in -0.0 1 0)", "true"},
        {"(between 5 null 4)", "false"},
        {"(between (random) 0 null)", "null"},
        {"(between (random) 0 1)", "true"},
        {"(case false (/ 1 0) 2.5)", "2.5"},
        {"(case null 1)", "null"},
        {"(case-of null null 1 2)", "2"},
        {"(case-of 2 1 'a' 2.0 'b')", "\"b\""},
        {"(coalesce null 2 (/ 1 0))", "2"},
        {"(nullif 1 null)", "1"},
        {"(greatest 1 null NaN)", "NaN"},
        {"(least 'b' null 'a')", "\"a\""},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

static void test_arithmetic_fails_with_its_operands(void **state)
{
    static const example examples[] = {
        {"(+ 9223372036854775807 1)", "fails: integer overflow in 9223372036854775807 + 1"},
        {"(/ -9223372036854775808 -1)", "fails: integer overflow in -9223372036854775808 / -1"},
        {"(abs -9223372036854775808)", "fails: integer overflow in abs(-9223372036854775808)"},
        {"(% -9223372036854775808 -1)", "0"},
        {"(/ -7 2)", "-3"},
        {"(mod 7 0)", "fails: division by zero in mod(7, 0)"},
        {"(* 1e200 1e200)", "fails: overflow in 1e+200 * 1e+200"},
        {"(* 1e-200 1e-200)", "fails: underflow in 1e-200 * 1e-200"},
        {"(+ Infinity 1)", "Infinity"},
        {"(/ NaN 0)", "NaN"},
        {"(> NaN Infinity)", "true"},
        {"(= NaN NaN)", "true"},
        {"(+ null (/ 1 0))", "fails: division by zero in 1 / 0"},
        {"(sqrt -1)", "fails: argument out of range in sqrt(-1)"},
        {"(ln 0)", "fails: argument out of range in ln(0)"},
        {"(^ -8 0.5)", "fails: negative number raised to a fraction in -8 ^ 0.5"},
        {"(round -2.5)", "-3.0"},
        {"(round 2.675 2)", "2.68"},
        {"(round 1250 -2)", "1300.0"},
        {"(round 1e300 30)", "1e+300"},
        {"(round 5 -9223372036854775808)", "0.0"},
        {"(trunc 0.29 2)", "0.29"},
        {"(trunc -1.999 2)", "-1.99"},
        {"(log 5 125)", "3.0"},
        {"(# 6 3)", "5"},
        {"(<< 1 63)", "-9223372036854775808"},
        {"(~ 0)", "-1"},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

static void test_casts_convert_or_say_why_not(void **state)
{
    static const example examples[] = {
        {"(cast 2.5 BIGINT)", "2"},
        {"(cast 1e19 BIGINT)", "fails: 1e+19 is out of range for BIGINT"},
        {"(try_cast NaN BIGINT)", "null"},
        {"(try_cast 'x' BIGINT)", "null"},
        {"(try_cast '7' BIGINT)", "7"},
        {"(try_cast (/ 1.0 0) BIGINT)", "fails: division by zero in 1 / 0"},
        {"(cast 18.0 TEXT)", "\"18\""},
        {"(cast (cast '26:00:00.25' INTERVAL) TEXT)", "\"1 day 02:00:00.25\""},
        {"(cast (cast ' 2.5 ' JSON) BIGINT)", "3"},
        {"(cast (cast 'null' JSON) DOUBLE)", "null"},
        {"(assign '2024-01-01' TIMESTAMP)", "\"2024-01-01T00:00:00Z\""},
        {"(assign 1.6 BIGINT)", "2"},
        {"(assign true TEXT)", "\"true\""},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

static void test_text_counts_characters(void **state)
{
    static const example examples[] = {
        {"(length 'añ€😀')", "4"},
        {"(substr 'añ€😀' 0 3)", "\"añ\""},
        {"(substr 'abc' -5 2)", "\"\""},
        {"(substr 'abc' 2 9223372036854775807)", "\"bc\""},
        {"(right 'añ€' -1)", "\"ñ€\""},
        {"(substr 'abc' 1 -1)", "fails: negative length in substr('abc', 1, -1)"},
        {"(left 'añ€' -9223372036854775808)", "\"\""},
        {"(btrim '€ña€' '€a')", "\"ñ\""},
        {"(strpos 'añ€' '€')", "3"},
        {"(split_part 'a,b,' ',' -2)", "\"b\""},
        {"(split_part 'a' '' 1)", "\"a\""},
        {"(lpad 'x' 4 'ñ€')", "\"ñ€ñx\""},
        {"(rpad 'añ€' 2)", "\"añ\""},
        {"(reverse 'añ€')", "\"€ña\""},
        {"(upper 'añ')", "\"AÑ\""},
        {"(replace 'aaa' 'aa' 'b')", "\"ba\""},
        {"(concat 1 null true 2.5)", "\"1t2.5\""},
        {"(|| 'a' null)", "null"},
        {"(concat_ws null 'a' 'b')", "null"},
        {"(concat_ws null (/ 1 0))", "fails: division by zero in 1 / 0"},
        {"(concat_ws ',' null '' 'a')", "\",a\""},
        {"(chr 55296)", "fails: no such character in chr(55296)"},
        {"(encode (decode 'a\\000\\\\' 'escape') 'hex')", "\"61005c\""},
        {"(decode 'abc' 'hex')", "fails: malformed text in decode('abc', 'hex')"},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

static void test_results_stop_at_the_row_limit(void **state)
{
    static const example examples[] = {
        {"(repeat 'ab' 9223372036854775807)", "fails: the result of repeat is longer than the limit of 16 MiB"},
        {"(lpad '' 16777217)", "fails: the result of lpad is longer than the limit of 16 MiB"},
        {"(replace (repeat 'a' 99999) 'a' (repeat 'b' 99999))",
         "fails: the result of replace is longer than the limit of 16 MiB"},
        {"(octet_length (repeat (repeat 'a' 4096) 4096))", "16777216"},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

static void test_patterns_match_and_give_up(void **state)
{
    static const example examples[] = {
        {"(like '5%' '_\\%')", "true"},
        {"(like 'a\\' 'a\\' '')", "true"},
        {"(ilike 'ÑU' 'ñ_')", "true"},
        {"(like (repeat 'a' 5000) (|| (repeat '%a' 200) 'b'))", "false"},
        {"(like 'a' 'a\\')", "refused: the pattern 'a\\' ends with its escape character"},
        {"(~ 'añb' '^a.b$')", "true"},
        {"(~* 'AB' 'ab')", "true"},
        {"(regexp_substr 'ab' 'x')", "null"},
        {"(regexp_count 'añ' '')", "3"},
        {"(regexp_count 'ab' 'x')", "0"},
        {"(regexp_replace 'añ' '' '-' 'g')", "\"-a-ñ-\""},
        {"(regexp_replace 'aa' '(a)(x)?' '[\\1\\2\\&]')", "\"[aa]a\""},
        {"(~ 'a' '(')", "refused: the regular expression '(' is malformed: missing closing parenthesis"},
        {"(~ 'a' (case (< (random) 2) '('))",
         "fails: the regular expression '(' is malformed: missing closing parenthesis"},
        {"(~ (|| (repeat 'a' 40) '!') '^(a+)+$')",
         "fails: the regular expression '^(a+)+$' was given up: match limit exceeded"},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

static const char *random_text(workshop *shop, uint64_t *seed, size_t alphabet, const char **as_regex)
{
    static const char *const letters[] = {"a", "b", "€", "%", "_"}, *const meanings[] = {"a", "b", "€", ".*", "."};
    const char *text = *as_regex = "";
    for (size_t left = random_below(seed, 7); left; left--) {
        const size_t pick = random_below(seed, alphabet);
        text = must(braid_arena_print(&shop->arena, "%s%s", text, letters[pick]));
        *as_regex = must(braid_arena_print(&shop->arena, "%s%s", *as_regex, meanings[pick]));
    }
    return text;
}

static void test_like_agrees_with_a_regular_expression(void **state)
{
    workshop *shop = *state;
    uint64_t seed = 11;
    for (int round = 0; round < 3000; round++) {
        const char *regex, *text = random_text(shop, &seed, 3, &regex), *pattern = random_text(shop, &seed, 5, &regex);
        CHECK_EXAMPLES(shop, {must(braid_arena_print(&shop->arena, "(= (like '%s' '%s') (~ '%s' '^%s$'))", text,
                                                     pattern, text, regex)),
                              "true"});
    }
}

static void test_time_follows_the_zone(void **state)
{
    workshop *shop = *state;
    assert_ok(braid_zone_load(&shop->arena, "Europe/Berlin", &shop->builder.zone, &shop->error), shop->error);
    static const example examples[] = {
        {"(cast (cast '2024-07-01 12:00Z' TIMESTAMP) TEXT)", "\"2024-07-01 14:00:00+02\""},
        {"(date_trunc 'day' '2024-03-31 12:00')", "\"2024-03-30T23:00:00Z\""},
        {"(date_trunc 'hour' '2024-10-27 00:30Z')", "\"2024-10-27T00:00:00Z\""},
        {"(date_trunc 'Quarter' '2024-06-30')", "\"2024-03-31T22:00:00Z\""},
        {"(extract 'week' '2021-01-03')", "53.0"},
        {"(extract 'isoyear' '2024-12-30')", "2025.0"},
        {"(extract 'seconds' '1969-12-31 23:59:58.5')", "58.5"},
        {"(extract 'hour' (cast '26 hours' INTERVAL))", "2.0"},
        {"(extract 'hour' (timezone 'Asia/Tokyo' '2024-01-01 00:00Z'))", "9.0"},
        {"(date_bin '1 hour' '1969-12-31 23:59Z' '2024-01-01 00:30Z')", "\"1969-12-31T23:30:00Z\""},
        {"(to_char '2024-03-03 00:04:05.06' 'Day FMMonth \"at\" HH:MI:SS.MS pm OF')",
         "\"Sunday    March at 12:04:05.060 am +01\""},
        {"(to_timestamp '3 mar 24 1:05 PM' 'DD Mon YY HH12:MI AM')", "\"2024-03-03T12:05:00Z\""},
        {"(to_timestamp '3 at 4' 'DD\" at \"HH24')", "\"1970-01-03T03:00:00Z\""},
        {"(to_timestamp '30.02.2024' 'DD.MM.YYYY')",
         "fails: no such date or time in to_timestamp('30.02.2024', 'DD.MM.YYYY')"},
        {"(make_timestamp 2024 2 29 24 0 0)", "\"2024-02-29T23:00:00Z\""},
        {"(to_char '1890-01-01' 'OF')", "\"+00:53\""},
        {"(make_date 2023 2 29)", "fails: no such date or time in make_date(2023, 2, 29)"},
        {"(to_timestamp 1e12)", "fails: timestamp out of range in to_timestamp(1000000000000)"},
        {"(+ (cast '9999-12-31 00:00Z' TIMESTAMP) '1 day')",
         "fails: timestamp out of range in 9999-12-31T00:00:00Z + 1 day"},
        {"(date_trunc 'fortnight' '2024-01-01')", "refused: date_trunc has no unit 'fortnight' for TIMESTAMP. Try "
                                                  "second, minute, hour, day, week, month or year."},
    };
    check_examples(shop, examples, BRAID_COUNT(examples));
}

static void test_a_zone_from_a_column_is_read_once(void **state)
{
    workshop *shop = *state;
    const braid_expr *shifted = tree(shop, "(timezone 0.s0 (to_timestamp 0))");
    const braid_value *const rows[] = {(braid_value[]){braid_string("Asia/Tokyo")}};
    shop->eval.rows = rows;
    assert_int_equal(braid_expr_evaluate(shifted, &shop->eval).integer, 9 * BRAID_HOUR_US);
    assert_int_equal(setenv("TZDIR", scratch_path("no zones"), 1), 0);
    const braid_value again = braid_expr_evaluate(shifted, &shop->eval);
    assert_int_equal(unsetenv("TZDIR"), 0);
    assert_int_equal(again.integer, 9 * BRAID_HOUR_US);
}

static void test_quotients_and_buckets_are_whole(void **state)
{
    static const example examples[] = {
        {"(div -7 2)", "-3"},
        {"(gcd -12 18)", "6"},
        {"(gcd 0 0)", "0"},
        {"(gcd -9223372036854775808 0)", "fails: integer overflow in gcd(-9223372036854775808, 0)"},
        {"(lcm 0 5)", "0"},
        {"(lcm 9223372036854775807 2)", "fails: integer overflow in lcm(9223372036854775807, 2)"},
        {"(asinh 0)", "0.0"},
        {"(acosh 0)", "fails: argument out of range in acosh(0)"},
        {"(atanh 2)", "fails: argument out of range in atanh(2)"},
        {"(div 7.5 2)", "3.0"},
        {"(div -0.5 2)", "0.0"},
        {"(div 1 0)", "fails: division by zero in div(1, 0)"},
        {"(div -9223372036854775808 -1)", "fails: integer overflow in div(-9223372036854775808, -1)"},
        {"(width_bucket 5.35 0.024 10.06 5)", "3"},
        {"(width_bucket -1 0 10 5)", "0"},
        {"(width_bucket 0 0 10 5)", "1"},
        {"(width_bucket 10 0 10 5)", "6"},
        {"(width_bucket 9 10 0 5)", "1"},
        {"(width_bucket 0 10 0 5)", "6"},
        {"(width_bucket 0 -1e308 1e308 4)", "3"},
        {"(width_bucket 1 2 2 5)", "fails: argument out of range in width_bucket(1, 2, 2, 5)"},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

static void test_json_is_read_and_made(void **state)
{
    static const example examples[] = {
        {"(-> (-> ' {\"a\": [5, {\"b\": 6}]} ' 'a') -1)", "{\"b\":6}"},
        {"(-> '{\"0\": 1}' 0)", "null"},
        {"(->> '[\"a\\u00f1\"]' 0)", "\"añ\""},
        {"(is-null (->> '[null]' 0))", "true"},
        {"(is-null (-> '[null]' 0))", "false"},
        {"(#> '{\"a\": [5, {\"b\": 6}]}' '{a,-1,b}')", "6"},
        {"(#> ' [1] ' '{}')", "[1]"},
        {"(#>> '{\"0\": {\"b c\": \"x\"}}' ' { 0 , b c } ')", "\"x\""},
        {"(#>> '{\"a,\\\"\": {\"\": 1}}' '{\"a,\\\"\",\"\"}')", "\"1\""},
        {"(is-null (#> '{\"null\": 1}' '{NULL}'))", "true"},
        {"(is-null (#> '[1]' '{a}'))", "true"},
        {"(is-null (#> '[1]' '{0,0}'))", "true"},
        {"(is-null (#>> '[null]' '{0}'))", "true"},
        {"(#> '[1]' 'a')", "refused: cannot read 'a' as a path such as '{a,0}'"},
        {"(#> '[1]' '{a,}')", "refused: cannot read '{a,}' as a path such as '{a,0}'"},
        {"(#> '[1]' '{\"a')", "refused: cannot read '{\"a' as a path such as '{a,0}'"},
        {"(#> '[1]' '{a}b')", "refused: cannot read '{a}b' as a path such as '{a,0}'"},
        {"(json_typeof ' -1 ')", "\"number\""},
        {"(json_array_length '[]')", "0"},
        {"(json_array_length '{}')", "fails: not an array in json_array_length('{}')"},
        {"(json_build_object 1 'a' 'b' (json_build_array null NaN true))", "{\"1\":\"a\",\"b\":[null,null,true]}"},
        {"(json_build_object)", "{}"},
        {"(json_build_object null 1)", "fails: a key is NULL in json_build_object"},
    };
    check_examples(*state, examples, BRAID_COUNT(examples));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSHOP_TEST(test_logic_has_three_values_and_stops_early),
        WORKSHOP_TEST(test_arithmetic_fails_with_its_operands),
        WORKSHOP_TEST(test_casts_convert_or_say_why_not),
        WORKSHOP_TEST(test_text_counts_characters),
        WORKSHOP_TEST(test_results_stop_at_the_row_limit),
        WORKSHOP_TEST(test_patterns_match_and_give_up),
        WORKSHOP_TEST(test_like_agrees_with_a_regular_expression),
        WORKSHOP_TEST(test_time_follows_the_zone),
        WORKSHOP_TEST(test_a_zone_from_a_column_is_read_once),
        WORKSHOP_TEST(test_quotients_and_buckets_are_whole),
        WORKSHOP_TEST(test_json_is_read_and_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
