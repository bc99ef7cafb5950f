// Looking into JSON, and making it.
#include "slice.h"

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

// The value without the white space round it.
static braid_json json_of(braid_value value)
{
    braid_json json = {value.bytes, value.length};
    while (json.length > 1 && is_space(json.bytes[json.length - 1]))
        json.length--;
    for (; json.length > 1 && is_space(json.bytes[0]); json.length--)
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

static braid_value part_as_text(const braid_call *call)
{
    const braid_value found = part(call);
    return found.is_null ? found : braid_json_as_text(call->expr, call->eval, found);
}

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

#define CONTAINER .kernel = build_container, .optional = 1, .repeats = true, .cost_ns = 100

const braid_builtin braid_json_builtins[] = {
    {"->", JSON, {JSON, TEXT}, .body = part, .cost_ns = 100},
    {"->", JSON, {JSON, BIGINT}, .body = part, .cost_ns = 100},
    {"->>", TEXT, {JSON, TEXT}, .body = part_as_text, .cost_ns = 100},
    {"->>", TEXT, {JSON, BIGINT}, .body = part_as_text, .cost_ns = 100},
    {"json_typeof", TEXT, {JSON}, .body = type_of},
    {"json_array_length", BIGINT, {JSON}, .body = array_length, .cost_ns = 100},
    {"to_json", JSON, {ANY}, .body = braid_call_to_json},
    {"json_build_array", JSON, {ANY}, CONTAINER},
    {"json_build_object", JSON, {ANY}, CONTAINER, .paired = true},
    {0},
};
