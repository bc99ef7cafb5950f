// A cluster's bus, against a NATS server.
#include "engine/engine.h"
#include "scene.h"

#include <poll.h>
#include <stdlib.h>

enum { PATIENCE_MS = 60 * 1000 };

// What a node knows. A write or a message may be dropped, so the tests send until they see it arrive, as a node does.
typedef struct {
    braid_bus_link link;
    bool is_current;
    size_t watches;
    char value[16]; ///< Of the key "k".
    uint64_t revision;
    char last_of_other[16]; ///< Of any other key.
    size_t messages, last_length;
    uint32_t last_number;
    bool has_disorder;
} node;

static node nodes[2];
static int64_t deadline_ns;

static node *open_node(size_t index, braid_bus_options options)
{
    node *self = &nodes[index];
    braid_error error;
    if (self->link.close)
        self->link.close(self->link.bus.self);
    *self = (node){0};
    options.url = options.url ? options.url : text_of("nats://localhost:%d", the_broker.port);
    assert_ok(braid_bus_open(&options, &self->link, &error), error);
    self->link.bus.listen(self->link.bus.self, text_of("node.%zu", index));
    return self;
}

static void note(node *self, const braid_bus_event *event)
{
    if (event->kind == BRAID_BUS_MESSAGE) {
        uint32_t number;
        memcpy(&number, event->bytes, sizeof number);
        self->has_disorder |= number <= self->last_number;
        self->last_number = number;
        self->last_length = event->length;
        self->messages++;
    } else if (event->kind == BRAID_BUS_ENTRY) {
        const bool is_k = strcmp(event->key, "k") == 0;
        char *value = is_k ? self->value : self->last_of_other;
        memcpy(memset(value, 0, sizeof self->value), event->bytes, event->length);
        self->revision = is_k ? event->revision : self->revision;
    } else {
        self->is_current = event->kind == BRAID_BUS_CURRENT;
        self->watches += self->is_current;
        if (!self->is_current)
            self->revision = 0;
    }
}

static void attend(node *self, const char *awaited)
{
    braid_error fault;
    (void)self->link.fault(self->link.bus.self, &fault);
    if (braid_steady_clock_ns() > deadline_ns)
        stop_test("it never came to be that %s: %s", awaited, fault.message);
    (void)poll(&(struct pollfd){self->link.descriptor, POLLIN, 0}, 1, 100);
    for (braid_bus_event event; self->link.bus.next(self->link.bus.self, &event);)
        note(self, &event);
}

