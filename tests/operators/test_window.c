#include "grouping_trial.h"

static const braid_windows *windows_of(const trial *t)
{
    return t->spec;
}

static braid_status make_group(const trial *t, const braid_site *site, braid_operator **out)
{
    return braid_window_group_new(site, &(braid_window_group_spec){.windows = *windows_of(t), .grouping = t->grouping},
                                  out);
}

static braid_status make_assign(const trial *t, const braid_site *site, braid_operator **out)
{
    return braid_window_assign_new(site, &(braid_window_assign_spec){*windows_of(t), READING_WIDTH, false}, out);
}

/// The first quarter of an hour at which the zone's clocks show this time or a later one.
static int64_t instant_of(const braid_zone *zone, int64_t local_us)
{
    int64_t us = zone ? local_us - 15 * BRAID_HOUR_US : local_us;
    while (zone && braid_zone_to_local(zone, us) < local_us)
        us += 15 * BRAID_MINUTE_US;
    return us;
}

static void expect_row(trial *t, size_t row, bool fails)
{
    const braid_windows *windows = windows_of(t);
    const braid_stamp stamp = t->events.items[row].row.stamp;
    const int64_t near = stamp.time_us / windows->slide_us;
    size_t covering = 0, open = 0;
    for (int64_t number = near - windows->size_us / windows->slide_us - 3; number <= near + 2; number++) {
        const int64_t start_us = instant_of(windows->zone, number * windows->slide_us);
        const int64_t end_us = instant_of(windows->zone, number * windows->slide_us + windows->size_us);
        if (stamp.time_us < start_us || stamp.time_us >= end_us)
            continue;
        covering++;
        open += end_us > trial_watermark_before(t, row);
        if (end_us > trial_watermark_before(t, row) && !fails)
            trial_expect_member(t, (membership){row, start_us, end_us});
    }
    if (open && fails)
        trial_expect_reject(t, row, BRAID_REJECT_ERROR);
    else if (!open && (covering || stamp.time_us < trial_watermark_before(t, row)))
        trial_expect_reject(t, row, BRAID_REJECT_LATE);
}

static void expect(trial *t, braid_windows *windows, bool aggregates)
{
    windows->time = (braid_window_time){READING_TIME, t->watermarked};
    t->spec = windows;
    t->make = aggregates ? make_group : make_assign;
    for (size_t row = 0; row < t->events.count; row++) {
        if (trial_row(t, row)[READING_TIME].is_null)
            trial_expect_reject(t, row, BRAID_REJECT_MALFORMED);
        else
            expect_row(t, row, aggregates && trial_row_fails(t, row));
    }
}

/// Around the epoch: windows that tumble, that overlap, and that leave gaps.
static void prepare(trial *t, uint64_t seed, braid_windows *windows, bool aggregates)
{
    trial_init(t, seed, -100, 1);
    *windows = (braid_windows){.slide_us = 2 + (int64_t)random_below(&t->seed, 12)};
    windows->size_us = seed % 4 ? 1 + (int64_t)random_below(&t->seed, 36) : windows->slide_us;
    expect(t, windows, aggregates);
}

static void test_aggregates_match_the_model(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 80; seed++) {
        trial t;
        prepare(&t, seed, &(braid_windows){0}, true);
        trial_check_windows(&t);
        trial_fini(&t);
    }
}

static void test_days_run_from_local_midnight_across_changes_of_the_clocks(BRAID_UNUSED void **state)
{
    // In these, clocks change at night, skip midnight, show it twice, and move by half an hour.
    static const char *const zones[] = {"Europe/Berlin", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe"};
    static const int64_t days_before_change[] = {17831, 17838, 17838, 17810};
    for (uint64_t seed = 0; seed < 12; seed++) {
        trial t;
        braid_error error;
        trial_init(&t, seed + 1, days_before_change[seed % 4] * BRAID_DAY_US, 30 * BRAID_MINUTE_US);
        braid_windows windows = {.slide_us = BRAID_DAY_US, .size_us = (1 + (int64_t)seed / 4) * BRAID_DAY_US};
        assert_ok(braid_zone_load(&t.arena, zones[seed % 4], &windows.zone, &error), error);
        expect(&t, &windows, true);
        trial_check_windows(&t);
        trial_fini(&t);
    }
}

static void test_assignment_copies_a_row_for_each_open_window(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        trial t;
        rig r;
        prepare(&t, seed, &(braid_windows){0}, false);
        trial_run(&t, &r);
        assert_int_equal(r.rows.count, t.members.count);
        for (size_t i = 0; i < r.rows.count; i++) {
            trial_check_assigned(&t, r.rows.items[i], t.members.items[i]);
            assert_int_equal(r.rows.items[i].stamp.sequence, t.members.items[i].row + 1);
        }
        rig_fini(&r);
        trial_fini(&t);
    }
}

/// The trial's grouping with the window's columns as further keys, which lays rows out as a window aggregate does.
static braid_grouping with_window_keys(trial *t)
{
    braid_grouping grouping = t->grouping;
    const braid_expr **keys = must(BRAID_ARENA_NEW(&t->arena, const braid_expr *, 2 + BRAID_WINDOW_COLUMNS));
    memcpy(keys, grouping.keys, grouping.key_count * sizeof *keys);
    for (size_t i = 0; i < BRAID_WINDOW_COLUMNS; i++)
        keys[grouping.key_count++] = must(braid_expr_column(&t->arena, BRAID_TYPE_TIMESTAMP, READING_WIDTH + i));
    grouping.keys = keys;
    grouping.time = must(braid_expr_column(&t->arena, BRAID_TYPE_TIMESTAMP, READING_TIME));
    return grouping;
}

