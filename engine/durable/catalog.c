// The catalog as bytes: the settings, the graph, the history, and a recipe for each entry. An amendment has the
// same parts, but only what is new in each, and before its recipes the names of the entries that it speaks of.
#include "image.h"

#include <limits.h>
#include <unistd.h>

#define MAGIC UINT64_C(0x7461636469617262)           // "braidcat"
#define AMENDMENT_MAGIC UINT64_C(0x646d616469617262) // "braidamd"
enum { VERSION = 1 };

void braid_save_text(braid_buffer *out, const char *text)
{
    const size_t size = text ? strlen(text) + 1 : 0;
    braid_save_word(out, size);
    braid_buffer_add(out, text, size);
}

const char *braid_load_text(braid_snapshot *in)
{
    const braid_snapshot text = braid_section_load(in);
    if (text.next == text.end)
        return NULL;
    in->damaged |= text.end[-1] != '\0';
    return in->damaged ? NULL : text.next;
}

static bool copy_text(braid_arena *arena, const char **text)
{
    return !*text || (*text = braid_arena_string(arena, *text, strlen(*text)));
}

const char *braid_working_folder(braid_arena *arena)
{
    char path[PATH_MAX];
    return getcwd(path, sizeof path) ? braid_arena_print(arena, "%s", path) : NULL;
}

const braid_recipe *braid_entry_recipe(const braid_entry *entry)
{
    const braid_image *image = entry->runtime->keeping.image;
    return image ? braid_image_find(image, entry->relation.name) : NULL;
}

