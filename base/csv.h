/// What every writer of CSV must know about a cell.
#pragma once

#include "buffer.h"
#include "value.h"

/// Whether a spreadsheet would run this text, unless an apostrophe came first.
bool braid_csv_is_formula(braid_value text);

/// Put the end of the buffer, from `start`, in quotes if a reader would need them.
void braid_csv_quote_since(braid_buffer *out, size_t start, char delimiter);
