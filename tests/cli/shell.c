#include "shell.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

// Only a command that hangs ever waits this long.
enum { PATIENCE_MS = 120 * 1000 };

static braid_memory memory;
static braid_arena lasting = {.memory = &memory};

const char *put_file(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}

char *get_file(const char *path)
{
    return read_whole_file(&lasting, path, NULL);
}

static void become_shell(const char *command, const char *folder, int input, int out, int err)
{
    (void)signal(SIGPIPE, SIG_DFL);
    if (chdir(folder) == 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 &&
        dup2(err, STDERR_FILENO) >= 0)
        execlp("bash", "bash", "-e", "-o", "pipefail", "-c", command, NULL);
    _exit(127);
}

// Each pair is the end that is read and the end that is written.
static shell_job *start(const char *command, const int out[2], const int err[2])
{
    const char *folder = scratch_path("");
    const char *script = text_of("PATH='%sbin':'" BRAID_BINARY_DIR "':$PATH\n%s", folder, command);
    int input[2];
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    (void)signal(SIGPIPE, SIG_IGN);
    shell_job *job = must(BRAID_ARENA_NEW(&lasting, shell_job, 1));
    *job = (shell_job){fork(), input[1], {out[0], "", 0}, {err[0], "", 0}, -1};
    assert_true(job->pid >= 0);
    if (job->pid == 0)
        become_shell(script, folder, input[0], out[1], err[1]);
    close(input[0]);
    close(out[1]);
    close(err[1]);
    return job;
}

shell_job *shell_start(const char *command)
{
    int out[2], err[2];
    assert_int_equal(pipe2(out, O_CLOEXEC), 0);
    assert_int_equal(pipe2(err, O_CLOEXEC), 0);
    return start(command, out, err);
}

shell_job *shell_start_on_terminal(const char *command)
{
    const int screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
    const int terminal = open(must(ptsname(screen)), O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    assert_int_equal(tcgetattr(terminal, &modes), 0);
    cfmakeraw(&modes);
    assert_int_equal(tcsetattr(terminal, TCSANOW, &modes), 0);
    return start(command, (int[]){screen, terminal}, (int[]){-1, fcntl(terminal, F_DUPFD_CLOEXEC, 0)});
}

void shell_send(shell_job *job, const char *text)
{
    assert_int_equal(write(job->input, text, strlen(text)), strlen(text));
}

// A terminal ends with an error, and a pipe with no bytes.
static void read_some(shell_output *output)
{
    char bytes[64 * 1024];
    const ssize_t got = read(output->descriptor, bytes, sizeof bytes);
    if (got > 0) {
        output->text = text_of("%s%.*s", output->text, (int)got, bytes);
        output->length += (size_t)got;
        return;
    }
    close(output->descriptor);
    output->descriptor = -1;
}

static void read_next(shell_job *job)
{
    struct pollfd ready[] = {{job->out.descriptor, POLLIN, 0}, {job->err.descriptor, POLLIN, 0}};
    if (poll(ready, 2, PATIENCE_MS) <= 0) {
        kill(job->pid, SIGKILL);
        stop_test("the command hangs after printing:\n%s%s", job->out.text, job->err.text);
    }
    if (ready[0].revents)
        read_some(&job->out);
    if (ready[1].revents)
        read_some(&job->err);
}

void shell_await(shell_job *job, const shell_output *output, const char *text)
{
    while (!strstr(output->text, text)) {
        if (output->descriptor < 0)
            stop_test("the command ended without \"%s\":\n%s%s", text, job->out.text, job->err.text);
        read_next(job);
    }
}

static void end_input(shell_job *job)
{
    if (job->input >= 0)
        close(job->input);
    job->input = -1;
}

shell_job *shell_wait(shell_job *job)
{
    while (job->out.descriptor >= 0 || job->err.descriptor >= 0)
        read_next(job);
    int status;
    assert_int_equal(waitpid(job->pid, &status, 0), job->pid);
    job->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    end_input(job);
    return job;
}

shell_job *shell_finish(shell_job *job)
{
    end_input(job);
    return shell_wait(job);
}

shell_job *shell_run(const char *command)
{
    return shell_finish(shell_start(command));
}

const char *expect_run(const char *command, int status, const char *out)
{
    const shell_job *job = shell_run(command);
    if (job->status != status || strcmp(job->out.text, out) != 0)
        stop_test("%s\nshould give status %d and:\n%s\nbut gave %d and:\n%s%s", command, status, out, job->status,
                  job->out.text, job->err.text);
    return job->err.text;
}

// A program that links a sanitized library needs the sanitizers itself, so `cc` adds them.
void install_build(void)
{
    expect_run("cmake --install '" BRAID_BINARY_DIR "' --prefix installed >/dev/null; mkdir bin", 0, "");
    put_file("bin/cc", "#!/bin/sh\nPATH=${PATH#*:} exec " BRAID_COMPILER " \"$@\"\n");
    const char *libraries =
        shell_run("chmod +x bin/cc; find \"$PWD/installed\" -name libbraid.so -printf %h")->out.text;
    assert_int_equal(setenv("LD_LIBRARY_PATH", libraries, 1), 0);
    assert_int_equal(setenv("PKG_CONFIG_PATH", text_of("%s/pkgconfig", libraries), 1), 0);
    assert_int_equal(setenv("CMAKE_PREFIX_PATH", scratch_path("installed"), 1), 0);
}
