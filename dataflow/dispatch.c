#include "inside.h"

#include <inttypes.h>

// With fewer filters it is quicker to ask each. Selects test a batch in tight loops, which the index beats only later.
// Sinks do not: each has all the rows copied to its junction first.
enum { FEWEST_FILTERS = 4, FEWEST_FOR_BATCHES = 32, SINK_WEIGHT = 16 };

// Fewer queries fit in the processor's cache.
enum { FEWEST_FOR_TRAILS = 256, TRAILS_AHEAD = 3 };

// The index pays while no more than one filter in so many wants a row.
enum { RARITY = 4, RARITY_IN_BATCHES = 16, ALWAYS_FEW = 16, MOST_HITS = 1 << 18 };

// What an operator emits depends on a watermark only where that crosses a multiple of its grain. So among many, those
// behind filters hear of it only then, and once in a while besides, so that they can let go of state.
enum { FEWEST_DOZERS = 32, MOVES_FOR_EACH_DOZER = 8 };

struct braid_dispatch {
    braid_box_index *index;
    BRAID_ARRAY(void *) found; // Room for every box.
    braid_edges unfiltered;
    braid_edges chosen;   // Room for every filter.
    braid_edges watchers; // The readers that need watermarks.
    braid_edges wakeful;  // Those of them that hear of every move.
    size_t sink_filters;
    int64_t due_us; // No other has anything to emit before this.
    size_t moves;   // Since all watchers were told.
    braid_memory *memory;
};

void braid_dispatch_free(braid_dispatch *dispatch)
{
    if (!dispatch)
        return;
    braid_box_index_free(dispatch->index);
    braid_free(dispatch->found.items);
    braid_free(dispatch->unfiltered.items);
    braid_free(dispatch->chosen.items);
    braid_free(dispatch->watchers.items);
    braid_free(dispatch->wakeful.items);
    braid_free(dispatch);
}

// ---- Watermarks

static bool dozes(const braid_edge *edge)
{
    return edge->is_filtered && edge->demand.grain_us != 1;
}

static void set_alarm(braid_dispatch *self, const braid_edge *edge, int64_t watermark_us)
{
    if (dozes(edge) && edge->demand.grain_us)
        self->due_us = BRAID_MIN(self->due_us, braid_grain_after(watermark_us, edge->demand.grain_us));
}

const braid_edges *braid_dispatch_watchers(braid_dispatch *dispatch, int64_t watermark_us)
{
    const size_t dozers = dispatch->watchers.count - dispatch->wakeful.count;
    if (dozers < FEWEST_DOZERS)
        return &dispatch->watchers;
    if (watermark_us < dispatch->due_us && ++dispatch->moves < dozers * MOVES_FOR_EACH_DOZER)
        return &dispatch->wakeful;
    dispatch->moves = 0;
    dispatch->due_us = BRAID_END_OF_TIME;
    for (size_t i = 0; i < dispatch->watchers.count; i++)
        set_alarm(dispatch, dispatch->watchers.items[i], watermark_us);
    return &dispatch->watchers;
}

// ---- Following changes. These give false if memory ran out, and then the node goes without.

static bool enlist(const braid_dispatch *self, braid_edges *list, braid_edge *edge, bool is_member)
{
    if (!braid_array_reserve(self->memory, list, list->count + is_member))
        return false;
    (void)braid_edges_set(list, edge, is_member);
    return true;
}

static bool file_demand(braid_dispatch *self, braid_edge *edge)
{
    const bool watches = edge->is_attached && edge->demand.needs & BRAID_NEEDS_WATERMARKS;
    if (watches)
        set_alarm(self, edge, braid_node_watermark(edge->from));
    return enlist(self, &self->watchers, edge, watches) && enlist(self, &self->wakeful, edge, watches && !dozes(edge));
}

static bool file_boxes(braid_dispatch *self, braid_edge *edge)
{
    const braid_filter *filter = &edge->filter;
    if (edge->to->is_sink)
        self->sink_filters = edge->is_attached ? self->sink_filters + 1 : self->sink_filters - 1;
    for (size_t i = 0; i < filter->cover.count; i++) {
        if (!edge->is_attached)
            braid_box_index_remove(self->index, filter->entries[i]);
        else if (!(filter->entries[i] = braid_box_index_add(self->index, filter->cover.boxes[i], edge)))
            return false;
    }
    return braid_array_reserve(self->memory, &self->found, braid_box_index_count(self->index)) &&
           braid_array_reserve(self->memory, &self->chosen, edge->from->filter_count);
}

static bool file(braid_dispatch *self, braid_edge *edge)
{
    return (edge->is_filtered ? file_boxes(self, edge) : enlist(self, &self->unfiltered, edge, edge->is_attached)) &&
           file_demand(self, edge);
}

static bool open_dispatch(braid_node *node)
{
    braid_memory *memory = node->unit->arena.memory;
    braid_dispatch *self = node->dispatch = BRAID_NEW(memory, braid_dispatch, 1);
    if (!self)
        return false;
    *self = (braid_dispatch){.index = braid_box_index_new(memory), .due_us = BRAID_NO_TIME, .memory = memory};
    bool is_whole = self->index;
    for (size_t i = 0; is_whole && i < node->readers.count; i++)
        is_whole = file(self, node->readers.items[i]);
    return is_whole;
}

static void close_dispatch(braid_node *node)
{
    braid_dispatch_free(node->dispatch);
    node->dispatch = NULL;
}

void braid_dispatch_follow_edge(braid_edge *edge)
{
    braid_node *node = edge->from;
    if (node->filter_count < FEWEST_FILTERS ||
        !(node->dispatch ? file(node->dispatch, edge) : edge->is_attached && open_dispatch(node)))
        close_dispatch(node);
}

