// Leaves, and what can be done with a tree of any kind.
#include "build.h"
#include "shapes.h"

enum { KERNEL_COST_NS = 2, BODY_COST_NS = 20 };

static braid_value read_constant(const braid_expr *expr, braid_eval *eval)
{
    return braid_operand_read(BRAID_EXPR_CONSTANT, expr, eval);
}

static braid_value read_column(const braid_expr *expr, braid_eval *eval)
{
    return braid_operand_read(BRAID_EXPR_COLUMN, expr, eval);
}

static braid_value read_field(const braid_expr *expr, braid_eval *eval)
{
    return braid_operand_read(BRAID_EXPR_FIELD, expr, eval);
}

static braid_operand_shape shape_of(const braid_expr *left, const braid_expr *right)
{
    if (right->kind == BRAID_EXPR_CONSTANT && !right->constant.is_null)
        return left->kind == BRAID_EXPR_COLUMN  ? SHAPE_COLUMN_CONSTANT
               : left->kind == BRAID_EXPR_FIELD ? SHAPE_FIELD_CONSTANT
                                                : SHAPE_TREE_CONSTANT;
    if (left->kind == BRAID_EXPR_COLUMN && right->kind == BRAID_EXPR_COLUMN)
        return SHAPE_COLUMN_COLUMN;
    return left->kind == BRAID_EXPR_FIELD && right->kind == BRAID_EXPR_FIELD ? SHAPE_FIELD_FIELD : SHAPE_GENERAL;
}

static braid_kernel *kernel_of(const braid_expr *node)
{
    const braid_builtin *builtin = node->builtin;
    if (builtin->shapes)
        return builtin->shapes[shape_of(node->arguments[0], node->arguments[1])];
    return builtin->kernel ? builtin->kernel : braid_call_body;
}

static uint32_t add_capped(uint32_t a, uint32_t b)
{
    return a > UINT32_MAX - b ? UINT32_MAX : a + b;
}

void braid_expr_finish(braid_expr *node)
{
    const braid_builtin *builtin = node->builtin;
    node->traits = node->cost_ns = 0;
    node->depth = node->size = 1;
    if (builtin) {
        node->kernel = kernel_of(node);
        node->traits = builtin->traits;
        node->cost_ns = builtin->cost_ns ? builtin->cost_ns : builtin->body ? BODY_COST_NS : KERNEL_COST_NS;
    }
    for (size_t i = 0; i < node->argument_count; i++) {
        const braid_expr *argument = node->arguments[i];
        node->traits |= argument->traits;
        node->cost_ns = add_capped(node->cost_ns, argument->cost_ns);
        node->size = add_capped(node->size, argument->size);
        node->depth = BRAID_MAX(node->depth, argument->depth + 1);
    }
}

bool braid_expr_flatten(braid_arena *arena, braid_expr *node)
{
    if (node->kind != BRAID_EXPR_AND && node->kind != BRAID_EXPR_OR)
        return true;
    size_t count = 0;
    for (size_t i = 0; i < node->argument_count; i++)
        count += node->arguments[i]->kind == node->kind ? node->arguments[i]->argument_count : 1;
    if (count == node->argument_count)
        return true;
    const braid_expr **flat = BRAID_ARENA_NEW(arena, const braid_expr *, count), **next = flat;
    if (!flat)
        return false;
    for (size_t i = 0; i < node->argument_count; i++) {
        const braid_expr *argument = node->arguments[i];
        if (argument->kind == node->kind)
            next = mempcpy(next, argument->arguments, argument->argument_count * sizeof *next);
        else
            *next++ = argument;
    }
    node->arguments = flat;
    node->argument_count = (uint32_t)count;
    return true;
}

static const braid_expr *keep(braid_arena *arena, braid_expr node)
{
    braid_expr_finish(&node);
    return braid_arena_copy(arena, &node, sizeof node);
}

const braid_expr *braid_expr_constant(braid_arena *arena, braid_type type, braid_value value)
{
    if (value.is_null) {
        value = braid_null();
    } else if (braid_type_has_bytes(type)) {
        value.bytes = braid_arena_string(arena, value.bytes, value.length);
        if (!value.bytes)
            return NULL;
    }
    return keep(arena,
                (braid_expr){.kernel = read_constant, .kind = BRAID_EXPR_CONSTANT, .type = type, .constant = value});
}

const braid_expr *braid_expr_column(braid_arena *arena, braid_type type, size_t index)
{
    return keep(arena,
                (braid_expr){.kernel = read_column, .kind = BRAID_EXPR_COLUMN, .type = type, .index = (uint32_t)index});
}

