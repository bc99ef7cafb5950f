// The client's side of the protocol: one request at a time.
#include "wire.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { GREETING_MS = 10 * 1000, IDLE_MS = 1, TOLERATED_BACKLOG_BYTES = 1 << 20 };

struct braid_client {
    braid_link *link;
    braid_buffer folder;
    int server;    // Its pidfd, or -1.
    int lifeline;  // An epoll of that and of the socket's hang-up.
    int canceller; // An eventfd, which ends a wait when `wants_cancel` has been set.
    _Atomic bool wants_cancel, is_broken;
    uint64_t last_id;
};

// One request and its answer.
typedef struct {
    braid_client *client;
    braid_answer *answer;
    braid_arena headings, rows;
    braid_heading heading;
    bool has_heading, is_cancelled;
    braid_error failure; // The first of a callback; later parts are dropped.
} exchange;

static braid_status watch_server(braid_client *client, braid_error *error)
{
    const int socket = braid_link_socket(client->link);
    client->server = braid_peer_watch_socket(socket, NULL);
    client->lifeline = epoll_create1(EPOLL_CLOEXEC);
    client->canceller = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (client->lifeline < 0 || client->canceller < 0 ||
        epoll_ctl(client->lifeline, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLRDHUP}) != 0 ||
        (client->server >= 0 &&
         epoll_ctl(client->lifeline, EPOLL_CTL_ADD, client->server, &(struct epoll_event){.events = EPOLLIN}) != 0))
        return braid_fail_system(error, "watch the server in", client->folder.bytes);
    return BRAID_OK;
}

static braid_status attach(braid_client *client, const char *folder, braid_error *error)
{
    int socket;
    if (folder)
        braid_buffer_add_string(&client->folder, folder);
    else
        BRAID_TRY(braid_default_folder(&client->folder, error));
    folder = braid_buffer_string(&client->folder);
    if (client->folder.failed)
        return braid_fail_memory(error);
    BRAID_TRY(braid_socket_connect(folder, &socket, error));
    BRAID_TRY(braid_link_new(client->folder.memory, socket, &client->link, error));
    const braid_status status = braid_link_greet(client->link, GREETING_MS, error);
    if (status != BRAID_OK)
        braid_error_prefix(error, "cannot attach to the server in \"%s\"", folder);
    return status == BRAID_OK ? watch_server(client, error) : status;
}

braid_status braid_client_connect(braid_memory *memory, const char *folder, braid_client **out, braid_error *error)
{
    braid_client *client = BRAID_NEW(memory, braid_client, 1);
    *out = NULL;
    if (!client)
        return braid_fail_memory(error);
    client->folder.memory = memory;
    client->server = client->lifeline = client->canceller = -1;
    const braid_status status = attach(client, folder, error);
    if (status == BRAID_OK)
        *out = client;
    else
        braid_client_free(client);
    return status;
}

void braid_client_free(braid_client *client)
{
    if (!client)
        return;
    const int descriptors[] = {client->server, client->lifeline, client->canceller};
    for (size_t i = 0; i < BRAID_COUNT(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    braid_link_free(client->link);
    braid_buffer_fini(&client->folder);
    braid_free(client);
}

int braid_client_lifeline(const braid_client *client)
{
    return client->lifeline;
}

bool braid_client_is_cut_off(const braid_client *client)
{
    return atomic_load(&client->is_broken) || braid_peer_has_died(client->lifeline);
}

braid_status braid_client_fail_cut_off(const braid_client *client, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_IO, (braid_position){0},
                    "the server in \"%s\" has gone, or has closed the connection", client->folder.bytes);
    braid_error_hint(error, "Connect again once it is running.");
    return BRAID_ERR_IO;
}

void braid_client_cancel(braid_client *client)
{
    const int saved = errno;
    atomic_store(&client->wants_cancel, true);
    (void)eventfd_write(client->canceller, 1);
    errno = saved;
}

// After a failure of the link, nobody knows where the next message starts. Hanging up lets the server know too.
static braid_status break_off(braid_client *client, braid_status status, braid_error *error)
{
    const bool has_gone = status == BRAID_ERR_IO && braid_client_is_cut_off(client);
    atomic_store(&client->is_broken, true);
    shutdown(braid_link_socket(client->link), SHUT_RDWR);
    return has_gone ? braid_client_fail_cut_off(client, error) : status;
}

static bool is_readable(int descriptor)
{
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) > 0;
}

// Wait until the socket can be read or its backlog sent, or for a cancellation. Fails if the server has gone and has
// left nothing to read.
static braid_status await_server(braid_client *client, int timeout_ms, braid_error *error)
{
    const bool has_backlog = braid_link_backlog(client->link);
    struct pollfd watched[] = {{braid_link_socket(client->link), has_backlog ? POLLIN | POLLOUT : POLLIN, 0},
                               {client->lifeline, POLLIN, 0},
                               {client->canceller, POLLIN, 0}};
    poll(watched, BRAID_COUNT(watched), timeout_ms);
    if (watched[2].revents)
        (void)eventfd_read(client->canceller, &(eventfd_t){0});
    if (watched[1].revents && !is_readable(watched[0].fd))
        return braid_client_fail_cut_off(client, error);
    return has_backlog ? braid_link_drain(client->link, 0, error) : BRAID_OK;
}

