/// Settling a CSV file: its delimiter, where its rows start, and which cell each column takes.
#include "csv.h"
#include "notices.h"

#include <strings.h>

enum { CELL_ROOM = BRAID_MAX_COLUMNS + 1, MOST_TITLES_AWAITED = 12, ROWS_WEIGHED = 16, CELLS_CLASSED = 64 };

typedef struct {
    braid_layout *layout;
    braid_sample *sample;
    const char *text; ///< After any `sep=` line.
    braid_arena scratch;
    braid_cell *cells;
    braid_csv_table *table, *rival;
    braid_error *error;
} settling;

static braid_split split_at(const settling *s, char delimiter, const char *at, braid_record *record)
{
    *record = (braid_record){.from = at,
                             .start = at,
                             .end = s->sample->end,
                             .is_final = s->sample->is_final,
                             .cells = s->cells,
                             .cell_room = CELL_ROOM};
    return braid_csv_split_cells(s->layout, delimiter, record);
}

/// A cell's text as a name: valid UTF-8, without padding, and terminated. NULL if memory ran out.
static const char *name_in(settling *s, braid_cell cell)
{
    if (s->layout->legacy && !braid_utf8_valid(cell.value.bytes, cell.value.length) &&
        braid_cell_recode(s->layout, &cell, &s->scratch) == BRAID_OUT_OF_MEMORY)
        return NULL;
    braid_value text;
    if (!braid_cell_text(cell, &s->scratch, &text))
        return NULL;
    text = braid_trim(text.bytes, text.bytes + text.length);
    char *name = braid_arena_take(&s->scratch, 3 * (size_t)text.length + 4), *to = name;
    for (const char *at = text.bytes, *end = at + text.length; name && at < end;)
        to += braid_utf8_put(braid_utf8_next(&at, end), to);
    if (name)
        *to = '\0';
    return name;
}

static bool may_split_number(const braid_cell *cells, size_t count)
{
    bool has_pair = false, follows_integer = false;
    for (size_t i = 0; i < count; i++) {
        const braid_value text = cells[i].value;
        const bool is_bare = cells[i].kind == BRAID_CELL_BARE && text.length;
        const char *end = text.bytes + text.length, *digits = text.bytes + (is_bare && text.bytes[0] == '-');
        const char *stop = braid_skip_digits(digits, end);
        if (is_bare && stop < end && *stop == '.' && braid_skip_digits(stop + 1, end) == end)
            return false;
        const bool is_integer = is_bare && stop == end && stop > digits;
        has_pair |= follows_integer && is_integer && digits == text.bytes;
        follows_integer = is_integer;
    }
    return has_pair;
}

/// `text` is cell `i` of the row, and is not empty.
static void class_cell(const braid_read_options *options, braid_value text, size_t i, braid_csv_row *row)
{
    if (i >= CELLS_CLASSED && row->has_data)
        return;
    const uint64_t bit = i < CELLS_CLASSED ? UINT64_C(1) << i : 0;
    if (braid_spells_null(options, text)) {
        row->null_words |= bit;
        return;
    }
    const unsigned fits = braid_text_fits(options, text);
    // NaN and Inf are as likely to be names.
    const bool is_value = fits && (!(fits & BRAID_FITS_NUMBER) || !braid_is_letter(text.bytes[text.length - 1]));
    const bool is_year = (fits & BRAID_FITS_INTEGER) && text.length == 4 &&
                         (memcmp(text.bytes, "19", 2) == 0 || memcmp(text.bytes, "20", 2) == 0);
    row->has_time |= !row->has_data && (fits & BRAID_FITS_TIME);
    row->has_data |= is_value;
    row->words |= fits ? 0 : bit;
    row->values |= is_value ? bit : 0;
    row->times |= fits & BRAID_FITS_TIME ? bit : 0;
    row->years |= is_year ? bit : 0;
}

