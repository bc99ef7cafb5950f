#include "inside.h"

void braid_source_enter(braid_unit *source)
{
    for (unsigned turn = 0; !braid_gate_is_open(source->flow); turn++)
        braid_back_off(turn);
    (void)braid_unit_enter(source);
}

void braid_source_leave(braid_unit *source)
{
    braid_strand_leave(braid_unit_strand(source), false);
}

void braid_source_admit(braid_unit *source, const braid_value *rows, size_t count)
{
    braid_unit_strand(source)->turn.backlog = count > 1;
    braid_admit_rows(source, rows, source->source->spec.read_width, count);
}

void braid_source_refuse(braid_unit *source, const char *cause, braid_value raw)
{
    braid_admit_malformed(source, &(braid_piece){.cause = cause, .raw = raw.bytes, .raw_length = raw.length});
}

void braid_source_visit_readers(const braid_unit *source, void (*visit)(braid_operator *reader))
{
    for (size_t i = 0; i < source->nodes->readers.count; i++)
        if (source->nodes->readers.items[i]->to->op)
            visit(source->nodes->readers.items[i]->to->op);
}

bool braid_source_is_read(const braid_unit *source, const braid_operator_class *ignored)
{
    for (size_t i = 0; i < source->nodes->readers.count; i++) {
        const braid_edge *edge = source->nodes->readers.items[i];
        if (!braid_edge_is_muted(edge) && edge->to->plan->class != ignored)
            return true;
    }
    return false;
}

void braid_source_set_connected(braid_unit *source, bool is_connected)
{
    atomic_store_explicit(&source->source->may_idle, is_connected, memory_order_relaxed);
}

void braid_flow_report(braid_flow *flow, const braid_reject *reject, bool is_row)
{
    braid_value row[BRAID_REJECT_WIDTH];
    braid_reject_as_row(reject, row);
    braid_flow_count_reject(flow, reject);
    if (flow->options.strict)
        atomic_store(&flow->halted, true);
    else if (is_row)
        (void)braid_source_insert(flow->rejects, row, 1); // After its end, rejects are only counted.
}
