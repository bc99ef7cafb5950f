#include "csv_table.h"

static bool is_comment(const braid_csv_row *row)
{
    return row->start[0] == '#';
}

static bool is_all_words(const braid_csv_row *row)
{
    return row->width && !row->has_data;
}

/// Whether the `#` belongs to the first cell of every row, as it does to colours.
static bool are_all_rows_tagged(const braid_csv_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (!is_comment(&table->rows[i]) || braid_csv_row_is_remark(&table->rows[i]) || !table->rows[i].has_data)
            return false;
    return true;
}

/// Titles are mostly one cell wide, so a greater width is preferred even if fewer rows have it.
static void find_width(braid_csv_table *table)
{
    const bool has_no_comments = are_all_rows_tagged(table);
    table->width = 1;
    table->agreeing = 0;
    for (size_t i = 0; i < table->count; i++) {
        const size_t width = table->rows[i].width;
        size_t agreeing = 0;
        for (size_t j = 0; j < table->count; j++)
            agreeing += table->rows[j].width == width && (has_no_comments || !is_comment(&table->rows[j]));
        if (width > 1 && agreeing &&
            (agreeing > table->agreeing || (agreeing == table->agreeing && width > table->width))) {
            table->width = width;
            table->agreeing = agreeing;
        }
    }
    for (size_t i = 0; table->width == 1 && i < table->count; i++)
        table->agreeing += table->rows[i].width == 1;
}

/// A header may leave the column of row numbers unnamed.
static size_t fullness(const braid_csv_row *row)
{
    return row->filled + (row->starts_empty && row->filled && is_all_words(row));
}

/// The first row of the table's width that is more than half full. Spreadsheets pad titles to that width.
static size_t first_full_row(const braid_csv_table *table)
{
    size_t from = 0, most = 0;
    for (size_t i = 0; i < table->count && is_comment(&table->rows[i]); i++)
        from = braid_csv_row_is_remark(&table->rows[i]) ? i + 1 : from;
    for (size_t i = from; i < table->count; i++)
        most = BRAID_MAX(most, table->rows[i].width == table->width ? fullness(&table->rows[i]) : 0);
    while (from < table->count && (table->rows[from].width != table->width || 2 * fullness(&table->rows[from]) <= most))
        from++;
    return from;
}

/// Whether the rows from `first` on are enough, and full enough of data, to set off a row of words above them.
static bool is_body(const braid_csv_table *table, size_t first)
{
    size_t with_data = 0;
    for (size_t i = first; i < table->count; i++)
        with_data += table->rows[i].has_data;
    return with_data >= 2 && table->rows[first].has_data && 4 * with_data >= 3 * (table->count - first);
}

/// The columns that hold mostly values from row `first` on, a bit for each.
static uint64_t columns_of_values(const braid_csv_table *table, size_t first)
{
    uint64_t columns = 0;
    for (uint64_t bit = 1; bit; bit <<= 1) {
        size_t values = 0, words = 0;
        for (size_t i = first; i < table->count; i++) {
            values += (table->rows[i].values & bit) != 0;
            words += (table->rows[i].words & bit) != 0;
        }
        columns |= values > 8 * words ? bit : 0;
    }
    return columns;
}

/// Whether the rows from `first` to `header` are details, as "Report,2024", which could not be rows of the table below.
/// Words at the top are more likely a header over untidy rows, unless the rows below have times.
static bool are_details(const braid_csv_table *table, size_t first, size_t header)
{
    const braid_csv_row *rows = table->rows;
    if (fullness(&rows[header]) < table->width || (!rows[first].has_data && !rows[header + 1].has_time))
        return false;
    const uint64_t columns = columns_of_values(table, header + 1);
    for (size_t i = first; i < header; i++)
        if (!(rows[i].words & columns))
            return false;
    return true;
}

/// Whether a row of words is a title above `header`, rather than a header above its units.
static bool is_title(const braid_csv_row *row, const braid_csv_row *header)
{
    const braid_csv_row *below = header + 1;
    if (header->filled < header->width)
        return false;
    return (row->has_spaced_comma && !header->has_spaced_comma && !below->has_spaced_comma) ||
           (below->times && header->names_time && !row->names_time);
}

