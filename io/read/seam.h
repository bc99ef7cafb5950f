/// What passes from each chunk to the next, in order: the line count, the parser's state, and an unfinished record.
#pragma once

#include "chunk.h"

typedef struct {
    braid_buffer carried;
    size_t tried_bytes; ///< How long the carried record was when it was last found unfinished.
    braid_parse_state state;
    uint64_t line;   ///< Of the next chunk's start.
    uint64_t offset; ///< Of that start in the file's text, or of the carried record's.
    bool follows_carriage_return;
} braid_seam;

/// Make the chunk start where the last one left off. If it had guessed otherwise, it is left to be parsed again.
braid_status braid_seam_join(braid_seam *seam, braid_chunk *chunk, braid_error *error);

/// Take over what an exhausted chunk leaves.
braid_status braid_seam_leave(braid_seam *seam, braid_chunk *chunk, braid_error *error);

/// Report the failure for which the chunk has paused.
braid_status braid_seam_fail(const braid_seam *seam, const braid_chunk *chunk, braid_error *error);
