// Changes of type that need not be written.
#include "build.h"

static bool can_coerce(const braid_expr *operand, braid_type type)
{
    return operand->type == type || braid_expr_is_untyped(operand) || (operand->type == BIGINT && type == DOUBLE);
}

const braid_expr *braid_build_coerce(const braid_builder *builder, const braid_expr *operand, braid_type type,
                                     const char *place)
{
    if (!operand || can_coerce(operand, type))
        return braid_build_cast(builder, operand, type);
    (void)braid_fail(builder->error, BRAID_ERR_INVALID, "%s must be %s, not %s", place, braid_type_name(type),
                     braid_type_name(operand->type));
    braid_cast_hint(builder->error, operand->type, type);
    return NULL;
}

const braid_expr *braid_build_assign(const braid_builder *builder, const braid_expr *operand, braid_type type,
                                     const char *column)
{
    if (!operand)
        return NULL;
    if (!can_coerce(operand, type) && type != TEXT && !(operand->type == DOUBLE && type == BIGINT)) {
        (void)braid_fail(builder->error, BRAID_ERR_INVALID, "column \"%s\" is %s, but the value is %s", column,
                         braid_type_name(type), braid_type_name(operand->type));
        braid_cast_hint(builder->error, operand->type, type);
        return NULL;
    }
    const braid_expr *stored = braid_build_cast(builder, operand, type);
    if (!stored && builder->error->status != BRAID_ERR_NO_MEMORY)
        braid_error_prefix(builder->error, "column \"%s\"", column);
    return stored;
}

const braid_expr *braid_build_settled(const braid_builder *builder, const braid_expr *operand)
{
    return operand && braid_expr_is_untyped(operand) ? braid_build_cast(builder, operand, TEXT) : operand;
}

braid_type braid_build_common_type(const braid_builder *builder, const braid_expr *const *operands, size_t count,
                                   const char *place)
{
    const braid_expr *widest = NULL;
    for (size_t i = 0; i < count; i++) {
        const braid_expr *operand = operands[i];
        if (!operand)
            return BRAID_TYPE_NULL;
        if (!widest || can_coerce(widest, operand->type)) {
            widest = braid_expr_is_untyped(operand) ? widest : operand;
        } else if (!can_coerce(operand, widest->type)) {
            (void)braid_fail(builder->error, BRAID_ERR_INVALID, "%s cannot mix %s and %s", place,
                             braid_type_name(widest->type), braid_type_name(operand->type));
            braid_error_hint(builder->error, "Give them one type, with CAST(... AS type).");
            return BRAID_TYPE_NULL;
        }
    }
    return widest ? widest->type : TEXT;
}

bool braid_build_unify(const braid_builder *builder, const braid_expr **trees, size_t count, const char *place)
{
    const braid_type type = trees ? braid_build_common_type(builder, trees, count, place) : BRAID_TYPE_NULL;
    if (type == BRAID_TYPE_NULL)
        return false;
    for (size_t i = 0; i < count; i++) {
        trees[i] = braid_build_cast(builder, trees[i], type);
        if (!trees[i])
            return false;
    }
    return true;
}

bool braid_build_comparable(const braid_builder *builder, braid_type type, const char *place)
{
    if (type != JSON)
        return true;
    (void)braid_fail(builder->error, BRAID_ERR_INVALID, "%s cannot compare JSON", place);
    braid_error_hint(builder->error, "Take the value out with ->>, or add CAST(... AS type).");
    return false;
}

bool braid_build_peers(const braid_builder *builder, const braid_expr **trees, size_t count, const char *place)
{
    return braid_build_unify(builder, trees, count, place) && braid_build_comparable(builder, trees[0]->type, place);
}
