// The four numeric types. Integers and decimals are exact, with 64 bits of digits.
#include "values.h"

#include <stdio.h>

static int64_t power_of_ten(unsigned exponent)
{
    int64_t power = 1;
    while (exponent--)
        power *= 10;
    return power;
}

static __int128_t magnitude(__int128_t digits)
{
    return digits < 0 ? -digits : digits;
}

value braid_number_exact(value_type type, __int128_t digits, unsigned scale)
{
    __int128_t dropped = 0;
    for (; scale > MOST_SCALE || (scale && magnitude(digits) >= INT64_MAX); scale--, digits /= 10)
        dropped = digits % 10;
    digits += dropped / 5;
    if (digits > INT64_MAX || digits < INT64_MIN)
        return no_value();
    int64_t kept = (int64_t)digits;
    for (; scale && kept % 10 == 0; scale--)
        kept /= 10;
    const double real = scale ? (double)kept / (double)power_of_ten(scale) : (double)kept;
    return (value){.type = type, .scale = (uint8_t)scale, .digits = kept, .real = real};
}

// ---- Text -----------------------------------------------------------------------------------------------------------

static value read_real(value_type type, const char *text, size_t length)
{
    braid_scan scan = {text, text + length};
    const double sign = braid_scan_minus(&scan) ? -1 : 1;
    if (length == 3 && memcmp(text, "NaN", 3) == 0)
        return real_value(type, NAN);
    if (scan.end - scan.next == 3 && memcmp(scan.next, "INF", 3) == 0)
        return real_value(type, sign * INFINITY);
    double real;
    const bool is_numeral = braid_is_digit(braid_scan_peek(&scan)) || braid_scan_peek(&scan) == '.';
    return is_numeral && braid_real_parse(text, length, &real) ? real_value(type, real) : no_value();
}

value braid_number_read(value_type type, const char *text, size_t length)
{
    if (type >= VALUE_FLOAT)
        return read_real(type, text, length);
    braid_scan scan = {text, text + length};
    const bool is_negative = braid_scan_minus(&scan);
    const __int128_t full = (__int128_t)INT64_MAX * INT64_MAX / 10;
    __int128_t digits = 0;
    unsigned scale = 0;
    bool has_digit = false, has_point = false;
    for (; scan.next < scan.end; scan.next++) {
        const bool is_point = *scan.next == '.' && type == VALUE_DECIMAL && !has_point;
        if (!is_point && !braid_is_digit(*scan.next))
            return no_value();
        has_point |= is_point;
        has_digit |= !is_point;
        if (!is_point && digits < full && scale <= MOST_SCALE) {
            digits = digits * 10 + (*scan.next - '0');
            scale += has_point;
        }
    }
    const value exact = braid_number_exact(type, is_negative ? -digits : digits, scale);
    return has_digit && exact.type ? exact : read_real(VALUE_DOUBLE, text, length);
}

static size_t spell_exact(const value *number, bool needs_point, char *out)
{
    const int64_t unit = power_of_ten(number->scale), whole = number->digits / unit;
    char *end = out;
    if (number->digits < 0 && !whole)
        *end++ = '-';
    end += braid_integer_print(whole, end);
    if (number->scale || needs_point) {
        *end++ = '.';
        end = braid_digits_print((uint64_t)magnitude(number->digits % unit), BRAID_MAX(number->scale, 1U), end);
    }
    return (size_t)(end - out);
}

// A finite real is `digits` * 10^`exponent`, with the fewest digits that read back the same.
typedef struct {
    int64_t digits, exponent;
} scientific;

static scientific digits_of_double(double real)
{
    char text[BRAID_NUMBER_CHARS];
    const char *end = text + braid_real_print(fabs(real), text), *at = text;
    scientific made = {0};
    for (bool has_point = false; at < end && *at != 'e'; at++) {
        made.exponent -= has_point;
        has_point |= *at == '.';
        made.digits = *at == '.' ? made.digits : made.digits * 10 + (*at - '0');
    }
    int64_t written = 0;
    if (at < end && braid_integer_parse(at + 1, (size_t)(end - at - 1), &written))
        made.exponent += written;
    for (; made.digits && made.digits % 10 == 0; made.digits /= 10)
        made.exponent++;
    return made;
}

static bool reads_as_float(scientific tried, double real)
{
    char text[2 * BRAID_NUMBER_CHARS];
    const int length = snprintf(text, sizeof text, "%llde%lld", (long long)tried.digits, (long long)tried.exponent);
    double read;
    return braid_real_parse(text, (size_t)length, &read) && (double)(float)read == fabs(real);
}

static scientific digits_of(const value *number)
{
    const scientific full = digits_of_double(number->real);
    for (unsigned dropped = MOST_SCALE; number->type == VALUE_FLOAT && dropped; dropped--) {
        const int64_t unit = power_of_ten(dropped);
        const scientific shorter = {(full.digits + unit / 2) / unit, full.exponent + dropped};
        if (shorter.digits && reads_as_float(shorter, number->real))
            return shorter;
    }
    return full;
}

