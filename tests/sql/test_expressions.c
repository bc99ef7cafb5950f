#include "parsing.h"

typedef struct {
    const char *given, *wanted;
} pair;

// Fully bracketed and with the operator first, so that it shows a tree's shape without the printer's help.
static const char *shape_of(const braid_sql_expr *expr)
{
    if (!expr->arguments.count)
        return sql_of(expr);
    const char *text = expr->name;
    for (size_t i = 0; i < expr->arguments.count; i++)
        text = must(braid_arena_print(&test_arena, "%s %s", text, shape_of(expr->arguments.items[i])));
    return must(braid_arena_print(&test_arena, "(%s)", text));
}

static void test_operators_bind_as_in_postgresql(BRAID_UNUSED void **state)
{
    static const pair pairs[] = {
        {"a OR b AND NOT c", "(or a (and b (not c)))"},
        {"a AND (b AND c) AND (d OR e)", "(and a b c (or d e))"},
        {"NOT a = b", "(not (= a b))"},
        {"a = b IS NOT NULL", "(not (is null (= a b)))"},
        {"a IS DISTINCT FROM b = c", "(is distinct from a (= b c))"},
        {"a = b LIKE c || d", "(= a (like b (|| c d)))"},
        {"a NOT BETWEEN 1 AND 2 + 3 AND b", "(and (not (between a 1 (+ 2 3))) b)"},
        {"a NOT IN (1, 2, 3)", "(not (in a 1 2 3))"},
        {"a NOT ILIKE b ESCAPE '!'", "(not (ilike a b '!'))"},
        {"a || b + c", "(|| a (+ b c))"},
        {"j->'a'->>0 !~ 'x'", "(not (~ (->> (-> j 'a') 0) 'x'))"},
        {"a - b - c * d % e", "(- (- a b) (% (* c d) e))"},
        {"2 ^ 3 ^ 2", "(^ (^ 2 3) 2)"},
        {"-a ^ 2", "(^ (- a) 2)"},
        {"-1::TEXT", "(- (cast 1))"},
        {"a<-1", "(< a -1)"},
        {"a-1", "(- a 1)"},
        {"~a + b & c", "(& (~ (+ a b)) c)"},
        {"a + ts AT TIME ZONE 'UTC'", "(+ a (timezone 'UTC' ts))"},
        {"CASE WHEN a THEN b ELSE c END", "(case a b c)"},
        {"CASE end WHEN 1 THEN end END", "(case of end 1 end)"},
    };
    for (size_t i = 0; i < BRAID_COUNT(pairs); i++)
        assert_string_equal(shape_of(expr_of(pairs[i].given)), pairs[i].wanted);
}

static void test_other_spellings_print_in_one_form(BRAID_UNUSED void **state)
{
    static const pair pairs[] = {
        {"((temp))>(30)", "temp > 30"},
        {"(a*b)+(c)", "a * b + c"},
        {"a != b", "a <> b"},
        {"NOT (a IN (1))", "a NOT IN (1)"},
        {"a IS UNKNOWN", "a IS NULL"},
        {"EXTRACT(YEAR FROM ts)", "extract('year', ts)"},
        {"substring(a FROM 2 FOR 3)", "substring(a, 2, 3)"},
        {"substring(a FOR 3)", "substring(a, 1, 3)"},
        {"position('/' IN a || b)", "strpos(a || b, '/')"},
        {"trim(a)", "btrim(a)"},
        {"trim(LEADING 'x' FROM a)", "ltrim(a, 'x')"},
        {"trim(TRAILING FROM a)", "rtrim(a)"},
        {"CAST(a AS double precision)", "a::DOUBLE"},
        {"TIMESTAMP WITH TIME ZONE '2024-01-01'", "'2024-01-01'::TIMESTAMP"},
        {"x::numeric", "x::DOUBLE"},
        {"CAST(x AS DECIMAL)", "x::DOUBLE"},
        {"x::jsonb", "x::JSON"},
        {"j#>'{a}'#>>'{b}'", "j #> '{a}' #>> '{b}'"},
        {"ts::date", "date_trunc('day', ts::TIMESTAMP)"},
        {"current_timestamp", "now()"},
        {"INTERVAL '2' SECOND", "INTERVAL '2 seconds'"},
        {"INTERVAL 24 HOURS", "INTERVAL '1 day'"},
        {"1. + .5 + 1E3", "1.0 + 0.5 + 1000.0"},
        {"`a``b` /* x /* y */ */ || \"plain\" -- z", "\"a`b\" || plain"},
        {"E'a\\tb\\''", "'a\tb'''"},
        {"sum(ALL x) OVER (ROWS 2 PRECEDING)", "sum(x) OVER (ROWS BETWEEN 2 PRECEDING AND CURRENT ROW)"},
    };
    for (size_t i = 0; i < BRAID_COUNT(pairs); i++)
        assert_string_equal(sql_of(expr_of(pairs[i].given)), pairs[i].wanted);
}

