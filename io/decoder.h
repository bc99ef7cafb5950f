/// Reading messages into rows. Each message stands alone, so a bad one cannot harm the next.
#pragma once

#include "reader.h"

/// Threads: one at a time.
typedef struct braid_decoder braid_decoder;

/// Whether a reader's option means something for messages.
bool braid_decoder_has_option(const char *key);

/// The request, which is copied, has columns and needs no path. The format is JSON unless the options say otherwise;
/// CSV has no header, and its cells are in the order of the columns. What does not suit is BRAID_ERR_INVALID.
braid_status braid_decoder_new(const braid_read_request *request, braid_memory *memory, braid_decoder **out,
                               braid_error *error);
void braid_decoder_free(braid_decoder *decoder); ///< Accepts NULL.

/// Start on a message, which is copied. These two fail only for memory.
braid_status braid_decoder_start(braid_decoder *decoder, const char *bytes, size_t length);

/// Its next piece, up to BRAID_PIECE_END, valid until the next call. The lines of its pieces mean nothing.
braid_status braid_decoder_next(braid_decoder *decoder, braid_piece *out);
