/// The format in which each line, or each message, is a row of one column.
#include "layout.h"

braid_status braid_raw_check_columns(const braid_read_request *request, braid_error *error)
{
    const braid_type type = request->column_count ? request->columns[0].type : BRAID_TYPE_TEXT;
    if (request->column_count <= 1 && (type == BRAID_TYPE_TEXT || type == BRAID_TYPE_BYTES))
        return BRAID_OK;
    (void)braid_fail(error, BRAID_ERR_INVALID, "format 'raw' fills one TEXT or BYTES column");
    braid_error_hint(error, "Declare one column, such as (line TEXT), and compute the others from it with AS.");
    return BRAID_ERR_INVALID;
}

static braid_status settle(braid_layout *layout, braid_sample *sample, braid_error *error)
{
    sample->is_settled = sample->is_all || sample->text < sample->end;
    if (!layout->columns.count)
        BRAID_TRY(braid_layout_add_column(layout, braid_string("line"), BRAID_TYPE_TEXT, 0, error));
    return braid_layout_link_slots(layout, 1, error);
}

static braid_split take_cell(const braid_layout *layout, braid_text_record *record)
{
    const bool is_text = layout->columns.items[0].type == BRAID_TYPE_TEXT;
    record->cells[0] = (braid_cell){braid_bytes(record->start, (size_t)(record->stop - record->start)),
                                    is_text ? BRAID_CELL_QUOTED : BRAID_CELL_VALUE};
    return BRAID_SPLIT_RECORD;
}

static braid_split split_line(const braid_layout *layout, braid_text_record *record)
{
    return braid_record_take_line(record) ? take_cell(layout, record) : BRAID_SPLIT_UNFINISHED;
}

static braid_split split_message(const braid_layout *layout, braid_text_record *record)
{
    record->next = record->stop = record->end;
    return take_cell(layout, record);
}

const braid_format_reader braid_raw_reader = {
    .settle = settle, .split = split_line, .guess_boundary = braid_guess_line_boundary, .knows_types = true};
const braid_format_reader braid_raw_message_reader = {.split = split_message};
