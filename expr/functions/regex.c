// Regular expressions, through PCRE2. All of its memory comes from arenas, so nothing is ever freed.
#include "slice.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { GROUPS = 10, MOST_STEPS = 1000000, MORE_STEPS_FOR_EACH_BYTE = 8, MOST_HEAP_KIB = 16 * 1024 };

typedef struct {
    const pcre2_code *code;
    bool is_global;
} regex;

static void *take(size_t size, void *arena)
{
    return braid_arena_take(arena, size);
}

static void leave(BRAID_UNUSED void *block, BRAID_UNUSED void *arena)
{
}

static PCRE2_SPTR units_of(braid_value text)
{
    return (PCRE2_SPTR)(text.length ? text.bytes : "");
}

static braid_value fail_with(const braid_call *call, const char *what, int code)
{
    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED)
        return braid_eval_fail_memory(call->eval);
    PCRE2_UCHAR cause[200];
    pcre2_get_error_message(code, cause, sizeof cause);
    return braid_eval_fail(call->eval, "the regular expression %s %s: %s",
                           braid_value_show(TEXT, call->arguments[1]).text, what, (const char *)cause);
}

// As in PostgreSQL, a line end is an ordinary character unless the flag n says otherwise.
static braid_value compile(const braid_call *call, braid_value flags)
{
    regex *made = BRAID_ARENA_NEW(call->eval->scratch, regex, 1);
    pcre2_general_context *memory = made ? pcre2_general_context_create(take, leave, call->eval->scratch) : NULL;
    pcre2_compile_context *context = memory ? pcre2_compile_context_create(memory) : NULL;
    if (!context)
        return braid_eval_fail_memory(call->eval);
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY;
    for (size_t i = 0; i < flags.length; i++) {
        if (flags.bytes[i] == 'g')
            made->is_global = true;
        else if (flags.bytes[i] == 'i')
            options |= PCRE2_CASELESS;
        else if (flags.bytes[i] == 'n')
            options = (options | PCRE2_MULTILINE) & ~PCRE2_DOTALL;
        else
            return braid_eval_fail(call->eval, "the flags are g, i and n, not %s", braid_value_show(TEXT, flags).text);
    }
    int code;
    PCRE2_SIZE offset;
    pcre2_set_parens_nest_limit(context, BRAID_MAX_NESTING);
    made->code =
        pcre2_compile(units_of(call->arguments[1]), call->arguments[1].length, options, &code, &offset, context);
    return made->code ? braid_prepared(made) : fail_with(call, "is malformed", code);
}

static braid_value prepare_plain(const braid_call *call)
{
    return compile(call, braid_string(strchr(call->expr->name, '*') ? "i" : ""));
}

static braid_value prepare_flagged(const braid_call *call)
{
    const bool has_flags = call->count > 2 && call->expr->builtin->settings & SETTING(call->count - 1);
    return compile(call, has_flags ? call->arguments[call->count - 1] : braid_string(""));
}

// ---- Searching ------------------------------------------------------------------------------------------------------

/// The matches of a call's pattern in its text, one after another.
typedef struct {
    const braid_call *call;
    pcre2_match_context *limits;
    pcre2_match_data *data; ///< NULL if memory ran out.
    size_t from;
    uint32_t options;
    int outcome; ///< Of the last attempt.
} search;

static search search_from(const braid_call *call, size_t from)
{
    search made = {call, .from = from};
    pcre2_general_context *memory = pcre2_general_context_create(take, leave, call->eval->scratch);
    made.limits = memory ? pcre2_match_context_create(memory) : NULL;
    if (made.limits) {
        pcre2_set_match_limit(made.limits, MOST_STEPS + MORE_STEPS_FOR_EACH_BYTE * call->arguments[0].length);
        pcre2_set_heap_limit(made.limits, MOST_HEAP_KIB);
        made.data = pcre2_match_data_create(GROUPS, memory);
    }
    return made;
}

static bool find_next(search *state)
{
    const braid_value text = state->call->arguments[0];
    const regex *wanted = state->call->prepared;
    if (!state->data || state->from > text.length) {
        state->outcome = state->data ? PCRE2_ERROR_NOMATCH : PCRE2_ERROR_NOMEMORY;
        return false;
    }
    state->outcome =
        pcre2_match(wanted->code, units_of(text), text.length, state->from, state->options, state->data, state->limits);
    if (state->outcome < 0)
        return false;
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(state->data);
    const bool is_empty = span[1] <= span[0] || span[1] <= state->from;
    state->from = !is_empty ? span[1] : span[1] < text.length ? braid_slice_skip(text, span[1], 1) : SIZE_MAX;
    state->options = PCRE2_NO_UTF_CHECK;
    return true;
}

