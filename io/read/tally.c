#include "tally.h"

#include "times.h"

enum { SERIAL_DIGITS = 5, LONG_FRACTION_DIGITS = 4 };

/// Keep the start of the text, in whole characters and on one line, unless there is a witness already.
static void witness(braid_witness *out, braid_value text, uint64_t line)
{
    if (out->line)
        return;
    out->line = line;
    const char *at = text.bytes, *end = at + text.length;
    char *to = out->text;
    while (at < end && to + 4 + sizeof "..." <= out->text + sizeof out->text) {
        const uint32_t character = braid_utf8_next(&at, end);
        to += braid_utf8_put(character < ' ' ? ' ' : character, to);
    }
    (void)stpcpy(to, at < end ? "..." : "");
}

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

static void count_vote(braid_cell_tally *tally, braid_convention convention, unsigned fits, braid_value text,
                       uint64_t line)
{
    const bool is_mark = convention == BRAID_DECIMAL_MARK;
    const bool first = fits & (is_mark ? BRAID_FITS_POINT : BRAID_FITS_DAY_FIRST);
    const bool second = fits & (is_mark ? BRAID_FITS_COMMA : BRAID_FITS_MONTH_FIRST);
    if (first != second) {
        tally->votes[convention][second]++;
    } else if (first && (fits & BRAID_FITS_TWO_WAYS)) {
        witness(&tally->doubts[convention], text, line);
    }
}

static unsigned allowed_marks(const braid_read_options *options)
{
    return !options->decimal ? BRAID_FITS_NUMBER : options->decimal == '.' ? BRAID_FITS_POINT : BRAID_FITS_COMMA;
}

/// Call it before the cell's misfits are added. `ways` are those in which a cell can belong to the family.
static void count_member(braid_cell_tally *tally, braid_family family, unsigned ways, unsigned fits, braid_value text,
                         uint64_t line)
{
    const unsigned open_ways = ways & ~tally->misfits;
    tally->members[family] += (fits & ways) != 0;
    if (open_ways && !(fits & open_ways))
        witness(&tally->strays[family], text, line);
}

/// Days from 20,000 to 80,000 are the years 1954 to 2119.
static void count_serial(braid_cell_tally *tally, unsigned fits, braid_value text, uint64_t line)
{
    if (!(fits & BRAID_FITS_NUMBER) || text.bytes[0] < '2' || text.bytes[0] > '7' ||
        braid_skip_digits(text.bytes, text.bytes + text.length) != text.bytes + SERIAL_DIGITS)
        return;
    tally->serials++;
    if (text.length > SERIAL_DIGITS + LONG_FRACTION_DIGITS)
        witness(&tally->serial, text, line);
}

static void count_short_date(braid_short_dates *dates, braid_value text, uint64_t line)
{
    const char *at = text.bytes, *end = at + text.length;
    if (text.length < sizeof dates->last || at[2] != '/' || at[5] != '/' || braid_skip_digits(at + 6, end) != at + 8)
        return;
    if (dates->first.line)
        dates->lead += (memcmp(at + 6, dates->last + 6, 2) != 0) - (memcmp(at, dates->last, 2) != 0);
    witness(&dates->first, text, line);
    memcpy(dates->last, at, sizeof dates->last);
}

/// JSON's own numbers are outside any convention.
static unsigned bare_json_fits(const braid_read_options *options, braid_value text)
{
    const unsigned fits = braid_text_fits(options, text);
    return (fits & (BRAID_FITS_BOOLEAN | BRAID_FITS_TIME)) | (fits & BRAID_FITS_POINT ? BRAID_FITS_NUMBER : 0) |
           (fits & BRAID_FITS_POINT_INTEGER ? BRAID_FITS_INTEGER : 0);
}

bool braid_tally_add(braid_cell_tally *tally, const braid_read_options *options, braid_cell cell, uint64_t line,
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
    witness(&tally->first, text, line);
    count_member(tally, BRAID_NUMBERS, allowed_marks(options), fits, text, line);
    count_member(tally, BRAID_TIMES, BRAID_FITS_TIME, fits, text, line);
    count_serial(tally, fits, text, line);
    count_short_date(&tally->short_dates, text, line);
    if (braid_time_compact_format(text)) {
        tally->compact_dates++;
        witness(&tally->compact, text, line);
    }
    tally->misfits |= ~fits;
    if (is_code(text, fits) || is_address(text, fits))
        tally->misfits |= BRAID_FITS_NUMBER;
    tally->values++;
    tally->has_bare_value |= !is_string;
    tally->has_container |= is_bare_json && (text.bytes[0] == '{' || text.bytes[0] == '[');
    tally->has_long_integer |= (fits & BRAID_FITS_POINT_INTEGER) && text.length > 15;
    count_vote(tally, BRAID_DECIMAL_MARK, fits, text, line);
    count_vote(tally, BRAID_DATE_ORDER, fits, text, line);
    return true;
}

braid_type braid_tally_type(const braid_cell_tally *tally, const braid_read_options *options)
{
    const unsigned fits = ~tally->misfits;
    if (!tally->values)
        return BRAID_TYPE_NULL;
    if (tally->has_container)
        return BRAID_TYPE_JSON;
    if (fits & BRAID_FITS_TIME)
        return BRAID_TYPE_TIMESTAMP;
    if (!tally->has_bare_value)
        return BRAID_TYPE_TEXT;
    if (fits & BRAID_FITS_BOOLEAN)
        return BRAID_TYPE_BOOLEAN;
    return fits & allowed_marks(options) ? BRAID_TYPE_DOUBLE : BRAID_TYPE_TEXT;
}
