/// The cores that this process may use, and how far apart they are.
#pragma once

#include "base/base.h"

#include <pthread.h>

enum { BRAID_MAX_CORES = 1024 };

/// A hardware thread. Two that have the same number in a field share that thing.
typedef struct {
    unsigned cpu; ///< The operating system's number for it.
    unsigned physical, cache, node, package;
} braid_core;

typedef struct {
    /// Nearest to the opening thread first, and a core's second hardware thread only after every first one. So any
    /// leading part of them is a good choice of that many.
    braid_core *cores;
    size_t count;
    size_t usable; ///< `count`, or fewer under a control group's CPU limit.
    size_t node_count;
    uint64_t cache_bytes[3]; ///< Levels 1 to 3; 0 if unknown.
    char model[64];
    bool is_real; ///< False for a synthetic machine, to which nothing is bound.
    struct hwloc_topology *hwloc;
} braid_topology;

/// Describe this machine, within the process's affinity; or the one that `synthetic` spells as hwloc does.
braid_status braid_topology_init(braid_topology *topology, braid_memory *memory, const char *synthetic,
                                 braid_error *error);
void braid_topology_fini(braid_topology *topology);

/// The best place to send a branch comes first. A second hardware thread is nearest of all, but it shares its core's
/// arithmetic, so it comes after the cores that share a cache.
typedef enum {
    BRAID_SAME_CACHE = 1,
    BRAID_SAME_CORE,
    BRAID_SAME_NODE,
    BRAID_SAME_PACKAGE,
    BRAID_OTHER_PACKAGE,
    BRAID_SAME_THREAD, ///< Two seats share it.
} braid_distance;

braid_distance braid_core_distance(const braid_core *from, const braid_core *to);

void braid_topology_pin(const braid_topology *topology, pthread_t thread, const braid_core *core);

/// The heap whose pages are on a core's NUMA node, for braid_memory.
unsigned braid_topology_heap(const braid_topology *topology, const braid_core *core);

/// The tightest limits on this process's control groups, of either version, or 0 for none. `root` is "" but in tests.
typedef struct {
    double cpus;
    uint64_t memory_bytes;
} braid_cgroup_limits;

braid_cgroup_limits braid_cgroup_read(const char *root);

/// Half of the machine's memory, or of what the control groups allow if that is less.
size_t braid_default_memory_limit(const char *root);
