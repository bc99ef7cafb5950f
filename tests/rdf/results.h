/// Expected and actual answers in one form, and whether two are the same but for the labels of blank nodes.
#pragma once

#include "rdf/rdf.h"
#include "tests/support/support.h"

enum { MOST_CELLS = 16, MOST_ROWS = 128 };

/// Each cell is a term as Turtle spells it, or NULL. A truth is one row, in the column "boolean".
typedef struct {
    braid_arena *arena;
    const char *columns[MOST_CELLS];
    const char *rows[MOST_ROWS][MOST_CELLS];
    size_t row_count;
} results;

/// Results that are to be compared start with the same `columns`.
void results_add_answer(results *out, const braid_sparql_answer *answer);
void results_add_quads(results *out, const braid_graph *graph);
void results_add_file(results *out, const char *path, bool are_triples); ///< .srx, .srj, .rdf or .ttl
bool results_same(const results *a, const results *b, bool in_order);
