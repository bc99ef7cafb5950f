/// A stretch of text, and the rows that have been parsed from it.
///
/// A chunk is parsed on the guess that it starts between two records. The seam (seam.h) later checks that guess, and
/// has the chunk parsed again if it was wrong. So nothing that a parse finds counts until then.
#pragma once

#include "cell.h"
#include "file.h"

/// A record is looked for in no more text than this.
enum { BRAID_RECORD_REACH = BRAID_MAX_ROW_BYTES + 4096 };

/// Why a parse stopped.
typedef enum {
    BRAID_PAUSE_FULL,      ///< No room for more rows, or not yet begun.
    BRAID_PAUSE_EXHAUSTED, ///< What remains is the start of a record at most.
    BRAID_PAUSE_UNSETTLED, ///< The next row needs a convention.
    BRAID_PAUSE_FAILED,
} braid_pause;

typedef struct {
    size_t rows_before;
    uint32_t line;
    const char *cause;
    braid_value raw;
} braid_bad_row;

typedef struct braid_json_shape braid_json_shape;

struct braid_chunk {
    const braid_layout *layout;
    size_t usual_bytes;

    // As it was cut.
    braid_buffer text;
    const braid_file *file; ///< If not NULL, `text` has its length but must still be read, from `offset`.
    uint64_t offset;
    bool follows_carriage_return; ///< A line feed at its start ends no line.
    bool is_final;                ///< The file ends with it.
    bool is_severed;              ///< The file was truncated after it.
    braid_parse_state first_state;

    // How far it has been parsed.
    size_t cursor;
    uint32_t line; ///< Line ends before the cursor.
    braid_parse_state state;
    braid_pause pause;
    braid_error error;
    bool is_marked, is_utf8;
    bool is_quick_only; ///< A rush stops at every cell that the quick readers decline.
    BRAID_ARRAY(uint64_t) marks;
    BRAID_ARRAY(braid_cell) cells;
    BRAID_ARRAY(braid_value *) targets; ///< By slot: where a rush puts its cells, or NULL.
    braid_json_shape *shape;

    // The rows since the last pause.
    braid_arena arena;
    size_t rows, row_room, store_count;
    braid_value *values; ///< One array of `row_room` for each store.
    uint32_t *lines;
    BRAID_ARRAY(braid_bad_row) bad_rows;

    // How far they have been handed out.
    bool is_joined;
    size_t rows_given, bad_rows_given;
    braid_column *columns;
};

/// NULL if memory ran out. `usual_bytes` is how much text it is to be given at a time.
braid_chunk *braid_layout_new_chunk(const braid_layout *layout, size_t usual_bytes);

/// Make sure that a buffer can hold `length` bytes and their padding. False if memory ran out.
bool braid_text_reserve(braid_buffer *text, size_t length);

/// Forget what has been parsed, and stand at the start of the text in `state`.
void braid_chunk_restart(braid_chunk *chunk, braid_parse_state state);

/// Forget the rows, to make room for those after them.
void braid_chunk_clear_rows(braid_chunk *chunk);

/// Read the text if that is still to do, and make room for rows. False, with a pause, on failure.
bool braid_chunk_load(braid_chunk *chunk);

/// Find the next record or fault, without moving past it. Its cells are valid UTF-8. False, with a pause, if there is
/// none.
bool braid_chunk_find(braid_chunk *chunk, braid_text_record *record);

/// The line on which a record that was just found starts.
uint32_t braid_chunk_line_of(const braid_chunk *chunk, const braid_text_record *record);

/// Move past a record, and then take as many plain rows as the format can rush through and there is room for.
void braid_chunk_pass(braid_chunk *chunk, const braid_text_record *record, bool rushes);

/// Give back the memory that a very long row needed.
void braid_chunk_shrink(braid_chunk *chunk);

/// Room for the rows of a column that is parsed.
static inline braid_value *braid_chunk_values(const braid_chunk *chunk, const braid_file_column *column)
{
    return chunk->values + column->store * chunk->row_room;
}
