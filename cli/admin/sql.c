#include "admin.h"

#include <unistd.h>

// The statement whose rows are coming over the socket.
typedef struct {
    braid_visit *visit;
    braid_receiver rows;
} result;

static void print_waiting(void *user)
{
    const result *self = user;
    braid_error ignored; // The printer keeps it.
    if (self->rows.rest)
        (void)self->rows.rest(self->rows.user, &ignored);
    braid_channels_print_waiting(self->visit);
}

static braid_status end_result(result *self, braid_error *error)
{
    const braid_receiver rows = self->rows;
    const braid_status status = rows.rest ? rows.rest(rows.user, error) : BRAID_OK;
    if (rows.close)
        rows.close(rows.user);
    self->rows = (braid_receiver){0};
    braid_channels_print_waiting(self->visit);
    return status;
}

static braid_status begin_result(void *user, const braid_heading *heading, braid_error *error)
{
    result *self = user;
    BRAID_TRY(end_result(self, error));
    return braid_printer_open(&self->visit->printer, heading->schema, heading->deletes, &self->rows, error);
}

static braid_status print_rows(void *user, const braid_batch *batch, braid_error *error)
{
    const result *self = user;
    return self->rows.write(self->rows.user, batch, error);
}

static braid_status begin_channel(void *user, const braid_channel *channel, braid_error *error)
{
    BRAID_TRY(end_result(user, error));
    return braid_channels_add(((result *)user)->visit, channel, error);
}

// A live SELECT goes on printing while later scripts run.
static int send_script(braid_visit *visit, const braid_script_text *script)
{
    result printing = {.visit = visit};
    const braid_message request = {.kind = BRAID_ASK_EXEC,
                                   .flags = BRAID_ALLOWS_LIVE,
                                   .folder = braid_span_of(script->folder),
                                   .text = {script->text, script->length}};
    braid_answer answer = {.on_heading = begin_result,
                           .on_rows = print_rows,
                           .on_channel = begin_channel,
                           .on_notice = braid_say_notice,
                           .on_idle = print_waiting,
                           .user = &printing};
    braid_error error, unprinted;
    const braid_status status = braid_client_ask(visit->client, request, &answer, &error);
    visit->has_rejects |= status == BRAID_OK && answer.number;
    visit->printer.was_cut_short = status != BRAID_OK;
    if (end_result(&printing, &unprinted) != BRAID_OK)
        return braid_say_error(&unprinted, NULL, NULL, 0);
    if (status == BRAID_OK)
        return EXIT_DONE;
    if (!braid_visit_signal())
        return braid_say_error(&error, error.line ? script->name : NULL, script->text, script->length);
    braid_say("cancelled by a signal");
    return EXIT_FAILED;
}

static int print_live_rows(braid_visit *visit, int status)
{
    if (status == EXIT_DONE)
        status = braid_channels_print(visit);
    braid_channels_close(visit);
    return status == EXIT_DONE && visit->has_rejects ? EXIT_REJECTS : status;
}

int braid_visit_exec(braid_visit *visit, const braid_script_text *script)
{
    braid_visit_catch_signals(visit);
    return print_live_rows(visit, send_script(visit, script));
}

static int send_scripts(braid_visit *visit)
{
    braid_arguments *arguments = visit->arguments;
    const size_t count = BRAID_MAX(arguments->scripts.count, 1);
    braid_script_text *scripts = BRAID_ARENA_NEW(&arguments->arena, braid_script_text, count);
    int status = scripts ? EXIT_DONE : EXIT_FAILED;
    for (size_t i = 0; status == EXIT_DONE && i < count; i++)
        status = braid_script_load(
            arguments, arguments->scripts.count ? arguments->scripts.items[i] : (braid_script_argument){"-", false},
            &scripts[i]);
    braid_visit_catch_signals(visit);
    for (size_t i = 0; status == EXIT_DONE && i < count && !braid_visit_signal(); i++)
        status = send_script(visit, &scripts[i]);
    return print_live_rows(visit, status);
}

static int run(braid_arguments *arguments)
{
    return braid_visit_run(arguments,
                           arguments->scripts.count || !isatty(STDIN_FILENO) ? send_scripts : braid_shell_run);
}

const braid_command braid_sql_command = {
    .name = "sql",
    .summary = "Send statements to a server, or open a shell on it",
    .usage = "[FILE.sql | -e SQL]... [FLAG]...",
    .flags_help = FORMAT_HELP DIR_HELP "\n"
                                       "With no script it reads standard input, which on a terminal is a shell.\n"
                                       "A SELECT of a live stream prints until Ctrl-C.\n\n"
                                       "Example: braid sql -e 'SHOW QUERIES'\n",
    .takes = TAKES_SCRIPTS | TAKES_FORMAT | TAKES_DIR,
    .run = run,
};
