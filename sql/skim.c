// Going through statements without parsing them. Only what can hide a brace, a semicolon or a comment is looked at:
// strings, IRIs and comments. Between braces it is SPARQL, but for the SQL that a VALUES may hold.
#include "parser.h"

#include <strings.h>

static bool has(const char *c, const char *end, const char *text)
{
    return (size_t)(end - c) >= strlen(text) && strncasecmp(c, text, strlen(text)) == 0;
}

static const char *past(const char *c, const char *end, const char *closer, bool has_escapes)
{
    for (; c < end && !has(c, end, closer); c++)
        c += has_escapes && *c == '\\' && c + 1 < end;
    return c < end ? c + strlen(closer) : end;
}

// Without a ">" before what no IRI holds, the "<" compares.
static const char *past_iri(const char *open, const char *end)
{
    const char *c = open + 1;
    while (c < end && (unsigned char)*c > ' ' && !strchr("<>\"{}|^`", *c))
        c++;
    return c < end && *c == '>' ? c + 1 : open + 1;
}

static const char *past_sparql_piece(const char *c, const char *end)
{
    static const char *const quotes[] = {"'''", "\"\"\"", "'", "\""};
    for (size_t i = 0; i < BRAID_COUNT(quotes); i++)
        if (has(c, end, quotes[i]))
            return past(c + strlen(quotes[i]), end, quotes[i], true);
    if (*c == '#')
        return past(c, end, "\n", false);
    if (*c == '<')
        return past_iri(c, end);
    const char *name = c + (*c == '?' || *c == '$' || *c == ':' || *c == '\\');
    return BRAID_MIN(end, BRAID_MAX(name + braid_word_length(name, end), c + 1 + (*c == '\\')));
}

// Past the comment at `c`; `c` itself if there is none, and NULL if it is never closed. Those with a star nest.
static const char *past_sql_comment(const char *c, const char *end)
{
    if (has(c, end, "--")) {
        while (c < end && *c != '\n' && *c != '\r')
            c++;
        return c;
    }
    if (!has(c, end, "/*"))
        return c;
    for (size_t open = 0; c < end;) {
        const bool opens = has(c, end, "/*"), closes = has(c, end, "*/");
        c += 1 + (opens || closes);
        open = open + opens - closes;
        if (!open)
            return c;
    }
    return NULL;
}

static const char *past_escaped_string(const char *c, const char *end)
{
    do
        c = past(c + 1, end, "'", true);
    while (has(c, end, "'"));
    return c;
}

static const char *past_sql_piece(const char *c, const char *end)
{
    if (*c == '\'' || *c == '"' || *c == '`')
        return past(c + 1, end, (char[]){*c, '\0'}, false);
    if (has(c, end, "E'"))
        return past_escaped_string(c + 1, end);
    const char *after = past_sql_comment(c, end);
    if (after != c)
        return after ? after : end;
    const size_t length = braid_word_length(c, end);
    return c + (length ? length : 1);
}

static bool is_sql_blank(const char *c, const char *end)
{
    const char *after = past_sql_comment(c, end);
    return braid_is_space(*c) || (after && after != c);
}

static bool starts_sql(const char *c, const char *end)
{
    while (c < end && (*c == '(' || is_sql_blank(c, end)))
        c = past_sql_piece(c, end);
    return has(c, end, "SELECT") || has(c, end, "WITH");
}

typedef struct {
    const char *next, *end;
    size_t depth, sql_depth; // In braces. The text is SQL where these are equal.
    bool after_values;
} skim;

// Gives false for white space or a comment.
static bool pass_piece(skim *self)
{
    const char *c = self->next, *end = self->end;
    const bool is_sql = self->depth == self->sql_depth;
    self->next = is_sql ? past_sql_piece(c, end) : past_sparql_piece(c, end);
    if (*c == '{') {
        self->depth++;
        self->sql_depth = self->after_values && starts_sql(self->next, end) ? self->depth : self->sql_depth;
        self->after_values = false;
    } else if (*c == '}' && self->depth) {
        self->sql_depth = is_sql ? 0 : self->sql_depth;
        self->depth--;
    }
    self->after_values |= !is_sql && self->next - c == strlen("VALUES") && has(c, end, "VALUES");
    return is_sql ? !is_sql_blank(c, end) : !braid_is_space(*c) && *c != '#';
}

const char *braid_block_end(const char *open, const char *end)
{
    for (skim self = {.next = open, .end = end}; self.next < end;) {
        (void)pass_piece(&self);
        if (!self.depth)
            return self.next;
    }
    return NULL;
}

bool braid_sql_is_finished(const char *text, size_t length)
{
    bool is_finished = true;
    for (skim self = {.next = text, .end = text + length}; self.next < self.end;) {
        const char first = *self.next;
        if (pass_piece(&self))
            is_finished = first == ';' && !self.depth;
    }
    return is_finished;
}

uint64_t braid_sql_hash_words(const char *text, size_t length)
{
    uint64_t hash = 0;
    bool follows_blank = false;
    for (skim self = {.next = text, .end = text + length}; self.next < self.end;) {
        const char *start = self.next;
        const bool counts = pass_piece(&self);
        for (const char *c = start; counts && c < self.next; c++)
            hash = braid_hash_word(hash, (uint64_t)(unsigned char)*c << 1 | (follows_blank && c == start));
        follows_blank = !counts;
    }
    return hash | 1;
}
