/// Dates and times of day, in the known spellings or by a format.
#include "times.h"

#include "letters.h"

#include <locale.h>
#include <stdlib.h>
#include <time.h>

enum { COMPACT_DATE_DIGITS = 8 };

typedef struct {
    const char *at, *end;
    braid_civil civil;
    int64_t fraction_us, offset_us;
    bool has_offset;
} spelling;

static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                     "july",    "august",   "september", "october", "november", "december"};
static const char *const weekdays[] = {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

/// Take one of the characters and return it, or 0.
static char take_any(spelling *s, const char *characters)
{
    if (s->at == s->end || !*s->at || !strchr(characters, *s->at))
        return 0;
    return *s->at++;
}

static bool take_word(spelling *s, const char *word)
{
    const char *at = s->at;
    for (; *word; word++, at++)
        if (at == s->end || (braid_is_letter(*at) ? *at | 0x20 : *at) != *word)
            return false;
    s->at = at;
    return true;
}

static void skip_spaces(spelling *s)
{
    while (take_any(s, " ") || take_word(s, "\u202F") || take_word(s, "\u00A0"))
        continue;
}

/// Take a number of at most `most` digits, and return how many it has.
static int take_number(spelling *s, int most, int *out)
{
    int digits = 0;
    for (*out = 0; digits < most && s->at < s->end && braid_is_digit(*s->at); digits++)
        *out = *out * 10 + (*s->at++ - '0');
    return digits;
}

/// Take three or more first letters of one of the names. Returns its number from 1, or 0.
static int take_name(spelling *s, const char *const *names, size_t count)
{
    size_t length = 0;
    while (s->at + length < s->end && braid_is_letter(s->at[length]))
        length++;
    for (size_t i = 0; length >= 3 && i < count; i++) {
        size_t same = 0;
        while (same < length && (s->at[same] | 0x20) == names[i][same])
            same++;
        if (same == length) {
            s->at += length;
            take_any(s, ".");
            return (int)i + 1;
        }
    }
    return 0;
}

static bool take_month(spelling *s)
{
    s->civil.month = take_name(s, months, BRAID_COUNT(months));
    return s->civil.month;
}

static bool take_year(spelling *s)
{
    const int digits = take_number(s, 4, &s->civil.year);
    if (digits == 2)
        s->civil.year += s->civil.year < 70 ? 2000 : 1900;
    return digits == 2 || digits == 4;
}

static void skip_ordinal(spelling *s)
{
    (void)(take_word(s, "st") || take_word(s, "nd") || take_word(s, "rd") || take_word(s, "th"));
}

static void skip_gap(spelling *s)
{
    take_any(s, ",-/.");
    skip_spaces(s);
}

static void take_fraction(spelling *s)
{
    const char *digits = s->at;
    s->at = braid_skip_digits(digits, s->end);
    s->fraction_us = braid_scan_fraction(&(braid_scan){digits, s->at}, BRAID_SECOND_US);
}

static bool take_half_of_day(spelling *s)
{
    skip_spaces(s);
    const bool is_before_noon = take_word(s, "am") || take_word(s, "a.m.");
    if (!is_before_noon && !take_word(s, "pm") && !take_word(s, "p.m."))
        return false;
    const int hour = s->civil.hour;
    s->civil.hour = hour > 12 ? -1 : hour % 12 + (is_before_noon ? 0 : 12);
    return true;
}

static bool take_clock(spelling *s)
{
    if (!take_number(s, 2, &s->civil.hour))
        return false;
    if (!take_any(s, ":"))
        return take_half_of_day(s);
    if (take_number(s, 2, &s->civil.minute) != 2)
        return false;
    if (take_any(s, ":")) {
        if (take_number(s, 2, &s->civil.second) != 2)
            return false;
        if (take_any(s, ".,"))
            take_fraction(s);
    }
    take_half_of_day(s);
    return true;
}

/// ISO 8601 lets a clock do without colons, and stop after the hour or the minute.
static bool take_compact_clock(spelling *s)
{
    const ptrdiff_t digits = braid_skip_digits(s->at, s->end) - s->at;
    take_number(s, 2, &s->civil.hour);
    take_number(s, 2, &s->civil.minute);
    if (take_number(s, 2, &s->civil.second) && take_any(s, ".,"))
        take_fraction(s);
    return digits == 2 || digits == 4 || digits == 6;
}

static bool take_compact_date(spelling *s)
{
    return take_number(s, 4, &s->civil.year) == 4 && take_number(s, 2, &s->civil.month) == 2 &&
           take_number(s, 2, &s->civil.day) == 2;
}

static bool take_offset(spelling *s)
{
    skip_spaces(s);
    s->has_offset = take_word(s, "z") || take_word(s, "utc") || take_word(s, "gmt");
    const char sign = take_any(s, "+-");
    if (!sign)
        return true;
    int hours, minutes = 0;
    if (!take_number(s, 2, &hours) || ((take_any(s, ":") || s->at < s->end) && take_number(s, 2, &minutes) != 2))
        return false;
    s->has_offset = true;
    s->offset_us = (sign == '-' ? -1 : 1) * (hours * BRAID_HOUR_US + minutes * BRAID_MINUTE_US);
    return hours <= 15 && minutes <= 59;
}

/// What follows the month's name in "December 31, 2024", or in "Dec 31 23:45:10 2024".
static bool take_day_and_year(spelling *s)
{
    skip_gap(s);
    if (!take_number(s, 2, &s->civil.day))
        return false;
    skip_ordinal(s);
    const char *gap = s->at;
    skip_gap(s);
    const char *after_digits = braid_skip_digits(s->at, s->end);
    if (s->at == gap || (after_digits < s->end && *after_digits == ':' && !take_clock(s)))
        return false;
    return take_year(s);
}

static bool take_date(spelling *s, braid_date_order order, braid_date_order dotted_order)
{
    if (take_month(s))
        return take_day_and_year(s);
    const char *after_digits = braid_skip_digits(s->at, s->end);
    if (after_digits - s->at == COMPACT_DATE_DIGITS && after_digits < s->end && *after_digits == 'T')
        return take_compact_date(s);
    int first, second;
    const int first_digits = take_number(s, 4, &first);
    skip_ordinal(s);
    const char separator[] = {take_any(s, "/.-"), 0};
    if (first_digits == 4) {
        s->civil.year = first;
        return separator[0] && (take_month(s) || take_number(s, 2, &s->civil.month)) && take_any(s, separator) &&
               take_number(s, 2, &s->civil.day);
    }
    if (first_digits != 1 && first_digits != 2)
        return false;
    skip_spaces(s);
    s->civil.day = first;
    if (take_month(s)) {
        skip_gap(s);
        return take_year(s);
    }
    const int second_digits = take_number(s, 2, &second);
    if (!second_digits || !take_any(s, separator))
        return false;
    const bool is_day_first = (separator[0] == '.' ? dotted_order : order) != BRAID_MONTH_FIRST;
    s->civil.day = is_day_first ? first : second;
    s->civil.month = is_day_first ? second : first;
    // With a short year, 24-12-31 is as likely to start with it, and 1.2.24 to be a version.
    const bool may_be_short = separator[0] == '/' || (separator[0] == '.' && first_digits + second_digits == 4);
    const char *year = s->at;
    return take_year(s) && (may_be_short || s->at - year == 4);
}

static bool take_spelling(spelling *s, braid_date_order order, braid_date_order dotted_order)
{
    if (take_name(s, weekdays, BRAID_COUNT(weekdays)))
        skip_gap(s);
    if (!take_date(s, order, dotted_order))
        return false;
    if (s->at == s->end)
        return true;
    const char separator = take_any(s, " T,:_");
    if (!separator)
        return false;
    spelling compact = *s;
    if (separator == 'T' && take_compact_clock(&compact) && take_offset(&compact) && compact.at == compact.end) {
        *s = compact;
        return true;
    }
    skip_spaces(s);
    if (take_word(s, "at"))
        skip_spaces(s);
    return take_clock(s) && take_offset(s) && s->at == s->end;
}

/// strptime() has no fractions, so the format is applied in two parts around any %f.
static bool take_formatted(spelling *s, const char *format)
{
    char text[256], part[128];
    const size_t length = (size_t)(s->end - s->at);
    const char *fraction = strstr(format, "%f");
    const size_t part_length = fraction ? (size_t)(fraction - format) : strlen(format);
    if (length >= sizeof text || part_length >= sizeof part)
        return false;
    *(char *)mempcpy(text, s->at, length) = '\0';
    *(char *)mempcpy(part, format, part_length) = '\0';

    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return false;
    struct tm fields = {.tm_year = 70, .tm_mday = 1};
    const char *rest = strptime_l(text, part, &fields, plain);
    if (rest && fraction) {
        s->at += rest - text;
        take_fraction(s);
        rest = text + length - (s->end - s->at);
        const bool is_after_noon = fields.tm_hour < 12 && strstr(fraction, "%p") && strcasestr(rest, "pm");
        rest = strptime_l(rest, fraction + 2, &fields, plain);
        fields.tm_hour += is_after_noon ? 12 : 0;
    }
    freelocale(plain);
    s->civil = (braid_civil){
        fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday, fields.tm_hour, fields.tm_min, fields.tm_sec, 0};
    s->has_offset = strstr(format, "%z") || strstr(format, "%s");
    s->offset_us = s->has_offset ? fields.tm_gmtoff * BRAID_SECOND_US : 0;
    return rest == text + length;
}

bool braid_time_read(braid_value text, const braid_read_options *options, braid_date_order order,
                     braid_written_time *out)
{
    // Bare digits are never a date here: they are an epoch number.
    const bool may_be_iso = !options->time_format && text.length > 8;
    if (may_be_iso && braid_timestamp_parse(text.bytes, text.length, &out->us, &out->has_offset))
        return true;
    spelling s = {.at = text.bytes, .end = text.bytes + text.length};
    const bool is_read =
        options->time_format ? take_formatted(&s, options->time_format) : take_spelling(&s, order, options->date_order);
    if (!is_read || !braid_civil_to_us(s.civil, &out->us))
        return false;
    out->us += s.fraction_us - s.offset_us;
    out->has_offset = s.has_offset;
    return braid_time_is_in_range(out->us);
}

const char *braid_time_compact_format(braid_value text)
{
    static const char *const formats[] = {
        [8] = "%Y%m%d", [10] = "%Y%m%d%H", [12] = "%Y%m%d%H%M", [14] = "%Y%m%d%H%M%S", [17] = "%Y%m%d%H%M%S%f"};
    spelling s = {.at = text.bytes, .end = text.bytes + text.length};
    if (text.length >= BRAID_COUNT(formats) || braid_skip_digits(s.at, s.end) != s.end || !take_compact_date(&s))
        return NULL;
    (void)take_compact_clock(&s);
    int64_t us;
    return s.civil.year >= 1900 && s.civil.year < 2100 && braid_civil_to_us(s.civil, &us) ? formats[text.length] : NULL;
}