braid_status braid_client_tell(braid_client *client, const braid_message *message, braid_error *error)
{
    if (atomic_load(&client->is_broken))
        return braid_client_fail_cut_off(client, error);
    braid_status status = braid_link_send(client->link, message, error);
    while (status == BRAID_OK && braid_link_backlog(client->link) > TOLERATED_BACKLOG_BYTES)
        status = await_server(client, -1, error);
    return status == BRAID_ERR_IO ? break_off(client, status, error) : status;
}

// ---- Answers

static braid_status take_heading(exchange *self, const braid_message *part, braid_error *error)
{
    braid_arena_rewind(&self->headings, (braid_arena_mark){0});
    BRAID_TRY(braid_heading_unpack(part->body, &self->headings, &self->heading, error));
    self->has_heading = true;
    return self->answer->on_heading ? self->answer->on_heading(self->answer->user, &self->heading, error) : BRAID_OK;
}

static braid_status take_rows(exchange *self, const braid_message *part, braid_error *error)
{
    braid_batch batch;
    BRAID_TRY(braid_rows_unpack(part->body, self->heading.schema, &self->rows, &batch, error));
    return self->answer->on_rows ? self->answer->on_rows(self->answer->user, &batch, error) : BRAID_OK;
}

static braid_status take_channel(exchange *self, const braid_message *part, braid_error *error)
{
    braid_channel channel = {
        .number = part->number, .ring = {part->descriptors[0], part->descriptors[1]}, .shared_ring = part->flags};
    BRAID_TRY(braid_heading_unpack(part->body, &self->rows, &channel.heading, error));
    return self->answer->on_channel ? self->answer->on_channel(self->answer->user, &channel, error) : BRAID_OK;
}

static braid_status take_part(exchange *self, const braid_message *part, braid_error *error)
{
    const braid_answer *answer = self->answer;
    braid_arena_rewind(&self->rows, (braid_arena_mark){0});
    if (part->kind == BRAID_SAY_HEADING)
        return take_heading(self, part, error);
    if (part->kind == BRAID_SAY_ROWS && self->has_heading)
        return take_rows(self, part, error);
    if (part->kind == BRAID_SAY_OPENED && part->descriptor_count == 2)
        return take_channel(self, part, error);
    if (part->kind == BRAID_SAY_TEXT)
        return answer->on_text ? answer->on_text(answer->user, part->body, error) : BRAID_OK;
    if (part->kind != BRAID_SAY_NOTICE)
        return braid_fail(error, BRAID_ERR_DATA, "the server has sent an unexpected message, of kind %u", part->kind);
    if (answer->on_notice)
        answer->on_notice(answer->user, part->text.bytes);
    return BRAID_OK;
}

static braid_status cancel_if_due(exchange *self, braid_error *error)
{
    braid_client *client = self->client;
    if (self->is_cancelled || (self->failure.status == BRAID_OK && !atomic_load(&client->wants_cancel)))
        return BRAID_OK;
    self->is_cancelled = true;
    return braid_link_send(client->link, &(braid_message){.kind = BRAID_TELL_CANCEL, .id = client->last_id}, error);
}

static braid_status take_parts(exchange *self, braid_message *last, braid_error *error)
{
    const braid_answer *answer = self->answer;
    for (;;) {
        BRAID_TRY(cancel_if_due(self, error));
        BRAID_TRY(braid_link_receive(self->client->link, 0, last, error));
        if (!last->kind) {
            if (answer->on_idle)
                answer->on_idle(answer->user);
            BRAID_TRY(await_server(self->client, answer->on_idle ? IDLE_MS : -1, error));
        } else if (last->id != self->client->last_id) {
            return braid_fail(error, BRAID_ERR_DATA, "the server has answered a request that was not made");
        } else if (last->kind == BRAID_SAY_DONE) {
            return BRAID_OK;
        } else if (self->failure.status == BRAID_OK) {
            self->failure.status = take_part(self, last, &self->failure);
        }
    }
}

// The server has another working directory. If the folder is not there, the paths in it will not be found either.
static braid_span make_absolute(braid_span folder, braid_arena *arena)
{
    char *absolute = braid_arena_take(arena, PATH_MAX);
    const char *given = folder.length ? braid_arena_string(arena, folder.bytes, folder.length) : ".";
    if (!absolute || !given)
        return (braid_span){0};
    return braid_span_of(realpath(given, absolute) ? absolute : given);
}

static braid_status converse(exchange *self, braid_message *request, braid_error *error)
{
    braid_message last;
    if (request->kind == BRAID_ASK_EXEC || request->kind == BRAID_ASK_SPARQL) {
        request->folder = make_absolute(request->folder, &self->rows);
        if (!request->folder.bytes)
            return braid_fail_memory(error);
    }
    BRAID_TRY(braid_client_tell(self->client, request, error));
    const braid_status status = take_parts(self, &last, error);
    if (status != BRAID_OK)
        return break_off(self->client, status, error);
    self->answer->number = last.number;
    if (self->failure.status == BRAID_OK)
        return braid_error_unpack(last.body, error);
    if (error)
        *error = self->failure;
    return self->failure.status;
}

braid_status braid_client_ask(braid_client *client, braid_message request, braid_answer *answer, braid_error *error)
{
    braid_memory *memory = client->folder.memory;
    braid_answer unheard = {0};
    exchange self = {
        .client = client, .answer = answer ? answer : &unheard, .headings.memory = memory, .rows.memory = memory};
    atomic_store(&client->wants_cancel, false);
    request.id = ++client->last_id;
    const braid_status status = converse(&self, &request, error);
    braid_arena_fini(&self.headings);
    braid_arena_fini(&self.rows);
    return status;
}
