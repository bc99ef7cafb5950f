// From triples to running programs. A change to some queries compiles them and their readers, each after what it
// reads, and swaps them in at once.
#include "inside.h"

typedef struct {
    braid_runtime *runtime;
    const braid_graph *graph;
    braid_arena arena;
    BRAID_ARRAY(braid_entry *) stale, compiled;
    size_t depth;
    braid_error *error;
} installation;

braid_status braid_entry_lower(braid_entry *entry, const braid_sql_query *query, const braid_settings *settings,
                               braid_error *error)
{
    braid_runtime *runtime = entry->runtime;
    const braid_planner planner = braid_runtime_planner(runtime, &runtime->memory);
    braid_graph *edit = braid_runtime_edit(runtime);
    if (!edit)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_plan_remove(edit, BRAID_SQL_QUERY, entry->relation.name, &runtime->memory));
    return braid_plan_lower(&planner, query, entry->relation.name, settings, edit, error);
}

void braid_program_free(braid_program *program)
{
    if (!program)
        return;
    braid_unit_free(program->unit);
    braid_circuit_fini(&program->compiled.circuit);
    braid_free(program->sources.items);
    braid_free(program);
}

static bool mark_stale(installation *work, braid_entry *entry)
{
    entry->is_stale = braid_arena_push(&work->arena, &work->stale, entry);
    return entry->is_stale;
}

static bool reads_stale(const braid_entry *entry)
{
    for (size_t i = 0; braid_entry_source(entry, i); i++)
        if (braid_entry_source(entry, i)->is_stale)
            return true;
    return false;
}

// Readers are nearly always made after what they read, so this rarely takes more than two rounds.
static bool mark_readers(installation *work)
{
    const braid_runtime *runtime = work->runtime;
    for (size_t before = 0; before < work->stale.count;) {
        before = work->stale.count;
        for (size_t i = 0; i < runtime->entries.count; i++) {
            braid_entry *entry = runtime->entries.items[i];
            if (entry->program && !entry->is_stale && reads_stale(entry) && !mark_stale(work, entry))
                return false;
        }
    }
    return true;
}

static braid_entry *find_wired(const braid_entry *reader, const char *name)
{
    braid_entry *entry = braid_catalog_find(reader->runtime, name);
    return entry->stand_in ? entry->stand_in : entry;
}

static braid_unit *find_unit(void *user, const char *name)
{
    const braid_entry *reader = user;
    return reader->input ? reader->input->source : braid_entry_unit(find_wired(reader, name));
}

static braid_status list_sources(const braid_entry *entry, braid_program *program)
{
    const braid_circuit *circuit = &program->compiled.circuit;
    for (const braid_part *part = circuit->parts.items; part < circuit->parts.items + circuit->parts.count; part++)
        for (size_t i = 0; i < part->input_count; i++)
            if (part->inputs[i].kind != BRAID_WIRE_PART && !braid_array_push(&entry->runtime->memory, &program->sources,
                                                                             find_wired(entry, part->inputs[i].source)))
                return BRAID_ERR_NO_MEMORY;
    return BRAID_OK;
}

static braid_status compile(installation *work, braid_entry *entry, braid_compiled *out)
{
    const braid_planner planner = braid_runtime_planner(work->runtime, &entry->memory);
    if (entry->relation.kind == BRAID_SQL_QUERY)
        return braid_plan_compile(&planner, work->graph, entry->relation.name, out, work->error);
    braid_relation own_input = entry->relation;
    own_input.kind = BRAID_SQL_STREAM;
    return braid_plan_table(&planner, &entry->relation,
                            entry->feeder ? braid_entry_relation(entry->feeder) : &own_input, &entry->settings, out,
                            work->error);
}

static braid_status build(installation *work, braid_entry *entry, braid_program *program)
{
    BRAID_TRY(compile(work, entry, &program->compiled));
    BRAID_TRY(braid_outlets_check(entry, &program->compiled.relation, work->error));
    BRAID_TRY(list_sources(entry, program));
    const braid_unit_spec spec = {.kind = braid_sql_object_name(entry->relation.kind),
                                  .name = entry->relation.name,
                                  .title = entry->title,
                                  .circuit = &program->compiled.circuit,
                                  .memory = &entry->memory,
                                  .order = entry->order,
                                  .find = find_unit,
                                  .user = entry};
    return braid_unit_new(work->runtime->flow, &spec, &program->unit, work->error);
}

