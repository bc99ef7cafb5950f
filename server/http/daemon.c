// The HTTP process. libmicrohttpd gives each connection a thread, and the first thread cuts off those that stall.
#include "inside.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { LOOK_MS = 500, PIECE_BYTES = 32 << 10, HEADER_BYTES = 64 << 10, MEMORY_BYTES = 512 << 20 };
enum { LAST_ANSWERS_MS = 2000, LAST_LOOK_MS = 5 };

#define LIBRARY "libmicrohttpd.so.12"
#define EACH_LIBRARY_CALL(call)                                                                                  \
    call(MHD_start_daemon) call(MHD_stop_daemon) call(MHD_get_connection_info) call(MHD_lookup_connection_value) \
        call(MHD_get_connection_values_n) call(MHD_http_unescape) call(MHD_create_response_from_callback)        \
            call(MHD_add_response_header) call(MHD_queue_response) call(MHD_destroy_response)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    EACH_LIBRARY_CALL(DECLARE)
} library;

// It brings GnuTLS with it, which no other process should pay for.
static braid_status load_library(braid_error *error)
{
    void *loaded = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
#define FIND(name) &&(*(void **)&library.name = dlsym(loaded, #name))
    if (loaded EACH_LIBRARY_CALL(FIND))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_IO, (braid_position){0}, "--http cannot load libmicrohttpd: %s", dlerror());
    braid_error_hint(error, "On Debian, install the package libmicrohttpd12.");
    return BRAID_ERR_IO;
}

// ---- Connections. The library's own time limit would let a client stay for ever by sending a byte now and then.

typedef struct {
    int socket;                  // Our own copy, so that it cannot come to mean another. 0 in a free seat.
    _Atomic int64_t deadline_ns; // 0 while it is the client that waits.
} seat;

typedef struct {
    braid_http_site site;
    pthread_mutex_t lock; // Guards the seats' sockets.
    seat seats[BRAID_HTTP_MOST_CONNECTIONS];
    _Atomic size_t exchanges; // That have not ended.
} hall;

