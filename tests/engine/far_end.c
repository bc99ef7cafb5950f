#include "far_end.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

far_end far_a, far_b;

typedef struct {
    const char *messages[64];
    size_t count;
    braid_buffer received;
} store;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static braid_memory memory;
static store stores[2];

static store *store_of(const far_end *end)
{
    return &stores[end == &far_b];
}

void far_reset(void)
{
    for (size_t i = 0; i < BRAID_COUNT(stores); i++) {
        braid_buffer_fini(&stores[i].received);
        stores[i] = (store){.received.memory = &memory};
    }
    far_a = far_b = (far_end){0};
}

void far_publish(far_end *end, const char *message)
{
    pthread_mutex_lock(&lock);
    store_of(end)->messages[store_of(end)->count++] = message;
    pthread_mutex_unlock(&lock);
}

void far_forget(far_end *end)
{
    pthread_mutex_lock(&lock);
    store_of(end)->count = 0;
    pthread_mutex_unlock(&lock);
}

const char *far_received(rig *self, far_end *end)
{
    pthread_mutex_lock(&lock);
    const char *text = braid_arena_print(&self->arena, "%s", braid_buffer_string(&store_of(end)->received));
    store_of(end)->received.length = 0;
    pthread_mutex_unlock(&lock);
    return must(text);
}

void pause_or_give_up(unsigned turn, const char *condition)
{
    if (turn == 30000)
        stop_test("it never held that %s", condition);
    poll(NULL, 0, 2);
}

// ---- The connector

enum { REPLAY, SECRET };
static const braid_connector_option source_options[] = {
    [REPLAY] = {"replay", "false", "true|false", 0}, [SECRET] = {.key = "secret", .usual = ""}, {0}};
static const braid_connector_option sink_options[] = {
    {.key = "topic", .flags = BRAID_OPTION_REQUIRED | BRAID_OPTION_ADDRESS}, {0}};
static const braid_connector_column metadata[] = {{.name = "offset", .type = BRAID_TYPE_BIGINT}, {0}};

typedef struct {
    const braid_connector_request *request;
    far_end *end;
    size_t next;
} connection;

static bool replays(const braid_connector_request *request)
{
    return strcmp(request->options[REPLAY], "true") == 0;
}

static braid_status connect_to(const braid_connector_request *request, void **out, braid_error *error)
{
    far_end *end = request->url[strlen(request->url) - 1] == 'b' ? &far_b : &far_a;
    if (end->is_down)
        return braid_fail(error, BRAID_ERR_STATE, "it is down");
    connection *self = *out = request->allocator->allocate(request->allocator->user, sizeof *self);
    if (!self)
        return braid_fail_memory(error);
    *self = (connection){request, end, 0};
    return BRAID_OK;
}

static void disconnect(void *opened)
{
    const braid_allocator *allocator = ((connection *)opened)->request->allocator;
    allocator->release(allocator->user, opened, sizeof(connection));
}

static void wait_a_moment(const connection *self)
{
    poll(&(struct pollfd){self->request->stop_descriptor, POLLIN, 0}, 1, 2);
}

static braid_status open_source(const braid_connector_request *request, braid_value position, void **out,
                                braid_error *error)
{
    if (*request->options[SECRET])
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is wrong", request->options[SECRET]);
    BRAID_TRY(connect_to(request, out, error));
    connection *self = *out;
    pthread_mutex_lock(&lock);
    self->next = replays(request) || request->user ? 0 : store_of(self->end)->count;
    (void)snprintf(self->end->identity, sizeof self->end->identity, "%s", request->identity ? request->identity : "");
    pthread_mutex_unlock(&lock);
    if (position.length && replays(request))
        memcpy(&self->next, position.bytes, sizeof self->next);
    self->end->readers++;
    return BRAID_OK;
}

static braid_status read_source(void *source, braid_connector_intake *intake, braid_error *error)
{
    connection *self = source;
    if (self->end->is_down)
        return braid_fail(error, BRAID_ERR_STATE, "it has gone");
    pthread_mutex_lock(&lock);
    const char *message = self->next < store_of(self->end)->count ? store_of(self->end)->messages[self->next++] : NULL;
    pthread_mutex_unlock(&lock);
    intake->has_ended = message ? strcmp(message, "end") == 0 : self->request->user != NULL;
    if (!message || intake->has_ended) {
        wait_a_moment(self);
        return BRAID_OK;
    }
    const braid_value row[] = {braid_integer(message[0] - '0'), braid_string(*message ? message + 1 : "")};
    const braid_value offset = braid_integer((int64_t)self->next);
    return intake->take(intake,
                        &(braid_incoming){sizeof(braid_incoming), braid_string(message), row, &offset,
                                          braid_bytes((char *)&self->next, sizeof self->next), NULL},
                        error);
}

static void close_source(void *source, bool will_resume)
{
    far_end *end = ((connection *)source)->end;
    end->farewells += !will_resume;
    end->readers--;
    disconnect(source);
}

static void receive(const connection *self, const braid_outgoing *parcel)
{
    braid_buffer *out = &store_of(self->end)->received;
    pthread_mutex_lock(&lock);
    if (parcel->row)
        braid_buffer_print(out, "%s%lld\n", parcel->is_delete ? "-" : "", (long long)parcel->row[0].integer);
    else
        braid_buffer_print(out, "%s %.*s\n", parcel->address.bytes, (int)parcel->payload.length, parcel->payload.bytes);
    pthread_mutex_unlock(&lock);
}

static braid_status write_sink(void *sink, const braid_outgoing *parcels, size_t count, size_t *taken,
                               braid_error *error)
{
    const connection *self = sink;
    if (self->end->is_down)
        return braid_fail(error, BRAID_ERR_STATE, "it has gone");
    if (self->end->is_stalled) {
        wait_a_moment(self);
        return BRAID_OK;
    }
    for (; *taken < count; ++*taken) {
        const braid_outgoing *parcel = &parcels[*taken];
        if (!parcel->row && memmem(parcel->payload.bytes, parcel->payload.length, "poison", strlen("poison")))
            return braid_fail(error, BRAID_ERR_DATA, "it is not welcome");
        receive(self, parcel);
    }
    return BRAID_OK;
}

#define SOURCE(...)                                                                                                 \
    &(const braid_connector_source)                                                                                 \
    {                                                                                                               \
        sizeof(braid_connector_source), .options = source_options, .metadata = metadata, .open = open_source,       \
                                        .read = read_source, .close = close_source, .replays = replays, __VA_ARGS__ \
    }
#define SINK(...)                                                                                               \
    &(const braid_connector_sink)                                                                               \
    {                                                                                                           \
        sizeof(braid_connector_sink), .open = connect_to, .write = write_sink, .close = disconnect, __VA_ARGS__ \
    }

static const braid_connector messages = {sizeof messages, (const char *const[]){"mock", NULL}, NULL,
                                         SOURCE(.for_streams = true),
                                         SINK(.options = sink_options, .separators = "/+#")};
static const braid_connector rows = {
    sizeof rows, (const char *const[]){"rows", NULL}, NULL,
    SOURCE(.user = stores, .for_streams = true, .for_tables = true, .gives_rows = true), SINK(.takes_rows = true)};

const braid_plugin far_plugin = {sizeof far_plugin, BRAID_PLUGIN_ABI, "far",
                                 .connectors = (const braid_connector *const[]){&messages, &rows, NULL}};
