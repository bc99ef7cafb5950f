#include "operators/agenda.h"
#include "tests/support/support.h"

enum { ITEMS = 1500 };

// The earliest of the items that are waiting, by looking at them all.
static size_t earliest(const int64_t *times, const bool *waiting, size_t count)
{
    size_t best = count;
    for (size_t i = 0; i < count; i++)
        best = waiting[i] && (best == count || times[i] < times[best]) ? i : best;
    return best;
}

static void assert_lists_just(const braid_agenda *agenda, const bool *waiting, size_t count)
{
    bool listed[ITEMS] = {0};
    assert_int_equal(braid_agenda_count(agenda), count);
    for (size_t i = 0; i < count; i++)
        listed[(bool *)braid_agenda_at(agenda, i)->item - waiting] = true;
    assert_memory_equal(listed, waiting, sizeof listed);
}

// Adds outnumber pops until the end, so the ring grows while it is wrapped.
static braid_status try_disorder(braid_memory *memory, void *disorder)
{
    braid_agenda agenda = {.memory = memory};
    int64_t times[ITEMS] = {0};
    bool waiting[ITEMS] = {0}, whole = true;
    uint64_t seed = 1;
    for (size_t added = 0, popped = 0; whole && popped < ITEMS;) {
        if (added < ITEMS && (added == popped || random_below(&seed, 5) < 3)) {
            times[added] = (int64_t)added / 3 - (int64_t)random_below(&seed, *(size_t *)disorder + 1);
            whole = waiting[added] = braid_agenda_add(&agenda, times[added], &waiting[added]);
            added += whole;
        } else {
            const size_t wanted = earliest(times, waiting, added);
            assert_int_equal(braid_agenda_first(&agenda)->time_us, times[wanted]);
            assert_ptr_equal(braid_agenda_pop(&agenda), &waiting[wanted]);
            waiting[wanted] = false;
            popped++;
        }
        if (!whole || added % 100 == 0)
            assert_lists_just(&agenda, waiting, added - popped);
    }
    assert_true(!whole || !braid_agenda_first(&agenda));
    braid_agenda_fini(&agenda);
    return whole ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static void test_items_leave_by_time_and_then_by_arrival(void **state BRAID_UNUSED)
{
    size_t disorders[] = {0, 2, 1000};
    for (size_t i = 0; i < BRAID_COUNT(disorders); i++)
        fail_each_allocation(try_disorder, &disorders[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_items_leave_by_time_and_then_by_arrival)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
