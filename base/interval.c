#include "timestamp.h"

#include "number.h"

typedef enum { WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND, MICROSECOND, NO_UNIT } unit;

// The first name of a unit is the one that it prints with.
static const struct {
    int64_t us;
    const char *names[8];
} units[] = {
    [WEEK] = {7 * BRAID_DAY_US, {"week", "weeks", "w"}},
    [DAY] = {BRAID_DAY_US, {"day", "days", "d"}},
    [HOUR] = {BRAID_HOUR_US, {"hour", "hours", "h", "hr", "hrs"}},
    [MINUTE] = {BRAID_MINUTE_US, {"minute", "minutes", "m", "min", "mins"}},
    [SECOND] = {BRAID_SECOND_US, {"second", "seconds", "s", "sec", "secs"}},
    [MILLISECOND] = {1000, {"millisecond", "milliseconds", "ms", "msec", "msecs", "msecond", "mseconds"}},
    [MICROSECOND] = {1, {"microsecond", "microseconds", "us", "usec", "usecs", "usecond", "useconds"}},
};

// A number whose unit is yet to be read.
typedef struct {
    int64_t whole;
    braid_scan fraction; // Starts at the digits after the point; empty without one.
    bool negative;
} amount;

typedef struct {
    __int128_t us;
    unsigned units_seen; // A bit for each, since none may come twice.
} total;

static bool has_fraction(const amount *number)
{
    return number->fraction.next < number->fraction.end;
}

static bool scan_amount(braid_scan *scan, amount *out)
{
    const char *start = scan->next;
    for (out->whole = 0; braid_is_digit(braid_scan_peek(scan)); scan->next++)
        if (__builtin_mul_overflow(out->whole, 10, &out->whole) ||
            __builtin_add_overflow(out->whole, *scan->next - '0', &out->whole))
            return false;
    const bool has_whole = scan->next > start;
    braid_scan_char(scan, '.');
    out->fraction.next = scan->next;
    while (braid_is_digit(braid_scan_peek(scan)))
        scan->next++;
    out->fraction.end = scan->next;
    return has_whole || has_fraction(out);
}

static bool scan_signed_amount(braid_scan *scan, amount *out)
{
    out->negative = braid_scan_minus(scan);
    braid_scan_spaces(scan);
    return scan_amount(scan, out);
}

static unit scan_unit(braid_scan *scan)
{
    for (unit each = WEEK; each < NO_UNIT; each++)
        for (const char *const *name = units[each].names; *name; name++)
            if (braid_scan_word(scan, *name))
                return each;
    return NO_UNIT;
}

static bool add(total *sum, amount number, unit of)
{
    if (of == NO_UNIT || sum->units_seen & 1U << of)
        return false;
    sum->units_seen |= 1U << of;
    const __int128_t us = (__int128_t)number.whole * units[of].us + braid_scan_fraction(&number.fraction, units[of].us);
    sum->us += number.negative ? -us : us;
    return true;
}

// What follows the first colon of 17:24, 17:24:00.5 or, in minutes and seconds, 24:00.5.
static bool add_clock(total *sum, amount first, braid_scan *scan)
{
    amount second = first, third = first;
    if (has_fraction(&first) || !scan_amount(scan, &second) || second.whole > 59)
        return false;
    if (has_fraction(&second))
        return add(sum, first, MINUTE) && add(sum, second, SECOND);
    if (braid_scan_char(scan, ':') && !(scan_amount(scan, &third) && third.whole <= 60 && add(sum, third, SECOND)))
        return false;
    return add(sum, first, HOUR) && add(sum, second, MINUTE);
}

// A number without a unit is seconds at the end, and days before a time of day.
static unit implied_unit(braid_scan rest)
{
    amount next;
    if (rest.next == rest.end)
        return SECOND;
    return scan_signed_amount(&rest, &next) && braid_scan_char(&rest, ':') ? DAY : NO_UNIT;
}

static bool add_part(total *sum, braid_scan *scan)
{
    amount number;
    if (!scan_signed_amount(scan, &number))
        return false;
    if (braid_scan_char(scan, ':'))
        return add_clock(sum, number, scan);
    braid_scan_spaces(scan);
    return add(sum, number, braid_is_letter(braid_scan_peek(scan)) ? scan_unit(scan) : implied_unit(*scan));
}

static bool add_words(total *sum, braid_scan *scan)
{
    braid_scan_char(scan, '@');
    braid_scan_spaces(scan);
    while (scan->next < scan->end) {
        if (braid_is_letter(*scan->next)) {
            sum->us = -sum->us;
            return braid_scan_word(scan, "ago");
        }
        if (!add_part(sum, scan))
            return false;
        braid_scan_char(scan, ',');
        braid_scan_spaces(scan);
    }
    return true;
}

static unit scan_designator(braid_scan *scan, bool in_time)
{
    for (unit each = in_time ? HOUR : WEEK; each <= (in_time ? SECOND : DAY); each++)
        if (braid_scan_char(scan, "WDHMS"[each]))
            return each;
    return NO_UNIT;
}

// What follows the P of ISO 8601's P1DT2H30M.
static bool add_designated(total *sum, braid_scan *scan)
{
    for (bool in_time = false; scan->next < scan->end && !braid_is_space(*scan->next);) {
        amount number;
        in_time = in_time || braid_scan_char(scan, 'T');
        if (!scan_signed_amount(scan, &number) || !add(sum, number, scan_designator(scan, in_time)))
            return false;
    }
    return true;
}

bool braid_interval_parse(const char *text, size_t length, int64_t *out_us)
{
    braid_scan scan = {text, text + length};
    total sum = {0};
    braid_scan_spaces(&scan);
    const bool read = braid_scan_char(&scan, 'P') ? add_designated(&sum, &scan) : add_words(&sum, &scan);
    braid_scan_spaces(&scan);
    if (!read || scan.next != scan.end || !sum.units_seen || sum.us < INT64_MIN || sum.us > INT64_MAX)
        return false;
    *out_us = (int64_t)sum.us;
    return true;
}

size_t braid_interval_print(int64_t us, char out[BRAID_TIME_CHARS])
{
    unit largest = us ? DAY : SECOND;
    while (us % units[largest].us)
        largest++;
    const int64_t count = us / units[largest].us;
    char *end = out + braid_integer_print(count, out);
    *end++ = ' ';
    return (size_t)(stpcpy(end, units[largest].names[count != 1 && count != -1]) - out);
}
