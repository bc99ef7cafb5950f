// A server under a light load for a long time, while plans are rewritten, clients come, go and are killed, and one of
// its workers is killed too. The other processes live throughout, so whatever they leak adds up.
#include "ipc.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TICK_NS = 100 * 1000 * 1000, ROWS_A_TICK = 20, SENSORS = 50, SAMPLES = 40, HISTORY_RECORDS = 1000 };
enum { SETTLING_US = 1200 * 1000 };
enum { SUPERVISOR, MAIN, STEADY, VICTIM, CLIENT, PROCESSES };

static const char *const process_names[] = {"supervisor", "main", "steady", "victim", "client"};

static const char plant[] =
    "CREATE STREAM readings (n BIGINT, sensor BIGINT, ts AS to_timestamp(n / 200), WATERMARK FOR ts AS ts)"
    "  WITH (durable = true);"
    "CREATE STREAM notes (t TEXT);"
    "CREATE TABLE latest (sensor BIGINT PRIMARY KEY, n BIGINT) FROM readings;"
    "CREATE QUERY counts AS SELECT sensor, count(*) AS c FROM TUMBLE(readings, ts, INTERVAL '5' SECOND)"
    "  GROUP BY window_start, sensor;"
    "CREATE QUERY pairs WITH (process = 'steady') AS SELECT a.n FROM readings [ROWS 500] a, readings [ROWS 500] b"
    "  WHERE a.n = b.n + 100;"
    "CREATE QUERY copied WITH (process = 'victim') AS SELECT n FROM readings;"
    "CREATE QUERY rule AS SELECT n FROM readings WHERE sensor = 0;";

static struct {
    pid_t processes[PROCESSES], doomed;
    const char *folder;
    braid_engine *engine;
    braid_writer *writer;
    braid_arena scratch; // For one tick.
    uint64_t rows, turn;
    _Atomic uint64_t copies, strays;
} soak = {.scratch.memory = &bench_memory};

#define SAY(...) BENCH_CHECK(braid_exec(soak.engine, braid_arena_print(&soak.scratch, __VA_ARGS__), &error))

// ---- What goes on

static void check_copy(const braid_row *row, BRAID_UNUSED void *user)
{
    soak.strays += (uint64_t)braid_get_int(row, 0) != soak.copies++;
}

static void ignore_row(BRAID_UNUSED const braid_row *row, BRAID_UNUSED void *user)
{
}

static void push_rows(void)
{
    for (const uint64_t end = soak.rows + ROWS_A_TICK; soak.rows < end; soak.rows++) {
        const braid_value row[] = {braid_integer((int64_t)soak.rows), braid_integer((int64_t)(soak.rows % SENSORS))};
        BENCH_CHECK(braid_push_batch(soak.writer, row, 1, &error));
    }
}

static void rewrite(void)
{
    const unsigned long long turn = ++soak.turn;
    SAY("CREATE OR REPLACE QUERY rule AS SELECT n FROM readings WHERE sensor = %llu AND n <> %llu", turn % SENSORS,
        turn);
    SAY("SPARQL { DELETE WHERE { stream:notes rdfs:label ?old }; INSERT DATA { stream:notes rdfs:label '%llu' } }",
        turn);
}

static void rewrite_state(void)
{
    SAY("CREATE OR REPLACE QUERY pairs WITH (process = 'steady') AS SELECT a.n FROM readings [ROWS 500] a,"
        "readings [ROWS 500] b WHERE a.n = b.n + %d",
        (int)(soak.turn % 100));
}

// Each name is new, and what has it lasts until the next turn.
static void make_and_drop(void)
{
    static int made;
    SAY("DROP SINK IF EXISTS k%d; DROP QUERY IF EXISTS q%d; DROP STREAM IF EXISTS s%d", made, made, made);
    made++;
    SAY("CREATE STREAM s%d (n BIGINT); CREATE QUERY q%d AS SELECT n FROM readings UNION ALL SELECT n FROM s%d;"
        "CREATE SINK k%d FROM q%d WITH (path = '%s/brief.csv')",
        made, made, made, made, made, ipc_folder);
}

