#include "tally.h"

#include <stdio.h>

/// Such as 007, or more digits than a BIGINT holds: reading it as a number would lose some.
static bool is_code(braid_value text, unsigned fits)
{
    const char *end = text.bytes + text.length;
    return text.length > 1 && braid_skip_digits(text.bytes, end) == end &&
           (text.bytes[0] == '0' || !(fits & BRAID_FITS_INTEGER));
}

/// Such as 192.168.100.200, which is also a number with dots for thousands.
static bool is_address(braid_value text, unsigned fits)
{
    if ((fits & BRAID_FITS_INTEGER) != BRAID_FITS_COMMA_INTEGER || text.length < 13 || text.length > 15)
        return false;
    for (size_t back = 3; back <= 11; back += 4)
        if (text.bytes[text.length - back - 1] != '.' || memcmp(text.bytes + text.length - back, "255", 3) > 0)
            return false;
    return true;
}

static void count_vote(braid_tally *tally, braid_convention convention, unsigned fits, braid_value text, uint64_t line)
{
    const bool is_mark = convention == BRAID_DECIMAL_MARK;
    const bool first = fits & (is_mark ? BRAID_FITS_POINT : BRAID_FITS_DAY_FIRST);
    const bool second = fits & (is_mark ? BRAID_FITS_COMMA : BRAID_FITS_MONTH_FIRST);
    if (first != second) {
        tally->votes[convention][second]++;
    } else if (first && (fits & BRAID_FITS_TWO_WAYS) && !tally->doubts[convention].line) {
        tally->doubts[convention].line = line;
        (void)snprintf(tally->doubts[convention].text, sizeof tally->doubts[convention].text, "%.*s", (int)text.length,
                       text.bytes);
    }
}

/// JSON's own numbers are outside any convention.
static unsigned bare_json_fits(const braid_read_options *options, braid_value text)
{
    const unsigned fits = braid_text_fits(options, text);
    return (fits & (BRAID_FITS_BOOLEAN | BRAID_FITS_TIME)) | (fits & BRAID_FITS_POINT ? BRAID_FITS_NUMBER : 0) |
           (fits & BRAID_FITS_POINT_INTEGER ? BRAID_FITS_INTEGER : 0);
}

bool braid_tally_add(braid_tally *tally, const braid_read_options *options, braid_cell cell, uint64_t line,
                     braid_arena *arena)
{
    braid_value text;
    if (cell.kind == BRAID_CELL_ABSENT)
        return true;
    if (!braid_cell_text(cell, arena, &text))
        return false;
    text = braid_trim(text.bytes, text.bytes + text.length);
    if (braid_spells_null(options, text))
        return true;
    const bool is_string = braid_cell_is_json_string(cell), is_bare_json = cell.kind == BRAID_CELL_JSON && !is_string;
    const unsigned fits = is_bare_json ? bare_json_fits(options, text) : braid_text_fits(options, text);
    tally->misfits |= ~fits;
    if (is_code(text, fits) || is_address(text, fits))
        tally->misfits |= BRAID_FITS_NUMBER;
    tally->has_value = true;
    tally->has_bare_value |= !is_string;
    tally->has_container |= is_bare_json && (text.bytes[0] == '{' || text.bytes[0] == '[');
    tally->has_long_integer |= (fits & BRAID_FITS_POINT_INTEGER) && text.length > 15;
    count_vote(tally, BRAID_DECIMAL_MARK, fits, text, line);
    count_vote(tally, BRAID_DATE_ORDER, fits, text, line);
    return true;
}

braid_type braid_tally_type(const braid_tally *tally, const braid_read_options *options)
{
    const unsigned fits = ~tally->misfits;
    if (!tally->has_value)
        return BRAID_TYPE_NULL;
    if (tally->has_container)
        return BRAID_TYPE_JSON;
    if (fits & BRAID_FITS_TIME)
        return BRAID_TYPE_TIMESTAMP;
    if (!tally->has_bare_value)
        return BRAID_TYPE_TEXT;
    if (fits & BRAID_FITS_BOOLEAN)
        return BRAID_TYPE_BOOLEAN;
    const unsigned marks = !options->decimal         ? BRAID_FITS_NUMBER
                           : options->decimal == '.' ? BRAID_FITS_POINT
                                                     : BRAID_FITS_COMMA;
    return fits & marks ? BRAID_TYPE_DOUBLE : BRAID_TYPE_TEXT;
}
