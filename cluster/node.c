/// A node's life, and its step.
#include "node.h"

enum { EVENTS_A_STEP = 256 };

uint64_t braid_node_random(braid_cluster *node)
{
    return braid_hash_word(node->run, ++node->random) | 1;
}

bool braid_node_got(braid_cluster *node, bool has_memory)
{
    node->is_out_of_memory |= !has_memory;
    return has_memory;
}

braid_peer *braid_node_peer(braid_cluster *node, uint64_t incarnation)
{
    BRAID_EACH_BIT(slot, node->peer_set)
        if (node->peers[slot].channel.there == incarnation)
            return &node->peers[slot];
    return NULL;
}

braid_cluster_stream *braid_node_stream(const braid_cluster *node, uint64_t id)
{
    for (size_t i = 0; i < node->streams.count; i++)
        if (node->streams.items[i]->id == id)
            return node->streams.items[i];
    return NULL;
}

braid_cluster_stream *braid_cluster_find(const braid_cluster *node, const char *name)
{
    for (size_t i = 0; i < node->streams.count; i++)
        if (braid_name_equal(node->streams.items[i]->declaration.name, name))
            return node->streams.items[i];
    return NULL;
}

void braid_node_broadcast(braid_cluster *node, braid_bus_record_kind kind, uint64_t word)
{
    BRAID_EACH_BIT(slot, node->peer_set)
        braid_channel_put(&node->peers[slot].channel, kind, word);
}

static bool has_stopped(const braid_cluster *node)
{
    return node->state == BRAID_CLUSTER_LEFT || node->state == BRAID_CLUSTER_REFUSED;
}

braid_status braid_node_check_open(const braid_cluster *node, braid_error *error)
{
    if (node->state == BRAID_CLUSTER_REFUSED) {
        if (error)
            *error = node->refusal;
        return node->refusal.status;
    }
    if (node->wants_to_leave)
        return braid_fail(error, BRAID_ERR_STATE, "node \"%s\" is leaving the cluster", node->name);
    return BRAID_OK;
}

// ---- Life

static braid_status check_name(const char *name, braid_error *error)
{
    if (*name && strlen(name) <= BRAID_REGIONS_MAX_NAME_BYTES)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, (braid_position){0}, "\"%.100s\" cannot be a node's name", name);
    braid_error_hint(error, "A name has 1 to %d bytes.", BRAID_REGIONS_MAX_NAME_BYTES);
    return BRAID_ERR_INVALID;
}

braid_status braid_cluster_new(braid_memory *memory, const braid_cluster_options *options, braid_cluster **out,
                               braid_error *error)
{
    *out = NULL;
    BRAID_TRY(check_name(options->name, error));
    braid_cluster *node = BRAID_NEW(memory, braid_cluster, 1);
    if (!node)
        return braid_fail_memory(error);
    node->memory = node->scratch.memory = node->parcels.arena.memory = memory;
    node->bus = options->bus;
    node->host = options->host;
    memcpy(node->name, options->name, strlen(options->name) + 1);
    node->identity = options->identity;
    node->run = braid_hash_word(0, options->seed);
    node->incarnation = braid_node_random(node);
    node->lease_us = options->lease_us > 0 ? options->lease_us : BRAID_CLUSTER_DEFAULT_LEASE_US;
    node->lease.renew_at_us = node->lease.trusted_until_us = node->store.propose_at_us = INT64_MIN;
    node->lease.rewatch_at_us = INT64_MAX;
    node->balance_interval_us = options->balance_interval_us;
    node->balance_at_us = INT64_MIN;
    const braid_bus_address address = braid_address_of(node->run);
    node->bus.listen(node->bus.self, address.text);
    *out = node;
    return BRAID_OK;
}

void braid_cluster_free(braid_cluster *node)
{
    if (!node)
        return;
    braid_adoption_fini(node);
    braid_outbox_fini(node);
    braid_requests_fini(node);
    braid_leases_fini(node);
    braid_pool_fini(&node->parcels);
    braid_buffer_fini(&node->scratch);
    braid_free(node->found.items);
    braid_free(node);
}

