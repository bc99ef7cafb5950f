/// Readings that follow the rules but would surprise, and what the reader says about them.
#include "reading.h"

/// Each on a line, valid until the next call.
static const char *notices_of(const char *text, const char *columns, const char *options)
{
    static char notices[4096];
    reading r = {.columns = columns, .options = options};
    reading_open(&r, scratch_file("a", text, strlen(text)));
    assert_int_equal(r.status, BRAID_OK);
    char *to = notices;
    const char *notice;
    for (size_t i = 0; (notice = braid_reader_notice(r.reader, i)); i++) {
        assert_true(braid_utf8_valid(notice, strlen(notice)));
        assert_true(to + strlen(notice) + 2 < notices + sizeof notices);
        to = stpcpy(stpcpy(to, notice), "\n");
    }
    *to = '\0';
    reading_close(&r);
    return notices;
}

static void test_a_stray_cell_that_makes_its_column_text_is_named(BRAID_UNUSED void **state)
{
    assert_contains(notices_of("k,v\na,1.5\nb,#DIV/0!\nc,2\nd,3\ne,oops\n", NULL, NULL),
                    "a\", line 3: \"#DIV/0!\" in column \"v\" makes it TEXT, though it holds mostly numbers. Declare");
    assert_contains(notices_of("k,v\na,(3.25)\nb,1\nc,2\n", NULL, NULL), "line 2: \"(3.25)\"");
    assert_contains(notices_of("k;v\na;1.5\nb;2,5\nc;3.5\n", NULL, NULL), "line 3: \"2,5\"");
    assert_contains(notices_of("ts,v\n2024-01-01,1\n2024-01-02,2\nTotal,3\n", NULL, NULL),
                    "line 4: \"Total\" in column \"ts\" makes it TEXT, though it holds mostly times");
    assert_contains(notices_of("{\"v\":1}\n{\"v\":2}\n{\"v\":\"a\\nb€€€€€€€€€€€€€€€€€€€€\"}\n", NULL, NULL),
                    "line 3: \"a b€€€€€€€€€€€€€...\"");
}

static void test_ordinary_columns_get_no_notice(BRAID_UNUSED void **state)
{
    assert_string_equal(notices_of("k,v\na,1\nb,oops\nc,2\n", NULL, "null=oops"), "");
    assert_string_equal(notices_of("k,v\na,1\nb,oops\nc,2\n", "v TEXT", NULL), "");
    assert_string_equal(notices_of("name,zip,n\n7,12345,1\nx,08123,NA\ny,20095,3\n", NULL, NULL), "");
    assert_string_equal(notices_of("{\"zip\":\"12345\"}\n{\"zip\":\"08123\"}\n", NULL, NULL), "");
}

static void test_a_stray_cell_is_found_anywhere_in_a_long_sparse_column(BRAID_UNUSED void **state)
{
    braid_memory heap = {0};
    braid_buffer text = {.memory = &heap};
    braid_buffer_add_string(&text, "k,v\n");
    for (size_t row = 0; row < 3000; row++)
        braid_buffer_add_string(&text, row < 1000 ? "a,\n" : "a,2.5\n");
    braid_buffer_add_string(&text, "a,3.25-\n");
    assert_contains(notices_of(braid_buffer_string(&text), NULL, NULL), "line 3002: \"3.25-\"");
    braid_buffer_fini(&text);
}

static void test_notices_stop_after_ten(BRAID_UNUSED void **state)
{
    const char *notices = notices_of("a,b,c,d,e,f,g,h,i,j,k,l\n1,1,1,1,1,1,1,1,1,1,1,1\n2,2,2,2,2,2,2,2,2,2,2,2\n"
                                     "x,x,x,x,x,x,x,x,x,x,x,x\n",
                                     NULL, NULL);
    assert_string_equal(must(strstr(notices, "has more")), "has more such columns, starting with \"k\".\n");
}

static void test_json_strings_that_all_spell_numbers_are_named(BRAID_UNUSED void **state)
{
    static const char text[] = "{\"v\":null}\n{\"v\":\"21.5\"}\n{\"v\":\"3\"}\n";
    assert_contains(notices_of(text, NULL, NULL), "line 2: \"21.5\" in column \"v\" is a JSON string");
    assert_string_equal(notices_of(text, "v DOUBLE", NULL), "");
}

