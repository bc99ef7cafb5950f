// How soon input past a limit is refused, and how time and memory grow with ten times the usual work.
#include "ipc.h"

#include "../tests/cli/excesses.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PROCESSES = 8, SUBSCRIBERS = 4 };

#define LINEAR 15 // Ten times the work may take this many times as much: trees get deeper, and caches colder.
#define FLAT 1.5

typedef struct {
    double seconds, mebibytes; // Of CPU, and at the peak.
    int status;
} cost;

static braid_arena arena = {.memory = &bench_memory};

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

// In the scratch folder, with the program on the PATH.
static BRAID_PRINTF(1, 2) cost run_bash(const char *format, ...)
{
    char command[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    const pid_t child = ipc_fork(false);
    if (!child) {
        execlp("bash", "bash", "-c", "PATH=$(cd \"${0%/*}\"; pwd):$PATH; cd \"$1\" && eval \"$2\"", bench.braid,
               ipc_folder, command, NULL);
        _exit(127);
    }
    struct rusage usage;
    int status;
    if (wait4(child, &status, 0, &usage) < 0)
        bench_fail("cannot wait for bash");
    return (cost){seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), (double)usage.ru_maxrss / 1024, status};
}

static cost succeeded(cost outcome)
{
    if (outcome.status)
        bench_fail("a command has failed");
    return outcome;
}

// ---- Refusals

static void measure_refusals(void)
{
    static bench_table table = {"Input that is past a limit", "too much of", {"CPU s", "peak MiB"}, .count = 0};
    double longest = 0, largest = 0;
    if (!bench_table_begin(&table))
        return;
    for (const excess *input = excesses; input->name; input++) {
        if (input->takes_its_time && bench.quick)
            continue;
        (void)run_bash(EXCESS_TOOLS "{ %s; } > in", input->making);
        const cost refusal =
            run_bash("ulimit -d %d; exec %s > /dev/null 2> said", EXCESS_CAP_MIB * 1024, input->command);
        if (!refusal.status || run_bash("grep -qF '%s' said", input->refusal).status)
            bench_fail("\"%s\" was not refused for its limit", input->name);
        bench_table_add(&table, (double[]){refusal.seconds, refusal.mebibytes}, "%s", input->name);
        longest = BRAID_MAX(longest, input->takes_its_time ? 0 : refusal.seconds);
        largest = BRAID_MAX(largest, refusal.mebibytes);
    }
    bench_table_end(&table);
    bench_target("seconds for the slowest refusal, but that of the time limit", longest, BENCH_AT_MOST, 1);
    bench_target("MiB for the largest refusal", largest, BENCH_AT_MOST, EXCESS_CAP_MIB);
}

// ---- Work for one process

#define STREAM "CREATE STREAM s (x DOUBLE, y DOUBLE);"
#define RULE "CREATE QUERY q& AS SELECT * FROM s WHERE x BETWEEN & AND &.5 AND y < &;"

// Write the script `in`: `head`, and then `each` for each number, which stands for & in it.
static void write_script(const char *head, const char *each, size_t count)
{
    succeeded(run_bash("{ echo \"%s\"; seq %zu | sed \"s|.*|%s|\"; } > in", head, count, each));
}

static cost run_script(const char *head, const char *each, size_t count)
{
    write_script(head, each, count);
    return succeeded(run_bash("exec braid run in > /dev/null"));
}

static cost run_over_numbers(const char *query, size_t count)
{
    succeeded(run_bash("{ echo n; seq %zu; } > in.csv", count));
    return succeeded(run_bash("exec braid run --cores 1 -e \"CREATE STREAM s (n BIGINT, ts AS to_timestamp(n), "
                              "WATERMARK FOR ts AS ts) WITH (path = 'in.csv'); %s\" > /dev/null",
                              query));
}

static cost rows_in_windows(size_t count)
{
    return run_over_numbers("SELECT n % 100, count(*) FROM TUMBLE(s, ts, INTERVAL '1' HOUR) GROUP BY window_start, 1",
                            count);
}

static cost rows_in_a_join(size_t count)
{
    return run_over_numbers("SELECT a.n FROM s [ROWS 1000] a, s [ROWS 1000] b WHERE a.n = b.n + 500", count);
}