static braid_status prepare(installation *work, braid_entry *entry);

static braid_status prepare_sources(installation *work, braid_entry *entry)
{
    braid_name_list names = {0};
    if (entry->relation.kind != BRAID_SQL_QUERY)
        return entry->feeder ? prepare(work, entry->feeder) : BRAID_OK;
    BRAID_TRY(braid_plan_list_sources(work->graph, entry->relation.name, &work->arena, &names, work->error));
    for (size_t i = 0; i < names.count; i++)
        if (braid_catalog_find(work->runtime, names.items[i]))
            BRAID_TRY(prepare(work, find_wired(entry, names.items[i])));
    return BRAID_OK;
}

static braid_status prepare(installation *work, braid_entry *entry)
{
    if (!entry->is_stale || entry->next_program)
        return BRAID_OK;
    if (entry->is_compiling)
        return braid_fail(work->error, BRAID_ERR_INVALID, "\"%s\" would read its own rows: the plans form a cycle",
                          entry->relation.name);
    if (work->depth == BRAID_SQL_MAX_DEPTH)
        return braid_fail(work->error, BRAID_ERR_LIMIT, "more than the limit of %d queries read one another in a chain",
                          BRAID_SQL_MAX_DEPTH);
    entry->is_compiling = true;
    work->depth++;
    BRAID_TRY(prepare_sources(work, entry));
    work->depth--;
    braid_program *program = BRAID_NEW(&work->runtime->memory, braid_program, 1);
    braid_status status = program ? build(work, entry, program) : BRAID_ERR_NO_MEMORY;
    if (status == BRAID_OK && !braid_arena_push(&work->arena, &work->compiled, entry))
        status = BRAID_ERR_NO_MEMORY;
    if (status == BRAID_OK)
        entry->next_program = program;
    else
        braid_program_free(program);
    if (status != BRAID_OK && status != BRAID_ERR_NO_MEMORY && entry->program && entry != work->stale.items[0])
        braid_error_prefix(work->error, "its reader \"%s\" would break", entry->relation.name);
    return status;
}

static braid_status swap_in(installation *work)
{
    const size_t count = work->compiled.count;
    braid_change *changes = BRAID_ARENA_NEW(&work->arena, braid_change, count);
    if (!changes)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const braid_entry *entry = work->compiled.items[i];
        changes[i] = (braid_change){entry->program ? entry->program->unit : NULL, entry->next_program->unit, false};
    }
    BRAID_TRY(braid_flow_apply(work->runtime->flow, changes, count));
    for (size_t i = 0; i < count; i++) {
        braid_entry *entry = work->compiled.items[i];
        braid_program *old = entry->program;
        entry->program = entry->next_program;
        entry->next_program = old;
        entry->awaits_snapshots = entry->awaits_start = true;
        if (changes[i].reset)
            braid_runtime_notify(
                work->runtime,
                braid_arena_print(&work->arena,
                                  "state of \"%s\" was reset, since its sources, keys, window or aggregates changed",
                                  entry->relation.name));
    }
    return BRAID_OK;
}

static braid_status install(installation *work, braid_entry *const *changed, size_t count)
{
    bool has_readers = false;
    BRAID_TRY(braid_runtime_seal(work->runtime));
    work->graph = work->runtime->sealed ? work->runtime->sealed : work->runtime->graph;
    for (size_t i = 0; i < count; i++) {
        has_readers |= changed[i]->program != NULL;
        if (!mark_stale(work, changed[i]))
            return BRAID_ERR_NO_MEMORY;
    }
    if (has_readers && !mark_readers(work))
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < work->stale.count; i++)
        BRAID_TRY(prepare(work, work->stale.items[i]));
    return swap_in(work);
}

braid_status braid_runtime_install(braid_runtime *runtime, braid_entry *const *changed, size_t count,
                                   braid_error *error)
{
    installation work = {.runtime = runtime, .arena.memory = &runtime->memory, .error = error};
    const braid_status status = install(&work, changed, count);
    for (size_t i = 0; i < work.stale.count; i++) { // What is left in `next_program` has been replaced, or refused.
        braid_entry *entry = work.stale.items[i];
        braid_program_free(entry->next_program);
        entry->next_program = NULL;
        entry->is_stale = entry->is_compiling = false;
    }
    braid_arena_fini(&work.arena);
    return status;
}
