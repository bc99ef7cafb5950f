#include "tests/support/support.h"

#include <dirent.h>

static braid_memory memory;

static braid_json json(const char *text)
{
    return (braid_json){text, strlen(text)};
}

static void assert_json(braid_json value, const char *expected)
{
    assert_int_equal(value.length, strlen(expected));
    assert_memory_equal(value.bytes, expected, value.length);
}

static void check_suite_file(braid_arena *arena, const char *name)
{
    size_t length;
    const char *path = shared_path(must(braid_arena_print(arena, "data/formats/json-test-suite/%s", name)));
    const char *whole = read_whole_file(arena, path, &length), *fault = NULL;
    const char *text = must(braid_arena_copy(arena, whole, length)); // Without a terminator to run into.
    if (braid_json_valid(text, length, &fault) != (name[0] == 'y') || (name[0] == 'n' && !fault))
        stop_test("%s is misjudged", name);
    if (name[0] == 'y') {
        braid_buffer compact = {.memory = &memory};
        braid_json_compact(&compact, (braid_json){text, length});
        assert_true(braid_json_valid(compact.bytes, compact.length, NULL));
        braid_buffer_fini(&compact);
    }
}

static void test_the_json_test_suite_is_judged_rightly(BRAID_UNUSED void **state)
{
    DIR *folder = must(opendir(shared_path("data/formats/json-test-suite")));
    braid_arena arena = {.memory = &memory};
    size_t checked = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == 'y' || entry->d_name[0] == 'n') {
            check_suite_file(&arena, entry->d_name);
            checked++;
        }
    }
    closedir(folder);
    braid_arena_fini(&arena);
    assert_true(checked > 200);
}

static void test_nesting_stops_at_the_limit(BRAID_UNUSED void **state)
{
    char text[2 * (BRAID_MAX_NESTING + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    const char *fault = "";
    assert_true(braid_json_valid(text + 1, sizeof text - 2, NULL));
    assert_false(braid_json_valid(text, sizeof text, &fault));
    assert_contains(fault, "200");
}

static void test_members_and_elements_are_found(BRAID_UNUSED void **state)
{
    const braid_json object = json(" { \"a\" : 1, \"b\":[ 10 , {\"a\":\"]\"}, null ], \"\\u0061\": 2 , \"\":{} } ");
    braid_json array, found;
    assert_true(braid_json_member(object, "a", 1, &found));
    assert_json(found, "2");
    assert_true(braid_json_member(object, "", 0, &found));
    assert_false(braid_json_member(found, "a", 1, &found));
    assert_false(braid_json_member(object, "ab", 2, &found));
    assert_true(braid_json_member(object, "b", 1, &array));
    assert_true(braid_json_element(array, 1, &found));
    assert_json(found, "{\"a\":\"]\"}");
    assert_true(braid_json_element(array, -3, &found));
    assert_json(found, "10");
    assert_false(braid_json_element(array, 3, &found));
    assert_false(braid_json_element(array, -4, &found));
    assert_false(braid_json_element(array, INT64_MIN, &found));
    assert_false(braid_json_element(object, 0, &found));
    assert_false(braid_json_element(json("7"), 0, &found));
    assert_false(braid_json_member(array, "a", 1, &found));
}

static void test_escapes_are_decoded(BRAID_UNUSED void **state)
{
    char text[64];
    const size_t length = braid_json_unquote(json("\"a\\/\\n\\u00e9\\ud83d\\ude00\\ud83d!\\\\\""), text);
    assert_json((braid_json){text, length}, "a/\né😀\uFFFD!\\");
}

static void test_every_byte_is_quoted_at_every_position(BRAID_UNUSED void **state)
{
    braid_buffer out = {.memory = &memory};
    for (size_t at = 0; at < 19; at++) {
        for (int byte = 0; byte < 256; byte++) {
            char text[19], back[32];
            memset(text, 'x', sizeof text);
            text[at] = (char)byte;
            out.length = 0;
            braid_json_quote(&out, text, sizeof text);
            assert_true(braid_json_valid(out.bytes, out.length, NULL));
            const size_t length = braid_json_unquote((braid_json){out.bytes, out.length}, back);
            assert_int_equal(length, byte < 128 ? 19 : 21);
            assert_memory_equal(back + at, byte < 128 ? text + at : "\uFFFD", length - 18);
        }
    }
    braid_buffer_fini(&out);
}

static void test_compacting_leaves_strings_alone(BRAID_UNUSED void **state)
{
    braid_buffer out = {.memory = &memory};
    braid_json_compact(&out, json(" {\n\"a b\" : [ 1.50 , \"\\\" \" ]\t} "));
    assert_string_equal(braid_buffer_string(&out), "{\"a b\":[1.50,\"\\\" \"]}");
    braid_buffer_fini(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_json_test_suite_is_judged_rightly),
        cmocka_unit_test(test_nesting_stops_at_the_limit),
        cmocka_unit_test(test_members_and_elements_are_found),
        cmocka_unit_test(test_escapes_are_decoded),
        cmocka_unit_test(test_every_byte_is_quoted_at_every_position),
        cmocka_unit_test(test_compacting_leaves_strings_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
