// Functions of text. Positions and lengths count characters, from 1.
#include "slice.h"

static int64_t characters_in(braid_value text)
{
    return text.length ? (int64_t)braid_utf8_count(text.bytes, text.length) : 0;
}

static braid_value count_characters(const braid_call *call)
{
    return braid_integer(characters_in(call->arguments[0]));
}

static braid_value count_bytes(const braid_call *call)
{
    return braid_integer(call->arguments[0].length);
}

braid_value braid_text_map(const braid_call *call, braid_value text, uint32_t (*map)(uint32_t))
{
    if (!text.length)
        return text;
    braid_draft draft;
    braid_buffer *out = braid_draft_start(&draft, call->eval);
    for (const char *next = text.bytes, *end = next + text.length; next < end;) {
        char *room = braid_buffer_room(out, (size_t)(end - next) + 4);
        if (!room)
            break;
        out->length += braid_utf8_put(map(braid_utf8_next(&next, end)), room);
    }
    return braid_draft_finish(&draft, call->expr);
}

static braid_value upper(const braid_call *call)
{
    return braid_text_map(call, call->arguments[0], braid_character_upper);
}

static braid_value lower(const braid_call *call)
{
    return braid_text_map(call, call->arguments[0], braid_character_lower);
}

/// Beyond ASCII, all but the blocks of signs and punctuation count as letters.
static bool is_in_word(uint32_t c)
{
    if (c < 0x80)
        return braid_is_letter((char)c) || braid_is_digit((char)c);
    return c >= 0xC0 && c != 0xD7 && c != 0xF7 && (c < 0x2000 || c >= 0x3040);
}

static braid_value capitalize(const braid_call *call)
{
    const braid_value text = call->arguments[0];
    braid_draft draft;
    braid_buffer *out = braid_draft_start(&draft, call->eval);
    bool in_word = false;
    for (size_t at = 0; at < text.length && !out->failed;) {
        const char *next = text.bytes + at;
        const uint32_t c = braid_utf8_next(&next, text.bytes + text.length);
        char bytes[4];
        braid_buffer_add(out, bytes,
                         braid_utf8_put(in_word ? braid_character_lower(c) : braid_character_upper(c), bytes));
        in_word = is_in_word(c);
        at = (size_t)(next - text.bytes);
    }
    return braid_draft_finish(&draft, call->expr);
}

static braid_value translate(const braid_call *call)
{
    const braid_value text = call->arguments[0], old = call->arguments[1], new = call->arguments[2];
    braid_draft draft;
    braid_buffer *out = braid_draft_start(&draft, call->eval);
    for (size_t at = 0; at < text.length && !out->failed;) {
        braid_value character = braid_slice(text, at, braid_slice_skip(text, at, 1));
        const size_t found = braid_slice_find(old, 0, character);
        at += character.length;
        if (found != SIZE_MAX) {
            const size_t from = braid_slice_skip(new, 0, characters_in(braid_slice(old, 0, found)));
            character = braid_slice(new, from, braid_slice_skip(new, from, 1));
        }
        braid_slice_add(out, character);
    }
    return braid_draft_finish(&draft, call->expr);
}

// ---- Taking parts ---------------------------------------------------------------------------------------------------

static braid_value trim(const braid_call *call, bool leading, bool trailing)
{
    const braid_value text = call->arguments[0], unwanted = call->count > 1 ? call->arguments[1] : braid_string(" ");
    size_t from = 0, to = text.length;
    while (leading && from < to) {
        const size_t next = braid_slice_skip(text, from, 1);
        if (braid_slice_find(unwanted, 0, braid_slice(text, from, next)) == SIZE_MAX)
            break;
        from = next;
    }
    while (trailing && from < to) {
        const size_t last = braid_slice_back(text, to, 1);
        if (braid_slice_find(unwanted, 0, braid_slice(text, last, to)) == SIZE_MAX)
            break;
        to = last;
    }
    return braid_slice(text, from, to);
}

static braid_value trim_both(const braid_call *call)
{
    return trim(call, true, true);
}

static braid_value trim_left(const braid_call *call)
{
    return trim(call, true, false);
}