void braid_dispatch_follow_demand(braid_edge *edge)
{
    if (edge->from->dispatch && !file_demand(edge->from->dispatch, edge))
        close_dispatch(edge->from);
}

// ---- Rows

// A row of a batch that a filter may want.
struct braid_hit {
    const struct braid_hit *next;
    uint16_t at;
};

// Shell's sort, since qsort() may allocate.
static void sort(braid_edge **edges, size_t count)
{
    size_t gap = 1;
    while (gap < count / 9)
        gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        for (size_t next = gap; next < count; next++) {
            braid_edge *edge = edges[next];
            size_t at = next;
            for (; at >= gap && braid_edge_precedes(edge, edges[at - gap]); at -= gap)
                edges[at] = edges[at - gap];
            edges[at] = edge;
        }
    }
}

static BRAID_NOINLINE void offer_hits(braid_edge *edge, const braid_batch *batch)
{
    uint16_t selection[BRAID_BATCH_ROWS];
    braid_batch wanted = {0, selection, batch->columns, batch->stamps};
    for (; edge->hits; edge->hits = edge->hits->next)
        selection[wanted.count++] = edge->hits->at;
    braid_edge_offer(edge, &wanted, edge->is_exact);
}

// The chosen filters and the readers that have none take their turns.
static void offer(const braid_node *node, size_t count, const braid_batch *batch)
{
    const braid_dispatch *self = node->dispatch;
    braid_edge **chosen = self->chosen.items;
    size_t other = 0, fetched = node->filter_count >= FEWEST_FOR_TRAILS ? 0 : count;
    sort(chosen, count);
    for (size_t i = 0; i < count; i++) {
        while (fetched < BRAID_MIN(count, i + TRAILS_AHEAD))
            braid_edge_fetch_trail(chosen[fetched++]);
        while (other < self->unfiltered.count && braid_edge_precedes(self->unfiltered.items[other], chosen[i]))
            braid_edge_offer(self->unfiltered.items[other++], batch, false);
        if (batch->count > 1)
            offer_hits(chosen[i], batch);
        else if (!i || chosen[i] != chosen[i - 1]) // Several of its boxes may hold the row.
            braid_edge_offer(chosen[i], batch, chosen[i]->is_exact);
    }
    while (other < self->unfiltered.count)
        braid_edge_offer(self->unfiltered.items[other++], batch, false);
}

static bool dispatch_row(const braid_node *node, const braid_batch *row)
{
    const braid_dispatch *self = node->dispatch;
    const size_t count = braid_box_index_stab_at(self->index, row->columns, braid_batch_at(row, 0), self->found.items);
    if (count > node->filter_count / RARITY && (count > ALWAYS_FEW || count > node->filter_count))
        return false;
    for (size_t i = 0; i < count; i++)
        self->chosen.items[i] = self->found.items[i];
    offer(node, count, row);
    return true;
}

// What it costs to ask all filters about a batch, in selects.
static size_t weight_in_batches(const braid_node *node)
{
    return node->filter_count + node->dispatch->sink_filters * (SINK_WEIGHT - 1);
}

// Give each filter the list of its rows, going from the last to the first. False if there are too many.
static bool find_hits(const braid_node *node, const braid_batch *batch, size_t *chosen)
{
    const braid_dispatch *self = node->dispatch;
    for (size_t done = 0, hits = 0; done < batch->count; done++) {
        const uint16_t at = (uint16_t)braid_batch_at(batch, batch->count - 1 - done);
        const size_t count = braid_box_index_stab_at(self->index, batch->columns, at, self->found.items);
        hits += count;
        if (hits > BRAID_MIN((done + ALWAYS_FEW) * weight_in_batches(node) / RARITY_IN_BATCHES, MOST_HITS))
            return false;
        struct braid_hit *hit = braid_arena_take(&node->step.turn->scratch, count * sizeof *hit);
        if (!hit)
            return false;
        for (size_t i = 0; i < count; i++, hit++) {
            braid_edge *edge = self->found.items[i];
            *hit = (struct braid_hit){edge->hits, at};
            if (!edge->hits)
                self->chosen.items[(*chosen)++] = edge;
            if (!edge->hits || edge->hits->at != at)
                edge->hits = hit;
        }
    }
    return true;
}

static BRAID_NOINLINE bool dispatch_batch(const braid_node *node, const braid_batch *batch)
{
    braid_arena *scratch = &node->step.turn->scratch;
    const braid_arena_mark mark = braid_arena_here(scratch);
    size_t chosen = 0;
    const bool pays = find_hits(node, batch, &chosen);
    if (pays)
        offer(node, chosen, batch);
    for (size_t i = 0; !pays && i < chosen; i++)
        node->dispatch->chosen.items[i]->hits = NULL;
    braid_arena_rewind(scratch, mark);
    return pays;
}

bool braid_dispatch_rows(const braid_node *node, const braid_batch *batch)
{
    if (batch->count == 1)
        return dispatch_row(node, batch);
    return weight_in_batches(node) >= FEWEST_FOR_BATCHES && dispatch_batch(node, batch);
}

void braid_edge_describe_index(const braid_edge *edge, bool analyze, braid_buffer *out)
{
    if (!edge->is_filtered || !edge->from->dispatch)
        return;
    braid_buffer_print(out, "indexed%s, among %zu filters", edge->is_exact ? "" : " in part", edge->from->filter_count);
    if (analyze)
        braid_buffer_print(out, ": it has been given %" PRIu64 " of those rows", braid_counter_get(&edge->rows));
    braid_buffer_add_char(out, '\n');
}
