/// Following the view: a member's peers and streams are those of the last view that it has seen.
#include "node.h"

// ---- Peers

static void add_peer(braid_cluster *node, const braid_cluster_member *member)
{
    const int slot = __builtin_ctzll(~node->peer_set);
    node->peers[slot] = (braid_peer){.bit = UINT64_C(1) << slot,
                                     .address = braid_address_of(member->run),
                                     .channel = {.here = node->incarnation,
                                                 .there = member->incarnation,
                                                 .out.memory = node->memory,
                                                 .in.memory = node->memory}};
    node->peer_set |= node->peers[slot].bit;
}

static void remove_peers(braid_cluster *node, braid_peer_set gone)
{
    for (size_t i = 0; i < node->streams.count; i++) {
        braid_cluster_stream *stream = node->streams.items[i];
        braid_region_forget_homes(stream, gone);
        braid_survey_abandon(stream);
        for (size_t j = 0; j < stream->subscriptions.count; j++)
            stream->subscriptions.items[j]->keepers &= ~gone;
    }
    braid_outbox_recall(node, gone);
    BRAID_EACH_BIT(slot, gone) {
        braid_delivery_discard(node, &node->peers[slot], UINT64_MAX);
        braid_channel_fini(&node->peers[slot].channel);
    }
    node->peer_set &= ~gone;
}

static void adopt_peers(braid_cluster *node)
{
    braid_peer_set gone = 0;
    BRAID_EACH_BIT(slot, node->peer_set)
        if (!braid_view_member(&node->view, node->peers[slot].channel.there))
            gone |= node->peers[slot].bit;
    if (gone)
        remove_peers(node, gone);
    for (size_t i = 0; i < node->view.member_count; i++)
        if (!braid_node_peer(node, node->view.members[i].incarnation))
            add_peer(node, &node->view.members[i]);
}

// ---- Streams

static void free_stream(braid_cluster_stream *stream)
{
    braid_region_forget_homes(stream, UINT64_MAX);
    braid_survey_abandon(stream);
    for (size_t i = 0; i < stream->subscriptions.count; i++)
        braid_free(stream->subscriptions.items[i]);
    braid_free(stream->subscriptions.items);
    braid_free(stream->kept.items);
    braid_dict_fini(&stream->kept_by_id);
    braid_box_index_free(stream->index);
    braid_regions_free(stream->latest.regions);
    braid_regions_free(stream->in_use.regions);
    braid_free(stream->strings);
    braid_free(stream);
}

static bool is_in_view(const braid_view *view, const braid_cluster_stream *stream)
{
    const braid_view_stream *entry = braid_view_stream_named(view, stream->declaration.name);
    return entry && entry->id == stream->id && braid_declarations_agree(&entry->declaration, &stream->declaration);
}

static void remove_dropped_streams(braid_cluster *node)
{
    for (size_t i = node->streams.count; i--;) {
        braid_cluster_stream **at = &node->streams.items[i], *stream = *at;
        if (is_in_view(&node->view, stream))
            continue;
        memmove(at, at + 1, (--node->streams.count - i) * sizeof(braid_cluster_stream *));
        node->host.dropped(node->host.user, stream->context);
        braid_outbox_forget_stream(node, stream);
        free_stream(stream);
    }
}

static bool take_routes(braid_cluster *node, braid_cluster_stream *stream, const braid_regions *regions)
{
    braid_regions *copy;
    if (braid_regions_copy(regions, &copy, NULL) != BRAID_OK)
        return false;
    braid_regions_free(stream->latest.regions);
    stream->latest.regions = copy;
    for (size_t i = 0; i < braid_regions_count(copy); i++) {
        const braid_cluster_member *owner = braid_view_member_named(&node->view, braid_regions_name(copy, i));
        stream->latest.slots[i] = (uint8_t)(braid_node_peer(node, owner->incarnation) - node->peers);
    }
    braid_survey_abandon(stream);
    return true;
}

static bool add_stream(braid_cluster *node, const braid_view_stream *entry)
{
    braid_cluster_stream *stream = BRAID_NEW(node->memory, braid_cluster_stream, 1);
    if (!stream)
        return false;
    stream->id = entry->id;
    stream->kept_by_id.memory = node->memory;
    stream->strings = braid_declaration_copy(node->memory, &entry->declaration, &stream->declaration);
    stream->index = braid_box_index_new(node->memory);
    if (!stream->strings || !stream->index || !take_routes(node, stream, entry->regions) ||
        !braid_array_push(node->memory, &node->streams, stream)) {
        free_stream(stream);
        return false;
    }
    stream->context = node->host.declared(node->host.user, stream, &stream->declaration);
    return true;
}

