// What SQL is refused, where, and with what hint.
#include "world.h"

/// `sql` has a caret before the place of the refusal.
typedef struct {
    const char *sql, *message, *hint;
} refusal;

static void check(world *w, const refusal *cases, size_t count)
{
    for (const refusal *it = cases; it < cases + count; it++) {
        const char *caret = must(strchr(it->sql, '^'));
        const char *sql = must(braid_arena_print(&w->arena, "%.*s%s", (int)(caret - it->sql), it->sql, caret + 1));
        if (lower(w, sql) == BRAID_OK)
            stop_test("accepted: %s", sql);
        assert_contains(w->error.message, it->message);
        assert_contains(w->error.hint, it->hint);
        if (w->error.line != 1 || w->error.offset != (uint32_t)(caret - it->sql))
            stop_test("%s: refused at %u:%u", it->sql, w->error.line, w->error.column);
    }
}

static void test_names(void **state)
{
    static const refusal cases[] = {
        {"SELECT ts FROM log WHERE ^tmep > 20", "no column \"tmep\"", "\"temp\""},
        {"SELECT ^altitude FROM log", "no column \"altitude\"", "ts, sensor, temp, body."},
        {"SELECT temp * 2 AS twice FROM log WHERE ^twice > 1", "no column", "the alias \"twice\""},
        {"SELECT avg(temp) AS mean FROM log HAVING ^mean > 1", "no column", "the alias \"mean\""},
        {"SELECT temp AS temp FROM log WHERE temp > ^tmep", "no column", "Try the column"},
        {"SELECT ^ifnull(temp, 0) FROM log", "no function", "coalesce"},
        {"SELECT ^window_end FROM log", "window_end", "TUMBLE"},
        {"SELECT * FROM ^reading", "\"reading\"", "\"readings\""},
        {"SELECT ^log.ts FROM log l", "\"log\"", "alias"},
        {"SELECT ^b.* FROM log a", "\"b\"", ""},
        {"SELECT ^temp FROM log a JOIN log b ON a.ts = b.ts", "ambiguous", "a.temp or b.temp"},
        {"SELECT 1 FROM log JOIN ^log ON true", "two sources", "alias"},
        {"SELECT 1 FROM log a JOIN log b ON ^c.ts = a.ts JOIN log c ON true", "\"c\"", ""},
        {"SELECT 1 FROM log JOIN sites USING (^site)", "no column \"site\"", ""},
        {"SELECT ^_row FROM (SELECT * FROM log) l", "_row", "select it there"},
        {"SELECT * FROM ^'missing.csv'", "missing.csv", ""},
        {"SELECT ^*", "no columns", "FROM"},
        {"WITH a (x, ^y) AS (SELECT 1) SELECT * FROM a", "only 1", ""},
        {"WITH a AS (SELECT * FROM ^later), later AS (SELECT 1) SELECT * FROM a", "\"later\"", ""},
    };
    check(*state, cases, BRAID_COUNT(cases));
}

static void test_types(void **state)
{
    static const refusal cases[] = {
        {"SELECT ts FROM log WHERE ^temp", "WHERE must be BOOLEAN", ""},
        {"SELECT sensor ^+ temp FROM log", "TEXT", ""},
        {"SELECT ^sum(sensor) FROM log", "TEXT", ""},
        {"SELECT 1 FROM log a JOIN log b ON a.ts = b.ts WHERE ^a.temp", "WHERE must be BOOLEAN", ""},
        {"SELECT * FROM TUMBLE(log, ^temp, INTERVAL '1' SECOND)", "TIMESTAMP", "to_timestamp"},
        {"SELECT * FROM log CROSS JOIN UNNEST(^temp) AS x", "JSON", ""},
        {"SELECT * FROM log ^LEFT JOIN UNNEST(body) AS x ON temp > 1", "ON true", "LEFT JOIN UNNEST"},
        {"SELECT ts FROM log UNION ALL ^SELECT temp FROM log", "column \"ts\"", ""},
        {"SELECT ts FROM log UNION ALL ^SELECT ts, temp FROM log", "2 columns", "NULL"},
    };
    check(*state, cases, BRAID_COUNT(cases));
}

