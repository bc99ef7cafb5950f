// Functions and aggregates registered from C. Nothing that one gives back is trusted.
#include "build.h"

enum { MOST_ARGUMENTS = 32, MOST_AGGREGATED = 2, MOST_STATE_BYTES = 64 << 10 };

void braid_registry_fini(braid_registry *registry)
{
    braid_arena_fini(&registry->arena);
    *registry = (braid_registry){.arena = registry->arena};
}

// ---- Registering ----------------------------------------------------------------------------------------------------

static bool is_plain_name(const char *name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return name && name[0] > '9' && !name[strspn(name, allowed)];
}

static bool has_known_types(const braid_function *function)
{
    for (size_t i = 0; i < function->argument_count; i++)
        if (!function->argument_types || function->argument_types[i] < BOOLEAN ||
            function->argument_types[i] > GEOMETRY)
            return false;
    return function->result_type >= BOOLEAN && function->result_type <= GEOMETRY;
}

// What functions and aggregates have in common.
static braid_function signature_of(const braid_aggregate_function *aggregate)
{
    return (braid_function){.name = aggregate->name,
                            .argument_types = aggregate->argument_types,
                            .argument_count = aggregate->argument_count,
                            .result_type = aggregate->result_type};
}

static bool same_signature(const braid_function *a, const braid_function *b)
{
    return a->argument_count == b->argument_count &&
           (!a->argument_count ||
            memcmp(a->argument_types, b->argument_types, a->argument_count * sizeof *a->argument_types) == 0);
}

static braid_status check_unique(const braid_registry *registry, const braid_function *function, braid_error *error)
{
    const size_t functions = registry->functions.count;
    for (size_t i = 0; i < functions + registry->aggregates.count; i++) {
        const braid_function other =
            i < functions ? registry->functions.items[i] : signature_of(&registry->aggregates.items[i - functions]);
        if (!braid_name_equal(other.name, function->name))
            continue;
        if (!other.call != !function->call)
            return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" cannot be both a function and an aggregate",
                              function->name);
        if (same_signature(&other, function))
            return braid_fail(error, BRAID_ERR_INVALID, "function \"%s\" is already registered for these types",
                              function->name);
    }
    return BRAID_OK;
}

static braid_status check_name(const char *name, braid_error *error)
{
    if (!is_plain_name(name))
        return braid_fail(error, BRAID_ERR_INVALID,
                          "\"%s\" cannot name a function: use letters, digits and _, and start with no digit",
                          name ? name : "");
    if (braid_builtin_exists(name) || braid_aggregate_exists(NULL, name))
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is the name of a built-in function", name);
    return BRAID_OK;
}

static braid_status check_types(const braid_function *function, size_t most, braid_error *error)
{
    if (function->argument_count > most)
        return braid_fail(error, BRAID_ERR_LIMIT, "function \"%s\" has more than the limit of %zu arguments",
                          function->name, most);
    if (!has_known_types(function))
        return braid_fail(error, BRAID_ERR_INVALID, "function \"%s\" needs a type for each argument and its result",
                          function->name);
    return BRAID_OK;
}

// Give it a name and argument types of our own, in place of the caller's.
static bool copy_parts(braid_arena *arena, braid_function *function)
{
    function->name = braid_arena_string(arena, function->name, strlen(function->name));
    function->argument_types =
        braid_arena_copy(arena, function->argument_types, function->argument_count * sizeof(braid_type));
    return function->name && function->argument_types;
}

braid_status braid_registry_add(braid_registry *registry, const braid_function *function, braid_error *error)
{
    braid_function ours;
    BRAID_TRY(braid_sized_read(&ours, sizeof ours, function, "braid_function", error));
    BRAID_TRY(check_name(ours.name, error));
    if (!ours.call || ours.reserved[0] || ours.reserved[1])
        return braid_fail(error, BRAID_ERR_INVALID, "function \"%s\" needs something to call, and no reserved field",
                          ours.name);
    BRAID_TRY(check_types(&ours, MOST_ARGUMENTS, error));
    BRAID_TRY(check_unique(registry, &ours, error));
    if (!copy_parts(&registry->arena, &ours) || !braid_arena_push(&registry->arena, &registry->functions, ours))
        return braid_fail_memory(error);
    return BRAID_OK;
}

