#include "world.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define stop_world(w, format, ...) stop_test("seed %" PRIu64 ": " format, (w)->first_seed, __VA_ARGS__)

const braid_cluster_declaration readings = {.name = "readings", .text = "(x, y)", .attribute_count = AXES};

static size_t number_of(const site *at)
{
    return (size_t)(at - at->world->sites);
}

static char filler(size_t row, size_t at)
{
    return (char)((row + at) % 251);
}

// ---- The host

static void *on_declared(void *user, braid_cluster_stream *stream, const braid_cluster_declaration *declaration)
{
    site *at = user;
    at->streams++;
    if (strcmp(declaration->name, readings.name) != 0)
        return NULL;
    at->stream = stream;
    return at;
}

static void on_dropped(void *user, void *context)
{
    site *at = user;
    at->streams--;
    if (!context)
        return;
    at->stream = NULL;
    for (size_t i = 0; i < at->interests.count; i++)
        at->interests.items[i].handle = NULL;
}

static void on_row(void *user, void *context, const char *bytes, size_t length)
{
    site *at = user;
    size_t number;
    assert_ptr_equal(context, at);
    memcpy(&number, bytes, sizeof number);
    assert_true(number < at->world->rows.count);
    reading *row = &at->world->rows.items[number];
    if (number < at->next_from[row->publisher])
        stop_world(at->world, "%s got row %zu twice or out of order", at->name, number);
    assert_int_equal(length, row->length);
    for (size_t i = sizeof number; i < length; i++)
        if (bytes[i] != filler(number, i))
            stop_world(at->world, "row %zu came damaged", number);
    at->next_from[row->publisher] = number + 1;
    row->reached |= UINT32_C(1) << number_of(at);
    at->delivered++;
}

static void on_gap(void *user, BRAID_UNUSED void *context, uint64_t count)
{
    site *at = user;
    at->gaps++;
    at->counted_lost += count;
    at->excused = at->world->rows.count;
}

static void on_answer(void *user, void *request, const braid_error *refusal)
{
    site *at = user;
    assert_ptr_equal(request, at);
    at->accepted += !refusal;
    at->refused += refusal != NULL;
    if (refusal)
        at->refusal = *refusal;
}

// ---- Sites

site *world_start(world *w, const char *name, uint64_t identity)
{
    site *at = &w->sites[w->site_count];
    const braid_bus bus = network_open(&w->network, &at->port);
    const braid_cluster_options options = {.name = name,
                                           .seed = random_next(&w->seed),
                                           .identity = identity,
                                           .bus = bus,
                                           .host = {at, on_declared, on_dropped, on_row, on_gap, on_answer}};
    w->site_count++;
    at->world = w;
    at->name = name;
    return braid_cluster_new(w->node_memory, &options, &at->node, NULL) == BRAID_OK ? at : NULL;
}

braid_cluster_figures site_figures(const site *at)
{
    braid_cluster_figures figures;
    braid_cluster_measure(at->node, &figures);
    return figures;
}

static bool is_running(const site *at)
{
    return at->node && at->paused_until_us <= at->world->network.now_us;
}

bool site_is_open(const site *at)
{
    return is_running(at) && at->stream && site_figures(at).state <= BRAID_CLUSTER_MEMBER;
}

void site_kill(site *at)
{
    braid_cluster_free(at->node);
    at->node = NULL;
    network_close(at->port);
}

static double uniform(world *w)
{
    return (double)(random_next(&w->seed) >> 11) / (double)(UINT64_C(1) << 53);
}

/// Multiples of 1/4, so that points often lie on the edge of a box.
static double popular(world *w)
{
    const double even = uniform(w);
    return floor(4000 * even * even) / 4;
}

braid_status site_subscribe_to(site *at, const braid_extent *box)
{
    interest wish = {.first_row = SIZE_MAX};
    memcpy(wish.box, box, sizeof wish.box);
    BRAID_TRY(braid_cluster_subscribe(at->node, at->stream, box, &wish.handle, NULL));
    wish.mark = braid_cluster_mark(at->node);
    assert_true(braid_array_push(&at->world->memory, &at->interests, wish));
    at->wake_us = 0;
    return BRAID_OK;
}

