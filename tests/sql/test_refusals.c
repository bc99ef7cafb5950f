#include "parsing.h"

#include <glob.h>

static braid_status parse_text(const char *text, braid_error *error)
{
    return parse_script(text, strlen(text), &test_arena, error);
}

// A § marks where the error must point.
static const struct {
    const char *text, *message, *hint;
} refusals[] = {
    {"§SELCT 1", "expected a statement, found \"SELCT\"", "SELECT"},
    {"CREATE §STRAEM s", "STREAM, TABLE, QUERY, MAP or SINK", "Try STREAM"},
    {"SELECT a FORM §t", "found \"t\"", "FROM in place of \"FORM\""},
    {"SELECT * §FORM t", "found \"FORM\"", "FROM"},
    {"SELECT * FROM t WHER §a > 1", "found \"a\"", "WHERE"},
    {"SELECT a, §FROM t", "expected an expression", "Remove the comma"},
    {"SELECT * FROM t GROUP §a", "expected BY", ""},
    {"SELECT * FROM t ORDER BY a §WHERE b", "found \"WHERE\"", "in the order"},
    {"SELECT * FROM t §CREATE STREAM s", "the end of the statement", "semicolon"},
    {"SELECT (1 + 2§", "expected \")\", found the end of the text", "parenthesis"},
    {"SELECT §'abc", "never closed", "quote"},
    {"SELECT 1 §/* abc", "never closed", "*/"},
    {"SELECT §‘a’", "found \"‘\"", "straight"},
    {"SELECT §'\xFF'", "not UTF-8", "UTF-8"},
    {"SELECT §\"\"", "empty", "single quotes"},
    {"SELECT a §== 1", "found \"==\"", "single ="},
    {"SELECT 1 < a §< 2", "chained", "BETWEEN"},
    {"SELECT §9223372036854775808", "out of range for BIGINT", "DOUBLE"},
    {"SELECT §1e999", "out of range for DOUBLE", ""},
    {"SELECT §5s", "\"5s\" is not a number", "INTERVAL"},
    {"SELECT §INTERVAL '1' MONTH", "\"1 MONTH\"", "no fixed length"},
    {"SELECT INTERVAL '1' §MINUET", "a unit of time", "MINUTE"},
    {"SELECT a::§numeric(10, 2)", "a scale", "round("},
    {"SELECT a §SIMILAR TO 'b'", "SIMILAR TO", "regular expression"},
    {"SELECT 1 WHERE a §NOT SIMILAR TO 'b'", "SIMILAR TO", "LIKE"},
    {"SELECT make_interval(days §=> 1)", "=>", "n * INTERVAL"},
    {"SELECT DISTINCT §ON (k) * FROM s", "DISTINCT ON", "GROUP BY key"},
    {"PAUSE §q", "QUERY", ""},
    {"SPARQL §SELECT", "expected \"{\"", "between { and }"},
    {"SPARQL §{ ASK { ?s ?p '} }", "never closed", "end it with }"},
    {"SELECT * FROM CORRELATE(s, points => 8, §4)", "name => value", "before"},
    {"SELECT * FROM CORRELATE(s, points => 8, §Points => 4)", "given twice", "Remove"},
    {"SELECT * FROM a NEAREST JOIN b §USING (x)", "expected ON", "ST_DWithin"},
    {"CREATE STREAM s (a §NUMERIC)", "expected a type", "DOUBLE"},
    {"CREATE STREAM s (a INT §NOT NULL)", "NOT NULL", "IS NOT NULL"},
    {"SELECT * FROM a LEFT JOIN §(b JOIN c ON p) ON q", "in parentheses", "(SELECT"},
    {"SELECT * FROM §((a JOIN b ON p) JOIN c ON q)", "in parentheses", "(SELECT"},
    {"SELECT * FROM §(a AS x CROSS JOIN b)", "in parentheses", "(SELECT"},
    {"SELECT * FROM (§SELCT a AS b) c", "expected SELECT", "Try SELECT"},
    {"SELECT * FROM §VALUES (1)", "VALUES cannot", "UNION ALL"},
    {"SELECT a IN (§SELECT b FROM t)", "subquery", "join"},
    {"SELECT f(a) OVER §w FROM t", "no window \"w\"", "WINDOW"},
    {"SELECT f(a) OVER (ROWS §BETWEEN CURRENT ROW AND 1 PRECEDING)", "ends before it starts", "earlier"},
    {"SELECT 1 UNION §SELECT 2", "expected ALL", "DISTINCT"},
    {"SELECT 1 LIMIT §-1", "LIMIT cannot be negative", ""},
    {"SELECT * FROM §data.csv", "\"data\"", "single quotes"},
    {"SELECT * FROM a JOIN b §WHERE c", "ON or USING", "CROSS JOIN"},
    {"SELECT * FROM a §NATURAL JOIN b", "NATURAL JOIN", "USING"},
    {"SELECT * FROM a §QUALIFY row_number() OVER () = 1", "QUALIFY", "subquery"},
    {"SELECT floor(ts §TO HOUR)", "TO", "date_trunc"},
    {"SELECT * FROM §(VALUES (1)) v", "VALUES cannot", "UNION ALL"},
    {"SELECT * FROM (SELECT 1) v §(x)", "no list of columns", "WITH"},
    {"SELECT * FROM a, b §RIGHT JOIN c ON p", "follow a comma", "subquery"},
    {"SELECT * FROM s a §[ROWS 5]", "before the alias", "s [ROWS 5] a"},
    {"SELECT * FROM s [RANGE §5]", "needs a unit", "INTERVAL"},
    {"SELECT * FROM s [ROWS §0]", "more than zero", ""},
    {"SELECT * FROM TUMBLE(s, §INTERVAL '1' SECOND)", "time column", "TUMBLE(stream, ts,"},
    {"SELECT * FROM HOP(s, ts, INTERVAL '1' SECOND§)", "expected \",\"", "the slide, then the size"},
    {"SELECT * FROM TUMBLE(s, ts, §INTERVAL '0' SECOND)", "more than zero", ""},
    {"SELECT count(*) FROM s GROUP BY §TUMBLINGWINDOW(ss, 10)", "TUMBLINGWINDOW", "FROM TUMBLE(stream"},
    {"SELECT count(*) FROM s GROUP BY k, §HoppingWindow(ss, 10, 5)", "HoppingWindow", "FROM HOP(stream"},
    {"CREATE TABLE t (ts TIMESTAMP(3), §WATERMARK FOR ts AS ts)", "WATERMARK", "CREATE STREAM"},
    {"INSERT INTO t §SELECT * FROM s", "not a SELECT", "CREATE SINK"},
    {"INSERT INTO t VALUES (1, 2), §(3)", "1 value, but the first has 2", "NULL"},
    {"CREATE STREAM s (a INT, §A TEXT)", "column \"A\" is given twice", "letter case"},
    {"CREATE STREAM s (a §TIMESTMP)", "a type", "TIMESTAMP"},
    {"CREATE STREAM s (§from TEXT)", "a column's name", "double quotes"},
    {"CREATE STREAM s (a INT §PRIMARY KEY)", "PRIMARY KEY", "CREATE TABLE"},
    {"CREATE STREAM s (WATERMARK FOR a AS §b)", "that column less a delay", "WATERMARK FOR ts"},
    {"CREATE STREAM s WITH (path = 'a', §path = 'b')", "option \"path\" is given twice", "Remove"},
    {"CREATE STREAM s WITH (path = §a.csv)", "a value", "single quotes"},
    {"CREATE STREAM s §AS SELECT 1", "from a SELECT", "CREATE QUERY"},
};

