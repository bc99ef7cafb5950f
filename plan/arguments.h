/// The arguments of table functions.
#pragma once

#include "binder.h"

/// A table function's arguments after its first, in the order that they have when they are not named.
typedef struct {
    const char *function;
    const char *const *names;
    size_t count;
    const char *usage; ///< A hint.
} braid_table_function;

/// Put each of the call's arguments at its place in `given`, which starts as NULLs.
braid_status braid_arguments_sort(braid_binder *binder, const braid_table_function *signature,
                                  const braid_sql_source *call, const braid_sql_expr **given);

/// The value of an argument that has to be a constant: NULL if it is not one. `*out` stays if it was not given.
braid_status braid_argument_bind_constant(braid_binder *binder, const braid_sql_expr *given, braid_type type,
                                          const char *name, braid_value *out);
