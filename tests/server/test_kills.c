// SIGKILLs of writers, subscribers, workers and the supervisor, at random moments. BRAID_KILLS says how many.
//
// Meanwhile a durable stream and a file that grows go through queries with state to file sinks, which must end up as
// those of `braid run` over the same rows.
#include "rig.h"

#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { USUAL_KILLS = 30, LONGEST_TEXT = 300000, MOST_ROWS = 400, LONGEST_FUSE_US = 12000 };

#define QUERIES(prefix)                                                                                        \
    "CREATE QUERY steps AS SELECT n, sum(n) OVER (ORDER BY ts ROWS 3 PRECEDING) AS recent FROM logged;"        \
    "CREATE QUERY gaps AS SELECT n, lag(n, 5) OVER (PARTITION BY n % 7 ORDER BY ts) AS earlier FROM growing;"  \
    "CREATE QUERY far WITH (process = 'other') AS SELECT n, lag(n) OVER (ORDER BY ts) AS earlier FROM logged;" \
    "CREATE SINK f FROM far WITH (path = '" prefix "far.csv');"                                                \
    "CREATE SINK a FROM steps WITH (path = '" prefix "steps.csv');"                                            \
    "CREATE SINK b FROM gaps WITH (path = '" prefix "gaps.csv');"
#define COLUMNS "(n BIGINT, ts AS to_timestamp(n), WATERMARK FOR ts AS ts)"

static const char served[] =
    "SET checkpoint_interval = '20 ms';"
    "CREATE STREAM logged " COLUMNS " WITH (durable = true);"
    "CREATE STREAM growing " COLUMNS " WITH (path = 'growing.csv', follow = true);" QUERIES(
        "") "CREATE STREAM noise (size BIGINT, t TEXT);"
            "CREATE QUERY checked WITH (process = 'other') AS"
            "  SELECT size, t IS NOT DISTINCT FROM repeat(chr(97 + size % 26), size) AS is_whole FROM noise;"
            "CREATE QUERY torn AS SELECT size FROM checked WHERE NOT is_whole;"
            "CREATE SINK c FROM torn WITH (path = 'torn.json');";

static const char undisturbed[] = "CREATE STREAM logged " COLUMNS " WITH (path = 'logged.csv');"
                                  "CREATE STREAM growing " COLUMNS " WITH (path = 'growing.csv');" QUERIES("calm-");

static const char *program;

// ---- This program as a writer to be killed. Each row says what it should hold, and some are larger than a ring.

static int write_noise(const char *folder, uint64_t seed)
{
    static char text[LONGEST_TEXT];
    braid_engine *engine;
    braid_writer *writer;
    braid_status status = braid_connect(folder, &engine, NULL);
    if (status == BRAID_OK)
        status = braid_writer_open(engine, "noise", &writer, NULL);
    for (bool is_first = true; status == BRAID_OK; is_first = false) {
        const size_t size = 1 + random_below(&seed, random_below(&seed, 4) ? 100 : LONGEST_TEXT);
        braid_set_int(writer, 0, (int64_t)size);
        braid_set_text(writer, 1, memset(text, (int)('a' + size % 26), size), size);
        status = braid_push(writer, NULL);
        if (is_first)
            (void)fputs("writing\n", stderr);
    }
    braid_close(engine);
    return 1;
}

// ---- One round

typedef struct {
    server *server;
    uint64_t seed;
    int64_t logged, grown;
} trial;

typedef struct {
    pid_t victim;
    useconds_t delay_us;
} fuse;

static void *burn(void *user)
{
    const fuse *lit = user;
    usleep(lit->delay_us);
    kill(lit->victim, SIGKILL);
    return NULL;
}

static void grow_file(trial *run)
{
    FILE *file = must(fopen(scratch_path("growing.csv"), "ae"));
    for (size_t left = random_below(&run->seed, MOST_ROWS); left; left--)
        (void)fprintf(file, "%" PRId64 "\n", ++run->grown);
    assert_int_equal(fclose(file), 0);
}

