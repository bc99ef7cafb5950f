/// What the cells of one slot have shown so far, and the type that follows from it.
#pragma once

#include "cell.h"

/// The conventions. Each has two choices: point or comma, and day or month first.
typedef enum { BRAID_DECIMAL_MARK, BRAID_DATE_ORDER } braid_convention;

typedef enum { BRAID_NUMBERS, BRAID_TIMES } braid_family;

/// A cell to quote in a message. `line` is 0 if there is none.
typedef struct {
    uint64_t line;
    char text[48];
} braid_witness;

/// Of dates such as 24/01/15, whose year may stand at either end. A year seldom changes from one row to the next.
typedef struct {
    braid_witness first;
    char last[8];
    int64_t lead; ///< How much more often the last number has changed than the first.
} braid_short_dates;

/// Zero is the tally of no cells.
typedef struct {
    unsigned misfits;        ///< What some cell could not be.
    bool has_bare_value;     ///< Not all have been JSON strings.
    bool has_container;      ///< A JSON object or array.
    bool has_long_integer;   ///< One that a DOUBLE might round.
    uint64_t votes[2][2];    ///< By convention and choice: the cells that only that choice can read.
    uint64_t values;         ///< Cells that are not NULL.
    uint64_t members[2];     ///< By family: the cells that belong to it.
    uint64_t serials;        ///< Cells that could be a spreadsheet's date.
    uint64_t compact_dates;  ///< Numbers that could be a date without separators, as 20240101.
    braid_witness first;     ///< The first value.
    braid_witness doubts[2]; ///< By convention: the first cell whose value depends on it.
    braid_witness strays[2]; ///< By family: the cell that ruled it out, unless that was a code.
    braid_witness serial;    ///< The first of the serials with a long fraction.
    braid_witness compact;   ///< The first of the compact dates.
    braid_short_dates short_dates;
} braid_cell_tally;

/// False if memory ran out.
bool braid_tally_add(braid_cell_tally *tally, const braid_read_options *options, braid_cell cell, uint64_t line,
                     braid_arena *arena);

/// The type that holds every cell so far: DOUBLE for any numbers, and BRAID_TYPE_NULL if there has been no value.
braid_type braid_tally_type(const braid_cell_tally *tally, const braid_read_options *options);
