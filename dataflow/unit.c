// Making units, and looking at those that run.
#include "inside.h"

// Rows pass down a chain of nodes on the stack.
enum { MOST_DEPTH = 1000, DEPTH_SHIFT = 48 };

static braid_unit *allocate_unit(braid_flow *flow, size_t node_count)
{
    braid_unit *unit = BRAID_NEW(flow->options.memory, braid_unit, 1);
    if (!unit)
        return NULL;
    unit->flow = flow;
    unit->arena.memory = flow->options.memory;
    unit->nodes = braid_arena_lines(&unit->arena, node_count * sizeof *unit->nodes);
    unit->node_count = unit->nodes ? node_count : 0;
    return unit;
}

void braid_unit_free(braid_unit *unit)
{
    if (!unit)
        return;
    for (braid_node *node = unit->nodes; node && node < unit->nodes + unit->node_count; node++) {
        braid_node_drop_shared_fork(node);
        braid_dispatch_free(node->dispatch);
        braid_free(node->readers.items);
        braid_node_free_room(node);
    }
    braid_arena_fini(&unit->arena);
    braid_free(unit);
}

// A table changes before a row of the same cause is looked up in it, since the table was made before the query.
static bool wire_node(braid_unit *unit, braid_node *node, const braid_part *part)
{
    node->inputs = braid_arena_lines(&unit->arena, part->input_count * sizeof *node->inputs);
    node->watermarks = BRAID_ARENA_NEW(&unit->arena, int64_t, 2 * part->input_count + 2);
    if (!node->inputs || !node->watermarks)
        return false;
    for (size_t i = 0; i < 2 * part->input_count + 2; i++)
        node->watermarks[i] = part->input_count ? BRAID_NO_TIME : BRAID_END_OF_TIME;
    for (; node->input_count < part->input_count; node->input_count++) {
        const size_t i = node->input_count;
        const braid_wire *wire = &part->inputs[i];
        braid_node *from = wire->kind == BRAID_WIRE_PART
                               ? &unit->nodes[wire->part]
                               : braid_unit_root(unit->spec.find(unit->spec.user, wire->source));
        const bool is_changes = wire->kind == BRAID_WIRE_CHANGES;
        node->inputs[i] = (braid_edge){.from = from,
                                       .to = node,
                                       .input = (uint32_t)i,
                                       .wire = wire,
                                       .order = unit->spec.order,
                                       .ticket = unit->flow->next_rank++,
                                       .precedence = is_changes || wire->goes_first ? 0 : 1 + from->origin};
        node->depth = BRAID_MAX(node->depth, from->depth + 1);
        node->wording += wire->kind == BRAID_WIRE_PART ? from->wording : 0;
        node->origin = BRAID_MAX(node->origin, is_changes ? 0 : from->origin);
    }
    node->wording = braid_hash_bytes(node->wording, node->label, strlen(node->label));
    node->junction.rank |= (uint64_t)node->depth << DEPTH_SHIFT;
    BRAID_EACH_INPUT(edge, node)
        if (edge->wire->kind == BRAID_WIRE_CHANGES)
            braid_edge_set_watermark(edge, BRAID_END_OF_TIME);
    return node->input_count != 1 || braid_edge_find_filter(node->inputs, &unit->arena);
}

static braid_status wire_unit(braid_unit *unit, braid_error *error)
{
    for (size_t i = 0; i < unit->node_count; i++) {
        const braid_part *part = &unit->spec.circuit->parts.items[i];
        braid_node_init(&unit->nodes[i], unit, part->op, part->op->width);
        unit->nodes[i].label = part->label ? part->label : part->op->class->name;
        if (!wire_node(unit, &unit->nodes[i], part))
            return braid_fail_memory(error);
        if (unit->nodes[i].depth > MOST_DEPTH)
            return braid_fail(error, BRAID_ERR_LIMIT,
                              "rows would pass more than the limit of %d operators on their way", MOST_DEPTH);
    }
    braid_unit_root(unit)->origin = unit->spec.order;
    return BRAID_OK;
}

braid_status braid_unit_new(braid_flow *flow, const braid_unit_spec *spec, braid_unit **out, braid_error *error)
{
    braid_unit *unit = allocate_unit(flow, spec->circuit->parts.count);
    if (unit)
        unit->spec = *spec;
    const braid_status status = unit && unit->nodes ? wire_unit(unit, error) : braid_fail_memory(error);
    if (status != BRAID_OK)
        braid_unit_free(unit);
    *out = status == BRAID_OK ? unit : NULL;
    return status;
}

static braid_time_kind time_kind_of(const braid_source_spec *spec)
{
    if (spec->time_column == spec->schema.count + 1)
        return BRAID_TIME_OF_ARRIVAL;
    return spec->has_watermark ? BRAID_TIME_WATERMARKED : BRAID_TIME_PLAIN;
}

