// The shell of `braid sql`, typed at through a terminal.
#include "shell.h"
#include "tests/support/served.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define UP "\033[A"
#define CONTROL_C "\003"
#define CONTROL_D "\004"
#define CONTROL_E "\005"

static const char *folder;
static pid_t server;

static int start_server(BRAID_UNUSED void **state)
{
    server = served_start(folder = served_new_folder());
    assert_true(setenv("BRAID_DIR", folder, 1) == 0 && setenv("TERM", "xterm", 1) == 0 &&
                setenv("BRAID_HISTORY", text_of("%s.history", folder), 1) == 0);
    expect_run("braid sql -e 'CREATE STREAM readings (\"Temp [°C]\" DOUBLE, pressure BIGINT);"
               "              CREATE STREAM reports (price BIGINT)'",
               0, "");
    return 0;
}

static int stop_server(BRAID_UNUSED void **state)
{
    served_stop(server, SIGTERM);
    return 0;
}

// Wait for the text, and forget all up to its end.
static void see(shell_job *job, const char *text)
{
    shell_await(job, &job->out, text);
    job->out.text = strstr(job->out.text, text) + strlen(text);
}

// The prompt is drawn just before the editor takes over the terminal.
static void see_prompt(shell_job *job)
{
    struct termios modes = {.c_lflag = ICANON};
    see(job, "braid> ");
    while (tcgetattr(job->input, &modes) == 0 && modes.c_lflag & ICANON)
        usleep(1000);
}

static shell_job *open_shell(shell_job *job)
{
    const int screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
    assert_int_equal(ioctl(screen, TIOCSWINSZ, &(struct winsize){.ws_row = 40, .ws_col = 120}), 0);
    const int held = open(must(ptsname(screen)), O_RDWR | O_NOCTTY | O_CLOEXEC);
    *job = (shell_job){fork(), fcntl(screen, F_DUPFD_CLOEXEC, 0), {screen, "", 0}, {-1, "", 0}, -1};
    if (job->pid == 0) {
        if (setsid() >= 0 && ioctl(held, TIOCSCTTY, 0) == 0 && dup2(held, 0) >= 0 && dup2(held, 1) >= 0 &&
            dup2(held, 2) >= 0)
            execl(BRAID_BINARY_DIR "/braid", "braid", "sql", "--format", "json", NULL);
        _exit(127);
    }
    close(held);
    see_prompt(job);
    return job;
}

static void converse(shell_job *job, const char *typed, const char *answer)
{
    shell_send(job, typed);
    see(job, answer);
    see_prompt(job);
}

static void leave(shell_job *job, const char *typed)
{
    shell_send(job, typed);
    if (shell_wait(job)->status != 0)
        stop_test("status %d after:\n%s", job->status, job->out.text);
}

static void test_a_statement_runs_at_its_semicolon_and_no_sooner(BRAID_UNUSED void **state)
{
    shell_job *job = open_shell(&(shell_job){0});
    converse(job, "SELECT 'a;\r' -- b;\r/* ; */ || 'é'\r\tAS x; -- done\r", "{\"x\":\"a;\\né\"}");
    converse(job, "SELECT nonsense;\r", "input:1:8: ");
    converse(job, "\\d reports\r", "{\"name\":\"price\"");
    converse(job, "help\r", "Ctrl-R");
    leave(job, "exit\r");
}

static void test_earlier_lines_are_edited_and_statements_are_recalled_in_the_next_shell(BRAID_UNUSED void **state)
{
    shell_job *job = open_shell(&(shell_job){0});
    converse(job, "SELECT 40\rAS answer" UP CONTROL_E " + 2\033[B" CONTROL_E ";\r", "{\"answer\":42}");
    converse(job, UP "\r", "{\"answer\":42}");
    leave(job, CONTROL_D);
    job = open_shell(job);
    converse(job, UP "\r", "{\"answer\":42}");
    leave(job, "\\q\r");
}

static void test_tab_completes_keywords_names_and_the_columns_in_use(BRAID_UNUSED void **state)
{
    shell_job *job = open_shell(&(shell_job){0});
    converse(job, "desc\trea\t;\r", "{\"name\":\"pressure\"");
    shell_send(job, "DESCRIBE re\t");
    see(job, "readings  replace  reports");
    converse(job, "po\t;\r", "{\"name\":\"price\"");
    shell_send(job, "CREATE QUERY q AS SELECT 1 FROM readings WHERE pre\t> tem\t;\r");
    converse(job, "EXPLAIN q;\r", "pressure > \\\"Temp [°C]\\\"");
    leave(job, CONTROL_D);
}

static void test_control_c_ends_a_select_and_the_shell_goes_on(BRAID_UNUSED void **state)
{
    shell_job *job = open_shell(&(shell_job){0});
    shell_send(job, "SELECT price FROM reports; INSERT INTO reports VALUES (5);\r");
    see(job, "{\"price\":5}");
    converse(job, CONTROL_C, "");
    converse(job, "SELECT 2 AS two;\r", "{\"two\":2}");
    converse(job, "DROP STREAM reports; SELECT 3 AS three;\r", "{\"three\":3}");
    leave(job, CONTROL_D);
}

static void test_the_shell_attaches_again_after_a_restart(BRAID_UNUSED void **state)
{
    shell_job *job = open_shell(&(shell_job){0});
    served_stop(server, SIGTERM);
    converse(job, "SHOW STREAMS;\r", "no server is running");
    server = served_start(folder);
    converse(job, "SHOW STREAMS;\r", "{\"name\":\"readings\"");
    leave(job, CONTROL_D);
}

#define WITH_A_SERVER(test) cmocka_unit_test_setup_teardown(test, start_server, stop_server)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_A_SERVER(test_a_statement_runs_at_its_semicolon_and_no_sooner),
        WITH_A_SERVER(test_earlier_lines_are_edited_and_statements_are_recalled_in_the_next_shell),
        WITH_A_SERVER(test_tab_completes_keywords_names_and_the_columns_in_use),
        WITH_A_SERVER(test_control_c_ends_a_select_and_the_shell_goes_on),
        WITH_A_SERVER(test_the_shell_attaches_again_after_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
