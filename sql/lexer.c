// Text to tokens, a few ahead of the parser and never past a semicolon.
#include "parser.h"

static const char byte_order_mark[] = "\xEF\xBB\xBF", no_break_space[] = "\xC2\xA0";

static const char *cursor(const braid_parser *parser)
{
    return parser->text + parser->scanned.offset;
}

static bool starts_with(const char *text, const char *end, const char *prefix)
{
    while (*prefix && text < end && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

static void move_to(braid_parser *parser, const char *target)
{
    braid_position *place = &parser->scanned;
    for (const char *c = cursor(parser); c < target; c++) {
        if (*c == '\n' || (*c == '\r' && !starts_with(c, parser->end, "\r\n"))) {
            place->line++;
            place->column = 1;
        } else if (!braid_utf8_continues(*c)) {
            place->column++;
        }
    }
    place->offset = (uint32_t)(target - parser->text);
}

// As in PostgreSQL, these nest.
static const char *block_comment_end(braid_parser *parser)
{
    size_t open = 0;
    for (const char *c = cursor(parser); c < parser->end; c++) {
        if (starts_with(c, parser->end, "/*")) {
            open++;
            c++;
        } else if (starts_with(c, parser->end, "*/")) {
            c++;
            if (--open == 0)
                return c + 1;
        }
    }
    REFUSE(parser, parser->scanned, "End it with */.", "this comment is never closed");
}

// The end of the white space or comment at the cursor; the cursor itself if there is none.
static const char *blank_end(braid_parser *parser)
{
    const char *c = cursor(parser);
    if (c < parser->end && braid_is_space(*c))
        return c + 1;
    if (starts_with(c, parser->end, no_break_space))
        return c + strlen(no_break_space);
    if (starts_with(c, parser->end, "/*"))
        return block_comment_end(parser);
    if (starts_with(c, parser->end, "--"))
        while (c < parser->end && *c != '\n' && *c != '\r')
            c++;
    return c;
}

static void skip_blanks(braid_parser *parser)
{
    for (const char *end; (end = blank_end(parser)) != cursor(parser);)
        move_to(parser, end);
}

static const char *quoted_end(braid_parser *parser, const char *open, bool has_escapes)
{
    for (const char *c = open + 1; c < parser->end; c++) {
        if (c + 1 < parser->end && ((has_escapes && *c == '\\') || (c[0] == *open && c[1] == *open)))
            c++;
        else if (*c == *open)
            return c + 1;
    }
    REFUSE(parser, parser->scanned, "Add the closing quote. A quote inside is written twice.",
           "this %s is never closed", *open == '\'' ? "string" : "quoted name");
}

static const char *block_end(braid_parser *parser)
{
    const char *end = braid_block_end(cursor(parser), parser->end);
    if (!end)
        REFUSE(parser, parser->scanned, "Close each brace and quote inside it, and end it with }.",
               "this { is never closed");
    return end;
}

static const char *digits_end(const char *c, const char *end)
{
    while (c < end && braid_is_digit(*c))
        c++;
    return c;
}

static const char *number_end(braid_parser *parser)
{
    const char *start = cursor(parser), *end = parser->end, *c = digits_end(start, end);
    if (c < end && *c == '.')
        c = digits_end(c + 1, end);
    if (c + 1 < end && ascii_upper(*c) == 'E') {
        const char *exponent = c + 1 + (c[1] == '+' || c[1] == '-');
        if (exponent < end && braid_is_digit(*exponent))
            c = digits_end(exponent, end);
    }
    const size_t junk = braid_word_length(c, end);
    if (junk)
        REFUSE(parser, parser->scanned,
               "A duration goes in single quotes, as in INTERVAL '5s', and a name that starts with a digit in double.",
               "\"%.*s\" is not a number", (int)BRAID_MIN((size_t)(c - start) + junk, 1000), start);
    return c;
}

static const char *symbol_end(const char *c, const char *end)
{
    static const char *const longer[] = {"->>", "#>>", "!~*", "->", "#>", "::", "<=", ">=", "<>",
                                         "!=",  "||",  "<<",  ">>", "~*", "!~", "=>", "==", "&&"};
    for (size_t i = 0; i < BRAID_COUNT(longer); i++)
        if (starts_with(c, end, longer[i]))
            return c + strlen(longer[i]);
    braid_utf8_next(&c, end);
    return c;
}

static const char *token_end(braid_parser *parser, braid_token_kind *kind)
{
    const char *c = cursor(parser), *end = parser->end;
    *kind = TOKEN_END;
    if (c == end || *c == ';')
        return c;
    *kind = TOKEN_VARIABLE;
    if (*c == '?' && braid_word_length(c + 1, end))
        return c + 1 + braid_word_length(c + 1, end);
    *kind = TOKEN_BLOCK;
    if (*c == '{')
        return block_end(parser);
    *kind = *c == '"' || *c == '`' ? TOKEN_QUOTED_NAME : TOKEN_STRING;
    if (*c == '\'' || *c == '"' || *c == '`')
        return quoted_end(parser, c, false);
    if (ascii_upper(*c) == 'E' && starts_with(c + 1, end, "'"))
        return quoted_end(parser, c + 1, true);
    *kind = TOKEN_NUMBER;
    if (braid_is_digit(*c) || (*c == '.' && c + 1 < end && braid_is_digit(c[1])))
        return number_end(parser);
    const size_t word_length = braid_word_length(c, end);
    *kind = word_length ? TOKEN_WORD : TOKEN_SYMBOL;
    return word_length ? c + word_length : symbol_end(c, end);
}

static void check_token(braid_parser *parser, const braid_sql_token *token)
{
    if (token->position.offset + token->length - parser->first_offset > BRAID_MAX_STATEMENT_BYTES)
        REFUSE_LIMIT(parser, token->position, "Split it into several, or read the rows from a file.",
                     "the statement is longer than the limit of %d MiB", BRAID_MAX_STATEMENT_BYTES >> 20);
    if (memchr(token->start, 0, token->length) || !braid_utf8_valid(token->start, token->length))
        REFUSE(parser, token->position, "Save the script as UTF-8.", "the text here is not UTF-8, or has a zero byte");
    if (token->kind == TOKEN_QUOTED_NAME && token->length == 2)
        REFUSE(parser, token->position, "Empty text is written with single quotes: ''.", "a name cannot be empty");
}

static braid_sql_token scan(braid_parser *parser)
{
    const braid_position after_last = parser->scanned;
    skip_blanks(parser);
    braid_sql_token token = {.position = parser->scanned, .start = cursor(parser)};
    token.length = (size_t)(token_end(parser, &token.kind) - token.start);
    if (token.kind == TOKEN_END) {
        // What is missing at the end of the text belongs after the last token, not after the blank lines.
        if (token.start == parser->end)
            token.position = after_last;
        return token;
    }
    check_token(parser, &token);
    move_to(parser, token.start + token.length);
    return token;
}

static void scan_into(braid_parser *parser, size_t slot)
{
    const bool ended = slot > 0 && parser->ahead[slot - 1].kind == TOKEN_END;
    parser->ahead[slot] = ended ? parser->ahead[slot - 1] : scan(parser);
}

void braid_lexer_start(braid_parser *parser)
{
    if (starts_with(cursor(parser), parser->end, byte_order_mark))
        parser->scanned.offset += (uint32_t)strlen(byte_order_mark);
    skip_blanks(parser);
    parser->first_offset = parser->scanned.offset;
    for (size_t slot = 0; slot < LOOKAHEAD_TOKENS; slot++)
        scan_into(parser, slot);
}

void braid_lexer_advance(braid_parser *parser)
{
    parser->previous = parser->ahead[0];
    parser->tried_count = 0;
    parser->after_bare_alias = false;
    memmove(parser->ahead, parser->ahead + 1, sizeof parser->ahead - sizeof parser->ahead[0]);
    scan_into(parser, LOOKAHEAD_TOKENS - 1);
}

bool braid_lexer_pass_semicolon(braid_parser *parser)
{
    if (cursor(parser) == parser->end)
        return false;
    move_to(parser, cursor(parser) + 1);
    return true;
}

static char unescape(braid_parser *parser, char c)
{
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    if (braid_is_digit(c) || strchr("xuU", c))
        REFUSE(parser, here(parser), "Write the character itself, or use chr().", "the escape \\%c is not supported",
               c);
    const char *letter = strchr(letters, c);
    return (char)(letter ? meanings[letter - letters] : c);
}

char *braid_lexer_text(braid_parser *parser)
{
    const braid_sql_token *token = &parser->ahead[0];
    char *text = braid_parser_allocate(parser, token->length + 1);
    if (token->kind != TOKEN_STRING && token->kind != TOKEN_QUOTED_NAME)
        return memcpy(text, token->start, token->length);

    const char *close = token->start + token->length - 1;
    const bool has_escapes = *token->start != *close;
    char *out = text;
    for (const char *c = token->start + 1 + has_escapes; c < close; c++) {
        if (has_escapes && *c == '\\') {
            *out++ = unescape(parser, *++c);
        } else {
            *out++ = *c;
            c += *c == *close;
        }
    }
    return text;
}