static void test_spreadsheet_dates_are_pointed_out_and_read_on_request(BRAID_UNUSED void **state)
{
    static const char text[] = "ts\n45366\n45366.3333333333\n45366.3334490741\n45367\n45367.5\n";
    assert_contains(notices_of(text, "ts TIMESTAMP", NULL), "line 3: \"45366.3333333333\" in column \"ts\" is read as");
    assert_string_equal(notices_of(text, "ts TIMESTAMP", "time_unit=s"), "");
    assert_string_equal(notices_of("ts\n45366\n45366.5\n", "ts TIMESTAMP", NULL), "");
    assert_string_equal(notices_of("ts\n1710489600.123456\n", "ts TIMESTAMP", NULL), "");
    assert_reads("a.csv", text, "ts TIMESTAMP", "time_unit=spreadsheet",
                 "2024-03-15T00:00:00Z\n2024-03-15T08:00:00Z\n2024-03-15T08:00:10Z\n2024-03-16T00:00:00Z\n"
                 "2024-03-16T12:00:00Z\n");
    assert_reads("a.csv", "ts;k\n45366,5;a\n45382,1;b\n-1;c\n", "ts TIMESTAMP",
                 "time_unit=spreadsheet&timezone=Europe/Berlin",
                 "2024-03-15T11:00:00Z\n!3: \"45382,1\" in column \"ts\" does not exist in Europe/Berlin\n"
                 "!4: \"-1\" in column \"ts\" is not a valid TIMESTAMP\n");
}

#define UNITS "the row under the header holds units, not values\n"

static void test_a_row_of_units_is_rejected_and_leaves_the_types_alone(BRAID_UNUSED void **state)
{
    static const char *const files[] = {
        "k,t,p\n,°C,kW\na,1.5,2\n",    "k,t,p\n,-,-\na,1.5,2\n",      "k,t,p\n-,NA,kW\na,1.5,2\n",
        "k,t,p\nname,K,kW\na,1.5,2\n", "k,t,p\nname,[K],\na,1.5,2\n",
    };
    for (size_t i = 0; i < BRAID_COUNT(files); i++)
        check_reads("a.csv", files[i], strlen(files[i]), NULL, NULL,
                    "k TEXT, t DOUBLE, p BIGINT\n!2: " UNITS "a|1.5|2\n", true);
    assert_reads("a.csv", "k,t\n\n,-\na,1.5\n,-\n", "t DOUBLE", NULL, "!3: " UNITS "1.5\n~\n");
    assert_reads("a.csv", "k,t\n,K\na,1.5\n", "t DOUBLE", NULL,
                 "!2: \"K\" in column \"t\" is not a valid DOUBLE\n1.5\n");
}

static void test_a_first_row_of_nulls_or_words_stays_a_row(BRAID_UNUSED void **state)
{
    assert_reads("a.csv", "t,p\n-,-\n1,2\n", NULL, NULL, "t BIGINT, p BIGINT\n~|~\n1|2\n");
    assert_reads("a.csv", "t,p\n,NULL\n1,2\n", NULL, NULL, "t BIGINT, p BIGINT\n~|~\n1|2\n");
    assert_reads("a.csv", "t,p\n,-\n1,2\n", NULL, "null=-", "t BIGINT, p BIGINT\n~|~\n1|2\n");
    assert_reads("a.csv", "k,t,p\na,,-\nb,1,2\n", NULL, NULL, "k TEXT, t BIGINT, p BIGINT\na|~|~\nb|1|2\n");
    assert_reads("a.csv", "k,v\na,none\nb,2\n", NULL, NULL, "k TEXT, v TEXT\na|none\nb|2\n");
    assert_reads("a.csv", "k,t\n,K\na,1\n", "t TEXT", NULL, "K\n1\n");
}

