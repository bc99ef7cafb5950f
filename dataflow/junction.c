// Junctions put rows that have come by different edges back into the order of the rows that caused them.
#include "inside.h"

// Junctions and edges come to wait in about their order, so the end of each list is tried first.
static void queue_junction(braid_strand *strand, braid_junction *junction)
{
    braid_junction **place = &strand->waiting;
    if (*place && strand->last_waiting->rank < junction->rank)
        place = &strand->last_waiting->next;
    while (*place && (*place)->rank < junction->rank)
        place = &(*place)->next;
    junction->next = *place;
    *place = junction;
    if (!junction->next)
        strand->last_waiting = junction;
}

static bool goes_before(const braid_edge *a, const braid_edge *b)
{
    if (a->precedence != b->precedence)
        return a->precedence < b->precedence;
    if (a->order != b->order)
        return a->order < b->order;
    return a->to != b->to ? a->to->junction.rank < b->to->junction.rank : a->input < b->input;
}

static void queue_edge(braid_strand *strand, braid_edge *edge)
{
    braid_junction *junction = edge->to->unit->spec.is_sink ? &strand->sinks : &edge->to->junction;
    braid_edge **place = &junction->edges;
    if (!*place && junction != &strand->sinks)
        queue_junction(strand, junction);
    if (*place && goes_before(junction->last, edge))
        place = &junction->last->next_waiting;
    while (*place && goes_before(*place, edge))
        place = &(*place)->next_waiting;
    edge->next_waiting = *place;
    *place = edge;
    edge->waiting = true;
    if (!edge->next_waiting)
        junction->last = edge;
}

static bool copy_rows(braid_held *held, const braid_batch *batch, size_t width, size_t *bytes)
{
    braid_memory *memory = held->bytes.memory;
    if (!braid_array_reserve(memory, &held->values, held->values.count + batch->count * width + 1) ||
        !braid_array_reserve(memory, &held->stamps, held->stamps.count + batch->count))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        braid_value *row = held->values.items + held->values.count;
        braid_columns_gather(batch->columns, width, at, row);
        for (braid_value *value = row; value < row + width; value++) {
            if (value->length)
                value->bytes = braid_arena_copy(&held->bytes, value->bytes, value->length);
            if (value->length && !value->bytes)
                return false;
        }
        *bytes += braid_row_size(row, width);
        held->values.count += width;
        held->stamps.items[held->stamps.count++] = batch->stamps[at];
    }
    return true;
}

void braid_junction_hold(braid_edge *edge, const braid_batch *batch)
{
    braid_strand *strand = BRAID_OWNER(edge->to->step.turn, braid_strand, turn);
    if (!edge->to->op || edge->to->op->finished)
        return;
    if (!edge->waiting)
        queue_edge(strand, edge);
    if (batch && !copy_rows(&edge->held, batch, edge->from->width, &strand->held_bytes))
        braid_unit_fail(edge->to->unit, BRAID_ERR_NO_MEMORY);
}

static uint64_t next_sequence(const braid_edge *edge)
{
    const braid_held *held = &edge->held;
    return held->passed < held->stamps.count ? held->stamps.items[held->passed].sequence : UINT64_MAX;
}

// Deliver an edge's rows up to a sequence number, which is left out.
static inline void pass_on(braid_strand *strand, braid_edge *edge, uint64_t end)
{
    braid_held *held = &edge->held;
    const size_t width = edge->from->width;
    const braid_arena_mark mark = braid_arena_here(&strand->turn.scratch);
    braid_column *columns = braid_arena_take(&strand->turn.scratch, width * sizeof *columns);
    if (!columns)
        braid_unit_fail(edge->to->unit, BRAID_ERR_NO_MEMORY);
    while (next_sequence(edge) < end) {
        const size_t first = held->passed;
        while (held->passed - first < BRAID_BATCH_ROWS && next_sequence(edge) < end)
            held->passed++;
        if (!columns)
            continue;
        braid_columns_view(columns, width, held->values.items + first * width, width);
        braid_edge_deliver(edge, &(braid_batch){held->passed - first, NULL, columns, held->stamps.items + first},
                           !edge->holds_unmet);
    }
    braid_arena_rewind(&strand->turn.scratch, mark);
}

static bool is_earlier(const braid_edge *a, const braid_edge *b)
{
    return a->in_heap.sequence != b->in_heap.sequence ? a->in_heap.sequence < b->in_heap.sequence
                                                      : a->in_heap.place < b->in_heap.place;
}

// Two skew heaps as one.
static inline braid_edge *meld(braid_edge *a, braid_edge *b)
{
    braid_edge *root, **place = &root;
    while (a && b) {
        braid_edge *first = is_earlier(a, b) ? a : b;
        b = first == a ? b : a;
        a = first->in_heap.later[1];
        first->in_heap.later[1] = first->in_heap.later[0];
        *place = first;
        place = &first->in_heap.later[0];
    }
    *place = a ? a : b;
    return root;
}

// Make an edge a heap of its own. False if it has no row before the end.
static bool await_turn(braid_edge *edge, uint64_t end)
{
    edge->in_heap.sequence = next_sequence(edge);
    edge->in_heap.later[0] = edge->in_heap.later[1] = NULL;
    return edge->in_heap.sequence < end;
}

// Each edge goes on until another's turn comes.
static BRAID_NOINLINE void merge(braid_strand *strand, braid_edge *edges, uint64_t end)
{
    braid_edge *heap = NULL;
    size_t place = 0;
    for (braid_edge *edge = edges; edge; edge = edge->next_waiting) {
        edge->in_heap.place = place++;
        if (await_turn(edge, end))
            heap = meld(heap, edge);
    }
    while (heap) {
        braid_edge *edge = heap;
        heap = meld(edge->in_heap.later[0], edge->in_heap.later[1]);
        pass_on(strand, edge, heap ? heap->in_heap.sequence + (edge->in_heap.place < heap->in_heap.place) : end);
        if (await_turn(edge, end))
            heap = meld(heap, edge);
    }
}

void braid_junction_drain(braid_strand *strand, braid_junction *junction)
{
    braid_edge *edges = junction->edges;
    const bool is_sinks = junction == &strand->sinks;
    junction->edges = NULL;
    const uint64_t end = is_sinks ? strand->halted_from : UINT64_MAX;
    if (strand->admission.count <= 1) // All rows have one cause, so they go as their edges do.
        for (braid_edge *edge = edges; edge; edge = edge->next_waiting)
            pass_on(strand, edge, end);
    else
        merge(strand, edges, end);
    for (braid_edge *edge = edges; edge; edge = edge->next_waiting) {
        braid_held *held = &edge->held;
        held->values.count = held->stamps.count = held->passed = 0;
        braid_arena_rewind(&held->bytes, (braid_arena_mark){0});
        edge->waiting = edge->holds_unmet = false;
        if (is_sinks || !edge->next_waiting)
            braid_node_advance(edge->to);
    }
}

void braid_held_fini(braid_held *held)
{
    braid_free(held->values.items);
    braid_free(held->stamps.items);
    braid_arena_fini(&held->bytes);
    *held = (braid_held){.bytes = held->bytes};
}
