/// The form of the rows that an operator keeps: its input's columns, and then values that it computes from them.
#pragma once

#include "operator.h"
#include "saving.h"

/// In place of a position in the row.
#define BRAID_NO_VALUE SIZE_MAX

typedef struct {
    const braid_expr *expr;
    size_t guard; ///< The value is NULL, and not computed, unless the one at this position is true.
} braid_computed;

/// It lives in a plan's arena.
typedef struct {
    braid_type *types;
    braid_value *values; ///< Room for one row.
    braid_computed *computed;
    size_t input_width, width;
    uint64_t hash; ///< Of the lineage, the types and the expressions.
    bool reads_clock;
} braid_row_shape;

/// The input's columns, with room to add up to `most_computed` values.
braid_status braid_row_shape_init(braid_row_shape *shape, const braid_site *site, braid_schema input,
                                  size_t most_computed);

/// Add a value and return its position, or BRAID_NO_VALUE if `expr` is NULL. `guard` may be BRAID_NO_VALUE.
size_t braid_row_shape_add(braid_row_shape *shape, const braid_expr *expr, size_t guard);

/// Fill `values` from the row that `eval` is on. False if an expression failed.
bool braid_row_shape_fill(braid_row_shape *shape, braid_eval *eval);

/// The fingerprint of an operator of this class, from a hash of all that its state depends on.
static inline uint64_t braid_operator_fingerprint(const braid_operator_class *class, uint64_t hash)
{
    return braid_hash_bytes(hash, class->name, strlen(class->name)) | 1;
}

/// The same for one whose state depends on a shape and one more word.
static inline uint64_t braid_row_shape_fingerprint(const braid_row_shape *shape, const braid_operator_class *class,
                                                   uint64_t word)
{
    return braid_operator_fingerprint(class, braid_hash_word(shape->hash, word));
}
