/// What the parser's files share.
///
/// All that parsing allocates belongs to the parser or the request, so a failure jumps straight back to
/// braid_sparql_parse(), and no function here returns one.
#pragma once

#include "syntax.h"

#include <setjmp.h>

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_SYMBOL,
    TOKEN_IRI,
    TOKEN_PREFIXED,
    TOKEN_VARIABLE,
    TOKEN_BLANK,
    TOKEN_STRING,
    TOKEN_LANGUAGE,
    TOKEN_NUMBER,
} token_kind;

typedef struct {
    token_kind kind;
    const char *start, *end;
} token;

typedef enum { NAME_PREFIX, NAME_VARIABLE, NAME_BLANK, NAME_NEW_BLANK } name_kind;

/// What a name stands for. It starts as zero.
typedef struct {
    const char *iri;
    place place;
} meaning;

typedef struct {
    parsed_request *request;
    const braid_sparql_options *options;
    const char *text, *end;
    token token;
    const char *counted; ///< The text whose position is `position`.
    braid_position position;
    unsigned depth;
    const char *base;
    bool has_declared_base;
    braid_arena scratch; ///< Lasts while parsing.
    braid_arena stack;   ///< Rewound by whoever takes from it.
    braid_dict names;
    braid_buffer spelling;

    query *query;
    size_t clock;             ///< Counts the bindings of variables, for `bound_at`.
    step *group;              ///< Where triples go,
    template_list *templates; ///< unless this is set.
    place template_graph;
    const char *refuses_variables, *refuses_blanks; ///< The clause being read, if it does.
    bool takes_aggregates;

    jmp_buf escape;
    braid_status status;
    braid_error *error;
} parser;

// lexer.c

_Noreturn void braid_syntax_fail(parser *self, const char *at, const char *hint, const char *format, ...)
    BRAID_PRINTF(4, 5);
_Noreturn void braid_syntax_fail_limit(parser *self, const char *what, int limit);
_Noreturn void braid_syntax_fail_memory(parser *self);
_Noreturn void braid_syntax_expected(parser *self, const char *what);
braid_position braid_syntax_position(parser *self, const char *at);
void braid_syntax_advance(parser *self);

/// Whether the token is this symbol, or this word in any letter case; and the same, moving past it.
bool braid_syntax_at(const parser *self, const char *spelling);
bool braid_syntax_accept(parser *self, const char *spelling);
void braid_syntax_expect(parser *self, const char *spelling);

/// Move past an opening or a closing bracket, counting the nesting.
void braid_syntax_open(parser *self, const char *bracket);
void braid_syntax_close(parser *self, const char *bracket);

/// The text between two points with its escapes decoded, valid until the next use of `spelling`.
braid_term braid_syntax_unescape(parser *self, const char *start, const char *end);

static inline int token_length(const parser *self)
{
    return (int)(self->token.end - self->token.start);
}

static inline void *checked(parser *self, void *allocated)
{
    if (!allocated)
        braid_syntax_fail_memory(self);
    return allocated;
}

#define MAKE(self, type) ((type *)checked(self, BRAID_ARENA_NEW(&(self)->request->arena, type, 1)))
#define APPEND(self, array, ...) \
    (braid_arena_push(&(self)->request->arena, array, __VA_ARGS__) ? (void)0 : braid_syntax_fail_memory(self))

// parse_terms.c

meaning *braid_syntax_meaning(parser *self, name_kind kind, const char *name, size_t length);
const char *braid_syntax_base(parser *self);
const char *braid_syntax_iri(parser *self);
const char *braid_syntax_file_iri(parser *self);
braid_term braid_syntax_string(parser *self);
place braid_syntax_iri_constant(parser *self, const char *iri);
place braid_syntax_new_variable(parser *self);
place braid_syntax_named_variable(parser *self, const char *name, size_t length);
place braid_syntax_variable(parser *self);
place braid_syntax_new_blank(parser *self);
place braid_syntax_variable_or_iri(parser *self);

/// A variable, an IRI, a literal or a labelled blank node; nothing if the token starts none.
place braid_syntax_term(parser *self);

/// Note that a pattern binds what is in this place, and return it.
place braid_syntax_bind(parser *self, place bound);

/// Refuse a variable that a pattern has bound since the clock stood at `since`.
void braid_syntax_check_unbound(parser *self, const char *at, place target, size_t since);
const char *const *braid_syntax_names(parser *self, const variable_list *variables);

static inline bool at_iri(const parser *self)
{
    return self->token.kind == TOKEN_IRI || self->token.kind == TOKEN_PREFIXED;
}

// parse_triples.c

/// A subject and all that is said of it, into the group or the templates.
void braid_syntax_triples(parser *self);
void braid_syntax_add_triple(parser *self, place subject, place predicate, place object);

// parse_expression.c

expression *braid_syntax_expression(parser *self);
expression *braid_syntax_leaf(parser *self, place of);
bool braid_syntax_at_constraint(const parser *self);
expression *braid_syntax_constraint(parser *self); ///< An expression in brackets, or a call.

// parse_pattern.c

/// A new step, which is added to `parent` unless that is NULL.
step *braid_syntax_step(parser *self, step_kind kind, step *parent);
step *braid_syntax_group(parser *self);
step *braid_syntax_group_apart(parser *self); ///< One whose variables do not come into scope.
void braid_syntax_values(parser *self, step *parent);

// parse_query.c

/// Start a query, whose variables are its own, and make it the present one.
query *braid_syntax_begin_query(parser *self);
query *braid_syntax_select(parser *self, dataset *from); ///< `from` is NULL in a subquery.
void braid_syntax_dataset(parser *self, const char *keyword, dataset *out);
void braid_syntax_query(parser *self, operation *out);

// parse_update.c

/// Triples in braces, and if `takes_graphs` GRAPH blocks.
void braid_syntax_templates(parser *self, template_list *out, bool takes_graphs);

/// The same, which are the present query's pattern too.
void braid_syntax_templates_as_pattern(parser *self, template_list *out, bool takes_graphs);
void braid_syntax_update(parser *self, operation *out);

// scopes.c

/// Work out what each step of a whole query hides, reads and depends on.
void braid_syntax_analyse(parser *self, query *whole);

/// Set apart the patterns of an analysed query that need not be matched again for other arguments.
void braid_syntax_keep_patterns(parser *self, query *whole);
