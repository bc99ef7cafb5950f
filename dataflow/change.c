// Changing the flow between two rows. All the strands that a change touches are locked and become one. Whatever can
// fail is done first, so that the rest only moves pointers.
#include "inside.h"

#define EACH_EDGE(edge, unit)                                                                                        \
    for (braid_node *edge##_at = (unit)->nodes; edge##_at < (unit)->nodes + (unit)->node_count; edge##_at++)         \
        for (braid_edge * (edge) = edge##_at->inputs; (edge) && (edge) < edge##_at->inputs + edge##_at->input_count; \
             (edge)++)

// A snapshot is no reader: it gets the table's rows once, and none of its changes.
static bool is_reader(const braid_edge *edge)
{
    return edge->wire->kind != BRAID_WIRE_SNAPSHOT;
}

static void lock_strand_of(const braid_unit *unit)
{
    braid_strand *strand = atomic_load(&unit->strand);
    if (strand)
        braid_strand_lock(strand);
}

// Every source can cause a reject, so while the rejects have readers there is one strand.
static bool involves_rejects(const braid_flow *flow, const braid_change *changes, size_t count)
{
    bool involves = flow->rejects && flow->rejects->nodes->readers.count;
    for (size_t i = 0; i < count; i++)
        if (changes[i].next)
            EACH_EDGE(edge, changes[i].next)
                involves |= edge->from->unit == flow->rejects;
    return involves;
}

static void lock_all_touched(braid_flow *flow, const braid_change *changes, size_t count)
{
    const bool all = involves_rejects(flow, changes, count);
    for (braid_strand *strand = flow->strands; strand && all; strand = strand->next_in_flow)
        if (strand->in_use)
            braid_strand_lock(strand);
    for (const braid_change *change = changes; change < changes + count; change++) {
        if (change->previous)
            lock_strand_of(change->previous);
        if (change->next)
            EACH_EDGE(edge, change->next)
                lock_strand_of(edge->from->unit);
    }
}

// The largest of the locked strands, with an inbox if any of them has one; or a new one. NULL if memory ran out.
static braid_strand *choose_survivor(braid_flow *flow)
{
    braid_strand *largest = NULL;
    bool needs_inbox = false;
    for (braid_strand *strand = flow->strands; strand; strand = strand->next_in_flow) {
        if (strand->locked && (!largest || strand->unit_count >= largest->unit_count))
            largest = strand;
        needs_inbox |= strand->locked && atomic_load(&strand->inbox);
    }
    if (!largest)
        return braid_strand_new(flow);
    return !needs_inbox || braid_strand_open_inbox(largest) == BRAID_OK ? largest : NULL;
}

static bool reserve_readers(braid_node *node, size_t more)
{
    node->coming_readers += more;
    return braid_array_reserve(node->unit->arena.memory, &node->readers, node->readers.count + node->coming_readers);
}

static bool reserve(braid_flow *flow, const braid_change *changes, size_t count)
{
    size_t units = flow->units.count;
    for (size_t i = 0; i < count; i++)
        units += changes[i].next != NULL;
    pthread_mutex_lock(&flow->roster);
    bool whole = braid_array_reserve(flow->options.memory, &flow->units, units);
    pthread_mutex_unlock(&flow->roster);
    for (const braid_change *change = changes; whole && change < changes + count; change++) {
        if (!change->next)
            continue;
        if (change->previous)
            whole = reserve_readers(braid_unit_root(change->next), braid_unit_root(change->previous)->readers.count);
        EACH_EDGE(edge, change->next)
            whole = whole && reserve_readers(edge->from, 1);
    }
    return whole;
}

// Readers are kept in the order in which their queries were made.
static void attach(braid_edge *edge)
{
    braid_node *from = edge->from;
    size_t at = from->readers.count++;
    for (; at && from->readers.items[at - 1]->to->unit->spec.order > edge->to->unit->spec.order; at--)
        from->readers.items[at] = from->readers.items[at - 1];
    from->readers.items[at] = edge;
    from->readers_changed = true;
    from->coming_readers = 0;
}

static void detach(const braid_edge *edge)
{
    braid_node *from = edge->from;
    size_t at = from->readers.count - 1;
    while (from->readers.items[at] != edge)
        at--;
    memmove(from->readers.items + at, from->readers.items + at + 1, (--from->readers.count - at) * sizeof edge);
    from->readers_changed = true;
    braid_node_drop_ahead(from);
}

static void enrol(braid_strand *strand, braid_unit *unit)
{
    braid_flow *flow = strand->flow;
    braid_strand_add_unit(strand, unit);
    if (unit->spec.rest)
        braid_strand_note_unrested(strand, unit);
    EACH_EDGE(edge, unit)
        if (is_reader(edge))
            attach(edge);
    pthread_mutex_lock(&flow->roster);
    flow->units.items[flow->units.count++] = unit;
    pthread_mutex_unlock(&flow->roster);
}

static void dismiss(braid_strand *strand, braid_unit *unit)
{
    braid_flow *flow = strand->flow;
    EACH_EDGE(edge, unit)
        if (is_reader(edge))
            detach(edge);
    braid_unit **place = &strand->units;
    while (*place != unit)
        place = &(*place)->next_in_strand;
    *place = unit->next_in_strand;
    strand->unit_count--;
    pthread_mutex_lock(&flow->roster);
    size_t at = flow->units.count - 1;
    while (flow->units.items[at] != unit)
        at--;
    flow->units.items[at] = flow->units.items[--flow->units.count];
    atomic_store(&unit->strand, NULL);
    pthread_mutex_unlock(&flow->roster);
}

static braid_node *find_heir(const braid_unit *next, const braid_operator *old)
{
    for (braid_node *node = next->nodes; node < next->nodes + next->node_count; node++)
        if (node->op && !node->inherited && node->op->class == old->class && node->op->fingerprint == old->fingerprint)
            return node;
    return NULL;
}

static void hand_over(braid_strand *strand, braid_change *change)
{
    const braid_unit *previous = change->previous;
    for (const braid_node *node = previous->nodes; node < previous->nodes + previous->node_count; node++) {
        if (!node->op || !node->op->fingerprint)
            continue;
        braid_node *heir = find_heir(change->next, node->op);
        const braid_status status = heir ? braid_operator_take_over(heir->op, node->op, &strand->turn) : BRAID_OK;
        change->reset |= !heir;
        if (heir)
            heir->inherited = true;
        if (status != BRAID_OK)
            braid_unit_fail(change->next, status);
    }
    braid_node *old_root = braid_unit_root(previous);
    for (size_t i = 0; i < old_root->readers.count; i++) {
        old_root->readers.items[i]->from = braid_unit_root(change->next);
        attach(old_root->readers.items[i]);
    }
}

// A new unit gets its tables, and learns how far its inputs have come.
static void catch_up(braid_strand *strand, braid_unit *unit)
{
    EACH_EDGE(edge, unit)
        if (edge->wire->kind == BRAID_WIRE_CHANGES)
            braid_edge_replay(edge);
    braid_step_begin_empty(strand, unit);
    EACH_EDGE(edge, unit)
        if (edge->wire->kind == BRAID_WIRE_STREAM)
            braid_edge_pass_watermark(edge, edge->from->watermark_us);
    braid_strand_settle(strand);
}

static void rewire(braid_strand *strand, braid_change *changes, size_t count)
{
    for (size_t i = count; i-- > 0;)
        if (changes[i].previous)
            dismiss(strand, changes[i].previous);
    for (braid_change *change = changes; change < changes + count; change++) {
        if (change->next)
            enrol(strand, change->next);
        if (change->next && change->previous)
            hand_over(strand, change);
    }
    braid_strand_analyse(strand);
    for (size_t i = 0; i < count; i++)
        if (changes[i].next)
            catch_up(strand, changes[i].next);
}

braid_status braid_flow_apply(braid_flow *flow, braid_change *changes, size_t count)
{
    pthread_mutex_lock(&flow->control);
    lock_all_touched(flow, changes, count);
    braid_strand *survivor = reserve(flow, changes, count) ? choose_survivor(flow) : NULL;
    for (braid_strand *strand = flow->strands; strand && survivor; strand = strand->next_in_flow)
        if (strand->locked && strand != survivor)
            braid_strand_absorb(survivor, strand);
    if (survivor) {
        braid_strand_rest(survivor);
        rewire(survivor, changes, count);
    }
    for (braid_strand *strand = flow->strands; strand; strand = strand->next_in_flow) {
        if (strand->locked && strand->unit_count)
            braid_strand_unlock(strand);
        else if (strand->locked)
            braid_strand_retire(strand);
    }
    pthread_mutex_unlock(&flow->control);
    return survivor ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}
