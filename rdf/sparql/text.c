// The functions on text, and the hashes.
#include "functions.h"

#include <md5.h>
#include <sha1.h>
#include <sha2.h>

static value length_of(const function_call *call)
{
    return integer_value((int64_t)braid_utf8_count(call->arguments->term->text, call->arguments->term->length));
}

static double whole(const value *number)
{
    return braid_number_round(number, ROUND_NEAREST).real;
}

static value substring(const function_call *call)
{
    const braid_term *text = call->arguments->term;
    const double first = whole(&call->arguments[1]),
                 past = call->count > 2 ? first + whole(&call->arguments[2]) : INFINITY;
    const char *at = text->text, *end = at + text->length, *start = NULL;
    for (size_t position = 1; at < end && (double)position < past; position++) {
        start = !start && (double)position >= first ? at : start;
        braid_utf8_next(&at, end);
    }
    return text_value(call->runner, start, start ? (size_t)(at - start) : 0, text->language);
}

static value in_case(const function_call *call)
{
    const braid_term *text = call->arguments->term;
    braid_buffer *out = braid_solution_start_text(call->runner);
    for (const char *at = text->text, *end = at + text->length; at < end;) {
        const uint32_t character = braid_utf8_next(&at, end);
        char bytes[4];
        braid_buffer_add(
            out, bytes,
            braid_utf8_put((call->variant ? braid_character_upper : braid_character_lower)(character), bytes));
    }
    return braid_solution_finish_text(call->runner, text->language);
}

static bool has_language(const braid_term *term, const char *language)
{
    return term->language && strcmp(term->language, language) == 0;
}

enum { STARTS, ENDS, CONTAINS, BEFORE, AFTER };

static value search(const function_call *call)
{
    const braid_term *text = call->arguments[0].term, *part = call->arguments[1].term;
    if (part->language && !has_language(text, part->language))
        return no_value();
    const char *end = text->text + text->length;
    if (call->variant == STARTS || call->variant == ENDS)
        return truth_value(
            part->length <= text->length &&
            memcmp(call->variant == STARTS ? text->text : end - part->length, part->text, part->length) == 0);
    const char *found = memmem(text->text, text->length, part->text, part->length);
    if (call->variant == CONTAINS)
        return truth_value(found);
    if (!found)
        return text_value(call->runner, "", 0, NULL);
    const char *start = call->variant == BEFORE ? text->text : found + part->length;
    return text_value(call->runner, start, (size_t)((call->variant == BEFORE ? found : end) - start), text->language);
}

static value encoded_for_uri(const function_call *call)
{
    const braid_term *text = call->arguments->term;
    braid_buffer *out = braid_solution_start_text(call->runner);
    for (const char *at = text->text; at < text->text + text->length; at++) {
        if (braid_is_letter(*at) || braid_is_digit(*at) || (*at && strchr("-_.~", *at)))
            braid_buffer_add_char(out, *at);
        else
            braid_buffer_print(out, "%%%02X", (unsigned char)*at);
    }
    return braid_solution_finish_text(call->runner, NULL);
}

static value concatenation(const function_call *call)
{
    braid_buffer *out = braid_solution_start_text(call->runner);
    const char *language = call->count ? call->arguments->term->language : NULL;
    for (size_t i = 0; i < call->count && out->length <= BRAID_MAX_ROW_BYTES; i++) {
        const braid_term *piece = call->arguments[i].term;
        braid_buffer_add(out, piece->text, piece->length);
        language = language && has_language(piece, language) ? language : NULL;
    }
    return braid_solution_finish_text(call->runner, language);
}

static value language_matches(const function_call *call)
{
    const braid_term *tag = call->arguments[0].term, *range = call->arguments[1].term;
    if (range->length == 1 && *range->text == '*')
        return truth_value(tag->length);
    size_t same = 0;
    while (same < tag->length && same < range->length && (tag->text[same] | 0x20) == (range->text[same] | 0x20))
        same++;
    return truth_value(same == range->length && (same == tag->length || tag->text[same] == '-'));
}

static char *(*const digests[])(const uint8_t *bytes, size_t length, char *out) = {MD5Data, SHA1Data, SHA256Data,
                                                                                   SHA384Data, SHA512Data};

static value digest(const function_call *call)
{
    char *hex = ZEROED(call->runner, &call->runner->scratch, char, SHA512_DIGEST_STRING_LENGTH);
    digests[call->variant]((const uint8_t *)call->arguments->term->text, call->arguments->term->length, hex);
    spend(call->runner, 8);
    return text_value(call->runner, hex, strlen(hex), NULL);
}

const sparql_function braid_sparql_text_functions[] = {
    {"STRLEN", "t", 1, length_of, 0, 0},
    {"SUBSTR", "tnn", 2, substring, 0, 0},
    {"UCASE", "t", 1, in_case, true, 0},
    {"LCASE", "t", 1, in_case, false, 0},
    {"STRSTARTS", "tt", 2, search, STARTS, 0},
    {"STRENDS", "tt", 2, search, ENDS, 0},
    {"CONTAINS", "tt", 2, search, CONTAINS, 0},
    {"STRBEFORE", "tt", 2, search, BEFORE, 0},
    {"STRAFTER", "tt", 2, search, AFTER, 0},
    {"ENCODE_FOR_URI", "t", 1, encoded_for_uri, 0, 0},
    {"CONCAT", "t", 0, concatenation, 0, TAKES_ANY_NUMBER},
    {"langMatches", "ss", 2, language_matches, 0, 0},
    {"MD5", "s", 1, digest, 0, 0},
    {"SHA1", "s", 1, digest, 1, 0},
    {"SHA256", "s", 1, digest, 2, 0},
    {"SHA384", "s", 1, digest, 3, 0},
    {"SHA512", "s", 1, digest, 4, 0},
    {0},
};
