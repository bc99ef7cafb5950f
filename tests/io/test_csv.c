#include "reading.h"

static void test_any_delimiter_and_line_end_gives_the_same_rows(BRAID_UNUSED void **state)
{
    static const char rows[] = "id BIGINT, note TEXT, v DOUBLE\n1|a|2.5\n2|b|-4.0\n";
    assert_reads("a.csv", "id,note,v\n1,a,2.5\n2,b,-4\n", NULL, NULL, rows);
    assert_reads("a.csv", "id;note;v\r\n1;a;2,5\r\n2;b;-4", NULL, NULL, rows);
    assert_reads("a.txt", "id\tnote\tv\r1\ta\t2.5\r2\tb\t-4\r", NULL, NULL, rows);
    assert_reads("a.txt", "id | note | v\n1 | a | 2.5\r\n2 | \"b\" | -4\n\n\n", NULL, NULL, rows);
    assert_reads("a.dat", "  id note    v\n   1 a     2.5\n   2 \"b\"\t-4  \n", NULL, NULL, rows);
    assert_reads("a.csv", "sep=:\nid:note:v\n1:a:2.5\n2:b:-4\n", NULL, NULL, rows);
    assert_reads("a.csv", "id^note^v\n1^a^2.5\n2^b^-4\n", NULL, "delimiter=^", rows);
}

static void test_titles_blank_rows_and_spare_cells_are_passed_over(BRAID_UNUSED void **state)
{
    static const char *const files[] = {
        "Logger export, March\nSerial 20417\n\nid,note,v\n1,a,2.5\n\n  \n2,b,4.5\n",
        "Report,,\n,,\nid,note,v\n1,a,2.5\n2,b,4.5\n,,\n",
        "Serial,20417,\nSite,North,\n\nid,note,v\n1,a,2.5\n2,b,4.5\n",
        "Station: Oslo, Norway, Europe\nid,note,v\n1,a,2.5\n2,b,4.5\n",
        "Details,,Values\nid,note,v\n1,a,2.5\n2,b,4.5\n",
        "# made on 2024-01-01, by hand, twice\nid,note,v\n1,a,2.5\n2,b,4.5\n",
        "Report,March,2024\nid,note,v\n1,a,2.5\n2,b,4.5\n",
        "Serial,20417,B\n2024-03-01,by,Ann\nid,note,v\n1,a,2.5\n2,b,4.5\n",
        "# comment\n# a,b,c\nid,note,v\n1,a,2.5\n2,b,4.5\n",
        "#a,b,c\nid,note,v\n1,a,2.5\n2,b,4.5\n",
        "id,note,v,\n1,a,2.5,\n2,b,4.5,\n",
        "id,note,v\n1,a,2.5,\n2,b,4.5,\n",
        "id,note,v,\n1,a,2.5\n2,b,4.5\n",
        ",id,note,v\n0,1,a,2.5\n1,2,b,4.5\n",
        "\"id\",\"note\",\"v\"\n\"7\",1,\"a\",2.5\n\"9\",2,\"b\",4.5\n",
        "id note v\n1 1 a 2.5\n2 2 b 4.5\n",
    };
    for (size_t i = 0; i < BRAID_COUNT(files); i++) {
        check_reads("a.csv", files[i], strlen(files[i]), NULL, NULL,
                    "id BIGINT, note TEXT, v DOUBLE\n1|a|2.5\n2|b|4.5\n", true);
        check_reads("a.csv", files[i], strlen(files[i]), "V DOUBLE, ID BIGINT", NULL, "2.5|1\n4.5|2\n", true);
    }
}

static void test_one_column_is_not_taken_for_a_table_under_a_title(BRAID_UNUSED void **state)
{
    assert_reads("a.csv", "temp\n1,5\n2,25\n", NULL, NULL, "temp DOUBLE\n1.5\n2.25\n");
    assert_reads("a.csv", "temp\n1,5\n2,25\n", "temp DOUBLE", NULL, "1.5\n2.25\n");
    assert_reads("a.csv", "name\nAnn Lee\nBo Ek\nCy Ott\n", NULL, NULL, "name TEXT\nAnn Lee\nBo Ek\nCy Ott\n");
    assert_reads("a.csv", "ts\n2024-01-01 10:00\n", NULL, NULL, "ts TIMESTAMP\n2024-01-01T10:00:00Z\n");
    assert_reads("a.csv", "2024-01-01 10:00\n2024-01-01 11:00\n", "ts TIMESTAMP", NULL,
                 "2024-01-01T10:00:00Z\n2024-01-01T11:00:00Z\n");
    assert_reads("a.csv", "Air temp\n1.5\n2.5\n", NULL, NULL, "Air temp DOUBLE\n1.5\n2.5\n");
}

