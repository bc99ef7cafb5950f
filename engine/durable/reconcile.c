// Making a runtime's entries those of an image. A restart does it to an empty runtime, a server's worker to a running
// one, and an edited startup script to its own image with one recipe changed.
//
// An entry that is the same stays, and a query whose plan differs is swapped. One of a new *edition* may have other
// columns, so it and all that read it are taken down, and made again with the state that they had.
#include "../plugin/secrets.h"
#include "home.h"

#include <stdlib.h>

typedef struct {
    braid_runtime *runtime;
    braid_image *image;
    braid_arena *arena;
    braid_entry_list scope;   // Those that the image speaks of, until the first of them goes.
    braid_entry_list leaving; // They have lost their names, and go once nothing reads them.
    braid_entry_list queries; // Those that wait to be compiled together.
    bool has_doubted_readers;
    braid_error *error;
} reconciliation;

static braid_status note(reconciliation *work, braid_entry_list *list, braid_entry *entry)
{
    return braid_arena_push(work->arena, list, entry) ? BRAID_OK : braid_fail_memory(work->error);
}

// ---- What goes

static bool is_made_by(const braid_entry *entry, const braid_recipe *recipe)
{
    const char *text = entry->keeping.origin.text;
    return recipe && recipe->kind == entry->relation.kind && recipe->order == entry->order &&
           (recipe->kind == BRAID_SQL_QUERY || strcmp(text, recipe->origin.text) == 0);
}

static bool has_new_edition(const braid_entry *entry, const braid_recipe *recipe)
{
    return recipe && recipe->kind == entry->relation.kind && recipe->origin.edition > entry->keeping.origin.edition;
}

typedef struct {
    const braid_image *image;
    bool is_found, has_new_rows;
} search_for_edits;

// A map gives no row its time or its place, so the fingerprints of its readers' operators say what a new store resets.
static bool reads_edited_map(const braid_image *image, const braid_program *program)
{
    for (size_t i = 0; program && i < program->maps.count; i++)
        if (has_new_edition(program->maps.items[i], braid_image_find(image, program->maps.items[i]->relation.name)))
            return true;
    return false;
}

static braid_status look_for_edit(braid_entry *entry, void *user)
{
    search_for_edits *search = user;
    const braid_recipe *recipe = braid_image_find(search->image, entry->relation.name);
    if (has_new_edition(entry, recipe)) {
        search->is_found = true;
        search->has_new_rows |= recipe->order != entry->order && recipe->kind != BRAID_SQL_MAP;
    }
    search->is_found |= reads_edited_map(search->image, entry->program);
    return BRAID_OK;
}

static search_for_edits find_edits_upstream(const reconciliation *work, braid_entry *entry)
{
    search_for_edits search = {.image = work->image};
    (void)braid_entry_visit_upstream(entry, look_for_edit, &search);
    return search;
}

// Each process of a server finds the same, so the one that had the state speaks.
static void report_fresh_start(const braid_entry *entry)
{
    const braid_mention it = braid_entry_mention(entry);
    braid_runtime_tell(entry->runtime, "state of %s%s%s was reset, since %s", it.quote, it.name, it.quote,
                       entry->relation.kind == BRAID_SQL_STREAM ? "its path, url or connector's options changed"
                                                                : "a stream that it reads starts afresh");
}

// A stream with another source starts afresh, and so do the queries that read it. Tables and sinks keep what they have.
static void carry_state(const reconciliation *work, braid_entry *entry, braid_saved_state state)
{
    braid_recipe *recipe = braid_image_find(work->image, entry->relation.name);
    const bool keeps = recipe->kind == BRAID_SQL_SINK || recipe->kind == BRAID_SQL_TABLE ||
                       !find_edits_upstream(work, entry).has_new_rows;
    state.is_edited = has_new_edition(entry, recipe);
    state.reads_edited = true;
    state.has_gap = false;
    if (!keeps && state.was_hosted)
        report_fresh_start(entry);
    recipe->state = keeps ? state : (braid_saved_state){0};
    // The edition tells those who hold on to an entry from outside, as a server's rings do, that it has been remade.
    recipe->origin.edition += !state.is_edited && recipe->kind != BRAID_SQL_SINK;
}

