#include "zone_rule.h"

#include "timestamp.h"

static bool scan_number(braid_scan *text, int least, int greatest, int *out)
{
    const char *start = text->next;
    for (*out = 0; braid_is_digit(braid_scan_peek(text)) && *out <= greatest; text->next++)
        *out = *out * 10 + (*text->next - '0');
    return text->next > start && *out >= least && *out <= greatest;
}

static bool scan_time(braid_scan *text, int greatest_hours, int *out_s)
{
    const bool negative = braid_scan_minus(text);
    int hours, minutes = 0, seconds = 0;
    if (!scan_number(text, 0, greatest_hours, &hours) ||
        (braid_scan_char(text, ':') && !scan_number(text, 0, 59, &minutes)) ||
        (braid_scan_char(text, ':') && !scan_number(text, 0, 59, &seconds)))
        return false;
    *out_s = (negative ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
    return true;
}

// POSIX counts westwards.
static bool scan_offset(braid_scan *text, int *out_s)
{
    if (!scan_time(text, 24, out_s))
        return false;
    *out_s = -*out_s;
    return true;
}

static bool skip_abbreviation(braid_scan *text)
{
    const char *start = text->next;
    const bool bracketed = braid_scan_char(text, '<');
    while (text->next < text->end && (bracketed ? *text->next != '>' : braid_is_letter(*text->next)))
        text->next++;
    return bracketed ? braid_scan_char(text, '>') : text->next > start;
}

static bool scan_day(braid_scan *text, braid_zone_change *out)
{
    if (braid_scan_char(text, 'M')) {
        out->counting = BRAID_DAY_OF_MONTH_WEEK;
        return scan_number(text, 1, 12, &out->month) && braid_scan_char(text, '.') &&
               scan_number(text, 1, 5, &out->week) && braid_scan_char(text, '.') && scan_number(text, 0, 6, &out->day);
    }
    const bool common = braid_scan_char(text, 'J');
    out->counting = common ? BRAID_DAY_OF_COMMON_YEAR : BRAID_DAY_OF_YEAR;
    return scan_number(text, common, 365, &out->day);
}

static bool scan_change(braid_scan *text, braid_zone_change *out)
{
    out->time_s = 2 * 3600;
    return braid_scan_char(text, ',') && scan_day(text, out) &&
           (!braid_scan_char(text, '/') || scan_time(text, 167, &out->time_s));
}

bool braid_zone_rule_parse(braid_scan text, braid_zone_rule *out)
{
    *out = (braid_zone_rule){0};
    if (!skip_abbreviation(&text) || !scan_offset(&text, &out->standard_s))
        return false;
    out->summer_s = out->standard_s;
    if (text.next == text.end)
        return true;
    out->summer_s += 3600;
    return skip_abbreviation(&text) && (braid_scan_peek(&text) == ',' || scan_offset(&text, &out->summer_s)) &&
           scan_change(&text, &out->start) && scan_change(&text, &out->end) && text.next == text.end;
}

static int64_t day_of_change(const braid_zone_change *change, int year)
{
    if (change->counting == BRAID_DAY_OF_YEAR)
        return braid_days_from_date(year, 1, change->day + 1);
    if (change->counting == BRAID_DAY_OF_COMMON_YEAR)
        return change->day < 60 ? braid_days_from_date(year, 1, change->day)
                                : braid_days_from_date(year, 3, change->day - 59);
    const int64_t first = braid_days_from_date(year, change->month, 1);
    const int64_t weekday = (first % 7 + 11) % 7; // 1970 began on a Thursday, which is day 4.
    const int64_t later = (change->day - weekday + 7) % 7 + 7 * (change->week - 1);
    return first + (later < braid_days_in_month(year, change->month) ? later : later - 7);
}

int braid_zone_rule_offset(const braid_zone_rule *rule, int64_t utc_us)
{
    if (rule->summer_s == rule->standard_s)
        return rule->standard_s;
    const int year = braid_civil_from_us(braid_add_clamped(utc_us, rule->standard_s * BRAID_SECOND_US)).year;
    const int64_t now = braid_floor_divide(utc_us, BRAID_SECOND_US);
    const int64_t start = day_of_change(&rule->start, year) * 86400 + rule->start.time_s - rule->standard_s;
    const int64_t end = day_of_change(&rule->end, year) * 86400 + rule->end.time_s - rule->summer_s;
    const bool summer = start < end ? now >= start && now < end : now >= start || now < end;
    return summer ? rule->summer_s : rule->standard_s;
}
