// Functions registered from C. Nothing that one gives back is trusted.
#include "build.h"

enum { MOST_ARGUMENTS = 32 };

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

// A caller that was compiled with a longer struct is served as long as it leaves the new fields zero.
static bool sets_unknown_fields(const braid_function *function)
{
    const char *bytes = (const char *)function;
    for (size_t at = offsetof(braid_function, reserved); at < function->size; at++)
        if (bytes[at])
            return true;
    return false;
}

static braid_status check_function(const braid_function *function, braid_error *error)
{
    if (!function || function->size < sizeof *function)
        return braid_fail(error, BRAID_ERR_INVALID, "a function's size must be sizeof(braid_function)");
    const char *name = function->name;
    if (!is_plain_name(name))
        return braid_fail(error, BRAID_ERR_INVALID,
                          "\"%s\" cannot name a function: use letters, digits and _, and start with no digit",
                          name ? name : "");
    if (sets_unknown_fields(function))
        return braid_fail(error, BRAID_ERR_INVALID, "function \"%s\" sets a field that this version lacks", name);
    if (!function->call)
        return braid_fail(error, BRAID_ERR_INVALID, "function \"%s\" has nothing to call", name);
    if (function->argument_count > MOST_ARGUMENTS)
        return braid_fail(error, BRAID_ERR_LIMIT, "function \"%s\" has more than the limit of %d arguments", name,
                          MOST_ARGUMENTS);
    if (!has_known_types(function))
        return braid_fail(error, BRAID_ERR_INVALID, "function \"%s\" needs a type for each argument and its result",
                          name);
    if (braid_builtin_exists(name) || braid_aggregate_exists(name))
        return braid_fail(error, BRAID_ERR_INVALID, "\"%s\" is the name of a built-in function", name);
    return BRAID_OK;
}

static bool same_signature(const braid_function *a, const braid_function *b)
{
    return braid_name_equal(a->name, b->name) && a->argument_count == b->argument_count &&
           (!a->argument_count ||
            memcmp(a->argument_types, b->argument_types, a->argument_count * sizeof *a->argument_types) == 0);
}

static bool copy_function(braid_arena *arena, const braid_function *function, braid_function *copy)
{
    *copy = *function;
    copy->name = braid_arena_string(arena, function->name, strlen(function->name));
    copy->argument_types =
        braid_arena_copy(arena, function->argument_types, function->argument_count * sizeof(braid_type));
    return copy->name && copy->argument_types;
}

braid_status braid_registry_add(braid_registry *registry, const braid_function *function, braid_error *error)
{
    BRAID_TRY(check_function(function, error));
    for (size_t i = 0; i < registry->functions.count; i++)
        if (same_signature(&registry->functions.items[i], function))
            return braid_fail(error, BRAID_ERR_INVALID, "function \"%s\" is already registered for these types",
                              function->name);
    braid_function copy;
    if (!copy_function(&registry->arena, function, &copy) ||
        !braid_arena_push(&registry->arena, &registry->functions, copy))
        return braid_fail_memory(error);
    return BRAID_OK;
}

// ---- Calling --------------------------------------------------------------------------------------------------------

static braid_value accept_bytes(const braid_expr *expr, braid_eval *eval, braid_value result)
{
    if (result.length && !result.bytes)
        return braid_eval_fail(eval, "function %s gave a length but no bytes", expr->name);
    result = braid_result_copy(expr, eval, result.bytes, result.length);
    if (result.is_null)
        return result;
    if ((expr->type == TEXT || expr->type == JSON) && !braid_utf8_valid(result.bytes, result.length))
        return braid_eval_fail(eval, "function %s gave text that is not UTF-8", expr->name);
    const char *fault = "";
    if (expr->type == JSON && !braid_json_valid(result.bytes, result.length, &fault))
        return braid_eval_fail(eval, "function %s gave text that is not JSON: %s", expr->name, fault);
    return result;
}

static braid_value accept_result(const braid_expr *expr, braid_eval *eval, braid_value result)
{
    if (result.is_null)
        return braid_null();
    if (braid_type_has_bytes(expr->type))
        return accept_bytes(expr, eval, result);
    if (expr->type == TIMESTAMP && !braid_time_in_range(result.integer))
        return braid_eval_fail(eval, "function %s gave a time outside the years 1 to 9999", expr->name);
    return braid_integer(expr->type == BOOLEAN ? result.integer != 0 : result.integer);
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
    if (function->call(arguments, &result, function->user, &error) == BRAID_OK)
        return accept_result(expr, eval, result);
    return braid_eval_fail(eval, "function %s failed%s%.400s", expr->name, error.message[0] ? ": " : "", error.message);
}

const braid_expr *braid_build_registered(const braid_builder *builder, const braid_function *function,
                                         const braid_expr *const *arguments)
{
    static const braid_builtin pure = {.kernel = call_registered, .cost_ns = BRAID_COST_UNKNOWN_NS, .foreign = true};
    static const braid_builtin impure = {
        .kernel = call_registered, .cost_ns = BRAID_COST_UNKNOWN_NS, .foreign = true, .traits = BRAID_EXPR_IMPURE};
    braid_function *copy = BRAID_ARENA_NEW(builder->arena, braid_function, 1);
    if (!copy || !copy_function(builder->arena, function, copy))
        return braid_build_check(builder, NULL);
    braid_expr *node =
        braid_build_start(builder, copy->pure ? &pure : &impure, copy->result_type, arguments, copy->argument_count);
    if (node) {
        node->name = copy->name;
        node->data = copy;
    }
    return braid_build_finish(builder, node);
}
