// A node's readers, and the rows that they have had.
#include "inside.h"

// A condition with more alternatives is indexed by boxes that hold several each.
enum { MOST_BOXES = 32 };

size_t braid_edges_set(braid_edges *list, braid_edge *edge, bool is_member)
{
    size_t at = 0;
    for (size_t end = list->count; at < end;) {
        const size_t middle = (at + end) / 2;
        if (braid_edge_precedes(list->items[middle], edge))
            at = middle + 1;
        else
            end = middle;
    }
    if (is_member == (at < list->count && list->items[at] == edge))
        return at;
    if (is_member) {
        memmove(list->items + at + 1, list->items + at, (list->count++ - at) * sizeof edge);
        list->items[at] = edge;
    } else {
        memmove(list->items + at, list->items + at + 1, (--list->count - at) * sizeof edge);
    }
    return at;
}

bool braid_edge_find_filter(braid_edge *edge, braid_arena *arena)
{
    const braid_expr *condition = edge->to->plan->filter;
    braid_filter *filter = &edge->filter;
    if (!condition || edge->wire->kind != BRAID_WIRE_STREAM || edge->to->unit->flow->options.without_index)
        return true;
    if (!braid_condition_cover(arena, condition, MOST_BOXES, &filter->cover))
        return false;
    edge->is_filtered = !filter->cover.count || filter->cover.boxes->count;
    edge->is_exact = edge->is_filtered && filter->cover.is_exact;
    filter->entries = BRAID_ARENA_NEW(arena, braid_box_entry *, filter->cover.count);
    return filter->entries;
}

static void note_only_reader(braid_node *node)
{
    node->only_reader = node->readers.count == 1 ? node->readers.items[0] : NULL;
}

size_t braid_edge_set_attached(braid_edge *edge, bool is_attached)
{
    braid_node *node = edge->from;
    const size_t at = braid_edges_set(&node->readers, edge, is_attached);
    note_only_reader(node);
    edge->is_attached = is_attached;
    node->filter_count = is_attached ? node->filter_count + edge->is_filtered : node->filter_count - edge->is_filtered;
    braid_edge_follow_state(edge);
    braid_dispatch_follow_edge(edge);
    return at;
}

void braid_node_hand_over_readers(braid_node *node, braid_node *heir)
{
    for (size_t i = 0; i < node->readers.count; i++) {
        braid_edge *edge = heir->readers.items[heir->readers.count++] = node->readers.items[i];
        edge->is_attached = false;
        braid_edge_follow_state(edge);
        edge->from = heir;
        edge->is_attached = true;
        braid_edge_follow_state(edge);
    }
    note_only_reader(heir);
    heir->filter_count = node->filter_count;
    heir->dispatch = node->dispatch;
    node->dispatch = NULL;
}

// ---- Counting
//
// A filter is not told of the rows that the index rules out, so its counts follow that of the node which it reads.
// While one runs it is kept as its difference from that, beside a mark, in one word that can be read at any time.

#define RUNS (UINT64_C(1) << 63)

static uint64_t read_follower(const braid_edge *edge, const braid_counter *follower)
{
    const uint64_t word = braid_counter_get(follower);
    return word & RUNS ? (word + braid_counter_get(&edge->from->rows_out)) & ~RUNS : word;
}

static void set_running(const braid_edge *edge, braid_counter *follower, bool runs)
{
    const uint64_t count = read_follower(edge, follower);
    braid_counter_set(follower, runs ? (count - braid_counter_get(&edge->from->rows_out)) | RUNS : count);
}

void braid_edge_follow_state(braid_edge *edge)
{
    if (!edge->is_filtered)
        return;
    set_running(edge, &edge->filter.rows, edge->is_attached && !edge->skips && !edge->to->unit->failed);
    set_running(edge, &edge->filter.skipped, edge->is_attached && edge->skips);
}

uint64_t braid_edge_rows(const braid_edge *edge)
{
    return edge->is_filtered ? read_follower(edge, &edge->filter.rows) : braid_counter_get(&edge->rows);
}

uint64_t braid_edge_rows_skipped(const braid_edge *edge)
{
    return read_follower(edge, &edge->filter.skipped);
}
