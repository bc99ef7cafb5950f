// Operators, casts, and the functions on terms, numbers and times.
#include "functions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

const sparql_function *braid_sparql_function_named(const char *name, braid_nearest *nearest)
{
    const sparql_function *const lists[] = {braid_sparql_term_functions, braid_sparql_text_functions,
                                            braid_sparql_regex_functions};
    for (size_t i = 0; i < BRAID_COUNT(lists); i++) {
        for (const sparql_function *function = lists[i]; function->name; function++) {
            if (strchr(name, ':') ? strcmp(name, function->name) == 0 : braid_name_equal(name, function->name))
                return function;
            if (nearest && braid_is_letter(*function->name))
                braid_nearest_offer(nearest, function->name);
        }
    }
    return NULL;
}

value braid_solution_term(runner *self, braid_term term)
{
    braid_term *copy = take(self, &self->scratch, sizeof *copy);
    *copy = braid_term_normalised(term);
    return braid_literal_decode(copy);
}

braid_buffer *braid_solution_start_text(runner *self)
{
    self->text.length = 0;
    return &self->text;
}

static braid_term built_term(runner *self, braid_term_kind kind)
{
    const char *text = braid_buffer_string(&self->text);
    const char *copy = self->text.failed ? NULL : braid_arena_string(&self->scratch, text, self->text.length);
    need(self, copy);
    if (self->text.length > BRAID_MAX_ROW_BYTES)
        braid_runner_stop(self, braid_fail(self->error, BRAID_ERR_LIMIT, "a text grew longer than the limit of %d MiB",
                                           BRAID_MAX_ROW_BYTES >> 20));
    spend(self, self->text.length / 16);
    return (braid_term){.kind = kind, .text = copy, .length = self->text.length};
}

value braid_solution_finish_text(runner *self, const char *language)
{
    braid_term term = built_term(self, BRAID_TERM_LITERAL);
    term.language = language;
    return braid_solution_term(self, term);
}

static const braid_term *term_of(const function_call *call, size_t index)
{
    return braid_solution_spell(call->runner, &call->arguments[index]);
}

// ---- Operators ------------------------------------------------------------------------------------------------------

static value equality(const function_call *call)
{
    const value equal = braid_literal_equal(&call->arguments[0], &call->arguments[1]);
    return equal.type ? truth_value(equal.digits == call->variant) : equal;
}

enum { IF_LESS = 1 << (LESS + 1), IF_EQUAL = 1 << (EQUAL + 1), IF_GREATER = 1 << (GREATER + 1) };

static value inequality(const function_call *call)
{
    const comparison order = braid_literal_compare(&call->arguments[0], &call->arguments[1]);
    return order == INCOMPARABLE ? no_value() : truth_value(call->variant & 1 << (order + 1));
}

static value negation(const function_call *call)
{
    const value truth = braid_literal_truth(call->arguments);
    return truth.type ? truth_value(!truth.digits) : truth;
}

// The variant is the factor, or 0 for whichever makes it positive.
static value with_sign(const function_call *call)
{
    const int toward_positive = signbit(call->arguments->real) ? -1 : 1;
    const value factor = integer_value(call->variant ? call->variant : toward_positive);
    return braid_number_combine('*', call->arguments, &factor);
}

static value rounded(const function_call *call)
{
    return braid_number_round(call->arguments, (rounding)call->variant);
}

// ---- Terms ----------------------------------------------------------------------------------------------------------

static value is_kind(const function_call *call)
{
    const braid_term *term = call->arguments->term;
    return truth_value((int)(term ? term->kind : BRAID_TERM_LITERAL) == call->variant);
}

static value is_numeric(const function_call *call)
{
    return truth_value(is_number(call->arguments));
}

static value same_term(const function_call *call)
{
    return truth_value(braid_term_same(term_of(call, 0), term_of(call, 1)));
}

static value lexical_form(const function_call *call)
{
    const braid_term *term = term_of(call, 0);
    return term->kind == BRAID_TERM_BLANK ? no_value() : text_value(call->runner, term->text, term->length, NULL);
}

static value language_of(const function_call *call)
{
    const char *language = term_of(call, 0)->language;
    return braid_solution_term(call->runner, braid_term_literal(language ? language : "", NULL));
}

static value datatype_of(const function_call *call)
{
    const braid_term *term = term_of(call, 0);
    const char *implied = term->language ? BRAID_NS_RDF "langString" : BRAID_NS_XSD "string";
    return braid_solution_term(call->runner, braid_term_iri(term->datatype ? term->datatype : implied));
}

static char *terminated(const function_call *call, size_t index)
{
    const braid_term *term = term_of(call, index);
    char *copy = braid_arena_string(&call->runner->scratch, term->text, term->length);
    need(call->runner, copy);
    return copy;
}

