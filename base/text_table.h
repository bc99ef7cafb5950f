/// A table that is drawn for a terminal. It is given cells in reading order, and holds them until drawn.
#pragma once

#include "buffer.h"

typedef struct {
    size_t width; ///< In the terminal's cells. It only grows.
    bool right_aligned;
} braid_text_column;

typedef struct {
    size_t end; ///< In the table's text, where the next cell starts.
    size_t width;
} braid_text_cell;

typedef struct {
    braid_text_column *columns; ///< Borrowed.
    size_t column_count;
    braid_buffer text;
    BRAID_ARRAY(braid_text_cell) cells;
    bool holds_header; ///< The first row held is the header.
} braid_text_table;

void braid_text_table_fini(braid_text_table *table);

/// Hold the next cell, with its control characters escaped. A lack of memory sets `text.failed`.
void braid_text_table_add(braid_text_table *table, const char *text, size_t length);

/// Append the rows that are held, which are whole, and let go of them.
void braid_text_table_draw(braid_text_table *table, braid_buffer *out);
