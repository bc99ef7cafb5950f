// Stopping one unit, so that the others can go on.
#include "inside.h"

static void explain_memory(const braid_unit *unit, braid_error *error)
{
    const size_t limit = unit->flow->options.memory_limit_bytes;
    const braid_memory *memory = unit->spec.memory;
    const size_t used = memory ? atomic_load(&memory->used_bytes) : 0;
    if (limit == SIZE_MAX || (!atomic_load(&unit->condemned) && used < limit / 8)) {
        (void)braid_fail_memory(error);
        return;
    }
    braid_error_set(error, BRAID_ERR_NO_MEMORY, (braid_position){0},
                    "the memory limit of %zu KiB was reached, and it held %zu KiB", limit >> 10, used >> 10);
    braid_error_hint(
        error, used < limit / 8 ? "Raise --memory: queues, files and other queries hold most of it."
               : strcmp(unit->spec.kind, "table") == 0
                   ? "Raise --memory, or give the table fewer rows or columns."
                   : "Give it a WATERMARK and a window or bound, so that it can let go of rows, or raise --memory.");
}

braid_status braid_fail_for_table(const braid_unit *table, braid_error *error)
{
    return braid_fail(error, BRAID_ERR_STATE, "the %s \"%s\" has been stopped", table->spec.kind, table->spec.name);
}

// They would go on answering from a table, or a copy of a changelog, that no longer changes.
static void fail_lookups(const braid_unit *table, braid_strand *strand)
{
    const braid_node *root = braid_unit_root(table);
    for (size_t i = 0; i < root->readers.count; i++)
        if (root->readers.items[i]->wire->kind == BRAID_WIRE_CHANGES || root->readers.items[i]->wire->goes_first)
            braid_unit_fail(root->readers.items[i]->to->unit, braid_fail_for_table(table, &strand->turn.error));
}

void braid_unit_mark_failed(braid_unit *unit)
{
    unit->failed = true;
    BRAID_EACH_NODE(node, unit)
        node->op = NULL;
    BRAID_EACH_EDGE(edge, unit)
        braid_edge_follow_state(edge);
    atomic_store(&braid_unit_strand(unit)->has_casualties, true);
}

void braid_unit_fail(braid_unit *unit, braid_status status)
{
    braid_flow *flow = unit->flow;
    braid_strand *strand = braid_unit_strand(unit);
    braid_error error = strand->turn.error;
    if (unit->failed)
        return;
    pthread_mutex_lock(&flow->roster);
    braid_unit_mark_failed(unit);
    pthread_mutex_unlock(&flow->roster);
    if (status == BRAID_ERR_NO_MEMORY)
        explain_memory(unit, &error);
    error.status = status;
    if (unit->spec.title)
        braid_error_prefix(&error, "%s was stopped", unit->spec.title);
    else
        braid_error_prefix(&error, "%s \"%s\" was stopped", unit->spec.kind, unit->spec.name);
    if (unit->source)
        atomic_store(&unit->source->closed, true);
    pthread_mutex_lock(&flow->roster);
    if (flow->options.on_failure)
        flow->options.on_failure(flow->options.user, &error);
    pthread_mutex_unlock(&flow->roster);
    fail_lookups(unit, strand);
}

static void release_state(braid_unit *unit)
{
    for (size_t i = 0; i < unit->node_count && unit->spec.circuit && !unit->spec.is_sink; i++) {
        braid_part *part = &unit->spec.circuit->parts.items[i];
        braid_node_free_room(&unit->nodes[i]);
        braid_operator_fini(part->op);
        part->op = NULL;
    }
}

void braid_strand_bury(braid_strand *strand)
{
    atomic_store(&strand->has_casualties, false);
    for (braid_unit *unit = strand->units; unit; unit = unit->next_in_strand) {
        if (atomic_load(&unit->condemned))
            braid_unit_fail(unit, BRAID_ERR_NO_MEMORY);
        if (unit->failed && !atomic_load(&unit->buried)) {
            release_state(unit);
            atomic_store(&unit->buried, true);
        }
    }
}

// One that has been condemned and still has its state comes first, for that may be enough.
static braid_unit *find_largest(const braid_flow *flow)
{
    braid_unit *largest = NULL;
    size_t most = 0;
    for (size_t i = 0; i < flow->units.count; i++) {
        braid_unit *unit = flow->units.items[i];
        if (unit->source || unit->spec.is_sink || !unit->spec.memory->limit_bytes || atomic_load(&unit->buried))
            continue;
        if (atomic_load(&unit->condemned))
            return unit;
        const size_t used = atomic_load_explicit(&unit->spec.memory->used_bytes, memory_order_relaxed);
        largest = used > most ? unit : largest;
        most = BRAID_MAX(most, used);
    }
    return largest;
}

void braid_flow_shed_largest(braid_flow *flow, size_t bytes_elsewhere)
{
    pthread_mutex_lock(&flow->roster);
    braid_unit *largest = find_largest(flow);
    // Another thread may have made room by now.
    braid_strand *strand =
        largest && !braid_flow_has_room(flow, bytes_elsewhere) ? atomic_load(&largest->strand) : NULL;
    if (strand) {
        atomic_store(&largest->condemned, true);
        atomic_store(&strand->has_casualties, true);
    }
    pthread_mutex_unlock(&flow->roster);
    if (strand)
        braid_strand_poke(strand);
}
