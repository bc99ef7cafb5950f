// `braid run` beside DuckDB on the same files, as whole commands that write their results as CSV.
#include "bench.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROWS = 5 * 1000 * 1000, QUICK_ROWS = 200 * 1000, MOST_ROUNDS = 5 };

typedef struct {
    const char *name, *braid, *duckdb;
    double goal;
} job;

// DuckDB is told the types, may emit in any order, and finds windows by arithmetic, all of which are its faster ways.
static const job jobs[] = {
    {"filter", "SELECT ts, sensor, value FROM readings WHERE value > 99",
     "SELECT ts, sensor, value FROM readings WHERE value > 99", 2.5},
    {"aggregate", BENCH_AGGREGATE_SQL,
     "SELECT make_timestamp(epoch_us(ts) // 10000000 * 10000000) AS window_start, sensor, count(*) AS n, "
     "max(value) AS peak, avg(value) AS mean FROM readings GROUP BY ALL",
     4},
};

typedef struct {
    double seconds, peak_mib;
    uint64_t rows;
    double sum; // Of the output's numbers.
} outcome;

static braid_arena arena = {.memory = &bench_memory};
static char *folder;

static const char *path_of(const char *name)
{
    return braid_arena_print(&arena, "%s/%s", folder, name);
}

static void remove_files(void)
{
    static const char *const names[] = {"readings.csv", "readings.jsonl", "out.csv"};
    for (size_t i = 0; i < BRAID_COUNT(names); i++)
        unlink(path_of(names[i]));
    rmdir(folder);
}

static void generate(const char *path, bool as_json, uint64_t rows)
{
    FILE *file = fopen(path, "w");
    if (!file)
        bench_fail("cannot create %s", path);
    (void)fputs(as_json ? "" : "ts,sensor,value\n", file);
    for (uint64_t n = 0; n < rows; n++) {
        const bench_reading reading = bench_reading_at(n);
        char second[BRAID_TIME_CHARS], value[BRAID_NUMBER_CHARS];
        braid_timestamp_print(reading.time_us, second);
        (void)fprintf(file,
                      as_json ? "{\"ts\":\"%.19s.%03dZ\",\"sensor\":\"" BENCH_SENSOR_NAME "\",\"value\":%.*s}\n"
                              : "%.19s.%03dZ," BENCH_SENSOR_NAME ",%.*s\n",
                      second, (int)(n % 1000), reading.sensor, (int)braid_real_print(reading.value, value), value);
    }
    if (fflush(file) != 0 || fsync(fileno(file)) != 0 || fclose(file) != 0)
        bench_fail("cannot write %s", path);
}

// The two spell times differently, so the answer is the number of rows and the sum of all that follows the sensor.
static void read_answer(outcome *out)
{
    char line[256];
    FILE *file = fopen(path_of("out.csv"), "r");
    while (file && fgets(line, sizeof line, file)) {
        char *rest = strstr(line, "sensor-");
        out->rows += rest != NULL;
        for (rest = rest ? strchr(rest, '-') : NULL; rest && *rest != '\n' && *rest != '\r' && *rest;)
            out->sum += strtod(rest + 1, &rest);
    }
    if (file)
        (void)fclose(file);
}

// False if the program is not there.
static bool run(const char *const *words, const char *output, outcome *out)
{
    posix_spawn_file_actions_t actions;
    struct rusage usage;
    pid_t child;
    int status;
    unlink(path_of("out.csv"));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT, 0600);
    const int64_t began_ns = braid_steady_clock_ns();
    const bool started = posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    if (!started)
        return false;
    if (wait4(child, &status, 0, &usage) < 0 || status != 0)
        bench_fail("%s failed", words[0]);
    *out = (outcome){.seconds = (double)(braid_steady_clock_ns() - began_ns) / 1e9, (double)usage.ru_maxrss / 1024};
    read_answer(out);
    return true;
}

static outcome run_braid(const job *work, const char *input, size_t threads)
{
    const char *sql = braid_arena_print(&arena, "CREATE STREAM readings " BENCH_COLUMNS_SQL " WITH (path = '%s'); %s",
                                        input, work->braid);
    const char *words[] = {bench.braid, "run", "--format", "csv", "--cores", braid_arena_print(&arena, "%zu", threads),
                           "-e",        sql,   NULL};
    outcome out;
    if (!run(words, path_of("out.csv"), &out))
        bench_fail("there is no program at %s", bench.braid);
    return out;
}

