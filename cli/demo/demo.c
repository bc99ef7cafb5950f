#include "demo.h"

static const struct {
    const char *name;
    int (*take)(const braid_arguments *arguments);
} tours[] = {{"disks", braid_demo_disks},
             {"map", braid_demo_map},
             {"correlate", braid_demo_correlate},
             {"overlay", braid_demo_overlay}};

static int run(braid_arguments *arguments)
{
    for (size_t i = 0; i < BRAID_COUNT(tours); i++)
        if (!arguments->name || strcmp(arguments->name, tours[i].name) == 0)
            return tours[i].take(arguments);
    braid_say("there is no demo \"%s\"; try \"braid demo disks\"", arguments->name);
    return EXIT_REFUSED;
}

const braid_command braid_demo_command = {
    .name = "demo",
    .summary = "Take a tour on generated data",
    .usage = "[disks | map | correlate | overlay] [--cores N]",
    .flags_help = "  disks      The power of eight disks, joined eight ways, with and without forking (the default)\n"
                  "  map        A drive through a town that warns of an incident ahead, drawn in braid-map.svg\n"
                  "  correlate  Sensors of which a group starts to move together, drawn in braid-correlate.svg\n"
                  "  overlay    Three servers on loopback that share out a crowd of subscriptions; needs nats-server\n"
                  "  --cores N  How many cores to use; by default all that the process may\n",
    .takes = TAKES_CORES | TAKES_NAME,
    .run = run,
};
