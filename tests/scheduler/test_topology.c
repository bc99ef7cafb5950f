// Cores, neighbours and placement, on machines that we lack and within the limits that are set on this one.
#include "machines.h"

#include "scheduler/worker.h"

#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    unsigned packages, nodes, caches, cores, threads; // Each within one of the level before.
} machine;

static const machine machines[] = {{1, 1, 1, 1, 1}, {1, 1, 1, 1, 2}, {1, 1, 1, 2, 1}, {1, 1, 2, 3, 2}, {2, 1, 1, 1, 1},
                                   {3, 1, 1, 2, 2}, {1, 4, 1, 2, 1}, {2, 1, 2, 4, 2}, {2, 2, 2, 8, 2}};

static size_t node_count(machine m)
{
    return m.packages * m.nodes;
}

static size_t thread_count(machine m)
{
    return node_count(m) * m.caches * m.cores * m.threads;
}

static braid_scheduler *start_on(machine m, size_t cores, bool fill_every_seat)
{
    char synthetic[80];
    (void)snprintf(synthetic, sizeof synthetic, "pack:%u numa:%u l3:%u core:%u pu:%u", m.packages, m.nodes, m.caches,
                   m.cores, m.threads);
    return start_scheduler(
        (braid_scheduler_options){.cores = cores, .fill_every_seat = fill_every_seat, .synthetic = synthetic});
}

// A synthetic machine numbers its threads from left to right, so division tells what two of them share.
static unsigned remoteness(machine m, unsigned from, unsigned to)
{
    const unsigned cache = m.threads * m.cores, node = cache * m.caches, package = node * m.nodes;
    if (from / m.threads == to / m.threads)
        return from == to ? 5 : 1;
    return from / cache == to / cache ? 0 : from / node == to / node ? 2 : from / package == to / package ? 3 : 4;
}

static void assert_cores_are_ranked(machine m, const braid_topology *topology)
{
    const size_t count = thread_count(m), physical_count = count / m.threads;
    bool listed[128] = {0};
    assert_int_equal(topology->count, count);
    assert_int_equal(topology->usable, count);
    assert_int_equal(topology->node_count, node_count(m));
    for (size_t i = 0; i < count; i++) {
        const braid_core *core = &topology->cores[i];
        assert_false(listed[core->cpu]);
        listed[core->cpu] = true;
        assert_int_equal(core->node, core->cpu / (count / node_count(m)));
        assert_int_equal(core->cpu % m.threads != 0, i >= physical_count);
        if (i > 1 && i < physical_count)
            assert_true(remoteness(m, 0, core[-1].cpu) <= remoteness(m, 0, core->cpu));
    }
}

static void assert_neighbours_are_nearest_first(machine m, const braid_scheduler *scheduler, size_t seat)
{
    bool listed[128] = {0};
    listed[seat] = true;
    for (size_t rank = 0, before = 0; rank + 1 < braid_scheduler_seats(scheduler); rank++) {
        const size_t other = braid_scheduler_neighbour(scheduler, seat, rank);
        const size_t now =
            remoteness(m, braid_scheduler_core(scheduler, seat)->cpu, braid_scheduler_core(scheduler, other)->cpu);
        assert_true(!listed[other] && before <= now);
        listed[other] = true;
        before = now;
    }
}

// Every seat gets a strand before any gets a second, and the nodes take turns.
static void assert_strands_are_dealt_round(machine m, braid_scheduler *scheduler)
{
    size_t at_seat[128] = {0}, on_node[4] = {0};
    for (size_t i = 0; i < 2 * thread_count(m); i++) {
        const size_t seat = braid_scheduler_place(scheduler);
        assert_int_equal(at_seat[seat]++, i / thread_count(m));
        assert_int_equal(on_node[braid_scheduler_core(scheduler, seat)->node]++, i / node_count(m));
    }
    braid_scheduler_unplace(scheduler, thread_count(m) / 2);
    assert_int_equal(braid_scheduler_place(scheduler), thread_count(m) / 2);
}

// A node has a heap of its own only in a process that runs on jemalloc.
static void assert_heaps_follow_nodes(const braid_scheduler *scheduler)
{
    const braid_seat *seats = scheduler->seats;
    for (const braid_seat *seat = seats; seat < seats + scheduler->seat_count; seat++)
        assert_int_equal(seat->memory.heap == seats->memory.heap,
                         !seats->memory.heap || seat->core->node == seats->core->node);
}

static void test_machines_of_1_to_128_cores_and_1_to_4_nodes(void **state BRAID_UNUSED)
{
    for (const machine *m = machines; m < machines + BRAID_COUNT(machines); m++) {
        braid_scheduler *scheduler = start_on(*m, 0, true);
        assert_int_equal(braid_scheduler_workers(scheduler), thread_count(*m));
        assert_cores_are_ranked(*m, braid_scheduler_topology(scheduler));
        for (size_t seat = 0; seat < thread_count(*m); seat++)
            assert_neighbours_are_nearest_first(*m, scheduler, seat);
        assert_strands_are_dealt_round(*m, scheduler);
        assert_heaps_follow_nodes(scheduler);
        braid_scheduler_free(scheduler);
    }
}

static void test_strands_that_the_host_runs_stay_on_its_node(void **state BRAID_UNUSED)
{
    braid_scheduler *scheduler = start_on((machine){2, 1, 1, 2, 2}, 0, false);
    assert_int_equal(braid_scheduler_workers(scheduler), 7);
    for (size_t i = 0; i < 20; i++)
        assert_int_equal(braid_scheduler_core(scheduler, braid_scheduler_place(scheduler))->node, 0);
    braid_scheduler_free(scheduler);
}

