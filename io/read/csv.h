/// What the parts of the CSV reader share.
#pragma once

#include "chunk.h"

/// Split a record into as many cells as it has, keeping those for which there is room. Blank rows are nothing.
braid_split braid_csv_split_cells(const braid_layout *layout, char delimiter, braid_text_record *record);

braid_status braid_csv_settle(braid_layout *layout, braid_sample *sample, braid_error *error);
void braid_csv_rush(braid_chunk *chunk);

/// Add 1 to the weight of each slot whose cell is a number, a time or a truth value, and take 1 off for a word.
void braid_csv_weigh_cells(const braid_layout *layout, const braid_cell *cells, int *weights);

/// Whether the row under the header gives units. `weights` come from the rows below it; NULL if they are still to come.
bool braid_csv_holds_units(const braid_layout *layout, const braid_cell *cells, const int *weights);
