/// The state of a recursive descent, and the steps that its parts share.
///
/// A failure jumps straight back to braid_parser_run(). Nothing needs undoing on the way, since all memory is the
/// arena's; so no step returns a status, and none returns NULL unless it says so.
#pragma once

#include "grammar.h"

#include <setjmp.h>

typedef enum {
    TOKEN_END, ///< A semicolon, or the end of the text. It repeats for ever.
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_VARIABLE, ///< `?name`.
    TOKEN_BLOCK,    ///< SPARQL, with the braces around it.
} braid_token_kind;

typedef struct {
    braid_token_kind kind;
    braid_position position;
    const char *start; ///< In the script, quotes and all.
    size_t length;
} braid_sql_token;

/// The longest phrase is IS NOT DISTINCT FROM.
enum { LOOKAHEAD_TOKENS = 4 };

/// A window that a WINDOW clause names, or that an OVER asks for by name.
typedef struct {
    braid_sql_name name;
    braid_sql_over *over;
} braid_named_window;

typedef BRAID_ARRAY(braid_named_window) braid_named_windows;

typedef struct {
    braid_arena *arena;
    braid_error *error;
    braid_status status;
    jmp_buf failure;

    const char *text, *end;
    braid_position scanned; ///< Just past the last token of `ahead`.
    uint32_t first_offset;  ///< Of the statement.
    braid_sql_token previous, ahead[LOOKAHEAD_TOKENS];

    const char *tried[48]; ///< Keywords that would have fitted at this token, for hints.
    size_t tried_count;
    bool after_bare_alias; ///< The previous token was taken for an alias, and may be a misspelt keyword.

    unsigned nesting;
    uint32_t deepest;                    ///< Of the trees made so far in the innermost query.
    braid_named_windows *wanted_windows; ///< Those of the innermost SELECT; NULL where OVER cannot take a name.
} braid_parser;

// ---- Tokens (lexer.c) -----------------------------------------------------------------------------------------------

/// Fill the lookahead from `scanned`, which is the start of a statement.
void braid_lexer_start(braid_parser *parser);
void braid_lexer_advance(braid_parser *parser);

/// Move `scanned` past the semicolon that the parser is at. False if it is at the end of the text.
bool braid_lexer_pass_semicolon(braid_parser *parser);

/// A copy of what the current token stands for, without quotes or escapes.
char *braid_lexer_text(braid_parser *parser);

/// Just past the brace that closes the one at `open`, or NULL (skim.c).
const char *braid_block_end(const char *open, const char *end);

// ---- Steps (parser.c) -----------------------------------------------------------------------------------------------

/// Run `parse` over the script from its `next`, which moves only if that succeeds.
braid_status braid_parser_run(braid_sql_script *script, braid_arena *arena, void (*parse)(braid_parser *, void *out),
                              void *out, braid_error *error);

/// A phrase is keywords in capitals, or symbols, one space apart. This gives its number of tokens if they come next.
size_t braid_parser_match(const braid_parser *parser, const char *phrase);
bool braid_parser_take(braid_parser *parser, const char *phrase);
void braid_parser_expect(braid_parser *parser, const char *phrase);

void *braid_parser_allocate(braid_parser *parser, size_t size);

/// Go one level further into the text, and come back out.
void braid_parser_enter(braid_parser *parser);
void braid_parser_leave(braid_parser *parser);

/// Note a tree of this depth, and refuse it if it is too deep.
void braid_parser_note_depth(braid_parser *parser, uint32_t depth, braid_position position);

/// Refuse to add to a list that already has `limit` of `what`.
void braid_parser_check_room(braid_parser *parser, size_t count, size_t limit, const char *what);

/// Take the current token, of any kind, as a name.
braid_sql_name braid_parser_take_token(braid_parser *parser);

/// `what` completes "expected ...".
braid_sql_name braid_parse_name(braid_parser *parser, const char *what);
braid_sql_name braid_parse_string(braid_parser *parser, const char *what);

/// What is inside a `{ ... }` of SPARQL, and where that starts.
braid_sql_name braid_parse_block(braid_parser *parser);

