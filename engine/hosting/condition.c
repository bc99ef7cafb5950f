// The condition of a subscription. It is tested where the rows leave, so it is no query and no change to the catalog.
#include "../inside.h"

struct braid_condition {
    braid_arena arena, scratch;
    braid_flow *flow;
    const braid_expr *expr;
    uint16_t chosen[BRAID_BATCH_ROWS];
};

static braid_status bind(braid_runtime *runtime, braid_condition *condition, const char *name, const char *text,
                         braid_error *error)
{
    const braid_builder builder = braid_runtime_builder(runtime, &condition->arena, error);
    const braid_sql_expr *where;
    braid_entry *entry;
    BRAID_TRY(braid_catalog_require(runtime, (braid_sql_name){.text = name}, &entry, error));
    BRAID_TRY(braid_sql_parse_expr(text, strlen(text), &condition->arena, &where, error));
    return braid_plan_condition(&builder, where, braid_entry_relation(entry), &condition->expr);
}

braid_status braid_condition_new(braid_runtime *runtime, const char *name, const char *text, braid_condition **out,
                                 braid_error *error)
{
    BRAID_TRY(braid_runtime_enter(runtime, error));
    braid_condition *condition = *out = BRAID_NEW(&runtime->memory, braid_condition, 1);
    if (condition) {
        condition->arena.memory = condition->scratch.memory = &runtime->memory;
        condition->flow = runtime->flow;
    }
    const braid_status status = condition ? bind(runtime, condition, name, text, error) : braid_fail_memory(error);
    if (status != BRAID_OK) {
        braid_condition_free(condition);
        *out = NULL;
    }
    braid_runtime_leave(runtime);
    return status;
}

void braid_condition_free(braid_condition *condition)
{
    if (!condition)
        return;
    braid_arena_fini(&condition->arena);
    braid_arena_fini(&condition->scratch);
    braid_free(condition);
}

braid_status braid_condition_select(braid_condition *condition, const braid_batch *batch, braid_batch *out,
                                    braid_error *error)
{
    braid_eval eval = {.columns = batch->columns,
                       .scratch = &condition->scratch,
                       .error = error,
                       .now_us = braid_flow_wall_us(condition->flow)};
    *out = (braid_batch){0, condition->chosen, batch->columns, batch->stamps};
    for (size_t i = 0; i < batch->count; i++) {
        eval.at = braid_batch_at(batch, i);
        const braid_value verdict = braid_expr_evaluate(condition->expr, &eval);
        braid_arena_rewind(&condition->scratch, (braid_arena_mark){0});
        if (braid_failed(verdict)) {
            braid_error_prefix(error, "the condition has failed for a row");
            return error->status;
        }
        if (braid_is_true(verdict))
            condition->chosen[out->count++] = (uint16_t)eval.at;
    }
    return BRAID_OK;
}
