// What a new unit starts with: the state of the one whose place it takes, its tables, and its inputs' watermarks.
#include "inside.h"

braid_node *braid_unit_find_heir(const braid_unit *unit, uint64_t fingerprint)
{
    BRAID_EACH_NODE(node, unit)
        if (node->op && !node->inherited && node->op->fingerprint == fingerprint)
            return node;
    return NULL;
}

static braid_node *find_kin(const braid_unit *unit, const braid_operator *old)
{
    BRAID_EACH_NODE(node, unit)
        if (node->op && !node->inherited && old->kinship && node->op->kinship == old->kinship)
            return node;
    return NULL;
}

static bool is_twin(const braid_node *a, const braid_node *b)
{
    return a->op && b->op && a->op->fingerprint && a->op->fingerprint == b->op->fingerprint;
}

static braid_node *find_double(const braid_unit *unit, const braid_node *of)
{
    BRAID_EACH_NODE(node, unit)
        if (!node->inherited && is_twin(node, of) && node->wording == of->wording)
            return node;
    return NULL;
}

/// Whether some operator has twins in the other unit, and is worded as none of them.
static bool has_reworded(const braid_unit *unit, const braid_unit *other)
{
    BRAID_EACH_NODE(node, unit)
        if (node->op && node->op->fingerprint && braid_unit_find_heir(other, node->op->fingerprint) &&
            !find_double(other, node))
            return true;
    return false;
}

static void hand_over_state(braid_change *change, braid_node *node, braid_node *heir, bool had_snapshots)
{
    node->was_reset = !heir;
    if (!heir)
        return;
    heir->inherited = true;
    if (had_snapshots)
        braid_node_forgo_snapshots(heir);
    const braid_status status = heir->op->fingerprint == node->op->fingerprint
                                    ? braid_operator_take_over(heir->op, node->op, heir->step.turn)
                                    : braid_operator_inherit(heir->op, node->op, heir->step.turn);
    if (status != BRAID_OK)
        braid_unit_fail(change->next, status);
}

// An operator that keeps a copy of a table leaves it to one that would make the same copy of the same table.
static void hand_over_copy(braid_unit *next, const braid_edge *old)
{
    braid_operator *giver = old->to->op;
    BRAID_EACH_EDGE(edge, next) {
        braid_operator *taker = edge->to->op;
        if (edge->wire->kind == BRAID_WIRE_CHANGES && !edge->replayed && edge->from == old->from && edge->from->op &&
            taker && taker->class == giver->class && taker->class->adopt_copy &&
            taker->class->adopt_copy(taker, giver)) {
            edge->replayed = true;
            return;
        }
    }
}

// Twins, such as two sums with different filters, have one fingerprint. Where some have only come, gone or moved they
// are told apart by their wording, and where they have been edited by their order.
void braid_change_hand_over(braid_change *change)
{
    const bool had_snapshots = braid_unit_has_had_snapshots(change->previous);
    const bool edited = has_reworded(change->previous, change->next) && has_reworded(change->next, change->previous);
    BRAID_EACH_NODE(node, change->previous)
        if (node->op && node->op->fingerprint)
            hand_over_state(change, node, edited ? NULL : find_double(change->next, node), had_snapshots);
    BRAID_EACH_NODE(node, change->previous)
        if (node->op && node->was_reset)
            hand_over_state(change, node, braid_unit_find_heir(change->next, node->op->fingerprint), had_snapshots);
    BRAID_EACH_NODE(node, change->previous) {
        if (node->op && node->was_reset)
            hand_over_state(change, node, find_kin(change->next, node->op), had_snapshots);
        change->reset |= node->was_reset;
    }
    BRAID_EACH_EDGE(edge, change->previous)
        if (edge->wire->kind == BRAID_WIRE_CHANGES && edge->to->op)
            hand_over_copy(change->next, edge);
}

const char *braid_change_reset_label(const braid_change *change, size_t i)
{
    if (change->reset)
        BRAID_EACH_NODE(node, change->previous)
            if (node->was_reset && i-- == 0)
                return node->label;
    return NULL;
}

// Watermarks have not been carried through operators that had no use for them, so they are fetched from further up.
static void fetch_watermark(braid_edge *edge, uint64_t search)
{
    braid_node *from = edge->from;
    const bool may_lag = from->op && !from->op->class->advance && edge->demand.needs & BRAID_NEEDS_WATERMARKS;
    if (may_lag && from->search != search) {
        from->search = search;
        BRAID_EACH_INPUT(above, from)
            if (braid_edge_carries_stream(above))
                fetch_watermark(above, search);
    }
    braid_edge_pass_watermark(edge, braid_node_watermark(from));
}

void braid_unit_catch_up(braid_unit *unit)
{
    braid_strand *strand = braid_unit_strand(unit);
    BRAID_EACH_EDGE(edge, unit)
        if (edge->wire->kind == BRAID_WIRE_CHANGES && !edge->replayed)
            braid_edge_replay(edge);
    braid_step_begin_empty(strand, unit);
    BRAID_EACH_EDGE(edge, unit) {
        if (edge->wire->kind == BRAID_WIRE_STREAM)
            fetch_watermark(edge, ++strand->flow->searches);
        else if (edge->wire->kind == BRAID_WIRE_SNAPSHOT && edge->replayed)
            braid_edge_pass_watermark(edge, BRAID_END_OF_TIME);
    }
    braid_strand_settle(strand);
}
