#include "readings.h"

enum { MOST_ROWS = 120, MOST_FUNCTIONS = 4, MOST_KEYS = 2 };

static braid_status make_over(const braid_site *site, const void *spec, braid_operator **out)
{
    BRAID_TRY(braid_over_new(site, spec, out));
    // The readings stand in for windows of a microsecond.
    if (((const braid_over_spec *)spec)->form == BRAID_OVER_SORTED_BY_WINDOW)
        (*out)->grain_us = 1;
    return BRAID_OK;
}

static braid_over_function aggregate_over(rig *r, const char *name, const braid_expr *argument, bool distinct,
                                          braid_over_frame frame)
{
    const braid_aggregate *aggregate =
        braid_build_aggregate(builder_of(r), name, &argument, argument != NULL, distinct);
    return (braid_over_function){.aggregate = must(aggregate), .frame = frame};
}

// ---- Random queries -------------------------------------------------------------------------------------------------

typedef enum { SUM_OF_QUOTIENTS, COUNT_ROWS, LEAST_NOTE, COUNT_LEVELS, AGGREGATE_KINDS } aggregate_kind;

/// A filter, and the condition of held(), is `level > 0`; lag and lead are of `note`, with `sensor` as any default.
typedef struct {
    braid_over_spec spec;
    const braid_expr *partition;
    braid_sort_key order[MOST_KEYS];
    braid_over_function functions[MOST_FUNCTIONS];
    aggregate_kind aggregates[MOST_FUNCTIONS];
    braid_type types[READING_WIDTH + MOST_FUNCTIONS];
} query;

static bool is_sorted(const query *q)
{
    return q->spec.form == BRAID_OVER_SORTED || q->spec.form == BRAID_OVER_SORTED_BY_WINDOW;
}

static bool has_distances(const query *q)
{
    return q->spec.form == BRAID_OVER_BY_TIME || (q->spec.order_count == 1 && q->order->expr->index != NOTE);
}

static braid_over_frame random_frame(rig *r, const query *q)
{
    braid_over_frame frame = {.range = random_below(&r->seed, 2)};
    if (!frame.range || has_distances(q)) {
        frame.end = random_below(&r->seed, 2) ? 0 : (int64_t)random_below(&r->seed, is_sorted(q) ? 7 : 3) - 3;
        frame.start = frame.end - (int64_t)random_below(&r->seed, 9);
    }
    if (!random_below(&r->seed, 4))
        frame.start = BRAID_UNBOUNDED_PRECEDING;
    if (is_sorted(q) && !random_below(&r->seed, 4))
        frame.end = BRAID_UNBOUNDED_FOLLOWING;
    return frame;
}

static braid_over_function random_aggregate(rig *r, const query *q, aggregate_kind kind)
{
    static const char *const names[] = {"sum", "count", "min", "count"};
    const braid_expr *level = reading_column(r, LEVEL);
    const braid_expr *arguments[] = {binary(r, level, "/", reading_column(r, DIVISOR)), NULL, reading_column(r, NOTE),
                                     level};
    braid_over_function function =
        aggregate_over(r, names[kind], arguments[kind], kind == COUNT_LEVELS, random_frame(r, q));
    if (!random_below(&r->seed, 3))
        function.filter = binary(r, level, ">", whole_number(r, 0));
    return function;
}

static braid_type add_random_function(rig *r, query *q)
{
    const size_t i = q->spec.function_count++;
    braid_over_function *function = &q->functions[i];
    if (random_below(&r->seed, 2)) {
        q->aggregates[i] = (aggregate_kind)random_below(&r->seed, AGGREGATE_KINDS);
        *function = random_aggregate(r, q, q->aggregates[i]);
        return function->aggregate->type;
    }
    function->kind = (braid_over_kind)(BRAID_OVER_LAG + random_below(&r->seed, BRAID_OVER_HELD));
    if (function->kind == BRAID_OVER_HELD) {
        function->argument = binary(r, reading_column(r, LEVEL), ">", whole_number(r, 0));
        return BRAID_TYPE_INTERVAL;
    }
    if (function->kind > BRAID_OVER_LEAD)
        return BRAID_TYPE_BIGINT;
    function->kind = is_sorted(q) ? function->kind : BRAID_OVER_LAG;
    function->argument = reading_column(r, NOTE);
    function->distance = (int64_t)random_below(&r->seed, 4);
    function->fallback = random_below(&r->seed, 2) ? reading_column(r, SENSOR) : NULL;
    return BRAID_TYPE_TEXT;
}

