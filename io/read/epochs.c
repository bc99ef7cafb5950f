/// Times that are written as numbers: counts since 1970, and the days of a spreadsheet.
#include "letters.h"
#include "times.h"

enum { SPREADSHEET_DAYS_TO_1970 = 25569 };

static int64_t unit_by_size(double size)
{
    return size < 1e11 ? 1000000000 : size < 1e14 ? 1000000 : size < 1e17 ? 1000 : 1;
}

static bool read_epoch_with_exponent(braid_value text, int64_t unit_ns, int64_t *out_us)
{
    double units;
    if (!braid_real_parse(text.bytes, text.length, &units))
        return false;
    const double us = round(units * ((double)(unit_ns ? unit_ns : unit_by_size(fabs(units))) / 1000));
    *out_us = fabs(us) < 1e18 ? (int64_t)us : INT64_MAX;
    return braid_time_is_in_range(*out_us);
}

bool braid_epoch_convert(int64_t units, int64_t unit_ns, int64_t *out_us)
{
    const int64_t unit_us = (unit_ns ? unit_ns : unit_by_size((double)units)) / 1000;
    *out_us = units / 1000 + (units % 1000 >= 500);
    return !(unit_us && __builtin_mul_overflow(units, unit_us, out_us)) && braid_time_is_in_range(*out_us);
}

static bool read_epoch(braid_value text, int64_t unit_ns, int64_t *out_us)
{
    const char *end = text.bytes + text.length;
    const bool is_negative = text.length && text.bytes[0] == '-';
    const char *digits = text.bytes + is_negative, *point = braid_skip_digits(digits, end);
    const char *fraction = point + (point < end && (*point == '.' || *point == ','));
    if (braid_skip_digits(fraction, end) != end)
        return (*point == '.' || (*point | 0x20) == 'e') && read_epoch_with_exponent(text, unit_ns, out_us);
    int64_t units, us;
    if (!braid_integer_parse(digits, (size_t)(point - digits), &units) || !braid_epoch_convert(units, unit_ns, &us))
        return false;
    const int64_t unit_us = (unit_ns ? unit_ns : unit_by_size((double)units)) / 1000;
    if (unit_us)
        us += braid_scan_fraction(&(braid_scan){fraction, end}, unit_us);
    *out_us = is_negative ? -us : us;
    return braid_time_is_in_range(*out_us);
}

bool braid_time_read_number(braid_value text, int64_t unit_ns, braid_written_time *out)
{
    out->has_offset = unit_ns != BRAID_SPREADSHEET_DAY_NS;
    if (!read_epoch(text, unit_ns, &out->us))
        return false;
    if (out->has_offset)
        return true;
    // Spreadsheets keep milliseconds at most. The digits past them come from writing a day's fraction in decimals.
    out->us = (out->us + 500) / 1000 * 1000 - SPREADSHEET_DAYS_TO_1970 * (BRAID_SPREADSHEET_DAY_NS / 1000);
    return text.bytes[0] != '-';
}