static braid_status describe_row(settling *s, const braid_record *record, braid_csv_row *row)
{
    const braid_layout *layout = s->layout;
    const braid_cell *first = &s->cells[0];
    const size_t count = BRAID_MIN(record->cell_count, CELL_ROOM);
    const char *first_end = first->value.bytes + first->value.length;
    row->width = record->cell_count;
    row->may_split_number = may_split_number(s->cells, count);
    row->starts_quoted = first->kind != BRAID_CELL_BARE;
    row->has_spaced_comma = !row->starts_quoted && record->stop - first_end > 1 && memcmp(first_end, ", ", 2) == 0;
    row->starts_empty = !first->value.length;
    row->ends_empty = !s->cells[count - 1].value.length;
    if (!braid_integer_parse(first->value.bytes, first->value.length, &row->number) || row->number == INT64_MAX)
        row->number = -1;
    for (size_t i = 0; i < count; i++) {
        const braid_arena_mark mark = braid_arena_here(&s->scratch);
        const char *name = name_in(s, s->cells[i]);
        if (!name)
            return braid_fail_memory(s->error);
        const braid_value text = braid_string(name);
        const bool is_filled = !braid_spells_null(layout->options, text);
        if (text.length)
            class_cell(layout->options, text, i, row);
        row->names_time |= braid_name_equal(name, "ts") || strcasestr(name, "time") || strcasestr(name, "date");
        row->starts_with_label |= !i && text.length && (strstr(name, ": ") || name[text.length - 1] == ':');
        row->filled += is_filled || (text.length && !row->has_data && braid_is_letter(name[0]));
        row->named += braid_layout_find(layout, name) != BRAID_NO_COLUMN;
        braid_arena_rewind(&s->scratch, mark);
    }
    return BRAID_OK;
}

static braid_status read_table(settling *s, char delimiter, braid_csv_table *table)
{
    table->delimiter = delimiter;
    table->count = 0;
    bool follows_blank = false;
    braid_record record;
    for (const char *at = s->text; at < s->sample->end && table->count < BRAID_CSV_SAMPLE_ROWS; at = record.next) {
        const braid_split split = split_at(s, delimiter, at, &record);
        if (split == BRAID_SPLIT_UNFINISHED)
            break;
        if (split != BRAID_SPLIT_NOTHING)
            table->rows[table->count++] =
                (braid_csv_row){at, record.next, .follows_blank = follows_blank, .number = -1};
        if (split == BRAID_SPLIT_RECORD)
            BRAID_TRY(describe_row(s, &record, &table->rows[table->count - 1]));
        follows_blank = split == BRAID_SPLIT_NOTHING;
    }
    braid_csv_table_judge(table, s->layout->options);
    return BRAID_OK;
}

/// A first line such as `sep=;` tells a spreadsheet the delimiter.
static char take_stated_delimiter(settling *s)
{
    const char *stop = braid_line_stop(s->text, s->sample->end);
    char stated = 0;
    if (stop - s->text == 5 && strncasecmp(s->text, "sep=", 4) == 0 && s->text[4] > 0 && s->text[4] != '"') {
        stated = s->text[4];
        s->text = braid_line_after(stop, s->sample->end);
    }
    return (char)(s->layout->options->delimiter ? s->layout->options->delimiter : stated);
}

static braid_status choose_table(settling *s)
{
    const char stated[] = {take_stated_delimiter(s), 0};
    // Of equally good readings, the delimiter that is least often part of a cell wins.
    const char *delimiters = stated[0] ? stated : "\t;,| ";
    BRAID_TRY(read_table(s, delimiters[0], s->table));
    for (delimiters++; *delimiters; delimiters++) {
        BRAID_TRY(read_table(s, *delimiters, s->rival));
        if (braid_csv_table_beats(s->rival, s->table)) {
            braid_csv_table *beaten = s->table;
            s->table = s->rival;
            s->rival = beaten;
        }
    }
    return BRAID_OK;
}

static bool has_header(const braid_csv_table *table)
{
    return table->header < table->count;
}

static bool has_usual_delimiter(const braid_csv_row *row)
{
    for (const char *at = row->start; at < row->next; at++)
        if (*at == ',' || *at == ';' || *at == '\t' || *at == '|')
            return true;
    return false;
}

