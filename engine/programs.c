// From triples to running programs. A change compiles some queries, each after what it reads, and swaps them in at
// once. Their readers are compiled again only if they would see a difference.
#include "inside.h"

typedef struct {
    braid_runtime *runtime;
    const braid_graph *graph;
    braid_arena *arena;
    braid_entry_list readers, marked, compiled, leaving;
    bool replaces; // Otherwise all that it compiles is new, and nothing that runs can lead back to it.
    size_t depth;
    braid_error *error;
} installation;

// An operator that holds rows, and so may inherit some.
typedef struct {
    const braid_entry *entry;
    braid_part part;
} holder;

typedef BRAID_ARRAY(holder) holder_list;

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

// ---- One program

braid_entry *braid_program_read(const braid_program *program, size_t i)
{
    if (i < program->sources.count)
        return program->sources.items[i];
    return i - program->sources.count < program->maps.count ? program->maps.items[i - program->sources.count] : NULL;
}

void braid_program_free(braid_program *program)
{
    if (!program)
        return;
    for (size_t i = 0; program->readings && braid_program_read(program, i); i++)
        braid_entry_link_remove(&program->readings[i]);
    braid_unit_free(program->unit);
    braid_program_free_mirror(program);
    braid_circuit_fini(&program->compiled.circuit);
    braid_free(program->sources.items);
    braid_free(program);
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
    for (const braid_part *part = circuit->parts.items; part < circuit->parts.items + circuit->parts.count; part++) {
        for (const braid_wire *wire = part->inputs; wire < part->inputs + part->input_count; wire++) {
            program->takes_snapshots |= wire->kind == BRAID_WIRE_SNAPSHOT;
            if (wire->kind != BRAID_WIRE_PART &&
                !braid_array_push(&entry->runtime->memory, &program->sources, find_wired(entry, wire->source)))
                return BRAID_ERR_NO_MEMORY;
        }
    }
    return BRAID_OK;
}

// A table is among the readers of its feeder for as long as it lasts.
static braid_status join_readers(braid_entry *entry, braid_program *program)
{
    if (entry->relation.kind != BRAID_SQL_QUERY)
        return BRAID_OK;
    braid_arena *arena = &program->compiled.circuit.arena;
    BRAID_TRY(braid_catalog_find_all(entry->runtime, program->compiled.maps, arena, &program->maps));
    program->readings = BRAID_ARENA_NEW(arena, braid_entry_link, program->sources.count + program->maps.count);
    if (!program->readings)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; braid_program_read(program, i); i++) {
        braid_entry *read = braid_program_read(program, i);
        braid_entry_link_add(&read->links.readers, &program->readings[i], entry);
        read->keeping.was_read = true;
    }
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
    BRAID_TRY(list_sources(entry, program));
    BRAID_TRY(join_readers(entry, program));
    if (!braid_entry_is_hosted(entry))
        return braid_program_mirror(entry, program, work->error);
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

// ---- Preparing

