// Rings that a worker writes: those of subscribers, and those that feed the mirrors and braid_rejects of other workers.
// Whoever runs a row writes it, so nothing comes between a query and its ring.
#include "host.h"

#include <fcntl.h>

#define DELIVERY_NS INT64_C(2000000000)
#define STALL_US (5 * BRAID_SECOND_US)
#define REJECTS_STALL_US (BRAID_SECOND_US / 10) // These rings run against the flow of rows, so waiting could deadlock.

// Another worker. Strands on several threads may write to its rings.
typedef struct {
    pthread_mutex_t lock;
    const braid_outflow *last;
    uint64_t ticket;
    size_t users;
} destination;

struct braid_outflow {
    braid_ring_writer *writer;
    braid_shared_writer *shared; // Whose writer that is; or NULL.
    braid_sharer sharer;         // Of that.
    uint64_t repeats;            // Rows to come that the ring has had before a crash.
    bool is_broken;

    braid_host *host;
    braid_arena arena;
    uint64_t channel;
    size_t place; // Among the host's.
    const char *name;
    braid_channel_terms terms;
    braid_ring_handles ring; // Those of a shared ring are only borrowed while it is opened.
    braid_crossing crossing;
    braid_outlet *outlet; // Of a subscription.
    braid_relay *relay;   // To a mirror.
    destination *to;
    _Atomic bool has_relayed; // Until then its reader cannot know from where its rows are numbered.
    uint64_t base;
    uint64_t awaited; // By a checkpoint, under the lock.
};

braid_ring_handles braid_ring_handles_copy(braid_ring_handles ring)
{
    return (braid_ring_handles){fcntl(ring.segment, F_DUPFD_CLOEXEC, 0), fcntl(ring.bell, F_DUPFD_CLOEXEC, 0)};
}

static BRAID_NOINLINE void break_off(braid_outflow *outflow, const braid_error *why)
{
    if (why->status != BRAID_ERR_STATE)
        braid_log_print(outflow->host->log, "%s: a subscriber of \"%s\" was disconnected: %s", outflow->host->name,
                        outflow->name, why->message);
    if (outflow->shared)
        (void)braid_ring_put_mark(outflow->writer, outflow->channel, &(braid_error){0});
    else
        braid_ring_shut(outflow->ring, why->message);
    outflow->is_broken = true;
}

static inline void put_batch(braid_outflow *outflow, const braid_batch *batch)
{
    braid_error error;
    braid_batch rest;
    if (BRAID_UNLIKELY(outflow->repeats)) {
        const size_t dropped = (size_t)BRAID_MIN(outflow->repeats, batch->count);
        outflow->repeats -= dropped;
        if (dropped == batch->count)
            return;
        rest = braid_batch_slice(batch, dropped, batch->count - dropped);
        batch = &rest;
    }
    if (outflow->is_broken)
        return;
    const braid_status status = outflow->shared
                                    ? braid_shared_writer_put(outflow->shared, &outflow->sharer, batch, &error)
                                    : braid_ring_put_batch(outflow->writer, batch, &error);
    if (BRAID_UNLIKELY(status != BRAID_OK))
        break_off(outflow, &error);
}

static braid_status share_writer(braid_outflow *outflow, const braid_ring_writer_options *options, braid_error *error)
{
    const braid_host *host = outflow->host;
    for (size_t i = host->outflows.count; !outflow->shared && i-- > 0;) {
        const braid_outflow *other = host->outflows.items[i];
        if (other->terms.peer == outflow->terms.peer && other->terms.shared_ring == outflow->terms.shared_ring)
            outflow->shared = braid_shared_writer_keep(other->shared);
    }
    if (!outflow->shared)
        BRAID_TRY(braid_shared_writer_open(host->memory, outflow->ring, *options, &outflow->shared, error));
    outflow->writer = braid_shared_writer_ring(outflow->shared);
    return BRAID_OK;
}

static braid_status open_writer(braid_outflow *outflow, braid_schema schema, braid_error *error)
{
    const braid_channel_terms *terms = &outflow->terms;
    const braid_ring_writer_options options = {.schema = schema,
                                               .after_loss = terms->after_loss && !terms->is_replayable &&
                                                             !outflow->crossing.is_table,
                                               .stall_us = terms->kind == BRAID_CHANNEL_REJECTS ? REJECTS_STALL_US
                                                           : terms->may_pass_over               ? STALL_US
                                                                                                : 0};
    if (terms->shared_ring)
        return share_writer(outflow, &options, error);
    return braid_ring_writer_open(outflow->host->memory, outflow->ring, &options, &outflow->writer, error);
}

