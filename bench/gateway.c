// Braid as an MQTT gateway: its rate beside a bare subscriber's, and a server's memory for each rule.
#include "../tests/connectors/broker.h"
#include "ipc.h"

#include <mosquitto.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_ROUNDS = 7, MORE_RULES = 100, PATIENCE_S = 120 };

#define TOPIC "plant/readings"
#define STREAM_SQL                                                                                                 \
    "CREATE STREAM readings (ts TIMESTAMP, sensor TEXT, value DOUBLE) WITH (url = 'mqtt://127.0.0.1:%d', topic = " \
    "'" TOPIC "', qos = %d);"

static broker the_broker;

// ---- The publisher writes packets that were made beforehand, so that it is not what limits the rate

typedef struct {
    braid_buffer packets;
    uint64_t messages, matches;
    int qos;
} burst;

// Every packet here is shorter than 128 bytes, so its length is one byte.
static void add_message(burst *self, bench_reading reading)
{
    char payload[96];
    const int length =
        snprintf(payload, sizeof payload, "{\"ts\":%lld,\"sensor\":\"" BENCH_SENSOR_NAME "\",\"value\":%.3f}",
                 (long long)reading.time_us / 1000, reading.sensor, reading.value);
    const unsigned id = (unsigned)(self->messages++ % UINT16_MAX) + 1;
    const size_t id_bytes = self->qos ? 2 : 0;
    const uint8_t head[] = {(uint8_t)(0x30 | self->qos << 1), (uint8_t)(2 + strlen(TOPIC) + id_bytes + (size_t)length),
                            0, sizeof TOPIC - 1};
    braid_buffer_add(&self->packets, head, sizeof head);
    braid_buffer_add_string(&self->packets, TOPIC);
    braid_buffer_add(&self->packets, (uint8_t[]){(uint8_t)(id >> 8), (uint8_t)id}, id_bytes);
    braid_buffer_add(&self->packets, payload, (size_t)length);
    self->matches += reading.value > 90;
}

// The last message passes the filter, so that its result marks the end.
static burst make_burst(int qos, uint64_t count)
{
    static const char connect[] = {0x10, 12, 0, 4, 'M', 'Q', 'T', 'T', 4, 2, 0, 0, 0, 0};
    burst self = {.packets.memory = &bench_memory, .qos = qos};
    braid_buffer_add(&self.packets, connect, sizeof connect);
    while (self.messages + 1 < count)
        add_message(&self, bench_reading_at(self.messages));
    add_message(&self, (bench_reading){bench_reading_at(count).time_us, 0, 99});
    if (self.packets.failed)
        bench_fail("out of memory");
    return self;
}

// Gives the messages a second, up to when `*received` has reached `expected`.
static double send_burst(const burst *self, const _Atomic uint64_t *received, uint64_t expected)
{
    const int descriptor = broker_connect(&the_broker);
    const int64_t began_ns = braid_steady_clock_ns();
    char answers[16 << 10];
    for (size_t sent = 0; atomic_load(received) < expected;) {
        if (braid_steady_clock_ns() - began_ns > PATIENCE_S * BRAID_SECOND_US * 1000)
            bench_fail("a subscriber has missed messages");
        const ssize_t count =
            send(descriptor, self->packets.bytes + sent, self->packets.length - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        sent += (size_t)BRAID_MAX(count, 0);
        while (recv(descriptor, answers, sizeof answers, MSG_DONTWAIT) > 0)
            continue;
        usleep(2000);
    }
    const double seconds = (double)(braid_steady_clock_ns() - began_ns) / 1e9;
    close(descriptor);
    if (atomic_load(received) != expected)
        bench_fail("a subscriber has had too many messages");
    return (double)self->messages / seconds;
}

// ---- The two subscribers

typedef struct {
    _Atomic uint64_t received;
    _Atomic bool is_subscribed;
} tally;

static void count_message(BRAID_UNUSED struct mosquitto *client, void *user,
                          BRAID_UNUSED const struct mosquitto_message *message)
{
    atomic_fetch_add_explicit(&((tally *)user)->received, 1, memory_order_relaxed);
}

static void note_subscribed(BRAID_UNUSED struct mosquitto *client, void *user, BRAID_UNUSED int id,
                            BRAID_UNUSED int count, BRAID_UNUSED const int *granted)
{
    atomic_store(&((tally *)user)->is_subscribed, true);
}

static double rate_of_bare_subscriber(const burst *load)
{
    tally counts = {0};
    struct mosquitto *client = mosquitto_new(NULL, true, &counts);
    if (!client)
        bench_fail("out of memory");
    mosquitto_message_callback_set(client, count_message);
    mosquitto_subscribe_callback_set(client, note_subscribed);
    mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, true);
    if (mosquitto_connect(client, "127.0.0.1", the_broker.port, 30) ||
        mosquitto_subscribe(client, NULL, TOPIC, load->qos) || mosquitto_loop_start(client))
        bench_fail("the bare subscriber cannot connect");
    while (!atomic_load(&counts.is_subscribed))
        usleep(1000);
    const double rate = send_burst(load, &counts.received, load->messages);
    mosquitto_disconnect(client);
    mosquitto_loop_stop(client, false);
    mosquitto_destroy(client);
    return rate;
}