static void be_refused(void)
{
    const char *const mistakes[] = {"CREATE QUERY wrong AS SELECT nothing FROM readings",
                                    "CREATE SINK wrong FROM rule WITH (path = '/dev/null/no.csv')"};
    for (size_t i = 0; i < BRAID_COUNT(mistakes); i++)
        if (braid_exec(soak.engine, mistakes[i], NULL) == BRAID_OK)
            bench_fail("\"%s\" was not refused", mistakes[i]);
}

static void ask(void)
{
    SAY("SELECT count(*) FROM latest; SHOW QUERIES; SPARQL { SELECT * { ?s a braid:Filter } }");
}

static void visit(void)
{
    braid_engine *engine;
    braid_writer *writer;
    BENCH_CHECK(braid_connect(soak.folder, &engine, &error));
    BENCH_CHECK(braid_subscribe(engine, "pairs", ignore_row, NULL, NULL, &error));
    BENCH_CHECK(braid_subscribe_where(engine, "notes", "t > 'a'", ignore_row, NULL, NULL, &error));
    BENCH_CHECK(braid_writer_open(engine, "notes", &writer, &error));
    braid_set_text(writer, 0, "hello", strlen("hello"));
    BENCH_CHECK(braid_push(writer, &error));
    braid_close(engine);
}

static void subscribe_again(void)
{
    static braid_subscription *subscription;
    braid_unsubscribe(subscription);
    BENCH_CHECK(braid_subscribe_where(soak.engine, "readings",
                                      braid_arena_print(&soak.scratch, "n > %d", (int)soak.rows), ignore_row, NULL,
                                      &subscription, &error));
}

static void kill_doomed_client(void)
{
    if (soak.doomed)
        ipc_stop(soak.doomed, SIGKILL);
    soak.doomed = 0;
}

// By turns a subscriber and a live SELECT, which has a process of its own.
static void replace_doomed_client(void)
{
    static bool selects;
    kill_doomed_client();
    selects = !selects;
    if ((soak.doomed = ipc_fork(false)))
        return;
    const int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    execl(bench.braid, "braid", selects ? "sql" : "subscribe", "--dir", soak.folder, selects ? "-e" : "counts",
          selects ? "SELECT * FROM readings" : NULL, NULL);
    _exit(1);
}

static void find_workers(void)
{
    for (size_t i = MAIN; i < CLIENT; i++) {
        const pid_t found = ipc_find_process(soak.folder, process_names[i]);
        if (i != VICTIM && soak.processes[i] && found != soak.processes[i])
            bench_fail("the process \"%s\" has died", process_names[i]);
        soak.processes[i] = found;
    }
}

static void kill_worker(void)
{
    const pid_t victim = soak.processes[VICTIM];
    kill(victim, SIGKILL);
    while (soak.processes[VICTIM] == victim || !soak.processes[VICTIM]) {
        usleep(10 * 1000);
        find_workers();
    }
}

// The periods have no common factors, so that the events meet in every way.
static void tick(uint64_t number)
{
    static const struct {
        void (*happen)(void);
        uint64_t period;
    } events[] = {
        {push_rows, 1},      {visit, 7},          {rewrite, 11}, {subscribe_again, 13}, {replace_doomed_client, 29},
        {rewrite_state, 31}, {make_and_drop, 37}, {ask, 53},     {be_refused, 59},      {kill_worker, 151}};
    for (size_t i = 0; i < BRAID_COUNT(events); i++)
        if (number % events[i].period == 0)
            events[i].happen();
    braid_arena_rewind(&soak.scratch, (braid_arena_mark){0});
}

// ---- What is measured

typedef struct {
    double kibibytes[PROCESSES][SAMPLES], descriptors[PROCESSES][SAMPLES];
} samples;

static double count_descriptors(pid_t process)
{
    double count = 0;
    DIR *folder = opendir(braid_arena_print(&soak.scratch, "/proc/%d/fd", process));
    if (!folder)
        bench_fail("cannot list the descriptors of process %d", process);
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += *entry->d_name != '.';
    closedir(folder);
    return count;
}