braid_status site_subscribe(site *at)
{
    world *w = at->world;
    const double scale = 400 / sqrt((double)at->interests.count + 4);
    braid_extent box[AXES];
    for (size_t i = 0; i < AXES; i++) {
        box[i].low = popular(w);
        box[i].high = box[i].low + floor(scale * uniform(w));
    }
    if (random_below(&w->seed, 20 + at->interests.count) == 0)
        box[random_below(&w->seed, AXES)] = (braid_extent){-INFINITY, INFINITY};
    return site_subscribe_to(at, box);
}

void site_unsubscribe(site *at, size_t index)
{
    interest *wish = &at->interests.items[index];
    if (wish->handle)
        braid_cluster_unsubscribe(at->node, wish->handle);
    wish->handle = NULL;
    at->wake_us = 0;
}

braid_status site_publish(site *at, size_t length)
{
    world *w = at->world;
    const size_t number = w->rows.count;
    reading row = {.publisher = (uint32_t)number_of(at), .length = (uint32_t)length};
    for (size_t i = 0; i < AXES; i++)
        row.point[i] = random_below(&w->seed, 50) ? popular(w) : NAN;
    char *bytes = block_of(length);
    memcpy(bytes, &number, sizeof number);
    for (size_t i = sizeof number; i < length; i++)
        bytes[i] = filler(number, i);
    const braid_status status = braid_cluster_publish(at->node, at->stream, row.point, bytes, length, NULL);
    free(bytes);
    if (status == BRAID_OK)
        assert_true(braid_array_push(&w->memory, &w->rows, row));
    at->wake_us = 0;
    return status;
}

// ---- Running

static void step(site *at)
{
    // Each node's clock has a start of its own.
    const int64_t offset_us = ((int64_t)number_of(at) - 2) * 3600 * SECOND;
    const int64_t wake_us = braid_cluster_step(at->node, at->world->network.now_us + offset_us);
    at->wake_us = braid_add_clamped(wake_us, -offset_us);
    while (at->effective < at->interests.count &&
           braid_cluster_has_passed(at->node, at->interests.items[at->effective].mark))
        at->interests.items[at->effective++].first_row = at->world->rows.count;
}

static int64_t due_of(const site *at)
{
    const int64_t event_us = at->node ? network_due(at->port) : INT64_MAX;
    return at->node ? BRAID_MAX(BRAID_MIN(at->wake_us, event_us), at->paused_until_us) : INT64_MAX;
}

void world_run(world *w, int64_t duration_us)
{
    network *net = &w->network;
    for (const int64_t end_us = net->now_us + duration_us; net->now_us < end_us;) {
        for (site *at = w->sites; at < w->sites + w->site_count; at++)
            if (due_of(at) <= net->now_us)
                step(at);
        int64_t next_us = network_run_store(net);
        for (const site *at = w->sites; at < w->sites + w->site_count; at++) {
            const int64_t due_us = due_of(at);
            next_us = BRAID_MIN(next_us, due_us);
        }
        net->now_us = BRAID_MIN(BRAID_MAX(next_us, net->now_us + 1), end_us);
    }
}

static bool is_at_rest(const world *w)
{
    size_t members = 0, believed = 0;
    uint64_t epoch = 0;
    for (const site *at = w->sites; at < w->sites + w->site_count; at++) {
        if (!at->node)
            continue;
        const braid_cluster_figures figures = site_figures(at);
        if (figures.state >= BRAID_CLUSTER_LEFT)
            continue;
        if (!is_running(at) || figures.state != BRAID_CLUSTER_MEMBER || !figures.is_settled || !figures.is_connected ||
            (members++ && figures.epoch != epoch) || !braid_cluster_has_passed(at->node, braid_cluster_mark(at->node)))
            return false;
        epoch = figures.epoch;
        believed = figures.member_count;
    }
    return members == believed;
}

