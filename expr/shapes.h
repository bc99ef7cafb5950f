/// Kernels for the operators that matter most, stamped out from one inline function each.
#pragma once

#include "builtin.h"

/// The value of `expr`, which is of this `kind` if that is a leaf's.
BRAID_INLINE braid_value braid_operand_read(braid_expr_kind kind, const braid_expr *expr, braid_eval *eval)
{
    switch (kind) {
    case BRAID_EXPR_CONSTANT:
        return expr->constant;
    case BRAID_EXPR_COLUMN:
        return braid_column_get(&eval->columns[expr->index], eval->at);
    case BRAID_EXPR_FIELD:
        return eval->rows[expr->input][expr->index];
    default:
        return braid_expr_evaluate(expr, eval);
    }
}

/// The result of a binary operator whose left operand is NULL or has failed. The right one may fail yet.
braid_value braid_operator_skip(const braid_expr *expr, braid_eval *eval, braid_value left) __attribute__((cold));

#define SHAPED_KERNEL(name, operation, left, right)                                     \
    static braid_value name(const braid_expr *expr, braid_eval *eval)                   \
    {                                                                                   \
        const braid_value a = braid_operand_read(left, expr->arguments[0], eval);       \
        if (BRAID_UNLIKELY(a.is_null))                                                  \
            return (right) == BRAID_EXPR_CALL ? braid_operator_skip(expr, eval, a) : a; \
        const braid_value b = braid_operand_read(right, expr->arguments[1], eval);      \
        if ((right) != BRAID_EXPR_CONSTANT && BRAID_UNLIKELY(b.is_null))                \
            return b;                                                                   \
        return operation(expr, eval, a, b);                                             \
    }

/// Define `operation`_shapes from `braid_value operation(expr, eval, a, b)`, which is never given NULL.
#define DEFINE_SHAPES(operation)                                                                  \
    SHAPED_KERNEL(operation##_general, operation, BRAID_EXPR_CALL, BRAID_EXPR_CALL)               \
    SHAPED_KERNEL(operation##_tree_constant, operation, BRAID_EXPR_CALL, BRAID_EXPR_CONSTANT)     \
    SHAPED_KERNEL(operation##_column_constant, operation, BRAID_EXPR_COLUMN, BRAID_EXPR_CONSTANT) \
    SHAPED_KERNEL(operation##_field_constant, operation, BRAID_EXPR_FIELD, BRAID_EXPR_CONSTANT)   \
    SHAPED_KERNEL(operation##_column_column, operation, BRAID_EXPR_COLUMN, BRAID_EXPR_COLUMN)     \
    SHAPED_KERNEL(operation##_field_field, operation, BRAID_EXPR_FIELD, BRAID_EXPR_FIELD)         \
    static braid_kernel *const operation##_shapes[SHAPE_COUNT] = {                                \
        operation##_general,        operation##_tree_constant, operation##_column_constant,       \
        operation##_field_constant, operation##_column_column, operation##_field_field}

static inline bool braid_expr_is_comparison(const braid_expr *expr)
{
    return expr->kind >= BRAID_EXPR_EQUAL && expr->kind <= BRAID_EXPR_GREATER_EQUAL;
}

BRAID_INLINE bool braid_integers_are(braid_expr_kind relation, int64_t a, int64_t b)
{
    switch (relation) {
    case BRAID_EXPR_EQUAL:
        return a == b;
    case BRAID_EXPR_NOT_EQUAL:
        return a != b;
    case BRAID_EXPR_LESS:
        return a < b;
    case BRAID_EXPR_LESS_EQUAL:
        return a <= b;
    case BRAID_EXPR_GREATER:
        return a > b;
    default:
        return a >= b;
    }
}

/// Without a branch. NaN equals itself and is greater than every number.
BRAID_INLINE bool braid_reals_are(braid_expr_kind relation, double a, double b)
{
    const bool at_most = (a <= b) | (isnan(b) != 0), at_least = (a >= b) | (isnan(a) != 0);
    switch (relation) {
    case BRAID_EXPR_EQUAL:
        return at_most & at_least;
    case BRAID_EXPR_NOT_EQUAL:
        return !(at_most & at_least);
    case BRAID_EXPR_LESS:
        return !at_least;
    case BRAID_EXPR_LESS_EQUAL:
        return at_most;
    case BRAID_EXPR_GREATER:
        return !at_most;
    default:
        return at_least;
    }
}

/// The comparisons, for code that is stamped out for each: `X(name, operator, kind)`.
#define EACH_RELATION(X)                       \
    X(equal, "=", BRAID_EXPR_EQUAL)            \
    X(not_equal, "<>", BRAID_EXPR_NOT_EQUAL)   \
    X(less, "<", BRAID_EXPR_LESS)              \
    X(less_equal, "<=", BRAID_EXPR_LESS_EQUAL) \
    X(greater, ">", BRAID_EXPR_GREATER)        \
    X(greater_equal, ">=", BRAID_EXPR_GREATER_EQUAL)