static void count_row(BRAID_UNUSED const braid_row *row, void *user)
{
    atomic_fetch_add_explicit(&((tally *)user)->received, 1, memory_order_relaxed);
}

static void count_unconnected(const braid_row *row, void *count)
{
    const braid_value state = braid_get_value(row, 1);
    *(size_t *)count += !braid_name_matches("connected", state.bytes, state.length);
}

static void await_connections(braid_engine *engine)
{
    for (size_t unconnected = 1, turns = 0; unconnected; turns++) {
        if (turns == PATIENCE_S * (size_t)100)
            bench_fail("Braid does not connect to the broker");
        usleep(10000);
        unconnected = 0;
        BENCH_CHECK(braid_exec_with(engine, "SHOW STREAMS; SHOW SINKS",
                                    &(braid_listener){sizeof(braid_listener), count_unconnected, .user = &unconnected},
                                    &error));
    }
}

static double rate_of_braid(const burst *load)
{
    tally counts = {0};
    braid_engine *engine;
    char sql[512];
    (void)snprintf(sql, sizeof sql, STREAM_SQL "CREATE QUERY high AS SELECT * FROM readings WHERE value > 90",
                   the_broker.port, load->qos);
    BENCH_CHECK(braid_open(NULL, &engine, &error));
    BENCH_CHECK(braid_exec(engine, sql, &error));
    BENCH_CHECK(braid_subscribe(engine, "high", count_row, &counts, NULL, &error));
    await_connections(engine);
    const double rate = send_burst(load, &counts.received, load->matches);
    braid_close(engine);
    return rate;
}

static void measure_rates(void)
{
    static bench_table table = {"MQTT JSON through a filter, in thousands of messages a second",
                                "",
                                {"libmosquitto", "Braid", "ratio"},
                                .count = 0};
    const size_t rounds = bench.quick ? 1 : MOST_ROUNDS;
    double least = INFINITY;
    if (!bench_table_begin(&table))
        return;
    for (int qos = 0; qos <= 1; qos++) {
        burst load = make_burst(qos, (qos ? 50000U : 200000U) / (bench.quick ? 10U : 1U));
        double bare[MOST_ROUNDS], ours[MOST_ROUNDS];
        for (size_t round = 0; round < rounds; round++) {
            bare[round] = rate_of_bare_subscriber(&load) / 1000;
            ours[round] = rate_of_braid(&load) / 1000;
        }
        double cells[] = {bench_quantile(bare, rounds, 0.5), bench_quantile(ours, rounds, 0.5), 0};
        cells[2] = cells[1] / cells[0];
        least = BRAID_MIN(least, cells[2]);
        bench_table_add(&table, cells, "QoS %d", qos);
        braid_buffer_fini(&load.packets);
    }
    bench_table_end(&table);
    bench_target("of a bare subscriber's rate", least, BENCH_AT_LEAST, 0.9);
}