#define ATTEND_UNTIL(self, condition, action)                                   \
    do {                                                                        \
        deadline_ns = braid_steady_clock_ns() + PATIENCE_MS * INT64_C(1000000); \
        while (!(condition)) {                                                  \
            action;                                                             \
            attend(self, #condition);                                           \
        }                                                                       \
    } while (0)

static void put(node *self, const char *key, const char *value, uint64_t expected)
{
    self->link.bus.write(self->link.bus.self, key, value, strlen(value), expected);
}

static void await_value(node *self, const char *value)
{
    ATTEND_UNTIL(self, self->is_current && self->revision && strcmp(self->value, value) == 0, );
}

static void replace(node *self, const char *value)
{
    ATTEND_UNTIL(self, self->is_current && self->revision && strcmp(self->value, value) == 0,
                 put(self, "k", value, self->revision));
}

static void await_fault(node *self, braid_status status, const char *words)
{
    braid_error fault;
    ATTEND_UNTIL(self, self->link.fault(self->link.bus.self, &fault) == status && strstr(fault.message, words), );
    assert_null(strstr(fault.message, "sesame"));
    assert_null(strstr(fault.message, "hunter2"));
}

static void expect_refusal(braid_bus_options options, const char *words)
{
    await_fault(open_node(0, options), BRAID_ERR_INVALID, words);
}

static void expect_to_work(braid_bus_options options, const char *value)
{
    node *self = open_node(0, options);
    replace(self, value);
    await_fault(self, BRAID_OK, "");
}

static int tear_down(void **state)
{
    for (size_t i = 0; i < BRAID_COUNT(nodes); i++) {
        if (nodes[i].link.close)
            nodes[i].link.close(nodes[i].link.bus.self);
        nodes[i] = (node){0};
    }
    stop_broker(state);
    return shell_run("rm -rf stored")->status;
}

static void test_a_write_holds_only_at_the_revision_that_it_expects(BRAID_UNUSED void **state)
{
    start_broker(JETSTREAM);
    node *a = open_node(0, (braid_bus_options){0});
    replace(a, "first");
    const uint64_t stale = a->revision;
    replace(a, "second");
    ATTEND_UNTIL(a, a->last_of_other[0],
                 (put(a, "k", "stale", stale), put(a, "k", "as new", 0), put(a, "no key", "x", 0),
                  put(a, "other.key", "after", BRAID_BUS_ANY_REVISION)));
    await_value(a, "second");

    node *late = open_node(1, (braid_bus_options){0});
    ATTEND_UNTIL(late, late->is_current, );
    assert_string_equal(late->value, "second");
    assert_string_equal(late->last_of_other, "after");
    replace(late, "");
    await_value(a, "");
    replace(a, "again");
    await_value(late, "again");

    const size_t watches = a->watches;
    a->link.bus.rewatch(a->link.bus.self);
    ATTEND_UNTIL(a, a->watches > watches && a->is_current, );
    assert_int_not_equal(a->revision, 0);
    assert_string_equal(a->value, "again");
}

static void send_number(node *from, const char *address, size_t length)
{
    static uint32_t message[BRAID_BUS_MAX_BYTES / sizeof(uint32_t)];
    message[0]++;
    from->link.bus.send(from->link.bus.self, address, message, length);
}

static void test_messages_go_to_their_address_in_order(BRAID_UNUSED void **state)
{
    start_broker(JETSTREAM);
    node *a = open_node(0, (braid_bus_options){0}), *b = open_node(1, (braid_bus_options){0});
    ATTEND_UNTIL(b, b->messages > 2000, for (size_t i = 0; i < 500; i++) send_number(a, "node.1", 4 + i));
    ATTEND_UNTIL(b, b->last_length == BRAID_BUS_MAX_BYTES, send_number(a, "node.1", BRAID_BUS_MAX_BYTES));
    assert_false(b->has_disorder);
    replace(a, "done");
    assert_int_equal(a->messages, 0);
    ATTEND_UNTIL(a, a->messages, send_number(a, "node.0", 4));
}

static void test_a_server_that_is_away_restarts_or_loses_its_store_is_waited_for(BRAID_UNUSED void **state)
{
    node *a = open_node(0, (braid_bus_options){0});
    await_fault(a, BRAID_ERR_STATE, "cannot reach localhost");
    start_broker(JETSTREAM);
    replace(a, "kept");

    broker_stop(&the_broker);
    ATTEND_UNTIL(a, !a->is_current, );
    await_fault(a, BRAID_ERR_STATE, "cannot reach localhost");
    start_broker(JETSTREAM);
    await_value(a, "kept");
    ATTEND_UNTIL(a, a->messages, send_number(a, "node.0", 4));

    broker_stop(&the_broker);
    ATTEND_UNTIL(a, !a->is_current, );
    start_broker("jetstream { store_dir: stored/elsewhere }");
    ATTEND_UNTIL(a, a->is_current, );
    assert_int_equal(a->revision, 0);
    replace(a, "anew");
    await_fault(a, BRAID_OK, "");
}

static void test_a_server_that_cannot_carry_a_cluster_is_named(BRAID_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", "has no JetStream"},
        {JETSTREAM "accounts { A { users: [{user: ann, password: sesame}] } }\nno_auth_user: ann", "has no JetStream"},
        {JETSTREAM "max_payload: 1000", "max_payload of 1000 bytes is too small"},
        {JETSTREAM
         "authorization { users: [{user: ann, password: sesame, permissions: {publish: {deny: \"$KV.>\"}}}] }\n"
         "no_auth_user: ann",
         "Permissions Violation"}};
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        braid_error fault;
        start_broker(cases[i][0]);
        node *a = open_node(0, (braid_bus_options){0});
        ATTEND_UNTIL(a,
                     a->link.fault(a->link.bus.self, &fault) == BRAID_ERR_INVALID && strstr(fault.message, cases[i][1]),
                     put(a, "k", "v", 0));
        broker_stop(&the_broker);
    }
}