static seat *seat_of(struct MHD_Connection *connection)
{
    return library.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void await_client(seat *place)
{
    if (place)
        atomic_store(&place->deadline_ns, braid_steady_clock_ns() + BRAID_HTTP_PATIENCE_SECONDS * 1000000000LL);
}

static seat *take_seat(hall *self, int socket)
{
    for (seat *place = self->seats; place < self->seats + BRAID_COUNT(self->seats); place++) {
        const int copy = place->socket ? -1 : fcntl(socket, F_DUPFD_CLOEXEC, 1);
        if (copy > 0) {
            place->socket = copy;
            await_client(place);
            return place;
        }
    }
    shutdown(socket, SHUT_RDWR);
    return NULL;
}

static void on_connection(void *user, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    hall *self = user;
    seat *place = *context;
    pthread_mutex_lock(&self->lock);
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *context =
            take_seat(self, library.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    } else if (place) {
        close(place->socket);
        place->socket = 0;
    }
    pthread_mutex_unlock(&self->lock);
}

static void cut_off_the_stalled(hall *self)
{
    pthread_mutex_lock(&self->lock);
    for (seat *place = self->seats; place < self->seats + BRAID_COUNT(self->seats); place++) {
        const int64_t deadline_ns = atomic_load(&place->deadline_ns);
        if (place->socket && deadline_ns && deadline_ns < braid_steady_clock_ns())
            shutdown(place->socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&self->lock);
}

// ---- Requests

const char *braid_exchange_header(const braid_exchange *self, const char *name)
{
    return library.MHD_lookup_connection_value(self->connection, MHD_HEADER_KIND, name);
}

static bool add_parameter(braid_exchange *self, const char *name, const char *value, size_t length)
{
    return braid_arena_push(&self->arena, &self->parameters,
                            (braid_http_parameter){name, {value ? value : "", length}});
}

static enum MHD_Result take_parameter(void *user, BRAID_UNUSED enum MHD_ValueKind kind, const char *name,
                                      BRAID_UNUSED size_t name_length, const char *value, size_t length)
{
    braid_exchange *self = user;
    self->body.failed |= !add_parameter(self, name, value, length);
    return MHD_YES;
}

bool braid_exchange_read_form(braid_exchange *self)
{
    char *form = braid_arena_string(&self->arena, braid_buffer_string(&self->body), self->body.length);
    if (!form)
        return false;
    for (char *plus = form; (plus = strchr(plus, '+'));)
        *plus = ' ';
    for (char *value; (value = strsep(&form, "&"));) {
        char *name = strsep(&value, "=");
        library.MHD_http_unescape(name);
        if (value && !add_parameter(self, name, value, library.MHD_http_unescape(value)))
            return false;
    }
    return true;
}

static ssize_t give_piece(void *user, BRAID_UNUSED uint64_t position, char *piece, size_t room)
{
    braid_exchange *self = user;
    seat *place = seat_of(self->connection);
    if (self->sent == self->answer.length && braid_http_results_are_live(self)) {
        self->sent = self->answer.length = 0;
        atomic_store(&place->deadline_ns, 0);
        braid_http_results_await(self);
    }
    await_client(place);
    const size_t size = BRAID_MIN(room, self->answer.length - self->sent);
    if (self->answer.failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (!size)
        return MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(piece, self->answer.bytes + self->sent, size);
    self->sent += size;
    return (ssize_t)size;
}

static enum MHD_Result respond(braid_exchange *self)
{
    const uint64_t size = braid_http_results_are_live(self) ? MHD_SIZE_UNKNOWN : self->answer.length;
    braid_exchange_add_header(self, "Content-Type", self->type);
    braid_exchange_add_header(self, "Cache-Control", "no-store");
    braid_exchange_add_header(self, "X-Content-Type-Options", "nosniff");
    struct MHD_Response *response =
        self->answer.failed ? NULL
                            : library.MHD_create_response_from_callback(size, PIECE_BYTES, give_piece, self, NULL);
    enum MHD_Result result = response ? MHD_YES : MHD_NO;
    for (size_t i = 0; result == MHD_YES && i < self->headers.count; i++)
        result =
            library.MHD_add_response_header(response, self->headers.items[i].name, self->headers.items[i].value.bytes);
    if (result == MHD_YES)
        result = library.MHD_queue_response(self->connection, self->code, response);
    library.MHD_destroy_response(response);
    await_client(seat_of(self->connection));
    return result;
}

static void check_size(braid_exchange *self, uint64_t size)
{
    if (!self->code && size > BRAID_HTTP_MOST_BODY_BYTES)
        braid_exchange_refuse(self, MHD_HTTP_CONTENT_TOO_LARGE, "Send many rows with \"braid publish\".",
                              "the request is larger than the limit of %d MiB", BRAID_HTTP_MOST_BODY_BYTES >> 20);
}

// A client that is still sending may never see an answer, so a refused body is read and dropped, within reason.
static enum MHD_Result take_headers(braid_exchange *self)
{
    const char *length = braid_exchange_header(self, "Content-Length");
    const uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    library.MHD_get_connection_values_n(self->connection, MHD_GET_ARGUMENT_KIND, take_parameter, self);
    braid_exchange_screen(self);
    check_size(self, size);
    const bool can_stop = braid_exchange_header(self, "Expect") || size > 4ULL * BRAID_HTTP_MOST_BODY_BYTES;
    return self->code && can_stop ? respond(self) : MHD_YES;
}

static enum MHD_Result take_body(braid_exchange *self, const char *bytes, size_t *size)
{
    check_size(self, self->body.length + *size);
    if (!self->code)
        braid_buffer_add(&self->body, bytes, *size);
    *size = 0;
    return MHD_YES;
}

static braid_exchange *new_exchange(hall *owner, struct MHD_Connection *connection, const char *method,
                                    const char *path)
{
    const braid_http_site *site = &owner->site;
    braid_exchange *self = seat_of(connection) ? BRAID_NEW(site->memory, braid_exchange, 1) : NULL;
    if (self)
        *self = (braid_exchange){.site = site,
                                 .connection = connection,
                                 .socket = seat_of(connection)->socket,
                                 .method = method,
                                 .path = path,
                                 .arena.memory = site->memory,
                                 .body.memory = site->memory,
                                 .answer.memory = site->memory};
    owner->exchanges += self != NULL;
    return self;
}

// It is called for the headers, for each piece of the body, and at the end.
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path, const char *method,
                                  BRAID_UNUSED const char *version, const char *bytes, size_t *size, void **context)
{
    braid_exchange *self = *context;
    if (!self)
        return (*context = new_exchange(user, connection, method, path)) ? take_headers(*context) : MHD_NO;
    if (*size)
        return take_body(self, bytes, size);
    if (self->body.failed)
        return MHD_NO;
    atomic_store(&seat_of(connection)->deadline_ns, 0);
    if (!self->code)
        braid_exchange_route(self);
    return respond(self);
}

static void on_end(void *user, BRAID_UNUSED struct MHD_Connection *connection, void **context,
                   BRAID_UNUSED enum MHD_RequestTerminationCode reason)
{
    braid_exchange *self = *context;
    if (!self)
        return;
    braid_http_results_free(self->results);
    braid_client_free(self->client);
    braid_buffer_fini(&self->answer);
    braid_buffer_fini(&self->body);
    braid_arena_fini(&self->arena);
    braid_free(self);
    *context = NULL;
    ((hall *)user)->exchanges--;
}

// ---- The process

static braid_status open_hall(hall *self, const braid_message *order, struct MHD_Daemon **out, braid_error *error)
{
    if (order->descriptor_count != 1 || order->body.length != sizeof self->site.terms)
        return braid_fail(error, BRAID_ERR_DATA, "the supervisor has sent a damaged order");
    BRAID_TRY(load_library(error));
    self->site.folder = order->folder.bytes;
    self->site.address = order->name.bytes;
    memcpy(&self->site.terms, order->body.bytes, sizeof self->site.terms);
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, fcntl(order->descriptors[0], F_DUPFD_CLOEXEC, 1), NULL},
        {MHD_OPTION_CONNECTION_LIMIT, BRAID_HTTP_MOST_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADER_BYTES, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, self},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_end, self},
        {MHD_OPTION_END, 0, NULL}};
    *out = library.MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
                                    NULL, on_request, self, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    return *out ? BRAID_OK : braid_fail_system(error, "serve HTTP on", self->site.address);
}

