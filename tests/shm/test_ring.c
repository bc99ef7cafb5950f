// Both ends of a ring, taking turns on one thread.
#include "rig.h"

#include <sys/mman.h>
#include <unistd.h>

static braid_error error;

typedef struct {
    braid_ring_handles ring;
    braid_ring_writer *writer;
    braid_ring_reader *reader;
    uint64_t rows;
} pair;

static pair open_pair(size_t bytes, braid_ring_writer_options options)
{
    const braid_ring_handles ring = new_ring(bytes);
    return (pair){ring, open_writer(ring, options),
                  open_reader(ring, (braid_ring_reader_options){.schema = options.schema}), 0};
}

static void close_pair(pair *ends)
{
    braid_ring_writer_free(ends->writer);
    braid_ring_reader_free(ends->reader);
    braid_ring_handles_free(ends->ring);
}

static bool read_meanwhile(void *user)
{
    pair *ends = user;
    assert_int_equal(take_rows(ends->reader, &ends->rows).kind, BRAID_RECORD_NONE);
    return true;
}

static bool give_up(BRAID_UNUSED void *user)
{
    return false;
}

static void test_rows_of_every_size_come_whole_and_in_order_over_many_laps(BRAID_UNUSED void **state)
{
    for (size_t bytes = BRAID_SMALLEST_RING_BYTES; bytes <= BRAID_RING_BYTES; bytes *= 8) {
        pair ends = open_pair(bytes, (braid_ring_writer_options){.keep_waiting = read_meanwhile, .user = &ends});
        assert_int_equal(put_numbered(ends.writer, 20000), BRAID_OK);
        read_meanwhile(&ends);
        assert_int_equal(ends.rows, 20000);
        close_pair(&ends);
    }
}

static void test_records_keep_their_order_and_waiting_rows_form_one_batch(BRAID_UNUSED void **state)
{
    pair ends = open_pair(0, (braid_ring_writer_options){0});
    assert_int_equal(take(ends.reader).kind, BRAID_RECORD_NONE);
    for (int i = 0; i < 3; i++)
        assert_int_equal(put_numbered(ends.writer, 1), BRAID_OK);
    assert_ok(braid_ring_put_watermark(ends.writer, -5, &error), error);
    assert_ok(braid_ring_put_mark(ends.writer, UINT64_MAX, &error), error);
    braid_ring_put_end(ends.writer);
    assert_int_equal(take(ends.reader).batch.count, 3);
    braid_record record = take(ends.reader);
    assert_true(record.kind == BRAID_RECORD_WATERMARK && record.watermark_us == -5);
    record = take(ends.reader);
    assert_true(record.kind == BRAID_RECORD_MARK && record.mark == UINT64_MAX);
    assert_int_equal(take(ends.reader).kind, BRAID_RECORD_END);
    assert_int_equal(take(ends.reader).kind, BRAID_RECORD_NONE);
    close_pair(&ends);
}

static void test_wide_rows_keep_their_nulls_flags_and_selection(BRAID_UNUSED void **state)
{
    static const size_t widths[] = {1, 62, 63, 130, BRAID_MAX_COLUMNS};
    static braid_field fields[BRAID_MAX_COLUMNS];
    static braid_value values[4 * BRAID_MAX_COLUMNS];
    static braid_column columns[BRAID_MAX_COLUMNS];
    const braid_stamp stamps[] = {{0, 10, 0}, {0, 11, BRAID_ROW_DELETE}, {0, 12, 0}, {0, 13, BRAID_ROW_LATE}};
    uint64_t seed = 1;
    for (size_t i = 0; i < BRAID_COUNT(values); i++) {
        fields[i / 4].type = BRAID_TYPE_BIGINT;
        values[i] = random_below(&seed, 2) ? braid_null() : braid_integer((int64_t)random_next(&seed));
    }
    for (size_t trial = 0; trial < BRAID_COUNT(widths); trial++) {
        const size_t width = widths[trial];
        pair ends = open_pair(0, (braid_ring_writer_options){.schema = {fields, width}});
        braid_columns_view(columns, width, values, width);
        assert_ok(braid_ring_put_batch(ends.writer, &(braid_batch){2, (uint16_t[]){1, 3}, columns, stamps}, &error),
                  error);
        for (size_t at = 1; at <= 3;) {
            const braid_record record = take(ends.reader);
            assert_int_equal(record.kind, BRAID_RECORD_ROWS);
            for (size_t i = 0; i < record.batch.count; i++, at += 2) {
                assert_memory_equal(record.rows + i * width, values + at * width, width * sizeof *values);
                assert_int_equal(record.batch.stamps[i].flags, stamps[at].flags);
                assert_int_equal(record.batch.stamps[i].time_us, BRAID_NO_TIME);
            }
        }
        close_pair(&ends);
    }
}

