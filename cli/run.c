#include "cli.h"

#include <unistd.h>

static int run(braid_arguments *arguments)
{
    static const char *const formats[] = {
        [BRAID_OUTPUT_JSON] = "json", [BRAID_OUTPUT_CSV] = "csv", [BRAID_OUTPUT_TABLE] = "table", NULL};
    const bool is_terminal = isatty(STDOUT_FILENO);
    size_t format = is_terminal ? BRAID_OUTPUT_TABLE : BRAID_OUTPUT_JSON;
    if (braid_arguments_format(arguments, formats, &format) != EXIT_DONE)
        return EXIT_REFUSED;
    braid_printer printer = {
        (braid_output_format)format, {.memory = arguments->arena.memory}, .is_terminal = is_terminal};
    const int status = braid_run_scripts(arguments, BRAID_SCRIPTED, &printer, NULL, NULL);
    braid_buffer_fini(&printer.buffer);
    return status;
}

const braid_command braid_run_command = {
    .name = "run",
    .summary = "Run scripts until their inputs end, or until SIGINT or SIGTERM",
    .usage = "(FILE.sql | PLANS.ttl | -e SQL)... [FLAG]...",
    .flags_help = "  --format F       table (the default on a terminal), json (JSON Lines) or csv\n"
                  "  --cores N        How many cores to use; by default all that the process may\n"
                  "  --memory SIZE    Past this the largest query is stopped; by default half of the machine's\n"
                  "  --set KEY=VALUE  As SET: parallel, join_strategy or timezone\n"
                  "  --plugin FILE    Load functions and connectors from a shared library\n"
                  "  --strict         Stop at the first rejected row, with status 1\n"
                  "  --spin           Keep idle workers awake\n\n"
                  "Example: braid run -e \"SELECT * FROM 'readings.csv' WHERE temp > 30\"\n",
    .takes = TAKES_SCRIPTS | NEEDS_SCRIPT | TAKES_ENGINE | TAKES_CORES | TAKES_FORMAT | TAKES_STRICT | TAKES_SPIN,
    .run = run,
};
