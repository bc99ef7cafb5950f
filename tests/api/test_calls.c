// Values in and out, watermarks and ends, and what each call says when it is misused.
#include "client.h"

#define assert_refused(call, status, part)    \
    do {                                      \
        assert_int_equal(call, status);       \
        assert_contains(error.message, part); \
    } while (0)

static const braid_options one_core = {.cores = 1}, queued = {.cores = 2, .queued = true};
static const braid_options served = {.directory = on_a_server};
static braid_error error;

// An embedded engine that is idle has run a row when its push returns.
static void settle(braid_engine *engine, const braid_options *options)
{
    if (options == &served)
        flush(engine);
}

static void check_every_type(const braid_row *row, void *count)
{
    size_t length;
    assert_int_equal(braid_column_count(row), 9);
    assert_string_equal(braid_column_name(row, 2), "D");
    assert_int_equal(braid_column_type(row, 4), BRAID_TYPE_INTERVAL);
    assert_null(braid_column_name(row, 9));
    assert_true(braid_is_null(row, 9) && !braid_is_delete(row));
    if (++*(size_t *)count == 2) {
        for (size_t i = 0; i < 9; i++)
            assert_true(braid_is_null(row, i) && !braid_get_int(row, i) && !braid_get_text(row, i, NULL));
        return;
    }
    assert_true(braid_get_bool(row, 0) && braid_get_double(row, 2) == 3 && braid_get_double(row, 1) == -5);
    assert_true(braid_get_int(row, 3) == 77 && braid_get_int(row, 4) == -1 && braid_get_int(row, 2) == 0);
    assert_true(braid_get_text(row, 5, &length) && length == 0);
    assert_memory_equal(braid_get_text(row, 6, &length), "\0\xff", 2);
    assert_memory_equal(braid_get_text(row, 7, &length), "[1]", 3);
    assert_int_equal(braid_get_value(row, 8).length, 21);
}

static void test_values_come_out_as_they_went_in_and_unset_ones_are_null(void **state)
{
    braid_engine *engine =
        start(*(const braid_options *)*state, "CREATE STREAM s (b BOOLEAN, i BIGINT, D DOUBLE, ts TIMESTAMP, "
                                              "span INTERVAL, t TEXT, y BYTES, j JSON, g GEOMETRY)");
    braid_writer *writer = writer_of(engine, "s");
    size_t count = 0;
    subscribe(engine, "s", check_every_type, &count);
    braid_set_bool(writer, 0, true);
    braid_set_int(writer, 1, -5);
    braid_set_int(writer, 2, 3);
    braid_set_timestamp(writer, 3, 77);
    braid_set_interval(writer, 4, -1);
    braid_set_text(writer, 5, NULL, 0);
    braid_set_text(writer, 6, "\0\xff", 2);
    braid_set_text(writer, 7, "[1]", 3);
    braid_set_text(writer, 8, "POINT(1 2)", 10);
    assert_ok(braid_push(writer, &error), error);
    assert_ok(braid_push(writer, &error), error);
    settle(engine, *state);
    assert_int_equal(count, 2);
    braid_close(engine);
}

static void test_a_bad_value_fails_its_push_and_no_other(void **state)
{
    braid_engine *engine =
        start(*(const braid_options *)*state, "CREATE STREAM s (ts TIMESTAMP, t TEXT, j JSON, y BYTES)");
    braid_writer *writer = writer_of(engine, "s");
    static char large[BRAID_MAX_ROW_BYTES + 1];
    size_t count = 0;
    subscribe(engine, "s", count_row, &count);
    assert_int_equal(braid_set_double(writer, 0, 1), BRAID_ERR_INVALID);
    braid_set_int(writer, 4, 1);
    assert_refused(braid_push(writer, &error), BRAID_ERR_INVALID, "is TIMESTAMP, not DOUBLE");
    braid_set_int(writer, 4, 1);
    assert_refused(braid_push(writer, &error), BRAID_ERR_INVALID, "has no column 4");
    braid_set_timestamp(writer, 0, INT64_MAX);
    assert_refused(braid_push(writer, &error), BRAID_ERR_INVALID, "outside the years");
    braid_set_text(writer, 1, "\xff", 1);
    assert_refused(braid_push(writer, &error), BRAID_ERR_INVALID, "not UTF-8");
    braid_set_text(writer, 1, NULL, 1);
    assert_refused(braid_push(writer, &error), BRAID_ERR_INVALID, "no bytes");
    braid_set_text(writer, 2, "{", 1);
    assert_refused(braid_push(writer, &error), BRAID_ERR_INVALID, "not JSON");
    braid_set_text(writer, 3, large, BRAID_MAX_ROW_BYTES + 1);
    assert_refused(braid_push(writer, &error), BRAID_ERR_INVALID, "16 MiB");
    braid_set_text(writer, 3, large, BRAID_MAX_ROW_BYTES);
    braid_set_text(writer, 1, "x", 1);
    assert_refused(braid_push(writer, &error), BRAID_ERR_LIMIT, "16 MiB");

    const braid_value none = braid_null(), rows[] = {none, none, none, none, none, none, braid_string("{"), none};
    assert_refused(braid_push_batch(writer, rows, 2, &error), BRAID_ERR_INVALID, "row 1");
    assert_refused(braid_push_batch(writer, NULL, 2, &error), BRAID_ERR_INVALID, "NULL");
    assert_ok(braid_push_batch(writer, NULL, 0, &error), error);
    settle(engine, *state);
    assert_int_equal(count, 0);
    braid_set_text(writer, 3, large, BRAID_MAX_ROW_BYTES);
    assert_ok(braid_push(writer, &error), error);
    settle(engine, *state);
    assert_int_equal(count, 1);
    braid_close(engine);
}

