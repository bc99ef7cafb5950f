// `braid http`, which `braid serve --http` starts.
#include "cli.h"

#include "server/server.h"

static int run(braid_arguments *arguments)
{
    braid_error error;
    if (braid_http_run(arguments->arena.memory, &error) == BRAID_OK)
        return EXIT_DONE;
    return braid_say_failure(&error);
}

const braid_command braid_http_command = {
    .name = "http",
    .summary = "The process that speaks HTTP for a server, which starts it by itself",
    .usage = "",
    .flags_help = "",
    .run = run,
};
