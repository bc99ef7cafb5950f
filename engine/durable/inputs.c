// Making an input again after a restart.
#include "image.h"

#include <sys/stat.h>

bool braid_input_is_pipe(const braid_entry *entry)
{
    struct stat facts;
    const char *path = entry->input->request.path;
    return path && (strcmp(path, "-") == 0 || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)));
}

bool braid_input_is_replayed(const braid_entry *entry)
{
    return entry->input && entry->input->request.path ? !braid_input_is_pipe(entry) : entry->keeping.is_durable;
}

bool braid_table_awaits_saved_rows(const braid_entry *entry)
{
    const braid_recipe *recipe = braid_entry_recipe(entry);
    entry->input->started |= recipe && recipe->state.is_present && recipe->state.was_hosted && !recipe->state.is_edited;
    return entry->input->started;
}

braid_schema braid_input_recall_columns(const braid_entry *entry)
{
    const braid_recipe *recipe = braid_entry_recipe(entry);
    return recipe ? recipe->inferred : (braid_schema){0};
}

static bool has_columns(const braid_reader *reader, braid_schema wanted)
{
    const braid_schema found = braid_reader_schema(reader);
    bool is_same = found.count == wanted.count;
    for (size_t i = 0; is_same && i < found.count; i++)
        is_same =
            found.fields[i].type == wanted.fields[i].type && strcmp(found.fields[i].name, wanted.fields[i].name) == 0;
    return is_same;
}

// Inferring again reads a file just as the first time did. Where that could wait, or now finds other columns, the
// earlier ones are declared.
static braid_status open_with_known_columns(braid_entry *entry, braid_read_request request, braid_error *error)
{
    braid_input *input = entry->input;
    if (!request.options.follow && !braid_input_is_pipe(entry)) {
        BRAID_TRY(braid_reader_open(&request, &entry->runtime->memory, &input->reader, error));
        if (has_columns(input->reader, input->read))
            return BRAID_OK;
        braid_reader_close(input->reader);
        input->reader = NULL;
    }
    braid_declared_column *columns = BRAID_ARENA_NEW(&entry->arena, braid_declared_column, input->read.count);
    if (!columns)
        return braid_fail_memory(error);
    for (size_t i = 0; i < input->read.count; i++)
        columns[i] = (braid_declared_column){input->read.fields[i].name, input->read.fields[i].type, NULL};
    request.columns = columns;
    request.column_count = input->read.count;
    return braid_reader_open(&request, &entry->runtime->memory, &input->reader, error);
}

braid_status braid_input_open_reader(braid_entry *entry, braid_error *error)
{
    braid_input *input = entry->input;
    const braid_recipe *recipe = braid_entry_recipe(entry);
    braid_read_request request = input->request;
    request.place = recipe && recipe->state.is_present ? recipe->state.place : entry->keeping.place;
    if (request.column_count || !input->read.count)
        return braid_reader_open(&request, &entry->runtime->memory, &input->reader, error);
    return open_with_known_columns(entry, request, error);
}
