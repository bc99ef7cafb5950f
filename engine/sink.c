// Sinks that write CSV or JSON Lines to a file.
#include "durable/image.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WRITE_BYTES = 64 * 1024, TAIL_BYTES = 256, PIPE_PATIENCE_MS = 1000 };

// How far a regular file has been written.
typedef struct {
    uint64_t length;
    uint64_t tail_length, tail_hash; // Its last bytes, by which it is known again.
    uint64_t header_hash;            // Of the last header in it.
} progress;

typedef struct braid_file_sink {
    const char *path, *name; // The second is for messages.
    braid_output_format format;
    bool has_format;
    braid_formatter_options options;
    braid_formatter *formatter;
    braid_buffer buffer;
    int descriptor;
    bool is_regular;
    bool must_empty; // The file keeps what it holds until the sink has started, and any that it replaces has stopped.
    bool has_rows, has_failed;
    progress written;
    uint64_t header_hash;
    braid_schema schema; // What it writes.
    size_t *places;      // Of those among the columns that it is given; NULL if they are the same.
    braid_column *columns;
    braid_runtime *runtime;
    braid_entry *entry; // When the runtime stops, it goes before the sink is closed.
} file_sink;

static bool is_leaving(const file_sink *sink)
{
    return sink && sink->has_rows &&
           atomic_load(&sink->runtime->leaving_sink) == braid_name_hash(sink->entry->relation.name);
}

// `sink` may be NULL.
static braid_status write_out(const file_sink *sink, int descriptor, const char *name, braid_buffer *buffer,
                              braid_error *error)
{
    const size_t length = buffer->length;
    buffer->length = 0;
    for (size_t done = 0; done < length;) {
        const ssize_t written = write(descriptor, buffer->bytes + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EAGAIN && errno != EINTR)
            return braid_fail_system(error, "write", name);
        else if (!poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, PIPE_PATIENCE_MS) && is_leaving(sink))
            return braid_fail(error, BRAID_ERR_IO, "it is being dropped, and \"%s\" has not taken its last rows", name);
    }
    return buffer->failed ? braid_fail_memory(error) : BRAID_OK;
}

braid_status braid_write_out(int descriptor, const char *name, braid_buffer *buffer, braid_error *error)
{
    return write_out(NULL, descriptor, name, buffer, error);
}

static progress progress_to(uint64_t length, const char *last_bytes, size_t count, uint64_t header_hash)
{
    const size_t tail = BRAID_MIN(count, TAIL_BYTES);
    return (progress){length, tail, braid_hash_bytes(0, last_bytes + count - tail, tail), header_hash};
}

// A script may yet be refused, and should then leave its sinks' files as they were.
static braid_status rest(void *user, braid_error *error)
{
    file_sink *sink = user;
    const braid_runtime *runtime = sink->runtime;
    const size_t count = sink->buffer.length;
    if (!sink->has_rows && runtime->options.mode == BRAID_SCRIPTED && !runtime->script_is_whole)
        return BRAID_OK;
    sink->has_failed = sink->must_empty && ftruncate(sink->descriptor, 0) != 0;
    if (sink->has_failed)
        return braid_fail_system(error, "empty", sink->name);
    sink->must_empty = false;
    const braid_status status = write_out(sink, sink->descriptor, sink->name, &sink->buffer, error);
    sink->has_failed = status != BRAID_OK;
    if (count && !sink->has_failed)
        sink->written = progress_to(sink->written.length + count, sink->buffer.bytes, count, sink->header_hash);
    return status;
}

static braid_status write_rows(void *user, const braid_batch *batch, braid_error *error)
{
    file_sink *sink = user;
    const braid_column *columns = sink->places ? sink->columns : batch->columns;
    sink->has_rows = true;
    for (size_t i = 0; sink->places && i < sink->schema.count; i++)
        sink->columns[i] = batch->columns[sink->places[i]];
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        BRAID_TRY(braid_formatter_row(sink->formatter, columns, at, batch->stamps[at].flags, &sink->buffer));
        if (sink->buffer.length >= WRITE_BYTES)
            BRAID_TRY(rest(sink, error));
    }
    return BRAID_OK;
}

