/// Telling the user of readings that follow the rules, but are probably not what the file's author meant.
#pragma once

#include "tally.h"

/// Add a notice to the layout if the tally of a column's cells calls for one. The column has its final type.
braid_status braid_notice_column(braid_layout *layout, const braid_file_column *column, const braid_tally *tally,
                                 braid_error *error);
