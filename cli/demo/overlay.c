// A tour of a cluster: a crowd of subscriptions moves across a town, and three nodes share them out.
#include "cluster.h"

#include "wire/wire.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ATTRIBUTES = 3,
    SUBSCRIBERS = 300,
    ARRIVING_TOGETHER = 15,
    READINGS = 10000,
    LOOK_MS = 100,
    MOST_LOOKS = 600,
    BAR_WIDTH = 18
};

#define EVEN_ENOUGH 1.25

static const char declaration[] = "CREATE STREAM readings (lon DOUBLE, lat DOUBLE, temp DOUBLE)\n"
                                  "  WITH (overlay = 'lon, lat, temp');";

// Values are in thousandths, so that a condition's text holds them exactly.
static const struct {
    const char *name;
    int64_t middle, spread, half_width;
} attributes[ATTRIBUTES] = {{"lon", 7420, 400, 25}, {"lat", 43730, 300, 25}, {"temp", 24000, 12000, 3000}};

typedef struct {
    int64_t middle[ATTRIBUTES];
    _Atomic uint64_t received;
    uint64_t expected;
} subscriber;

typedef struct {
    braid_memory *memory;
    braid_demo_cluster cluster;
    uint64_t draws;
    subscriber subscribers[SUBSCRIBERS];
} tour;

// The sum of two draws crowds around the middle.
static void draw_point(tour *self, int64_t *point)
{
    for (size_t i = 0; i < ATTRIBUTES; i++) {
        const uint64_t bits = braid_hash_word(1, ++self->draws), spread = (uint64_t)attributes[i].spread;
        point[i] = attributes[i].middle + (int64_t)((uint32_t)bits % spread) - (int64_t)((bits >> 32) % spread);
    }
}

// ---- Subscribing

static void count_row(BRAID_UNUSED const braid_row *row, void *user)
{
    ((subscriber *)user)->received++;
}

static void add_thousandths(braid_buffer *out, const char *before, int64_t value)
{
    braid_buffer_print(out, "%s%" PRId64 ".%03" PRId64, before, value / 1000, value % 1000);
}

static braid_status subscribe(tour *self, size_t index, braid_error *error)
{
    subscriber *who = &self->subscribers[index];
    braid_buffer condition = {.memory = self->memory};
    draw_point(self, who->middle);
    who->middle[0] += attributes[0].spread * (4 * (int64_t)index - 2 * (int64_t)SUBSCRIBERS) / SUBSCRIBERS;
    for (size_t i = 0; i < ATTRIBUTES; i++) {
        braid_buffer_print(&condition, "%s%s", i ? " AND " : "", attributes[i].name);
        add_thousandths(&condition, " BETWEEN ", who->middle[i] - attributes[i].half_width);
        add_thousandths(&condition, " AND ", who->middle[i] + attributes[i].half_width);
    }
    if (!index)
        printf("  %s\n", braid_buffer_string(&condition));
    const braid_status status =
        condition.failed ? braid_fail_memory(error)
                         : braid_subscribe_where(self->cluster.nodes[index % BRAID_DEMO_NODES].engine, "readings",
                                                 braid_buffer_string(&condition), count_row, who, NULL, error);
    braid_buffer_fini(&condition);
    return status;
}

// ---- The load, as `braid status` has it

typedef struct {
    int64_t counts[BRAID_DEMO_NODES], total, most;
    char bounds[BRAID_DEMO_NODES][160];
} loads;

static braid_status add_text(void *buffer, braid_span text, BRAID_UNUSED braid_error *error)
{
    braid_buffer_add(buffer, text.bytes, text.length);
    return BRAID_OK;
}

static braid_json member_of(braid_json object, const char *key)
{
    braid_json value;
    return braid_json_member(object, key, strlen(key), &value) && value.length ? value : (braid_json){"[]", 2};
}

static void read_region(const tour *self, braid_json region, loads *out)
{
    const braid_json node = member_of(region, "node"), count = member_of(region, "subscriptions"),
                     bounds = member_of(region, "bounds");
    for (size_t i = 0; i < BRAID_DEMO_NODES; i++) {
        if (!braid_name_matches(self->cluster.nodes[i].name, node.bytes + 1, node.length - 2) ||
            !braid_integer_parse(count.bytes, count.length, &out->counts[i]))
            continue;
        (void)snprintf(out->bounds[i], sizeof out->bounds[i], "%.*s", (int)bounds.length - 2, bounds.bytes + 1);
        out->total += out->counts[i];
        out->most = BRAID_MAX(out->most, out->counts[i]);
    }
}

static braid_status read_loads(const tour *self, loads *out, braid_error *error)
{
    braid_buffer text = {.memory = self->memory};
    braid_client *client;
    *out = (loads){0};
    BRAID_TRY(braid_client_connect(self->memory, self->cluster.nodes[0].folder, &client, error));
    const braid_status status = braid_client_ask(client, (braid_message){.kind = BRAID_ASK_STATUS},
                                                 &(braid_answer){.on_text = add_text, .user = &text}, error);
    if (status == BRAID_OK && !text.failed) {
        braid_json_walk walk = braid_json_enter(member_of((braid_json){text.bytes, text.length}, "regions"));
        for (braid_json region; braid_json_next(&walk, NULL, &region);)
            read_region(self, region, out);
    }
    braid_client_free(client);
    braid_buffer_fini(&text);
    return status;
}

static double imbalance(const loads *now)
{
    return (double)now->most * BRAID_DEMO_NODES / (double)now->total;
}