static void close_file(void *user)
{
    file_sink *sink = user;
    braid_runtime *runtime = sink->runtime;
    braid_error error;
    if (sink->descriptor >= 0 && !sink->has_rows && runtime->script_is_whole && rest(sink, &error) != BRAID_OK)
        braid_runtime_note_failure(runtime, &error);
    if (sink->descriptor >= 0 && close(sink->descriptor) != 0 && sink->has_rows) { // NFS tells of a full disk only now.
        (void)braid_fail_system(&error, "write", sink->name);
        braid_runtime_note_failure(runtime, &error);
    }
    braid_formatter_free(sink->formatter);
    braid_buffer_fini(&sink->buffer);
    braid_free(sink);
}

// ---- Going on after a restart

int braid_sink_save(const file_sink *sink, braid_buffer *out)
{
    const uint64_t words[] = {sink->has_failed, sink->written.length, sink->written.tail_length,
                              sink->written.tail_hash, sink->written.header_hash};
    braid_save_text(out, sink->entry->shown_sink_path);
    for (size_t i = 0; i < BRAID_COUNT(words); i++)
        braid_save_word(out, words[i]);
    braid_save_word(out, sink->schema.count);
    for (size_t i = 0; i < sink->schema.count; i++)
        braid_save_text(out, sink->schema.fields[i].name);
    return sink->is_regular ? sink->descriptor : -1;
}

// A sink keeps the columns that it was made with, whatever its query has gained since.
static braid_status recall_columns(file_sink *sink, braid_snapshot *in)
{
    const braid_schema given = sink->schema;
    const uint64_t count = braid_load_word(in);
    if (count > given.count)
        return BRAID_OK;
    braid_arena *arena = &sink->entry->arena;
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, count);
    size_t *places = BRAID_ARENA_NEW(arena, size_t, count);
    sink->columns = BRAID_ARENA_NEW(arena, braid_column, count);
    if (!fields || !places || !sink->columns)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const braid_sql_name name = {.text = braid_load_text(in)};
        places[i] = i;
        if (!name.text || (!braid_name_equal(name.text, given.fields[i].name) &&
                           braid_plan_find_column(given, "", name, &places[i], NULL) != BRAID_OK))
            return BRAID_OK;
        fields[i] = given.fields[places[i]];
    }
    sink->schema = (braid_schema){fields, count};
    sink->places = places;
    return BRAID_OK;
}

// Sets `*goes_on` if a checkpoint has this sink writing to the same file.
static braid_status recall(file_sink *sink, bool *goes_on)
{
    const braid_recipe *recipe = braid_entry_recipe(sink->entry);
    braid_snapshot in = recipe ? recipe->state.sink : (braid_snapshot){0};
    const char *path = braid_load_text(&in);
    *goes_on = recipe && path && strcmp(path, sink->entry->shown_sink_path) == 0;
    if (!*goes_on)
        return BRAID_OK;
    if (braid_load_word(&in))
        braid_runtime_tell(sink->runtime, "the sink \"%s\" had failed, so \"%s\" lacks the rows since then",
                           sink->entry->relation.name, sink->name);
    sink->written.length = braid_load_word(&in);
    sink->written.tail_length = braid_load_word(&in);
    sink->written.tail_hash = braid_load_word(&in);
    sink->written.header_hash = braid_load_word(&in);
    return recipe->state.reads_edited ? BRAID_OK : recall_columns(sink, &in);
}

// A sink's file as an earlier run has left it.
typedef struct {
    int descriptor;
    int failure; // The errno of a read that failed, which must not pass for a file that has changed.
    char bytes[TAIL_BYTES];
} old_file;

// Reads the bytes before `length`, and gives their number: fewer than `most` only at the file's start. 0 if they are
// not there.
static size_t read_before(old_file *file, uint64_t length, uint64_t most)
{
    const size_t count = (size_t)BRAID_MIN(BRAID_MIN(length, most), TAIL_BYTES);
    const ssize_t got = pread(file->descriptor, file->bytes, count, (off_t)(length - count));
    file->failure = got < 0 ? errno : file->failure;
    return got == (ssize_t)count ? count : 0;
}

