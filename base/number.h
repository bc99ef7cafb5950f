/// Numbers to text and back, whatever the host's locale.
#pragma once

#include "language.h"

#include <string.h>

enum { BRAID_NUMBER_CHARS = 32 };

/// "00" to "99", one after another.
extern const char braid_digit_pairs[];

/// Read all of the text as `[+-]digits`. False if it is anything else, or out of range.
bool braid_integer_parse(const char *text, size_t length, int64_t *out);

/// Read all of the text as a decimal number, correctly rounded, or as NaN, inf or Infinity in any letter case.
/// False if it is anything else, or too large for a double.
bool braid_real_parse(const char *text, size_t length, double *out);

/// Read a count of bytes. K, M, G and T are powers of 1,024, with or without "B" or "iB".
bool braid_size_parse(const char *text, size_t *out);

/// These write no terminator, and return the length.
size_t braid_integer_print(int64_t integer, char out[BRAID_NUMBER_CHARS]);

/// The shortest digits that read back the same, laid out as PostgreSQL does: 18, 0.5, 1e+20, NaN, -Infinity.
size_t braid_real_print(double real, char out[BRAID_NUMBER_CHARS]);

/// Write the last `count` decimal digits of a number, with leading zeros, and return their end.
static inline char *braid_digits_print(uint64_t number, size_t count, char *out)
{
    size_t left = count;
#pragma GCC unroll 3
    for (; left >= 2; left -= 2, number /= 100)
        memcpy(out + left - 2, braid_digit_pairs + 2 * (number % 100), 2);
    if (left)
        out[0] = (char)('0' + number % 10);
    return out + count;
}