static value iri_from(const function_call *call)
{
    if (call->arguments->type != VALUE_STRING)
        return call->arguments->type == VALUE_IRI ? *call->arguments : no_value();
    const char *written = terminated(call, 0);
    for (size_t i = 0; i < call->arguments->term->length; i++)
        if ((unsigned char)written[i] <= ' ' || strchr("<>\"{}|^`\\", written[i]))
            return no_value();
    if (braid_iri_is_absolute(written))
        return braid_solution_term(call->runner, braid_term_iri(written));
    braid_iri_add_resolved(braid_solution_start_text(call->runner), written, call->site->base);
    return braid_solution_term(call->runner, built_term(call->runner, BRAID_TERM_IRI));
}

static value blank_node(const function_call *call)
{
    runner *self = call->runner;
    if (!call->count)
        return braid_atom_new_blank(self)->value;
    if (!self->solution_blank)
        self->solution_blank = ++self->blank_count;
    braid_buffer_print(braid_solution_start_text(self), "n%" PRIu64 "_%" PRIx64, self->solution_blank,
                       braid_term_hash(call->arguments->term));
    return braid_solution_term(self, built_term(self, BRAID_TERM_BLANK));
}

static value with_datatype(const function_call *call)
{
    if (call->arguments[1].type != VALUE_IRI)
        return no_value();
    braid_term term = *call->arguments->term;
    term.datatype = terminated(call, 1);
    return braid_solution_term(call->runner, term);
}

static value with_language(const function_call *call)
{
    char *tag = terminated(call, 1);
    braid_language_lower(tag);
    if (!braid_language_is_valid(tag, call->arguments[1].term->length))
        return no_value();
    return text_value(call->runner, call->arguments->term->text, call->arguments->term->length, tag);
}

// ---- Chance ---------------------------------------------------------------------------------------------------------

static void fill_at_random(runner *self, void *out, size_t size)
{
    spend(self, 8);
    if (getentropy(out, size) != 0)
        braid_runner_stop(self, braid_fail_system(self->error, "read", "random numbers"));
}

static value random_number(const function_call *call)
{
    runner *self = call->runner;
    if (!self->random)
        fill_at_random(self, &self->random, sizeof self->random);
    return real_value(VALUE_DOUBLE, ldexp((double)(braid_hash_word(0, self->random++) >> 11), -53));
}

