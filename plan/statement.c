// The names, values and conditions of INSERT and DELETE.
#include "binder.h"

braid_status braid_plan_find_column(braid_schema schema, const char *owner, braid_sql_name column, size_t *out,
                                    braid_error *error)
{
    for (*out = 0; *out < schema.count; ++*out)
        if (braid_name_equal(schema.fields[*out].name, column.text))
            return BRAID_OK;
    braid_nearest nearest = {.wanted = column.text};
    for (size_t i = 0; i < schema.count; i++)
        braid_nearest_offer(&nearest, schema.fields[i].name);
    braid_error_set(error, BRAID_ERR_NOT_FOUND, column.position, "\"%s\" has no column \"%s\"", owner, column.text);
    if (nearest.best)
        braid_error_hint(error, "Try the column \"%s\".", nearest.best);
    else if (schema.count)
        braid_error_hint(error, "Name one of its columns, such as \"%s\".", schema.fields[0].name);
    return BRAID_ERR_NOT_FOUND;
}

static braid_status evaluate(const braid_builder *builder, const braid_sql_expr *expr, braid_field column,
                             int64_t now_us, braid_value *out)
{
    braid_binder binder = braid_binder_over(builder);
    const braid_expr *value =
        braid_build_assign(builder, braid_bind(&binder, (braid_scope){0}, expr, "VALUES"), column.type, column.name);
    BRAID_NEED(&binder, value);
    *out =
        braid_expr_evaluate(value, &(braid_eval){.scratch = builder->arena, .error = builder->error, .now_us = now_us});
    BRAID_NEED(&binder, !braid_failed(*out));
    return BRAID_OK;
}

/// The value of a literal, without building a tree: long scripts are made of these. False if it takes more.
static bool read_literal(const braid_builder *builder, const braid_sql_expr *expr, braid_type type, braid_value *out)
{
    if (expr->kind == BRAID_SQL_CAST && expr->type == type && expr->arguments.items[0]->type == BRAID_TYPE_TEXT)
        expr = expr->arguments.items[0];
    if (expr->kind != BRAID_SQL_LITERAL)
        return false;
    *out = expr->type == BRAID_TYPE_NULL ? braid_null() : expr->value;
    if (expr->type == type || expr->type == BRAID_TYPE_NULL)
        return true;
    if (expr->type == BRAID_TYPE_TEXT)
        return braid_value_parse(type, out->bytes, out->length, builder->zone, builder->arena, out, builder->error) ==
               BRAID_OK;
    *out = braid_real((double)out->integer);
    return expr->type == BRAID_TYPE_BIGINT && type == BRAID_TYPE_DOUBLE;
}

braid_status braid_plan_value(const braid_builder *builder, const braid_sql_expr *expr, braid_field column,
                              int64_t now_us, braid_value *out)
{
    if (read_literal(builder, expr, column.type, out))
        return BRAID_OK;
    const braid_status status = evaluate(builder, expr, column, now_us, out);
    if (status != BRAID_OK)
        braid_error_place(builder->error, expr->position);
    return status;
}

braid_status braid_plan_condition(const braid_builder *builder, const braid_sql_expr *where,
                                  const braid_relation *relation, const braid_expr **out)
{
    braid_binder binder = braid_binder_over(builder);
    braid_scope scope;
    BRAID_TRY(braid_scope_of(&binder, relation, &scope));
    *out = where ? braid_bind_as(&binder, scope, where, BRAID_TYPE_BOOLEAN, "WHERE")
                 : braid_build_constant(builder, BRAID_TYPE_BOOLEAN, braid_integer(1));
    BRAID_NEED(&binder, *out);
    return BRAID_OK;
}