bool world_rests_within(world *w, int64_t limit_us)
{
    for (site *at = w->sites; at < w->sites + w->site_count; at++)
        at->wake_us = 0;
    // A proposal takes a while to show.
    const int64_t pace_us = 10 * MS + 4 * w->network.most_delay_us;
    for (int64_t waited_us = 0; waited_us < limit_us; waited_us += pace_us) {
        world_run(w, pace_us);
        if (is_at_rest(w))
            return true;
    }
    return false;
}

void world_rest(world *w)
{
    if (!world_rests_within(w, 10 * SECOND))
        stop_world(w, "%s", "the cluster has not come to rest in 10 s");
}

void world_traffic(world *w, size_t count)
{
    for (size_t left = count, burst; left; left -= burst) {
        site *at = &w->sites[random_below(&w->seed, w->site_count)];
        burst = 1 + random_below(&w->seed, left);
        for (size_t i = 0, open = site_is_open(at); open && i < burst && braid_cluster_has_room(at->node); i++)
            (void)site_publish(at, sizeof(size_t) + random_below(&w->seed, 24));
    }
    world_run(w, MS);
}

world *world_new(uint64_t seed)
{
    world *w = block_of(sizeof *w);
    w->first_seed = w->seed = seed;
    w->node_memory = &w->memory;
    w->network.seed = random_next(&w->seed);
    w->network.most_delay_us = MS;
    return w;
}

world *world_of(uint64_t seed, size_t node_count, size_t interests)
{
    world *w = world_new(seed);
    for (size_t i = 0; i < node_count; i++)
        must(world_start(w, text_of("n%zu", i), 0));
    assert_int_equal(braid_cluster_declare(w->sites[0].node, &readings, &w->sites[0], NULL), BRAID_OK);
    world_rest(w);
    assert_int_equal(w->sites[0].accepted, 1);
    for (size_t i = 0; i < node_count * interests; i++)
        assert_int_equal(site_subscribe(&w->sites[i % node_count]), BRAID_OK);
    world_rest(w);
    return w;
}

void world_free(world *w)
{
    for (site *at = w->sites; at < w->sites + w->site_count; at++) {
        braid_cluster_free(at->node);
        braid_free(at->interests.items);
    }
    network_fini(&w->network);
    braid_free(w->rows.items);
    assert_int_equal(w->memory.used_bytes, 0);
    free(w);
}

// ---- Checking

static bool holds(const braid_extent *box, const double *point)
{
    for (size_t i = 0; i < AXES; i++)
        if (isnan(point[i]) ? box[i].high != INFINITY : point[i] < box[i].low || point[i] > box[i].high)
            return false;
    return true;
}

/// For a row that has come, whether any box ever held it; for another, whether a box in force does.
static bool is_wanted(const site *at, size_t number, bool has_come)
{
    const double *point = at->world->rows.items[number].point;
    for (size_t i = 0; i < at->interests.count; i++) {
        const interest *wish = &at->interests.items[i];
        if (holds(wish->box, point) && (has_come || (wish->handle && wish->first_row <= number)))
            return true;
    }
    return false;
}

static size_t check_site(const site *at)
{
    const world *w = at->world;
    const bool is_owed = at->node && site_figures(at).state == BRAID_CLUSTER_MEMBER;
    size_t excused = 0;
    for (size_t number = 0; number < w->rows.count; number++) {
        const bool has_come = w->rows.items[number].reached >> number_of(at) & 1;
        if (has_come && !is_wanted(at, number, true))
            stop_world(w, "%s got row %zu, which it never asked for", at->name, number);
        if (has_come || !is_owed || !is_wanted(at, number, false))
            continue;
        if (number >= at->excused)
            stop_world(w, "%s missed row %zu of %zu, and reported no gap", at->name, number, w->rows.count);
        excused++;
    }
    return excused;
}

size_t world_check(const world *w)
{
    size_t excused = 0;
    for (size_t i = 0; i < w->site_count; i++)
        excused += check_site(&w->sites[i]);
    return excused;
}

size_t world_gaps(const world *w)
{
    size_t gaps = 0;
    for (size_t i = 0; i < w->site_count; i++)
        gaps += w->sites[i].gaps;
    return gaps;
}
