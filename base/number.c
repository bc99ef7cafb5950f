#include "number.h"

#include "text.h"

#include <math.h>
#include <stdlib.h>

#define DECADE(tens) tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
const char braid_digit_pairs[] = DECADE("0") DECADE("1") DECADE("2") DECADE("3") DECADE("4") DECADE("5") DECADE("6")
    DECADE("7") DECADE("8") DECADE("9");

enum {
    WORD_DIGITS = 19,      // So many digits always fit 64 bits,
    WORD_FIVES = 27,       // and so does this power of five.
    EXACT_TENS = 22,       // The last power of ten that a double holds exactly.
    DECIDING_DIGITS = 780, // Later digits change a rounding only by being zero or not.
};

#define THREE(power, base) (power), (power) * (base), (power) * (base) * (base)
#define NINE(power, base)                                                \
    THREE(power, base), THREE((power) * (base) * (base) * (base), base), \
        THREE((power) * (base) * (base) * (base) * (base) * (base) * (base), base)
static const uint64_t fives[WORD_FIVES + 1] = {NINE(1ULL, 5), NINE(1953125ULL, 5), NINE(3814697265625ULL, 5),
                                               7450580596923828125ULL};
static const double tens[EXACT_TENS + 1] = {NINE(1e0, 10), NINE(1e9, 10), THREE(1e18, 10), 1e21, 1e22};

// Append the next run of digits to `*number`, which may wrap, and return their count.
static inline size_t scan_digits(braid_scan *scan, uint64_t *number)
{
    const char *start = scan->next;
    for (; scan->next < scan->end && braid_is_digit(*scan->next); scan->next++)
        *number = *number * 10 + (uint64_t)(*scan->next - '0');
    return (size_t)(scan->next - start);
}

bool braid_integer_parse(const char *text, size_t length, int64_t *out)
{
    braid_scan scan = {text, text + length};
    const bool negative = braid_scan_minus(&scan);
    while (BRAID_UNLIKELY(scan.end - scan.next > WORD_DIGITS))
        if (!braid_scan_char(&scan, '0'))
            return false;
    uint64_t number = 0;
    if (!scan_digits(&scan, &number) || scan.next != scan.end || number > (uint64_t)INT64_MAX + negative)
        return false;
    *out = (int64_t)(negative ? -number : number);
    return true;
}

static bool parse_named_real(braid_scan scan, double *out)
{
    if (braid_scan_word(&scan, "nan"))
        *out = NAN;
    else if (braid_scan_word(&scan, "inf") || braid_scan_word(&scan, "infinity"))
        *out = INFINITY;
    else
        return false;
    return scan.next == scan.end;
}

// Add what remains of the text, such as "e-5", to `*exponent`.
static bool add_exponent(braid_scan scan, int64_t *exponent)
{
    if (!braid_scan_char(&scan, 'e') && !braid_scan_char(&scan, 'E'))
        return false;
    const bool negative = braid_scan_minus(&scan);
    const char *start = scan.next;
    int64_t written = 0;
    for (; braid_is_digit(braid_scan_peek(&scan)); scan.next++)
        written = BRAID_MIN(written * 10 + (*scan.next - '0'), INT32_MAX);
    *exponent += negative ? -written : written;
    return scan.next > start && scan.next == scan.end;
}

// The digits times ten to the exponent. strtod() is shown no decimal point, so the locale has no say.
static BRAID_NOINLINE double convert_any(braid_scan digits, int64_t exponent)
{
    char text[DECIDING_DIGITS + 2 + BRAID_NUMBER_CHARS];
    size_t length = 0;
    for (; digits.next < digits.end; digits.next++) {
        const char digit = *digits.next;
        if (digit == '.' || (digit == '0' && !length))
            continue;
        if (length < DECIDING_DIGITS) {
            text[length++] = digit;
        } else {
            exponent++;
            if (digit != '0')
                text[length - 1] = '1';
        }
    }
    if (!length)
        return 0;
    text[length++] = 'e';
    text[length + braid_integer_print(exponent, text + length)] = '\0';
    return strtod(text, NULL);
}

// The quotient has over 53 bits and keeps a trace of the remainder in its last, so it rounds as the true one does.
static double divide_by_tens(uint64_t digits, int places)
{
    const int digits_shift = __builtin_clzll(digits), divisor_shift = __builtin_clzll(fives[places]);
    const __uint128_t dividend = (__uint128_t)(digits << digits_shift) << 62;
    const uint64_t divisor = fives[places] << divisor_shift, quotient = (uint64_t)(dividend / divisor);
    const bool inexact = (__uint128_t)quotient * divisor != dividend;
    const int64_t scale_bits = (int64_t)(1023 + divisor_shift - digits_shift - 62 - places) << 52;
    double scale;
    memcpy(&scale, &scale_bits, sizeof scale);
    return (double)(int64_t)(quotient | inexact) * scale;
}

