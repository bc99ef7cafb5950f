#include "tests/support/support.h"

#include <time.h>

static const char *respelt(const char *text)
{
    static char printed[BRAID_TIME_CHARS];
    int64_t us;
    bool has_offset;
    if (!braid_timestamp_parse(text, strlen(text), &us, &has_offset))
        return "refused";
    printed[braid_timestamp_print(us, printed)] = '\0';
    return printed;
}

static void test_calendar_agrees_with_gmtime(BRAID_UNUSED void **state)
{
    uint64_t seed = 4;
    for (int i = 0; i < 50000; i++) {
        const int64_t us = BRAID_FIRST_TIME_US + (int64_t)random_below(&seed, BRAID_LAST_TIME_US - BRAID_FIRST_TIME_US);
        const time_t seconds = braid_floor_divide(us, BRAID_SECOND_US);
        struct tm tm;
        gmtime_r(&seconds, &tm);
        const braid_civil ours = braid_civil_from_us(us);
        const braid_civil theirs = {tm.tm_year + 1900,
                                    tm.tm_mon + 1,
                                    tm.tm_mday,
                                    tm.tm_hour,
                                    tm.tm_min,
                                    tm.tm_sec,
                                    (int)(us - seconds * BRAID_SECOND_US)};
        assert_memory_equal(&ours, &theirs, sizeof ours);

        char text[BRAID_TIME_CHARS];
        int64_t joined, read;
        bool has_offset;
        assert_true(braid_civil_to_us(ours, &joined));
        assert_true(braid_timestamp_parse(text, braid_timestamp_print(us, text), &read, &has_offset));
        assert_true(joined == us && read == us && has_offset);
    }
}

static void test_iso_forms_are_read(BRAID_UNUSED void **state)
{
    const char *const cases[][2] = {
        {"2024-02-29", "2024-02-29T00:00:00Z"},
        {"2024-1-5 3:04", "2024-01-05T03:04:00Z"},
        {"20240105T030405Z", "2024-01-05T03:04:05Z"},
        {"2024-01-01t00:00:10,5z", "2024-01-01T00:00:10.500Z"},
        {"2024-01-01 00:00:10.0000014999", "2024-01-01T00:00:10.000001Z"},
        {"2024-12-31T23:59:59.9999995", "2025-01-01T00:00:00Z"},
        {"2024-12-31T24:00:00", "2025-01-01T00:00:00Z"},
        {"2016-12-31T23:59:60Z", "2017-01-01T00:00:00Z"},
        {"2024-01-01T00:00:00+05:30", "2023-12-31T18:30:00Z"},
        {"2024-01-01 00:00:00 -0330", "2024-01-01T03:30:00Z"},
        {"2024-01-01 00:00+02", "2023-12-31T22:00:00Z"},
        {"2024-01-01 00:00:00 UTC", "2024-01-01T00:00:00Z"},
        {"0001-01-01", "0001-01-01T00:00:00Z"},
        {"9999-12-31 23:59:59.999999", "9999-12-31T23:59:59.999999Z"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++)
        assert_string_equal(respelt(cases[i][0]), cases[i][1]);
}

static void test_impossible_times_are_refused(BRAID_UNUSED void **state)
{
    const char *const texts[] = {"",
                                 "2024",
                                 "20240101",
                                 "2024-01",
                                 "2023-02-29",
                                 "1900-02-29",
                                 "2024-04-31",
                                 "2024-13-01",
                                 "0000-01-01",
                                 "2024-01-011",
                                 "2024-01-01T",
                                 "2024-01-01 12",
                                 "2024-01-01 12:",
                                 "2024-01-01 24:00:01",
                                 "2024-01-01 12:60:00",
                                 "2024-01-01 12:30.5",
                                 "2024-01-01 12:00:00.",
                                 "2024-01-01 12:00:00+16",
                                 "2024-01-01 12:00:00+",
                                 "2024-01-01 12:00:00Zx",
                                 "2024-01-01 12:00:00 PM",
                                 "20x4-01-01 12:00:00",
                                 "0001-01-01 00:00:00+01",
                                 "9999-12-31 24:00:00"};
    for (size_t i = 0; i < BRAID_COUNT(texts); i++)
        assert_string_equal(respelt(texts[i]), "refused");
}

static void test_times_beyond_the_calendar_still_print(BRAID_UNUSED void **state)
{
    char text[BRAID_TIME_CHARS];
    text[braid_timestamp_print(INT64_MAX, text)] = '\0';
    assert_string_equal(text, "294247-01-10T04:00:54.775807Z");
    text[braid_timestamp_print(INT64_MIN, text)] = '\0';
    assert_string_equal(text, "-290308-12-21T19:59:05.224192Z");
}

static void test_intervals_are_read_and_spelt(BRAID_UNUSED void **state)
{
    const char *const cases[][2] = {
        {"5s", "5 seconds"},
        {"1 day 2 hours", "26 hours"},
        {"17:24:00", "1044 minutes"},
        {"1.5", "1500 milliseconds"},
        {"PT5S", "5 seconds"},
        {"P1W1DT1.5H", "11610 minutes"},
        {"1h30m", "90 minutes"},
        {" 24 HOURS ", "1 day"},
        {"-00:01:30", "-90 seconds"},
        {"1 -01:00", "23 hours"},
        {"1:30.5", "90500 milliseconds"},
        {"@ 1 min ago", "-1 minute"},
        {".25 days", "6 hours"},
        {"0", "0 seconds"},
        {"0.0000005", "1 microsecond"},
        {"100:00", "100 hours"},
        {"-9223372036854775807 us", "-9223372036854775807 microseconds"},
    };
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        char text[BRAID_TIME_CHARS];
        int64_t us, back;
        assert_true(braid_interval_parse(cases[i][0], strlen(cases[i][0]), &us));
        text[braid_interval_print(us, text)] = '\0';
        assert_string_equal(text, cases[i][1]);
        assert_true(braid_interval_parse(text, strlen(text), &back));
        assert_int_equal(back, us);
    }
}

static void test_intervals_of_no_fixed_length_are_refused(BRAID_UNUSED void **state)
{
    const char *const texts[] = {"",
                                 "1 month",
                                 "1 year",
                                 "P1M",
                                 "P",
                                 "PT",
                                 "ago",
                                 "s",
                                 "1 2",
                                 "1s 2s",
                                 "1:60",
                                 "1.5:00",
                                 "5 parsecs",
                                 "999999999999 days",
                                 "99999999999999999999",
                                 "1s ago 2m",
                                 "."};
    int64_t us;
    for (size_t i = 0; i < BRAID_COUNT(texts); i++)
        if (braid_interval_parse(texts[i], strlen(texts[i]), &us))
            stop_test("\"%s\" is accepted", texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_calendar_agrees_with_gmtime),
        cmocka_unit_test(test_iso_forms_are_read),
        cmocka_unit_test(test_impossible_times_are_refused),
        cmocka_unit_test(test_times_beyond_the_calendar_still_print),
        cmocka_unit_test(test_intervals_are_read_and_spelt),
        cmocka_unit_test(test_intervals_of_no_fixed_length_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
