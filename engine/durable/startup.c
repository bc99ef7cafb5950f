// A startup script is given at every start. Its statements are remembered by a hash of their words, so that only those
// that are new are run.
#include "home.h"

typedef braid_status statement_runner(const braid_statement *statement);

// ---- What is remembered

static uint64_t hash_words(const braid_sql_statement *syntax)
{
    return braid_sql_hash_words(syntax->text, syntax->length);
}

static braid_remembered *remember(braid_home *home, uint64_t hash)
{
    braid_remembered *statement = braid_dict_find(&home->statements, hash);
    if (statement)
        return statement;
    statement = BRAID_ARENA_NEW(&home->arena, braid_remembered, 1);
    return statement && braid_dict_add(&home->statements, hash, statement) ? statement : NULL;
}

void braid_startup_save(const braid_home *home, braid_buffer *out)
{
    const size_t section = braid_section_begin(out);
    BRAID_DICT_EACH(slot, &home->statements) {
        const braid_remembered *statement = slot->item;
        if (statement->earlier || statement->now) {
            braid_save_word(out, slot->hash);
            braid_save_word(out, BRAID_MAX(statement->earlier, statement->now));
        }
    }
    braid_section_end(out, section);
}

braid_status braid_startup_load(braid_home *home, braid_snapshot *in)
{
    braid_snapshot list = braid_section_load(in);
    while (list.next < list.end && !list.damaged) {
        braid_remembered *statement = remember(home, braid_load_word(&list));
        if (!statement)
            return BRAID_ERR_NO_MEMORY;
        statement->earlier = braid_load_word(&list);
    }
    in->damaged |= list.damaged;
    return BRAID_OK;
}

// ---- Edits

// What reads another source takes a new place in the order, and so has another lineage.
static bool keeps_source(const braid_entry *entry, const braid_sql_statement *create)
{
    if (create->object != BRAID_SQL_STREAM)
        return create->object != BRAID_SQL_MAP || braid_map_keeps_store(entry, create);
    if (entry->endpoint)
        return braid_inflow_keeps_source(entry->endpoint, create);
    const braid_sql_option *path = braid_option_find(create, "path");
    return strcmp(path ? path->value.text : "", entry->input->shown_path ? entry->input->shown_path : "") == 0;
}