/// Whether what has come so far may be titles, above a header that is still to come or has only just come.
static bool may_be_titles(const braid_csv_table *table, size_t declared)
{
    const braid_csv_row *last = &table->rows[table->count - 1];
    if (braid_csv_row_is_remark(last) && !table->named)
        return true;
    if (!declared)
        return !last->has_data && has_usual_delimiter(last) && (table->width == 1 || table->delimiter == ' ');
    if (table->named)
        return table->named < declared && !last->has_data;
    const bool fits_by_position = !has_header(table) && table->width == declared;
    return !fits_by_position && table->count < MOST_TITLES_AWAITED;
}

/// A header is not enough, as it takes a row to show how the two line up.
static bool needs_more(const settling *s)
{
    const braid_csv_table *table = s->table;
    const braid_read_options *options = s->layout->options;
    if (s->sample->is_all || table->count == BRAID_CSV_SAMPLE_ROWS)
        return false;
    if (table->first_row >= table->count)
        return true;
    return options->header != BRAID_HEADER_ABSENT && !options->has_skip &&
           may_be_titles(table, s->layout->columns.count);
}

static uint64_t line_of(const settling *s, size_t row)
{
    return s->sample->line + braid_count_line_ends(s->sample->text, s->table->rows[row].start);
}

static braid_status blame_row(const settling *s, size_t row, braid_status status)
{
    return braid_layout_blame(s->layout, line_of(s, row), status, s->error);
}

static braid_status fail_missing_column(settling *s, const braid_file_column *column, size_t count)
{
    braid_nearest nearest = {.wanted = column->name};
    for (size_t i = 0; i < count; i++) {
        const char *name = name_in(s, s->cells[i]);
        if (!name)
            return braid_fail_memory(s->error);
        if (braid_layout_find(s->layout, name) == BRAID_NO_COLUMN)
            braid_nearest_offer(&nearest, name);
    }
    (void)braid_fail(s->error, BRAID_ERR_DATA, "the header has no column \"%s\"", column->name);
    if (nearest.best)
        braid_error_hint(s->error, "Try the column \"%s\".", nearest.best);
    else if (s->table->named)
        braid_error_hint(s->error, "Leave the column out, or set header = false and skip to take columns by position.");
    else
        braid_error_hint(s->error,
                         "Set header = false if there is none; else try delimiter, skip, encoding or format.");
    return blame_row(s, s->table->header, BRAID_ERR_DATA);
}

static braid_status match_columns(settling *s, size_t count, size_t first_slot)
{
    braid_layout *layout = s->layout;
    for (size_t i = 0; i < layout->columns.count; i++)
        layout->columns.items[i].slot = BRAID_NO_COLUMN;
    for (size_t i = 0; i < count; i++) {
        const char *name = name_in(s, s->cells[i]);
        if (!name)
            return braid_fail_memory(s->error);
        const uint32_t column = braid_layout_find(layout, name);
        if (column == BRAID_NO_COLUMN)
            continue;
        if (layout->columns.items[column].slot != BRAID_NO_COLUMN) {
            (void)braid_fail(s->error, BRAID_ERR_DATA, "the header has the column \"%s\" twice", name);
            braid_error_hint(s->error,
                             "Leave the column list out, or set header = false and skip to take columns by position.");
            return blame_row(s, s->table->header, BRAID_ERR_DATA);
        }
        layout->columns.items[column].slot = (uint32_t)(first_slot + i);
    }
    for (size_t i = 0; i < layout->columns.count; i++)
        if (layout->columns.items[i].slot == BRAID_NO_COLUMN)
            return fail_missing_column(s, &layout->columns.items[i], count);
    return BRAID_OK;
}

static braid_status name_columns(settling *s, size_t count, size_t first_slot)
{
    braid_layout *layout = s->layout;
    for (size_t slot = 0; slot < first_slot + count; slot++) {
        const char *name = slot < first_slot ? "" : name_in(s, s->cells[slot - first_slot]);
        if (!name)
            return braid_fail_memory(s->error);
        BRAID_TRY(braid_layout_add_column(layout, braid_string(name), BRAID_TYPE_NULL, slot, s->error));
        layout->columns.items[slot].is_unnamed = !*name;
    }
    return BRAID_OK;
}

