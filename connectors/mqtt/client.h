/// One connection to a broker. It is driven by our own poll, and is never made again: the library's loop fails on high
/// descriptors, and queues without bound while it is offline.
#pragma once

#include "../net/net.h"

#include <mosquitto.h>
#include <mqtt_protocol.h>

/// The options of sources and sinks. The last has a different key in each.
enum {
    BRAID_MQTT_TOPIC = BRAID_NET_OPTION_COUNT,
    BRAID_MQTT_QOS,
    BRAID_MQTT_VERSION,
    BRAID_MQTT_CLIENT_ID,
    BRAID_MQTT_RETAIN
};

// clang-format off
#define BRAID_MQTT_OPTIONS(topic_flags, retain_key)                   \
    BRAID_NET_OPTIONS,                                                \
    {.key = "topic", .flags = BRAID_OPTION_REQUIRED | (topic_flags)}, \
    {"qos", "1", "0|1|2", 0},                                         \
    {"version", "3.1.1", "3.1.1|5", 0},                               \
    {.key = "client_id"},                                             \
    {retain_key, "false", "true|false", 0}
// clang-format on

/// It starts the struct of a source or sink, which the library's callbacks get.
typedef struct {
    const braid_connector_request *request;
    struct mosquitto *library;
    int qos;
    bool uses_retained; ///< A source takes retained messages, and a sink sends them.
    bool is_version_5, is_secure;
    int answer;       ///< To CONNECT; -1 until it has come.
    uint64_t events;  ///< Each callback counts itself here.
    bool has_more;    ///< Reading stopped before all had been read.
    char remark[200]; ///< The first error that the library logged while it connected.
} braid_mqtt;

braid_status braid_mqtt_check(const braid_connector_request *request, size_t *option, braid_error *error);

/// Make the library's client, so that callbacks can be set; and then connect. Finish it whatever they give.
braid_status braid_mqtt_init(braid_mqtt *self, const braid_connector_request *request, braid_error *error);
braid_status braid_mqtt_connect(braid_mqtt *self, braid_error *error);
void braid_mqtt_fini(braid_mqtt *self);

/// Wait up to that long for the broker, and read and write what can be. It fails if the engine wants a return.
braid_status braid_mqtt_turn(braid_mqtt *self, int timeout_ms, braid_error *error);

/// Take turns until a callback has set `*answer` to 0 or more, for a few seconds at most.
braid_status braid_mqtt_await(braid_mqtt *self, const int *answer, braid_error *error);

/// Fail with what a call of the library has given, unless that is success.
braid_status braid_mqtt_judge(const braid_mqtt *self, int outcome, braid_error *error);

extern const braid_connector_source braid_mqtt_source;
extern const braid_connector_sink braid_mqtt_sink;
