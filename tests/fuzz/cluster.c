// Three nodes on a bus in memory join, subscribe, publish and leave. The input is a list of how many events to let
// pass and a patch for the next, which gets a right checksum again.
#include "cluster/codec.h"
#include "fuzz.h"
#include "tests/cluster/network.h"

#include <stdlib.h>

enum { NODES = 3, ROUNDS = 60, ROUND_US = 100 * MS, STEPS_IN_ROUND = 3 };

typedef struct {
    braid_memory memory;
    network network;
    braid_cluster *nodes[NODES];
    bool (*next_sound)(void *port, braid_bus_event *event);
    braid_scan patches;
    size_t events_to_pass, delivered;
    braid_buffer copy;
} trial;

static bool next_patched(void *at, braid_bus_event *event)
{
    trial *t = BRAID_OWNER(((port *)at)->network, trial, network);
    if (!t->next_sound(at, event))
        return false;
    if (!event->length || !size_of(t->patches) || t->events_to_pass--)
        return true;
    t->copy.length = 0;
    braid_buffer_add(&t->copy, event->bytes, event->length);
    take_patch(&t->patches, t->copy.bytes, t->copy.length);
    assert_true(braid_seal_end(&t->copy));
    memcpy((char *)event->bytes, t->copy.bytes, event->length);
    t->events_to_pass = take_choice(&t->patches, 256);
    return true;
}

static void *on_declared(BRAID_UNUSED void *user, braid_cluster_stream *stream,
                         BRAID_UNUSED const braid_cluster_declaration *declaration)
{
    return stream;
}

static void on_dropped(BRAID_UNUSED void *user, BRAID_UNUSED void *context)
{
}

static void on_row(void *user, BRAID_UNUSED void *context, const char *bytes, size_t length)
{
    trial *t = user;
    t->copy.length = 0;
    braid_buffer_add(&t->copy, bytes, length);
    t->delivered++;
}

static void on_gap(BRAID_UNUSED void *user, BRAID_UNUSED void *context, BRAID_UNUSED uint64_t count)
{
}

static void on_answer(BRAID_UNUSED void *user, BRAID_UNUSED void *request, BRAID_UNUSED const braid_error *refusal)
{
}

static void start(trial *t, size_t index)
{
    port *at;
    braid_error error;
    braid_cluster_options options = {.name = (char[]){(char)('a' + index), '\0'},
                                     .seed = index + 1,
                                     .bus = network_open(&t->network, &at),
                                     .host = {t, on_declared, on_dropped, on_row, on_gap, on_answer}};
    t->next_sound = options.bus.next;
    options.bus.next = next_patched;
    assert_ok(braid_cluster_new(&t->memory, &options, &t->nodes[index], &error), error);
}

static void use_stream(braid_cluster *node, int round)
{
    const braid_extent box[BRAID_REGIONS_MAX_ATTRIBUTES] = {{round % 7, round % 7 + 2}, {-INFINITY, INFINITY}};
    const double point[BRAID_REGIONS_MAX_ATTRIBUTES] = {round % 9, round};
    braid_cluster_stream *stream = braid_cluster_find(node, "s");
    braid_cluster_subscription *subscription;
    if (!stream)
        return;
    if (round % 4 == 0 && braid_cluster_subscribe(node, stream, box, &subscription, NULL) == BRAID_OK && round % 8)
        braid_cluster_unsubscribe(node, subscription);
    if (round % 3 == 0)
        (void)braid_cluster_publish(node, stream, point, "row", 3, NULL);
}

static void play(trial *t, int round)
{
    static const braid_cluster_declaration stream = {"s", "columns", 2, BRAID_BALANCE_QUANTILES};
    if (round == 0) {
        start(t, 0);
        start(t, 1);
        (void)braid_cluster_declare(t->nodes[1], &stream, NULL, NULL);
    }
    if (round == ROUNDS / 3)
        start(t, 2);
    if (round == 2 * ROUNDS / 3)
        braid_cluster_leave(t->nodes[0]);
    if (round == ROUNDS - 5)
        (void)braid_cluster_drop(t->nodes[2], "s", NULL, NULL);
    for (size_t i = 0; i < NODES && t->nodes[i]; i++)
        use_stream(t->nodes[i], round);
}

static void step(trial *t)
{
    t->network.now_us += ROUND_US / STEPS_IN_ROUND;
    for (size_t i = 0; i < NODES && t->nodes[i]; i++)
        (void)braid_cluster_step(t->nodes[i], t->network.now_us);
    (void)network_run_store(&t->network);
}

void fuzz_cluster(braid_scan input)
{
    trial *t = calloc(1, sizeof *t);
    assert_non_null(t);
    t->memory.limit_bytes = FUZZ_MEMORY_BYTES;
    t->copy.memory = &t->memory;
    t->network.most_delay_us = MS;
    t->events_to_pass = take_choice(&input, 256);
    t->patches = input;
    for (int round = 0; round < ROUNDS; round++) {
        play(t, round);
        for (int i = 0; i < STEPS_IN_ROUND; i++)
            step(t);
    }
    assert_true(t->delivered || size_of(input));
    for (size_t i = 0; i < NODES; i++)
        braid_cluster_free(t->nodes[i]);
    network_fini(&t->network);
    braid_buffer_fini(&t->copy);
    assert_int_equal(t->memory.used_bytes, 0);
    free(t);
}
