#include "tests/support/support.h"

enum { WIDTH = 5 };

static const braid_type types[WIDTH] = {BRAID_TYPE_TEXT, BRAID_TYPE_BIGINT, BRAID_TYPE_TEXT, BRAID_TYPE_BYTES,
                                        BRAID_TYPE_DOUBLE};
static const braid_value row[WIDTH] = {
    {.bytes = "one", .length = 3}, {.integer = -2}, {.is_null = 1}, {.bytes = "\0four", .length = 5}, {.real = 0.5}};

static void test_a_packed_row_can_move(BRAID_UNUSED void **state)
{
    braid_value packed[WIDTH + 1], moved[WIDTH + 1];
    assert_int_equal(braid_row_size(row, WIDTH), sizeof row + 8);
    braid_row_pack(packed, row, WIDTH);
    memcpy(moved, packed, sizeof row + 8);
    braid_row_open(moved, WIDTH);
    assert_true(braid_row_same(types, moved, row, WIDTH));
    assert_ptr_equal(moved[0].bytes, &moved[WIDTH]);
}

static void test_a_slice_keeps_its_rows_positions(BRAID_UNUSED void **state)
{
    const braid_batch whole = {.count = BRAID_BATCH_ROWS}, tail = braid_batch_slice(&whole, 1, BRAID_BATCH_ROWS - 1);
    for (size_t i = 0; i < tail.count; i++)
        assert_int_equal(braid_batch_at(&tail, i), i + 1);
    const braid_batch sparse = {.count = 3, .selection = (const uint16_t[]){2, 5, 9}},
                      middle = braid_batch_slice(&sparse, 1, 1);
    assert_int_equal(braid_batch_extent(&middle), 6);
}

static void test_a_snapshot_reads_back_and_any_cut_is_noticed(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    braid_buffer saved = {.memory = &memory};
    braid_save_word(&saved, 0x0807060504030201);
    for (size_t i = 0; i < WIDTH; i++)
        braid_save_value(&saved, types[i], row[i]);
    assert_memory_equal(saved.bytes, "\1\2\3\4\5\6\7\10", 8);
    for (size_t length = 0; length <= saved.length; length++) {
        braid_snapshot in = {saved.bytes, saved.bytes + length, false};
        braid_value loaded[WIDTH];
        assert_int_equal(braid_load_word(&in), length < 8 ? 0 : 0x0807060504030201);
        for (size_t i = 0; i < WIDTH; i++)
            loaded[i] = braid_load_value(&in, types[i]);
        assert_int_equal(in.damaged, length < saved.length);
        assert_true(in.damaged || braid_row_same(types, loaded, row, WIDTH));
    }
    braid_buffer_fini(&saved);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_packed_row_can_move),
        cmocka_unit_test(test_a_slice_keeps_its_rows_positions),
        cmocka_unit_test(test_a_snapshot_reads_back_and_any_cut_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
