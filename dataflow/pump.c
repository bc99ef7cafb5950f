#include "feed.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

// A turn is counted in rows and not in time, so that where a LIMIT ends the reading is the same in every run.
enum { ROWS_PER_TURN = 16 * 1024, TICK_MS = 10, MOST_POLLED = 64 };

struct braid_pump {
    braid_flow *flow;
    BRAID_ARRAY(braid_feed *) feeds;   // By their sources' order.
    struct pollfd polled[MOST_POLLED]; // The first is for waking.
    size_t polled_count;
    int timeout_ms;
    bool ticks;
    int64_t ticked_us;
    int64_t first_time_us, first_paced_us; // The first paced row's time, and when it was admitted.
    uint64_t ended_bytes;
};

braid_pump *braid_pump_new(braid_flow *flow)
{
    braid_pump *pump = BRAID_NEW(flow->options.memory, braid_pump, 1);
    const int descriptor = pump ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (descriptor < 0) {
        braid_free(pump);
        return NULL;
    }
    *pump = (braid_pump){
        .flow = flow, .polled = {{descriptor, POLLIN, 0}}, .polled_count = 1, .first_time_us = BRAID_NO_TIME};
    return pump;
}

void braid_pump_free(braid_pump *pump)
{
    if (!pump)
        return;
    for (size_t i = 0; i < pump->feeds.count; i++)
        braid_feed_free(pump->feeds.items[i]);
    close(pump->polled[0].fd);
    braid_free(pump->feeds.items);
    braid_free(pump);
}

static bool is_paced(const braid_pump *pump)
{
    for (size_t i = 0; i < pump->feeds.count; i++)
        if (pump->feeds.items[i]->spec.speed > 0)
            return true;
    return false;
}

braid_status braid_pump_add(braid_pump *pump, const braid_feed_spec *spec)
{
    const bool has_room = braid_array_reserve(pump->flow->options.memory, &pump->feeds, pump->feeds.count + 1);
    braid_feed *feed = has_room ? braid_feed_new(spec) : NULL;
    if (!feed)
        return BRAID_ERR_NO_MEMORY;
    if (!is_paced(pump))
        pump->first_time_us = BRAID_NO_TIME;
    size_t at = pump->feeds.count++;
    for (; at && pump->feeds.items[at - 1]->spec.source->spec.order > spec->source->spec.order; at--)
        pump->feeds.items[at] = pump->feeds.items[at - 1];
    pump->feeds.items[at] = feed;
    return BRAID_OK;
}

void braid_pump_remove(braid_pump *pump, const braid_unit *source)
{
    size_t kept = 0;
    for (size_t i = 0; i < pump->feeds.count; i++) {
        braid_feed *feed = pump->feeds.items[i];
        if (feed->spec.source != source) {
            pump->feeds.items[kept++] = feed;
            continue;
        }
        pump->ended_bytes += braid_reader_progress(feed->spec.reader).total_bytes;
        braid_feed_free(feed);
    }
    pump->feeds.count = kept;
}

static void wait_at_most(braid_pump *pump, int64_t timeout_ms)
{
    if (pump->timeout_ms < 0 || timeout_ms < pump->timeout_ms)
        pump->timeout_ms = (int)BRAID_MIN(timeout_ms, INT32_MAX);
}

static void await_input(braid_pump *pump, const braid_feed *feed)
{
    if (feed->last_cut.kind == BRAID_CUT_POLL && pump->polled_count < MOST_POLLED)
        pump->polled[pump->polled_count++] = (struct pollfd){feed->last_cut.descriptor, POLLIN, 0};
    else
        wait_at_most(pump, BRAID_CUT_RETRY_MS);
}

// The order of rows must not depend on when a pipe happens to deliver, so the others wait for one until it is idle.
static bool holds_others_up(const braid_pump *pump, const braid_feed *feed)
{
    const braid_source *source = feed->spec.source->source;
    return !feed->spec.follow && (!source->spec.idle_timeout_us ||
                                  braid_flow_steady_us(pump->flow) - source->active_us < source->spec.idle_timeout_us);
}

