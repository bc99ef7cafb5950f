#include "topology.h"

#include <hwloc.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// hwloc ignores `taskset`, and pinning a thread would escape it. Its own flag for this gives up when the threads of
// the process differ, as they do once another engine has workers, so we restrict to all of them together.
static void restrict_to_process(hwloc_topology_t hwloc)
{
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    if (allowed && hwloc_get_cpubind(hwloc, allowed, HWLOC_CPUBIND_PROCESS) == 0)
        (void)!hwloc_topology_restrict(hwloc, allowed, 0);
    hwloc_bitmap_free(allowed);
}

static braid_status load(braid_topology *topology, const char *synthetic, braid_error *error)
{
    if (hwloc_topology_init(&topology->hwloc) != 0)
        return braid_fail_memory(error);
    hwloc_topology_t hwloc = topology->hwloc;
    if (synthetic && hwloc_topology_set_synthetic(hwloc, synthetic) != 0)
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" does not describe a machine", synthetic);
    if (hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) != 0 ||
        hwloc_topology_load(hwloc) != 0)
        return braid_fail_system(error, "read the topology of", "this machine");
    topology->is_real = hwloc_topology_is_thissystem(hwloc);
    if (topology->is_real)
        restrict_to_process(hwloc);
    return BRAID_OK;
}

static unsigned number_of(hwloc_topology_t hwloc, hwloc_obj_type_t type, hwloc_obj_t thread, unsigned otherwise)
{
    const struct hwloc_obj *above = hwloc_get_ancestor_obj_by_type(hwloc, type, thread);
    return above ? above->logical_index : otherwise;
}

static braid_core describe_core(hwloc_topology_t hwloc, hwloc_obj_t thread)
{
    const unsigned package = number_of(hwloc, HWLOC_OBJ_PACKAGE, thread, 0);
    return (braid_core){
        .cpu = thread->os_index,
        .physical = number_of(hwloc, HWLOC_OBJ_CORE, thread, thread->logical_index),
        .cache = number_of(hwloc, HWLOC_OBJ_L3CACHE, thread, number_of(hwloc, HWLOC_OBJ_L2CACHE, thread, package)),
        .node = (unsigned)BRAID_MAX(hwloc_bitmap_first(thread->nodeset), 0),
        .package = package,
    };
}

braid_distance braid_core_distance(const braid_core *from, const braid_core *to)
{
    if (from->cpu == to->cpu)
        return BRAID_SAME_THREAD;
    if (from->physical == to->physical)
        return BRAID_SAME_CORE;
    if (from->node == to->node)
        return from->cache == to->cache ? BRAID_SAME_CACHE : BRAID_SAME_NODE;
    return from->package == to->package ? BRAID_SAME_PACKAGE : BRAID_OTHER_PACKAGE;
}

typedef struct {
    unsigned rank;
    braid_core core;
} ranked_core;

static int by_rank(const void *left, const void *right)
{
    const ranked_core *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->core.physical != b->core.physical ? (int)(a->core.physical - b->core.physical)
                                                : (int)(a->core.cpu - b->core.cpu);
}

static void list_cores(braid_topology *topology, ranked_core *ranked)
{
    hwloc_topology_t hwloc = topology->hwloc;
    hwloc_obj_t here = topology->is_real ? hwloc_get_pu_obj_by_os_index(hwloc, (unsigned)sched_getcpu()) : NULL;
    const braid_core origin = describe_core(hwloc, here ? here : hwloc_get_obj_by_type(hwloc, HWLOC_OBJ_PU, 0));
    for (unsigned i = 0; i < topology->count; i++) {
        hwloc_obj_t thread = hwloc_get_obj_by_type(hwloc, HWLOC_OBJ_PU, i);
        const braid_core core = describe_core(hwloc, thread);
        const bool is_second = core.physical == origin.physical || (i && core.physical == ranked[i - 1].core.physical);
        const unsigned rank = braid_core_distance(&origin, &core) + (is_second ? BRAID_SAME_THREAD : 0U);
        ranked[i] = (ranked_core){core.cpu == origin.cpu ? 0 : rank, core};
    }
    qsort(ranked, topology->count, sizeof *ranked, by_rank);
    uint64_t nodes = 0;
    for (size_t i = 0; i < topology->count; i++) {
        topology->cores[i] = ranked[i].core;
        nodes |= UINT64_C(1) << ranked[i].core.node % 64;
    }
    topology->node_count = (size_t)__builtin_popcountll(nodes);
}

static void describe_machine(braid_topology *topology)
{
    static const hwloc_obj_type_t levels[] = {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE};
    for (size_t i = 0; i < BRAID_COUNT(levels); i++) {
        const struct hwloc_obj *cache = hwloc_get_obj_by_type(topology->hwloc, levels[i], 0);
        topology->cache_bytes[i] = cache ? cache->attr->cache.size : 0;
    }
    hwloc_obj_t package = hwloc_get_obj_by_type(topology->hwloc, HWLOC_OBJ_PACKAGE, 0);
    const char *model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : NULL;
    (void)snprintf(topology->model, sizeof topology->model, "%s", model ? model : "unnamed processor");

    // A part of a core cannot spin without being throttled, so the limit is rounded down.
    const double cpus = topology->is_real ? braid_cgroup_read("").cpus : 0;
    topology->usable = cpus > 0 && cpus < (double)topology->count ? BRAID_MAX((size_t)cpus, 1) : topology->count;
}

braid_status braid_topology_init(braid_topology *topology, braid_memory *memory, const char *synthetic,
                                 braid_error *error)
{
    *topology = (braid_topology){0};
    BRAID_TRY(load(topology, synthetic, error));
    topology->count = (size_t)BRAID_MIN(hwloc_get_nbobjs_by_type(topology->hwloc, HWLOC_OBJ_PU), BRAID_MAX_CORES);
    topology->cores = BRAID_NEW(memory, braid_core, topology->count);
    ranked_core *ranked = topology->cores ? BRAID_NEW(memory, ranked_core, topology->count) : NULL;
    if (!ranked)
        return braid_fail_memory(error);
    list_cores(topology, ranked);
    braid_free(ranked);
    describe_machine(topology);
    return BRAID_OK;
}

void braid_topology_fini(braid_topology *topology)
{
    if (topology->hwloc)
        hwloc_topology_destroy(topology->hwloc);
    braid_free(topology->cores);
    *topology = (braid_topology){0};
}

// A thread that cannot be pinned still works, so a refusal is not an error.
void braid_topology_pin(const braid_topology *topology, pthread_t thread, const braid_core *core)
{
    if (topology->is_real)
        hwloc_set_thread_cpubind(topology->hwloc, thread,
                                 hwloc_get_pu_obj_by_os_index(topology->hwloc, core->cpu)->cpuset, 0);
}

// Heaps outlive every topology, so this cannot go through hwloc.
static void prefer_node(void *pages, size_t size, unsigned node)
{
    const unsigned long nodes = 1UL << node;
    syscall(SYS_mbind, pages, size, MPOL_PREFERRED, &nodes, 8 * sizeof nodes + 1, 0);
}

unsigned braid_topology_heap(const braid_topology *topology, const braid_core *core)
{
    return topology->node_count > 1 ? braid_heap_of_node(core->node, prefer_node) : 0;
}
