/// A reader's inside, and its place in a file as that is saved and found again.
///
/// A place is the last seam, where a record starts, and the number of rows taken since. So it does not depend on how
/// the text is cut, and going there parses a chunk or so again.
#pragma once

#include "feed.h"
#include "repeats.h"
#include "seam.h"

struct braid_reader {
    braid_read_request request;
    braid_layout layout;
    braid_feed feed;
    braid_seam seam;
    braid_field *fields;
    braid_repeats *repeats, *seam_repeats; ///< By column: as they are, and as they were at the seam.

    bool is_settled, has_rotated;
    uint64_t lines_skipped, first_line;
    braid_parse_state first_state;
    size_t sample_bytes;
    size_t chunks_out;     ///< Cut, and not yet taken to their end.
    uint64_t rows_taken;   ///< Since the seam.
    uint64_t rows_to_pass; ///< Still to come, but taken before a restart.
};

/// Only local times repeat.
static inline size_t braid_reader_repeat_count(const braid_reader *reader)
{
    return reader->layout.options->zone ? reader->layout.columns.count : 0;
}

typedef struct {
    bool is_in_file; ///< Rows were taken from this very file.
    bool has_rotated;
    braid_file_mark mark;
    braid_value header;
    braid_seam seam;
    uint64_t rows;
    braid_snapshot rest; ///< What was known of the columns; empty if there is no place.
} braid_place;

/// Once the file is open: read the request's place, and find out whether this is the file that it is in.
braid_status braid_place_find(braid_reader *reader, braid_place *out, braid_error *error);

/// Once the reader is ready for the first row: go to the place.
braid_status braid_place_go(braid_reader *reader, braid_place *place, braid_error *error);
