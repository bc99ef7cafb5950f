// What the options of streams, tables and sinks have in common.
#include "inside.h"

#include <stdlib.h>

const braid_sql_option *braid_option_find(const braid_sql_statement *create, const char *key)
{
    for (size_t i = 0; i < create->options.count; i++)
        if (braid_name_equal(create->options.items[i].key.text, key))
            return &create->options.items[i];
    return NULL;
}

static braid_status expand_into(braid_buffer *out, const braid_sql_option *option, braid_arena *arena,
                                braid_error *error)
{
    const char *text = option->value.text;
    for (const char *start = strstr(text, "${"); start; start = strstr(text, "${")) {
        const char *end = strchr(start, '}');
        if (!end)
            return braid_fail_at(error, BRAID_ERR_INVALID, option->value.position, "\"${\" has no closing \"}\"");
        const char *name = braid_arena_string(arena, start + 2, (size_t)(end - start - 2));
        const char *value = name ? getenv(name) : "";
        if (!value)
            return braid_fail_at(error, BRAID_ERR_NOT_FOUND, option->value.position,
                                 "the environment has no variable \"%s\"", name);
        out->failed |= !name;
        braid_buffer_add(out, text, (size_t)(start - text));
        braid_buffer_add_string(out, value);
        text = end + 1;
    }
    braid_buffer_add_string(out, text);
    return braid_buffer_status(out);
}

braid_status braid_option_expand(const braid_sql_option *option, braid_arena *arena, const char **out,
                                 braid_error *error)
{
    braid_buffer text = {.memory = arena->memory};
    const braid_status status = expand_into(&text, option, arena, error);
    *out = braid_arena_string(arena, text.bytes, text.length);
    braid_buffer_fini(&text);
    return *out ? status : BRAID_ERR_NO_MEMORY;
}

const char *braid_option_path(const braid_runtime *runtime, const char *path, braid_arena *arena)
{
    const char *folder = runtime->script ? runtime->script->folder : NULL;
    if (!folder || path[0] == '/' || strcmp(path, "-") == 0)
        return path;
    return braid_arena_print(arena, "%s/%s", folder, path);
}

const char *braid_option_name_path(const braid_sql_option *option, const char *path)
{
    return strstr(option->value.text, "${") ? option->value.text : path;
}

braid_status braid_option_refuse(const braid_sql_option *option, const char *owner, const char *const *keys,
                                 bool of_readers, braid_error *error)
{
    braid_nearest nearest = {.wanted = option->key.text};
    for (size_t i = 0; keys[i]; i++)
        braid_nearest_offer(&nearest, keys[i]);
    for (size_t i = 0; of_readers && braid_read_option_key(i); i++)
        braid_nearest_offer(&nearest, braid_read_option_key(i));
    braid_error_set(error, BRAID_ERR_NOT_FOUND, option->key.position, "a %s has no option \"%s\"", owner,
                    option->key.text);
    if (braid_name_equal(option->key.text, "connector") || braid_name_equal(option->key.text, "topic"))
        braid_error_hint(error, "Give a url, whose scheme picks the connector, as in url = 'mqtt://localhost'.");
    else if (nearest.best)
        braid_error_hint(error, "Try the option \"%s\".", nearest.best);
    else
        braid_error_hint(error, "Leave it out. The usual options are path and format.");
    return BRAID_ERR_NOT_FOUND;
}

braid_status braid_option_refuse_value(const braid_sql_option *option, const char *wanted, braid_error *error)
{
    braid_error_set(error, BRAID_ERR_INVALID, option->value.position, "\"%s\" is no value for the option \"%s\"",
                    option->value.text, option->key.text);
    braid_error_hint(error, "Give %s.", wanted);
    return BRAID_ERR_INVALID;
}

braid_status braid_option_read_flag(const braid_sql_option *option, const char *value, bool *out, braid_error *error)
{
    *out = braid_name_equal(value, "true");
    return *out || braid_name_equal(value, "false") ? BRAID_OK
                                                    : braid_option_refuse_value(option, "true or false", error);
}

braid_status braid_option_read_format(const braid_sql_option *option, const char *value, braid_output_format *out,
                                      braid_error *error)
{
    *out = braid_name_equal(value, "csv") ? BRAID_OUTPUT_CSV : BRAID_OUTPUT_JSON;
    return *out == BRAID_OUTPUT_CSV || braid_name_equal(value, "json")
               ? BRAID_OK
               : braid_option_refuse_value(option, "'csv' or 'json'", error);
}
