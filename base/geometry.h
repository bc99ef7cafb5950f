/// Points, lines, polygons and their MULTI forms, in two dimensions: well-known text to little-endian well-known
/// binary and back.
#pragma once

#include "buffer.h"

/// Read all of the text, and return the size of its binary form; 0 if it is not such a geometry. `out` has room for
/// that size, or is NULL to learn it.
size_t braid_geometry_parse(const char *text, size_t length, char *out);

/// Append the text as PostGIS spells it: LINESTRING(0 0,1 1). False, appending nothing, if the bytes are damaged.
bool braid_geometry_print(braid_buffer *out, const char *bytes, size_t length);
