// The end of a step: what has waited at the junctions goes on, and the sinks come last.
#include "inside.h"

static void drain_operators(braid_strand *strand)
{
    while (strand->waiting) {
        braid_junction *junction = strand->waiting;
        strand->waiting = junction->next;
        braid_junction_drain(strand, junction);
    }
}

static BRAID_NOINLINE void settle_slowly(braid_strand *strand)
{
    drain_operators(strand);
    if (strand->rejects.count) {
        strand->reporting = true;
        braid_rejects_report(strand);
        drain_operators(strand);
        strand->reporting = false;
    }
    if (strand->sinks.edges)
        braid_junction_drain(strand, &strand->sinks);
}

void braid_strand_settle(braid_strand *strand)
{
    if (BRAID_UNLIKELY(strand->waiting || strand->sinks.edges || strand->rejects.count))
        settle_slowly(strand);
    if (BRAID_UNLIKELY(!braid_flow_has_room(strand->flow, 0)))
        braid_flow_shed_largest(strand->flow, 0);
    if (BRAID_UNLIKELY(atomic_load_explicit(&strand->has_casualties, memory_order_relaxed)))
        braid_strand_bury(strand);
}
