#include "readings.h"

enum { MOST_ROWS = 400, MOST_KEYS = 3 };

static braid_status make_sort(const braid_site *site, const void *spec, braid_operator **out)
{
    return braid_sort_new(site, spec, out);
}

static braid_status make_limit(const braid_site *site, const void *spec, braid_operator **out)
{
    return braid_limit_new(site, spec, out);
}

static braid_status make_distinct(const braid_site *site, const void *spec, braid_operator **out)
{
    return braid_distinct_new(site, spec, out);
}

/// The last key is 1 / divisor, which orders nothing but can fail.
static void check_sort(const rig *r, const braid_sort_spec *spec, const rig_event *events, size_t count)
{
    rig_row wanted[MOST_ROWS];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const rig_row row = {{count, events[i].row.stamp.time_us, 0}, events[i].row.values};
        if (events[i].row.stamp.flags & BRAID_ROW_LATE || !row.values[DIVISOR].integer)
            continue;
        size_t at = kept++;
        for (; at && compare_by_keys(spec->keys, spec->key_count - 1, row.values, wanted[at - 1].values) < 0; at--)
            wanted[at] = wanted[at - 1];
        wanted[at] = row;
    }
    assert_int_equal(r->rejects.count, count - kept);
    assert_same_rows(reading_types, READING_WIDTH, r, wanted, BRAID_MIN(kept, spec->limit));
}

static braid_status try_sort(braid_memory *memory, void *seed)
{
    rig r;
    rig_init(&r, memory, 1, *(uint64_t *)seed);
    braid_sort_key keys[MOST_KEYS + 1];
    braid_sort_spec spec = {reading_schema, keys, random_sort_keys(&r, keys, MOST_KEYS), BRAID_NO_LIMIT};
    keys[spec.key_count++] =
        (braid_sort_key){.expr = binary(&r, whole_number(&r, 1), "/", reading_column(&r, DIVISOR))};
    if (random_below(&r.seed, 2))
        spec.limit = random_below(&r.seed, 30);
    const size_t count = random_below(&r.seed, MOST_ROWS);
    const rig_event *events = random_readings(&r, count);

    braid_status status = play_with_hand_overs(&r, make_sort, &spec, events, count);
    assert_int_equal(r.passed_us, BRAID_NO_TIME);
    assert_int_equal(r.rows.count, 0);
    if (status == BRAID_OK)
        status = rig_end(&r);
    if (status == BRAID_OK)
        check_sort(&r, &spec, events, count);
    rig_fini(&r);
    return status;
}

static void check_limit(const rig *r, const braid_limit_spec *spec, const rig_event *events, size_t count)
{
    rig_row wanted[MOST_ROWS];
    size_t kept = 0;
    for (size_t i = spec->offset; i < count && kept < spec->limit; i++)
        wanted[kept++] = events[i].row;
    assert_same_rows(reading_types, READING_WIDTH, r, wanted, kept);
    assert_int_equal(r->op->finished, kept == spec->limit);
    assert_int_equal(r->passed_us, kept == spec->limit ? BRAID_END_OF_TIME : BRAID_LAST_TIME_US);
}

static braid_status try_limit(braid_memory *memory, void *seed)
{
    rig r;
    rig_init(&r, memory, 1, *(uint64_t *)seed);
    braid_limit_spec spec = {READING_WIDTH, random_below(&r.seed, 20), BRAID_NO_LIMIT};
    if (random_below(&r.seed, 4))
        spec.limit = random_below(&r.seed, 20);
    const size_t count = random_below(&r.seed, 50);
    const rig_event *events = random_readings(&r, count);

    braid_status status = play_with_hand_overs(&r, make_limit, &spec, events, count);
    if (status == BRAID_OK)
        status = rig_advance(&r, 0, BRAID_LAST_TIME_US);
    if (status == BRAID_OK)
        check_limit(&r, &spec, events, count);
    rig_fini(&r);
    return status;
}

static void check_distinct(const rig *r, const braid_distinct_spec *spec, const rig_event *events, size_t count)
{
    rig_row wanted[MOST_ROWS];
    size_t kept = 0, late = 0;
    for (size_t i = 0; i < count; i++) {
        const rig_row *row = &events[i].row;
        size_t same = 0;
        while (same < kept && !braid_row_same(reading_types, wanted[same].values, row->values, spec->input.count))
            same++;
        if (row->stamp.flags & BRAID_ROW_LATE)
            late++;
        else if (same == kept)
            wanted[kept++] = *row;
    }
    assert_int_equal(r->rejects.count, late);
    assert_same_rows(reading_types, spec->input.count, r, wanted, kept);
}

static braid_status try_distinct(braid_memory *memory, void *seed)
{
    rig r;
    rig_init(&r, memory, 1, *(uint64_t *)seed);
    const bool windowed = random_below(&r.seed, 2);
    const braid_distinct_spec spec = {{reading_schema.fields, windowed ? READING_WIDTH : 2}, windowed};
    const size_t count = random_below(&r.seed, MOST_ROWS);
    rig_event *events = random_readings(&r, count);
    for (size_t i = 5; i < count; i += 3) {
        // Repeat a recent row, which may be late by now.
        rig_row *row = &events[i].row;
        row->values = events[i - 1 - random_below(&r.seed, 5)].row.values;
        row->stamp.time_us = row->values[TS].integer;
        row->stamp.flags = row->stamp.time_us < events[i - 1].watermark_us ? BRAID_ROW_LATE : 0;
    }
    const braid_status status = play_with_hand_overs(&r, make_distinct, &spec, events, count);
    if (status == BRAID_OK)
        check_distinct(&r, &spec, events, count);
    rig_fini(&r);
    return status;
}

static void test_sort_agrees_with_insertion_sort(void **state BRAID_UNUSED)
{
    run_trials(try_sort, 150);
}

static void test_limit_passes_a_stretch_of_rows_and_then_ends(void **state BRAID_UNUSED)
{
    run_trials(try_limit, 300);
}

static void test_distinct_passes_the_first_of_each_row(void **state BRAID_UNUSED)
{
    run_trials(try_distinct, 150);
}

static void test_sort_with_a_limit_holds_little(void **state BRAID_UNUSED)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    const braid_sort_spec spec = {reading_schema, &(braid_sort_key){reading_column(&r, TS), true, true}, 1, 5};
    assert_int_equal(braid_sort_new(&r.site, &spec, &r.op), BRAID_OK);
    assert_memory_is_flat(&r);
    assert_describes(r.op, "keeps the first 5 rows");
    assert_truncations_are_refused(&r, make_sort, &spec);
    rig_fini(&r);
}

static void test_distinct_forgets_closed_windows(void **state BRAID_UNUSED)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    const braid_distinct_spec spec = {reading_schema, true};
    assert_int_equal(braid_distinct_new(&r.site, &spec, &r.op), BRAID_OK);
    assert_memory_is_flat(&r);
    assert_describes(r.op, "holds 12 rows");
    assert_truncations_are_refused(&r, make_distinct, &spec);
    rig_fini(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        seeded_test(test_sort_agrees_with_insertion_sort),
        seeded_test(test_limit_passes_a_stretch_of_rows_and_then_ends),
        seeded_test(test_distinct_passes_the_first_of_each_row),
        cmocka_unit_test(test_sort_with_a_limit_holds_little),
        cmocka_unit_test(test_distinct_forgets_closed_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
