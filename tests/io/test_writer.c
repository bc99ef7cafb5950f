#include "tests/support/support.h"

#include "io/writer.h"

typedef struct {
    braid_output_format format;
    braid_formatter_options options;
    braid_schema schema;
    const braid_value *rows;
    size_t row_count; // The last is a delete if the options allow one.
    const char *expected;
} example;

static braid_status write_rows(braid_formatter *formatter, const example *each, braid_buffer *out)
{
    braid_column columns[4];
    braid_columns_view(columns, each->schema.count, each->rows, each->schema.count);
    BRAID_TRY(braid_formatter_header(formatter, out));
    for (size_t at = 0; at < each->row_count; at++) {
        const bool deleted = each->options.deletes && at == each->row_count - 1;
        BRAID_TRY(braid_formatter_row(formatter, columns, at, deleted ? BRAID_ROW_DELETE : BRAID_ROW_LATE, out));
    }
    return braid_formatter_flush(formatter, out);
}

// Whatever fails, the output is whole lines from the start of what is expected.
static braid_status attempt(braid_memory *memory, void *user)
{
    const example *each = user;
    braid_buffer out = {.memory = memory};
    braid_formatter *formatter;
    braid_status status = braid_formatter_new(memory, each->format, each->schema, each->options, &formatter);
    if (status == BRAID_OK)
        status = write_rows(formatter, each, &out);
    if (status == BRAID_OK)
        assert_string_equal(braid_buffer_string(&out), each->expected);
    else if (out.length)
        assert_true(out.bytes[out.length - 1] == '\n' && memcmp(out.bytes, each->expected, out.length) == 0);
    braid_formatter_free(formatter);
    braid_buffer_fini(&out);
    return status;
}

static void check_readings(braid_output_format format, braid_formatter_options options, const char *expected)
{
    const braid_field fields[] = {
        {"ts", BRAID_TYPE_TIMESTAMP}, {"a \"b\"", BRAID_TYPE_TEXT}, {"temp", BRAID_TYPE_DOUBLE}};
    const braid_value rows[] = {
        braid_integer(10 * BRAID_SECOND_US),
        braid_string("x,y"),
        braid_real(18), //
        braid_null(),
        braid_string(""),
        braid_real(NAN), //
        braid_integer(1000),
        braid_string("東京"),
        braid_real(-21.25),
    };
    fail_each_allocation(attempt, &(example){format, options, {fields, 3}, rows, 3, expected});
}

static void check_cell(braid_output_format format, bool escape_formulas, braid_type type, const char *text,
                       const char *expected)
{
    const braid_field field = {"c", type};
    const braid_value value = braid_string(text);
    fail_each_allocation(attempt,
                         &(example){format, {.escape_formulas = escape_formulas}, {&field, 1}, &value, 1, expected});
}

static void test_json_lines_have_keys_in_column_order(BRAID_UNUSED void **state)
{
    check_readings(
        BRAID_OUTPUT_JSON, (braid_formatter_options){.header = true, .deletes = true},
        "{\"ts\":\"1970-01-01T00:00:10Z\",\"a \\\"b\\\"\":\"x,y\",\"temp\":18.0}\n"
        "{\"ts\":null,\"a \\\"b\\\"\":\"\",\"temp\":null}\n"
        "{\"ts\":\"1970-01-01T00:00:00.001Z\",\"a \\\"b\\\"\":\"東京\",\"temp\":-21.25,\"_op\":\"delete\"}\n");
}

static void test_csv_tells_null_from_empty_text(BRAID_UNUSED void **state)
{
    check_readings(BRAID_OUTPUT_CSV, BRAID_FORMATTER_DEFAULTS,
                   "ts,\"a \"\"b\"\"\",temp\n"
                   "1970-01-01T00:00:10Z,\"x,y\",18.0\n"
                   ",\"\",NaN\n"
                   "1970-01-01T00:00:00.001Z,東京,-21.25\n");
}

static void test_csv_takes_any_delimiter_and_marks_deletes(BRAID_UNUSED void **state)
{
    check_readings(BRAID_OUTPUT_CSV, (braid_formatter_options){.delimiter = ':', .header = true, .deletes = true},
                   "ts:\"a \"\"b\"\"\":temp:_op\n"
                   "\"1970-01-01T00:00:10Z\":x,y:18.0:\n"
                   ":\"\":NaN:\n"
                   "\"1970-01-01T00:00:00.001Z\":東京:-21.25:delete\n");
}

