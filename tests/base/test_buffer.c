#include "tests/support/support.h"

static braid_status fill(braid_memory *memory, BRAID_UNUSED void *user)
{
    braid_buffer buffer = {.memory = memory};
    for (int i = 0; i < 500; i++) {
        braid_buffer_print(&buffer, "%03d", i);
        braid_buffer_add_char(&buffer, ' ');
    }
    const char *text = braid_buffer_string(&buffer);
    const braid_status status = braid_buffer_status(&buffer);
    assert_int_equal(strlen(text), status == BRAID_OK ? 2000 : 0);
    if (status == BRAID_OK)
        assert_string_equal(text + 1992, "498 499 ");
    braid_buffer_fini(&buffer);
    return status;
}

static void test_a_buffer_is_whole_or_has_failed(BRAID_UNUSED void **state)
{
    fail_each_allocation(fill, NULL);
}

static void test_impossible_room_is_refused(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    braid_buffer buffer = {.memory = &memory};
    assert_null(braid_buffer_room(&buffer, SIZE_MAX));
    assert_int_equal(braid_buffer_status(&buffer), BRAID_ERR_NO_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_buffer_is_whole_or_has_failed),
        cmocka_unit_test(test_impossible_room_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