static braid_value trim_right(const braid_call *call)
{
    return trim(call, false, true);
}

static size_t advance(braid_type type, braid_value text, size_t from, int64_t units)
{
    return type == TEXT ? braid_slice_skip(text, from, units) : BRAID_MIN(from + (uint64_t)units, text.length);
}

static braid_value substring(const braid_call *call)
{
    const braid_value text = call->arguments[0];
    const int64_t start = call->arguments[1].integer, first = BRAID_MAX(start, 1);
    const size_t from = advance(call->expr->type, text, 0, first - 1);
    if (call->count == 2)
        return braid_slice(text, from, text.length);
    if (call->arguments[2].integer < 0)
        return braid_call_fail(call, "negative length");
    const int64_t end = braid_add_clamped(start, call->arguments[2].integer);
    return braid_slice(text, from, advance(call->expr->type, text, from, BRAID_MAX(end, first) - first));
}

static braid_value left(const braid_call *call)
{
    const braid_value text = call->arguments[0];
    const int64_t n = call->arguments[1].integer;
    return braid_slice(text, 0,
                       n < 0 ? braid_slice_back(text, text.length, -(uint64_t)n) : braid_slice_skip(text, 0, n));
}

static braid_value right(const braid_call *call)
{
    const braid_value text = call->arguments[0];
    const int64_t n = BRAID_MAX(call->arguments[1].integer, -INT64_MAX);
    const size_t from = n < 0 ? braid_slice_skip(text, 0, -n) : braid_slice_back(text, text.length, (uint64_t)n);
    return braid_slice(text, from, text.length);
}

// Where the field that starts at `from` ends, if a delimiter ends it.
static size_t next_delimiter(braid_value text, size_t from, braid_value delimiter)
{
    return delimiter.length ? braid_slice_find(text, from, delimiter) : SIZE_MAX;
}

static int64_t count_fields(braid_value text, braid_value delimiter)
{
    int64_t count = 1;
    for (size_t at = 0; (at = next_delimiter(text, at, delimiter)) != SIZE_MAX; at += delimiter.length)
        count++;
    return count;
}

static braid_value split_part(const braid_call *call)
{
    const braid_value text = call->arguments[0], delimiter = call->arguments[1];
    int64_t wanted = call->arguments[2].integer;
    if (!wanted)
        return braid_call_fail(call, "fields count from 1");
    if (wanted < 0)
        wanted += count_fields(text, delimiter) + 1;
    for (size_t from = 0; wanted > 0; wanted--) {
        const size_t to = next_delimiter(text, from, delimiter);
        if (wanted == 1)
            return braid_slice(text, from, BRAID_MIN(to, text.length));
        if (to == SIZE_MAX)
            break;
        from = to + delimiter.length;
    }
    return braid_string("");
}

// ---- Searching ------------------------------------------------------------------------------------------------------

static braid_value position_of(braid_value part, braid_value text)
{
    const size_t at = braid_slice_find(text, 0, part);
    return braid_integer(at == SIZE_MAX ? 0 : characters_in(braid_slice(text, 0, at)) + 1);
}

static braid_value position(const braid_call *call)
{
    return position_of(call->arguments[0], call->arguments[1]);
}

static braid_value strpos(const braid_call *call)
{
    return position_of(call->arguments[1], call->arguments[0]);
}

static braid_value starts_with(const braid_call *call)
{
    const braid_value text = call->arguments[0], start = call->arguments[1];
    return braid_integer(braid_value_same(TEXT, braid_slice(text, 0, BRAID_MIN(start.length, text.length)), start));
}

// ---- Making text ----------------------------------------------------------------------------------------------------

static char *put(char *room, braid_value text)
{
    return text.length ? mempcpy(room, text.bytes, text.length) : room;
}

static braid_value join_two(const braid_call *call)
{
    const braid_value a = call->arguments[0], b = call->arguments[1];
    char *room;
    const braid_value result = braid_result_take(call->expr, call->eval, (uint64_t)a.length + b.length, &room);
    if (room)
        put(put(room, a), b);
    return result;
}