braid_unit *braid_source_make(braid_flow *flow, const braid_source_spec *spec, size_t width)
{
    braid_unit *unit = allocate_unit(flow, 1);
    braid_source *source = unit && unit->nodes ? braid_arena_lines(&unit->arena, sizeof *source) : NULL;
    braid_column *columns = source ? braid_arena_lines(&unit->arena, (spec->read_width + 2) * sizeof *columns) : NULL;
    if (!columns) {
        braid_unit_free(unit);
        return NULL;
    }
    *source = (braid_source){.spec = *spec,
                             .columns = columns,
                             .time_kind = time_kind_of(spec),
                             .batch_rows = BRAID_BATCH_ROWS,
                             .may_idle = !spec->path,
                             .watermark_us = BRAID_NO_TIME,
                             .wall_us = BRAID_NO_TIME,
                             .active_us = braid_flow_steady_us(flow),
                             .active_watermark_us = BRAID_NO_TIME};
    unit->source = source;
    unit->spec = (braid_unit_spec){.kind = "stream", .name = spec->name, .order = spec->order};
    braid_node_init(unit->nodes, unit, NULL, width);
    return unit;
}

size_t braid_unit_width(const braid_unit *unit)
{
    return braid_unit_root(unit)->width;
}

size_t braid_unit_depth(const braid_unit *unit)
{
    return braid_unit_root(unit)->depth;
}

bool braid_unit_runs_with(const braid_unit *unit, const braid_unit *other)
{
    return atomic_load(&unit->strand) == atomic_load(&other->strand);
}

uint64_t braid_unit_rows_in(const braid_unit *unit)
{
    uint64_t rows = braid_counter_get(unit->source ? &unit->source->row_count : &unit->record.earlier_in);
    BRAID_EACH_EDGE(edge, unit)
        if (edge->wire->kind == BRAID_WIRE_STREAM || (unit->spec.is_sink && edge->wire->kind != BRAID_WIRE_PART))
            rows += braid_edge_rows(edge);
    return rows;
}

uint64_t braid_unit_rows_skipped(const braid_unit *unit)
{
    uint64_t rows = braid_counter_get(&unit->record.skipped);
    BRAID_EACH_EDGE(edge, unit)
        rows += braid_edge_rows_skipped(edge);
    return rows;
}

void braid_unit_set_rows_in(braid_unit *unit, uint64_t rows)
{
    braid_strand *strand = braid_unit_enter(unit);
    braid_counter_add(unit->source ? &unit->source->row_count : &unit->record.earlier_in,
                      rows - braid_unit_rows_in(unit));
    braid_strand_leave(strand, false);
}

uint64_t braid_unit_rows_out(const braid_unit *unit)
{
    if (unit->spec.is_sink)
        return braid_unit_rows_in(unit);
    return braid_counter_get(&unit->record.earlier_out) + braid_counter_get(&braid_unit_root(unit)->rows_out);
}

void braid_unit_mark_paused(braid_unit *unit, bool paused)
{
    atomic_store(&unit->paused, paused);
    BRAID_EACH_EDGE(edge, unit) {
        edge->skips = paused && edge->wire->kind == BRAID_WIRE_STREAM && !edge->wire->goes_first;
        braid_edge_follow_state(edge);
    }
}

braid_status braid_unit_set_paused(braid_unit *unit, bool paused)
{
    braid_lockset locks;
    BRAID_TRY(braid_lockset_open(&locks, unit->flow));
    braid_lockset_add(&locks, braid_unit_strand(unit));
    pthread_mutex_lock(&unit->flow->roster);
    if (locks.status == BRAID_OK)
        braid_unit_mark_paused(unit, paused);
    pthread_mutex_unlock(&unit->flow->roster);
    braid_lockset_close(&locks);
    return locks.status;
}

static braid_status call_node(braid_node *node, braid_operator_call *call, void *user)
{
    braid_strand *strand = braid_unit_strand(node->unit);
    braid_step_begin_empty(strand, node->unit);
    const braid_status status = node->op ? call(node->op, user, &strand->turn.error) : BRAID_ERR_STATE;
    if (status != BRAID_OK)
        braid_unit_fail(node->unit, status);
    braid_node_advance(node);
    braid_strand_settle(strand);
    return status;
}

braid_status braid_unit_call(braid_unit *unit, size_t part, braid_operator_call *call, void *user)
{
    braid_lockset locks;
    if (braid_lockset_open(&locks, unit->flow) != BRAID_OK)
        return BRAID_ERR_LIMIT;
    braid_lockset_add(&locks, braid_unit_strand(unit));
    const braid_status status = locks.status == BRAID_OK ? call_node(&unit->nodes[part], call, user) : BRAID_ERR_LIMIT;
    braid_lockset_close(&locks);
    return status;
}

braid_unit_status braid_unit_look(braid_unit *unit)
{
    braid_strand *strand = braid_unit_enter(unit);
    const braid_node *root = braid_unit_root(unit);
    const braid_unit_status status = {.ended = braid_node_watermark(root) == BRAID_END_OF_TIME,
                                      .failed = unit->failed,
                                      .paused = unit->paused,
                                      .rows = braid_unit_rows_out(unit),
                                      .readers = root->readers.count};
    braid_strand_leave(strand, false);
    return status;
}
