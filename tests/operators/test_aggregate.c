#include "grouping_trial.h"

static braid_status make_group(const trial *t, const braid_site *site, braid_operator **out)
{
    return braid_group_new(site, t->spec, out);
}

static void prepare(trial *t, uint64_t seed, braid_group_spec *spec)
{
    trial_init(t, seed, 0, 1);
    spec->grouping = t->grouping;
    t->make = make_group;
    t->spec = spec;
    for (size_t row = 0; row < t->events.count; row++) {
        if (t->events.items[row].row.stamp.flags & BRAID_ROW_LATE)
            trial_expect_reject(t, row, BRAID_REJECT_LATE);
        else if (trial_row_fails(t, row))
            trial_expect_reject(t, row, BRAID_REJECT_ERROR);
        else
            trial_expect_member(t, (membership){.row = row});
    }
}

static const braid_type key_types[] = {BRAID_TYPE_TEXT, BRAID_TYPE_BIGINT};

static const braid_value *keys_of(const trial *t, size_t member)
{
    return trial_row(t, t->members.items[member].row) + READING_NAME;
}

/// How many members up to this one are in its group.
static size_t rank_of(const trial *t, size_t member)
{
    const size_t key_count = BRAID_MIN(t->grouping.key_count, BRAID_COUNT(key_types));
    size_t rank = 0;
    for (size_t i = 0; i <= member; i++)
        rank += braid_row_same(key_types, keys_of(t, i), keys_of(t, member), key_count);
    return rank;
}

/// The row must be that of the member's group, over the first `count` members.
static void check_group(const trial *t, rig_row got, size_t member, size_t count)
{
    assert_same_values(key_types, got.values, keys_of(t, member), t->grouping.key_count);
    trial_check_results(t, t->members.items[member], count, got.values + t->grouping.key_count);
}

static void test_groups_come_out_at_the_end_in_order_of_arrival(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        trial t;
        rig r;
        prepare(&t, seed, &(braid_group_spec){0});
        trial_run(&t, &r);
        size_t next = 0;
        for (size_t member = 0; member < t.members.count; member++) {
            if (rank_of(&t, member) > 1)
                continue;
            assert_true(next < r.rows.count);
            assert_same_stamp(r.rows.items[next].stamp, (braid_stamp){TRIAL_ROWS, BRAID_NO_TIME, 0});
            check_group(&t, r.rows.items[next++], member, t.members.count);
        }
        assert_int_equal(next, r.rows.count);
        rig_fini(&r);
        trial_fini(&t);
    }
}

/// `count(*) % 4 IN (1, 2)`, as a group meets it, stops meeting it, and meets it again.
static const braid_expr *on_and_off(trial *t)
{
    braid_error error;
    const braid_builder builder = {.arena = &t->arena, .error = &error};
    const braid_expr *numbers[3];
    for (size_t i = 0; i < 3; i++)
        numbers[i] = braid_build_constant(&builder, BRAID_TYPE_BIGINT, braid_integer(1 << i));
    const braid_expr *count = braid_build_column(&builder, BRAID_TYPE_BIGINT, t->grouping.key_count);
    return must(braid_build_in(&builder, braid_build_binary(&builder, "%", count, numbers[2]), numbers, 2));
}

static void check_changes(const trial *t, const rig *r, bool has_having)
{
    size_t next = 0;
    for (size_t member = 0; member < t->members.count; member++) {
        const size_t phase = has_having ? rank_of(t, member) % 4 : 1;
        if (phase == 0)
            continue;
        braid_stamp stamp = t->events.items[t->members.items[member].row].row.stamp;
        stamp.flags |= phase == 3 ? BRAID_ROW_DELETE : 0;
        assert_true(next < r->rows.count);
        assert_same_stamp(r->rows.items[next].stamp, stamp);
        check_group(t, r->rows.items[next++], member, phase == 3 ? member : member + 1);
    }
    assert_int_equal(next, r->rows.count);
}

static void test_changes_follow_each_row_and_having_deletes_the_last_one(BRAID_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        trial t;
        rig r;
        braid_group_spec spec = {.emit_changes = true};
        prepare(&t, seed, &spec);
        spec.having = seed % 2 ? on_and_off(&t) : NULL;
        trial_run(&t, &r);
        check_changes(&t, &r, spec.having);
        rig_fini(&r);
        trial_fini(&t);
    }
}

static void test_no_input_gives_one_row_only_without_keys(BRAID_UNUSED void **state)
{
    for (size_t key_count = 0; key_count < 2; key_count++) {
        trial t;
        rig r;
        braid_group_spec spec = {0};
        prepare(&t, 1, &spec);
        spec.grouping.key_count = key_count;
        t.events.count = t.rejects.count = 0;
        trial_run(&t, &r);
        assert_int_equal(r.rows.count, 1 - key_count);
        assert_true(key_count || (r.rows.items[0].values[0].integer == 0 && r.rows.items[0].values[1].is_null));
        rig_fini(&r);
        trial_fini(&t);
    }
}

