// Looking into JSON, and making it.
#include "slice.h"

// The value without the white space round it.
static braid_json json_of(braid_value value)
{
    braid_json json = {value.bytes, value.length};
    while (json.length > 1 && braid_is_space(json.bytes[json.length - 1]))
        json.length--;
    for (; json.length > 1 && braid_is_space(json.bytes[0]); json.length--)
        json.bytes++;
    return json;
}

braid_value braid_json_as_text(const braid_expr *expr, braid_eval *eval, braid_value value)
{
    const braid_json json = json_of(value);
    if (json.bytes[0] != '"')
        return json.bytes[0] == 'n' ? braid_null() : braid_bytes(json.bytes, json.length);
    if (!memchr(json.bytes, '\\', json.length))
        return braid_bytes(json.bytes + 1, json.length - 2);
    char *room;
    const braid_value result = braid_result_take(expr, eval, json.length, &room);
    return room ? braid_bytes(room, braid_json_unquote(json, room)) : result;
}

static braid_value part(const braid_call *call)
{
    const braid_json whole = json_of(call->arguments[0]);
    const braid_value key = call->arguments[1];
    braid_json found;
    const bool exists =
        call->expr->arguments[1]->type == TEXT
            ? whole.bytes[0] == '{' && braid_json_member(whole, key.length ? key.bytes : "", key.length, &found)
            : whole.bytes[0] == '[' && braid_json_element(whole, key.integer, &found);
    return exists ? braid_bytes(found.bytes, found.length) : braid_null();
}

static braid_value as_text(const braid_call *call, braid_value found)
{
    return found.is_null ? found : braid_json_as_text(call->expr, call->eval, found);
}

static braid_value part_as_text(const braid_call *call)
{
    return as_text(call, part(call));
}

// ---- Paths, spelled as PostgreSQL's arrays of text: {a, 0, "b c"} ---------------------------------------------------

typedef BRAID_ARRAY(braid_value) json_path;

typedef struct {
    const char *at, *end;
    char *room; ///< Where the next step's bytes go.
} path_reader;

// False if nothing but white space is left.
static bool skip_spaces(path_reader *reader)
{
    while (reader->at < reader->end && braid_is_space(*reader->at))
        reader->at++;
    return reader->at < reader->end;
}

static bool take_char(path_reader *reader, char c)
{
    const bool found = skip_spaces(reader) && *reader->at == c;
    reader->at += found;
    return found;
}

static bool read_quoted_step(path_reader *reader, braid_value *step)
{
    const char *start = reader->room;
    while (reader->at < reader->end && *reader->at != '"') {
        reader->at += *reader->at == '\\' && reader->at + 1 < reader->end;
        *reader->room++ = *reader->at++;
    }
    *step = braid_bytes(start, (size_t)(reader->room - start));
    return take_char(reader, '"');
}

static bool read_step(path_reader *reader, braid_value *step)
{
    if (take_char(reader, '"'))
        return read_quoted_step(reader, step);
    char *start = reader->room;
    while (reader->at < reader->end && !strchr(",{}\"\\", *reader->at))
        *reader->room++ = *reader->at++;
    while (reader->room > start && braid_is_space(reader->room[-1]))
        reader->room--;
    *reader->room = '\0';
    *step = braid_name_equal(start, "null") ? braid_null() : braid_bytes(start, (size_t)(reader->room - start));
    return reader->room > start;
}

static braid_value read_path(const braid_call *call)
{
    braid_arena *arena = call->eval->scratch;
    const braid_value text = call->arguments[1];
    const char *start = text.length ? text.bytes : "";
    path_reader reader = {start, start + text.length, braid_arena_take(arena, (size_t)text.length + 1)};
    json_path *path = BRAID_ARENA_NEW(arena, json_path, 1);
    if (!reader.room || !path)
        return braid_eval_fail_memory(call->eval);
    bool fits = take_char(&reader, '{');
    while (fits && !take_char(&reader, '}')) {
        braid_value step;
        fits = (!path->count || take_char(&reader, ',')) && read_step(&reader, &step);
        if (fits && !braid_arena_push(arena, path, step))
            return braid_eval_fail_memory(call->eval);
    }
    if (!fits || skip_spaces(&reader))
        return braid_eval_fail(call->eval, "cannot read %s as a path such as '{a,0}'",
                               braid_value_show(TEXT, text).text);
    return braid_prepared(path);
}

static bool descend(braid_json *json, braid_value step)
{
    int64_t index;
    if (step.is_null)
        return false;
    if (json->bytes[0] == '{')
        return braid_json_member(*json, step.bytes, step.length, json);
    return json->bytes[0] == '[' && braid_integer_parse(step.bytes, step.length, &index) &&
           braid_json_element(*json, index, json);
}

