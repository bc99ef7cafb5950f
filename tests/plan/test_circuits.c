// Which operators a query becomes, what it reads, and what is known of its result.
#include "world.h"

#define TEN_SECONDS "TUMBLE(readings, ts, INTERVAL '10' SECOND)"
#define NEAR "b.ts BETWEEN a.ts AND a.ts + INTERVAL '5' SECOND"

/// The first word of each part's label.
static const char *steps_of(world *w, const char *select)
{
    const braid_circuit *circuit = &plan(w, select)->circuit;
    braid_buffer text = {.memory = &w->memory};
    for (size_t i = 0; i < circuit->parts.count; i++) {
        const char *label = circuit->parts.items[i].label;
        braid_buffer_print(&text, "%s%.*s", i ? " " : "", (int)strcspn(label, " ,"), label);
    }
    return keep(w, &text);
}

static const char *wanted_of(world *w, const braid_compiled *compiled, size_t part, size_t input)
{
    const braid_wire *wire = &compiled->circuit.parts.items[part].inputs[input];
    const braid_relation *source = must(w->planner.catalog.find(w, wire->source));
    braid_buffer text = {.memory = &w->memory};
    for (size_t i = 0; i < source->schema.count + BRAID_HIDDEN_COLUMNS; i++)
        braid_buffer_add_char(&text, wire->wanted[i] ? 'x' : '.');
    return keep(w, &text);
}

static void test_a_filter_under_a_projection_is_one_select(void **state)
{
    world *w = *state;
    const braid_compiled *q = plan(w, "SELECT temp * 2 AS twice, _row FROM LOG WHERE Sensor = 'a'");
    assert_string_equal(labels_of(w, q), "Filter sensor = 'a'; Project temp * 2 AS twice, _row");
    assert_string_equal(wanted_of(w, q, 0, 0), ".xx.x.");
    assert_string_equal(steps_of(w, "SELECT * FROM log"), "Project");
    q = plan(w, "SELECT ts FROM (SELECT ts, 1 / temp AS never_read, body FROM log) l");
    assert_int_equal(q->circuit.parts.count, 1);
    assert_string_equal(wanted_of(w, q, 0, 0), "x.....");
}

