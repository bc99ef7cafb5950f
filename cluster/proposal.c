/// Changing the view. A node edits a copy of the last one, and writes it if the store still has that one. It learns the
/// outcome as everyone does, from the watch, and goes on proposing for as long as it sees something to change.
#include "node.h"

typedef struct {
    braid_cluster *node;
    braid_view view;
    bool is_changed;
} draft;

/// Remove a member that may have had rows on their way.
static void evict(draft *next, const braid_cluster_member *member)
{
    braid_view_remove_member(&next->view, member);
    next->view.breaks++;
    next->is_changed = true;
}

static void evict_the_silent(draft *next)
{
    for (size_t i = next->view.member_count; i--;)
        if (braid_leases_has_lapsed(next->node, next->view.members[i].run))
            evict(next, &next->view.members[i]);
}

// ---- Joining

static braid_status refuse(braid_cluster *node, braid_status status, const char *fact, const char *hint)
{
    braid_error_set(&node->refusal, status, (braid_position){0}, "node \"%s\" cannot join: %s", node->name, fact);
    braid_error_hint(&node->refusal, "%s", hint);
    braid_adoption_resign(node, BRAID_CLUSTER_REFUSED);
    return status;
}

static bool is_former_self(const braid_cluster *node, const braid_cluster_member *member)
{
    return member->run == node->run || (node->identity && member->identity == node->identity && !node->has_been_member);
}

/// A store that has gone back in time may have forgotten streams.
static braid_status restore_streams(draft *next)
{
    const braid_cluster *node = next->node;
    for (size_t i = 0; i < node->streams.count; i++) {
        const braid_cluster_stream *stream = node->streams.items[i];
        if (!braid_view_stream_named(&next->view, stream->declaration.name))
            BRAID_TRY(braid_view_add_stream(node->memory, &next->view, stream->id, &stream->declaration));
    }
    return BRAID_OK;
}

static braid_status join(draft *next)
{
    braid_cluster *node = next->node;
    const braid_cluster_member *holder = braid_view_member_named(&next->view, node->name);
    if (holder && is_former_self(node, holder))
        evict(next, holder);
    else if (holder && braid_leases_is_alive(node, holder->run))
        return refuse(node, BRAID_ERR_INVALID, "a running node has that name", "Give each node a name of its own.");
    else if (holder)
        return BRAID_OK;
    if (next->view.member_count == BRAID_CLUSTER_MAX_NODES)
        return refuse(node, BRAID_ERR_LIMIT, "the cluster has 64 nodes already", "Stop one of them first.");
    next->view.members[next->view.member_count++] = (braid_cluster_member){.name = node->name,
                                                                           .identity = node->identity,
                                                                           .run = node->run,
                                                                           .incarnation = node->incarnation,
                                                                           .since = next->view.epoch};
    // It may have taken rows after it was evicted, and so after that gap was reported.
    next->view.breaks += node->has_been_member;
    next->is_changed = node->has_asked_to_join = true;
    return node->store.is_strange ? restore_streams(next) : BRAID_OK;
}

// ---- Leaving

static bool are_channels_drained(const braid_cluster *node)
{
    BRAID_EACH_BIT(slot, node->peer_set)
        if (node->peers[slot].channel.done != braid_channel_position(&node->peers[slot].channel))
            return false;
    return true;
}

/// A node first sends its rows, then gives up its regions, and goes when no row can still need it.
static bool can_take_leave(const braid_cluster *node)
{
    if (!node->wants_to_leave || node->outbox.count)
        return false;
    if (node->state != BRAID_CLUSTER_MEMBER)
        return !node->has_asked_to_join;
    return !braid_view_member(&node->view, node->incarnation)->is_leaving ||
           (node->home.is_settled && are_channels_drained(node));
}

static void take_leave(draft *next)
{
    const braid_cluster_member *self = braid_view_member(&next->view, next->node->incarnation);
    if (self->is_leaving)
        braid_view_remove_member(&next->view, self);
    else
        next->view.members[self - next->view.members].is_leaving = true;
    next->is_changed = true;
}

// ---- The proposal

static void move_boundaries(draft *next)
{
    for (braid_view_stream *entry = next->view.streams.items;
         entry && entry < next->view.streams.items + next->view.streams.count; entry++) {
        const braid_cluster_stream *stream = braid_node_stream(next->node, entry->id);
        braid_regions *copy;
        if (!stream || !stream->balanced || braid_regions_copy(stream->balanced, &copy, NULL) != BRAID_OK)
            continue;
        braid_regions_free(entry->regions);
        entry->regions = copy;
        next->is_changed = true;
    }
}

static braid_status edit(draft *next)
{
    braid_cluster *node = next->node;
    if (node->view.stamp)
        BRAID_TRY(braid_view_decode(node->memory, node->view.bytes, node->view.length, &next->view));
    else
        next->view.lineage = node->run;
    next->view.epoch++;
    next->view.stamp = braid_node_random(node);
    evict_the_silent(next);
    if (node->state != BRAID_CLUSTER_MEMBER) {
        BRAID_TRY(join(next));
    } else {
        move_boundaries(next);
        BRAID_TRY(braid_requests_draft(node, &next->view, &next->is_changed));
        if (can_take_leave(node))
            take_leave(next);
    }
    return braid_view_share_out(&next->view);
}

static void submit(braid_cluster *node, const braid_view *view)
{
    if (!braid_view_encode(view, &node->scratch))
        return;
    if (node->scratch.length <= BRAID_BUS_MAX_BYTES)
        node->bus.write(node->bus.self, BRAID_VIEW_KEY, node->scratch.bytes, node->scratch.length,
                        node->store.revision);
    else if (node->state != BRAID_CLUSTER_MEMBER)
        (void)refuse(node, BRAID_ERR_LIMIT, "the cluster's maps would grow too large", "Drop some overlay streams.");
    node->store.propose_at_us = node->now_us + node->lease_us / BRAID_LEASE_BEATS;
}

void braid_proposal_advance(braid_cluster *node)
{
    const bool is_going = can_take_leave(node);
    if (is_going && node->state != BRAID_CLUSTER_MEMBER) {
        braid_adoption_resign(node, BRAID_CLUSTER_LEFT);
        return;
    }
    if (!(node->store.should_propose || is_going) || !node->store.is_current ||
        node->now_us < node->store.propose_at_us)
        return;
    node->store.should_propose = false;
    draft next = {.node = node, .is_changed = !node->store.has_view};
    if (edit(&next) == BRAID_OK && next.is_changed)
        submit(node, &next.view);
    braid_view_fini(&next.view);
}
