// Sinks that write CSV or JSON Lines to a file.
#include "inside.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE_BYTES = 64 * 1024 };

typedef struct {
    const char *path;
    braid_output_format format;
    bool has_format;
    braid_formatter_options options;
    braid_formatter *formatter;
    braid_buffer buffer;
    int descriptor;
    bool must_empty; // The file keeps what it holds until the sink has started, and any that it replaces has stopped.
    bool has_rows;
    braid_runtime *runtime;
} file_sink;

braid_status braid_write_out(int descriptor, const char *name, braid_buffer *buffer, braid_error *error)
{
    const size_t length = buffer->length;
    buffer->length = 0;
    for (size_t done = 0; done < length;) {
        const ssize_t written = write(descriptor, buffer->bytes + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return braid_fail_system(error, "write", name);
    }
    return buffer->failed ? braid_fail_memory(error) : BRAID_OK;
}

// A script may yet be refused, and should then leave its sinks' files as they were.
static braid_status rest(void *user, braid_error *error)
{
    file_sink *sink = user;
    if (!sink->has_rows && sink->runtime->options.mode == BRAID_SCRIPTED && !sink->runtime->script_is_whole)
        return BRAID_OK;
    if (sink->must_empty && ftruncate(sink->descriptor, 0) != 0)
        return braid_fail_system(error, "empty", sink->path);
    sink->must_empty = false;
    return braid_write_out(sink->descriptor, sink->path, &sink->buffer, error);
}

static braid_status write_rows(void *user, const braid_batch *batch, braid_error *error)
{
    file_sink *sink = user;
    sink->has_rows = true;
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        BRAID_TRY(braid_formatter_row(sink->formatter, batch->columns, at, batch->stamps[at].flags, &sink->buffer));
        if (sink->buffer.length >= WRITE_BYTES)
            BRAID_TRY(rest(sink, error));
    }
    return BRAID_OK;
}

static void close_file(void *user)
{
    file_sink *sink = user;
    braid_error error;
    if (sink->descriptor >= 0 && !sink->has_rows && sink->runtime->script_is_whole && rest(sink, &error) != BRAID_OK)
        braid_runtime_note_failure(sink->runtime, &error);
    if (sink->descriptor >= 0)
        close(sink->descriptor);
    braid_formatter_free(sink->formatter);
    braid_buffer_fini(&sink->buffer);
    braid_free(sink);
}

static braid_status open_file(void *settled, braid_schema schema, bool deletes, braid_receiver *out, braid_error *error)
{
    file_sink *sink = BRAID_NEW(((file_sink *)settled)->buffer.memory, file_sink, 1);
    if (!sink)
        return braid_fail_memory(error);
    *sink = *(file_sink *)settled;
    *out = (braid_receiver){write_rows, rest, close_file, sink};
    sink->options.deletes = deletes;
    BRAID_TRY(braid_formatter_new(sink->buffer.memory, sink->format, schema, sink->options, &sink->formatter));
    BRAID_TRY(braid_formatter_header(sink->formatter, &sink->buffer));
    const bool is_output = strcmp(sink->path, "-") == 0;
    struct stat file;
    sink->descriptor =
        is_output ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(sink->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (sink->descriptor < 0 || fstat(sink->descriptor, &file) != 0)
        return braid_fail_system(error, "create", sink->path);
    sink->must_empty = !is_output && S_ISREG(file.st_mode);
    return BRAID_OK;
}

static braid_status read_flag(const braid_sql_option *option, const char *value, bool *out, braid_error *error)
{
    *out = braid_name_equal(value, "true");
    return *out || braid_name_equal(value, "false") ? BRAID_OK
                                                    : braid_option_refuse_value(option, "true or false", error);
}

static braid_status read_option(braid_entry *entry, const braid_sql_option *option, file_sink *sink, braid_error *error)
{
    static const char *const keys[] = {"path", "format", "delimiter", "header", "escape_formulas", NULL};
    const char *key = option->key.text, *value;
    BRAID_TRY(braid_option_expand(option, &entry->arena, &value, error));
    if (braid_name_equal(key, "path")) {
        entry->shown_sink_path = option->value.text;
        sink->path = braid_option_path(entry->runtime, value, &entry->arena);
        return sink->path ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    }
    if (braid_name_equal(key, "format")) {
        sink->format = braid_name_equal(value, "csv") ? BRAID_OUTPUT_CSV : BRAID_OUTPUT_JSON;
        sink->has_format = sink->format == BRAID_OUTPUT_CSV || braid_name_equal(value, "json");
        return sink->has_format ? BRAID_OK : braid_option_refuse_value(option, "'csv' or 'json'", error);
    }
    if (braid_name_equal(key, "delimiter")) {
        value = strcmp(value, "\\t") == 0 || braid_name_equal(value, "tab") ? "\t" : value;
        sink->options.delimiter = value[0];
        return value[0] && !value[1] && strchr(",;|\t", value[0])
                   ? BRAID_OK
                   : braid_option_refuse_value(option, "',', ';', '|' or 'tab'", error);
    }
    if (braid_name_equal(key, "header"))
        return read_flag(option, value, &sink->options.header, error);
    if (braid_name_equal(key, "escape_formulas"))
        return read_flag(option, value, &sink->options.escape_formulas, error);
    return braid_option_refuse(option, "sink", keys, false, error);
}

static braid_status settle_format(file_sink *sink, braid_error *error)
{
    const char *ending = strrchr(sink->path, '.');
    ending = ending ? ending : "";
    if (strcasecmp(ending, ".gz") == 0) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                        "a sink does not compress, so it cannot write \"%s\"", sink->path);
        braid_error_hint(error, "Write to '-', and pipe that through gzip.");
        return BRAID_ERR_INVALID;
    }
    const bool is_tsv = strcasecmp(ending, ".tsv") == 0;
    if (!sink->has_format)
        sink->format = is_tsv || strcasecmp(ending, ".csv") == 0 ? BRAID_OUTPUT_CSV : BRAID_OUTPUT_JSON;
    if (is_tsv && !sink->options.delimiter)
        sink->options.delimiter = '\t';
    return BRAID_OK;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && b && strcmp(a, "-") != 0 && stat(a, &first) == 0 && S_ISREG(first.st_mode) && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

