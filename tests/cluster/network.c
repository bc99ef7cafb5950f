#include "network.h"

#include <stdio.h>
#include <stdlib.h>

struct packet {
    packet *next;
    int64_t due_us;
    braid_bus_event event;
    char key[48];
    char bytes[];
};

void *block_of(size_t size)
{
    void *block = calloc(1, size + 1);
    if (!block)
        stop_test("no memory for %zu bytes", size);
    return block;
}

static void enqueue(network *net, lane *queue, braid_bus_event event)
{
    packet *item = block_of(sizeof *item + event.length);
    item->due_us = net->now_us + 1 + (int64_t)random_below(&net->seed, (size_t)net->most_delay_us);
    item->due_us += net->stall_us && random_below(&net->seed, 20) == 0 ? net->stall_us : 0;
    item->event = event;
    item->event.bytes = item->bytes;
    item->event.key = item->key;
    if (event.length)
        memcpy(item->bytes, event.bytes, event.length);
    (void)snprintf(item->key, sizeof item->key, "%s", event.key ? event.key : "");
    *(queue->first ? &queue->last->next : &queue->first) = item;
    queue->last = item;
}

static packet *dequeue(lane *queue)
{
    packet *item = queue->first;
    queue->first = item->next;
    return item;
}

static int64_t due_of(const lane *queue)
{
    return queue->first ? queue->first->due_us : INT64_MAX;
}

static void empty(lane *queue)
{
    while (queue->first)
        free(dequeue(queue));
}

static bool is_reachable(const port *at)
{
    return !at->is_closed && !at->is_cut_off;
}

static bool is_dropped(network *net)
{
    return random_below(&net->seed, 1000) < net->drops_in_1000;
}

// ---- The store

static stored_value *find_value(network *net, const char *key)
{
    for (size_t i = 0; i < net->value_count; i++)
        if (strcmp(net->values[i].key, key) == 0)
            return &net->values[i];
    return NULL;
}

const stored_value *network_get(network *net, const char *key)
{
    return find_value(net, key);
}

static void report(port *at, const stored_value *value)
{
    enqueue(at->network, &at->entries,
            (braid_bus_event){BRAID_BUS_ENTRY, value->key, value->revision, value->bytes, value->length});
    at->entries.last->due_us += at->watch_lag_us;
}

void network_put(network *net, const char *key, const void *bytes, size_t length)
{
    stored_value *value = find_value(net, key);
    if (!value) {
        assert_true(net->value_count < BRAID_COUNT(net->values));
        value = &net->values[net->value_count++];
        *value = (stored_value){0};
        (void)snprintf(value->key, sizeof value->key, "%s", key);
    }
    free(value->bytes);
    value->bytes = memcpy(block_of(length), bytes, length);
    value->length = length;
    value->revision = ++net->revision;
    for (size_t i = 0; i < net->port_count; i++)
        if (is_reachable(&net->ports[i]))
            report(&net->ports[i], value);
}

static void carry_out(network *net, const braid_bus_event *write)
{
    const stored_value *value = find_value(net, write->key);
    if (write->revision == BRAID_BUS_ANY_REVISION || write->revision == (value ? value->revision : 0))
        network_put(net, write->key, write->bytes, write->length);
}

int64_t network_run_store(network *net)
{
    int64_t due_us = INT64_MAX;
    for (port *at = net->ports; at < net->ports + net->port_count; at++) {
        while (due_of(&at->writes) <= net->now_us) {
            packet *write = dequeue(&at->writes);
            carry_out(net, &write->event);
            free(write);
        }
        due_us = BRAID_MIN(due_us, due_of(&at->writes));
    }
    return due_us;
}

void network_wipe_store(network *net)
{
    while (net->value_count)
        free(net->values[--net->value_count].bytes);
    net->revision = 0;
}

// ---- The bus

static void watch(void *self)
{
    port *at = self;
    network *net = at->network;
    if (!is_reachable(at))
        return;
    enqueue(net, &at->entries, (braid_bus_event){.kind = BRAID_BUS_INTERRUPTED});
    for (size_t i = 0; i < net->value_count; i++)
        report(at, &net->values[i]);
    enqueue(net, &at->entries, (braid_bus_event){.kind = BRAID_BUS_CURRENT});
}

static void listen_at(void *self, const char *address)
{
    port *at = self;
    (void)snprintf(at->address, sizeof at->address, "%s", address);
    watch(at);
}

static void send_to(void *self, const char *address, const void *bytes, size_t length)
{
    const port *from = self;
    network *net = from->network;
    assert_true(length <= BRAID_BUS_MAX_BYTES);
    net->message_count++;
    net->message_bytes += length;
    for (port *to = net->ports; to < net->ports + net->port_count; to++)
        if (strcmp(to->address, address) == 0 && is_reachable(from) && is_reachable(to) && to->deaf_to != from &&
            !is_dropped(net))
            enqueue(net, &to->messages[from - net->ports], (braid_bus_event){.bytes = bytes, .length = length});
}

static void write_key(void *self, const char *key, const void *bytes, size_t length, uint64_t expected)
{
    port *from = self;
    assert_true(length <= BRAID_BUS_MAX_BYTES);
    from->network->write_count++;
    if (is_reachable(from))
        enqueue(from->network, &from->writes, (braid_bus_event){BRAID_BUS_ENTRY, key, expected, bytes, length});
}

static lane *earliest(port *at)
{
    lane *best = &at->entries;
    for (size_t i = 0; i < at->network->port_count; i++)
        best = due_of(&at->messages[i]) < due_of(best) ? &at->messages[i] : best;
    return best;
}

int64_t network_due(port *at)
{
    return due_of(earliest(at));
}

static bool next_event(void *self, braid_bus_event *event)
{
    port *at = self;
    free(at->taken);
    at->taken = network_due(at) <= at->network->now_us ? dequeue(earliest(at)) : NULL;
    if (at->taken)
        *event = at->taken->event;
    return at->taken != NULL;
}

braid_bus network_open(network *net, port **out)
{
    assert_true(net->port_count < MOST_PORTS);
    *out = &net->ports[net->port_count++];
    (*out)->network = net;
    return (braid_bus){*out, listen_at, send_to, write_key, watch, next_event};
}

// ---- Faults

static void lose_all(port *at)
{
    for (size_t i = 0; i < MOST_PORTS; i++)
        empty(&at->messages[i]);
    empty(&at->entries);
    empty(&at->writes);
}

void network_cut_off(port *at)
{
    lose_all(at);
    at->is_cut_off = true;
    if (!at->is_closed)
        enqueue(at->network, &at->entries, (braid_bus_event){.kind = BRAID_BUS_INTERRUPTED});
}

void network_reconnect(port *at)
{
    at->is_cut_off = false;
    watch(at);
}

void network_close(port *at)
{
    lose_all(at);
    at->is_closed = true;
    free(at->taken);
    at->taken = NULL;
}

void network_inject(port *at, const void *bytes, size_t length)
{
    enqueue(at->network, &at->messages[at - at->network->ports], (braid_bus_event){.bytes = bytes, .length = length});
}

void network_fini(network *net)
{
    for (size_t i = 0; i < net->port_count; i++)
        network_close(&net->ports[i]);
    network_wipe_store(net);
}
