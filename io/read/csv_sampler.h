/// Reading the first text of a CSV file as a table, with each delimiter that it may have.
#pragma once

#include "csv.h"
#include "csv_table.h"

enum { BRAID_CSV_CELL_ROOM = BRAID_MAX_COLUMNS + 1 };

/// The caller sets `layout`, `sample`, `text`, `scratch` and `error`, and releases `scratch`, which holds the rest.
typedef struct {
    braid_layout *layout;
    braid_sample *sample;
    const char *text; ///< After any `sep=` line.
    braid_arena scratch;
    braid_cell *cells; ///< Of the row that was split last.
    braid_csv_table *table, *rival;
    braid_error *error;
} braid_csv_sampler;

/// Leave the best reading in `table`.
braid_status braid_csv_sampler_choose(braid_csv_sampler *s);

/// Split the row that starts at `at` into `cells`.
braid_split braid_csv_sampler_split(const braid_csv_sampler *s, char delimiter, const char *at,
                                    braid_text_record *record);

/// A cell's text as a name: valid UTF-8, without padding, and terminated. NULL if memory ran out.
const char *braid_csv_sampler_name(braid_csv_sampler *s, braid_cell cell);
