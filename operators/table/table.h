/// Tables, and looking rows up in them.
#pragma once

#include "../operator.h"

typedef struct {
    braid_schema schema; ///< The leading columns of its input's rows. The names are for messages.
    const size_t *key;   ///< The columns of the primary key.
    size_t key_count;    ///< 0 to keep every row.
} braid_table_spec;

/// A row replaces the one with its key. With BRAID_ROW_DELETE it removes that one, or where there is no key the oldest
/// that is the same in every column. A row that is late, or has a NULL in its key, is rejected.
///
/// It emits each change as a delete of the old row and then an insert of the new. `replay` emits the rows in the order
/// in which they were last written, with the turn's sequence number and no time.
braid_status braid_table_new(const braid_site *site, const braid_table_spec *spec, braid_operator **out);

typedef struct {
    size_t stream_width;         ///< The leading columns of input 0, which it passes on.
    braid_schema table;          ///< The columns of input 1.
    const braid_expr *condition; ///< Over FIELD leaves of the two inputs. NULL for the product.
    bool keep_unmatched;         ///< LEFT JOIN.
    bool table_first;            ///< The two inputs are wired the other way round. FIELD leaves are not affected.
} braid_lookup_spec;

/// Joins each row of input 0 to the table whose changes are input 1 (BRAID_WIRE_CHANGES), as that is when the row
/// comes. It emits the row's columns and then the table's, with the row's stamp, and matches come in the table's order.
///
/// Its index is only a copy of the table, so it has no fingerprint and saves nothing: a new lookup is given the
/// table's `replay`, unless it can adopt the copy of the one that it replaces.
braid_status braid_lookup_new(const braid_site *site, const braid_lookup_spec *spec, braid_operator **out);
