// A client's row to a server's query and back, beside other ways between two processes; and what an idle server costs.
#include "ipc.h"

#include "wire/wire.h"

#include <fcntl.h>
#include <ftw.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_ROUNDS = 7, MOST_CONTENDERS = 4, NAP_US = 2000, BATCH_ROWS = 1024 };

char ipc_folder[] = "/tmp/braid-bench-XXXXXX";
static pid_t folders_owner;
static cpu_set_t client_core, echo_core;

// ---- Processes

static void choose_cores(void)
{
    cpu_set_t allowed;
    size_t first = 0, last = CPU_SETSIZE - 1;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        bench_fail("cannot read the affinity");
    while (!CPU_ISSET(first, &allowed))
        first++;
    for (size_t core = last = first; core < CPU_SETSIZE && last == first; core++)
        last = CPU_ISSET(core, &allowed) ? core : last;
    CPU_SET(first, &client_core);
    CPU_SET(last, &echo_core);
}

pid_t ipc_fork(bool is_echo)
{
    (void)fflush(NULL);
    const pid_t child = fork();
    if (child < 0 || (!child && prctl(PR_SET_PDEATHSIG, SIGTERM) != 0) ||
        (!child && is_echo && sched_setaffinity(0, sizeof echo_core, &echo_core) != 0))
        bench_fail("cannot start a process");
    return child;
}

void ipc_stop(pid_t child, int signal)
{
    kill(child, signal);
    waitpid(child, NULL, 0);
}

