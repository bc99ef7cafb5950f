/// A value of any type to text and back.
#pragma once

#include "buffer.h"
#include "timestamp.h"
#include "value.h"

/// Append a value that is not NULL as Braid's output spells it, without quotes: true, 18.0, 2024-01-01T00:00:10Z, an
/// INTERVAL as seconds, BYTES as base64, GEOMETRY as WKT, JSON compactly.
void braid_value_print(braid_buffer *out, braid_type type, braid_value value);

/// Append a value as JSON. NULL, NaN and infinity are `null`.
void braid_value_print_json(braid_buffer *out, braid_type type, braid_value value);

/// Read text as a cast from TEXT does, which is as PostgreSQL does. A time without an offset is in `zone`. The result
/// points into `text` or `arena`. Fails with BRAID_ERR_DATA, quoting the text, or with BRAID_ERR_NO_MEMORY.
braid_status braid_value_parse(braid_type type, const char *text, size_t length, const braid_zone *zone,
                               braid_arena *arena, braid_value *out, braid_error *error);

/// Decode base64 into `out`, which has room for `length` bytes. False if the text is not base64.
bool braid_base64_decode(const char *text, size_t length, char *out, size_t *out_length);
