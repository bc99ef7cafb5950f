#include "tests/support/support.h"

static braid_memory memory;

typedef struct {
    braid_type type;
    const char *text, *as_json;
} example;

static const example examples[] = {
    {BRAID_TYPE_BOOLEAN, " TRUE ", "true"},
    {BRAID_TYPE_BOOLEAN, "y", "true"},
    {BRAID_TYPE_BOOLEAN, "of", "false"},
    {BRAID_TYPE_BOOLEAN, "0", "false"},
    {BRAID_TYPE_BIGINT, "\t-42\n", "-42"},
    {BRAID_TYPE_DOUBLE, "18", "18.0"},
    {BRAID_TYPE_DOUBLE, "-0", "-0.0"},
    {BRAID_TYPE_DOUBLE, "1e20", "1e+20"},
    {BRAID_TYPE_DOUBLE, "0.10", "0.1"},
    {BRAID_TYPE_DOUBLE, "NaN", "null"},
    {BRAID_TYPE_DOUBLE, "-inf", "null"},
    {BRAID_TYPE_TIMESTAMP, " 2024-01-01 01:00:10.25+01 ", "\"2024-01-01T00:00:10.250Z\""},
    {BRAID_TYPE_INTERVAL, "-2s", "-2.0"},
    {BRAID_TYPE_INTERVAL, "23:59:59.999", "86399.999"},
    {BRAID_TYPE_INTERVAL, "-1us", "-0.000001"},
    {BRAID_TYPE_INTERVAL, "100", "100.0"},
    {BRAID_TYPE_TEXT, " é\"\n\1", "\" é\\\"\\n\\u0001\""},
    {BRAID_TYPE_BYTES, "\\xDEad be ef", "\"3q2+7w==\""},
    {BRAID_TYPE_BYTES, "fooba", "\"Zm9vYmE=\""},
    {BRAID_TYPE_BYTES, "\\x", "\"\""},
    {BRAID_TYPE_JSON, " {\"a\": [1, 2]}\n", "{\"a\":[1,2]}"},
    {BRAID_TYPE_GEOMETRY, "POINT (1.5 2)", "\"POINT(1.5 2)\""},
};

static braid_status respell(braid_memory *failing, void *user)
{
    const example *each = user;
    braid_arena arena = {.memory = failing};
    braid_buffer out = {.memory = failing};
    braid_value value;
    const braid_status status =
        braid_value_parse(each->type, each->text, strlen(each->text), NULL, &arena, &value, NULL);
    if (status == BRAID_OK)
        braid_value_print_json(&out, each->type, value);
    const char *spelt = braid_buffer_string(&out);
    const braid_status result = status == BRAID_OK ? braid_buffer_status(&out) : status;
    if (result == BRAID_OK)
        assert_string_equal(spelt, each->as_json);
    braid_buffer_fini(&out);
    braid_arena_fini(&arena);
    return result;
}

static void test_each_type_is_read_and_spelt(BRAID_UNUSED void **state)
{
    for (size_t i = 0; i < BRAID_COUNT(examples); i++)
        fail_each_allocation(respell, (void *)&examples[i]);
}

static braid_error refusal(braid_type type, const char *text)
{
    braid_arena arena = {.memory = &memory};
    braid_value value;
    braid_error error = {0};
    assert_int_equal(braid_value_parse(type, text, strlen(text), NULL, &arena, &value, &error), BRAID_ERR_DATA);
    assert_true(braid_utf8_valid(error.message, strlen(error.message)) && error.hint[0]);
    braid_arena_fini(&arena);
    return error;
}

static void test_a_refusal_quotes_the_text_and_names_the_type(BRAID_UNUSED void **state)
{
    const char *const cases[][3] = {
        {"BOOLEAN", "o", "cannot read \"o\" as BOOLEAN"},
        {"BOOLEAN", "", "\"\""},
        {"BOOLEAN", "truer", "truer"},
        {"BIGINT", "1.5", "\"1.5\" as BIGINT"},
        {"DOUBLE", "1\n2", "\"1\uFFFD2\""},
        {"TIMESTAMP", "soon", "soon"},
        {"INTERVAL", "1 month", "1 month"},
        {"TEXT", "caf\xE9", "caf\uFFFD"},
        {"BYTES", "\\xabc", "abc"},
        {"JSON", "{\"a\" 1}", "colon"},
        {"GEOMETRY", "POINT(1)", "POINT(1)"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const braid_error error = refusal(braid_type_named(cases[i][0]), cases[i][1]);
        assert_contains(error.message, cases[i][2]);
    }
    char long_text[2000] = {0};
    memset(long_text, 'x', sizeof long_text - 1);
    const braid_error error = refusal(BRAID_TYPE_BIGINT, long_text);
    assert_contains(error.message, "x...\" as BIGINT");
}

static void test_base64_follows_rfc_4648(BRAID_UNUSED void **state)
{
    const char *const encoded[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg", "Zm9v\nYmE=", "Zm9vYmFy"};
    const char *const refused[] = {"Z", "Zg=", "Zg===", "Zm9v=", "Zg==Zg==", "Zm9!"};
    char bytes[16];
    size_t length;
    for (size_t i = 0; i < BRAID_COUNT(encoded); i++) {
        assert_true(braid_base64_decode(encoded[i], strlen(encoded[i]), bytes, &length));
        assert_int_equal(length, i);
        assert_memory_equal(bytes, "foobar", length);
    }
    for (size_t i = 0; i < BRAID_COUNT(refused); i++)
        assert_false(braid_base64_decode(refused[i], strlen(refused[i]), bytes, &length));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_type_is_read_and_spelt),
        cmocka_unit_test(test_a_refusal_quotes_the_text_and_names_the_type),
        cmocka_unit_test(test_base64_follows_rfc_4648),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
