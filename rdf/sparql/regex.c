// REGEX and REPLACE, through PCRE2. Its memory comes from arenas, and it calls back as it goes so that time is kept.
#include "functions.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MOST_HEAP_KIB = 16 * 1024, MOST_STEPS = 10 * 1000 * 1000, MORE_STEPS_FOR_EACH_BYTE = 8 };

static void *take_for_pcre(size_t size, void *arena)
{
    return braid_arena_take(arena, size);
}

static void leave_for_pcre(BRAID_UNUSED void *block, BRAID_UNUSED void *arena)
{
}

static pcre2_general_context *memory_in(runner *self, braid_arena *arena)
{
    pcre2_general_context *memory = pcre2_general_context_create(take_for_pcre, leave_for_pcre, arena);
    need(self, memory);
    return memory;
}

// 0 if a flag is unknown.
static uint32_t options_of(const braid_term *flags)
{
    static const char letters[] = "smixq";
    static const uint32_t meanings[] = {PCRE2_DOTALL, PCRE2_MULTILINE, PCRE2_CASELESS, PCRE2_EXTENDED, PCRE2_LITERAL};
    uint32_t options = PCRE2_UTF | PCRE2_AUTO_CALLOUT;
    for (size_t i = 0; flags && i < flags->length; i++) {
        const char *letter = memchr(letters, flags->text[i], BRAID_COUNT(meanings));
        if (!letter)
            return 0;
        options |= meanings[letter - letters];
    }
    if (options & PCRE2_LITERAL)
        return options & ~(PCRE2_DOTALL | PCRE2_MULTILINE | PCRE2_EXTENDED);
    return options | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C | PCRE2_DOLLAR_ENDONLY;
}

static void compile(runner *self, compiled_regex *into, const braid_term *pattern, uint32_t options)
{
    into->options = 0;
    into->arena.memory = self->memory;
    braid_arena_rewind(&into->arena, (braid_arena_mark){0});
    pcre2_compile_context *context = pcre2_compile_context_create(memory_in(self, &into->arena));
    into->pattern = *pattern;
    into->pattern.text = braid_arena_string(&into->arena, pattern->text, pattern->length);
    need(self, context && into->pattern.text);
    int fault = 0;
    PCRE2_SIZE offset;
    pcre2_set_parens_nest_limit(context, BRAID_MAX_NESTING);
    into->code = pcre2_compile((PCRE2_SPTR)pattern->text, pattern->length, options, &fault, &offset, context);
    need(self, into->code || fault != PCRE2_ERROR_HEAP_FAILED);
    if (!into->code && (fault == PCRE2_ERROR_PATTERN_TOO_LARGE || fault == PCRE2_ERROR_PARENTHESES_NEST_TOO_DEEP))
        braid_runner_stop(self, braid_fail(self->error, BRAID_ERR_LIMIT, "the regular expression %s is too large",
                                           braid_term_describe(pattern).text));
    into->options = options;
    spend(self, 64);
}

// NULL if the pattern or the flags are malformed. Each call in the request remembers its last pattern.
static const compiled_regex *regex_of(const function_call *call, size_t flags_index)
{
    compiled_regex *last = &call->runner->regexes[call->site->number];
    const uint32_t options = options_of(call->count > flags_index ? call->arguments[flags_index].term : NULL);
    if (options && (options != last->options || !braid_term_same(&last->pattern, call->arguments[1].term)))
        compile(call->runner, last, call->arguments[1].term, options);
    return options && last->code ? last : NULL;
}

// ---- Searching ------------------------------------------------------------------------------------------------------

typedef struct {
    runner *runner;
    const compiled_regex *regex;
    pcre2_match_context *limits;
    pcre2_match_data *data;
} search;

static int keep_time(pcre2_callout_block *progress, void *user)
{
    runner *self = user;
    self->work_left -= 1 + (int64_t)(progress->subject_length / 1024);
    return self->work_left < 0 && braid_runner_is_late(self) ? PCRE2_ERROR_CALLOUT : 0;
}

