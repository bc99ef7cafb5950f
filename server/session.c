// A client's requests, and its writers and subscriptions.
#include "inside.h"

#include <inttypes.h>
#include <stdio.h>

enum { TEXT_PIECE_BYTES = 1 << 20 };

braid_session *braid_session_new(braid_server *server, braid_caller caller)
{
    braid_session *session = BRAID_NEW(server->memory, braid_session, 1);
    if (session)
        *session = (braid_session){.audience = {caller.say, caller.user, server->memory},
                                   .caller = caller,
                                   .server = server,
                                   .id = ++server->next_id,
                                   .failures_told = server->failures};
    return session;
}

// ---- Channels

static uint64_t close_channel(braid_session *session, braid_conduit *conduit, const braid_audience *audience)
{
    braid_server *server = session->server;
    braid_process *select = conduit->select;
    session->channels--;
    if (select) {
        (void)braid_process_stop(server, select);
        braid_conduits_abandon(server, select);
    }
    const uint64_t rejects = braid_conduit_close(server, conduit, audience);
    braid_server_remove_process(server, select);
    braid_process_free(select);
    return rejects;
}

// The client has the ring before a worker does, which could otherwise fill it and wait for a reader.
static braid_status say_opened(braid_session *session, const braid_conduit *conduit, const braid_heading *heading,
                               braid_error *error)
{
    const braid_message part = {.kind = BRAID_SAY_OPENED,
                                .flags = conduit->shared_ring,
                                .number = conduit->id,
                                .descriptors = {conduit->ring.segment, conduit->ring.bell},
                                .descriptor_count = 2};
    return braid_audience_say_heading(&session->audience, part, heading, error);
}

braid_status braid_session_hand_over(braid_session *session, braid_conduit *conduit, const braid_heading *heading,
                                     braid_error *error)
{
    braid_server *server = session->server;
    conduit->session = session;
    session->channels++;
    braid_status status = braid_server_use(server, conduit->name, conduit->outlet, error);
    if (status == BRAID_OK)
        status = say_opened(session, conduit, heading, error);
    if (status == BRAID_OK)
        status = braid_server_settle(server, error);
    if (status == BRAID_OK)
        return BRAID_OK;
    if (!conduit->shared_ring)
        braid_ring_shut(conduit->ring, error->message);
    (void)close_channel(session, conduit, NULL);
    return status;
}

static braid_status open_inlet(braid_server *server, braid_conduit *conduit, braid_heading *heading, braid_error *error)
{
    const braid_inlet *inlet = &conduit->inlet;
    BRAID_TRY(braid_inlet_open(server->runtime, conduit->name, &conduit->inlet, error));
    *heading = (braid_heading){.name = inlet->name,
                               .schema = inlet->schema,
                               .is_table = inlet->is_table,
                               .has_watermark = inlet->has_watermark};
    const char **paths = BRAID_ARENA_NEW(&conduit->arena, const char *, inlet->schema.count);
    if (!paths)
        return braid_fail_memory(error);
    heading->paths = paths;
    braid_inlet_describe_reading(inlet, paths, &heading->timezone);
    return BRAID_OK;
}

static braid_status discard(BRAID_UNUSED void *user, BRAID_UNUSED const braid_batch *batch,
                            BRAID_UNUSED braid_error *error)
{
    return BRAID_OK;
}

static braid_status note_heading(void *user, braid_schema schema, bool deletes, braid_receiver *out,
                                 BRAID_UNUSED braid_error *error)
{
    braid_heading *heading = user;
    heading->schema = schema;
    heading->deletes = deletes;
    *out = (braid_receiver){.write = discard};
    return BRAID_OK;
}

static braid_status open_outlet(braid_server *server, braid_conduit *conduit, braid_heading *heading,
                                braid_error *error)
{
    *heading = (braid_heading){.name = conduit->name};
    return braid_outlet_open(server->runtime, conduit->name, note_heading, heading, &conduit->outlet, error);
}

static const braid_conduit *find_shared_ring(const braid_session *session, const char *name, uint64_t shape)
{
    const braid_server *server = session->server;
    for (size_t i = server->conduits.count; i-- > 0;) {
        const braid_conduit *other = server->conduits.items[i];
        if (other->session == session && other->shared_ring && other->shape == shape && !other->is_refused &&
            braid_name_equal(other->name, name))
            return other;
    }
    return NULL;
}

