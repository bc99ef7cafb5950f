// Clients and plug-ins that misbehave harm nobody else.
// Runs under ThreadSanitizer.
#include "rig.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static braid_memory memory;

// A client that has its rings in its own hands.
typedef struct {
    braid_client *client;
    braid_ring_handles ring;
} raw_client;

static braid_status keep_ring(void *user, const braid_channel *channel, BRAID_UNUSED braid_error *error)
{
    ((raw_client *)user)->ring = (braid_ring_handles){fcntl(channel->ring.segment, F_DUPFD_CLOEXEC, 0),
                                                      fcntl(channel->ring.bell, F_DUPFD_CLOEXEC, 0)};
    return BRAID_OK;
}

static raw_client open_raw(const server *s, braid_message_kind kind, const char *name)
{
    raw_client raw = {0};
    braid_error error;
    assert_ok(braid_client_connect(&memory, s->folder, &raw.client, &error), error);
    assert_ok(braid_client_ask(raw.client, (braid_message){.kind = kind, .name = braid_span_of(name)},
                               &(braid_answer){.on_channel = keep_ring, .user = &raw}, &error),
              error);
    return raw;
}

static void close_raw(raw_client raw)
{
    braid_client_free(raw.client);
    braid_ring_handles_free(raw.ring);
}

static braid_ring_writer *open_text_writer(raw_client raw, const braid_ring_writer_options *given)
{
    static const braid_field field = {"t", BRAID_TYPE_TEXT};
    braid_ring_writer_options options = *given;
    braid_ring_writer *writer;
    braid_error error;
    options.schema = (braid_schema){&field, 1};
    assert_ok(braid_ring_writer_open(&memory, raw.ring, &options, &writer, &error), error);
    return writer;
}

static void scribble(raw_client raw, uint64_t *seed)
{
    struct stat facts;
    assert_int_equal(fstat(raw.ring.segment, &facts), 0);
    const size_t size = (size_t)facts.st_size, words = size / sizeof(uint64_t);
    uint64_t *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, raw.ring.segment, 0);
    assert_true(shared != MAP_FAILED);
    for (size_t i = random_below(seed, 2) ? 0 : 512; i < words; i++)
        shared[i] = random_next(seed) >> random_below(seed, 64);
    munmap(shared, size);
    assert_int_equal(write(raw.ring.bell, &(uint64_t){1}, sizeof(uint64_t)), sizeof(uint64_t));
}

static void test_a_client_that_scribbles_over_its_ring_is_only_disconnected(void **state)
{
    server *s = server_start(state, "-e 'CREATE STREAM s (t TEXT); CREATE STREAM other (n BIGINT)'");
    collector *rows = collect(s, "other");
    const pid_t worker = server_pid(s, "main");
    uint64_t seed = 6;
    for (int round = 0; round < 10; round++) {
        const raw_client writer = open_raw(s, BRAID_ASK_WRITER, "s"), reader = open_raw(s, BRAID_ASK_SUBSCRIBE, "s");
        scribble(writer, &seed);
        scribble(reader, &seed);
        sql(s, "INSERT INTO s VALUES ('x'); INSERT INTO other VALUES (1)");
        flush(s);
        assert_string_equal(collected(rows), "1\n");
        close_raw(writer);
        close_raw(reader);
    }
    assert_int_equal(server_pid(s, "main"), worker);
}

static void test_a_writer_of_invalid_values_is_disconnected_and_told(void **state)
{
    server *s = server_start(state, "-e 'CREATE STREAM s (t TEXT)'");
    collector *rows = collect(s, "s");
    const raw_client raw = open_raw(s, BRAID_ASK_WRITER, "s");
    braid_ring_writer *writer = open_text_writer(raw, &(braid_ring_writer_options){0});
    braid_error error;
    assert_ok(braid_ring_put_rows(writer, (braid_value[]){braid_string("\xFF")}, 1, &error), error);
    shell_await(s->job, &s->job->err, "a writer of \"s\" was disconnected");
    sql(s, "INSERT INTO s VALUES ('fine')");
    assert_int_equal(braid_ring_put_rows(writer, (braid_value[]){braid_string("x")}, 1, &error), BRAID_ERR_STATE);
    flush(s);
    assert_string_equal(collected(rows), "fine\n");
    braid_ring_writer_free(writer);
    close_raw(raw);
}

static bool give_up(BRAID_UNUSED void *user)
{
    return false;
}

// The worker is stopped, so the row, which is larger than the ring, is certain to be left half written.
static void test_a_writer_that_stops_in_mid_row_holds_up_nobody(void **state)
{
    static char large[2 * BRAID_RING_BYTES];
    server *s = server_start(state, "-e 'CREATE STREAM s (t TEXT)'");
    collector *rows = collect(s, "s");
    const raw_client raw = open_raw(s, BRAID_ASK_WRITER, "s");
    braid_ring_writer *writer = open_text_writer(raw, &(braid_ring_writer_options){.keep_waiting = give_up});
    const pid_t worker = server_pid(s, "main");
    braid_error error;
    memset(large, 'x', sizeof large);
    freeze(worker);
    const braid_status status =
        braid_ring_put_rows(writer, (braid_value[]){braid_bytes(large, sizeof large)}, 1, &error);
    kill(worker, SIGCONT);
    assert_int_equal(status, BRAID_ERR_LIMIT);
    sql(s, "INSERT INTO s VALUES ('before')");
    braid_ring_writer_free(writer);
    close_raw(raw);
    expect_run(text_of("echo '{\"t\":\"after\"}' | braid publish s --dir %s", s->folder), 0, "");
    flush(s);
    assert_string_equal(collected(rows), "before\nafter\n");
}

