/// UNNEST: a row for each element of a JSON array.
#pragma once

#include "operator.h"

typedef struct {
    size_t input_width;
    const braid_expr *array; ///< JSON, over COLUMN leaves.
    bool keep_empty;         ///< A row with no elements is emitted once, with NULL.
} braid_unnest_spec;

/// Emits the input's columns and then the element, as JSON. NULL, JSON's null and an empty array have no elements, and
/// any other value that is not an array is rejected.
braid_status braid_unnest_new(const braid_site *site, const braid_unnest_spec *spec, braid_operator **out);
