#include "readings.h"

enum { MOST_ROWS = 160, PAIR_WIDTH = 2 * READING_WIDTH };

typedef BRAID_ARRAY(rig_row) row_list;

static void append(rig *r, row_list *list, braid_stamp stamp, const braid_value *values)
{
    assert_true(braid_arena_push(r->arena, list, (rig_row){stamp, values}));
}

static void remove_at(row_list *list, size_t at)
{
    for (list->count--; at < list->count; at++)
        list->items[at] = list->items[at + 1];
}

// ---- Tables ---------------------------------------------------------------------------------------------------------

static const size_t primary_key[] = {LEVEL, SENSOR};

static braid_status make_table(const braid_site *site, const void *spec, braid_operator **out)
{
    return braid_table_new(site, spec, out);
}

static bool has_null_key(const braid_table_spec *spec, const braid_value *row)
{
    return (spec->key_count > 0 && row[LEVEL].is_null) || (spec->key_count > 1 && row[SENSOR].is_null);
}

static bool displaces(const braid_table_spec *spec, const rig_row *row, const braid_value *old)
{
    if (!spec->key_count)
        return row->stamp.flags & BRAID_ROW_DELETE &&
               braid_row_same(reading_types, row->values, old, spec->schema.count);
    return row->values[LEVEL].integer == old[LEVEL].integer &&
           (spec->key_count == 1 || braid_value_same(BRAID_TYPE_TEXT, row->values[SENSOR], old[SENSOR]));
}

/// The rig has recorded the changes, and then a replay.
static void check_table(rig *r, const braid_table_spec *spec, const rig_event *events, size_t count)
{
    row_list rows = {0}, wanted = {0};
    size_t rejects = 0;
    for (size_t i = 0; i < count; i++) {
        const rig_row *row = &events[i].row;
        if (row->stamp.flags & BRAID_ROW_LATE) {
            assert_true(rejects < r->rejects.count);
            assert_int_equal(r->rejects.items[rejects++].reason, BRAID_REJECT_LATE);
            continue;
        }
        if (has_null_key(spec, row->values)) {
            assert_true(rejects < r->rejects.count);
            assert_contains(r->rejects.items[rejects].detail, row->values[LEVEL].is_null ? "\"level\"" : "\"sensor\"");
            rejects++;
            continue;
        }
        size_t at = 0;
        while (at < rows.count && !displaces(spec, row, rows.items[at].values))
            at++;
        if (at < rows.count) {
            append(r, &wanted, (braid_stamp){i + 1, row->stamp.time_us, BRAID_ROW_DELETE}, rows.items[at].values);
            remove_at(&rows, at);
        }
        if (!(row->stamp.flags & BRAID_ROW_DELETE)) {
            append(r, &wanted, (braid_stamp){i + 1, row->stamp.time_us, 0}, row->values);
            append(r, &rows, row->stamp, row->values);
        }
    }
    for (size_t i = 0; i < rows.count; i++)
        append(r, &wanted, (braid_stamp){count, BRAID_NO_TIME, 0}, rows.items[i].values);
    assert_int_equal(r->rejects.count, rejects);
    assert_same_rows(reading_types, spec->schema.count, r, wanted.items, wanted.count);
}

static braid_status try_table(braid_memory *memory, void *seed)
{
    rig r;
    rig_init(&r, memory, 1, *(uint64_t *)seed);
    const size_t key_count = random_below(&r.seed, 3), count = random_below(&r.seed, MOST_ROWS);
    const braid_table_spec spec = {{reading_schema.fields, key_count ? READING_WIDTH : 1}, primary_key, key_count};
    rig_event *events = random_readings(&r, count);
    for (size_t i = 0; i < count; i++)
        events[i].row.stamp.flags |= random_below(&r.seed, 3) ? 0 : BRAID_ROW_DELETE;

    braid_status status = play_with_hand_overs(&r, make_table, &spec, events, count);
    if (status == BRAID_OK)
        status = r.op->class->replay(r.op, &r.step);
    if (status == BRAID_OK)
        check_table(&r, &spec, events, count);
    rig_fini(&r);
    return status;
}