static cost keys(size_t count)
{
    return run_over_numbers("SELECT n, count(*) FROM s GROUP BY n", count);
}

static cost queries(size_t count)
{
    return run_script(STREAM, RULE, count);
}

static cost dropped_queries(size_t count)
{
    write_script(STREAM, RULE, count);
    return succeeded(run_bash("seq -f 'DROP QUERY q%%g;' %zu >> in; exec braid run in", count));
}

static cost sinks(size_t count)
{
    return run_script(STREAM, "CREATE SINK k& FROM s WITH (path = 'k&.csv');", count);
}

static cost files(size_t count)
{
    succeeded(run_bash("for n in $(seq %zu); do echo x > f$n.csv; done", count));
    return run_script("", "CREATE STREAM f& (x DOUBLE) WITH (path = 'f&.csv');", count);
}

static cost chosen_streams(size_t count)
{
    return run_script(STREAM
                      "CREATE QUERY q AS SELECT x FROM ?c (x DOUBLE) METADATA { SELECT ?c { ?c a braid:Stream } };",
                      "CREATE STREAM s& (x DOUBLE, y DOUBLE);", count);
}

static cost triples(size_t count)
{
    write_script("", "<a:s&> <a:next> <a:s&0> .", count);
    return succeeded(run_bash("exec braid sparql --data in -e 'SELECT (count(*) AS ?n) { ?a <a:next> ?b . ?b <a:next> "
                              "?c }' > /dev/null"));
}

// ---- Work for a server

static struct {
    pid_t pid;
    const char *folder;
    braid_engine *engine;
} server;

static void start_server(bool afresh)
{
    static unsigned servers;
    server.folder = braid_arena_print(&arena, "%s/limits%u", ipc_folder, servers += afresh);
    server.pid = ipc_serve(server.folder, false, false, &server.engine);
}

static cost server_so_far(void)
{
    pid_t processes[MOST_PROCESSES];
    cost all = {0};
    for (size_t i = ipc_find_processes(server.pid, server.folder, processes, MOST_PROCESSES); i-- > 0;) {
        all.seconds += ipc_busy_ns_of(processes[i]) / 1e9;
        all.mebibytes += ipc_pss_kibibytes_of(processes[i]) / 1024;
    }
    return all;
}

static cost stop_server(void)
{
    const cost all = server_so_far();
    braid_close(server.engine);
    ipc_stop(server.pid, SIGTERM);
    return all;
}

static cost serve_script(const char *each, size_t count)
{
    write_script(STREAM, each, count);
    start_server(true);
    succeeded(run_bash("exec braid sql --dir %s in", server.folder));
    return stop_server();
}

static cost served_queries(size_t count)
{
    return serve_script(RULE, count);
}

static cost served_sinks(size_t count)
{
    return serve_script(RULE "CREATE SINK k& FROM q& WITH (path = 'k&.csv');", count);
}

static cost restarted_queries(size_t count)
{
    (void)served_queries(count);
    start_server(false);
    return stop_server();
}

static cost further_queries(size_t count)
{
    enum { FURTHER = 100 };
    (void)served_queries(count);
    start_server(false);
    const cost before = server_so_far();
    for (int i = 0; i < FURTHER; i++)
        BENCH_CHECK(
            braid_exec(server.engine, braid_arena_print(&arena, "CREATE QUERY z%d AS SELECT x FROM s", i), &error));
    const cost after = stop_server();
    return (cost){(after.seconds - before.seconds) / FURTHER, after.mebibytes, 0};
}

static void count_row(BRAID_UNUSED const braid_row *row, void *count)
{
    ++*(_Atomic size_t *)count;
}