static inline bool parse_unsigned_real(braid_scan scan, double *out)
{
    const char *start = scan.next;
    uint64_t digits = 0;
    const size_t whole = scan_digits(&scan, &digits);
    const size_t places = braid_scan_char(&scan, '.') ? scan_digits(&scan, &digits) : 0;
    if (BRAID_UNLIKELY(whole + places == 0))
        return scan.next == start && parse_named_real(scan, out);
    int64_t exponent = -(int64_t)places;
    if (BRAID_UNLIKELY(scan.next != scan.end) && !add_exponent(scan, &exponent))
        return false;

    const bool fits = whole + places <= WORD_DIGITS;
    if (BRAID_LIKELY(fits && digits <= 1ULL << 53 && exponent >= -EXACT_TENS && exponent <= EXACT_TENS))
        *out = exponent <= 0 ? (double)(int64_t)digits / tens[-exponent] : (double)(int64_t)digits * tens[exponent];
    else if (fits && digits && exponent <= 0 && exponent >= -WORD_FIVES)
        *out = divide_by_tens(digits, (int)-exponent);
    else
        *out = convert_any((braid_scan){start, scan.next}, exponent);
    return !isinf(*out);
}

bool braid_real_parse(const char *text, size_t length, double *out)
{
    braid_scan scan = {text, text + length};
    const bool negative = braid_scan_minus(&scan);
    double size;
    if (!parse_unsigned_real(scan, &size))
        return false;
    *out = negative ? -size : size;
    return true;
}

static size_t count_digits(uint64_t number)
{
    const size_t guess = (size_t)(64 - __builtin_clzll(number | 1)) * 1233 >> 12; // 1233 / 4096 is near log10(2).
    return guess + ((number | 1) >= fives[guess] << guess);
}

size_t braid_integer_print(int64_t integer, char out[BRAID_NUMBER_CHARS])
{
    const uint64_t size = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    out[0] = '-';
    return (size_t)(braid_digits_print(size, count_digits(size), out + (integer < 0)) - out);
}

// A natural number, least word first, with room for any double times the power of five that scales it.
typedef struct {
    uint64_t words[16];
    size_t count;
    bool inexact; // A division has left a remainder.
} big_number;

static void big_multiply(big_number *number, uint64_t factor)
{
    __uint128_t carry = 0;
    for (size_t i = 0; i < number->count; i++, carry >>= 64) {
        carry += (__uint128_t)number->words[i] * factor;
        number->words[i] = (uint64_t)carry;
    }
    if (carry)
        number->words[number->count++] = (uint64_t)carry;
}

static void big_divide(big_number *number, uint64_t divisor)
{
    __uint128_t rest = 0;
    for (size_t i = number->count; i-- > 0; rest %= divisor) {
        rest = rest << 64 | number->words[i];
        number->words[i] = (uint64_t)(rest / divisor);
    }
    number->inexact |= rest != 0;
    number->count -= number->count > 1 && !number->words[number->count - 1];
}

static BRAID_NOINLINE uint64_t scale_far(uint64_t number, int two_power, int five_power)
{
    big_number big = {.words = {number}, .count = 1};
    for (int left = five_power; left > 0; left -= WORD_FIVES)
        big_multiply(&big, fives[BRAID_MIN(left, WORD_FIVES)]);
    for (int left = two_power; left > 0; left -= 63)
        big_multiply(&big, 1ULL << BRAID_MIN(left, 63));
    for (int left = -five_power; left > 0; left -= WORD_FIVES)
        big_divide(&big, fives[BRAID_MIN(left, WORD_FIVES)]);
    for (int left = -two_power; left > 0; left -= 63)
        big_divide(&big, 1ULL << BRAID_MIN(left, 63));
    return big.words[0] | big.inexact;
}

// `number` times these powers of two and five, rounded to odd: an inexact result compares with any even number as the
// true one does.
static inline uint64_t scale(uint64_t number, int two_power, int five_power)
{
    if (BRAID_UNLIKELY(five_power < 0 || five_power > WORD_FIVES || two_power >= 0 || two_power <= -64))
        return scale_far(number, two_power, five_power);
    const __uint128_t product = (__uint128_t)number * fives[five_power];
    return (uint64_t)(product >> (-two_power & 63)) | ((uint64_t)product << (two_power & 63) != 0);
}

// `digits` times ten to the `exponent`.
typedef struct {
    uint64_t digits;
    int exponent;
} decimal;

