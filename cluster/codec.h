/// How everything on the bus is spelt: little-endian words, with bytes padded to whole words.
#pragma once

#include "base/base.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "points, boxes and rows are sent as they lie in memory");

enum { BRAID_WORD_BYTES = 8, BRAID_CLUSTER_VERSION = 1 };

typedef enum { BRAID_SEALED_MESSAGE = 'M', BRAID_SEALED_VIEW = 'V', BRAID_SEALED_LEASE = 'L' } braid_sealed;

typedef enum { BRAID_SEAL_WHOLE, BRAID_SEAL_BROKEN, BRAID_SEAL_OTHER_VERSION } braid_seal;

/// Empty the buffer and start it with a magic number, the version, and room for a checksum of all that follows.
void braid_seal_begin(braid_buffer *out, braid_sealed kind);

/// False if the buffer has failed.
bool braid_seal_end(braid_buffer *out);

braid_seal braid_seal_open(const char *bytes, size_t length, braid_sealed kind, braid_snapshot *body);

/// The next `size` bytes, or NULL.
static inline const char *braid_take_bytes(braid_snapshot *in, uint64_t size)
{
    in->damaged |= size > (size_t)(in->end - in->next);
    if (in->damaged)
        return NULL;
    in->next += size;
    return in->next - size;
}

static inline bool braid_has_more(const braid_snapshot *in)
{
    return !in->damaged && in->next < in->end;
}

/// A blob is a length and that many bytes. Begin it, append them, and end it with what the beginning gave.
size_t braid_blob_begin(braid_buffer *out);
void braid_blob_end(braid_buffer *out, size_t start);
braid_snapshot braid_blob_take(braid_snapshot *in);

void braid_string_put(braid_buffer *out, const char *string);

/// Points into the snapshot, and is empty if that is damaged.
const char *braid_string_take(braid_snapshot *in);