/// `[AS] name`, or nothing.
braid_sql_name braid_parse_alias(braid_parser *parser);

/// `(name, ...)`, all different.
braid_sql_names braid_parse_column_names(braid_parser *parser);

/// Names met so far in a list, with their hashes.
typedef struct {
    uint64_t hash;
    const char *text;
} braid_seen_name;

typedef BRAID_ARRAY(braid_seen_name) braid_seen_names;

/// Add the name of a `what`, refusing one that is there already, or one too many.
void braid_parser_check_new(braid_parser *parser, braid_seen_names *seen, braid_sql_name name, const char *what);

// ---- Failing (refusal.c) --------------------------------------------------------------------------------------------

/// Stop with the error that has been filled in.
_Noreturn void braid_parser_stop(braid_parser *parser, braid_status status, const char *hint);
_Noreturn void braid_parser_out_of_memory(braid_parser *parser);

/// Fail with "expected <what>, found <the current token>". With a NULL hint, it looks for one.
_Noreturn void braid_parser_expected(braid_parser *parser, const char *what, const char *hint);

/// Fail at a position, with a hint (or NULL) and a message to format.
#define REFUSE_AS(status, parser, position, hint, ...) \
    braid_parser_stop(parser, braid_fail_at((parser)->error, status, position, __VA_ARGS__), hint)
#define REFUSE(...) REFUSE_AS(BRAID_ERR_SYNTAX, __VA_ARGS__)
#define REFUSE_LIMIT(...) REFUSE_AS(BRAID_ERR_LIMIT, __VA_ARGS__)

// ---- The grammar ----------------------------------------------------------------------------------------------------

/// A node with no arguments yet.
braid_sql_expr *braid_node_new(braid_parser *parser, braid_sql_expr_kind kind, const char *name,
                               braid_position position);
braid_sql_expr *braid_node_literal(braid_parser *parser, braid_type type, braid_value value, braid_position position);
braid_sql_expr *braid_node_text(braid_parser *parser, const char *text, braid_position position);
void braid_node_add(braid_parser *parser, braid_sql_expr *node, const braid_sql_expr *argument);

/// Count `part`, which hangs from the node in some other way than as an argument, in the node's depth.
const braid_sql_expr *braid_node_hold(braid_parser *parser, braid_sql_expr *node, const braid_sql_expr *part);

/// What is inside any casts.
const braid_sql_expr *braid_node_uncast(const braid_sql_expr *node);

/// date_trunc('day', time), with the label of a cast to DATE.
braid_sql_expr *braid_node_midnight(braid_parser *parser, const braid_sql_expr *time, braid_position position);

/// An expression whose operators bind at `level` or tighter.
braid_sql_expr *braid_parse_level(braid_parser *parser, braid_level level);
braid_sql_exprs braid_parse_exprs(braid_parser *parser);

/// The current token as text, joined to the next if it is a minus sign.
const char *braid_parse_number_text(braid_parser *parser);

/// NULL if no literal comes next.
braid_sql_expr *braid_parse_literal(braid_parser *parser);

/// A literal number or INTERVAL, however spelled: 5, 5 SECONDS, '5s', INTERVAL '5' SECOND, '5s'::INTERVAL.
const braid_sql_expr *braid_parse_amount(braid_parser *parser, const char *what);

/// An amount that is an INTERVAL, or a BIGINT, and no less than `least`, which is 0 or 1.
int64_t braid_parse_duration(braid_parser *parser, const char *what, int64_t least_us);
const braid_sql_expr *braid_parse_count(braid_parser *parser, const char *what, int64_t least);

bool braid_parser_at_typed_literal(const braid_parser *parser);
braid_type braid_parse_type(braid_parser *parser);

/// Read a type, and make the cast called `name` to it: of `operand`, or if that is NULL, of the string that follows.
braid_sql_expr *braid_parse_cast_type(braid_parser *parser, const char *name, const braid_sql_expr *operand,
                                      braid_position position);

/// From a function's name to the end of its OVER.
braid_sql_expr *braid_parse_call(braid_parser *parser);
braid_sql_over *braid_parse_over(braid_parser *parser);

