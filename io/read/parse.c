/// Turning a chunk's records into rows, good and bad.
#include "../excerpt.h"
#include "chunk.h"

enum { BAD_ROWS_AT_ONCE = 256, QUOTED_BYTES = 60 };

static const char *describe_cell(braid_chunk *chunk, const braid_file_column *column, braid_value text,
                                 braid_conversion result)
{
    braid_arena *arena = &chunk->arena;
    const braid_read_options *options = chunk->layout->options;
    const char *fault;
    if (result == BRAID_SKIPPED_TIME)
        fault = braid_arena_print(arena, "does not exist in %s", braid_zone_name(options->zone));
    else if (result == BRAID_INEXACT)
        fault = "is too large for the DOUBLE that the first rows suggested; declare the column as BIGINT";
    else if (column->type == BRAID_TYPE_TIMESTAMP && options->time_format)
        fault = braid_arena_print(arena, "does not match time_format '%s'", options->time_format);
    else
        fault = braid_arena_print(arena, "is not a valid %s", braid_type_name(column->type));
    const braid_value shown = braid_text_excerpt(arena, text.bytes, text.bytes + text.length, QUOTED_BYTES);
    if (!fault || shown.is_null)
        return NULL;
    return braid_arena_print(arena, "\"%.*s%s\" in column \"%s\" %s", (int)shown.length, shown.bytes,
                             shown.length < text.length ? "..." : "", column->name, fault);
}

static const char *describe_record(braid_chunk *chunk, const braid_text_record *record)
{
    if (record->is_bad_json)
        return braid_arena_print(&chunk->arena, "invalid JSON: %s", record->fault);
    if (!record->cell_count)
        return record->fault;
    return braid_arena_print(&chunk->arena, "%s: %zu instead of %zu", record->fault, record->cell_count,
                             chunk->layout->slots.count);
}

/// A NULL `cause` means that memory ran out.
static braid_conversion reject(braid_chunk *chunk, const braid_text_record *record, const char *cause)
{
    const braid_bad_row row = {chunk->rows, braid_chunk_line_of(chunk, record), cause,
                               braid_text_excerpt(&chunk->arena, record->start, record->stop, BRAID_RAW_BYTES)};
    const bool is_kept = cause && !row.raw.is_null && braid_array_push(chunk->text.memory, &chunk->bad_rows, row);
    return is_kept ? BRAID_NOT_OF_TYPE : BRAID_OUT_OF_MEMORY;
}

static braid_conversion store(braid_chunk *chunk, const braid_text_record *record)
{
    const braid_layout *layout = chunk->layout;
    if (record->fault)
        return reject(chunk, record, describe_record(chunk, record));
    for (size_t i = 0; i < layout->columns.count; i++) {
        const braid_file_column *column = &layout->columns.items[i];
        if (!column->is_parsed)
            continue;
        const braid_cell cell = record->cells[column->slot];
        const braid_conversion result =
            braid_cell_convert(layout, column, cell, &chunk->arena, braid_chunk_values(chunk, column) + chunk->rows);
        if (result == BRAID_UNSETTLED || result == BRAID_OUT_OF_MEMORY)
            return result;
        if (result == BRAID_CONVERTED)
            continue;
        braid_value text;
        const bool has_text = braid_cell_text(cell, &chunk->arena, &text);
        return reject(chunk, record, has_text ? describe_cell(chunk, column, text, result) : NULL);
    }
    chunk->lines[chunk->rows++] = braid_chunk_line_of(chunk, record);
    return BRAID_CONVERTED;
}

void braid_chunk_parse(braid_chunk *chunk)
{
    if (chunk->pause != BRAID_PAUSE_FULL || !braid_chunk_load(chunk))
        return;
    braid_text_record record;
    while (chunk->rows < chunk->row_room && chunk->bad_rows.count < BAD_ROWS_AT_ONCE &&
           braid_chunk_find(chunk, &record)) {
        const braid_conversion result = store(chunk, &record);
        if (result == BRAID_UNSETTLED) {
            chunk->pause = BRAID_PAUSE_UNSETTLED;
            return;
        }
        if (result == BRAID_OUT_OF_MEMORY) {
            chunk->pause = BRAID_PAUSE_FAILED;
            (void)braid_fail_memory(&chunk->error);
            return;
        }
        braid_chunk_pass(chunk, &record, true);
    }
}
