// Files are read here, by the columns that the server names, and their rows go through a ring.
#include "admin.h"

#include <inttypes.h>
#include <poll.h>

enum { SHOWN_REJECTS = 10 };

typedef struct {
    braid_visit visit;
    braid_read_request request;
    braid_ring_writer *ring;
    uint64_t channel, malformed;
} publisher;

static bool server_is_there(void *user)
{
    return !braid_client_is_cut_off(((publisher *)user)->visit.client);
}

static const char *keep(braid_arena *arena, const char *text, bool *whole)
{
    const char *copy = text ? braid_arena_string(arena, text, strlen(text)) : NULL;
    *whole &= copy || !text;
    return copy;
}

static braid_status take_channel(void *user, const braid_channel *channel, braid_error *error)
{
    publisher *self = user;
    braid_arena *arena = &self->visit.arguments->arena;
    const braid_heading *heading = &channel->heading;
    braid_declared_column *columns = BRAID_ARENA_NEW(arena, braid_declared_column, heading->schema.count + 1);
    bool whole = columns;
    for (size_t i = 0; whole && i < heading->schema.count; i++)
        columns[i] = (braid_declared_column){keep(arena, heading->schema.fields[i].name, &whole),
                                             heading->schema.fields[i].type, keep(arena, heading->paths[i], &whole)};
    if (!whole)
        return braid_fail_memory(error);
    self->channel = channel->number;
    self->request.columns = columns;
    self->request.column_count = heading->schema.count;
    if (heading->timezone)
        BRAID_TRY(braid_zone_load(arena, heading->timezone, &self->request.options.zone, error));
    const braid_ring_writer_options options = {
        .schema = heading->schema, .keep_waiting = server_is_there, .user = self};
    return braid_ring_writer_open(arena->memory, channel->ring, &options, &self->ring, error);
}

static braid_status set_options(publisher *self, braid_error *error)
{
    braid_arguments *arguments = self->visit.arguments;
    braid_read_options *options = &self->request.options;
    if (arguments->format)
        BRAID_TRY(braid_read_options_set(options, &arguments->arena, "format", arguments->format, error));
    for (size_t i = 0; i < arguments->settings.count; i++) {
        const braid_setting_argument setting = arguments->settings.items[i];
        BRAID_TRY(braid_read_options_set(options, &arguments->arena, setting.key, setting.value, error));
    }
    return BRAID_OK;
}

// ---- Reading

static braid_status reject(publisher *self, const braid_piece *piece, braid_error *error)
{
    const char *path = strcmp(self->request.path, "-") == 0 ? "standard input" : self->request.path;
    if (self->malformed++ < SHOWN_REJECTS)
        braid_say("%s:%" PRIu64 ": rejected (malformed): %s", path, piece->line, piece->cause);
    if (self->visit.arguments->strict)
        return braid_fail(error, BRAID_ERR_DATA, "stopped at the first rejected row, as --strict asks");
    const braid_message message = {.kind = BRAID_TELL_REJECT,
                                   .number = piece->line,
                                   .name = braid_span_of(self->visit.arguments->name),
                                   .folder = braid_span_of(path),
                                   .text = braid_span_of(piece->cause),
                                   .body = {piece->raw, piece->raw_length}};
    return braid_client_tell(self->visit.client, &message, error);
}

static braid_status send_chunk(publisher *self, braid_reader *reader, braid_chunk *chunk, braid_error *error)
{
    for (braid_piece piece;;) {
        BRAID_TRY(braid_reader_next(reader, chunk, &piece, error));
        if (piece.kind == BRAID_PIECE_END)
            return BRAID_OK;
        if (piece.kind == BRAID_PIECE_MALFORMED)
            BRAID_TRY(reject(self, &piece, error));
        else
            BRAID_TRY(braid_ring_put_batch(self->ring, &(braid_batch){piece.count, .columns = piece.columns}, error));
    }
}

static braid_status await_input(publisher *self, braid_cut cut, braid_error *error)
{
    const bool has_descriptor = cut.kind == BRAID_CUT_POLL;
    struct pollfd watched[] = {{braid_client_lifeline(self->visit.client), POLLIN, 0},
                               {has_descriptor ? cut.descriptor : -1, POLLIN, 0}};
    poll(watched, BRAID_COUNT(watched), has_descriptor ? -1 : BRAID_CUT_RETRY_MS);
    return watched[0].revents ? braid_client_fail_cut_off(self->visit.client, error) : BRAID_OK;
}

static braid_status send_chunks(publisher *self, braid_reader *reader, braid_chunk *chunk, braid_error *error)
{
    for (size_t i = 0; braid_reader_notice(reader, i); i++)
        braid_say_notice(NULL, braid_reader_notice(reader, i));
    for (braid_cut cut;;) {
        BRAID_TRY(braid_reader_cut(reader, chunk, &cut, error));
        if (cut.kind == BRAID_CUT_ENDED)
            return BRAID_OK;
        BRAID_TRY(cut.kind == BRAID_CUT_CHUNK ? send_chunk(self, reader, chunk, error) : await_input(self, cut, error));
        braid_progress_show(NULL, braid_reader_progress(reader));
    }
}

