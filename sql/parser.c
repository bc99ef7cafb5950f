// The steps that every part of the grammar takes: keywords, names and limits.
#include "parser.h"

// Apart from its caller, so that the parser is not a local of the function that the jump returns to.
static void run_until_failure(braid_parser *parser, void (*parse)(braid_parser *, void *), void *out)
{
    if (setjmp(parser->failure))
        return;
    braid_lexer_start(parser);
    parse(parser, out);
}

braid_status braid_parser_run(braid_sql_script *script, braid_arena *arena, void (*parse)(braid_parser *, void *out),
                              void *out, braid_error *error)
{
    if (script->length >= UINT32_MAX)
        return braid_fail(error, BRAID_ERR_LIMIT, "the script is longer than the limit of 4 GiB");
    const char *text = script->length ? script->text : "";
    braid_parser parser = {
        .arena = arena,
        .error = error,
        .text = text,
        .end = text + script->length,
        .scanned = script->next.line ? script->next : (braid_position){.line = 1, .column = 1},
    };
    run_until_failure(&parser, parse, out);
    if (parser.status == BRAID_OK)
        script->next = parser.scanned;
    return parser.status;
}

// The rest of the phrase if it starts with this token, else NULL.
static const char *after_token(const char *phrase, const braid_sql_token *token)
{
    if (token->kind != TOKEN_WORD && token->kind != TOKEN_SYMBOL)
        return NULL;
    for (size_t i = 0; i < token->length; i++)
        if (ascii_upper(token->start[i]) != *phrase++)
            return NULL;
    if (*phrase == ' ')
        return phrase + 1;
    return *phrase ? NULL : phrase;
}

size_t braid_parser_match(const braid_parser *parser, const char *phrase)
{
    for (size_t i = 0; i < LOOKAHEAD_TOKENS && (phrase = after_token(phrase, &parser->ahead[i])); i++)
        if (!*phrase)
            return i + 1;
    return 0;
}

bool braid_parser_take(braid_parser *parser, const char *phrase)
{
    const size_t count = braid_parser_match(parser, phrase);
    if (!count && *phrase >= 'A' && *phrase <= 'Z' && parser->tried_count < BRAID_COUNT(parser->tried))
        parser->tried[parser->tried_count++] = phrase;
    for (size_t i = 0; i < count; i++)
        braid_lexer_advance(parser);
    return count > 0;
}

void braid_parser_expect(braid_parser *parser, const char *phrase)
{
    // Word by word, so that an error points at the one that is wrong.
    for (const char *rest; *phrase && (rest = after_token(phrase, &parser->ahead[0])); phrase = rest)
        braid_lexer_advance(parser);
    if (!*phrase || take(parser, phrase))
        return;
    const char quoted[] = {'"', *phrase, '"', '\0'};
    braid_parser_expected(parser, phrase[1] ? phrase : quoted, NULL);
}

void *braid_parser_allocate(braid_parser *parser, size_t size)
{
    void *bytes = braid_arena_zeroed(parser->arena, size);
    if (!bytes)
        braid_parser_out_of_memory(parser);
    return bytes;
}

void braid_parser_enter(braid_parser *parser)
{
    if (++parser->nesting > BRAID_MAX_NESTING)
        REFUSE_LIMIT(parser, here(parser), "Split it into named queries or computed columns.",
                     "nesting is deeper than the limit of %d", BRAID_MAX_NESTING);
}

void braid_parser_leave(braid_parser *parser)
{
    parser->nesting--;
}

void braid_parser_note_depth(braid_parser *parser, uint32_t depth, braid_position position)
{
    if (depth > BRAID_SQL_MAX_DEPTH)
        REFUSE_LIMIT(parser, position, "Group a long chain with parentheses, as in (a + b) + (c + d).",
                     "the nesting of operations is deeper than the limit of %d", BRAID_SQL_MAX_DEPTH);
    parser->deepest = BRAID_MAX(parser->deepest, depth);
}

