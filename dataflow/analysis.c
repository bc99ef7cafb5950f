// What follows from the graph's shape: where rows meet again, and what each source has to do for its readers.
//
// Invariant: an edge's demand is its reader's own together with that of the reader's readers, and a node's demand is
// that of its edges together. So a change is passed upstream only as far as it makes a difference.
#include "inside.h"

int64_t braid_common_grain(int64_t a, int64_t b)
{
    return b ? braid_common_grain(b, a % b) : a;
}

static braid_demand combine(braid_demand a, braid_demand b)
{
    const unsigned needs = a.needs | b.needs | (a.sink && b.sink && a.sink != b.sink ? BRAID_NEEDS_SINK_ORDER : 0);
    const braid_unit *sink = a.sink ? a.sink : b.sink;
    return (braid_demand){needs, braid_common_grain(a.grain_us, b.grain_us),
                          needs & BRAID_NEEDS_SINK_ORDER ? NULL : sink};
}

static bool same(braid_demand a, braid_demand b)
{
    return a.needs == b.needs && a.grain_us == b.grain_us && a.sink == b.sink;
}

static braid_demand own_demand(const braid_node *node)
{
    const braid_operator *op = node->plan;
    if (op->relays_time && !(node->demand.needs & BRAID_NEEDS_PROGRESS))
        return (braid_demand){0};
    const bool waits = op->grain_us || (op->reads_time && node->input_count > 1);
    const unsigned needs = (op->class->advance ? BRAID_NEEDS_WATERMARKS : 0) |
                           (op->reads_time || op->grain_us ? BRAID_NEEDS_TIMES : 0) |
                           (waits ? BRAID_NEEDS_PROGRESS : 0) | (op->reads_clock ? BRAID_NEEDS_CLOCK : 0);
    return (braid_demand){needs, op->grain_us, node->unit->spec.is_sink ? node->unit : NULL};
}

static unsigned hidden_columns_read(const braid_edge *edge)
{
    const braid_source *source = edge->from->unit->source;
    if (!source || source->time_kind == BRAID_TIME_MIRRORED)
        return 0;
    if (edge->wire->wants_all)
        return BRAID_NEEDS_ROW_COLUMN | BRAID_NEEDS_TIME_COLUMN;
    const bool *hidden = edge->wire->wanted ? edge->wire->wanted + source->spec.schema.count : NULL;
    return hidden ? (hidden[0] ? BRAID_NEEDS_ROW_COLUMN : 0) | (hidden[1] ? BRAID_NEEDS_TIME_COLUMN : 0) : 0;
}

// The rejects of a step come before its rows at the sinks, so even one sink of theirs has to wait.
void braid_source_follow_demand(braid_unit *unit)
{
    braid_source *source = unit->source;
    const braid_demand demand = unit->nodes->demand;
    const braid_operator *compute = source->spec.compute;
    const bool by_arrival = source->time_kind == BRAID_TIME_OF_ARRIVAL, shows_all = compute || source->tap.rows;
    source->next_cut_us = demand.grain_us ? BRAID_NO_TIME : BRAID_END_OF_TIME;
    source->reads_wall = (compute && compute->reads_clock) || demand.needs & BRAID_NEEDS_CLOCK;
    source->reads_row = shows_all || demand.needs & BRAID_NEEDS_ROW_COLUMN;
    source->reads_arrival =
        shows_all || demand.needs & (BRAID_NEEDS_TIME_COLUMN | (by_arrival ? BRAID_NEEDS_TIMES : 0));

    const bool ticks = demand.needs & BRAID_NEEDS_PROGRESS && (by_arrival || source->spec.idle_timeout_us);
    if (atomic_exchange(&source->ticks, ticks) != ticks)
        atomic_fetch_add(&unit->flow->ticking_sources, ticks ? 1 : -1);
    const bool crowds = demand.needs & BRAID_NEEDS_SINK_ORDER || (unit == unit->flow->rejects && demand.sink);
    if (crowds != source->crowds_sinks)
        braid_unit_strand(unit)->crowding_sources += crowds ? 1 : -1;
    source->crowds_sinks = crowds;
}

// Only a node's first input looks past it, so no node is visited twice. The other inputs follow that one.
static int64_t awaited_through(const braid_edge *edge)
{
    const braid_node *to = edge->to;
    if (!braid_edge_carries_stream(edge) || !(edge->demand.needs & BRAID_NEEDS_PROGRESS))
        return BRAID_NO_TIME;
    if (to->is_sink)
        return BRAID_END_OF_TIME;
    const bool consults_table = to->plan->class->adopt_copy;
    int64_t awaited_us = consults_table || edge == to->inputs ? braid_node_awaited_watermark(to) : BRAID_NO_TIME;
    BRAID_EACH_INPUT(other, to)
        if (!consults_table && other != edge && braid_edge_carries_stream(other))
            awaited_us = BRAID_MAX(awaited_us, braid_node_watermark(other->from));
    return awaited_us;
}