static void test_row_labels_that_may_be_decimal_commas_stop_the_reading(BRAID_UNUSED void **state)
{
    static const char text[] = "id,temp\n1,21,5\n2,-3,25\n3,22,0\n";
    assert_reads_part("a.csv", text, NULL, NULL, "line 2: the rows have one cell more than the header");
    assert_reads_part("a.csv", text, "temp DOUBLE", NULL, "Set decimal = '.'");
    assert_reads_part("a.csv", "k,temp\n\"a\",21,5\n\"b\",3,25\n", NULL, NULL, "decimal comma");
    assert_reads("a.csv", text, "id BIGINT, temp BIGINT", "decimal=.", "21|5\n-3|25\n22|0\n");
    assert_reads("a.csv", "n,v\n1,7,2.5\n2,8,3\n", NULL, NULL, "n BIGINT, v DOUBLE\n7|2.5\n8|3.0\n");
    assert_reads("a.csv", "n,v\n\"1\",7,2\n\"2\",8,3\n", NULL, NULL, "n BIGINT, v BIGINT\n7|2\n8|3\n");
}

static void test_a_year_that_seems_to_come_first_is_pointed_out(BRAID_UNUSED void **state)
{
    static const char text[] = "ts\n24/01/14\n24/01/15\n";
    assert_contains(notices_of(text, NULL, NULL), "line 2: \"24/01/14\" in column \"ts\" is read with the year last");
    assert_contains(notices_of(text, "ts TIMESTAMP", NULL), "'%y/%m/%d'");
    assert_string_equal(notices_of(text, NULL, "date_order=dmy"), "");
    assert_string_equal(notices_of("ts\n30/12/23\n31/12/23\n01/01/24\n", NULL, NULL), "");
    assert_string_equal(notices_of("ts\n24/01/2014\n24/01/2115\n", NULL, NULL), "");
}

static void test_compact_dates_are_pointed_out_with_their_format(BRAID_UNUSED void **state)
{
    assert_contains(notices_of("ts\n20240101\n20240102\n", "ts TIMESTAMP", NULL),
                    "line 2: \"20240101\" in column \"ts\" is read as an epoch number, but looks like a date. Set "
                    "time_format = '%Y%m%d' if");
    assert_contains(notices_of("{\"ts\":20240101120000}\n", "ts TIMESTAMP", NULL), "'%Y%m%d%H%M%S'");
    assert_contains(notices_of("ts\n20240101120000250\n", "ts TIMESTAMP", NULL), "'%Y%m%d%H%M%S%f'");
    assert_reads("a.csv", "ts\n20240101120000250\n", "ts TIMESTAMP", "time_format=%Y%m%d%H%M%S%f",
                 "2024-01-01T12:00:00.250Z\n");
    assert_string_equal(notices_of("ts\n20240101\n", "ts TIMESTAMP", "time_unit=s"), "");
    assert_string_equal(notices_of("ts\n20241301\n1701011200\n", "ts TIMESTAMP", NULL), "");
    assert_string_equal(notices_of("n\n20240101\n", NULL, NULL), "");
}

static void test_a_first_row_that_may_be_a_header_is_pointed_out(BRAID_UNUSED void **state)
{
    static const char text[] = "\nid,2023,2024\na,1,2\nb,3,4\n";
    assert_contains(notices_of(text, NULL, NULL),
                    "line 2: the first row is read as data, but may be a header. Set header");
    assert_contains(notices_of(text, "k TEXT, x BIGINT, y BIGINT", NULL), "may be a header");
    assert_contains(notices_of("id,400,410\na,1,2\n", NULL, NULL), "may be a header");
    assert_contains(notices_of(",2024-01-01\na,1\n", NULL, NULL), "may be a header");
    assert_string_equal(notices_of(text, NULL, "header=false"), "");
    assert_string_equal(notices_of(text, NULL, "header=true"), "");
    assert_string_equal(notices_of("2024-01-01,a,1\n2024-01-02,b,2\n", NULL, NULL), "");
    assert_string_equal(notices_of("a,1\nb,2\n", "k TEXT, v BIGINT", NULL), "");
}

