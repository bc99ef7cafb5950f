#include "reading.h"

static void test_every_layout_gives_the_same_rows(BRAID_UNUSED void **state)
{
    static const char *const files[] = {
        "{\"a\":1,\"b\":\"x\"}\n{\"a\":2,\"b\":\"y\"}\n{\"a\":3,\"b\":\"z\"}",
        "\r\n{\"a\": 1, \"b\": \"x\"} \r\n\r\n{\"B\":\"y\",\"a\":2}\r{\"\\u0061\":3,\"b\":\"\\u007a\"}\r\n",
        "{\"a\":1,\"b\":\"x\"}{\"a\":2,\"b\":\"y\"} {\"a\":3,\"b\":\"z\"}",
        "[{\"a\":1,\"b\":\"x\"},{\"a\":2,\"b\":\"y\"},{\"a\":3,\"b\":\"z\"}]",
        "[\n {\n  \"a\": 1,\n  \"b\": \"x\"\n },\n {\n  \"a\": 2,\n  \"b\": \"y\"\n }\n ,{\"a\":3,\"b\":\"z\"}\n]\n",
        "{\n \"a\": 1,\n \"b\": \"x\"\n}\n{ \"a\": 2,\n \"b\": \"y\"\n}\n{\"a\":3,\"b\":\"z\"}\n",
        "[{\"a\":1,\"b\":\"x\"},{\"a\":2,\"b\":\"y\"}]\n[]\n[{\"a\":3,\"b\":\"z\"}]\n",
        "{\"a\":1,\"b\":\"x\"}\n[{\"a\":2,\"b\":\"y\"},{\"a\":3,\"b\":\"z\"}]\n",
    };
    for (size_t i = 0; i < BRAID_COUNT(files); i++) {
        check_reads("a.txt", files[i], strlen(files[i]), NULL, NULL, "a BIGINT, b TEXT\n1|x\n2|y\n3|z\n", true);
        check_reads("a.json", files[i], strlen(files[i]), "b TEXT, a DOUBLE", NULL, "x|1.0\ny|2.0\nz|3.0\n", true);
    }
}

static void test_paths_reach_into_objects_and_arrays(BRAID_UNUSED void **state)
{
    assert_reads(
        "a.jsonl",
        "{\"env\":null,\"x.y\":[1]}\n{\"env\":{\"t\":\"21.5\"},\"x.y\":[1,2]}\n{\"env\":{\"t\":3},\"x.y\":[1,4]}\n"
        "{\"env\":7,\"t\":9}\n",
        "t DOUBLE $.env.t, n BIGINT $.\"x.y\"[1]", NULL, "~|~\n21.5|2\n3.0|4\n~|~\n");
    assert_reads("a.jsonl", "{\"e\":{\"t\":1}}\n{\"e\":{\"t\":2}}\n",
                 "all JSON $, e TEXT, t BIGINT $.e.t, u TEXT $.e.t", NULL,
                 "{\"e\":{\"t\":1}}|{\"t\":1}|1|1\n{\"e\":{\"t\":2}}|{\"t\":2}|2|2\n");
    assert_reads("a.jsonl", "[1,\"a\"]\n[2,\"b\"]\n[3,\"c\"]\n", "n BIGINT $[0], t TEXT $[1]", NULL, "1|a\n2|b\n3|c\n");
    assert_reads("a.json", "[[1,\"a\"],[2,\"b\"]]", "n BIGINT $[0], t TEXT $[1]", NULL, "1|a\n2|b\n");
}

static void test_bad_paths_and_options_are_refused_before_opening(BRAID_UNUSED void **state)
{
    static const char *const paths[] = {"", "env.t", "$.", "$..a", "$[a]", "$[-1]", "$[1", "$.\"a", "$.a[*]", "$a"};
    braid_error error;
    for (size_t i = 0; i < BRAID_COUNT(paths); i++) {
        const braid_declared_column column = {"t", BRAID_TYPE_TEXT, paths[i]};
        const braid_read_request request = {"absent.json", .columns = &column, .column_count = 1};
        assert_int_equal(braid_read_request_check(&request, &error), BRAID_ERR_INVALID);
        assert_contains(error.message, "invalid PATH");
    }
    assert_reads_part("a.csv", "t\n1\n", "t TEXT $.t", NULL, "is not JSON");
    assert_reads_part("a.json", "{}", NULL, "delimiter=;", "option delimiter is for CSV");
}