/// Whether row `i` is the header although rows above it are as wide: details of the export, or names of groups.
static bool is_later_header(const braid_csv_table *table, size_t first, size_t i)
{
    const braid_csv_row *row = &table->rows[i];
    if (row->width != table->width || !is_all_words(row) || is_comment(row) || !is_body(table, i + 1))
        return false;
    bool is_fullest = true, has_data_above = false;
    for (size_t above = first; above < i; above++) {
        is_fullest &= fullness(&table->rows[above]) < fullness(row) || is_comment(&table->rows[above]) ||
                      table->rows[above].starts_with_label ||
                      (is_all_words(&table->rows[above]) && is_title(&table->rows[above], row));
        has_data_above |= table->rows[above].has_data;
    }
    const bool follows_header = is_all_words(&table->rows[first]) && has_data_above;
    return is_fullest || (has_data_above && are_details(table, first, i)) ||
           (row->follows_blank && !follows_header && row->filled == row->width && i - first <= 16);
}

/// The nearest row above `first` that could be a header, though not of the width that the rows have.
static size_t header_of_other_width(const braid_csv_table *table, size_t first)
{
    size_t i = first;
    while (i &&
           !(is_all_words(&table->rows[i - 1]) && table->rows[i - 1].filled > 1 && !is_comment(&table->rows[i - 1])))
        i--;
    return i ? i - 1 : table->count;
}

static size_t guess_header(const braid_csv_table *table)
{
    const size_t first = first_full_row(table);
    for (size_t i = first + 1; i < table->count; i++)
        if (is_later_header(table, first, i))
            return i;
    if (first == table->count)
        return 0;
    const braid_csv_row *row = &table->rows[first];
    const size_t other = header_of_other_width(table, first);
    const bool is_outdone = other + 1 == first && table->rows[other].filled >= row->filled && !row->follows_blank &&
                            (row->ends_empty || table->rows[other].ends_empty);
    if (is_all_words(row) && !is_outdone && !(other + 1 == first && braid_csv_table_has_row_labels(table, other)))
        return first;
    // Some programs write the header as the last comment.
    const braid_csv_row *above = first ? row - 1 : NULL;
    if (above && braid_csv_row_is_remark(above) && above->width == table->width && is_all_words(above))
        return first - 1;
    return other;
}

/// Without a header, only words and comments above the rows are titles. Anything else is a row, if a malformed one.
static size_t first_row_without_header(const braid_csv_table *table)
{
    const size_t first = first_full_row(table);
    size_t i = 0;
    while (i < first && (is_comment(&table->rows[i]) || is_all_words(&table->rows[i])))
        i++;
    return i;
}

static void find_header(braid_csv_table *table, const braid_read_options *options)
{
    const size_t searched = options->has_skip ? BRAID_MIN(table->count, 1) : table->count;
    table->header = table->count;
    table->named = table->first_row = 0;
    if (options->header == BRAID_HEADER_ABSENT || !table->count)
        return;
    for (size_t i = 0; i < searched; i++)
        if (table->rows[i].named > table->named ||
            (table->named && table->rows[i].named == table->named && is_comment(&table->rows[table->header]) &&
             is_all_words(&table->rows[i]))) {
            table->named = table->rows[i].named;
            table->header = i;
        }
    if (!table->named && !options->has_skip)
        table->header = guess_header(table);
    else if (!table->named && is_all_words(&table->rows[0]))
        table->header = 0;
    if (!braid_csv_table_has_header(table) && !options->has_skip)
        table->first_row = first_row_without_header(table);
    if (!braid_csv_table_has_header(table) && options->header == BRAID_HEADER_PRESENT)
        table->header =
            BRAID_MIN(BRAID_MAX(table->first_row, options->has_skip ? 0 : first_full_row(table)), table->count - 1);
    if (braid_csv_table_has_header(table))
        table->first_row = table->header + 1;
}