static void random_query(rig *r, query *q)
{
    *q = (query){
        .spec = {.input = reading_schema, .partition = &q->partition, .order = q->order, .functions = q->functions},
        .partition = reading_column(r, SENSOR)};
    q->spec.form = (braid_over_form)random_below(&r->seed, 4);
    q->spec.partition_count = random_below(&r->seed, 4) != 0;
    q->spec.order_count = is_sorted(q) ? random_sort_keys(r, q->order, MOST_KEYS) : 0;
    memcpy(q->types, reading_types, sizeof reading_types);
    for (size_t i = 0, count = 1 + random_below(&r->seed, MOST_FUNCTIONS); i < count; i++)
        q->types[READING_WIDTH + i] = add_random_function(r, q);
}

// ---- The model: each answer from all of the rows --------------------------------------------------------------------

static bool is_positive(const rig_row *row)
{
    return !row->values[LEVEL].is_null && row->values[LEVEL].integer > 0;
}

static bool divides_by_zero(const query *q, const rig_row *row)
{
    for (size_t i = 0; i < q->spec.function_count; i++)
        if (q->functions[i].aggregate && q->aggregates[i] == SUM_OF_QUOTIENTS &&
            (!q->functions[i].filter || is_positive(row)))
            return !row->values[LEVEL].is_null && !row->values[DIVISOR].integer;
    return false;
}

static int compare_rows(const query *q, const rig_row *a, const rig_row *b)
{
    const bool by_time = q->spec.form == BRAID_OVER_BY_TIME || q->spec.form == BRAID_OVER_SORTED_BY_WINDOW;
    if (by_time && a->stamp.time_us != b->stamp.time_us)
        return a->stamp.time_us < b->stamp.time_us ? -1 : 1;
    return compare_by_keys(q->order, q->spec.order_count, a->values, b->values);
}

static bool share_partition(const query *q, const rig_row *a, const rig_row *b)
{
    if (q->spec.form == BRAID_OVER_SORTED_BY_WINDOW && a->stamp.time_us != b->stamp.time_us)
        return false;
    return !q->spec.partition_count || braid_value_same(BRAID_TYPE_TEXT, a->values[SENSOR], b->values[SENSOR]);
}

/// A partition in order, and the row being answered.
typedef struct {
    const rig_row *rows[MOST_ROWS];
    int64_t count, current;
} partition;

/// As in PostgreSQL, a tie that has no distance, such as a NULL, is in every RANGE.
static bool is_in_frame(const query *q, const partition *p, int64_t other, braid_over_frame frame)
{
    const rig_row *a = p->rows[p->current], *b = p->rows[other];
    const size_t key = q->spec.order_count ? q->order->expr->index : TS;
    int64_t distance = other - p->current;
    if (frame.range && has_distances(q) && !a->values[key].is_null && !b->values[key].is_null) {
        distance = (b->values[key].integer - a->values[key].integer) * (q->order->descending ? -1 : 1);
    } else if (frame.range) {
        const int order = compare_rows(q, b, a);
        return !order ||
               (order < 0 ? frame.start == BRAID_UNBOUNDED_PRECEDING : frame.end == BRAID_UNBOUNDED_FOLLOWING);
    }
    return frame.start <= distance && distance <= frame.end;
}

static braid_value model_aggregate(const query *q, size_t index, const partition *p)
{
    const braid_over_function *function = &q->functions[index];
    braid_value sum = braid_null(), least = braid_null();
    int64_t count = 0;
    uint64_t levels = 0;
    for (int64_t i = 0; i < (q->spec.form == BRAID_OVER_BY_ARRIVAL ? p->current + 1 : p->count); i++) {
        if (!is_in_frame(q, p, i, function->frame) || (function->filter && !is_positive(p->rows[i])))
            continue;
        const braid_value *row = p->rows[i]->values;
        count++;
        least = braid_value_compare(BRAID_TYPE_TEXT, row[NOTE], least) < 0 ? row[NOTE] : least;
        if (!row[LEVEL].is_null) {
            sum = braid_integer(sum.integer + row[LEVEL].integer);
            levels |= (uint64_t)1 << (row[LEVEL].integer + 8);
        }
    }
    const braid_value results[] = {sum, braid_integer(count), least, braid_integer(__builtin_popcountll(levels))};
    return results[q->aggregates[index]];
}