static void test_seats_past_the_cores_share_them_evenly(void **state BRAID_UNUSED)
{
    const machine m = {1, 1, 1, 3, 1};
    braid_scheduler *scheduler = start_on(m, 8, false);
    for (size_t seat = 0; seat < 8; seat++) {
        assert_int_equal(braid_scheduler_core(scheduler, seat)->cpu, seat % 3);
        assert_neighbours_are_nearest_first(m, scheduler, seat);
    }
    braid_scheduler_free(scheduler);
}

static braid_status try_starting(braid_memory *memory, void *options)
{
    braid_scheduler *scheduler;
    braid_error error;
    const braid_status status = braid_scheduler_new(memory, options, &scheduler, &error);
    assert_int_equal(scheduler != NULL, status == BRAID_OK);
    braid_scheduler_free(scheduler);
    return status;
}

static void test_a_scheduler_that_cannot_start_says_why_and_leaves_nothing(void **state BRAID_UNUSED)
{
    braid_memory memory = {0};
    fail_each_allocation(try_starting, &(braid_scheduler_options){.synthetic = "pack:2 numa:1 core:2 pu:1"});
    assert_int_equal(try_starting(&memory, &(braid_scheduler_options){.synthetic = "abacus:3"}), BRAID_ERR_INVALID);
    assert_int_equal(try_starting(&memory, &(braid_scheduler_options){.cores = BRAID_MAX_CORES + 1}), BRAID_ERR_LIMIT);
    assert_int_equal(memory.used_bytes, 0);
}

static bool stays_on(size_t cpu)
{
    cpu_set_t only = {0}, found;
    CPU_SET(cpu, &only);
    bool stays = true;
    braid_scheduler *plain = start_scheduler((braid_scheduler_options){0});
    braid_scheduler *crowded = start_scheduler((braid_scheduler_options){.cores = 4});
    for (size_t i = 0; i < crowded->worker_count; i++)
        stays &= !pthread_getaffinity_np(crowded->workers[i]->thread, sizeof found, &found) && CPU_EQUAL(&found, &only);
    return stays && braid_scheduler_seats(plain) == 1 && braid_scheduler_core(plain, 0)->cpu == cpu;
}

static void test_no_worker_escapes_the_affinity_of_the_process(void **state BRAID_UNUSED)
{
    cpu_set_t allowed, only = {0};
    size_t cpu = CPU_SETSIZE - 1;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    while (!CPU_ISSET(cpu, &allowed))
        cpu--;
    CPU_SET(cpu, &only);
    // Before the fork, so that it binds all of the child's threads: an emulator gives it one of its own.
    assert_int_equal(sched_setaffinity(0, sizeof only, &only), 0);
    const pid_t child = fork();
    if (!child)
        _exit(!stays_on(cpu));
    assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void write_under(const char *root, const char *name, const char *text)
{
    char path[256];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(scratch_path(path), 0700);
        *slash = '/';
    }
    scratch_file(path, text, strlen(text));
}

static void assert_limits(const char *root, double cpus, uint64_t memory_bytes)
{
    const braid_cgroup_limits limits = braid_cgroup_read(scratch_path(root));
    assert_true(limits.cpus == cpus);
    assert_int_equal(limits.memory_bytes, memory_bytes);
}

static void test_the_tightest_limit_of_version_2_groups_binds(void **state BRAID_UNUSED)
{
    assert_limits("v2", 0, 0);
    write_under("v2", "proc/self/cgroup", "nonsense\n0::/plant/braid\n");
    write_under("v2", "sys/fs/cgroup/plant/braid/cpu.max", "max 100000\n");
    write_under("v2", "sys/fs/cgroup/plant/braid/memory.max", "max\n");
    write_under("v2", "sys/fs/cgroup/other/cpu.max", "1000 100000\n");
    assert_limits("v2", 0, 0);
    write_under("v2", "sys/fs/cgroup/cpu.max", "400000 100000\n");
    write_under("v2", "sys/fs/cgroup/memory.max", "8589934592\n");
    assert_limits("v2", 4, UINT64_C(8) << 30);
    write_under("v2", "sys/fs/cgroup/plant/cpu.max", "125000 50000\n");
    write_under("v2", "sys/fs/cgroup/plant/braid/cpu.max", "300000 100000\n");
    write_under("v2", "sys/fs/cgroup/plant/braid/memory.max", "1048576\n");
    assert_limits("v2", 2.5, 1 << 20);
    assert_int_equal(braid_default_memory_limit(scratch_path("v2")), 1 << 19);
}

// In a container the group's own files are at the top of the mount, whatever its path says.
static void test_version_1_groups_are_read_from_each_controllers_mount(void **state BRAID_UNUSED)
{
    write_under("v1", "proc/self/cgroup", "5:pids:/box\n4:cpu,cpuacct:/docker/box\n3:memory:/docker/box\n0::/\n");
    write_under("v1", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    write_under("v1", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_under("v1", "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_limits("v1", 0, 0);
    write_under("v1", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    write_under("v1", "sys/fs/cgroup/memory/docker/box/memory.limit_in_bytes", "4096\n");
    assert_limits("v1", 0.5, 4096);
}

int main(void)
{
    alarm(HANG_SECONDS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_worker_escapes_the_affinity_of_the_process),
        cmocka_unit_test(test_machines_of_1_to_128_cores_and_1_to_4_nodes),
        cmocka_unit_test(test_strands_that_the_host_runs_stay_on_its_node),
        cmocka_unit_test(test_seats_past_the_cores_share_them_evenly),
        cmocka_unit_test(test_a_scheduler_that_cannot_start_says_why_and_leaves_nothing),
        cmocka_unit_test(test_the_tightest_limit_of_version_2_groups_binds),
        cmocka_unit_test(test_version_1_groups_are_read_from_each_controllers_mount),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