static braid_value join_present(const braid_expr *expr, braid_eval *eval, size_t first, braid_value separator)
{
    braid_draft draft;
    braid_buffer *out = braid_draft_start(&draft, eval);
    bool any = false;
    for (size_t i = first; i < expr->argument_count && !out->failed; i++) {
        const braid_value value = braid_expr_evaluate(expr->arguments[i], eval);
        if (braid_failed(value))
            return value;
        if (value.is_null)
            continue;
        if (any)
            braid_slice_add(out, separator);
        any = true;
        if (expr->arguments[i]->type == BOOLEAN) // PostgreSQL spells these otherwise here than in a cast.
            braid_buffer_add_char(out, value.integer ? 't' : 'f');
        else
            braid_value_spell(out, expr->arguments[i]->type, value, expr->zone);
    }
    return braid_draft_finish(&draft, expr);
}

static braid_value concat(const braid_expr *expr, braid_eval *eval)
{
    return join_present(expr, eval, 0, braid_string(""));
}

static braid_value concat_with_separator(const braid_expr *expr, braid_eval *eval)
{
    const braid_value separator = braid_expr_evaluate(expr->arguments[0], eval);
    if (braid_failed(separator))
        return separator;
    // A NULL separator gives NULL, but as in any call the other arguments may still fail.
    const braid_value joined = join_present(expr, eval, 1, separator);
    return separator.is_null && !braid_failed(joined) ? separator : joined;
}

static braid_value replace(const braid_call *call)
{
    const braid_value text = call->arguments[0], old = call->arguments[1];
    size_t from = 0, at = next_delimiter(text, 0, old);
    if (at == SIZE_MAX)
        return text;
    braid_draft draft;
    braid_buffer *out = braid_draft_start(&draft, call->eval);
    for (; at != SIZE_MAX && !out->failed; at = next_delimiter(text, from, old)) {
        braid_slice_add(out, braid_slice(text, from, at));
        braid_slice_add(out, call->arguments[2]);
        from = at + old.length;
    }
    braid_slice_add(out, braid_slice(text, from, text.length));
    return braid_draft_finish(&draft, call->expr);
}

// `before`, then `times` copies of `unit`, then `rest` and `after`.
static braid_value repeat_between(const braid_call *call, braid_value before, braid_value unit, int64_t times,
                                  braid_value rest, braid_value after)
{
    const uint64_t copies = times > 0 && unit.length ? (uint64_t)BRAID_MIN(times, BRAID_MAX_ROW_BYTES + 1) : 0;
    const uint64_t length = copies * unit.length + before.length + rest.length + after.length;
    char *room;
    const braid_value result = braid_result_take(call->expr, call->eval, length, &room);
    if (!room)
        return result;
    room = put(room, before);
    for (uint64_t i = 0; i < copies; i++)
        room = put(room, unit);
    put(put(room, rest), after);
    return result;
}

static braid_value repeat(const braid_call *call)
{
    const braid_value none = braid_string("");
    return repeat_between(call, none, call->arguments[0], call->arguments[1].integer, none, none);
}

static braid_value pad(const braid_call *call, bool on_left)
{
    const braid_value none = braid_string(""), fill = call->count > 2 ? call->arguments[2] : braid_string(" ");
    const int64_t width = BRAID_MAX(call->arguments[1].integer, 0), fill_width = characters_in(fill);
    const braid_value text = braid_slice(call->arguments[0], 0, braid_slice_skip(call->arguments[0], 0, width));
    const int64_t missing = width - characters_in(text);
    if (!fill_width)
        return text;
    const braid_value rest = braid_slice(fill, 0, braid_slice_skip(fill, 0, missing % fill_width));
    return repeat_between(call, on_left ? none : text, fill, missing / fill_width, rest, on_left ? text : none);
}

static braid_value pad_left(const braid_call *call)
{
    return pad(call, true);
}

static braid_value pad_right(const braid_call *call)
{
    return pad(call, false);
}

static braid_value reverse(const braid_call *call)
{
    const braid_value text = call->arguments[0];
    char *room;
    const braid_value result = braid_result_take(call->expr, call->eval, text.length, &room);
    for (size_t to = text.length; room && to;) {
        const size_t from = braid_slice_back(text, to, 1);
        room = put(room, braid_slice(text, from, to));
        to = from;
    }
    return result;
}