// Each subscription gets one row. The server is measured with all of them open, and then as they close.
static cost serve_subscriptions(size_t count, size_t connections)
{
    braid_engine **engines = BRAID_ARENA_NEW(&arena, braid_engine *, connections);
    _Atomic size_t rows = 0;
    braid_writer *writer;
    start_server(true);
    BENCH_CHECK(braid_exec(server.engine, "CREATE STREAM s (n BIGINT)", &error));
    BENCH_CHECK(braid_writer_open(server.engine, "s", &writer, &error));
    for (size_t i = 0; i < connections; i++)
        BENCH_CHECK(braid_connect(server.folder, &engines[i], &error));
    for (size_t i = 0; i < count; i++)
        BENCH_CHECK(braid_subscribe_where(engines[i % connections], "s", braid_arena_print(&arena, "n = %zu", i),
                                          count_row, &rows, NULL, &error));
    for (size_t i = 0; i < count; i++)
        BENCH_CHECK(braid_push_batch(writer, &(braid_value){.integer = (int64_t)i}, 1, &error));
    for (size_t i = 0; i < connections; i++)
        BENCH_CHECK(braid_flush(engines[i], &error));
    if (rows != count)
        bench_fail("%zu subscriptions have had %zu rows", count, (size_t)rows);
    const cost open = server_so_far();
    for (size_t i = 0; i < connections; i++)
        braid_close(engines[i]);
    BENCH_CHECK(braid_flush(server.engine, &error));
    return (cost){stop_server().seconds, open.mebibytes, 0};
}

static cost subscriptions(size_t count)
{
    return serve_subscriptions(count, SUBSCRIBERS);
}

static cost clients(size_t count)
{
    return serve_subscriptions(count, count);
}

// ---- Growth

typedef struct {
    const char *name;
    cost (*run)(size_t count);
    size_t usual;
    double most_memory;  // With ten times as many, in times as much.
    double most_seconds; // With ten times as many; or 0.
} job;

static void measure_growth(const char *title, const job *jobs, size_t count)
{
    static bench_table table;
    table =
        (bench_table){title, "usual work", {"CPU s", "at 10x", "times", "MiB", "MiB at 10x", "MiB times"}, .count = 0};
    if (!bench_table_begin(&table))
        return;
    for (const job *work = jobs; work < jobs + count; work++) {
        const size_t usual = work->usual / (bench.quick ? 10 : 1);
        const cost one = work->run(usual), ten = work->run(10 * usual);
        const double time = ten.seconds / one.seconds, memory = ten.mebibytes / one.mebibytes;
        bench_table_add(&table, (double[]){one.seconds, ten.seconds, time, one.mebibytes, ten.mebibytes, memory},
                        "%zu %s", usual, work->name);
        bench_target(braid_arena_print(&arena, "times the CPU for 10 times the %s", work->name), time, BENCH_AT_MOST,
                     LINEAR);
        bench_target("times the memory for those", memory, BENCH_AT_MOST, work->most_memory);
        if (work->most_seconds > 0)
            bench_target("seconds of CPU for those", ten.seconds, BENCH_AT_MOST, work->most_seconds);
    }
    bench_table_end(&table);
}

void bench_limits(void)
{
    static const job alone[] = {
        {"rows in windows", rows_in_windows, 1000000, FLAT, 0},
        {"rows in a join", rows_in_a_join, 500000, FLAT, 0},
        {"keys", keys, 100000, LINEAR, 0},
        {"queries", queries, 1000, LINEAR, 5},
        {"queries, then dropped", dropped_queries, 1000, LINEAR, 0},
        {"sinks", sinks, 500, LINEAR, 0},
        {"files", files, 500, LINEAR, 0},
        {"chosen streams", chosen_streams, 500, LINEAR, 0},
        {"triples", triples, 30000, LINEAR, 0},
    };
    static const job served[] = {
        {"served queries", served_queries, 1000, LINEAR, 5},
        {"queries, at a restart", restarted_queries, 1000, LINEAR, 5},
        {"queries, for one more", further_queries, 1000, LINEAR, 0.01},
        {"served sinks", served_sinks, 100, LINEAR, 0},
        {"subscriptions", subscriptions, 1000, LINEAR, 5},
        {"clients", clients, 50, LINEAR, 0},
    };
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
    ipc_make_folder();
    measure_refusals();
    measure_growth("Growth in one process", alone, BRAID_COUNT(alone));
    measure_growth("Growth in a server", served, BRAID_COUNT(served));
    braid_arena_fini(&arena);
}