static void test_table_agrees_with_a_list(void **state BRAID_UNUSED)
{
    run_trials(try_table, 300);
}

static void test_table_of_few_keys_stays_small(void **state BRAID_UNUSED)
{
    rig r;
    rig_init(&r, NULL, 1, 1);
    const braid_table_spec spec = {reading_schema, primary_key, 1};
    assert_int_equal(braid_table_new(&r.site, &spec, &r.op), BRAID_OK);
    assert_memory_is_flat(&r);
    assert_describes(r.op, "holds 7 rows");
    assert_truncations_are_refused(&r, make_table, &spec);
    rig_fini(&r);
}

// ---- Lookups --------------------------------------------------------------------------------------------------------

static const braid_expr *field(rig *r, size_t input, size_t index)
{
    return must(braid_expr_field(r->arena, reading_types[index], input, index));
}

/// `1 / divisor + level`, which can fail.
static const braid_expr *risky_level(rig *r, size_t input)
{
    return binary(r, binary(r, whole_number(r, 1), "/", field(r, input, DIVISOR)), "+", field(r, input, LEVEL));
}

/// Any choice of these parts, in this order. A risky equality comes with its guards unless `may_fail`.
static const braid_expr *random_condition(rig *r, bool may_fail)
{
    const braid_expr *parts[8];
    size_t count = 0;
    if (may_fail || !random_below(&r->seed, 3)) {
        for (size_t input = 0; input < 2 && !may_fail; input++)
            parts[count++] = binary(r, field(r, input, DIVISOR), "<>", whole_number(r, 0));
        parts[count++] = binary(r, risky_level(r, 0), "=", risky_level(r, 1));
    }
    const braid_expr *safe[] = {
        binary(r, field(r, 1, SENSOR), "=", field(r, 0, SENSOR)), binary(r, field(r, 0, NOTE), "<", field(r, 1, NOTE)),
        binary(r, field(r, 1, DIVISOR), "=", whole_number(r, 1)),
        binary(r, field(r, 0, LEVEL), "=", binary(r, field(r, 0, DIVISOR), "+", field(r, 1, LEVEL)))};
    for (size_t i = 0; i < BRAID_COUNT(safe); i++)
        if (random_below(&r->seed, 3) == 0)
            parts[count++] = safe[i];
    return count ? must(braid_build_and(builder_of(r), parts, count)) : NULL;
}

/// Readings for input 0, among inserts and deletes for input 1.
static rig_event *random_lookups(rig *r, size_t count)
{
    rig_event *events = random_readings(r, count);
    row_list rows = {0};
    for (size_t i = 0; i < count; i++) {
        rig_row *row = &events[i].row;
        events[i].input = i && random_below(&r->seed, 3) ? events[i - 1].input : random_below(&r->seed, 2);
        if (events[i].input == 0)
            continue;
        events[i].watermark_us = BRAID_NO_TIME;
        if (!rows.count || random_below(&r->seed, 3)) {
            append(r, &rows, row->stamp, row->values);
            continue;
        }
        const size_t at = random_below(&r->seed, rows.count);
        *row = (rig_row){{i + 1, BRAID_NO_TIME, BRAID_ROW_DELETE}, rows.items[at].values};
        remove_at(&rows, at);
    }
    return events;
}

static void append_pair(rig *r, row_list *list, const rig_row *left, const braid_value *right)
{
    braid_value *pair = must(BRAID_ARENA_NEW(r->arena, braid_value, PAIR_WIDTH));
    for (size_t i = 0; i < READING_WIDTH; i++) {
        pair[i] = left->values[i];
        pair[READING_WIDTH + i] = right ? right[i] : braid_null();
    }
    append(r, list, left->stamp, pair);
}