static braid_status note(installation *work, braid_entry_list *list, braid_entry *entry)
{
    return braid_arena_push(work->arena, list, entry) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

// A SELECT's nodes have a name that the user never gave.
static braid_status blame_reader(installation *work, const braid_entry *reader, braid_status status)
{
    if (reader->title) {
        braid_error_drop_subject(work->error);
        braid_error_prefix(work->error, "%s would break", reader->title);
    } else {
        braid_error_prefix(work->error, "its reader \"%s\" would break", reader->relation.name);
    }
    return status;
}

// Whether readers can go on as they are with the next program's rows. They must start afresh behind one that has come
// to an end or takes snapshots, and be measured again against the limit on depth behind one that is longer.
static bool suits_readers(const braid_entry *entry, braid_arena *arena)
{
    const braid_program *old = entry->program, *next = entry->next_program;
    if (!old || !braid_entry_find_reader(entry))
        return true;
    if (next->takes_snapshots || braid_unit_depth(next->unit) > braid_unit_depth(old->unit) ||
        !braid_relation_same(&old->compiled.relation, &next->compiled.relation))
        return false;
    braid_figures figures;
    return braid_unit_read_figures(old->unit, arena, &figures) == BRAID_OK && figures.state != BRAID_UNIT_ENDED &&
           figures.state != BRAID_UNIT_FAILED;
}

static braid_status make_next_program(installation *work, braid_entry *entry)
{
    braid_program *program = BRAID_NEW(&work->runtime->memory, braid_program, 1);
    const braid_status status = program ? build(work, entry, program) : BRAID_ERR_NO_MEMORY;
    if (status != BRAID_OK) {
        braid_program_free(program);
        return entry->marks.is_changed || status == BRAID_ERR_NO_MEMORY ? status : blame_reader(work, entry, status);
    }
    entry->next_program = program;
    BRAID_TRY(note(work, &work->compiled, entry));
    return braid_outlets_prepare(entry, work->error);
}

static braid_status prepare(installation *work, braid_entry *entry);

static braid_status prepare_source(installation *work, braid_entry *reader, braid_entry *source)
{
    BRAID_TRY(prepare(work, source));
    reader->marks.unsettles_readers |= source->marks.unsettles_readers;
    return BRAID_OK;
}

static braid_status prepare_sources(installation *work, braid_entry *entry)
{
    braid_name_list names = {0};
    if (entry->relation.kind != BRAID_SQL_QUERY || !entry->marks.is_changed) {
        for (size_t i = 0; braid_entry_source(entry, i); i++)
            BRAID_TRY(prepare_source(work, entry, braid_entry_source(entry, i)));
        return BRAID_OK;
    }
    BRAID_TRY(braid_plan_list_sources(work->graph, entry->relation.name, work->arena, &names, work->error));
    for (size_t i = 0; i < names.count; i++)
        if (braid_catalog_find(work->runtime, names.items[i]))
            BRAID_TRY(prepare_source(work, entry, find_wired(entry, names.items[i])));
    return BRAID_OK;
}

static braid_status visit(installation *work, braid_entry *entry)
{
    if (work->depth > BRAID_SQL_MAX_DEPTH)
        return braid_fail(work->error, BRAID_ERR_LIMIT, "more than the limit of %d queries read one another in a chain",
                          BRAID_SQL_MAX_DEPTH);
    BRAID_TRY(note(work, &work->marked, entry));
    entry->marks.is_visited = entry->marks.is_on_path = true;
    work->depth++;
    BRAID_TRY(prepare_sources(work, entry));
    work->depth--;
    entry->marks.is_on_path = false;
    return BRAID_OK;
}

static braid_status prepare(installation *work, braid_entry *entry)
{
    braid_entry_marks *marks = &entry->marks;
    if (marks->is_on_path)
        return braid_fail(work->error, BRAID_ERR_INVALID, "\"%s\" would read its own rows: the plans form a cycle",
                          entry->relation.name);
    if (marks->is_visited || marks->is_leaving || !(marks->is_changed || (work->replaces && entry->program)))
        return BRAID_OK;
    BRAID_TRY(visit(work, entry));
    if (!marks->is_changed && !marks->unsettles_readers)
        return BRAID_OK;
    BRAID_TRY(make_next_program(work, entry));
    marks->unsettles_readers = marks->unsettles_readers || !suits_readers(entry, work->arena);
    if (marks->unsettles_readers)
        BRAID_RING_EACH(link, &entry->links.readers)
            BRAID_TRY(note(work, &work->readers, link->entry));
    return BRAID_OK;
}

static braid_status mark(installation *work, braid_entry_list entries, braid_entry_marks marks)
{
    for (size_t i = 0; i < entries.count; i++) {
        BRAID_TRY(note(work, &work->marked, entries.items[i]));
        braid_ledger_note_entry(work->runtime, entries.items[i]->relation.name);
        entries.items[i]->marks = marks;
        work->replaces |= entries.items[i]->program != NULL;
    }
    return BRAID_OK;
}

static braid_status prepare_all(installation *work, braid_entry_list changed)
{
    BRAID_TRY(mark(work, changed, (braid_entry_marks){.is_changed = true}));
    BRAID_TRY(mark(work, work->leaving, (braid_entry_marks){.is_leaving = true}));
    for (size_t i = 0; i < changed.count; i++)
        BRAID_TRY(prepare(work, changed.items[i]));
    for (size_t i = 0; i < work->readers.count; i++)
        BRAID_TRY(prepare(work, work->readers.items[i]));
    for (size_t i = 0; i < work->leaving.count; i++)
        BRAID_TRY(braid_entry_check_unused(work->leaving.items[i], (braid_position){0}, work->error));
    return BRAID_OK;
}

// ---- Swapping

// The programs come first, in the order of `compiled`. With no `out` it only counts.
static size_t list_changes(const installation *work, braid_change *out)
{
    size_t count = work->compiled.count + work->leaving.count;
    for (size_t i = 0; i < work->compiled.count; i++) {
        const braid_entry *entry = work->compiled.items[i];
        if (out)
            out[i] = (braid_change){.previous = entry->program ? entry->program->unit : NULL,
                                    .next = entry->next_program->unit};
        count += braid_outlets_list_changes(entry, out ? out + count : NULL);
    }
    for (size_t i = 0; out && i < work->leaving.count; i++)
        out[work->compiled.count + i] = (braid_change){.previous = work->leaving.items[i]->program->unit};
    return count;
}

static void report_resets(const installation *work, const braid_entry *entry, const braid_change *change)
{
    if (entry->relation.kind == BRAID_SQL_QUERY && !braid_entry_is_hosted(entry)) // Its state has left with it.
        return;
    const braid_mention it = braid_entry_mention(entry);
    for (size_t i = 0; change->reset && braid_change_reset_label(change, i); i++) {
        const char *label = braid_change_reset_label(change, i);
        braid_history_note_reset(&work->runtime->history, it.name, label);
        braid_runtime_notify(
            work->runtime,
            braid_arena_print(work->arena,
                              "state of %s%s%s was reset, since its sources, keys, window or aggregates changed: %s",
                              it.quote, it.name, it.quote, label));
    }
}

// They are listed before the swap, since a query that fails afterwards takes the operators out of its parts.
static braid_status list_holders(const installation *work, holder_list *out)
{
    for (size_t i = 0; i < work->compiled.count; i++) {
        const braid_entry *entry = work->compiled.items[i];
        const braid_circuit *circuit = &entry->next_program->compiled.circuit;
        for (const braid_part *part = circuit->parts.items; part < circuit->parts.items + circuit->parts.count; part++)
            if (part->op && part->op->cargo && !braid_arena_push(work->arena, out, (holder){entry, *part}))
                return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

static void report_unfilled(const installation *work, const holder *heir)
{
    const braid_entry *entry = heir->entry;
    const braid_mention it = braid_entry_mention(entry);
    if (heir->part.op->unfilled)
        braid_runtime_notify(
            work->runtime,
            braid_arena_print(work->arena,
                              "rows that %s%s%s already holds have NULL for \"%s\" and any other new column: %s",
                              it.quote, it.name, it.quote, heir->part.op->unfilled, heir->part.label));
}

static void take_over(const installation *work, braid_entry *entry, const braid_change *change)
{
    braid_program *old = entry->program;
    entry->program = entry->next_program;
    entry->next_program = old;
    entry->awaits_snapshots = true;
    braid_entry_await_start(entry);
    braid_outlets_settle(entry, true);
    report_resets(work, entry, change);
}

braid_status braid_runtime_explain_wait(braid_status status, braid_error *error)
{
    if (status != BRAID_ERR_STATE)
        return status == BRAID_OK ? status : braid_fail_memory(error);
    braid_error_set(error, status, (braid_position){0}, "the change cannot get through, for the rows are held up");
    braid_error_hint(error, "Nothing has changed. Look for a sink that is blocked, and try again.");
    return status;
}

static braid_status swap_in(const installation *work)
{
    const size_t count = list_changes(work, NULL);
    braid_change *changes = BRAID_ARENA_NEW(work->arena, braid_change, count);
    if (!changes)
        return BRAID_ERR_NO_MEMORY;
    holder_list holders = {0};
    BRAID_TRY(list_holders(work, &holders));
    if (list_changes(work, changes))
        BRAID_TRY(braid_runtime_explain_wait(braid_flow_apply(work->runtime->flow, changes, count), work->error));
    for (size_t i = 0; i < work->compiled.count; i++)
        take_over(work, work->compiled.items[i], &changes[i]);
    for (size_t i = 0; i < holders.count; i++)
        report_unfilled(work, &holders.items[i]);
    return BRAID_OK;
}

// What is left in `next_program` has been replaced, or refused.
static void unmark(braid_entry *entry)
{
    braid_outlets_settle(entry, false);
    braid_program_free(entry->next_program);
    entry->next_program = NULL;
    entry->marks = (braid_entry_marks){0};
}

static void drop_stopped(braid_entry *entry)
{
    braid_program_free(entry->program);
    entry->program = NULL;
    braid_entry_drop(entry);
}

braid_status braid_runtime_exchange(braid_runtime *runtime, braid_entry_list changed, braid_entry_list leaving,
                                    braid_error *error)
{
    BRAID_TRY(braid_runtime_seal(runtime));
    BRAID_TRY(braid_history_open_draft(&runtime->history, &runtime->memory));
    braid_arena arena = {.memory = &runtime->memory};
    installation work = {.runtime = runtime,
                         .graph = braid_runtime_newest_graph(runtime),
                         .arena = &arena,
                         .leaving = leaving,
                         .error = error};
    braid_status status = prepare_all(&work, changed);
    if (status == BRAID_OK)
        status = swap_in(&work);
    for (size_t i = 0; i < work.marked.count; i++)
        unmark(work.marked.items[i]);
    for (size_t i = 0; status == BRAID_OK && i < leaving.count; i++)
        drop_stopped(leaving.items[i]);
    braid_arena_fini(&arena);
    return status;
}

braid_status braid_runtime_install(braid_runtime *runtime, braid_entry *const *changed, size_t count,
                                   braid_error *error)
{
    return braid_runtime_exchange(runtime, (braid_entry_list){(braid_entry **)changed, count, count},
                                  (braid_entry_list){0}, error);
}
