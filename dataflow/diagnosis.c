// Why nothing is coming out of a unit. The search goes upstream from its root to where the rows stop.
#include "inside.h"

// Counts that have stood still for this long have stopped.
enum { LATELY_US = 2 * BRAID_SECOND_US, BLOCKED_US = BRAID_SECOND_US / 2 };

typedef struct {
    braid_wait_reason reason;
    const braid_node *culprit;
} finding;

static void sight(braid_sighting *sighting, uint64_t count, int64_t now_us)
{
    if (count != sighting->count)
        *sighting = (braid_sighting){count, now_us};
}

static bool is_recent(braid_sighting sighting, int64_t now_us)
{
    return sighting.count && now_us - sighting.moved_us < LATELY_US;
}

// The changes of a table that it looks up are not rows that it could pass on.
static uint64_t count_passable(const braid_node *node)
{
    uint64_t rows = 0;
    BRAID_EACH_INPUT(edge, node)
        rows += edge->wire->kind == BRAID_WIRE_CHANGES ? 0 : braid_edge_rows(edge);
    return rows;
}

// A sink passes on all that it takes.
static void look_at(braid_node *node, int64_t now_us)
{
    const uint64_t rows_in = count_passable(node);
    sight(&node->seen_in, rows_in, now_us);
    sight(&node->seen_out, node->unit->spec.is_sink ? rows_in : braid_counter_get(&node->rows_out), now_us);
}

static bool is_heeded(const braid_edge *edge)
{
    return braid_edge_carries_stream(edge) && !braid_edge_is_muted(edge);
}

static void find_slowest(braid_node *node, uint64_t reading, bool stops_at_operators, braid_node **slowest)
{
    BRAID_EACH_INPUT(edge, node) {
        braid_node *from = edge->from;
        if (!is_heeded(edge) || from->reading == reading)
            continue;
        from->reading = reading;
        if (from->plan && !(stops_at_operators && from->plan->class->advance))
            find_slowest(from, reading, stops_at_operators, slowest);
        else if (!*slowest || braid_node_watermark(from) < braid_node_watermark(*slowest))
            *slowest = from;
    }
}

braid_node *braid_node_find_slowest(braid_node *node, bool stops_at_operators)
{
    braid_node *slowest = NULL;
    find_slowest(node, ++node->unit->flow->readings, stops_at_operators, &slowest);
    return slowest;
}

// The sink that the strand's holder went into a while ago, and has not come out of; or NULL.
static const braid_node *find_blocked_sink(const braid_strand *strand, int64_t now_us)
{
    braid_node *node = atomic_load_explicit(&strand->at_work, memory_order_relaxed);
    if (!node || !node->unit->spec.is_sink || !braid_token_is_held(&strand->token))
        return NULL;
    look_at(node, now_us);
    return now_us - node->seen_in.moved_us >= BLOCKED_US ? node : NULL;
}

static bool is_any_at_work(const braid_flow *flow)
{
    for (const braid_strand *strand = atomic_load(&flow->strands); strand; strand = strand->next_in_flow)
        if (atomic_load_explicit(&strand->at_work, memory_order_relaxed) && braid_token_is_held(&strand->token))
            return true;
    return false;
}

bool braid_flow_is_held_up(braid_flow *flow, const char *name)
{
    if (!is_any_at_work(flow))
        return false;
    const int64_t now_us = braid_flow_steady_us(flow);
    bool is_held_up = false;
    pthread_mutex_lock(&flow->roster);
    for (size_t i = 0; i < flow->units.count && !is_held_up; i++) {
        const braid_unit *unit = flow->units.items[i];
        is_held_up =
            find_blocked_sink(atomic_load(&unit->strand), now_us) && (!name || braid_name_equal(name, unit->spec.name));
    }
    pthread_mutex_unlock(&flow->roster);
    return is_held_up;
}

static finding blame_time(braid_node *node)
{
    const braid_node *source = braid_node_find_slowest(node, false);
    if (!source)
        return (finding){BRAID_WAITS_FOR_NOTHING, NULL};
    const bool moves = node->plan->grain_us && source->unit->source->time_kind != BRAID_TIME_PLAIN;
    return (finding){moves ? BRAID_WAITS_FOR_WATERMARK : BRAID_WAITS_FOR_END, source};
}

