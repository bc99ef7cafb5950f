/// Taking plain rows many at a time: a format finds their cells, and then each column is converted in its own loop.
#pragma once

#include "chunk.h"

/// A cell that has been found, kept in the place of the value that it will become. A BRAID_CELL_JSON may yet be
/// null, or invalid.
static inline braid_value braid_rush_cell(const char *text, size_t length, braid_cell_kind kind)
{
    return (braid_value){.bytes = text, .length = (uint32_t)length, .is_null = kind};
}

static inline bool braid_is_json_value(const char *text, size_t length)
{
    return braid_json_skip(text, text + length, NULL) == text + length;
}

/// Find up to `most` plain rows from the chunk's cursor on, put their cells in its `targets` after its rows, and say in
/// `ends` where each row's text ends. Returns how many there are.
typedef size_t braid_row_finder(const braid_chunk *chunk, size_t most, uint32_t *ends);

/// Take rows up to the first that is not plain, and return their number. Each has `lines` line ends, of which
/// `lines_before` come before its start.
size_t braid_rush(braid_chunk *chunk, braid_row_finder *find, uint32_t lines_before, uint32_t lines);