static void print_loads(const loads *now, int64_t began_ns)
{
    printf("  %4.1f s", (double)(braid_steady_clock_ns() - began_ns) / 1e9);
    for (size_t i = 0; i < BRAID_DEMO_NODES; i++) {
        printf("  %3" PRId64 " ", now->counts[i]);
        for (int64_t cell = 0; cell < BAR_WIDTH; cell++)
            (void)fputs(cell * SUBSCRIBERS < now->counts[i] * BAR_WIDTH ? "█" : "·", stdout);
    }
    printf("  %.2f\n", imbalance(now));
}

// A box that lies across a boundary is kept on both sides, so the counts add up to at least the subscriptions.
static braid_status watch_loads(tour *self, braid_error *error)
{
    const int64_t began_ns = braid_steady_clock_ns();
    loads now = {0}, shown = {0};
    size_t arrived = 1;
    BRAID_TRY(subscribe(self, 0, error));
    printf("\n-- The subscriptions that each node keeps, and the heaviest over the mean\n\n        ");
    for (size_t i = 0; i < BRAID_DEMO_NODES; i++)
        printf("      %-*s", i + 1 < BRAID_DEMO_NODES ? BAR_WIDTH : 0, self->cluster.nodes[i].name);
    printf("\n");
    for (int looks = 0; arrived < SUBSCRIBERS || shown.total < SUBSCRIBERS || imbalance(&shown) > EVEN_ENOUGH;
         looks++) {
        if (looks == MOST_LOOKS)
            return braid_fail(error, BRAID_ERR_STATE, "the load has not evened out");
        for (size_t i = 0; i < ARRIVING_TOGETHER && arrived < SUBSCRIBERS; i++)
            BRAID_TRY(subscribe(self, arrived++, error));
        BRAID_TRY(braid_demo_pause(LOOK_MS, error));
        BRAID_TRY(read_loads(self, &now, error));
        if (!now.total || memcmp(now.counts, shown.counts, sizeof now.counts) == 0)
            continue;
        print_loads(&now, began_ns);
        shown = now;
    }
    printf("\n-- Their regions\n\n");
    for (size_t i = 0; i < BRAID_DEMO_NODES; i++)
        printf("  %-6s %s\n", self->cluster.nodes[i].name, now.bounds[i]);
    return BRAID_OK;
}

// ---- Publishing

static braid_status push_reading(tour *self, braid_writer *writer, braid_error *error)
{
    int64_t point[ATTRIBUTES];
    draw_point(self, point);
    for (subscriber *who = self->subscribers; who < self->subscribers + SUBSCRIBERS; who++) {
        bool is_inside = true;
        for (size_t i = 0; is_inside && i < ATTRIBUTES; i++)
            is_inside = imaxabs(point[i] - who->middle[i]) <= attributes[i].half_width;
        who->expected += is_inside;
    }
    for (size_t i = 0; i < ATTRIBUTES; i++)
        braid_set_double(writer, i, (double)point[i] / 1000);
    return braid_push(writer, error);
}

// The first round of flushes brings the rows to their nodes, and the second to their subscribers.
static braid_status publish(tour *self, braid_error *error)
{
    braid_writer *writers[BRAID_DEMO_NODES];
    uint64_t received = 0, wrong = 0;
    for (size_t i = 0; i < BRAID_DEMO_NODES; i++)
        BRAID_TRY(braid_writer_open(self->cluster.nodes[i].engine, "readings", &writers[i], error));
    for (size_t i = 0; i < READINGS; i++)
        BRAID_TRY(push_reading(self, writers[i % BRAID_DEMO_NODES], error));
    for (size_t i = 0; i < (size_t)2 * BRAID_DEMO_NODES; i++)
        BRAID_TRY(braid_flush(self->cluster.nodes[i % BRAID_DEMO_NODES].engine, error));
    for (const subscriber *who = self->subscribers; who < self->subscribers + SUBSCRIBERS; who++) {
        received += who->received;
        wrong += who->received != who->expected;
    }
    if (wrong)
        return braid_fail(error, BRAID_ERR_DATA, "%" PRIu64 " subscribers did not get the readings that match", wrong);
    printf("\n%d readings were published, at all three nodes. The subscribers got %" PRIu64 " rows:\n"
           "each exactly as many as testing every reading against its condition gives.\n"
           "Next: braid serve --cluster nats://HOST, as docs/cluster.md describes\n",
           READINGS, received);
    return BRAID_OK;
}

static braid_status take_tour(tour *self, braid_error *error)
{
    braid_demo_cluster *cluster = &self->cluster;
    BRAID_TRY(braid_demo_cluster_start(cluster, error));
    printf("-- Three servers have joined a nats-server on loopback. One of them is told:\n\n%s\n", declaration);
    BRAID_TRY(braid_exec(cluster->nodes[0].engine, declaration, error));
    printf(
        "\n-- %d subscribers, at all three, crowd in from the west of a town to its east, with conditions such as\n\n",
        SUBSCRIBERS);
    BRAID_TRY(watch_loads(self, error));
    return publish(self, error);
}

int braid_demo_overlay(const braid_arguments *arguments)
{
    static tour self;
    braid_error error;
    self.memory = arguments->arena.memory;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    const braid_status status = take_tour(&self, &error);
    braid_demo_cluster_stop(&self.cluster);
    return status == BRAID_OK ? EXIT_DONE : braid_say_failure(&error);
}
