// Printing the rings of subscriptions and of live SELECTs.
#include "admin.h"

#include <inttypes.h>

struct braid_printed_channel {
    braid_ring_reader *ring;
    braid_receiver rows;
    uint64_t number;
    bool has_ended;
    braid_printed_channel *next;
};

// An empty result's header is printed now, in its place among the others.
static void end_channel(braid_visit *visit, braid_printed_channel *channel)
{
    if (channel->rows.close)
        channel->rows.close(channel->rows.user);
    channel->rows = (braid_receiver){0};
    braid_watch_remove(visit->watch, channel->ring);
}

static void free_channel(braid_visit *visit, braid_printed_channel *channel)
{
    end_channel(visit, channel);
    braid_ring_reader_free(channel->ring);
    braid_free(channel);
}

static braid_status open_channel(braid_visit *visit, const braid_channel *given, braid_printed_channel *channel,
                                 braid_error *error)
{
    const braid_ring_reader_options options = {.schema = given->heading.schema, .trusting = true};
    channel->number = given->number;
    BRAID_TRY(braid_ring_reader_open(visit->printer.buffer.memory, given->ring, &options, &channel->ring, error));
    BRAID_TRY(braid_watch_add(visit->watch, channel->ring, error));
    return braid_printer_open(&visit->printer, options.schema, given->heading.deletes, &channel->rows, error);
}

braid_status braid_channels_add(void *user, const braid_channel *channel, braid_error *error)
{
    braid_visit *visit = user;
    braid_printed_channel **last = &visit->channels,
                          *made = BRAID_NEW(visit->printer.buffer.memory, braid_printed_channel, 1);
    if (!made)
        return braid_fail_memory(error);
    const braid_status status = open_channel(visit, channel, made, error);
    while (*last)
        last = &(*last)->next;
    if (status == BRAID_OK)
        *last = made;
    else
        free_channel(visit, made);
    return status;
}

static uint64_t rows_wanted(const braid_visit *visit)
{
    return visit->arguments->has_limit ? visit->arguments->limit - visit->printed : UINT64_MAX;
}

static void say_gap(braid_visit *visit, uint64_t missed)
{
    visit->has_gaps = true;
    if (missed)
        braid_say("%" PRIu64 " row%s missed here", missed, missed == 1 ? " was" : "s were");
    else
        braid_say("rows may have been missed here: a worker has been restarted, or a cluster has lost a node");
}

static braid_status print_record(braid_visit *visit, braid_printed_channel *channel, braid_record *record,
                                 braid_error *error)
{
    const braid_receiver *rows = &channel->rows;
    if (record->kind == BRAID_RECORD_ROWS) {
        record->batch.count = BRAID_MIN(record->batch.count, rows_wanted(visit));
        visit->printed += record->batch.count;
        return rows->write(rows->user, &record->batch, error);
    }
    channel->has_ended |= record->kind == BRAID_RECORD_END;
    if (record->kind == BRAID_RECORD_GAP) {
        BRAID_TRY(rows->rest(rows->user, error));
        say_gap(visit, record->missed);
    }
    return BRAID_OK;
}

static braid_status print_ring(braid_visit *visit, braid_printed_channel *channel, braid_error *error)
{
    const uint64_t horizon = braid_ring_horizon(channel->ring);
    while (!channel->has_ended && rows_wanted(visit) && !braid_ring_has_passed(channel->ring, horizon)) {
        braid_record record;
        BRAID_TRY(braid_ring_take(channel->ring, &record, error));
        if (record.kind == BRAID_RECORD_NONE)
            break;
        BRAID_TRY(print_record(visit, channel, &record, error));
    }
    return BRAID_OK;
}

void braid_channels_print_waiting(void *user)
{
    braid_visit *visit = user;
    for (braid_printed_channel *channel = visit->channels; channel && !visit->failure.status; channel = channel->next) {
        braid_error failure;
        if (channel->has_ended)
            continue;
        const braid_status status = print_ring(visit, channel, &failure);
        if (channel->rows.rest(channel->rows.user, &failure) != BRAID_OK || status != BRAID_OK)
            visit->failure = failure;
        if (channel->has_ended)
            end_channel(visit, channel);
    }
}

static bool expects_rows(const braid_visit *visit)
{
    const braid_printed_channel *channel = visit->channels;
    while (channel && channel->has_ended)
        channel = channel->next;
    return channel && rows_wanted(visit) && !braid_visit_signal() && visit->failure.status == BRAID_OK;
}

int braid_channels_print(braid_visit *visit)
{
    for (bool is_cut_off = false;;) {
        braid_channels_print_waiting(visit);
        if (!expects_rows(visit))
            break;
        if (is_cut_off) {
            braid_client_fail_cut_off(visit->client, &visit->failure);
            break;
        }
        is_cut_off = braid_watch_wait(visit->watch, -1) & BRAID_WOKEN_BY_DESCRIPTOR;
    }
    if (visit->failure.status == BRAID_OK)
        return visit->has_gaps ? EXIT_REJECTS : EXIT_DONE;
    return braid_say_failure(&visit->failure);
}

// A query may be waiting for room in one of the rings.
static void discard_waiting(void *user)
{
    for (const braid_printed_channel *channel = ((braid_visit *)user)->channels; channel; channel = channel->next) {
        const uint64_t horizon = braid_ring_horizon(channel->ring);
        braid_record record;
        while (braid_ring_take(channel->ring, &record, NULL) == BRAID_OK && record.kind != BRAID_RECORD_NONE &&
               !braid_ring_has_passed(channel->ring, horizon))
            continue;
    }
}

void braid_channels_close(braid_visit *visit)
{
    for (braid_printed_channel *channel; (channel = visit->channels);) {
        const braid_message request = {.kind = BRAID_ASK_CLOSE, .number = channel->number};
        (void)braid_client_ask(visit->client, request, &(braid_answer){.on_idle = discard_waiting, .user = visit},
                               NULL);
        visit->channels = channel->next;
        free_channel(visit, channel);
    }
    visit->failure.status = BRAID_OK;
    visit->has_gaps = false;
}