static const braid_field bytes_field = {"b", BRAID_TYPE_BYTES};
static char large[BRAID_MAX_ROW_BYTES + 8];

static bool await_large_row(void *user)
{
    pair *ends = user;
    const braid_record record = take(ends->reader);
    if (record.kind == BRAID_RECORD_ROWS) {
        assert_int_equal(record.rows->length, BRAID_MAX_ROW_BYTES);
        assert_true(memcmp(record.rows->bytes, large, BRAID_MAX_ROW_BYTES) == 0);
        ends->rows++;
    }
    return true;
}

static void test_the_largest_row_passes_and_leaves_no_memory_behind(BRAID_UNUSED void **state)
{
    pair ends = open_pair(0, (braid_ring_writer_options){{&bytes_field, 1}, .keep_waiting = await_large_row, &ends});
    const braid_value largest = braid_bytes(large, BRAID_MAX_ROW_BYTES), too_large = braid_bytes(large, sizeof large);
    for (size_t i = 0; i < sizeof large; i += 1001)
        large[i] = (char)i;
    assert_int_equal(braid_ring_put_rows(ends.writer, &too_large, 1, &error), BRAID_ERR_LIMIT);
    assert_ok(braid_ring_put_rows(ends.writer, &largest, 1, &error), error);
    await_large_row(&ends);
    assert_int_equal(ends.rows, 1);
    assert_ok(braid_ring_put_rows(ends.writer, &(braid_value){0}, 1, &error), error);
    assert_int_equal(take(ends.reader).batch.count, 1);
    assert_true(memory.used_bytes < BRAID_RING_BYTES);
    close_pair(&ends);
}

// Every word of the payload is the mark that its cache line will have in the next lap.
static void test_an_old_payload_is_never_taken_for_a_slot(BRAID_UNUSED void **state)
{
    enum { LINES = BRAID_SMALLEST_RING_BYTES / BRAID_CACHE_LINE, HEAD_WORDS = 4, WORDS = 64 - HEAD_WORDS };
    pair ends = open_pair(BRAID_SMALLEST_RING_BYTES, (braid_ring_writer_options){.schema = {&bytes_field, 1}});
    uint64_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = (LINES + (HEAD_WORDS + i) / 8) << 1 | 1;
    const braid_value row = braid_bytes((const char *)words, sizeof words);
    assert_ok(braid_ring_put_rows(ends.writer, &row, 1, &error), error);
    assert_int_equal(take(ends.reader).kind, BRAID_RECORD_ROWS);
    for (size_t i = 0; i < 2 * (size_t)LINES; i++) {
        assert_ok(braid_ring_put_mark(ends.writer, i, &error), error);
        assert_int_equal(take(ends.reader).mark, i);
        assert_int_equal(take(ends.reader).kind, BRAID_RECORD_NONE);
    }
    close_pair(&ends);
}

static void test_a_stalled_reader_is_passed_over_and_told_how_many(BRAID_UNUSED void **state)
{
    pair ends = open_pair(BRAID_SMALLEST_RING_BYTES, (braid_ring_writer_options){.stall_us = 1});
    for (uint64_t round = 1, missed = 0; round <= 20; round++) {
        assert_int_equal(put_numbered(ends.writer, 1000), BRAID_OK);
        assert_true(braid_ring_writer_look(ends.writer).is_passing_over);
        const uint64_t rows_before = ends.rows;
        const braid_record gap = take_rows(ends.reader, &ends.rows);
        assert_int_equal(gap.kind, BRAID_RECORD_GAP);
        assert_int_equal(ends.rows + (missed += gap.missed), round * 1000);
        assert_int_equal(braid_ring_writer_look(ends.writer).rows_passed_over, missed);
        assert_true(round > 1 || ends.rows > rows_before);
        assert_int_equal(take(ends.reader).kind, BRAID_RECORD_NONE);
    }
    assert_true(ends.rows > 100);
    close_pair(&ends);
}

