// Junctions put rows that have come by different edges back into the order of the rows that caused them.
#include "inside.h"

// Room that has grown beyond this stays with its edge. If it went round, all the room of a junction would grow as much.
enum { MOST_LENT_ROWS = 16 };

// Copies of the rows that an edge holds at its junction.
struct braid_held_rows {
    BRAID_ARRAY(braid_value) values;
    BRAID_ARRAY(braid_stamp) stamps;
    braid_arena bytes;
    size_t passed;
    bool has_unmet;   // Some of them may not meet the reader's filter.
    braid_edge *edge; // NULL while it holds nothing.
    braid_held_rows *next_spare;

    // While several edges are merged.
    uint64_t sequence;
    size_t place;
    braid_held_rows *later[2];
};

// ---- Holding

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

static braid_junction *junction_of(braid_strand *strand, const braid_edge *edge)
{
    return edge->to->is_sink ? &strand->sinks : &edge->to->junction;
}

static bool holds_rows(const braid_edge *edge)
{
    return edge->held && edge->held->edge;
}

// Call this before the edge gets something to hold.
static void queue_edge(braid_strand *strand, braid_edge *edge)
{
    braid_junction *junction = junction_of(strand, edge);
    braid_edge **place = &junction->edges;
    if (holds_rows(edge) || edge->holds_watermark)
        return;
    if (!*place && junction != &strand->sinks)
        queue_junction(strand, junction);
    if (*place && goes_before(junction->last, edge))
        place = &junction->last->next_waiting;
    while (*place && goes_before(*place, edge))
        place = &(*place)->next_waiting;
    edge->next_waiting = *place;
    *place = edge;
    if (!edge->next_waiting)
        junction->last = edge;
}

static bool copy_rows(braid_held_rows *held, const braid_batch *batch, size_t width, size_t *bytes)
{
    braid_memory *memory = held->bytes.memory;
    if (!braid_array_reserve(memory, &held->values, held->values.count + batch->count * width + 1) ||
        !braid_array_reserve(memory, &held->stamps, held->stamps.count + batch->count))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        const size_t at = braid_batch_at(batch, i);
        braid_value *row = held->values.items + held->values.count;
        if (!braid_batch_keep_row(batch, width, at, &held->bytes, row))
            return false;
        *bytes += braid_row_size(row, width);
        held->values.count += width;
        held->stamps.items[held->stamps.count++] = batch->stamps[at];
    }
    return true;
}

// NULL if memory ran out.
static braid_held_rows *lend_room(braid_strand *strand, const braid_edge *edge)
{
    braid_junction *junction = junction_of(strand, edge);
    braid_held_rows *held = junction->spare;
    if (held) {
        junction->spare = held->next_spare;
        return held;
    }
    braid_memory *memory = edge->to->is_sink ? &strand->memory : edge->to->unit->spec.memory;
    held = BRAID_NEW(memory, braid_held_rows, 1);
    if (held)
        held->bytes.memory = memory;
    return held;
}

static void clear_room(braid_junction *junction, braid_edge *edge)
{
    braid_held_rows *held = edge->held;
    held->values.count = held->stamps.count = held->passed = 0;
    held->has_unmet = false;
    held->edge = NULL;
    braid_arena_rewind(&held->bytes, (braid_arena_mark){0});
    if (held->stamps.capacity > MOST_LENT_ROWS)
        return;
    held->next_spare = junction->spare;
    junction->spare = held;
    edge->held = NULL;
}

static void free_room(braid_held_rows *held)
{
    if (!held)
        return;
    braid_free(held->values.items);
    braid_free(held->stamps.items);
    braid_arena_fini(&held->bytes);
    braid_free(held);
}

void braid_junction_shrink(braid_junction *junction)
{
    while (junction->spare) {
        braid_held_rows *held = junction->spare;
        junction->spare = held->next_spare;
        free_room(held);
    }
}

void braid_node_free_room(braid_node *node)
{
    braid_junction_shrink(&node->junction);
    BRAID_EACH_INPUT(edge, node) {
        free_room(edge->held);
        edge->held = NULL;
    }
}

// False if memory ran out.
static bool start_holding(braid_strand *strand, braid_edge *edge)
{
    edge->held = edge->held ? edge->held : lend_room(strand, edge);
    if (!edge->held)
        return false;
    queue_edge(strand, edge);
    edge->held->edge = edge;
    return true;
}

