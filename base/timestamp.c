#include "timestamp.h"

#include "number.h"

#include <time.h>

// The calendar repeats every 400 years. Its years start in March here, so that a leap day comes last.
enum { ERA_DAYS = 146097, DAYS_BEFORE_1970 = 719468 };

int64_t braid_days_from_date(int year, int month, int day)
{
    const int64_t march_year = (int64_t)year - (month <= 2), era = braid_floor_divide(march_year, 400);
    const uint32_t years = (uint32_t)(march_year - era * 400), months = (uint32_t)(month > 2 ? month - 3 : month + 9);
    const uint32_t days = years * 365 + years / 4 - years / 100 + (153 * months + 2) / 5;
    return era * ERA_DAYS + days + day - 1 - DAYS_BEFORE_1970;
}

int braid_days_in_month(int year, int month)
{
    if (month == 2)
        return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    return 30 + (month + month / 8) % 2;
}

BRAID_INLINE braid_civil split_time(int64_t us)
{
    const int64_t seconds = braid_floor_divide(us, BRAID_SECOND_US), days = braid_floor_divide(seconds, 86400);
    const int64_t era = braid_floor_divide(days + DAYS_BEFORE_1970, ERA_DAYS);
    const uint32_t era_day = (uint32_t)(days + DAYS_BEFORE_1970 - era * ERA_DAYS);
    const uint32_t years = (era_day - era_day / 1460 + era_day / 36524 - era_day / 146096) / 365;
    const uint32_t year_day = era_day - (years * 365 + years / 4 - years / 100), months = (5 * year_day + 2) / 153;
    const uint32_t day_second = (uint32_t)(seconds - days * 86400);
    return (braid_civil){
        .year = (int)(era * 400 + years + (months >= 10)),
        .month = (int)(months < 10 ? months + 3 : months - 9),
        .day = (int)(year_day - (153 * months + 2) / 5 + 1),
        .hour = (int)(day_second / 3600),
        .minute = (int)(day_second / 60 % 60),
        .second = (int)(day_second % 60),
        .microsecond = (int)((uint64_t)us - (uint64_t)seconds * BRAID_SECOND_US),
    };
}

braid_civil braid_civil_from_us(int64_t us)
{
    return split_time(us);
}

static inline bool within(int field, int least, int greatest)
{
    return field >= least && field <= greatest;
}

// As in PostgreSQL, 24:00:00 ends a day, and a leap second runs into the next minute.
BRAID_INLINE bool join_time(const braid_civil *civil, int64_t *out_us)
{
    if (!within(civil->year, 1, 9999) || !within(civil->month, 1, 12) ||
        !within(civil->day, 1, braid_days_in_month(civil->year, civil->month)) || !within(civil->minute, 0, 59) ||
        !within(civil->second, 0, 60) || !within(civil->microsecond, 0, BRAID_SECOND_US))
        return false;
    if (!within(civil->hour, 0, civil->minute || civil->second || civil->microsecond ? 23 : 24))
        return false;
    const int day_second = civil->hour * 3600 + civil->minute * 60 + civil->second;
    *out_us = braid_days_from_date(civil->year, civil->month, civil->day) * BRAID_DAY_US +
              day_second * BRAID_SECOND_US + civil->microsecond;
    return *out_us <= BRAID_LAST_TIME_US;
}

bool braid_civil_to_us(braid_civil civil, int64_t *out_us)
{
    return join_time(&civil, out_us);
}

int64_t braid_scan_fraction(braid_scan *scan, int64_t unit_us)
{
    const char *start = scan->next;
    while (braid_is_digit(braid_scan_peek(scan)))
        scan->next++;
    uint64_t halves = 0; // Long multiplication from the last digit, keeping only the carry.
    for (const char *digit = scan->next; digit > start; digit--)
        halves = (halves + (uint64_t)(digit[-1] - '0') * 2 * (uint64_t)unit_us) / 10;
    return (int64_t)((halves + 1) / 2);
}

// Negative unless both are digits, by enough that a year made of two such pairs is negative too.
static inline int pair_at(const char *text)
{
    return braid_is_digit(text[0]) && braid_is_digit(text[1]) ? (text[0] - '0') * 10 + (text[1] - '0') : -10000;
}

// Nearly every time starts as 2024-01-01T00:00:10 does.
static inline bool scan_usual_layout(braid_scan *scan, braid_civil *civil)
{
    const char *text = scan->next;
    if (scan->end - text < 19 || text[4] != '-' || text[7] != '-' || (text[10] != 'T' && text[10] != ' ') ||
        text[13] != ':' || text[16] != ':')
        return false;
    *civil = (braid_civil){pair_at(text) * 100 + pair_at(text + 2),
                           pair_at(text + 5),
                           pair_at(text + 8),
                           pair_at(text + 11),
                           pair_at(text + 14),
                           pair_at(text + 17),
                           0};
    if ((civil->hour | civil->second) < 0)
        return false;
    scan->next += 19;
    return true;
}

// Negative if fewer digits than `least` follow.
static int scan_field(braid_scan *scan, int least, int most)
{
    int field = 0, count = 0;
    for (; count < most && braid_is_digit(braid_scan_peek(scan)); count++)
        field = field * 10 + (*scan->next++ - '0');
    return count < least ? -1 : field;
}