// ---- Memory

static void add_rules(braid_buffer *sql, size_t count, bool have_sinks)
{
    for (size_t i = 0; i < count; i++) {
        braid_buffer_print(sql, "CREATE QUERY q%zu AS SELECT * FROM readings WHERE value > 90 + %zu / 100.0;", i, i);
        if (have_sinks || !i)
            braid_buffer_print(
                sql, "CREATE SINK k%zu FROM q%zu WITH (url = 'mqtt://127.0.0.1:%d', topic = 'alarms/%zu/{sensor}');", i,
                i, the_broker.port, i);
    }
}

// Messages come at a gateway's pace, a few at a time, and the server is measured once it is at rest again.
static void trickle(void)
{
    burst load = make_burst(1, bench.quick ? 200 : 2000);
    const int descriptor = broker_connect(&the_broker);
    for (size_t sent = 0; sent < load.packets.length; usleep(5000)) {
        const ssize_t count =
            send(descriptor, load.packets.bytes + sent, BRAID_MIN(load.packets.length - sent, 400), MSG_NOSIGNAL);
        if (count < 0)
            bench_fail("the broker has gone");
        sent += (size_t)count;
    }
    sleep(bench.quick ? 1 : 12);
    close(descriptor);
    braid_buffer_fini(&load.packets);
}

static double kibibytes_of_server(size_t rules, bool have_sinks)
{
    static unsigned servers;
    braid_buffer sql = {.memory = &bench_memory};
    char folder[128];
    pid_t processes[16];
    braid_engine *engine;
    (void)snprintf(folder, sizeof folder, "%s/gateway%u", ipc_folder, ++servers);
    const pid_t server = ipc_serve(folder, false, false, &engine);
    braid_buffer_print(&sql, STREAM_SQL, the_broker.port, 1);
    add_rules(&sql, rules, have_sinks);
    BENCH_CHECK(braid_exec(engine, braid_buffer_string(&sql), &error));
    await_connections(engine);
    trickle();
    const size_t count = ipc_find_processes(server, folder, processes, BRAID_COUNT(processes));
    double kibibytes = 0;
    for (size_t i = 0; i < count; i++)
        kibibytes += ipc_pss_kibibytes_of(processes[i]);
    braid_close(engine);
    ipc_stop(server, SIGTERM);
    braid_buffer_fini(&sql);
    return kibibytes;
}

static void measure_memory(void)
{
    static bench_table table = {"A server with MQTT rules on one stream", "", {"PSS MiB", "KiB a rule"}, .count = 0};
    if (!bench_table_begin(&table))
        return;
    const double one = kibibytes_of_server(1, true);
    const double queries = kibibytes_of_server(1 + MORE_RULES, false),
                 sinks = kibibytes_of_server(1 + MORE_RULES, true);
    bench_table_add(&table, (double[]){one / 1024, NAN}, "a filter and a sink");
    bench_table_add(&table, (double[]){queries / 1024, (queries - one) / MORE_RULES}, "%d more filters", MORE_RULES);
    bench_table_add(&table, (double[]){sinks / 1024, (sinks - one) / MORE_RULES}, "%d more, each with a sink",
                    MORE_RULES);
    bench_table_end(&table);
    bench_note("This program and the broker map some of the same libraries, and bear their share of those.");
    bench_target("MiB of PSS with one rule", one / 1024, BENCH_AT_MOST, 12);
    bench_target("KiB for each further filter", (queries - one) / MORE_RULES, BENCH_AT_MOST, 20);
    bench_target("KiB for each further filter with its own sink", (sinks - one) / MORE_RULES, BENCH_AT_MOST, 20);
}

void bench_gateway(void)
{
    ipc_make_folder();
    the_broker = (broker){.folder = ipc_folder};
    const char *failure = broker_start(&the_broker, "allow_anonymous true\nset_tcp_nodelay true");
    if (failure)
        bench_fail("%s", failure);
    mosquitto_lib_init();
    measure_rates();
    measure_memory();
    broker_stop(&the_broker);
}
