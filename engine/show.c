// SHOW, DESCRIBE, and plans as rows.
#include "inside.h"

enum { MOST_COLUMNS = 4 };

// The rows that a statement answers with. The first failure is kept, and ends the answer.
typedef struct {
    braid_receiver receiver;
    size_t width;
    braid_status status;
    braid_error *error;
} answer;

static answer begin(const braid_script *script, const braid_field *fields, size_t width, braid_error *error)
{
    answer out = {.width = width, .error = error};
    braid_receiver_maker *make = script->open_rows ? script->open_rows : braid_open_nowhere;
    out.status = make(script->user, (braid_schema){fields, width}, false, &out.receiver, error);
    return out;
}

static void add(answer *out, const braid_value *row)
{
    braid_column columns[MOST_COLUMNS];
    braid_columns_view(columns, out->width, row, 0);
    if (out->status == BRAID_OK)
        out->status =
            out->receiver.write(out->receiver.user, &(braid_batch){1, NULL, columns, &(braid_stamp){0}}, out->error);
}

static braid_status end(answer *out)
{
    if (out->status == BRAID_OK && out->receiver.rest)
        out->status = out->receiver.rest(out->receiver.user, out->error);
    if (out->receiver.close)
        out->receiver.close(out->receiver.user);
    return out->status;
}

static const char *state_of(const braid_entry *entry, braid_unit_status status)
{
    if (status.failed || status.ended)
        return status.failed ? "stopped" : "ended";
    return entry->input && entry->input->request.path && !entry->input->started ? "waiting" : "running";
}

static const char *path_of(const braid_entry *entry)
{
    return entry->input ? entry->input->shown_path : entry->shown_sink_path;
}

braid_status braid_run_show(const braid_statement *statement)
{
    static const braid_field fields[] = {
        {"name", BRAID_TYPE_TEXT}, {"state", BRAID_TYPE_TEXT}, {"rows", BRAID_TYPE_BIGINT}, {"path", BRAID_TYPE_TEXT}};
    const braid_runtime *runtime = statement->runtime;
    const braid_sql_object kind = statement->syntax->object;
    answer out = begin(runtime->script, fields, BRAID_COUNT(fields) - (kind == BRAID_SQL_QUERY), statement->error);
    for (size_t i = 0; i < runtime->entries.count; i++) {
        const braid_entry *entry = runtime->entries.items[i];
        if (entry->relation.kind != kind || braid_name_is_reserved(entry->relation.name))
            continue;
        braid_unit_status status = {0};
        if (kind != BRAID_SQL_SINK || entry->outlet)
            status = braid_unit_look(entry->outlet ? braid_outlet_unit(entry->outlet) : braid_entry_unit(entry));
        add(&out, (braid_value[]){braid_string(entry->relation.name), braid_string(state_of(entry, status)),
                                  braid_integer((int64_t)status.rows), braid_string(path_of(entry))});
    }
    return end(&out);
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
    if (entry && entry->relation.kind == BRAID_SQL_SINK)
        entry = entry->feeder;
    else
        BRAID_TRY(braid_catalog_require(statement->runtime, statement->syntax->name, &entry, statement->error));
    const braid_schema schema = braid_entry_relation(entry)->schema;
    answer out = begin(statement->runtime->script, fields, BRAID_COUNT(fields), statement->error);
    for (size_t i = 0; i < schema.count; i++)
        add(&out,
            (braid_value[]){braid_string(schema.fields[i].name), braid_string(braid_type_name(schema.fields[i].type)),
                            braid_string(role_of(entry, i))});
    return end(&out);
}

braid_status braid_entry_explain(braid_entry *entry, const braid_script *script, bool analyze, braid_error *error)
{
    static const braid_field field = {"plan", BRAID_TYPE_TEXT};
    braid_buffer text = {.memory = &entry->runtime->memory};
    braid_unit_explain(entry->program->unit, analyze, &text);
    answer out = begin(script, &field, 1, error);
    const char *line = braid_buffer_string(&text);
    for (const char *stop = strchr(line, '\n'); stop; line = stop + 1, stop = strchr(line, '\n'))
        add(&out, (braid_value[]){braid_bytes(line, (size_t)(stop - line))});
    if (text.failed)
        out.status = braid_fail_memory(error);
    braid_buffer_fini(&text);
    return end(&out);
}