static void test_files_without_a_header_go_by_position(BRAID_UNUSED void **state)
{
    assert_reads("a.csv", "1,a\n2,b\n", NULL, NULL, "c1 BIGINT, c2 TEXT\n1|a\n2|b\n");
    assert_reads("a.csv", "1;2,5\n2;3,5\n", "n BIGINT, v DOUBLE", NULL, "1|2.5\n2|3.5\n");
    assert_reads("a.csv", "x,y\nz,w\n", "a TEXT, b TEXT", "header=false", "x|y\nz|w\n");
    assert_reads("a.csv", "a,b\nc,d\n2019,2020\n1,2\n", NULL, "skip=2&header=true", "2019 BIGINT, 2020 BIGINT\n1|2\n");
    assert_reads("a.csv", "1,2\n3,4,5\n6,7,8\n", NULL, NULL,
                 "c1 BIGINT, c2 BIGINT, c3 BIGINT\n!1: the row has too few cells: 2 instead of 3\n3|4|5\n6|7|8\n");
    assert_reads_part("a.csv", "1,2,3\n4,5,6\n", "a BIGINT, b BIGINT", NULL, "no header names the column \"a\"");
}

static void test_a_missing_or_doubled_column_stops_the_reading(BRAID_UNUSED void **state)
{
    assert_reads_part("a.csv", "Title\nts,tempe\n1,2\n", "ts BIGINT, temp DOUBLE", NULL,
                      "a.csv\", line 2: the header has no column \"temp\" Try the column \"tempe\".");
    assert_reads_part("a.csv", "x,y\n1,2\n", "a BIGINT, b BIGINT", NULL, "Set header = false");
    assert_reads_part("a.csv", "a,A\n1,2\n", "a BIGINT", NULL, "has the column \"A\" twice");
    assert_reads("a.csv", "a,,c\nx,y,z\nq,r,2\n", NULL, NULL, "a TEXT, c2 TEXT, c TEXT\nx|y|z\nq|r|2\n");
    assert_reads("a.csv", "a,A,,b\n1,2,3,4\n", NULL, NULL, "a BIGINT, A_2 BIGINT, c3 BIGINT, b BIGINT\n1|2|3|4\n");
}

static void test_empty_files_have_no_rows(BRAID_UNUSED void **state)
{
    assert_reads("a.csv", "", "a BIGINT", NULL, "");
    assert_reads("a.csv", "b,a", "a BIGINT", NULL, "");
    assert_reads("a.csv", "a,b\n", NULL, NULL, "a TEXT, b TEXT\n");
    assert_reads_part("a.csv", "\n", NULL, NULL, "is empty");
    assert_reads_part("a.csv", "PK\3\4abc", NULL, NULL, "is a zip archive or a spreadsheet");
}

static void test_malformed_rows_come_in_order_with_line_and_text(BRAID_UNUSED void **state)
{
    static const char text[] =
        "n,t\r\n1,\"two\r\nlines\"\r\n2\r\n\r\nx,y\r\n3,a,b\r\n4,\"a\"b\r\n5,\"open\r\n6,5\" nail\r\n7,\"end\r\n8,z";
    for (size_t size = 16; size < sizeof text; size++)
        assert_string_equal(
            transcript_of(scratch_file("a.csv", text, sizeof text - 1),
                          (reading){"n BIGINT, t TEXT", .request.chunk_bytes = size, .shows_lines = true}),
            "2: 1|two\r\nlines\n"
            "!4: the row has too few cells: 1 instead of 2 <2>\n"
            "!6: \"x\" in column \"n\" is not a valid BIGINT <x,y>\n"
            "!7: the row has too many cells: 3 instead of 2 <3,a,b>\n"
            "!8: a quoted cell has text after its closing quote <4,\"a\"b>\n"
            "!9: a quote is never closed <5,\"open>\n"
            "10: 6|5\" nail\n"
            "!11: a quote is never closed <7,\"end>\n"
            "12: 8|z\n");
    assert_reads("a.csv", "id,v\n1,2,3\n", "id BIGINT, v BIGINT", NULL,
                 "!2: the row has too many cells: 3 instead of 2\n");
}

static void test_null_spellings_spare_text(BRAID_UNUSED void **state)
{
    assert_reads("a.csv", "t,v\nNA,NA\n\"\",\"\"\n,1\n-,-\nNULL,n/a\n", "t TEXT, v DOUBLE", NULL,
                 "NA|~\n|~\n~|1.0\n-|~\nNULL|~\n");
    assert_reads("a.csv", "n,v\n-99,-99.0\n-99.00,-99.5\n1,-9.9e1\n-99,-99.00\n", "n BIGINT, v DOUBLE", "null=-99.0",
                 "~|~\n~|-99.5\n1|~\n~|~\n");
    assert_reads("a.csv", "t,v\na,1\n-9999,-9999\nb,-9998\nc,-9999\n", NULL, "null=-9999",
                 "t TEXT, v BIGINT\na|1\n~|~\nb|-9998\nc|~\n");
}

