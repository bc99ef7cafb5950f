#include "tests/support/support.h"

#include <locale.h>
#include <wchar.h>
#include <wctype.h>

static locale_t unicode_locale(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!locale)
        skip();
    return locale;
}

static void test_every_character_is_encoded_as_libc_does_and_read_back(BRAID_UNUSED void **state)
{
    locale_t locale = unicode_locale(), before = uselocale(locale);
    for (uint32_t character = 0; character <= 0x10FFFF; character = character == 0xD7FF ? 0xE000 : character + 1) {
        char ours[4], theirs[16];
        const size_t length = braid_utf8_put(character, ours);
        const char *cursor = ours;
        if (wcrtomb(theirs, (wchar_t)character, NULL) != length || memcmp(ours, theirs, length) != 0 ||
            braid_utf8_next(&cursor, ours + length) != character || braid_utf8_count(ours, length) != 1)
            stop_test("U+%04X", character);
    }
    uselocale(before);
    freelocale(locale);
}

static void test_damaged_text_is_found_at_any_position(BRAID_UNUSED void **state)
{
    const char *const damaged[] = {"\x80",
                                   "\xC0\xAF",
                                   "\xC3",
                                   "\xE0\x9F\xBF",
                                   "\xED\xA0\x80",
                                   "\xE2\x82",
                                   "\xF0\x8F\xBF\xBF",
                                   "\xF4\x90\x80\x80",
                                   "\xF5\x80\x80\x80",
                                   "\xFF"};
    for (size_t i = 0; i < BRAID_COUNT(damaged); i++) {
        const char *cursor = damaged[i];
        assert_int_equal(braid_utf8_next(&cursor, cursor + strlen(cursor)), 0xFFFD);
        assert_ptr_equal(cursor, damaged[i] + 1);
        for (size_t at = 0; at < 20; at++) {
            char text[24];
            memset(text, 'a', sizeof text);
            assert_true(braid_utf8_valid(text, sizeof text));
            memcpy(text + at, damaged[i], strlen(damaged[i]));
            assert_false(braid_utf8_valid(text, sizeof text));
        }
    }
}

static void test_case_mapping_agrees_with_libc(BRAID_UNUSED void **state)
{
    locale_t locale = unicode_locale();
    for (uint32_t c = 0; c <= 0xFFFF; c++) {
        const bool covered =
            c < 0x180 || (c >= 0x386 && c <= 0x3CE) || (c >= 0x400 && c <= 0x586) || (c >= 0x1E9E && c <= 0x1EFF);
        const uint32_t lower = braid_character_lower(c), upper = braid_character_upper(c);
        if (((covered || lower != c) && lower != towlower_l(c, locale)) ||
            ((covered || upper != c) && upper != towupper_l(c, locale)))
            stop_test("U+%04X", c);
    }
    freelocale(locale);
}

static void test_names_match_and_hash_in_any_case(BRAID_UNUSED void **state)
{
    const char *const pairs[][2] = {{"Temp [°C]", "TEMP [°c]"}, {"ΟΔΟΣ", "οδος"}, {"Дата", "дАТА"}, {"", ""}};
    for (size_t i = 0; i < BRAID_COUNT(pairs); i++) {
        assert_true(braid_name_equal(pairs[i][0], pairs[i][1]));
        assert_int_equal(braid_name_hash(pairs[i][0]), braid_name_hash(pairs[i][1]));
    }
    assert_false(braid_name_equal("temp", "temps"));
    assert_false(braid_name_equal("[", "{"));
    assert_true(braid_name_matches("temp", "TEMPS", 4));
    assert_int_not_equal(braid_name_hash("ab"), braid_name_hash("ba"));
}

static const char *nearest_to(const char *wanted)
{
    const char *const names[] = {"ts", "sensor", "temps", "temp", "temperature"};
    braid_nearest nearest = {.wanted = wanted};
    for (size_t i = 0; i < BRAID_COUNT(names); i++)
        braid_nearest_offer(&nearest, names[i]);
    return nearest.best ? nearest.best : "none";
}

static void test_nearest_name_is_the_likeliest_slip(BRAID_UNUSED void **state)
{
    assert_string_equal(nearest_to("tmep"), "temp");
    assert_string_equal(nearest_to("st"), "ts");
    assert_string_equal(nearest_to("SENSR"), "sensor");
    assert_string_equal(nearest_to("temprature"), "temperature");
    assert_string_equal(nearest_to("humidity"), "none");
    assert_string_equal(nearest_to("x"), "none");

    static char huge[1 << 20];
    memset(huge, 't', sizeof huge - 1);
    assert_string_equal(nearest_to(huge), "none");
    braid_nearest nearest = {.wanted = huge};
    braid_nearest_offer(&nearest, huge + 1);
    assert_ptr_equal(nearest.best, huge + 1);
}

static void test_text_is_cut_between_characters(BRAID_UNUSED void **state)
{
    const size_t kept[] = {0, 1, 1, 1, 4, 4, 6, 6};
    for (size_t most = 0; most < BRAID_COUNT(kept); most++)
        assert_int_equal(braid_utf8_cut("a€é", 6, most), kept[most]);
    assert_int_equal(braid_utf8_cut("\x80\x80", 2, 1), 0);
}

static void test_only_whole_escapes_of_a_url_are_decoded(BRAID_UNUSED void **state)
{
    const char url[] = "%41%2f%zz%%34%41";
    char decoded[sizeof url] = "", *to = decoded;
    for (braid_scan scan = {url, url + strlen(url) - 1}; scan.next < scan.end;)
        *to++ = braid_scan_url_byte(&scan);
    assert_string_equal(decoded, "A/%zz%4%4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_character_is_encoded_as_libc_does_and_read_back),
        cmocka_unit_test(test_damaged_text_is_found_at_any_position),
        cmocka_unit_test(test_case_mapping_agrees_with_libc),
        cmocka_unit_test(test_names_match_and_hash_in_any_case),
        cmocka_unit_test(test_nearest_name_is_the_likeliest_slip),
        cmocka_unit_test(test_text_is_cut_between_characters),
        cmocka_unit_test(test_only_whole_escapes_of_a_url_are_decoded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