int64_t braid_node_awaited_watermark(const braid_node *node)
{
    int64_t awaited_us = BRAID_NO_TIME;
    for (size_t i = 0; i < node->readers.count; i++) {
        const int64_t through_us = awaited_through(node->readers.items[i]);
        awaited_us = BRAID_MAX(awaited_us, through_us);
    }
    return awaited_us;
}

static void pass_upstream(braid_node *node, bool widens)
{
    if (node->unit->source) {
        braid_source_follow_demand(node->unit);
        return;
    }
    if (node->op)
        node->op->is_time_read = node->demand.needs & BRAID_NEEDS_PROGRESS;
    const braid_demand demand = combine(own_demand(node), node->demand);
    BRAID_EACH_INPUT(edge, node) {
        if (!braid_edge_is_reader(edge))
            continue;
        edge->demand = demand;
        edge->demand.needs |= hidden_columns_read(edge);
        braid_dispatch_follow_demand(edge);
        if (widens)
            braid_node_widen_demand(edge->from, edge->demand);
        else
            braid_node_narrow_demand(edge->from);
    }
}

void braid_node_widen_demand(braid_node *node, braid_demand more)
{
    const braid_demand demand = combine(node->demand, more);
    if (same(demand, node->demand))
        return;
    node->demand = demand;
    pass_upstream(node, true);
}

// It cannot have grown, so the search ends as soon as the readers so far ask for as much as before.
void braid_node_narrow_demand(braid_node *node)
{
    braid_demand demand = {0};
    for (size_t i = 0; i < node->readers.count && !same(demand, node->demand); i++)
        demand = combine(demand, node->readers.items[i]->demand);
    if (same(demand, node->demand))
        return;
    node->demand = demand;
    pass_upstream(node, false);
}

// The edge in the same place of another unit, if it comes from the same node outside them both; or NULL. This finds
// the match whenever only expressions have changed.
static const braid_edge *find_twin(const braid_edge *edge, const braid_unit *other)
{
    const size_t at = (size_t)(edge->to - edge->to->unit->nodes);
    if (!other || at >= other->node_count || edge->input >= other->nodes[at].input_count)
        return NULL;
    const braid_edge *twin = &other->nodes[at].inputs[edge->input];
    return twin->from == edge->from ? twin : NULL;
}

static bool is_matched(const braid_edge *edge, const braid_unit *successor)
{
    const braid_edge *twin = find_twin(edge, successor);
    return twin && same(combine(twin->demand, edge->demand), twin->demand);
}

void braid_unit_withdraw_demands(const braid_unit *unit, const braid_unit *successor)
{
    BRAID_EACH_EDGE(edge, unit)
        if (braid_edge_is_reader(edge) && braid_unit_strand(edge->from->unit) && !is_matched(edge, successor))
            braid_node_narrow_demand(edge->from);
}

// Whether this walk has been at the edge's origin, or above it, by another input.
static bool crosses(const braid_edge *edge, uint64_t walk, size_t input)
{
    if (!braid_edge_is_reader(edge))
        return false;
    braid_node *node = edge->from;
    if (node->walk == walk)
        return node->walked_input != input;
    node->walk = walk;
    node->walked_input = input;
    BRAID_EACH_INPUT(above, node)
        if (crosses(above, walk, input))
            return true;
    return false;
}

static bool inputs_share_a_source(const braid_node *node)
{
    const uint64_t walk = ++node->unit->flow->walks;
    for (size_t i = 0; node->input_count > 1 && i < node->input_count; i++)
        if (crosses(&node->inputs[i], walk, i))
            return true;
    return false;
}

static void place_junction(braid_node *node)
{
    const braid_unit *unit = node->unit;
    const bool meets = unit->spec.is_sink ? braid_unit_strand(unit)->sinks_meet : inputs_share_a_source(node);
    BRAID_EACH_INPUT(edge, node)
        edge->meets = meets;
}

static void rejoin_below(const braid_node *node, uint64_t search)
{
    for (size_t i = 0; i < node->readers.count; i++) {
        braid_node *reader = node->readers.items[i]->to;
        if (reader->search == search)
            continue;
        reader->search = search;
        place_junction(reader);
        rejoin_below(reader, search);
    }
}

// A junction that is no longer needed does no harm, so only new sources matter.
void braid_unit_rejoin_readers(const braid_unit *unit, const braid_unit *previous)
{
    bool reads_more = false;
    BRAID_EACH_EDGE(edge, unit)
        reads_more |= edge->from->unit != unit && !find_twin(edge, previous);
    if (reads_more)
        rejoin_below(braid_unit_root(unit), ++unit->flow->searches);
}

void braid_unit_analyse(braid_unit *unit)
{
    for (size_t i = unit->node_count; i-- > 0;) {
        place_junction(&unit->nodes[i]);
        pass_upstream(&unit->nodes[i], true);
    }
}

// Sinks also wait for the end of a step if a reject in it may halt the flow.
void braid_strand_order_sinks(braid_strand *strand)
{
    const bool meet = strand->flow->options.strict || strand->crowding_sources;
    for (braid_unit *unit = strand->units; unit && meet != strand->sinks_meet; unit = unit->next_in_strand)
        if (unit->spec.is_sink)
            unit->nodes->inputs->meets = meet;
    strand->sinks_meet = meet;
}