// For a union, the first input stands for all; a join needs each of its inputs.
static const braid_edge *find_input(const braid_node *node, bool that_has_had_none)
{
    BRAID_EACH_INPUT(edge, node)
        if (is_heeded(edge) && !braid_edge_rows(edge) == that_has_had_none)
            return edge;
    return NULL;
}

// False if the cause is upstream, along `*way`.
static bool judge(braid_node *node, finding *found, const braid_edge **way)
{
    const bool has_had_rows = node->seen_in.count;
    const bool swallows = has_had_rows && (!node->seen_out.count || node->seen_in.moved_us > node->seen_out.moved_us);
    const braid_edge *fed = find_input(node, false), *starved = find_input(node, true);
    *way = fed && !(starved && node->plan->fingerprint) ? fed : starved;
    if (has_had_rows && node->plan->holds_results)
        *found = blame_time(node);
    else if (swallows && *way == fed)
        *found = (finding){BRAID_WAITS_FOR_MATCH, node};
    else
        return !*way;
    return true;
}

static finding search(const braid_unit *unit, int64_t now_us)
{
    finding found = {BRAID_WAITS_FOR_NOTHING, NULL};
    const braid_edge *way = NULL;
    for (braid_node *node = braid_unit_root(unit);; node = way->from) {
        look_at(node, now_us);
        if (node->unit != unit && (node->unit->paused || node->unit->failed))
            return (finding){BRAID_WAITS_FOR_UPSTREAM, node};
        if (is_recent(node->seen_out, now_us))
            return found;
        if (node->unit->source)
            return (finding){node->seen_out.count ? BRAID_WAITS_FOR_MORE_INPUT : BRAID_WAITS_FOR_FIRST_INPUT, node};
        if (judge(node, &found, &way))
            return found;
    }
}

static const char *put_in_words(finding found, const char *name, braid_arena *arena)
{
    const braid_unit *unit = found.culprit->unit;
    switch (found.reason) {
    case BRAID_WAITS_FOR_FIRST_INPUT:
        return braid_arena_print(arena, "input: \"%s\" has had no rows yet", name);
    case BRAID_WAITS_FOR_MORE_INPUT:
        return braid_arena_print(arena, "input: \"%s\" has had no rows lately", name);
    case BRAID_WAITS_FOR_MATCH:
        return braid_arena_print(arena, "a match: in \"%s\", %s gets rows and passes none", unit->spec.name, name);
    case BRAID_WAITS_FOR_WATERMARK:
        return braid_arena_print(arena, "a watermark from \"%s\"%s", name,
                                 unit->source->ticks ? "" : " (idle_timeout moves it on while the stream is quiet)");
    case BRAID_WAITS_FOR_END:
        return braid_arena_print(arena, "the end of \"%s\"", name);
    case BRAID_WAITS_FOR_SINK:
        return braid_arena_print(
            arena, "the sink \"%s\", which is blocked%s", name,
            strcmp(unit->spec.kind, "sink") ? "" : " (with a url, overflow = 'spill' or 'drop' lets rows go on)");
    default:
        return braid_arena_print(arena, "the %s \"%s\", which %s", unit->spec.kind, name,
                                 unit->failed ? "has been stopped" : "is paused");
    }
}

braid_status braid_unit_diagnose(const braid_unit *unit, braid_arena *arena, braid_figures *out)
{
    const int64_t now_us = braid_flow_steady_us(unit->flow);
    BRAID_EACH_NODE(node, unit)
        look_at(node, now_us);
    out->culprit = out->waiting = "";
    if (out->state != BRAID_UNIT_RUNNING)
        return BRAID_OK;
    const braid_node *sink = find_blocked_sink(atomic_load(&unit->strand), now_us);
    const finding found = sink ? (finding){BRAID_WAITS_FOR_SINK, sink} : search(unit, now_us);
    out->waits_for = found.reason;
    if (!found.culprit)
        return BRAID_OK;
    const char *name = found.reason == BRAID_WAITS_FOR_MATCH ? found.culprit->label : found.culprit->unit->spec.name;
    out->culprit = braid_arena_string(arena, name, strlen(name));
    out->waiting = put_in_words(found, name, arena);
    return out->culprit && out->waiting ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}
