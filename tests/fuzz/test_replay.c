// Gives each fuzz target its seeds, among which is every input that has ever found a fault.
#include "stage.h"

#include <glob.h>
#include <stdlib.h>

typedef struct {
    const char *pattern;
    fuzz_target *run;
} target;

static void replay(fuzz_target *run, const char *path)
{
    braid_memory memory = {0};
    braid_arena arena = {.memory = &memory};
    size_t length;
    const char *text = read_whole_file(&arena, path, &length);
    char *bytes = malloc(length); // With no terminator to hide a read past its end.
    assert_non_null(bytes);
    memcpy(bytes, text, length);
    braid_arena_fini(&arena);
    print_message("%s\n", strrchr(path, '/') + 1);
    run((braid_scan){bytes, bytes + length});
    free(bytes);
}

static void test_seeds(void **state)
{
    const target *fuzzed = *state;
    glob_t seeds;
    release_from_confinement(); // An earlier test may have failed within it.
    assert_int_equal(glob(fuzzed->pattern, 0, NULL, &seeds), 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        replay(fuzzed->run, seeds.gl_pathv[i]);
    globfree(&seeds);
}

static void test_confined_statements_cannot_write_files_or_read_outside(void **state BRAID_UNUSED)
{
    static const char *const scripts[] = {
        "CREATE SINK out FROM s WITH (path = 'out.csv')",
        "SELECT * FROM '" BRAID_SOURCE_DIR "/tests/fuzz/seeds/csv/plain'",
        "CREATE MAP m WITH (path = '" BRAID_SOURCE_DIR "/tests/samples/map-1.map')",
    };
    (void)stage_folder();
    for (size_t i = 0; i < BRAID_COUNT(scripts); i++)
        for (int is_free = 0; is_free < 2; is_free++) {
            braid_runtime *runtime = must(stage_open(BRAID_EMBEDDED, NULL));
            assert_true(stage_run(runtime, STAGE_SCRIPT, strlen(STAGE_SCRIPT)));
            if (!is_free)
                confine(NULL);
            assert_int_equal(stage_run(runtime, scripts[i], strlen(scripts[i])), is_free);
            release_from_confinement();
            braid_runtime_free(runtime);
        }
}

#define TARGET(name)                                                      \
    {                                                                     \
#name, test_seeds, .initial_state = &(target)                     \
        {                                                                 \
            BRAID_SOURCE_DIR "/tests/fuzz/seeds/" #name "/*", fuzz_##name \
        }                                                                 \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_confined_statements_cannot_write_files_or_read_outside),
        TARGET(checkpoint),
        TARGET(cluster),
        TARGET(csv),
        TARGET(json),
        TARGET(nmea),
        TARGET(overlay),
        TARGET(ring),
        TARGET(sparql),
        TARGET(sql),
        TARGET(times),
        TARGET(wire),
        TARGET(wkt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