void braid_cluster_leave(braid_cluster *node)
{
    node->wants_to_leave = true;
}

void braid_cluster_hold(braid_cluster *node, bool is_held)
{
    node->is_held = is_held;
}

const braid_error *braid_cluster_refusal(const braid_cluster *node)
{
    return node->state == BRAID_CLUSTER_REFUSED ? &node->refusal : NULL;
}

uint64_t braid_cluster_mark(const braid_cluster *node)
{
    return node->operations;
}

bool braid_cluster_has_passed(const braid_cluster *node, uint64_t mark)
{
    return BRAID_MIN(mark, node->home.last_mark) <= node->home.effective_mark && braid_outbox_has_passed(node, mark);
}

// ---- Events

/// A message from an incarnation that is not in the view yet will be sent again.
static void see_message(braid_cluster *node, const braid_bus_event *event)
{
    braid_message_head head;
    braid_snapshot cargo;
    if (!braid_message_open(event->bytes, event->length, &head, &cargo)) {
        node->ignored++;
        return;
    }
    braid_peer *sender = head.to == node->incarnation ? braid_node_peer(node, head.from) : NULL;
    if (!sender)
        return;
    const uint64_t resends = sender->channel.resends;
    braid_channel_receive(&sender->channel, &head, cargo);
    node->resends += sender->channel.resends - resends;
}

static void see(braid_cluster *node, const braid_bus_event *event)
{
    switch (event->kind) {
    case BRAID_BUS_MESSAGE:
        see_message(node, event);
        break;
    case BRAID_BUS_ENTRY:
        if (strcmp(event->key, BRAID_VIEW_KEY) == 0)
            braid_adoption_see(node, event);
        else
            braid_leases_see(node, event);
        break;
    case BRAID_BUS_INTERRUPTED:
        node->store.is_current = node->store.has_view = false;
        node->store.revision = 0;
        break;
    case BRAID_BUS_CURRENT:
        node->store.is_current = node->store.should_propose = true;
        braid_leases_forgive(node);
        break;
    }
}

/// False if some may be left.
static bool see_events(braid_cluster *node)
{
    braid_bus_event event;
    for (size_t i = 0; i < EVENTS_A_STEP; i++) {
        if (!node->bus.next(node->bus.self, &event))
            return true;
        if (!has_stopped(node))
            see(node, &event);
    }
    return false;
}

// ---- Records

static braid_record_handler *const handlers[BRAID_RECORD_KINDS] = {
    [BRAID_RECORD_EPOCH] = braid_adoption_on_epoch,       [BRAID_RECORD_KEEP] = braid_region_on_keep,
    [BRAID_RECORD_FORGET] = braid_region_on_forget,       [BRAID_RECORD_PLACED] = braid_placement_on_placed,
    [BRAID_RECORD_ROUTING] = braid_placement_on_routing,  [BRAID_RECORD_READINGS] = braid_region_on_readings,
    [BRAID_RECORD_MATCHES] = braid_delivery_on_matches,   [BRAID_RECORD_RECEIPT] = braid_outbox_on_receipt,
    [BRAID_RECORD_RELEASE] = braid_delivery_on_release,   [BRAID_RECORD_SURVEY] = braid_survey_on_survey,
    [BRAID_RECORD_DELIVERED] = braid_outbox_on_delivered, [BRAID_RECORD_LOAD] = braid_survey_on_load,
};

/// True if it acted on any.
static bool act_on_records(braid_cluster *node, braid_peer *sender)
{
    const uint64_t before = sender->channel.taken;
    braid_channel_record record;
    while (!node->is_out_of_memory && braid_channel_peek(&sender->channel, &record)) {
        braid_record_handler *handle = record.kind < BRAID_RECORD_KINDS ? handlers[record.kind] : NULL;
        if (handle && !handle(node, sender, &record.body))
            break;
        node->ignored += !handle || record.body.damaged;
        braid_channel_take(&sender->channel, &record);
    }
    return sender->channel.taken != before;
}

