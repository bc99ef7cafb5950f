#include "rush.h"

#include "lanes.h"
#include "quick.h"
#include "times.h"

enum { FIRST_BLOCK_ROWS = 4, MOST_BLOCK_ROWS = 256 };

/// Convert a cell the long way. False if its row is not plain after all.
static BRAID_NOINLINE bool convert_slowly(braid_chunk *chunk, const braid_file_column *column, braid_value *value)
{
    braid_cell cell = {braid_bytes(value->bytes, value->length), value->is_null};
    if (cell.kind == BRAID_CELL_BARE)
        cell.value = braid_trim(value->bytes, value->bytes + value->length);
    *value = braid_null();
    if (cell.kind == BRAID_CELL_ABSENT || (cell.kind == BRAID_CELL_BARE && !cell.value.length))
        return true;
    if (cell.kind == BRAID_CELL_JSON && cell.value.length == 4 && memcmp(cell.value.bytes, "null", 4) == 0)
        return true;
    if (cell.kind == BRAID_CELL_JSON && !braid_is_json_value(cell.value.bytes, cell.value.length))
        return false;
    if (chunk->is_quick_only)
        return column->type == BRAID_TYPE_JSON || (column->type == BRAID_TYPE_TEXT && cell.kind != BRAID_CELL_JSON);
    if (cell.kind == BRAID_CELL_JSON_TEXT)
        cell = (braid_cell){braid_bytes(cell.value.bytes - 1, cell.value.length + 2), BRAID_CELL_JSON};
    return braid_cell_convert(chunk->layout, column, cell, &chunk->arena, value) == BRAID_CONVERTED;
}

/// What the quick readers need for one column.
typedef struct {
    char decimal;
    bool local_is_utc, reads_epochs;
    int64_t unit_ns;
    braid_time_memo memo;
} conventions;

BRAID_INLINE bool convert_quickly(braid_type type, conventions *c, braid_value cell, braid_value *out)
{
    const char *text = cell.bytes;
    const size_t length = cell.length;
    const braid_cell_kind kind = cell.is_null;
    *out = braid_integer(length == 4);
    switch (type) {
    case BRAID_TYPE_TEXT:
        *out = braid_bytes(text, length);
        if (kind == BRAID_CELL_BARE)
            return length && text[0] != ' ' && text[length - 1] != ' ';
        return kind == BRAID_CELL_QUOTED || kind == BRAID_CELL_JSON_TEXT;
    case BRAID_TYPE_DOUBLE:
        return braid_quick_real(text, length, (char)(kind == BRAID_CELL_JSON ? '.' : c->decimal), &out->real);
    case BRAID_TYPE_BIGINT:
        return braid_quick_integer(text, length, &out->integer);
    case BRAID_TYPE_TIMESTAMP:
        if (length >= 19)
            return braid_quick_time(text, length, c->local_is_utc, &c->memo, &out->integer);
        return c->reads_epochs && braid_quick_integer(text, length, &out->integer) && out->integer >= 0 &&
               braid_epoch_convert(out->integer, c->unit_ns, &out->integer);
    case BRAID_TYPE_BOOLEAN:
        return length == 4 ? memcmp(text, "true", 4) == 0 : length == 5 && memcmp(text, "false", 5) == 0;
    default:
        return false;
    }
}

BRAID_INLINE bool is_null_number(const braid_read_options *options, braid_type type, braid_value value)
{
    return (type == BRAID_TYPE_DOUBLE && braid_is_null_number(options, value.real)) ||
           (type == BRAID_TYPE_BIGINT && braid_is_null_number(options, (double)value.integer));
}

BRAID_INLINE size_t convert_in_lanes(braid_type type, const conventions *c, braid_value *cells, size_t count)
{
    return type == BRAID_TYPE_DOUBLE ? braid_lanes_reals(cells, count, c->decimal)
                                     : braid_lanes_times(cells, count, c->local_is_utc);
}

