// CREATE and DROP.
#include "inside.h"

#include <strings.h>

static braid_status describe(braid_entry *entry, const braid_sql_statement *create)
{
    braid_graph *edit = braid_runtime_edit(entry->runtime);
    const braid_relation *from = entry->feeder ? braid_entry_relation(entry->feeder) : NULL;
    return edit ? braid_plan_describe(edit, create, entry->relation.schema, from, &entry->runtime->memory)
                : BRAID_ERR_NO_MEMORY;
}

static braid_status make_stream(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    BRAID_TRY(braid_input_make(entry, create, error));
    BRAID_TRY(braid_journal_watch(entry, error));
    if (entry->endpoint)
        BRAID_TRY(braid_inflow_install(entry, error));
    braid_catalog_find(entry->runtime, "braid_rejects")->relation.live |= entry->relation.live;
    return describe(entry, create);
}

static braid_status make_map(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    BRAID_TRY(braid_map_make(entry, create, error));
    return describe(entry, create);
}

static braid_status find_feeder(braid_entry *entry, braid_sql_name from, braid_error *error)
{
    BRAID_TRY(braid_catalog_require(entry->runtime, from, &entry->feeder, error));
    braid_entry_link_add(&entry->feeder->links.readers, &entry->links.fed, entry);
    if (entry->feeder->relation.kind != BRAID_SQL_TABLE)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, from.position, "\"%s\" is a table, and FROM takes a stream or a query",
                    from.text);
    braid_error_hint(error, "Make a query of it first: CREATE QUERY q AS SELECT * FROM %s.",
                     braid_name_as_typed(from.text).text);
    return BRAID_ERR_INVALID;
}

// A table that a stream feeds has the columns that it lists, or else the stream's.
static braid_status take_columns_from_feeder(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    if (create->options.count)
        return braid_fail_at(error, BRAID_ERR_INVALID, create->options.items->key.position,
                             "a table that is FROM a stream has no options");
    if (!create->columns.count)
        return braid_schema_copy(braid_entry_relation(entry->feeder)->schema, &entry->arena, &entry->relation.schema)
                   ? BRAID_OK
                   : BRAID_ERR_NO_MEMORY;
    braid_field *fields = BRAID_ARENA_NEW(&entry->arena, braid_field, create->columns.count);
    for (size_t i = 0; fields && i < create->columns.count; i++) {
        const braid_sql_column *column = &create->columns.items[i];
        if (column->computed)
            return braid_fail_at(error, BRAID_ERR_INVALID, column->name.position,
                                 "a table that is FROM a stream cannot compute \"%s\"", column->name.text);
        fields[i] = (braid_field){column->name.text, column->type};
    }
    entry->relation.schema = (braid_schema){fields, create->columns.count};
    return fields ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

static braid_status find_key(braid_entry *entry, const braid_sql_names *names, braid_error *error)
{
    size_t *key = BRAID_ARENA_NEW(&entry->arena, size_t, names->count);
    if (!key)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < names->count; i++)
        BRAID_TRY(
            braid_plan_find_column(entry->relation.schema, entry->relation.name, names->items[i], &key[i], error));
    entry->relation.key = key;
    entry->relation.key_count = names->count;
    return BRAID_OK;
}

static braid_status make_table(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    braid_runtime *runtime = entry->runtime;
    entry->settings = runtime->settings;
    if (create->from.text)
        BRAID_TRY(find_feeder(entry, create->from, error));
    BRAID_TRY(entry->feeder ? take_columns_from_feeder(entry, create, error) : braid_input_make(entry, create, error));
    BRAID_TRY(find_key(entry, &create->primary_key, error));
    BRAID_TRY(describe(entry, create));
    BRAID_TRY(braid_runtime_install(runtime, &entry, 1, error));
    if (entry->endpoint)
        return braid_inflow_install(entry, error);
    if (!entry->input || !entry->input->request.path || runtime->options.mode == BRAID_PLANNING ||
        braid_table_awaits_saved_rows(entry))
        return BRAID_OK;
    BRAID_TRY(braid_entry_read_files(entry, error));
    return braid_input_check_running(entry, error);
}

static braid_status make_sink(braid_entry *entry, const braid_statement *statement)
{
    BRAID_TRY(find_feeder(entry, statement->syntax->from, statement->error));
    BRAID_TRY(describe(entry, statement->syntax));
    return (braid_option_find(statement->syntax, "url") ? braid_sender_make : braid_sink_make)(entry, statement);
}

static braid_status define_query(braid_entry *entry, const braid_statement *statement)
{
    const braid_sql_statement *create = statement->syntax;
    braid_settings settings = entry->runtime->settings;
    for (size_t i = 0; i < create->options.count; i++)
        BRAID_TRY(braid_settings_apply(&settings, &create->options.items[i], statement->arena, statement->error));
    BRAID_TRY(braid_entry_lower(entry, create->query, &settings, statement->error));
    return braid_runtime_rewrite(entry->runtime, entry, statement->error);
}

