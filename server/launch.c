// Starting one of a server's processes, and the engine in it.
#include "orders.h"

#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <unistd.h>

enum { FOLDER_PAUSE_MS = 10 };

braid_status braid_program_launch(const char *program, const braid_launch *launch, pid_t *out, braid_error *error)
{
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    for (int i = 0; !failure && i < launch->count; i++)
        failure = posix_spawn_file_actions_adddup2(&actions, launch->inherited[i], launch->first + i);
    if (!failure)
        failure = posix_spawn(out, program, &actions, NULL, launch->words, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? braid_fail_system(error, "start the process", launch->name) : BRAID_OK;
}

braid_status braid_runtime_take_over(const braid_runtime_options *options, int patience_ms, braid_runtime **out,
                                     braid_error *error)
{
    braid_status status = braid_runtime_new(options, out, error);
    for (int waited_ms = 0; status == BRAID_ERR_STATE && waited_ms < patience_ms; waited_ms += FOLDER_PAUSE_MS) {
        (void)poll(NULL, 0, FOLDER_PAUSE_MS);
        status = braid_runtime_new(options, out, error);
    }
    return status;
}