static void test_a_time_unit_without_effect_is_pointed_out(BRAID_UNUSED void **state)
{
    assert_contains(notices_of("ts\n5\n", NULL, "time_unit=ms"), "time_unit has no effect, as no column");
    assert_contains(notices_of("ts\n5\n", "ts BIGINT", "time_unit=ms"), "time_unit has no effect");
    assert_contains(notices_of("ts\n2024\n", "ts TIMESTAMP", "time_unit=ms&time_format=%Y"), "time_format replaces it");
}

static void test_the_time_column_is_a_timestamp_though_it_holds_numbers(BRAID_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"{\"ts\":5000,\"v\":1}\n", "ts TIMESTAMP, v BIGINT\n1970-01-01T00:00:05Z|1\n"},
        {"{\"ts\":\"5000\"}\n", "ts TIMESTAMP\n1970-01-01T00:00:05Z\n"},
        {"ts,v\n,1\n", "ts TIMESTAMP, v BIGINT\n~|1\n"},
        {"ts\n1000\n2000.5\nTotal\n", "ts TIMESTAMP\n1970-01-01T00:00:01Z\n1970-01-01T00:00:02.000500Z\n"
                                      "!4: \"Total\" in column \"ts\" is not a valid TIMESTAMP\n"},
        {"ts\nsoon\n", "ts TEXT\nsoon\n"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_string_equal(transcript_of(scratch_file("a", cases[i][0], strlen(cases[i][0])),
                                          (reading){.options = "time_unit=ms", .request.time_column = "TS"}),
                            cases[i][1]);
}

static void test_a_column_with_no_value_yet_is_pointed_out_if_more_may_come(BRAID_UNUSED void **state)
{
    assert_contains(notices_of("a,b\n1,\n", NULL, "follow=true"), "column \"b\" has no value in the first rows");
    assert_contains(notices_of("{\"b\":null}\n", NULL, "follow=true"), "column \"b\" has no value");
    assert_string_equal(notices_of("a,b\n1,\n", NULL, NULL), "");
}

static void test_a_header_that_may_be_a_row_is_pointed_out(BRAID_UNUSED void **state)
{
    assert_contains(notices_of("a,NA\nb,1\nc,2\n", NULL, NULL), "line 1: the first row is read as the header, but");
    assert_string_equal(notices_of("a,NA\nb,1\nc,2\n", NULL, "header=true"), "");
    assert_string_equal(notices_of("k,NA,EU\nb,1,2\nc,2,3\n", NULL, NULL), "");
}

static void test_row_numbers_that_may_be_data_are_pointed_out(BRAID_UNUSED void **state)
{
    assert_contains(notices_of(",v\n1700000000,1\n1700000060,2\n", NULL, NULL), "though it starts at 1700000000.");
    assert_string_equal(notices_of(",v\n0,1\n1,2\n", NULL, NULL), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stray_cell_that_makes_its_column_text_is_named),
        cmocka_unit_test(test_ordinary_columns_get_no_notice),
        cmocka_unit_test(test_a_stray_cell_is_found_anywhere_in_a_long_sparse_column),
        cmocka_unit_test(test_notices_stop_after_ten),
        cmocka_unit_test(test_json_strings_that_all_spell_numbers_are_named),
        cmocka_unit_test(test_spreadsheet_dates_are_pointed_out_and_read_on_request),
        cmocka_unit_test(test_a_row_of_units_is_rejected_and_leaves_the_types_alone),
        cmocka_unit_test(test_a_first_row_of_nulls_or_words_stays_a_row),
        cmocka_unit_test(test_row_labels_that_may_be_decimal_commas_stop_the_reading),
        cmocka_unit_test(test_a_year_that_seems_to_come_first_is_pointed_out),
        cmocka_unit_test(test_compact_dates_are_pointed_out_with_their_format),
        cmocka_unit_test(test_a_first_row_that_may_be_a_header_is_pointed_out),
        cmocka_unit_test(test_a_time_unit_without_effect_is_pointed_out),
        cmocka_unit_test(test_the_time_column_is_a_timestamp_though_it_holds_numbers),
        cmocka_unit_test(test_a_column_with_no_value_yet_is_pointed_out_if_more_may_come),
        cmocka_unit_test(test_a_header_that_may_be_a_row_is_pointed_out),
        cmocka_unit_test(test_row_numbers_that_may_be_data_are_pointed_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
