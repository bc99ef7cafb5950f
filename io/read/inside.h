/// What a reader is made of.
#pragma once

#include "feed.h"
#include "repeats.h"
#include "seam.h"

struct braid_reader {
    braid_read_request request;
    braid_layout layout;
    braid_text_feed feed;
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
