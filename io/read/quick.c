/// The rarer branches of the quick readers, kept out of the loops that those are inlined into.
#include "quick.h"

bool braid_quick_long_real(const char *digits, size_t length, char decimal, double *out)
{
    if (!length)
        return false;
    size_t whole = braid_find_byte(braid_word_at(digits), decimal);
    if (whole == 8)
        whole = (size_t)(braid_skip_digits(digits, digits + length) - digits);
    if (!whole || whole + 1 == length || (digits[0] == '0' && whole > 1) ||
        (whole < length && (!decimal || digits[whole] != decimal)))
        return false;
    const size_t decimals = whole < length ? length - whole - 1 : 0;
    uint64_t number = 0;
    if (!braid_quick_digits(digits, whole, &number) ||
        (decimals && !braid_quick_digits(digits + whole + 1, decimals, &number)))
        return false;
    if (whole + decimals > 15)
        return decimals && decimal == '.' && braid_real_parse(digits, length, out);
    *out = (double)(int64_t)number / (double)braid_power_of_ten(decimals);
    return true;
}

bool braid_quick_new_date(braid_date_memo *memo, const char *text)
{
    uint64_t year, month, day;
    if (text[4] != '-' || text[7] != '-' || (text[10] != 'T' && text[10] != ' ') ||
        !braid_quick_word(braid_word_at(text), 4, &year) || !braid_quick_word(braid_word_at(text + 5), 2, &month) ||
        !braid_quick_word(braid_word_at(text + 8), 2, &day))
        return false;
    // In the first and last years, an offset could lead out of the range of a TIMESTAMP.
    const braid_civil date = {.year = (int)year, .month = (int)month, .day = (int)day};
    int64_t midnight_us;
    if (year < 2 || year > 9998 || !braid_civil_to_us(date, &midnight_us))
        return false;
    *memo = (braid_date_memo){braid_word_at(text), braid_word_at(text + 3), midnight_us};
    return true;
}

bool braid_quick_offset(const char *text, int64_t *time_us)
{
    uint64_t hours, minutes;
    if ((text[0] != '+' && text[0] != '-') || !braid_quick_word(braid_word_at(text + 1), 2, &hours) ||
        !braid_quick_word(braid_word_at(text + 4), 2, &minutes) || hours > 14 || minutes > 59)
        return false;
    const int64_t offset_us = (int64_t)(hours * 60 + minutes) * BRAID_MINUTE_US;
    *time_us += text[0] == '-' ? offset_us : -offset_us;
    return true;
}
