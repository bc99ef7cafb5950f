// Attaching to a server, and the requests that go over its socket.
#include "remote.h"

// While other threads go on pushing, the pushes of their rows' callbacks would keep a flush from ever ending.
enum { FLUSH_ROUNDS_WHILE_FED = 8 };

_Thread_local bool braid_remote_is_calling;

braid_status braid_connection_enter(connection *self, braid_error *error)
{
    if (braid_remote_is_calling)
        return braid_fail(error, BRAID_ERR_STATE, "this call cannot be made from inside a callback");
    if (braid_has_deferred(self))
        braid_delivery_drain(self);
    return BRAID_OK;
}

// What a request's callbacks get.
typedef struct {
    connection *owner;
    const braid_listener *listener;
    braid_row_caller caller;
    braid_status (*take)(void *user, const braid_channel *channel, braid_error *error);
    void *user;
    uint64_t channel;
    bool has_channel;
} asker;

static void help_deliver(void *user)
{
    braid_delivery_help(((asker *)user)->owner);
}

static braid_status ask(asker *who, braid_message request, braid_answer answer, braid_error *error)
{
    connection *self = who->owner;
    answer.user = who;
    answer.on_idle = atomic_load(&self->poller) ? help_deliver : NULL;
    pthread_mutex_lock(&self->asking);
    const braid_status status = braid_client_ask(self->client, request, &answer, error);
    pthread_mutex_unlock(&self->asking);
    if (status == BRAID_ERR_IO && braid_client_is_cut_off(self->client))
        atomic_store(&self->is_cut_off, true);
    return status;
}

// ---- Channels

static braid_status take_channel(void *user, const braid_channel *channel, braid_error *error)
{
    asker *who = user;
    if (who->has_channel)
        return braid_fail(error, BRAID_ERR_DATA, "the server has opened two rings where one was asked for");
    who->has_channel = true;
    who->channel = channel->number;
    return who->take(who->user, channel, error);
}

braid_status braid_connection_open_channel(connection *self, braid_message request,
                                           braid_status (*take)(void *user, const braid_channel *channel,
                                                                braid_error *error),
                                           void *user, braid_error *error)
{
    asker who = {.owner = self, .take = take, .user = user};
    BRAID_TRY(braid_connection_enter(self, error));
    const braid_status status = ask(&who, request, (braid_answer){.on_channel = take_channel}, error);
    if (status != BRAID_OK && who.has_channel)
        braid_connection_close_channel(self, who.channel);
    if (status == BRAID_OK && !who.has_channel)
        return braid_fail(error, BRAID_ERR_DATA, "the server has not opened the ring that was asked for");
    return status;
}

// If the server has gone, so has the channel.
void braid_connection_close_channel(connection *self, uint64_t channel)
{
    const braid_message request = {.kind = BRAID_ASK_CLOSE, .number = channel};
    (void)ask(&(asker){.owner = self}, request, (braid_answer){0}, NULL);
}

// ---- Statements

static braid_status take_heading(void *user, const braid_heading *heading, BRAID_UNUSED braid_error *error)
{
    ((asker *)user)->caller.schema = heading->schema;
    return BRAID_OK;
}

static braid_status take_rows(void *user, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    braid_remote_is_calling = true;
    braid_row_caller_call(&((asker *)user)->caller, batch);
    braid_remote_is_calling = false;
    return BRAID_OK;
}

static void take_notice(void *user, const char *text)
{
    const braid_listener *listener = ((asker *)user)->listener;
    braid_remote_is_calling = true;
    listener->on_notice(text, listener->user);
    braid_remote_is_calling = false;
}

static braid_status exec(braid_engine *engine, const char *sql, const braid_listener *listener, braid_error *error)
{
    asker who = {.owner = (connection *)engine,
                 .listener = listener,
                 .caller = {.callback = listener->on_row, .user = listener->user}};
    const braid_answer answer = {.on_heading = take_heading,
                                 .on_rows = listener->on_row ? take_rows : NULL,
                                 .on_notice = listener->on_notice ? take_notice : NULL};
    BRAID_TRY(braid_connection_enter(who.owner, error));
    const braid_status status =
        ask(&who, (braid_message){.kind = BRAID_ASK_EXEC, .text = braid_span_of(sql)}, answer, error);
    (void)braid_connection_enter(who.owner, NULL); // For what the listener has pushed.
    return status;
}

// The results of what callbacks push are results of the rows pushed so far too.
static braid_status flush(braid_engine *engine, bool awaits_files, braid_error *error)
{
    connection *self = (connection *)engine;
    const braid_message request = {.kind = BRAID_ASK_FLUSH, .flags = awaits_files ? BRAID_AWAITS_FILES : 0};
    BRAID_TRY(braid_connection_enter(self, error));
    atomic_store(&self->was_fed, false);
    for (unsigned rounds_fed = 0; rounds_fed < FLUSH_ROUNDS_WHILE_FED; rounds_fed += atomic_load(&self->was_fed)) {
        const uint64_t sent = atomic_load(&self->sent_count);
        const braid_status status = ask(&(asker){.owner = self}, request, (braid_answer){0}, error);
        braid_delivery_drain(self);
        BRAID_TRY(status);
        if (atomic_load(&self->deferred_count) == sent)
            break;
    }
    BRAID_TRY(braid_ports_check(self, error));
    return braid_delivery_take_failure(self, error);
}

// ---- Opening and closing

static braid_status stop(braid_engine *engine)
{
    BRAID_TRY(braid_connection_enter((connection *)engine, NULL));
    (void)flush(engine, false, &(braid_error){0});
    braid_delivery_stop((connection *)engine);
    return BRAID_OK;
}

static void free_connection(braid_engine *engine)
{
    connection *self = (connection *)engine;
    braid_delivery_free(self);
    braid_client_free(self->client);
    braid_buffer_fini(&self->deferred);
    braid_buffer_fini(&self->sending);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->asking);
    pthread_mutex_destroy(&self->delivering);
    pthread_mutex_destroy(&self->deferring);
    braid_free(self);
}

static const braid_operations remote = {.stop = stop,
                                        .free = free_connection,
                                        .exec = exec,
                                        .flush = flush,
                                        .poll = braid_remote_poll,
                                        .open_port = braid_remote_open_port,
                                        .close_port = braid_remote_close_port,
                                        .free_port = braid_remote_free_port,
                                        .push = braid_remote_push,
                                        .advance = braid_remote_advance,
                                        .subscribe = braid_remote_subscribe,
                                        .unsubscribe = braid_remote_unsubscribe};

braid_status braid_connection_open(braid_memory *memory, const char *folder, braid_engine **out, braid_error *error)
{
    connection *self = braid_allocate_lines(memory, sizeof *self);
    *out = NULL;
    if (!self)
        return braid_fail_memory(error);
    braid_engine_init(&self->base, &remote, memory);
    self->deferred.memory = self->sending.memory = memory;
    pthread_cond_init(&self->changed, NULL);
    pthread_mutex_init(&self->asking, NULL);
    pthread_mutex_init(&self->delivering, NULL);
    pthread_mutex_init(&self->deferring, NULL);
    braid_status status = braid_client_connect(memory, folder, &self->client, error);
    if (status == BRAID_OK)
        status = braid_delivery_start(self, error);
    if (status == BRAID_OK)
        *out = &self->base;
    else
        free_connection(&self->base);
    return status;
}

braid_status braid_connect(const char *directory, braid_engine **out, braid_error *error)
{
    static braid_memory memory;
    return braid_connection_open(&memory, directory, out, error);
}