static braid_status revise(const braid_runtime *runtime, braid_image *image, const braid_sql_statement *create)
{
    braid_recipe *recipe = braid_image_find(image, create->name.text);
    recipe->origin = (braid_origin){.text = braid_arena_string(&image->arena, create->text, create->length),
                                    .folder = runtime->script->folder,
                                    .working_folder = braid_working_folder(&image->arena),
                                    .settings = runtime->settings,
                                    .edition = recipe->origin.edition + 1};
    recipe->inferred = (braid_schema){0};
    recipe->edit = create;
    recipe->state.is_edited = true;
    return recipe->origin.text ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

// Revise the recipe that a statement edits, if that is one which could not be made. The statement then counts as run.
static bool revise_unmade(braid_home *home, braid_image *image, const braid_sql_statement *syntax)
{
    const braid_recipe *recipe = syntax->kind == BRAID_SQL_CREATE ? braid_image_find(image, syntax->name.text) : NULL;
    if (!recipe || recipe->kind != syntax->object || recipe->edit || braid_catalog_find(home->runtime, recipe->name))
        return false;
    braid_remembered *remembered = remember(home, hash_words(syntax));
    if (!remembered || remembered->earlier || revise(home->runtime, image, syntax) != BRAID_OK)
        return false;
    remembered->earlier = 1;
    return true;
}

// When a column is renamed, its readers' old plans no longer fit, and their new ones stand later in the script.
static bool revise_readers(braid_home *home, braid_image *image)
{
    const braid_script *script = home->runtime->script;
    braid_sql_script cursor = {.text = script->text, .length = script->length};
    const braid_sql_statement *syntax;
    braid_error ignored;
    bool has_revised = false;
    while (braid_sql_parse_next(&cursor, &image->arena, &syntax, &ignored) == BRAID_OK && syntax)
        has_revised |= revise_unmade(home, image, syntax);
    return has_revised;
}

static braid_status prepare_edit(const braid_statement *statement, braid_buffer *catalog, braid_image *image)
{
    braid_runtime *runtime = statement->runtime;
    const braid_sql_statement *create = statement->syntax;
    const braid_entry *entry = braid_catalog_find(runtime, create->name.text);
    BRAID_TRY(braid_catalog_save(runtime, statement->arena, &(braid_entry_list){0}, catalog));
    braid_snapshot in = {catalog->bytes, catalog->bytes + catalog->length, false};
    BRAID_TRY(braid_image_load(runtime, &in, image, statement->error));
    braid_graph_release(image->graph);
    image->graph = NULL;
    if (!keeps_source(entry, create))
        braid_image_find(image, create->name.text)->order = image->next_order++;
    return revise(runtime, image, create);
}

static braid_status edit(const braid_statement *statement, braid_buffer *catalog, braid_image *image)
{
    braid_runtime *runtime = statement->runtime;
    braid_home *home = runtime->keeping.home;
    braid_error *error = statement->error;
    if (prepare_edit(statement, catalog, image) != BRAID_OK)
        return braid_fail_memory(error);
    braid_status status = braid_image_apply(runtime, image, false, error);
    if (status != BRAID_OK && braid_image_find(image, statement->syntax->name.text)->made &&
        revise_readers(home, image))
        status = braid_image_apply(runtime, image, false, error);
    if (status != BRAID_OK) {
        braid_error_place(error, statement->syntax->position);
        home->broken = *error;
    }
    return status;
}

// If it fails half-way, nothing more is saved, so the folder stays as it was.
static braid_status run_edit(const braid_statement *statement)
{
    braid_buffer catalog = {.memory = &statement->runtime->memory};
    braid_image image = {0};
    const braid_status status = edit(statement, &catalog, &image);
    braid_image_fini(&image);
    braid_buffer_fini(&catalog);
    if (status == BRAID_OK)
        braid_catalog_find(statement->runtime, statement->syntax->name.text)->keeping.is_edited = true;
    return status;
}

// ---- Bare SELECTs

static braid_status claim_select(const braid_statement *statement, uint64_t hash, bool *is_claimed)
{
    braid_runtime *runtime = statement->runtime;
    const braid_script *script = runtime->script;
    for (size_t i = 0; i < runtime->entries.count; i++) {
        braid_entry *entry = runtime->entries.items[i];
        if (entry->keeping.origin.select != hash || entry->outlet)
            continue;
        *is_claimed = true;
        entry->script = *script;
        return braid_select_listen(entry, script, true, statement->error);
    }
    return BRAID_OK;
}

// One that an earlier run has made goes on where it was.
static braid_status run_select(const braid_statement *statement, statement_runner *run)
{
    const braid_runtime *runtime = statement->runtime;
    const uint64_t hash = hash_words(statement->syntax), first_order = runtime->next_order;
    bool is_claimed = false;
    BRAID_TRY(claim_select(statement, hash, &is_claimed));
    if (is_claimed)
        return BRAID_OK;
    BRAID_TRY(run(statement));
    for (size_t i = 0; i < runtime->entries.count; i++)
        if (runtime->entries.items[i]->order == first_order)
            runtime->entries.items[i]->keeping.origin.select = hash;
    return BRAID_OK;
}

static braid_status forget_unless_read(braid_entry *entry, braid_error *error)
{
    braid_runtime *runtime = entry->runtime;
    if (braid_entry_find_reader(entry))
        return BRAID_OK;
    const uint64_t first_order = braid_runtime_begin(runtime, error);
    braid_graph *edit = braid_runtime_edit(runtime);
    const braid_status status =
        edit ? braid_plan_remove(edit, entry->relation.kind, entry->relation.name, &runtime->memory)
             : BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_runtime_conclude(runtime, status, first_order, error));
    braid_entry_drop(entry);
    return BRAID_OK;
}

braid_status braid_startup_drop_unclaimed(braid_runtime *runtime, braid_error *error)
{
    for (size_t i = runtime->entries.count; i-- > 0;)
        if (runtime->entries.items[i]->keeping.origin.select && !runtime->entries.items[i]->outlet)
            BRAID_TRY(forget_unless_read(runtime->entries.items[i], error));
    for (size_t i = runtime->entries.count; i-- > 0;)
        if (runtime->entries.items[i]->is_file_name)
            BRAID_TRY(forget_unless_read(runtime->entries.items[i], error));
    return BRAID_OK;
}

// ---- Statements

static bool only_asks(const braid_sql_statement *syntax)
{
    return syntax->kind == BRAID_SQL_SHOW || syntax->kind == BRAID_SQL_SHOW_HISTORY ||
           syntax->kind == BRAID_SQL_DESCRIBE || syntax->kind == BRAID_SQL_EXPLAIN ||
           syntax->kind == BRAID_SQL_SELECT || syntax->kind == BRAID_SQL_CHECKPOINT;
}