braid_status braid_registry_add_aggregate(braid_registry *registry, const braid_aggregate_function *aggregate,
                                          braid_error *error)
{
    braid_aggregate_function ours;
    BRAID_TRY(braid_sized_read(&ours, sizeof ours, aggregate, "braid_aggregate_function", error));
    BRAID_TRY(check_name(ours.name, error));
    if (!ours.add || !ours.merge || !ours.result || !ours.argument_count || !ours.state_size || ours.reserved)
        return braid_fail(error, BRAID_ERR_INVALID,
                          "aggregate \"%s\" needs an argument, a state, add, merge and result, and no reserved field",
                          ours.name);
    if (ours.state_size > MOST_STATE_BYTES)
        return braid_fail(error, BRAID_ERR_LIMIT, "aggregate \"%s\" has more state than the limit of 64 KiB",
                          ours.name);
    const braid_function signature = signature_of(&ours);
    BRAID_TRY(check_types(&signature, MOST_AGGREGATED, error));
    BRAID_TRY(check_unique(registry, &signature, error));
    return braid_arena_push(&registry->arena, &registry->aggregates, ours) ? BRAID_OK : braid_fail_memory(error);
}

// ---- Calling --------------------------------------------------------------------------------------------------------

braid_value braid_accept_answer(const braid_expr *expr, braid_eval *eval, braid_status status, braid_value result,
                                const braid_error *error)
{
    if (status != BRAID_OK)
        return braid_eval_fail(eval, "function %s failed%s%.400s", expr->name, error->message[0] ? ": " : "",
                               error->message);
    const bool has_bytes = !result.is_null && braid_type_has_bytes(expr->type);
    const char *fault = braid_value_adopt(expr->type, &result);
    if (fault)
        return braid_eval_fail(eval, "function %s gave a value that %s", expr->name, fault);
    return has_bytes ? braid_result_copy(expr, eval, result.bytes, result.length) : result;
}

static braid_value call_registered(const braid_expr *expr, braid_eval *eval)
{
    const braid_function *function = expr->data;
    braid_value arguments[MOST_ARGUMENTS], result = braid_null();
    uint32_t any_null = 0;
    for (size_t i = 0; i < expr->argument_count; i++) {
        arguments[i] = braid_expr_evaluate(expr->arguments[i], eval);
        if (braid_failed(arguments[i]))
            return braid_failure();
        any_null |= arguments[i].is_null;
    }
    if (any_null && !function->takes_null)
        return result;
    braid_error error;
    error.message[0] = '\0';
    return braid_accept_answer(expr, eval, function->call(arguments, &result, function->user, &error), result, &error);
}

const braid_expr *braid_build_registered(const braid_builder *builder, const braid_function *function,
                                         const braid_expr *const *arguments)
{
    static const braid_builtin pure = {.kernel = call_registered, .cost_ns = BRAID_COST_UNKNOWN_NS, .foreign = true};
    static const braid_builtin impure = {
        .kernel = call_registered, .cost_ns = BRAID_COST_UNKNOWN_NS, .foreign = true, .traits = BRAID_EXPR_IMPURE};
    braid_function *copy = braid_arena_copy(builder->arena, function, sizeof *function);
    if (!copy || !copy_parts(builder->arena, copy))
        return braid_build_check(builder, NULL);
    braid_expr *node =
        braid_build_start(builder, copy->pure ? &pure : &impure, copy->result_type, arguments, copy->argument_count);
    if (node) {
        node->name = copy->name;
        node->data = copy;
    }
    return braid_build_finish(builder, node);
}
