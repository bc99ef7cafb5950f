// What a transaction has done to the graph.
#include "../inside.h"

#include <stdlib.h>

// By subject first, so that the changes to one subject lie together.
static int by_quad(const void *a, const void *b)
{
    const braid_quad *x = &((const braid_graph_change *)a)->quad, *y = &((const braid_graph_change *)b)->quad;
    const braid_term_id pairs[][2] = {
        {x->subject, y->subject}, {x->predicate, y->predicate}, {x->object, y->object}, {x->graph, y->graph}};
    for (size_t i = 0; i < BRAID_COUNT(pairs); i++)
        if (pairs[i][0] != pairs[i][1])
            return pairs[i][0] < pairs[i][1] ? -1 : 1;
    return 0;
}

// A quad is added and removed by turns, so their balance says what has become of it.
static size_t cancel_out(braid_graph_change *changes, size_t count)
{
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        ptrdiff_t balance = 0;
        for (; end < count && by_quad(&changes[first], &changes[end]) == 0; end++)
            balance += changes[end].added ? 1 : -1;
        if (balance)
            changes[kept++] = (braid_graph_change){changes[first].quad, balance > 0};
    }
    return kept;
}

void braid_difference_condense(braid_difference *difference)
{
    if (difference->count)
        qsort(difference->items, difference->count, sizeof *difference->items, by_quad);
    difference->count = cancel_out(difference->items, difference->count);
}

braid_status braid_difference_extend(braid_difference *difference, const braid_graph *edit, braid_arena *arena)
{
    size_t count;
    const braid_graph_change *changes = braid_graph_changes(edit, &count);
    const size_t total = difference->count + count;
    if (!count)
        return BRAID_OK;
    braid_graph_change *all = braid_arena_take(arena, total * sizeof *all);
    if (!all)
        return BRAID_ERR_NO_MEMORY;
    memcpy(all, changes, count * sizeof *all);
    for (size_t i = 0; i < difference->count; i++)
        all[count + i] = difference->items[i];
    *difference = (braid_difference){all, total, total};
    braid_difference_condense(difference);
    return BRAID_OK;
}