static braid_value model_rank(const query *q, const partition *p, bool dense)
{
    int64_t rank = 1;
    for (int64_t i = 0; i < p->current; i++)
        rank += dense ? compare_rows(q, p->rows[i], p->rows[i + 1]) != 0
                      : compare_rows(q, p->rows[i], p->rows[p->current]) != 0;
    return braid_integer(rank);
}

static braid_value model_held(const partition *p)
{
    int64_t first = p->current + 1;
    while (first && is_positive(p->rows[first - 1]))
        first--;
    return first > p->current ? braid_null()
                              : braid_integer(p->rows[p->current]->stamp.time_us - p->rows[first]->stamp.time_us);
}

static braid_value model_function(const query *q, size_t index, const partition *p)
{
    const braid_over_function *function = &q->functions[index];
    const int64_t other = p->current + (function->kind == BRAID_OVER_LAG ? -function->distance : function->distance);
    switch (function->kind) {
    case BRAID_OVER_AGGREGATE:
        return model_aggregate(q, index, p);
    case BRAID_OVER_ROW_NUMBER:
        return braid_integer(p->current + 1);
    case BRAID_OVER_RANK:
    case BRAID_OVER_DENSE_RANK:
        return model_rank(q, p, function->kind == BRAID_OVER_DENSE_RANK);
    case BRAID_OVER_HELD:
        return model_held(p);
    default:
        if (other >= 0 && other < p->count)
            return p->rows[other]->values[NOTE];
        return function->fallback ? p->rows[p->current]->values[SENSOR] : braid_null();
    }
}

/// The number of the row after which this one is emitted.
static uint64_t model_sequence(const query *q, const rig_row *row, const rig_event *events, size_t count)
{
    if (q->spec.form == BRAID_OVER_BY_ARRIVAL)
        return row->stamp.sequence;
    bool waits = is_sorted(q);
    for (size_t i = 0; i < q->spec.function_count; i++)
        waits |= q->functions[i].frame.range;
    uint64_t sequence = q->spec.form == BRAID_OVER_SORTED ? count : row->stamp.sequence;
    while (sequence < count && events[sequence - 1].watermark_us < row->stamp.time_us + waits)
        sequence++;
    return sequence;
}

/// Check the rejects, and put the other rows in order.
static size_t model_order(const rig *r, const query *q, const rig_event *events, size_t count, const rig_row **ordered)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const rig_row *row = &events[i].row;
        if (row->stamp.flags || divides_by_zero(q, row)) {
            assert_true(i - kept < r->rejects.count);
            assert_same_stamp(r->rejects.items[i - kept].stamp, row->stamp);
            assert_int_equal(r->rejects.items[i - kept].reason,
                             row->stamp.flags ? BRAID_REJECT_LATE : BRAID_REJECT_ERROR);
            continue;
        }
        size_t at = kept++;
        for (; at && compare_rows(q, row, ordered[at - 1]) < 0; at--)
            ordered[at] = ordered[at - 1];
        ordered[at] = row;
    }
    assert_int_equal(r->rejects.count, count - kept);
    return kept;
}

static void check_against_model(rig *r, const query *q, const rig_event *events, size_t count)
{
    const rig_row *ordered[MOST_ROWS];
    rig_row wanted[MOST_ROWS];
    const size_t kept = model_order(r, q, events, count, ordered), width = READING_WIDTH + q->spec.function_count;
    for (size_t i = 0; i < kept; i++) {
        partition p = {0};
        for (size_t j = 0; j < kept; j++) {
            p.current = j == i ? p.count : p.current;
            if (j == i || share_partition(q, ordered[i], ordered[j]))
                p.rows[p.count++] = ordered[j];
        }
        braid_value values[READING_WIDTH + MOST_FUNCTIONS];
        memcpy(values, ordered[i]->values, READING_WIDTH * sizeof *values);
        for (size_t f = 0; f < q->spec.function_count; f++)
            values[READING_WIDTH + f] = model_function(q, f, &p);
        const braid_stamp stamp = {model_sequence(q, ordered[i], events, count), ordered[i]->stamp.time_us, 0};
        wanted[i] = rig_make_row(r, stamp, values, width);
    }
    assert_same_rows(q->types, width, r, wanted, kept);
}

