// The input of a stream or table: its options, its columns, its file and its source in the flow.
#include "inside.h"

enum { MANY_FILES = 4, SMALL_CHUNK_BYTES = 32 * 1024 };

static braid_status read_duration(const braid_sql_option *option, const char *value, int64_t *out_us,
                                  braid_error *error)
{
    if (braid_interval_parse(value, strlen(value), out_us) && *out_us > 0)
        return BRAID_OK;
    return braid_option_refuse_value(option, "a length of time above zero, such as '5s' or '1 day'", error);
}

static braid_status read_speed(const braid_sql_option *option, const char *value, double *out, braid_error *error)
{
    if (braid_real_parse(value, strlen(value), out) && *out > 0 && isfinite(*out))
        return BRAID_OK;
    return braid_option_refuse_value(option, "a number above zero: 1 is real time, and 60 a minute each second", error);
}

// `*needs_file` is set to an option that means nothing without a path.
static braid_status read_option(braid_entry *entry, const braid_sql_option *option, const braid_sql_option **needs_file,
                                braid_error *error)
{
    static const char *const keys[] = {"overlay", "durable", "speed", "idle_timeout", "max_future", "path", NULL};
    braid_input *input = entry->input;
    const bool is_stream = entry->relation.kind == BRAID_SQL_STREAM;
    const char *key = option->key.text, *value;
    BRAID_TRY(braid_option_expand(option, &entry->arena, &value, error));
    if (braid_name_equal(key, "path")) {
        input->shown_path = option->value.text;
        input->request.path = braid_option_path(entry->runtime, value, &entry->arena);
        input->request.shown_path = braid_option_name_path(option, input->request.path);
        return input->request.path ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    }
    if (is_stream && braid_name_equal(key, "idle_timeout"))
        return read_duration(option, value, &input->spec.idle_timeout_us, error);
    if (is_stream && braid_name_equal(key, "max_future"))
        return read_duration(option, value, &input->spec.max_future_us, error);
    if (is_stream && braid_name_equal(key, "durable"))
        return braid_option_read_flag(option, value, &entry->keeping.is_durable, error);
    if (is_stream && braid_name_equal(key, "overlay"))
        return BRAID_OK;
    *needs_file = option;
    if (is_stream && braid_name_equal(key, "speed"))
        return read_speed(option, value, &input->speed, error);
    const braid_status status = braid_read_options_set(&input->request.options, &entry->arena, key, value, error);
    if (status == BRAID_ERR_NOT_FOUND || (!is_stream && input->request.options.follow))
        return braid_option_refuse(option, braid_sql_object_name(entry->relation.kind), is_stream ? keys : keys + 5,
                                   status == BRAID_ERR_NOT_FOUND, error);
    if (status != BRAID_OK)
        braid_error_place(error, option->value.position);
    return status;
}

static braid_status read_option_beside_url(void *entry, const braid_sql_option *option, braid_error *error)
{
    const braid_sql_option *for_decoder;
    return read_option(entry, option, &for_decoder, error);
}

static braid_status read_options(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    const braid_sql_option *needs_file = NULL;
    entry->input->request.options.zone = entry->runtime->zone;
    entry->input->spec.max_future_us = BRAID_DAY_US;
    if (braid_option_find(create, "url"))
        return braid_inflow_read_options(entry, create, read_option_beside_url, error);
    for (size_t i = 0; i < create->options.count; i++)
        BRAID_TRY(read_option(entry, &create->options.items[i], &needs_file, error));
    if (entry->input->request.path || !needs_file)
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, needs_file->key.position, "the option \"%s\" is for reading a file",
                    needs_file->key.text);
    braid_error_hint(error, "Add path = '...' or url = '...', or leave the option out.");
    return BRAID_ERR_INVALID;
}

static braid_status declare_columns(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    braid_declared_column *columns = BRAID_ARENA_NEW(&entry->arena, braid_declared_column, create->columns.count);
    braid_field *fields = BRAID_ARENA_NEW(&entry->arena, braid_field, create->columns.count);
    size_t count = 0;
    if (!columns || !fields)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < create->columns.count; i++) {
        const braid_sql_column *column = &create->columns.items[i];
        if (column->metadata.text && !entry->endpoint) {
            braid_error_set(error, BRAID_ERR_INVALID, column->metadata.position,
                            "the column \"%s\" is METADATA, which files and writers do not have", column->name.text);
            braid_error_hint(error, "Leave the column out, or drop METADATA to have it read like the others.");
            return BRAID_ERR_INVALID;
        }
        if (column->computed)
            continue;
        columns[count] = (braid_declared_column){column->name.text, column->type, column->path.text};
        fields[count++] = (braid_field){column->name.text, column->type};
    }
    entry->input->request.columns = columns;
    entry->input->request.column_count = count;
    entry->input->read = (braid_schema){fields, count};
    return BRAID_OK;
}

