#include "csv_sampler.h"

#include "../excerpt.h"

#include <strings.h>

enum { CELLS_CLASSED = 64 };

braid_split braid_csv_sampler_split(const braid_csv_sampler *s, char delimiter, const char *at,
                                    braid_text_record *record)
{
    *record = (braid_text_record){.from = at,
                                  .start = at,
                                  .end = s->sample->end,
                                  .is_final = s->sample->is_final,
                                  .cells = s->cells,
                                  .cell_room = BRAID_CSV_CELL_ROOM};
    return braid_csv_split_cells(s->layout, delimiter, record);
}

const char *braid_csv_sampler_name(braid_csv_sampler *s, braid_cell cell)
{
    if (s->layout->legacy && !braid_utf8_valid(cell.value.bytes, cell.value.length) &&
        braid_cell_recode(s->layout, &cell, &s->scratch) == BRAID_OUT_OF_MEMORY)
        return NULL;
    braid_value text;
    if (!braid_cell_text(cell, &s->scratch, &text))
        return NULL;
    text = braid_trim(text.bytes, text.bytes + text.length);
    text = braid_text_excerpt(&s->scratch, text.bytes, text.bytes + text.length, text.length);
    return text.is_null ? NULL : braid_arena_string(&s->scratch, text.bytes, text.length);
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

static braid_status describe_row(braid_csv_sampler *s, const braid_text_record *record, braid_csv_row *row)
{
    const braid_layout *layout = s->layout;
    const braid_cell *first = &s->cells[0];
    const size_t count = BRAID_MIN(record->cell_count, BRAID_CSV_CELL_ROOM);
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
        const char *name = braid_csv_sampler_name(s, s->cells[i]);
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

static braid_status read_table(braid_csv_sampler *s, char delimiter, braid_csv_table *table)
{
    table->delimiter = delimiter;
    table->count = 0;
    bool follows_blank = false;
    braid_text_record record;
    for (const char *at = s->text; at < s->sample->end && table->count < BRAID_CSV_SAMPLE_ROWS; at = record.next) {
        const braid_split split = braid_csv_sampler_split(s, delimiter, at, &record);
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
static char take_stated_delimiter(braid_csv_sampler *s)
{
    const char *stop = braid_line_stop(s->text, s->sample->end);
    char stated = 0;
    if (stop - s->text == 5 && strncasecmp(s->text, "sep=", 4) == 0 && s->text[4] > 0 && s->text[4] != '"') {
        stated = s->text[4];
        s->text = braid_line_after(stop, s->sample->end);
    }
    return (char)(s->layout->options->delimiter ? s->layout->options->delimiter : stated);
}

braid_status braid_csv_sampler_choose(braid_csv_sampler *s)
{
    s->cells = braid_arena_take(&s->scratch, BRAID_CSV_CELL_ROOM * sizeof *s->cells);
    s->table = braid_arena_take(&s->scratch, sizeof *s->table);
    s->rival = braid_arena_take(&s->scratch, sizeof *s->rival);
    if (!s->cells || !s->table || !s->rival)
        return braid_fail_memory(s->error);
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
