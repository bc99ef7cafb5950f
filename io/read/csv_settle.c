/// Settling a CSV file: its delimiter, where its rows start, and which cell each column takes.
#include "csv_sampler.h"
#include "notices.h"

enum { MOST_TITLES_AWAITED = 12, ROWS_WEIGHED = 16 };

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
    const bool fits_by_position = !braid_csv_table_has_header(table) && table->width == declared;
    return !fits_by_position && table->count < MOST_TITLES_AWAITED;
}

/// A header is not enough, as it takes a row to show how the two line up.
static bool needs_more(const braid_csv_sampler *s)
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

static uint64_t line_of(const braid_csv_sampler *s, size_t row)
{
    return s->sample->line + braid_count_line_ends(s->sample->text, s->table->rows[row].start);
}

static braid_status blame_row(const braid_csv_sampler *s, size_t row, braid_status status)
{
    return braid_layout_blame(s->layout, line_of(s, row), status, s->error);
}

static braid_status fail_missing_column(braid_csv_sampler *s, const braid_file_column *column, size_t count)
{
    braid_nearest nearest = {.wanted = column->name};
    for (size_t i = 0; i < count; i++) {
        const char *name = braid_csv_sampler_name(s, s->cells[i]);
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

static braid_status match_columns(braid_csv_sampler *s, size_t count, size_t first_slot)
{
    braid_layout *layout = s->layout;
    for (size_t i = 0; i < layout->columns.count; i++)
        layout->columns.items[i].slot = BRAID_NO_COLUMN;
    for (size_t i = 0; i < count; i++) {
        const char *name = braid_csv_sampler_name(s, s->cells[i]);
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

static braid_status name_columns(braid_csv_sampler *s, size_t count, size_t first_slot)
{
    braid_layout *layout = s->layout;
    for (size_t slot = 0; slot < first_slot + count; slot++) {
        const char *name = slot < first_slot ? "" : braid_csv_sampler_name(s, s->cells[slot - first_slot]);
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

static braid_status fail_extra_cell(const braid_csv_sampler *s)
{
    (void)braid_fail(
        s->error, BRAID_ERR_DATA,
        "the rows have one cell more than the header, which may be a row label or come from a decimal comma");
    braid_error_hint(s->error,
                     "Set decimal = '.' if the first cell labels the row; else put quotes around the numbers.");
    return blame_row(s, s->table->first_row, BRAID_ERR_DATA);
}

static braid_status use_header(braid_csv_sampler *s)
{
    braid_layout *layout = s->layout;
    const braid_csv_table *table = s->table;
    const braid_csv_row *header = &table->rows[table->header];
    braid_text_record record;
    if (braid_csv_sampler_split(s, table->delimiter, header->start, &record) == BRAID_SPLIT_FAULT)
        return blame_row(s, table->header, braid_fail(s->error, BRAID_ERR_DATA, "in the header, %s", record.fault));
    if (header->width > BRAID_CSV_CELL_ROOM)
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
static bool may_have_header(const braid_csv_sampler *s)
{
    const braid_csv_table *table = s->table;
    if (s->layout->options->header != BRAID_HEADER_AUTO || table->first_row >= table->count)
        return false;
    const bool starts_with_word = table->rows[table->first_row].words & 1;
    return (starts_with_word && !s->layout->request->column_count) || braid_csv_table_starts_oddly(table);
}

static braid_status use_positions(braid_csv_sampler *s)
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
static bool continues_earlier_file(braid_csv_sampler *s)
{
    braid_csv_table *table = s->table;
    const char *header = s->layout->header;
    if (header && braid_csv_table_has_header(table)) {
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
static bool split_row(const braid_csv_sampler *s, size_t row)
{
    braid_text_record record;
    return braid_csv_sampler_split(s, s->layout->delimiter, s->table->rows[row].start, &record) == BRAID_SPLIT_RECORD &&
           BRAID_MIN(record.cell_count, BRAID_CSV_CELL_ROOM) >= s->layout->slots.count;
}

/// A row of units stays in the text, to be rejected in its turn like any other row that cannot be read.
static braid_status look_for_units(braid_csv_sampler *s)
{
    const braid_csv_table *table = s->table;
    const size_t first = table->first_row;
    if (!braid_csv_table_has_header(table) || first != table->header + 1 || first == table->count ||
        table->rows[first].has_data)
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

static braid_status settle_with(braid_csv_sampler *s)
{
    braid_layout *layout = s->layout;
    BRAID_TRY(braid_csv_sampler_choose(s));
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
    BRAID_TRY(braid_csv_table_has_header(table) ? use_header(s) : use_positions(s));
    return look_for_units(s);
}

braid_status braid_csv_settle(braid_layout *layout, braid_sample *sample, braid_error *error)
{
    braid_csv_sampler s = {.layout = layout, .sample = sample, .text = sample->text, .error = error};
    s.scratch.memory = layout->arena.memory;
    const braid_status status = settle_with(&s);
    braid_arena_fini(&s.scratch);
    return status;
}
