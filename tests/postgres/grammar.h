/// Random text from a grammar, in two dialects.
///
/// In a pattern, `$name` stands for any one of that rule's choices, and `$Name` for a choice that is made once for the
/// whole text. `{this;that}` is `this` for Braid and `that` for PostgreSQL. `$$`, PostgreSQL's quote, is left alone.
#pragma once

#include "tests/support/support.h"

/// A rule that uses itself has another rule's name as its first choice, which is taken deep in a text.
typedef struct {
    const char *name;
    const char *const *choices; ///< Ends with NULL.
} rule;

#define RULE(name, ...)             \
    {                               \
        name, (const char *const[]) \
        {                           \
            __VA_ARGS__, NULL       \
        }                           \
    }

typedef struct {
    const char *braid, *postgres;
} dialects;

/// Each list of rules ends with one that has no name.
extern const rule value_rules[], expression_rules[], query_rules[];

dialects grammar_expand(braid_arena *arena, uint64_t *seed, const char *pattern);
