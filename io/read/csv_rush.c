/// Plain CSV rows, found by their marks: one line each, the right number of cells, and no quote inside a cell.
#include "csv.h"
#include "rush.h"

/// Returns where the cell ends, and what follows it starts. That is no delimiter or line end unless the cell is plain.
BRAID_INLINE size_t find_cell(const char *text, const uint64_t *marks, char delimiter, size_t at, braid_value *cell)
{
    size_t stop = braid_next_mark(marks, at);
    *cell = braid_rush_cell(text + at, stop - at, BRAID_CELL_BARE);
    if (BRAID_LIKELY(stop != at) || text[at] != '"')
        return stop;
    do
        stop = braid_next_mark(marks, stop + 1);
    while (text[stop] == delimiter);
    *cell = braid_rush_cell(text + at + 1, stop - at - 1, BRAID_CELL_QUOTED);
    return text[stop] == '"' ? stop + 1 : at;
}

BRAID_VECTOR_CLONES static size_t find_rows(const braid_chunk *chunk, size_t most, uint32_t *ends)
{
    const char *text = chunk->text.bytes, delimiter = chunk->layout->delimiter;
    const uint64_t *marks = chunk->marks.items;
    braid_value *const *first = chunk->targets.items, *const *last = first + chunk->layout->slots.count - 1;
    size_t at = chunk->cursor, row = chunk->rows;
    for (size_t count = 0; count < most; count++, row++) {
        // The row may be blank, or the text may have ended.
        if ((unsigned char)text[at] <= ' ' || text[at] == delimiter)
            return count;
        for (braid_value *const *target = first;; target++, at++) {
            braid_value cell;
            at = find_cell(text, marks, delimiter, at, &cell);
            // Spaces come in runs, and leave no cell empty.
            if (BRAID_UNLIKELY(!cell.length) && delimiter == ' ')
                return count;
            if (*target)
                (*target)[row] = cell;
            if (target == last)
                break;
            if (text[at] != delimiter)
                return count;
        }
        if (BRAID_UNLIKELY(text[at] != '\n')) {
            if (text[at] != '\r')
                return count;
            at += text[at + 1] == '\n';
        }
        ends[count] = (uint32_t)++at;
    }
    return most;
}

void braid_csv_rush(braid_chunk *chunk)
{
    braid_rush(chunk, find_rows, 0, 1);
}