static value uuid(const function_call *call)
{
    unsigned char bytes[16];
    fill_at_random(call->runner, bytes, sizeof bytes);
    bytes[6] = (bytes[6] & 0x0F) | 0x40; // Version 4,
    bytes[8] = (bytes[8] & 0x3F) | 0x80; // of RFC 4122.
    braid_buffer *out = braid_solution_start_text(call->runner);
    braid_buffer_add_string(out, call->variant == BRAID_TERM_IRI ? "urn:uuid:" : "");
    for (size_t i = 0; i < sizeof bytes; i++)
        braid_buffer_print(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    return braid_solution_term(call->runner, built_term(call->runner, (braid_term_kind)call->variant));
}

// ---- Times ----------------------------------------------------------------------------------------------------------

static value now(const function_call *call)
{
    if (!call->runner->now_us)
        call->runner->now_us = braid_wall_clock_us();
    return time_value(call->runner->now_us);
}

enum { YEAR, MONTH, DAY, HOURS, MINUTES, SECONDS };

static value time_field(const function_call *call)
{
    const braid_civil local = braid_civil_from_us(call->arguments->digits + zone_us(call->arguments));
    if (call->variant == SECONDS)
        return braid_number_exact(VALUE_DECIMAL, local.second * BRAID_SECOND_US + local.microsecond, 6);
    return integer_value((const int[]){local.year, local.month, local.day, local.hour, local.minute}[call->variant]);
}

static value zone_duration(const function_call *call)
{
    const int minutes = call->arguments->zone_minutes, size = abs(minutes);
    if (minutes == NO_ZONE)
        return no_value();
    braid_buffer *out = braid_solution_start_text(call->runner);
    braid_buffer_print(out, "%sPT%s", minutes < 0 ? "-" : "", size ? "" : "0S");
    if (size / 60)
        braid_buffer_print(out, "%dH", size / 60);
    if (size % 60)
        braid_buffer_print(out, "%dM", size % 60);
    braid_term term = built_term(call->runner, BRAID_TERM_LITERAL);
    term.datatype = BRAID_NS_XSD "dayTimeDuration";
    return braid_solution_term(call->runner, term);
}

static value zone_text(const function_call *call)
{
    char *text = take(call->runner, &call->runner->scratch, VALUE_CHARS);
    return text_value(call->runner, text, braid_literal_spell_zone(call->arguments->zone_minutes, text), NULL);
}

// ---- Casts ----------------------------------------------------------------------------------------------------------

static value cast_to_string(const function_call *call)
{
    if (call->arguments->type == VALUE_BOOLEAN)
        *call->arguments = truth_value(call->arguments->digits);
    if (!is_number(call->arguments))
        return lexical_form(call);
    char *text = take(call->runner, &call->runner->scratch, VALUE_CHARS);
    return text_value(call->runner, text, braid_number_spell_plainly(call->arguments, text), NULL);
}

static value cast_text(value_type type, const braid_term *term)
{
    braid_scan scan = {term->text, term->text + term->length};
    braid_scan_spaces(&scan);
    while (scan.end > scan.next && braid_is_space(scan.end[-1]))
        scan.end--;
    const value read = braid_literal_read(type, scan.next, (size_t)(scan.end - scan.next));
    return read.type == type ? read : no_value();
}

static value cast_time(value_type type, const value *time)
{
    const int64_t local_us = time->digits + zone_us(time);
    const int64_t kept_us = type == VALUE_DATE ? braid_floor_divide(local_us, BRAID_DAY_US) * BRAID_DAY_US : local_us;
    return (value){.type = type, .zone_minutes = time->zone_minutes, .digits = kept_us - zone_us(time)};
}

static value cast(const function_call *call)
{
    const value_type type = (value_type)call->variant;
    const value *given = call->arguments;
    if (given->type == VALUE_STRING)
        return cast_text(type, given->term);
    if (type > VALUE_BOOLEAN)
        return given->type == VALUE_DATE_TIME || given->type == VALUE_DATE ? cast_time(type, given) : no_value();
    if (given->type > VALUE_BOOLEAN)
        return no_value();
    const value number = given->type == VALUE_BOOLEAN ? integer_value(given->digits) : *given;
    return type == VALUE_BOOLEAN ? braid_literal_truth(&number) : braid_number_convert(type, &number);
}

const sparql_function braid_sparql_term_functions[] = {
    {"=", "aa", 2, equality, true, 0},
    {"!=", "aa", 2, equality, false, 0},
    {"<", "ll", 2, inequality, IF_LESS, 0},
    {"<=", "ll", 2, inequality, IF_LESS | IF_EQUAL, 0},
    {">", "ll", 2, inequality, IF_GREATER, 0},
    {">=", "ll", 2, inequality, IF_GREATER | IF_EQUAL, 0},
    {"!", "l", 1, negation, 0, 0},
    {"-", "n", 1, with_sign, -1, 0},
    {"+", "n", 1, with_sign, 1, 0},
    {"ABS", "n", 1, with_sign, 0, 0},
    {"FLOOR", "n", 1, rounded, ROUND_DOWN, 0},
    {"CEIL", "n", 1, rounded, ROUND_UP, 0},
    {"ROUND", "n", 1, rounded, ROUND_NEAREST, 0},
    {"isIRI", "a", 1, is_kind, BRAID_TERM_IRI, 0},
    {"isURI", "a", 1, is_kind, BRAID_TERM_IRI, 0},
    {"isBlank", "a", 1, is_kind, BRAID_TERM_BLANK, 0},
    {"isLiteral", "a", 1, is_kind, BRAID_TERM_LITERAL, 0},
    {"isNumeric", "a", 1, is_numeric, 0, 0},
    {"sameTerm", "aa", 2, same_term, 0, 0},
    {"STR", "a", 1, lexical_form, 0, 0},
    {"LANG", "l", 1, language_of, 0, 0},
    {"DATATYPE", "l", 1, datatype_of, 0, 0},
    {"IRI", "a", 1, iri_from, 0, NEEDS_BASE},
    {"URI", "a", 1, iri_from, 0, NEEDS_BASE},
    {"BNODE", "s", 0, blank_node, 0, IS_VOLATILE},
    {"STRDT", "sa", 2, with_datatype, 0, 0},
    {"STRLANG", "ss", 2, with_language, 0, 0},
    {"RAND", "", 0, random_number, 0, IS_VOLATILE},
    {"UUID", "", 0, uuid, BRAID_TERM_IRI, IS_VOLATILE},
    {"STRUUID", "", 0, uuid, BRAID_TERM_LITERAL, IS_VOLATILE},
    {"NOW", "", 0, now, 0, 0},
    {"YEAR", "d", 1, time_field, YEAR, 0},
    {"MONTH", "d", 1, time_field, MONTH, 0},
    {"DAY", "d", 1, time_field, DAY, 0},
    {"HOURS", "d", 1, time_field, HOURS, 0},
    {"MINUTES", "d", 1, time_field, MINUTES, 0},
    {"SECONDS", "d", 1, time_field, SECONDS, 0},
    {"TIMEZONE", "d", 1, zone_duration, 0, 0},
    {"TZ", "d", 1, zone_text, 0, 0},
    {BRAID_NS_XSD "string", "a", 1, cast_to_string, 0, 0},
    {BRAID_NS_XSD "boolean", "l", 1, cast, VALUE_BOOLEAN, 0},
    {BRAID_NS_XSD "integer", "l", 1, cast, VALUE_INTEGER, 0},
    {BRAID_NS_XSD "decimal", "l", 1, cast, VALUE_DECIMAL, 0},
    {BRAID_NS_XSD "float", "l", 1, cast, VALUE_FLOAT, 0},
    {BRAID_NS_XSD "double", "l", 1, cast, VALUE_DOUBLE, 0},
    {BRAID_NS_XSD "dateTime", "l", 1, cast, VALUE_DATE_TIME, 0},
    {BRAID_NS_XSD "date", "l", 1, cast, VALUE_DATE, 0},
    {0},
};
