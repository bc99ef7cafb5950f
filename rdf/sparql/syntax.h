/// A parsed request. All of it lives in the request's arena, and nothing changes once it is parsed.
#pragma once

#include "../graph.h"

/// What stands in one place of a triple. Zero is nothing: in the place of a graph, the default one.
typedef struct {
    enum { PLACE_EMPTY, PLACE_VARIABLE, PLACE_CONSTANT, PLACE_NEW_BLANK } kind;
    size_t index; ///< Among the variables or new blank nodes of its query, or the constants of the request.
} place;

typedef BRAID_ARRAY(place) place_list;
typedef BRAID_ARRAY(size_t) variable_list;
typedef struct step step;
typedef struct query query;
typedef struct sparql_function sparql_function;

typedef enum {
    EXPRESSION_PLACE,
    EXPRESSION_ARITHMETIC, ///< Its operands from left to right, each after the first with a `sign`.
    EXPRESSION_CALL,
    EXPRESSION_OR,
    EXPRESSION_AND,
    EXPRESSION_IN,
    EXPRESSION_IF,
    EXPRESSION_COALESCE,
    EXPRESSION_BOUND,
    EXPRESSION_EXISTS,
} expression_kind;

typedef struct expression {
    expression_kind kind;
    char sign;
    place place;
    struct expression *operands, *next;
    size_t operand_count;
    size_t size; ///< The operands of a chain and of the chains inside it, for counting work.
    const sparql_function *function;
    size_t number;    ///< Of a call that compiles a regular expression, among those of the request.
    const char *base; ///< For IRI().
    step *pattern;
} expression;

typedef enum {
    PATH_LINK,
    PATH_OTHER_LINK, ///< Any link but its parts.
    PATH_INVERSE,
    PATH_SEQUENCE,
    PATH_ALTERNATIVE,
    PATH_ZERO_OR_ONE,
    PATH_ZERO_OR_MORE,
    PATH_ONE_OR_MORE,
} path_kind;

typedef struct path {
    path_kind kind;
    place link;
    BRAID_ARRAY(struct path *) parts;
} path;

typedef enum {
    STEP_TRIPLE,
    STEP_PATH,
    STEP_VALUES,
    STEP_PARAMETER,
    STEP_SUBQUERY,
    STEP_KEPT, ///< Its child's solutions, found once for each version of the graph.
    STEP_GROUP,
    STEP_UNION,
    STEP_GRAPH,
    STEP_FILTER,
    // Those above may be taken in any order. Nothing moves across those below.
    STEP_OPTIONAL,
    STEP_MINUS,
    STEP_BIND,
} step_kind;

typedef BRAID_ARRAY(step *) step_list;

/// A part of a pattern. Given some bound variables, it binds more, in each of the ways that it can.
struct step {
    step_kind kind;
    size_t number;              ///< Among the steps of the request.
    place places[TRIPLE_PARTS]; ///< Of a triple. A path has no predicate.
    place name;                 ///< Of a GRAPH, or the variable of a BIND.
    path *path;
    expression *expression;
    step_list children;
    query *subquery;
    size_t parameter;
    variable_list columns; ///< What a table binds, a filter reads, or the right side of a MINUS always binds.
    place_list cells;      ///< Of VALUES, row after row.
    size_t row_count;
    /// SPARQL evaluates a group on its own and then joins it. Binding its variables first gives the same solutions,
    /// except for these, which stay out of its sight and are compared afterwards.
    variable_list hidden;
    bool sees_all;        ///< A group that hides nothing.
    bool is_volatile;     ///< A filter that may answer differently each time.
    bool needs_arguments; ///< It holds a parameter, or mentions a variable that comes from one.
};

static inline bool is_table(const step *one)
{
    return one->kind >= STEP_VALUES && one->kind <= STEP_KEPT;
}

typedef enum {
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_SAMPLE,
    AGGREGATE_GROUP_CONCAT,
} aggregate_kind;

typedef struct {
    aggregate_kind kind;
    bool is_distinct;
    expression *operand; ///< NULL for `*`.
    braid_term separator;
    size_t variable;
} aggregate;

typedef struct {
    expression *expression;
    size_t variable;    ///< Of a GROUP BY key.
    bool is_descending; ///< Of an ORDER BY key.
} key;

typedef struct {
    const char *name; ///< NULL if the request has no name for it.
    size_t bound_at;  ///< When the parser last saw a pattern bind it; 0 if never.
    bool is_from_arguments;
} variable;

/// One SELECT, or the pattern of another form. Each has variables of its own.
struct query {
    BRAID_ARRAY(variable *) variables;
    size_t new_blank_count;
    step *where;
    BRAID_ARRAY(key) group_keys, order_keys;
    BRAID_ARRAY(aggregate) aggregates;
    step *finish; ///< For each solution or group: HAVING, and the expressions of SELECT.
    variable_list columns;
    variable_list in_scope; ///< The named variables of `where`.
    size_t offset, limit;
    bool is_distinct, has_parameters, is_analysed;
};

static inline bool is_grouped(const query *of)
{
    return of->group_keys.count || of->aggregates.count;
}

typedef struct {
    place places[QUAD_PARTS];
} quad_template;

typedef BRAID_ARRAY(quad_template) template_list;

/// FROM and FROM NAMED, or USING and USING NAMED.
typedef struct {
    place_list defaults, named;
    bool is_given;
} dataset;

typedef enum {
    OPERATION_QUERY,
    OPERATION_MODIFY,
    OPERATION_LOAD,
    OPERATION_CREATE,
    OPERATION_CLEAR,
    OPERATION_ADD,
    OPERATION_COPY,
    OPERATION_MOVE,
} operation_kind;

typedef struct {
    operation_kind kind;
    braid_position position;
    size_t first_constant, end_constant;
    query *query;
    dataset dataset;
    template_list deletes, inserts; ///< CONSTRUCT inserts.
    place_list described;
    place source, target;
    const char *file_iri;
    bool is_silent, clears_target, clears_named;
} operation;

typedef struct {
    braid_sparql face;
    braid_arena arena;
    BRAID_ARRAY(operation *) operations;
    BRAID_ARRAY(braid_term) constants;
    BRAID_ARRAY(braid_sparql_parameter) parameters;
    step *kept;
    size_t step_count, regex_count;
} parsed_request;