static braid_value follow(const braid_call *call)
{
    const json_path *path = call->prepared;
    braid_json json = json_of(call->arguments[0]);
    for (size_t i = 0; i < path->count; i++)
        if (!descend(&json, path->items[i]))
            return braid_null();
    return braid_bytes(json.bytes, json.length);
}

static braid_value follow_as_text(const braid_call *call)
{
    return as_text(call, follow(call));
}

// ---- Describing and making ------------------------------------------------------------------------------------------

static braid_value type_of(const braid_call *call)
{
    switch (json_of(call->arguments[0]).bytes[0]) {
    case '{':
        return braid_string("object");
    case '[':
        return braid_string("array");
    case '"':
        return braid_string("string");
    case 't':
    case 'f':
        return braid_string("boolean");
    case 'n':
        return braid_string("null");
    default:
        return braid_string("number");
    }
}

static braid_value array_length(const braid_call *call)
{
    const braid_json array = json_of(call->arguments[0]);
    if (array.bytes[0] != '[')
        return braid_call_fail(call, "not an array");
    int64_t length = 0;
    braid_json element;
    for (braid_json_walk walk = braid_json_enter(array); braid_json_next(&walk, NULL, &element);)
        length++;
    return braid_integer(length);
}

braid_value braid_call_to_json(const braid_call *call)
{
    braid_draft draft;
    braid_value_print_json(braid_draft_start(&draft, call->eval), call->expr->arguments[0]->type, call->arguments[0]);
    return braid_draft_finish(&draft, call->expr);
}

// Gives the key as TEXT.
static braid_value add_key(braid_buffer *out, const braid_expr *expr, braid_eval *eval, braid_type type,
                           braid_value key)
{
    if (key.is_null)
        return braid_eval_fail(eval, "a key is NULL in %s", expr->name);
    if (type != TEXT) {
        braid_draft draft;
        braid_value_print(braid_draft_start(&draft, eval), type, key);
        key = braid_draft_finish(&draft, expr);
    }
    braid_json_quote(out, key.length ? key.bytes : "", key.length);
    return key;
}

static braid_value build_container(const braid_expr *expr, braid_eval *eval)
{
    const bool is_object = expr->builtin->paired;
    bool holds_json = false;
    braid_draft draft;
    braid_buffer *out = braid_draft_start(&draft, eval);
    braid_buffer_add_char(out, is_object ? '{' : '[');
    for (size_t i = 0; i < expr->argument_count && !out->failed; i++) {
        const braid_type type = expr->arguments[i]->type;
        const braid_value value = braid_expr_evaluate(expr->arguments[i], eval);
        if (braid_failed(value))
            return value;
        if (i)
            braid_buffer_add_char(out, is_object && i % 2 ? ':' : ',');
        if (!is_object || i % 2)
            braid_value_print_json(out, type, value);
        else if (braid_failed(add_key(out, expr, eval, type, value)))
            return braid_failure();
        holds_json |= type == JSON;
    }
    braid_buffer_add_char(out, is_object ? '}' : ']');
    const braid_value result = braid_draft_finish(&draft, expr);
    const char *fault = ""; // Wrapping JSON may take it past the limit on nesting.
    if (holds_json && !result.is_null && !braid_json_valid(result.bytes, result.length, &fault))
        return braid_eval_fail(eval, "%s cannot make its result: %s", expr->name, fault);
    return result;
}

#define BY_PATH .prepare = read_path, .settings = SETTING(1), .cost_ns = 200
#define CONTAINER .kernel = build_container, .optional = 1, .repeats = true, .cost_ns = 100

const braid_builtin braid_json_builtins[] = {
    {"->", JSON, {JSON, TEXT}, .body = part, .cost_ns = 100},
    {"->", JSON, {JSON, BIGINT}, .body = part, .cost_ns = 100},
    {"->>", TEXT, {JSON, TEXT}, .body = part_as_text, .cost_ns = 100},
    {"->>", TEXT, {JSON, BIGINT}, .body = part_as_text, .cost_ns = 100},
    {"#>", JSON, {JSON, TEXT}, .body = follow, BY_PATH},
    {"#>>", TEXT, {JSON, TEXT}, .body = follow_as_text, BY_PATH},
    {"json_typeof", TEXT, {JSON}, .body = type_of},
    {"json_array_length", BIGINT, {JSON}, .body = array_length, .cost_ns = 100},
    {"to_json", JSON, {ANY}, .body = braid_call_to_json},
    {"json_build_array", JSON, {ANY}, CONTAINER},
    {"json_build_object", JSON, {ANY}, CONTAINER, .paired = true},
    {0},
};
