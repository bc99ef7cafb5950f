/// The columns that an operator only carries, and moving held rows to a plan that carries others.
#pragma once

#include "operator.h"

/// The columns that are held of one input's rows.
struct braid_cargo {
    braid_schema schema;
    const uint64_t *origins; ///< For each: a hash of how it is made from the sources' columns.
};

/// Where an heir finds each of its columns of one input in the rows that it inherits.
struct braid_transfer {
    braid_operator *heir;
    size_t *places; ///< SIZE_MAX for a column that they lack.
    size_t count;
    const char *lacking; ///< The name of the first such, or NULL.
};

/// Write an inherited row's columns as the heir holds them. Their bytes are not copied.
void braid_transfer_row(const braid_transfer *transfer, const braid_value *from, braid_value *to);

/// A hash of an expression over these columns that does not depend on their positions.
uint64_t braid_cargo_hash(const braid_cargo *cargo, uint64_t seed, const braid_expr *expr);

/// Give `old`'s state to the new operator `self`, which has the same kinship. `old` is fit only to be finished.
braid_status braid_operator_inherit(braid_operator *self, braid_operator *old, braid_turn *turn);
