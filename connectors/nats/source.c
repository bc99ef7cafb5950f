// A subscription; or with `jetstream`, an ordered consumer that starts after the position and leaves nothing behind.
#include "client.h"

#include <inttypes.h>
#include <stdio.h>

enum { JETSTREAM = BRAID_NATS_OPTION_COUNT };
enum { WAIT_MS = 100, MESSAGES_PER_READ = 256 };

// A stream that has been made anew counts from 1 again.
typedef struct {
    int64_t created_ns;
    uint64_t sequence;
} place;

typedef struct {
    const braid_connector_request *request;
    natsConnection *connection;
    jsCtx *jetstream;
    natsSubscription *subscription;
    place reached;
    int64_t dropped;
    char loss[160]; // Has yet to be reported, unless it is empty.
} subscriber;

static const braid_connector_option options[] = {BRAID_NATS_OPTIONS(0), {"jetstream", "false", "true|false", 0}, {0}};
static const braid_connector_column metadata[] = {
    {"subject", BRAID_TYPE_TEXT, 0}, {"sequence", BRAID_TYPE_BIGINT, 0}, {"timestamp", BRAID_TYPE_TIMESTAMP, 0}, {0}};

static bool replays(const braid_connector_request *request)
{
    return request->options[JETSTREAM][0] == 't';
}

static braid_status check(const braid_connector_request *request, size_t *option, braid_error *error)
{
    return braid_nats_check(request, true, option, error);
}

static const char *subject_of(const subscriber *self)
{
    return self->request->options[BRAID_NATS_SUBJECT];
}

// ---- Subscribing

static bool read_stream_name(const natsMsg *reply, char *out, size_t size)
{
    const braid_json text = {natsMsg_GetData(reply), (size_t)natsMsg_GetDataLength(reply)};
    braid_json list, name;
    if (!braid_json_valid(text.bytes, text.length, NULL) ||
        !braid_json_member(text, "streams", strlen("streams"), &list) || !braid_json_element(list, 0, &name) ||
        name.bytes[0] != '"' || name.length >= size)
        return false;
    out[braid_json_unquote(name, out)] = '\0';
    return true;
}

static braid_status find_stream(subscriber *self, char *name, size_t size, braid_error *error)
{
    braid_memory memory = {.allocator = self->request->allocator};
    braid_buffer question = {.memory = &memory};
    natsMsg *reply = NULL;
    braid_buffer_add_string(&question, "{\"subject\":");
    braid_json_quote(&question, subject_of(self), strlen(subject_of(self)));
    braid_buffer_add_char(&question, '}');
    const natsStatus outcome = question.failed
                                   ? NATS_NO_MEMORY
                                   : natsConnection_Request(&reply, self->connection, "$JS.API.STREAM.NAMES",
                                                            question.bytes, (int)question.length, BRAID_NATS_ANSWER_MS);
    const bool is_found = outcome == NATS_OK && read_stream_name(reply, name, size);
    braid_buffer_fini(&question);
    natsMsg_Destroy(reply);
    if (is_found || (outcome != NATS_OK && outcome != NATS_NO_RESPONDERS))
        return braid_nats_judge(outcome, error);
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0}, "the server has no JetStream stream for \"%s\"",
                    subject_of(self));
    braid_error_hint(error, "Start the server with JetStream, and add a stream with that subject.");
    return BRAID_ERR_STATE;
}

static braid_status find_start(subscriber *self, const char *stream, braid_error *error)
{
    jsStreamInfo *facts = NULL;
    BRAID_TRY(braid_nats_judge(js_GetStreamInfo(&facts, self->jetstream, stream, NULL, NULL), error));
    place *reached = &self->reached;
    if (reached->created_ns != facts->Created)
        *reached = (place){facts->Created, 0};
    else if (facts->State.FirstSeq > reached->sequence + 1)
        (void)snprintf(self->loss, sizeof self->loss,
                       "JetStream has discarded up to %" PRIu64 " messages that had not been read",
                       facts->State.FirstSeq - reached->sequence - 1);
    reached->sequence = BRAID_MAX(reached->sequence + 1, facts->State.FirstSeq) - 1;
    jsStreamInfo_Destroy(facts);
    return BRAID_OK;
}

static braid_status consume(subscriber *self, braid_error *error)
{
    char stream[260];
    jsSubOptions how;
    BRAID_TRY(find_stream(self, stream, sizeof stream, error));
    BRAID_TRY(braid_nats_judge(natsConnection_JetStream(&self->jetstream, self->connection, NULL), error));
    BRAID_TRY(find_start(self, stream, error));
    jsSubOptions_Init(&how);
    how.Stream = stream;
    how.Ordered = true;
    how.Config.DeliverPolicy = js_DeliverByStartSequence;
    how.Config.OptStartSeq = self->reached.sequence + 1;
    return braid_nats_judge(js_SubscribeSync(&self->subscription, self->jetstream, subject_of(self), NULL, &how, NULL),
                            error);
}