void braid_junction_hold_rows(braid_edge *edge, const braid_batch *batch, bool is_met)
{
    braid_strand *strand = braid_node_strand(edge->to);
    if (!braid_node_takes_rows(edge->to))
        return;
    if (start_holding(strand, edge) && copy_rows(edge->held, batch, edge->from->width, &strand->held_bytes))
        edge->held->has_unmet |= !is_met;
    else
        braid_unit_fail(edge->to->unit, BRAID_ERR_NO_MEMORY);
}

void braid_junction_hold_watermark(braid_edge *edge)
{
    if (!braid_node_takes_rows(edge->to))
        return;
    queue_edge(braid_node_strand(edge->to), edge);
    edge->holds_watermark = true;
}

// ---- Draining

static uint64_t next_sequence(const braid_held_rows *held)
{
    return held->passed < held->stamps.count ? held->stamps.items[held->passed].sequence : UINT64_MAX;
}

// Deliver an edge's rows up to a sequence number, which is left out.
static inline void pass_on(braid_strand *strand, braid_held_rows *held, uint64_t end)
{
    braid_edge *edge = held->edge;
    const size_t width = edge->from->width;
    const braid_arena_mark mark = braid_arena_here(&strand->turn.scratch);
    braid_column *columns = braid_arena_take(&strand->turn.scratch, width * sizeof *columns);
    if (!columns)
        braid_unit_fail(edge->to->unit, BRAID_ERR_NO_MEMORY);
    while (next_sequence(held) < end) {
        const size_t first = held->passed;
        while (held->passed - first < BRAID_BATCH_ROWS && next_sequence(held) < end)
            held->passed++;
        if (!columns)
            continue;
        braid_columns_view(columns, width, held->values.items + first * width, width);
        braid_edge_deliver(edge, &(braid_batch){held->passed - first, NULL, columns, held->stamps.items + first},
                           !held->has_unmet);
    }
    braid_arena_rewind(&strand->turn.scratch, mark);
}

static bool is_earlier(const braid_held_rows *a, const braid_held_rows *b)
{
    return a->sequence != b->sequence ? a->sequence < b->sequence : a->place < b->place;
}

// Two skew heaps as one.
static inline braid_held_rows *meld(braid_held_rows *a, braid_held_rows *b)
{
    braid_held_rows *root, **place = &root;
    while (a && b) {
        braid_held_rows *first = is_earlier(a, b) ? a : b;
        b = first == a ? b : a;
        a = first->later[1];
        first->later[1] = first->later[0];
        *place = first;
        place = &first->later[0];
    }
    *place = a ? a : b;
    return root;
}

// The heap with these rows in it, if one of them is before the end.
static braid_held_rows *await_turn(braid_held_rows *heap, braid_held_rows *held, uint64_t end)
{
    held->sequence = next_sequence(held);
    held->later[0] = held->later[1] = NULL;
    return held->sequence < end ? meld(heap, held) : heap;
}

// Each edge goes on until another's turn comes.
static BRAID_NOINLINE void merge(braid_strand *strand, braid_edge *edges, uint64_t end)
{
    braid_held_rows *heap = NULL;
    size_t place = 0;
    for (braid_edge *edge = edges; edge; edge = edge->next_waiting) {
        if (holds_rows(edge)) {
            edge->held->place = place++;
            heap = await_turn(heap, edge->held, end);
        }
    }
    while (heap) {
        braid_held_rows *held = heap;
        heap = meld(held->later[0], held->later[1]);
        pass_on(strand, held, heap ? heap->sequence + (held->place < heap->place) : end);
        heap = await_turn(heap, held, end);
    }
}

void braid_junction_drain(braid_strand *strand, braid_junction *junction)
{
    braid_edge *edges = junction->edges;
    const bool is_sinks = junction == &strand->sinks;
    const bool has_one_cause = strand->admission.count <= 1; // Then rows go as their edges do.
    const uint64_t end = is_sinks ? strand->halted_from : UINT64_MAX;
    junction->edges = NULL;
    if (!has_one_cause)
        merge(strand, edges, end);
    for (const braid_edge *edge = edges; has_one_cause && edge; edge = edge->next_waiting)
        if (holds_rows(edge))
            pass_on(strand, edge->held, end);
    for (braid_edge *edge = edges; edge; edge = edge->next_waiting) {
        const bool advances = is_sinks ? edge->holds_watermark : !edge->next_waiting;
        edge->holds_watermark = false;
        if (holds_rows(edge))
            clear_room(junction, edge);
        if (advances)
            braid_node_advance(edge->to);
    }
}