static bool adopt_streams(braid_cluster *node)
{
    remove_dropped_streams(node);
    for (size_t i = 0; i < node->view.streams.count; i++) {
        const braid_view_stream *entry = &node->view.streams.items[i];
        braid_cluster_stream *stream = braid_cluster_find(node, entry->declaration.name);
        if (!(stream ? take_routes(node, stream, entry->regions) : add_stream(node, entry)))
            return false;
    }
    return true;
}

// ---- Views

void braid_adoption_resign(braid_cluster *node, braid_cluster_state state)
{
    remove_peers(node, node->peer_set);
    node->state = state;
    node->incarnation = braid_node_random(node);
    node->home.is_settled = false;
    node->home.owes_gap |= node->has_been_member;
    if (state != BRAID_CLUSTER_JOINING)
        braid_leases_give_up(node);
}

static void adopt(braid_cluster *node)
{
    node->state = BRAID_CLUSTER_MEMBER;
    node->has_been_member = true;
    node->has_asked_to_join = node->store.is_strange = false;
    node->home.is_settled = node->outbox.has_confirmed = false;
    adopt_peers(node);
    braid_node_broadcast(node, BRAID_RECORD_EPOCH, node->view.epoch);
    if (braid_node_got(node, adopt_streams(node)))
        braid_placement_begin(node);
}

/// False if the store has gone back in time. Then peers may have acted on views that this node will never see, or have
/// channels to it that it has closed.
static bool follows(const braid_view *next, const braid_view *last)
{
    if (next->lineage != last->lineage || next->epoch <= last->epoch)
        return false;
    for (const braid_cluster_member *member = next->members; member < next->members + next->member_count; member++)
        if (member->since <= last->epoch && !braid_view_member(last, member->incarnation))
            return false;
    return true;
}

static void move_to(braid_cluster *node, const braid_view *next)
{
    const bool is_strange = node->view.stamp && !follows(next, &node->view);
    const bool was_member = node->state == BRAID_CLUSTER_MEMBER;
    const bool was_leaving = was_member && braid_view_member(&node->view, node->incarnation)->is_leaving;
    node->store.is_strange |= is_strange;
    node->home.owes_gap |= was_member && next->breaks != node->view.breaks;
    braid_view_fini(&node->view);
    node->view = *next;
    braid_leases_follow_view(node);

    const bool is_listed = braid_view_member(next, node->incarnation) != NULL;
    if (was_member && (is_strange || !is_listed))
        braid_adoption_resign(node, was_leaving && !is_listed ? BRAID_CLUSTER_LEFT : BRAID_CLUSTER_JOINING);
    else if (is_listed)
        adopt(node);
}

static void refuse_version(braid_cluster *node)
{
    braid_error_set(&node->refusal, BRAID_ERR_INVALID, (braid_position){0},
                    "the cluster speaks another version of the protocol than this node's %d", BRAID_CLUSTER_VERSION);
    braid_error_hint(&node->refusal, "Run the same release of Braid on every node.");
    braid_adoption_resign(node, BRAID_CLUSTER_REFUSED);
}

void braid_adoption_see(braid_cluster *node, const braid_bus_event *entry)
{
    braid_view next;
    const braid_status status = braid_view_decode(node->memory, entry->bytes, entry->length, &next);
    if (status == BRAID_ERR_NO_MEMORY) {
        // With the old revision no proposal can succeed, and a new watch brings the view again.
        node->store.has_view = true;
        node->lease.rewatch_at_us = INT64_MIN;
        return;
    }
    node->store.revision = entry->revision;
    node->store.has_view = status == BRAID_OK;
    node->store.should_propose = true;
    node->store.propose_at_us = INT64_MIN;
    if (status == BRAID_ERR_INVALID)
        refuse_version(node);
    else if (status != BRAID_OK)
        node->ignored += entry->length > 0;
    else if (next.stamp == node->view.stamp)
        braid_view_fini(&next);
    else
        move_to(node, &next);
}

bool braid_adoption_on_epoch(braid_cluster *node, braid_peer *sender BRAID_UNUSED, braid_snapshot *body)
{
    return braid_load_word(body) <= node->view.epoch;
}

void braid_adoption_fini(braid_cluster *node)
{
    remove_peers(node, node->peer_set);
    for (size_t i = 0; i < node->streams.count; i++)
        free_stream(node->streams.items[i]);
    braid_free(node->streams.items);
    braid_view_fini(&node->view);
}