// A PATH says where a column is in JSON. In a file of another format, the column is found by its name.
static braid_status suit_request(publisher *self, const char *path, braid_read_request *out, braid_error *error)
{
    braid_arena *arena = &self->visit.arguments->arena;
    self->request.path = path;
    *out = self->request;
    if (braid_read_request_check(out, error) == BRAID_OK)
        return BRAID_OK;
    braid_declared_column *by_name = braid_arena_copy(arena, out->columns, out->column_count * sizeof *by_name);
    for (size_t i = 0; by_name && i < out->column_count; i++)
        by_name[i].path = NULL;
    out->columns = by_name;
    return by_name ? BRAID_OK : braid_fail_memory(error);
}

static braid_status send_file(publisher *self, const char *path, braid_error *error)
{
    braid_read_request request;
    braid_reader *reader;
    BRAID_TRY(suit_request(self, path, &request, error));
    BRAID_TRY(braid_reader_open(&request, self->visit.arguments->arena.memory, &reader, error));
    braid_chunk *chunk = braid_chunk_new(reader);
    const braid_status status = chunk ? send_chunks(self, reader, chunk, error) : braid_fail_memory(error);
    braid_chunk_free(chunk);
    braid_reader_close(reader);
    braid_progress_clear();
    return status;
}

// ---- The command

static void say_reject(BRAID_UNUSED void *user, const char *text)
{
    braid_say("%s", text);
}

static braid_status await_acceptance(publisher *self, uint64_t *rejected, braid_error *error)
{
    braid_client *client = self->visit.client;
    braid_answer answer = {.on_notice = say_reject};
    const braid_message flush = {.kind = BRAID_ASK_FLUSH, .name = braid_span_of(self->visit.arguments->name)};
    BRAID_TRY(braid_client_ask(client, flush, NULL, error));
    BRAID_TRY(
        braid_client_ask(client, (braid_message){.kind = BRAID_ASK_CLOSE, .number = self->channel}, &answer, error));
    *rejected = self->malformed + answer.number;
    BRAID_TRY(braid_ring_check_delivery(self->ring, error));
    if (braid_ring_writer_look(self->ring).reader_losses)
        return braid_fail(error, BRAID_ERR_DATA,
                          "a worker has been restarted, and may have lost rows that it had taken");
    return BRAID_OK;
}

// The rows before a failure are still accepted.
static int send_files(publisher *self)
{
    const braid_arguments *arguments = self->visit.arguments;
    braid_error error, later;
    uint64_t rejected = 0;
    braid_status status = arguments->files.count ? BRAID_OK : send_file(self, "-", &error);
    for (size_t i = 0; status == BRAID_OK && i < arguments->files.count; i++)
        status = send_file(self, arguments->files.items[i], &error);
    if (await_acceptance(self, &rejected, status == BRAID_OK ? &error : &later) != BRAID_OK || status != BRAID_OK) {
        if (!server_is_there(self))
            braid_client_fail_cut_off(self->visit.client, &error);
        return braid_say_failure(&error);
    }
    if (!rejected)
        return EXIT_DONE;
    braid_say("%" PRIu64 " row%s rejected", rejected, rejected == 1 ? " was" : "s were");
    return arguments->strict ? EXIT_FAILED : EXIT_REJECTS;
}

static int publish(publisher *self)
{
    const braid_message request = {.kind = BRAID_ASK_WRITER, .name = braid_span_of(self->visit.arguments->name)};
    braid_answer answer = {.on_channel = take_channel, .on_notice = braid_say_notice, .user = self};
    braid_error error;
    if (braid_client_ask(self->visit.client, request, &answer, &error) != BRAID_OK ||
        set_options(self, &error) != BRAID_OK)
        return braid_say_error(&error, NULL, NULL, 0);
    if (self->ring)
        return send_files(self);
    braid_say("the server has not opened the ring that was asked for");
    return EXIT_FAILED;
}

static int run(braid_arguments *arguments)
{
    publisher self = {.visit.arguments = arguments};
    if (!arguments->name) {
        braid_say("publish needs the name of a stream or table");
        return EXIT_REFUSED;
    }
    int status = braid_visit_attach(&self.visit);
    if (status == EXIT_DONE)
        status = publish(&self);
    braid_ring_writer_free(self.ring);
    braid_visit_detach(&self.visit);
    return status;
}

const braid_command braid_publish_command = {
    .name = "publish",
    .summary = "Send files or standard input to a server's stream or table",
    .usage = "STREAM [FILE]... [FLAG]...",
    .flags_help = "  --format F       csv, json, nmea or raw; by default from the file's name or content\n"
                  "  --with KEY=VALUE An option for reading, as in a stream's WITH: delimiter, timezone, ...\n"
                  "  --strict         Stop at the first row that cannot be read, with status 1\n" DIR_HELP "\n"
                  "It returns when every row is accepted, with status 3 if some were rejected.\n\n"
                  "Example: braid publish readings monday.csv\n",
    .takes = TAKES_NAME | TAKES_FILES | TAKES_FORMAT | TAKES_WITH | TAKES_STRICT | TAKES_DIR,
    .run = run,
};