// Call `measure` in a new process on the clients' core. It fills two figures.
static void run_apart(void (*measure)(const void *what, double *figures), const void *what, double *out)
{
    double *figures = mmap(NULL, 2 * sizeof *out, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int status = 1;
    const pid_t child = figures == MAP_FAILED ? -1 : ipc_fork(false);
    if (!child) {
        sched_setaffinity(0, sizeof client_core, &client_core);
        measure(what, figures);
        exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        bench_fail("a round has failed");
    memcpy(out, figures, 2 * sizeof *out);
    munmap(figures, 2 * sizeof *out);
}

// ---- Braid

static struct {
    pid_t server;
    char folder[64];
    braid_engine *engine;
    braid_writer *writer;
    uint64_t results, sum;
    int64_t arrived_ns;
    sem_t arrival;
} braid;

pid_t ipc_serve(const char *folder, bool is_pinned, bool spin, braid_engine **engine)
{
    const pid_t server = ipc_fork(is_pinned);
    if (!server) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        execl(bench.braid, "braid", "serve", "--dir", folder, spin ? "--spin" : NULL, NULL);
        _exit(1);
    }
    while (braid_connect(folder, engine, NULL) != BRAID_OK) {
        if (waitpid(server, NULL, WNOHANG) != 0)
            bench_fail("\"%s serve\" has failed", bench.braid);
        usleep(1000);
    }
    return server;
}

static void start_server(bool is_pinned, bool spin)
{
    (void)snprintf(braid.folder, sizeof braid.folder, "%s/%d", ipc_folder, getpid());
    braid.server = ipc_serve(braid.folder, is_pinned, spin, &braid.engine);
    BENCH_CHECK(braid_exec(braid.engine,
                           "CREATE STREAM s (ts TIMESTAMP, id BIGINT, v DOUBLE);"
                           "CREATE QUERY q AS SELECT ts, id, v FROM s WHERE v > 30",
                           &error));
    BENCH_CHECK(braid_writer_open(braid.engine, "s", &braid.writer, &error));
}

static void stop_server(void)
{
    braid_close(braid.engine);
    ipc_stop(braid.server, SIGTERM);
}

static void count_result(const braid_row *row, BRAID_UNUSED void *user)
{
    braid.results++;
    braid.sum += (uint64_t)braid_get_int(row, 1);
}

static void time_result(const braid_row *row, void *arrival)
{
    braid.arrived_ns = braid_steady_clock_ns();
    count_result(row, NULL);
    if (arrival)
        sem_post(arrival);
}

static void check_and_stop(void)
{
    if (braid.sum != braid.results * (braid.results - 1) / 2)
        bench_fail("the results are not those of the rows");
    stop_server();
}

static void push_row(uint64_t number)
{
    braid_error error;
    braid_set_timestamp(braid.writer, 0, (int64_t)number);
    braid_set_int(braid.writer, 1, (int64_t)number);
    braid_set_double(braid.writer, 2, 31.5);
    if (braid_push(braid.writer, &error) != BRAID_OK)
        bench_fail("%s", error.message);
}

static void poll_until(uint64_t results)
{
    while (braid.results < results)
        BENCH_CHECK(braid_poll(braid.engine, -1, &error));
}

static void open_polled(bool sleeps)
{
    start_server(true, !sleeps);
    BENCH_CHECK(braid_subscribe(braid.engine, "q", time_result, NULL, NULL, &error));
    BENCH_CHECK(braid_poll(braid.engine, 0, &error));
}

static int64_t trip_polled(uint64_t number)
{
    push_row(number);
    poll_until(number + 1);
    return braid.arrived_ns;
}

static void open_threaded(bool sleeps)
{
    start_server(true, !sleeps);
    sem_init(&braid.arrival, 0, 0);
    BENCH_CHECK(braid_subscribe(braid.engine, "q", time_result, &braid.arrival, NULL, &error));
}

static int64_t trip_threaded(uint64_t number)
{
    push_row(number);
    sem_wait(&braid.arrival);
    return braid.arrived_ns;
}

static const ipc_contender polled = {"Braid, braid_poll", open_polled, trip_polled, check_and_stop};
static const ipc_contender threaded = {"Braid, library thread", open_threaded, trip_threaded, check_and_stop};

// ---- Latency

typedef struct {
    const ipc_contender *contender;
    bool sleeps;
} trial;

static void measure_trips(const void *what, double *figures)
{
    const trial *self = what;
    const size_t timed = (self->sleeps ? 200U : 20000U) / (bench.quick ? 4U : 1U), untimed = self->sleeps ? 10 : 10000;
    double *samples = bench_allocate((untimed + timed) * sizeof *samples);
    self->contender->open(self->sleeps);
    for (size_t i = 0; i < untimed + timed; i++) {
        if (self->sleeps)
            usleep(NAP_US);
        const int64_t began_ns = braid_steady_clock_ns();
        samples[i] = (double)(self->contender->trip(i) - began_ns);
    }
    self->contender->close();
    figures[0] = bench_quantile(samples + untimed, timed, 0.5);
    figures[1] = bench_quantile(samples + untimed, timed, 0.99);
}

static size_t round_count(void)
{
    return bench.quick ? 1 : MOST_ROUNDS;
}

// The list ends with NULL. Gives each contender's p50 as a median over the rounds, and false if it was left out.
static bool compare(const char *title, const ipc_contender *const *contenders, bool sleeps, double *p50_ns)
{
    static bench_table table;
    double rounds[MOST_CONTENDERS][2][MOST_ROUNDS], figures[2];
    table = (bench_table){.title = title, .label = "way", .columns = {"p50 ns", "p99 ns"}};
    if (!bench_table_begin(&table))
        return false;
    for (size_t round = 0; round < round_count(); round++) {
        for (size_t i = 0; contenders[i]; i++) {
            run_apart(measure_trips, &(trial){contenders[i], sleeps}, figures);
            rounds[i][0][round] = figures[0];
            rounds[i][1][round] = figures[1];
        }
    }
    for (size_t i = 0; contenders[i]; i++) {
        p50_ns[i] = bench_quantile(rounds[i][0], round_count(), 0.5);
        bench_table_add(&table, (double[]){p50_ns[i], bench_quantile(rounds[i][1], round_count(), 0.5)}, "%s",
                        contenders[i]->name);
    }
    bench_table_end(&table);
    return true;
}

static void compare_spinning(void)
{
    static const char title[] = "There and back, spinning";
    double p50_ns[MOST_CONTENDERS] = {0};
    if (bench.only && !strstr(title, bench.only))
        return;
    const pid_t roudi = ipc_start_roudi();
    compare(title, (const ipc_contender *[]){&polled, &ipc_bare_ring, roudi ? &ipc_iceoryx : NULL, NULL}, false,
            p50_ns);
    bench_target("client to query to client, in round trips of a bare ring", p50_ns[0] / p50_ns[1], BENCH_AT_MOST, 4);
    if (!roudi)
        return;
    ipc_stop(roudi, SIGTERM);
    bench_target("client to query to client, in hops of iceoryx", p50_ns[0] / (p50_ns[2] / 2), BENCH_AT_MOST, 1);
}

// The library's thread is judged, since it sleeps as the socket's reader does. braid_poll() spins for a moment first.
static void compare_sleeping(void)
{
    double p50_ns[MOST_CONTENDERS] = {0};
    if (compare("There and back, sleeping: a row every 2 ms",
                (const ipc_contender *[]){&threaded, &polled, &ipc_socket, NULL}, true, p50_ns))
        bench_target("sleeping, in echoes of a Unix socket", p50_ns[0] / p50_ns[2], BENCH_AT_MOST, 1);
}

// ---- Throughput

static void measure_batches(const void *what, double *figures)
{
    static braid_value rows[BATCH_ROWS][3];
    const size_t batch = *(const size_t *)what, count = (batch > 1 ? 1U << 24 : 1U << 21) / (bench.quick ? 8U : 1U);
    start_server(true, false);
    BENCH_CHECK(braid_subscribe(braid.engine, "q", count_result, NULL, NULL, &error));
    BENCH_CHECK(braid_poll(braid.engine, 0, &error));
    const int64_t began_ns = braid_steady_clock_ns();
    for (size_t sent = 0; sent < count; sent += batch) {
        for (size_t i = 0; i < batch; i++) {
            rows[i][0] = rows[i][1] = braid_integer((int64_t)(sent + i));
            rows[i][2] = braid_real(31.5);
        }
        BENCH_CHECK(braid_push_batch(braid.writer, rows[0], batch, &error));
        if (sent % BATCH_ROWS == 0)
            BENCH_CHECK(braid_poll(braid.engine, 0, &error));
    }
    poll_until(count);
    figures[0] = (double)count / (double)(braid_steady_clock_ns() - began_ns) * 1e3;
    check_and_stop();
}

static void measure_throughput(void)
{
    static bench_table table = {
        "Rows of three numbers, from a client through a query and back", "rows a push", {"M rows/s"}, .count = 0};
    static const size_t batches[] = {1, 32, BATCH_ROWS};
    double rounds[MOST_ROUNDS + 1], median = 0;
    if (!bench_table_begin(&table))
        return;
    for (size_t i = 0; i < BRAID_COUNT(batches); i++) {
        for (size_t round = 0; round < round_count(); round++)
            run_apart(measure_batches, &batches[i], &rounds[round]);
        median = bench_quantile(rounds, round_count(), 0.5);
        bench_table_add(&table, &median, "%zu", batches[i]);
    }
    bench_table_end(&table);
    bench_target("million rows a second in batches", median, BENCH_AT_LEAST, 20);
}

// ---- Idling

double ipc_busy_ns_of(pid_t process)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0)
        bench_fail("cannot read the CPU time of process %d", process);
    return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