static void test_marks_in_numbers_are_settled_or_stop_the_reading(BRAID_UNUSED void **state)
{
    assert_reads("a.csv", "a;b\n1.234;1 234,5\n12.345.678;\u22120,5\n", NULL, NULL,
                 "a BIGINT, b DOUBLE\n1234|1234.5\n12345678|-0.5\n");
    assert_reads("a.csv", "a,b\n\"1,234\",1.234\n\"1,234.5\",1e3\n", NULL, NULL,
                 "a DOUBLE, b DOUBLE\n1234.0|1.234\n1234.5|1000.0\n");
    assert_reads("a.csv", "volts;amps\n234.840;0.418\n", "volts DOUBLE", NULL, "234.84\n");
    assert_reads("a.csv", "a\tb\n1\t1.234\n", "b DOUBLE", NULL, "1.234\n");
    assert_reads_part("a.csv", "a;b\nx;7\ny;1,234\n", "b DOUBLE", NULL, "line 3: \"1,234\" in column \"b\" may have");
    assert_reads_part("a.csv", "a,b\nx,\"1,234\"\n", NULL, NULL, "Set decimal = ");
    assert_reads_part("a.csv", "a;b\nx;1.234\n", NULL, NULL, "Set decimal = ");
    assert_reads("a.csv", "a;b\nx;1,234\n", "b DOUBLE", "decimal=,", "1.234\n");
    assert_reads("a.csv", "a;b\nx;1,234\n", "b DOUBLE", "decimal=.", "1234.0\n");
    assert_reads("a.csv", "a;b\nx;1.5\ny;2,5\nz;3.5\n", "b DOUBLE", NULL,
                 "1.5\n!3: \"2,5\" in column \"b\" is not a valid DOUBLE\n3.5\n");
    assert_reads("a.csv", "a,b\nx,12.0\ny,12.5\nz,9223372036854775808\n", "b BIGINT", NULL,
                 "12\n!3: \"12.5\" in column \"b\" is not a valid BIGINT\n"
                 "!4: \"9223372036854775808\" in column \"b\" is not a valid BIGINT\n");
}

static void test_inference_loses_nothing(BRAID_UNUSED void **state)
{
    assert_reads(
        "a.csv",
        "zip,ip,big,ok,v\n12345,192.168.100.200,1,TRUE,NaN\n08123,192.168.100.201,98765432109876543210,false,2\n", NULL,
        NULL,
        "zip TEXT, ip TEXT, big TEXT, ok BOOLEAN, v DOUBLE\n"
        "12345|192.168.100.200|1|true|NaN\n08123|192.168.100.201|98765432109876543210|false|2.0\n");
}

static void test_other_types_are_read_as_they_are_written(BRAID_UNUSED void **state)
{
    assert_reads("a.csv", "b,i,j,x\nyes,1 min,\"{\"\"a\"\": 1}\",aGk=\n", "b BOOLEAN, i INTERVAL, j JSON, x BYTES",
                 NULL, "true|60.0|{\"a\":1}|aGk=\n");
}

static void test_encodings_are_turned_into_utf8(BRAID_UNUSED void **state)
{
    static const char rows[] = "a TEXT, \u00E9 BIGINT\n\u20AC|1\n";
    assert_reads("a.csv", "\xEF\xBB\xBF\x61,\u00E9\n\u20AC,1\n", NULL, NULL, rows);
    assert_reads("a.csv", "a,\xE9\n\x80,1\n", NULL, NULL, rows);
    assert_reads("a.csv", "a,\xE9\n\xA4,1\n", NULL, "encoding=ISO-8859-15", rows);
    assert_reads("a.csv", "\xFF\xFE\x61\0,\0\xE9\0\n\0\xAC\x20,\0\x31\0", NULL, NULL, rows);
    assert_reads("a.csv", "\0a\0,\0\xE9\0\n\x20\xAC\0,\0\x31", NULL, NULL, rows);
    assert_reads_part("a.csv", "a,n\n\u00E4\u00F6,1\n\xE9,2\nb,3\n", NULL, NULL,
                      "\u00E4\u00F6|1\n!3: the text is not valid");
    assert_reads_part("a.csv", "a,n\n\xCF\xF0\xE8\xE2\xE5\xF2,1\n", "a TEXT", NULL,
                      "!2: the text is neither UTF-8 nor");
    assert_reads_part("a.csv", "\xFF\xFE\x61\0\n\0\0\xD8\n\0b\0", "a TEXT", NULL, "sets\nb\n");
}