static void test_a_writer_that_gives_up_has_published_only_whole_rows(BRAID_UNUSED void **state)
{
    pair ends = open_pair(BRAID_SMALLEST_RING_BYTES, (braid_ring_writer_options){.keep_waiting = give_up});
    assert_int_equal(put_numbered(ends.writer, 1000), BRAID_ERR_LIMIT);
    read_meanwhile(&ends);
    assert_int_equal(ends.rows, braid_ring_rows_written(ends.writer));
    close_pair(&ends);
}

static void test_a_successor_replays_without_doubles_and_its_loss_is_told_in_place(BRAID_UNUSED void **state)
{
    pair ends = open_pair(0, (braid_ring_writer_options){0});
    assert_int_equal(put_numbered(ends.writer, 10), BRAID_OK);
    braid_ring_writer_free(ends.writer);
    ends.writer = open_writer(ends.ring, (braid_ring_writer_options){.after_loss = true});
    assert_int_equal(braid_ring_rows_written(ends.writer), 10);
    braid_ring_number_from(ends.writer, 4);
    assert_int_equal(put_numbered(ends.writer, 11), BRAID_OK);
    braid_ring_number_from(ends.writer, 18);
    assert_int_equal(put_numbered(ends.writer, 1), BRAID_OK);

    braid_record gap = take_rows(ends.reader, &ends.rows);
    assert_true(gap.kind == BRAID_RECORD_GAP && gap.missed == 0 && ends.rows == 10);
    gap = take_rows(ends.reader, &ends.rows);
    assert_true(gap.kind == BRAID_RECORD_GAP && gap.missed == 3 && ends.rows == 15);
    read_meanwhile(&ends);
    assert_int_equal(ends.rows, 16);
    close_pair(&ends);
}

static void test_a_successor_gets_the_last_record_again_only_if_it_was_kept(BRAID_UNUSED void **state)
{
    for (int keeps = 0; keeps < 2; keeps++) {
        pair ends = open_pair(0, (braid_ring_writer_options){0});
        braid_ring_reader_free(ends.reader);
        ends.reader = open_reader(ends.ring, (braid_ring_reader_options){.keep_until_done = keeps});
        assert_int_equal(put_numbered(ends.writer, 2), BRAID_OK);
        assert_int_equal(take(ends.reader).batch.count, 2);
        assert_int_equal(put_numbered(ends.writer, 1), BRAID_OK);
        braid_ring_reader_free(ends.reader);
        ends.reader = open_reader(ends.ring, (braid_ring_reader_options){.after_loss = !keeps});
        read_meanwhile(&ends);
        assert_int_equal(ends.rows, keeps ? 3 : 1);
        assert_int_equal(braid_ring_writer_look(ends.writer).reader_losses, !keeps);
        close_pair(&ends);
    }
}

static void test_a_shut_ring_gives_its_rows_and_then_the_first_reason(BRAID_UNUSED void **state)
{
    pair ends = open_pair(0, (braid_ring_writer_options){0});
    braid_record record;
    assert_int_equal(put_numbered(ends.writer, 2), BRAID_OK);
    braid_ring_shut(ends.ring, "it was dropped");
    braid_ring_shut(ends.ring, "another");
    assert_int_equal(braid_ring_put_mark(ends.writer, 1, &error), BRAID_ERR_STATE);
    assert_string_equal(error.message, "it was dropped");
    assert_int_equal(braid_ring_check_delivery(ends.writer, &error), BRAID_ERR_STATE);
    assert_int_equal(take(ends.reader).batch.count, 2);
    assert_ok(braid_ring_check_delivery(ends.writer, &error), error);
    assert_int_equal(braid_ring_take(ends.reader, &record, &error), BRAID_ERR_STATE);
    assert_string_equal(error.message, "it was dropped");
    close_pair(&ends);
}