double ipc_pss_kibibytes_of(pid_t process)
{
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/%d/smaps_rollup", process);
    FILE *file = fopen(text, "r");
    do {
        if (!file || !fgets(text, sizeof text, file))
            bench_fail("cannot read the PSS of process %d", process);
    } while (strncmp(text, "Pss:", strlen("Pss:")) != 0);
    (void)fclose(file);
    return strtod(text + strlen("Pss:"), NULL);
}

static braid_status keep_text(void *out, braid_span text, BRAID_UNUSED braid_error *error)
{
    braid_buffer_add(out, text.bytes, text.length);
    return BRAID_OK;
}

// It points into `status`.
static braid_json list_processes(const char *folder, braid_buffer *status)
{
    braid_client *client;
    braid_json list;
    BENCH_CHECK(braid_client_connect(&bench_memory, folder, &client, &error));
    BENCH_CHECK(braid_client_ask(client, (braid_message){.kind = BRAID_ASK_STATUS},
                                 &(braid_answer){.on_text = keep_text, .user = status}, &error));
    braid_client_free(client);
    if (!braid_json_member((braid_json){status->bytes, status->length}, "processes", strlen("processes"), &list))
        bench_fail("the status has no processes");
    return list;
}

static pid_t pid_of(braid_json process)
{
    braid_json pid;
    return braid_json_member(process, "pid", strlen("pid"), &pid) ? (pid_t)strtol(pid.bytes, NULL, 10) : 0;
}

