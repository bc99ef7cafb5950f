// SHOW, DESCRIBE, and plans as rows.
#include "inside.h"
#include "plugin/secrets.h"

static const char *state_of(const braid_entry *entry, const braid_figures *figures)
{
    if (figures->state == BRAID_UNIT_RUNNING && (braid_entry_has_file(entry, false) || figures->awaits_listener))
        return "waiting";
    return figures->state == BRAID_UNIT_FAILED ? "stopped" : braid_figures_state_name(figures);
}

braid_status braid_entry_look(const braid_entry *entry, braid_arena *arena, braid_figures *figures, const char **state)
{
    BRAID_TRY(braid_entry_read_figures(entry, arena, figures));
    *state = state_of(entry, figures);
    return BRAID_OK;
}

static braid_status show_path(const braid_entry *entry, braid_arena *arena, const char **out, braid_error *error)
{
    *out = entry->input ? entry->input->shown_path : entry->shown_sink_path;
    if (!*out || (entry->input ? entry->input->request.path : entry->sink_path))
        return BRAID_OK;
    *out = braid_hide_in_url(*out, arena);
    return *out ? BRAID_OK : braid_fail_memory(error);
}

braid_status braid_run_show(const braid_statement *statement)
{
    static const braid_field fields[] = {
        {"name", BRAID_TYPE_TEXT}, {"state", BRAID_TYPE_TEXT}, {"rows", BRAID_TYPE_BIGINT}, {"path", BRAID_TYPE_TEXT}};
    braid_runtime *runtime = statement->runtime;
    const braid_sql_object kind = statement->syntax->object;
    if (kind == BRAID_SQL_MAP)
        return braid_run_show_maps(statement);
    const braid_schema schema = {fields, BRAID_COUNT(fields) - (kind == BRAID_SQL_QUERY)};
    braid_reply out = braid_reply_begin(runtime, runtime->script, schema, statement->error);
    for (size_t i = 0; i < runtime->entries.count && out.status == BRAID_OK; i++) {
        const braid_entry *entry = runtime->entries.items[i];
        if (entry->relation.kind != kind || braid_name_is_reserved(entry->relation.name))
            continue;
        braid_figures figures;
        const char *state = NULL, *path = NULL;
        out.status = braid_entry_look(entry, statement->arena, &figures, &state);
        if (out.status == BRAID_OK)
            out.status = show_path(entry, statement->arena, &path, statement->error);
        const uint64_t rows = kind == BRAID_SQL_SINK ? figures.rows_in : figures.rows_out;
        braid_reply_add(&out, (braid_value[]){braid_string(entry->relation.name), braid_string(state),
                                              braid_integer((int64_t)rows), braid_string(path)});
    }
    return braid_reply_end(&out);
}

static const char *role_of(const braid_entry *entry, size_t column)
{
    const braid_relation *relation = &entry->relation;
    for (size_t i = 0; i < relation->key_count; i++)
        if (relation->key[i] == column)
            return "key";
    if (relation->kind != BRAID_SQL_STREAM || relation->time_column != column)
        return NULL;
    return relation->watermarked ? "watermark" : "time";
}

braid_status braid_run_describe(const braid_statement *statement)
{
    static const braid_field fields[] = {
        {"name", BRAID_TYPE_TEXT}, {"type", BRAID_TYPE_TEXT}, {"role", BRAID_TYPE_TEXT}};
    braid_entry *entry = braid_catalog_find(statement->runtime, statement->syntax->name.text);
    const braid_outlet *outlet = entry ? entry->outlet : NULL;
    if (entry && entry->relation.kind == BRAID_SQL_SINK)
        entry = entry->feeder;
    else if (!entry || entry->relation.kind != BRAID_SQL_MAP)
        BRAID_TRY(braid_catalog_require(statement->runtime, statement->syntax->name, &entry, statement->error));
    const braid_schema schema = outlet ? braid_outlet_schema(outlet) : braid_entry_relation(entry)->schema;
    braid_reply out = braid_reply_begin(statement->runtime, statement->runtime->script,
                                        (braid_schema){fields, BRAID_COUNT(fields)}, statement->error);
    for (size_t i = 0; i < schema.count; i++)
        braid_reply_add(&out, (braid_value[]){braid_string(schema.fields[i].name),
                                              braid_string(braid_type_name(schema.fields[i].type)),
                                              braid_string(role_of(entry, i))});
    return braid_reply_end(&out);
}

braid_status braid_entry_explain(braid_entry *entry, const braid_script *script, bool analyze, braid_error *error)
{
    static const braid_field field = {"plan", BRAID_TYPE_TEXT};
    braid_buffer text = {.memory = &entry->runtime->memory};
    braid_unit_explain(entry->program->unit, analyze, &text);
    braid_reply out = braid_reply_begin(entry->runtime, script, (braid_schema){&field, 1}, error);
    const char *line = braid_buffer_string(&text);
    for (const char *stop = strchr(line, '\n'); stop; line = stop + 1, stop = strchr(line, '\n'))
        braid_reply_add(&out, (braid_value[]){braid_bytes(line, (size_t)(stop - line))});
    if (text.failed)
        out.status = braid_fail_memory(error);
    braid_buffer_fini(&text);
    return braid_reply_end(&out);
}
