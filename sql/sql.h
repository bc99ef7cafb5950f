/// SQL text to syntax tree, and expressions back to text. Nothing here resolves a name or checks a type.
///
/// A tree lives in the arena that it was parsed into, and points neither into the text nor anywhere else. Strings are
/// terminated UTF-8. Names keep their spelling, less any quotes, and are compared with braid_name_equal(). Whatever a
/// statement leaves out is zero or NULL. Threads: any, each with its own arena.
#pragma once

#include "base/base.h"

/// Text nests at most BRAID_MAX_NESTING deep. A chain such as `a + b + c` deepens a tree without nesting, so trees have
/// a bound of their own: no path through queries, sources and expressions has more nodes than this.
enum { BRAID_SQL_MAX_DEPTH = 1000 };

typedef struct {
    const char *text; ///< NULL if the name was left out.
    braid_position position;
} braid_sql_name;

typedef struct braid_sql_expr braid_sql_expr;
typedef struct braid_sql_source braid_sql_source;
typedef struct braid_sql_query braid_sql_query;
typedef BRAID_ARRAY(braid_sql_name) braid_sql_names;
typedef BRAID_ARRAY(const braid_sql_expr *) braid_sql_exprs;

// ---- Expressions ----------------------------------------------------------------------------------------------------

typedef enum {
    /// `type` and `value`: NULL, BOOLEAN, BIGINT, DOUBLE, INTERVAL or TEXT. A number includes its minus sign. TEXT is a
    /// quoted string, whose bytes are terminated, and which its context may give another type.
    BRAID_SQL_LITERAL,
    /// `name`, or `qualifier.name`.
    BRAID_SQL_COLUMN,
    /// `*` or `qualifier.*`. Only ever a whole item of a SELECT.
    BRAID_SQL_STAR,
    /// `name` and `arguments`:
    ///
    ///     "and" "or"                          two or more, none of which is the same operator
    ///     "not" "is null" "is true" "is false"   one
    ///     "+" "-" "~"                         one or two
    ///     "&" "|" "#" "<<" ">>" "#>" "#>>"    two
    ///     "*" "/" "%" "^" "||" "->" "->>"     two
    ///     "=" "<>" "<" "<=" ">" ">="          two
    ///     "is distinct from" "~*"             two
    ///     "like" "ilike"                      text, pattern[, escape]
    ///     "between"                           value, low, high
    ///     "in"                                value, then one or more candidates
    ///     "case"                              condition, result, ...[, otherwise]
    ///     "case of"                           value, candidate, result, ...[, otherwise]
    ///
    /// NOT IN, NOT LIKE, NOT BETWEEN, IS NOT ... and !~ are a "not" around the plain form.
    BRAID_SQL_OPERATOR,
    /// One argument, to `type`; `name` is "cast" or "try_cast". `TIMESTAMP '...'` is the cast of a TEXT literal, and a
    /// cast to DATE is date_trunc('day', ...) of a cast to TIMESTAMP.
    BRAID_SQL_CAST,
    /// A function or aggregate: `name`, with ASCII letters in lower case, and `arguments`. `count(*)` has no argument.
    /// Forms with keywords are plain calls:
    ///
    ///     extract(year FROM x)                extract('year', x)
    ///     substring(x FROM a FOR n)           substring(x, a, n)
    ///     position(part IN x)                 strpos(x, part)
    ///     trim(BOTH|LEADING|TRAILING c FROM x)   btrim(x, c), ltrim(x, c), rtrim(x, c); trim(x) is btrim(x)
    ///     x AT TIME ZONE z                    timezone(z, x)
    ///     CURRENT_TIMESTAMP, CURRENT_DATE     now(), date_trunc('day', now())
    BRAID_SQL_CALL,
} braid_sql_expr_kind;

/// A key of an ORDER BY.
typedef struct {
    const braid_sql_expr *expr;
    bool descending;
    bool nulls_first; ///< As `descending`, unless the text says otherwise.
} braid_sql_order;

typedef BRAID_ARRAY(braid_sql_order) braid_sql_orders;

typedef enum { BRAID_SQL_NO_FRAME, BRAID_SQL_ROWS, BRAID_SQL_RANGE } braid_sql_frame;

