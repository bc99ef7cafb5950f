#include "topology.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// The first two numbers in a file, or 0 for each that is absent, negative or "max".
static void read_numbers(const char *folder, const char *name, uint64_t numbers[2])
{
    char path[PATH_MAX + 32], text[64] = "";
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    const bool readable = file && fgets(text, sizeof text, file) && text[0] != '-';
    if (file)
        (void)fclose(file);
    char *rest = text;
    numbers[0] = readable ? strtoull(text, &rest, 10) : 0;
    numbers[1] = readable ? strtoull(rest, NULL, 10) : 0;
}

static void tighten_cpus(braid_cgroup_limits *limits, uint64_t quota, uint64_t period)
{
    if (quota && period && (limits->cpus == 0 || (double)quota / (double)period < limits->cpus))
        limits->cpus = (double)quota / (double)period;
}

static void tighten_memory(braid_cgroup_limits *limits, const char *folder, const char *name)
{
    uint64_t bytes[2];
    read_numbers(folder, name, bytes);
    if (bytes[0] && bytes[0] < UINT64_C(1) << 62 && (!limits->memory_bytes || bytes[0] < limits->memory_bytes))
        limits->memory_bytes = bytes[0];
}

static void tighten(braid_cgroup_limits *limits, const char *folder)
{
    uint64_t quota[2], period[2];
    read_numbers(folder, "cpu.max", quota);
    tighten_cpus(limits, quota[0], quota[1]);
    read_numbers(folder, "cpu.cfs_quota_us", quota);
    read_numbers(folder, "cpu.cfs_period_us", period);
    tighten_cpus(limits, quota[0], period[0]);
    tighten_memory(limits, folder, "memory.max");
    tighten_memory(limits, folder, "memory.limit_in_bytes");
}

// A line is "id:controllers:path". A limit on any group above ours binds us too, and in a container the mount may
// start part of the way down the path, so every level is read.
static void read_hierarchy(braid_cgroup_limits *limits, const char *root, char *line)
{
    char *controllers = strchr(line, ':'), *path = controllers ? strchr(++controllers, ':') : NULL;
    if (!path)
        return;
    *path++ = '\0';
    path[strcspn(path, "\n")] = '\0';
    if (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory"))
        return;
    for (char *cut = strchr(path, '\0'); cut; cut = strrchr(path, '/')) {
        char folder[PATH_MAX];
        *cut = '\0';
        (void)snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controllers, path);
        tighten(limits, folder);
    }
}

braid_cgroup_limits braid_cgroup_read(const char *root)
{
    braid_cgroup_limits limits = {0};
    char line[PATH_MAX / 2];
    (void)snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file)
        return limits;
    while (fgets(line, sizeof line, file))
        read_hierarchy(&limits, root, line);
    (void)fclose(file);
    return limits;
}

size_t braid_default_memory_limit(const char *root)
{
    const uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    const uint64_t group = braid_cgroup_read(root).memory_bytes;
    return (size_t)BRAID_MIN((group ? BRAID_MIN(group, machine) : machine) / 2, SIZE_MAX / 2);
}
