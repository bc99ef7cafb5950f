// Finding the end of a { ... } of SPARQL, which is otherwise opaque here. Only what can hide a brace is looked at:
// strings, IRIs and comments, and those of the SQL that a VALUES may hold.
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

static const char *past_sql_piece(const char *c, const char *end)
{
    if (*c == '\'' || *c == '"' || *c == '`')
        return past(c + 1, end, (char[]){*c, '\0'}, false);
    if (has(c, end, "--"))
        return past(c, end, "\n", false);
    return has(c, end, "/*") ? past(c + 2, end, "*/", false) : c + 1;
}

static bool starts_sql(const char *c, const char *end)
{
    while (c < end && ((unsigned char)*c <= ' ' || *c == '(' || has(c, end, "--") || has(c, end, "/*")))
        c = past_sql_piece(c, end);
    return has(c, end, "SELECT") || has(c, end, "WITH");
}

const char *braid_block_end(const char *open, const char *end)
{
    size_t depth = 0, sql_depth = 0;
    bool after_values = false;
    for (const char *c = open, *next; c < end; c = next) {
        next = sql_depth && depth == sql_depth ? past_sql_piece(c, end) : past_sparql_piece(c, end);
        if (*c == '{') {
            depth++;
            sql_depth = after_values && starts_sql(next, end) ? depth : sql_depth;
        } else if (*c == '}') {
            sql_depth = depth == sql_depth ? 0 : sql_depth;
            if (--depth == 0)
                return next;
        }
        after_values = *c != '{' && (after_values || (next - c == strlen("VALUES") && has(c, end, "VALUES")));
    }
    return NULL;
}
