// Applying an operator or a function by its name.
#include "overload.h"

static const braid_builtin *const families[] = {
    braid_comparison_builtins, braid_arithmetic_builtins,  braid_conditional_builtins, braid_maths_builtins,
    braid_text_builtins,       braid_encoding_builtins,    braid_like_builtins,        braid_regex_builtins,
    braid_calendar_builtins,   braid_time_format_builtins, braid_json_builtins,        braid_geometry_builtins,
};

braid_value braid_call_body(const braid_expr *expr, braid_eval *eval)
{
    braid_call call; // Not zeroed: that would cost more than many a body.
    call.count = expr->argument_count;
    call.prepared = expr->data;
    call.expr = expr;
    call.eval = eval;
    uint32_t any_null = 0;
    for (size_t i = 0; i < call.count; i++) {
        call.arguments[i] = braid_expr_evaluate(expr->arguments[i], eval);
        if (braid_failed(call.arguments[i]))
            return braid_failure();
        any_null |= call.arguments[i].is_null;
    }
    if (any_null)
        return braid_null();
    if (!call.prepared && expr->builtin->prepare) {
        const braid_value prepared = expr->builtin->prepare(&call);
        if (braid_failed(prepared))
            return prepared;
        call.prepared = prepared.bytes;
    }
    return expr->builtin->body(&call);
}

bool braid_builtin_exists(const char *name)
{
    for (size_t i = 0; i < BRAID_COUNT(families); i++)
        for (const braid_builtin *builtin = families[i]; builtin->name; builtin++)
            if (braid_name_equal(builtin->name, name))
                return true;
    return false;
}

static void offer_functions(braid_overloads *choice, const braid_builder *builder)
{
    for (size_t i = 0; i < BRAID_COUNT(families); i++) {
        for (const braid_builtin *builtin = families[i]; builtin->name; builtin++) {
            if (!braid_overloads_may_take(choice, builtin->name))
                continue;
            braid_signature signature = braid_signature_of(builtin->name, builtin->parameters);
            signature.optional = builtin->optional;
            signature.repeats = builtin->repeats;
            braid_overloads_offer(choice, signature, builtin);
        }
    }
    for (size_t i = 0; builder->registry && i < builder->registry->functions.count; i++) {
        const braid_function *function = &builder->registry->functions.items[i];
        const braid_signature signature = {function->name, function->argument_types, .count = function->argument_count,
                                           .is_registered = true};
        braid_overloads_offer(choice, signature, function);
    }
}

static const braid_expr *apply(const braid_builder *builder, const braid_builtin *builtin,
                               const braid_expr *const *arguments, size_t count)
{
    if (builtin->paired && count % 2)
        return braid_build_fail(builder, BRAID_ERR_INVALID, "function %s takes a value for each key", builtin->name);
    const braid_type type = builtin->result > GEOMETRY ? arguments[0]->type : builtin->result;
    if (builtin->compares && !braid_build_comparable(builder, type, builtin->name))
        return NULL;
    return braid_build_node(builder, builtin, type, arguments, count);
}

const braid_expr *braid_build_call(const braid_builder *builder, const char *name, const braid_expr *const *arguments,
                                   size_t count)
{
    braid_overloads choice = {name, arguments, .count = count};
    const braid_expr **taken = braid_overloads_choose(&choice, builder, offer_functions);
    if (taken)
        return choice.signature.is_registered ? braid_build_registered(builder, choice.best, taken)
                                              : apply(builder, choice.best, taken, count);
    if (choice.is_unknown && braid_aggregate_exists(builder->registry, name))
        return braid_build_fail(builder, BRAID_ERR_INVALID, "the aggregate %s is not allowed here", name);
    return NULL;
}

const braid_expr *braid_build_binary(const braid_builder *builder, const char *name, const braid_expr *left,
                                     const braid_expr *right)
{
    return braid_build_call(builder, name, (const braid_expr *[]){left, right}, 2);
}