// Giulietti's Schubfach method, on exact products. The numbers that read back as `real` are scaled so that they span
// from 1 to 10 units. Then the shortest is the one multiple of ten among them, or else the whole number nearest to
// `real`. They are counted in quarters.
static decimal shortest_decimal(double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    const uint64_t fraction = bits & ((1ULL << 52) - 1), odd = bits & 1;
    const int biased = (int)(bits >> 52), two_power = BRAID_MAX(biased, 1) - 1075;
    const uint64_t quarters = (biased ? fraction | 1ULL << 52 : fraction) * 4;
    const bool lopsided = !fraction && biased > 1; // The double below is half as far as the one above.
    const int exponent = (two_power * 1262611 - (lopsided ? 524031 : 0)) >> 22; // The span's log10, rounded down.

    const uint64_t low = scale(quarters - 2 + lopsided, two_power - exponent, -exponent) + odd;
    const uint64_t middle = scale(quarters, two_power - exponent, -exponent);
    const uint64_t high = scale(quarters + 2, two_power - exponent, -exponent) - odd;
    if (high / 40 * 40 >= low)
        return (decimal){high / 40, exponent + 1};
    const uint64_t below = middle / 4;
    const bool nearer_above = middle % 4 + below % 2 > 2;
    return (decimal){below + (below * 4 < low || (nearer_above && below * 4 + 4 <= high)), exponent};
}

static inline void drop_zeros(decimal *number, uint64_t power, int zeros)
{
    if (number->digits % power == 0)
        *number = (decimal){number->digits / power, number->exponent + zeros};
}

static decimal without_trailing_zeros(decimal number)
{
    if (number.digits % 10 == 0) { // There are at most 16 digits then, so 15 zeros.
        drop_zeros(&number, 100000000, 8);
        drop_zeros(&number, 10000, 4);
        drop_zeros(&number, 100, 2);
        drop_zeros(&number, 10, 1);
    }
    return number;
}

// Write `count` digits, with a point after the first `whole` of them if any remain.
static char *print_with_point(uint64_t digits, size_t count, size_t whole, char *out)
{
    if (count == whole)
        return braid_digits_print(digits, count, out);
    char *end = braid_digits_print(digits, count, out + 1);
    memmove(out, out + 1, whole);
    out[whole] = '.';
    return end;
}

static char *print_decimal(decimal number, char *out)
{
    const size_t count = count_digits(number.digits);
    const int leading = (int)count - 1 + number.exponent; // The first digit's power of ten.
    if (leading < -4 || leading >= 15) {
        out = print_with_point(number.digits, count, 1, out);
        *out++ = 'e';
        *out++ = leading < 0 ? '-' : '+';
        return braid_digits_print((uint64_t)abs(leading), abs(leading) < 100 ? 2 : 3, out);
    }
    if (number.exponent >= 0)
        return braid_digits_print(number.digits * fives[number.exponent] << number.exponent, (size_t)leading + 1, out);
    const size_t whole = (size_t)BRAID_MAX(leading, 0) + 1;
    return print_with_point(number.digits, whole + (size_t)-number.exponent, whole, out);
}

static char *print_millionths(uint64_t millionths, char *out)
{
    const uint64_t whole = millionths / 1000000;
    const uint32_t part = (uint32_t)(millionths % 1000000);
    out = braid_digits_print(whole, count_digits(whole), out);
    if (!part)
        return out;
    *out = '.';
    const int zeros =
        (part % 10 == 0) + (part % 100 == 0) + (part % 1000 == 0) + (part % 10000 == 0) + (part % 100000 == 0);
    return braid_digits_print(part, 6, out + 1) - zeros;
}

// No two decimals of up to 15 digits read as the same double, so one that reads back needs no search.
static char *print_size(double size, char *out)
{
    if (size >= 1e-4 && size < 1e9) {
        const int64_t millionths = (int64_t)(size * 1e6 + 0.25);
        if ((double)millionths / 1e6 == size)
            return print_millionths((uint64_t)millionths, out);
    }
    return print_decimal(size > 0 ? without_trailing_zeros(shortest_decimal(size)) : (decimal){0}, out);
}

size_t braid_real_print(double real, char out[BRAID_NUMBER_CHARS])
{
    if (BRAID_UNLIKELY(!isfinite(real)))
        return (size_t)(stpcpy(out, isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity") - out);
    out[0] = '-';
    return (size_t)(print_size(fabs(real), out + (signbit(real) != 0)) - out);
}

bool braid_size_parse(const char *text, size_t *out)
{
    static const char prefixes[] = "KMGT";
    const size_t digits = strspn(text, "0123456789.");
    const char *unit = text + digits + (text[digits] == ' ');
    const char *prefix = *unit ? strchr(prefixes, *unit & ~0x20) : NULL, *rest = unit + (prefix != NULL);
    double bytes = 0;
    if (!braid_real_parse(text, digits, &bytes) ||
        (*rest && !braid_name_equal(rest, "B") && !braid_name_equal(rest, "iB")))
        return false;
    bytes = ldexp(bytes, prefix ? 10 * (int)(prefix - prefixes + 1) : 0);
    *out = (size_t)BRAID_MIN(bytes, (double)(SIZE_MAX / 4));
    return true;
}
