// Publishing. A window of messages goes out together, and the next only when the broker has answered them all.
#include "client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum { WINDOW = 128, UNANSWERED = -1 };

// A refusal ends a write, and the rows after it come again. Those that were in its window are not published again.
typedef struct {
    braid_mqtt client;
    int ids[WINDOW], answers[WINDOW];
    size_t published, answered, reported;
} publisher;

static const braid_connector_option options[] = {BRAID_MQTT_OPTIONS(BRAID_OPTION_ADDRESS, "retain"), {0}};

static braid_status check(const braid_connector_request *request, size_t *option, braid_error *error)
{
    const char *topic = request->options[BRAID_MQTT_TOPIC];
    BRAID_TRY(braid_mqtt_check(request, option, error));
    if (*topic && mosquitto_pub_topic_check(topic) == MOSQ_ERR_SUCCESS)
        return BRAID_OK;
    *option = BRAID_MQTT_TOPIC;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%s\" is not a topic to publish to", topic);
    braid_error_hint(error, "It cannot hold + or #. A {column} is filled in from each row.");
    return BRAID_ERR_INVALID;
}

static void on_publish(BRAID_UNUSED struct mosquitto *library, void *user, int id, int answer,
                       BRAID_UNUSED const mosquitto_property *properties)
{
    publisher *self = user;
    self->client.events++;
    for (size_t i = 0; i < self->published; i++) {
        if (self->ids[i] == id && self->answers[i] == UNANSWERED) {
            self->answers[i] = answer;
            self->answered++;
            return;
        }
    }
}

static braid_status publish(publisher *self, const braid_outgoing *row, braid_error *error)
{
    braid_mqtt *client = &self->client;
    const size_t at = self->published++;
    self->answers[at] = UNANSWERED;
    const int outcome = mosquitto_publish(client->library, &self->ids[at], row->address.bytes, (int)row->payload.length,
                                          row->payload.bytes, client->qos, client->uses_retained);
    const bool is_too_large = outcome == MOSQ_ERR_OVERSIZE_PACKET || outcome == MOSQ_ERR_PAYLOAD_SIZE;
    if (!is_too_large && outcome != MOSQ_ERR_INVAL && outcome != MOSQ_ERR_MALFORMED_UTF8)
        return braid_mqtt_judge(client, outcome, error);
    self->answers[at] = is_too_large ? MQTT_RC_PACKET_TOO_LARGE : MQTT_RC_TOPIC_NAME_INVALID;
    self->answered++;
    return BRAID_OK;
}

static braid_status send_window(publisher *self, const braid_outgoing *rows, size_t count, braid_error *error)
{
    self->published = self->answered = self->reported = 0;
    for (size_t i = 0; i < BRAID_MIN(count, WINDOW); i++)
        BRAID_TRY(publish(self, &rows[i], error));
    while (self->answered < self->published) {
        // A broker that uses Nagle's algorithm holds its answers back until the first is acknowledged.
        setsockopt(mosquitto_socket(self->client.library), IPPROTO_TCP, TCP_QUICKACK, &(int){true}, sizeof(int));
        BRAID_TRY(braid_mqtt_turn(&self->client, 1000, error));
    }
    return BRAID_OK;
}

static bool is_for_ever(int answer)
{
    return answer == MQTT_RC_NOT_AUTHORIZED || answer == MQTT_RC_TOPIC_NAME_INVALID ||
           answer == MQTT_RC_PACKET_TOO_LARGE || answer == MQTT_RC_PAYLOAD_FORMAT_INVALID;
}

static braid_status write_sink(void *sink, const braid_outgoing *rows, size_t count, size_t *taken, braid_error *error)
{
    publisher *self = sink;
    const braid_status status = self->reported < self->published ? BRAID_OK : send_window(self, rows, count, error);
    for (; self->reported < self->published && *taken < count; ++*taken) {
        const int answer = self->answers[self->reported++];
        if (answer == UNANSWERED || (answer >= MQTT_RC_UNSPECIFIED && status != BRAID_OK))
            break;
        if (answer >= MQTT_RC_UNSPECIFIED)
            return braid_fail(error, is_for_ever(answer) ? BRAID_ERR_DATA : BRAID_ERR_STATE,
                              "the broker does not take the message for \"%.100s\": %s", rows[*taken].address.bytes,
                              mosquitto_reason_string(answer));
    }
    return status;
}

static braid_status idle(void *sink, braid_error *error)
{
    return braid_mqtt_turn(sink, 0, error);
}

static void close_sink(void *sink)
{
    publisher *self = sink;
    braid_mqtt_fini(&self->client);
    braid_net_release(self->client.request, self, sizeof *self);
}

static braid_status open_sink(const braid_connector_request *request, void **out, braid_error *error)
{
    publisher *self = *out = braid_net_allocate(request, sizeof *self);
    if (!self)
        return braid_fail_memory(error);
    braid_status status = braid_mqtt_init(&self->client, request, error);
    if (status == BRAID_OK) {
        mosquitto_publish_v5_callback_set(self->client.library, on_publish);
        status = braid_mqtt_connect(&self->client, error);
    }
    if (status != BRAID_OK)
        close_sink(self);
    return status;
}

const braid_connector_sink braid_mqtt_sink = {.size = sizeof braid_mqtt_sink,
                                              .options = options,
                                              .separators = "/+#$",
                                              .check = check,
                                              .open = open_sink,
                                              .write = write_sink,
                                              .idle = idle,
                                              .close = close_sink};
