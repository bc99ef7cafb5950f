#include "parsing.h"

static const braid_sql_query *query_of(const char *text)
{
    return must(statement_of(text)->query);
}

static const braid_sql_source *source_of(const char *text)
{
    return must(query_of(must(braid_arena_print(&test_arena, "SELECT * FROM %s", text)))->from);
}

static void test_a_stream_has_columns_a_watermark_and_options(BRAID_UNUSED void **state)
{
    const braid_sql_statement *stream = statement_of(
        "create stream if not exists Readings (ts TIMESTAMP(3), temp REAL PATH '$.t', topic STRING METADATA,"
        " f AS temp * 2, watermark INT, WATERMARK FOR ts AS TS - INTERVAL '2' SECOND)"
        " WITH ('url' = '${U}', follow = TRUE, skip = -2, null = NA, wait = INTERVAL '60' SECOND)");
    assert_true(stream->kind == BRAID_SQL_CREATE && stream->object == BRAID_SQL_STREAM && stream->if_not_exists);
    assert_string_equal(stream->name.text, "Readings");
    assert_int_equal(stream->columns.count, 5);
    assert_int_equal(stream->columns.items[1].type, BRAID_TYPE_DOUBLE);
    assert_string_equal(stream->columns.items[1].path.text, "$.t");
    assert_string_equal(stream->columns.items[2].metadata.text, "topic");
    assert_string_equal(sql_of(stream->columns.items[3].computed), "temp * 2");
    assert_string_equal(stream->watermark.text, "ts");
    assert_int_equal(stream->watermark_delay_us, 2 * BRAID_SECOND_US);

    static const char *const options[][2] = {
        {"url", "${U}"}, {"follow", "true"}, {"skip", "-2"}, {"null", "NA"}, {"wait", "1 minute"}};
    assert_int_equal(stream->options.count, BRAID_COUNT(options));
    for (size_t i = 0; i < BRAID_COUNT(options); i++) {
        assert_string_equal(stream->options.items[i].key.text, options[i][0]);
        assert_string_equal(stream->options.items[i].value.text, options[i][1]);
    }
}

static void test_tables_queries_and_sinks_are_made(BRAID_UNUSED void **state)
{
    const braid_sql_statement *made = statement_of("CREATE TABLE t (key TEXT PRIMARY KEY, value INT) FROM s");
    assert_string_equal(made->primary_key.items[0].text, "key");
    assert_string_equal(made->from.text, "s");
    made = statement_of("CREATE TABLE t (a INT, b INT, PRIMARY KEY (b, a) NOT ENFORCED)");
    assert_true(made->columns.count == 2 && made->primary_key.count == 2);
    made = statement_of("CREATE OR REPLACE QUERY q WITH (parallel = 'never') AS WITH w AS (SELECT 1) SELECT * FROM w");
    assert_true(made->object == BRAID_SQL_QUERY && made->or_replace && made->options.count == 1);
    assert_int_equal(made->query->with.count, 1);
    made = statement_of("CREATE SINK out FROM q WITH (path = 'o.csv')");
    assert_string_equal(braid_sql_object_name(made->object), "sink");
    assert_string_equal(made->from.text, "q");
}