// The entry has a listener already, so nothing has to be placed or started.
static braid_status subscribe_beside(braid_session *session, const braid_conduit *other, const char *condition,
                                     braid_error *error)
{
    braid_server *server = session->server;
    braid_conduit *conduit = braid_conduit_new_beside(server, other, condition, error);
    braid_heading heading;
    if (!conduit)
        return error->status;
    conduit->session = session;
    session->channels++;
    braid_status status = open_outlet(server, conduit, &heading, error);
    if (status == BRAID_OK)
        status = say_opened(session, conduit, &heading, error);
    if (status == BRAID_OK)
        status = braid_conduit_open_beside(server, conduit, other, error);
    if (status != BRAID_OK)
        (void)close_channel(session, conduit, NULL);
    return status;
}

// A subscriber gets no row that was pushed before it came.
static braid_status open_channel(braid_session *session, const braid_message *request, int64_t deadline_ns,
                                 braid_error *error)
{
    braid_server *server = session->server;
    const char *name = request->name.bytes;
    const bool writes = request->kind == BRAID_ASK_WRITER;
    const bool shares = !writes && request->flags & BRAID_MAY_SHARE && request->text.length;
    const size_t at = braid_placement_find(server->placement, name);
    const uint64_t shape = at < server->placement->outlines.count ? server->placement->outlines.items[at].shape : 0;
    braid_drain drain = {.deadline_ns = deadline_ns, .name = name, .host = braid_placement_host(server->placement, at)};
    BRAID_TRY(braid_server_drain(server, &drain, error));
    const braid_conduit *other = shares ? find_shared_ring(session, name, shape) : NULL;
    if (other)
        return subscribe_beside(session, other, request->text.bytes, error);
    braid_conduit *conduit = braid_conduit_new(server, writes ? BRAID_CHANNEL_WRITER : BRAID_CHANNEL_SUBSCRIPTION, name,
                                               writes ? NULL : request->text.bytes, error);
    if (!conduit)
        return error->status;
    conduit->shared_ring = shares ? ++session->shared_rings : 0;
    conduit->shape = shape;
    braid_heading heading;
    const braid_status status = (writes ? open_inlet : open_outlet)(server, conduit, &heading, error);
    if (status == BRAID_OK)
        return braid_session_hand_over(session, conduit, &heading, error);
    (void)braid_conduit_close(server, conduit, NULL);
    return status;
}

static bool follows_overlay(const braid_server *server, const char *name)
{
    const size_t at = braid_placement_find(server->placement, name);
    return at < server->placement->outlines.count && server->placement->outlines.items[at].follows_overlay;
}

// The client has been told of the channel, and closes it if it is not confirmed.
static braid_status ask_to_open(braid_session *session, const braid_message *request, braid_error *error)
{
    const int64_t deadline_ns = braid_patient_deadline_ns();
    BRAID_TRY(braid_server_enter(session->server, deadline_ns, error));
    const braid_status status = open_channel(session, request, deadline_ns, error);
    const bool uses_overlay = status == BRAID_OK && follows_overlay(session->server, request->name.bytes);
    braid_server_leave(session->server);
    session->uses_overlay |= uses_overlay;
    if (!uses_overlay || request->kind == BRAID_ASK_WRITER)
        return status;
    return braid_server_run_errand(session->server, BRAID_ERRAND_MARK, NULL, &session->caller, error);
}

// Only its own session closes a channel, so it lasts while the lock is let go.
static braid_conduit *look_up_channel(const braid_session *session, uint64_t channel)
{
    braid_server *server = session->server;
    pthread_mutex_lock(&server->lock);
    braid_conduit *found = braid_conduit_find(server, channel);
    found = found && found->session == session ? found : NULL;
    braid_server_leave(server);
    return found;
}

static braid_status ask_to_close(braid_session *session, uint64_t channel, uint64_t *rejects, braid_error *error)
{
    braid_conduit *conduit = look_up_channel(session, channel);
    if (!conduit)
        return BRAID_OK;
    const braid_status status = braid_session_flush(session, conduit->name, false, error);
    pthread_mutex_lock(&session->server->lock);
    *rejects = close_channel(session, conduit, &session->audience);
    braid_server_leave(session->server);
    return status;
}

// Closing that of a SELECT takes others out of the list too, so a pass may miss some.
static void close_channels(braid_session *session)
{
    const braid_server *server = session->server;
    while (session->channels)
        for (size_t i = server->conduits.count; i-- > 0;)
            if (i < server->conduits.count && server->conduits.items[i]->session == session)
                (void)close_channel(session, server->conduits.items[i], NULL);
}

