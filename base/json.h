/// JSON text (RFC 8259): checking it, walking it in place, and its strings.
#pragma once

#include "buffer.h"

/// The end of the one valid JSON value that starts at `text`, after any white space. If there is none, or it nests
/// deeper than BRAID_MAX_NESTING, returns NULL and, if `fault` is not NULL, points it at a static cause.
const char *braid_json_skip(const char *text, const char *end, const char **fault);

/// Whether all of the text is one JSON value.
bool braid_json_valid(const char *text, size_t length, const char **fault);

/// A stretch of valid JSON text.
typedef struct {
    const char *bytes;
    size_t length;
} braid_json;

/// Walks the members of an object or the elements of an array.
typedef struct {
    const char *next, *end;
    bool is_object;
} braid_json_walk;

/// Start on a container. For any other value, the walk is empty.
braid_json_walk braid_json_enter(braid_json container);

/// The next value, and in an object its key with the quotes. `key` may be NULL. False after the last.
bool braid_json_next(braid_json_walk *walk, braid_json *key, braid_json *value);

/// The last member of that name, or the element at `index` (from the end if negative). False if there is none.
bool braid_json_member(braid_json object, const char *name, size_t name_length, braid_json *out);
bool braid_json_element(braid_json array, int64_t index, braid_json *out);

/// Decode a string, given with its quotes, into `out`, which has room for `string.length` bytes. Returns the length.
size_t braid_json_unquote(braid_json string, char *out);

/// Append text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
void braid_json_quote(braid_buffer *out, const char *text, size_t length);

/// Append a value without the white space between its tokens.
void braid_json_compact(braid_buffer *out, braid_json value);
