// Among thousands of queries, the one that a row matches is seldom in the processor's cache. The row would meet its
// parts one after another, and wait for each. So a filter notes where they lie, and they are all fetched at once.
//
// A trail is only a hint, and is never read through. It may be out of date, and is noted again now and then.
#include "inside.h"

enum { OPERATOR_BYTES = 5 * BRAID_CACHE_LINE, VISITS_PER_NOTE = 64 };

static void note(braid_trail *trail, const void *start, size_t size)
{
    const char *line = (const char *)start - (uintptr_t)start % BRAID_CACHE_LINE;
    for (; start && line < (const char *)start + size && trail->count < BRAID_TRAIL_LINES; line += BRAID_CACHE_LINE)
        trail->lines[trail->count++] = line;
}

static void note_sink(braid_trail *trail, const braid_node *sink)
{
    note(trail, sink->op, sizeof *sink->op + sizeof(void *));
    for (size_t i = 0; i < BRAID_COUNT(sink->unit->spec.touched); i++)
        note(trail, sink->unit->spec.touched[i], 1);
    if (sink->rests)
        note(trail, &sink->unit->unrested, 1);
}

// It ends where the way forks.
static void note_way(braid_trail *trail, const braid_edge *edge)
{
    trail->count = 0;
    while (edge && trail->count < BRAID_TRAIL_LINES) {
        const braid_node *node = edge->to;
        note(trail, node, 1);
        if (node->is_sink)
            note_sink(trail, node);
        else
            note(trail, node->op, OPERATOR_BYTES);
        edge = node->only_reader;
        note(trail, edge, 1);
    }
}

void braid_edge_fetch_trail(braid_edge *edge)
{
    braid_trail *trail = &edge->trail;
    for (size_t offset = 0; offset < offsetof(braid_edge, ticket); offset += BRAID_CACHE_LINE)
        __builtin_prefetch((char *)edge + offset);
    if (BRAID_UNLIKELY(trail->visits++ % VISITS_PER_NOTE == 0))
        note_way(trail, edge);
    for (size_t i = 0; i < trail->count; i++)
        __builtin_prefetch(trail->lines[i]);
}
