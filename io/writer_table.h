/// The table that a formatter draws for a terminal. It is given cells in reading order, and holds them until drawn.
#pragma once

#include "base/base.h"

typedef struct {
    size_t width; ///< In the terminal's cells. It only grows.
    bool right_aligned;
} braid_table_column;

typedef struct {
    size_t end; ///< In the table's text, where the next cell starts.
    size_t width;
} braid_table_cell;

typedef struct {
    braid_table_column *columns; ///< Borrowed.
    size_t column_count;
    braid_buffer text;
    BRAID_ARRAY(braid_table_cell) cells;
    bool holds_header; ///< The first row held is the header.
} braid_table_writer;

void braid_table_writer_fini(braid_table_writer *table);

/// Hold the next cell, with its control characters escaped. A lack of memory sets `text.failed`.
void braid_table_writer_add(braid_table_writer *table, const char *text, size_t length);

/// Append the rows that are held, which are whole, and let go of them.
void braid_table_writer_draw(braid_table_writer *table, braid_buffer *out);
