#include "csv.h"

#include "number.h"

bool braid_csv_is_formula(braid_value text)
{
    if (!text.length)
        return false;
    const char first = text.bytes[0];
    if (first != '+' && first != '-')
        return first == '=' || first == '@' || first == '\t' || first == '\r';
    double number; // To a spreadsheet, -Infinity is no number.
    return !braid_real_parse(text.bytes, text.length, &number) || !isfinite(number);
}

static bool is_padding(char c)
{
    return c == ' ' || c == '\t';
}

// An empty cell is quoted too, which tells it from NULL. So is one with padding, which readers drop from a bare cell.
static bool needs_quotes(const char *cell, size_t length, char delimiter)
{
    const int highest = BRAID_MAX(delimiter, '"'); // Most letters and digits are above all four.
    for (size_t i = 0; i < length; i++)
        if (cell[i] <= highest && (cell[i] == delimiter || cell[i] == '"' || cell[i] == '\n' || cell[i] == '\r'))
            return true;
    return !length || is_padding(cell[0]) || is_padding(cell[length - 1]);
}

// The cell is quoted where it lies, moving it from the back.
void braid_csv_quote_since(braid_buffer *out, size_t start, char delimiter)
{
    if (out->bytes && !needs_quotes(out->bytes + start, out->length - start, delimiter))
        return;
    size_t added = 2;
    for (size_t i = start; out->bytes && i < out->length; i++)
        added += out->bytes[i] == '"';
    char *from = braid_buffer_room(out, added);
    if (!from)
        return;
    char *to = from + added;
    out->length += added;
    *--to = '"';
    while (from > out->bytes + start) {
        *--to = *--from;
        if (*to == '"')
            *--to = '"';
    }
    *--to = '"';
}