/// In order: a frame never starts with a later kind than it ends with.
typedef enum {
    BRAID_SQL_UNBOUNDED_PRECEDING,
    BRAID_SQL_PRECEDING,
    BRAID_SQL_CURRENT_ROW,
    BRAID_SQL_FOLLOWING,
    BRAID_SQL_UNBOUNDED_FOLLOWING,
} braid_sql_bound_kind;

typedef struct {
    braid_sql_bound_kind kind;
    const braid_sql_expr *distance; ///< Of PRECEDING and FOLLOWING: a literal number or INTERVAL, not negative.
} braid_sql_bound;

/// What follows OVER. A window named in a WINDOW clause is copied to each call that uses it.
typedef struct {
    braid_position position;
    braid_sql_exprs partition_by;
    braid_sql_orders order_by;
    braid_sql_frame frame;
    braid_sql_bound start, end; ///< With no frame, UNBOUNDED PRECEDING and CURRENT ROW.
} braid_sql_over;

struct braid_sql_expr {
    braid_sql_expr_kind kind;
    braid_position position; ///< Of an operator's symbol or first word; else where the expression starts.
    const char *name, *qualifier;
    braid_sql_exprs arguments;
    braid_type type;
    uint32_t depth; ///< The parser's own count. A tree built by hand may leave it zero.
    braid_value value;

    // Of a CALL only.
    bool distinct;
    const char *label; ///< The alias that it gets as an item of a SELECT, if it was not written as a call. May be NULL.
    const braid_sql_expr *filter;        ///< FILTER (WHERE ...).
    const braid_sql_order *within_group; ///< WITHIN GROUP (ORDER BY ...).
    const braid_sql_over *over;
};

/// Parse all of the text as one expression. Fails as braid_sql_parse_next() does.
braid_status braid_sql_parse_expr(const char *text, size_t length, braid_arena *arena, const braid_sql_expr **out,
                                  braid_error *error);

/// Append text that parses to the same tree, with no more parentheses or quotes than that needs: `temp > 30`. A literal
/// that no text parses to (a TIMESTAMP, JSON or NaN, in a tree built by hand) is written as the cast of a string.
void braid_sql_print_expr(braid_buffer *out, const braid_sql_expr *expr);

/// Append a name, in double quotes if it needs them; or a string, in single quotes.
void braid_sql_print_name(braid_buffer *out, const char *name);
void braid_sql_print_string(braid_buffer *out, const char *text, size_t length);

typedef struct {
    char text[128];
} braid_typed_name;

/// A name for the SQL that a hint suggests: as braid_sql_print_name() has it, and cut if it is long.
braid_typed_name braid_name_as_typed(const char *name);

/// Whether two trees are the same but for positions and the letter case of names. Either may be NULL.
bool braid_sql_expr_same(const braid_sql_expr *a, const braid_sql_expr *b);

// ---- Queries --------------------------------------------------------------------------------------------------------

typedef enum {
    BRAID_SQL_NAMED,    ///< `name`: a stream, table, query, or query of a WITH.
    BRAID_SQL_FILE,     ///< `name`: the path, as written.
    BRAID_SQL_SUBQUERY, ///< `query`.
    BRAID_SQL_CHOSEN,   ///< `?name`: `name`, without the `?`, and `choice`.
    BRAID_SQL_TUMBLE,   ///< `input`, `time` and `size_us`.
    BRAID_SQL_HOP,      ///< `input`, `time`, `slide_us` and `size_us`.
    BRAID_SQL_SESSION,  ///< `input`, `partition_by`, `time`, and the gap in `size_us`.
    BRAID_SQL_UNNEST,   ///< `array`. The element's name is `alias`, or `element` after `AS alias (element)`.
    BRAID_SQL_JOIN,     ///< `join`, `nearest`, `left`, `right`, and `on` or `using`. `right` is never a join.
    BRAID_SQL_FUNCTION, ///< Any other table function: `name`, its first argument in `input`, and the other `arguments`.
} braid_sql_source_kind;