// ---- Subscriptions

static braid_status write_rows(void *outflow, const braid_batch *batch, BRAID_UNUSED braid_error *error)
{
    put_batch(outflow, batch);
    return BRAID_OK;
}

static void give_up(void *outflow, const braid_error *why)
{
    if (!((braid_outflow *)outflow)->is_broken)
        break_off(outflow, why);
}

static void write_end(void *outflow)
{
    braid_ring_put_end(((braid_outflow *)outflow)->writer);
}

static braid_status open_receiver(void *user, braid_schema schema, BRAID_UNUSED bool deletes, braid_receiver *out,
                                  braid_error *error)
{
    braid_outflow *outflow = user;
    *out = (braid_receiver){.write = write_rows, .give_up = give_up, .user = user};
    return open_writer(outflow, schema, error);
}

static braid_status subscribe(braid_outflow *outflow, const char *condition, braid_error *error)
{
    return braid_outlet_open_where(outflow->host->runtime, outflow->name, condition, open_receiver, write_end, outflow,
                                   &outflow->outlet, error);
}

// ---- Mirrors

static void put_mark(braid_outflow *outflow, uint64_t mark)
{
    braid_error error;
    if (!outflow->is_broken && braid_ring_put_mark(outflow->writer, mark, &error) != BRAID_OK)
        break_off(outflow, &error);
}

static void take_turn(braid_outflow *outflow)
{
    destination *to = outflow->to;
    pthread_mutex_lock(&to->lock);
    if (to->last != outflow)
        put_mark(outflow, ++to->ticket);
    to->last = outflow;
}

static void relay_rows(void *user, const braid_batch *batch)
{
    braid_outflow *outflow = user;
    take_turn(outflow);
    put_batch(outflow, batch);
    atomic_store_explicit(&outflow->has_relayed, true, memory_order_relaxed);
    pthread_mutex_unlock(&outflow->to->lock);
}

static void relay_watermark(void *user, int64_t watermark_us)
{
    braid_outflow *outflow = user;
    braid_error error;
    take_turn(outflow);
    if (!outflow->is_broken && braid_ring_put_watermark(outflow->writer, watermark_us, &error) != BRAID_OK)
        break_off(outflow, &error);
    pthread_mutex_unlock(&outflow->to->lock);
}

// Rows that will come again after a crash are numbered as their entry counts them, and the reader drops the repeats.
static void relay_start(void *user, uint64_t rows_so_far)
{
    const braid_outflow *outflow = user;
    if (outflow->terms.is_replayable)
        braid_ring_number_from(outflow->writer, rows_so_far);
}

static void relay_mark(braid_outflow *outflow, uint64_t mark)
{
    take_turn(outflow);
    put_mark(outflow, mark);
    pthread_mutex_unlock(&outflow->to->lock);
}

// The mark comes after the rows that other streams have had so far, which a query may read only until then.
static void relay_connection(void *user, bool is_connected)
{
    braid_outflow *outflow = user;
    braid_ring_set_writer_flag(outflow->writer, is_connected);
    relay_mark(outflow, is_connected ? BRAID_MARK_CONNECTED : BRAID_MARK_DISCONNECTED);
}

static bool relays_url(const braid_outflow *outflow)
{
    return outflow->relay && outflow->crossing.url_stream;
}

static void follow_demand(const braid_outflow *outflow)
{
    if (relays_url(outflow))
        braid_relay_set_wanted(outflow->relay, braid_ring_reader_flag(outflow->writer));
}

void braid_outflows_follow_demand(braid_host *host)
{
    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; host->url_outflows && i < host->outflows.count; i++)
        follow_demand(host->outflows.items[i]);
    pthread_mutex_unlock(&host->lock);
}

// Tickets start from the clock, so that they are greater than those of a worker that this one succeeds.
static destination *find_destination(const braid_host *host, uint64_t peer)
{
    for (size_t i = 0; i < host->outflows.count; i++)
        if (host->outflows.items[i]->to && host->outflows.items[i]->terms.peer == peer)
            return host->outflows.items[i]->to;
    destination *to = BRAID_NEW(host->memory, destination, 1);
    if (to) {
        pthread_mutex_init(&to->lock, NULL);
        to->ticket = (uint64_t)braid_steady_clock_ns();
    }
    return to;
}

static void leave_destination(destination *to)
{
    if (!to || --to->users)
        return;
    pthread_mutex_destroy(&to->lock);
    braid_free(to);
}

