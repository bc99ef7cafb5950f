/// UNION ALL: the rows of any number of inputs, as they come.
#pragma once

#include "operator.h"

typedef struct {
    size_t width; ///< Every input has these leading columns, of the same types.
} braid_union_spec;

braid_status braid_union_new(const braid_site *site, const braid_union_spec *spec, braid_operator **out);