static bool was_dropped(const braid_home *home, const char *name)
{
    return braid_dict_find(&home->dropped, braid_name_hash(name)) != NULL;
}

static braid_status note_if_dropped(braid_home *home, const braid_sql_statement *syntax, braid_error *error)
{
    if (syntax->kind != BRAID_SQL_DROP || braid_dict_add(&home->dropped, braid_name_hash(syntax->name.text), home))
        return BRAID_OK;
    return braid_fail_memory(error);
}

// What the script goes on to do to something that it has just changed, it has to do again.
static bool follows_change(const braid_home *home, const braid_sql_statement *syntax)
{
    const braid_entry *entry = syntax->name.text ? braid_catalog_find(home->runtime, syntax->name.text) : NULL;
    if (!entry)
        return syntax->kind == BRAID_SQL_CREATE && was_dropped(home, syntax->name.text);
    if (syntax->kind == BRAID_SQL_CREATE || syntax->kind == BRAID_SQL_DROP)
        return entry->keeping.is_edited || entry->order >= home->first_new_order;
    return entry->keeping.is_emptied || entry->order >= home->first_new_order;
}

static bool is_edit(const braid_home *home, const braid_sql_statement *syntax)
{
    const braid_entry *entry =
        syntax->kind == BRAID_SQL_CREATE ? braid_catalog_find(home->runtime, syntax->name.text) : NULL;
    return entry && braid_entry_is_kept(entry) && entry->relation.kind == syntax->object && !syntax->if_not_exists &&
           entry->order < home->first_new_order && !entry->keeping.is_edited;
}

static braid_status run_if_new(braid_home *home, const braid_statement *statement, statement_runner *run)
{
    const braid_sql_statement *syntax = statement->syntax;
    braid_remembered *remembered = remember(home, hash_words(syntax));
    if (!remembered)
        return braid_fail_memory(statement->error);
    if (remembered->now >= remembered->earlier || follows_change(home, syntax)) {
        BRAID_TRY(note_if_dropped(home, syntax, statement->error));
        BRAID_TRY(braid_statement_dispatch(statement, is_edit(home, syntax) ? run_edit : run));
        home->is_changed = true;
    }
    remembered->now++;
    return BRAID_OK;
}

braid_status braid_startup_review(const braid_statement *statement, statement_runner *run)
{
    braid_runtime *runtime = statement->runtime;
    braid_home *home = runtime->keeping.home;
    const braid_sql_statement_kind kind = statement->syntax->kind;
    const bool is_scripted = runtime->options.mode == BRAID_SCRIPTED;
    if (home && is_scripted && kind == BRAID_SQL_SELECT)
        return run_select(statement, run);
    if (!home || only_asks(statement->syntax) || (is_scripted && kind == BRAID_SQL_SET))
        return braid_statement_dispatch(statement, run);
    if (runtime->script->is_startup)
        return run_if_new(home, statement, run);
    BRAID_TRY(braid_statement_dispatch(statement, run));
    if (kind != BRAID_SQL_INSERT && kind != BRAID_SQL_SPARQL && !runtime->keeping.ledger.graph)
        home->is_changed = true; // Otherwise the log, the graph or the ledger tells.
    return BRAID_OK;
}

void braid_startup_announce(braid_runtime *runtime, const braid_script *script)
{
    if (script->is_startup && runtime->keeping.home)
        atomic_store(&runtime->keeping.is_starting, true);
}

// What has been taken out of the scripts is forgotten, so that it is run again if it is put back.
braid_status braid_startup_finish(braid_runtime *runtime, braid_error *error)
{
    braid_home *home = runtime->keeping.home;
    if (!home || !atomic_exchange(&runtime->keeping.is_starting, false))
        return BRAID_OK;
    BRAID_DICT_EACH(slot, &home->statements) {
        braid_remembered *statement = slot->item;
        home->is_changed |= statement->earlier != statement->now;
        *statement = (braid_remembered){statement->now, 0};
    }
    braid_dict_clear(&home->dropped);
    if (runtime->options.mode == BRAID_SCRIPTED)
        BRAID_TRY(braid_startup_drop_unclaimed(runtime, error));
    return braid_home_commit(runtime, error);
}

braid_status braid_runtime_finish_startup(braid_runtime *runtime, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_status status = braid_startup_finish(runtime, error);
    if (status == BRAID_OK)
        status = braid_runtime_start_listened(runtime, error);
    braid_runtime_leave(runtime);
    return status;
}
