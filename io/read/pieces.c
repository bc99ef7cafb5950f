#include "pieces.h"

bool braid_pieces_prepare(braid_chunk *chunk)
{
    if (!chunk->columns)
        chunk->columns = BRAID_NEW(chunk->text.memory, braid_column, chunk->layout->columns.count);
    return chunk->columns;
}

static braid_piece take_bad_row(braid_chunk *chunk, uint64_t line)
{
    const braid_bad_row *row = &chunk->bad_rows.items[chunk->bad_rows_given++];
    return (braid_piece){.kind = BRAID_PIECE_MALFORMED,
                         .line = line + row->line,
                         .cause = row->cause,
                         .raw = row->raw.bytes,
                         .raw_length = row->raw.length};
}

static braid_piece take_rows(braid_chunk *chunk, uint64_t line, braid_repeats *repeats, size_t count)
{
    static const braid_value nothing = {.is_null = 1};
    const braid_layout *layout = chunk->layout;
    const size_t first = chunk->rows_given;
    for (size_t i = 0; i < layout->columns.count; i++) {
        const braid_file_column *column = &layout->columns.items[i];
        braid_value *values = braid_chunk_values(chunk, column) + first;
        chunk->columns[i] = column->is_wanted ? (braid_column){values, 1} : (braid_column){&nothing, 0};
        if (column->is_wanted && column->type == BRAID_TYPE_TIMESTAMP && layout->options->zone)
            braid_repeats_resolve(&repeats[i], layout->options->zone, values, count);
    }
    chunk->rows_given += count;
    return (braid_piece){.kind = BRAID_PIECE_ROWS,
                         .line = line,
                         .count = count,
                         .columns = chunk->columns,
                         .line_offsets = chunk->lines + first};
}

bool braid_pieces_give(braid_chunk *chunk, uint64_t line, braid_repeats *repeats, size_t most_rows, braid_piece *out)
{
    const bool has_bad_row = chunk->bad_rows_given < chunk->bad_rows.count;
    const size_t last = has_bad_row ? chunk->bad_rows.items[chunk->bad_rows_given].rows_before : chunk->rows;
    const size_t count = BRAID_MIN(last - chunk->rows_given, most_rows);
    if (count)
        *out = take_rows(chunk, line, repeats, count);
    else if (has_bad_row)
        *out = take_bad_row(chunk, line);
    return count || has_bad_row;
}
