// Rows and watermarks on their way from node to node.
//
// A failure stops the unit whose operator failed, and goes no further: whoever emitted the rows carries on.
#include "inside.h"

static braid_status call(braid_node *node, size_t input, const braid_batch *batch, int64_t *passed_us)
{
    braid_operator *op = node->op;
    return batch ? op->class->process(op, input, batch, &node->step)
                 : op->class->advance(op, node->watermarks + node->input_count, passed_us, &node->step);
}

static void sample_latency(braid_unit_record *record, float latency_ns)
{
    const uint64_t at = braid_counter_get(&record->sampled);
    atomic_store_explicit(&record->latencies_ns[at % BRAID_LATENCY_SAMPLES],
                          (uint32_t)fminf(fmaxf(latency_ns, 1), 4e9F), memory_order_relaxed);
    braid_counter_set(&record->sampled, at + 1);
}

// A node's own time is what its call took, less what the nodes below it took meanwhile.
static BRAID_NOINLINE braid_status call_timed(braid_node *node, size_t input, const braid_batch *batch,
                                              int64_t *passed_us)
{
    braid_strand *strand = braid_node_strand(node);
    const float beside_ns = strand->below_ns;
    const uint64_t rows_out = braid_counter_get(&node->rows_out);
    strand->below_ns = 0;
    const int64_t began_ns = braid_steady_clock_ns();
    int64_t since_ns = braid_steady_clock_ns();
    const braid_status status = call(node, input, batch, passed_us);
    const float own_ns = braid_lap_ns(&since_ns) - strand->below_ns;
    node->timed_ns += BRAID_MAX(own_ns, 0);
    node->timed_rows += batch ? batch->count : 0;
    const bool has_output = node->is_sink ? batch != NULL : braid_counter_get(&node->rows_out) != rows_out;
    if (has_output && node == braid_unit_root(node->unit))
        sample_latency(&node->unit->record, (float)(since_ns - strand->admitted_ns) - strand->below_ns);
    strand->below_ns = beside_ns + (float)(since_ns - began_ns);
    return status;
}

static inline void deliver(braid_edge *edge, const braid_batch *batch, bool is_met)
{
    const size_t input = is_met ? BRAID_INPUT_MET : edge->input;
    braid_node *node = edge->to;
    braid_operator *op = node->op;
    if (BRAID_UNLIKELY(!braid_node_takes_rows(node)))
        return;
    braid_counter_add(&edge->rows, batch->count);
    atomic_store_explicit(&braid_node_strand(node)->at_work, node, memory_order_relaxed);
    const braid_status status = BRAID_UNLIKELY(braid_node_strand(node)->timing)
                                    ? call_timed(node, input, batch, NULL)
                                    : op->class->process(op, input, batch, &node->step);
    if (BRAID_UNLIKELY(status != BRAID_OK))
        braid_unit_fail(node->unit, status);
    else if (BRAID_UNLIKELY(op->finished))
        braid_node_pass_watermark(node, BRAID_END_OF_TIME);
    else if (BRAID_UNLIKELY(node->rests))
        braid_strand_note_unrested(braid_node_strand(node), node->unit);
}

void braid_edge_deliver(braid_edge *edge, const braid_batch *batch, bool is_met)
{
    deliver(edge, batch, is_met);
}

static BRAID_NOINLINE void divert(braid_edge *edge, const braid_batch *batch, bool is_met)
{
    if (!edge->skips)
        braid_junction_hold_rows(edge, batch, is_met);
    else if (!edge->is_filtered)
        braid_counter_add(&edge->to->unit->record.skipped, batch->count);
}

static inline void offer(braid_edge *edge, const braid_batch *batch, bool is_met)
{
    if (BRAID_UNLIKELY(edge->meets || edge->skips))
        divert(edge, batch, is_met);
    else
        deliver(edge, batch, is_met);
}

void braid_edge_offer(braid_edge *edge, const braid_batch *batch, bool is_met)
{
    offer(edge, batch, is_met);
}

static inline void fan_out(const braid_node *node, const braid_batch *batch)
{
    if (BRAID_UNLIKELY(node->dispatch) && braid_dispatch_rows(node, batch))
        return;
    for (size_t i = 0; i < node->readers.count; i++)
        offer(node->readers.items[i], batch, false);
}

static BRAID_NOINLINE void fan_out_forking(const braid_node *node, braid_ahead *ahead, const braid_batch *batch)
{
    const size_t step = braid_ahead_wants_single_rows(ahead) ? 1 : batch->count;
    for (size_t i = 0; i < batch->count; i += step) {
        const braid_batch slice = braid_batch_slice(batch, i, step);
        braid_ahead_begin(ahead, &slice, node->step.turn);
        fan_out(node, &slice);
        braid_ahead_end(ahead);
    }
}

static BRAID_NOINLINE void offer_to_all(const braid_node *node, const braid_batch *batch)
{
    const braid_shared_fork *shared = atomic_load_explicit(&node->shared_fork, memory_order_acquire); // From share().
    if (BRAID_UNLIKELY(shared))
        fan_out_forking(node, shared->ahead, batch);
    else
        fan_out(node, batch);
}

