/// A home's subscriptions, and the hand-over from one view to the next:
/// 1. Each home gives its boxes to their owners in the new view, and says PLACED when those have acted on them.
/// 2. A publisher that has heard this from all routes by the new view, and says ROUTING once its older rows are out.
/// 3. A home that has heard that from all is settled, and only then takes its boxes from their former owners.
/// So whichever view a row goes by, its owner keeps every box that has taken effect.
#include "node.h"

#include <math.h>

static braid_peer_set owners_of(const braid_cluster_subscription *subscription)
{
    const braid_routes *routes = &subscription->stream->latest;
    size_t regions[BRAID_CLUSTER_MAX_NODES];
    braid_peer_set owners = 0;
    for (size_t i = braid_regions_overlapping(routes->regions, subscription->box, regions); i--;)
        owners |= UINT64_C(1) << routes->slots[regions[i]];
    return owners;
}

static void place(braid_cluster *node, braid_cluster_subscription *subscription)
{
    const braid_cluster_stream *stream = subscription->stream;
    const braid_peer_set missing = owners_of(subscription) & node->peer_set & ~subscription->keepers;
    BRAID_EACH_BIT(slot, missing) {
        braid_buffer *out = braid_channel_begin(&node->peers[slot].channel, BRAID_RECORD_KEEP);
        braid_save_word(out, stream->id);
        braid_save_word(out, subscription->id);
        braid_buffer_add(out, subscription->box, stream->declaration.attribute_count * sizeof(braid_extent));
        braid_channel_end(&node->peers[slot].channel);
    }
    subscription->keepers |= missing;
}

static void withdraw(braid_cluster *node, braid_cluster_subscription *subscription, braid_peer_set keepers)
{
    BRAID_EACH_BIT(slot, subscription->keepers & keepers)
        braid_channel_put(&node->peers[slot].channel, BRAID_RECORD_FORGET, subscription->stream->id, subscription->id);
    subscription->keepers &= ~keepers;
}

braid_status braid_cluster_subscribe(braid_cluster *node, braid_cluster_stream *stream, const braid_extent *box,
                                     braid_cluster_subscription **out, braid_error *error)
{
    const size_t count = stream->declaration.attribute_count;
    *out = NULL;
    BRAID_TRY(braid_node_check_open(node, error));
    braid_cluster_subscription *subscription = braid_allocate(node->memory, sizeof *subscription + count * sizeof *box);
    if (!subscription || !braid_array_push(node->memory, &stream->subscriptions, subscription)) {
        braid_free(subscription);
        return braid_fail_memory(error);
    }
    subscription->stream = stream;
    subscription->id = node->home.last_mark = ++node->operations;
    subscription->at = stream->subscriptions.count - 1;
    for (size_t i = 0; i < count; i++)
        subscription->box[i] = (braid_extent){fmin(box[i].low, INFINITY), fmin(box[i].high, INFINITY)};
    place(node, subscription);
    *out = subscription;
    return BRAID_OK;
}

void braid_cluster_unsubscribe(braid_cluster *node, braid_cluster_subscription *subscription)
{
    braid_cluster_stream *stream = subscription->stream;
    braid_cluster_subscription *last = stream->subscriptions.items[--stream->subscriptions.count];
    last->at = subscription->at;
    stream->subscriptions.items[last->at] = last;
    withdraw(node, subscription, subscription->keepers);
    braid_free(subscription);
}

// ---- Rounds

static void begin_round(braid_cluster *node)
{
    node->home.is_in_round = true;
    node->home.round_mark = node->home.last_mark;
    BRAID_EACH_BIT(slot, node->peer_set)
        node->peers[slot].awaited = braid_channel_position(&node->peers[slot].channel);
}

static void try_to_end_round(braid_cluster *node)
{
    BRAID_EACH_BIT(slot, node->peer_set)
        if (node->peers[slot].channel.done < node->peers[slot].awaited)
            return;
    if (!node->home.is_placed)
        braid_node_broadcast(node, BRAID_RECORD_PLACED, node->view.stamp);
    node->home.is_placed = true;
    node->home.is_in_round = false;
    node->home.placed_mark = node->home.round_mark;
}

void braid_placement_begin(braid_cluster *node)
{
    for (size_t i = 0; i < node->streams.count; i++)
        for (size_t j = 0; j < node->streams.items[i]->subscriptions.count; j++)
            place(node, node->streams.items[i]->subscriptions.items[j]);
    node->home.is_placed = false;
    begin_round(node);
}

/// A gap is reported only now, since rows can go missing until the cluster is whole again.
static void settle_stream(braid_cluster *node, const braid_cluster_stream *stream)
{
    for (size_t i = 0; i < stream->subscriptions.count; i++)
        withdraw(node, stream->subscriptions.items[i], ~owners_of(stream->subscriptions.items[i]));
    if (node->home.owes_gap)
        braid_delivery_report_gap(node, stream, 0);
}

static void try_to_settle(braid_cluster *node)
{
    BRAID_EACH_BIT(slot, node->peer_set)
        if (node->peers[slot].routing != node->view.stamp)
            return;
    for (size_t i = 0; i < node->streams.count; i++)
        settle_stream(node, node->streams.items[i]);
    node->home.is_settled = true;
    node->home.owes_gap = false;
}

void braid_placement_advance(braid_cluster *node)
{
    if (node->home.is_in_round)
        try_to_end_round(node);
    if (!node->home.is_in_round && node->home.placed_mark < node->home.last_mark) {
        begin_round(node);
        try_to_end_round(node);
    }
    if (!node->home.is_settled)
        try_to_settle(node);
    if (node->home.is_settled)
        node->home.effective_mark = node->home.placed_mark;
}

bool braid_placement_on_placed(braid_cluster *node BRAID_UNUSED, braid_peer *sender, braid_snapshot *body)
{
    sender->placed = braid_load_word(body);
    return true;
}

bool braid_placement_on_routing(braid_cluster *node BRAID_UNUSED, braid_peer *sender, braid_snapshot *body)
{
    sender->routing = braid_load_word(body);
    return true;
}
