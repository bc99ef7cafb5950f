// Making leaves and nodes: the limits, preparing settings, and folding constants.
#include "build.h"

// Every walk over a tree recurses, and visits a shared node once for each use.
enum { MOST_LEVELS = 5 * BRAID_MAX_NESTING, MOST_NODES = 2 * BRAID_MAX_STATEMENT_BYTES };

const braid_expr *braid_build_constant(const braid_builder *builder, braid_type type, braid_value value)
{
    return braid_build_check(builder, braid_expr_constant(builder->arena, type, value));
}

const braid_expr *braid_build_null(const braid_builder *builder, braid_type type)
{
    return braid_build_constant(builder, type, braid_null());
}

const braid_expr *braid_build_literal(const braid_builder *builder, const char *text, size_t length)
{
    braid_expr *literal =
        braid_build_check(builder, braid_expr_constant(builder->arena, TEXT, braid_bytes(text, length)));
    if (literal)
        literal->is_literal = true;
    return literal;
}

const braid_expr *braid_build_column(const braid_builder *builder, braid_type type, size_t index)
{
    return braid_build_check(builder, braid_expr_column(builder->arena, type, index));
}

const braid_expr *braid_build_field(const braid_builder *builder, braid_type type, size_t input, size_t index)
{
    return braid_build_check(builder, braid_expr_field(builder->arena, type, input, index));
}

static bool all_built(const braid_expr *const *trees, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!trees[i])
            return false;
    return true;
}

const braid_expr **braid_build_list(const braid_builder *builder, const braid_expr *const *trees, size_t count)
{
    if (!all_built(trees, count))
        return NULL;
    return braid_build_check(builder, braid_arena_copy(builder->arena, trees, count * sizeof *trees));
}

const braid_expr **braid_build_prefixed(const braid_builder *builder, const braid_expr *first,
                                        const braid_expr *const *trees, size_t count)
{
    if (!first || !all_built(trees, count))
        return NULL;
    const braid_expr **list =
        braid_build_check(builder, BRAID_ARENA_NEW(builder->arena, const braid_expr *, count + 1));
    for (size_t i = 0; list && i <= count; i++)
        list[i] = i ? trees[i - 1] : first;
    return list;
}

bool braid_expr_all_constant(const braid_expr *const *trees, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (trees[i]->kind != BRAID_EXPR_CONSTANT)
            return false;
    return true;
}

braid_expr *braid_build_start(const braid_builder *builder, const braid_builtin *builtin, braid_type type,
                              const braid_expr *const *arguments, size_t count)
{
    if (!arguments)
        return NULL;
    const braid_expr node = {
        .arguments = arguments,
        .argument_count = (uint32_t)count,
        .kind = builtin->kind ? builtin->kind : BRAID_EXPR_CALL,
        .type = type,
        .name = builtin->name,
        .builtin = builtin,
        .zone = builtin->zoned ? builder->zone : NULL,
    };
    return braid_build_check(builder, braid_arena_copy(builder->arena, &node, sizeof node));
}

// A constant setting that cannot be read, such as a pattern, is refused: it would fail every row.
static bool prepare(const braid_builder *builder, braid_expr *node)
{
    braid_eval eval = {.scratch = builder->arena, .error = builder->error};
    braid_call call = {.count = node->argument_count, .expr = node, .eval = &eval};
    for (size_t i = 0; i < call.count; i++) {
        const braid_expr *argument = node->arguments[i];
        if (node->builtin->settings >> i & 1 && (argument->kind != BRAID_EXPR_CONSTANT || argument->constant.is_null))
            return true;
        call.arguments[i] = argument->constant;
    }
    const braid_value prepared = node->builtin->prepare(&call);
    if (braid_failed(prepared) && builder->error->status == BRAID_ERR_DATA)
        builder->error->status = BRAID_ERR_INVALID;
    node->data = prepared.bytes;
    return !braid_failed(prepared);
}

static bool can_fold(const braid_expr *node)
{
    return !node->traits && !node->builtin->foreign && braid_expr_all_constant(node->arguments, node->argument_count);
}

static const braid_expr *fold(const braid_builder *builder, const braid_expr *node)
{
    braid_arena scratch = {.memory = builder->arena->memory};
    braid_error error;
    const braid_value value = braid_expr_evaluate(node, &(braid_eval){.scratch = &scratch, .error = &error});
    if (!braid_failed(value))
        node = braid_build_constant(builder, node->type, value);
    else if (error.status == BRAID_ERR_NO_MEMORY)
        node = braid_build_check(builder, NULL);
    braid_arena_fini(&scratch);
    return node;
}

const braid_expr *braid_build_finish(const braid_builder *builder, braid_expr *node)
{
    if (!node)
        return NULL;
    if (!braid_expr_flatten(builder->arena, node))
        return braid_build_check(builder, NULL);
    braid_expr_finish(node);
    if (node->depth > MOST_LEVELS)
        return braid_build_fail(builder, BRAID_ERR_LIMIT, "an expression is deeper than the limit of %d operations",
                                MOST_LEVELS);
    if (node->size > MOST_NODES)
        return braid_build_fail(builder, BRAID_ERR_LIMIT, "an expression is larger than the limit of %d operations",
                                MOST_NODES);
    if (node->builtin->prepare && !prepare(builder, node))
        return NULL;
    return can_fold(node) ? fold(builder, node) : node;
}

const braid_expr *braid_build_node(const braid_builder *builder, const braid_builtin *builtin, braid_type type,
                                   const braid_expr *const *arguments, size_t count)
{
    return braid_build_finish(builder, braid_build_start(builder, builtin, type, arguments, count));
}

const braid_expr *braid_build_unary(const braid_builder *builder, const braid_builtin *builtin, braid_type type,
                                    const braid_expr *operand)
{
    return braid_build_node(builder, builtin, type, braid_build_list(builder, &operand, 1), 1);
}