static void test_plain_text_prints_as_it_was_written(BRAID_UNUSED void **state)
{
    static const char *const texts[] = {
        "(a + b) * c",
        "a - (b - c)",
        "(a = b) = c",
        "NOT (a OR b)",
        "- -a",
        "-(5)",
        "(-5)::TEXT",
        "-0.0",
        "value + timestamp + date + time + key + count + interval + left + order",
        "\"Temp [°C]\" + Größe + \"select\" + \"1st\" + \"a\"\"b\" + t.x",
        "TRY_CAST(a + 1 AS BIGINT)",
        "count(*) FILTER (WHERE a > 1)",
        "count(DISTINCT a)",
        "percentile_cont(0.9) WITHIN GROUP (ORDER BY y DESC)",
        "lag(v) OVER (PARTITION BY a, b ORDER BY ts DESC NULLS LAST, c)",
        "avg(v) OVER (ORDER BY ts RANGE BETWEEN INTERVAL '5 seconds' PRECEDING AND UNBOUNDED FOLLOWING)",
    };
    for (size_t i = 0; i < BRAID_COUNT(texts); i++)
        assert_string_equal(sql_of(expr_of(texts[i])), texts[i]);
}

static void test_literals_hold_their_values(BRAID_UNUSED void **state)
{
    assert_int_equal(expr_of("-9223372036854775808")->type, BRAID_TYPE_BIGINT);
    assert_true(expr_of("-9223372036854775808")->value.integer == INT64_MIN);
    assert_true(expr_of("25e-1")->value.real == 2.5);
    assert_int_equal(expr_of("INTERVAL '1 day 2 hours'")->value.integer, 26 * BRAID_HOUR_US);
    assert_int_equal(expr_of("INTERVAL '0.5' SECOND")->value.integer, 500000);
    assert_string_equal(expr_of("'it''s'")->value.bytes, "it's");
    assert_true(expr_of("NULL")->value.is_null);
}

static void test_literals_with_no_spelling_print_as_casts(BRAID_UNUSED void **state)
{
    braid_sql_expr literal = {.type = BRAID_TYPE_TIMESTAMP, .value = braid_integer(BRAID_SECOND_US)};
    assert_string_equal(sql_of(&literal), "'1970-01-01T00:00:01Z'::TIMESTAMP");
    literal = (braid_sql_expr){.type = BRAID_TYPE_DOUBLE, .value = braid_real(-INFINITY)};
    assert_string_equal(sql_of(&literal), "'-Infinity'::DOUBLE");
    literal = (braid_sql_expr){.type = BRAID_TYPE_BYTES, .value = braid_string("A\xff")};
    assert_string_equal(sql_of(&literal), "'\\x41ff'::BYTES");
    literal = (braid_sql_expr){.type = BRAID_TYPE_BIGINT, .value = braid_null()};
    assert_string_equal(sql_of(&literal), "NULL::BIGINT");
}

static void test_trees_are_the_same_only_if_every_part_is(BRAID_UNUSED void **state)
{
    static const char *const texts[] = {"a",
                                        "t.a",
                                        "'a'",
                                        "0",
                                        "0.0",
                                        "-0.0",
                                        "a::TEXT",
                                        "a::JSON",
                                        "TRY_CAST(a AS TEXT)",
                                        "f(a)",
                                        "f(a, a)",
                                        "f(DISTINCT a)",
                                        "f(a) FILTER (WHERE a)",
                                        "f(a) WITHIN GROUP (ORDER BY a)",
                                        "f(a) OVER ()",
                                        "f(a) OVER (PARTITION BY a)",
                                        "f(a) OVER (ORDER BY a)",
                                        "f(a) OVER (ORDER BY a NULLS FIRST)",
                                        "f(a) OVER (ROWS 1 PRECEDING)",
                                        "f(a) OVER (ROWS 2 PRECEDING)",
                                        "f(a) OVER (RANGE 2 PRECEDING)"};
    for (size_t i = 0; i < BRAID_COUNT(texts); i++)
        for (size_t j = 0; j < BRAID_COUNT(texts); j++)
            assert_int_equal(braid_sql_expr_same(expr_of(texts[i]), expr_of(texts[j])), i == j);
    assert_true(braid_sql_expr_same(expr_of("SUM(T.A)"), expr_of(" sum(t.\"a\")")));
}