size_t braid_number_spell(const value *number, char out[VALUE_CHARS])
{
    if (is_exact(number))
        return spell_exact(number, number->type == VALUE_DECIMAL, out);
    if (!isfinite(number->real))
        return (size_t)(stpcpy(out, isnan(number->real) ? "NaN" : &"-INF"[number->real > 0]) - out);
    const scientific parts = digits_of(number);
    char digits[BRAID_NUMBER_CHARS + 1] = "";
    const size_t count = braid_integer_print(parts.digits, digits);
    return (size_t)snprintf(out, VALUE_CHARS, "%s%c.%sE%d", signbit(number->real) ? "-" : "", digits[0],
                            count > 1 ? digits + 1 : "0", (int)parts.exponent + (int)count - 1);
}

size_t braid_number_spell_plainly(const value *number, char out[VALUE_CHARS])
{
    const double size = fabs(number->real);
    if (!is_exact(number) && size != 0 && !(size >= 1e-6 && size < 1e6))
        return braid_number_spell(number, out);
    const value decimal = braid_number_convert(VALUE_DECIMAL, number);
    return spell_exact(&decimal, false, out);
}

// ---- Arithmetic -----------------------------------------------------------------------------------------------------

static value decimal_of_real(const value *number)
{
    if (!(fabs(number->real) < 1e19))
        return no_value();
    const scientific parts = digits_of(number);
    const __int128_t digits = number->real < 0 ? -parts.digits : parts.digits;
    if (parts.exponent > 0)
        return braid_number_exact(VALUE_DECIMAL, digits * power_of_ten((unsigned)parts.exponent), 0);
    return braid_number_exact(VALUE_DECIMAL, digits, (unsigned)-parts.exponent);
}

value braid_number_convert(value_type type, const value *number)
{
    if (type >= VALUE_FLOAT)
        return real_value(type, number->real);
    value exact = is_exact(number) ? *number : decimal_of_real(number);
    if (exact.type && type == VALUE_INTEGER)
        exact = braid_number_round(&exact, ROUND_TO_ZERO);
    return exact.type ? braid_number_exact(type, exact.digits, exact.scale) : exact;
}

static __int128_t at_scale(const value *number, unsigned scale)
{
    return (__int128_t)number->digits * power_of_ten(scale - number->scale);
}

// Long division, to one more digit than will be kept.
static value divide_exactly(const value *a, const value *b)
{
    const unsigned common = BRAID_MAX(a->scale, b->scale);
    const __int128_t dividend = at_scale(a, common), divisor = at_scale(b, common);
    if (!divisor)
        return no_value();
    __int128_t digits = dividend / divisor, rest = dividend % divisor;
    unsigned scale = 0;
    for (; rest && scale <= MOST_SCALE && magnitude(digits) <= INT64_MAX; scale++) {
        digits = digits * 10 + rest * 10 / divisor;
        rest = rest * 10 % divisor;
    }
    return braid_number_exact(VALUE_DECIMAL, digits, scale);
}

static value combine_exactly(char sign, value_type type, const value *a, const value *b)
{
    if (sign == '/')
        return divide_exactly(a, b);
    if (sign == '*')
        return braid_number_exact(type, (__int128_t)a->digits * b->digits, (unsigned)a->scale + b->scale);
    const unsigned scale = BRAID_MAX(a->scale, b->scale);
    const __int128_t left = at_scale(a, scale), right = at_scale(b, scale);
    return braid_number_exact(type, sign == '+' ? left + right : left - right, scale);
}

value braid_number_combine(char sign, const value *a, const value *b)
{
    if (!is_number(a) || !is_number(b))
        return no_value();
    const value_type type = BRAID_MAX(a->type, b->type);
    if (type < VALUE_FLOAT)
        return combine_exactly(sign, type, a, b);
    return real_value(type, combine_reals(sign, real_value(type, a->real).real, real_value(type, b->real).real));
}

static double round_real(double real, rounding way)
{
    if (way == ROUND_NEAREST) // Halves go up.
        return copysign(floor(real) + (real - floor(real) >= 0.5), real);
    return way == ROUND_DOWN || (way == ROUND_TO_ZERO && real > 0) ? floor(real) : ceil(real);
}

value braid_number_round(const value *number, rounding way)
{
    if (!is_exact(number))
        return real_value(number->type, round_real(number->real, way));
    const int64_t unit = power_of_ten(number->scale), below = braid_floor_divide(number->digits, unit);
    const __int128_t rest = number->digits - (__int128_t)below * unit;
    const bool goes_up =
        way == ROUND_NEAREST ? 2 * rest >= unit : way == ROUND_UP || (way == ROUND_TO_ZERO && below < 0);
    return braid_number_exact(number->type, below + (rest && goes_up), 0);
}

comparison braid_number_compare(const value *a, const value *b)
{
    const value_type type = BRAID_MAX(a->type, b->type);
    if (type >= VALUE_FLOAT) {
        const double left = real_value(type, a->real).real, right = real_value(type, b->real).real;
        return isunordered(left, right) ? UNORDERED : (comparison)((left > right) - (left < right));
    }
    const unsigned scale = BRAID_MAX(a->scale, b->scale);
    const __int128_t left = at_scale(a, scale), right = at_scale(b, scale);
    return (comparison)((left > right) - (left < right));
}
