// Clients on the control socket. Each has a thread, which answers its requests one at a time.
#include "inside.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_BACKLOG_BYTES = 4 << 20, LOOK_MS = 50 };

struct braid_connection {
    braid_server *server;
    braid_link *link;
    int death_watch;
    pthread_t thread;
    uint64_t request;
    bool is_cancelled;
    _Atomic bool has_ended;
};

static braid_status say(void *user, const braid_message *part, braid_error *error)
{
    const braid_connection *connection = user;
    braid_message message = *part;
    message.id = connection->request;
    return braid_link_send(connection->link, &message, error);
}

static bool is_over(const braid_connection *connection)
{
    return atomic_load(&connection->server->interrupted) || braid_peer_has_died(connection->death_watch);
}

static bool keep_going(void *user)
{
    braid_connection *connection = user;
    braid_message message;
    braid_error error;
    do {
        const bool is_behind = braid_link_backlog(connection->link) > MOST_BACKLOG_BYTES;
        connection->is_cancelled |= braid_link_drain(connection->link, is_behind ? LOOK_MS : 0, &error) != BRAID_OK ||
                                    braid_link_receive(connection->link, 0, &message, &error) != BRAID_OK ||
                                    (message.kind == BRAID_TELL_CANCEL && message.id == connection->request) ||
                                    is_over(connection);
    } while (!connection->is_cancelled && braid_link_backlog(connection->link) > MOST_BACKLOG_BYTES);
    return !connection->is_cancelled;
}

// The link reuses its memory when it looks for a cancellation.
static bool copy_spans(braid_message *request, braid_arena *arena)
{
    braid_span *const spans[] = {&request->name, &request->folder, &request->text, &request->body};
    for (size_t i = 0; i < BRAID_COUNT(spans); i++) {
        spans[i]->bytes = braid_arena_string(arena, spans[i]->length ? spans[i]->bytes : "", spans[i]->length);
        if (!spans[i]->bytes)
            return false;
    }
    return true;
}

static braid_status answer(braid_connection *connection, braid_session *session, braid_message request,
                           braid_error *error)
{
    braid_arena arena = {.memory = connection->server->memory};
    braid_error failure;
    uint64_t number = 0;
    connection->request = request.id;
    connection->is_cancelled = false;
    const braid_status status = copy_spans(&request, &arena) ? braid_session_ask(session, &request, &number, &failure)
                                                             : braid_fail_memory(&failure);
    braid_arena_fini(&arena);
    if (request.kind == BRAID_TELL_REJECT)
        return BRAID_OK;
    return braid_link_send_done(connection->link, request.id, number, status == BRAID_OK ? NULL : &failure, error);
}

// A client that reads none of its answers is not listened to either, so they cannot pile up.
static braid_status serve_next(braid_connection *connection, braid_session *session, braid_error *error)
{
    const bool is_behind = braid_link_backlog(connection->link);
    struct pollfd watched[] = {{braid_link_socket(connection->link), is_behind ? POLLOUT : POLLIN, 0},
                               {connection->death_watch, POLLIN, 0},
                               {connection->server->alarm, POLLIN, 0}};
    braid_message request;
    (void)poll(watched, BRAID_COUNT(watched), -1);
    if (watched[1].revents || watched[2].revents)
        return BRAID_ERR_IO;
    if (is_behind)
        return braid_link_drain(connection->link, 0, error);
    BRAID_TRY(braid_link_receive(connection->link, 0, &request, error));
    return request.kind && request.kind != BRAID_TELL_CANCEL ? answer(connection, session, request, error) : BRAID_OK;
}

static void *serve(void *user)
{
    braid_connection *connection = user;
    braid_server *server = connection->server;
    braid_session *session = braid_session_new(server, (braid_caller){say, keep_going, connection, false});
    braid_error error;
    braid_status status = session ? BRAID_OK : braid_fail_memory(&error);
    while (status == BRAID_OK)
        status = serve_next(connection, session, &error);
    if (status != BRAID_ERR_IO)
        braid_log_failure(server->options.log, "a client was disconnected", &error);
    shutdown(braid_link_socket(connection->link), SHUT_RDWR);
    braid_session_free(session);
    atomic_store(&connection->has_ended, true);
    return NULL;
}

static void free_connection(braid_connection *connection)
{
    braid_link_free(connection->link);
    close(connection->death_watch);
    braid_free(connection);
}

static void collect(braid_server *server, bool waits)
{
    for (size_t i = server->connections.count; i-- > 0;) {
        braid_connection *connection = server->connections.items[i];
        if (!waits && !atomic_load(&connection->has_ended))
            continue;
        pthread_join(connection->thread, NULL);
        free_connection(connection);
        server->connections.items[i] = server->connections.items[--server->connections.count];
    }
}

static braid_status admit(braid_server *server, int socket, braid_error *error)
{
    braid_connection *connection = BRAID_NEW(server->memory, braid_connection, 1);
    if (!connection || !braid_array_reserve(server->memory, &server->connections, server->connections.count + 1)) {
        braid_free(connection);
        close(socket);
        return braid_fail_memory(error);
    }
    connection->server = server;
    connection->death_watch = braid_peer_watch_socket(socket, NULL);
    braid_status status = braid_link_new(server->memory, socket, &connection->link, error);
    if (status == BRAID_OK)
        status = braid_thread_start(&connection->thread, "braid-client", serve, connection, error);
    if (status == BRAID_OK)
        server->connections.items[server->connections.count++] = connection;
    else
        free_connection(connection);
    return status;
}

// With no descriptor to spare the client stays in the queue, and trying again at once would spin.
void braid_server_accept(braid_server *server)
{
    braid_error error;
    collect(server, false);
    const int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
        (void)braid_server_pause(server, LOOK_MS);
    const braid_status status = socket < 0 ? BRAID_OK : admit(server, socket, &error);
    if (status != BRAID_OK && status != BRAID_ERR_IO)
        braid_log_failure(server->options.log, "a client was turned away", &error);
}

void braid_server_hang_up(braid_server *server)
{
    collect(server, true);
    braid_free(server->connections.items);
}
