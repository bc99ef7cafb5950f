#include "notices.h"

#include "times.h"

enum { MOST_NOTICES = 10 };

/// `notice` is NULL if memory ran out.
static braid_status keep(braid_layout *layout, const char *notice, braid_error *error)
{
    return notice && braid_arena_push(&layout->arena, &layout->notices, notice) ? BRAID_OK : braid_fail_memory(error);
}

static braid_status add_about(braid_layout *layout, const braid_file_column *column, const char *notice,
                              braid_error *error)
{
    if (notice && layout->notices.count >= MOST_NOTICES)
        notice = braid_arena_print(&layout->arena, "%s has more such columns, starting with \"%s\".", layout->name,
                                   column->name);
    return keep(layout, notice, error);
}

static braid_status add(braid_layout *layout, const braid_file_column *column, const braid_witness *witness,
                        const char *finding, braid_error *error)
{
    const char *notice = braid_arena_print(&layout->arena, "%s, line %llu: \"%s\" in column \"%s\" %s", layout->name,
                                           (unsigned long long)witness->line, witness->text, column->name, finding);
    return add_about(layout, column, notice, error);
}

static braid_status notice_text(braid_layout *layout, const braid_file_column *column, const braid_cell_tally *tally,
                                braid_error *error)
{
    static const char *const findings[] = {
        [BRAID_NUMBERS] = "makes it TEXT, though it holds mostly numbers. Declare the column as DOUBLE to reject such "
                          "rows, or set the option null to that value.",
        [BRAID_TIMES] = "makes it TEXT, though it holds mostly times. Declare the column as TIMESTAMP to reject such "
                        "rows, or set the option null to that value."};
    for (braid_family family = 0; family < BRAID_COUNT(findings); family++)
        if (tally->strays[family].line && 2 * tally->members[family] > tally->values)
            return add(layout, column, &tally->strays[family], findings[family], error);
    if (!tally->values || tally->has_bare_value || !(~tally->misfits & BRAID_FITS_NUMBER))
        return BRAID_OK;
    return add(layout, column, &tally->first,
               "is a JSON string, so the column is TEXT, though all its values spell numbers. Declare the column as "
               "DOUBLE or BIGINT to read them as numbers.",
               error);
}

static braid_status notice_no_value(braid_layout *layout, const braid_file_column *column, braid_error *error)
{
    return add_about(layout, column,
                     braid_arena_print(&layout->arena,
                                       "%s: column \"%s\" has no value in the first rows, so it is TEXT. Declare the "
                                       "columns if it is to hold numbers or times.",
                                       layout->name, column->name),
                     error);
}

static braid_status notice_epochs(braid_layout *layout, const braid_file_column *column, const braid_cell_tally *tally,
                                  braid_error *error)
{
    if (tally->serial.line && 2 * tally->serials > tally->values)
        return add(layout, column, &tally->serial,
                   "is read as seconds since 1970, but looks like a spreadsheet's date. Set time_unit = 'spreadsheet' "
                   "if it is one, or else time_unit = 's'.",
                   error);
    if (2 * tally->compact_dates <= tally->members[BRAID_NUMBERS])
        return BRAID_OK;
    const char *finding = braid_arena_print(&layout->arena,
                                            "is read as an epoch number, but looks like a date. Set time_format = '%s' "
                                            "if it is one, or else set time_unit.",
                                            braid_time_compact_format(braid_string(tally->compact.text)));
    return finding ? add(layout, column, &tally->compact, finding, error) : braid_fail_memory(error);
}

braid_status braid_notice_column(braid_layout *layout, const braid_file_column *column, const braid_cell_tally *tally,
                                 braid_error *error)
{
    if (layout->notices.count > MOST_NOTICES)
        return BRAID_OK;
    if (column->type == BRAID_TYPE_TEXT && !layout->request->column_count)
        return layout->can_wait && !tally->values ? notice_no_value(layout, column, error)
                                                  : notice_text(layout, column, tally, error);
    if (column->type != BRAID_TYPE_TIMESTAMP || layout->options->time_format)
        return BRAID_OK;
    if (tally->short_dates.lead > 0 && !layout->options->date_order)
        return add(layout, column, &tally->short_dates.first,
                   "is read with the year last, but that number changes more often than the first. Set time_format, "
                   "as in '%y/%m/%d', if the year comes first, or else set date_order.",
                   error);
    return layout->options->time_unit_ns ? BRAID_OK : notice_epochs(layout, column, tally, error);
}

braid_status braid_notice_row_numbers(braid_layout *layout, const braid_cell_tally *tally, braid_error *error)
{
    const braid_witness *first = &tally->first;
    if (!first->line || strcmp(first->text, "0") == 0 || strcmp(first->text, "1") == 0)
        return BRAID_OK;
    return keep(
        layout,
        braid_arena_print(&layout->arena,
                          "%s, line %llu: the first column has no name and is left out as row numbers, though it "
                          "starts at %s. To read it, name it in the file, or set header = false and skip.",
                          layout->name, (unsigned long long)first->line, first->text),
        error);
}

braid_status braid_notice_first_row(braid_layout *layout, uint64_t line, bool is_header, braid_error *error)
{
    const char *finding = is_header ? "the header, but may be data. Set header = false if it is, or else header = true."
                                    : "data, but may be a header. Set header = true if it is one, skip if it is a "
                                      "title, or else header = false.";
    return keep(layout,
                braid_arena_print(&layout->arena, "%s, line %llu: the first row is read as %s", layout->name,
                                  (unsigned long long)line, finding),
                error);
}

static bool may_hold_epochs(const braid_layout *layout)
{
    if (layout->format && layout->format->knows_types)
        return false;
    for (size_t i = 0; i < layout->columns.count; i++) {
        const braid_file_column *column = &layout->columns.items[i];
        if (column->type == BRAID_TYPE_TIMESTAMP &&
            (layout->request->column_count || braid_layout_is_time_column(layout, column)))
            return true;
    }
    return false;
}

braid_status braid_notice_idle_time_unit(braid_layout *layout, braid_error *error)
{
    const braid_read_options *options = layout->options;
    if (!options->time_unit_ns || (!options->time_format && may_hold_epochs(layout)))
        return BRAID_OK;
    const char *reason = options->time_format ? "time_format replaces it. Leave one of them out."
                                              : "no column of numbers is read as a time. Declare one as TIMESTAMP, or "
                                                "name it in a WATERMARK.";
    return keep(layout, braid_arena_print(&layout->arena, "%s: time_unit has no effect, as %s", layout->name, reason),
                error);
}

braid_status braid_notice_replaced_file(braid_layout *layout, braid_error *error)
{
    return keep(layout,
                braid_arena_print(&layout->arena,
                                  "%s was replaced or cut while nothing followed it; it is read from its start, and "
                                  "any rows that the old file gained meanwhile are missing",
                                  layout->name),
                error);
}

void braid_notice_stray_field(const braid_layout *layout, braid_value key)
{
    braid_stray_field *stray = layout->stray;
    unsigned none = BRAID_STRAY_NONE;
    if (!stray || atomic_load_explicit(&stray->state, memory_order_relaxed) != none ||
        !atomic_compare_exchange_strong(&stray->state, &none, BRAID_STRAY_CLAIMED))
        return;
    (void)braid_fail(&stray->notice, BRAID_ERR_DATA,
                     "%s: fields that the first rows lacked are left out. Declare the columns to read them; the first "
                     "is \"%.*s\"",
                     layout->name, (int)key.length, key.bytes);
    atomic_store(&stray->state, BRAID_STRAY_FOUND);
}
