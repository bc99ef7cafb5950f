// A request's text as tokens, and failures that point into it.
#include "parser.h"

#include <stdarg.h>
#include <stdio.h>

enum { QUOTED_BYTES = 40 };

// ---- Failing --------------------------------------------------------------------------------------------------------

braid_position braid_syntax_position(parser *self, const char *at)
{
    if (!self->counted || at < self->counted) {
        self->counted = self->text;
        self->position = self->options->start.line ? self->options->start : (braid_position){.line = 1, .column = 1};
    }
    self->position = braid_position_after(self->position, self->counted, (size_t)(at - self->counted));
    self->counted = at;
    return self->position;
}

static _Noreturn void escape(parser *self, braid_status status)
{
    self->status = status;
    longjmp(self->escape, 1);
}

void braid_syntax_fail(parser *self, const char *at, const char *hint, const char *format, ...)
{
    char message[sizeof self->error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    braid_error_set(self->error, BRAID_ERR_SYNTAX, braid_syntax_position(self, at), "%s", message);
    if (hint)
        braid_error_hint(self->error, "%s", hint);
    escape(self, BRAID_ERR_SYNTAX);
}

void braid_syntax_fail_limit(parser *self, const char *what, int limit)
{
    escape(self, braid_fail_at(self->error, BRAID_ERR_LIMIT, braid_syntax_position(self, self->token.start),
                               "%s than the limit of %d", what, limit));
}

void braid_syntax_fail_memory(parser *self)
{
    escape(self, braid_fail_memory(self->error));
}

static const char *hint_for_word(parser *self)
{
    static const char *const keywords[] = {"SELECT", "CONSTRUCT", "DESCRIBE", "ASK",    "WHERE",  "PREFIX", "FILTER",
                                           "UNION",  "OPTIONAL",  "MINUS",    "GRAPH",  "VALUES", "BIND",   "ORDER",
                                           "GROUP",  "HAVING",    "LIMIT",    "OFFSET", "INSERT", "DELETE", "DISTINCT"};
    const char *word = checked(self, braid_arena_string(&self->scratch, self->token.start, (size_t)token_length(self)));
    braid_nearest nearest = {.wanted = word};
    for (size_t i = 0; i < BRAID_COUNT(keywords); i++) {
        if (braid_name_equal(word, keywords[i]))
            return NULL;
        braid_nearest_offer(&nearest, keywords[i]);
    }
    return nearest.best ? braid_arena_print(&self->scratch, "Try %s.", nearest.best)
                        : "A variable is written ?name, an IRI <name> or prefix:name, and text \"name\".";
}

void braid_syntax_expected(parser *self, const char *what)
{
    const token found = self->token;
    if (found.kind == TOKEN_END)
        braid_syntax_fail(self, found.start, NULL, "expected %s, but the request ends here", what);
    size_t length = (size_t)BRAID_MIN(token_length(self), QUOTED_BYTES);
    while (!braid_utf8_valid(found.start, length))
        length--;
    braid_syntax_fail(self, found.start, found.kind == TOKEN_WORD ? hint_for_word(self) : NULL,
                      "expected %s, not \"%.*s\"", what, (int)length, found.start);
}

// ---- Tokens ---------------------------------------------------------------------------------------------------------

static char byte_at(const parser *self, const char *at)
{
    return (char)(at < self->end ? *at : '\0');
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_name_byte(char c)
{
    return braid_is_letter(c) || braid_is_digit(c) || c == '_' || (unsigned char)c >= 0x80;
}

static const char *skip_blanks(const parser *self, const char *at)
{
    for (bool in_comment = false; at < self->end; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n' && *at != '\r');
        if (!in_comment && !braid_is_space(*at))
            break;
    }
    return at;
}

static const char *skip_digits(const parser *self, const char *at)
{
    while (braid_is_digit(byte_at(self, at)))
        at++;
    return at;
}

// Name bytes and those in `others`, not ending in a full stop. With `\\` among the others, that escapes the next byte.
static const char *skip_name(const parser *self, const char *at, const char *others)
{
    const char *end = at;
    for (char c; is_name_byte(c = byte_at(self, at)) || is_one_of(c, others);) {
        at += 1 + (c == '\\' && is_one_of(byte_at(self, at + 1), "_~.-!$&'()*+,;=/?#@%"));
        if (c != '.')
            end = at;
    }
    return end;
}

static const char *skip_exponent(const parser *self, const char *at)
{
    if (!is_one_of(byte_at(self, at), "eE"))
        return at;
    const char *digits = at + 1 + is_one_of(byte_at(self, at + 1), "+-"), *end = skip_digits(self, digits);
    return end > digits ? end : at;
}

// NULL if no number starts here.
static const char *skip_number(const parser *self, const char *at)
{
    const char *digits = at + is_one_of(*at, "+-"), *end = skip_digits(self, digits);
    if (byte_at(self, end) == '.' &&
        (braid_is_digit(byte_at(self, end + 1)) || (end > digits && skip_exponent(self, end + 1) > end + 1)))
        end = skip_digits(self, end + 1);
    return end > digits ? skip_exponent(self, end) : NULL;
}

// NULL if this `<` is a comparison.
static const char *skip_iri(const parser *self, const char *at)
{
    for (at++; (unsigned char)byte_at(self, at) > ' ' && !is_one_of(*at, "<\"{}|^`"); at++)
        if (*at == '>')
            return at + 1;
    return NULL;
}

static bool is_triple_quote(const parser *self, const char *at, char quote)
{
    return self->end - at >= 3 && at[0] == quote && at[1] == quote && at[2] == quote;
}

static const char *skip_string(parser *self, const char *start)
{
    const bool is_long = is_triple_quote(self, start, *start);
    const size_t quotes = is_long ? 3 : 1;
    for (const char *at = start + quotes; at < self->end && (is_long || !is_one_of(*at, "\r\n")); at++) {
        if (is_long ? is_triple_quote(self, at, *start) : *at == *start)
            return at + quotes;
        at += *at == '\\' && at + 1 < self->end;
    }
    braid_syntax_fail(self, start, "Text of several lines goes between three quotes.",
                      "this text has no closing quote");
}

static token scan_name(const parser *self, const char *at)
{
    const char *end = skip_name(self, at, "-.");
    if (byte_at(self, end) != ':')
        return (token){TOKEN_WORD, at, skip_name(self, at, "")};
    const bool has_local_part = !is_one_of(byte_at(self, end + 1), "-.");
    return (token){TOKEN_PREFIXED, at, has_local_part ? skip_name(self, end + 1, "-.:%\\") : end + 1};
}

static token scan_symbol(const parser *self, const char *at)
{
    static const char *const pairs[] = {"^^", "||", "&&", "!=", "<=", ">="};
    for (size_t i = 0; i < BRAID_COUNT(pairs); i++)
        if (*at == pairs[i][0] && byte_at(self, at + 1) == pairs[i][1])
            return (token){TOKEN_SYMBOL, at, at + 2};
    return (token){TOKEN_SYMBOL, at, at + 1};
}

static token scan(parser *self, const char *at)
{
    if (at == self->end)
        return (token){TOKEN_END, at, at};
    const char second = byte_at(self, at + 1), *end = *at == '<' ? skip_iri(self, at) : skip_number(self, at);
    if (end)
        return (token){*at == '<' ? TOKEN_IRI : TOKEN_NUMBER, at, end};
    if (*at == '"' || *at == '\'')
        return (token){TOKEN_STRING, at, skip_string(self, at)};
    if ((*at == '?' || *at == '$') && is_name_byte(second))
        return (token){TOKEN_VARIABLE, at, skip_name(self, at + 1, "")};
    if (*at == '@' && braid_is_letter(second))
        return (token){TOKEN_LANGUAGE, at, skip_name(self, at + 1, "-")};
    if (*at == '_' && second == ':' && is_name_byte(byte_at(self, at + 2)))
        return (token){TOKEN_BLANK, at, skip_name(self, at + 2, "-.")};
    return is_name_byte(*at) || *at == ':' ? scan_name(self, at) : scan_symbol(self, at);
}

void braid_syntax_advance(parser *self)
{
    self->token = scan(self, skip_blanks(self, self->token.end));
}

bool braid_syntax_at(const parser *self, const char *spelling)
{
    if (self->token.kind != TOKEN_WORD && self->token.kind != TOKEN_SYMBOL)
        return false;
    for (const char *at = self->token.start; at < self->token.end; at++, spelling++)
        if (*at != *spelling && !(braid_is_letter(*at) && (*at ^ 0x20) == *spelling))
            return false;
    return !*spelling;
}

bool braid_syntax_accept(parser *self, const char *spelling)
{
    const bool found = braid_syntax_at(self, spelling);
    if (found)
        braid_syntax_advance(self);
    return found;
}

void braid_syntax_expect(parser *self, const char *spelling)
{
    if (!braid_syntax_accept(self, spelling))
        braid_syntax_expected(self, checked(self, braid_arena_print(&self->scratch, "\"%s\"", spelling)));
}

void braid_syntax_open(parser *self, const char *bracket)
{
    if (++self->depth > BRAID_MAX_NESTING)
        braid_syntax_fail_limit(self, "nesting is deeper", BRAID_MAX_NESTING);
    braid_syntax_expect(self, bracket);
}

void braid_syntax_close(parser *self, const char *bracket)
{
    self->depth--;
    braid_syntax_expect(self, bracket);
}

// ---- Escapes --------------------------------------------------------------------------------------------------------

static const char *add_character_escape(parser *self, const char *escape, const char *end)
{
    const char *digit = escape + 2;
    uint32_t character = 0;
    size_t left = escape[1] == 'u' ? 4 : 8;
    for (; left && digit < end && braid_hex_digit(*digit) >= 0; left--)
        character = character << 4 | (uint32_t)braid_hex_digit(*digit++);
    if (left || character > 0x10FFFF || (character >= 0xD800 && character <= 0xDFFF))
        braid_syntax_fail(self, escape, "Write \\u and four hexadecimal digits, or \\U and eight.",
                          "this escape is not a character");
    char bytes[4];
    braid_buffer_add(&self->spelling, bytes, braid_utf8_put(character, bytes));
    return digit;
}

static const char *add_escape(parser *self, const char *escape, const char *end)
{
    static const char letters[] = "tbnrf\"'\\", meanings[] = "\t\b\n\r\f\"'\\";
    const char letter = (char)(escape + 1 < end ? escape[1] : '\0');
    if (letter == 'u' || letter == 'U')
        return add_character_escape(self, escape, end);
    if (!is_one_of(letter, letters))
        braid_syntax_fail(self, escape, "Write a backslash as two, also in a regular expression.",
                          "SPARQL has no such escape");
    braid_buffer_add_char(&self->spelling, meanings[strchr(letters, letter) - letters]);
    return escape + 2;
}

braid_term braid_syntax_unescape(parser *self, const char *start, const char *end)
{
    self->spelling.length = 0;
    while (start < end) {
        if (*start == '\\')
            start = add_escape(self, start, end);
        else
            braid_buffer_add_char(&self->spelling, *start++);
    }
    const char *text = braid_buffer_string(&self->spelling);
    if (self->spelling.failed)
        braid_syntax_fail_memory(self);
    return (braid_term){.kind = BRAID_TERM_LITERAL, .text = text, .length = self->spelling.length};
}
