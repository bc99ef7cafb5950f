/// Plain CSV rows, found by their marks: one line each, the right number of cells, and no quote inside a cell.
#include "csv.h"
#include "quick.h"

typedef struct {
    braid_chunk *chunk;
    const char *text;
    const uint64_t *marks;
    const braid_file_column *columns;
    const uint32_t *slots;
    size_t last_slot;
    char delimiter;
    braid_quick_state quick;
} rush;

static BRAID_NOINLINE bool take_slowly(braid_chunk *chunk, const braid_file_column *column, const char *text,
                                       size_t length, bool is_quoted, braid_value *out)
{
    const braid_cell cell = is_quoted ? (braid_cell){braid_bytes(text, length), BRAID_CELL_QUOTED}
                                      : (braid_cell){braid_trim(text, text + length), BRAID_CELL_BARE};
    if (!length && !is_quoted) {
        *out = braid_null();
        return true;
    }
    return braid_chunk_convert(chunk, column, cell, out);
}

BRAID_INLINE bool take_cell(rush *r, const braid_file_column *column, const char *text, size_t length, bool is_quoted,
                            size_t row)
{
    braid_value *out = braid_chunk_value(r->chunk, column, row);
    if (BRAID_LIKELY(!braid_quick_may_be_null(&r->quick, text, length))) {
        if (column->type == BRAID_TYPE_TEXT) {
            *out = braid_bytes(text, length);
            if (BRAID_LIKELY(length && text[0] != ' ' && text[length - 1] != ' '))
                return true;
        } else if (BRAID_LIKELY(braid_quick_value(&r->quick, column,
                                                  atomic_load_explicit(&column->decimal, memory_order_relaxed), text,
                                                  length, out))) {
            return true;
        }
    }
    return take_slowly(r->chunk, column, text, length, is_quoted, out);
}

/// Returns where the next row starts, or 0 if this one is not plain.
BRAID_INLINE size_t take_row(rush *r, size_t at, size_t row)
{
    const char *text = r->text;
    // The row may be blank, or the text may have ended.
    if (((unsigned char)text[at] <= ' ') | (text[at] == r->delimiter))
        return 0;
    for (size_t slot = 0;; slot++) {
        size_t start = at, stop = braid_next_mark(r->marks, at);
        at = stop;
        const bool is_quoted = text[stop] == '"';
        if (is_quoted) {
            if (stop != start++)
                return 0;
            do
                stop = braid_next_mark(r->marks, stop + 1);
            while (text[stop] == r->delimiter);
            if (text[stop] != '"')
                return 0;
            at = stop + 1;
        } else if (BRAID_UNLIKELY(stop == start) && r->delimiter == ' ') {
            return 0;
        }
        const char after = text[at++];
        if (slot == r->last_slot ? !braid_is_line_end(after) : after != r->delimiter)
            return 0;
        const uint32_t column = r->slots[slot];
        if (column != BRAID_NO_COLUMN && r->columns[column].is_parsed &&
            !take_cell(r, &r->columns[column], text + start, stop - start, is_quoted, row))
            return 0;
        if (slot == r->last_slot)
            return BRAID_UNLIKELY(after == '\r') && text[at] == '\n' ? at + 1 : at;
    }
}

BRAID_VECTOR_CLONES static void take_rows(braid_chunk *chunk)
{
    const braid_layout *layout = chunk->layout;
    rush r = {chunk,
              chunk->text.bytes,
              chunk->marks.items,
              layout->columns.items,
              layout->slots.items,
              layout->slots.count - 1,
              layout->delimiter,
              braid_quick_start(layout->options)};
    size_t at = chunk->cursor, row = chunk->rows;
    uint32_t line = chunk->line;
    for (size_t next; row < chunk->row_room && (next = take_row(&r, at, row)); at = next)
        chunk->lines[row++] = line++;
    chunk->cursor = at;
    chunk->rows = row;
    chunk->line = line;
}

void braid_csv_rush(braid_chunk *chunk)
{
    take_rows(chunk);
}
