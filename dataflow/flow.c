#include "inside.h"

enum { LOOK_NS = 1000 * 1000 };

braid_flow *braid_flow_new(const braid_flow_options *options)
{
    braid_flow *flow = braid_allocate_lines(options->memory, sizeof *flow);
    if (!flow)
        return NULL;
    flow->options = *options;
    flow->options.memory_limit_bytes = options->memory_limit_bytes ? options->memory_limit_bytes : SIZE_MAX;
    flow->has_workers = braid_scheduler_workers(options->scheduler);
    const int64_t wall_us = braid_flow_wall_us(flow);
    flow->offset_checked_us = braid_flow_steady_us(flow);
    flow->arrival_offset_us = wall_us - flow->offset_checked_us;
    pthread_mutex_init(&flow->control, NULL);
    pthread_mutex_init(&flow->roster, NULL);
    const braid_source_spec rejects = {.name = "braid_rejects",
                                       .read_width = braid_rejects_schema.count,
                                       .schema = braid_rejects_schema,
                                       .time_column = braid_rejects_schema.count + 1};
    if (braid_source_new(flow, &rejects, &flow->rejects) == BRAID_OK)
        return flow;
    braid_flow_free(flow);
    return NULL;
}

// False if callbacks have pushed meanwhile, perhaps to a strand that had been passed already.
static bool pass_through_every_strand(braid_flow *flow)
{
    const uint64_t deferred = atomic_load(&flow->deferred_pushes);
    for (braid_strand *strand = flow->strands; strand; strand = strand->next_in_flow) {
        if (strand->in_use) {
            (void)braid_strand_lock(strand, INT64_MAX);
            braid_strand_unlock(strand);
        }
    }
    return atomic_load(&flow->deferred_pushes) == deferred;
}

// While what callbacks push is chased, other pushers wait, so that the chase ends.
void braid_flow_flush(braid_flow *flow)
{
    pthread_mutex_lock(&flow->control);
    if (!pass_through_every_strand(flow)) {
        braid_gate_hold(flow);
        while (!pass_through_every_strand(flow))
            continue;
        braid_gate_let_go(flow);
    }
    pthread_mutex_unlock(&flow->control);
}

void braid_flow_close(braid_flow *flow)
{
    atomic_store(&flow->halted, true);
    braid_flow_flush(flow);
    for (braid_strand *strand = flow->strands; strand; strand = strand->next_in_flow)
        braid_task_await(&strand->task);
    for (size_t i = 0; i < flow->units.count; i++)
        for (size_t node = 0; node < flow->units.items[i]->node_count; node++)
            braid_node_drop_shared_fork(&flow->units.items[i]->nodes[node]);
}

void braid_flow_free(braid_flow *flow)
{
    if (!flow)
        return;
    braid_unit_free(flow->rejects);
    while (flow->strands) {
        braid_strand *strand = flow->strands;
        flow->strands = strand->next_in_flow;
        braid_strand_free(strand);
    }
    braid_free(flow->units.items);
    pthread_mutex_destroy(&flow->control);
    pthread_mutex_destroy(&flow->roster);
    braid_free(flow);
}

bool braid_flow_halted(const braid_flow *flow)
{
    return atomic_load_explicit(&flow->halted, memory_order_relaxed);
}

uint64_t braid_flow_reject_count(const braid_flow *flow)
{
    return atomic_load(&flow->reject_count);
}

braid_unit *braid_flow_rejects(braid_flow *flow)
{
    return flow->rejects;
}

// False if a blocked sink holds up a unit of that name, or with NULL any.
static bool lock_unless_held_up(braid_strand *strand, const char *name)
{
    while (!braid_strand_lock(strand, braid_steady_clock_ns() + LOOK_NS))
        if (braid_flow_is_held_up(strand->flow, name))
            return false;
    return true;
}

bool braid_flow_is_moving(braid_flow *flow)
{
    for (unsigned turn = 0; pthread_mutex_trylock(&flow->control) != 0; turn++) {
        if (braid_flow_is_held_up(flow, NULL))
            return false;
        braid_back_off(turn);
    }
    bool is_moving = true;
    for (braid_strand *strand = flow->strands; strand && is_moving; strand = strand->next_in_flow)
        if (strand->in_use && (is_moving = lock_unless_held_up(strand, NULL)))
            braid_strand_unlock(strand);
    pthread_mutex_unlock(&flow->control);
    return is_moving;
}

static void tick_unless_held_up(braid_unit *source)
{
    braid_strand *strand = atomic_load(&source->strand);
    if (!lock_unless_held_up(strand, source->spec.name))
        return;
    braid_admit_tick(source);
    braid_strand_unlock(strand);
}

// The units change only under `control`.
static bool visit_ticking(braid_flow *flow, bool tick)
{
    bool any = false;
    if (!atomic_load(&flow->ticking_sources))
        return false;
    pthread_mutex_lock(&flow->control);
    for (size_t i = 0; i < flow->units.count && (tick || !any); i++) {
        braid_unit *unit = flow->units.items[i];
        if (!unit->source || !atomic_load(&unit->source->ticks) || atomic_load(&unit->source->closed))
            continue;
        any = true;
        if (tick)
            tick_unless_held_up(unit);
    }
    pthread_mutex_unlock(&flow->control);
    return any;
}

bool braid_flow_tick(braid_flow *flow)
{
    return visit_ticking(flow, true);
}

bool braid_flow_needs_ticks(braid_flow *flow)
{
    return visit_ticking(flow, false);
}
