#include "readings.h"

enum { ROWS = 100, INPUTS = 3 };

static braid_status try_union(braid_memory *memory, void *seed)
{
    rig r;
    rig_init(&r, memory, INPUTS, *(uint64_t *)seed);
    rig_event *events = random_readings(&r, ROWS);
    rig_row wanted[ROWS];
    for (size_t i = 0; i < ROWS; i++) {
        events[i].input = random_below(&r.seed, INPUTS);
        wanted[i] = events[i].row;
    }
    braid_status status = braid_union_new(&r.site, &(braid_union_spec){READING_WIDTH}, &r.op);
    if (status == BRAID_OK)
        status = rig_play(&r, events, ROWS);
    if (status == BRAID_OK)
        assert_same_rows(reading_types, READING_WIDTH, &r, wanted, ROWS);
    rig_fini(&r);
    return status;
}

static void test_union_passes_every_row_as_it_comes(void **state BRAID_UNUSED)
{
    run_trials(try_union, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {seeded_test(test_union_passes_every_row_as_it_comes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
