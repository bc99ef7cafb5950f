#include "bench.h"

#include "scheduler/scheduler.h"

#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bench_settings bench = {.minutes = 20};
braid_memory bench_memory;

// `files` and `limits` are first, since a child's peak memory counts that of this process when it was started.
static const struct {
    const char *name;
    void (*run)(void);
} benchmarks[] = {{"files", bench_files},     {"limits", bench_limits},   {"soak", bench_soak},
                  {"mjoin", bench_mjoin},     {"latency", bench_latency}, {"rewrite", bench_rewrite},
                  {"map", bench_map},         {"ipc", bench_ipc},         {"correlate", bench_correlate},
                  {"gateway", bench_gateway}, {"overlay", bench_overlay}, {"rules", bench_rules}};

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("braid-bench: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

void *bench_allocate(size_t size)
{
    void *block = braid_allocate_lines(&bench_memory, size);
    if (!block)
        bench_fail("out of memory");
    return block;
}

static _Noreturn void usage(int status)
{
    (void)fputs("Usage: ./dev bench [files | limits | soak | mjoin | latency | rewrite | map | ipc | correlate |\n"
                "                    gateway | overlay | rules] [FLAG]...\n\n"
                "  --json       Print JSON in place of tables\n"
                "  --quick      Few rounds and rows: the figures are rough\n"
                "  --minutes N  How long the soak lasts, which runs only when it is named; by default 20\n"
                "  --only TEXT  Only the tables whose titles hold TEXT\n"
                "  --out DIR    Where JSON files and plots go; by default bench-results beside this program\n",
                status ? stderr : stdout);
    exit(status);
}

// Returns the name of the benchmark, or NULL for all.
static const char *read_arguments(char **words)
{
    const char *name = NULL;
    for (; *words; words++) {
        if (strcmp(*words, "--json") == 0)
            bench.json = true;
        else if (strcmp(*words, "--quick") == 0)
            bench.quick = true;
        else if (strcmp(*words, "--only") == 0 && words[1])
            bench.only = *++words;
        else if (strcmp(*words, "--minutes") == 0 && words[1] && strtod(words[1], NULL) > 0)
            bench.minutes = strtod(*++words, NULL);
        else if (strcmp(*words, "--out") == 0 && words[1])
            bench.folder = *++words;
        else if (**words != '-' && !name)
            name = *words;
        else
            usage(strcmp(*words, "--help") == 0 ? 0 : 2);
    }
    return name;
}

int main(BRAID_UNUSED int argc, char **argv)
{
    static braid_arena arena = {.memory = &bench_memory};
    const char *here = dirname(argv[0]);
    bench.folder = braid_arena_print(&arena, "%s/bench-results", here);
    bench.braid = braid_arena_print(&arena, "%s/braid", here);
    const char *name = read_arguments(argv + 1);
    braid_topology topology;
    setenv("HWLOC_PLUGINS_PATH", "", 0);
    BENCH_CHECK(braid_topology_init(&topology, &bench_memory, NULL, &error));
    bench.cores = topology.usable;
    bench.machine = topology.model;
    bool found = false;
    for (size_t i = 0; i < BRAID_COUNT(benchmarks); i++) {
        if (name ? strcmp(name, benchmarks[i].name) != 0 : benchmarks[i].run == bench_soak)
            continue;
        found = true;
        bench_report_begin(benchmarks[i].name);
        benchmarks[i].run();
        bench_report_end(benchmarks[i].name);
    }
    braid_topology_fini(&topology);
    if (!found)
        usage(2);
    return 0;
}