/// Play the trial through an assignment a row at a time, and give all that comes of each row to `second`.
static void play_chained(const trial *t, rig *first, rig *second)
{
    for (size_t i = 0; i < t->events.count; i++) {
        const size_t before = first->rows.count;
        assert_int_equal(rig_play(first, &t->events.items[i], 1), BRAID_OK);
        if (first->rows.count > before)
            assert_int_equal(
                rig_feed(second, 0, first->op->width, first->rows.items + before, first->rows.count - before),
                BRAID_OK);
        second->turn.sequence = i + 1;
        assert_int_equal(rig_advance(second, 0, first->passed_us), BRAID_OK);
    }
    assert_int_equal(rig_end(second), BRAID_OK);
}

static void test_regrouping_assigned_rows_matches_the_model(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        trial t;
        rig first, second;
        prepare(&t, seed, &(braid_windows){0}, true);
        rig_init(&first, NULL, 1, seed);
        rig_init(&second, NULL, 1, seed);
        assert_int_equal(make_assign(&t, &first.site, &first.op), BRAID_OK);
        const braid_regroup_spec spec = {with_window_keys(&t), first.op->grain_us};
        assert_int_equal(braid_regroup_new(&second.site, &spec, &second.op), BRAID_OK);
        play_chained(&t, &first, &second);
        trial_check_groups(&t, &second);
        rig_fini(&first);
        rig_fini(&second);
        trial_fini(&t);
    }
}

/// A trial with no keys, and its operator in `r`.
static void start(trial *t, rig *r, braid_windows *windows)
{
    trial_init(t, 1, 0, 1);
    t->grouping.key_count = 0;
    t->spec = windows;
    windows->time.watermarked = true;
    rig_init(r, NULL, 1, 1);
    assert_int_equal(make_group(t, &r->site, &r->op), BRAID_OK);
}

static void push(rig *r, int64_t time_us, double id, int64_t watermark_us)
{
    const braid_value values[] = {braid_integer(time_us), braid_null(), braid_null(), braid_null(), braid_real(id)};
    const rig_event event = {0, READING_WIDTH, {{r->turn.sequence + 1, time_us, 0}, values}, watermark_us};
    assert_int_equal(rig_play(r, &event, 1), BRAID_OK);
}

static void test_a_huge_value_leaves_no_trace_in_later_sums(BRAID_UNUSED void **state)
{
    trial t;
    rig r;
    start(&t, &r, &(braid_windows){.slide_us = 1, .size_us = 4});
    for (int64_t time_us = 0; time_us < 20; time_us++)
        push(&r, time_us, time_us == 5 ? 1e300 : 0.25, time_us);
    for (size_t end = 10; end < 20; end++)
        assert_true(r.rows.items[end - 1].values[BRAID_WINDOW_COLUMNS + 7].real == 1);
    rig_fini(&r);
    trial_fini(&t);
}

static void test_gaps_cost_nothing_and_windows_stay_in_the_calendar(BRAID_UNUSED void **state)
{
    trial t;
    rig r;
    start(&t, &r, &(braid_windows){.slide_us = 2, .size_us = 6});
    assert_int_equal(r.op->grain_us, 2);
    push(&r, BRAID_FIRST_TIME_US, 1, INT64_MIN + 1);
    push(&r, BRAID_FIRST_TIME_US + 4, 1, BRAID_FIRST_TIME_US + 6);
    push(&r, 0, 1, BRAID_FIRST_TIME_US + 6);
    push(&r, 2, 1, BRAID_FIRST_TIME_US + 6);
    assert_holds(&r, "groups: 3, open windows: 6\n");
    push(&r, BRAID_LAST_TIME_US - 6, 1, BRAID_LAST_TIME_US - 6);
    push(&r, BRAID_LAST_TIME_US, 1, INT64_MAX - 1);
    assert_int_equal(r.rows.count, 3 + 4 + 3);
    assert_int_equal(r.rejects.count, 2);
    assert_contains(r.rejects.items[1].detail, "years 1 to 9999");
    assert_holds(&r, "groups: 0, open windows: 0\n");
    rig_fini(&r);
    trial_fini(&t);
}

static void test_memory_is_flat_and_failures_give_a_status(BRAID_UNUSED void **state)
{
    for (int64_t size_us = 4; size_us <= 14; size_us += 10) {
        trial t;
        trial_init(&t, 2, 0, 1);
        t.watermarked = true;
        t.grouping.key_count = 1;
        braid_windows windows = {.slide_us = 4, .size_us = size_us};
        expect(&t, &windows, true);
        trial_check_flat_memory(&t, 1);
        trial_check_failures(&t);
        t.make = make_assign;
        trial_check_failures(&t);
        trial_fini(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_aggregates_match_the_model),
        cmocka_unit_test(test_days_run_from_local_midnight_across_changes_of_the_clocks),
        cmocka_unit_test(test_assignment_copies_a_row_for_each_open_window),
        cmocka_unit_test(test_regrouping_assigned_rows_matches_the_model),
        cmocka_unit_test(test_a_huge_value_leaves_no_trace_in_later_sums),
        cmocka_unit_test(test_gaps_cost_nothing_and_windows_stay_in_the_calendar),
        cmocka_unit_test(test_memory_is_flat_and_failures_give_a_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