// `result`, unless the search ended otherwise than by running out of matches.
static braid_value conclude(const search *state, braid_value result)
{
    const bool gave_up = state->outcome < 0 && state->outcome != PCRE2_ERROR_NOMATCH;
    return gave_up ? fail_with(state->call, "was given up", state->outcome) : result;
}

// NULL if the group took no part in the match.
static braid_value group_of(const search *state, size_t group)
{
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(state->data) + 2 * group;
    const bool is_set = (!state->outcome || group < (size_t)state->outcome) && span[0] != PCRE2_UNSET;
    return is_set ? braid_slice(state->call->arguments[0], span[0], span[1]) : braid_null();
}

static braid_value test(const braid_call *call)
{
    const braid_arena_mark mark = braid_arena_here(call->eval->scratch);
    search state = search_from(call, 0);
    const bool found = find_next(&state);
    braid_arena_rewind(call->eval->scratch, mark);
    return conclude(&state, braid_integer(found));
}

static braid_value count_matches(const braid_call *call)
{
    search state = search_from(call, 0);
    int64_t count = 0;
    while (find_next(&state))
        count++;
    return conclude(&state, braid_integer(count));
}

static braid_value nth_match(const braid_call *call)
{
    const int64_t start = call->count > 2 ? call->arguments[2].integer : 1;
    int64_t left = call->count > 3 ? call->arguments[3].integer : 1;
    if (start < 1 || left < 1)
        return braid_call_fail(call, "positions count from 1");
    const braid_value text = call->arguments[0];
    if (start > 1 && braid_slice_skip(text, 0, start - 2) == text.length)
        return braid_null();
    search state = search_from(call, braid_slice_skip(text, 0, start - 1));
    while (left && find_next(&state))
        left--;
    return left ? conclude(&state, braid_null()) : group_of(&state, 0);
}

static braid_value first_group(const braid_call *call)
{
    const regex *wanted = call->prepared;
    uint32_t groups = 0;
    pcre2_pattern_info(wanted->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    search state = search_from(call, 0);
    return find_next(&state) ? group_of(&state, groups > 0) : conclude(&state, braid_null());
}

// \1 to \9 stand for groups, \& for the whole match, and \\ for a backslash.
static void add_replacement(braid_buffer *out, const search *state, braid_value replacement)
{
    for (size_t at = 0; at < replacement.length && !out->failed; at++) {
        const int escaped =
            replacement.bytes[at] == '\\' && at + 1 < replacement.length ? replacement.bytes[at + 1] : 0;
        const bool is_group = escaped == '&' || (escaped >= '1' && escaped <= '9');
        if (is_group)
            braid_slice_add(out, group_of(state, escaped == '&' ? 0 : (size_t)(escaped - '0')));
        else
            braid_buffer_add_char(out, replacement.bytes[at]);
        at += is_group || escaped == '\\';
    }
}

static braid_value replace(const braid_call *call)
{
    const braid_value text = call->arguments[0];
    const regex *wanted = call->prepared;
    braid_draft draft;
    braid_buffer *out = braid_draft_start(&draft, call->eval);
    search state = search_from(call, 0);
    size_t copied = 0;
    for (bool more = true; more && !out->failed && find_next(&state); more = wanted->is_global) {
        const PCRE2_SIZE *span = pcre2_get_ovector_pointer(state.data);
        braid_slice_add(out, braid_slice(text, copied, span[0]));
        add_replacement(out, &state, call->arguments[2]);
        copied = span[1];
    }
    braid_slice_add(out, braid_slice(text, copied, text.length));
    return conclude(&state, braid_draft_finish(&draft, call->expr));
}

#define PLAIN .prepare = prepare_plain, .settings = SETTING(1), .cost_ns = BRAID_COST_UNKNOWN_NS
#define FLAGS_AT(at) \
    .optional = 1, .prepare = prepare_flagged, .settings = SETTING(1) | SETTING(at), .cost_ns = BRAID_COST_UNKNOWN_NS

const braid_builtin braid_regex_builtins[] = {
    {"~", BOOLEAN, {TEXT, TEXT}, .body = test, PLAIN},
    {"~*", BOOLEAN, {TEXT, TEXT}, .body = test, PLAIN},
    {"regexp_like", BOOLEAN, {TEXT, TEXT, TEXT}, .body = test, FLAGS_AT(2)},
    {"regexp_count", BIGINT, {TEXT, TEXT}, .body = count_matches, PLAIN},
    {"regexp_replace", TEXT, {TEXT, TEXT, TEXT, TEXT}, .body = replace, FLAGS_AT(3)},
    {"regexp_substr", TEXT, {TEXT, TEXT, BIGINT, BIGINT}, .body = nth_match, .optional = 2, PLAIN},
    {"substring", TEXT, {TEXT, TEXT}, .body = first_group, PLAIN},
    {0},
};
