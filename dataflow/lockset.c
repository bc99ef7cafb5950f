// Holding several strands at once, for a change or a checkpoint.
#include "inside.h"

#include <time.h>

static bool take_control(braid_flow *flow)
{
    if (!flow->options.patience_us)
        return pthread_mutex_lock(&flow->control) == 0;
    const int64_t until_us = braid_wall_clock_us() + flow->options.patience_us;
    const struct timespec until = {until_us / BRAID_SECOND_US, until_us % BRAID_SECOND_US * 1000};
    return pthread_mutex_timedlock(&flow->control, &until) == 0;
}

braid_status braid_lockset_open(braid_lockset *set, braid_flow *flow)
{
    const int64_t patience_ns = flow->options.patience_us * 1000;
    *set =
        (braid_lockset){.flow = flow, .deadline_ns = patience_ns ? braid_steady_clock_ns() + patience_ns : INT64_MAX};
    return take_control(flow) ? BRAID_OK : BRAID_ERR_STATE;
}

void braid_lockset_adopt(braid_lockset *set, braid_strand *strand)
{
    strand->next_listed = set->strands;
    set->strands = strand;
}

void braid_lockset_add(braid_lockset *set, braid_strand *strand)
{
    if (!strand || strand->locked || set->status != BRAID_OK)
        return;
    if (braid_strand_lock(strand, set->deadline_ns))
        braid_lockset_adopt(set, strand);
    else
        set->status = BRAID_ERR_STATE;
}

void braid_lockset_add_all(braid_lockset *set)
{
    for (braid_strand *strand = set->flow->strands; strand; strand = strand->next_in_flow)
        if (strand->in_use)
            braid_lockset_add(set, strand);
}

void braid_lockset_release(braid_lockset *set)
{
    while (set->strands) {
        braid_strand *strand = set->strands;
        set->strands = strand->next_listed;
        if (strand->unit_count)
            braid_strand_unlock(strand);
        else
            braid_strand_retire(strand);
    }
}

void braid_lockset_close(braid_lockset *set)
{
    braid_lockset_release(set);
    pthread_mutex_unlock(&set->flow->control);
}