// A stream, table or sink keeps its statement, which its names and options point into.
braid_status braid_catalog_make(const braid_statement *statement)
{
    const braid_sql_statement *create = statement->syntax;
    braid_entry *entry = braid_entry_new(statement->runtime, create->object, create->name.text, true);
    if (!entry)
        return BRAID_ERR_NO_MEMORY;
    if (create->object != BRAID_SQL_QUERY) {
        entry->arena = *statement->arena;
        *statement->arena = (braid_arena){.memory = entry->arena.memory};
    }
    BRAID_TRY(braid_entry_note_origin(entry, create));
    if (create->object == BRAID_SQL_QUERY)
        return define_query(entry, statement);
    if (create->object == BRAID_SQL_STREAM)
        return make_stream(entry, create, statement->error);
    if (create->object == BRAID_SQL_MAP)
        return make_map(entry, create, statement->error);
    return create->object == BRAID_SQL_TABLE ? make_table(entry, create, statement->error)
                                             : make_sink(entry, statement);
}

braid_status braid_entry_check_unused(const braid_entry *entry, braid_position position, braid_error *error)
{
    const braid_entry *reader = braid_entry_find_reader(entry);
    const char *kind = braid_sql_object_name(entry->relation.kind), *name = entry->relation.name;
    if (reader && reader->outlet && reader->relation.kind == BRAID_SQL_QUERY)
        return braid_fail_at(error, BRAID_ERR_INVALID, position, "the %s \"%s\" is read by a SELECT", kind, name);
    if (reader) {
        braid_error_set(error, BRAID_ERR_INVALID, position, "the %s \"%s\" is read by the %s \"%s\"", kind, name,
                        braid_sql_object_name(reader->relation.kind), reader->relation.name);
        braid_error_hint(error, "Drop that first.");
        return BRAID_ERR_INVALID;
    }
    if (entry->outlets || (entry->input && entry->input->writers))
        return braid_fail_at(error, BRAID_ERR_INVALID, position, "the %s \"%s\" has an open %s", kind, name,
                             entry->outlets ? "subscription" : "writer");
    return BRAID_OK;
}

static braid_status forget(braid_entry *entry, braid_position position, braid_error *error)
{
    BRAID_TRY(braid_choosing_let_go(entry, error));
    BRAID_TRY(braid_entry_check_unused(entry, position, error));
    braid_graph *edit = braid_runtime_edit(entry->runtime);
    return edit ? braid_plan_remove(edit, entry->relation.kind, entry->relation.name, &entry->runtime->memory)
                : BRAID_ERR_NO_MEMORY;
}

// The old entry steps aside while the new one is made, and comes back if that fails.
static braid_status replace(const braid_statement *statement, braid_entry *old)
{
    braid_runtime *runtime = statement->runtime;
    const uint64_t first_order = runtime->next_order;
    BRAID_TRY(forget(old, statement->syntax->name.position, statement->error));
    braid_entry_set_named(old, false);
    braid_status status =
        braid_catalog_make(&(braid_statement){runtime, statement->syntax, statement->arena, statement->error, old});
    if (status == BRAID_OK)
        status = braid_runtime_seal(runtime);
    if (status == BRAID_OK) {
        braid_entry_drop(old);
        return BRAID_OK;
    }
    braid_catalog_drop_from(runtime, first_order);
    braid_entry_set_named(old, true);
    return status;
}

bool braid_name_is_reserved(const char *name)
{
    return strncasecmp(name, "braid_", strlen("braid_")) == 0;
}

static braid_status check_name(const braid_sql_statement *statement, braid_error *error)
{
    if (!braid_name_is_reserved(statement->name.text))
        return BRAID_OK;
    return braid_fail_at(error, BRAID_ERR_INVALID, statement->name.position,
                         "the name \"%s\" starts with braid_, which is kept for the engine's own",
                         statement->name.text);
}

braid_status braid_run_create(const braid_statement *statement)
{
    const braid_sql_statement *create = statement->syntax;
    braid_entry *old = braid_catalog_find(statement->runtime, create->name.text);
    BRAID_TRY(check_name(create, statement->error));
    if (!old)
        return braid_catalog_make(statement);
    const char *kind = braid_sql_object_name(old->relation.kind);
    if (old->relation.kind == create->object && create->if_not_exists) {
        braid_runtime_notify(statement->runtime, braid_arena_print(statement->arena, "the %s \"%s\" exists already",
                                                                   kind, old->relation.name));
        return BRAID_OK;
    }
    if (old->relation.kind == create->object && create->or_replace)
        return create->object == BRAID_SQL_QUERY ? define_query(old, statement) : replace(statement, old);
    braid_error_set(statement->error, BRAID_ERR_INVALID, create->name.position, "there is a %s \"%s\" already", kind,
                    old->relation.name);
    braid_error_hint(statement->error, old->relation.kind == create->object
                                           ? "Choose another name, or write CREATE OR REPLACE."
                                           : "Choose another name, or drop that first.");
    return BRAID_ERR_INVALID;
}