static braid_value character_of_code(const braid_call *call)
{
    const int64_t code = call->arguments[0].integer;
    if (code < 1 || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        return braid_call_fail(call, "no such character");
    char bytes[4];
    return braid_result_copy(call->expr, call->eval, bytes, braid_utf8_put((uint32_t)code, bytes));
}

static braid_value code_of_character(const braid_call *call)
{
    braid_value text = call->arguments[0];
    return braid_integer(text.length ? braid_utf8_next(&text.bytes, text.bytes + text.length) : 0);
}

const braid_builtin braid_text_builtins[] = {
    {"||", TEXT, {TEXT, TEXT}, .body = join_two},
    {"||", BYTES, {BYTES, BYTES}, .body = join_two},
    {"||", TEXT, {TEXT, SPELLED}, .body = join_two},
    {"||", TEXT, {SPELLED, TEXT}, .body = join_two},
    {"length", BIGINT, {TEXT}, .body = count_characters},
    {"length", BIGINT, {BYTES}, .body = count_bytes},
    {"char_length", BIGINT, {TEXT}, .body = count_characters},
    {"character_length", BIGINT, {TEXT}, .body = count_characters},
    {"octet_length", BIGINT, {TEXT}, .body = count_bytes},
    {"octet_length", BIGINT, {BYTES}, .body = count_bytes},
    {"upper", TEXT, {TEXT}, .body = upper},
    {"lower", TEXT, {TEXT}, .body = lower},
    {"initcap", TEXT, {TEXT}, .body = capitalize},
    {"translate", TEXT, {TEXT, TEXT, TEXT}, .body = translate, .cost_ns = BRAID_COST_UNKNOWN_NS},
    {"trim", TEXT, {TEXT, TEXT}, .body = trim_both, .optional = 1},
    {"btrim", TEXT, {TEXT, TEXT}, .body = trim_both, .optional = 1},
    {"ltrim", TEXT, {TEXT, TEXT}, .body = trim_left, .optional = 1},
    {"rtrim", TEXT, {TEXT, TEXT}, .body = trim_right, .optional = 1},
    {"substr", TEXT, {TEXT, BIGINT, BIGINT}, .body = substring, .optional = 1},
    {"substr", BYTES, {BYTES, BIGINT, BIGINT}, .body = substring, .optional = 1},
    {"substring", TEXT, {TEXT, BIGINT, BIGINT}, .body = substring, .optional = 1},
    {"substring", BYTES, {BYTES, BIGINT, BIGINT}, .body = substring, .optional = 1},
    {"left", TEXT, {TEXT, BIGINT}, .body = left},
    {"right", TEXT, {TEXT, BIGINT}, .body = right},
    {"split_part", TEXT, {TEXT, TEXT, BIGINT}, .body = split_part},
    {"position", BIGINT, {TEXT, TEXT}, .body = position, .cost_ns = BRAID_COST_UNKNOWN_NS},
    {"strpos", BIGINT, {TEXT, TEXT}, .body = strpos, .cost_ns = BRAID_COST_UNKNOWN_NS},
    {"starts_with", BOOLEAN, {TEXT, TEXT}, .body = starts_with, .never_fails = true},
    {"concat", TEXT, {ANY}, .kernel = concat, .repeats = true, .zoned = true, .cost_ns = 50},
    {"concat_ws", TEXT, {TEXT, ANY}, .kernel = concat_with_separator, .repeats = true, .zoned = true, .cost_ns = 50},
    {"replace", TEXT, {TEXT, TEXT, TEXT}, .body = replace, .cost_ns = BRAID_COST_UNKNOWN_NS},
    {"repeat", TEXT, {TEXT, BIGINT}, .body = repeat},
    {"lpad", TEXT, {TEXT, BIGINT, TEXT}, .body = pad_left, .optional = 1},
    {"rpad", TEXT, {TEXT, BIGINT, TEXT}, .body = pad_right, .optional = 1},
    {"reverse", TEXT, {TEXT}, .body = reverse},
    {"chr", TEXT, {BIGINT}, .body = character_of_code},
    {"ascii", BIGINT, {TEXT}, .body = code_of_character},
    {0},
};