static const char plugin[] =
    "#include <braid/plugin.h>\n"
    "#include <stdlib.h>\n"
    "static braid_status call(const braid_value *in, braid_value *out, void *u, braid_error *e)\n"
    "{ if (in->integer == 13) abort(); *out = *in; return BRAID_OK; }\n"
    "static const braid_type type = BRAID_TYPE_BIGINT;\n"
    "static const braid_function fragile = {sizeof fragile, \"fragile\", &type, 1, call, 0, type};\n"
    "static const braid_function *const functions[] = {&fragile, 0};\n"
    "BRAID_PLUGIN(.name = \"fragile\", .functions = functions);\n";

static void test_a_plugin_that_crashes_takes_down_only_its_own_worker(void **state)
{
    put_file("fragile.c", plugin);
    expect_run("cc -shared -fPIC -I " BRAID_SOURCE_DIR "/include fragile.c -o fragile.so", 0, "");
    server *s = server_start(state, "--plugin ./fragile.so");
    sql(s, "CREATE STREAM s (n BIGINT); CREATE QUERY safe AS SELECT n FROM s;"
           "CREATE QUERY risky WITH (process = 'p') AS SELECT fragile(n) AS n FROM s;"
           "CREATE QUERY beside WITH (process = 'p') AS SELECT n FROM s WHERE n > 13");
    collector *safe = collect(s, "safe"), *risky = collect(s, "risky"), *beside = collect(s, "beside");
    const pid_t worker = server_pid(s, "main");
    assert_contains(sql_refusal(s, "SELECT fragile(13)"), "has died");
    for (int crash = 1; crash <= 3; crash++) {
        sql(s, "INSERT INTO s VALUES (13)");
        await_true(has_text(server_fact(s, "processes", "p", "restarts"), text_of("%d", crash)));
    }
    shell_await(s->job, &s->job->err, "the query \"risky\" has crashed its process 3 times, and is set aside");
    shell_await(s->job, &s->job->err, "a gap in \"s\": 1 row");
    assert_string_equal(server_fact(s, "queries", "risky", "state"), "\"set aside\"");
    braid_error error;
    assert_int_equal(braid_flush(s->engine, &error), BRAID_ERR_STATE);
    sql(s, "INSERT INTO s VALUES (13), (14); RESUME QUERY risky; INSERT INTO s VALUES (15)");
    flush(s);
    assert_string_equal(collected(safe), "13\n13\n13\n13\n14\n15\n");
    assert_string_equal(collected(beside), "14\n15\n");
    assert_string_equal(collected(risky), "15\n");
    assert_int_equal(server_pid(s, "main"), worker);
}

static void test_rows_that_a_restarted_worker_repeats_are_dropped(void **state)
{
    server *s = server_start(state, "");
    sql(s, "SET checkpoint_interval = '1 day'; CREATE STREAM s (n BIGINT) WITH (durable = true);"
           "CREATE QUERY q WITH (process = 'p') AS SELECT n FROM s; INSERT INTO s VALUES (1)");
    collector *near = collect(s, "s"), *far = collect(s, "q");
    braid_writer *writer = open_writer(s, "s");
    push_numbers(writer, 2, 3);
    flush(s);
    server_kill_worker(s, "main");
    push_numbers(writer, 4, 4);
    flush(s);
    assert_string_equal(collected(near), "2\n3\n4\n");
    assert_string_equal(collected(far), "2\n3\n4\n");
}

static void test_rows_that_a_crash_loses_are_counted(void **state)
{
    server *s = server_start(state, "");
    sql(s, "SET checkpoint_interval = '1 day'; CREATE STREAM s (n BIGINT)");
    braid_writer *writer = open_writer(s, "s");
    push_numbers(writer, 1, 5);
    sql(s, "CHECKPOINT");
    push_numbers(writer, 6, 8);
    flush(s);
    server_kill_worker(s, "main");
    shell_await(s->job, &s->job->err, "a gap in \"s\": 3 rows were lost");
    await_true(has_text(server_fact(s, "sources", "s", "missed"), "3"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        server_test(test_a_client_that_scribbles_over_its_ring_is_only_disconnected),
        server_test(test_a_writer_of_invalid_values_is_disconnected_and_told),
        server_test(test_a_writer_that_stops_in_mid_row_holds_up_nobody),
        server_test(test_a_plugin_that_crashes_takes_down_only_its_own_worker),
        server_test(test_rows_that_a_restarted_worker_repeats_are_dropped),
        server_test(test_rows_that_a_crash_loses_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
