/// A file's text: its bytes inflated if they are gzip, and turned into UTF-8 if they are in another encoding.
#pragma once

#include "file.h"

#include <iconv.h>
#include <zlib.h>

typedef struct {
    braid_file file;
    const char *encoding; ///< The option; NULL to go by the first bytes; empty for bytes that are not text.

    braid_buffer packed; ///< Read, and not yet inflated.
    bool knows_packing, is_gzip, inside_member;
    z_stream inflater;

    braid_buffer encoded; ///< Inflated, and not yet converted.
    bool knows_encoding, converts;
    iconv_t converter;
    size_t unit_bytes, mark_bytes;
} braid_text_source;

void braid_text_source_init(braid_text_source *source, braid_file file, const char *encoding, braid_memory *memory);
void braid_text_source_fini(braid_text_source *source);

/// Append up to `room` bytes, at least 16, for which `out` has room. If there are none, `source->file.flow` says why.
/// What the encoding does not allow comes as the byte 0xFF, which is not UTF-8 either.
braid_status braid_text_source_read(braid_text_source *source, braid_buffer *out, size_t room, braid_error *error);

/// Start on the file that a rotation has left.
braid_status braid_text_source_rotate(braid_text_source *source, braid_error *error);

/// Open a converter from an encoding to UTF-8. False if the system has none.
bool braid_converter_open(const char *encoding, iconv_t *out);

/// Remove the first `count` bytes.
static inline void braid_buffer_drop(braid_buffer *buffer, size_t count)
{
    buffer->length -= count;
    if (count && buffer->length)
        memmove(buffer->bytes, buffer->bytes + count, buffer->length);
}
