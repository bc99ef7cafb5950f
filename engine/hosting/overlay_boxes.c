// The boxes in which the readers of an overlay stream are interested.
#include "../inside.h"

static double end_of(const braid_range *range, braid_value end, double open)
{
    if (end.is_null)
        return open;
    return range->type == BRAID_TYPE_DOUBLE ? end.real : (double)end.integer;
}

// A strict end counts as inside. A NULL in a column with a range can never match, though the rest might fail for it.
static bool bound(const braid_input *input, const braid_expr *condition, braid_arena *arena, braid_overlay_box *out)
{
    const braid_arena_mark mark = braid_arena_here(arena);
    braid_box_cover cover;
    if (!braid_condition_cover(arena, condition, 1, &cover))
        return false;
    *out = (braid_overlay_box){0};
    for (size_t i = 0; i < input->overlay.count; i++) {
        const size_t place = input->shape.places[input->overlay.columns[i]];
        const braid_range *range = cover.count ? braid_range_box_find(*cover.boxes, place) : NULL;
        out->extents[i] = cover.count ? (braid_extent){-INFINITY, INFINITY} : (braid_extent){INFINITY, -INFINITY};
        if (range)
            out->extents[i] =
                (braid_extent){end_of(range, range->low, -INFINITY), end_of(range, range->high, INFINITY)};
    }
    braid_arena_rewind(arena, mark);
    return true;
}

static bool add_box(const braid_input *input, const braid_expr *condition, braid_arena *arena, braid_overlay *out)
{
    braid_overlay_box box;
    return bound(input, condition, arena, &box) && braid_arena_push(arena, &out->boxes, box);
}

// A query needs the rows that pass the filter in front of each of its inputs, and any other reader needs all.
static bool add_reader(const braid_entry *stream, const braid_entry *reader, braid_arena *arena, braid_overlay *out)
{
    const braid_circuit *circuit = reader->program ? &reader->program->compiled.circuit : NULL;
    const size_t before = out->boxes.count;
    for (size_t i = 0; circuit && i < circuit->parts.count; i++) {
        const braid_part *part = &circuit->parts.items[i];
        for (const braid_wire *wire = part->inputs; wire < part->inputs + part->input_count; wire++)
            if (wire->kind == BRAID_WIRE_STREAM && braid_name_equal(wire->source, stream->relation.name) &&
                !add_box(stream->input, part->op->filter, arena, out))
                return false;
    }
    return out->boxes.count > before || add_box(stream->input, NULL, arena, out);
}

// NaN is the greatest number.
static void widen(braid_extent *hull, braid_extent part)
{
    hull->low = braid_real_compare(part.low, hull->low) < 0 ? part.low : hull->low;
    hull->high = braid_real_compare(part.high, hull->high) > 0 ? part.high : hull->high;
}

const braid_overlay_box *braid_overlay_bound_readers(const braid_entry *stream, uint64_t search, braid_arena *arena)
{
    braid_overlay found = {0};
    BRAID_RING_EACH(link, &stream->links.readers)
        if (link->entry->search == search && !add_reader(stream, link->entry, arena, &found))
            return NULL;
    braid_overlay_box *hull = found.boxes.items;
    for (size_t i = 1; i < found.boxes.count; i++)
        for (size_t k = 0; k < stream->input->overlay.count; k++)
            widen(&hull->extents[k], found.boxes.items[i].extents[k]);
    return hull;
}

static bool add_overlay(const braid_entry *entry, braid_arena *arena, braid_overlays *out)
{
    const braid_input *input = entry->input;
    braid_overlay overlay = {.name = braid_arena_print(arena, "%s", entry->relation.name),
                             .declaration = braid_arena_print(arena, "%s", input->declaration),
                             .attributes = input->overlay,
                             .schema = input->read,
                             .source = input->source};
    if (!entry->is_remote) {
        if (braid_source_open(input->source) != BRAID_OK)
            return false;
        BRAID_RING_EACH(link, &entry->links.readers)
            if (!add_reader(entry, link->entry, arena, &overlay))
                return false;
    }
    return overlay.name && overlay.declaration && braid_arena_push(arena, out, overlay);
}

braid_status braid_runtime_list_overlays(braid_runtime *runtime, braid_arena *arena, braid_overlays *out,
                                         braid_error *error)
{
    bool is_whole = true;
    *out = (braid_overlays){0};
    BRAID_TRY(braid_runtime_enter(runtime, error));
    for (size_t i = 0; is_whole && i < runtime->entries.count; i++)
        if (braid_entry_is_overlay(runtime->entries.items[i]))
            is_whole = add_overlay(runtime->entries.items[i], arena, out);
    braid_runtime_leave(runtime);
    return is_whole ? BRAID_OK : braid_fail_memory(error);
}

static braid_status bound_text(braid_runtime *runtime, const char *name, const char *text, braid_arena *arena,
                               braid_overlay_box *out, braid_error *error)
{
    const braid_builder builder = braid_runtime_builder(runtime, arena, error);
    const braid_sql_expr *where = NULL;
    const braid_expr *condition = NULL;
    braid_entry *entry;
    BRAID_TRY(braid_catalog_require(runtime, (braid_sql_name){.text = name}, &entry, error));
    if (!braid_entry_is_overlay(entry))
        return braid_fail(error, BRAID_ERR_STATE, "\"%s\" is no overlay stream", name);
    if (*text) {
        BRAID_TRY(braid_sql_parse_expr(text, strlen(text), arena, &where, error));
        BRAID_TRY(braid_plan_condition(&builder, where, &entry->relation, &condition));
    }
    return bound(entry->input, condition, arena, out) ? BRAID_OK : braid_fail_memory(error);
}

braid_status braid_overlay_bound(braid_runtime *runtime, const char *name, const char *condition,
                                 braid_overlay_box *out, braid_error *error)
{
    braid_arena arena = {.memory = &runtime->memory};
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_status status = bound_text(runtime, name, condition, &arena, out, error);
    braid_runtime_leave(runtime);
    braid_arena_fini(&arena);
    return status;
}