static void test_refusals_give_the_place_the_cause_and_a_hint(BRAID_UNUSED void **state)
{
    for (size_t i = 0; i < BRAID_COUNT(refusals); i++) {
        const char *marked = refusals[i].text, *mark = must(strstr(marked, "§"));
        const int offset = (int)(mark - marked);
        const char *text = must(braid_arena_print(&test_arena, "%.*s%s", offset, marked, mark + strlen("§")));
        braid_error error = {0};
        if (parse_text(text, &error) != BRAID_ERR_SYNTAX || error.offset != (uint32_t)offset ||
            !strstr(error.message, refusals[i].message) || !strstr(error.hint, refusals[i].hint))
            stop_test("%s gave %u: %s. %s", marked, error.column, error.message, error.hint);
    }
}

static void expect_limit(const char *text, const char *limit)
{
    braid_error error;
    assert_int_equal(parse_text(text, &error), BRAID_ERR_LIMIT);
    assert_contains(error.message, limit);
}

static void test_nesting_stops_at_its_limit(BRAID_UNUSED void **state)
{
    static const char *const forms[][4] = {
        {"SELECT ", "(", "1", ")"},
        {"SELECT ", "f(", "1", ")"},
        {"SELECT ", "NOT ", "a", ""},
        {"SELECT ", "- ", "a", ""},
        {"SELECT ", "a IN (", "1", ")"},
        {"SELECT ", "CASE WHEN a THEN ", "1", " END"},
        {"SELECT ", "f() OVER (ORDER BY ", "1", ")"},
        {"", "(", "SELECT 1", ")"},
        {"", "SELECT * FROM (", "SELECT 1", ")"},
        {"", "WITH w AS (", "SELECT 1", ") SELECT 1"},
    };
    for (size_t i = 0; i < BRAID_COUNT(forms); i++) {
        const char *const *form = forms[i];
        statement_of(repeated(form[0], form[1], form[2], form[3], BRAID_MAX_NESTING));
        expect_limit(repeated(form[0], form[1], form[2], form[3], BRAID_MAX_NESTING + 1), "200");
    }
    expect_limit(repeated("SELECT a", "::TIMESTAMP(1", "", "", 20000), "200");
}