static void test_short_statements(BRAID_UNUSED void **state)
{
    const braid_sql_statement *insert = statement_of("INSERT INTO s (b, a) VALUES (1, 'x'), (-2, NULL)");
    assert_true(insert->kind == BRAID_SQL_INSERT && insert->targets.count == 2 && insert->rows.count == 2);
    assert_string_equal(sql_of(insert->rows.items[1].items[0]), "-2");
    assert_string_equal(sql_of(statement_of("DELETE FROM t WHERE k = 1")->where), "k = 1");
    assert_null(statement_of("DELETE FROM t")->where);
    assert_true(statement_of("DROP SINK IF EXISTS out")->if_exists);
    assert_false(statement_of("DROP TABLE if")->if_exists);
    assert_string_equal(statement_of("SET parallel TO auto")->options.items[0].value.text, "auto");
    assert_string_equal(statement_of("SET TIME ZONE 'UTC'")->options.items[0].key.text, "timezone");
    assert_int_equal(statement_of("SHOW QUERIES")->object, BRAID_SQL_QUERY);
    assert_string_equal(statement_of("DESCRIBE stream")->name.text, "stream");
    assert_string_equal(statement_of("DESCRIBE STREAM s")->name.text, "s");
    assert_string_equal(statement_of("EXPLAIN QUERY hot")->name.text, "hot");
    assert_true(statement_of("EXPLAIN ANALYZE hot")->analyze);
    assert_non_null(statement_of("EXPLAIN SELECT 1")->query);
}

static void test_a_select_has_every_clause(BRAID_UNUSED void **state)
{
    const braid_sql_query *query =
        query_of("SELECT DISTINCT *, t.*, a x, b AS from FROM t WHERE c GROUP BY 1, d HAVING e"
                 " ORDER BY f DESC, g NULLS FIRST OFFSET 2 ROWS LIMIT 0 EMIT CHANGES");
    assert_true(query->distinct && query->emit_changes && query->items.count == 4 && query->group_by.count == 2);
    assert_string_equal(sql_of(query->items.items[1].expr), "t.*");
    assert_string_equal(query->items.items[2].alias.text, "x");
    assert_string_equal(query->items.items[3].alias.text, "from");
    assert_string_equal(sql_of(query->where), "c");
    assert_string_equal(sql_of(query->having), "e");
    assert_true(query->order_by.items[0].descending && query->order_by.items[0].nulls_first);
    assert_true(!query->order_by.items[1].descending && query->order_by.items[1].nulls_first);
    assert_string_equal(sql_of(query->limit), "0");
    assert_string_equal(sql_of(query->offset), "2");
}

static void test_the_last_clauses_belong_to_the_whole_union(BRAID_UNUSED void **state)
{
    const braid_sql_query *query =
        query_of("WITH w (n) AS (SELECT 1) SELECT 1 UNION ALL (SELECT 2 LIMIT 1) UNION ALL SELECT 3 ORDER BY 1");
    assert_true(query->parts.count == 3 && query->order_by.count == 1 && query->with.items[0].columns.count == 1);
    assert_non_null(query->parts.items[1]->limit);
    assert_int_equal(query->parts.items[2]->order_by.count, 0);
    assert_int_equal(query_of("((SELECT 1))")->items.count, 1);
    assert_int_equal(query_of("(SELECT 1 LIMIT 5) LIMIT 2")->parts.count, 1);
}

static void test_named_windows_are_copied_to_their_calls(BRAID_UNUSED void **state)
{
    const braid_sql_query *query =
        query_of("SELECT lag(v) OVER W FROM s WINDOW w AS (ORDER BY ts) ORDER BY f() OVER w");
    assert_string_equal(sql_of(query->items.items[0].expr), "lag(v) OVER (ORDER BY ts)");
    assert_string_equal(sql_of(query->order_by.items[0].expr), "f() OVER (ORDER BY ts)");
}

static void test_joins_chain_to_the_left(BRAID_UNUSED void **state)
{
    const braid_sql_source *join =
        source_of("a FULL OUTER JOIN 'b.csv' b USING (k, l), (SELECT 1) c LEFT JOIN d ON p CROSS JOIN UNNEST(j) AS x");
    assert_true(join->join == BRAID_SQL_INNER && !join->on && join->right->kind == BRAID_SQL_UNNEST);
    assert_string_equal(join->right->alias.text, "x");
    join = join->left;
    assert_true(join->join == BRAID_SQL_LEFT && join->on && !join->right->alias.text);
    join = join->left;
    assert_true(join->join == BRAID_SQL_INNER && join->right->kind == BRAID_SQL_SUBQUERY);
    join = join->left;
    assert_true(join->join == BRAID_SQL_FULL && join->using.count == 2 && join->right->kind == BRAID_SQL_FILE);
    assert_string_equal(join->left->name.text, "a");
}

