/// The rarer branches of the quick readers, kept out of the loops that those are inlined into.
#include "quick.h"

/// The quotient, correctly rounded. `divisor` is exact as a double.
static double divide(uint64_t number, uint64_t divisor)
{
    if (number < UINT64_C(1) << 53)
        return (double)(int64_t)number / (double)(int64_t)divisor;
    // The quotient is taken to at least 62 bits, the last of which says whether anything remained.
    const int number_shift = __builtin_clzll(number), divisor_shift = __builtin_clzll(divisor);
    const __uint128_t dividend = (__uint128_t)(number << number_shift) << 62;
    const uint64_t quotient = (uint64_t)(dividend / (divisor << divisor_shift));
    const bool is_inexact = (__uint128_t)quotient * (divisor << divisor_shift) != dividend;
    const uint64_t scale_bits = (uint64_t)(1023 - 62 - number_shift + divisor_shift) << 52;
    double scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    return (double)(int64_t)(quotient | is_inexact) * scale;
}

bool braid_quick_long_real(const char *digits, size_t length, char decimal, double *out)
{
    if ((ptrdiff_t)length <= 0) // An empty cell that a minus follows has been taken for a sign.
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
    // A long integer is left to the reader that knows whether it may be rounded.
    if (whole + decimals > (decimals ? 19 : 15))
        return decimals && decimal == '.' && braid_real_parse(digits, length, out);
    *out = divide(number, (uint64_t)braid_power_of_ten(decimals));
    return true;
}

int64_t braid_quick_date(const char *text)
{
    uint64_t year, month, day;
    if (text[4] != '-' || text[7] != '-' || (text[10] != 'T' && text[10] != ' ') ||
        !braid_quick_word(braid_word_at(text), 4, &year) || !braid_quick_word(braid_word_at(text + 5), 2, &month) ||
        !braid_quick_word(braid_word_at(text + 8), 2, &day))
        return INT64_MIN;
    // In the first and last years, an offset could lead out of the range of a TIMESTAMP.
    const braid_civil date = {.year = (int)year, .month = (int)month, .day = (int)day};
    int64_t midnight_us;
    return year > 1 && year < 9999 && braid_civil_to_us(date, &midnight_us) ? midnight_us : INT64_MIN;
}

int64_t braid_quick_offset(const char *text)
{
    uint64_t hours, minutes;
    if ((text[0] != '+' && text[0] != '-') || text[3] != ':' || !braid_quick_word(braid_word_at(text + 1), 2, &hours) ||
        !braid_quick_word(braid_word_at(text + 4), 2, &minutes) || hours > 14 || minutes > 59)
        return INT64_MIN;
    return (int64_t)(hours * 60 + minutes) * (text[0] == '-' ? -BRAID_MINUTE_US : BRAID_MINUTE_US);
}
