#include "buffer.h"

#include <stdarg.h>
#include <stdio.h>

void braid_buffer_fini(braid_buffer *buffer)
{
    braid_free(buffer->bytes);
    *buffer = (braid_buffer){.memory = buffer->memory};
}

char *braid_buffer_grow(braid_buffer *buffer, size_t size)
{
    const size_t needed = BRAID_MAX(buffer->length + size + 1, 64);
    if (size < SIZE_MAX / 2 && braid_array_grow(buffer->memory, &buffer->bytes, &buffer->capacity, needed, 1))
        return buffer->bytes + buffer->length;
    buffer->failed = true;
    return NULL;
}

void braid_buffer_print(braid_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = braid_buffer_room(buffer, length + 1);
    if (!room)
        return;
    va_start(arguments, format);
    (void)vsnprintf(room, length + 1, format, arguments);
    va_end(arguments);
    buffer->length += length;
}

const char *braid_buffer_string(braid_buffer *buffer)
{
    char *end = braid_buffer_room(buffer, 0);
    if (!end || buffer->failed)
        return "";
    *end = '\0';
    return buffer->bytes;
}