static braid_status save_what_edits_reach(reconciliation *work)
{
    braid_runtime *runtime = work->runtime;
    braid_buffer *carried = &work->image->carried;
    braid_capture capture = {.out = carried};
    for (size_t i = 0; i < work->scope.count; i++) {
        braid_entry *entry = work->scope.items[i];
        const braid_recipe *recipe =
            braid_entry_is_kept(entry) ? braid_image_find(work->image, entry->relation.name) : NULL;
        if (has_new_edition(entry, recipe) || (is_made_by(entry, recipe) && find_edits_upstream(work, entry).is_found))
            BRAID_TRY(note(work, &capture.entries, entry));
    }
    if (!capture.entries.count)
        return BRAID_OK;
    BRAID_TRY(braid_state_capture(runtime, &capture, work->error));
    braid_snapshot in = {carried->bytes, carried->bytes + carried->length, false};
    for (size_t i = 0; i < capture.entries.count; i++)
        carry_state(work, capture.entries.items[i], braid_state_load(&in));
    work->leaving = capture.entries;
    return BRAID_OK;
}

// A reader that stays is compiled again, though its plan is the same: it chooses among streams.
static void doubt_readers(reconciliation *work, const braid_entry *leaving)
{
    work->has_doubted_readers |= braid_entry_find_reader(leaving) != NULL;
    BRAID_RING_EACH(link, &leaving->links.readers) {
        link->entry->keeping.is_plan_in_doubt |= link->entry->relation.kind == BRAID_SQL_QUERY;
    }
}

static braid_status set_aside(reconciliation *work)
{
    BRAID_TRY(save_what_edits_reach(work));
    for (size_t i = 0; i < work->leaving.count; i++)
        braid_entry_set_named(work->leaving.items[i], false);
    for (size_t i = 0; i < work->scope.count; i++) {
        braid_entry *entry = work->scope.items[i];
        if (!braid_entry_is_kept(entry) || is_made_by(entry, braid_image_find(work->image, entry->relation.name)))
            continue;
        BRAID_TRY(note(work, &work->leaving, entry));
        braid_entry_set_named(entry, false);
    }
    for (size_t i = 0; i < work->leaving.count; i++)
        doubt_readers(work, work->leaving.items[i]);
    return BRAID_OK;
}

// A sink that is replaced runs until its successor starts, so that no row falls between them.
static bool awaits_successor(const reconciliation *work, const braid_entry *entry)
{
    const braid_recipe *recipe = braid_image_find(work->image, entry->relation.name);
    return entry->relation.kind == BRAID_SQL_SINK && recipe && recipe->kind == BRAID_SQL_SINK && !recipe->made &&
           !recipe->state.is_present;
}

static bool is_unused(const braid_entry *entry)
{
    const bool has_own_outlet = entry->relation.kind == BRAID_SQL_QUERY && entry->outlet;
    return has_own_outlet ? !braid_entry_find_reader(entry)
                          : braid_entry_check_unused(entry, (braid_position){0}, NULL) == BRAID_OK;
}

static void drop_unused(reconciliation *work)
{
    braid_entry_list *leaving = &work->leaving;
    for (size_t before = 0; leaving->count != before;) {
        before = leaving->count;
        for (size_t i = leaving->count; i-- > 0;) {
            braid_entry *entry = leaving->items[i];
            if (awaits_successor(work, entry) || !is_unused(entry))
                continue;
            leaving->items[i] = leaving->items[--leaving->count];
            braid_entry_drop(entry);
        }
    }
}

// ---- What comes

static braid_status take_settings(braid_runtime *runtime, const braid_settings *settings, braid_error *error)
{
    const braid_sql_option zone = {.key.text = "timezone", .value.text = settings->timezone};
    const braid_sql_option process = {.key.text = "process", .value.text = settings->process};
    const braid_settings now = runtime->settings;
    if (zone.value.text && (!now.timezone || strcmp(now.timezone, zone.value.text) != 0))
        BRAID_TRY(braid_runtime_apply_setting(runtime, &zone, error));
    if (process.value.text && (!now.process || strcmp(now.process, process.value.text) != 0))
        BRAID_TRY(braid_runtime_apply_setting(runtime, &process, error));
    runtime->settings = (braid_settings){settings->timezone ? runtime->settings.timezone : NULL,
                                         settings->process ? runtime->settings.process : NULL, settings->parallel,
                                         settings->join_strategy};
    runtime->zone = settings->timezone ? runtime->zone : NULL;
    return BRAID_OK;
}

