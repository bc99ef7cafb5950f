// The six comparisons, BETWEEN and IN.
#include "build.h"
#include "shapes.h"

BRAID_INLINE bool bytes_are(braid_expr_kind relation, braid_value a, braid_value b)
{
    if (relation == BRAID_EXPR_EQUAL || relation == BRAID_EXPR_NOT_EQUAL)
        return braid_value_same(BYTES, a, b) == (relation == BRAID_EXPR_EQUAL);
    return braid_integers_are(relation, braid_value_compare(BYTES, a, b), 0);
}

#define DEFINE_COMPARISON(name, holds)                                                                               \
    BRAID_INLINE braid_value name(BRAID_UNUSED const braid_expr *expr, BRAID_UNUSED braid_eval *eval, braid_value a, \
                                  braid_value b)                                                                     \
    {                                                                                                                \
        return braid_integer(holds);                                                                                 \
    }                                                                                                                \
    DEFINE_SHAPES(name)

#define DEFINE_RELATION(name, symbol, relation)                                             \
    DEFINE_COMPARISON(integers_##name, braid_integers_are(relation, a.integer, b.integer)); \
    DEFINE_COMPARISON(reals_##name, braid_reals_are(relation, a.real, b.real));             \
    DEFINE_COMPARISON(bytes_##name, bytes_are(relation, a, b));

EACH_RELATION(DEFINE_RELATION)

#define COMPARISON(symbol, relation, type, operation) \
    {symbol, BOOLEAN, {type, type}, .shapes = operation##_shapes, .kind = (relation), .never_fails = true},

#define COMPARISONS(name, symbol, relation)                  \
    COMPARISON(symbol, relation, BIGINT, integers_##name)    \
    COMPARISON(symbol, relation, DOUBLE, reals_##name)       \
    COMPARISON(symbol, relation, TIMESTAMP, integers_##name) \
    COMPARISON(symbol, relation, INTERVAL, integers_##name)  \
    COMPARISON(symbol, relation, TEXT, bytes_##name)         \
    COMPARISON(symbol, relation, BOOLEAN, integers_##name)   \
    COMPARISON(symbol, relation, BYTES, bytes_##name)        \
    COMPARISON(symbol, relation, GEOMETRY, bytes_##name)

const braid_builtin braid_comparison_builtins[] = {EACH_RELATION(COMPARISONS){0}};

// ---- BETWEEN --------------------------------------------------------------------------------------------------------

// A larger operand is not worth evaluating twice, and BETWEENs within BETWEENs would double at each level.
enum { MOST_REPEATED_NODES = 32 };

static braid_value lies_between(const braid_expr *expr, braid_eval *eval)
{
    const braid_value value = braid_expr_evaluate(expr->arguments[0], eval);
    if (braid_failed(value))
        return value;
    bool unknown = false;
    for (size_t i = 1; i <= 2; i++) {
        const braid_value bound = braid_expr_evaluate(expr->arguments[i], eval);
        if (braid_failed(bound))
            return bound;
        const int order = braid_value_compare(expr->arguments[0]->type, value, bound);
        if (value.is_null || bound.is_null)
            unknown = true;
        else if (i == 1 ? order < 0 : order > 0)
            return braid_integer(false);
    }
    return unknown ? braid_null() : braid_integer(true);
}

const braid_expr *braid_build_between(const braid_builder *builder, const braid_expr *operand, const braid_expr *low,
                                      const braid_expr *high)
{
    static const braid_builtin form = {"between", .kernel = lies_between, .never_fails = true};
    if (operand && !operand->traits && operand->size <= MOST_REPEATED_NODES) {
        const braid_expr *above = high ? braid_build_binary(builder, ">=", operand, low) : NULL;
        const braid_expr *below = above ? braid_build_binary(builder, "<=", operand, high) : NULL;
        return braid_build_and(builder, (const braid_expr *[]){above, below}, 2);
    }
    const braid_expr **arguments = braid_build_list(builder, (const braid_expr *[]){operand, low, high}, 3);
    if (!braid_build_peers(builder, arguments, 3, "BETWEEN"))
        return NULL;
    return braid_build_node(builder, &form, BOOLEAN, arguments, 3);
}

// ---- IN -------------------------------------------------------------------------------------------------------------

/// The items of an IN that are all constants. Linear probing, at most a quarter full; an empty slot is NULL.
typedef struct {
    size_t mask;
    braid_value otherwise; ///< FALSE, or NULL if an item is.
    braid_value slots[];
} constant_set;

static size_t find_slot(const constant_set *set, braid_type type, braid_value value)
{
    size_t slot = braid_value_hash(0, type, value) & set->mask;
    while (!set->slots[slot].is_null && !braid_value_same(type, set->slots[slot], value))
        slot = (slot + 1) & set->mask;
    return slot;
}

static constant_set *make_set(braid_arena *arena, const braid_expr *const *items, size_t count)
{
    size_t size = 8;
    while (size < 4 * count)
        size *= 2;
    constant_set *set = braid_arena_zeroed(arena, sizeof *set + size * sizeof *set->slots);
    if (!set)
        return NULL;
    set->mask = size - 1;
    for (size_t i = 0; i < size; i++)
        set->slots[i] = braid_null();
    for (size_t i = 0; i < count; i++) {
        set->otherwise.is_null |= items[i]->constant.is_null;
        set->slots[find_slot(set, items[i]->type, items[i]->constant)] = items[i]->constant;
    }
    return set;
}

static braid_value is_among(const braid_expr *expr, braid_eval *eval)
{
    const braid_type type = expr->arguments[0]->type;
    const braid_value value = braid_expr_evaluate(expr->arguments[0], eval);
    if (value.is_null)
        return value;
    const constant_set *set = expr->data;
    if (set)
        return set->slots[find_slot(set, type, value)].is_null ? set->otherwise : braid_integer(true);
    uint32_t any_null = 0;
    for (size_t i = 1; i < expr->argument_count; i++) {
        const braid_value item = braid_expr_evaluate(expr->arguments[i], eval);
        if (braid_failed(item))
            return item;
        if (braid_value_same(type, value, item))
            return braid_integer(true);
        any_null |= item.is_null;
    }
    return any_null ? braid_null() : braid_integer(false);
}

const braid_expr *braid_build_in(const braid_builder *builder, const braid_expr *operand,
                                 const braid_expr *const *items, size_t count)
{
    static const braid_builtin form = {"in", .kernel = is_among, .settings = ~1U, .cost_ns = 8, .never_fails = true};
    if (count == 1)
        return braid_build_binary(builder, "=", operand, items[0]);
    const braid_expr **arguments = braid_build_prefixed(builder, operand, items, count);
    if (!braid_build_peers(builder, arguments, count + 1, "IN"))
        return NULL;
    braid_expr *node = braid_build_start(builder, &form, BOOLEAN, arguments, count + 1);
    if (node && braid_expr_all_constant(arguments + 1, count)) {
        node->data = braid_build_check(builder, make_set(builder->arena, arguments + 1, count));
        if (!node->data)
            return NULL;
    }
    return braid_build_finish(builder, node);
}