static void test_brackets_come_before_the_alias(BRAID_UNUSED void **state)
{
    assert_int_equal(source_of("s [RANGE 5 SECONDS]")->bracket.range_us, 5 * BRAID_SECOND_US);
    assert_int_equal(source_of("s [RANGE INTERVAL '1' MINUTE]")->bracket.range_us, BRAID_MINUTE_US);
    const braid_sql_source *source = source_of("s [PARTITION BY k, rows ROWS 3] a");
    assert_true(source->bracket.kind == BRAID_SQL_ROWS && source->bracket.rows == 3);
    assert_int_equal(source->bracket.partition_by.count, 2);
    assert_string_equal(source->alias.text, "a");
}

static void test_windows_have_two_spellings(BRAID_UNUSED void **state)
{
    static const struct {
        const char *text;
        braid_sql_source_kind kind;
        int64_t slide_us;
        size_t keys;
    } windows[] = {
        {"TUMBLE(s, ts, INTERVAL '1' MINUTE) w", BRAID_SQL_TUMBLE, 0, 0},
        {"TABLE(TUMBLE(TABLE s, DESCRIPTOR(ts), INTERVAL '60' SECONDS)) AS w", BRAID_SQL_TUMBLE, 0, 0},
        {"HOP(s, ts, '1s', INTERVAL '1 minute') w", BRAID_SQL_HOP, BRAID_SECOND_US, 0},
        {"SESSION(s, ts, '1 minute'::INTERVAL) w", BRAID_SQL_SESSION, 0, 0},
        {"SESSION(s PARTITION BY a, b, ts, INTERVAL '1' MINUTE) w", BRAID_SQL_SESSION, 0, 2},
        {"TABLE(SESSION(TABLE s PARTITION BY (a, b), DESCRIPTOR(ts), INTERVAL '1' MINUTE)) w", BRAID_SQL_SESSION, 0, 2},
    };
    for (size_t i = 0; i < BRAID_COUNT(windows); i++) {
        const braid_sql_source *window = source_of(windows[i].text);
        assert_int_equal(window->kind, windows[i].kind);
        assert_string_equal(window->input->name.text, "s");
        assert_string_equal(window->time.text, "ts");
        assert_string_equal(window->alias.text, "w");
        assert_int_equal(window->size_us, BRAID_MINUTE_US);
        assert_int_equal(window->slide_us, windows[i].slide_us);
        assert_int_equal(window->partition_by.count, windows[i].keys);
    }
}

static void test_a_script_runs_up_to_its_first_bad_statement(BRAID_UNUSED void **state)
{
    static const char text[] = "\xEF\xBB\xBF-- a; b\r\n;; SELECT 'é;', x /* ; */ ;\nSHOW SINKS;'never closed";
    braid_sql_script script = {.text = text, .length = strlen(text)};
    const braid_sql_statement *statement;
    braid_error error;
    assert_ok(braid_sql_parse_next(&script, &test_arena, &statement, &error), error);
    assert_string_equal(statement->text, "SELECT 'é;', x");
    const braid_position x = statement->query->items.items[1].expr->position;
    assert_true(x.line == 2 && x.column == 17 && text[x.offset] == 'x');
    assert_ok(braid_sql_parse_next(&script, &test_arena, &statement, &error), error);
    assert_int_equal(statement->position.line, 3);
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_int_equal(braid_sql_parse_next(&script, &test_arena, &statement, &error), BRAID_ERR_SYNTAX);
        assert_true(error.line == 3 && error.column == 12 && !statement);
    }
    script = (braid_sql_script){0};
    assert_ok(braid_sql_parse_next(&script, &test_arena, &statement, &error), error);
    assert_null(statement);
}