static braid_status relay(braid_outflow *outflow, braid_error *error)
{
    outflow->to = find_destination(outflow->host, outflow->terms.peer);
    if (!outflow->to)
        return braid_fail_memory(error);
    outflow->to->users++;
    BRAID_TRY(open_writer(outflow, outflow->crossing.schema, error));
    if (outflow->crossing.is_table)
        relay_mark(outflow, BRAID_MARK_REFILL);
    BRAID_TRY(
        braid_relay_open(outflow->host->runtime, outflow->name, outflow->terms.grain_us,
                         (braid_relay_target){relay_start, relay_rows, relay_watermark, relay_connection, outflow},
                         &outflow->relay, error));
    if (outflow->crossing.is_table)
        relay_mark(outflow, BRAID_MARK_REFILLED);
    follow_demand(outflow);
    return BRAID_OK;
}

void braid_outflows_share_reject(braid_host *host, const braid_reject *reject)
{
    braid_value row[BRAID_REJECT_WIDTH];
    braid_error ignored;
    braid_reject_as_row(reject, row);
    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; i < host->outflows.count; i++)
        if (host->outflows.items[i]->terms.kind == BRAID_CHANNEL_REJECTS)
            (void)braid_ring_put_rows(host->outflows.items[i]->writer, row, 1, &ignored);
    pthread_mutex_unlock(&host->lock);
}

void braid_outflows_note_gap(void *user, const char *stream)
{
    braid_host *host = user;
    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; i < host->outflows.count; i++) {
        const braid_outflow *outflow = host->outflows.items[i];
        if (outflow->terms.follows_overlay &&
            (!stream || !outflow->terms.is_overlay || braid_name_equal(outflow->name, stream)))
            braid_ring_put_loss(outflow->writer);
    }
    pthread_mutex_unlock(&host->lock);
}

static bool is_delivered(braid_host *host, bool is_first_look)
{
    bool is_all = true;
    pthread_mutex_lock(&host->lock);
    for (size_t i = 0; i < host->outflows.count; i++) {
        braid_outflow *outflow = host->outflows.items[i];
        if (!outflow->relay || !outflow->terms.is_replayable || outflow->terms.may_pass_over)
            continue;
        const braid_ring_writer_state ring = braid_ring_writer_look(outflow->writer);
        if (is_first_look && atomic_load_explicit(&outflow->has_relayed, memory_order_relaxed))
            outflow->awaited = ring.rows_written;
        is_all &= ring.rows_read >= outflow->awaited;
    }
    pthread_mutex_unlock(&host->lock);
    return is_all;
}

void braid_outflows_await_delivery(void *host)
{
    const int64_t deadline_ns = braid_steady_clock_ns() + DELIVERY_NS;
    for (unsigned turn = 0; !is_delivered(host, !turn) && braid_steady_clock_ns() < deadline_ns; turn++)
        braid_back_off(turn);
}

// ---- Opening and closing

// Its strand is held. An entry that is behind its ring will repeat itself; one that is ahead has left a gap.
static void align(void *user)
{
    braid_outflow *outflow = user;
    const uint64_t given = braid_unit_rows_out(outflow->crossing.unit);
    const uint64_t written = braid_ring_rows_written(outflow->writer);
    outflow->base = outflow->terms.has_base ? outflow->terms.base : given - written;
    const int64_t behind = (int64_t)(outflow->base + written - given);
    if (behind < 0)
        braid_ring_number_from(outflow->writer, written - (uint64_t)behind);
    else
        outflow->repeats = (uint64_t)behind;
}

// Of other workers, only a bare SELECT is a reader that the catalog does not have.
static bool asks_cluster(const braid_outflow *outflow)
{
    return outflow->terms.is_overlay && outflow->terms.may_pass_over;
}

static braid_status ask_for_rows(const braid_outflow *outflow, const char *condition, braid_error *error)
{
    const braid_host *host = outflow->host;
    braid_overlay_box box = outflow->terms.box;
    if (!outflow->terms.has_box)
        BRAID_TRY(braid_overlay_bound(host->runtime, outflow->name, condition, &box, error));
    return braid_membership_want(host->membership, outflow->name, outflow->channel, &box, outflow->terms.after_loss,
                                 error);
}

static uint64_t hash_channel(uint64_t channel)
{
    return braid_hash_word(0, channel);
}

static braid_outflow *find(const braid_host *host, uint64_t channel)
{
    BRAID_DICT_EACH_MATCH(slot, &host->outflows_by_channel, hash_channel(channel))
        if (((braid_outflow *)slot->item)->channel == channel)
            return slot->item;
    return NULL;
}

