// Sinks that have a url: their addresses, queues and spill files. Runs under ThreadSanitizer.
#include "far_end.h"
#include "restarts.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

enum { PAD_BYTES = 2000, MANY = 1500 }; // Together, more than a queue holds in memory.

static void plug_in(rig *self)
{
    assert_ok(braid_runtime_add_plugin(self->runtime, &far_plugin, &self->error), self->error);
}

static int set_up(void **state)
{
    static gateway home;
    static unsigned count;
    static char name[32];
    (void)snprintf(name, sizeof name, "sinks%u", ++count);
    far_reset();
    home = (gateway){0};
    gateway_open(*state = &home, name);
    plug_in(home.engine);
    return 0;
}

static int tear_down(void **state)
{
    far_a.is_stalled = false;
    gateway_close(*state);
    return 0;
}

static void make_sink(gateway *home, const char *stream_options, const char *sink_options)
{
    run(home->engine,
        "SET checkpoint_interval = '1 hour'; CREATE STREAM s (n INT) %s;"
        "CREATE QUERY q AS SELECT n, repeat('x', %d) AS pad FROM s;"
        "CREATE SINK k FROM q WITH (url = 'mock://a', topic = '{n}' %s)",
        stream_options, PAD_BYTES, sink_options);
}

static void push_range(rig *self, int64_t first, int64_t last)
{
    braid_inlet inlet;
    assert_ok(braid_inlet_open(self->runtime, "s", &inlet, &self->error), self->error);
    for (int64_t n = first; n <= last; n++)
        assert_int_equal(braid_source_push(inlet.source, (braid_value[]){braid_integer(n)}, 1), BRAID_OK);
    assert_ok(braid_runtime_flush(self->runtime, &self->error), self->error);
    assert_int_equal(braid_inlet_close(self->runtime, &inlet), BRAID_OK);
}

static braid_connection_figures drained(rig *self, const char *name)
{
    eventually(!figures_of(self, name).connection.queued);
    return figures_of(self, name).connection;
}

// The numbers that lines start with, as in "1-5 8-9 ".
static const char *runs_in(rig *self, const char *lines)
{
    const char *runs = "";
    for (long first = 0, last = 0;; lines = strchr(lines, '\n') + 1) {
        const long n = strtol(lines, NULL, 10);
        if (first && n != last + 1)
            runs = must(braid_arena_print(&self->arena, "%s%ld-%ld ", runs, first, last));
        first = first && n == last + 1 ? first : n;
        last = n;
        if (!*lines)
            return runs;
    }
}

static const char *delivered(rig *self)
{
    assert_ok(braid_runtime_resume(self->runtime, &self->error), self->error);
    far_a.is_stalled = far_a.is_down = false;
    drained(self, "k");
    return runs_in(self, far_received(self, &far_a));
}

static glob_t spill_files(gateway *home)
{
    glob_t found = {0};
    (void)glob(braid_arena_print(&home->engine->arena, "%s/spill/*/*", home->folder), 0, NULL, &found);
    return found;
}

