#include "inside.h"

static braid_status start(braid_flow *flow, braid_unit *source, braid_unit **out)
{
    braid_change change = {.next = source};
    const braid_status status = change.next ? braid_flow_apply(flow, &change, 1) : BRAID_ERR_NO_MEMORY;
    if (status != BRAID_OK)
        braid_unit_free(change.next);
    *out = status == BRAID_OK ? change.next : NULL;
    return status;
}

braid_status braid_source_new(braid_flow *flow, const braid_source_spec *spec, braid_unit **out)
{
    return start(flow, braid_source_make(flow, spec, spec->schema.count + 2), out);
}

braid_status braid_mirror_new(braid_flow *flow, const braid_mirror_spec *spec, braid_unit **out)
{
    const braid_source_spec plain = {.name = spec->name,
                                     .order = spec->order,
                                     .read_width = spec->width + BRAID_MIRROR_STAMP_WIDTH,
                                     .schema = spec->schema,
                                     .time_column = spec->width + BRAID_MIRROR_TIME};
    braid_unit *mirror = braid_source_make(flow, &plain, spec->width);
    if (mirror) {
        mirror->source->time_kind = BRAID_TIME_MIRRORED;
        mirror->nodes->origin = spec->is_query ? spec->order : 0;
    }
    return start(flow, mirror, out);
}

braid_status braid_source_open(braid_unit *source)
{
    braid_strand *strand = braid_unit_enter(source);
    const braid_status status = braid_strand_open_inbox(strand);
    braid_strand_leave(strand, false);
    return status;
}

braid_status braid_source_push(braid_unit *source, const braid_value *rows, size_t count)
{
    if (BRAID_UNLIKELY(atomic_load_explicit(&source->source->closed, memory_order_relaxed)))
        return BRAID_ERR_STATE;
    return braid_strand_push(source, rows, count, 0);
}

braid_status braid_source_push_watermark(braid_unit *source, int64_t watermark_us)
{
    if (atomic_load(&source->source->closed))
        return BRAID_ERR_STATE;
    BRAID_TRY(braid_strand_push(source, NULL, 1, watermark_us));
    if (watermark_us == BRAID_END_OF_TIME)
        atomic_store(&source->source->closed, true);
    return BRAID_OK;
}

braid_status braid_source_insert(braid_unit *source, const braid_value *rows, size_t count)
{
    if (atomic_load(&source->source->closed))
        return BRAID_ERR_STATE;
    braid_strand *strand = braid_unit_enter(source);
    braid_source_admit(source, rows, count);
    braid_strand_leave(strand, false);
    return BRAID_OK;
}

void braid_source_end(braid_unit *source)
{
    atomic_store(&source->source->closed, true);
    braid_strand *strand = braid_unit_enter(source);
    braid_admit_watermark(source, BRAID_END_OF_TIME);
    braid_strand_leave(strand, false);
}

void braid_source_set_tap(braid_unit *source, const braid_tap *tap)
{
    braid_strand *strand = braid_unit_enter(source);
    source->source->tap = tap ? *tap : (braid_tap){0};
    braid_source_follow_demand(source);
    braid_strand_leave(strand, false);
}

void braid_source_readmit(braid_unit *source, const braid_value *rows, size_t count, int64_t arrival_us)
{
    braid_strand *strand = braid_unit_enter(source);
    braid_flow_keep_arrival_after(source->flow, arrival_us);
    strand->turn.backlog = true;
    source->source->readmits = true;
    source->source->arrival_us = arrival_us;
    braid_admit_rows(source, rows, source->source->spec.read_width, count);
    source->source->readmits = false;
    braid_strand_leave(strand, false);
}

void braid_source_readmit_watermark(braid_unit *source, int64_t watermark_us)
{
    braid_strand *strand = braid_unit_enter(source);
    if (watermark_us == BRAID_END_OF_TIME)
        atomic_store(&source->source->closed, true);
    source->source->readmits = true;
    braid_admit_watermark(source, watermark_us);
    source->source->readmits = false;
    braid_strand_leave(strand, false);
}

int64_t braid_source_grain_us(braid_unit *source)
{
    return source->nodes->demand.grain_us; // Only the control thread changes it.
}

// Readers of the rejects see whole rows.
void braid_source_find_wanted(braid_unit *source, bool *wanted)
{
    braid_strand *strand = braid_unit_enter(source);
    const bool wants_all = braid_strand_has_rejects(strand);
    for (size_t i = 0; i < source->nodes->readers.count; i++) {
        const braid_wire *wire = source->nodes->readers.items[i]->wire;
        const bool *some = wire->wants_all ? NULL : wire->wanted;
        for (size_t column = 0; column < source->source->spec.schema.count; column++)
            wanted[column] |= wants_all || !some || some[column];
    }
    braid_strand_leave(strand, false);
}

int64_t braid_source_needed_delay_us(braid_unit *source)
{
    braid_strand *strand = braid_unit_enter(source);
    const int64_t delay_us = source->source->needed_delay_us;
    braid_strand_leave(strand, false);
    return delay_us;
}