static void test_values_that_are_not_of_their_type_are_refused(BRAID_UNUSED void **state)
{
    const struct {
        braid_field field;
        braid_value value;
        const char *fault;
    } cases[] = {{{"c", BRAID_TYPE_TEXT}, braid_string("\xff"), "not UTF-8"},
                 {{"c", BRAID_TYPE_JSON}, braid_string("{"), "not JSON"},
                 {{"c", BRAID_TYPE_BOOLEAN}, braid_integer(2), "not 0 or 1"},
                 {{"c", BRAID_TYPE_TIMESTAMP}, braid_integer(INT64_MIN), "outside the years"}};
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        pair ends = open_pair(0, (braid_ring_writer_options){.schema = {&cases[i].field, 1}});
        assert_ok(braid_ring_put_rows(ends.writer, &cases[i].value, 1, &error), error);
        assert_int_equal(braid_ring_take(ends.reader, &(braid_record){0}, &error), BRAID_ERR_DATA);
        assert_contains(error.message, cases[i].fault);
        close_pair(&ends);
    }
}

static void test_only_a_sealed_segment_is_mapped_and_none_can_shrink(BRAID_UNUSED void **state)
{
    const braid_ring_handles ring = new_ring(0), unsealed = {memfd_create("loose", MFD_CLOEXEC), ring.bell};
    braid_ring_reader *reader;
    assert_int_equal(ftruncate(ring.segment, 0), -1);
    assert_int_equal(ftruncate(unsealed.segment, lseek(ring.segment, 0, SEEK_END)), 0);
    assert_int_equal(braid_ring_reader_open(&memory, unsealed, &(braid_ring_reader_options){0}, &reader, &error),
                     BRAID_ERR_DATA);
    assert_contains(error.message, "not a sealed segment");
    assert_int_equal(braid_ring_handles_new(5000, &(braid_ring_handles){0}, &error), BRAID_ERR_INVALID);
    close(unsealed.segment);
    braid_ring_handles_free(ring);
}

static braid_status pass_a_long_row(braid_memory *account, BRAID_UNUSED void *user)
{
    pair ends = {.ring = new_ring(0)};
    const braid_schema schema = {&bytes_field, 1};
    const braid_value row = braid_bytes(large, 100000);
    braid_watch *watch = NULL;
    braid_status status =
        braid_ring_writer_open(account, ends.ring, &(braid_ring_writer_options){.schema = schema}, &ends.writer, NULL);
    if (status == BRAID_OK)
        status = braid_ring_reader_open(account, ends.ring, &(braid_ring_reader_options){.schema = schema},
                                        &ends.reader, NULL);
    if (status == BRAID_OK)
        status = braid_watch_new(account, false, &watch, NULL);
    if (status == BRAID_OK)
        status = braid_watch_add(watch, ends.reader, NULL);
    if (status == BRAID_OK)
        status = braid_ring_put_rows(ends.writer, &row, 1, NULL);
    if (status == BRAID_OK)
        status = braid_ring_take(ends.reader, &(braid_record){0}, NULL);
    braid_watch_free(watch);
    close_pair(&ends);
    return status;
}

static void test_any_allocation_may_fail(BRAID_UNUSED void **state)
{
    fail_each_allocation(pass_a_long_row, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_of_every_size_come_whole_and_in_order_over_many_laps),
        cmocka_unit_test(test_records_keep_their_order_and_waiting_rows_form_one_batch),
        cmocka_unit_test(test_wide_rows_keep_their_nulls_flags_and_selection),
        cmocka_unit_test(test_the_largest_row_passes_and_leaves_no_memory_behind),
        cmocka_unit_test(test_an_old_payload_is_never_taken_for_a_slot),
        cmocka_unit_test(test_a_stalled_reader_is_passed_over_and_told_how_many),
        cmocka_unit_test(test_a_writer_that_gives_up_has_published_only_whole_rows),
        cmocka_unit_test(test_a_successor_replays_without_doubles_and_its_loss_is_told_in_place),
        cmocka_unit_test(test_a_successor_gets_the_last_record_again_only_if_it_was_kept),
        cmocka_unit_test(test_a_shut_ring_gives_its_rows_and_then_the_first_reason),
        cmocka_unit_test(test_values_that_are_not_of_their_type_are_refused),
        cmocka_unit_test(test_only_a_sealed_segment_is_mapped_and_none_can_shrink),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
