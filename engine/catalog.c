// The entries, by name and in the order in which they were made.
#include "inside.h"

braid_entry *braid_catalog_find(const braid_runtime *runtime, const char *name)
{
    const uint64_t hash = braid_name_hash(name);
    BRAID_DICT_EACH_MATCH(slot, &runtime->names, hash)
        if (braid_name_equal(((braid_entry *)slot->item)->relation.name, name))
            return slot->item;
    return NULL;
}

braid_status braid_catalog_find_all(const braid_runtime *runtime, braid_name_list names, braid_arena *arena,
                                    braid_entry_list *out)
{
    for (size_t i = 0; i < names.count; i++) {
        braid_entry *entry = braid_catalog_find(runtime, names.items[i]);
        if (entry && !braid_arena_push(arena, out, entry))
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

static const braid_program *newest_program(const braid_entry *entry)
{
    return entry->next_program ? entry->next_program : entry->program;
}

const braid_relation *braid_entry_relation(const braid_entry *entry)
{
    if (entry->relation.kind != BRAID_SQL_QUERY)
        return entry->relation.kind == BRAID_SQL_SINK ? NULL : &entry->relation;
    return newest_program(entry) ? &newest_program(entry)->compiled.relation : NULL;
}

braid_mention braid_entry_mention(const braid_entry *entry)
{
    return entry->title ? (braid_mention){"", entry->title} : (braid_mention){"\"", entry->relation.name};
}

braid_unit *braid_entry_unit(const braid_entry *entry)
{
    if (newest_program(entry))
        return newest_program(entry)->unit;
    return entry->input ? entry->input->source : braid_flow_rejects(entry->runtime->flow);
}

static const braid_relation *find_relation(void *runtime, const char *name)
{
    const braid_entry *entry = braid_catalog_find(runtime, name);
    return entry ? braid_entry_relation(entry) : NULL;
}

static void offer_names(void *user, braid_nearest *nearest)
{
    const braid_runtime *runtime = user;
    for (size_t i = 0; i < runtime->entries.count; i++)
        if (runtime->entries.items[i]->is_named && braid_entry_relation(runtime->entries.items[i]))
            braid_nearest_offer(nearest, runtime->entries.items[i]->relation.name);
}

braid_planner braid_runtime_planner(braid_runtime *runtime, braid_memory *memory)
{
    return (braid_planner){{find_relation, offer_names, braid_catalog_open_file, runtime, &braid_choosing_host},
                           &runtime->registry,
                           runtime->scheduler,
                           memory};
}

braid_status braid_catalog_require(braid_runtime *runtime, braid_sql_name name, braid_entry **out, braid_error *error)
{
    const braid_planner planner = braid_runtime_planner(runtime, &runtime->memory);
    const braid_relation *relation;
    *out = braid_catalog_find(runtime, name.text);
    if (*out && (*out)->relation.kind == BRAID_SQL_SINK)
        return braid_fail_at(error, BRAID_ERR_INVALID, name.position, "\"%s\" is a sink, which has no rows of its own",
                             name.text);
    if (*out && (*out)->relation.kind == BRAID_SQL_MAP)
        return braid_fail_at(error, BRAID_ERR_INVALID, name.position, "\"%s\" is a map, which only a SELECT can read",
                             name.text);
    BRAID_TRY(braid_plan_find_relation(&planner.catalog, name, &relation, error));
    *out = braid_catalog_find(runtime, relation->name);
    return BRAID_OK;
}

braid_entry *braid_entry_new(braid_runtime *runtime, braid_sql_object kind, const char *name, bool is_named)
{
    const size_t size = strlen(name) + 1;
    braid_ledger_note_entry(runtime, name);
    braid_entry *entry = braid_allocate(&runtime->memory, sizeof *entry + size);
    if (!entry || !braid_array_reserve(&runtime->memory, &runtime->entries, runtime->entries.count + 1) ||
        (is_named && !braid_dict_add(&runtime->names, braid_name_hash(name), entry))) {
        braid_free(entry);
        return NULL;
    }
    entry->arena.memory = &runtime->memory;
    entry->runtime = runtime;
    entry->order = runtime->next_order++;
    entry->relation = (braid_relation){.kind = kind, .name = memcpy(entry + 1, name, size), .lineage = entry->order};
    entry->is_named = is_named;
    braid_memory_init(&entry->memory, &runtime->memory);
    entry->memory.limit_bytes = runtime->options.memory_limit_bytes;
    return runtime->entries.items[runtime->entries.count++] = entry;
}

void braid_entry_set_named(braid_entry *entry, bool is_named)
{
    const uint64_t hash = braid_name_hash(entry->relation.name);
    braid_ledger_note_entry(entry->runtime, entry->relation.name);
    if (is_named && !entry->is_named)
        (void)braid_dict_add(&entry->runtime->names, hash, entry); // It has been there, so there is room.
    else if (!is_named && entry->is_named)
        braid_dict_remove(&entry->runtime->names, hash, entry);
    entry->is_named = is_named;
}

static void stop(braid_runtime *runtime, braid_unit *unit)
{
    if (unit)
        braid_flow_stop(runtime->flow, unit);
}

void braid_entry_drop(braid_entry *entry)
{
    braid_ledger_note_entry(entry->runtime, entry->relation.name); // While it can still be described.
    braid_endpoint_release(entry->endpoint);
    if (entry->outlet)
        braid_outlet_detach(entry->outlet);
    if (entry->program)
        stop(entry->runtime, entry->program->unit);
    if (entry->input && entry->input->started)
        braid_runtime_stop_feed(entry->runtime, entry->input->source);
    if (entry->input)
        stop(entry->runtime, entry->input->source);
    braid_entry_free(entry);
}

void braid_entry_free(braid_entry *entry)
{
    braid_runtime *runtime = entry->runtime;
    size_t at = runtime->entries.count - 1;
    while (runtime->entries.items[at] != entry)
        at--;
    memmove(runtime->entries.items + at, runtime->entries.items + at + 1,
            (--runtime->entries.count - at) * sizeof entry);
    braid_entry_set_named(entry, false);
    braid_endpoint_free(entry->endpoint);
    while (entry->outlets)
        braid_outlet_free(entry->outlets);
    braid_program_free(entry->program);
    braid_atlas_release(entry->relation.atlas);
    braid_entry_unlink(entry);
    braid_entry_unlist_file(entry);
    if (entry->input) {
        braid_unit_free(entry->input->source);
        braid_reader_close(entry->input->reader);
    }
    braid_arena_fini(&entry->arena);
    braid_free(entry);
}

// A query's entry is made before those of the files that it names, so the streams go last.
void braid_catalog_drop_from(braid_runtime *runtime, uint64_t first_order)
{
    static const braid_sql_object kinds[] = {BRAID_SQL_SINK, BRAID_SQL_QUERY, BRAID_SQL_TABLE, BRAID_SQL_STREAM,
                                             BRAID_SQL_MAP};
    for (size_t k = 0; k < BRAID_COUNT(kinds); k++)
        for (size_t i = runtime->entries.count; i-- > 0 && runtime->entries.items[i]->order >= first_order;)
            if (runtime->entries.items[i]->relation.kind == kinds[k])
                braid_entry_drop(runtime->entries.items[i]);
}

bool braid_schema_copy(braid_schema schema, braid_arena *arena, braid_schema *out)
{
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, schema.count);
    bool is_whole = fields;
    for (size_t i = 0; is_whole && i < schema.count; i++) {
        fields[i] = (braid_field){braid_arena_print(arena, "%s", schema.fields[i].name), schema.fields[i].type};
        is_whole = fields[i].name;
    }
    *out = (braid_schema){fields, schema.count};
    return is_whole;
}