static void test_a_result_that_fails_rejects_only_its_group(BRAID_UNUSED void **state)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    const braid_builder builder = {.arena = r.arena, .error = &r.turn.error};
    const braid_expr *key = braid_build_column(&builder, BRAID_TYPE_TEXT, 0);
    const braid_expr *amount = braid_build_column(&builder, BRAID_TYPE_BIGINT, 1);
    const braid_aggregate_call sum = {must(braid_build_aggregate(&builder, "sum", &amount, 1, false)), NULL};
    assert_int_equal(braid_group_new(&r.site, &(braid_group_spec){.grouping = {&key, 1, &sum, 1, NULL}}, &r.op),
                     BRAID_OK);
    const braid_value huge[] = {braid_string("huge"), braid_integer(INT64_MAX)};
    const braid_value small[] = {braid_string(""), braid_integer(2)};
    const rig_row rows[] = {{{1, 0, 0}, huge}, {{2, 0, 0}, small}, {{3, 0, 0}, huge}, {{4, 0, 0}, small}};
    assert_int_equal(rig_feed(&r, 0, 2, rows, BRAID_COUNT(rows)), BRAID_OK);
    assert_int_equal(rig_advance(&r, 0, 100), BRAID_OK);
    assert_int_equal(r.passed_us, BRAID_NO_TIME);
    assert_holds(&r, "groups: 2\n");
    assert_int_equal(rig_end(&r), BRAID_OK);

    assert_int_equal(r.rejects.count, 1);
    assert_int_equal(r.rejects.items[0].reason, BRAID_REJECT_ERROR);
    assert_int_equal(r.rows.count, 1);
    assert_int_equal(r.rows.items[0].values[1].integer, 4);
    rig_fini(&r);
}

static void test_keys_with_one_hash_stay_apart(BRAID_UNUSED void **state)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    const braid_expr *keys[2];
    braid_value values[2][2];
    for (size_t i = 0; i < 2; i++) {
        keys[i] = must(braid_expr_column(r.arena, BRAID_TYPE_BIGINT, i));
        values[i][0] = braid_integer((int64_t)i);
        values[i][1] = braid_integer((int64_t)braid_hash_word(0, i)); // It cancels the hash of the first key.
    }
    const braid_group_spec spec = {.grouping = {.keys = keys, .key_count = 2}};
    assert_int_equal(braid_group_new(&r.site, &spec, &r.op), BRAID_OK);
    for (size_t i = 0; i < 2; i++) {
        const rig_row row = {{1, 0, 0}, values[i]}, rows[] = {row, row, row, row, row, row, row, row};
        assert_int_equal(rig_feed(&r, 0, 2, rows, BRAID_COUNT(rows)), BRAID_OK);
    }
    assert_holds(&r, "groups: 2\n");
    rig_fini(&r);
}

static uint64_t fingerprint_of(braid_group_spec spec)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    assert_int_equal(braid_group_new(&r.site, &spec, &r.op), BRAID_OK);
    const uint64_t fingerprint = r.op->fingerprint;
    rig_fini(&r);
    return fingerprint;
}

static void test_the_fingerprint_covers_keys_and_aggregates_but_not_having(BRAID_UNUSED void **state)
{
    trial t;
    trial_init(&t, 1, 0, 1);
    const braid_grouping plain = {t.grouping.keys, 1, t.grouping.calls, 1, NULL};
    const braid_aggregate_call filtered = {plain.calls[0].function, plain.calls[1].filter};
    const braid_grouping others[] = {{plain.keys, 2, plain.calls, 1, NULL},
                                     {plain.keys + 1, 1, plain.calls, 1, NULL},
                                     {plain.keys, 1, plain.calls + 2, 1, NULL},
                                     {plain.keys, 1, &filtered, 1, NULL}};
    const uint64_t fingerprint = fingerprint_of((braid_group_spec){.grouping = plain});
    assert_int_equal(fingerprint_of((braid_group_spec){plain, true, on_and_off(&t)}), fingerprint);
    for (size_t i = 0; i < BRAID_COUNT(others); i++)
        assert_int_not_equal(fingerprint_of((braid_group_spec){.grouping = others[i]}), fingerprint);
    trial_fini(&t);
}

static void test_failures_give_a_status(BRAID_UNUSED void **state)
{
    for (int changes = 0; changes < 2; changes++) {
        trial t;
        braid_group_spec spec = {.emit_changes = changes};
        prepare(&t, 1, &spec);
        t.grouping.key_count = spec.grouping.key_count = 2;
        spec.having = changes ? on_and_off(&t) : NULL;
        trial_check_failures(&t);
        trial_fini(&t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_groups_come_out_at_the_end_in_order_of_arrival),
        cmocka_unit_test(test_changes_follow_each_row_and_having_deletes_the_last_one),
        cmocka_unit_test(test_no_input_gives_one_row_only_without_keys),
        cmocka_unit_test(test_a_result_that_fails_rejects_only_its_group),
        cmocka_unit_test(test_keys_with_one_hash_stay_apart),
        cmocka_unit_test(test_the_fingerprint_covers_keys_and_aggregates_but_not_having),
        cmocka_unit_test(test_failures_give_a_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