// A later field of a time or an offset: after a colon, or two digits that follow at once. False if there is none.
static bool scan_sixtieths(braid_scan *scan, int *field)
{
    const bool colon = braid_scan_char(scan, ':');
    if (!colon && !braid_is_digit(braid_scan_peek(scan)))
        return false;
    *field = scan_field(scan, colon ? 1 : 2, 2);
    return true;
}

typedef enum { NOT_A_TIME, WITHOUT_SECONDS, WITH_SECONDS } layout;

// Short fields, a date alone, a time without seconds, and 20240101T000010.
static layout scan_other_layout(braid_scan *scan, braid_civil *civil)
{
    *civil = (braid_civil){.year = scan_field(scan, 4, 4)};
    const bool dashed = braid_scan_char(scan, '-');
    civil->month = scan_field(scan, dashed ? 1 : 2, 2);
    if (dashed && !braid_scan_char(scan, '-'))
        return NOT_A_TIME;
    civil->day = scan_field(scan, dashed ? 1 : 2, 2);
    if (!braid_scan_char(scan, 'T') && !braid_scan_char(scan, 't')) {
        if (!dashed || braid_is_digit(braid_scan_peek(scan))) // Digits alone are a number.
            return NOT_A_TIME;
        if (scan->next < scan->end && *scan->next == '-') // 2024-01-01-05 is more likely an hour than an offset.
            return NOT_A_TIME;
        braid_scan_spaces(scan);
        if (!braid_is_digit(braid_scan_peek(scan)))
            return WITHOUT_SECONDS;
    }
    civil->hour = scan_field(scan, 1, 2);
    if (!scan_sixtieths(scan, &civil->minute))
        return NOT_A_TIME;
    return scan_sixtieths(scan, &civil->second) ? WITH_SECONDS : WITHOUT_SECONDS;
}

// All that remains, as Z, UTC, +02, +0200 or +02:00.
static bool parse_offset(braid_scan scan, int64_t *out_us)
{
    braid_scan_spaces(&scan);
    const char sign = braid_scan_peek(&scan);
    if (sign != '+' && sign != '-')
        return (braid_scan_word(&scan, "Z") || braid_scan_word(&scan, "UTC") || braid_scan_word(&scan, "GMT")) &&
               scan.next == scan.end;
    scan.next++;
    int hours = scan_field(&scan, 1, 2), minutes = 0, seconds = 0;
    if (scan_sixtieths(&scan, &minutes))
        scan_sixtieths(&scan, &seconds);
    *out_us = (sign == '-' ? -BRAID_SECOND_US : BRAID_SECOND_US) * (hours * 3600 + minutes * 60 + seconds);
    return scan.next == scan.end && within(hours, 0, 15) && within(minutes, 0, 59) && within(seconds, 0, 59);
}

bool braid_timestamp_parse(const char *text, size_t length, int64_t *out_us, bool *has_offset)
{
    braid_scan scan = {text, text + length};
    braid_civil civil;
    const layout found = scan_usual_layout(&scan, &civil) ? WITH_SECONDS : scan_other_layout(&scan, &civil);
    if (found == WITH_SECONDS && (braid_scan_char(&scan, '.') || braid_scan_char(&scan, ','))) {
        if (!braid_is_digit(braid_scan_peek(&scan)))
            return false;
        civil.microsecond = (int)braid_scan_fraction(&scan, BRAID_SECOND_US);
    }
    int64_t local_us, offset_us = 0;
    *has_offset = scan.next < scan.end;
    const bool plainly_utc = scan.end - scan.next == 1 && *scan.next == 'Z';
    if (found == NOT_A_TIME || (*has_offset && !plainly_utc && !parse_offset(scan, &offset_us)) ||
        !join_time(&civil, &local_us))
        return false;
    *out_us = local_us - offset_us;
    return braid_time_is_in_range(*out_us);
}

static inline char *print_field(char separator, int field, size_t digits, char *out)
{
    *out = separator;
    return braid_digits_print((uint32_t)field, digits, out + 1);
}

size_t braid_timestamp_print(int64_t us, char out[BRAID_TIME_CHARS])
{
    const braid_civil civil = split_time(us);
    char *end = BRAID_LIKELY(within(civil.year, 0, 9999)) ? braid_digits_print((uint32_t)civil.year, 4, out)
                                                          : out + braid_integer_print(civil.year, out);
    end = print_field('-', civil.month, 2, end);
    end = print_field('-', civil.day, 2, end);
    end = print_field('T', civil.hour, 2, end);
    end = print_field(':', civil.minute, 2, end);
    end = print_field(':', civil.second, 2, end);
    if (civil.microsecond % 1000)
        end = print_field('.', civil.microsecond, 6, end);
    else if (civil.microsecond)
        end = print_field('.', civil.microsecond / 1000, 3, end);
    *end++ = 'Z';
    return (size_t)(end - out);
}

int64_t braid_wall_clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * BRAID_SECOND_US + now.tv_nsec / 1000;
}

int64_t braid_steady_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}