static void test_groups_and_order(void **state)
{
    static const refusal cases[] = {
        {"SELECT sensor, ^temp FROM log GROUP BY sensor", "\"temp\" is neither in GROUP BY", "last(temp)"},
        {"SELECT count(*) FROM log HAVING ^temp > 1", "GROUP BY", ""},
        {"SELECT count(*) FROM log GROUP BY sensor ORDER BY ^ts", "GROUP BY", ""},
        {"SELECT ts FROM log WHERE ^max(temp) > 1", "cannot be used in WHERE", "HAVING"},
        {"SELECT max(^min(temp)) FROM log", "argument of an aggregate", ""},
        {"SELECT ^count(*) FROM log GROUP BY 1", "cannot be used in GROUP BY", ""},
        {"SELECT ts FROM log ORDER BY ^2", "from 1 to 1", ""},
        {"SELECT ts AS x, temp AS x FROM log ORDER BY ^x", "ambiguous", ""},
        {"SELECT DISTINCT sensor FROM log ORDER BY ^temp", "DISTINCT", "Select it"},
        {"SELECT ^lag(temp) FROM log", "needs OVER", "OVER"},
        {"SELECT ^abs(temp) OVER () FROM log", "cannot be used with OVER", "lag"},
        {"SELECT ts FROM log WHERE ^row_number() OVER () = 1", "WHERE", "subquery"},
        {"SELECT held(temp > 1) OVER (ORDER BY ^temp) FROM log", "TIMESTAMP", ""},
        {"SELECT sum(temp) OVER (ORDER BY temp RANGE ^1 PRECEDING) FROM log", "RANGE", "ROWS"},
        {"SELECT lag(temp, ^-1) OVER (ORDER BY ts) FROM log", "negative", ""},
    };
    check(*state, cases, BRAID_COUNT(cases));
}

static void test_brackets(void **state)
{
    static const refusal cases[] = {
        {"SELECT 1 FROM readings [RANGE 1 SECOND] CROSS JOIN others ^[ROWS 1]", "RANGE and ROWS", "every input"},
        {"SELECT ts FROM readings ^[ROWS 5]", "only for joining", "OVER"},
        {"SELECT 1 FROM readings CROSS JOIN sites ^[ROWS 5]", "table", ""},
        {"SELECT 1 FROM readings ^[ROWS 1] LEFT JOIN others [ROWS 1] ON true", "outer join", ""},
        {"SELECT 1 FROM readings [ROWS 1], others [ROWS 1], sites, loose ^[RANGE 1 SECOND]", "RANGE and ROWS", ""},
    };
    check(*state, cases, BRAID_COUNT(cases));
}

static void test_a_stream_meets_a_table_only_by_lookup(void **state)
{
    create(*state, "CREATE QUERY copied AS SELECT * FROM sites");
    static const refusal cases[] = {
        {"SELECT 1 FROM readings ^FULL JOIN sites USING (sensor)", "look up \"sites\"", "as a stream."},
        {"SELECT 1 FROM readings ^RIGHT JOIN sites USING (sensor)", "look up", "LEFT JOIN table"},
        {"SELECT 1 FROM sites ^LEFT JOIN readings USING (sensor)", "look up", ""},
        {"SELECT 1 FROM log ^CROSS JOIN (SELECT count(*) FROM sites) n", "look up", ""},
        {"SELECT 1 FROM log ^CROSS JOIN (SELECT * FROM sites LIMIT 1) n", "look up", ""},
        {"SELECT 1 FROM log ^CROSS JOIN (SELECT now() FROM sites) n", "look up", "now()"},
        {"SELECT 1 FROM log ^CROSS JOIN (SELECT site FROM (SELECT 1) one, sites) n", "look up", ""},
        {"SELECT 1 FROM log ^CROSS JOIN (SELECT site FROM sites UNION ALL SELECT sensor FROM log) n", "look up", ""},
        {"SELECT 1 FROM log ^JOIN copied USING (sensor)", "look up \"copied\"", ""},
    };
    check(*state, cases, BRAID_COUNT(cases));
    assert_int_equal(lower(*state, "SELECT 1 FROM log CROSS JOIN (SELECT 1) one"), BRAID_OK);
    assert_int_equal(lower(*state, "SELECT 1 FROM sites FULL JOIN (SELECT count(*) FROM sites) n ON true"), BRAID_OK);
}