// Fill every feed, and end those that are at their end. `*blocked` if one that has nothing now holds the others up.
static braid_status fill_all(braid_pump *pump, bool *blocked, braid_error *error)
{
    pump->polled_count = 1;
    for (size_t i = 0; i < pump->feeds.count;) {
        braid_feed *feed = pump->feeds.items[i];
        braid_unit *source = feed->spec.source;
        const braid_status status = feed->has_piece ? BRAID_OK : braid_feed_next_piece(feed, error);
        if (status != BRAID_OK || (!feed->has_piece && feed->last_cut.kind == BRAID_CUT_ENDED)) {
            const bool ends_source = status == BRAID_OK && !feed->spec.leave_open;
            braid_pump_remove(pump, source);
            if (ends_source)
                braid_source_end(source);
            BRAID_TRY(status);
            continue;
        }
        atomic_store_explicit(&source->source->may_idle, !feed->has_piece, memory_order_relaxed);
        if (!feed->has_piece) {
            await_input(pump, feed);
            *blocked |= holds_others_up(pump, feed);
            if (source->source->spec.idle_timeout_us)
                wait_at_most(pump, TICK_MS);
        }
        i++;
    }
    return BRAID_OK;
}

// The feed whose next row is the earliest, and the last time that it may reach before another's turn comes.
static braid_status choose(braid_pump *pump, braid_feed **first, int64_t *until_us)
{
    int64_t earliest_us = BRAID_END_OF_TIME;
    for (size_t i = 0; i < pump->feeds.count; i++) {
        braid_feed *feed = pump->feeds.items[i];
        if (!feed->has_piece)
            continue;
        const bool needs_times = pump->feeds.count > 1 || feed->spec.speed > 0;
        const int64_t *times = needs_times ? braid_feed_times(feed) : NULL;
        if (needs_times && !times) {
            braid_pump_remove(pump, feed->spec.source);
            return BRAID_ERR_NO_MEMORY;
        }
        const int64_t time_us = times ? times[feed->next_row] : BRAID_NO_TIME;
        if (time_us < earliest_us) {
            *until_us = *first ? earliest_us - 1 : *until_us; // The earlier feed has the tie.
            earliest_us = time_us;
            *first = feed;
        } else {
            *until_us = BRAID_MIN(*until_us, time_us);
        }
    }
    return BRAID_OK;
}

// The latest time that is due at the feed's speed. If its next row is later, the pump is to wake for that.
static int64_t pace(braid_pump *pump, const braid_feed *feed)
{
    const int64_t now_us = braid_flow_steady_us(pump->flow), next_us = feed->times[feed->next_row];
    if (next_us == BRAID_NO_TIME)
        return next_us;
    if (pump->first_time_us == BRAID_NO_TIME) {
        pump->first_time_us = next_us;
        pump->first_paced_us = now_us;
    }
    const double passed_us = BRAID_MIN((double)(now_us - pump->first_paced_us) * feed->spec.speed, 1e18);
    const int64_t due_us = pump->first_time_us + (int64_t)passed_us;
    if (next_us > due_us)
        wait_at_most(pump, (int64_t)BRAID_MIN((double)(next_us - due_us) / feed->spec.speed / 1000, 1e9) + 1);
    return due_us;
}

// Returns how many rows it has admitted.
static size_t admit_until(braid_feed *feed, int64_t until_us)
{
    const braid_piece *piece = &feed->piece;
    const size_t first = feed->next_row, count = piece->kind == BRAID_PIECE_ROWS ? piece->count : 1;
    size_t end = feed->has_times ? first : count;
    while (end < count && feed->times[end] <= until_us)
        end++;
    if (end == first)
        return 0;
    braid_source_enter(feed->spec.source);
    braid_strand *strand = braid_unit_strand(feed->spec.source);
    strand->turn.backlog = end - first > 1 || (feed->spec.speed == 0 && !braid_reader_can_wait(feed->spec.reader));
    if (piece->kind == BRAID_PIECE_ROWS)
        braid_admit_piece(feed->spec.source, piece, first, end - first);
    else
        braid_admit_malformed(feed->spec.source, piece);
    braid_strand_leave(strand, true);
    braid_reader_take(feed->spec.reader, end - first);
    feed->next_row = end;
    feed->has_piece = end < count;
    return end - first;
}

