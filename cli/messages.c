// All that goes to standard error.
#include "cli.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <wchar.h>

enum { SHOWN_BEFORE = 80, SHOWN_AFTER = 80, QUIET_NS = 1000 * 1000 * 1000, REDRAW_NS = 100 * 1000 * 1000 };

static _Atomic bool progress_is_shown; // The threads of connectors say things too.

void braid_progress_clear(void)
{
    if (atomic_exchange(&progress_is_shown, false))
        (void)fputs("\r\033[K", stderr);
}

void braid_progress_show(BRAID_UNUSED void *unused, braid_read_progress progress)
{
    static int64_t began_ns, next_ns;
    const int64_t now_ns = braid_steady_clock_ns();
    if (!began_ns) {
        began_ns = now_ns;
        next_ns = isatty(STDERR_FILENO) ? now_ns + QUIET_NS : INT64_MAX;
    }
    if (now_ns < next_ns || progress.done_bytes >= progress.total_bytes)
        return;
    const double done = (double)progress.done_bytes / (1 << 20), total = (double)progress.total_bytes / (1 << 20);
    (void)fprintf(stderr, "\r\033[K%3.0f%%  %.0f of %.0f MiB, %.0f MiB/s", 100 * done / total, done, total,
                  done / (double)(now_ns - began_ns) * 1e9);
    atomic_store(&progress_is_shown, true);
    next_ns = now_ns + REDRAW_NS;
}

// Messages quote users' data, which must not drive the terminal.
static void put_harmless(const char *text, size_t length)
{
    char line[4096];
    size_t used = 0;
    for (const char *end = text + length; text < end && used + 5 < sizeof line;) {
        const uint32_t character = braid_utf8_next(&text, end);
        const bool is_control = character < 0x20 || (character >= 0x7F && character < 0xA0);
        used += braid_utf8_put(is_control ? ' ' : character, line + used);
    }
    line[used++] = '\n';
    braid_progress_clear();
    (void)fwrite(line, 1, used, stderr);
}

static void print_line(const char *prefix, const char *format, va_list arguments)
{
    char line[2048];
    const size_t start = (size_t)snprintf(line, sizeof line, "%s", prefix);
    (void)vsnprintf(line + start, sizeof line - start, format, arguments);
    put_harmless(line, strlen(line));
}

void braid_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("braid: ", format, arguments);
    va_end(arguments);
}

void braid_say_hint(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("hint: ", format, arguments);
    va_end(arguments);
}

BRAID_PRINTF(1, 2) static void say_plainly(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

// The cells that a terminal gives the text. What has no known width is shown in one.
static size_t width_of(const char *text, size_t length)
{
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(unicode);
    size_t width = 0;
    for (const char *end = text + length; text < end;) {
        const int cells = wcwidth((wchar_t)braid_utf8_next(&text, end));
        width += cells < 0 ? 1 : (size_t)cells;
    }
    uselocale(before);
    if (unicode)
        freelocale(unicode);
    return width;
}

// Of a long line, only the part around the place is shown.
static void show_place(const char *text, size_t length, size_t offset)
{
    size_t start = offset = BRAID_MIN(offset, length), end = offset;
    while (start && text[start - 1] != '\n' && (offset - start < SHOWN_BEFORE || braid_utf8_continues(text[start])))
        start--;
    while (end < length && text[end] != '\n' && (end - offset < SHOWN_AFTER || braid_utf8_continues(text[end])))
        end++;
    const char *before = start && text[start - 1] != '\n' ? "..." : "";
    say_plainly("  %s%.*s%s", before, (int)(end - start), text + start, end < length && text[end] != '\n' ? "..." : "");
    say_plainly("  %*s^", (int)(strlen(before) + width_of(text + start, offset - start)), "");
}

int braid_say_error(const braid_error *error, const char *file, const char *text, size_t length)
{
    if (error->line && text) {
        say_plainly("%s:%u:%u: %s", file, error->line, error->column, error->message);
        show_place(text, length, error->offset);
    } else {
        braid_say("%s%s%s", file ? file : "", file ? ": " : "", error->message);
    }
    if (error->hint[0])
        braid_say_hint("%s", error->hint);
    const braid_status status = error->status;
    return status == BRAID_ERR_DATA || status == BRAID_ERR_IO || status == BRAID_ERR_NO_MEMORY ? EXIT_FAILED
                                                                                               : EXIT_REFUSED;
}

int braid_say_failure(const braid_error *error)
{
    braid_say_error(error, NULL, NULL, 0);
    return EXIT_FAILED;
}

void braid_say_notice(BRAID_UNUSED void *unused, const char *text)
{
    braid_say("note: %s", text);
}