static braid_status try_random_query(braid_memory *memory, void *seed)
{
    rig r;
    rig_init(&r, memory, 1, *(uint64_t *)seed);
    query q;
    random_query(&r, &q);
    const size_t count = random_below(&r.seed, MOST_ROWS + 1);
    const rig_event *events = random_readings(&r, count);
    braid_status status = play_with_hand_overs(&r, make_over, &q.spec, events, count);
    if (status == BRAID_OK) {
        assert_int_equal(r.passed_us, q.spec.form == BRAID_OVER_SORTED ? BRAID_NO_TIME : r.watermarks[0]);
        status = rig_end(&r);
    }
    if (status == BRAID_OK)
        check_against_model(&r, &q, events, count);
    rig_fini(&r);
    return status;
}

// ---- Tests ----------------------------------------------------------------------------------------------------------

static void test_random_queries_agree_with_the_model(void **state BRAID_UNUSED)
{
    run_trials(try_random_query, 1000);
}

static void test_truncated_state_is_refused(void **state BRAID_UNUSED)
{
    for (uint64_t seed = 1; seed <= 12; seed++) {
        rig r;
        rig_init(&r, NULL, 1, seed);
        query q;
        random_query(&r, &q);
        assert_int_equal(play_with_hand_overs(&r, make_over, &q.spec, random_readings(&r, 8), 8), BRAID_OK);
        assert_truncations_are_refused(&r, make_over, &q.spec);
        rig_fini(&r);
    }
}

/// An operator with one function, over rows of one column.
static void start_one(rig *r, braid_over_spec *spec, braid_over_form form, braid_type type, const char *name,
                      braid_over_frame frame)
{
    rig_init(r, NULL, 1, 1);
    const braid_over_function function = aggregate_over(r, name, braid_expr_column(r->arena, type, 0), false, frame);
    *spec = (braid_over_spec){.input = {braid_arena_copy(r->arena, &(braid_field){"x", type}, sizeof(braid_field)), 1},
                              .form = form,
                              .functions = braid_arena_copy(r->arena, &function, sizeof function),
                              .function_count = 1};
    assert_int_equal(braid_over_new(&r->site, spec, &r->op), BRAID_OK);
}

static void feed_one(rig *r, int64_t time_us, braid_value value)
{
    assert_int_equal(rig_feed(r, 0, 1, &(rig_row){{r->turn.sequence + 1, time_us, 0}, &value}, 1), BRAID_OK);
}

static void test_a_huge_value_leaves_no_trace_in_a_sliding_sum(void **state BRAID_UNUSED)
{
    rig r;
    braid_over_spec spec;
    start_one(&r, &spec, BRAID_OVER_BY_ARRIVAL, BRAID_TYPE_DOUBLE, "sum", (braid_over_frame){false, -3, 0});
    const double firsts[] = {1e300, INFINITY, 1e17};
    for (size_t i = 0; i < 40; i++)
        feed_one(&r, 0, braid_real(i < 3 ? firsts[i] : 0.25));
    for (size_t i = 6; i < 40; i++)
        assert_true(r.rows.items[i].values[1].real == 1);
    rig_fini(&r);
}

static void test_sums_round_alike_after_a_restore(void **state BRAID_UNUSED)
{
    rig steady, restored;
    braid_over_spec steady_spec, spec;
    start_one(&steady, &steady_spec, BRAID_OVER_BY_ARRIVAL, BRAID_TYPE_DOUBLE, "var_pop",
              (braid_over_frame){false, -9, 0});
    start_one(&restored, &spec, BRAID_OVER_BY_ARRIVAL, BRAID_TYPE_DOUBLE, "var_pop", (braid_over_frame){false, -9, 0});
    for (int i = 1; i < 100; i++) {
        feed_one(&steady, i, braid_real(1.0 / i));
        feed_one(&restored, i, braid_real(1.0 / i));
        braid_operator *successor;
        assert_int_equal(braid_over_new(&restored.site, &spec, &successor), BRAID_OK);
        assert_int_equal(rig_hand_over(&restored, successor, false), BRAID_OK);
    }
    assert_same_rows((braid_type[]){BRAID_TYPE_DOUBLE, BRAID_TYPE_DOUBLE}, 2, &restored, steady.rows.items, 99);
    rig_fini(&steady);
    rig_fini(&restored);
}