size_t ipc_find_processes(pid_t server, const char *folder, pid_t *out, size_t room)
{
    braid_buffer status = {.memory = &bench_memory};
    braid_json entry;
    size_t count = 0;
    out[count++] = server;
    for (braid_json_walk walk = braid_json_enter(list_processes(folder, &status));
         count < room && braid_json_next(&walk, NULL, &entry);)
        if ((out[count] = pid_of(entry)) != server)
            count++;
    braid_buffer_fini(&status);
    return count;
}

pid_t ipc_find_process(const char *folder, const char *name)
{
    braid_buffer status = {.memory = &bench_memory};
    braid_json entry, quoted;
    pid_t found = 0;
    for (braid_json_walk walk = braid_json_enter(list_processes(folder, &status));
         braid_json_next(&walk, NULL, &entry);)
        if (braid_json_member(entry, "name", strlen("name"), &quoted) && quoted.length == strlen(name) + 2 &&
            strncmp(quoted.bytes + 1, name, strlen(name)) == 0)
            found = pid_of(entry);
    braid_buffer_fini(&status);
    return found;
}

static void measure_idling(void)
{
    static bench_table table = {"An idle server with a query, a writer and a subscriber",
                                "",
                                {"processes", "% of a core", "PSS MiB"},
                                .count = 0};
    const unsigned seconds = bench.quick ? 2 : 12;
    pid_t processes[64];
    double busy_ns = 0, kibibytes = 0;
    if (!bench_table_begin(&table))
        return;
    start_server(false, false);
    BENCH_CHECK(braid_subscribe(braid.engine, "q", count_result, NULL, NULL, &error));
    push_row(0);
    BENCH_CHECK(braid_flush(braid.engine, &error));
    const size_t count = ipc_find_processes(braid.server, braid.folder, processes, BRAID_COUNT(processes));
    for (size_t i = 0; i < count; i++)
        busy_ns -= ipc_busy_ns_of(processes[i]);
    sleep(seconds);
    for (size_t i = 0; i < count; i++) {
        busy_ns += ipc_busy_ns_of(processes[i]);
        kibibytes += ipc_pss_kibibytes_of(processes[i]);
    }
    check_and_stop();
    const double cells[] = {(double)count, busy_ns / seconds / 1e7, kibibytes / 1024};
    bench_table_add(&table, cells, "over %u s", seconds);
    bench_table_end(&table);
    bench_target("% of a core when idle", cells[1], BENCH_AT_MOST, 1);
    bench_target("MiB of PSS when idle", cells[2], BENCH_AT_MOST, 8);
}

static int remove_entry(const char *path, BRAID_UNUSED const struct stat *status, BRAID_UNUSED int kind,
                        BRAID_UNUSED struct FTW *walk)
{
    return remove(path);
}

// It is called at every exit, those of rounds too.
static void remove_folder(void)
{
    if (getpid() == folders_owner)
        nftw(ipc_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void ipc_make_folder(void)
{
    if (folders_owner)
        return;
    folders_owner = getpid();
    if (!mkdtemp(ipc_folder) || atexit(remove_folder) != 0)
        bench_fail("cannot make a folder in /tmp");
}

void bench_ipc(void)
{
    ipc_make_folder();
    choose_cores();
    if (bench.cores > 1)
        compare_spinning();
    compare_sleeping();
    measure_throughput();
    measure_idling();
    bench_checkpoint();
}
