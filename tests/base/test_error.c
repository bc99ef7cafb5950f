#include "tests/support/support.h"

#include <errno.h>

static void test_context_keeps_the_hint_and_the_first_place(BRAID_UNUSED void **state)
{
    braid_error error;
    assert_int_equal(braid_fail(&error, BRAID_ERR_DATA, "bad \"%s\"", "x"), BRAID_ERR_DATA);
    braid_error_hint(&error, "Try %d.", 1);
    braid_error_place(&error, (braid_position){2, 3, 4});
    braid_error_place(&error, (braid_position){9, 9, 9});
    braid_error_prefix(&error, "row %d", 5);
    assert_string_equal(error.message, "row 5: bad \"x\"");
    assert_string_equal(error.hint, "Try 1.");
    assert_true(error.status == BRAID_ERR_DATA && error.line == 2 && error.column == 3 && error.offset == 4);

    (void)braid_fail(&error, BRAID_ERR_INVALID, "again %s", error.message);
    assert_string_equal(error.message, "again row 5: bad \"x\"");
    assert_true(!error.hint[0] && !error.line);
}

static void test_a_long_message_is_cut_between_characters(BRAID_UNUSED void **state)
{
    char euros[601] = {0};
    for (size_t at = 0; at < 600; at += 3)
        braid_utf8_put(0x20AC, euros + at);
    for (int shift = 0; shift < 3; shift++) {
        braid_error error;
        (void)braid_fail(&error, BRAID_ERR_DATA, "%*s%s", shift, "", euros);
        assert_true(braid_utf8_valid(error.message, strlen(error.message)));
        assert_contains(error.message, "€...");
    }
}

static void test_a_system_failure_names_its_cause(BRAID_UNUSED void **state)
{
    braid_error error;
    errno = ENOENT;
    assert_int_equal(braid_fail_system(&error, "open", "a.csv"), BRAID_ERR_IO);
    assert_string_equal(error.message, "cannot open \"a.csv\": No such file or directory");
    assert_int_equal(braid_fail_system(NULL, "open", "a.csv"), BRAID_ERR_IO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_context_keeps_the_hint_and_the_first_place),
        cmocka_unit_test(test_a_long_message_is_cut_between_characters),
        cmocka_unit_test(test_a_system_failure_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