static void test_live_state_that_could_only_grow(void **state)
{
    static const refusal cases[] = {
        {"SELECT * FROM TUMBLE(loose, ^ts, INTERVAL '1' SECOND)", "no watermark", "WATERMARK FOR ts AS ts - INTERVAL"},
        {"SELECT * FROM TUMBLE(readings, ^_time, INTERVAL '1' SECOND)", "no watermark", "Use \"ts\""},
        {"SELECT 1 FROM readings a ^JOIN others b ON a.sensor = b.sensor", "for ever", "[RANGE 1 MINUTE]"},
        {"SELECT 1 FROM readings a ^JOIN others b ON b.ts >= a.ts", "rows of \"a\" for ever", "BETWEEN"},
        {"SELECT 1 FROM readings a ^JOIN (SELECT ts AS t FROM others) b ON abs(extract(epoch FROM ts - t)) <= 5",
         "for ever", "(such as abs) or OR. Add AND b.t BETWEEN a.ts - INTERVAL"},
        {"SELECT count(*) FROM TUMBLE(readings, ts, '1 second') a FULL JOIN TUMBLE(others, ts, '1 second') b "
         "USING (window_end) GROUP BY ^coalesce(a.window_end, a.window_end)",
         "no window", ""},
        {"SELECT 1 FROM readings a ^JOIN loose b ON a.ts = b.ts", "no watermark", "\"loose\""},
        {"SELECT 1 FROM readings [ROWS 1] ^CROSS JOIN others", "rows of \"others\" for ever", "ROWS"},
        {"SELECT 1 FROM readings a ^LEFT JOIN others b ON true WHERE a.ts = b.ts", "for ever", "to ON"},
        {"SELECT sensor, count(*) FROM readings GROUP BY ^sensor", "no window", "EMIT CHANGES"},
        {"^SELECT count(*) FROM readings", "no window", "TUMBLE"},
        {"SELECT sensor FROM TUMBLE(readings, ts, INTERVAL '1' SECOND) GROUP BY ^sensor", "no window",
         "Add window_end"},
        {"SELECT * FROM readings ORDER BY ^temp LIMIT 3", "ORDER BY", "row_number()"},
        {"^SELECT DISTINCT sensor FROM readings", "DISTINCT", "window_end"},
        {"SELECT lag(temp) OVER (ORDER BY ^ts) FROM loose", "no watermark", "WATERMARK FOR ts"},
        {"SELECT ^lead(temp) OVER (ORDER BY ts) FROM readings", "later rows", "lag"},
        {"SELECT ^rank() OVER (ORDER BY temp) FROM readings", "order of time", "window_end"},
    };
    check(*state, cases, BRAID_COUNT(cases));
}

static void test_deletes_reach_only_what_takes_them(void **state)
{
    world *w = *state;
    assert_true(
        create(w, "CREATE QUERY cool AS SELECT sensor FROM log GROUP BY 1 HAVING avg(temp) < 9 EMIT CHANGES")->deletes);
    assert_true(plan(w, "SELECT site FROM cool JOIN sites USING (sensor) WHERE site <> ''")->relation.deletes);
    static const refusal cases[] = {
        {"^SELECT count(*) FROM cool", "deletes", "CREATE TABLE"},
        {"SELECT 1 FROM cool ^JOIN log USING (sensor)", "deletes", ""},
    };
    check(w, cases, BRAID_COUNT(cases));
}

static const char *chain_of_withs(world *w, int length, const char *ending)
{
    braid_buffer text = {.memory = &w->memory};
    braid_buffer_add_string(&text, "WITH w0 AS (SELECT * FROM log)");
    for (int i = 0; i < length; i++) {
        braid_buffer_print(&text, ", w%d AS (SELECT * FROM w%d", i + 1, i);
        braid_buffer_print(&text, ending, i);
    }
    braid_buffer_print(&text, " SELECT * FROM w%d", length);
    return keep(w, &text);
}

static void test_a_short_text_cannot_make_a_huge_plan(void **state)
{
    world *w = *state;
    assert_int_equal(lower(w, chain_of_withs(w, 60, " UNION ALL SELECT * FROM w%d)")), BRAID_ERR_LIMIT);
    assert_contains(w->error.hint, "CREATE QUERY");
    assert_int_equal(w->error.line, 1);
    assert_int_equal(lower(w, chain_of_withs(w, 199, " WHERE temp > %d LIMIT 9)")), BRAID_ERR_LIMIT);
    assert_contains(w->error.message, "depth");
    assert_int_equal(plan(w, chain_of_withs(w, 199, " WHERE temp > %d)"))->circuit.parts.count, 199);
}

static void test_settings(void **state)
{
    world *w = *state;
    static const refusal cases[] = {
        {"SET paralel = 'never'", "no setting", "parallel"},
        {"SET join_strategy = 'hash'", "\"hash\"", "mjoin"},
        {"SET timezone = 'Europe/Berlim'", "Berlim", "Berlin"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const braid_sql_option *option = parse(w, cases[i].sql)->options.items;
        assert_int_not_equal(braid_settings_apply(&w->settings, option, &w->arena, &w->error), BRAID_OK);
        assert_contains(w->error.message, cases[i].message);
        assert_contains(w->error.hint, cases[i].hint);
        assert_int_equal(w->error.line, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(test_names),
        WORLD_TEST(test_types),
        WORLD_TEST(test_groups_and_order),
        WORLD_TEST(test_brackets),
        WORLD_TEST(test_a_stream_meets_a_table_only_by_lookup),
        WORLD_TEST(test_live_state_that_could_only_grow),
        WORLD_TEST(test_deletes_reach_only_what_takes_them),
        WORLD_TEST(test_a_short_text_cannot_make_a_huge_plan),
        WORLD_TEST(test_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
