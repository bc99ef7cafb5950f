/// Balancing. The leader, which is the oldest owner, asks the owners for their loads when leases show that boxes have
/// come or gone, and proposes what the stream's balancer makes of them. Two leaders at once would only waste a
/// proposal.
#include "node.h"

static bool is_leader(const braid_cluster *node)
{
    for (size_t i = 0; i < node->view.member_count; i++)
        if (!node->view.members[i].is_leaving)
            return node->view.members[i].incarnation == node->incarnation;
    return false;
}

static void free_reports(braid_cluster_stream *stream)
{
    for (size_t slot = 0; slot < BRAID_CLUSTER_MAX_NODES; slot++) {
        braid_free(stream->reports[slot]);
        stream->reports[slot] = NULL;
    }
}

void braid_survey_abandon(braid_cluster_stream *stream)
{
    free_reports(stream);
    braid_regions_free(stream->balanced);
    stream->balanced = NULL;
    stream->unreported = 0;
}

/// The same for as long as a survey would find the same.
static uint64_t name_survey(const braid_cluster *node, const braid_cluster_stream *stream)
{
    uint64_t name = node->view.stamp;
    for (size_t i = 0; i < node->view.member_count; i++)
        name = braid_hash_word(name, braid_leases_line(node, node->view.members[i].run, stream->id).changes);
    return name;
}

static void start(braid_cluster *node, braid_cluster_stream *stream)
{
    const uint64_t survey = name_survey(node, stream);
    const size_t count = braid_regions_count(stream->latest.regions);
    if (count < 2 || survey == stream->survey || stream->unreported || stream->balanced)
        return;
    stream->survey = survey;
    node->balance_at_us = braid_add_clamped(node->now_us, node->balance_interval_us);
    for (size_t i = 0; i < count; i++) {
        braid_peer *owner = &node->peers[stream->latest.slots[i]];
        stream->unreported |= owner->bit;
        braid_channel_put(&owner->channel, BRAID_RECORD_SURVEY, stream->id, survey);
    }
}

void braid_survey_start(braid_cluster *node)
{
    if (node->home.is_settled && node->now_us >= node->balance_at_us && is_leader(node))
        for (size_t i = 0; i < node->streams.count; i++)
            start(node, node->streams.items[i]);
}

bool braid_survey_on_survey(braid_cluster *node, braid_peer *sender, braid_snapshot *body)
{
    const braid_cluster_stream *stream = braid_node_stream(node, braid_load_word(body));
    const uint64_t survey = braid_load_word(body);
    const size_t own = stream ? braid_regions_find(stream->latest.regions, node->name) : BRAID_REGIONS_NOBODY;
    if (own == BRAID_REGIONS_NOBODY)
        return true;
    braid_load *load = braid_allocate_raw(node->memory, sizeof *load);
    if (!load)
        return braid_node_got(node, false);
    braid_extent region[BRAID_REGIONS_MAX_ATTRIBUTES];
    braid_regions_bounds(stream->latest.regions, own, region);
    braid_region_measure(stream, region, load);
    braid_buffer *out = braid_channel_begin(&sender->channel, BRAID_RECORD_LOAD);
    braid_save_word(out, stream->id);
    braid_save_word(out, survey);
    braid_load_encode(load, out);
    braid_channel_end(&sender->channel);
    braid_free(load);
    return true;
}

static void balance(braid_cluster *node, braid_cluster_stream *stream)
{
    const braid_load *loads[BRAID_CLUSTER_MAX_NODES];
    for (size_t i = 0; i < braid_regions_count(stream->latest.regions); i++)
        loads[i] = stream->reports[stream->latest.slots[i]];
    bool has_moved = false;
    if (braid_regions_copy(stream->latest.regions, &stream->balanced, NULL) != BRAID_OK ||
        braid_regions_balance(stream->balanced, stream->declaration.balancer, loads, &has_moved, NULL) != BRAID_OK)
        stream->survey = 0; // To be tried again.
    if (has_moved)
        node->store.should_propose = true;
    else
        braid_survey_abandon(stream);
    free_reports(stream);
}

bool braid_survey_on_load(braid_cluster *node, braid_peer *sender, braid_snapshot *body)
{
    braid_cluster_stream *stream = braid_node_stream(node, braid_load_word(body));
    if (!stream || braid_load_word(body) != stream->survey || !(stream->unreported & sender->bit))
        return true;
    braid_load *load = braid_allocate_raw(node->memory, sizeof *load);
    if (!load)
        return braid_node_got(node, false);
    body->damaged = braid_load_decode(body->next, (size_t)(body->end - body->next), load, NULL) != BRAID_OK ||
                    load->attribute_count != stream->declaration.attribute_count;
    if (body->damaged)
        braid_free(load);
    else
        stream->reports[sender - node->peers] = load;
    stream->unreported &= ~sender->bit;
    if (!stream->unreported)
        balance(node, stream);
    return true;
}
