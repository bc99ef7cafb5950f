/// Runs commands as a user would: through bash, in the scratch folder, with the built programs first on the PATH.
#pragma once

#include "tests/support/support.h"

#include <sys/types.h>

/// What one of a command's outputs has given so far.
typedef struct {
    int descriptor; ///< -1 after its end.
    const char *text;
    size_t length;
} shell_output;

/// It and its texts last until the program exits.
typedef struct {
    pid_t pid;
    int input;
    shell_output out, err;
    int status; ///< Once finished: the exit status, or 128 and the signal.
} shell_job;

const char *put_file(const char *name, const char *text);
char *get_file(const char *path);

/// A command that is to get signals must start with `exec`.
shell_job *shell_start(const char *command);

/// The same, but both outputs go to one terminal, which is read as `out`. Its lines end with a bare line feed.
shell_job *shell_start_on_terminal(const char *command);

void shell_send(shell_job *job, const char *text);

/// Read until `output`, which is one of the job's, holds `text`. The test fails if it ends first.
void shell_await(shell_job *job, const shell_output *output, const char *text);

/// Read both outputs to their ends, and wait for the exit. Standard input stays open until then.
shell_job *shell_wait(shell_job *job);

/// End standard input, and wait.
shell_job *shell_finish(shell_job *job);
shell_job *shell_run(const char *command);

/// Run a command, and fail unless it gives this status and exactly this output. Returns its standard error.
const char *expect_run(const char *command, int status, const char *out);

/// Install the build under the scratch folder, where `cc`, pkg-config, CMake and the loader will find it.
void install_build(void);
