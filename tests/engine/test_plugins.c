// Taking plug-ins in, and their aggregates.
#include "far_end.h"
#include "restarts.h"

#include <stdio.h>
#include <stdlib.h>

// ---- total(n) is sum(n), and longest(a, b) the longest a || b

static void add_to_total(void *state, const braid_value *arguments, BRAID_UNUSED void *user)
{
    *(int64_t *)state += arguments[0].integer;
}

static void merge_totals(void *state, const void *other, BRAID_UNUSED void *user)
{
    *(int64_t *)state += *(const int64_t *)other;
}

static braid_status read_total(const void *state, braid_value *result, BRAID_UNUSED void *user, braid_error *error)
{
    const int64_t sum = *(const int64_t *)state;
    *result = sum ? braid_integer(sum) : braid_null();
    return sum < 0 ? braid_fail(error, BRAID_ERR_DATA, "it is in the red") : BRAID_OK;
}

enum { LONGEST_BYTES = 13 };

static void merge_longest(void *state, const void *other, BRAID_UNUSED void *user)
{
    if (strlen(other) > strlen(state))
        memcpy(state, other, LONGEST_BYTES);
}

static void add_to_longest(void *state, const braid_value *arguments, void *user)
{
    char both[LONGEST_BYTES] = "";
    (void)snprintf(both, sizeof both, "%.*s%.*s", (int)arguments[0].length, arguments[0].bytes,
                   (int)arguments[1].length, arguments[1].bytes);
    merge_longest(state, both, user);
}

static braid_status read_longest(const void *state, braid_value *result, BRAID_UNUSED void *user,
                                 BRAID_UNUSED braid_error *error)
{
    *result = braid_string(state);
    return BRAID_OK;
}

static const braid_type bigint[] = {BRAID_TYPE_BIGINT}, texts[] = {BRAID_TYPE_TEXT, BRAID_TYPE_TEXT, BRAID_TYPE_TEXT};
static const braid_aggregate_function total = {sizeof total,    "total",
                                               bigint,          1,
                                               sizeof(int64_t), 1,
                                               add_to_total,    merge_totals,
                                               read_total,      .result_type = BRAID_TYPE_BIGINT};
static const braid_aggregate_function longest = {sizeof longest, "longest",
                                                 texts,          2,
                                                 LONGEST_BYTES,  1,
                                                 add_to_longest, merge_longest,
                                                 read_longest,   .result_type = BRAID_TYPE_TEXT};

static braid_status add_aggregates(braid_runtime *runtime, const braid_aggregate_function *first,
                                   const braid_aggregate_function *second, braid_error *error)
{
    const braid_plugin plugin = {sizeof plugin, BRAID_PLUGIN_ABI,
                                 .aggregates = (const braid_aggregate_function *const[]){first, second, NULL}};
    return braid_runtime_add_plugin(runtime, &plugin, error);
}

static const char *random_rows(rig *self)
{
    const char *rows = "";
    uint64_t seed = 6;
    for (int i = 0; i < 200; i++) {
        const size_t key = random_below(&seed, 3), n = random_below(&seed, 9);
        rows = must(
            braid_arena_print(&self->arena, "%s2024-01-01 00:%02d:%02d,%zu,%.0zu\n", rows, i / 20, i % 20 * 2, key, n));
    }
    return file_of("rows.csv", rows);
}

static void test_an_aggregate_agrees_with_its_built_in_twin_wherever_it_stands(void **state)
{
    static const char *const queries[] = {
        "SELECT k, %1$s(n), %1$s(DISTINCT n), %1$s(n) FILTER (WHERE n > 4) FROM s GROUP BY k HAVING %1$s(n) > 1 ORDER "
        "BY k",
        "SELECT window_end, k, %1$s(n) FROM TUMBLE(s, ts, INTERVAL '10' SECOND) GROUP BY window_end, k",
        "SELECT window_end, %1$s(n), %1$s(DISTINCT n) FROM HOP(s, ts, INTERVAL '5' SECOND, INTERVAL '1' MINUTE) GROUP "
        "BY window_end",
        "SELECT window_end, k, %1$s(n) FROM SESSION(s PARTITION BY k, ts, INTERVAL '7' SECOND) GROUP BY window_end, k",
        "SELECT %1$s(n) OVER (PARTITION BY k ORDER BY ts ROWS 5 PRECEDING), %1$s(n) FILTER (WHERE k = 1) OVER (ORDER "
        "BY ts) FROM s",
        "SELECT %1$s(n) FROM s WHERE n > 100",
    };
    rig *self = *state;
    assert_ok(add_aggregates(self->runtime, &total, NULL, &self->error), self->error);
    run(self, "CREATE STREAM s (ts TIMESTAMP, k INT, n INT, WATERMARK FOR ts AS ts) WITH (path = '%s', header = false)",
        random_rows(self));
    for (size_t i = 0; i < BRAID_COUNT(queries); i++) {
        const char *expected = run(self, queries[i], "sum");
        assert_contains(expected, "\n");
        assert_string_equal(run(self, queries[i], "TOTAL"), expected);
    }
}