static void test_forms_that_become_calls_keep_their_own_names(BRAID_UNUSED void **state)
{
    static const char *const items[][2] = {
        {"SELECT s.ts::DATE", "ts"},
        {"SELECT ts::DATE::TEXT", "ts"},
        {"SELECT CAST(max(ts) AS DATE)", "max"},
        {"SELECT DATE '2024-01-01'", "date"},
        {"SELECT ts::DATE AS day", "day"},
        {"SELECT CURRENT_DATE", "current_date"},
        {"SELECT CURRENT_TIMESTAMP", "current_timestamp"},
    };
    for (size_t i = 0; i < BRAID_COUNT(items); i++)
        assert_string_equal(statement_of(items[i][0])->query->items.items[0].alias.text, items[i][1]);
    assert_null(statement_of("SELECT * FROM ((SELECT left(a, 1))) b")->query->items.items[0].alias.text);
    assert_null(statement_of("SELECT date_trunc('day', ts)")->query->items.items[0].alias.text);
}

static void test_sparql_is_taken_whole_up_to_its_own_brace(BRAID_UNUSED void **state)
{
    static const char *const blocks[] = {
        " ASK { ?s ?p ?o ; ?q '}\\'' , \"\"\"}\"\n\"\"\" } # }'\n",
        "ASK { ?s <http://example.org/#it's> ns:a\\#b FILTER (?a <?b) }",
        "SELECT ?values { ?values ?p ?o { SELECT * { ?s ?p 'it\\'s' } } }",
        "ASK { VALUES (?a) { SELECT j #> '{a}' AS \"}\", 'a\\' FROM s -- it's }\n } }",
    };
    for (size_t i = 0; i < BRAID_COUNT(blocks); i++) {
        const braid_sql_statement *sparql = statement_of(braid_arena_print(&test_arena, "SPARQL {%s};", blocks[i]));
        assert_int_equal(sparql->kind, BRAID_SQL_SPARQL);
        assert_string_equal(sparql->sparql.text, blocks[i]);
        assert_int_equal(sparql->sparql.position.offset, strlen("SPARQL {"));
    }
}

static void test_table_functions_take_arguments_by_place_and_by_name(BRAID_UNUSED void **state)
{
    const braid_sql_source *join = source_of("v LEFT NEAREST JOIN map_around(city, ego, lon, mesh => 50) r ON p");
    const braid_sql_source *around = join->right;
    assert_true(join->nearest && join->join == BRAID_SQL_LEFT && around->kind == BRAID_SQL_FUNCTION);
    assert_string_equal(around->input->name.text, "city");
    assert_int_equal(around->arguments.count, 3);
    assert_null(around->arguments.items[1].name.text);
    assert_string_equal(around->arguments.items[2].name.text, "mesh");
    assert_string_equal(sql_of(around->arguments.items[2].value), "50");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PARSER_TEST(test_forms_that_become_calls_keep_their_own_names),
        PARSER_TEST(test_a_stream_has_columns_a_watermark_and_options),
        PARSER_TEST(test_tables_queries_and_sinks_are_made),
        PARSER_TEST(test_short_statements),
        PARSER_TEST(test_a_select_has_every_clause),
        PARSER_TEST(test_the_last_clauses_belong_to_the_whole_union),
        PARSER_TEST(test_named_windows_are_copied_to_their_calls),
        PARSER_TEST(test_joins_chain_to_the_left),
        PARSER_TEST(test_brackets_come_before_the_alias),
        PARSER_TEST(test_windows_have_two_spellings),
        PARSER_TEST(test_sparql_is_taken_whole_up_to_its_own_brace),
        PARSER_TEST(test_table_functions_take_arguments_by_place_and_by_name),
        PARSER_TEST(test_a_script_runs_up_to_its_first_bad_statement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
