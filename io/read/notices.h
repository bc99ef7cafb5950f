/// Telling the user of readings that follow the rules, but are probably not what the file's author meant.
#pragma once

#include "tally.h"

/// Add a notice to the layout if the tally of a column's cells calls for one. The column has its final type.
braid_status braid_notice_column(braid_layout *layout, const braid_file_column *column, const braid_cell_tally *tally,
                                 braid_error *error);

/// Add a notice if a first column that is left out as row numbers does not start as those do.
braid_status braid_notice_row_numbers(braid_layout *layout, const braid_cell_tally *tally, braid_error *error);

/// Say that the row on `line` is read as a header or as data, though it may be the other.
braid_status braid_notice_first_row(braid_layout *layout, uint64_t line, bool is_header, braid_error *error);

/// Add a notice if `time_unit` is set and no column can use it. The columns have their final types.
braid_status braid_notice_idle_time_unit(braid_layout *layout, braid_error *error);

/// Say that a followed file is not the one that was being read before a restart.
braid_status braid_notice_replaced_file(braid_layout *layout, braid_error *error);

/// For a JSON field that no column takes. Threads: any.
void braid_notice_stray_field(const braid_layout *layout, braid_value key);
