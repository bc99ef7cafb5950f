// The triples for the CREATE of a stream, table or sink.
#include "triples.h"

const char *braid_add_entry(braid_graph *edit, braid_arena *arena, const char *subject, const char *property,
                            size_t position)
{
    const char *entry = braid_arena_print(arena, "%s/%s%zu", subject, braid_local_name(property), position);
    if (entry) {
        braid_graph_remove_subject(edit, braid_graph_find_iri(edit, entry)); // An update may have left one behind.
        braid_graph_add_iri(edit, subject, property, entry);
        braid_graph_add_integer(edit, entry, BRAID_POSITION_PROPERTY, (int64_t)position);
    }
    return entry;
}

typedef struct {
    braid_graph *edit;
    braid_arena arena;
    braid_buffer text;
    const char *subject;
    const braid_sql_statement *create;
} describer;

/// An entry with a name and one more property. NULL if memory ran out.
static const char *add_named(describer *d, const char *list, size_t index, const char *name, const char *property,
                             const char *text)
{
    const char *entry = braid_add_entry(d->edit, &d->arena, d->subject, list, index + 1);
    if (entry) {
        braid_graph_add_text(d->edit, entry, BRAID_NAME_PROPERTY, name);
        braid_graph_add_text(d->edit, entry, property, text);
    }
    return entry;
}

static void describe_declaration(describer *d, const char *entry, const braid_sql_column *column)
{
    if (column->computed) {
        d->text.length = 0;
        braid_sql_print_expr(&d->text, column->computed);
        braid_graph_add_text(d->edit, entry, BRAID_NS "expression", braid_buffer_string(&d->text));
    }
    if (column->path.text)
        braid_graph_add_text(d->edit, entry, BRAID_NS "path", column->path.text);
    if (column->metadata.text)
        braid_graph_add_text(d->edit, entry, BRAID_NS "metadata", column->metadata.text);
}

static braid_status describe_columns(describer *d, braid_schema schema)
{
    const braid_sql_statement *create = d->create;
    // The declared columns are all of the schema, or the computed ones at its end.
    for (size_t i = 0, declared = 0; i < schema.count; i++) {
        const braid_field field = schema.fields[i];
        const char *entry =
            add_named(d, BRAID_NS "column", i, field.name, BRAID_NS "type", braid_type_name(field.type));
        if (!entry)
            return BRAID_ERR_NO_MEMORY;
        if (declared < create->columns.count && braid_name_equal(create->columns.items[declared].name.text, field.name))
            describe_declaration(d, entry, &create->columns.items[declared++]);
        for (size_t key = 0; key < create->primary_key.count; key++)
            if (braid_name_equal(create->primary_key.items[key].text, field.name))
                braid_graph_add_boolean(d->edit, entry, BRAID_NS "primaryKey", true);
    }
    return braid_buffer_status(&d->text);
}

static braid_status describe(describer *d, braid_schema schema, const braid_relation *from)
{
    const braid_sql_statement *create = d->create;
    const char *source = from ? braid_plan_iri(&d->arena, from->kind, from->name) : "";
    d->subject = braid_plan_iri(&d->arena, create->object, create->name.text);
    if (!d->subject || !source)
        return BRAID_ERR_NO_MEMORY;
    braid_graph_add_iri(d->edit, d->subject, BRAID_RDF_TYPE, braid_object_class(create->object));
    braid_graph_add_text(d->edit, d->subject, BRAID_NAME_PROPERTY, create->name.text);
    if (from)
        braid_graph_add_iri(d->edit, d->subject, BRAID_NS "from", source);
    if (create->watermark.text) {
        char delay[BRAID_TIME_CHARS + 1];
        delay[braid_interval_print(create->watermark_delay_us, delay)] = '\0';
        braid_graph_add_text(d->edit, d->subject, BRAID_NS "watermark", create->watermark.text);
        braid_graph_add_text(d->edit, d->subject, BRAID_NS "delay", delay);
    }
    for (size_t i = 0; i < create->options.count; i++) {
        const braid_sql_option *option = &create->options.items[i];
        if (!add_named(d, BRAID_NS "option", i, option->key.text, BRAID_NS "value", option->value.text))
            return BRAID_ERR_NO_MEMORY;
    }
    BRAID_TRY(describe_columns(d, schema));
    return braid_graph_status(d->edit);
}

braid_status braid_plan_describe(braid_graph *edit, const braid_sql_statement *create, braid_schema schema,
                                 const braid_relation *from, braid_memory *memory)
{
    describer d = {.edit = edit, .arena.memory = memory, .text.memory = memory, .create = create};
    const braid_status status = describe(&d, schema, from);
    braid_buffer_fini(&d.text);
    braid_arena_fini(&d.arena);
    return status;
}