// Gives the number of the last row that the server has said that it has.
static int64_t publish(trial *run, braid_writer *writer)
{
    int64_t accepted = run->logged;
    braid_status status = BRAID_OK;
    for (int burst = 0; burst < 3 && status == BRAID_OK; burst++) {
        for (size_t left = random_below(&run->seed, MOST_ROWS); left && status == BRAID_OK; left--) {
            braid_set_int(writer, 0, ++run->logged);
            status = braid_push(writer, NULL);
        }
        if (status == BRAID_OK && (status = braid_flush(run->server->engine, NULL)) == BRAID_OK)
            accepted = run->logged;
    }
    return accepted;
}

static int64_t rows_of(const server *s, const char *stream)
{
    return strtoll(server_fact(s, "sources", stream, "rows"), NULL, 10);
}

static shell_job *start_client(trial *run, bool writes)
{
    const char *folder = run->server->folder;
    shell_job *job = shell_start(writes ? text_of("exec %s %s %" PRIu64, program, folder, random_next(&run->seed))
                                        : text_of("exec braid subscribe steps --dir %s > /dev/null", folder));
    shell_await(job, &job->err, writes ? "writing" : "subscribed");
    return job;
}

static void kill_one(trial *run, size_t kind)
{
    static const char *const names[] = {"supervisor", "main", "other", NULL, NULL};
    server *s = run->server;
    braid_writer *writer = open_writer(s, "logged");
    shell_job *client = start_client(run, kind != 4);
    fuse lit = {names[kind] ? server_pid(s, names[kind]) : client->pid,
                (useconds_t)random_below(&run->seed, LONGEST_FUSE_US)};
    pthread_t killer;
    assert_true(lit.victim > 0);
    assert_int_equal(pthread_create(&killer, NULL, burn, &lit), 0);
    grow_file(run);
    const int64_t accepted = publish(run, writer);
    pthread_join(killer, NULL);
    kill(client->pid, SIGKILL);
    shell_finish(client);
    if (kind == 0) {
        assert_null(strstr(server_end(s, SIGKILL)->err.text, "Sanitizer"));
        server_start(&s, NULL);
    } else {
        await_true(!names[kind] || server_pid(s, names[kind]) != lit.victim);
        braid_writer_close(writer);
    }
    flush(s);
    const int64_t kept = rows_of(s, "logged");
    assert_in_range(kept, kind ? run->logged : accepted, run->logged);
    run->logged = kept;
}

// ---- The whole

static size_t count_segments(pid_t pid)
{
    size_t count = 0;
    DIR *descriptors = must(opendir(text_of("/proc/%d/fd", (int)pid)));
    for (const struct dirent *found; (found = readdir(descriptors));) {
        char target[64] = "";
        count +=
            readlinkat(dirfd(descriptors), found->d_name, target, sizeof target - 1) > 0 && strstr(target, "memfd");
    }
    closedir(descriptors);
    return count;
}

static void test_kills_change_no_byte_and_leave_nothing_behind(void **state)
{
    const char *asked = getenv("BRAID_KILLS");
    put_file("growing.csv", "n\n0\n");
    trial run = {server_start(state, put_file("served.sql", served)), .seed = 6};
    server *s = run.server;
    const size_t in_supervisor = count_segments(s->job->pid), in_worker = count_segments(server_pid(s, "main"));
    for (long left = asked ? strtol(asked, NULL, 10) : USUAL_KILLS; left > 0; left--)
        kill_one(&run, random_below(&run.seed, 5));
    await_true(rows_of(s, "growing") == run.grown + 1);
    await_true(count_segments(s->job->pid) == in_supervisor && count_segments(server_pid(s, "main")) == in_worker);
    assert_true(rows_of(s, "noise") > 0);
    assert_int_equal(server_end(s, SIGTERM)->status, 0);

    put_file("undisturbed.sql", undisturbed);
    expect_run(text_of("(echo n; seq %" PRId64 ") > logged.csv && braid run undisturbed.sql", run.logged), 0, "");
    expect_run(
        "cmp steps.csv calm-steps.csv && cmp gaps.csv calm-gaps.csv && cmp far.csv calm-far.csv && cat torn.json", 0,
        "");
    expect_run(text_of("cd %s && find . ! -type d ! -name lock ! -name checkpoint ! -name placement ! -path '*/log/*'",
                       s->folder),
               0, "");
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return write_noise(argv[1], strtoull(argv[2], NULL, 10));
    program = text_of("/proc/%d/exe", (int)getpid());
    const struct CMUnitTest tests[] = {server_test(test_kills_change_no_byte_and_leave_nothing_behind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