// Relative paths go on meaning what they meant, wherever this process has been started.
static braid_status find_folder(const braid_origin *origin, braid_arena *arena, const char **out)
{
    const char *then = origin->working_folder, *here = braid_working_folder(arena);
    *out = origin->folder;
    if (!then || (*out && (**out == '/' || !**out)) || (here && strcmp(here, then) == 0))
        return BRAID_OK;
    *out = *out ? braid_arena_print(arena, "%s/%s", then, *out) : then;
    return *out ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

// The image's graph describes the entry already, unless this is an edit.
static braid_status run_create(reconciliation *work, const braid_recipe *recipe, braid_statement *statement)
{
    braid_runtime *runtime = work->runtime;
    braid_sql_script text = {recipe->origin.text, strlen(recipe->origin.text), {0}};
    if (recipe->edit)
        text.next = (braid_position){recipe->edit->position.line, recipe->edit->position.column, 0};
    BRAID_TRY(braid_sql_parse_next(&text, statement->arena, &statement->syntax, work->error));
    const braid_sql_statement *create = statement->syntax;
    if (!create || create->kind != BRAID_SQL_CREATE || create->object != recipe->kind ||
        !braid_name_equal(create->name.text, recipe->name))
        return braid_fail(work->error, BRAID_ERR_DATA, "its statement is damaged");
    if (recipe->edit)
        BRAID_TRY(braid_statement_note_words(statement));
    if (recipe->edit && recipe->kind != BRAID_SQL_QUERY) {
        braid_graph *edit = braid_runtime_edit(runtime);
        BRAID_TRY(edit ? braid_plan_remove(edit, recipe->kind, recipe->name, &runtime->memory) : BRAID_ERR_NO_MEMORY);
    }
    BRAID_TRY(braid_catalog_make(statement));
    if (!recipe->edit) {
        braid_graph_release(runtime->edit);
        braid_graph_release(runtime->sealed);
        runtime->sealed = runtime->edit = NULL;
    }
    return BRAID_OK;
}

static braid_entry *find_predecessor(const reconciliation *work, const braid_recipe *recipe)
{
    for (size_t i = 0; recipe->kind == BRAID_SQL_SINK && i < work->leaving.count; i++)
        if (work->leaving.items[i]->relation.kind == BRAID_SQL_SINK &&
            braid_name_equal(work->leaving.items[i]->relation.name, recipe->name))
            return work->leaving.items[i];
    return NULL;
}

// It is made with the settings, the folder and the place in the order that it first had.
static braid_status create(reconciliation *work, braid_recipe *recipe)
{
    braid_runtime *runtime = work->runtime;
    const braid_script *outer = runtime->script;
    braid_script script = recipe->edit ? *outer : (braid_script){0};
    braid_arena arena = {.memory = &runtime->memory};
    braid_statement statement = {runtime, NULL, &arena, work->error, find_predecessor(work, recipe)};
    runtime->next_order = recipe->order;
    (void)braid_runtime_begin(runtime, work->error);
    runtime->script = &script;
    braid_status status = find_folder(&recipe->origin, work->arena, &script.folder);
    if (status == BRAID_OK)
        status = take_settings(runtime, &recipe->origin.settings, work->error);
    if (status == BRAID_OK)
        status = run_create(work, recipe, &statement);
    work->image->next_order = BRAID_MAX(work->image->next_order, runtime->next_order);
    status = braid_runtime_conclude(runtime, status, UINT64_MAX, work->error);
    runtime->script = outer;
    braid_arena_fini(&arena);
    return status;
}

static braid_status make_from_text(reconciliation *work, braid_recipe *recipe)
{
    const braid_status status = create(work, recipe);
    braid_entry *entry = braid_catalog_find(work->runtime, recipe->name);
    if (status == BRAID_OK) {
        recipe->made = entry;
        entry->is_file_name = recipe->is_file_name;
        entry->keeping.origin.edition = recipe->origin.edition;
        return BRAID_OK;
    }
    if (entry)
        braid_entry_drop(entry);
    if (recipe->edit && work->error->line) {
        work->error->offset += recipe->edit->position.offset;
    } else if (!recipe->edit) {
        braid_error_prefix(work->error, "the %s \"%s\"", braid_sql_object_name(recipe->kind), recipe->name);
        work->error->line = 0;
    }
    return status;
}

static braid_status add_query(reconciliation *work, braid_recipe *recipe)
{
    work->runtime->next_order = recipe->order;
    braid_entry *entry = braid_entry_new(work->runtime, BRAID_SQL_QUERY, recipe->name, true);
    if (!entry)
        return braid_fail_memory(work->error);
    recipe->made = entry;
    entry->keeping.origin = (braid_origin){.edition = recipe->origin.edition, .select = recipe->origin.select};
    entry->title = recipe->title ? braid_arena_print(&entry->arena, "%s", recipe->title) : NULL;
    return entry->title || !recipe->title ? note(work, &work->queries, entry) : braid_fail_memory(work->error);
}

static braid_status install_queries(reconciliation *work)
{
    braid_runtime *runtime = work->runtime;
    const braid_entry_list queries = work->queries;
    if (!queries.count)
        return BRAID_OK;
    work->queries.count = 0;
    (void)braid_runtime_begin(runtime, work->error);
    const braid_status status = braid_runtime_install(runtime, queries.items, queries.count, work->error);
    for (size_t i = 0; status == BRAID_OK && i < queries.count; i++)
        queries.items[i]->keeping.is_plan_in_doubt = false;
    return braid_runtime_conclude(runtime, status, UINT64_MAX, work->error);
}

static braid_status bring(reconciliation *work, braid_recipe *recipe)
{
    braid_entry *entry = braid_catalog_find(work->runtime, recipe->name);
    if (entry)
        return entry->keeping.is_plan_in_doubt ? note(work, &work->queries, entry) : BRAID_OK;
    if (recipe->kind == BRAID_SQL_QUERY && !recipe->edit)
        return add_query(work, recipe);
    BRAID_TRY(install_queries(work));
    return make_from_text(work, recipe);
}

// A partial image has no recipes for the readers of what it takes away.
static braid_status bring_doubted(reconciliation *work)
{
    const braid_entry_list *entries = &work->runtime->entries;
    for (size_t i = 0; work->image->is_partial && work->has_doubted_readers && i < entries->count; i++) {
        braid_entry *entry = entries->items[i];
        if (entry->keeping.is_plan_in_doubt && braid_entry_is_kept(entry) &&
            !braid_image_find(work->image, entry->relation.name))
            BRAID_TRY(note(work, &work->queries, entry));
    }
    return BRAID_OK;
}

// ---- The whole

static braid_status doubt_plans(reconciliation *work)
{
    braid_runtime *runtime = work->runtime;
    for (size_t i = 0; i < work->scope.count; i++) {
        braid_entry *entry = work->scope.items[i];
        uint64_t before, after;
        if (entry->relation.kind != BRAID_SQL_QUERY || !braid_entry_is_kept(entry))
            continue;
        if (braid_graph_hash_plan(runtime->graph, entry->relation.name, &runtime->memory, &before) != BRAID_OK ||
            braid_graph_hash_plan(work->image->graph, entry->relation.name, &runtime->memory, &after) != BRAID_OK)
            return braid_fail_memory(work->error);
        entry->keeping.is_plan_in_doubt |= before != after;
    }
    return BRAID_OK;
}

static bool changes_entries(const reconciliation *work)
{
    size_t kept = 0;
    for (size_t i = 0; i < work->scope.count; i++) {
        const braid_entry *entry = work->scope.items[i];
        if (!braid_entry_is_kept(entry))
            continue;
        const braid_recipe *recipe = braid_image_find(work->image, entry->relation.name);
        if (!is_made_by(entry, recipe) || has_new_edition(entry, recipe) || entry->keeping.is_plan_in_doubt)
            return true;
        kept++;
    }
    return kept != work->image->recipes.count;
}

// Rows that wait in the log were accepted before the change, so they run before it, even while input is held.
static braid_status catch_up(reconciliation *work)
{
    braid_home *home = work->runtime->keeping.home;
    return home && home->is_restored && changes_entries(work) ? braid_journal_replay(home, work->error) : BRAID_OK;
}

static braid_status take_graph(reconciliation *work)
{
    braid_runtime *runtime = work->runtime;
    const braid_status status = (work->image->is_partial ? braid_history_extend : braid_history_restore)(
        &runtime->history, &runtime->memory, &work->image->history);
    if (status != BRAID_OK)
        return status == BRAID_ERR_DATA ? braid_fail(work->error, status, "the history is damaged")
                                        : braid_fail_memory(work->error);
    braid_graph_release(runtime->graph);
    runtime->graph = braid_graph_retain(work->image->graph);
    return BRAID_OK;
}

static braid_status follow_pause(const reconciliation *work, const braid_recipe *recipe)
{
    const braid_entry *entry = braid_catalog_find(work->runtime, recipe->name);
    if (!entry->program || braid_unit_look(entry->program->unit).paused == recipe->is_paused)
        return BRAID_OK;
    return braid_runtime_explain_wait(braid_unit_set_paused(entry->program->unit, recipe->is_paused), work->error);
}

static braid_status reconcile(reconciliation *work)
{
    braid_image *image = work->image;
    if (!image->is_partial)
        work->scope = work->runtime->entries;
    else if (braid_catalog_find_all(work->runtime, image->subjects, work->arena, &work->scope) != BRAID_OK)
        return braid_fail_memory(work->error);
    if (image->graph)
        BRAID_TRY(doubt_plans(work));
    BRAID_TRY(catch_up(work));
    BRAID_TRY(set_aside(work));
    if (image->graph)
        BRAID_TRY(take_graph(work));
    drop_unused(work);
    for (size_t i = 0; i < image->recipes.count; i++)
        BRAID_TRY(bring(work, &image->recipes.items[i]));
    BRAID_TRY(bring_doubted(work));
    BRAID_TRY(install_queries(work));
    BRAID_TRY(braid_state_restore(work->runtime, image, work->error));
    for (size_t i = 0; i < image->recipes.count; i++)
        BRAID_TRY(follow_pause(work, &image->recipes.items[i]));
    drop_unused(work);
    return work->leaving.count ? braid_entry_check_unused(*work->leaving.items, (braid_position){0}, work->error)
                               : BRAID_OK;
}

// After a failure, what could not be compiled goes, and what could not go has its name back if that is free.
static void tidy_up(reconciliation *work)
{
    for (size_t i = work->image->recipes.count; i-- > 0;) {
        braid_recipe *recipe = &work->image->recipes.items[i];
        if (recipe->made && recipe->kind == BRAID_SQL_QUERY && !recipe->made->program) {
            braid_entry_drop(recipe->made);
            recipe->made = NULL;
        }
    }
    for (size_t i = 0; i < work->leaving.count; i++)
        braid_entry_set_named(work->leaving.items[i],
                              !braid_catalog_find(work->runtime, work->leaving.items[i]->relation.name));
}

static int by_order(const void *a, const void *b)
{
    const uint64_t left = (*(braid_entry *const *)a)->order, right = (*(braid_entry *const *)b)->order;
    return (left > right) - (left < right);
}

// What is new mostly belongs at the end, where it is.
static void sort_entries(const braid_runtime *runtime, size_t known_sorted)
{
    braid_entry **entries = runtime->entries.items;
    size_t sorted = BRAID_MAX(known_sorted, 1);
    while (sorted < runtime->entries.count && entries[sorted - 1]->order <= entries[sorted]->order)
        sorted++;
    if (sorted < runtime->entries.count)
        qsort((void *)entries, runtime->entries.count, sizeof(braid_entry *), by_order);
}

braid_status braid_image_apply(braid_runtime *runtime, braid_image *image, bool takes_settings, braid_error *error)
{
    reconciliation work = {runtime, image, &image->arena, .error = error};
    const braid_settings settings = runtime->settings;
    const braid_zone *zone = runtime->zone;
    const size_t former_count = runtime->entries.count;
    image->next_order = BRAID_MAX(runtime->next_order, image->next_order);
    runtime->keeping.image = image;
    runtime->choosing.may_wait = true; // Nothing follows a catalog that is half made.
    braid_status status = reconcile(&work);
    if (status != BRAID_OK)
        tidy_up(&work);
    runtime->choosing.may_wait = false;
    runtime->keeping.image = NULL;
    sort_entries(runtime, former_count - work.scope.count); // Only those in its scope can have gone.
    runtime->next_order = image->next_order;
    runtime->settings = settings;
    runtime->zone = zone;
    if (status == BRAID_OK)
        braid_choosing_refresh(runtime);
    if (status == BRAID_OK && takes_settings) {
        runtime->keeping.checkpoint_interval_us = image->checkpoint_interval_us;
        status = take_settings(runtime, &image->settings, error);
    }
    return status;
}
