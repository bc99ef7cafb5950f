/// What the parser and the printer must agree on: names, reserved words, and how tightly operators bind.
#pragma once

#include "sql.h"

/// PostgreSQL's levels, loosest first.
typedef enum {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_IS,
    LEVEL_COMPARISON,
    LEVEL_PATTERN,
    LEVEL_OTHER,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_POWER,
    LEVEL_ZONE,
    LEVEL_SIGN,
    LEVEL_CAST,
    LEVEL_ATOM,
} braid_level;

typedef enum {
    SHAPE_BINARY,  ///< a + b
    SHAPE_CHAIN,   ///< a AND b AND c
    SHAPE_POSTFIX, ///< a IS NULL
    SHAPE_LIKE,    ///< a LIKE b [ESCAPE c]
    SHAPE_BETWEEN, ///< a BETWEEN b AND c
    SHAPE_IN,      ///< a IN (b, c)
} braid_operator_shape;

/// An operator that follows its first operand.
typedef struct {
    const char *name;     ///< In a tree.
    const char *spelling; ///< In text.
    const char *negation; ///< The spelling of a "not" around it, or NULL.
    braid_level level;
    braid_operator_shape shape;
} braid_infix;

/// An operator that stands before its one operand, which binds at `operand_level` or tighter.
typedef struct {
    const char *name, *spelling;
    braid_level level, operand_level;
} braid_prefix;

/// Each ends with an entry that has no name.
extern const braid_infix braid_infix_operators[];
extern const braid_prefix braid_prefix_operators[];

/// The length of the bare name that the text starts with, or 0.
size_t braid_word_length(const char *text, const char *end);

/// Whether the text is, in any letter case, one of the words in `list`, which are in capitals and one space apart.
bool braid_word_listed(const char *list, const char *text, size_t length);

/// Whether a word needs quotes to name a column.
bool braid_word_reserved(const char *text, size_t length);

/// If the word is a function by which eKuiper or Flink makes windows, a hint with Braid's form of it. Else NULL.
const char *braid_window_advice(const char *text, size_t length);

static inline char ascii_upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

static inline bool is_operator(const braid_sql_expr *expr, const char *name)
{
    return expr->kind == BRAID_SQL_OPERATOR && strcmp(expr->name, name) == 0;
}

static inline bool is_literal(const braid_sql_expr *expr, braid_type type)
{
    return expr->kind == BRAID_SQL_LITERAL && expr->type == type;
}
