// LIKE and ILIKE. A pattern is pieces with % between them. Each piece takes its leftmost place, so none is tried again.
#include "slice.h"

// The wildcards of a prepared pattern: bytes that UTF-8 never uses.
#define ONE_CHARACTER '\xFE'
#define ANY_CHARACTERS '\xFF'

typedef struct {
    size_t length;
    char bytes[];
} pattern;

static braid_value prepare_like(const braid_call *call)
{
    const braid_value text = call->arguments[1], escape = call->count > 2 ? call->arguments[2] : braid_string("\\");
    if (braid_slice_skip(escape, 0, 1) < escape.length)
        return braid_eval_fail(call->eval, "ESCAPE takes one character, not %s", braid_value_show(TEXT, escape).text);
    pattern *made = braid_arena_take(call->eval->scratch, sizeof *made + 3 * (size_t)text.length + 4);
    if (!made)
        return braid_eval_fail_memory(call->eval);
    const bool folds = call->expr->name[0] == 'i';
    bool escaped = false;
    made->length = 0;
    for (size_t at = 0; at < text.length;) {
        const char *start = text.bytes + at, *next = start;
        const uint32_t character = braid_utf8_next(&next, text.bytes + text.length);
        const bool is_literal = escaped;
        at += (size_t)(next - start);
        escaped = !escaped && braid_value_same(TEXT, braid_bytes(start, (size_t)(next - start)), escape);
        if (escaped)
            continue;
        if (!is_literal && (character == '%' || character == '_'))
            made->bytes[made->length++] = character == '%' ? ANY_CHARACTERS : ONE_CHARACTER;
        else
            made->length +=
                braid_utf8_put(folds ? braid_character_lower(character) : character, made->bytes + made->length);
    }
    if (escaped)
        return braid_eval_fail(call->eval, "the pattern %s ends with its escape character",
                               braid_value_show(TEXT, text).text);
    return braid_prepared(made);
}

// The offset after a piece that is laid at `at`; SIZE_MAX if it does not fit there.
static size_t match_at(braid_value text, size_t at, braid_value piece)
{
    for (size_t i = 0; i < piece.length; i++) {
        if (at == text.length || (piece.bytes[i] != ONE_CHARACTER && piece.bytes[i] != text.bytes[at]))
            return SIZE_MAX;
        at = piece.bytes[i] == ONE_CHARACTER ? braid_slice_skip(text, at, 1) : at + 1;
    }
    return at;
}

// The same for the first place from `at` on. Only places where its start, up to any _, is found are tried.
static size_t match_from(braid_value text, size_t at, braid_value piece)
{
    const char *wildcard = memchr(piece.bytes, ONE_CHARACTER, piece.length);
    const braid_value start = wildcard ? braid_slice(piece, 0, (size_t)(wildcard - piece.bytes)) : piece;
    for (; (at = braid_slice_find(text, at, start)) != SIZE_MAX; at = braid_slice_skip(text, at, 1)) {
        const size_t end = match_at(text, at, piece);
        if (end != SIZE_MAX || text.length - at <= piece.length)
            return end;
    }
    return SIZE_MAX;
}

static bool match_end(braid_value text, size_t at, braid_value piece)
{
    size_t characters = 0;
    for (size_t i = 0; i < piece.length; i++)
        characters += !braid_utf8_continues(piece.bytes[i]);
    const size_t start = braid_slice_back(text, text.length, characters);
    return start >= at && match_at(text, start, piece) == text.length;
}

static bool matches(braid_value text, const pattern *wanted)
{
    const char *next = wanted->bytes, *end = next + wanted->length;
    for (size_t at = 0; at != SIZE_MAX;) {
        const char *gap = memchr(next, ANY_CHARACTERS, (size_t)(end - next));
        const braid_value piece = braid_bytes(next, (size_t)((gap ? gap : end) - next));
        const bool is_first = next == wanted->bytes;
        if (!gap)
            return is_first ? match_at(text, 0, piece) == text.length : match_end(text, at, piece);
        at = is_first ? match_at(text, 0, piece) : match_from(text, at, piece);
        next = gap + 1;
    }
    return false;
}

static braid_value like(const braid_call *call)
{
    return braid_integer(matches(call->arguments[0], call->prepared));
}

static braid_value like_in_any_case(const braid_call *call)
{
    const braid_value text = braid_text_map(call, call->arguments[0], braid_character_lower);
    return text.is_null ? text : braid_integer(matches(text, call->prepared));
}

#define PATTERNED \
    .optional = 1, .prepare = prepare_like, .settings = SETTING(1) | SETTING(2), .cost_ns = BRAID_COST_UNKNOWN_NS

const braid_builtin braid_like_builtins[] = {
    {"like", BOOLEAN, {TEXT, TEXT, TEXT}, .body = like, PATTERNED},
    {"ilike", BOOLEAN, {TEXT, TEXT, TEXT}, .body = like_in_any_case, PATTERNED},
    {0},
};
