// EXPLAIN: a query's operators as a tree, with where they run and what has been measured of them.
#include "inside.h"

#include <inttypes.h>

typedef struct {
    const braid_unit *unit;
    bool analyze;
    braid_buffer *out;
    braid_buffer lines;
    bool *shown; // By part: a part that several others read is spelled out once.
} explanation;

static void add_lines(explanation *state, size_t depth)
{
    const char *line = braid_buffer_string(&state->lines);
    for (const char *end = strchr(line, '\n'); end; line = end + 1, end = strchr(line, '\n'))
        braid_buffer_print(state->out, "%*s- %.*s\n", (int)(2 * depth + 2), "", (int)(end - line), line);
    state->out->failed |= state->lines.failed;
    state->lines.length = 0;
}

static void add_counts(const braid_node *node, braid_buffer *out)
{
    uint64_t delivered = 0;
    BRAID_EACH_INPUT(edge, node)
        delivered += braid_counter_get(&edge->rows);
    const double row_ns = node->timed_rows ? node->timed_ns / (double)node->timed_rows : 0;
    braid_buffer_print(out, "  (%" PRIu64 " rows in, %" PRIu64 " out; %" PRIu64 " ns a row, %" PRIu64 " us in all)",
                       braid_node_rows_in(node), braid_counter_get(&node->rows_out), (uint64_t)row_ns,
                       (uint64_t)(row_ns * (double)delivered / 1000));
}

static void add_shared_fork(explanation *state, const braid_node *node, size_t depth)
{
    const braid_shared_fork *shared = atomic_load(&node->shared_fork);
    if (shared)
        braid_ahead_describe(shared->ahead, state->analyze, &state->lines);
    add_lines(state, depth);
}

static void add_part(explanation *state, size_t at, size_t depth)
{
    const braid_node *node = &state->unit->nodes[at];
    braid_buffer_print(state->out, "%*s%s", (int)(2 * depth), "", node->label);
    if (state->shown[at]) {
        braid_buffer_add_string(state->out, " (as above)\n");
        return;
    }
    state->shown[at] = true;
    if (state->analyze)
        add_counts(node, state->out);
    braid_buffer_add_char(state->out, '\n');
    if (node->op && node->op->class->describe)
        node->op->class->describe(node->op, state->analyze, &state->lines);
    BRAID_EACH_INPUT(edge, node)
        braid_edge_describe_index(edge, state->analyze, &state->lines);
    add_lines(state, depth);
    for (const braid_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
        if (edge->wire->kind == BRAID_WIRE_PART) {
            add_part(state, edge->wire->part, depth + 1);
        } else {
            braid_buffer_print(state->out, "%*sScan %s\n", (int)(2 * depth + 2), "", edge->wire->source);
            add_shared_fork(state, edge->from, depth + 1);
        }
    }
}

static void add_placement(const braid_unit *unit, const braid_strand *strand, bool analyze, braid_buffer *out)
{
    const braid_scheduler *scheduler = unit->flow->options.scheduler;
    const braid_core *home = braid_scheduler_core(scheduler, strand->seat);
    const size_t others = braid_scheduler_seats(scheduler) - 1;
    braid_buffer_print(out, "%s %s  (home: core %u on node %u", unit->spec.kind, unit->spec.name, home->cpu,
                       home->node);
    for (size_t rank = 0; rank < BRAID_MIN(others, 4); rank++)
        braid_buffer_print(
            out, "%s%u", rank ? ", " : "; branches: core ",
            braid_scheduler_core(scheduler, braid_scheduler_neighbour(scheduler, strand->seat, rank))->cpu);
    if (others > 4)
        braid_buffer_print(out, " and %zu more", others - 4);
    if (analyze && strand->last_cpu >= 0)
        braid_buffer_print(out, "; last ran on core %d", strand->last_cpu);
    if (analyze)
        braid_buffer_print(out, "; plan and state: %zu KiB", atomic_load(&unit->spec.memory->used_bytes) >> 10);
    braid_buffer_add_string(out, unit->failed ? "; stopped)\n" : unit->paused ? "; paused)\n" : ")\n");
}

void braid_unit_explain(braid_unit *unit, bool analyze, braid_buffer *out)
{
    explanation state = {unit, analyze, out, {.memory = out->memory}, BRAID_NEW(out->memory, bool, unit->node_count)};
    braid_strand *strand = braid_unit_enter(unit);
    out->failed |= !state.shown;
    add_placement(unit, strand, analyze, out);
    if (state.shown)
        add_part(&state, unit->node_count - 1, 1);
    braid_strand_leave(strand, false);
    braid_buffer_fini(&state.lines);
    braid_free(state.shown);
}
