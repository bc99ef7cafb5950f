#include "client.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <strings.h>

enum { KEEPALIVE_S = 30, ANSWER_S = 10, PACKETS_PER_TURN = 256, IN_FLIGHT = 128 };

static bool is_secure(const braid_connector_request *request)
{
    return strncasecmp(request->url, "mqtts", strlen("mqtts")) == 0;
}

braid_status braid_mqtt_check(const braid_connector_request *request, size_t *option, braid_error *error)
{
    BRAID_TRY(braid_net_check(request, option, error));
    if (is_secure(request) || (!request->options[BRAID_NET_CA] && !request->options[BRAID_NET_CERT]))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0},
                    "a certificate is for TLS, which mqtt:// does not use");
    braid_error_hint(error, "Start the url with mqtts://.");
    return BRAID_ERR_INVALID;
}

// ---- Failures

static braid_status fail_for_answer(const braid_mqtt *self, braid_error *error)
{
    const int answer = self->answer;
    const bool is_unknown =
        self->is_version_5
            ? answer == MQTT_RC_BAD_USERNAME_OR_PASSWORD || answer == MQTT_RC_NOT_AUTHORIZED
            : answer == CONNACK_REFUSED_BAD_USERNAME_PASSWORD || answer == CONNACK_REFUSED_NOT_AUTHORIZED;
    if (is_unknown)
        return braid_fail(error, BRAID_ERR_INVALID, "the broker refused the username or password (not authorized)");
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0}, "the broker refused the connection: %s",
                    self->is_version_5 ? mosquitto_reason_string(answer) : mosquitto_connack_string(answer));
    if (answer == CONNACK_REFUSED_PROTOCOL_VERSION || answer == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION)
        braid_error_hint(error, "Try version = '%s'.", self->is_version_5 ? "3.1.1" : "5");
    return BRAID_ERR_STATE;
}

braid_status braid_mqtt_judge(const braid_mqtt *self, int outcome, braid_error *error)
{
    if (self->answer > 0)
        return fail_for_answer(self, error);
    if (outcome == MOSQ_ERR_SUCCESS)
        return BRAID_OK;
    if (self->is_secure && self->remark[0]) {
        braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "TLS failed, as for a wrong certificate: %s",
                        self->remark);
        braid_error_hint(error, "Check ca_file, that the url has the name in the broker's certificate, and cert_file.");
        return BRAID_ERR_INVALID;
    }
    braid_error_set(error, BRAID_ERR_STATE, (braid_position){0}, "%s: %s",
                    self->answer ? "the broker did not take the connection" : "the connection was lost",
                    outcome == MOSQ_ERR_KEEPALIVE ? "the broker does not answer" : mosquitto_strerror(outcome));
    if (self->answer)
        braid_error_hint(error, self->is_secure ? "Check that the port is for TLS, and whether it wants a cert_file."
                                                : "Check the port, and whether it needs mqtts://.");
    return BRAID_ERR_STATE;
}

// ---- Turns

// TLS may hold bytes that no poll shows, so it reads until the socket has none.
static int read_packets(braid_mqtt *self)
{
    const uint64_t before = self->events;
    int outcome = MOSQ_ERR_SUCCESS;
    bool is_dry = false;
    for (int i = 0; i < PACKETS_PER_TURN && outcome == MOSQ_ERR_SUCCESS && !is_dry; i++) {
        errno = 0;
        outcome = mosquitto_loop_read(self->library, 1);
        is_dry = errno == EAGAIN;
    }
    self->has_more = !is_dry && self->events != before;
    return outcome;
}

braid_status braid_mqtt_turn(braid_mqtt *self, int timeout_ms, braid_error *error)
{
    struct mosquitto *library = self->library;
    const short wanted = mosquitto_want_write(library) ? POLLIN | POLLOUT : POLLIN;
    const int came = braid_net_wait(self->request, mosquitto_socket(library), wanted, self->has_more ? 0 : timeout_ms);
    if (came < 0)
        return braid_fail(error, BRAID_ERR_STATE, "it was told to disconnect");
    int outcome = came || self->has_more ? read_packets(self) : MOSQ_ERR_SUCCESS;
    if (outcome == MOSQ_ERR_SUCCESS && mosquitto_want_write(library))
        outcome = mosquitto_loop_write(library, 1);
    if (outcome == MOSQ_ERR_SUCCESS)
        outcome = mosquitto_loop_misc(library);
    if (outcome == MOSQ_ERR_SUCCESS && mosquitto_socket(library) < 0)
        outcome = MOSQ_ERR_KEEPALIVE;
    return braid_mqtt_judge(self, outcome, error);
}

braid_status braid_mqtt_await(braid_mqtt *self, const int *answer, braid_error *error)
{
    const int64_t deadline_ns = braid_steady_clock_ns() + ANSWER_S * BRAID_SECOND_US * 1000;
    while (*answer < 0) {
        if (braid_steady_clock_ns() > deadline_ns)
            return braid_mqtt_judge(self, MOSQ_ERR_KEEPALIVE, error);
        BRAID_TRY(braid_mqtt_turn(self, 1000, error));
    }
    return BRAID_OK;
}