static void test_chains_and_lists_stop_at_their_limits(BRAID_UNUSED void **state)
{
    assert_string_equal(sql_of(expr_of(repeated("a", " + a", "", "", 999))), repeated("a", " + a", "", "", 999));
    expect_limit(repeated("SELECT a", " + a", "", "", 1000), "1000");
    expect_limit(repeated("SELECT a", "::TEXT", "", "", 1000), "1000");
    expect_limit(repeated("SELECT a FROM s", ", UNNEST(a) x", "", "", 1000), "1000");
    expect_limit(repeated("", "SELECT 1 FROM a, b, c, d, (", "SELECT 1", ")", 199), "1000");
    statement_of(repeated("SELECT a FROM s", ", s", "", "", BRAID_MAX_JOIN_INPUTS - 1));
    expect_limit(repeated("SELECT a FROM s", ", s", "", "", BRAID_MAX_JOIN_INPUTS), "32");
    statement_of(repeated("SELECT 1", ",1", "", "", BRAID_MAX_COLUMNS - 1));
    expect_limit(repeated("SELECT 1", ",1", "", "", BRAID_MAX_COLUMNS), "8192");
    const size_t filling = (BRAID_MAX_STATEMENT_BYTES - strlen("SELECT '1234567'")) / 8;
    assert_int_equal(statement_of(repeated("SELECT '", "12345678", "1234567';", "", filling))->length, 1 << 20);
    expect_limit(repeated("SELECT '", "12345678", "12345678'", "", filling), "1 MiB");
}