static void test_an_aggregate_may_take_two_texts_give_one_and_fail(void **state)
{
    rig *self = *state;
    assert_ok(add_aggregates(self->runtime, &total, &longest, &self->error), self->error);
    run(self, "CREATE TABLE t (k INT, a TEXT, b TEXT); INSERT INTO t VALUES (1, 'ab', 'c'), (1, 'ab', 'c'), (1, "
              "'longer', NULL), (-2, 'x', 'y')");
    assert_string_equal(run(self, "SELECT longest(a, b), longest(DISTINCT a, b) FROM t GROUP BY k ORDER BY k"),
                        "xy,xy\nabc,abc\n");
    run(self, "CREATE QUERY bad AS SELECT detail FROM braid_rejects");
    listen_to(self, "bad");
    assert_string_equal(run(self, "SELECT total(k) FROM t GROUP BY k"), "3\n");
    assert_contains(heard(self), "function total failed: it is in the red");
    assert_contains(refusal(self, BRAID_ERR_INVALID, "SELECT k FROM t WHERE total(k) > 1"), "cannot be used in WHERE");
    assert_contains(refusal(self, BRAID_ERR_INVALID, "SELECT total(a) FROM t"), "does not take (TEXT)");
}

static const char *total_after_restart(gateway *home, const braid_aggregate_function *aggregate)
{
    gateway_restart(home);
    assert_ok(add_aggregates(home->engine->runtime, aggregate, NULL, &home->engine->error), home->engine->error);
    listen_to(home->engine, "q");
    run(home->engine, "INSERT INTO s VALUES (5)");
    return heard(home->engine);
}

static void test_state_outlasts_a_restart_unless_its_version_changes(BRAID_UNUSED void **state)
{
    gateway home = {0};
    braid_aggregate_function newer = total;
    newer.version++;
    gateway_open(&home, "aggregates");
    assert_ok(add_aggregates(home.engine->runtime, &total, NULL, &home.engine->error), home.engine->error);
    run(home.engine, "CREATE STREAM s (n INT); CREATE QUERY q AS SELECT total(n), total(DISTINCT n) FROM s EMIT "
                     "CHANGES; INSERT INTO s VALUES (5), (2)");
    assert_string_equal(total_after_restart(&home, &total), "q: 12,7\n");
    assert_string_equal(total_after_restart(&home, &newer), "q: 5,5\n");
    assert_contains(gateway_told(&home), "state of \"q\" was reset");
    gateway_close(&home);
}

static void test_a_plug_in_with_a_bad_part_adds_none(void **state)
{
    rig *self = *state;
    braid_aggregate_function bad[] = {total, total, total, total, total, longest, longest};
    static const char *const causes[] = {"built-in", "cannot name", "needs an argument", "limit of 64 KiB",
                                         "size in",  "limit of 2",  "already registered"};
    bad[0].name = "sum";
    bad[1].name = "a b";
    bad[2].merge = NULL;
    bad[3].state_size = 1 << 20;
    bad[4].size = 0;
    bad[5].argument_count = 3;
    for (size_t i = 0; i < BRAID_COUNT(bad); i++) {
        assert_int_not_equal(add_aggregates(self->runtime, &longest, &bad[i], &self->error), BRAID_OK);
        assert_contains(self->error.message, causes[i]);
    }
    assert_contains(refusal(self, BRAID_ERR_NOT_FOUND, "SELECT longest('a', 'b')"), "longest");
}

static void test_another_version_of_the_abi_and_a_missing_file_are_refused(void **state)
{
    rig *self = *state;
    braid_plugin other = far_plugin;
    other.abi++;
    assert_int_equal(braid_runtime_add_plugin(self->runtime, &other, &self->error), BRAID_ERR_INVALID);
    assert_contains(self->error.message, "version 1 of the plug-in ABI");
    assert_int_equal(braid_runtime_load_plugin(self->runtime, "absent.so", &self->error), BRAID_ERR_IO);
    assert_contains(self->error.message, "absent.so");
    assert_int_equal(braid_runtime_load_plugin(self->runtime, file_of("text.so", "text"), &self->error), BRAID_ERR_IO);
}