static void test_csv_quotes_text_with_outer_white_space(BRAID_UNUSED void **state)
{
    const char *const cases[][2] = {{" a", "\" a\"\n"}, {"a\t", "\"a\t\"\n"}, {" ", "\" \"\n"}, {"a b", "a b\n"}};
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        check_cell(BRAID_OUTPUT_CSV, true, BRAID_TYPE_TEXT, cases[i][0], cases[i][1]);
}

static void test_csv_disarms_formulas_but_not_numbers(BRAID_UNUSED void **state)
{
    const char *const cases[][2] = {{"=1+1", "'=1+1\n"},       {"@SUM(A1,B1)", "\"'@SUM(A1,B1)\"\n"},
                                    {"+1+1", "'+1+1\n"},       {"-inf", "'-inf\n"},
                                    {"\t=1", "'\t=1\n"},       {"\r=1", "\"'\r=1\"\n"},
                                    {"-1.5e3", "-1.5e3\n"},    {"+44", "+44\n"},
                                    {"a=b\nc", "\"a=b\nc\"\n"}};
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        check_cell(BRAID_OUTPUT_CSV, true, BRAID_TYPE_TEXT, cases[i][0], cases[i][1]);
    check_cell(BRAID_OUTPUT_CSV, false, BRAID_TYPE_TEXT, "=1+1", "=1+1\n");
    check_cell(BRAID_OUTPUT_CSV, true, BRAID_TYPE_JSON, "{\"a\": [1, 2]}", "\"{\"\"a\"\":[1,2]}\"\n");

    const braid_field field = {"=name", BRAID_TYPE_BIGINT};
    const braid_value value = braid_integer(-1);
    fail_each_allocation(
        attempt, &(example){BRAID_OUTPUT_CSV, BRAID_FORMATTER_DEFAULTS, {&field, 1}, &value, 1, "'=name\n-1\n"});
}

static void test_a_table_lines_up_its_columns(BRAID_UNUSED void **state)
{
    check_readings(BRAID_OUTPUT_TABLE, (braid_formatter_options){.header = true, .deletes = true},
                   "ts                        a \"b\"    temp  _op\n"
                   "------------------------  -----  ------  ------\n"
                   "1970-01-01T00:00:10Z      x,y      18.0\n"
                   "NULL                                NaN\n"
                   "1970-01-01T00:00:00.001Z  東京   -21.25  delete\n");
}

static void test_data_cannot_drive_the_terminal(BRAID_UNUSED void **state)
{
    check_cell(BRAID_OUTPUT_TABLE, true, BRAID_TYPE_TEXT, "\033[2J\r\n\t\177\302\233\2332J",
               "\\x1b[2J\\r\\n\\t\\x7f\\u009b\uFFFD2J\n");
}

static void test_a_table_streams_and_widens(BRAID_UNUSED void **state)
{
    braid_memory memory = {0};
    braid_buffer out = {.memory = &memory};
    braid_formatter *formatter;
    const braid_field field = {"n", BRAID_TYPE_BIGINT};
    const braid_value values[] = {braid_integer(1), braid_integer(1000)};
    const braid_column column = {values, 1};
    assert_int_equal(braid_formatter_new(&memory, BRAID_OUTPUT_TABLE, (braid_schema){&field, 1},
                                         BRAID_FORMATTER_DEFAULTS, &formatter),
                     BRAID_OK);
    assert_int_equal(braid_formatter_header(formatter, &out), BRAID_OK);
    for (int row = 0; row < 200; row++) {
        assert_int_equal(out.length, 0);
        assert_int_equal(braid_formatter_row(formatter, &column, 0, 0, &out), BRAID_OK);
    }
    assert_int_equal(out.length, 2 * 202);

    out.length = 0;
    for (size_t at = 2; at-- > 0;) {
        assert_int_equal(braid_formatter_row(formatter, &column, at, 0, &out), BRAID_OK);
        assert_int_equal(braid_formatter_flush(formatter, &out), BRAID_OK);
    }
    assert_string_equal(braid_buffer_string(&out), "1000\n   1\n");
    braid_formatter_free(formatter);
    braid_buffer_fini(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_json_lines_have_keys_in_column_order),
        cmocka_unit_test(test_csv_tells_null_from_empty_text),
        cmocka_unit_test(test_csv_takes_any_delimiter_and_marks_deletes),
        cmocka_unit_test(test_csv_quotes_text_with_outer_white_space),
        cmocka_unit_test(test_csv_disarms_formulas_but_not_numbers),
        cmocka_unit_test(test_a_table_lines_up_its_columns),
        cmocka_unit_test(test_data_cannot_drive_the_terminal),
        cmocka_unit_test(test_a_table_streams_and_widens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
