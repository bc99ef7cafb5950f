#include "cli.h"

static int run(braid_arguments *arguments)
{
    braid_printer printer;
    if (braid_printer_init(&printer, arguments) != EXIT_DONE)
        return EXIT_REFUSED;
    return braid_printer_fini(&printer, braid_run_scripts(arguments, BRAID_SCRIPTED, &printer, NULL, NULL));
}

const braid_command braid_run_command = {
    .name = "run",
    .summary = "Run scripts until their inputs end, or until SIGINT or SIGTERM",
    .usage = "(FILE.sql | PLANS.ttl | -e SQL)... [FLAG]...",
    .flags_help = "  --format F       table (the default on a terminal), json (JSON Lines) or csv\n"
                  "  --cores N        How many cores to use; by default all that the process may\n"
                  "  --memory SIZE    Past this the largest query is stopped; by default half of the machine's\n"
                  "  --dir DIR        Save checkpoints there, and go on from the last\n"
                  "  --set KEY=VALUE  As SET: parallel, join_strategy, timezone or checkpoint_interval\n"
                  "  --plugin FILE    Load functions, aggregates and connectors from a shared library\n"
                  "  --strict         Stop at the first rejected row, with status 1\n"
                  "  --spin           Keep idle workers awake\n\n"
                  "Example: braid run -e \"SELECT * FROM 'readings.csv' WHERE temp > 30\"\n",
    .takes = TAKES_SCRIPTS | TAKES_DIR | NEEDS_SCRIPT | TAKES_ENGINE | TAKES_CORES | TAKES_FORMAT | TAKES_STRICT |
             TAKES_SPIN,
    .run = run,
};