const braid_expr *braid_expr_field(braid_arena *arena, braid_type type, size_t input, size_t index)
{
    return keep(arena, (braid_expr){.kernel = read_field,
                                    .kind = BRAID_EXPR_FIELD,
                                    .type = type,
                                    .input = (uint32_t)input,
                                    .index = (uint32_t)index});
}

const braid_expr *braid_expr_wrap(braid_arena *arena, const braid_expr *inner, braid_kernel *kernel, size_t index)
{
    const braid_expr *const *arguments = inner ? braid_arena_copy(arena, &inner, sizeof inner) : NULL;
    if (!arguments)
        return NULL;
    return keep(arena, (braid_expr){.kernel = kernel,
                                    .kind = BRAID_EXPR_WRAP,
                                    .type = inner->type,
                                    .arguments = arguments,
                                    .argument_count = 1,
                                    .index = (uint32_t)index});
}

// Constants are told apart by their bits, since 0.0 and -0.0 are equal but do not compute the same.
static braid_type constant_type(const braid_expr *expr)
{
    return expr->kind == BRAID_EXPR_CONSTANT && braid_type_has_bytes(expr->type) ? BYTES : BIGINT;
}

static const char *name_of(const braid_expr *expr)
{
    return expr->name ? expr->name : "";
}

bool braid_expr_same(const braid_expr *a, const braid_expr *b)
{
    if (a == b)
        return true;
    if (a->kind != b->kind || a->type != b->type || a->kernel != b->kernel || a->input != b->input ||
        a->index != b->index || a->size != b->size || a->argument_count != b->argument_count ||
        strcmp(name_of(a), name_of(b)) != 0 || strcmp(braid_zone_name(a->zone), braid_zone_name(b->zone)) != 0 ||
        !braid_value_same(constant_type(a), a->constant, b->constant))
        return false;
    for (size_t i = 0; i < a->argument_count; i++)
        if (!braid_expr_same(a->arguments[i], b->arguments[i]))
            return false;
    return true;
}

uint64_t braid_expr_hash_top(uint64_t seed, const braid_expr *expr)
{
    const uint64_t words[] = {expr->kind, expr->type, expr->input, expr->index, expr->argument_count};
    for (size_t i = 0; i < BRAID_COUNT(words); i++)
        seed = braid_hash_word(seed, words[i]);
    seed = braid_value_hash(seed, constant_type(expr), expr->constant);
    seed = braid_value_hash(seed, TEXT, braid_string(name_of(expr)));
    return braid_value_hash(seed, TEXT, braid_string(braid_zone_name(expr->zone)));
}

uint64_t braid_expr_hash(uint64_t seed, const braid_expr *expr)
{
    seed = braid_expr_hash_top(seed, expr);
    for (size_t i = 0; i < expr->argument_count; i++)
        seed = braid_expr_hash(seed, expr->arguments[i]);
    return seed;
}

void braid_expr_each_leaf(const braid_expr *expr, void (*visit)(const braid_expr *leaf, void *user), void *user)
{
    if (expr->kind == BRAID_EXPR_COLUMN || expr->kind == BRAID_EXPR_FIELD)
        visit(expr, user);
    for (size_t i = 0; i < expr->argument_count; i++)
        braid_expr_each_leaf(expr->arguments[i], visit, user);
}

static void note_input(const braid_expr *leaf, void *inputs)
{
    *(uint32_t *)inputs |= 1U << leaf->input;
}

uint32_t braid_expr_inputs(const braid_expr *expr)
{
    uint32_t inputs = 0;
    braid_expr_each_leaf(expr, note_input, &inputs);
    return inputs;
}

const braid_expr *braid_expr_replace(braid_arena *arena, const braid_expr *expr, braid_expr_replacer *replacer,
                                     void *user)
{
    const braid_expr *replacement = replacer(expr, user);
    if (replacement != expr)
        return replacement;
    braid_expr copy = *expr;
    const braid_expr **arguments = NULL;
    for (size_t i = 0; i < expr->argument_count; i++) {
        const braid_expr *old = expr->arguments[i], *argument = braid_expr_replace(arena, old, replacer, user);
        if (argument == old)
            continue;
        if (!arguments)
            arguments = braid_arena_copy(arena, expr->arguments, expr->argument_count * sizeof *arguments);
        if (!argument || !arguments)
            return NULL;
        arguments[i] = argument;
        if (old->kind == BRAID_EXPR_CONSTANT && expr->builtin && expr->builtin->settings)
            copy.data = NULL; // It may have been prepared from that constant.
    }
    if (!arguments)
        return expr;
    copy.arguments = arguments;
    return braid_expr_flatten(arena, &copy) ? keep(arena, copy) : NULL;
}

bool braid_expr_never_fails(const braid_expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++)
        if (!braid_expr_never_fails(expr->arguments[i]))
            return false;
    return !expr->builtin || expr->builtin->never_fails;
}
