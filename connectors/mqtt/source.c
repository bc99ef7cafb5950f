// A subscription. Each stream has a client of its own, so overlapping topics give each of them a message once.
#include "client.h"

enum { IDLE_MS = 5000 };

typedef struct {
    braid_mqtt client;
    int granted; // The answer to SUBSCRIBE; -1 until it has come.
    bool takes_retained;
    braid_memory memory;
    braid_buffer early; // Messages that a session has brought before the first read.

    // During a read.
    braid_connector_intake *intake;
    braid_status status;
    braid_error *error;
} subscription;

enum { TOPIC, QOS, RETAINED, METADATA_COUNT };

static const braid_connector_column metadata[] = {[TOPIC] = {"topic", BRAID_TYPE_TEXT, 0},
                                                  [QOS] = {"qos", BRAID_TYPE_BIGINT, 0},
                                                  [RETAINED] = {"retained", BRAID_TYPE_BOOLEAN, 0},
                                                  {0}};

static const braid_connector_option options[] = {BRAID_MQTT_OPTIONS(0, "retained"), {0}};

static const char *filter_of(const subscription *self)
{
    return self->client.request->options[BRAID_MQTT_TOPIC];
}

static braid_status check(const braid_connector_request *request, size_t *option, braid_error *error)
{
    const char *topic = request->options[BRAID_MQTT_TOPIC];
    BRAID_TRY(braid_mqtt_check(request, option, error));
    if (*topic && mosquitto_sub_topic_check(topic) == MOSQ_ERR_SUCCESS &&
        mosquitto_validate_utf8(topic, (int)strlen(topic)) == MOSQ_ERR_SUCCESS)
        return BRAID_OK;
    *option = BRAID_MQTT_TOPIC;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%s\" is not a topic to subscribe to", topic);
    braid_error_hint(error,
                     "A + stands for one whole level, and a # for all the rest, as in 'plant/+/env' or 'plant/#'.");
    return BRAID_ERR_INVALID;
}

// The position says only that there has been a message, and so that a later subscription repeats the retained ones.
static void deliver(subscription *self, const braid_value *facts, braid_value payload)
{
    const braid_incoming message = {sizeof message, payload, .metadata = facts, .position = braid_bytes("1", 1)};
    if (self->status == BRAID_OK)
        self->status = self->intake->take(self->intake, &message, self->error);
}

// A session under the user's own client_id may still have the topics of an earlier script.
static bool is_wanted(const subscription *self, const struct mosquitto_message *message)
{
    const braid_connector_request *request = self->client.request;
    bool matches = true;
    if (request->identity && request->options[BRAID_MQTT_CLIENT_ID] && filter_of(self)[0] != '$')
        mosquitto_topic_matches_sub(filter_of(self), message->topic, &matches);
    return matches && (!message->retain || self->takes_retained);
}

static void on_message(BRAID_UNUSED struct mosquitto *library, void *user, const struct mosquitto_message *message)
{
    subscription *self = user;
    const braid_value facts[] = {braid_string(message->topic), braid_integer(message->qos),
                                 braid_integer(message->retain)};
    const braid_value payload =
        braid_bytes(message->payload, BRAID_MIN((size_t)message->payloadlen, BRAID_MAX_ROW_BYTES + 1));
    self->client.events++;
    if (!is_wanted(self, message))
        return;
    if (self->intake) {
        deliver(self, facts, payload);
        return;
    }
    for (size_t i = 0; i < METADATA_COUNT; i++)
        braid_save_value(&self->early, metadata[i].type, facts[i]);
    braid_save_word(&self->early, payload.length);
    braid_buffer_add(&self->early, payload.bytes, payload.length);
}

static void deliver_early(subscription *self)
{
    for (braid_snapshot in = {self->early.bytes, self->early.bytes + self->early.length, false}; in.next < in.end;) {
        braid_value facts[METADATA_COUNT];
        for (size_t i = 0; i < METADATA_COUNT; i++)
            facts[i] = braid_load_value(&in, metadata[i].type);
        const size_t length = braid_load_word(&in);
        deliver(self, facts, braid_bytes(in.next, length));
        in.next += length;
    }
    braid_buffer_fini(&self->early);
}

static void on_subscribe(BRAID_UNUSED struct mosquitto *library, void *user, BRAID_UNUSED int id, int count,
                         const int *granted)
{
    ((subscription *)user)->granted = count ? granted[0] : MQTT_RC_UNSPECIFIED;
}

static braid_status subscribe(subscription *self, const braid_connector_request *request, bool is_first,
                              braid_error *error)
{
    braid_mqtt *client = &self->client;
    BRAID_TRY(braid_mqtt_init(client, request, error));
    self->takes_retained = client->uses_retained && is_first;
    mosquitto_message_callback_set(client->library, on_message);
    mosquitto_subscribe_callback_set(client->library, on_subscribe);
    BRAID_TRY(braid_mqtt_connect(client, error));
    BRAID_TRY(
        braid_mqtt_judge(client, mosquitto_subscribe(client->library, NULL, filter_of(self), client->qos), error));
    BRAID_TRY(braid_mqtt_await(client, &self->granted, error));
    if (self->granted >= MQTT_RC_UNSPECIFIED)
        return braid_fail(error, BRAID_ERR_INVALID, "the broker refused the subscription to \"%s\"", filter_of(self));
    return self->early.failed ? braid_fail_memory(error) : BRAID_OK;
}

static void close_source(void *source, bool will_resume)
{
    subscription *self = source;
    const braid_connector_request *request = self->client.request;
    if (!will_resume && request->identity)
        mosquitto_unsubscribe(self->client.library, NULL, filter_of(self));
    braid_mqtt_fini(&self->client);
    braid_buffer_fini(&self->early);
    braid_net_release(request, self, sizeof *self);
}

static braid_status open_source(const braid_connector_request *request, braid_value position, void **out,
                                braid_error *error)
{
    subscription *self = *out = braid_net_allocate(request, sizeof *self);
    if (!self)
        return braid_fail_memory(error);
    self->granted = -1;
    self->memory.allocator = request->allocator;
    self->early.memory = &self->memory;
    const braid_status status = subscribe(self, request, position.is_null, error);
    if (status != BRAID_OK)
        close_source(self, true);
    return status;
}

static braid_status read_source(void *source, braid_connector_intake *intake, braid_error *error)
{
    subscription *self = source;
    self->intake = intake;
    self->error = error;
    if (self->early.length)
        deliver_early(self);
    else
        BRAID_TRY(braid_mqtt_turn(&self->client, IDLE_MS, error));
    return self->status;
}

const braid_connector_source braid_mqtt_source = {.size = sizeof braid_mqtt_source,
                                                  .options = options,
                                                  .metadata = metadata,
                                                  .for_streams = true,
                                                  .check = check,
                                                  .open = open_source,
                                                  .read = read_source,
                                                  .close = close_source};