static size_t count_spill_files(gateway *home)
{
    glob_t found = spill_files(home);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void test_a_value_stays_one_level_of_an_address(void **state)
{
    rig *self = ((gateway *)*state)->engine;
    run(self,
        "CREATE STREAM s (site TEXT, n INT); CREATE SINK k FROM s WITH (url = 'mock://a', topic = 'at/{SITE}/{n}');"
        "CREATE SINK c FROM s WITH (url = 'mock://b', topic = 't', format = 'csv');"
        "INSERT INTO s VALUES ('Zürich', 1), ('a/+ #\tb\xC2\xA0', NULL), ('', 3)");
    drained(self, "k");
    drained(self, "c");
    assert_string_equal(far_received(self, &far_a), "at/Zürich/1 {\"site\":\"Zürich\",\"n\":1}\n"
                                                    "at/a_____b_/null {\"site\":\"a/+ #\\tb\xC2\xA0\",\"n\":null}\n"
                                                    "at/_/3 {\"site\":\"\",\"n\":3}\n");
    assert_contains(far_received(self, &far_b), "t Zürich,1\nt ");
}

static void test_a_row_that_is_never_taken_is_rejected_alone(void **state)
{
    rig *self = ((gateway *)*state)->engine;
    run(self, "CREATE STREAM s (t TEXT); CREATE SINK k FROM s WITH (url = 'mock://a', topic = 't');"
              "CREATE SINK again FROM braid_rejects WITH (url = 'mock://b', topic = 't')");
    listen_to(self, "braid_rejects");
    run(self, "INSERT INTO s VALUES ('a'), ('poison'), ('b')");
    const braid_connection_figures counts = drained(self, "k");
    assert_true(counts.sent == 2 && counts.rejected == 1 && counts.connections == 1);
    assert_int_equal(figures_of(self, "k").rejects, 1);
    assert_int_equal(drained(self, "again").rejected, 1);
    assert_string_equal(far_received(self, &far_a), "t {\"t\":\"a\"}\nt {\"t\":\"b\"}\n");
    assert_string_equal(heard(self), "braid_rejects: k,2,error,it is not welcome,{\"t\":\"poison\"}\n");
}

static void test_a_stalled_sink_spills_in_order_and_holds_no_other_up(void **state)
{
    gateway *home = *state;
    rig *self = home->engine;
    far_a.is_stalled = true;
    make_sink(home, "", "");
    run(self, "CREATE SINK other FROM s WITH (url = 'rows://b')");
    push_range(self, 1, MANY);
    assert_int_equal(drained(self, "other").sent, MANY);
    assert_string_equal(runs_in(self, far_received(self, &far_b)), "1-1500 ");
    assert_int_equal(figures_of(self, "k").connection.queued, MANY);
    assert_true(count_spill_files(home) > 0);
    far_a.is_stalled = false;
    push_range(self, MANY + 1, 2 * (int64_t)MANY);
    assert_string_equal(delivered(self), "1-3000 ");
    eventually(count_spill_files(home) == 0);
}

static void test_past_the_spill_limit_the_oldest_go_and_are_counted(void **state)
{
    gateway *home = *state;
    far_a.is_down = true;
    make_sink(home, "", ", spill_limit = '128K'");
    push_range(home->engine, 1, MANY);
    const braid_connection_figures counts = figures_of(home->engine, "k").connection;
    assert_int_equal(counts.dropped + counts.queued, MANY);
    assert_in_range(counts.spilled_bytes, 96 << 10, 128 << 10);
    assert_in_range(count_spill_files(home), 3, 4);
    assert_string_equal(delivered(home->engine),
                        braid_arena_print(&home->engine->arena, "%d-1500 ", (int)counts.dropped + 1));
    assert_contains(gateway_told(home), "have reached spill_limit");
}

static void test_dropping_keeps_the_oldest_and_counts_the_rest(void **state)
{
    gateway *home = *state;
    far_a.is_down = true;
    make_sink(home, "", ", overflow = 'drop'");
    push_range(home->engine, 1, MANY);
    const braid_connection_figures counts = figures_of(home->engine, "k").connection;
    assert_true(counts.dropped > 0 && counts.dropped + counts.queued == MANY);
    assert_string_equal(delivered(home->engine), braid_arena_print(&home->engine->arena, "1-%d ", (int)counts.queued));
    assert_int_equal(count_spill_files(home), 0);
}

static void *push_many(void *source)
{
    for (int64_t n = 1; n <= MANY; n++)
        (void)braid_source_push(source, (braid_value[]){braid_integer(n)}, 1);
    return NULL;
}

static bool is_blocked(rig *self)
{
    self->steady_us += BRAID_SECOND_US;
    const braid_figures figures = figures_of(self, "k");
    return figures.waits_for == BRAID_WAITS_FOR_SINK && figures.connection.queued > MANY / 3;
}

static void test_a_blocked_sink_holds_its_source_up_and_can_be_replaced(void **state)
{
    gateway *home = *state;
    rig *self = home->engine;
    braid_inlet inlet;
    pthread_t pusher;
    far_a.is_down = true;
    make_sink(home, "", ", overflow = 'block'");
    assert_ok(braid_inlet_open(self->runtime, "s", &inlet, &self->error), self->error);
    assert_int_equal(pthread_create(&pusher, NULL, push_many, inlet.source), 0);
    eventually(is_blocked(self));
    assert_true(figures_of(self, "s").rows_in < MANY);
    run(self, "CREATE OR REPLACE SINK k FROM q WITH (url = 'mock://b', topic = '{n}', overflow = 'block')");
    pthread_join(pusher, NULL);
    assert_ok(braid_runtime_flush(self->runtime, &self->error), self->error);
    assert_int_equal(drained(self, "k").sent, MANY);
    assert_string_equal(runs_in(self, far_received(self, &far_b)), "1-1500 ");
}

static void crash(gateway *home)
{
    gateway_crash(home);
    plug_in(home->engine);
}

static void test_a_durable_stream_reaches_an_uplink_that_was_down_through_crashes(void **state)
{
    gateway *home = *state;
    far_a.is_down = true;
    make_sink(home, "WITH (durable = true)", "");
    push_range(home->engine, 1, MANY);
    run(home->engine, "CHECKPOINT");
    push_range(home->engine, MANY + 1, 2 * (int64_t)MANY);
    crash(home);
    push_range(home->engine, 2 * (int64_t)MANY + 1, 2 * (int64_t)MANY + 5);
    crash(home);
    assert_ok(braid_runtime_checkpoint(home->engine->runtime, &home->engine->error), home->engine->error);
    crash(home);
    assert_string_equal(delivered(home->engine), "1-3005 ");
}

static void test_what_was_spilled_outlasts_a_crash_although_its_stream_does_not(void **state)
{
    gateway *home = *state;
    far_a.is_down = true;
    make_sink(home, "", "");
    push_range(home->engine, 1, 10);
    run(home->engine, "CHECKPOINT");
    push_range(home->engine, 11, MANY);
    crash(home);
    const char *runs = delivered(home->engine);
    assert_memory_equal(runs, "1-", 2);
    assert_in_range(strtol(runs + 2, NULL, 10), 1000, MANY);
    assert_string_equal(strchr(runs, ' '), " ");
}

static void test_a_delivery_is_checkpointed_although_no_row_has_come_since(void **state)
{
    gateway *home = *state;
    far_a.is_down = true;
    make_sink(home, "WITH (durable = true)", "");
    push_range(home->engine, 1, 3);
    run(home->engine, "SET checkpoint_interval = '5ms'; CHECKPOINT");
    const uint64_t before = braid_runtime_checkpoint_report(home->engine->runtime).count;
    assert_string_equal(delivered(home->engine), "1-3 ");
    eventually(braid_runtime_checkpoint_report(home->engine->runtime).count > before);
    crash(home);
    assert_string_equal(delivered(home->engine), "");
}

static void test_an_edited_script_sends_the_backlog_to_the_new_url(void **state)
{
    static const char script[] = "CREATE STREAM s (n INT); CREATE SINK k FROM s WITH (url = 'rows://%s')";
    gateway *home = *state;
    far_b.is_down = true;
    assert_ok(gateway_start_up(home, braid_arena_print(&home->engine->arena, script, "b")), home->engine->error);
    push_range(home->engine, 1, 5);
    gateway_restart(home);
    assert_contains(gateway_told(home), "keeps 5 rows for the next start");
    plug_in(home->engine);
    assert_ok(gateway_start_up(home, braid_arena_print(&home->engine->arena, script, "a")), home->engine->error);
    assert_string_equal(delivered(home->engine), "1-5 ");
}

static void test_rows_of_other_columns_are_dropped_and_not_misread(void **state)
{
    gateway *home = *state;
    far_b.is_down = true;
    run(home->engine,
        "CREATE STREAM old (t TEXT); CREATE STREAM s (n INT); CREATE SINK k FROM old WITH (url = 'rows://b');"
        "INSERT INTO old VALUES ('a'), ('b'); CREATE OR REPLACE SINK k FROM s WITH (url = 'rows://a'); INSERT INTO s "
        "VALUES (7)");
    assert_string_equal(delivered(home->engine), "7-7 ");
    assert_int_equal(drained(home->engine, "k").dropped, 2);
}

static void test_a_dropped_sink_says_what_it_had_and_leaves_no_file(void **state)
{
    gateway *home = *state;
    far_a.is_down = true;
    make_sink(home, "", "");
    push_range(home->engine, 1, MANY);
    run(home->engine, "DROP SINK k");
    assert_contains(gateway_told(home), "has gone, with 1500 rows that it had not delivered");
    assert_int_equal(count_spill_files(home), 0);
}

static void test_a_damaged_spill_file_is_named_and_left(void **state)
{
    gateway *home = *state;
    far_a.is_down = true;
    make_sink(home, "", "");
    push_range(home->engine, 1, MANY);
    gateway_restart(home);
    glob_t files = spill_files(home);
    FILE *file = must(fopen(files.gl_pathv[0], "r+"));
    assert_true(fseek(file, 5000, SEEK_SET) == 0 && fputc('?', file) && fclose(file) == 0);
    plug_in(home->engine);
    assert_int_equal(braid_runtime_resume(home->engine->runtime, &home->engine->error), BRAID_ERR_DATA);
    assert_contains(home->engine->error.message, files.gl_pathv[0]);
    assert_int_equal(count_spill_files(home), files.gl_pathc);
    globfree(&files);
}

static void test_a_folder_with_spill_files_of_version_1_can_be_read(void **state)
{
    gateway *home = *state;
    const char *sample = BRAID_SOURCE_DIR "/tests/samples/spill-1";
    if (getenv("BRAID_WRITE_SAMPLES")) {
        far_a.is_down = true;
        make_sink(home, "", ", spill_limit = '64K'");
        push_range(home->engine, 1, 12);
        run(home->engine, "CHECKPOINT");
        copy_folder(home->folder, sample);
    }
    home->folder = sample;
    crash(home);
    assert_string_equal(delivered(home->engine), "1-12 ");
}

#define sink_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        sink_test(test_a_value_stays_one_level_of_an_address),
        sink_test(test_a_row_that_is_never_taken_is_rejected_alone),
        sink_test(test_a_stalled_sink_spills_in_order_and_holds_no_other_up),
        sink_test(test_past_the_spill_limit_the_oldest_go_and_are_counted),
        sink_test(test_dropping_keeps_the_oldest_and_counts_the_rest),
        sink_test(test_a_blocked_sink_holds_its_source_up_and_can_be_replaced),
        sink_test(test_a_durable_stream_reaches_an_uplink_that_was_down_through_crashes),
        sink_test(test_what_was_spilled_outlasts_a_crash_although_its_stream_does_not),
        sink_test(test_a_delivery_is_checkpointed_although_no_row_has_come_since),
        sink_test(test_an_edited_script_sends_the_backlog_to_the_new_url),
        sink_test(test_rows_of_other_columns_are_dropped_and_not_misread),
        sink_test(test_a_dropped_sink_says_what_it_had_and_leaves_no_file),
        sink_test(test_a_damaged_spill_file_is_named_and_left),
        sink_test(test_a_folder_with_spill_files_of_version_1_can_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