/// These take their keywords too, and give an empty list if those do not come next.
braid_sql_orders braid_parse_order_by(braid_parser *parser);
braid_sql_exprs braid_parse_partition_by(braid_parser *parser);

/// BY, and a list of expressions.
braid_sql_exprs braid_parse_keys(braid_parser *parser);

/// What follows FROM. Adds the number of its items to `*count`.
const braid_sql_source *braid_parse_from(braid_parser *parser, uint32_t *count);

/// A query, and one in parentheses.
const braid_sql_query *braid_parse_query(braid_parser *parser);
const braid_sql_query *braid_parse_subquery(braid_parser *parser);

/// Sources chosen by data (choice.c): a variable as a column and in FROM, and METADATA if that comes next.
braid_sql_expr *braid_parse_column_variable(braid_parser *parser);
void braid_parse_stream_variable(braid_parser *parser, braid_sql_source *source);
void braid_parse_metadata(braid_parser *parser, const braid_sql_query *query);

/// A name where only a column's can stand, so that it may be a reserved word or a variable.
braid_sql_name braid_parse_column_name(braid_parser *parser);

/// What follows CREATE.
void braid_parse_create(braid_parser *parser, braid_sql_statement *statement);
braid_sql_object braid_parse_object(braid_parser *parser);
braid_sql_name braid_parse_option_key(braid_parser *parser);
braid_sql_name braid_parse_option_value(braid_parser *parser);

// ---- Shorthand ------------------------------------------------------------------------------------------------------

#define NEW(parser, type) ((type *)braid_parser_allocate(parser, sizeof(type)))

#define PUSH(parser, array, ...)                                    \
    do {                                                            \
        if (!braid_arena_push((parser)->arena, array, __VA_ARGS__)) \
            braid_parser_out_of_memory(parser);                     \
    } while (0)

static inline braid_position here(const braid_parser *parser)
{
    return parser->ahead[0].position;
}

static inline bool at(const braid_parser *parser, const char *phrase)
{
    return braid_parser_match(parser, phrase) > 0;
}

static inline bool at_kind(const braid_parser *parser, braid_token_kind kind)
{
    return parser->ahead[0].kind == kind;
}

/// Whether a token is one of a list of words or symbols, as for braid_word_listed().
static inline bool is_one_of(const braid_sql_token *token, const char *list)
{
    return braid_word_listed(list, token->start, token->length);
}

static inline bool at_one_of(const braid_parser *parser, const char *list)
{
    return is_one_of(&parser->ahead[0], list);
}

static inline bool next_is_one_of(const braid_parser *parser, const char *list)
{
    return is_one_of(&parser->ahead[1], list);
}

static inline bool at_name(const braid_parser *parser)
{
    const braid_sql_token *token = &parser->ahead[0];
    return token->kind == TOKEN_QUOTED_NAME ||
           (token->kind == TOKEN_WORD && !braid_word_reserved(token->start, token->length));
}

static inline bool take(braid_parser *parser, const char *phrase)
{
    return braid_parser_take(parser, phrase);
}

static inline void expect(braid_parser *parser, const char *phrase)
{
    braid_parser_expect(parser, phrase);
}

static inline braid_sql_expr *parse_expr(braid_parser *parser)
{
    return braid_parse_level(parser, LEVEL_OR);
}

static inline void open_parenthesis(braid_parser *parser)
{
    braid_parser_enter(parser);
    expect(parser, "(");
}

static inline void close_parenthesis(braid_parser *parser)
{
    expect(parser, ")");
    braid_parser_leave(parser);
}

/// The words that start a statement, and those that start a clause or a join after FROM.
#define STATEMENT_WORDS "CREATE DELETE DESCRIBE DROP EXPLAIN INSERT SELECT SET SHOW WITH"
#define CLAUSE_WORDS \
    "CROSS EMIT FROM FULL GROUP HAVING INNER JOIN LEFT LIMIT OFFSET ON ORDER RIGHT UNION USING WHERE WINDOW"
