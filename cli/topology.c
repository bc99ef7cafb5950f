#include "cli.h"

#include <inttypes.h>
#include <stdio.h>

static void print_machine(const braid_topology *topology, size_t seats)
{
    printf("%s%s\n", topology->model, topology->is_real ? "" : " (synthetic)");
    printf("%zu of %zu cores in use, on %zu NUMA node%s", BRAID_MIN(seats, topology->count), topology->count,
           topology->node_count, topology->node_count == 1 ? "" : "s");
    if (topology->usable < topology->count)
        printf("; a control group allows the time of %zu", topology->usable);
    if (seats > topology->count)
        printf("; %zu threads share them", seats);
    printf("\ncaches:");
    for (size_t level = 0; level < BRAID_COUNT(topology->cache_bytes); level++)
        if (topology->cache_bytes[level])
            printf("  L%zu %" PRIu64 " KiB", level + 1, topology->cache_bytes[level] >> 10);
    printf("\n\n");
}

static void print_seats(const braid_scheduler *scheduler)
{
    const size_t seats = braid_scheduler_seats(scheduler);
    printf("core  physical  cache  node  package  runs    sends branches to\n");
    for (size_t seat = 0; seat < seats; seat++) {
        const braid_core *core = braid_scheduler_core(scheduler, seat);
        printf("%4u  %8u  %5u  %4u  %7u  %-6s ", core->cpu, core->physical, core->cache, core->node, core->package,
               seat ? "worker" : "host");
        for (size_t rank = 0; rank + 1 < BRAID_MIN(seats, 9); rank++)
            printf(" %u", braid_scheduler_core(scheduler, braid_scheduler_neighbour(scheduler, seat, rank))->cpu);
        printf(seats > 9 ? " ...\n" : "\n");
    }
}

static void print_handoff(braid_scheduler *scheduler)
{
    const double round_trip_ns = braid_scheduler_measure_round_trip_ns(scheduler);
    if (braid_scheduler_seats(scheduler) == 1)
        printf("\nWith one core, nothing is handed off.\n");
    else if (round_trip_ns == 0)
        printf("\nThe nearest worker never answered in time: its core is busy.\n");
    else
        printf("\nhand-off: %.0f ns to the nearest worker and back (median of 1,000).\n"
               "A fork pays for two branches of more than about that each.\n",
               round_trip_ns);
}

static int run(braid_arguments *arguments)
{
    braid_scheduler *scheduler;
    braid_error error;
    if (braid_scheduler_new(arguments->arena.memory, &(braid_scheduler_options){.cores = arguments->cores}, &scheduler,
                            &error) != BRAID_OK)
        return braid_say_error(&error, NULL, NULL, 0);
    print_machine(braid_scheduler_topology(scheduler), braid_scheduler_seats(scheduler));
    print_seats(scheduler);
    print_handoff(scheduler);
    braid_scheduler_free(scheduler);
    return EXIT_DONE;
}

const braid_command braid_topology_command = {
    .name = "topology",
    .summary = "Print the cores, caches and NUMA nodes in use, and the measured cost of a hand-off",
    .usage = "[--cores N]",
    .flags_help = "  --cores N  How many cores to use; by default all that the process may\n",
    .takes = TAKES_CORES,
    .run = run,
};