static void test_a_result_that_overflows_rejects_only_its_row(void **state BRAID_UNUSED)
{
    rig r;
    braid_over_spec spec;
    start_one(&r, &spec, BRAID_OVER_BY_TIME, BRAID_TYPE_BIGINT, "sum", (braid_over_frame){false, -1, 0});
    feed_one(&r, 10, braid_integer(INT64_MAX));
    feed_one(&r, 20, braid_integer(1));
    feed_one(&r, 30, braid_integer(2));
    assert_describes(r.op, "holds 3 rows");
    assert_int_equal(rig_end(&r), BRAID_OK);
    assert_int_equal(r.rejects.count, 1);
    assert_int_equal(r.rejects.items->stamp.sequence, 2);
    assert_int_equal(r.rows.count, 2);
    assert_int_equal(r.rows.items[1].values[1].integer, 3);
    rig_fini(&r);
}

static void test_rows_with_no_time_or_behind_the_watermark_are_rejected(void **state BRAID_UNUSED)
{
    rig r;
    braid_over_spec spec;
    start_one(&r, &spec, BRAID_OVER_BY_TIME, BRAID_TYPE_BIGINT, "sum", (braid_over_frame){false, -1, 0});
    feed_one(&r, BRAID_NO_TIME, braid_integer(1));
    assert_int_equal(rig_advance(&r, 0, 10), BRAID_OK);
    feed_one(&r, 9, braid_integer(1));
    assert_int_equal(r.rejects.count, 2);
    assert_int_equal(r.rejects.items[0].reason, BRAID_REJECT_MALFORMED);
    assert_int_equal(r.rejects.items[1].reason, BRAID_REJECT_LATE);
    rig_fini(&r);
}

static void test_another_frame_has_another_fingerprint(void **state BRAID_UNUSED)
{
    rig a, b;
    braid_over_spec spec;
    start_one(&a, &spec, BRAID_OVER_BY_TIME, BRAID_TYPE_BIGINT, "sum", (braid_over_frame){false, -1, 0});
    start_one(&b, &spec, BRAID_OVER_BY_TIME, BRAID_TYPE_BIGINT, "sum", (braid_over_frame){false, -2, 0});
    assert_int_not_equal(a.op->fingerprint, b.op->fingerprint);
    rig_fini(&a);
    rig_fini(&b);
}

static void test_memory_is_flat_when_partitions_come_and_go(void **state BRAID_UNUSED)
{
    const braid_over_form forms[] = {BRAID_OVER_BY_TIME, BRAID_OVER_SORTED_BY_WINDOW};
    for (size_t i = 0; i < BRAID_COUNT(forms); i++) {
        rig r;
        rig_init(&r, NULL, 1, 1);
        const braid_expr *sensor = reading_column(&r, SENSOR);
        const braid_over_frame frame = {true, forms[i] == BRAID_OVER_BY_TIME ? -5 : 0, 0};
        const braid_over_function functions[] = {aggregate_over(&r, "max", reading_column(&r, NOTE), false, frame),
                                                 aggregate_over(&r, "sum", reading_column(&r, LEVEL), true, frame)};
        const braid_over_spec spec = {reading_schema, forms[i], &sensor, 1, NULL, 0, functions, 2};
        assert_int_equal(braid_over_new(&r.site, &spec, &r.op), BRAID_OK);
        assert_memory_is_flat(&r);
        rig_fini(&r);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        seeded_test(test_random_queries_agree_with_the_model),
        cmocka_unit_test(test_truncated_state_is_refused),
        cmocka_unit_test(test_a_huge_value_leaves_no_trace_in_a_sliding_sum),
        cmocka_unit_test(test_sums_round_alike_after_a_restore),
        cmocka_unit_test(test_a_result_that_overflows_rejects_only_its_row),
        cmocka_unit_test(test_rows_with_no_time_or_behind_the_watermark_are_rejected),
        cmocka_unit_test(test_another_frame_has_another_fingerprint),
        cmocka_unit_test(test_memory_is_flat_when_partitions_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