/// A single column can look like a table under a title: of sentences with commas, or of numbers with decimal commas.
static bool is_plausible(const braid_csv_table *table)
{
    const bool has_header = braid_csv_table_has_header(table);
    const size_t top = has_header ? table->header : table->first_row;
    size_t titles = 0;
    bool has_data = false;
    for (size_t i = 0; i < table->count; i++) {
        titles += i < top && !is_comment(&table->rows[i]);
        has_data |= i >= table->first_row && table->rows[i].has_data;
    }
    if (table->width < 2 || (has_header && table->rows[top].width < 2))
        return false;
    const size_t rows = table->count - top;
    if (!titles)
        return 2 * table->agreeing >= rows || (has_header && table->delimiter != ' ');
    if (table->delimiter == ' ' || (table->delimiter == ',' && !has_header))
        return has_header && has_data && 2 * table->agreeing > rows;
    return 2 * table->agreeing > rows && ((has_header && has_data) || table->agreeing > titles + !has_data);
}

void braid_csv_table_judge(braid_csv_table *table, const braid_read_options *options)
{
    find_width(table);
    find_header(table, options);
    table->is_plausible = is_plausible(table);
}

bool braid_csv_table_has_row_labels(const braid_csv_table *table, size_t header)
{
    const braid_csv_row *rows = table->rows + header + 1;
    const size_t count = table->count - header - 1;
    if (!count || table->width != table->rows[header].width + 1)
        return false;
    size_t quoted = 0, counting = 0, trailing = 0;
    for (size_t i = 0; i < count; i++) {
        quoted += rows[i].starts_quoted;
        counting += i ? rows[i].number == rows[i - 1].number + 1 : rows[i].number == 0 || rows[i].number == 1;
        trailing += rows[i].ends_empty;
    }
    return trailing < count && (quoted == count || (count > 1 && 4 * counting > 3 * count));
}

bool braid_csv_table_may_split_numbers(const braid_csv_table *table)
{
    for (size_t i = table->first_row; i < table->count; i++) {
        const braid_csv_row *row = &table->rows[i];
        // A writer that leaves numbers bare puts quotes around one only if it is a label.
        const bool is_labelled = row->starts_quoted && row->number >= 0;
        if (row->width == table->width && (is_labelled || !row->may_split_number))
            return false;
    }
    return table->delimiter == ',';
}

bool braid_csv_table_starts_oddly(const braid_csv_table *table)
{
    const braid_csv_row *first = &table->rows[table->first_row];
    uint64_t values = 0, times = 0, years = 0;
    for (size_t i = table->first_row + 1; i < table->count; i++) {
        values |= table->rows[i].values;
        times |= table->rows[i].times;
        years |= table->rows[i].years;
    }
    return (first->words & columns_of_values(table, table->first_row + 1)) ||
           (values & ((first->times & ~times) | (first->years & ~years)));
}

bool braid_csv_table_header_fits_rows(const braid_csv_table *table)
{
    const braid_csv_row *header = &table->rows[table->header];
    const uint64_t columns = columns_of_values(table, table->first_row);
    return (header->null_words & columns) && !(header->words & columns);
}

/// How well the header and the rows agree in width.
static size_t evenness(const braid_csv_table *table)
{
    const bool is_header_odd = braid_csv_table_has_header(table) && table->rows[table->header].width != table->width;
    return 2 * table->agreeing + !is_header_odd;
}

/// Spaces are inside the cells of many files that have another delimiter. They win against one only if that has to take
/// their header for a title, and finds none or takes a row for it, as happens with decimal commas.
static bool spaces_explain_more(const braid_csv_table *spaces, const braid_csv_table *other)
{
    const bool has_even_header = spaces->header == 0 && spaces->rows[0].width == spaces->width;
    const bool is_header_a_row = other->header < spaces->count && spaces->rows[other->header].has_data;
    return has_even_header && spaces->width > 2 && spaces->agreeing > other->agreeing &&
           (!braid_csv_table_has_header(other) || is_header_a_row);
}

bool braid_csv_table_beats(const braid_csv_table *a, const braid_csv_table *b)
{
    if (a->named != b->named)
        return a->named > b->named;
    // Lines that are each one time have a space between its date and its clock.
    if (a->delimiter == ' ' && !braid_csv_table_has_header(a) && b->width == 1 && b->count &&
        b->rows[b->count - 1].has_time)
        return false;
    if (a->is_plausible != b->is_plausible)
        return a->is_plausible;
    if (!a->is_plausible && (a->width == 1) != (b->width == 1))
        return a->width == 1;
    return a->delimiter == ' ' ? a->is_plausible && spaces_explain_more(a, b) : evenness(a) > evenness(b);
}
