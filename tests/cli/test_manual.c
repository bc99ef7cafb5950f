// The help, the man page and the completions name the commands and flags that the program takes, and no others.
#include "shell.h"

#include <stdlib.h>

#define PACKAGING "'" BRAID_SOURCE_DIR "/packaging'"

// Each list is sorted, with a word on each line.
static const char *sorted(const char *command)
{
    const shell_job *job =
        shell_run(text_of("export LC_ALL=C ASAN_OPTIONS=detect_leaks=0\n{ %s; } | sort -u", command));
    assert_string_equal(job->err.text, "");
    assert_true(job->out.length > 0);
    return job->out.text;
}

static void assert_same(const char *what, const char *found, const char *wanted)
{
    if (strcmp(found, wanted) != 0)
        stop_test("%s has\n%sand should have\n%s", what, found, wanted);
}

// What bash offers for the last word of a line, which is not split further.
static const char *completed(const char *line)
{
    return sorted(
        text_of(". " PACKAGING "/braid.bash; COMP_WORDS=(%s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"
                "_braid braid \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; printf '%%s\\n' \"${COMPREPLY[@]}\"",
                line));
}

static const char *commands(void)
{
    return sorted("braid --help | awk '/^  [a-z]/ {print $1}'");
}

#define EVERY_FLAG "sed -nE 's/^ +\\{\"(-[-a-z]+)\", TAKES_.*/\\1/p' '" BRAID_SOURCE_DIR "/cli/arguments.c'"

// The parser itself is asked. After --help it runs nothing.
static const char *flags_taken_by(const char *command)
{
    return sorted(text_of("echo --help; for flag in $(" EVERY_FLAG "); do"
                          "  [[ $(braid %s --help $flag 2>&1) == *'has no flag'* ]] || printf '%%s\\n' $flag; done",
                          command));
}

// The words that match `pattern` in a command's section of the man page.
static const char *in_section(const char *command, const char *pattern)
{
    return text_of("tr -d '\\\\' <" PACKAGING
                   "/braid.1 | awk '/^\\.S[SH]/ {inside = $3 == \"%s\"} inside' | grep -oP -e '%s'",
                   command, pattern);
}

static void test_the_commands_agree(BRAID_UNUSED void **state)
{
    const char *listed = commands();
    assert_contains(listed, "run\n");
    assert_same("the man page", sorted("awk '/^\\.SS braid/ {print $3}' " PACKAGING "/braid.1"), listed);
    assert_same("the completion", completed("braid ''"), text_of("--help\n--version\n%s", listed));
    assert_string_equal(completed("braid su"), "subscribe\n");
}

// The completions read each command's help, so this holds that to the parser too.
static void test_the_flags_of_each_command_agree(BRAID_UNUSED void **state)
{
    char *rest = text_of("%s", commands());
    for (const char *command; *(command = strsep(&rest, "\n"));) {
        const char *taken = flags_taken_by(command);
        assert_same(text_of("the help of %s", command), completed(text_of("braid %s -", command)), taken);
        assert_same(text_of("the man page of %s", command),
                    sorted(text_of("echo --help; %s", in_section(command, " \\K(--[a-z]+|-e)\\b"))), taken);
    }
}

static void test_the_man_page_explains_each_flag(BRAID_UNUSED void **state)
{
    assert_same(
        "the man page",
        sorted("tr -d '\\\\' <" PACKAGING "/braid.1 | sed -n '/^\\.SH FLAGS/,/^\\.SH/p' | grep -oP '^\\.BI? \\K-\\S+'"),
        sorted(EVERY_FLAG));
}

// publish is left out, since it asks the server for the stream before it looks at its format.
static void test_the_formats_agree(BRAID_UNUSED void **state)
{
    static const char *const lines[] = {"run -e ''", "explain -e ''", "sql",        "status",
                                        "top",       "sparql -e ''",  "subscribe s"};
    for (size_t i = 0; i < BRAID_COUNT(lines); i++) {
        const char *command = text_of("%.*s", (int)strcspn(lines[i], " "), lines[i]);
        const char *taken =
            sorted(text_of("braid %s --format none 2>&1 | grep -oP '(takes|,| or) \\K(?!not)\\w+'", lines[i]));
        assert_same(text_of("the completion of %s", command), completed(text_of("braid %s --format ''", command)),
                    taken);
        assert_same(text_of("the man page of %s", command),
                    sorted(text_of("%s | tr -s ', ' '\\n'", in_section(command, "--format \\(\\K[^)]+"))), taken);
    }
}

static void test_the_demos_agree(BRAID_UNUSED void **state)
{
    const char *offered = completed("braid demo ''");
    assert_contains(offered, "disks\n");
    assert_same("the man page", sorted(in_section("demo", "(\\[|\\| )\\K[a-z]+")), offered);
}

// Should a command get as far as to look for a server, it finds none.
static int set_up(BRAID_UNUSED void **state)
{
    return setenv("BRAID_DIR", scratch_path("none"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_commands_agree),
        cmocka_unit_test(test_the_flags_of_each_command_agree),
        cmocka_unit_test(test_the_man_page_explains_each_flag),
        cmocka_unit_test(test_the_formats_agree),
        cmocka_unit_test(test_the_demos_agree),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
