/// Bytes that grow at the end. A failed allocation is remembered, so a writer checks `failed` once, when it is done.
#pragma once

#include "memory.h"

#include <string.h>

/// `(braid_buffer){.memory = account}` is an empty buffer.
typedef struct {
    braid_memory *memory;
    char *bytes;
    size_t length, capacity;
    bool failed;
} braid_buffer;

void braid_buffer_fini(braid_buffer *buffer);
char *braid_buffer_grow(braid_buffer *buffer, size_t size);

/// Room for `size` more bytes, or NULL. The caller writes there and adds what it wrote to `length`.
static inline char *braid_buffer_room(braid_buffer *buffer, size_t size)
{
    if (BRAID_UNLIKELY(size >= buffer->capacity - buffer->length))
        return braid_buffer_grow(buffer, size);
    return buffer->bytes + buffer->length;
}

static inline void braid_buffer_add(braid_buffer *buffer, const void *bytes, size_t size)
{
    char *room = braid_buffer_room(buffer, size);
    if (room && size) {
        memcpy(room, bytes, size);
        buffer->length += size;
    }
}

static inline void braid_buffer_add_char(braid_buffer *buffer, char c)
{
    braid_buffer_add(buffer, &c, 1);
}

static inline void braid_buffer_add_string(braid_buffer *buffer, const char *string)
{
    braid_buffer_add(buffer, string, strlen(string));
}

/// Not for doubles, which printf spells by the host's locale.
void braid_buffer_print(braid_buffer *buffer, const char *format, ...) BRAID_PRINTF(2, 3);

/// The bytes with a terminator after them, valid until the next change. Empty if the buffer has failed.
const char *braid_buffer_string(braid_buffer *buffer);

static inline braid_status braid_buffer_status(const braid_buffer *buffer)
{
    return buffer->failed ? BRAID_ERR_NO_MEMORY : BRAID_OK;
}
