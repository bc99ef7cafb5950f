// Changing the flow between two rows. All the strands that a change touches are locked and become one. Whatever can
// fail is done first, so that the rest only moves pointers; and no step looks at units that the change leaves alone.
#include "inside.h"

typedef struct {
    braid_flow *flow;
    braid_change *changes, *end;
    braid_strand *strand;
    braid_resharing resharing;
    int64_t locked_ns;
} rewiring;

#define EACH_CHANGE(change, work) for (braid_change * (change) = (work)->changes; (change) < (work)->end; (change)++)

// ---- Making ready

// Every source can cause a reject, so while the rejects have readers there is one strand.
static bool involves_rejects(const rewiring *work)
{
    const braid_unit *rejects = work->flow->rejects;
    bool involves = rejects && rejects->nodes->readers.count;
    EACH_CHANGE(change, work)
        if (change->next)
            BRAID_EACH_EDGE(edge, change->next)
                involves |= edge->from->unit == rejects;
    return involves;
}

static void lock_all_touched(const rewiring *work, braid_lockset *locks)
{
    if (involves_rejects(work))
        braid_lockset_add_all(locks);
    EACH_CHANGE(change, work) {
        if (change->previous)
            braid_lockset_add(locks, braid_unit_strand(change->previous));
        if (change->next)
            BRAID_EACH_EDGE(edge, change->next)
                braid_lockset_add(locks, braid_unit_strand(edge->from->unit));
    }
}

// The largest of the locked strands, with an inbox if any of them has one; or a new one. NULL if memory ran out.
static braid_strand *choose_survivor(braid_lockset *locks)
{
    braid_strand *largest = locks->strands;
    bool needs_inbox = false;
    for (braid_strand *strand = locks->strands; strand; strand = strand->next_listed) {
        largest = strand->unit_count >= largest->unit_count ? strand : largest;
        needs_inbox |= atomic_load(&strand->inbox) != NULL;
    }
    if (largest)
        return !needs_inbox || braid_strand_open_inbox(largest) == BRAID_OK ? largest : NULL;
    braid_strand *strand = braid_strand_new(locks->flow);
    if (strand)
        braid_lockset_adopt(locks, strand);
    return strand;
}

static bool reserve_readers(braid_node *node, size_t more)
{
    node->coming_readers += more;
    return braid_array_reserve(node->unit->arena.memory, &node->readers, node->readers.count + node->coming_readers);
}

static bool reserve(const rewiring *work)
{
    braid_flow *flow = work->flow;
    size_t units = flow->units.count;
    EACH_CHANGE(change, work)
        units += change->next && !change->previous;
    pthread_mutex_lock(&flow->roster);
    bool whole = braid_array_reserve(flow->options.memory, &flow->units, units);
    pthread_mutex_unlock(&flow->roster);
    EACH_CHANGE(change, work) {
        if (change->next && change->previous)
            whole = whole &&
                    reserve_readers(braid_unit_root(change->next), braid_unit_root(change->previous)->readers.count);
        if (change->next)
            BRAID_EACH_EDGE(edge, change->next)
                whole = whole && reserve_readers(edge->from, 1);
    }
    return whole;
}

// ---- The graph

static void set_attached(rewiring *work, braid_unit *unit, bool is_attached)
{
    BRAID_EACH_EDGE(edge, unit) {
        edge->from->coming_readers = 0;
        if (braid_edge_is_reader(edge) && braid_edge_set_attached(edge, is_attached) < BRAID_MOST_SHARING_READERS)
            braid_resharing_add(&work->resharing, edge->from);
    }
}

static void put_on_roster(braid_unit *unit, size_t place)
{
    unit->flow->units.items[place] = unit;
    unit->place_in_roster = place;
}

static void dismiss(rewiring *work, const braid_change *change)
{
    braid_unit *unit = change->previous;
    braid_flow *flow = work->flow;
    set_attached(work, unit, false);
    if (unit->source) {
        unit->nodes->demand = (braid_demand){0};
        braid_source_follow_demand(unit);
    }
    braid_resharing_add(&work->resharing, braid_unit_root(unit));
    braid_strand_remove_unit(work->strand, unit);
    put_on_roster(change->next ? change->next : flow->units.items[--flow->units.count], unit->place_in_roster);
}