static bool is_uninterrupted(void *runtime)
{
    return !atomic_load(&((braid_runtime *)runtime)->interrupted);
}

braid_status braid_input_open_file(braid_entry *entry, braid_error *error)
{
    braid_runtime *runtime = entry->runtime;
    braid_input *input = entry->input;
    size_t files = 0;
    if (input->reader)
        return BRAID_OK;
    for (size_t i = 0; i < runtime->entries.count && files <= MANY_FILES; i++)
        files += runtime->entries.items[i]->input && runtime->entries.items[i]->input->request.path;
    input->request.chunk_bytes = files > MANY_FILES ? SMALL_CHUNK_BYTES : 0;
    input->request.keep_waiting = is_uninterrupted;
    input->request.user = runtime;
    const braid_status status = braid_input_open_reader(entry, error);
    runtime->input_failed |= status != BRAID_OK;
    for (size_t i = 0; status == BRAID_OK && braid_reader_notice(input->reader, i); i++)
        braid_runtime_notify(runtime, braid_reader_notice(input->reader, i));
    return status;
}

static bool is_standard_input(const braid_entry *entry)
{
    return entry->input && entry->input->request.path && strcmp(entry->input->request.path, "-") == 0;
}

static braid_status check_file(braid_entry *entry, braid_error *error)
{
    const braid_runtime *runtime = entry->runtime;
    for (size_t i = 0; is_standard_input(entry) && i < runtime->entries.count; i++) {
        const braid_entry *other = runtime->entries.items[i];
        if (other != entry && other->is_named && is_standard_input(other))
            return braid_fail(error, BRAID_ERR_INVALID, "standard input is read by \"%s\" already",
                              other->relation.name);
    }
    BRAID_TRY(braid_file_check_unwritten(runtime, entry->input->request.path, entry->input->request.shown_path, error));
    BRAID_TRY(braid_entry_list_file(entry, entry->input->request.path, error));
    return braid_read_request_check(&entry->input->request, error);
}

static braid_status find_columns(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    braid_input *input = entry->input;
    BRAID_TRY(declare_columns(entry, create, error));
    if (input->request.path)
        BRAID_TRY(check_file(entry, error));
    if (input->read.count)
        return entry->endpoint ? braid_inflow_bind(entry, create, error) : BRAID_OK;
    if (!input->request.path) {
        braid_error_set(error, BRAID_ERR_INVALID, create->name.position, "\"%s\" has no columns", create->name.text);
        braid_error_hint(error, "List them, as in (ts TIMESTAMP, v DOUBLE), or give a path to infer them from.");
        return BRAID_ERR_INVALID;
    }
    if (create->watermark.text) {
        input->request.time_column =
            braid_arena_string(&entry->arena, create->watermark.text, strlen(create->watermark.text));
        if (!input->request.time_column)
            return BRAID_ERR_NO_MEMORY;
    }
    const braid_schema known = braid_input_recall_columns(entry);
    if (known.count)
        return braid_schema_copy(known, &entry->arena, &input->read) ? BRAID_OK : BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_input_open_file(entry, error));
    input->read = braid_reader_schema(input->reader);
    return BRAID_OK;
}

braid_status braid_input_make(braid_entry *entry, const braid_sql_statement *create, braid_error *error)
{
    braid_runtime *runtime = entry->runtime;
    const braid_builder builder = braid_runtime_builder(runtime, &entry->arena, error);
    braid_input *input = entry->input = BRAID_ARENA_NEW(&entry->arena, braid_input, 1);
    if (!input)
        return BRAID_ERR_NO_MEMORY;
    BRAID_TRY(braid_overlay_check(entry, create, error));
    BRAID_TRY(read_options(entry, create, error));
    BRAID_TRY(find_columns(entry, create, error));
    BRAID_TRY(braid_plan_shape(&builder, create, input->read, &input->shape));
    BRAID_TRY(braid_overlay_bind(entry, create, error));

    braid_source_spec *spec = &input->spec;
    spec->name = entry->relation.name;
    spec->path = is_standard_input(entry) ? "standard input" : input->request.shown_path;
    spec->order = entry->order;
    spec->read_width = input->read.count;
    spec->schema = entry->relation.schema = input->shape.schema;
    spec->compute = input->shape.compute;
    spec->time_column = entry->relation.time_column = input->shape.time_column;
    spec->has_watermark = create->watermark.text;
    spec->delay_us = input->shape.delay_us;
    spec->live = entry->relation.live =
        input->request.path
            ? input->request.options.follow
            : runtime->options.mode == BRAID_EMBEDDED || (entry->endpoint && entry->relation.kind == BRAID_SQL_STREAM);
    entry->relation.watermarked = spec->has_watermark || spec->time_column >= spec->schema.count;
    if (spec->idle_timeout_us && !entry->relation.watermarked) {
        braid_error_set(error, BRAID_ERR_INVALID, create->name.position,
                        "idle_timeout moves a watermark, and \"%s\" has none", spec->name);
        braid_error_hint(error, "Add WATERMARK FOR %s AS ... to its columns.",
                         braid_name_as_typed(spec->schema.fields[spec->time_column].name).text);
        return BRAID_ERR_INVALID;
    }
    return braid_input_make_source(entry, error);
}