/// Try the whole condition on every row of the table. False if it fails for one.
static bool model_lookup(rig *r, const braid_lookup_spec *spec, const rig_row *row, const row_list *table,
                         row_list *out)
{
    const size_t before = out->count;
    for (size_t i = 0; i < table->count; i++) {
        braid_eval eval = {.rows = (const braid_value *[]){row->values, table->items[i].values}, .scratch = r->arena};
        const braid_value met = spec->condition ? braid_expr_evaluate(spec->condition, &eval) : braid_integer(true);
        if (braid_failed(met)) {
            out->count = before;
            return false;
        }
        if (braid_is_true(met))
            append_pair(r, out, row, table->items[i].values);
    }
    if (out->count == before && spec->keep_unmatched)
        append_pair(r, out, row, NULL);
    return true;
}

static void check_lookups(rig *r, const braid_lookup_spec *spec, const rig_event *events, size_t count)
{
    row_list table = {0}, wanted = {0};
    size_t rejects = 0;
    for (size_t i = 0; i < count; i++) {
        const rig_row *row = &events[i].row;
        size_t at = 0;
        if (events[i].input == 0) {
            rejects += !model_lookup(r, spec, row, &table, &wanted);
        } else if (row->stamp.flags & BRAID_ROW_DELETE) {
            while (at < table.count &&
                   !braid_row_same(reading_types, table.items[at].values, row->values, READING_WIDTH))
                at++;
            remove_at(&table, at);
        } else {
            append(r, &table, row->stamp, row->values);
        }
    }
    braid_type types[PAIR_WIDTH];
    for (size_t i = 0; i < PAIR_WIDTH; i++)
        types[i] = reading_types[i % READING_WIDTH];
    assert_int_equal(r->rejects.count, rejects);
    assert_same_rows(types, PAIR_WIDTH, r, wanted.items, wanted.count);
    assert_int_equal(r->passed_us, r->watermarks[0]);
}

static braid_status try_lookup(braid_memory *memory, void *seed)
{
    rig r;
    rig_init(&r, memory, 2, *(uint64_t *)seed);
    braid_lookup_spec spec = {.stream_width = READING_WIDTH,
                              .table = reading_schema,
                              .condition = random_condition(&r, !random_below(&r.seed, 6))};
    spec.keep_unmatched = random_below(&r.seed, 2);
    const size_t count = random_below(&r.seed, MOST_ROWS);
    const rig_event *events = random_lookups(&r, count);

    braid_status status = braid_lookup_new(&r.site, &spec, &r.op);
    if (status == BRAID_OK)
        status = rig_play(&r, events, count);
    if (status == BRAID_OK)
        check_lookups(&r, &spec, events, count);
    rig_fini(&r);
    return status;
}

static void test_lookup_agrees_with_trying_every_row(void **state BRAID_UNUSED)
{
    run_trials(try_lookup, 300);
}

static void test_lookup_indexes_equalities_either_way_round(void **state BRAID_UNUSED)
{
    rig r;
    rig_init(&r, NULL, 2, 1);
    const braid_expr *parts[] = {binary(&r, field(&r, 1, SENSOR), "=", field(&r, 0, SENSOR)),
                                 binary(&r, field(&r, 1, LEVEL), "=", field(&r, 1, DIVISOR)),
                                 binary(&r, field(&r, 0, NOTE), "=", field(&r, 1, NOTE))};
    const braid_lookup_spec spec = {
        .stream_width = READING_WIDTH, .table = reading_schema, .condition = braid_build_and(builder_of(&r), parts, 3)};
    assert_int_equal(braid_lookup_new(&r.site, &spec, &r.op), BRAID_OK);
    assert_describes(r.op, "hash index on 2 keys");
    rig_fini(&r);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        seeded_test(test_table_agrees_with_a_list),
        cmocka_unit_test(test_table_of_few_keys_stays_small),
        seeded_test(test_lookup_agrees_with_trying_every_row),
        cmocka_unit_test(test_lookup_indexes_equalities_either_way_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