static void test_passwords_and_tokens_work_and_wrong_ones_are_named(BRAID_UNUSED void **state)
{
    start_broker(JETSTREAM "authorization { user: ann, password: sesame }");
    expect_refusal((braid_bus_options){0}, "not authorized");
    expect_refusal((braid_bus_options){.username = "ann", .password = "hunter2"}, "refused the username, password");
    expect_to_work((braid_bus_options){.username = "ann", .password = "sesame"}, "password");
    expect_to_work((braid_bus_options){.url = text_of("nats://ann:sesame@localhost:%d", the_broker.port)}, "url");
    broker_stop(&the_broker);
    start_broker(JETSTREAM "authorization { token: sesame }");
    expect_refusal((braid_bus_options){.token = "hunter2"}, "not authorized");
    expect_to_work((braid_bus_options){.token = "sesame"}, "token");
}

static void test_a_credentials_file_works_and_a_wrong_one_is_named(BRAID_UNUSED void **state)
{
    expect_run("python3 -B '" BRAID_SOURCE_DIR "/tests/connectors/make_credentials.py'", 0, "");
    start_broker(JETSTREAM "include operator.conf");
    expect_refusal((braid_bus_options){.creds_file = scratch_path("stranger.creds")}, "not authorized");
    await_fault(open_node(0, (braid_bus_options){.creds_file = scratch_path("absent.creds")}), BRAID_ERR_IO,
                "absent.creds");
    expect_to_work((braid_bus_options){.creds_file = scratch_path("user.creds")}, "creds");
}

static void test_certificates_work_both_ways_and_wrong_ones_are_named(BRAID_UNUSED void **state)
{
    make_certificates();
    start_broker(JETSTREAM "tls { cert_file: server.crt, key_file: server.key, ca_file: ca.crt, verify: true,"
                           " timeout: 30 }");
    const braid_bus_options right = {.ca_file = scratch_path("ca.crt"),
                                     .cert_file = scratch_path("client.crt"),
                                     .key_file = scratch_path("client.key")};
    braid_bus_options wrong = right;
    wrong.ca_file = scratch_path("stranger.crt");
    expect_refusal(wrong, "wrong certificate");
    expect_refusal((braid_bus_options){.ca_file = right.ca_file}, "wrong certificate");
    wrong = right;
    wrong.cert_file = scratch_path("stranger.crt");
    wrong.key_file = scratch_path("stranger.key");
    expect_refusal(wrong, "wrong certificate");
    expect_to_work(right, "tls");
}

static void test_options_that_can_never_work_are_refused_at_once(BRAID_UNUSED void **state)
{
    static const struct {
        braid_bus_options options;
        const char *words;
    } cases[] = {{{.url = "localhost:4222"}, "starts with \"nats://\""},
                 {{.url = "nats://ann:sesame@localhost:0"}, "port"},
                 {{.url = "nats://localhost", .password = "sesame"}, "needs a username"},
                 {{.url = "nats://localhost", .cert_file = "client.crt"}, "go together"}};
    for (size_t i = 0; i < BRAID_COUNT(cases); i++) {
        braid_error error;
        assert_int_equal(braid_bus_open(&cases[i].options, &(braid_bus_link){0}, &error), BRAID_ERR_INVALID);
        assert_contains(error.message, cases[i].words);
        assert_null(strstr(error.message, "sesame"));
    }
}

#define bus_test(test) cmocka_unit_test_setup_teardown(test, set_up_nats, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        bus_test(test_a_write_holds_only_at_the_revision_that_it_expects),
        bus_test(test_messages_go_to_their_address_in_order),
        bus_test(test_a_server_that_is_away_restarts_or_loses_its_store_is_waited_for),
        bus_test(test_a_server_that_cannot_carry_a_cluster_is_named),
        bus_test(test_passwords_and_tokens_work_and_wrong_ones_are_named),
        bus_test(test_a_credentials_file_works_and_a_wrong_one_is_named),
        bus_test(test_certificates_work_both_ways_and_wrong_ones_are_named),
        bus_test(test_options_that_can_never_work_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