// With no passing client, and time for the server to notice that.
static void take_sample(samples *all, size_t at, bench_table *table)
{
    double cells[2 * PROCESSES];
    kill_doomed_client();
    BENCH_CHECK(braid_flush(soak.engine, &error));
    find_workers();
    usleep(SETTLING_US);
    for (size_t i = 0; i < PROCESSES; i++) {
        cells[i] = all->kibibytes[i][at] = ipc_pss_kibibytes_of(soak.processes[i]);
        cells[PROCESSES + i] = all->descriptors[i][at] = count_descriptors(soak.processes[i]);
    }
    bench_table_add(table, cells, "%.1f", bench.minutes * (double)(at + 1) / SAMPLES);
}

// From the least in the second quarter of the samples to the least in the last. The first is for warming up.
// Checkpoints and the allocator hold more for a while, but a leak raises the floor.
static double growth(double *series)
{
    enum { QUARTER = SAMPLES / 4 };
    return bench_quantile(series + SAMPLES - QUARTER, QUARTER, 0) - bench_quantile(series + QUARTER, QUARTER, 0);
}

// One descriptor comes and goes with the segments of the log.
static void judge(samples *all)
{
    for (size_t i = 0; i < PROCESSES; i++) {
        bench_target(braid_arena_print(&soak.scratch, "KiB more PSS in %s", process_names[i]),
                     growth(all->kibibytes[i]), BENCH_AT_MOST, 512);
        bench_target("more descriptors there", growth(all->descriptors[i]), BENCH_AT_MOST, 1);
    }
    bench_target("rows lost, doubled or out of order behind the worker that was killed",
                 (double)(soak.strays + (soak.copies != soak.rows)), BENCH_AT_MOST, 0);
}

// The history grows until it is full, so it is filled first.
static void start(void)
{
    static char folder[64];
    ipc_make_folder();
    (void)snprintf(folder, sizeof folder, "%s/soak", ipc_folder);
    soak.folder = folder;
    soak.processes[SUPERVISOR] = ipc_serve(folder, false, false, &soak.engine);
    soak.processes[CLIENT] = getpid();
    SAY("%s", plant);
    braid_buffer script = {.memory = &bench_memory};
    for (int i = 0; i < HISTORY_RECORDS / 2; i++)
        braid_buffer_add_string(&script, "PAUSE QUERY rule; RESUME QUERY rule;");
    SAY("%s", braid_buffer_string(&script));
    braid_buffer_fini(&script);
    BENCH_CHECK(braid_writer_open(soak.engine, "readings", &soak.writer, &error));
    BENCH_CHECK(braid_subscribe(soak.engine, "copied", check_copy, NULL, NULL, &error));
    BENCH_CHECK(braid_subscribe_where(soak.engine, "readings", "sensor = 1", ignore_row, NULL, NULL, &error));
    find_workers();
}

void bench_soak(void)
{
    static bench_table table = {"PSS in KiB, and open descriptors",
                                "minutes",
                                {"supervisor", "main", "steady", "victim", "client", "supervisor fds", "main fds",
                                 "steady fds", "victim fds", "client fds"},
                                .count = 0};
    static samples all;
    if (!bench_table_begin(&table))
        return;
    start();
    const int64_t began_ns = braid_steady_clock_ns();
    uint64_t ticks = 0;
    for (size_t at = 0; at < SAMPLES; at++) {
        while ((double)(braid_steady_clock_ns() - began_ns) < bench.minutes * 60e9 * (double)(at + 1) / SAMPLES) {
            tick(++ticks);
            nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
        }
        take_sample(&all, at, &table);
    }
    bench_table_end(&table);
    bench_note("%llu rows, %llu rounds of rewrites", (unsigned long long)soak.rows, (unsigned long long)soak.turn);
    judge(&all);
    braid_close(soak.engine);
    ipc_stop(soak.processes[SUPERVISOR], SIGTERM);
    braid_arena_fini(&soak.scratch);
}
