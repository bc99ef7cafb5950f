/// A home's rows. A shipment comes in parcels, from the owners, and the publisher's release says which ones there are.
/// Releases come in the publisher's order, so merging each one's parcels gives the rows in that order too.
#include "node.h"

struct braid_bus_parcel {
    braid_bus_parcel *next;
    uint64_t owner, ticket;
    size_t length;
    char rows[];
};

typedef struct {
    const braid_row_head *row;
    braid_snapshot rest;
} cursor;

void braid_delivery_report_gap(braid_cluster *node, const braid_cluster_stream *stream, uint64_t count)
{
    if (!stream->subscriptions.count)
        return;
    node->gaps++;
    node->host.gap(node->host.user, stream->context, count);
}

/// Parcels with earlier tickets than a released one are from a dispatch that was recalled.
void braid_delivery_discard(braid_cluster *node, braid_peer *publisher, uint64_t ticket)
{
    for (braid_bus_parcel **link = &publisher->parcels, *parcel; (parcel = *link);) {
        if (parcel->ticket > ticket) {
            link = &parcel->next;
            continue;
        }
        *link = parcel->next;
        braid_pool_give(&node->parcels, parcel, sizeof *parcel + parcel->length);
    }
}

bool braid_delivery_on_matches(braid_cluster *node, braid_peer *sender, braid_snapshot *body)
{
    braid_peer *publisher = braid_node_peer(node, braid_load_word(body));
    const uint64_t ticket = braid_load_word(body);
    const size_t length = (size_t)(body->end - body->next);
    if (!publisher || body->damaged)
        return true;
    braid_bus_parcel *parcel = braid_pool_take(&node->parcels, sizeof *parcel + length);
    if (!parcel)
        return braid_node_got(node, false);
    *parcel = (braid_bus_parcel){publisher->parcels, sender->channel.there, ticket, length};
    memcpy(parcel->rows, body->next, length);
    publisher->parcels = parcel;
    return true;
}

static const braid_bus_parcel *find_parcel(const braid_peer *publisher, uint64_t owner, uint64_t ticket)
{
    const braid_bus_parcel *parcel = publisher->parcels;
    while (parcel && (parcel->ticket != ticket || parcel->owner != owner))
        parcel = parcel->next;
    return parcel;
}

static void deliver_in_order(braid_cluster *node, const braid_cluster_stream *stream, cursor *cursors, size_t count)
{
    while (count) {
        cursor *first = cursors;
        for (cursor *other = cursors + 1; other < cursors + count; other++)
            first = other->row->place < first->row->place ? other : first;
        node->delivered++;
        node->host.deliver(node->host.user, stream->context, (const char *)(first->row + 1), first->row->length);
        first->row = braid_row_take(&first->rest, 0);
        if (!first->row)
            *first = cursors[--count];
    }
}

/// A parcel was sent before its release, so waiting for it ends when it comes or when its owner is evicted.
bool braid_delivery_on_release(braid_cluster *node, braid_peer *sender, braid_snapshot *body)
{
    const braid_cluster_stream *stream = braid_node_stream(node, braid_load_word(body));
    const uint64_t ticket = braid_load_word(body);
    cursor cursors[BRAID_CLUSTER_MAX_NODES];
    size_t count = 0;
    uint64_t lost = 0;
    while (braid_has_more(body) && count < BRAID_COUNT(cursors)) {
        const uint64_t owner = braid_load_word(body), rows = braid_load_word(body);
        const braid_bus_parcel *parcel = find_parcel(sender, owner, ticket);
        if (!parcel && braid_node_peer(node, owner))
            return false;
        if (!parcel) {
            lost += rows;
            continue;
        }
        cursors[count].rest = (braid_snapshot){.next = parcel->rows, .end = parcel->rows + parcel->length};
        cursors[count].row = braid_row_take(&cursors[count].rest, 0);
        count += cursors[count].row != NULL;
    }
    if (stream && lost)
        braid_delivery_report_gap(node, stream, lost);
    if (stream)
        deliver_in_order(node, stream, cursors, count);
    braid_delivery_discard(node, sender, ticket);
    sender->unacknowledged = ticket;
    return true;
}

void braid_delivery_acknowledge(braid_cluster *node)
{
    BRAID_EACH_BIT(slot, node->is_held ? 0 : node->peer_set) {
        braid_peer *publisher = &node->peers[slot];
        if (publisher->unacknowledged)
            braid_channel_put(&publisher->channel, BRAID_RECORD_DELIVERED, publisher->unacknowledged);
        publisher->unacknowledged = 0;
    }
}
