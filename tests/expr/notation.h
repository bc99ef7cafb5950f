/// Trees written in prefix notation, since this folder knows no SQL: `(+ 1 (abs -2.5))`, `(cast '1 day' INTERVAL)`.
///
/// Atoms are numbers, 'literals', true, false, null and leaves. A leaf is a letter for its type (b, i, d, t, v, s) and
/// its index: `d2` is a DOUBLE column, and `1.d2` is that field of input 1.
#pragma once

#include "expr/expr.h"
#include "tests/support/support.h"

typedef struct {
    braid_memory memory;
    braid_arena arena;
    braid_error error;
    braid_builder builder;
    braid_eval eval;
} workshop;

/// cmocka's set-up and tear-down of a workshop.
int open_workshop(void **state);
int close_workshop(void **state);
#define WORKSHOP_TEST(test) cmocka_unit_test_setup_teardown(test, open_workshop, close_workshop)

/// NULL if the builder refuses it.
const braid_expr *try_tree(const braid_builder *builder, const char *text);
const braid_expr *tree(workshop *shop, const char *text);

/// A value as JSON output spells it, but with NaN and infinities by name; or "fails: " and the message.
const char *spell(workshop *shop, braid_type type, braid_value value);

/// An expression, and its value as spell() gives it, or "refused: ", the message and any hint.
typedef struct {
    const char *text, *outcome;
} example;

void check_examples(workshop *shop, const example *examples, size_t count);
#define CHECK_EXAMPLES(shop, ...) \
    check_examples(shop, (const example[]){__VA_ARGS__}, BRAID_COUNT(((const example[]){__VA_ARGS__})))

/// One of the values of its type at which arithmetic and comparisons go wrong, a small one, or NULL with a stray cell.
braid_value awkward_value(uint64_t *seed, braid_type type);
