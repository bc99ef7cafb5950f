// `status` asks once, and `top` every second.
#include "admin.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { REFRESH_MS = 1000 };

static braid_status describe(braid_visit *visit, braid_buffer *out, braid_error *error)
{
    braid_buffer json = {.memory = out->memory};
    braid_status status = braid_visit_ask_text(visit, (braid_message){.kind = BRAID_ASK_STATUS}, &json, error);
    if (status == BRAID_OK && !(json.length && *json.bytes == '{' && braid_json_valid(json.bytes, json.length, NULL)))
        status = braid_fail(error, BRAID_ERR_DATA, "the server's status is not a JSON object");
    if (status == BRAID_OK && visit->printer.format == BRAID_OUTPUT_TABLE) {
        braid_status_describe((braid_json){json.bytes, json.length}, out);
    } else if (status == BRAID_OK) {
        braid_json_compact(out, (braid_json){json.bytes, json.length});
        braid_buffer_add_char(out, '\n');
    }
    braid_buffer_fini(&json);
    return status == BRAID_OK && out->failed ? braid_fail_memory(error) : status;
}

static braid_status print(braid_buffer *text, braid_error *error)
{
    return braid_write_out(STDOUT_FILENO, "standard output", text, error);
}

static int show_once(braid_visit *visit)
{
    braid_buffer *text = &visit->printer.buffer;
    braid_error error;
    return describe(visit, text, &error) == BRAID_OK && print(text, &error) == BRAID_OK ? EXIT_DONE
                                                                                        : braid_say_failure(&error);
}

// ---- Top

// Each line is drawn over the last, so that nothing flickers. The terminal cuts those that are too long.
static braid_status redraw(braid_visit *visit, braid_error *error)
{
    braid_buffer *screen = &visit->printer.buffer, text = {.memory = screen->memory};
    struct winsize size = {0};
    const size_t height = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 ? size.ws_row : SIZE_MAX;
    const braid_status status = describe(visit, &text, error);
    const char *line = braid_buffer_string(&text), *end;
    braid_buffer_add_string(screen, "\033[H");
    for (size_t row = 1; row < height && (end = strchr(line, '\n')); row++, line = end + 1)
        braid_buffer_print(screen, "\033[K%.*s\r\n", (int)(end - line), line);
    braid_buffer_print(screen, "\033[J%sq quits", *line ? "More does not fit; \"braid status\" shows all. " : "");
    braid_buffer_fini(&text);
    return status == BRAID_OK ? print(screen, error) : status;
}

static braid_status print_frame(braid_visit *visit, braid_error *error)
{
    BRAID_TRY(describe(visit, &visit->printer.buffer, error));
    if (visit->printer.format == BRAID_OUTPUT_TABLE)
        braid_buffer_add_char(&visit->printer.buffer, '\n');
    return print(&visit->printer.buffer, error);
}

// `keys` is -1 for none.
static braid_status refresh_until_stopped(braid_visit *visit, braid_status (*show)(braid_visit *, braid_error *),
                                          int keys, braid_error *error)
{
    for (char key = 0; key != 'q' && !braid_visit_signal();) {
        const braid_status status = show(visit, error);
        struct pollfd watched[] = {{keys, POLLIN, 0}, {braid_client_lifeline(visit->client), POLLIN, 0}};
        if (status != BRAID_OK || braid_visit_signal())
            return braid_visit_signal() ? BRAID_OK : status;
        if (poll(watched, BRAID_COUNT(watched), REFRESH_MS) > 0 && watched[0].revents && read(keys, &key, 1) != 1)
            keys = -1;
    }
    return BRAID_OK;
}

static void tell_terminal(braid_visit *visit, const char *codes)
{
    visit->printer.buffer.length = 0;
    braid_buffer_add_string(&visit->printer.buffer, codes);
    (void)print(&visit->printer.buffer, &(braid_error){0});
}

static braid_status take_over_screen(braid_visit *visit, braid_error *error)
{
    struct termios before, raw;
    const bool has_keys = tcgetattr(STDIN_FILENO, &before) == 0;
    if (has_keys) {
        raw = before;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        raw.c_cc[VSUSP] = _POSIX_VDISABLE; // Stopping would leave the screen as it is.
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    tell_terminal(visit, "\033[?1049h\033[?7l"); // The other screen, without wrapping.
    const braid_status status = refresh_until_stopped(visit, redraw, has_keys ? STDIN_FILENO : -1, error);
    tell_terminal(visit, "\033[?7h\033[?1049l");
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    return status;
}

static int show_repeatedly(braid_visit *visit)
{
    braid_error error;
    braid_visit_catch_signals(visit);
    const braid_status status = visit->printer.is_terminal && visit->printer.format == BRAID_OUTPUT_TABLE
                                    ? take_over_screen(visit, &error)
                                    : refresh_until_stopped(visit, print_frame, -1, &error);
    return status == BRAID_OK ? EXIT_DONE : braid_say_failure(&error);
}

// Unlike rows, a status is for people even in a pipe.
static int run(braid_arguments *arguments, int (*show)(braid_visit *visit))
{
    arguments->format = arguments->format ? arguments->format : "table";
    if (strcmp(arguments->format, "table") == 0 || strcmp(arguments->format, "json") == 0)
        return braid_visit_run(arguments, show);
    braid_say("--format takes table or json, not \"%s\"", arguments->format);
    return EXIT_REFUSED;
}

static int run_status(braid_arguments *arguments)
{
    return run(arguments, show_once);
}

static int run_top(braid_arguments *arguments)
{
    return run(arguments, show_repeatedly);
}

const braid_command braid_status_command = {
    .name = "status",
    .summary = "Show a server's processes, sources, queries and sinks, and what each waits for",
    .usage = "[FLAG]...",
    .flags_help = "  --format F       table (the default) or json\n" DIR_HELP "\n"
                  "It ends with status 1 if no server answers.\n",
    .takes = TAKES_FORMAT | TAKES_DIR,
    .run = run_status,
};

const braid_command braid_top_command = {
    .name = "top",
    .summary = "Show a server's status every second, until q or Ctrl-C",
    .usage = "[FLAG]...",
    .flags_help = "  --format F       table (the default), or json for a line each second\n" DIR_HELP,
    .takes = TAKES_FORMAT | TAKES_DIR,
    .run = run_top,
};