// `*admitted` is 0 if the pump has to wait.
static braid_status admit_next(braid_pump *pump, size_t *admitted, braid_error *error)
{
    braid_feed *feed = NULL;
    int64_t until_us = BRAID_END_OF_TIME;
    bool blocked = false;
    pump->timeout_ms = -1;
    *admitted = 0;
    BRAID_TRY(fill_all(pump, &blocked, error));
    if (!blocked && choose(pump, &feed, &until_us) != BRAID_OK)
        return braid_fail_memory(error);
    if (feed && feed->spec.speed > 0) {
        const int64_t due_us = pace(pump, feed);
        until_us = BRAID_MIN(until_us, due_us);
    }
    *admitted = feed ? admit_until(feed, until_us) : 0;
    return BRAID_OK;
}

// Whether the node's rows can still be of use: a LIMIT that has been reached, or a failure, may have ended all below
// it.
static bool is_needed(braid_node *node, uint64_t search)
{
    const braid_unit *unit = node->unit;
    if (node->search == search || node->watermark_us == BRAID_END_OF_TIME || unit->failed)
        return false;
    node->search = search;
    for (size_t i = 0; i < node->readers.count; i++)
        if (is_needed(node->readers.items[i]->to, search))
            return true;
    return !node->readers.count;
}

bool braid_source_is_needed(braid_unit *source, bool more_to_come)
{
    braid_strand *strand = braid_unit_enter(source);
    const bool needed =
        is_needed(source->nodes, ++source->flow->searches) || (braid_strand_has_rejects(strand) && !source->failed);
    braid_strand_leave(strand, needed && more_to_come);
    return needed;
}

// Let sinks write what they have if the pump is about to wait, and stop reading what nobody needs.
static void look_at_sources(braid_pump *pump, bool will_wait)
{
    for (size_t i = pump->feeds.count; i-- > 0;) {
        braid_unit *source = pump->feeds.items[i]->spec.source;
        if (!braid_source_is_needed(source, !will_wait))
            braid_pump_remove(pump, source);
    }
}

braid_status braid_pump_turn(braid_pump *pump, braid_pump_outlook *outlook, braid_error *error)
{
    const int64_t began_us = braid_flow_steady_us(pump->flow);
    braid_status status = BRAID_OK;
    size_t admitted = 1;
    for (size_t rows = 0; admitted && rows < ROWS_PER_TURN && !braid_flow_halted(pump->flow); rows += admitted + 16)
        status = admit_next(pump, &admitted, error);
    if (!pump->ticks || began_us - pump->ticked_us >= TICK_MS * 1000 / 2) {
        pump->ticks = braid_flow_tick(pump->flow);
        pump->ticked_us = began_us;
    }
    look_at_sources(pump, !admitted);
    if (admitted || pump->ticks)
        wait_at_most(pump, admitted ? 0 : TICK_MS);
    *outlook = (braid_pump_outlook){!pump->feeds.count || braid_flow_halted(pump->flow), pump->timeout_ms, false};
    return status;
}

void braid_pump_wait(braid_pump *pump, braid_pump_outlook outlook)
{
    eventfd_t wakes;
    if (outlook.timeout_ms && poll(pump->polled, outlook.is_held ? 1 : pump->polled_count, outlook.timeout_ms) > 0 &&
        pump->polled[0].revents)
        eventfd_read(pump->polled[0].fd, &wakes);
}

void braid_pump_wake(braid_pump *pump)
{
    eventfd_write(pump->polled[0].fd, 1);
}

bool braid_pump_has_finite_feeds(const braid_pump *pump)
{
    for (size_t i = 0; i < pump->feeds.count; i++)
        if (!pump->feeds.items[i]->spec.follow)
            return true;
    return false;
}

braid_read_progress braid_pump_progress(const braid_pump *pump)
{
    braid_read_progress sum = {pump->ended_bytes, pump->ended_bytes};
    for (size_t i = 0; i < pump->feeds.count; i++) {
        const braid_read_progress progress = braid_reader_progress(pump->feeds.items[i]->spec.reader);
        sum.done_bytes += progress.total_bytes ? progress.done_bytes : 0;
        sum.total_bytes += progress.total_bytes;
    }
    return sum;
}
