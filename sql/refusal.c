// Saying what was expected and found, and guessing what was meant.
#include "parser.h"

#include <stdio.h>

enum { WORD_CHARS = 32, SHOWN_BYTES = 60 };

typedef struct {
    char text[WORD_CHARS];
} word;

static const struct {
    const char *tokens, *hint;
} token_hints[] = {
    {"==", "Compare with a single =."},
    {"&&", "Join conditions with AND."},
    {"=>", "Give arguments by position. For make_interval(days => n), write n * INTERVAL '1' DAY."},
    {"!", "Negate with NOT."},
    {"‘ ’ “ ”", "Use straight quotes: ' for text and \" for a name."},
    {"[", "Read an element of a JSON array with ->, as in tags -> 0."},
    {"IS", "IS takes NULL, TRUE, FALSE or DISTINCT FROM, with or without NOT."},
    {"NOT", "After a value, NOT goes with IN, LIKE, ILIKE or BETWEEN."},
    {"FETCH", "Use LIMIT."},
    {"FOR", "A join with a table sees it as it is when the row arrives. Leave out FOR SYSTEM_TIME AS OF."},
    {"QUALIFY", "Select the call with OVER in a subquery, and test it in the WHERE around that."},
    {"TO", "Round a time down with date_trunc('hour', ts)."},
    {"INTO", "Name the result with CREATE QUERY name AS SELECT ..."},
    {"EXCEPT INTERSECT", "Queries combine with UNION ALL, or through a join."},
    {"ANTI ASOF NEAREST OUTER SEMI",
     "The joins are JOIN, LEFT JOIN, RIGHT JOIN, FULL JOIN, CROSS JOIN and [LEFT] NEAREST JOIN."},
};

void braid_parser_stop(braid_parser *parser, braid_status status, const char *hint)
{
    if (hint)
        braid_error_hint(parser->error, "%s", hint);
    parser->status = status;
    longjmp(parser->failure, 1);
}

void braid_parser_out_of_memory(braid_parser *parser)
{
    braid_parser_stop(parser, braid_fail_memory(parser->error), NULL);
}

static word word_of(const char *text, size_t length)
{
    word copy = {0};
    if (length < WORD_CHARS)
        memcpy(copy.text, text, length);
    return copy;
}

// Hint at the first word of each phrase, or at every word, if the token is a misspelling of one.
static bool hint_nearest(braid_parser *parser, const braid_sql_token *token, const char *const *phrases, size_t count,
                         bool every_word)
{
    const word wanted = word_of(token->start, token->length);
    word offered[BRAID_COUNT(parser->tried)];
    size_t offered_count = 0;
    braid_nearest nearest = {.wanted = wanted.text};
    if (token->kind != TOKEN_WORD || strlen(wanted.text) < 2)
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *rest = phrases[i];
        do {
            const size_t length = strcspn(rest, " ");
            offered[offered_count] = word_of(rest, length);
            braid_nearest_offer(&nearest, offered[offered_count++].text);
            rest += length;
        } while (every_word && *rest++);
    }
    if (!nearest.best || braid_name_equal(nearest.best, wanted.text))
        return false;
    braid_error_hint(parser->error, "Try %s in place of \"%s\".", nearest.best, wanted.text);
    return true;
}

static bool hint_misspelling(braid_parser *parser)
{
    static const char *const after_value = CLAUSE_WORDS " AND BETWEEN LIKE";
    return (parser->after_bare_alias && hint_nearest(parser, &parser->previous, &after_value, 1, true)) ||
           hint_nearest(parser, &parser->ahead[0], parser->tried, parser->tried_count, false) ||
           hint_nearest(parser, &parser->ahead[0], &after_value, 1, true);
}

static const char *hint_from_neighbours(const braid_parser *parser)
{
    const bool begun = parser->previous.start != NULL;
    if (begun && is_one_of(&parser->previous, ",") && at_one_of(parser, ") " CLAUSE_WORDS))
        return "Remove the comma before it.";
    if (parser->nesting && at_kind(parser, TOKEN_END))
        return "Close each parenthesis, and end each CASE with END.";
    if (at_kind(parser, TOKEN_END))
        return "Finish the statement.";
    if (begun && at_one_of(parser, STATEMENT_WORDS))
        return "If a new statement starts here, end the one before it with a semicolon.";
    if (begun && at_one_of(parser, CLAUSE_WORDS))
        return "The clauses go in the order FROM, WHERE, GROUP BY, HAVING, ORDER BY, LIMIT, EMIT CHANGES, and each "
               "must be complete.";
    if (begun && !at_kind(parser, TOKEN_SYMBOL))
        return "A comma, an operator or a keyword may be missing before it.";
    return "Remove it, or add what is missing before it.";
}

static const char *hint_from_token(const braid_parser *parser)
{
    for (size_t i = 0; i < BRAID_COUNT(token_hints); i++)
        if (at_one_of(parser, token_hints[i].tokens))
            return token_hints[i].hint;
    return NULL;
}

static void describe_token(const braid_parser *parser, char *out, size_t capacity)
{
    const braid_sql_token *token = &parser->ahead[0];
    if (token->kind == TOKEN_END) {
        (void)snprintf(out, capacity, "%s", token->start == parser->end ? "the end of the text" : "\";\"");
        return;
    }
    const size_t shown = braid_utf8_cut(token->start, token->length, SHOWN_BYTES);
    const char *quote = token->kind == TOKEN_STRING || token->kind == TOKEN_QUOTED_NAME ? "" : "\"";
    (void)snprintf(out, capacity, "%s%.*s%s%s", quote, (int)shown, token->start, shown < token->length ? "..." : "",
                   quote);
}

void braid_parser_expected(braid_parser *parser, const char *what, const char *hint)
{
    char found[SHOWN_BYTES + 8];
    describe_token(parser, found, sizeof found);
    braid_error_set(parser->error, BRAID_ERR_SYNTAX, here(parser), "expected %s, found %s", what, found);
    if (!hint)
        hint = hint_from_token(parser);
    if (!hint && (at_one_of(parser, CLAUSE_WORDS " " STATEMENT_WORDS) || !hint_misspelling(parser)))
        hint = hint_from_neighbours(parser);
    braid_parser_stop(parser, BRAID_ERR_SYNTAX, hint);
}