braid_status braid_entry_note_origin(braid_entry *entry, const braid_sql_statement *create)
{
    braid_runtime *runtime = entry->runtime;
    const braid_recipe *recipe = braid_entry_recipe(entry);
    braid_origin *origin = &entry->keeping.origin;
    char here[PATH_MAX];
    if (recipe && recipe->edit) // What it declares by itself, as for FROM 'path', takes no other entry's order.
        runtime->next_order = runtime->keeping.image->next_order;
    if (entry->relation.kind == BRAID_SQL_QUERY)
        return BRAID_OK;
    *origin = recipe ? recipe->origin
                     : (braid_origin){.folder = runtime->script ? runtime->script->folder : NULL,
                                      .working_folder = getcwd(here, sizeof here),
                                      .settings = runtime->settings};
    origin->text = braid_arena_string(&entry->arena, create->text, create->length);
    const char **texts[] = {&origin->folder, &origin->working_folder, &origin->settings.timezone,
                            &origin->settings.process};
    bool is_whole = origin->text;
    for (size_t i = 0; i < BRAID_COUNT(texts); i++)
        is_whole &= copy_text(&entry->arena, texts[i]);
    return is_whole ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

bool braid_entry_is_kept(const braid_entry *entry)
{
    return entry->is_named &&
           (!braid_name_is_reserved(entry->relation.name) || entry->is_file_name || entry->keeping.origin.select);
}

// ---- Saving

static void save_settings(const braid_settings *settings, braid_buffer *out)
{
    braid_save_text(out, settings->timezone);
    braid_save_text(out, settings->process);
    braid_save_word(out, settings->parallel);
    braid_save_word(out, settings->join_strategy);
}

static void save_origin(const braid_origin *origin, braid_buffer *out)
{
    braid_save_text(out, origin->text);
    braid_save_text(out, origin->folder);
    braid_save_text(out, origin->working_folder);
    save_settings(&origin->settings, out);
    braid_save_word(out, origin->edition);
    braid_save_word(out, origin->select);
}

void braid_recipe_save(const braid_entry *entry, braid_buffer *out)
{
    const braid_input *input = entry->input;
    const braid_schema inferred = input && !input->request.column_count ? input->read : (braid_schema){0};
    braid_save_text(out, braid_sql_object_name(entry->relation.kind));
    braid_save_text(out, entry->relation.name);
    braid_save_text(out, entry->title);
    braid_save_word(out, entry->order);
    braid_save_word(out, entry->is_file_name);
    braid_save_word(out, entry->program && braid_unit_look(entry->program->unit).paused);
    save_origin(&entry->keeping.origin, out);
    braid_save_word(out, inferred.count);
    for (size_t i = 0; i < inferred.count; i++) {
        braid_save_text(out, inferred.fields[i].name);
        braid_save_word(out, inferred.fields[i].type);
    }
}

typedef struct {
    braid_arena *arena;
    braid_entry_list *entries;
    const braid_ledger *ledger; // That has them; or NULL for all.
} listing;

static braid_status list_entry(braid_entry *entry, void *user)
{
    const listing *list = user;
    if (!braid_entry_is_kept(entry) || (list->ledger && !braid_ledger_has(list->ledger, entry->relation.name)))
        return BRAID_OK;
    return braid_arena_push(list->arena, list->entries, entry) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

// What reads nothing comes first, since a query may choose among all streams. Sinks come last.
static unsigned turn_of(const braid_entry *entry)
{
    if (entry->relation.kind == BRAID_SQL_SINK)
        return 2;
    return entry->relation.kind == BRAID_SQL_QUERY || entry->feeder;
}

static braid_status list_entries(braid_runtime *runtime, braid_entry_list among, listing list)
{
    const uint64_t search = ++runtime->searches;
    for (unsigned turn = 0; turn < 3; turn++)
        for (size_t i = 0; i < among.count; i++)
            if (turn_of(among.items[i]) == turn)
                BRAID_TRY(braid_entry_search_upstream(among.items[i], search, list_entry, &list));
    return BRAID_OK;
}

static void save_head(const braid_runtime *runtime, uint64_t magic, braid_buffer *out)
{
    braid_save_word(out, magic);
    braid_save_word(out, VERSION);
    save_settings(&runtime->settings, out);
    braid_save_word(out, (uint64_t)runtime->keeping.checkpoint_interval_us);
    braid_save_word(out, runtime->next_order);
}

static void save_history(const braid_runtime *runtime, uint64_t after, braid_buffer *out)
{
    const size_t section = braid_section_begin(out);
    braid_history_save(&runtime->history, after, out);
    braid_section_end(out, section);
}

static braid_status save_recipes(braid_entry_list entries, braid_buffer *out)
{
    braid_save_word(out, entries.count);
    for (size_t i = 0; i < entries.count; i++)
        braid_recipe_save(entries.items[i], out);
    return braid_buffer_status(out);
}

braid_status braid_catalog_save(braid_runtime *runtime, braid_arena *arena, braid_entry_list *entries,
                                braid_buffer *out)
{
    BRAID_TRY(list_entries(runtime, runtime->entries, (listing){arena, entries, NULL}));
    save_head(runtime, MAGIC, out);
    BRAID_TRY(braid_graph_save(runtime->graph, arena->memory, out));
    save_history(runtime, 0, out);
    return save_recipes(*entries, out);
}

static braid_status save_amendment(braid_runtime *runtime, const braid_ledger *ledger, braid_arena *arena,
                                   braid_buffer *out)
{
    braid_entry_list named = {0}, entries = {0};
    BRAID_TRY(braid_catalog_find_all(runtime, ledger->names, arena, &named));
    BRAID_TRY(list_entries(runtime, named, (listing){arena, &entries, ledger}));
    save_head(runtime, AMENDMENT_MAGIC, out);
    BRAID_TRY(braid_graph_save_difference(ledger->quads, ledger->graph, runtime->graph, arena->memory, out));
    save_history(runtime, ledger->last_record, out);
    braid_save_word(out, ledger->names.count);
    for (size_t i = 0; i < ledger->names.count; i++)
        braid_save_text(out, ledger->names.items[i]);
    return save_recipes(entries, out);
}

braid_status braid_amendment_save(braid_runtime *runtime, const braid_ledger *ledger, braid_buffer *out)
{
    braid_arena arena = {.memory = &runtime->memory};
    const braid_status status = save_amendment(runtime, ledger, &arena, out);
    braid_arena_fini(&arena);
    return status;
}

braid_status braid_runtime_export(braid_runtime *runtime, braid_buffer *out, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_arena arena = {.memory = &runtime->memory};
    const braid_status status = braid_catalog_save(runtime, &arena, &(braid_entry_list){0}, out);
    braid_arena_fini(&arena);
    braid_runtime_leave(runtime);
    return status == BRAID_OK ? status : braid_fail_memory(error);
}

// ---- Loading

static unsigned load_choice(braid_snapshot *in, unsigned last)
{
    const uint64_t choice = braid_load_word(in);
    in->damaged |= choice > last;
    return in->damaged ? 0 : (unsigned)choice;
}

static void load_settings(braid_snapshot *in, braid_settings *out)
{
    out->timezone = braid_load_text(in);
    out->process = braid_load_text(in);
    out->parallel = load_choice(in, BRAID_PARALLEL_NEVER);
    out->join_strategy = load_choice(in, BRAID_JOIN_TREES);
}

static void load_origin(braid_snapshot *in, braid_origin *out)
{
    out->text = braid_load_text(in);
    out->folder = braid_load_text(in);
    out->working_folder = braid_load_text(in);
    load_settings(in, &out->settings);
    out->edition = braid_load_word(in);
    out->select = braid_load_word(in);
}

static braid_sql_object load_kind(braid_snapshot *in)
{
    const char *word = braid_load_text(in);
    for (braid_sql_object kind = 0; word && kind <= BRAID_SQL_SINK; kind++)
        if (strcmp(word, braid_sql_object_name(kind)) == 0)
            return kind;
    in->damaged = true;
    return BRAID_SQL_STREAM;
}

static braid_status load_recipe(braid_snapshot *in, braid_arena *arena, braid_recipe *out)
{
    out->kind = load_kind(in);
    out->name = braid_load_text(in);
    out->title = braid_load_text(in);
    out->order = braid_load_word(in);
    out->is_file_name = braid_load_word(in);
    out->is_paused = braid_load_word(in);
    load_origin(in, &out->origin);
    const size_t count = load_choice(in, BRAID_MAX_COLUMNS);
    braid_field *fields = BRAID_ARENA_NEW(arena, braid_field, count);
    if (!fields)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        fields[i].name = braid_load_text(in);
        fields[i].type = load_choice(in, BRAID_TYPE_GEOMETRY);
        in->damaged |= !fields[i].name;
    }
    out->inferred = (braid_schema){fields, count};
    return in->damaged || !out->name || (out->kind != BRAID_SQL_QUERY && !out->origin.text) ? BRAID_ERR_DATA : BRAID_OK;
}

braid_status braid_image_load_recipes(braid_image *image, braid_snapshot *in, uint64_t count)
{
    for (uint64_t left = count; left && (count != UINT64_MAX || in->next < in->end); left--) {
        braid_recipe recipe = {0};
        BRAID_TRY(load_recipe(in, &image->arena, &recipe));
        if (!braid_arena_push(&image->arena, &image->recipes, recipe))
            return BRAID_ERR_NO_MEMORY;
    }
    for (size_t i = 0; i < image->recipes.count; i++) {
        braid_recipe *recipe = &image->recipes.items[i];
        in->damaged |= braid_image_find(image, recipe->name) != NULL;
        if (!braid_dict_add(&image->names, braid_name_hash(recipe->name), recipe))
            return BRAID_ERR_NO_MEMORY;
    }
    return in->damaged ? BRAID_ERR_DATA : BRAID_OK;
}

static braid_status load_subjects(braid_snapshot *in, braid_image *image)
{
    for (uint64_t left = braid_load_word(in); left; left--) {
        const char *name = braid_load_text(in);
        if (!name)
            return BRAID_ERR_DATA;
        if (!braid_arena_push(&image->arena, &image->subjects, name))
            return BRAID_ERR_NO_MEMORY;
    }
    return BRAID_OK;
}

static braid_status load(braid_runtime *runtime, braid_snapshot *in, braid_image *out)
{
    const uint64_t magic = braid_load_word(in), version = braid_load_word(in);
    if (magic != (out->is_partial ? AMENDMENT_MAGIC : MAGIC) || version != VERSION)
        return BRAID_ERR_DATA;
    load_settings(in, &out->settings);
    out->checkpoint_interval_us = (int64_t)(braid_load_word(in) & INT64_MAX);
    out->next_order = braid_load_word(in);
    BRAID_TRY(out->is_partial ? braid_graph_load_difference(in, runtime->graph, &runtime->memory, &out->graph)
                              : braid_graph_load(in, &runtime->memory, &out->graph));
    out->history = braid_section_load(in);
    if (out->is_partial)
        BRAID_TRY(load_subjects(in, out));
    return braid_image_load_recipes(out, in, braid_load_word(in));
}

static braid_status explain(braid_status status, braid_error *error)
{
    if (status == BRAID_ERR_DATA)
        return braid_fail(error, status, "the catalog is damaged, or is of another version");
    return status == BRAID_OK ? status : braid_fail_memory(error);
}

braid_image braid_image_blank(braid_runtime *runtime)
{
    return (braid_image){
        .arena.memory = &runtime->memory, .names.memory = &runtime->memory, .carried.memory = &runtime->memory};
}

braid_status braid_image_load(braid_runtime *runtime, braid_snapshot *in, braid_image *out, braid_error *error)
{
    *out = braid_image_blank(runtime);
    return explain(load(runtime, in, out), error);
}

braid_status braid_amendment_load(braid_runtime *runtime, braid_snapshot *in, braid_image *out, braid_error *error)
{
    *out = braid_image_blank(runtime);
    out->is_partial = true;
    return explain(load(runtime, in, out), error);
}

void braid_image_fini(braid_image *image)
{
    braid_graph_release(image->graph);
    braid_dict_fini(&image->names);
    braid_buffer_fini(&image->carried);
    braid_arena_fini(&image->arena);
}

braid_recipe *braid_image_find(const braid_image *image, const char *name)
{
    const uint64_t hash = braid_name_hash(name);
    BRAID_DICT_EACH_MATCH(slot, &image->names, hash)
        if (braid_name_equal(((braid_recipe *)slot->item)->name, name))
            return slot->item;
    return NULL;
}
