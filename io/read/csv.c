/// Splitting CSV records as RFC 4180 does, with any line end, blanks around cells, and quotes inside unquoted cells.
#include "csv.h"

enum { ROWS_THAT_DISPROVE_A_QUOTE = 16 };

static const char unclosed_quote[] = "a quote is never closed";

static bool separates(char c, char delimiter)
{
    return c == delimiter || (delimiter == ' ' && c == '\t');
}

static const char *skip_padding(const char *at, const char *end, char delimiter)
{
    while (at < end && braid_is_blank(*at) && (*at != delimiter || delimiter == ' '))
        at++;
    return at;
}

/// The closing quote, or NULL. `at` is after the opening one.
static const char *find_closing_quote(const char *at, const char *end, braid_cell *cell)
{
    for (cell->kind = BRAID_CELL_QUOTED; (at = memchr(at, '"', (size_t)(end - at))); at += 2) {
        if (at + 1 == end || at[1] != '"')
            break;
        cell->kind = BRAID_CELL_DOUBLED;
    }
    return at;
}

/// On a pipe, a stray quote would hold back every later row. Line after line with just a row's delimiters shows that it
/// is one.
static bool swallows_rows(const braid_layout *layout, const char *at, const char *end)
{
    if (!layout->can_wait || layout->slots.count < 2)
        return false;
    at = braid_line_after(braid_line_stop(at, end), end);
    for (size_t row = 0; row < ROWS_THAT_DISPROVE_A_QUOTE; row++) {
        const char *stop = braid_line_stop(at, end);
        size_t cells = 1;
        for (; at < stop; at++)
            cells += *at == layout->delimiter;
        if (stop == end || cells != layout->slots.count)
            return false;
        at = braid_line_after(stop, end);
    }
    return true;
}

/// Only the line with the quote is lost: reading goes on with the next.
static braid_split fail_at_quote(braid_text_record *record, const char *quote, const char *fault)
{
    record->stop = braid_line_stop(quote, record->end);
    record->next = braid_line_after(record->stop, record->end);
    record->cell_count = 0;
    return record->stop < record->end || record->is_final ? braid_record_fail(record, fault) : BRAID_SPLIT_UNFINISHED;
}

/// Moves `*at` from the opening quote to what follows the cell.
static braid_split take_quoted(const braid_layout *layout, char delimiter, braid_text_record *record, const char **at,
                               braid_cell *cell)
{
    const char *opening = *at, *closing = find_closing_quote(opening + 1, record->end, cell);
    if ((!closing && record->is_final) || swallows_rows(layout, opening, closing ? closing : record->end))
        return fail_at_quote(record, opening, unclosed_quote);
    if (!closing) {
        record->fault = "a quote is not closed within the limit of 16 MiB for a row";
        return BRAID_SPLIT_UNFINISHED;
    }
    cell->value = braid_bytes(opening + 1, (size_t)(closing - opening - 1));
    *at = delimiter == ' ' ? closing + 1 : skip_padding(closing + 1, record->end, delimiter);
    if (*at == record->end || separates(**at, delimiter) || braid_is_line_end(**at))
        return BRAID_SPLIT_RECORD;
    const bool spans_lines = braid_line_stop(opening, closing) < closing;
    return fail_at_quote(record, opening,
                         spans_lines ? unclosed_quote : "a quoted cell has text after its closing quote");
}

static const char *take_bare(char delimiter, const char *start, const char *end, braid_cell *cell)
{
    const char *at = start;
    while (at < end && !separates(*at, delimiter) && !braid_is_line_end(*at))
        at++;
    *cell = (braid_cell){braid_trim(start, at), BRAID_CELL_BARE};
    return at;
}

/// `*ends_empty` says whether the last cell is.
static braid_split split_cells(const braid_layout *layout, char delimiter, braid_text_record *record, bool *ends_empty)
{
    const char *at = skip_padding(record->start, record->end, delimiter), *end = record->end;
    bool is_blank = true;
    for (size_t count = 1;; count++) {
        braid_cell cell;
        if (at < end && *at == '"') {
            const braid_split split = take_quoted(layout, delimiter, record, &at, &cell);
            if (split != BRAID_SPLIT_RECORD)
                return split;
        } else {
            at = take_bare(delimiter, at, end, &cell);
        }
        *ends_empty = cell.kind == BRAID_CELL_BARE && !cell.value.length;
        is_blank &= *ends_empty;
        if (count <= record->cell_room)
            record->cells[count - 1] = cell;
        if (delimiter == ' ')
            at = braid_skip_blanks(at, end);
        if (at == end && !record->is_final)
            return BRAID_SPLIT_UNFINISHED;
        if (at == end || braid_is_line_end(*at)) {
            record->cell_count = count;
            record->stop = at;
            record->next = braid_line_after(at, end);
            return is_blank ? BRAID_SPLIT_NOTHING : BRAID_SPLIT_RECORD;
        }
        at = skip_padding(at + (delimiter != ' '), end, delimiter);
    }
}

braid_split braid_csv_split_cells(const braid_layout *layout, char delimiter, braid_text_record *record)
{
    bool ends_empty;
    return split_cells(layout, delimiter, record, &ends_empty);
}

static braid_split split(const braid_layout *layout, braid_text_record *record)
{
    bool ends_empty = false;
    const braid_split result = split_cells(layout, layout->delimiter, record, &ends_empty);
    const size_t count = record->cell_count, width = layout->slots.count;
    if (result == BRAID_SPLIT_RECORD && record->state == BRAID_AT_UNITS) {
        record->state = BRAID_BETWEEN_RECORDS;
        record->cell_count = 0;
        return braid_record_fail(record, "the row under the header holds units, not values");
    }
    if (result == BRAID_SPLIT_RECORD && count != width &&
        !(layout->allows_spare_cell && ends_empty && count == width + 1))
        return braid_record_fail(record, count < width ? "the row has too few cells" : "the row has too many cells");
    record->cell_count = 0;
    return result;
}

const braid_format_reader braid_csv_reader = {
    .settle = braid_csv_settle, .split = split, .guess_boundary = braid_guess_line_boundary, .rush = braid_csv_rush};