static const char tour[] =
    "SET timezone = 'UTC'; CREATE STREAM s (ts TIMESTAMP(3), \"é\" TEXT PATH '$.a', n AS -1.5e3 * `é`::INT,\n"
    "  WATERMARK FOR ts AS ts - INTERVAL '2' SECOND) WITH (path = E'a\\n', skip = -1); /* a */ -- b\n"
    "CREATE TABLE t (k INT PRIMARY KEY) FROM s; INSERT INTO t (k) VALUES (1), (NULL); DELETE FROM t WHERE k IN (1, "
    "2);\n"
    "EXPLAIN WITH w AS (SELECT s.* FROM 'f.csv' s) SELECT CASE WHEN a IS NOT NULL THEN trim(BOTH 'x' FROM b) END,\n"
    "  sum(DISTINCT a) FILTER (WHERE a NOT LIKE b) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING), f() OVER v\n"
    "FROM TABLE(SESSION(TABLE s PARTITION BY k, DESCRIPTOR(ts), INTERVAL '1' DAY)) a LEFT JOIN b [RANGE 5 SECONDS] ON "
    "p\n"
    "CROSS JOIN UNNEST(j -> 'a') AS x GROUP BY 1 WINDOW v AS () UNION ALL (SELECT 1) ORDER BY 1 DESC LIMIT 3 EMIT "
    "CHANGES;";

// The copy has no terminator, so that AddressSanitizer sees a read past the end.
static void expect_tree_or_placed_error(const char *text, size_t length)
{
    char *copy = memcpy(must(test_malloc(length + 1)), text, length);
    const braid_arena_mark mark = braid_arena_here(&test_arena);
    braid_error error;
    BRAID_POISON(copy + length, 1);
    if (parse_script(copy, length, &test_arena, &error) != BRAID_OK) {
        assert_true(error.status == BRAID_ERR_SYNTAX && error.line > 0 && error.offset <= length);
        assert_true(braid_utf8_valid(error.message, strlen(error.message)));
    }
    BRAID_UNPOISON(copy + length, 1);
    braid_arena_rewind(&test_arena, mark);
    test_free(copy);
}

static void test_cut_and_mangled_scripts_are_parsed_or_refused(BRAID_UNUSED void **state)
{
    for (size_t length = 0; length < sizeof tour; length++)
        expect_tree_or_placed_error(tour, length);
    uint64_t seed = 1;
    for (size_t round = 0; round < 2000; round++) {
        char text[sizeof tour];
        memcpy(text, tour, sizeof tour);
        const size_t length = 1 + random_below(&seed, 12), to = random_below(&seed, sizeof tour - length);
        memcpy(text + to, tour + random_below(&seed, sizeof tour - length), length);
        if (round % 4 == 0)
            text[random_below(&seed, sizeof tour)] = (char)random_next(&seed);
        expect_tree_or_placed_error(text, sizeof tour - 1);
    }
}

static braid_status parse_tour(braid_memory *memory, BRAID_UNUSED void *user)
{
    braid_arena arena = {.memory = memory};
    const braid_status status = parse_script(tour, strlen(tour), &arena, NULL);
    braid_arena_fini(&arena);
    return status;
}

static void test_running_out_of_memory_is_reported(BRAID_UNUSED void **state)
{
    fail_each_allocation(parse_tour, NULL);
}

static void test_the_acceptance_cases_parse(BRAID_UNUSED void **state)
{
    const char *pattern =
        must(braid_arena_print(&test_arena, "%s/{core,sql,time,formats,real}/*/query.sql", shared_path("cases")));
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        braid_error error;
        if (parse_text(read_whole_file(&test_arena, found.gl_pathv[i], NULL), &error) != BRAID_OK)
            stop_test("%s:%u:%u: %s", found.gl_pathv[i], error.line, error.column, error.message);
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PARSER_TEST(test_refusals_give_the_place_the_cause_and_a_hint),
        PARSER_TEST(test_nesting_stops_at_its_limit),
        PARSER_TEST(test_chains_and_lists_stop_at_their_limits),
        PARSER_TEST(test_cut_and_mangled_scripts_are_parsed_or_refused),
        PARSER_TEST(test_running_out_of_memory_is_reported),
        PARSER_TEST(test_the_acceptance_cases_parse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
