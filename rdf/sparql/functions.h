/// The functions, casts and operators whose arguments are all evaluated first.
#pragma once

#include "runner.h"

typedef struct {
    runner *runner;
    const expression *site;
    value *arguments; ///< Each is of the kind that the function takes.
    size_t count;
    int variant;
} function_call;

enum { TAKES_ANY_NUMBER = 1, IS_VOLATILE = 2, COMPILES_REGEX = 4, NEEDS_BASE = 8 };

struct sparql_function {
    const char *name;
    /// A letter for each argument: `a` any term, `l` a literal, `n` a number, `d` a time or date, `s` a plain string,
    /// `t` text with or without a language.
    const char *takes;
    size_t least;
    value (*apply)(const function_call *call);
    int variant; ///< Tells apart those that share `apply`.
    unsigned traits;
};

/// Each ends with one that has no name.
extern const sparql_function braid_sparql_term_functions[], braid_sparql_text_functions[],
    braid_sparql_regex_functions[];

/// NULL if there is none. `nearest`, unless it is NULL, is offered all the names.
const sparql_function *braid_sparql_function_named(const char *name, braid_nearest *nearest);

/// The value of a term whose strings last as long as `scratch`.
value braid_solution_term(runner *self, braid_term term);

/// Start building a text in the runner's buffer; and make that a string, with a language unless that is NULL.
braid_buffer *braid_solution_start_text(runner *self);
value braid_solution_finish_text(runner *self, const char *language);

static inline value text_value(runner *self, const char *text, size_t length, const char *language)
{
    return braid_solution_term(self, (braid_term){BRAID_TERM_LITERAL, text, length, NULL, language});
}
