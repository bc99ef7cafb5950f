// Five nodes, skewed subscriptions and numbered readings, while boundaries move and a sixth node joins and leaves.
// BRAID_WHOLE_CROWD=1 asks for 10,000 subscriptions and a million readings.
#include "fleet.h"

#include <inttypes.h>
#include <stdlib.h>

enum { NODES = 5, VISITOR = NODES, MOST_SUBSCRIBERS = 10000 };

typedef struct {
    uint64_t rows, digest;
} tally;

typedef struct {
    int32_t low[ATTRIBUTES], high[ATTRIBUTES];
    uint64_t divisor; // Of `n`, which is no range.
    const char *condition;
    tally got, wanted;
    bool has_gap;
} subscriber;

static subscriber crowd[MOST_SUBSCRIBERS], latecomers[MOST_SUBSCRIBERS];

static void count(tally *into, uint64_t n)
{
    into->rows++;
    into->digest += braid_hash_word(0, n);
}

static void take_row(const braid_row *row, void *user)
{
    subscriber *self = user;
    count(&self->got, (uint64_t)braid_get_int(row, 0));
    self->has_gap |= braid_follows_gap(row);
}

// Most are narrow and crowd around one spot. A few are wide, leave an attribute open, or test more than ranges.
static const char *make_subscriber(subscriber *self, uint64_t *seed, size_t width)
{
    const size_t kind = random_below(seed, 200);
    for (size_t i = 0; i < ATTRIBUTES; i++) {
        const size_t middle =
            kind % 5 ? 3000 + random_below(seed, 1000) + random_below(seed, 1000) : random_below(seed, 10000);
        self->low[i] = (int32_t)middle;
        self->high[i] = self->low[i] + (int32_t)(kind ? 1 + random_below(seed, width) : 4000);
    }
    self->divisor = kind % 7 ? 1 : 3;
    self->high[2] = kind % 11 ? self->high[2] : INT32_MAX;
    return text_of("lon BETWEEN %d AND %d AND lat > %d AND lat < %d AND temp >= %d%s%s", self->low[0], self->high[0],
                   self->low[1] - 1, self->high[1] + 1, self->low[2],
                   kind % 11 ? text_of(" AND temp <= %d", self->high[2]) : "", kind % 7 ? "" : " AND n % 3 = 0");
}

typedef struct {
    size_t node, count;
    subscriber *first;
    braid_error failure;
    pthread_t thread;
} usher;

static void *subscribe_at_node(void *user)
{
    usher *self = user;
    for (size_t i = self->node; i < self->count && self->failure.status == BRAID_OK; i += NODES)
        (void)braid_subscribe_where(nodes[self->node]->engine, "readings", self->first[i].condition, take_row,
                                    &self->first[i], NULL, &self->failure);
    return NULL;
}

static void subscribe_at_all_nodes(subscriber *first, size_t count)
{
    usher ushers[NODES];
    for (size_t i = 0; i < NODES; i++) {
        ushers[i] = (usher){.node = i, .count = count, .first = first};
        assert_int_equal(pthread_create(&ushers[i].thread, NULL, subscribe_at_node, &ushers[i]), 0);
    }
    for (size_t i = 0; i < NODES; i++)
        pthread_join(ushers[i].thread, NULL);
    for (size_t i = 0; i < NODES; i++)
        assert_ok(ushers[i].failure.status, ushers[i].failure);
}

static inline bool holds(const subscriber *self, const int32_t *point)
{
    for (size_t i = 0; i < ATTRIBUTES; i++)
        if ((uint32_t)(point[i] - self->low[i]) > (uint32_t)(self->high[i] - self->low[i]))
            return false;
    return true;
}