static search start_search(const function_call *call, const compiled_regex *regex)
{
    pcre2_general_context *memory = memory_in(call->runner, &call->runner->scratch);
    const search made = {call->runner, regex, pcre2_match_context_create(memory),
                         pcre2_match_data_create_from_pattern(regex->code, memory)};
    need(call->runner, made.limits && made.data);
    pcre2_set_match_limit(made.limits,
                          (uint32_t)(MOST_STEPS + MORE_STEPS_FOR_EACH_BYTE * call->arguments->term->length));
    pcre2_set_heap_limit(made.limits, MOST_HEAP_KIB);
    pcre2_set_callout(made.limits, keep_time, call->runner);
    return made;
}

// How many groups were set, counting the whole match; 0 if there is none.
static size_t find(const search *self, const braid_term *text, size_t from)
{
    const int outcome = pcre2_match(self->regex->code, (PCRE2_SPTR)text->text, text->length, from,
                                    from ? PCRE2_NO_UTF_CHECK : 0, self->data, self->limits);
    if (outcome >= PCRE2_ERROR_NOMATCH)
        return (size_t)BRAID_MAX(outcome, 0);
    need(self->runner, outcome != PCRE2_ERROR_NOMEMORY);
    braid_runner_check_time(self->runner);
    PCRE2_UCHAR cause[200];
    pcre2_get_error_message(outcome, cause, sizeof cause);
    braid_runner_stop(self->runner,
                      braid_fail(self->runner->error, BRAID_ERR_LIMIT, "the regular expression %s gave up: %s",
                                 braid_term_describe(&self->regex->pattern).text, (const char *)cause));
}

static value matches(const function_call *call)
{
    const compiled_regex *regex = regex_of(call, 2);
    if (!regex)
        return no_value();
    const search started = start_search(call, regex);
    return truth_value(find(&started, call->arguments->term, 0));
}

static void add_group(braid_buffer *out, const search *found, const braid_term *text, size_t group_count,
                      braid_scan *scan)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(found->data);
    size_t group = (size_t)(*scan->next++ - '0');
    while (braid_is_digit(braid_scan_peek(scan)) &&
           group * 10 + (size_t)(*scan->next - '0') < pcre2_get_ovector_count(found->data))
        group = group * 10 + (size_t)(*scan->next++ - '0');
    if (group < group_count && bounds[2 * group] < bounds[2 * group + 1])
        braid_buffer_add(out, text->text + bounds[2 * group], bounds[2 * group + 1] - bounds[2 * group]);
}

// False if the replacement is malformed.
static bool add_replacement(braid_buffer *out, const search *found, const function_call *call, size_t group_count)
{
    const braid_term *replacement = call->arguments[2].term;
    const bool is_literal = found->regex->options & PCRE2_LITERAL;
    spend(call->runner, replacement->length / 16);
    for (braid_scan scan = {replacement->text, replacement->text + replacement->length};
         scan.next < scan.end && out->length <= BRAID_MAX_ROW_BYTES;) {
        if (!is_literal && braid_scan_char(&scan, '$')) {
            if (!braid_is_digit(braid_scan_peek(&scan)))
                return false;
            add_group(out, found, call->arguments->term, group_count, &scan);
        } else if (!is_literal && braid_scan_char(&scan, '\\') && braid_scan_peek(&scan) != '\\' &&
                   braid_scan_peek(&scan) != '$') {
            return false;
        } else {
            braid_buffer_add_char(out, *scan.next++);
        }
    }
    return true;
}

// A pattern that matches no characters is an error.
static value replaced(const function_call *call)
{
    const compiled_regex *regex = regex_of(call, 3);
    if (!regex)
        return no_value();
    const search started = start_search(call, regex);
    const braid_term *text = call->arguments->term;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(started.data);
    braid_buffer *out = braid_solution_start_text(call->runner);
    size_t done = 0;
    for (size_t group_count; (group_count = find(&started, text, done)); done = bounds[1]) {
        if (bounds[0] >= bounds[1] || bounds[0] < done)
            return no_value();
        braid_buffer_add(out, text->text + done, bounds[0] - done);
        if (!add_replacement(out, &started, call, group_count))
            return no_value();
    }
    braid_buffer_add(out, text->text + done, text->length - done);
    return braid_solution_finish_text(call->runner, text->language);
}

const sparql_function braid_sparql_regex_functions[] = {
    {"REGEX", "tss", 2, matches, 0, COMPILES_REGEX},
    {"REPLACE", "tsss", 3, replaced, 0, COMPILES_REGEX},
    {0},
};
