#include "grouping_trial.h"

static const braid_sessions *sessions_of(const trial *t)
{
    return t->spec;
}

static braid_status make_group(const trial *t, const braid_site *site, braid_operator **out)
{
    return braid_session_group_new(
        site, &(braid_session_group_spec){.sessions = *sessions_of(t), .grouping = t->grouping}, out);
}

static braid_status make_assign(const trial *t, const braid_site *site, braid_operator **out)
{
    static const braid_field fields[READING_WIDTH] = {{"time", BRAID_TYPE_TIMESTAMP},
                                                      {"name", BRAID_TYPE_TEXT},
                                                      {"kind", BRAID_TYPE_BIGINT},
                                                      {"amount", BRAID_TYPE_BIGINT},
                                                      {"id", BRAID_TYPE_DOUBLE}};
    return braid_session_assign_new(site, &(braid_session_assign_spec){*sessions_of(t), {fields, READING_WIDTH}}, out);
}

static bool share_partition(const trial *t, size_t a, size_t b)
{
    static const braid_type types[] = {BRAID_TYPE_TEXT, BRAID_TYPE_BIGINT};
    const size_t count = sessions_of(t)->partition_count;
    if (count > BRAID_COUNT(types))
        stop_test("a partition of %zu keys has no types", count);
    return braid_row_same(types, trial_row(t, a) + READING_NAME, trial_row(t, b) + READING_NAME, count);
}

/// Give the newest member, and all those whose windows overlap its own, the window that spans them.
static void join_overlapping(trial *t)
{
    membership *members = t->members.items;
    const membership newest = members[t->members.count - 1];
    membership whole = newest;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < t->members.count; i++) {
            if (members[i].start_us >= newest.end_us || members[i].end_us <= newest.start_us ||
                !share_partition(t, members[i].row, newest.row))
                continue;
            whole = (membership){members[i].row, BRAID_MIN(whole.start_us, members[i].start_us),
                                 BRAID_MAX(whole.end_us, members[i].end_us)};
            members[i] = whole;
        }
    }
}

static void prepare(trial *t, uint64_t seed, braid_sessions *sessions, bool aggregates)
{
    trial_init(t, seed, -100, 1);
    *sessions = (braid_sessions){.time = {READING_TIME, t->watermarked},
                                 .gap_us = 1 + (int64_t)random_below(&t->seed, 12),
                                 .partition = t->grouping.keys,
                                 .partition_count = random_below(&t->seed, t->grouping.key_count + 1)};
    t->spec = sessions;
    t->make = aggregates ? make_group : make_assign;
    for (size_t row = 0; row < t->events.count; row++) {
        const braid_value time = trial_row(t, row)[READING_TIME];
        if (time.is_null) {
            trial_expect_reject(t, row, BRAID_REJECT_MALFORMED);
        } else if (time.integer < trial_watermark_before(t, row)) {
            trial_expect_reject(t, row, BRAID_REJECT_LATE);
        } else if (aggregates && trial_row_fails(t, row)) {
            trial_expect_reject(t, row, BRAID_REJECT_ERROR);
        } else {
            trial_expect_member(t, (membership){row, time.integer, time.integer + sessions->gap_us});
            join_overlapping(t);
        }
    }
}

static void test_aggregates_match_the_model(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 120; seed++) {
        trial t;
        prepare(&t, seed, &(braid_sessions){0}, true);
        trial_check_windows(&t);
        trial_fini(&t);
    }
}

static void test_assignment_holds_each_row_until_its_session_closes(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 60; seed++) {
        trial t;
        rig r;
        prepare(&t, seed, &(braid_sessions){0}, false);
        trial_run(&t, &r);
        trial_check_closing(&t, &r);
        assert_int_equal(r.rows.count, t.members.count);
        const rig_row *by_row[TRIAL_ROWS] = {0};
        for (size_t i = 0; i < r.rows.count; i++)
            by_row[lround(r.rows.items[i].values[READING_ID].real * 10)] = &r.rows.items[i];
        for (size_t i = 0; i < t.members.count; i++)
            trial_check_assigned(&t, *(const rig_row *)must(by_row[t.members.items[i].row]), t.members.items[i]);
        rig_fini(&r);
        trial_fini(&t);
    }
}

static void test_rows_in_any_order_bridge_many_sessions_into_one(BRAID_UNUSED void **state)
{
    enum { SESSIONS = 5000, SCATTER = 2999 };
    rig r;
    rig_init(&r, NULL, 1, 1);
    assert_int_equal(braid_session_group_new(&r.site, &(braid_session_group_spec){.sessions.gap_us = 2}, &r.op),
                     BRAID_OK);
    for (int64_t odd = 0; odd < 2; odd++) {
        for (int64_t i = 0; i < SESSIONS; i++) {
            const braid_value time = braid_integer(2 * (i * SCATTER % SESSIONS) + odd);
            assert_int_equal(rig_feed(&r, 0, 1, &(rig_row){{1, 0, 0}, &time}, 1), BRAID_OK);
        }
        assert_holds(&r, odd ? "groups: 1, open windows: 1," : "groups: 5000, open windows: 5000,");
    }
    assert_int_equal(rig_end(&r), BRAID_OK);
    assert_int_equal(r.rows.count, 1);
    assert_int_equal(r.rows.items[0].values[BRAID_WINDOW_START].integer, 0);
    assert_int_equal(r.rows.items[0].values[BRAID_WINDOW_END].integer, 2 * SESSIONS + 1);
    rig_fini(&r);
}

static void test_a_row_whose_condition_and_partition_both_fail_is_rejected_once(BRAID_UNUSED void **state)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    braid_error error;
    const braid_builder builder = {.arena = r.arena, .error = &error};
    const braid_expr *number = must(braid_build_column(&builder, BRAID_TYPE_BIGINT, 1));
    const braid_expr *key = must(braid_build_binary(&builder, "/", number, number));
    const braid_expr *condition = must(braid_build_binary(&builder, "=", key, number));
    const braid_session_group_spec spec = {.sessions = {.gap_us = 2, .partition = &key, .partition_count = 1},
                                           .conditions = &condition,
                                           .condition_count = 1};
    assert_int_equal(braid_session_group_new(&r.site, &spec, &r.op), BRAID_OK);
    const braid_value time_and_zero[] = {braid_integer(10), braid_integer(0)};
    assert_int_equal(rig_feed(&r, 0, 2, &(rig_row){{1, 10, 0}, time_and_zero}, 1), BRAID_OK);
    assert_int_equal(rig_end(&r), BRAID_OK);
    assert_int_equal(r.rejects.count, 1);
    assert_int_equal(r.rows.count, 0);
    rig_fini(&r);
}

static void test_memory_is_flat_and_failures_give_a_status(BRAID_UNUSED void **state)
{
    for (int aggregates = 0; aggregates < 2; aggregates++) {
        trial t;
        braid_sessions sessions;
        prepare(&t, 2, &sessions, aggregates);
        t.grouping.key_count = 2;
        sessions = (braid_sessions){{READING_TIME, true}, 5, t.grouping.keys, 1};
        trial_check_flat_memory(&t, 1);
        trial_check_failures(&t);
        trial_fini(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_aggregates_match_the_model),
        cmocka_unit_test(test_assignment_holds_each_row_until_its_session_closes),
        cmocka_unit_test(test_rows_in_any_order_bridge_many_sessions_into_one),
        cmocka_unit_test(test_a_row_whose_condition_and_partition_both_fail_is_rejected_once),
        cmocka_unit_test(test_memory_is_flat_and_failures_give_a_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