void braid_parser_check_room(braid_parser *parser, size_t count, size_t limit, const char *what)
{
    if (count >= limit)
        REFUSE_LIMIT(parser, here(parser), NULL, "there are more %s than the limit of %zu", what, limit);
}

void braid_parser_check_new(braid_parser *parser, braid_seen_names *seen, braid_sql_name name, const char *what)
{
    if (seen->count >= BRAID_MAX_COLUMNS)
        REFUSE_LIMIT(parser, name.position, NULL, "there are more %ss than the limit of %d", what, BRAID_MAX_COLUMNS);
    const uint64_t hash = braid_name_hash(name.text);
    for (size_t i = 0; i < seen->count; i++)
        if (seen->items[i].hash == hash && braid_name_equal(seen->items[i].text, name.text))
            REFUSE(parser, name.position, "Remove one of them. Names match in any letter case.",
                   "the %s \"%s\" is given twice", what, name.text);
    PUSH(parser, seen, (braid_seen_name){hash, name.text});
}

braid_sql_name braid_parser_take_token(braid_parser *parser)
{
    const braid_sql_name name = {braid_lexer_text(parser), here(parser)};
    braid_lexer_advance(parser);
    return name;
}

braid_sql_name braid_parse_name(braid_parser *parser, const char *what)
{
    if (at_name(parser))
        return braid_parser_take_token(parser);
    if (at_kind(parser, TOKEN_WORD))
        braid_parser_expected(parser, what, "That word is reserved. To use it as a name, put it in double quotes.");
    if (at_kind(parser, TOKEN_STRING))
        braid_parser_expected(parser, what, "Single quotes are for text. A name takes double quotes.");
    braid_parser_expected(parser, what, NULL);
}

braid_sql_name braid_parse_string(braid_parser *parser, const char *what)
{
    if (!at_kind(parser, TOKEN_STRING))
        braid_parser_expected(parser, what, "Put it in single quotes.");
    return braid_parser_take_token(parser);
}

braid_sql_name braid_parse_block(braid_parser *parser)
{
    if (!at_kind(parser, TOKEN_BLOCK))
        braid_parser_expected(parser, "\"{\"", "Put the SPARQL between { and }.");
    braid_sql_name block = {.position = here(parser)};
    const size_t length = parser->ahead[0].length - 2;
    block.text = memcpy(braid_parser_allocate(parser, length + 1), parser->ahead[0].start + 1, length);
    block.position.column++;
    block.position.offset++;
    braid_lexer_advance(parser);
    return block;
}

braid_sql_name braid_parse_alias(braid_parser *parser)
{
    if (take(parser, "AS"))
        return at_kind(parser, TOKEN_WORD) ? braid_parser_take_token(parser) : braid_parse_name(parser, "a name");
    // Joins and clauses that Braid lacks are listed too, or `a NATURAL JOIN b` would pass for something else.
    if (!at_name(parser) || at_one_of(parser, CLAUSE_WORDS " " STATEMENT_WORDS) ||
        at_one_of(parser, "ANTI ASOF EXCEPT FETCH FOR INTERSECT INTO IS NATURAL NEAREST OUTER SEMI") ||
        parser->ahead[1].kind == TOKEN_BLOCK ||
        (at(parser, "QUALIFY") && parser->ahead[1].kind == TOKEN_WORD && is_one_of(&parser->ahead[2], "(")))
        return (braid_sql_name){0};
    const bool bare = at_kind(parser, TOKEN_WORD);
    const braid_sql_name alias = braid_parser_take_token(parser);
    parser->after_bare_alias = bare;
    return alias;
}

braid_sql_names braid_parse_column_names(braid_parser *parser)
{
    braid_sql_names names = {0};
    braid_seen_names seen = {0};
    expect(parser, "(");
    do {
        const braid_sql_name name = braid_parse_name(parser, "a column's name");
        braid_parser_check_new(parser, &seen, name, "column");
        PUSH(parser, &names, name);
    } while (take(parser, ","));
    expect(parser, ")");
    return names;
}
