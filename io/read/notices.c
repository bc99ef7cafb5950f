#include "notices.h"

enum { MOST_NOTICES = 10 };

static braid_status add(braid_layout *layout, const braid_file_column *column, const braid_witness *witness,
                        const char *finding, braid_error *error)
{
    const char *notice =
        layout->notices.count < MOST_NOTICES
            ? braid_arena_print(&layout->arena, "%s, line %llu: \"%s\" in column \"%s\" %s", layout->name,
                                (unsigned long long)witness->line, witness->text, column->name, finding)
            : braid_arena_print(&layout->arena, "%s has more such columns, starting with \"%s\".", layout->name,
                                column->name);
    return notice && braid_arena_push(&layout->arena, &layout->notices, notice) ? BRAID_OK : braid_fail_memory(error);
}

static braid_status notice_text(braid_layout *layout, const braid_file_column *column, const braid_tally *tally,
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

static bool has_day_serials(const braid_read_options *options, const braid_tally *tally)
{
    return !options->time_unit_ns && !options->time_format && tally->serial.line && 2 * tally->serials > tally->values;
}

braid_status braid_notice_column(braid_layout *layout, const braid_file_column *column, const braid_tally *tally,
                                 braid_error *error)
{
    if (layout->notices.count > MOST_NOTICES)
        return BRAID_OK;
    if (column->type == BRAID_TYPE_TEXT && !layout->request->column_count)
        return notice_text(layout, column, tally, error);
    if (column->type != BRAID_TYPE_TIMESTAMP || !has_day_serials(layout->options, tally))
        return BRAID_OK;
    return add(layout, column, &tally->serial,
               "is read as seconds since 1970, but looks like a spreadsheet's date. Set time_unit = 'spreadsheet' if "
               "it is one, or else time_unit = 's'.",
               error);
}