static void match_by_brute_force(size_t subscribers, uint64_t readings)
{
    enum { AT_A_TIME = 4096 };
    static int32_t points[AT_A_TIME][ATTRIBUTES];
    for (uint64_t first = 0; first < readings; first += AT_A_TIME) {
        const size_t taken = (size_t)BRAID_MIN(readings - first, AT_A_TIME);
        for (size_t at = 0; at < taken; at++)
            locate_reading(first + at, points[at]);
        for (subscriber *who = crowd; who < crowd + subscribers; who++) {
            for (size_t at = 0; at < taken; at++)
                if (holds(who, points[at]) && (first + at) % who->divisor == 0)
                    count(&who->wanted, first + at);
        }
    }
}

static double lap(void)
{
    static int64_t last_ns;
    const int64_t before_ns = last_ns;
    last_ns = braid_steady_clock_ns();
    return (double)(last_ns - before_ns) / 1e9;
}

// A crowd elsewhere draws the boundaries to it. With the same members, only that starts an epoch.
static void move_boundaries(size_t newcomers, uint64_t *seed)
{
    const int64_t epoch = node_figure(0, "epoch");
    for (size_t i = 0; i < newcomers; i++) {
        const size_t lon = 7000 + random_below(seed, 1000), lat = 7000 + random_below(seed, 1000);
        latecomers[i].condition =
            text_of("lon BETWEEN %zu AND %zu AND lat BETWEEN %zu AND %zu", lon, lon + 20, lat, lat + 20);
    }
    subscribe_at_all_nodes(latecomers, newcomers);
    await_true(node_figure(0, "epoch") > epoch);
}

static void stir(size_t subscribers, uint64_t readings, publisher *source, uint64_t *seed)
{
    source->rush_to = readings / 4;
    move_boundaries(subscribers / 3, seed);
    source->rush_to = source->pushed + readings / 4;
    node_start(VISITOR, LONG_LEASE);
    await_true(node_figure(0, "nodes") == NODES + 1 && has_text(server_status(nodes[0]), "\"node\":\"f\""));
    const uint64_t joined_at = source->pushed;
    source->rush_to = joined_at + readings / 2;
    await_true(source->pushed > joined_at + readings / 8);
    assert_contains(server_end(nodes[VISITOR], SIGTERM)->err.text, "has left");
    await_true(node_figure(0, "nodes") == NODES);
    source->rush_to = readings;
    for (uint64_t seen = 0; seen < readings; seen = source->pushed)
        await_true(source->pushed > seen);
}

static void test_every_subscriber_gets_exactly_what_matches(BRAID_UNUSED void **state)
{
    const bool is_whole = getenv("BRAID_WHOLE_CROWD");
    const size_t subscribers = is_whole ? MOST_SUBSCRIBERS : 300;
    uint64_t seed = 10, rows = 0;
    fleet_start(NODES, LONG_LEASE);
    sql(nodes[0], READINGS_STREAM);
    (void)lap();
    for (size_t i = 0; i < subscribers; i++)
        crowd[i].condition = make_subscriber(&crowd[i], &seed, is_whole ? 500 : 2500);
    subscribe_at_all_nodes(crowd, subscribers);
    print_message("%zu subscriptions took %.1f s\n", subscribers, lap());
    publisher *source = publisher_start(NODES);
    stir(subscribers, is_whole ? 1000000 : 20000, source, &seed);
    publisher_stop();
    for (size_t i = 0; i < (size_t)2 * NODES; i++) // To the subscribers' nodes, and from there to them.
        flush(nodes[i % NODES]);
    print_message("%" PRIu64 " readings took %.1f s, to epoch %" PRId64 "\n", source->pushed, lap(),
                  node_figure(0, "epoch"));
    if (is_whole)
        print_message("%s", strstr(node_await_status(0, "Regions"), "Regions"));
    match_by_brute_force(subscribers, source->pushed);
    for (const subscriber *who = crowd; who < crowd + subscribers; rows += who++->got.rows) {
        assert_false(who->has_gap);
        assert_int_equal(who->got.rows, who->wanted.rows);
        assert_int_equal(who->got.digest, who->wanted.digest);
    }
    print_message("%" PRIu64 " rows were delivered\n", rows);
    assert_true(rows > source->pushed / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {fleet_test(test_every_subscriber_gets_exactly_what_matches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