static braid_status listen_live(subscriber *self, braid_error *error)
{
    const natsStatus outcome = natsConnection_SubscribeSync(&self->subscription, self->connection, subject_of(self));
    return braid_nats_judge(outcome, error);
}

static braid_status subscribe(subscriber *self, braid_error *error)
{
    BRAID_TRY(braid_nats_connect(self->request, false, &self->connection, error));
    BRAID_TRY(replays(self->request) ? consume(self, error) : listen_live(self, error));
    BRAID_TRY(braid_nats_limit_pending(self->subscription, error));
    return braid_nats_confirm(self->connection, error);
}

// Closing comes first, so that the library does not wait for a server that may be gone to delete the consumer.
static void close_source(void *source, BRAID_UNUSED bool will_resume)
{
    subscriber *self = source;
    natsConnection_Close(self->connection);
    natsSubscription_Destroy(self->subscription);
    jsCtx_Destroy(self->jetstream);
    natsConnection_Destroy(self->connection);
    braid_net_release(self->request, self, sizeof *self);
}

static braid_status open_source(const braid_connector_request *request, braid_value position, void **out,
                                braid_error *error)
{
    subscriber *self = *out = braid_net_allocate(request, sizeof *self);
    if (!self)
        return braid_fail_memory(error);
    self->request = request;
    if (position.length == sizeof self->reached)
        memcpy(&self->reached, position.bytes, sizeof self->reached);
    const braid_status status = subscribe(self, error);
    if (status != BRAID_OK)
        close_source(self, true);
    return status;
}

// ---- Reading

static braid_value position_of(const subscriber *self)
{
    return self->jetstream ? braid_bytes((const char *)&self->reached, sizeof self->reached) : braid_null();
}

static braid_status deliver(subscriber *self, natsMsg *message, braid_connector_intake *intake, braid_error *error)
{
    braid_value facts[] = {braid_string(natsMsg_GetSubject(message)), braid_null(), braid_null()};
    jsMsgMetaData *stored = NULL;
    if (self->jetstream) {
        BRAID_TRY(braid_nats_judge(natsMsg_GetMetaData(&stored, message), error));
        self->reached.sequence = stored->Sequence.Stream;
        facts[1] = braid_integer((int64_t)stored->Sequence.Stream);
        facts[2] = braid_integer(stored->Timestamp / 1000);
        jsMsgMetaData_Destroy(stored);
    }
    const braid_value payload = braid_bytes(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    return intake->take(
        intake, &(braid_incoming){sizeof(braid_incoming), payload, NULL, facts, position_of(self), NULL}, error);
}

// The library drops messages for a reader that has fallen behind. JetStream's are fetched again, by a new consumer.
static void note_drops(subscriber *self)
{
    int64_t dropped = self->dropped;
    natsSubscription_GetDropped(self->subscription, &dropped);
    if (dropped > self->dropped)
        (void)snprintf(self->loss, sizeof self->loss,
                       "%" PRId64 " messages were lost, since the queries had fallen behind; "
                       "jetstream = true loses none",
                       dropped - self->dropped);
    self->dropped = dropped;
}

static braid_status report_loss(subscriber *self, braid_connector_intake *intake, braid_error *error)
{
    const braid_incoming loss = {.size = sizeof loss, .position = position_of(self), .fault = self->loss};
    const braid_status status = intake->take(intake, &loss, error);
    self->loss[0] = '\0';
    return status;
}

static braid_status read_source(void *source, braid_connector_intake *intake, braid_error *error)
{
    subscriber *self = source;
    if (self->loss[0])
        return report_loss(self, intake, error);
    for (int i = 0; i < MESSAGES_PER_READ; i++) {
        natsMsg *message = NULL;
        const natsStatus outcome = natsSubscription_NextMsg(&message, self->subscription, i ? 0 : WAIT_MS);
        if (outcome == NATS_SLOW_CONSUMER && !self->jetstream)
            note_drops(self);
        if (outcome == NATS_TIMEOUT || (outcome == NATS_SLOW_CONSUMER && !self->jetstream))
            break;
        BRAID_TRY(braid_nats_judge(outcome, error));
        const braid_status status = deliver(self, message, intake, error);
        natsMsg_Destroy(message);
        BRAID_TRY(status);
    }
    return BRAID_OK;
}

const braid_connector_source braid_nats_source = {.size = sizeof braid_nats_source,
                                                  .options = options,
                                                  .metadata = metadata,
                                                  .for_streams = true,
                                                  .check = check,
                                                  .open = open_source,
                                                  .read = read_source,
                                                  .close = close_source,
                                                  .replays = replays};
