/// CROSS JOIN UNNEST: a row for each element of a JSON array.
#pragma once

#include "operator.h"

typedef struct {
    size_t input_width;
    const braid_expr *array; ///< JSON, over COLUMN leaves.
} braid_unnest_spec;

/// Emits the input's columns and then the element, as JSON. NULL, JSON's null and an empty array give no rows, and any
/// other value that is not an array is rejected.
braid_status braid_unnest_new(const braid_site *site, const braid_unnest_spec *spec, braid_operator **out);
