// Help, bad usage and refused statements.
#include "shell.h"

static void test_help_and_version_go_to_standard_output(BRAID_UNUSED void **state)
{
    expect_run("braid --version", 0, "braid " BRAID_VERSION "\n");
    const char *help = shell_run("braid --help")->out.text;
    assert_string_equal(expect_run("braid", 2, ""), help);
    static const char *const commands[] = {"run", "explain", "topology", "demo"};
    for (size_t i = 0; i < BRAID_COUNT(commands); i++) {
        const char *flags = shell_run(text_of("braid %s --help", commands[i]))->out.text;
        assert_contains(help, text_of("\n  %s ", commands[i]));
        assert_contains(flags, text_of("Usage: braid %s", commands[i]));
        expect_run(text_of("braid help %s", commands[i]), 0, flags);
    }
}

static void test_bad_usage_is_refused_with_its_cause(BRAID_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"rn", "try \"braid run\""},
        {"run", "run needs a script"},
        {"run -e", "-e takes SQL text"},
        {"run --core 2", "try --cores"},
        {"run --cores 0 -e 'SELECT 1'", "--cores takes a number from 1 to 1024, not \"0\""},
        {"run --memory=lots -e 'SELECT 1'", "--memory takes a size"},
        {"run --strict=yes -e 'SELECT 1'", "--strict takes no value"},
        {"run --format xml -e 'SELECT 1'", "--format takes json, csv or table, not \"xml\""},
        {"run --set parallel -e 'SELECT 1'", "--set takes KEY=VALUE"},
        {"run --set paralel=never -e 'SELECT 1'", "hint: Try parallel."},
        {"run absent.sql", "cannot open \"absent.sql\""},
        {"run 'SELECT 1'", "put -e before it"},
        {"run readings.csv", "braid run -e \"SELECT * FROM 'readings.csv'\""},
        {"explain --analyze --format dot -e 'SELECT 1'", "--analyze gives text"},
        {"topology --strict", "topology has no flag \"--strict\""},
        {"topology now", "topology does not take \"now\""},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const char *message = expect_run(text_of("braid %s", cases[i][0]), 2, "");
        assert_contains(message, cases[i][1]);
    }
}

static void test_a_refused_statement_shows_its_place_and_stops_the_script(BRAID_UNUSED void **state)
{
    put_file("q.sql", "CREATE STREAM s (temp DOUBLE); SELECT 1 AS before;\nSELECT\ttmp FROM s;\nSELECT 2 AS after;\n");
    assert_string_equal(expect_run("braid run q.sql -e 'SELECT 3'", 2, "{\"before\":1}\n"),
                        "q.sql:2:8: there is no column \"tmp\"\n"
                        "  SELECT tmp FROM s;\n"
                        "         ^\n"
                        "hint: Try the column \"temp\".\n");
}

static void test_the_caret_allows_for_wide_characters_and_long_lines(BRAID_UNUSED void **state)
{
    const char *message = expect_run("braid run -e \"SELECT '温度°', x\"", 2, "");
    assert_contains(message, "-e:1:15: ");
    assert_contains(message, text_of("\n  %16s^\n", ""));
    message = expect_run(text_of("braid run -e 'SELECT %500sx%500s'", "", ""), 2, "");
    assert_contains(message, text_of("\n  ...%80sx%79s...\n  %83s^\n", "", "", ""));
}

static void test_messages_cannot_drive_the_terminal(BRAID_UNUSED void **state)
{
    put_file("loud.csv", "n\n1\n\033[2J\n");
    const char *message = expect_run(
        "braid run -e \"CREATE STREAM s (n INT) WITH (path = 'loud.csv'); SELECT n FROM s\"", 3, "{\"n\":1}\n");
    assert_contains(message, "[2J");
    assert_null(strchr(message, '\033'));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_help_and_version_go_to_standard_output),
        cmocka_unit_test(test_bad_usage_is_refused_with_its_cause),
        cmocka_unit_test(test_a_refused_statement_shows_its_place_and_stops_the_script),
        cmocka_unit_test(test_the_caret_allows_for_wide_characters_and_long_lines),
        cmocka_unit_test(test_messages_cannot_drive_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
