#include "reading.h"

#include <stdio.h>

/// The transcript of one TIMESTAMP column with these lines.
static const char *times_of(const char *lines, const char *options)
{
    char text[1024], all_options[256];
    const int length = snprintf(text, sizeof text, "ts\n%s\n", lines);
    (void)snprintf(all_options, sizeof all_options, "delimiter=|%s%s", options ? "&" : "", options ? options : "");
    return transcript_of(scratch_file("a.csv", text, (size_t)length),
                         (reading){"ts TIMESTAMP", all_options, .request.chunk_bytes = 16});
}

static void test_spellings_of_one_instant(BRAID_UNUSED void **state)
{
    static const char *const spellings[] = {"2024-12-31T23:45:00Z",
                                            "2025-01-01 05:15:00+05:30",
                                            "2024-12-31 23:44:59.9999996",
                                            "2025-01-01T05+05:15",
                                            "2024-12-31T2345",
                                            "20241231T234500.0Z",
                                            "20250101T0045+01",
                                            "31.12.2024 23:45",
                                            "31.12.24 23:45",
                                            "2024/12/31 23:45:00",
                                            "2024.12.31 23:45",
                                            "31/12/2024 23:45",
                                            "12/31/2024 11:45 PM",
                                            "12/31/24, 11:45\u202Fpm",
                                            "31-12-2024 23:45",
                                            "31 Dec 2024 23:45",
                                            "31-DEC-24 23:45",
                                            "2024-Dec-31 23:45",
                                            "December 31st, 2024 at 11:45 p.m.",
                                            "Tue, 31 Dec 2024 23:45:00 GMT",
                                            "Tue Dec 31 23:45:00 2024",
                                            "31/Dec/2024:16:45:00 -0700",
                                            "2024-12-31 11:45 PM",
                                            "1735688700",
                                            "1735688700.0",
                                            "1735688700000",
                                            "1735688700000000",
                                            "1735688699999999500",
                                            "1.7356887e9"};
    for (size_t i = 0; i < BRAID_COUNT(spellings); i++)
        if (strcmp(times_of(spellings[i], NULL), "2024-12-31T23:45:00Z\n") != 0)
            stop_test("%s gave %s", spellings[i], times_of(spellings[i], NULL));
    assert_string_equal(times_of("2024-01-01T10+01\n2024-01-01T10Z\n2024-01-01T11", NULL),
                        "2024-01-01T09:00:00Z\n2024-01-01T10:00:00Z\n2024-01-01T11:00:00Z\n");
    assert_string_equal(times_of("1 Jan 2024 12:05 AM\n1 Jan 2024 12 PM", NULL),
                        "2024-01-01T00:05:00Z\n2024-01-01T12:00:00Z\n");
}

static void test_what_is_no_time_is_malformed(BRAID_UNUSED void **state)
{
    static const char *const spellings[] = {"2023-02-29",
                                            "31.04.2024",
                                            "13/13/2024",
                                            "2024-01-01 25:00",
                                            "1 Jan 2024 13:00 PM",
                                            "1 Janus 2024",
                                            "24-12-31",
                                            "2024-01-01T1",
                                            "2024-01-01T25",
                                            "2024-01-01T103",
                                            "2024-01-01T10.5",
                                            "1.2.24",
                                            "17:24:00",
                                            "2024-01-01T00:00:00+25:00",
                                            "1 Jan 2024 10:00 CET",
                                            "99999999999999999999",
                                            "1e300",
                                            "NaN"};
    for (size_t i = 0; i < BRAID_COUNT(spellings); i++)
        assert_contains(times_of(spellings[i], NULL), "is not a valid TIMESTAMP");
}

static void test_epoch_units_go_by_size_unless_stated(BRAID_UNUSED void **state)
{
    assert_string_equal(times_of("99999999999\n100000000000\n-1.5\n0", NULL),
                        "5138-11-16T09:46:39Z\n1973-03-03T09:46:40Z\n1969-12-31T23:59:58.500Z\n1970-01-01T00:00:00Z\n");
    assert_string_equal(times_of("1500", "time_unit=ms"), "1970-01-01T00:00:01.500Z\n");
    assert_string_equal(times_of("1500", "time_unit=ns"), "1970-01-01T00:00:00.000002Z\n");
}

