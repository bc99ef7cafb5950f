// What kernels give back: failures that show their operands, and bytes in the scratch arena.
#include "shapes.h"

#include <stdio.h>

enum { SHOWN_TEXT_BYTES = 60 };

braid_value braid_eval_fail_memory(braid_eval *eval)
{
    (void)braid_fail_memory(eval->error);
    return braid_failure();
}

static void show_text(braid_shown *shown, braid_value value)
{
    const size_t length = braid_utf8_cut(value.bytes, value.length, SHOWN_TEXT_BYTES);
    (void)snprintf(shown->text, sizeof shown->text, "'%.*s%s'", (int)length, length ? value.bytes : "",
                   length < value.length ? "..." : "");
}

braid_shown braid_value_show(braid_type type, braid_value value)
{
    braid_shown shown = {{0}};
    if (value.is_null)
        strcpy(shown.text, "NULL");
    else if (type == BOOLEAN)
        strcpy(shown.text, value.integer ? "true" : "false");
    else if (type == BIGINT)
        shown.text[braid_integer_print(value.integer, shown.text)] = '\0';
    else if (type == DOUBLE)
        shown.text[braid_real_print(value.real, shown.text)] = '\0';
    else if (type == TIMESTAMP)
        shown.text[braid_timestamp_print(value.integer, shown.text)] = '\0';
    else if (type == INTERVAL)
        shown.text[braid_interval_print(value.integer, shown.text)] = '\0';
    else if (type == TEXT || type == JSON)
        show_text(&shown, value);
    else
        (void)snprintf(shown.text, sizeof shown.text, "%u bytes", value.length);
    return shown;
}

braid_value braid_call_fail(const braid_call *call, const char *cause)
{
    const braid_expr *expr = call->expr;
    if (!call->eval->error)
        return braid_failure();
    const bool is_operator = call->count == 2 && (expr->name[0] < 'a' || expr->name[0] > 'z');
    char operands[MOST_PARAMETERS * (sizeof(braid_shown) + 8)] = "", *end = operands;
    for (size_t i = 0; i < call->count; i++) {
        if (i)
            end = is_operator ? stpcpy(stpcpy(stpcpy(end, " "), expr->name), " ") : stpcpy(end, ", ");
        end = stpcpy(end, braid_value_show(expr->arguments[i]->type, call->arguments[i]).text);
    }
    if (is_operator)
        return braid_eval_fail(call->eval, "%s in %s", cause, operands);
    return braid_eval_fail(call->eval, "%s in %s(%s)", cause, expr->name, operands);
}

braid_value braid_operator_fail(const braid_expr *expr, braid_eval *eval, braid_value a, braid_value b,
                                const char *cause)
{
    const braid_call call = {.arguments = {a, b}, .count = expr->argument_count, .expr = expr, .eval = eval};
    return braid_call_fail(&call, cause);
}

braid_value braid_operator_skip(const braid_expr *expr, braid_eval *eval, braid_value left)
{
    return braid_failed(left) || braid_failed(braid_expr_evaluate(expr->arguments[1], eval)) ? braid_failure() : left;
}

static braid_value fail_too_long(const braid_expr *expr, braid_eval *eval)
{
    return braid_eval_fail(eval, "the result of %s is longer than the limit of %d MiB", expr->name,
                           BRAID_MAX_ROW_BYTES >> 20);
}

braid_value braid_result_take(const braid_expr *expr, braid_eval *eval, uint64_t length, char **room)
{
    *room = length > BRAID_MAX_ROW_BYTES ? NULL : braid_arena_take(eval->scratch, length);
    if (*room)
        return braid_bytes(*room, length);
    return length > BRAID_MAX_ROW_BYTES ? fail_too_long(expr, eval) : braid_eval_fail_memory(eval);
}

braid_value braid_result_copy(const braid_expr *expr, braid_eval *eval, const char *bytes, size_t length)
{
    char *room;
    const braid_value result = braid_result_take(expr, eval, length, &room);
    if (room && length)
        memcpy(room, bytes, length);
    return result;
}

// A buffer asks for up to twice what it holds, and some writers ask for more room than they fill.
static void *take_for_draft(void *user, size_t size)
{
    braid_draft *draft = user;
    draft->too_long |= size > 16 * (size_t)BRAID_MAX_ROW_BYTES || draft->out.length > BRAID_MAX_ROW_BYTES;
    return draft->too_long ? NULL : braid_arena_take(draft->eval->scratch, size);
}

static void leave_in_scratch(BRAID_UNUSED void *user, BRAID_UNUSED void *block, BRAID_UNUSED size_t size)
{
}

braid_buffer *braid_draft_start(braid_draft *draft, braid_eval *eval)
{
    *draft = (braid_draft){
        .out.memory = &draft->account,
        .account.allocator = &draft->allocator,
        .allocator = {take_for_draft, leave_in_scratch, draft},
        .eval = eval,
    };
    return &draft->out;
}

braid_value braid_draft_finish(braid_draft *draft, const braid_expr *expr)
{
    if (draft->too_long || draft->out.length > BRAID_MAX_ROW_BYTES)
        return fail_too_long(expr, draft->eval);
    if (draft->out.failed)
        return braid_eval_fail_memory(draft->eval);
    return braid_bytes(draft->out.length ? draft->out.bytes : "", draft->out.length);
}