// Each @ is an operand, which is put in parentheses: so the text means one tree whatever the precedence.
static void add_random_text(braid_buffer *out, uint64_t *seed, unsigned depth)
{
    static const char *const leaves[] = {"a",
                                         "t.b",
                                         "\"x y\"",
                                         "\"from\"",
                                         "end",
                                         "interval",
                                         "timestamp",
                                         "e",
                                         "in",
                                         "rows",
                                         "escape",
                                         "1",
                                         "-7",
                                         "0.1",
                                         "-2e300",
                                         "-9223372036854775808",
                                         "'it''s'",
                                         "''",
                                         "NULL",
                                         "TRUE",
                                         "INTERVAL '-1.5' HOUR",
                                         "count(*)",
                                         "now()"};
    static const char *const forms[] = {"@ OR @",
                                        "@ AND @",
                                        "NOT @",
                                        "@ IS NULL",
                                        "@ IS NOT TRUE",
                                        "@ IS FALSE",
                                        "@ IS NOT DISTINCT FROM @",
                                        "@ = @",
                                        "@ < @",
                                        "@ LIKE @",
                                        "@ NOT ILIKE @ ESCAPE @",
                                        "@ BETWEEN @ AND @",
                                        "@ NOT IN (@, @)",
                                        "@ || @",
                                        "@ ->> @",
                                        "@ ~ @",
                                        "@ !~* @",
                                        "@ << @",
                                        "~ @",
                                        "@ + @",
                                        "@ - @",
                                        "@ * @",
                                        "@ / @",
                                        "@ ^ @",
                                        "- @",
                                        "+ @",
                                        "@::INTERVAL",
                                        "@::TIMESTAMP",
                                        "TRY_CAST(@ AS JSON)",
                                        "@ AT TIME ZONE @",
                                        "CASE @ WHEN @ THEN @ END",
                                        "CASE WHEN @ THEN @ ELSE @ END",
                                        "extract(day FROM @)",
                                        "substring(@ FROM @)",
                                        "position(@ IN @)",
                                        "trim(@ FROM @)",
                                        "\"trim\"(@)",
                                        "\"hop\"(@)",
                                        "\"extract\"(DISTINCT @)",
                                        "f(DISTINCT @) FILTER (WHERE @)",
                                        "f() WITHIN GROUP (ORDER BY @ DESC)",
                                        "f(@) OVER (PARTITION BY @ ORDER BY @ ROWS 1 PRECEDING)"};
    const bool leaf = depth == 0 || random_below(seed, 6) == 0;
    const char *form =
        leaf ? leaves[random_below(seed, BRAID_COUNT(leaves))] : forms[random_below(seed, BRAID_COUNT(forms))];
    braid_buffer_add_char(out, '(');
    for (; *form; form++) {
        if (*form == '@')
            add_random_text(out, seed, depth - 1);
        else
            braid_buffer_add_char(out, *form);
    }
    braid_buffer_add_char(out, ')');
}

static void test_random_expressions_survive_printing(void **state)
{
    for (uint64_t round = 1; round <= 3000; round++) {
        uint64_t seed = round;
        braid_buffer text = {.memory = test_arena.memory};
        add_random_text(&text, &seed, 1 + round % 4);
        const braid_sql_expr *expr = expr_of(braid_buffer_string(&text));
        if (!braid_sql_expr_same(expr, expr_of(sql_of(expr))))
            stop_test("seed %llu: %s became %s", (unsigned long long)round, text.bytes, sql_of(expr));
        braid_buffer_fini(&text);
        clear_arena(state);
    }
}

static void test_long_lists_are_flat(BRAID_UNUSED void **state)
{
    assert_int_equal(expr_of(repeated("", "a = 1 OR ", "b", "", 5000))->arguments.count, 5001);
    assert_int_equal(expr_of(repeated("a IN (", "1, ", "2)", "", 5000))->arguments.count, 5002);
}

static void test_an_expression_is_all_of_its_text(BRAID_UNUSED void **state)
{
    static const char *const texts[] = {"", "a b", "a;", "a; b", "a)", "*", "f(a) OVER w"};
    for (size_t i = 0; i < BRAID_COUNT(texts); i++) {
        const braid_sql_expr *expr;
        assert_int_equal(braid_sql_parse_expr(texts[i], strlen(texts[i]), &test_arena, &expr, NULL), BRAID_ERR_SYNTAX);
        assert_null(expr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PARSER_TEST(test_operators_bind_as_in_postgresql),
        PARSER_TEST(test_other_spellings_print_in_one_form),
        PARSER_TEST(test_plain_text_prints_as_it_was_written),
        PARSER_TEST(test_literals_hold_their_values),
        PARSER_TEST(test_literals_with_no_spelling_print_as_casts),
        PARSER_TEST(test_trees_are_the_same_only_if_every_part_is),
        PARSER_TEST(test_random_expressions_survive_printing),
        PARSER_TEST(test_long_lists_are_flat),
        PARSER_TEST(test_an_expression_is_all_of_its_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
