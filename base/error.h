/// Filling a braid_error. Every function here accepts NULL for it.
#pragma once

#include "language.h"

#include <braid/types.h>

/// A place in a statement's text. Line 0 means no place.
typedef struct {
    uint32_t line, column, offset;
} braid_position;

/// Return from the calling function if `call` fails.
#define BRAID_TRY(call)                        \
    do {                                       \
        const braid_status tried = (call);     \
        if (BRAID_UNLIKELY(tried != BRAID_OK)) \
            return tried;                      \
    } while (0)

/// Describe a failure, clearing any earlier hint. These are macros so that analysers see which status comes back.
#define braid_fail_at(error, status, position, ...) \
    (braid_error_set(error, status, position, __VA_ARGS__), (braid_status)(status))
#define braid_fail(error, status, ...) braid_fail_at(error, status, (braid_position){0}, __VA_ARGS__)
#define braid_fail_memory(error) braid_fail(error, BRAID_ERR_NO_MEMORY, "out of memory")

void braid_error_set(braid_error *error, braid_status status, braid_position position, const char *format, ...)
    BRAID_PRINTF(4, 5);

/// Say what to try, in a whole sentence.
void braid_error_hint(braid_error *error, const char *format, ...) BRAID_PRINTF(2, 3);

/// Put context in front of the message, as in "context: message".
void braid_error_prefix(braid_error *error, const char *format, ...) BRAID_PRINTF(2, 3);

/// Give the failure a place, unless it has one.
void braid_error_place(braid_error *error, braid_position position);

/// Fail with BRAID_ERR_IO and "cannot <action> "<path>": <what errno says>".
braid_status braid_fail_system(braid_error *error, const char *action, const char *path);