static bool most_rows_end_empty(const braid_csv_table *table)
{
    size_t empty = 0;
    for (size_t i = table->first_row; i < table->count; i++)
        empty += table->rows[i].ends_empty && table->rows[i].width == table->width;
    return 2 * empty > table->count - table->first_row;
}

static braid_status fail_extra_cell(const settling *s)
{
    (void)braid_fail(
        s->error, BRAID_ERR_DATA,
        "the rows have one cell more than the header, which may be a row label or come from a decimal comma");
    braid_error_hint(s->error,
                     "Set decimal = '.' if the first cell labels the row; else put quotes around the numbers.");
    return blame_row(s, s->table->first_row, BRAID_ERR_DATA);
}

static braid_status use_header(settling *s)
{
    braid_layout *layout = s->layout;
    const braid_csv_table *table = s->table;
    const braid_csv_row *header = &table->rows[table->header];
    braid_record record;
    if (split_at(s, table->delimiter, header->start, &record) == BRAID_SPLIT_FAULT)
        return blame_row(s, table->header, braid_fail(s->error, BRAID_ERR_DATA, "in the header, %s", record.fault));
    if (header->width > CELL_ROOM)
        return braid_fail(s->error, BRAID_ERR_LIMIT, "%s has more than the limit of %d columns", layout->name,
                          BRAID_MAX_COLUMNS);
    const size_t first_slot = braid_csv_table_has_row_labels(table, table->header);
    if (first_slot && layout->options->decimal != '.' && braid_csv_table_may_split_numbers(table))
        return fail_extra_cell(s);
    if (!layout->options->header && !table->named && braid_csv_table_header_fits_rows(table))
        BRAID_TRY(braid_notice_first_row(layout, line_of(s, table->header), true, s->error));
    // Either the header or the rows may end with a delimiter that the other lacks.
    const size_t count = header->width - (header->ends_empty && header->width == table->width + 1);
    layout->allows_spare_cell = !first_slot && table->width == count + 1 && most_rows_end_empty(table);
    layout->header = braid_arena_string(&layout->arena, record.start, (size_t)(record.stop - record.start));
    if (!layout->header)
        return braid_fail_memory(s->error);
    BRAID_TRY(layout->columns.count ? match_columns(s, count, first_slot) : name_columns(s, count, first_slot));
    return braid_layout_link_slots(layout, first_slot + count, s->error);
}

/// A word beside numbers may head a table whose other columns have numbers for names. Declared columns that fit the
/// rows speak against that.
static bool may_have_header(const settling *s)
{
    const braid_csv_table *table = s->table;
    if (s->layout->options->header != BRAID_HEADER_AUTO || table->first_row >= table->count)
        return false;
    const bool starts_with_word = table->rows[table->first_row].words & 1;
    return (starts_with_word && !s->layout->request->column_count) || braid_csv_table_starts_oddly(table);
}

static braid_status use_positions(settling *s)
{
    braid_layout *layout = s->layout;
    const braid_csv_table *table = s->table;
    const size_t declared = layout->columns.count;
    if (!declared && !table->count) {
        (void)braid_fail(s->error, BRAID_ERR_DATA, "%s %s", layout->name,
                         s->sample->is_final ? "is empty, so its columns cannot be inferred"
                                             : "has no whole row in its first 4 MiB to infer columns from");
        braid_error_hint(s->error, "Declare the columns.");
        return BRAID_ERR_DATA;
    }
    if (declared && table->count && !layout->options->header && table->width != declared) {
        (void)braid_fail(s->error, BRAID_ERR_DATA,
                         "no header names the column \"%s\", and the rows are %zu cells wide, not %zu",
                         layout->columns.items[0].name, table->width, declared);
        braid_error_hint(s->error, "Declare a column for each cell, in order; or try delimiter, skip or format.");
        return blame_row(s, BRAID_MIN(table->first_row, table->count - 1), BRAID_ERR_DATA);
    }
    if (may_have_header(s))
        BRAID_TRY(braid_notice_first_row(layout, line_of(s, table->first_row), false, s->error));
    for (size_t slot = 0; !declared && slot < table->width; slot++)
        BRAID_TRY(braid_layout_add_column(layout, braid_bytes("", 0), BRAID_TYPE_NULL, slot, s->error));
    return braid_layout_link_slots(layout, layout->columns.count, s->error);
}