static bool run_duckdb(const job *work, const char *input, bool is_json, size_t threads, outcome *out)
{
    const char *sql = braid_arena_print(
        &arena,
        "SET threads = %zu; SET preserve_insertion_order = false; SET autoinstall_known_extensions = false;"
        "CREATE VIEW readings AS FROM %s('%s', %s, columns = {ts: 'TIMESTAMP', sensor: 'VARCHAR', value: 'DOUBLE'});"
        "COPY (%s) TO '%s' (FORMAT csv)",
        threads, is_json ? "read_json" : "read_csv", input,
        is_json ? "format = 'newline_delimited'" : "header = true, auto_detect = false", work->duckdb,
        path_of("out.csv"));
    return run((const char *[]){"duckdb", "-c", sql, NULL}, "/dev/null", out);
}

// Returns Braid's peak memory.
static double compare(bench_table *table, const job *work, bool is_json, size_t threads, uint64_t rows)
{
    const char *input = path_of(is_json ? "readings.jsonl" : "readings.csv");
    const size_t rounds = bench.quick ? 1 : MOST_ROUNDS;
    double ours_s[MOST_ROUNDS], theirs_s[MOST_ROUNDS], peak_mib = 0;
    outcome theirs = {.seconds = NAN, .peak_mib = NAN};
    for (size_t round = 0; round < rounds; round++) {
        const outcome ours = run_braid(work, input, threads);
        if (run_duckdb(work, input, is_json, threads, &theirs) &&
            (ours.rows != theirs.rows || fabs(ours.sum / theirs.sum - 1) > 1e-9))
            bench_fail("Braid and DuckDB give different answers for the %s", work->name);
        ours_s[round] = ours.seconds;
        theirs_s[round] = theirs.seconds;
        peak_mib = fmax(peak_mib, ours.peak_mib);
    }
    const double our_rate = (double)rows / 1e6 / bench_quantile(ours_s, rounds, 0.5);
    const double their_rate = (double)rows / 1e6 / bench_quantile(theirs_s, rounds, 0.5);
    const char *label = braid_arena_print(&arena, "%s %s, %zu thread%s", is_json ? "JSON" : "CSV", work->name, threads,
                                          threads > 1 ? "s" : "");
    bench_table_add(table, (double[]){our_rate, their_rate, our_rate / their_rate, peak_mib, theirs.peak_mib}, "%s",
                    label);
    if (!isnan(their_rate))
        bench_target(braid_arena_print(&arena, "Braid over DuckDB: %s", label), our_rate / their_rate, BENCH_AT_LEAST,
                     work->goal);
    return peak_mib;
}

static void compare_all(uint64_t rows)
{
    bench_table table = {.title = "Files of readings (millions of rows a second; peak MiB)",
                         .label = "job",
                         .columns = {"Braid", "DuckDB", "ratio", "Braid MiB", "DuckDB MiB"}};
    double peak_mib = 0;
    if (!bench_table_begin(&table))
        return;
    for (int is_json = 0; is_json < 2; is_json++) {
        generate(path_of(is_json ? "readings.jsonl" : "readings.csv"), is_json, rows);
        for (const job *work = jobs; work < jobs + BRAID_COUNT(jobs); work++)
            for (size_t threads = 1; threads <= BRAID_MIN(bench.cores, 2); threads++)
                peak_mib = fmax(peak_mib, compare(&table, work, is_json, threads, rows));
    }
    if (isnan(table.cells[0][1]))
        bench_note("DuckDB was skipped: there is no duckdb on PATH. conda-forge has it as duckdb-cli.");
    bench_target("peak MiB", peak_mib, BENCH_AT_MOST, 32);
    bench_table_end(&table);
}

static void compare_lengths(uint64_t rows)
{
    bench_table table = {.title = "Memory of the CSV aggregate", .label = "rows", .columns = {"peak MiB"}};
    if (!bench_table_begin(&table))
        return;
    for (uint64_t count = rows; count <= 10 * rows; count *= 10) {
        generate(path_of("readings.csv"), false, count);
        const outcome ours = run_braid(&jobs[1], path_of("readings.csv"), BRAID_MIN(bench.cores, 2));
        bench_table_add(&table, &ours.peak_mib, "%llu", (unsigned long long)count);
    }
    bench_target("whole MiB more at ten times the rows", trunc(table.cells[1][0] - table.cells[0][0]), BENCH_AT_MOST,
                 0);
    bench_table_end(&table);
}

void bench_files(void)
{
    const char *parent = getenv("TMPDIR");
    folder = mkdtemp(braid_arena_print(&arena, "%s/braid-bench-XXXXXX", parent ? parent : "/tmp"));
    if (!folder || atexit(remove_files) != 0)
        bench_fail("cannot make a temporary folder");
    compare_all(bench.quick ? QUICK_ROWS : ROWS);
    compare_lengths(bench.quick ? QUICK_ROWS : ROWS);
    remove_files();
    bench_aggregate_in_memory();
}
