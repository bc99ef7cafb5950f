/// Rows to text: JSON Lines, CSV, or a table for a terminal.
#pragma once

#include "base/base.h"

typedef enum { BRAID_OUTPUT_JSON, BRAID_OUTPUT_CSV, BRAID_OUTPUT_TABLE } braid_output_format;

/// Start from BRAID_FORMATTER_DEFAULTS, not from zero.
typedef struct {
    bool escape_formulas; ///< CSV: put an apostrophe before text that a spreadsheet would run.
    char delimiter;       ///< CSV: 0 for a comma.
    bool header;          ///< CSV and tables: start with the columns' names.
    bool deletes;         ///< CSV and tables: rows can be deletes, so add a last column `_op`. JSON needs no notice.
} braid_formatter_options;

#define BRAID_FORMATTER_DEFAULTS ((braid_formatter_options){.escape_formulas = true, .header = true})

/// Appends whole lines to the caller's buffer. A call that fails, for lack of memory, appends no part of a line and
/// sets the buffer's `failed`. Threads: one at a time.
typedef struct braid_formatter braid_formatter;

/// The schema is copied. The caller releases `*out`, which is NULL on failure, with braid_formatter_free().
braid_status braid_formatter_new(braid_memory *memory, braid_output_format format, braid_schema schema,
                                 braid_formatter_options options, braid_formatter **out);
void braid_formatter_free(braid_formatter *formatter);

/// Call once before the rows, unless they continue earlier output. A table holds its header back with its first rows.
braid_status braid_formatter_header(braid_formatter *formatter, braid_buffer *out);

/// The row at position `at`, with the flags of its stamp. A table holds its first rows back to size its columns.
braid_status braid_formatter_row(braid_formatter *formatter, const braid_column *columns, size_t at,
                                 uint32_t stamp_flags, braid_buffer *out);

/// Append whatever is held back. Call it at the end, and whenever no more rows are waiting.
braid_status braid_formatter_flush(braid_formatter *formatter, braid_buffer *out);
