// CAST and TRY_CAST. Each conversion is the body of a builtin, chosen by the two types.
#include "build.h"

// ---- Conversions ----------------------------------------------------------------------------------------------------

static braid_value to_text(const braid_call *call)
{
    braid_draft draft;
    braid_value_spell(braid_draft_start(&draft, call->eval), call->expr->arguments[0]->type, call->arguments[0],
                      call->expr->zone);
    return braid_draft_finish(&draft, call->expr);
}

static braid_value parse(const braid_call *call, braid_value text)
{
    braid_value value;
    const braid_status status = braid_value_parse(call->expr->type, text.length ? text.bytes : "", text.length,
                                                  call->expr->zone, call->eval->scratch, &value, call->eval->error);
    return status == BRAID_OK ? value : braid_failure();
}

static braid_value from_text(const braid_call *call)
{
    return parse(call, call->arguments[0]);
}

static braid_value round_real(braid_eval *eval, double real)
{
    int64_t integer;
    if (braid_real_round(real, &integer))
        return braid_integer(integer);
    return braid_eval_fail(eval, "%s is out of range for BIGINT", braid_value_show(DOUBLE, braid_real(real)).text);
}

// A JSON scalar converts as its text does, except that a fraction is rounded, with halves away from zero.
static braid_value from_json(const braid_call *call)
{
    const braid_value text = braid_json_as_text(call->expr, call->eval, call->arguments[0]);
    if (text.is_null)
        return text;
    int64_t integer;
    double real;
    if (call->expr->type == BIGINT && !braid_integer_parse(text.bytes, text.length, &integer) &&
        braid_real_parse(text.bytes, text.length, &real) && fabs(real) < 0x1p63)
        return round_real(call->eval, round(real));
    return parse(call, text);
}

static braid_value real_to_integer(const braid_call *call)
{
    return round_real(call->eval, call->arguments[0].real);
}

static braid_value integer_to_boolean(const braid_call *call)
{
    return braid_integer(call->arguments[0].integer != 0);
}

static braid_value integer_to_real(const braid_expr *expr, braid_eval *eval)
{
    const braid_value value = braid_expr_evaluate(expr->arguments[0], eval);
    return BRAID_UNLIKELY(value.is_null) ? value : braid_real((double)value.integer);
}

static braid_value unchanged(const braid_expr *expr, braid_eval *eval)
{
    return braid_expr_evaluate(expr->arguments[0], eval);
}

#define CONVERSION(from, to, ...)                                \
    {                                                            \
        "cast", to, {from}, .kind = BRAID_EXPR_CAST, __VA_ARGS__ \
    }

// The first that fits is taken. Those with a kernel cannot fail.
static const braid_builtin conversions[] = {
    CONVERSION(BIGINT, DOUBLE, .kernel = integer_to_real, .never_fails = true),
    CONVERSION(BOOLEAN, BIGINT, .kernel = unchanged),
    CONVERSION(JSON, TEXT, .kernel = unchanged),
    CONVERSION(DOUBLE, BIGINT, .body = real_to_integer),
    CONVERSION(BIGINT, BOOLEAN, .body = integer_to_boolean),
    CONVERSION(TIMESTAMP, TEXT, .body = to_text, .zoned = true),
    CONVERSION(ANY, TEXT, .body = to_text),
    CONVERSION(TEXT, TIMESTAMP, .body = from_text, .zoned = true),
    CONVERSION(TEXT, ANY, .body = from_text),
    CONVERSION(JSON, TIMESTAMP, .body = from_json, .zoned = true),
    CONVERSION(JSON, ANY, .body = from_json),
    CONVERSION(ANY, JSON, .body = braid_call_to_json),
};

static const braid_builtin *find_conversion(braid_type from, braid_type to)
{
    for (const braid_builtin *each = conversions; each < conversions + BRAID_COUNT(conversions); each++)
        if ((each->parameters[0] == from || each->parameters[0] == ANY) && (each->result == to || each->result == ANY))
            return each;
    return NULL;
}

bool braid_cast_exists(braid_type from, braid_type to)
{
    return find_conversion(from, to) != NULL;
}

void braid_cast_hint(braid_error *error, braid_type from, braid_type to)
{
    const bool from_number = from == BIGINT || from == DOUBLE, to_number = to == BIGINT || to == DOUBLE;
    if (braid_cast_exists(from, to))
        braid_error_hint(error, "Add CAST(... AS %s).", braid_type_name(to));
    else if (from_number && to == TIMESTAMP)
        braid_error_hint(error, "Use to_timestamp(...) for seconds since 1970.");
    else if (from_number && to == INTERVAL)
        braid_error_hint(error, "Give the number a unit, as in ... * INTERVAL '1' SECOND.");
    else if ((from == TIMESTAMP || from == INTERVAL) && to_number)
        braid_error_hint(error, "Use extract(epoch FROM ...) for seconds.");
}

// ---- Building -------------------------------------------------------------------------------------------------------

static const braid_expr *read_literal(const braid_builder *builder, braid_value text, braid_type type)
{
    braid_value value = text;
    const braid_status status = type == TEXT ? BRAID_OK
                                             : braid_value_parse(type, text.bytes, text.length, builder->zone,
                                                                 builder->arena, &value, builder->error);
    if (status == BRAID_ERR_DATA)
        builder->error->status = BRAID_ERR_INVALID;
    return status == BRAID_OK ? braid_build_constant(builder, type, value) : NULL;
}

const braid_expr *braid_build_cast(const braid_builder *builder, const braid_expr *operand, braid_type type)
{
    if (operand && operand->is_literal)
        return read_literal(builder, operand->constant, type);
    if (!operand || operand->type == type)
        return operand;
    if (operand->type == BRAID_TYPE_NULL)
        return braid_build_null(builder, type);
    const braid_builtin *conversion = find_conversion(operand->type, type);
    if (conversion)
        return braid_build_unary(builder, conversion, type, operand);
    (void)braid_fail(builder->error, BRAID_ERR_INVALID, "cannot cast %s to %s", braid_type_name(operand->type),
                     braid_type_name(type));
    braid_cast_hint(builder->error, operand->type, type);
    return NULL;
}

// `data` is the conversion.
static braid_value try_conversion(const braid_expr *expr, braid_eval *eval)
{
    const braid_value operand = braid_expr_evaluate(expr->arguments[0], eval);
    if (operand.is_null)
        return operand;
    braid_error error;
    braid_eval trial = {.scratch = eval->scratch, .error = &error};
    const braid_builtin *conversion = expr->data;
    const braid_value value =
        conversion->body(&(braid_call){.arguments = {operand}, .count = 1, .expr = expr, .eval = &trial});
    if (!braid_failed(value))
        return value;
    return error.status == BRAID_ERR_NO_MEMORY ? braid_eval_fail_memory(eval) : braid_null();
}

const braid_expr *braid_build_try_cast(const braid_builder *builder, const braid_expr *operand, braid_type type)
{
    static const braid_builtin try_cast = {"try_cast", .kernel = try_conversion, .cost_ns = 20};
    if (!operand || operand->type == type || operand->type == BRAID_TYPE_NULL)
        return braid_build_cast(builder, operand, type);
    const braid_builtin *conversion = find_conversion(operand->type, type);
    if (!conversion || !conversion->body)
        return braid_build_cast(builder, operand, type);
    braid_expr *node = braid_build_start(builder, &try_cast, type, braid_build_list(builder, &operand, 1), 1);
    if (node) {
        node->data = conversion;
        node->zone = conversion->zoned ? builder->zone : NULL;
    }
    return braid_build_finish(builder, node);
}
