#include "error.h"

#include "text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Text that does not fit is cut between characters, so that a message stays UTF-8.
static void print_whole_characters(char *out, size_t capacity, const char *format, va_list arguments)
{
    if (vsnprintf(out, capacity, format, arguments) < (int)capacity)
        return;
    memcpy(out + braid_utf8_cut(out, capacity - 1, capacity - sizeof "..."), "...", sizeof "...");
}

void braid_error_set(braid_error *error, braid_status status, braid_position position, const char *format, ...)
{
    if (!error)
        return;
    char message[sizeof error->message]; // The arguments may point into the old message.
    va_list arguments;
    va_start(arguments, format);
    print_whole_characters(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(error->message, message, strlen(message) + 1);
    error->hint[0] = '\0';
    error->status = status;
    error->line = 0;
    braid_error_place(error, position);
}

void braid_error_hint(braid_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    print_whole_characters(error->hint, sizeof error->hint, format, arguments);
    va_end(arguments);
}

void braid_error_prefix(braid_error *error, const char *format, ...)
{
    if (!error)
        return;
    char context[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    print_whole_characters(context, sizeof context, format, arguments);
    va_end(arguments);
    braid_error longer;
    braid_error_set(&longer, error->status, (braid_position){0}, "%s: %s", context, error->message);
    memcpy(error->message, longer.message, strlen(longer.message) + 1);
}

void braid_error_place(braid_error *error, braid_position position)
{
    if (!error || error->line)
        return;
    error->line = position.line;
    error->column = position.column;
    error->offset = position.offset;
}

braid_status braid_fail_system(braid_error *error, const char *action, const char *path)
{
    char cause[128];
    return braid_fail(error, BRAID_ERR_IO, "cannot %s \"%s\": %s", action, path,
                      strerror_r(errno, cause, sizeof cause));
}