void braid_session_free(braid_session *session)
{
    if (session && session->channels) {
        braid_server *server = session->server;
        pthread_mutex_lock(&server->lock);
        for (size_t i = 0; i < server->conduits.count; i++)
            if (server->conduits.items[i]->session == session &&
                server->conduits.items[i]->kind != BRAID_CHANNEL_WRITER)
                braid_ring_shut(server->conduits.items[i]->ring, "the connection to the server has ended");
        close_channels(session);
        braid_server_leave(server);
    }
    braid_free(session);
}

// ---- The other requests

static braid_status flush(braid_session *session, const braid_message *request, braid_error *error)
{
    braid_server *server = session->server;
    BRAID_TRY(braid_session_flush(session, request->name.bytes, request->flags & BRAID_AWAITS_FILES, error));
    if (session->uses_overlay) { // What comes back may have other workers to go to.
        BRAID_TRY(braid_session_flush_cluster(session, error));
        BRAID_TRY(braid_session_flush(session, request->name.bytes, false, error));
    }
    if (session->failures_told == server->failures)
        return BRAID_OK;
    pthread_mutex_lock(&server->lock);
    session->failures_told = server->failures;
    *error = server->last_failure;
    braid_server_leave(server);
    return error->status;
}

static braid_status answer_in_text(braid_session *session, const braid_message *request, braid_error *error)
{
    braid_buffer text = {.memory = session->server->memory};
    braid_status status = BRAID_OK;
    if (request->kind == BRAID_ASK_STATUS)
        braid_server_describe(session->server, request->name.bytes, &text);
    else
        status = braid_session_sparql(session, request, &text, error);
    if (status == BRAID_OK && text.failed)
        status = braid_fail_memory(error);
    for (size_t at = 0; status == BRAID_OK && at < text.length; at += TEXT_PIECE_BYTES) {
        const braid_span piece = {text.bytes + at, BRAID_MIN(text.length - at, TEXT_PIECE_BYTES)};
        status =
            session->caller.say(session->caller.user, &(braid_message){.kind = BRAID_SAY_TEXT, .body = piece}, error);
    }
    braid_buffer_fini(&text);
    return status;
}

static braid_status exec(braid_session *session, const braid_message *request, uint64_t *rejects, braid_error *error)
{
    session->flags = request->flags;
    session->rejects = 0;
    const braid_status status = braid_session_exec(session, request, error);
    *rejects = session->rejects;
    if (*rejects) {
        char total[64];
        (void)snprintf(total, sizeof total, "%" PRIu64 " row%s rejected", *rejects, *rejects == 1 ? " was" : "s were");
        braid_audience_notify(total, &session->audience);
    }
    braid_session_confirm_or_warn(session);
    return status;
}

static braid_status pass_reject_on(braid_session *session, const braid_message *request, braid_error *error)
{
    if (!braid_utf8_valid(request->name.bytes, request->name.length) ||
        !braid_utf8_valid(request->text.bytes, request->text.length))
        return braid_fail(error, BRAID_ERR_INVALID, "a reject is not described in UTF-8");
    const bool is_text = braid_utf8_valid(request->body.bytes, request->body.length);
    const braid_message order = {.kind = BRAID_ORDER_REJECT,
                                 .number = request->number,
                                 .name = request->name,
                                 .text = request->text,
                                 .body = is_text ? request->body : (braid_span){0}};
    return braid_session_forward(session, order, request->name.bytes, error);
}

braid_status braid_session_ask(braid_session *session, const braid_message *request, uint64_t *number,
                               braid_error *error)
{
    *number = 0;
    if (request->kind <= BRAID_ASK_SUBSCRIBE) // It may name a stream that another node has just declared.
        braid_server_follow_cluster(session->server);
    switch (request->kind) {
    case BRAID_ASK_EXEC:
        return exec(session, request, number, error);
    case BRAID_ASK_SPARQL:
    case BRAID_ASK_STATUS:
        return answer_in_text(session, request, error);
    case BRAID_ASK_WRITER:
    case BRAID_ASK_SUBSCRIBE:
        return ask_to_open(session, request, error);
    case BRAID_ASK_CLOSE:
        return ask_to_close(session, request->number, number, error);
    case BRAID_ASK_FLUSH:
        return flush(session, request, error);
    case BRAID_TELL_REJECT:
        return pass_reject_on(session, request, error);
    default:
        return braid_fail(error, BRAID_ERR_INVALID, "the server knows no request of kind %u", (unsigned)request->kind);
    }
}
