#include "tests/support/support.h"

#include "base/zone_rule.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define BERLIN_FILE "/usr/share/zoneinfo/Europe/Berlin"

static braid_memory memory;
static braid_arena arena = {.memory = &memory};

static const braid_zone *load(const char *name)
{
    const braid_zone *zone;
    braid_error error;
    assert_ok(braid_zone_load(&arena, name, &zone, &error), error);
    return zone;
}

static void use_system_zones(void)
{
    unsetenv("TZDIR");
    if (access(BERLIN_FILE, R_OK) != 0)
        skip();
}

static void set_libc_zone(const char *name)
{
    setenv("TZ", name, 1);
    tzset();
}

static int64_t libc_offset_us(int64_t utc_us)
{
    const time_t seconds = braid_floor_divide(utc_us, BRAID_SECOND_US);
    struct tm tm;
    localtime_r(&seconds, &tm);
    return tm.tm_gmtoff * BRAID_SECOND_US;
}

static int64_t at(int year, int month, int day, int hour, int minute)
{
    return braid_days_from_date(year, month, day) * BRAID_DAY_US + hour * BRAID_HOUR_US + minute * BRAID_MINUTE_US;
}

static void check_instant(const braid_zone *zone, int64_t utc_us)
{
    const int64_t local_us = braid_zone_to_local(zone, utc_us);
    const braid_instants back = braid_zone_to_utc(zone, local_us);
    if (local_us != utc_us + libc_offset_us(utc_us) || !back.count ||
        (back.earlier_us != utc_us && back.later_us != utc_us))
        stop_test("%s at %lld", braid_zone_name(zone), (long long)utc_us);
}

static void test_zones_agree_with_localtime(BRAID_UNUSED void **state)
{
    const char *const names[] = {"Europe/Berlin",     "Europe/Dublin",       "America/New_York", "America/Nuuk",
                                 "America/Santiago",  "Australia/Lord_Howe", "Asia/Kathmandu",   "Asia/Jerusalem",
                                 "Africa/Casablanca", "Pacific/Apia",        "Etc/GMT+5"};
    uint64_t seed = 5;
    use_system_zones();
    for (size_t i = 0; i < BRAID_COUNT(names); i++) {
        const braid_zone *zone = load(names[i]);
        set_libc_zone(names[i]);
        for (int round = 0; round < 3000; round++)
            check_instant(zone, at(1850, 1, 1, 0, 0) + (int64_t)random_below(&seed, 400 * 365 * BRAID_DAY_US));
        for (int64_t hour = 0; hour < 366 * 24; hour++) {
            check_instant(zone, at(2011, 1, 2, 0, 0) + hour * BRAID_HOUR_US);
            check_instant(zone, at(2100, 1, 1, 0, 0) + hour * BRAID_HOUR_US);
        }
    }
}

static void test_rules_that_count_days_agree_with_localtime(BRAID_UNUSED void **state)
{
    const char *const rules[] = {"AAA3BBB,J60/1:30,J300", "<+03>-3<+05>-5,280/-2,59/26"};
    for (size_t i = 0; i < BRAID_COUNT(rules); i++) {
        braid_zone_rule rule;
        assert_true(braid_zone_rule_parse((braid_scan){rules[i], strchr(rules[i], '\0')}, &rule));
        set_libc_zone(rules[i]);
        for (int64_t us = at(2023, 1, 1, 0, 0); us < at(2025, 1, 1, 0, 0); us += BRAID_HOUR_US)
            assert_int_equal(braid_zone_rule_offset(&rule, us) * BRAID_SECOND_US, libc_offset_us(us));
    }
}

static void test_skipped_and_repeated_times_are_told(BRAID_UNUSED void **state)
{
    use_system_zones();
    const braid_zone *berlin = load("europe/BERLIN");
    assert_string_equal(braid_zone_name(berlin), "Europe/Berlin");
    const braid_instants skipped = braid_zone_to_utc(berlin, at(2024, 3, 31, 2, 30));
    assert_int_equal(skipped.count, 0);
    assert_int_equal(skipped.earlier_us, at(2024, 3, 31, 0, 30));
    assert_int_equal(skipped.later_us, at(2024, 3, 31, 1, 30));
    const braid_instants twice = braid_zone_to_utc(berlin, at(2024, 10, 27, 2, 0));
    assert_int_equal(twice.count, 2);
    assert_int_equal(twice.earlier_us, at(2024, 10, 27, 0, 0));
    assert_int_equal(twice.later_us, at(2024, 10, 27, 1, 0));
    assert_int_equal(braid_zone_to_utc(berlin, at(2024, 10, 27, 3, 0)).count, 1);
    assert_int_equal(braid_zone_to_local(berlin, INT64_MAX), INT64_MAX);

    braid_value cast;
    assert_int_equal(braid_value_parse(BRAID_TYPE_TIMESTAMP, "2024-10-27 02:00", 16, berlin, &arena, &cast, NULL),
                     BRAID_OK);
    assert_int_equal(cast.integer, twice.later_us);
}