// ---- Connecting

static void on_connect(BRAID_UNUSED struct mosquitto *library, void *client, int answer)
{
    ((braid_mqtt *)client)->answer = answer;
}

static void on_log(BRAID_UNUSED struct mosquitto *library, void *client, int level, const char *text)
{
    braid_mqtt *self = client;
    const char *cause = strrchr(text, ':');
    if (level == MOSQ_LOG_ERR && !self->remark[0])
        (void)snprintf(self->remark, sizeof self->remark, "%s", cause ? cause + 1 + (cause[1] == ' ') : text);
}

// OpenSSL would otherwise ask for one on the terminal.
// NOLINTNEXTLINE(readability-non-const-parameter): the library's signature.
static int give_no_passphrase(BRAID_UNUSED char *out, BRAID_UNUSED int size, BRAID_UNUSED int flag,
                              BRAID_UNUSED void *user)
{
    return 0;
}

// A stream whose engine has a folder keeps its session, so the broker holds its messages while it is away.
braid_status braid_mqtt_init(braid_mqtt *self, const braid_connector_request *request, braid_error *error)
{
    static bool is_ready;
    const char *const *options = request->options;
    char own_id[32];
    *self = (braid_mqtt){request,
                         .qos = options[BRAID_MQTT_QOS][0] - '0',
                         .uses_retained = options[BRAID_MQTT_RETAIN][0] == 't',
                         .is_version_5 = options[BRAID_MQTT_VERSION][0] == '5',
                         .is_secure = is_secure(request),
                         .answer = -1};
    (void)snprintf(own_id, sizeof own_id, "braid%s", request->identity ? request->identity : "");
    const char *id = options[BRAID_MQTT_CLIENT_ID] ? options[BRAID_MQTT_CLIENT_ID] : request->identity ? own_id : NULL;
    braid_net_guard_signals();
    is_ready = is_ready || mosquitto_lib_init() == MOSQ_ERR_SUCCESS;
    self->library = mosquitto_new(id, !request->identity, self);
    braid_net_restore_signals();
    return self->library ? BRAID_OK : braid_fail(error, BRAID_ERR_INVALID, "no client can be made; check client_id");
}

static int configure(braid_mqtt *self, const braid_net_target *target)
{
    const char *const *options = self->request->options;
    struct mosquitto *library = self->library;
    mosquitto_connect_callback_set(library, on_connect);
    mosquitto_log_callback_set(library, on_log);
    mosquitto_int_option(library, MOSQ_OPT_PROTOCOL_VERSION,
                         self->is_version_5 ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311);
    mosquitto_int_option(library, MOSQ_OPT_TCP_NODELAY, true);
    if (self->qos == 1) // Brokers take only a few of QoS 2 at once.
        mosquitto_int_option(library, MOSQ_OPT_SEND_MAXIMUM, IN_FLIGHT);
    const int outcome = mosquitto_username_pw_set(library, target->username, target->password);
    if (outcome != MOSQ_ERR_SUCCESS || !self->is_secure)
        return outcome;
    mosquitto_int_option(library, MOSQ_OPT_TLS_USE_OS_CERTS, !options[BRAID_NET_CA]);
    return mosquitto_tls_set(library, options[BRAID_NET_CA], options[BRAID_NET_CA] ? NULL : "/etc/ssl/certs",
                             options[BRAID_NET_CERT], options[BRAID_NET_KEY], give_no_passphrase);
}

// The library sets TLS up on first use, and without a lock.
static int begin(braid_mqtt *self, const braid_net_target *target)
{
    mosquitto_property *properties = NULL;
    if (self->is_version_5 && self->request->identity &&
        mosquitto_property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, UINT32_MAX))
        return MOSQ_ERR_NOMEM;
    if (self->is_secure)
        braid_net_guard_signals();
    const int outcome =
        mosquitto_connect_bind_v5(self->library, target->host, target->port, KEEPALIVE_S, NULL, properties);
    const int cause = errno;
    if (self->is_secure)
        braid_net_restore_signals();
    mosquitto_property_free_all(&properties);
    errno = cause;
    return outcome;
}

braid_status braid_mqtt_connect(braid_mqtt *self, braid_error *error)
{
    braid_net_target target;
    BRAID_TRY(braid_net_parse(self->request, self->is_secure ? 8883 : 1883, &target, error));
    BRAID_TRY(braid_net_reach(self->request, &target, error));
    BRAID_TRY(braid_mqtt_judge(self, configure(self, &target), error));
    BRAID_TRY(braid_mqtt_judge(self, begin(self, &target), error));
    BRAID_TRY(braid_mqtt_await(self, &self->answer, error));
    mosquitto_log_callback_set(self->library, NULL); // It would be given a line for each message.
    self->remark[0] = '\0';
    return BRAID_OK;
}

void braid_mqtt_fini(braid_mqtt *self)
{
    if (self->library && !self->answer)
        mosquitto_disconnect(self->library);
    mosquitto_destroy(self->library);
}