braid_status braid_node_emit(braid_step *step, const braid_batch *batch)
{
    braid_node *node = BRAID_OWNER(step, braid_node, step);
    braid_counter_add(&node->rows_out, batch->count);
    if (node->only_reader)
        offer(node->only_reader, batch, false);
    else
        offer_to_all(node, batch);
    atomic_store_explicit(&braid_node_strand(node)->at_work, node, memory_order_relaxed);
    return BRAID_OK;
}

// A result that was held back has no one row to blame, so it is put down to the last before it, and says so.
static braid_status reject(braid_step *step, const braid_stamp *stamp, braid_reject_reason reason, const char *detail)
{
    braid_strand *strand = BRAID_OWNER(step->turn, braid_strand, turn);
    braid_error fuller;
    braid_counter_add(&BRAID_OWNER(step, braid_node, step)->unit->record.rejects, 1);
    if (strand->advancing && detail) {
        (void)braid_fail(&fuller, BRAID_ERR_DATA, "a result that came due after this row: %s", detail);
        detail = fuller.message;
    }
    return braid_rejects_add(strand, stamp->sequence, reason, detail, braid_null());
}

void braid_node_advance(braid_node *node)
{
    int64_t passed_us = node->watermarks[1];
    if (!node->op || braid_node_watermark(node) == BRAID_END_OF_TIME)
        return;
    if (node->op->class->advance) {
        braid_strand *strand = braid_node_strand(node);
        const bool was_advancing = strand->advancing;
        strand->advancing = true;
        atomic_store_explicit(&strand->at_work, node, memory_order_relaxed);
        const braid_status status =
            strand->timing ? call_timed(node, 0, NULL, &passed_us) : call(node, 0, NULL, &passed_us);
        strand->advancing = was_advancing;
        atomic_store_explicit(&strand->at_work, NULL, memory_order_relaxed);
        if (status != BRAID_OK)
            braid_unit_fail(node->unit, status);
        else if (BRAID_UNLIKELY(node->rests))
            braid_strand_note_unrested(strand, node->unit);
    }
    if (node->op && passed_us > braid_node_watermark(node))
        braid_node_pass_watermark(node, passed_us);
}

void braid_edge_set_watermark(const braid_edge *edge, int64_t watermark_us)
{
    int64_t *watermarks = edge->to->watermarks;
    size_t at = edge->to->input_count + edge->input;
    watermarks[at] = watermark_us;
    for (; at > 1; at /= 2)
        watermarks[at / 2] = BRAID_MIN(watermarks[at], watermarks[at ^ 1]);
}

void braid_edge_pass_watermark(braid_edge *edge, int64_t watermark_us)
{
    braid_node *reader = edge->to;
    if (watermark_us <= reader->watermarks[reader->input_count + edge->input])
        return;
    braid_edge_set_watermark(edge, watermark_us);
    if (edge->meets)
        braid_junction_hold_watermark(edge);
    else if (!braid_edge_is_muted(edge) || watermark_us == BRAID_END_OF_TIME)
        braid_node_advance(reader);
}

static BRAID_NOINLINE void pass_end(const braid_node *node)
{
    if (node->op && node->op->class->end)
        node->op->class->end(node->op);
    for (size_t i = 0; i < node->readers.count; i++)
        braid_edge_pass_watermark(node->readers.items[i], BRAID_END_OF_TIME);
}

void braid_node_pass_watermark(braid_node *node, int64_t watermark_us)
{
    atomic_store_explicit(&node->watermark_us, watermark_us, memory_order_relaxed);
    if (BRAID_UNLIKELY(watermark_us == BRAID_END_OF_TIME)) {
        pass_end(node);
    } else if (node->demand.needs & BRAID_NEEDS_WATERMARKS) {
        const braid_edges *readers =
            BRAID_UNLIKELY(node->dispatch) ? braid_dispatch_watchers(node->dispatch, watermark_us) : &node->readers;
        for (size_t i = 0; i < readers->count; i++)
            if (readers->items[i]->demand.needs & BRAID_NEEDS_WATERMARKS)
                braid_edge_pass_watermark(readers->items[i], watermark_us);
    }
}

void braid_node_init(braid_node *node, braid_unit *unit, braid_operator *op, size_t width)
{
    *node = (braid_node){.step = {.emit = braid_node_emit, .reject = reject},
                         .op = op,
                         .plan = op,
                         .label = "",
                         .unit = unit,
                         .watermark_us = BRAID_NO_TIME,
                         .width = width,
                         .is_sink = unit->spec.is_sink,
                         .rests = unit->spec.rest != NULL,
                         .junction.rank = unit->flow->next_rank++};
}

uint64_t braid_node_rows_in(const braid_node *node)
{
    uint64_t rows = 0;
    BRAID_EACH_INPUT(edge, node)
        rows += braid_edge_rows(edge);
    return rows;
}
