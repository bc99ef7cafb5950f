/// From a cell to a value of its column's type.
#pragma once

#include "layout.h"

typedef enum {
    BRAID_CONVERTED,
    BRAID_NOT_OF_TYPE,
    BRAID_SKIPPED_TIME, ///< A local time that the zone's clocks jump over.
    BRAID_INEXACT,      ///< An integer that a column inferred from the first rows would round.
    BRAID_UNSETTLED,    ///< It depends on a convention that is not yet known.
    BRAID_OUT_OF_MEMORY,
} braid_conversion;

/// A TIMESTAMP with this `length` is the earlier instant of a local time that occurs twice.
enum { BRAID_TIME_OCCURS_TWICE = 1 };

/// The value points into the cell's text or into `arena`.
braid_conversion braid_cell_convert(const braid_layout *layout, const braid_file_column *column, braid_cell cell,
                                    braid_arena *arena, braid_value *out);

/// The text that a cell stands for, without quotes or escapes. False if memory ran out.
bool braid_cell_text(braid_cell cell, braid_arena *arena, braid_value *out);

/// Whether the text is NULL in a column that is not TEXT.
bool braid_spells_null(const braid_read_options *options, braid_value text);

static inline bool braid_is_null_number(const braid_read_options *options, double number)
{
    return options->has_null_number && number == options->null_number;
}

/// Turn a cell from Windows-1252 into UTF-8. BRAID_NOT_OF_TYPE if it does not look like that encoding.
braid_conversion braid_cell_recode(const braid_layout *layout, braid_cell *cell, braid_arena *arena);

/// What a text could be.
enum {
    BRAID_FITS_BOOLEAN = 1,
    BRAID_FITS_POINT = 2, ///< A number with a decimal point, or with no mark.
    BRAID_FITS_COMMA = 4,
    BRAID_FITS_POINT_INTEGER = 8,
    BRAID_FITS_COMMA_INTEGER = 16,
    BRAID_FITS_DAY_FIRST = 32, ///< A time, if days come before months.
    BRAID_FITS_MONTH_FIRST = 64,
    BRAID_FITS_TWO_WAYS = 128, ///< Its value depends on the convention.
    BRAID_FITS_NUMBER = BRAID_FITS_POINT | BRAID_FITS_COMMA,
    BRAID_FITS_INTEGER = BRAID_FITS_POINT_INTEGER | BRAID_FITS_COMMA_INTEGER,
    BRAID_FITS_TIME = BRAID_FITS_DAY_FIRST | BRAID_FITS_MONTH_FIRST,
};

unsigned braid_text_fits(const braid_read_options *options, braid_value text);

static inline bool braid_cell_is_json_string(braid_cell cell)
{
    return cell.kind == BRAID_CELL_JSON && cell.value.bytes[0] == '"';
}
