// Rows to standard output. One thread runs a script, so the statements share a buffer without a lock.
#include "cli.h"

#include <unistd.h>

enum { WRITE_BYTES = 64 * 1024 };

typedef struct braid_printed_rows {
    braid_printer *printer;
    braid_formatter *formatter;
    bool has_header;
} rows;

int braid_printer_init(braid_printer *printer, const braid_arguments *arguments)
{
    static const char *const formats[] = {
        [BRAID_OUTPUT_JSON] = "json", [BRAID_OUTPUT_CSV] = "csv", [BRAID_OUTPUT_TABLE] = "table", NULL};
    const bool is_terminal = isatty(STDOUT_FILENO);
    size_t format = is_terminal ? BRAID_OUTPUT_TABLE : BRAID_OUTPUT_JSON;
    const int status = braid_arguments_format(arguments, formats, &format);
    *printer =
        (braid_printer){(braid_output_format)format, {.memory = arguments->arena.memory}, .is_terminal = is_terminal};
    return status;
}

int braid_printer_fini(braid_printer *printer, int status)
{
    braid_buffer_fini(&printer->buffer);
    const bool has_succeeded = status == EXIT_DONE || status == EXIT_REJECTS;
    return has_succeeded && printer->failure.status != BRAID_OK ? braid_say_failure(&printer->failure) : status;
}

static braid_status write_out(braid_printer *printer, braid_error *error)
{
    if (printer->is_terminal && printer->buffer.length)
        braid_progress_clear();
    if (printer->failure.status == BRAID_OK &&
        braid_write_out(STDOUT_FILENO, "standard output", &printer->buffer, &printer->failure) == BRAID_OK)
        return BRAID_OK;
    printer->buffer.length = 0;
    *error = printer->failure;
    return error->status;
}

// A header is printed when its first row comes, so that it stands above its own rows. Tables are for people, so
// they are set apart, and one that goes on after another has its header again.
static void take_turn(rows *self)
{
    braid_printer *printer = self->printer;
    const bool is_table = printer->format == BRAID_OUTPUT_TABLE;
    if (printer->last == self)
        return;
    if (printer->last)
        (void)braid_formatter_flush(printer->last->formatter, &printer->buffer); // The buffer remembers a failure.
    if (is_table && printer->has_printed)
        braid_buffer_add_char(&printer->buffer, '\n');
    if (is_table || !self->has_header)
        (void)braid_formatter_header(self->formatter, &printer->buffer);
    printer->last = self;
    printer->has_printed = self->has_header = true;
}

static braid_status print(void *user, const braid_batch *batch, braid_error *error)
{
    rows *self = user;
    braid_buffer *buffer = &self->printer->buffer;
    take_turn(self);
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        BRAID_TRY(braid_formatter_row(self->formatter, batch->columns, at, batch->stamps[at].flags, buffer));
        if (buffer->length >= WRITE_BYTES)
            BRAID_TRY(write_out(self->printer, error));
    }
    return BRAID_OK;
}

static braid_status rest(void *user, braid_error *error)
{
    const rows *self = user;
    (void)braid_formatter_flush(self->formatter, &self->printer->buffer);
    return write_out(self->printer, error);
}

// With no rows at all there is still a header, which tells a program that reads CSV its columns.
static void close_rows(void *user)
{
    rows *self = user;
    braid_error error;
    if (!self->has_header && !self->printer->was_cut_short) {
        take_turn(self);
        (void)rest(self, &error);
    }
    if (self->printer->last == self)
        self->printer->last = NULL;
    braid_formatter_free(self->formatter);
    braid_free(self);
}

braid_status braid_printer_open(void *user, braid_schema schema, bool deletes, braid_receiver *out, braid_error *error)
{
    braid_printer *printer = user;
    braid_formatter_options options = BRAID_FORMATTER_DEFAULTS;
    options.deletes = deletes;
    rows *self = BRAID_NEW(printer->buffer.memory, rows, 1);
    if (!self ||
        braid_formatter_new(printer->buffer.memory, printer->format, schema, options, &self->formatter) != BRAID_OK) {
        braid_free(self);
        return braid_fail_memory(error);
    }
    self->printer = printer;
    *out = (braid_receiver){.write = print, .rest = rest, .close = close_rows, .user = self};
    return BRAID_OK;
}