// The server has gone, and a live result has yet to say so.
static void await_last_answers(const hall *self)
{
    for (int waited_ms = 0; self->exchanges && waited_ms < LAST_ANSWERS_MS; waited_ms += LAST_LOOK_MS)
        (void)poll(NULL, 0, LAST_LOOK_MS);
}

// The site points into the order, which lasts because nothing else is received.
static braid_status serve(braid_memory *memory, braid_link *link, braid_error *error)
{
    hall self = {.site.memory = memory, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct MHD_Daemon *daemon = NULL;
    braid_message order;
    braid_error failure;
    BRAID_TRY(braid_link_receive(link, -1, &order, error));
    const bool is_open = open_hall(&self, &order, &daemon, &failure) == BRAID_OK;
    const braid_status status = braid_link_send_done(link, 0, 0, is_open ? NULL : &failure, error);
    while (status == BRAID_OK && poll(&(struct pollfd){braid_link_socket(link), POLLIN, 0}, 1, LOOK_MS) <= 0)
        cut_off_the_stalled(&self);
    await_last_answers(&self);
    if (is_open)
        library.MHD_stop_daemon(daemon);
    return status;
}

// Signals for the whole group are the supervisor's to act on.
braid_status braid_http_run(braid_memory *memory, braid_error *error)
{
    static const int ignored[] = {SIGINT, SIGTERM, SIGPIPE};
    braid_link *link;
    for (size_t i = 0; i < BRAID_COUNT(ignored); i++)
        sigaction(ignored[i], &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    memory->limit_bytes = MEMORY_BYTES;
    BRAID_TRY(braid_link_new(memory, STDIN_FILENO, &link, error));
    const braid_status status = serve(memory, link, error);
    braid_link_free(link);
    return status;
}
