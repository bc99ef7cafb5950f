/// A chunk's memory, and stepping through its records.
#include "chunk.h"

enum { LARGE_TEXT_BYTES = 1 << 20 };

braid_chunk *braid_layout_new_chunk(const braid_layout *layout, size_t usual_bytes)
{
    braid_memory *memory = layout->arena.memory;
    braid_chunk *chunk = braid_allocate_lines(memory, sizeof *chunk);
    if (chunk)
        *chunk =
            (braid_chunk){.layout = layout, .usual_bytes = usual_bytes, .text.memory = memory, .arena.memory = memory};
    return chunk;
}

void braid_chunk_free(braid_chunk *chunk)
{
    if (!chunk)
        return;
    braid_buffer_fini(&chunk->text);
    braid_arena_fini(&chunk->arena);
    braid_free(chunk->marks.items);
    braid_free(chunk->cells.items);
    braid_free(chunk->targets.items);
    braid_free(chunk->shape);
    braid_free(chunk->values);
    braid_free(chunk->lines);
    braid_free(chunk->bad_rows.items);
    braid_free(chunk->columns);
    braid_free(chunk);
}

bool braid_text_reserve(braid_buffer *text, size_t length)
{
    if (length + BRAID_TEXT_PADDING <= text->capacity)
        return true;
    // Doubling up to the longest row would hold two large copies at once. Pages that stay untouched cost nothing.
    const size_t ample = length > 2 * LARGE_TEXT_BYTES ? BRAID_RECORD_REACH + LARGE_TEXT_BYTES : 2 * text->capacity;
    const size_t capacity = BRAID_MAX(length + length / 16 + BRAID_TEXT_PADDING, ample);
    char *bytes = braid_allocate_raw(text->memory, capacity);
    if (!bytes)
        return false;
    if (text->length)
        memcpy(bytes, text->bytes, text->length);
    braid_free(text->bytes);
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void braid_chunk_shrink(braid_chunk *chunk)
{
    if (chunk->text.capacity <= 4 * chunk->usual_bytes + LARGE_TEXT_BYTES)
        return;
    braid_buffer_fini(&chunk->text);
    braid_arena_fini(&chunk->arena);
    chunk->arena = (braid_arena){.memory = chunk->text.memory};
    braid_free(chunk->marks.items);
    memset(&chunk->marks, 0, sizeof chunk->marks);
}

void braid_chunk_clear_rows(braid_chunk *chunk)
{
    chunk->rows = chunk->rows_given = chunk->bad_rows.count = chunk->bad_rows_given = 0;
    chunk->pause = BRAID_PAUSE_FULL;
    braid_arena_rewind(&chunk->arena, (braid_arena_mark){0});
}

void braid_chunk_restart(braid_chunk *chunk, braid_parse_state state)
{
    braid_chunk_clear_rows(chunk);
    chunk->cursor = chunk->line = 0;
    chunk->state = chunk->first_state = state;
    chunk->is_marked = chunk->is_utf8 = false;
}

static bool pause_for(braid_chunk *chunk, braid_pause pause)
{
    chunk->pause = pause;
    return false;
}

static bool run_out_of_memory(braid_chunk *chunk)
{
    (void)braid_fail_memory(&chunk->error);
    return pause_for(chunk, BRAID_PAUSE_FAILED);
}

/// The room for rows is bounded, since a few bytes of text can stand for thousands of values.
static bool make_room_for_rows(braid_chunk *chunk)
{
    braid_memory *memory = chunk->text.memory;
    if (chunk->row_room && chunk->store_count == chunk->layout->store_count)
        return true;
    braid_free(chunk->values);
    braid_free(chunk->lines);
    chunk->store_count = chunk->layout->store_count;
    const size_t row_bytes = chunk->layout->store_count * sizeof(braid_value);
    // An odd count keeps the arrays off each other's cache sets.
    chunk->row_room = (4 * chunk->usual_bytes / (row_bytes + sizeof *chunk->lines)) | 1;
    chunk->values = braid_allocate_raw(memory, chunk->row_room * row_bytes);
    chunk->lines = braid_allocate_raw(memory, chunk->row_room * sizeof *chunk->lines);
    if (!chunk->values || !chunk->lines)
        chunk->row_room = 0;
    return chunk->row_room;
}

bool braid_chunk_load(braid_chunk *chunk)
{
    braid_buffer *text = &chunk->text;
    if (!braid_text_reserve(text, text->length) || !make_room_for_rows(chunk))
        return run_out_of_memory(chunk);
    if (chunk->file &&
        braid_file_read_at(chunk->file, text->bytes, text->length, chunk->offset, &chunk->error) != BRAID_OK)
        return pause_for(chunk, BRAID_PAUSE_FAILED);
    chunk->file = NULL;
    memset(text->bytes + text->length, 0, BRAID_TEXT_PADDING);
    if (!chunk->cursor && chunk->follows_carriage_return && text->bytes[0] == '\n')
        chunk->cursor = 1;
    return true;
}

static braid_split split_rest_of_line(braid_text_record *record)
{
    if (braid_record_take_line(record))
        record->state = BRAID_BETWEEN_RECORDS;
    return BRAID_SPLIT_NOTHING;
}

/// Reject the first line of a record whose end will never be seen.
static braid_split give_up(braid_text_record *record, const char *fault)
{
    record->state = braid_record_take_line(record) ? BRAID_BETWEEN_RECORDS : BRAID_IN_LONG_LINE;
    return braid_record_fail(record, fault);
}

static braid_split split_within_limits(braid_chunk *chunk, braid_text_record *record)
{
    static const char too_long[] = "the row is longer than the limit of 16 MiB";
    const size_t left = chunk->text.length - chunk->cursor;
    const char *from = chunk->text.bytes + chunk->cursor;
    const bool is_cut_short = left > BRAID_RECORD_REACH;
    *record = (braid_text_record){.from = from,
                                  .start = from,
                                  .end = from + BRAID_MIN(left, BRAID_RECORD_REACH),
                                  .is_final = chunk->is_final && !is_cut_short,
                                  .state = chunk->state,
                                  .cells = chunk->cells.items,
                                  .cell_room = chunk->layout->slots.count};
    if (chunk->state == BRAID_IN_LONG_LINE)
        return split_rest_of_line(record);
    const braid_split split = chunk->layout->format->split(chunk->layout, record);
    if (split == BRAID_SPLIT_RECORD && record->stop - record->start > BRAID_MAX_ROW_BYTES)
        return braid_record_fail(record, too_long);
    if (split != BRAID_SPLIT_UNFINISHED || (!is_cut_short && !chunk->is_severed))
        return split;
    record->end = from + left;
    if (!is_cut_short)
        return give_up(record, "the file was truncated in the middle of the row");
    if (!record->may_span_lines)
        return give_up(record, record->fault ? record->fault : too_long);
    (void)braid_fail(&chunk->error, BRAID_ERR_LIMIT, "a JSON value is not closed within the limit of 16 MiB for a row");
    chunk->pause = BRAID_PAUSE_FAILED;
    return BRAID_SPLIT_UNFINISHED;
}

/// False if memory ran out.
static bool check_encoding(braid_chunk *chunk, braid_text_record *record)
{
    const braid_layout *layout = chunk->layout;
    if (chunk->is_utf8 || braid_utf8_valid(record->start, (size_t)(record->stop - record->start)))
        return true;
    for (size_t i = 0; i < layout->slots.count && !record->fault; i++) {
        braid_cell *cell = &record->cells[i];
        if (cell->kind == BRAID_CELL_ABSENT || cell->kind == BRAID_CELL_VALUE)
            continue;
        const braid_conversion result =
            layout->legacy ? braid_cell_recode(layout, cell, &chunk->arena) : BRAID_NOT_OF_TYPE;
        if (result == BRAID_OUT_OF_MEMORY)
            return false;
        if (result != BRAID_CONVERTED)
            record->fault = layout->legacy
                                ? "the text is neither UTF-8 nor Windows-1252; the option encoding names another"
                                : "the text is not valid in the file's encoding, which the option encoding sets";
    }
    return true;
}

bool braid_chunk_find(braid_chunk *chunk, braid_text_record *record)
{
    if (!braid_array_reserve(chunk->text.memory, &chunk->cells, chunk->layout->slots.count))
        return run_out_of_memory(chunk);
    while (chunk->cursor < chunk->text.length || (chunk->is_final && chunk->state != BRAID_BETWEEN_RECORDS)) {
        const braid_split split = split_within_limits(chunk, record);
        if (split == BRAID_SPLIT_UNFINISHED)
            break;
        if (split == BRAID_SPLIT_FAULT)
            return true;
        record->fault = NULL;
        if (split == BRAID_SPLIT_RECORD)
            return check_encoding(chunk, record) || run_out_of_memory(chunk);
        braid_chunk_pass(chunk, record, false);
    }
    return chunk->pause != BRAID_PAUSE_FAILED && pause_for(chunk, BRAID_PAUSE_EXHAUSTED);
}

uint32_t braid_chunk_line_of(const braid_chunk *chunk, const braid_text_record *record)
{
    return chunk->line + braid_count_line_ends(record->from, record->start);
}

/// If the text is not all UTF-8, every high byte is marked, so that a rush stops at the rows that need a closer look.
static bool mark_text(braid_chunk *chunk)
{
    const braid_layout *layout = chunk->layout;
    const size_t blocks = chunk->text.length / 64 + 2;
    // Room for the usual length from the start, so that slightly longer chunks need no more.
    if (!braid_array_reserve(chunk->text.memory, &chunk->marks, BRAID_MAX(blocks, chunk->text.capacity / 64)))
        return false;
    braid_mark_set set = layout->marks;
    const bool has_high = layout->scan(chunk->text.bytes, blocks, set, chunk->marks.items);
    chunk->is_utf8 = !has_high || braid_utf8_valid(chunk->text.bytes, chunk->text.length);
    set.high = true;
    if (!chunk->is_utf8)
        layout->scan(chunk->text.bytes, blocks, set, chunk->marks.items);
    chunk->is_marked = true;
    return true;
}

void braid_chunk_pass(braid_chunk *chunk, const braid_text_record *record, bool rushes)
{
    const braid_format_reader *format = chunk->layout->format;
    rushes = rushes && chunk->layout->can_rush && !record->fault && chunk->text.length <= BRAID_MAX_ROW_BYTES;
    if (rushes && format->learn)
        format->learn(chunk, record);
    chunk->line += braid_count_line_ends(record->from, record->next);
    chunk->cursor = (size_t)(record->next - chunk->text.bytes);
    chunk->state = record->state;
    // Without the memory for a rush, the rows are merely read more slowly.
    if (rushes && chunk->cursor < chunk->text.length && (chunk->is_marked || mark_text(chunk)) &&
        make_room_for_rows(chunk))
        format->rush(chunk);
}
