// What follows from a strand's shape: where rows meet again, and what each source has to do for its readers.
#include "inside.h"

typedef struct {
    braid_unit *unit;
    bool reads_time;
    bool waits_for_time; // To emit rows, or in a join to let go of those of its other inputs.
    size_t sinks;
} survey;

static int64_t common_grain(int64_t a, int64_t b)
{
    return b ? common_grain(b, a % b) : a;
}

static void join_inputs(braid_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        node->inputs[i].junction = &node->junction;
}

static bool visit(braid_node *node, survey *found)
{
    braid_source *source = found->unit->source;
    const braid_operator *op = node->op;
    if (node->visitor == found->unit) {
        join_inputs(node);
    } else {
        node->visitor = found->unit;
        found->sinks += node->unit->spec.is_sink;
        found->reads_time |= op && (op->reads_time || op->grain_us);
        found->waits_for_time |= op && (op->grain_us || (op->reads_time && node->input_count > 1));
        source->reads_wall |= op && op->reads_clock;
        source->grain_us = common_grain(source->grain_us, op ? op->grain_us : 0);
        for (size_t i = 0; i < node->readers.count; i++)
            node->passes_time |= visit(node->readers.items[i]->to, found);
    }
    return braid_node_takes_time(node);
}

static bool is_wanted(const braid_node *node, size_t column)
{
    for (size_t i = 0; i < node->readers.count; i++) {
        const bool *wanted = node->readers.items[i]->wire->wanted;
        if (wanted && wanted[column])
            return true;
    }
    return false;
}

// Returns how many sinks the source reaches.
static size_t survey_source(braid_unit *unit)
{
    braid_source *source = unit->source;
    const braid_source_spec *spec = &source->spec;
    const bool follows_arrival = spec->time_column == spec->schema.count + 1;
    survey found = {.unit = unit};
    source->grain_us = 0;
    source->reads_wall = spec->compute && spec->compute->reads_clock;
    visit(unit->nodes, &found);
    source->next_cut_us = source->grain_us ? BRAID_NO_TIME : BRAID_END_OF_TIME;
    source->reads_row = spec->compute || is_wanted(unit->nodes, spec->schema.count);
    source->reads_arrival =
        spec->compute || is_wanted(unit->nodes, spec->schema.count + 1) || (follows_arrival && found.reads_time);
    atomic_store(&source->ticks, found.waits_for_time && (follows_arrival || spec->idle_timeout_us));
    return found.sinks;
}

void braid_node_drop_ahead(braid_node *node)
{
    if (node->ahead)
        braid_ahead_fini(node->ahead);
    node->ahead = NULL;
    braid_arena_fini(&node->ahead_arena);
}

// If memory runs out, the selects fork each on its own.
void braid_node_share_forks(braid_node *node)
{
    BRAID_ARRAY(braid_operator *) selects = {0};
    bool whole = true;
    braid_node_drop_ahead(node);
    node->readers_changed = false;
    for (size_t i = 0; whole && i < node->readers.count; i++) {
        braid_operator *op = node->readers.items[i]->to->op;
        if (op && braid_select_may_fork(op))
            whole = braid_arena_push(&node->ahead_arena, &selects, op);
    }
    if (whole && selects.count > 1)
        node->ahead = braid_ahead_new(&node->ahead_arena, selects.items, selects.count);
}

static void reset(braid_node *node)
{
    node->visitor = NULL;
    node->passes_time = false;
    for (size_t i = 0; i < node->input_count; i++)
        node->inputs[i].junction = NULL;
    if (node->readers_changed)
        braid_node_share_forks(node);
}

// Sinks also wait for the end of a step if its rejects come first: to be printed in their place, or to halt it.
void braid_strand_analyse(braid_strand *strand)
{
    const braid_flow *flow = strand->flow;
    bool sinks_meet = flow->options.strict;
    for (braid_unit *unit = strand->units; unit; unit = unit->next_in_strand)
        for (size_t i = 0; i < unit->node_count; i++)
            reset(&unit->nodes[i]);
    for (braid_unit *unit = strand->units; unit; unit = unit->next_in_strand)
        if (unit->source)
            sinks_meet |= survey_source(unit) > (unit == flow->rejects ? 0 : 1);
    for (braid_unit *unit = strand->units; unit && sinks_meet; unit = unit->next_in_strand)
        if (unit->spec.is_sink)
            unit->nodes->inputs->junction = &strand->sinks;
}