static void test_a_watermark_or_the_end_closes_windows_and_close_does_not(void **state)
{
    for (int ends = 0; ends < 2; ends++) {
        braid_engine *engine =
            start(*(const braid_options *)*state,
                  "CREATE STREAM s (n BIGINT, k BIGINT, ts AS to_timestamp(n), WATERMARK FOR ts AS ts - INTERVAL '1h');"
                  "CREATE QUERY w AS SELECT count(*) FROM TUMBLE(s, ts, INTERVAL '10s') GROUP BY window_end");
        braid_writer *writer = writer_of(engine, "s"), *other = writer_of(engine, "s");
        size_t windows = 0;
        subscribe(engine, "w", count_row, &windows);
        assert_true(push_pair(writer, 5, 0) == BRAID_OK && push_pair(writer, 15, 0) == BRAID_OK);
        assert_ok(braid_advance(writer, 10 * BRAID_SECOND_US, &error), error);
        flush(engine);
        assert_int_equal(windows, 1);
        if (ends) {
            assert_ok(braid_end_stream(writer, &error), error);
            assert_refused(braid_push(other, &error), BRAID_ERR_STATE, "has ended");
            assert_refused(braid_exec(engine, "INSERT INTO s VALUES (1, 1)", &error), BRAID_ERR_STATE, "has ended");
        }
        braid_close(engine);
        assert_int_equal(windows, 1 + ends);
    }
}

static void test_misuse_is_refused_with_its_cause(void **state)
{
    braid_engine *engine =
        start(*(const braid_options *)*state, "CREATE STREAM plain (k BIGINT); CREATE TABLE t (k BIGINT PRIMARY KEY);"
                                              "CREATE QUERY q AS SELECT * FROM plain");
    braid_writer *writer;
    assert_refused(braid_writer_open(engine, "plian", &writer, &error), BRAID_ERR_NOT_FOUND, "plian");
    assert_contains(error.hint, "plain");
    assert_null(writer);
    assert_refused(braid_writer_open(engine, "q", &writer, &error), BRAID_ERR_INVALID, "cannot be added");
    assert_refused(braid_writer_open(engine, NULL, &writer, &error), BRAID_ERR_INVALID, "NULL");
    assert_refused(braid_subscribe(engine, "t", count_row, NULL, NULL, &error), BRAID_ERR_INVALID, "is a table");
    assert_refused(braid_subscribe(engine, "q", NULL, NULL, NULL, &error), BRAID_ERR_INVALID, "callback");
    assert_refused(braid_exec(engine, NULL, &error), BRAID_ERR_INVALID, "NULL");
    assert_refused(braid_register_function(engine, NULL, &error), BRAID_ERR_INVALID, "NULL");
    assert_int_equal(braid_register_function(engine, &(braid_function){.size = sizeof(braid_function)}, NULL),
                     BRAID_ERR_INVALID);
    assert_refused(braid_advance(writer_of(engine, "plain"), 0, &error), BRAID_ERR_INVALID, "no WATERMARK");
    assert_refused(braid_end_stream(writer_of(engine, "t"), &error), BRAID_ERR_INVALID, "has no end");
    assert_int_equal(braid_exec(engine, "SELEC", NULL), BRAID_ERR_SYNTAX);
    assert_true(!braid_close(NULL) && !braid_writer_close(NULL) && !braid_unsubscribe(NULL));
    braid_close(engine);
}

static void test_options_of_other_versions_are_read_by_their_size(BRAID_UNUSED void **state)
{
    struct {
        braid_options known;
        size_t newer;
    } options = {{.size = sizeof options, .cores = 1}, 1};
    braid_engine *engine;
    assert_refused(braid_open(&options.known, &engine, &error), BRAID_ERR_INVALID, "does not have");
    assert_null(engine);
    assert_refused(braid_open(&one_core, &engine, &error), BRAID_ERR_INVALID, "size");
    options.known.size = offsetof(braid_options, memory_bytes);
    options.known.allocator = &(braid_allocator){0};
    assert_ok(braid_open(&options.known, &engine, &error), error);
    braid_close(engine);
    options.known.size = sizeof options.known;
    assert_refused(braid_open(&options.known, &engine, &error), BRAID_ERR_INVALID, "allocate");
    assert_ok(braid_open(NULL, &engine, &error), error);
    braid_close(engine);
}

#define BOTH_WAYS(test, embedded)                                    \
    cmocka_unit_test_prestate(test, (void *)&(embedded)),            \
    {                                                                \
#test " on a server", test, .initial_state = (void *)&served \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(test_values_come_out_as_they_went_in_and_unset_ones_are_null, one_core),
        BOTH_WAYS(test_a_bad_value_fails_its_push_and_no_other, one_core),
        BOTH_WAYS(test_a_watermark_or_the_end_closes_windows_and_close_does_not, queued),
        BOTH_WAYS(test_misuse_is_refused_with_its_cause, one_core),
        cmocka_unit_test(test_options_of_other_versions_are_read_by_their_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
