// Input that is past a limit is refused, with the limit named and under a cap on memory.
#include "excesses.h"
#include "shell.h"

// A sanitizer reserves more addresses than a cap on those would allow, and has one of its own.
static const char *cap(void)
{
#ifdef __SANITIZE_ADDRESS__
    return text_of("export ASAN_OPTIONS=\"$ASAN_OPTIONS:quarantine_size_mb=16:hard_rss_limit_mb=%d\"", EXCESS_CAP_MIB);
#else
    return text_of("ulimit -d %d", EXCESS_CAP_MIB * 1024);
#endif
}

static void test_each_excess_is_refused_by_the_name_of_its_limit(BRAID_UNUSED void **state)
{
    for (const excess *input = excesses; input->name; input++) {
        const shell_job *job =
            shell_run(text_of(EXCESS_TOOLS "{ %s; } > in; %s; exec %s", input->making, cap(), input->command));
        if (job->status < 1 || job->status > 2 || !strstr(job->err.text, input->refusal))
            fail_msg("%s: status %d, and %.2000s", input->name, job->status, job->err.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_excess_is_refused_by_the_name_of_its_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