static bool enlist(braid_outflow *outflow)
{
    braid_host *host = outflow->host;
    outflow->place = host->outflows.count;
    pthread_mutex_lock(&host->lock);
    const bool is_listed = braid_array_reserve(host->memory, &host->outflows, outflow->place + 1) &&
                           braid_dict_add(&host->outflows_by_channel, hash_channel(outflow->channel), outflow);
    if (is_listed) {
        host->outflows.items[host->outflows.count++] = outflow;
        host->url_outflows += relays_url(outflow);
    }
    pthread_mutex_unlock(&host->lock);
    return is_listed;
}

static void unlist(const braid_outflow *outflow)
{
    braid_host *host = outflow->host;
    pthread_mutex_lock(&host->lock);
    braid_outflow *last = host->outflows.items[--host->outflows.count];
    host->url_outflows -= relays_url(outflow);
    last->place = outflow->place;
    host->outflows.items[last->place] = last;
    braid_dict_remove(&host->outflows_by_channel, hash_channel(outflow->channel), outflow);
    pthread_mutex_unlock(&host->lock);
}

static braid_status start(braid_outflow *outflow, const char *condition, braid_error *error)
{
    braid_host *host = outflow->host;
    const braid_channel_kind kind = outflow->terms.kind;
    BRAID_TRY(braid_crossing_find(host->runtime, outflow->name, &outflow->arena, &outflow->crossing, error));
    BRAID_TRY(kind == BRAID_CHANNEL_SUBSCRIPTION ? subscribe(outflow, condition, error)
              : kind == BRAID_CHANNEL_MIRROR     ? relay(outflow, error)
                                                 : open_writer(outflow, outflow->crossing.schema, error));
    if (asks_cluster(outflow))
        BRAID_TRY(ask_for_rows(outflow, condition, error));
    if (outflow->outlet && outflow->terms.is_replayable)
        braid_unit_hold(outflow->crossing.unit, align, outflow);
    return enlist(outflow) ? BRAID_OK : braid_fail_memory(error);
}

static void free_outflow(braid_outflow *outflow)
{
    if (asks_cluster(outflow) && outflow->name)
        braid_membership_unwant(outflow->host->membership, outflow->name, outflow->channel);
    if (outflow->outlet)
        (void)braid_outlet_close(outflow->host->runtime, outflow->outlet);
    braid_relay_close(outflow->relay);
    leave_destination(outflow->to);
    braid_shared_writer_release(outflow->shared);
    if (!outflow->terms.shared_ring) {
        braid_ring_writer_free(outflow->writer);
        braid_ring_handles_free(outflow->ring);
    }
    braid_arena_fini(&outflow->arena);
    braid_free(outflow);
}

braid_status braid_outflow_open(braid_host *host, const braid_opening *opening, uint64_t *base, braid_error *error)
{
    braid_outflow *outflow = BRAID_NEW(host->memory, braid_outflow, 1);
    if (!outflow)
        return braid_fail_memory(error);
    *outflow =
        (braid_outflow){.host = host,
                        .arena.memory = host->memory,
                        .channel = opening->channel,
                        .sharer.channel = opening->channel,
                        .terms = opening->terms,
                        .ring = opening->terms.shared_ring ? opening->ring : braid_ring_handles_copy(opening->ring)};
    outflow->name = braid_arena_print(&outflow->arena, "%s", opening->name);
    const braid_status status = outflow->name ? start(outflow, opening->condition, error) : braid_fail_memory(error);
    *base = outflow->base;
    if (status != BRAID_OK)
        free_outflow(outflow);
    return status;
}

void braid_outflow_close(braid_host *host, uint64_t channel)
{
    braid_outflow *outflow = find(host, channel);
    if (!outflow)
        return;
    unlist(outflow);
    free_outflow(outflow);
}

bool braid_outflow_is_held_up(const braid_host *host, uint64_t channel)
{
    const braid_outflow *outflow = find(host, channel);
    return outflow && braid_flow_is_held_up(braid_runtime_flow(host->runtime), outflow->name);
}

void braid_outflows_free(braid_host *host)
{
    while (host->outflows.count)
        braid_outflow_close(host, host->outflows.items[0]->channel);
    braid_dict_fini(&host->outflows_by_channel);
    braid_free(host->outflows.items);
    host->outflows.items = NULL;
}

void braid_outflows_report(const braid_host *host, braid_report *report)
{
    for (size_t i = 0; i < host->outflows.count; i++) {
        const braid_outflow *outflow = host->outflows.items[i];
        braid_entry_report *entry = braid_report_find(report, outflow->name);
        if (entry && outflow->outlet)
            entry->missed += outflow->shared ? atomic_load(&outflow->sharer.rows_passed_over)
                                             : braid_ring_writer_look(outflow->writer).rows_passed_over;
    }
}
