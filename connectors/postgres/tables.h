/// Finding the tables and columns that users name. A name goes to the server only as a parameter, and is put into SQL
/// only as the server has quoted it.
#pragma once

#include "connection.h"

typedef struct {
    const char *name;   ///< As it was asked for.
    const char *quoted; ///< With its schema.
    const char *schema; ///< Quoted, as is the next.
    const char *own_name;
    const char *comment; ///< Empty if it has none.
    bool exists;         ///< If not, the names are those that it would be made with.
} braid_postgres_table;

/// `name` is "table" or "schema.table", as it is spelled or else in lower case. The texts are in `arena`.
braid_status braid_postgres_find_table(braid_postgres *server, const char *name, braid_arena *arena,
                                       braid_postgres_table *out, braid_error *error);

typedef struct {
    const char *name, *quoted, *literal;
    const char *type; ///< That a domain stands on; such as "int8".
} braid_postgres_column;

typedef BRAID_ARRAY(braid_postgres_column) braid_postgres_columns;

braid_status braid_postgres_list_columns(braid_postgres *server, const braid_postgres_table *table, braid_arena *arena,
                                         braid_postgres_columns *out, braid_error *error);

/// The column with that spelling, or else in any letter case; or NULL.
const braid_postgres_column *braid_postgres_find_column(const braid_postgres_columns *columns, const char *name);
