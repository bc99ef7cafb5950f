// The workers' shares of the machine. A named process gets a core of its own while that leaves one for each general
// worker, and the general ones divide the rest, a NUMA node at a time. With too few cores, all share all.
#include "inside.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static size_t cores_in_use(const braid_server *server)
{
    return BRAID_MIN(server->options.cores ? server->options.cores : server->topology.usable, server->topology.count);
}

braid_status braid_server_count_general_workers(braid_server *server, braid_error *error)
{
    BRAID_TRY(braid_topology_init(&server->topology, server->memory, NULL, error));
    const braid_core *cores = server->topology.cores;
    const size_t in_use = cores_in_use(server);
    size_t nodes = 0;
    for (size_t i = 0; i < in_use; i++) {
        size_t first = 0;
        while (cores[first].node != cores[i].node)
            first++;
        nodes += first == i;
    }
    server->general_count =
        server->options.processes ? server->options.processes : BRAID_MIN(nodes, BRAID_MAX_PROCESSES / 2);
    if (server->general_count > BRAID_MAX_PROCESSES)
        return braid_fail(error, BRAID_ERR_LIMIT, "more than the limit of %d processes", BRAID_MAX_PROCESSES);
    return BRAID_OK;
}

// It may run on any core, of which it uses `cores`.
static braid_posting post_anywhere(const braid_server *server, size_t cores)
{
    braid_posting posting = {
        .cores = cores, .memory_bytes = braid_runtime_memory_limit(server->runtime), .spin = server->options.spin};
    for (size_t i = 0; i < server->topology.count; i++)
        CPU_SET(server->topology.cores[i].cpu, &posting.cpus);
    return posting;
}

braid_posting braid_server_post_select(const braid_server *server)
{
    braid_posting posting = post_anywhere(server, cores_in_use(server));
    posting.spin = false;
    return posting;
}

static int by_node(const void *a, const void *b)
{
    const braid_core *first = a, *second = b;
    if (first->node != second->node)
        return first->node < second->node ? -1 : 1;
    if (first->physical != second->physical)
        return first->physical < second->physical ? -1 : 1;
    return (first->cpu > second->cpu) - (first->cpu < second->cpu);
}

static braid_posting post(const braid_server *server, size_t home)
{
    const size_t general = server->general_count, named = server->placement->home_count - general;
    const size_t cores = cores_in_use(server);
    if (general + named == 1 || general + named > cores)
        return post_anywhere(server, general + named > 1 ? 1 : BRAID_MAX(server->options.cores, cores));
    braid_core sorted[BRAID_MAX_CORES];
    memcpy(sorted, server->topology.cores, cores * sizeof *sorted);
    qsort(sorted, cores, sizeof *sorted, by_node);
    const size_t first = home < general ? (cores - named) * home / general : cores - 1 - (home - general);
    const size_t end = home < general ? (cores - named) * (home + 1) / general : first + 1;
    braid_posting posting = post_anywhere(server, end - first);
    CPU_ZERO(&posting.cpus);
    for (size_t i = first; i < end; i++)
        CPU_SET(sorted[i].cpu, &posting.cpus);
    return posting;
}

// A thread that is pinned to a core which the worker keeps stays there.
static void move_threads(pid_t pid, const cpu_set_t *cpus)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *threads = opendir(path);
    for (const struct dirent *found; threads && (found = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(found->d_name, NULL, 10);
        cpu_set_t kept;
        if (thread <= 0 || sched_getaffinity(thread, sizeof kept, &kept) != 0)
            continue;
        CPU_AND(&kept, &kept, cpus);
        if (thread == pid || CPU_COUNT(&kept) != 1)
            (void)sched_setaffinity(thread, sizeof *cpus, cpus);
        else
            (void)sched_setaffinity(thread, sizeof kept, &kept);
    }
    if (threads)
        closedir(threads);
}

void braid_server_post_workers(braid_server *server)
{
    for (size_t home = 0; home < server->placement->home_count; home++) {
        braid_process *process = braid_server_find_process(server, server->placement->homes[home]);
        const braid_posting posting = post(server, home);
        if (process->pid && !CPU_EQUAL(&posting.cpus, &process->posting.cpus))
            move_threads(process->pid, &posting.cpus);
        process->posting = posting;
    }
}