static void test_columns_are_named_as_in_postgresql_and_made_distinct(void **state)
{
    world *w = *state;
    static const char *const cases[][2] = {
        {"SELECT TEMP, abs(temp), temp + 1, temp::TEXT, 1::DOUBLE, CASE WHEN true THEN 1 END, NULL FROM log",
         "temp DOUBLE, abs DOUBLE, ?column? DOUBLE, temp_1 TEXT, float8 DOUBLE, case BIGINT, ?column?_1 TEXT"},
        {"SELECT 1 AS k, 2 AS K, 3 AS k_1", "k BIGINT, K_2 BIGINT, k_1 BIGINT"},
        {"SELECT count(*), count(temp) FROM log", "count BIGINT, count_1 BIGINT"},
        {"SELECT * FROM sites, readings", "sensor TEXT, site TEXT, ts TIMESTAMP, sensor_1 TEXT, temp DOUBLE"},
        {"SELECT * FROM readings JOIN sites USING (sensor)", "sensor TEXT, ts TIMESTAMP, temp DOUBLE, site TEXT"},
        {"SELECT sensor, b.* FROM log FULL JOIN (SELECT sensor, sensor AS site FROM log) b USING (sensor)",
         "sensor TEXT, sensor_1 TEXT, site TEXT"},
        {"SELECT 1 AS n, NULL AS t UNION ALL SELECT 2.5, ts FROM log", "n DOUBLE, t TIMESTAMP"},
        {"SELECT sensor FROM log ORDER BY temp + 1", "sensor TEXT"},
        {"SELECT u.e FROM UNNEST('[1]') AS u (e)", "e JSON"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_string_equal(columns_of(w, plan(w, cases[i][0])->relation.schema), cases[i][1]);
}

static void test_a_run_of_inner_joins_is_one_operator(void **state)
{
    world *w = *state;
    const braid_compiled *q = plan(w, "SELECT c.temp, a.ts FROM readings a JOIN others b ON a.sensor = b.sensor, "
                                      "readings c WHERE " NEAR " AND c.ts = b.ts");
    assert_int_equal(q->circuit.parts.count, 1);
    assert_int_equal(q->circuit.parts.items[0].input_count, 3);
    assert_int_equal(q->circuit.parts.items[0].op->width, 2);
    assert_string_equal(wanted_of(w, q, 0, 1), "xxx..");
    assert_string_equal(wanted_of(w, plan(w, "SELECT b._row FROM log a, log b"), 0, 1), "xxxxx.");
    assert_string_equal(steps_of(w, "SELECT a.ts FROM log a LEFT JOIN log b ON " NEAR " WHERE b.ts IS NULL"),
                        "Left Filter");
}

static void test_tables_are_looked_up(void **state)
{
    world *w = *state;
    static const char *const joins[] = {"readings r JOIN sites s ON s.sensor = r.sensor",
                                        "sites s RIGHT JOIN readings r USING (sensor)",
                                        "sites s, readings r WHERE s.sensor = r.sensor"};
    for (size_t i = 0; i < BRAID_COUNT(joins); i++) {
        const braid_compiled *q = plan(w, must(braid_arena_print(&w->arena, "SELECT site FROM %s", joins[i])));
        const braid_part *lookup = &q->circuit.parts.items[0];
        assert_contains(lookup->label, ".sensor = ");
        assert_string_equal(wanted_of(w, q, 0, 0), ".x...");
        assert_int_equal(lookup->inputs[1].kind, BRAID_WIRE_CHANGES);
    }
    assert_int_equal(plan(w, "SELECT * FROM sites")->circuit.parts.items[0].inputs[0].kind, BRAID_WIRE_SNAPSHOT);
}

static void test_filtered_and_joined_tables_are_looked_up(void **state)
{
    world *w = *state;
    const char *filtered = "WITH u AS (SELECT upper(site) AS s FROM sites WHERE site > 'a') "
                           "SELECT s FROM readings LEFT JOIN u ON s = sensor";
    assert_string_equal(steps_of(w, filtered), "Filter Left Project");
    assert_int_equal(plan(w, filtered)->circuit.parts.items[0].inputs[0].kind, BRAID_WIRE_CHANGES);
    assert_string_equal(plan(w, filtered)->circuit.parts.items[1].inputs[1].source, "readings");

    const char *joined = "SELECT temp FROM sites a JOIN sites b USING (site) JOIN readings r ON r.sensor = a.sensor";
    assert_string_equal(steps_of(w, joined), "Lookup Lookup Filter");
    assert_string_equal(plan(w, joined)->circuit.parts.items[0].inputs[0].source, "readings");
}

static const char *description_of(world *w, const char *select)
{
    const braid_operator *first = plan(w, select)->circuit.parts.items[0].op;
    braid_buffer text = {.memory = &w->memory};
    first->class->describe(first, false, &text);
    return keep(w, &text);
}

static void test_keys_in_where_reach_a_join_below_a_lookup(void **state)
{
    world *w = *state;
    const char *keyed = description_of(w, "SELECT 1 FROM log a JOIN log b ON a.temp = b.temp");
    assert_string_not_equal(description_of(w, "SELECT 1 FROM log a, log b"), keyed);
    assert_string_equal(
        description_of(w, "SELECT 1 FROM log a, log b, sites s WHERE s.sensor = b.sensor AND a.temp = b.temp"), keyed);
}

static bool is_sliced(world *w, const char *select)
{
    return strstr(labels_of(w, plan(w, select)), "; Aggregate") != NULL;
}

static void test_windows_are_sliced_unless_something_reads_them(void **state)
{
    world *w = *state;
    assert_true(is_sliced(w, "SELECT window_start, site, max(temp) FROM " TEN_SECONDS " JOIN sites USING (sensor) "
                             "WHERE temp > 0 GROUP BY window_end, site"));
    assert_true(
        is_sliced(w, "SELECT e, sum(t) FROM (SELECT window_end AS e, temp * 2 AS t FROM " TEN_SECONDS ") GROUP BY e"));
    assert_true(is_sliced(w, "SELECT count(*) FROM " TEN_SECONDS " WHERE ts > window_start GROUP BY window_end"));
    assert_false(is_sliced(w, "SELECT max(window_end - ts) FROM " TEN_SECONDS " GROUP BY window_start"));
#define SESSIONS "SELECT count(*) FROM SESSION(readings PARTITION BY sensor, ts, INTERVAL '1' MINUTE) "
    assert_true(is_sliced(w, SESSIONS "GROUP BY window_start, sensor"));
    assert_false(is_sliced(w, SESSIONS "GROUP BY window_end"));
    assert_true(is_sliced(w, SESSIONS "WHERE temp > 0 GROUP BY window_end, sensor"));
}

static void test_time_is_followed_through_queries_and_joins(void **state)
{
    world *w = *state;
    create(w, "CREATE QUERY tens AS SELECT window_end AS e, window_time AS t, sensor, count(*) AS n FROM " TEN_SECONDS
              " GROUP BY window_end, sensor");
    static const char *const cases[][2] = {
        {"SELECT window_end, sum(n) FROM TUMBLE(tens, t, INTERVAL '1' MINUTE) GROUP BY 1", "Project Tumble Project"},
        {"SELECT e, sum(n) FROM tens GROUP BY e", "Project Aggregate"},
        {"SELECT *, rank() OVER (PARTITION BY e ORDER BY n DESC) FROM tens", "Over"},
        {"SELECT * FROM tens ORDER BY e, n DESC", "Sort"},
        {"SELECT a.e, count(*) FROM tens a JOIN tens b ON a.e = b.e GROUP BY 1", "Join Aggregate"},
        {"SELECT a.x FROM (SELECT ts + INTERVAL '1' HOUR AS x FROM readings) a JOIN others b ON b.ts = a.x",
         "Project Join"},
        {"SELECT window_end FROM TUMBLE((SELECT a.ts FROM readings a JOIN others b ON " NEAR
         "), ts, INTERVAL '1' HOUR) GROUP BY 1",
         "Join Take Tumble Project"},
        {"SELECT lag(a.temp) OVER (ORDER BY a.ts) FROM readings a JOIN others b ON " NEAR, "Join Take Over Project"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_string_equal(steps_of(w, cases[i][0]), cases[i][1]);
}

static void test_what_is_known_of_a_result(void **state)
{
    static const struct {
        const char *select;
        bool live, watermarked;
    } cases[] = {
        {"SELECT temp FROM readings", true, true},
        {"SELECT temp FROM readings UNION ALL SELECT temp FROM log", true, true},
        {"SELECT temp FROM readings UNION ALL SELECT temp FROM loose", true, false},
        {"SELECT a.temp FROM loose a JOIN log b USING (sensor)", true, false},
        {"SELECT * FROM (SELECT sensor, count(*) FROM readings GROUP BY 1) EMIT CHANGES", true, true},
        {"SELECT count(*) FROM (SELECT * FROM readings LIMIT 10)", false, false},
        {"SELECT * FROM TUMBLE(log, _time, INTERVAL '1' DAY)", false, false},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const braid_relation result = plan(*state, cases[i].select)->relation;
        assert_int_equal(result.live, cases[i].live);
        assert_int_equal(result.watermarked, cases[i].watermarked);
    }
}

/// That of the one operator with state.
static uint64_t fingerprint_of(world *w, const char *select)
{
    const braid_circuit *circuit = &plan(w, select)->circuit;
    for (size_t i = 0; i < circuit->parts.count; i++)
        if (circuit->parts.items[i].op->fingerprint)
            return circuit->parts.items[i].op->fingerprint;
    stop_test("nothing has state in %s", select);
}

static void test_state_is_known_by_its_sources_and_not_its_spelling(void **state)
{
    world *w = *state;
    const uint64_t sums = fingerprint_of(w, "SELECT sum(temp) FROM " TEN_SECONDS " GROUP BY window_end");
    assert_true(sums == fingerprint_of(w, "SELECT window_start, SUM(r.Temp) + 1 AS s FROM " TEN_SECONDS
                                          " r WHERE sensor > '' GROUP BY 1"));
    assert_true(sums == fingerprint_of(w, "SELECT sum(x) FROM TUMBLE((SELECT temp AS x, 1, ts FROM readings), ts, "
                                          "INTERVAL '10' SECOND) GROUP BY window_end"));
    assert_true(sums != fingerprint_of(
                            w, "SELECT sum(temp) FROM TUMBLE(others, ts, INTERVAL '10' SECOND) GROUP BY window_end"));
    assert_true(sums != fingerprint_of(w, "SELECT sum(x) FROM (SELECT window_end, -temp AS x FROM " TEN_SECONDS
                                          ") GROUP BY window_end"));

    const uint64_t pairs =
        fingerprint_of(w, "SELECT a.ts FROM readings [ROWS 9] a JOIN others [ROWS 9] b USING (sensor)");
    w->settings.join_strategy = BRAID_JOIN_TREES;
    assert_true(
        pairs ==
        fingerprint_of(
            w, "SELECT y.temp FROM readings [ROWS 9] x JOIN others [ROWS 9] y USING (sensor) WHERE x.temp > 1"));
    assert_true(pairs !=
                fingerprint_of(w, "SELECT a.ts FROM readings [ROWS 9] a JOIN loose [ROWS 9] b USING (sensor)"));
}

typedef struct {
    braid_step base;
    int64_t times_us[2];
} recorder;

static braid_status record_times(braid_step *step, const braid_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        ((recorder *)step)->times_us[i] = batch->stamps[braid_batch_at(batch, i)].time_us;
    return BRAID_OK;
}

static void test_a_column_that_trails_its_row_holds_the_watermark_back(void **state)
{
    world *w = *state;
    const braid_compiled *q =
        plan(w, "SELECT window_end FROM TUMBLE((SELECT a.ts FROM readings a JOIN others b ON " NEAR
                "), ts, INTERVAL '1' HOUR)");
    braid_operator *retime = q->circuit.parts.items[1].op;
    braid_turn turn = {.scratch.memory = &w->memory};
    recorder out = {.base = {.turn = &turn, .emit = record_times}};
    const braid_value values[] = {braid_integer(7), braid_integer(8), braid_null()};
    const braid_stamp stamps[] = {{.time_us = 9}, {.time_us = 9}, {.time_us = 9}};
    const braid_batch batch = {2, (const uint16_t[]){0, 2}, &(braid_column){values, 1}, stamps};
    assert_int_equal(retime->class->process(retime, 0, &batch, &out.base), BRAID_OK);
    assert_true(out.times_us[0] == 7 && out.times_us[1] == BRAID_NO_TIME);
    const int64_t marks[][2] = {{60 * BRAID_SECOND_US, 55 * BRAID_SECOND_US}, {BRAID_END_OF_TIME, BRAID_END_OF_TIME}};
    for (size_t i = 0; i < BRAID_COUNT(marks); i++) {
        int64_t passed = marks[i][0];
        assert_int_equal(retime->class->advance(retime, marks[i], &passed, &out.base), BRAID_OK);
        assert_true(passed == marks[i][1]);
    }
    braid_arena_fini(&turn.scratch);
}

static void test_a_join_with_brackets_goes_on_after_a_table_or_unnest(void **state)
{
    world *w = *state;
    assert_string_equal(
        labels_of(w, plan(w, "SELECT site FROM readings [ROWS 1] a CROSS JOIN others [ROWS 2] b "
                             "JOIN sites s ON s.sensor = a.sensor "
                             "JOIN loose [ROWS 3] c ON c.temp = a.temp AND c.sensor = site AND 1 / c.temp > 0")),
        "Join a [ROWS 1], b [ROWS 2], c [ROWS 3] on c.temp = a.temp\n"
        "Lookup in sites on s.sensor = a.sensor\n"
        "Filter c.sensor = s.site AND 1 / c.temp > 0; Project s.site");
    assert_string_equal(steps_of(w,
                                 "SELECT x FROM log [ROWS 1] a, others [ROWS 1] LEFT JOIN UNNEST(body) AS x ON true, "
                                 "loose [ROWS 1], sites, readings [ROWS 1]"),
                        "Join Left Lookup Project");
}

static void test_time_is_followed_where_two_sides_are_merged(void **state)
{
    world *w = *state;
    assert_true(plan(w, "SELECT window_end, count(*) FROM " TEN_SECONDS " a FULL JOIN "
                        "TUMBLE(others, ts, INTERVAL '10' SECOND) b USING (window_end, sensor) GROUP BY window_end")
                    ->relation.watermarked);
    assert_true(
        plan(w, "SELECT count(*) FROM TUMBLE((SELECT coalesce(a.ts, b.ts) AS ts FROM readings a FULL JOIN others b "
                "ON " NEAR "), ts, INTERVAL '1' MINUTE) GROUP BY window_end")
            ->relation.watermarked);
}

static void test_an_over_by_time_sees_rows_before_another_sorts_them(void **state)
{
    world *w = *state;
    const char *labels =
        labels_of(w, plan(w, "SELECT rank() OVER (ORDER BY temp), lag(temp) OVER (ORDER BY ts) FROM log"));
    assert_true(must(strstr(labels, "Over lag")) < must(strstr(labels, "Over rank")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_a_filter_under_a_projection_is_one_select),
        WORLD_TEST(test_columns_are_named_as_in_postgresql_and_made_distinct),
        WORLD_TEST(test_a_run_of_inner_joins_is_one_operator),
        WORLD_TEST(test_tables_are_looked_up),
        WORLD_TEST(test_filtered_and_joined_tables_are_looked_up),
        WORLD_TEST(test_keys_in_where_reach_a_join_below_a_lookup),
        WORLD_TEST(test_windows_are_sliced_unless_something_reads_them),
        WORLD_TEST(test_time_is_followed_through_queries_and_joins),
        WORLD_TEST(test_what_is_known_of_a_result),
        WORLD_TEST(test_state_is_known_by_its_sources_and_not_its_spelling),
        WORLD_TEST(test_a_join_with_brackets_goes_on_after_a_table_or_unnest),
        WORLD_TEST(test_time_is_followed_where_two_sides_are_merged),
        WORLD_TEST(test_an_over_by_time_sees_rows_before_another_sorts_them),
        WORLD_TEST(test_a_column_that_trails_its_row_holds_the_watermark_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