static void test_inference_takes_every_key_and_the_widest_type(BRAID_UNUSED void **state)
{
    assert_reads("a.jsonl",
                 "{\"n\":1,\"v\":\"2\",\"s\":\"1\",\"m\":true,\"z\":null}\n{\"n\":2,\"v\":\"3\",\"s\":\"2\",\"m\":true,"
                 "\"z\":null}\n"
                 "{\"n\":9007199254740993,\"v\":2.5,\"s\":\"3\",\"m\":1,\"z\":null}\n{\"at\":\"2024-01-01T00:00:00Z\","
                 "\"o\":[1],\"n\":3,\"N\":4}\n",
                 NULL, NULL,
                 "n BIGINT, v DOUBLE, s TEXT, m TEXT, z TEXT, at TIMESTAMP, o JSON, N_2 BIGINT\n1|2.0|1|true|~|~|~|~\n"
                 "2|3.0|2|true|~|~|~|~\n9007199254740993|2.5|3|1|~|~|~|~\n3|~|~|~|~|2024-01-01T00:00:00Z|[1]|4\n");
    assert_reads("a.json", "[1, 2.5]", NULL, NULL, "value DOUBLE\n1.0\n2.5\n");
    assert_reads("a.json", "[]", NULL, NULL, "value TEXT\n");
}

static void test_a_bad_line_spoils_no_other(BRAID_UNUSED void **state)
{
    assert_reads("a.jsonl",
                 "[INFO] "
                 "start\n{\"a\":1}\n{\"a\":\n{\"a\":2}\n{\"a\":3}x\n{\n{\"a\":4}\n7\n{\"a\":05}\n{\"a\":\"b\"}\n{\"a\":"
                 "5,\"c\":1.}\n"
                 "{\"a\":6,\"a\":7}\n{\"a\":-,\"a\":7}\n{\"a\":8",
                 "a BIGINT", NULL,
                 "!1: invalid JSON: a value is missing\n1\n"
                 "!3: invalid JSON: a value is missing\n2\n"
                 "!5: invalid JSON: there is more text after the value\n"
                 "!6: invalid JSON: a key in double quotes is missing\n4\n"
                 "!8: the JSON value is not an object\n"
                 "!9: invalid JSON: a comma or a closing bracket is missing\n"
                 "!10: \"b\" in column \"a\" is not a valid BIGINT\n"
                 "!11: invalid JSON: a number lacks digits\n7\n"
                 "!13: invalid JSON: a number lacks digits\n"
                 "!14: invalid JSON: a comma or a closing bracket is missing\n");
}

static void test_a_bad_element_spoils_no_other(BRAID_UNUSED void **state)
{
    static const char text[] = "[\n{\"a\":1},\n{\"a\":x},\n{\"a\":2,\n{\"a\":3}\n{\"a\":4},\n{\"a\":";
    for (size_t size = 16; size < sizeof text; size++)
        assert_string_equal(transcript_of(scratch_file("a.json", text, sizeof text - 1),
                                          (reading){"a BIGINT", .request.chunk_bytes = size, .shows_lines = true}),
                            "2: 1\n"
                            "!3: invalid JSON: a value is missing <{\"a\":x}>\n"
                            "!4: invalid JSON: a key in double quotes is missing <{\"a\":2,>\n5: 3\n"
                            "!6: a comma is missing in the JSON array <>\n6: 4\n"
                            "!7: invalid JSON: a value is missing <{\"a\":>\n");
    assert_reads("a.json", "[{\"a\":1},", "a BIGINT", NULL, "1\n!1: the file ends before its JSON array is closed\n");
    assert_reads("a.json", "[{\"a\":1},]", "a BIGINT", NULL, "1\n!1: the JSON array ends with a comma\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_layout_gives_the_same_rows),
        cmocka_unit_test(test_paths_reach_into_objects_and_arrays),
        cmocka_unit_test(test_bad_paths_and_options_are_refused_before_opening),
        cmocka_unit_test(test_inference_takes_every_key_and_the_widest_type),
        cmocka_unit_test(test_a_bad_line_spoils_no_other),
        cmocka_unit_test(test_a_bad_element_spoils_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