static void test_date_order_is_settled_or_stops_the_reading(BRAID_UNUSED void **state)
{
    assert_string_equal(times_of("03/04/2024\n13/04/2024", NULL), "2024-04-03T00:00:00Z\n2024-04-13T00:00:00Z\n");
    assert_string_equal(times_of("03/04/2024\n03/14/2024", NULL), "2024-03-04T00:00:00Z\n2024-03-14T00:00:00Z\n");
    assert_string_equal(times_of("03/04/2024", "date_order=mdy"), "2024-03-04T00:00:00Z\n");
    assert_string_equal(times_of("03.04.2024\n04/04/2024", NULL), "2024-04-03T00:00:00Z\n2024-04-04T00:00:00Z\n");
    assert_contains(times_of("04/04/2024\n03/04/2024", NULL),
                    "line 3: \"03/04/2024\" in column \"ts\" may have the day");
    assert_contains(times_of("13/04/2024\n04/13/2024", NULL), "Set date_order");
}

static void test_time_format_is_as_for_strptime(BRAID_UNUSED void **state)
{
    assert_string_equal(times_of("20240131", "time_format=%Y%m%d"), "2024-01-31T00:00:00Z\n");
    assert_string_equal(times_of("31 Jan 24 10h05:07.25 +0100", "time_format=%d %b %y %Hh%M:%S.%f %z"),
                        "2024-01-31T09:05:07.250Z\n");
    assert_string_equal(times_of("2024 032 1:00:00.5 PM", "time_format=%Y %j %I:%M:%S.%f %p"),
                        "2024-02-01T13:00:00.500Z\n");
    assert_contains(times_of("20240231\n", "time_format=%Y%m%d"), "does not match time_format '%Y%m%d'");
    assert_contains(times_of("20240131x", "time_format=%Y%m%d"), "does not match");
}

/// The hours and minutes in UTC of clock times on the night when Berlin's summer of 2024 ended.
static const char *autumn_night(const char *clocks)
{
    static char answer[256];
    char lines[900] = "", *to = lines;
    for (const char *clock = clocks; clock < clocks + strlen(clocks); clock += 6)
        to += snprintf(to, 32, "2024-10-27 %.5s\n", clock);
    to = answer;
    for (const char *at = times_of(lines, "timezone=Europe/Berlin"); (at = strchr(at, 'T')); at++)
        to += snprintf(to, 8, "%s%.5s", to == answer ? "" : " ", at + 1);
    return answer;
}

static void test_the_repeated_hour_takes_the_later_offset_after_a_step_back(BRAID_UNUSED void **state)
{
    assert_string_equal(autumn_night("01:30 02:00 02:30 02:00 02:30 03:00"), "23:30 00:00 00:30 01:00 01:30 02:00");
    assert_string_equal(autumn_night("01:00 02:00 02:00 03:00"), "23:00 00:00 01:00 02:00");
    assert_string_equal(autumn_night("01:30 01:30 02:00 02:00 02:30 02:00"), "23:30 23:30 00:00 00:00 00:30 01:00");
    assert_string_equal(autumn_night("01:00 01:00 02:00 02:00 02:00 02:00"), "23:00 23:00 00:00 00:00 01:00 01:00");
    assert_string_equal(autumn_night("02:30 02:10 03:00 01:30 02:30 02:10"), "00:30 01:10 02:00 23:30 00:30 01:10");
}

static void test_the_skipped_hour_is_malformed_and_offsets_outrank_the_zone(BRAID_UNUSED void **state)
{
    assert_string_equal(
        times_of("2024-03-31 02:30:00\n2024-03-31 02:30:00Z\n2024-03-31 03:00:00\n0", "timezone=Europe/Berlin"),
        "!2: \"2024-03-31 02:30:00\" in column \"ts\" does not exist in Europe/Berlin\n"
        "2024-03-31T02:30:00Z\n2024-03-31T01:00:00Z\n1970-01-01T00:00:00Z\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_spellings_of_one_instant),
        cmocka_unit_test(test_what_is_no_time_is_malformed),
        cmocka_unit_test(test_epoch_units_go_by_size_unless_stated),
        cmocka_unit_test(test_date_order_is_settled_or_stops_the_reading),
        cmocka_unit_test(test_time_format_is_as_for_strptime),
        cmocka_unit_test(test_the_repeated_hour_takes_the_later_offset_after_a_step_back),
        cmocka_unit_test(test_the_skipped_hour_is_malformed_and_offsets_outrank_the_zone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
