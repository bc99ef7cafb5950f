// FROM ?variable: its METADATA becomes a Scan, and the SQL in each VALUES block one of that Scan's inputs.
#include "inside.h"

/// The block's positions count from its own start, so a failure inside it is moved to its place in the script.
static braid_status lower_block(braid_lowering *lowering, const braid_sparql_parameter *block, braid_plan_node *scan)
{
    braid_binder *binder = lowering->binder;
    braid_error *error = binder->builder.error;
    braid_operand operand = braid_operand_of(NULL, block->position);
    const braid_sql_query *query;
    const bool changes = lowering->emit_changes;
    lowering->emit_changes = false;
    braid_status status = braid_sql_parse_query(block->sql, block->position, binder->scratch, &query, error);
    if (status == BRAID_OK)
        status = braid_lower_query(lowering, query, &operand.input);
    lowering->emit_changes = changes;
    if (status != BRAID_OK && error->line)
        error->offset += block->position.offset;
    BRAID_TRY(status);
    BRAID_NEED(binder, braid_arena_push(binder->scratch, &scan->operands, operand));
    return BRAID_OK;
}

/// The SPARQL with the stand-in for each block's SQL. NULL if memory ran out.
static const char *without_sql(braid_sql_name metadata, const braid_sparql *request, braid_arena *arena)
{
    braid_buffer text = {.memory = arena->memory};
    const char *next = metadata.text;
    for (size_t i = 0; i < request->parameter_count; i++) {
        const braid_sparql_parameter *block = &request->parameters[i];
        const char *start = metadata.text + (block->position.offset - metadata.position.offset);
        braid_buffer_add(&text, next, (size_t)(start - next));
        braid_buffer_add_string(&text, " " BRAID_VALUES_STAND_IN " ");
        next = start + strlen(block->sql);
    }
    braid_buffer_add_string(&text, next);
    const char *copy = text.failed ? NULL : braid_arena_string(arena, text.bytes, text.length);
    braid_buffer_fini(&text);
    return copy;
}

static braid_status fill_in(braid_lowering *lowering, const braid_sql_source *source, const braid_pattern *pattern,
                            braid_plan_node *scan)
{
    braid_binder *binder = lowering->binder;
    braid_survey survey;
    for (size_t i = 0; i < pattern->request->parameter_count; i++)
        BRAID_TRY(lower_block(lowering, &pattern->request->parameters[i], scan));
    scan->variable = scan->alias = pattern->variable;
    scan->metadata = without_sql(source->choice->metadata, pattern->request, binder->scratch);
    BRAID_NEED(binder, scan->metadata);
    braid_status status = braid_survey_take(binder, pattern, &survey);
    if (status == BRAID_OK)
        status = braid_scan_infer(binder, source, pattern, &survey, scan);
    braid_survey_fini(&survey);
    return status;
}

braid_status braid_lower_chosen(braid_lowering *lowering, const braid_sql_source *source, braid_plan_node **out)
{
    braid_binder *binder = lowering->binder;
    const braid_sql_name metadata = source->choice->metadata;
    braid_pattern pattern;
    if (!metadata.text)
        return braid_refuse(binder, source->position, "End the SELECT with METADATA { SELECT ?name WHERE { ... } }.",
                            "nothing says which stream ?%s stands for", source->name.text);
    *out = NULL;
    BRAID_TRY(braid_lower_push(binder, &braid_chosen_scan_node, source->position, out));
    braid_status status = braid_pattern_parse(binder, metadata.text, metadata.position, source->name.text, &pattern);
    if (status == BRAID_OK)
        status = fill_in(lowering, source, &pattern, *out);
    braid_sparql_free(pattern.request);
    return status == BRAID_OK ? braid_node_bind(binder, *out) : status;
}
