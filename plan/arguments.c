#include "arguments.h"

static size_t place_of(const braid_table_function *signature, const char *name)
{
    size_t at = 0;
    while (at < signature->count && !braid_name_equal(name, signature->names[at]))
        at++;
    return at;
}

braid_status braid_arguments_sort(braid_binder *binder, const braid_table_function *signature,
                                  const braid_sql_source *call, const braid_sql_expr **given)
{
    for (size_t i = 0; i < call->arguments.count; i++) {
        const braid_sql_argument *argument = &call->arguments.items[i];
        const char *name = argument->name.text;
        const size_t at = name ? place_of(signature, name) : i;
        if (at >= signature->count && name)
            return braid_refuse(binder, argument->name.position, signature->usage, "%s has no argument \"%s\"",
                                signature->function, name);
        if (at >= signature->count || given[at])
            return braid_refuse(binder, argument->value->position, signature->usage, "%s has an argument too many",
                                signature->function);
        given[at] = argument->value;
    }
    return BRAID_OK;
}

braid_status braid_argument_bind_constant(braid_binder *binder, const braid_sql_expr *given, braid_type type,
                                          const char *name, braid_value *out)
{
    if (!given)
        return BRAID_OK;
    const braid_expr *bound = braid_bind_as(binder, (braid_scope){0}, given, type, name);
    BRAID_NEED(binder, bound);
    *out = bound->kind == BRAID_EXPR_CONSTANT && !bound->constant.is_null ? bound->constant : braid_null();
    return BRAID_OK;
}