braid_status braid_run_drop(const braid_statement *statement)
{
    const braid_sql_statement *drop = statement->syntax;
    const char *kind = braid_sql_object_name(drop->object);
    braid_entry *entry = braid_catalog_find(statement->runtime, drop->name.text);
    BRAID_TRY(check_name(drop, statement->error));
    if (!entry && drop->if_exists)
        return BRAID_OK;
    if (!entry) {
        braid_error_set(statement->error, BRAID_ERR_NOT_FOUND, drop->name.position, "there is no %s \"%s\"", kind,
                        drop->name.text);
        braid_error_hint(statement->error, "SHOW lists what there is, and DROP ... IF EXISTS passes over what is not.");
        return BRAID_ERR_NOT_FOUND;
    }
    if (entry->relation.kind != drop->object)
        return braid_fail_at(statement->error, BRAID_ERR_INVALID, drop->name.position, "\"%s\" is a %s, not a %s",
                             entry->relation.name, braid_sql_object_name(entry->relation.kind), kind);
    BRAID_TRY(forget(entry, drop->name.position, statement->error));
    BRAID_TRY(braid_runtime_seal(statement->runtime));
    braid_entry_drop(entry);
    return BRAID_OK;
}

// ---- What the engine declares by itself

// It is left out of the graph, since it is there in every engine.
braid_status braid_catalog_add_one_row_table(braid_runtime *runtime, braid_error *error)
{
    static const braid_sql_column column = {.name.text = "one", .type = BRAID_TYPE_BIGINT};
    static const braid_sql_statement create = {.object = BRAID_SQL_TABLE,
                                               .columns = {(braid_sql_column *)&column, 1, 1}};
    braid_entry *entry = braid_entry_new(runtime, BRAID_SQL_TABLE, BRAID_ONE_ROW_TABLE, true);
    if (!entry)
        return BRAID_ERR_NO_MEMORY;
    entry->memory.limit_bytes = 0;
    BRAID_TRY(braid_input_make(entry, &create, error));
    BRAID_TRY(braid_runtime_install(runtime, &entry, 1, error));
    BRAID_TRY(braid_source_insert(entry->input->source, &(braid_value){.integer = 1}, 1));
    return braid_entry_find_stopped(entry) ? BRAID_ERR_NO_MEMORY : BRAID_OK;
}

static braid_status declare(braid_runtime *runtime, const braid_buffer *sql, braid_error *error)
{
    braid_arena arena = {.memory = &runtime->memory};
    braid_statement statement = {.runtime = runtime, .arena = &arena, .error = error};
    braid_status status = braid_buffer_status(sql);
    if (status == BRAID_OK)
        status = braid_sql_parse_next(&(braid_sql_script){.text = sql->bytes, .length = sql->length}, &arena,
                                      &statement.syntax, error);
    if (status == BRAID_OK)
        status = braid_catalog_make(&statement);
    error->line = 0; // A place in this text would mean nothing to the user.
    braid_arena_fini(&arena);
    return status;
}

// The stream is named after the path. Names match in any case and paths do not, so a name may need a mark.
static braid_status find_or_declare_file(braid_runtime *runtime, const char *path, braid_arena *arena,
                                         const braid_relation **out, braid_error *error)
{
    const char *name = path, *whole_path = braid_option_path(runtime, path, arena);
    const braid_entry *entry = NULL;
    for (; name && whole_path && (entry = braid_catalog_find(runtime, name));
         name = braid_arena_print(arena, "%s'", name))
        if (entry->is_file_name && strcmp(entry->input->request.path, whole_path) == 0)
            break;
    if (!name || !whole_path)
        return braid_fail_memory(error);
    if (!entry) {
        braid_buffer sql = {.memory = &runtime->memory};
        braid_buffer_add_string(&sql, "CREATE STREAM ");
        braid_sql_print_name(&sql, name);
        braid_buffer_add_string(&sql, " WITH (path = ");
        braid_sql_print_string(&sql, path, strlen(path));
        braid_buffer_add_char(&sql, ')');
        const braid_status status = declare(runtime, &sql, error);
        braid_buffer_fini(&sql);
        BRAID_TRY(status);
        braid_catalog_find(runtime, name)->is_file_name = true;
    }
    *out = &braid_catalog_find(runtime, name)->relation;
    return BRAID_OK;
}

braid_status braid_catalog_open_file(void *runtime, const char *path, const braid_relation **out, braid_error *error)
{
    braid_arena arena = {.memory = braid_runtime_memory(runtime)};
    const braid_status status = find_or_declare_file(runtime, path, &arena, out, error);
    braid_arena_fini(&arena);
    return status;
}