/// After a rotation a writer may go on with rows, or start with the same header again. Either keeps the layout.
static bool continues_earlier_file(settling *s)
{
    braid_csv_table *table = s->table;
    const char *header = s->layout->header;
    if (header && has_header(table)) {
        const braid_csv_row *row = &table->rows[table->header], *first = &table->rows[0];
        const size_t length = (size_t)(braid_line_stop(row->start, row->next) - row->start);
        if (strlen(header) == length && memcmp(header, row->start, length) == 0)
            return true;
        if (first->width != s->layout->slots.count && !first->has_data)
            return false;
    }
    if (!table->named)
        table->first_row = 0;
    return !table->named;
}

/// False if the row lacks a cell for some slot.
static bool split_row(const settling *s, size_t row)
{
    braid_record record;
    return split_at(s, s->layout->delimiter, s->table->rows[row].start, &record) == BRAID_SPLIT_RECORD &&
           BRAID_MIN(record.cell_count, CELL_ROOM) >= s->layout->slots.count;
}

/// A row of units stays in the text, to be rejected in its turn like any other row that cannot be read.
static braid_status look_for_units(settling *s)
{
    const braid_csv_table *table = s->table;
    const size_t first = table->first_row;
    if (!has_header(table) || first != table->header + 1 || first == table->count || table->rows[first].has_data)
        return BRAID_OK;
    int *weights = BRAID_ARENA_NEW(&s->scratch, int, s->layout->slots.count);
    if (!weights)
        return braid_fail_memory(s->error);
    for (size_t row = first + 1; row < table->count && row <= first + ROWS_WEIGHED; row++)
        if (split_row(s, row))
            braid_csv_weigh_cells(s->layout, s->cells, weights);
    const bool is_alone = first + 1 == table->count && !s->sample->is_final;
    if (split_row(s, first) && braid_csv_holds_units(s->layout, s->cells, is_alone ? NULL : weights))
        s->sample->state = BRAID_AT_UNITS;
    return BRAID_OK;
}

static braid_status settle_with(settling *s)
{
    braid_layout *layout = s->layout;
    s->cells = braid_arena_take(&s->scratch, CELL_ROOM * sizeof *s->cells);
    s->table = braid_arena_take(&s->scratch, sizeof *s->table);
    s->rival = braid_arena_take(&s->scratch, sizeof *s->rival);
    if (!s->cells || !s->table || !s->rival)
        return braid_fail_memory(s->error);
    BRAID_TRY(choose_table(s));
    const braid_csv_table *table = s->table;
    const bool continues = s->sample->is_rotated && (table->count || s->sample->is_all) && continues_earlier_file(s);
    if (continues ? table->first_row == table->count && !s->sample->is_all : needs_more(s))
        return BRAID_OK;
    s->sample->is_settled = true;
    s->sample->data = table->first_row ? table->rows[table->first_row - 1].next : s->text;
    if (continues)
        return look_for_units(s);
    layout->delimiter = table->delimiter;
    layout->marks = (braid_mark_set){table->delimiter, '"', false};
    layout->can_rush = true;
    BRAID_TRY(has_header(table) ? use_header(s) : use_positions(s));
    return look_for_units(s);
}

braid_status braid_csv_settle(braid_layout *layout, braid_sample *sample, braid_error *error)
{
    settling s = {.layout = layout, .sample = sample, .text = sample->text, .error = error};
    s.scratch.memory = layout->arena.memory;
    const braid_status status = settle_with(&s);
    braid_arena_fini(&s.scratch);
    return status;
}