/// Go on until nothing more can be done without the bus.
static void work(braid_cluster *node)
{
    for (bool is_moving = true; is_moving && !node->is_out_of_memory;) {
        braid_placement_advance(node);
        braid_outbox_advance(node);
        braid_delivery_acknowledge(node);
        is_moving = braid_channel_loop(&braid_node_peer(node, node->incarnation)->channel);
        BRAID_EACH_BIT(slot, node->peer_set)
            is_moving |= act_on_records(node, &node->peers[slot]);
        BRAID_EACH_BIT(slot, node->peer_set)
            braid_node_got(node, !braid_channel_has_failed(&node->peers[slot].channel));
    }
}

// ---- The step

static void do_chores(braid_cluster *node)
{
    node->store.should_propose = true;
    braid_survey_start(node);
    braid_outbox_trim(node);
    BRAID_EACH_BIT(slot, node->peer_set)
        braid_channel_trim(&node->peers[slot].channel);
}

static int64_t flush_channels(braid_cluster *node)
{
    int64_t due_us = INT64_MAX;
    BRAID_EACH_BIT(slot, node->peer_set) {
        braid_peer *peer = &node->peers[slot];
        if (peer->channel.there == node->incarnation)
            continue;
        const int64_t probe_us =
            braid_channel_flush(&peer->channel, &node->bus, &peer->address, &node->scratch, node->now_us);
        due_us = BRAID_MIN(due_us, probe_us);
    }
    return due_us;
}

/// Whatever was left half done goes with the incarnation. The pause keeps a starved node from churning the view.
static void recover_memory(braid_cluster *node)
{
    node->is_out_of_memory = false;
    if (node->state != BRAID_CLUSTER_MEMBER)
        return;
    braid_adoption_resign(node, BRAID_CLUSTER_JOINING);
    node->store.propose_at_us = node->now_us + node->lease_us / BRAID_LEASE_BEATS;
}

int64_t braid_cluster_step(braid_cluster *node, int64_t now_us)
{
    node->now_us = now_us;
    const bool has_seen_all = see_events(node);
    if (!has_stopped(node) && braid_leases_renew(node))
        do_chores(node);
    if (node->state == BRAID_CLUSTER_MEMBER)
        work(node);
    if (node->is_out_of_memory)
        recover_memory(node);
    const int64_t probe_us = flush_channels(node);
    braid_requests_advance(node);
    if (!has_seen_all)
        return now_us;
    if (!has_stopped(node))
        braid_proposal_advance(node);
    return has_stopped(node) && !node->requests.count ? INT64_MAX : BRAID_MIN(probe_us, node->lease.renew_at_us);
}

// ---- Figures

void braid_cluster_measure(const braid_cluster *node, braid_cluster_figures *figures)
{
    const bool is_leaving = node->wants_to_leave && !has_stopped(node);
    *figures = (braid_cluster_figures){.state = is_leaving ? BRAID_CLUSTER_LEAVING : node->state,
                                       .is_connected = node->store.is_current && braid_leases_is_trusted(node),
                                       .is_settled = node->home.is_settled,
                                       .has_founded = node->view.stamp && node->view.lineage == node->run,
                                       .epoch = node->view.epoch,
                                       .member_count = node->view.member_count,
                                       .stream_count = node->streams.count,
                                       .published = node->published,
                                       .delivered = node->delivered,
                                       .gaps = node->gaps,
                                       .resends = node->resends,
                                       .ignored = node->ignored};
    for (size_t i = 0; i < node->view.member_count; i++)
        figures->members[i] = node->view.members[i].name;
}

void braid_cluster_measure_stream(const braid_cluster *node, size_t index, braid_cluster_stream_figures *figures)
{
    const braid_cluster_stream *stream = node->streams.items[index];
    *figures = (braid_cluster_stream_figures){.declaration = stream->declaration, .regions = stream->latest.regions};
    for (size_t i = 0; i < braid_regions_count(figures->regions); i++) {
        const braid_cluster_member *owner =
            braid_view_member_named(&node->view, braid_regions_name(figures->regions, i));
        if (!owner)
            continue;
        const braid_lease_line line = braid_leases_line(node, owner->run, stream->id);
        figures->loads[i] = (braid_cluster_load){.subscriptions = line.subscriptions, .readings = line.readings};
    }
}