static void test_unwanted_columns_are_null_but_declared_ones_are_checked(BRAID_UNUSED void **state)
{
    static const char text[] = "a,b,c\n1,2,x\n3,oops,y\n5,6,z\n";
    const char *path = scratch_file("a.csv", text, sizeof text - 1);
    const bool wanted[] = {true, false, false}, none[] = {false, false, false};
    assert_string_equal(transcript_of(path, (reading){"a BIGINT, b BIGINT, c TEXT", .wanted = wanted}),
                        "1|~|~\n!3: \"oops\" in column \"b\" is not a valid BIGINT\n5|~|~\n");
    assert_string_equal(transcript_of(path, (reading){.wanted = none}),
                        "a BIGINT, b TEXT, c TEXT\n~|~|~\n~|~|~\n~|~|~\n");
}

static void test_details_as_wide_as_the_table_are_told_from_rows(BRAID_UNUSED void **state)
{
    static const char rows[] = "ts TIMESTAMP, v BIGINT\n2024-01-01T00:00:00Z|1\n2024-01-02T00:00:00Z|2\n";
    assert_reads("a.csv", "Report,2024\nts,v\n2024-01-01,1\n2024-01-02,2\n", NULL, NULL, rows);
    assert_reads("a.csv", "Exported,2024-01-05\nts,v\n2024-01-01,1\n2024-01-02,2\n", NULL, NULL, rows);
    assert_reads("a.csv", "Station North;export\nts;v\n2024-01-01;1\n2024-01-02;2\n", NULL, NULL, rows);
    assert_reads("a.csv", "Station North, export\nk,v\na,1\nb,2\n", NULL, NULL, "k TEXT, v BIGINT\na|1\nb|2\n");
    assert_reads_part("a.csv", "TIMESTAMP,v\nTS,kW\n2024-01-01,1\n2024-01-02,2\n", NULL, NULL, "!2: the row under");
    assert_reads("a.csv", "Site,North\nSerial,17\nts,v\n2024-01-01,1\n2024-01-02,2\n", NULL, NULL, rows);
    assert_reads("a.csv", "a,1\nb,oops\nc,2\nd,3\n", NULL, NULL, "c1 TEXT, c2 TEXT\na|1\nb|oops\nc|2\nd|3\n");
    assert_reads("a.csv", "k,v\na,1\nb,c\n2,3\n4,5\n", NULL, NULL, "k TEXT, v TEXT\na|1\nb|c\n2|3\n4|5\n");
}

static void test_a_comment_is_the_header_only_if_there_is_no_other(BRAID_UNUSED void **state)
{
    assert_reads("a.csv", "# comment\n# a,b\nx,y\n1,2\n3,4\n", NULL, NULL, "x BIGINT, y BIGINT\n1|2\n3|4\n");
    assert_reads("a.csv", "# a,b\nx,y\n1,2\n", NULL, NULL, "x BIGINT, y BIGINT\n1|2\n");
    assert_reads("a.csv", "## a,b\nx,y\np,q\n", NULL, NULL, "x TEXT, y TEXT\np|q\n");
    assert_reads("a.csv", "# y,y\nx,y\n1,2\n", "x BIGINT", NULL, "1\n");
    assert_reads("a.csv", "# see,y\nx,y\n1,2\n", "y BIGINT", NULL, "2\n");
    assert_reads("a.csv", "# run,7\n1,2\n", NULL, NULL, "c1 BIGINT, c2 BIGINT\n1|2\n");
    assert_reads("a.csv", "# a,b\n# of cars,b\n1,2\n", NULL, NULL, "# of cars BIGINT, b BIGINT\n1|2\n");
    assert_reads("a.csv", "#f00,1\n#0f0,2\n", NULL, NULL, "c1 TEXT, c2 BIGINT\n#f00|1\n#0f0|2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_delimiter_and_line_end_gives_the_same_rows),
        cmocka_unit_test(test_titles_blank_rows_and_spare_cells_are_passed_over),
        cmocka_unit_test(test_one_column_is_not_taken_for_a_table_under_a_title),
        cmocka_unit_test(test_files_without_a_header_go_by_position),
        cmocka_unit_test(test_a_missing_or_doubled_column_stops_the_reading),
        cmocka_unit_test(test_empty_files_have_no_rows),
        cmocka_unit_test(test_malformed_rows_come_in_order_with_line_and_text),
        cmocka_unit_test(test_null_spellings_spare_text),
        cmocka_unit_test(test_marks_in_numbers_are_settled_or_stop_the_reading),
        cmocka_unit_test(test_inference_loses_nothing),
        cmocka_unit_test(test_other_types_are_read_as_they_are_written),
        cmocka_unit_test(test_encodings_are_turned_into_utf8),
        cmocka_unit_test(test_unwanted_columns_are_null_but_declared_ones_are_checked),
        cmocka_unit_test(test_details_as_wide_as_the_table_are_told_from_rows),
        cmocka_unit_test(test_a_comment_is_the_header_only_if_there_is_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