static uint64_t end_of_whole_lines(old_file *file, uint64_t from, uint64_t length)
{
    for (size_t count; (count = read_before(file, length, length - from)); length -= count) {
        const char *line_end = memrchr(file->bytes, '\n', count);
        if (line_end)
            return length - (size_t)(file->bytes + count - 1 - line_end);
    }
    return length;
}

// What was written after the checkpoint goes, if it will be written again. Otherwise its whole lines stay.
static uint64_t length_to_keep(const file_sink *sink, old_file *file, uint64_t size)
{
    const progress *saved = &sink->written;
    const size_t count = read_before(file, saved->length, saved->tail_length);
    if (!file->failure && saved->length && (!count || braid_hash_bytes(0, file->bytes, count) != saved->tail_hash)) {
        braid_runtime_tell(
            sink->runtime,
            "\"%s\" was removed, cut or replaced since the sink \"%s\" wrote it; the sink goes on at its end",
            sink->name, sink->entry->relation.name);
        return size;
    }
    return braid_entry_follows_gap(sink->entry) ? end_of_whole_lines(file, saved->length, size) : saved->length;
}

static braid_status go_on(file_sink *sink, uint64_t size, braid_error *error)
{
    old_file file = {.descriptor = open(sink->path, O_RDONLY | O_CLOEXEC)};
    if (file.descriptor < 0)
        return braid_fail_system(error, "read", sink->name);
    const uint64_t header_hash = sink->written.length ? sink->written.header_hash : sink->header_hash;
    const uint64_t length = length_to_keep(sink, &file, size);
    sink->written = progress_to(length, file.bytes, read_before(&file, length, TAIL_BYTES), header_hash);
    close(file.descriptor);
    errno = file.failure;
    if (file.failure)
        return braid_fail_system(error, "read", sink->name);
    if ((length < size && ftruncate(sink->descriptor, (off_t)length) != 0) ||
        lseek(sink->descriptor, (off_t)length, SEEK_SET) < 0)
        return braid_fail_system(error, "shorten", sink->name);
    sink->must_empty = false;
    if (length && header_hash == sink->header_hash)
        sink->buffer.length = 0;
    else if (length && sink->buffer.length)
        braid_runtime_tell(sink->runtime, "the sink \"%s\" has other columns now, so \"%s\" gets a second header",
                           sink->entry->relation.name, sink->name);
    return BRAID_OK;
}

// ---- Making one