braid_status braid_sink_check_unwritten(const braid_runtime *runtime, const char *path, braid_error *error)
{
    for (size_t i = 0; i < runtime->entries.count; i++) {
        const braid_entry *other = runtime->entries.items[i];
        if (other->is_named && is_same_file(other->sink_path, path))
            return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is written by the sink \"%s\"", path,
                              other->relation.name);
    }
    return BRAID_OK;
}

static braid_status check_unread(const braid_runtime *runtime, const char *path, braid_error *error)
{
    for (size_t i = 0; i < runtime->entries.count; i++) {
        const braid_entry *other = runtime->entries.items[i];
        if (other->input && is_same_file(other->input->request.path, path))
            return braid_fail(error, BRAID_ERR_INVALID, "the sink would overwrite \"%s\", which \"%s\" reads", path,
                              other->relation.name);
    }
    return braid_sink_check_unwritten(runtime, path, error);
}

braid_status braid_sink_make(braid_entry *entry, const braid_statement *statement)
{
    const braid_sql_statement *create = statement->syntax;
    braid_error *error = statement->error;
    braid_runtime *runtime = entry->runtime;
    file_sink sink = {
        .options = BRAID_FORMATTER_DEFAULTS, .buffer.memory = &runtime->memory, .descriptor = -1, .runtime = runtime};
    for (size_t i = 0; i < create->options.count; i++)
        BRAID_TRY(read_option(entry, &create->options.items[i], &sink, error));
    if (!sink.path) {
        braid_error_set(error, BRAID_ERR_INVALID, create->name.position, "the sink \"%s\" has no path",
                        create->name.text);
        braid_error_hint(error, "Add WITH (path = 'out.csv').");
        return BRAID_ERR_INVALID;
    }
    BRAID_TRY(settle_format(&sink, error));
    BRAID_TRY(check_unread(runtime, sink.path, error));
    BRAID_TRY(braid_runtime_seal(runtime));
    entry->sink_path = sink.path;
    if (runtime->options.mode == BRAID_PLANNING)
        return BRAID_OK;
    braid_entry *old = statement->replaced;
    const braid_outlet_spec spec = {"sink", entry->relation.name, open_file, &sink, old ? old->outlet : NULL};
    BRAID_TRY(braid_outlet_attach(entry->feeder, &spec, &entry->outlet, error));
    if (old)
        old->outlet = NULL;
    return BRAID_OK;
}
