// Streams WITH (overlay = '...'): how their declarations are spelt and checked.
#include "../inside.h"

static const char separators[] = ", \t\r\n", attributes_start[] = ") WITH (overlay = ";

static const braid_sql_option *find_option(const braid_sql_statement *create)
{
    const bool makes_stream = create->kind == BRAID_SQL_CREATE && create->object == BRAID_SQL_STREAM;
    return makes_stream ? braid_option_find(create, "overlay") : NULL;
}

bool braid_statement_declares_overlay(const braid_sql_statement *statement)
{
    return find_option(statement);
}

// Step to the next name of a list with commas, which may have spaces inside. False after the last.
static bool next_name(const char **rest, const char **name, size_t *length)
{
    *name = *rest + strspn(*rest, separators);
    *length = strcspn(*name, ",");
    *rest = *name + *length;
    while (*length && strchr(separators, (*name)[*length - 1]))
        --*length;
    return *length;
}

static void spell_column(const braid_sql_column *column, braid_buffer *out)
{
    braid_sql_print_name(out, column->name.text);
    braid_buffer_print(out, " %s", column->computed ? "AS " : braid_type_name(column->type));
    if (column->computed)
        braid_sql_print_expr(out, column->computed);
    if (!column->path.text)
        return;
    braid_buffer_add_string(out, " PATH ");
    braid_sql_print_string(out, column->path.text, strlen(column->path.text));
}

static void spell_watermark(const braid_sql_statement *create, braid_buffer *out)
{
    char delay[BRAID_TIME_CHARS];
    braid_buffer_add_string(out, ", WATERMARK FOR ");
    braid_sql_print_name(out, create->watermark.text);
    braid_buffer_add_string(out, " AS ");
    braid_sql_print_name(out, create->watermark.text);
    if (create->watermark_delay_us)
        braid_buffer_print(out, " - INTERVAL '%.*s'", (int)braid_interval_print(create->watermark_delay_us, delay),
                           delay);
}

static void spell_attributes(const char *list, braid_buffer *out)
{
    braid_buffer names = {.memory = out->memory};
    const char *name;
    for (size_t length; next_name(&list, &name, &length);)
        braid_buffer_print(&names, "%s%.*s", names.length ? ", " : "", (int)length, name);
    braid_sql_print_string(out, braid_buffer_string(&names), names.length);
    out->failed |= names.failed;
    braid_buffer_fini(&names);
}

const char *braid_overlay_spell(const braid_sql_statement *create, braid_arena *arena)
{
    const braid_sql_option *overlay = find_option(create);
    braid_buffer out = {.memory = arena->memory};
    braid_buffer_add_string(&out, "CREATE STREAM ");
    braid_sql_print_name(&out, create->name.text);
    for (size_t i = 0; i < create->columns.count; i++) {
        braid_buffer_add_string(&out, i ? ", " : " (");
        spell_column(&create->columns.items[i], &out);
    }
    if (create->watermark.text)
        spell_watermark(create, &out);
    braid_buffer_add_string(&out, attributes_start);
    spell_attributes(overlay->value.text, &out);
    for (const braid_sql_option *other = create->options.items; other < create->options.items + create->options.count;
         other++) {
        if (other == overlay)
            continue;
        braid_buffer_print(&out, ", %s = ", other->key.text);
        braid_sql_print_string(&out, other->value.text, strlen(other->value.text));
    }
    braid_buffer_add_char(&out, ')');
    const char *text = out.failed ? NULL : braid_arena_string(arena, out.bytes, out.length);
    braid_buffer_fini(&out);
    return text;
}

// Step to the next text in single quotes but for the list of attributes, and give its length with them; or 0.
static size_t find_text(const char *spelling, const char **at)
{
    const size_t lead = strlen(attributes_start);
    while (*(*at += strcspn(*at, "'\""))) {
        const char *last = strchrnul(*at + 1, **at);
        const size_t length = (size_t)(last - *at) + (*last != '\0');
        if (**at == '\'' && ((size_t)(*at - spelling) < lead || memcmp(*at - lead, attributes_start, lead) != 0))
            return length;
        *at += length;
    }
    return 0;
}

