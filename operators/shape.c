#include "shape.h"

static size_t add_type(braid_row_shape *shape, braid_type type)
{
    shape->hash = braid_hash_word(shape->hash, type);
    shape->types[shape->width] = type;
    return shape->width++;
}

braid_status braid_row_shape_init(braid_row_shape *shape, const braid_site *site, braid_schema input,
                                  size_t most_computed)
{
    *shape = (braid_row_shape){.types = BRAID_ARENA_NEW(site->arena, braid_type, input.count + most_computed),
                               .values = BRAID_ARENA_NEW(site->arena, braid_value, input.count + most_computed),
                               .computed = BRAID_ARENA_NEW(site->arena, braid_computed, most_computed),
                               .input_width = input.count,
                               .hash = braid_hash_word(site->lineage, input.count)};
    if (!shape->types || !shape->values || !shape->computed)
        return BRAID_ERR_NO_MEMORY;
    for (size_t i = 0; i < input.count; i++)
        add_type(shape, input.fields[i].type);
    return BRAID_OK;
}

size_t braid_row_shape_add(braid_row_shape *shape, const braid_expr *expr, size_t guard)
{
    if (!expr)
        return BRAID_NO_VALUE;
    shape->computed[shape->width - shape->input_width] = (braid_computed){expr, guard};
    shape->hash = braid_expr_hash(braid_hash_word(shape->hash, guard), expr);
    shape->reads_clock |= braid_expr_reads_clock(expr);
    return add_type(shape, expr->type);
}

bool braid_row_shape_fill(braid_row_shape *shape, braid_eval *eval)
{
    braid_value *values = shape->values;
    braid_columns_gather(eval->columns, shape->input_width, eval->at, values);
    const braid_computed *computed = shape->computed;
    for (size_t i = shape->input_width; i < shape->width; i++, computed++) {
        const bool wanted = computed->guard == BRAID_NO_VALUE || braid_is_true(values[computed->guard]);
        values[i] = wanted ? braid_expr_evaluate(computed->expr, eval) : braid_null();
        if (braid_failed(values[i]))
            return false;
    }
    return true;
}