// A struct as it would be if it had been compiled with that size. ASan sees any read past it.
static void *resized(rig *self, const void *model, size_t size)
{
    size_t *copy = must(braid_arena_zeroed(&self->arena, size));
    memcpy(copy, model, BRAID_MIN(size, *(const size_t *)model));
    *copy = size;
    return copy;
}

static void test_structs_may_be_older_or_newer(void **state)
{
    rig *self = *state;
    const braid_connector *model = far_plugin.connectors[0];
    braid_connector *connector = resized(self, model, sizeof *model + 16);
    braid_plugin *plugin = resized(self, &far_plugin, offsetof(braid_plugin, aggregates));
    braid_connector_sink *sink = resized(self, model->sink, sizeof *sink + 8);
    connector->source = resized(self, model->source, offsetof(braid_connector_source, replays));
    connector->sink = sink;
    plugin->connectors = (const braid_connector *const[]){connector, NULL};
    assert_ok(braid_runtime_add_plugin(self->runtime, plugin, &self->error), self->error);
    run(self, "CREATE STREAM s (n INT) WITH (url = 'mock://a')");

    ((char *)sink)[sizeof *sink] = 1;
    assert_int_equal(braid_runtime_add_plugin(self->runtime, plugin, &self->error), BRAID_ERR_INVALID);
    assert_contains(self->error.message, "braid_connector_sink sets a field that version");
    plugin->connectors =
        (const braid_connector *const[]){resized(self, model, offsetof(braid_connector, source)), NULL};
    assert_ok(braid_runtime_add_plugin(self->runtime, plugin, &self->error), self->error);
    assert_contains(refusal(self, BRAID_ERR_INVALID, "CREATE STREAM t (n INT) WITH (url = 'mock://a')"), "cannot have");
}

// ---- One allocation fails, on whichever thread

typedef struct {
    _Atomic long until_failure, blocks;
} countdown;

static void *allocate_unless_due(void *user, size_t size)
{
    countdown *self = user;
    if (--self->until_failure == 0)
        return NULL;
    self->blocks++;
    return malloc(size);
}

static void release_counted(void *user, void *block, BRAID_UNUSED size_t size)
{
    ((countdown *)user)->blocks--;
    free(block);
}

static braid_status forward_two_rows(rig *self, countdown *count, long until_failure)
{
    static const char sql[] = "CREATE STREAM s (n INT) WITH (url = 'mock://a', replay = true);"
                              "CREATE SINK k FROM s WITH (url = 'mock://b', topic = '{n}')";
    far_reset();
    far_publish(&far_a, "[{\"n\":1},{\"n\":\"bad\"}]");
    far_publish(&far_a, "{\"n\":2}");
    far_publish(&far_a, "end");
    count->until_failure = until_failure;
    BRAID_TRY(braid_runtime_add_plugin(self->runtime, &far_plugin, &self->error));
    BRAID_TRY(add_aggregates(self->runtime, &total, &longest, &self->error));
    BRAID_TRY(braid_runtime_exec(self->runtime, &(braid_script){.text = sql, .length = sizeof sql - 1}, &self->error));
    BRAID_TRY(braid_runtime_run(self->runtime, NULL, NULL, &self->error));
    return braid_runtime_flush(self->runtime, &self->error);
}

static void test_a_failed_allocation_is_reported_or_costs_no_row(BRAID_UNUSED void **state)
{
    bool has_failed = true;
    for (long due = 1; has_failed; due++) {
        countdown count = {0};
        const braid_allocator allocator = {allocate_unless_due, release_counted, &count};
        rig *self = rig_open((braid_runtime_options){BRAID_SCRIPTED, .allocator = &allocator});
        const braid_status status = forward_two_rows(self, &count, due);
        has_failed = count.until_failure <= 0;
        if (status == BRAID_OK)
            assert_string_equal(far_received(self, &far_b), "1 {\"n\":1}\n2 {\"n\":2}\n");
        else
            assert_int_equal(status, BRAID_ERR_NO_MEMORY);
        rig_close(self);
        assert_int_equal(count.blocks, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_an_aggregate_agrees_with_its_built_in_twin_wherever_it_stands),
        rig_test(test_an_aggregate_may_take_two_texts_give_one_and_fail),
        cmocka_unit_test(test_state_outlasts_a_restart_unless_its_version_changes),
        rig_test(test_a_plug_in_with_a_bad_part_adds_none),
        rig_test(test_another_version_of_the_abi_and_a_missing_file_are_refused),
        rig_test(test_structs_may_be_older_or_newer),
        cmocka_unit_test(test_a_failed_allocation_is_reported_or_costs_no_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
