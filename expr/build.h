/// What the builders share.
#pragma once

#include "builtin.h"

/// Fill the builder's error, and give NULL.
#define braid_build_fail(builder, status, ...) \
    (braid_error_set((builder)->error, status, (braid_position){0}, __VA_ARGS__), NULL)

/// `made`, with the builder's error filled if it is NULL.
static inline void *braid_build_check(const braid_builder *builder, const void *made)
{
    return made ? (void *)made : braid_build_fail(builder, BRAID_ERR_NO_MEMORY, "out of memory");
}

/// A bare NULL or a literal.
static inline bool braid_expr_is_untyped(const braid_expr *expr)
{
    return expr->is_literal || expr->type == BRAID_TYPE_NULL;
}

/// Work out what follows from a node's arguments: its kernel, traits, cost, depth and size.
void braid_expr_finish(braid_expr *node);

/// Put the arguments of an AND's ANDs, or of an OR's ORs, in their place. False if memory ran out.
bool braid_expr_flatten(braid_arena *arena, braid_expr *node);

/// A copy in the arena that may be changed. NULL if memory ran out, or if one of the trees is NULL.
const braid_expr **braid_build_list(const braid_builder *builder, const braid_expr *const *trees, size_t count);

/// The same, with `first` in front of the others.
const braid_expr **braid_build_prefixed(const braid_builder *builder, const braid_expr *first,
                                        const braid_expr *const *trees, size_t count);

bool braid_expr_all_constant(const braid_expr *const *trees, size_t count);

/// Coerce the trees to their common type. False if it fails.
bool braid_build_unify(const braid_builder *builder, const braid_expr **trees, size_t count, const char *place);

/// False, with the error filled, if values of this type cannot be compared.
bool braid_build_comparable(const braid_builder *builder, braid_type type, const char *place);

/// Both: make the trees ready to be compared with each other.
bool braid_build_peers(const braid_builder *builder, const braid_expr **trees, size_t count, const char *place);

/// A node over checked `arguments`, which are in the arena, or NULL if they are. braid_build_finish() completes it.
braid_expr *braid_build_start(const braid_builder *builder, const braid_builtin *builtin, braid_type type,
                              const braid_expr *const *arguments, size_t count);

/// Check the limits, prepare what is constant, and fold.
const braid_expr *braid_build_finish(const braid_builder *builder, braid_expr *node);

/// Both steps at once, and the same for one argument.
const braid_expr *braid_build_node(const braid_builder *builder, const braid_builtin *builtin, braid_type type,
                                   const braid_expr *const *arguments, size_t count);
const braid_expr *braid_build_unary(const braid_builder *builder, const braid_builtin *builtin, braid_type type,
                                    const braid_expr *operand);

/// Whether a cast between two different types exists.
bool braid_cast_exists(braid_type from, braid_type to);

/// Say how to make one type of another, if there is a way.
void braid_cast_hint(braid_error *error, braid_type from, braid_type to);

bool braid_builtin_exists(const char *name);

/// What a plug-in's call has given, as the value of `expr`: checked and copied, or failed with its `error`.
braid_value braid_accept_answer(const braid_expr *expr, braid_eval *eval, braid_status status, braid_value result,
                                const braid_error *error);

/// A call of a registered function, over checked `arguments` in the arena.
const braid_expr *braid_build_registered(const braid_builder *builder, const braid_function *function,
                                         const braid_expr *const *arguments);