/// A comma and CROSS JOIN are an INNER join with neither `on` nor `using`. Every other join has one of them.
typedef enum { BRAID_SQL_INNER, BRAID_SQL_LEFT, BRAID_SQL_RIGHT, BRAID_SQL_FULL } braid_sql_join;

/// `[RANGE 5 SECONDS]`, `[ROWS 100]` or `[PARTITION BY k ROWS 1]` after a source.
typedef struct {
    braid_sql_frame kind; ///< BRAID_SQL_NO_FRAME without a bracket.
    braid_position position;
    int64_t range_us; ///< Zero or more.
    int64_t rows;     ///< One or more.
    braid_sql_exprs partition_by;
} braid_sql_bracket;

/// An argument of a table function: `value`, or `name => value`. Those with a name come last, and none twice.
typedef struct {
    braid_sql_name name;
    const braid_sql_expr *value; ///< A name is a COLUMN, and so is one inside DESCRIPTOR(...) or after TABLE.
} braid_sql_argument;

/// What goes with a `?name` in FROM. Elsewhere, a variable is a COLUMN whose name starts with the `?`.
typedef struct {
    BRAID_ARRAY(braid_field) columns; ///< Those that it declares.
    braid_sql_name metadata;          ///< The SPARQL, and where that starts. Its text is NULL if there is no METADATA.
    const braid_sql_query *select;    ///< With `metadata`: the SELECT whose FROM it is in.
} braid_sql_choice;

/// An item of FROM. One FROM has at most BRAID_MAX_JOIN_INPUTS of them, not counting joins and UNNEST.
struct braid_sql_source {
    braid_sql_source_kind kind;
    braid_position position; ///< Of a join's first word or comma; else where the source starts.
    braid_sql_name name, alias;
    braid_sql_bracket bracket;
    const braid_sql_query *query;
    braid_sql_choice *choice;

    const braid_sql_source *input; ///< NAMED, FILE, CHOSEN or SUBQUERY, with no alias or bracket.
    braid_sql_name time;
    int64_t size_us, slide_us; ///< Positive.
    braid_sql_exprs partition_by;

    const braid_sql_expr *array;
    braid_sql_name element;

    BRAID_ARRAY(braid_sql_argument) arguments;

    braid_sql_join join;
    bool nearest; ///< [LEFT] NEAREST JOIN, which has `on`.
    const braid_sql_source *left, *right;
    const braid_sql_expr *on;
    braid_sql_names using;
};

typedef struct {
    const braid_sql_expr *expr;
    braid_sql_name alias;
} braid_sql_item;

/// `name [(columns)] AS (query)` in a WITH.
typedef struct {
    braid_sql_name name;
    braid_sql_names columns;
    const braid_sql_query *query;
} braid_sql_with;

/// Either one SELECT, or the UNION ALL of `parts`. A query in parentheses that has clauses outside them is one part.
struct braid_sql_query {
    braid_position position;
    BRAID_ARRAY(braid_sql_with) with;
    BRAID_ARRAY(const braid_sql_query *) parts;

    // Of a SELECT, which has no parts and at least one item.
    bool distinct;
    BRAID_ARRAY(braid_sql_item) items;
    const braid_sql_source *from; ///< NULL for `SELECT 1`.
    const braid_sql_expr *where;
    braid_sql_exprs group_by; ///< Here and in ORDER BY, an item's number or alias is left as it was written.
    const braid_sql_expr *having;

    // Of either.
    braid_sql_orders order_by;
    const braid_sql_expr *limit, *offset; ///< BIGINT literals, zero or more.
    bool emit_changes;
    braid_position emit_position;
};

/// Parse all of a terminated text as one query. Lines and columns count on from `start`, and offsets from the text's
/// own.
braid_status braid_sql_parse_query(const char *text, braid_position start, braid_arena *arena,
                                   const braid_sql_query **out, braid_error *error);

// ---- Statements -----------------------------------------------------------------------------------------------------

/// `key = value`, in a WITH or a SET. No key occurs twice in a list.
typedef struct {
    braid_sql_name key;
    /// As text, with `${NAME}` left alone: a string's content, a number as written, "true" or "false", a bare word, or
    /// an INTERVAL as braid_interval_print() spells it.
    braid_sql_name value;
} braid_sql_option;

