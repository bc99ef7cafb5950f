// Lines for the log of any of a server's processes.
#include "orders.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void braid_log_print(braid_logger *log, const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log(line);
}

void braid_log_failure(braid_logger *log, const char *context, const braid_error *failure)
{
    braid_log_print(log, "%s: %s%s%s", context, failure->message, *failure->hint ? ". " : "", failure->hint);
}

void braid_log_gap(braid_logger *log, const char *context, const char *stream, uint64_t lost)
{
    if (lost)
        braid_log_print(log, "%s: a gap in \"%s\": %" PRIu64 " row%s lost", context, stream, lost,
                        lost == 1 ? " was" : "s were");
    else
        braid_log_print(log, "%s: a gap in \"%s\": rows may have been lost", context, stream);
}