/// Returns how many of the cells could be converted. `type` is a constant, so that each type gets a loop of its own.
BRAID_INLINE size_t convert_cells(braid_type type, braid_chunk *chunk, const braid_file_column *column, size_t count)
{
    const braid_read_options *options = chunk->layout->options;
    conventions c = {.decimal = atomic_load_explicit(&column->decimal, memory_order_relaxed),
                     .local_is_utc = !options->zone,
                     .reads_epochs = !chunk->is_quick_only && options->time_unit_ns != BRAID_SPREADSHEET_DAY_NS,
                     .unit_ns = options->time_unit_ns,
                     .memo = BRAID_NO_TIME_MEMO};
    // The `null` option may spell what is otherwise a plain value, such as -9999.
    const char *null = options->null_spelling;
    const size_t null_length = null ? strlen(null) : SIZE_MAX;
    const bool has_lanes = !null && (type == BRAID_TYPE_DOUBLE || type == BRAID_TYPE_TIMESTAMP);
    braid_value *values = braid_chunk_values(chunk, column) + chunk->rows;
    for (size_t i = 0, next_try = 0; i < count; i++) {
        if (has_lanes && i == next_try) {
            const size_t done = convert_in_lanes(type, &c, values + i, count - i);
            next_try = i + done + (done ? BRAID_LANES : 8 * BRAID_LANES);
            if ((i += done) == count)
                break;
        }
        braid_value value;
        const bool may_be_null =
            BRAID_UNLIKELY(values[i].length == null_length) && null && values[i].bytes[0] == null[0];
        if (BRAID_LIKELY(!may_be_null && convert_quickly(type, &c, values[i], &value) &&
                         !(null && is_null_number(options, type, value))))
            values[i] = value;
        else if (!convert_slowly(chunk, column, &values[i]))
            return i;
    }
    return count;
}

BRAID_VECTOR_CLONES static size_t convert_column(braid_chunk *chunk, const braid_file_column *column, size_t count)
{
    if (column->type == BRAID_TYPE_TEXT)
        return convert_cells(BRAID_TYPE_TEXT, chunk, column, count);
    if (column->type == BRAID_TYPE_DOUBLE)
        return convert_cells(BRAID_TYPE_DOUBLE, chunk, column, count);
    if (column->type == BRAID_TYPE_BIGINT)
        return convert_cells(BRAID_TYPE_BIGINT, chunk, column, count);
    if (column->type == BRAID_TYPE_TIMESTAMP && !chunk->layout->options->time_format)
        return convert_cells(BRAID_TYPE_TIMESTAMP, chunk, column, count);
    if (column->type == BRAID_TYPE_BOOLEAN)
        return convert_cells(BRAID_TYPE_BOOLEAN, chunk, column, count);
    return convert_cells(BRAID_TYPE_NULL, chunk, column, count);
}

static bool aim_targets(braid_chunk *chunk)
{
    const braid_layout *layout = chunk->layout;
    if (!braid_array_reserve(chunk->text.memory, &chunk->targets, layout->slots.count))
        return false;
    for (size_t slot = 0; slot < layout->slots.count; slot++) {
        const uint32_t index = layout->slots.items[slot];
        const bool is_parsed = index != BRAID_NO_COLUMN && layout->columns.items[index].is_parsed;
        chunk->targets.items[slot] = is_parsed ? braid_chunk_values(chunk, &layout->columns.items[index]) : NULL;
    }
    return true;
}

// Blocks start small, as all that is found after a row that is not plain is found in vain.
size_t braid_rush(braid_chunk *chunk, braid_row_finder *find, uint32_t lines_before, uint32_t lines)
{
    const braid_layout *layout = chunk->layout;
    const size_t first = chunk->rows;
    uint32_t ends[MOST_BLOCK_ROWS];
    bool goes_on = aim_targets(chunk);
    for (size_t block = FIRST_BLOCK_ROWS; goes_on; block = BRAID_MIN(2 * block, MOST_BLOCK_ROWS)) {
        size_t count = find(chunk, BRAID_MIN(block, chunk->row_room - chunk->rows), ends);
        for (size_t i = 0; i < layout->columns.count && count; i++)
            if (layout->columns.items[i].is_parsed)
                count = convert_column(chunk, &layout->columns.items[i], count);
        uint32_t *numbers = chunk->lines + chunk->rows, line = chunk->line + lines_before;
        for (size_t i = 0; i < count; i++, line += lines)
            numbers[i] = line;
        chunk->line = line - lines_before;
        chunk->rows += count;
        chunk->cursor = count ? ends[count - 1] : chunk->cursor;
        goes_on = count == block;
    }
    return chunk->rows - first;
}