typedef BRAID_ARRAY(braid_sql_option) braid_sql_options;

typedef struct {
    braid_sql_name name;            ///< No name occurs twice in a list.
    braid_type type;                ///< BRAID_TYPE_NULL if it is computed.
    const braid_sql_expr *computed; ///< `name AS ...`.
    braid_sql_name path;            ///< PATH '...', as written.
    braid_sql_name metadata;        ///< After METADATA, the key: that of `FROM 'key'`, else the column's name.
} braid_sql_column;

typedef enum {
    BRAID_SQL_CREATE,   ///< `object`, `name`, `or_replace`, `if_not_exists`, `options`, and as the object needs.
    BRAID_SQL_DROP,     ///< `object`, `name` and `if_exists`.
    BRAID_SQL_INSERT,   ///< `name`, `targets` and `rows`.
    BRAID_SQL_DELETE,   ///< `name` and `where`.
    BRAID_SQL_SET,      ///< One of `options`. SET TIME ZONE has the key "timezone".
    BRAID_SQL_SHOW,     ///< `object`.
    BRAID_SQL_DESCRIBE, ///< `name`.
    BRAID_SQL_EXPLAIN,  ///< `analyze`, and either `query` or the `name` of one.
    BRAID_SQL_SELECT,   ///< `query`.
    BRAID_SQL_SPARQL,   ///< `sparql`.
    BRAID_SQL_PAUSE,    ///< `name`.
    BRAID_SQL_RESUME,   ///< `name`.
    BRAID_SQL_SHOW_HISTORY,
    BRAID_SQL_CHECKPOINT,
} braid_sql_statement_kind;

typedef enum { BRAID_SQL_STREAM, BRAID_SQL_TABLE, BRAID_SQL_QUERY, BRAID_SQL_MAP, BRAID_SQL_SINK } braid_sql_object;

typedef struct {
    braid_sql_statement_kind kind;
    braid_position position; ///< Of its first word.
    const char *text;        ///< A copy of the script from there to its last token, without the semicolon.
    size_t length;

    braid_sql_object object;
    braid_sql_name name;
    bool or_replace, if_not_exists, if_exists, analyze;
    braid_sql_options options;

    BRAID_ARRAY(braid_sql_column) columns; ///< Of a STREAM or TABLE.
    braid_sql_names primary_key;           ///< Of a TABLE, whether declared on a column or after them.
    braid_sql_name watermark;              ///< Of a STREAM: the column of WATERMARK FOR.
    int64_t watermark_delay_us;            ///< Zero or more.
    braid_sql_name from;                   ///< What feeds a SINK, or a TABLE.
    const braid_sql_query *query;          ///< Of a QUERY too.

    braid_sql_names targets;           ///< The column list of an INSERT.
    BRAID_ARRAY(braid_sql_exprs) rows; ///< All of one length, which is that of `targets` if there are any.
    const braid_sql_expr *where;

    braid_sql_name sparql; ///< What is between the braces, and where that starts.
} braid_sql_statement;

/// A place in a script. `(braid_sql_script){.text = text, .length = length}` is its start. The text is borrowed, and
/// needs no terminator.
typedef struct {
    const char *text;
    size_t length;
    braid_position next;
} braid_sql_script;

/// Parse the next statement and move past it. `*out` is NULL at the end of the script. Nothing after the statement's
/// semicolon is looked at, so a script runs up to its first bad statement.
///
/// Fails with BRAID_ERR_SYNTAX, BRAID_ERR_LIMIT or BRAID_ERR_NO_MEMORY, and then does not move. Positions, in the tree
/// and in the error, count from the start of the script.
braid_status braid_sql_parse_next(braid_sql_script *script, braid_arena *arena, const braid_sql_statement **out,
                                  braid_error *error);

/// Whether the text ends with a semicolon that is outside quotes, comments and braces; or holds no statement at all.
bool braid_sql_is_finished(const char *text, size_t length);

/// A hash, never 0, to which neither comments nor the amount of white space make a difference. Checkpoints keep it.
uint64_t braid_sql_hash_words(const char *text, size_t length);

/// In lower case, for messages: "stream".
const char *braid_sql_object_name(braid_sql_object object);
