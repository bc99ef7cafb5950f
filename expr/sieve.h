/// A sieve is a short program that is run on 64 candidates at a time, one word of `alive`.
///
/// Each step gives 64 numbers or a mask. A mask has a bit for each candidate for which its condition may be true. With
/// no NOT among the steps, it does not matter what a NULL's cell makes of a comparison: that one was not true anyway.
///
/// A candidate for which any step might fail is in doubt, and is kept whatever the masks say. A DOUBLE step that might
/// fail gives a number that is not finite, which every later step hands on, until CHECK_FINITE raises the doubt.
#pragma once

#include "expr.h"

enum { SIEVE_STEPS = 64, SIEVE_WIDTH = 64 };

typedef enum {
    STEP_LANE,
    STEP_FIXED,      ///< A number that is the same for all candidates.
    STEP_FIXED_MASK, ///< A condition that is.
    STEP_UNKNOWN,    ///< A condition that has no vector form, and cannot fail.

    // The rest compute from earlier steps.
    STEP_AND,
    STEP_OR,

    STEP_ADD_INTEGERS,
    STEP_SUBTRACT_INTEGERS,
    STEP_MULTIPLY_INTEGERS,
    STEP_DIVIDE_INTEGERS,
    STEP_NEGATE_INTEGER,
    STEP_INTEGER_MAGNITUDE,
    STEP_CHECK_TIME,
    STEP_INTEGERS_EQUAL,
    STEP_INTEGERS_DIFFER,
    STEP_INTEGER_LESS,
    STEP_INTEGER_AT_MOST,

    STEP_ADD_REALS,
    STEP_SUBTRACT_REALS,
    STEP_MULTIPLY_REALS,
    STEP_DIVIDE_REALS,
    STEP_NEGATE_REAL,
    STEP_REAL_MAGNITUDE,
    STEP_SQUARE_ROOT,
    STEP_TO_REAL,
    STEP_CHECK_FINITE,
    STEP_REALS_EQUAL,
    STEP_REALS_DIFFER,
    STEP_REAL_LESS,
    STEP_REAL_AT_MOST,
} braid_sieve_action;

typedef struct {
    braid_sieve_action action;
    uint8_t left, right;    ///< Earlier steps.
    size_t lane;            ///< Of a LANE.
    const braid_expr *expr; ///< What it computes; NULL for a check, or for a part of an AND or OR.
} braid_sieve_step;

/// The last step gives the condition's mask.
struct braid_sieve {
    size_t count;
    braid_sieve_step steps[];
};