static void test_unknown_names_are_refused_with_the_nearest(BRAID_UNUSED void **state)
{
    const char *const cases[][2] = {{"Europe/Berlim", "Try the time zone \"Europe/Berlin\""},
                                    {"Tokyo", "Asia/Tokyo"},
                                    {"Mars/Olympus_Mons", "IANA"},
                                    {"Europe", "IANA"},
                                    {"", "IANA"},
                                    {BERLIN_FILE, "IANA"},
                                    {"Asia/../Europe/Berlin", "IANA"}};
    use_system_zones();
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        const braid_zone *zone;
        braid_error error;
        assert_int_equal(braid_zone_load(&arena, cases[i][0], &zone, &error), BRAID_ERR_NOT_FOUND);
        assert_contains(error.hint, cases[i][1]);
    }
}

static braid_status load_bytes(const char *bytes, size_t length, const braid_zone **zone)
{
    setenv("TZDIR", scratch_path(""), 1);
    unlink(scratch_path("Trial"));
    scratch_file("Trial", bytes, length);
    return braid_zone_load(&arena, "Trial", zone, NULL);
}

static void test_first_version_files_are_read(BRAID_UNUSED void **state)
{
    size_t length;
    const braid_zone *zone;
    use_system_zones();
    char *bytes = read_whole_file(&arena, BERLIN_FILE, &length);
    bytes[4] = 0;
    assert_int_equal(load_bytes(bytes, length, &zone), BRAID_OK);
    set_libc_zone(scratch_path("Trial"));
    check_instant(zone, at(2000, 7, 1, 0, 0));
    check_instant(zone, at(1960, 1, 1, 0, 0));
}

static void test_damaged_files_are_refused(BRAID_UNUSED void **state)
{
    size_t length;
    const braid_zone *zone;
    use_system_zones();
    char *bytes = read_whole_file(&arena, BERLIN_FILE, &length);
    for (size_t at = 0; at < length; at += at < 50 || at + 50 > length ? 1 : 7) {
        assert_int_equal(load_bytes(bytes, at, &zone), BRAID_ERR_DATA);
        bytes[at] ^= 0x55;
        if (load_bytes(bytes, length, &zone) == BRAID_OK)
            assert_in_range(braid_zone_to_local(zone, 2 * BRAID_DAY_US), 0, 4 * BRAID_DAY_US);
        bytes[at] ^= 0x55;
    }
}

static void test_utc_needs_no_files(BRAID_UNUSED void **state)
{
    setenv("TZDIR", scratch_path("absent"), 1);
    assert_null(load("utc"));
    assert_string_equal(braid_zone_name(NULL), "UTC");
    assert_int_equal(braid_zone_to_utc(NULL, 7).later_us, 7);
}

static braid_status load_berlin(braid_memory *failing, BRAID_UNUSED void *user)
{
    braid_arena own = {.memory = failing};
    const braid_zone *zone;
    const braid_status status = braid_zone_load(&own, "Europe/Berlin", &zone, NULL);
    braid_arena_fini(&own);
    return status;
}

static void test_loading_survives_a_lack_of_memory(BRAID_UNUSED void **state)
{
    use_system_zones();
    fail_each_allocation(load_berlin, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_zones_agree_with_localtime),
        cmocka_unit_test(test_rules_that_count_days_agree_with_localtime),
        cmocka_unit_test(test_skipped_and_repeated_times_are_told),
        cmocka_unit_test(test_unknown_names_are_refused_with_the_nearest),
        cmocka_unit_test(test_first_version_files_are_read),
        cmocka_unit_test(test_damaged_files_are_refused),
        cmocka_unit_test(test_utc_needs_no_files),
        cmocka_unit_test(test_loading_survives_a_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
