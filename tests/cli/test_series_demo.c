// `braid demo correlate`.
#include "shell.h"

static void test_the_demo_finds_the_group_and_draws_it(BRAID_UNUSED void **state)
{
    const shell_job *job = shell_run("braid demo correlate");
    assert_int_equal(job->status, 0);
    assert_contains(job->out.text, "2024-06-01T12:10:00Z      0 ");
    assert_contains(job->out.text, "2024-06-01T12:20:00Z     66 ");
    expect_run("python3 -c \"import xml.dom.minidom as x; "
               "print(len(x.parse('braid-correlate.svg').getElementsByTagName('rect')) // 48 // 48)\"",
               0, "3\n");
}

static void test_the_program_links_no_blas(BRAID_UNUSED void **state)
{
    expect_run("ldd \"$(command -v braid)\" '" BRAID_BINARY_DIR "/libbraid.so' | grep -ci blas", 1, "0\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_demo_finds_the_group_and_draws_it),
        cmocka_unit_test(test_the_program_links_no_blas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
