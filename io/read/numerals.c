#include "numerals.h"

#include "letters.h"

/// Text on its way to the form that braid_real_parse() reads.
typedef struct {
    const char *at, *end;
    char plain[400];
    size_t length;
} rewriting;

static bool take(rewriting *number, const char *mark)
{
    const size_t length = strlen(mark);
    if ((size_t)(number->end - number->at) < length || memcmp(number->at, mark, length) != 0)
        return false;
    number->at += length;
    return true;
}

static size_t copy_digits(rewriting *number)
{
    const char *start = number->at;
    while (number->at < number->end && braid_is_digit(*number->at))
        number->plain[number->length++] = *number->at++;
    return (size_t)(number->at - start);
}

static void copy_sign(rewriting *number)
{
    if (take(number, "-") || take(number, "\u2212"))
        number->plain[number->length++] = '-';
    else
        (void)take(number, "+");
}

static bool copy_whole_part(rewriting *number, char decimal)
{
    const char *first = number->at;
    const size_t digits = copy_digits(number);
    if (!digits || digits > 3 || *first == '0' || number->at == number->end || *number->at == decimal)
        return true;
    const char *const marks[] = {decimal == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019"};
    for (size_t i = 0; i < BRAID_COUNT(marks) && number->at == first + digits; i++)
        while (take(number, marks[i]))
            if (copy_digits(number) != 3)
                return false;
    return true;
}

static bool is_all_zeros(const char *digits, size_t length)
{
    while (length && digits[length - 1] == '0')
        length--;
    return !length;
}

/// NaN, the infinities, and more digits than anyone groups.
static bool read_unmarked(braid_value text, braid_numeral *out)
{
    *out = (braid_numeral){0};
    return braid_real_parse(text.bytes, text.length, &out->real);
}

bool braid_numeral_read(braid_value text, char decimal, braid_numeral *out)
{
    rewriting number;
    if (!text.length || text.length >= sizeof number.plain || braid_is_letter(text.bytes[text.length - 1]))
        return read_unmarked(text, out);
    number.at = text.bytes;
    number.end = text.bytes + text.length;
    number.length = 0;
    copy_sign(&number);
    if (!copy_whole_part(&number, decimal))
        return false;
    const size_t whole_length = number.length;
    bool is_exact = true;
    if (take(&number, decimal == '.' ? "." : ",")) {
        number.plain[number.length++] = '.';
        is_exact = is_all_zeros(number.plain + whole_length + 1, copy_digits(&number));
    }
    const bool has_exponent = take(&number, "e") || take(&number, "E");
    if (has_exponent) {
        number.plain[number.length++] = 'e';
        copy_sign(&number);
        copy_digits(&number);
    }
    if (number.at != number.end || !braid_real_parse(number.plain, number.length, &out->real))
        return false;
    out->is_whole = number.length == whole_length;
    if (has_exponent) {
        out->has_integer = fabs(out->real) < 0x1p53 && out->real == trunc(out->real);
        out->integer = out->has_integer ? (int64_t)out->real : 0;
    } else {
        out->has_integer = is_exact && braid_integer_parse(number.plain, whole_length, &out->integer);
    }
    return true;
}
