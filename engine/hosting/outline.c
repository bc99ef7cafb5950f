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

int64_t braid_entry_refine_grain(const braid_entry *entry, int64_t grain_us)
{
    for (size_t i = 0; entry->program && i < entry->program->compiled.circuit.parts.count; i++)
        grain_us = braid_common_grain(grain_us, entry->program->compiled.circuit.parts.items[i].op->grain_us);
    return grain_us;
}

// ---- A set of outlines

void braid_outlines_fini(braid_outlines *outlines)
{
    braid_free(outlines->items);
    braid_dict_fini(&outlines->places);
}

// The dict holds places counted from 1, since the items move.
size_t braid_outlines_find(const braid_outlines *outlines, const char *name)
{
    const uint64_t hash = braid_name_hash(name);
    BRAID_DICT_EACH_MATCH(slot, &outlines->places, hash)
        if (braid_name_equal(outlines->items[(uintptr_t)slot->item - 1].name, name))
            return (uintptr_t)slot->item - 1;
    return outlines->count;
}

static void add_needs(const braid_outlines *outlines, size_t at, bool is_wanted, int64_t grain_us);

static void pass_needs_upstream(const braid_outlines *outlines, braid_outline *reader)
{
    reader->awaits_listener &= !reader->is_wanted;
    for (size_t i = 0; i < reader->source_count; i++)
        add_needs(outlines, reader->sources[i], reader->is_wanted, reader->grain_us);
}

// They go only as far as they make a difference.
static void add_needs(const braid_outlines *outlines, size_t at, bool is_wanted, int64_t grain_us)
{
    braid_outline *outline = &outlines->items[at];
    grain_us = braid_common_grain(outline->grain_us, grain_us);
    if (is_wanted <= outline->is_wanted && grain_us == outline->grain_us)
        return;
    outline->is_wanted |= is_wanted;
    outline->grain_us = grain_us;
    pass_needs_upstream(outlines, outline);
}

void braid_outlines_want(const braid_outlines *outlines, size_t at)
{
    add_needs(outlines, at, true, 0);
}

bool braid_outlines_add(braid_outlines *outlines, const braid_outline *outline)
{
    const size_t at = outlines->count;
    void *place = (void *)(at + 1); // NOLINT(performance-no-int-to-ptr): it is never followed.
    if (!braid_array_reserve(outlines->places.memory, outlines, at + 1) ||
        !braid_dict_add(&outlines->places, braid_name_hash(outline->name), place))
        return false;
    outlines->items[outlines->count++] = *outline;
    pass_needs_upstream(outlines, &outlines->items[at]);
    return true;
}

// ---- Outlining entries

static bool take_sources(const braid_entry *entry, const braid_outlines *known, braid_arena *arena, braid_outline *out)
{
    while (braid_entry_source(entry, out->source_count))
        out->source_count++;
    size_t *places = BRAID_ARENA_NEW(arena, size_t, out->source_count);
    out->sources = places;
    for (size_t i = 0; places && i < out->source_count; i++) {
        const braid_entry *source = braid_entry_source(entry, i);
        places[i] = braid_outlines_find(known, source->relation.name);
        if (places[i] == known->count)
            return false;
        const braid_outline *theirs = &known->items[places[i]];
        out->is_replayable &= theirs->is_replayable || (source->input && source->program);
        out->edits += theirs->edits;
        out->follows_overlay |= theirs->follows_overlay;
    }
    return places;
}

static const char *copy(braid_arena *arena, const char *text)
{
    return text ? braid_arena_string(arena, text, strlen(text)) : NULL;
}

// False if a source is not known, or if memory ran out.
static bool describe(const braid_entry *entry, const braid_outlines *known, braid_arena *arena, braid_outline *out)
{
    const braid_sql_object kind = entry->relation.kind;
    const char *process = kind == BRAID_SQL_QUERY ? entry->program->compiled.settings.process : NULL;
    *out = (braid_outline){
        .name = copy(arena, entry->relation.name),
        .kind = kind,
        .process = copy(arena, process),
        .shape = braid_entry_hash_shape(entry),
        .edits = entry->keeping.origin.edition,
        .grain_us = braid_entry_refine_grain(entry, 0),
        .is_wanted = kind == BRAID_SQL_SINK || entry->outlets || (entry->input && entry->input->is_wanted),
        .awaits_listener = kind == BRAID_SQL_STREAM && entry->input && entry->input->request.path,
        .is_replayable = kind == BRAID_SQL_QUERY || (kind == BRAID_SQL_STREAM && braid_input_is_replayed(entry)),
        .is_overlay = braid_entry_is_overlay(entry),
        .follows_overlay = braid_entry_is_overlay(entry)};
    return out->name && !process == !out->process && take_sources(entry, known, arena, out);
}

typedef struct {
    braid_arena *arena;
    braid_outlines *outlines;
} outlining;

static braid_status add_entry(braid_entry *entry, void *user)
{
    const outlining *work = user;
    braid_outline outline;
    return describe(entry, work->outlines, work->arena, &outline) && braid_outlines_add(work->outlines, &outline)
               ? BRAID_OK
               : BRAID_ERR_NO_MEMORY;
}

braid_status braid_runtime_outline(braid_runtime *runtime, braid_arena *arena, braid_outlines *out, braid_error *error)
{
    *out = (braid_outlines){.places.memory = &runtime->memory};
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const uint64_t search = ++runtime->searches;
    bool is_whole = braid_array_reserve(&runtime->memory, out, runtime->entries.count);
    for (size_t i = 0; is_whole && i < runtime->entries.count; i++)
        is_whole = braid_entry_search_upstream(runtime->entries.items[i], search, add_entry,
                                               &(outlining){arena, out}) == BRAID_OK;
    braid_runtime_leave(runtime);
    return is_whole ? BRAID_OK : braid_fail_memory(error);
}

bool braid_runtime_outline_changes(braid_runtime *runtime, const braid_outlines *known, braid_arena *arena,
                                   braid_outline_list *out)
{
    *out = (braid_outline_list){0};
    if (braid_runtime_enter(runtime, &(braid_error){0}) != BRAID_OK)
        return false;
    const braid_name_list names = runtime->keeping.ledger.names;
    bool is_whole = braid_array_reserve(&runtime->memory, out, names.count);
    for (size_t i = 0; is_whole && i < names.count; i++) {
        const braid_entry *entry = braid_catalog_find(runtime, names.items[i]);
        is_whole = entry && entry->relation.kind == BRAID_SQL_QUERY &&
                   describe(entry, known, arena, &out->items[out->count++]);
    }
    braid_runtime_leave(runtime);
    return is_whole;
}