static void take_place(rewiring *work, braid_unit *next, const braid_unit *previous)
{
    braid_node *root = braid_unit_root(next);
    braid_node_hand_over_readers(braid_unit_root(previous), root);
    root->coming_readers = 0;
    braid_resharing_add(&work->resharing, root);
    for (size_t i = 0; i < root->readers.count; i++)
        braid_node_widen_demand(root, root->readers.items[i]->demand);
    memcpy(&next->record, &previous->record, sizeof next->record);
    braid_counter_set(&next->record.earlier_in, braid_unit_rows_in(previous));
    braid_counter_set(&next->record.earlier_out, braid_unit_rows_out(previous));
    braid_counter_set(&next->record.skipped, braid_unit_rows_skipped(previous));
    braid_unit_mark_paused(next, previous->paused);
    if (previous->spec.is_sink && previous->failed)
        braid_unit_mark_failed(next);
}

static void enrol(rewiring *work, const braid_change *change)
{
    braid_unit *unit = change->next;
    braid_strand_add_unit(work->strand, unit);
    if (unit->spec.rest)
        braid_strand_note_unrested(work->strand, unit);
    set_attached(work, unit, true);
    braid_unit_analyse(unit);
    if (change->previous)
        take_place(work, unit, change->previous);
    else
        put_on_roster(unit, work->flow->units.count++);
}

static void change_graph(rewiring *work)
{
    pthread_mutex_lock(&work->flow->roster);
    for (const braid_change *change = work->end; change-- > work->changes;)
        if (change->previous)
            dismiss(work, change);
    EACH_CHANGE(change, work)
        if (change->next)
            enrol(work, change);
    pthread_mutex_unlock(&work->flow->roster);
    EACH_CHANGE(change, work) {
        if (change->previous)
            braid_unit_withdraw_demands(change->previous, change->next);
        if (change->previous && change->next)
            braid_unit_rejoin_readers(change->next, change->previous);
    }
    braid_strand_order_sinks(work->strand);
}

// ---- The whole

static braid_status rewire(rewiring *work, braid_lockset *locks)
{
    lock_all_touched(work, locks);
    work->locked_ns = braid_steady_clock_ns();
    BRAID_TRY(locks->status);
    work->strand = reserve(work) ? choose_survivor(locks) : NULL;
    if (!work->strand)
        return BRAID_ERR_NO_MEMORY;
    for (braid_strand *strand = locks->strands; strand; strand = strand->next_listed)
        if (strand != work->strand)
            braid_strand_absorb(work->strand, strand);
    braid_strand_rest(work->strand);
    change_graph(work);
    EACH_CHANGE(change, work)
        if (change->next && change->previous)
            braid_change_hand_over(change);
    EACH_CHANGE(change, work)
        if (change->next)
            braid_unit_catch_up(change->next);
    return BRAID_OK;
}

braid_status braid_flow_apply(braid_flow *flow, braid_change *changes, size_t count)
{
    if (!count)
        return BRAID_OK;
    rewiring work = {.flow = flow, .changes = changes, .end = changes + count};
    braid_lockset locks;
    BRAID_TRY(braid_lockset_open(&locks, flow));
    const braid_status status = rewire(&work, &locks);
    atomic_store(&flow->last_hold_ns, braid_steady_clock_ns() - work.locked_ns);
    braid_lockset_release(&locks);
    braid_resharing_finish(&work.resharing);
    braid_lockset_close(&locks);
    return status;
}

// Stopping allocates nothing, so only the flow's patience can run out.
void braid_flow_stop(braid_flow *flow, braid_unit *unit)
{
    braid_change change = {.previous = unit};
    while (braid_flow_apply(flow, &change, 1) == BRAID_ERR_STATE)
        continue;
}

int64_t braid_flow_last_hold_ns(const braid_flow *flow)
{
    return atomic_load(&flow->last_hold_ns);
}
