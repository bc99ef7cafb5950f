// Reading figures. The roster lock keeps the graph still meanwhile, and is held for one unit at a time.
#include "inside.h"

#include <stdlib.h>

const char *braid_unit_state_name(braid_unit_state state)
{
    static const char *const names[] = {"running", "paused", "ended", "failed"};
    return names[state];
}

static braid_unit_state state_of(const braid_unit *unit)
{
    if (unit->failed)
        return BRAID_UNIT_FAILED;
    if (braid_node_watermark(braid_unit_root(unit)) == BRAID_END_OF_TIME)
        return BRAID_UNIT_ENDED;
    return unit->paused ? BRAID_UNIT_PAUSED : BRAID_UNIT_RUNNING;
}

static int by_size(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void read_latency(const braid_unit_record *record, braid_figures *out)
{
    uint32_t samples[BRAID_LATENCY_SAMPLES];
    const uint64_t sampled = braid_counter_get(&record->sampled);
    const size_t count = BRAID_MIN(sampled, BRAID_COUNT(samples));
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        samples[i] = atomic_load_explicit(&record->latencies_ns[i], memory_order_relaxed);
    qsort(samples, count, sizeof *samples, by_size);
    out->latency_p50_ns = samples[(count - 1) / 2];
    out->latency_p99_ns = samples[(count * 99 - 1) / 100];
}

static uint64_t count_forks(const braid_node *node)
{
    const braid_shared_fork *shared = atomic_load_explicit(&node->shared_fork, memory_order_acquire);
    const braid_operator *op = node->plan;
    return (shared ? braid_ahead_count_forks(shared->ahead) : 0) +
           (op && op->class->count_forks ? op->class->count_forks(op) : 0);
}

// Watermarks are not carried to nodes that have no use for them. Such a node's is that of its inputs.
static int64_t watermark_of(braid_node *node)
{
    if (!node->plan || node->plan->class->advance || braid_node_watermark(node) == BRAID_END_OF_TIME)
        return braid_node_watermark(node);
    const braid_node *slowest = braid_node_find_slowest(node, true);
    return braid_node_watermark(slowest ? slowest : node);
}

static const char *copy(braid_arena *arena, const char *string)
{
    return braid_arena_string(arena, string, strlen(string));
}

static const char *list_inputs(const braid_node *node, braid_arena *arena)
{
    braid_buffer list = {.memory = arena->memory};
    BRAID_EACH_INPUT(edge, node) {
        braid_buffer_add_string(&list, list.length ? "," : "");
        if (edge->wire->kind == BRAID_WIRE_PART)
            braid_buffer_print(&list, "%zu", edge->wire->part);
        else
            braid_json_quote(&list, edge->wire->source, strlen(edge->wire->source));
    }
    const char *array = braid_arena_print(arena, "[%s]", braid_buffer_string(&list));
    const bool failed = list.failed;
    braid_buffer_fini(&list);
    return failed ? NULL : array;
}

static braid_status read_operators(const braid_unit *unit, braid_arena *arena, braid_figures *out)
{
    braid_operator_figures *operators = BRAID_ARENA_NEW(arena, braid_operator_figures, unit->node_count);
    if (!operators)
        return BRAID_ERR_NO_MEMORY;
    out->operators = operators;
    BRAID_EACH_NODE(node, unit) {
        const braid_operator_figures figures = {
            copy(arena, node->label), braid_node_rows_in(node), braid_counter_get(&node->rows_out),
            count_forks(node),        watermark_of(node),       list_inputs(node, arena)};
        if (!figures.label || !figures.inputs)
            return BRAID_ERR_NO_MEMORY;
        out->forks += figures.forks;
        if (!unit->source)
            operators[out->operator_count++] = figures;
    }
    return BRAID_OK;
}

// Its texts are the unit's own.
static braid_figures read_counts(const braid_unit *unit)
{
    braid_figures counts = {.kind = unit->spec.kind,
                            .name = unit->spec.name,
                            .order = unit->spec.order,
                            .is_source = unit->source != NULL,
                            .is_sink = unit->spec.is_sink,
                            .state = state_of(unit),
                            .rows_in = braid_unit_rows_in(unit),
                            .rows_out = braid_unit_rows_out(unit),
                            .skipped = braid_unit_rows_skipped(unit),
                            .rejects = braid_counter_get(&unit->record.rejects)};
    if (unit->flow->options.annotate)
        unit->flow->options.annotate(unit->flow->options.user, &counts);
    return counts;
}

static braid_status read_unit(braid_unit *unit, braid_arena *arena, braid_figures *out)
{
    const braid_memory *memory = unit->spec.memory;
    const braid_strand *strand = atomic_load(&unit->strand);
    *out = read_counts(unit);
    out->kind = copy(arena, out->kind);
    out->name = copy(arena, out->name);
    out->watermark_us = watermark_of(braid_unit_root(unit));
    out->memory_bytes = memory ? atomic_load(&memory->used_bytes) : 0;
    out->core = atomic_load_explicit(&strand->last_cpu, memory_order_relaxed);
    read_latency(&unit->record, out);
    BRAID_TRY(read_operators(unit, arena, out));
    BRAID_TRY(braid_unit_diagnose(unit, arena, out));
    return out->kind && out->name ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

void braid_flow_visit_counts(braid_flow *flow, void (*visit)(void *user, const braid_figures *counts), void *user)
{
    pthread_mutex_lock(&flow->roster);
    for (size_t i = 0; i < flow->units.count; i++) {
        const braid_figures counts = read_counts(flow->units.items[i]);
        visit(user, &counts);
    }
    pthread_mutex_unlock(&flow->roster);
}

const char *braid_figures_state_name(const braid_figures *figures)
{
    static const char *const names[] = {"none", "idle", "connecting", "connected", "retrying"};
    const bool is_at_work =
        figures->state == BRAID_UNIT_RUNNING || (figures->state == BRAID_UNIT_ENDED && figures->connection.queued);
    return figures->connection.state && is_at_work ? names[figures->connection.state]
                                                   : braid_unit_state_name(figures->state);
}

braid_status braid_unit_read_figures(braid_unit *unit, braid_arena *arena, braid_figures *out)
{
    pthread_mutex_lock(&unit->flow->roster);
    const braid_status status = read_unit(unit, arena, out);
    pthread_mutex_unlock(&unit->flow->roster);
    return status;
}

static int by_order(const void *left, const void *right)
{
    const braid_figures *a = left, *b = right;
    return a->order != b->order ? (a->order > b->order) - (a->order < b->order) : b->is_source - a->is_source;
}

// From the end, since a unit that leaves is replaced by the last: none is missed, though one may be met again.
braid_status braid_flow_read_figures(braid_flow *flow, braid_arena *arena, braid_figures_list *out)
{
    braid_status status = BRAID_OK;
    *out = (braid_figures_list){0};
    for (size_t left = SIZE_MAX; left && status == BRAID_OK;) {
        braid_figures figures;
        pthread_mutex_lock(&flow->roster);
        left = BRAID_MIN(left, flow->units.count) - 1; // The rejects are always there.
        status = read_unit(flow->units.items[left], arena, &figures);
        pthread_mutex_unlock(&flow->roster);
        if (status == BRAID_OK && !braid_arena_push(arena, out, figures))
            status = BRAID_ERR_NO_MEMORY;
    }
    BRAID_TRY(status);
    qsort(out->items, out->count, sizeof *out->items, by_order);
    size_t kept = 1;
    for (const braid_figures *next = out->items + 1; next < out->items + out->count; next++)
        if (by_order(next - 1, next) || strcmp(next[-1].name, next->name) != 0)
            out->items[kept++] = *next;
    out->count = kept;
    return BRAID_OK;
}