static braid_status open_file(void *settled, braid_schema schema, bool deletes, braid_receiver *out, braid_error *error)
{
    const file_sink *model = settled;
    const size_t name_size = strlen(model->name) + 1;
    file_sink *sink = braid_allocate(model->buffer.memory, sizeof *sink + name_size);
    bool goes_on;
    if (!sink)
        return braid_fail_memory(error);
    *sink = *model;
    sink->name = memcpy(sink + 1, model->name, name_size);
    *out = (braid_receiver){.write = write_rows, .rest = rest, .close = close_file, .user = sink};
    sink->entry->keeping.sink = sink;
    sink->options.deletes = deletes;
    sink->schema = schema;
    BRAID_TRY(recall(sink, &goes_on));
    BRAID_TRY(braid_formatter_new(sink->buffer.memory, sink->format, sink->schema, sink->options, &sink->formatter));
    BRAID_TRY(braid_formatter_header(sink->formatter, &sink->buffer));
    sink->header_hash = braid_hash_bytes(0, sink->buffer.bytes, sink->buffer.length);
    const bool is_output = strcmp(sink->path, "-") == 0;
    struct stat file;
    sink->descriptor =
        is_output ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(sink->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (sink->descriptor < 0 || fstat(sink->descriptor, &file) != 0)
        return braid_fail_system(error, "create", sink->name);
    if (!is_output && S_ISFIFO(file.st_mode))
        (void)fcntl(sink->descriptor, F_SETFL, O_NONBLOCK);
    sink->must_empty = sink->is_regular = !is_output && S_ISREG(file.st_mode);
    return goes_on && sink->is_regular ? go_on(sink, (uint64_t)file.st_size, error) : BRAID_OK;
}

static braid_status read_option(braid_entry *entry, const braid_sql_option *option, file_sink *sink, braid_error *error)
{
    static const char *const keys[] = {"path", "format", "delimiter", "header", "escape_formulas", "overflow", NULL};
    const char *key = option->key.text, *value;
    BRAID_TRY(braid_option_expand(option, &entry->arena, &value, error));
    if (braid_name_equal(key, "path")) {
        entry->shown_sink_path = option->value.text;
        sink->path = braid_option_path(entry->runtime, value, &entry->arena);
        sink->name = braid_option_name_path(option, sink->path);
        return sink->path ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    }
    if (braid_name_equal(key, "format")) {
        sink->has_format = true;
        return braid_option_read_format(option, value, &sink->format, error);
    }
    if (braid_name_equal(key, "delimiter")) {
        value = strcmp(value, "\\t") == 0 || braid_name_equal(value, "tab") ? "\t" : value;
        sink->options.delimiter = value[0];
        return value[0] && !value[1] && strchr(",;|\t", value[0])
                   ? BRAID_OK
                   : braid_option_refuse_value(option, "',', ';', '|' or 'tab'", error);
    }
    if (braid_name_equal(key, "header"))
        return braid_option_read_flag(option, value, &sink->options.header, error);
    if (braid_name_equal(key, "escape_formulas"))
        return braid_option_read_flag(option, value, &sink->options.escape_formulas, error);
    if (braid_name_equal(key, "overflow"))
        return braid_name_equal(value, "block")
                   ? BRAID_OK
                   : braid_option_refuse_value(option, "'block': only a sink with a url can spill or drop", error);
    return braid_option_refuse(option, "sink", keys, false, error);
}

static braid_status settle_format(file_sink *sink, braid_error *error)
{
    const char *ending = strrchr(sink->path, '.');
    ending = ending ? ending : "";
    if (strcasecmp(ending, ".gz") == 0) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                        "a sink does not compress, so it cannot write \"%s\"", sink->name);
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

braid_status braid_sink_make(braid_entry *entry, const braid_statement *statement)
{
    const braid_sql_statement *create = statement->syntax;
    braid_error *error = statement->error;
    braid_runtime *runtime = entry->runtime;
    file_sink sink = {.options = BRAID_FORMATTER_DEFAULTS,
                      .buffer.memory = &runtime->memory,
                      .descriptor = -1,
                      .runtime = runtime,
                      .entry = entry};
    for (size_t i = 0; i < create->options.count; i++)
        BRAID_TRY(read_option(entry, &create->options.items[i], &sink, error));
    if (!sink.path) {
        braid_error_set(error, BRAID_ERR_INVALID, create->name.position, "the sink \"%s\" has no path",
                        create->name.text);
        braid_error_hint(error, "Add WITH (path = 'out.csv').");
        return BRAID_ERR_INVALID;
    }
    BRAID_TRY(settle_format(&sink, error));
    BRAID_TRY(braid_file_check_unused(runtime, sink.path, sink.name, error));
    BRAID_TRY(braid_entry_list_file(entry, sink.path, error));
    BRAID_TRY(braid_runtime_seal(runtime));
    entry->sink_path = sink.path;
    entry->is_remote = !braid_entry_is_hosted(entry);
    if (runtime->options.mode == BRAID_PLANNING || entry->is_remote)
        return BRAID_OK;
    braid_entry *old = statement->replaced;
    const braid_outlet_spec spec = {"sink", entry->relation.name, open_file, &sink,
                                    .replaced = old ? old->outlet : NULL};
    BRAID_TRY(braid_outlet_attach(entry->feeder, &spec, &entry->outlet, error));
    if (old)
        old->outlet = NULL;
    return BRAID_OK;
}