static braid_status skip_unwanted(braid_entry *entry)
{
    const braid_input *input = entry->input;
    bool *wanted = BRAID_ARENA_NEW(&entry->arena, bool, input->spec.schema.count);
    bool *read = BRAID_ARENA_NEW(&entry->arena, bool, input->read.count);
    if (!wanted || !read)
        return BRAID_ERR_NO_MEMORY;
    braid_source_find_wanted(input->source, wanted);
    for (size_t i = 0; i < input->read.count; i++)
        read[i] = input->shape.needed[i] || wanted[input->shape.places[i]];
    braid_reader_want(input->reader, read);
    return BRAID_OK;
}

braid_status braid_input_start(braid_entry *entry, braid_pump *pump, bool only_wanted, braid_error *error)
{
    braid_input *input = entry->input;
    size_t time_column = 0;
    BRAID_TRY(braid_input_open_file(entry, error));
    while (time_column < input->read.count && input->shape.places[time_column] != input->shape.time_column)
        time_column++;
    const braid_feed_spec feed = {input->source,
                                  input->reader,
                                  input->speed,
                                  input->request.options.follow,
                                  entry->relation.kind == BRAID_SQL_TABLE,
                                  time_column,
                                  entry->runtime->options.on_notice,
                                  entry->runtime->options.user};
    if ((only_wanted && skip_unwanted(entry) != BRAID_OK) || braid_pump_add(pump, &feed) != BRAID_OK)
        return braid_fail_memory(error);
    input->started = true;
    return BRAID_OK;
}

braid_status braid_input_check_running(const braid_entry *entry, braid_error *error)
{
    if (!braid_unit_look(entry->input->source).failed)
        return BRAID_OK;
    return braid_fail(error, BRAID_ERR_NO_MEMORY, "\"%s\" has been stopped by a failure, and takes no more rows",
                      entry->relation.name);
}

braid_status braid_input_require(braid_runtime *runtime, braid_sql_name name, braid_entry **out, braid_error *error)
{
    BRAID_TRY(braid_catalog_require(runtime, name, out, error));
    const braid_entry *entry = *out;
    if (entry->input && !braid_name_is_reserved(entry->relation.name) &&
        ((!entry->input->request.path && !entry->endpoint) || entry->relation.kind == BRAID_SQL_TABLE))
        return BRAID_OK;
    braid_error_set(error, BRAID_ERR_INVALID, name.position,
                    "rows cannot be added to the %s \"%s\", which gets them from %s",
                    braid_sql_object_name(entry->relation.kind), entry->relation.name,
                    entry->endpoint ? "its url"
                    : entry->input  ? "its file"
                                    : "other streams");
    braid_error_hint(error, "Add them to a stream that has no path or url.");
    return BRAID_ERR_INVALID;
}

static braid_status open_inlet(braid_runtime *runtime, const char *name, braid_inlet *out, braid_error *error)
{
    braid_entry *entry;
    BRAID_TRY(braid_input_require(runtime, (braid_sql_name){.text = name}, &entry, error));
    braid_input *input = entry->input;
    BRAID_TRY(braid_journal_note_writer(entry, error));
    if (braid_source_open(input->source) != BRAID_OK)
        return braid_fail_memory(error);
    input->writers++;
    *out = (braid_inlet){entry,
                         input->source,
                         entry->relation.name,
                         input->read,
                         entry->relation.kind == BRAID_SQL_TABLE,
                         input->spec.has_watermark};
    return BRAID_OK;
}

braid_status braid_inlet_open(braid_runtime *runtime, const char *name, braid_inlet *out, braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    const braid_status status = open_inlet(runtime, name, out, error);
    braid_runtime_leave(runtime);
    return status;
}

void braid_inlet_describe_reading(const braid_inlet *inlet, const char **paths, const char **zone)
{
    const braid_read_request *request = &inlet->entry->input->request;
    for (size_t i = 0; i < request->column_count; i++)
        paths[i] = request->columns[i].path;
    *zone = inlet->entry->keeping.origin.settings.timezone;
}

braid_status braid_inlet_close(braid_runtime *runtime, braid_inlet *inlet)
{
    BRAID_TRY(braid_runtime_lock(runtime, NULL));
    inlet->entry->input->writers--;
    braid_runtime_leave(runtime);
    return BRAID_OK;
}
