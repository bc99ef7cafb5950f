/// A reader's place in a file, as that is saved and found again.
///
/// A place is the last seam, where a record starts, and the number of rows taken since. So it does not depend on how
/// the text is cut, and going there parses a chunk or so again.
#pragma once

#include "inside.h"

typedef struct {
    bool is_in_file; ///< Rows were taken from this very file.
    bool has_rotated;
    braid_file_mark mark;
    braid_value header;
    braid_seam seam;
    uint64_t rows;
    braid_snapshot rest; ///< What was known of the columns; empty if there is no place.
} braid_read_place;

/// Once the file is open: read the request's place, and find out whether this is the file that it is in.
braid_status braid_place_find(braid_reader *reader, braid_read_place *out, braid_error *error);

/// Once the reader is ready for the first row: go to the place.
braid_status braid_place_go(braid_reader *reader, braid_read_place *place, braid_error *error);
