/// Handing out what a chunk has parsed, as runs of good rows and single malformed ones.
#pragma once

#include "chunk.h"
#include "repeats.h"

/// Make room for the columns of the chunk's pieces, once the layout has all of its own. False if memory ran out.
bool braid_pieces_prepare(braid_chunk *chunk);

/// Give the next piece, with at most `most_rows`. False if all that has been parsed has been given. The chunk starts on
/// `line`. `repeats` is by column, and is used only if the options have a zone.
bool braid_pieces_give(braid_chunk *chunk, uint64_t line, braid_repeats *repeats, size_t most_rows, braid_piece *out);
