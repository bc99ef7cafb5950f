// The catalog as far as placing it goes.
#include "../inside.h"

uint64_t braid_entry_hash_shape(const braid_entry *entry)
{
    const braid_relation *relation = braid_entry_relation(entry);
    uint64_t hash = entry->order;
    for (size_t i = 0; relation && i < relation->schema.count; i++)
        hash =
            braid_hash_word(hash ^ braid_name_hash(relation->schema.fields[i].name), relation->schema.fields[i].type);
    return hash;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

int64_t braid_entry_refine_grain(const braid_entry *entry, int64_t grain_us)
{
    for (size_t i = 0; entry->program && i < entry->program->compiled.circuit.parts.count; i++)
        grain_us = common_divisor(grain_us, entry->program->compiled.circuit.parts.items[i].op->grain_us);
    return grain_us;
}

// While it is outlined, an entry's `search` is its place among the outlines, counted from `first`.
typedef struct {
    braid_arena *arena;
    braid_outlines *outlines;
    uint64_t first;
} outlining;

static braid_status add(const outlining *work, braid_entry *entry)
{
    braid_outline outline = {
        .name = braid_arena_string(work->arena, entry->relation.name, strlen(entry->relation.name)),
        .kind = entry->relation.kind,
        .shape = braid_entry_hash_shape(entry),
        .edits = entry->keeping.origin.edition,
        .grain_us = braid_entry_refine_grain(entry, 0),
        .is_wanted =
            entry->relation.kind == BRAID_SQL_SINK || entry->outlets || (entry->input && entry->input->is_wanted),
        .is_overlay = braid_entry_is_overlay(entry),
        .follows_overlay = braid_entry_is_overlay(entry),
        .awaits_listener = entry->relation.kind == BRAID_SQL_STREAM && entry->input && entry->input->request.path,
        .is_replayable = entry->relation.kind == BRAID_SQL_QUERY ||
                         (entry->relation.kind == BRAID_SQL_STREAM && braid_input_is_replayed(entry))};
    BRAID_ARRAY(size_t) sources = {0};
    if (entry->search >= work->first)
        return BRAID_OK;
    for (size_t i = 0; braid_entry_source(entry, i); i++) {
        braid_entry *source = braid_entry_source(entry, i);
        BRAID_TRY(add(work, source));
        const size_t place = source->search - work->first;
        outline.is_replayable &= work->outlines->items[place].is_replayable || (source->input && source->program);
        outline.edits += work->outlines->items[place].edits;
        outline.follows_overlay |= work->outlines->items[place].follows_overlay;
        if (!braid_arena_push(work->arena, &sources, place))
            return BRAID_ERR_NO_MEMORY;
    }
    const char *process = entry->relation.kind == BRAID_SQL_QUERY ? entry->program->compiled.settings.process : NULL;
    outline.process = process ? braid_arena_print(work->arena, "%s", process) : NULL;
    outline.sources = sources.items;
    outline.source_count = sources.count;
    entry->search = work->first + work->outlines->count;
    return outline.name && !process == !outline.process && braid_arena_push(work->arena, work->outlines, outline)
               ? BRAID_OK
               : BRAID_ERR_NO_MEMORY;
}

static void pass_needs_upstream(const braid_outlines *outlines)
{
    for (size_t i = outlines->count; i-- > 0;) {
        braid_outline *reader = &outlines->items[i];
        reader->awaits_listener &= !reader->is_wanted;
        for (size_t k = 0; k < reader->source_count; k++) {
            braid_outline *source = &outlines->items[reader->sources[k]];
            source->is_wanted |= reader->is_wanted;
            source->grain_us = common_divisor(source->grain_us, reader->grain_us);
        }
    }
}

braid_status braid_runtime_outline(braid_runtime *runtime, braid_arena *arena, braid_outlines *out, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const outlining work = {arena, out, runtime->searches + 1};
    braid_status status = BRAID_OK;
    *out = (braid_outlines){0};
    runtime->searches += runtime->entries.count;
    for (size_t i = 0; status == BRAID_OK && i < runtime->entries.count; i++)
        status = add(&work, runtime->entries.items[i]);
    braid_runtime_leave(runtime);
    pass_needs_upstream(out);
    return status == BRAID_OK ? status : braid_fail_memory(error);
}

size_t braid_runtime_memory_limit(const braid_runtime *runtime)
{
    return runtime->options.memory_limit_bytes;
}

void braid_inlet_describe_reading(const braid_inlet *inlet, const char **paths, const char **zone)
{
    const braid_read_request *request = &inlet->entry->input->request;
    for (size_t i = 0; i < request->column_count; i++)
        paths[i] = request->columns[i].path;
    *zone = inlet->entry->keeping.origin.settings.timezone;
}