bool braid_overlay_spellings_agree(const char *a, const char *b)
{
    const char *in_a = a, *in_b = b;
    for (size_t length; (length = find_text(a, &in_a)); in_a += length, in_b += length)
        if (find_text(b, &in_b) != length || memcmp(in_a, in_b, length) != 0)
            return false;
    return braid_name_equal(a, b);
}

static braid_status refuse_rivals(const braid_sql_statement *create, braid_error *error)
{
    static const char *const rivals[] = {"path", "url", "durable"};
    for (size_t i = 0; i < BRAID_COUNT(rivals); i++) {
        const braid_sql_option *rival = braid_option_find(create, rivals[i]);
        if (!rival)
            continue;
        braid_error_set(error, BRAID_ERR_INVALID, rival->key.position,
                        "an overlay stream cannot have the option \"%s\"", rival->key.text);
        braid_error_hint(error, "It takes rows by INSERT, \"braid publish\" and the C API, and keeps none.");
        return BRAID_ERR_INVALID;
    }
    return BRAID_OK;
}

braid_status braid_overlay_check(const braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    const braid_runtime_options *options = &entry->runtime->options;
    const braid_sql_option *overlay = find_option(create);
    if (!overlay)
        return BRAID_OK;
    BRAID_TRY(refuse_rivals(create, error));
    if (options->hosting.publish || options->mode == BRAID_PLANNING)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, overlay->key.position,
                    "\"%s\" is an overlay stream, which needs a server in a cluster", create->name.text);
    braid_error_hint(error, "Start one with \"braid serve --cluster nats://HOST\", or leave the option out.");
    return BRAID_ERR_INVALID;
}

static braid_status refuse_attribute(braid_sql_name name, const char *fault, const char *hint, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, name.position, "the overlay column \"%s\" is %s", name.text, fault);
    braid_error_hint(error, "%s", hint);
    return BRAID_ERR_INVALID;
}

static braid_status add_attribute(braid_entry *entry, braid_sql_name name, braid_error *error)
{
    braid_input *input = entry->input;
    braid_overlay_attributes *attributes = &input->overlay;
    size_t place, column = 0;
    BRAID_TRY(braid_plan_find_column(input->shape.schema, entry->relation.name, name, &place, error));
    while (column < input->read.count && input->shape.places[column] != place)
        column++;
    if (column == input->read.count)
        return refuse_attribute(name, "computed", "Name the columns that it is computed from.", error);
    const braid_type type = input->read.fields[column].type;
    if (type != BRAID_TYPE_DOUBLE && type != BRAID_TYPE_BIGINT)
        return refuse_attribute(name, "not a number",
                                "Name only DOUBLE and BIGINT columns. A condition may still test the others.", error);
    for (size_t i = 0; i < attributes->count; i++)
        if (attributes->columns[i] == column)
            return refuse_attribute(name, "named twice", "Leave one out.", error);
    if (attributes->count == BRAID_REGIONS_MAX_ATTRIBUTES)
        return braid_fail_at(error, BRAID_ERR_LIMIT, name.position, "more than the limit of %d overlay columns",
                             BRAID_REGIONS_MAX_ATTRIBUTES);
    attributes->columns[attributes->count++] = column;
    return BRAID_OK;
}

braid_status braid_overlay_bind(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    const braid_sql_option *overlay = find_option(create);
    if (!overlay)
        return BRAID_OK;
    const char *list = overlay->value.text, *start;
    for (size_t length; next_name(&list, &start, &length);) {
        const braid_sql_name name = {.text = braid_arena_string(&entry->arena, start, length),
                                     .position = overlay->value.position};
        BRAID_TRY(name.text ? add_attribute(entry, name, error) : BRAID_ERR_NO_MEMORY);
    }
    if (!entry->input->overlay.count)
        return braid_option_refuse_value(overlay, "the numeric columns that subscribers choose by, as in 'lon, lat'",
                                         error);
    entry->input->declaration = braid_overlay_spell(create, &entry->arena);
    return entry->input->declaration ? BRAID_OK : BRAID_ERR_NO_MEMORY;
}

bool braid_entry_is_overlay(const braid_entry *entry)
{
    return entry->input && entry->input->declaration;
}
