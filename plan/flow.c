// Adding parts to a circuit, and following a node's columns from one wire to the next.
#include "flow.h"

// ---- Parts ----------------------------------------------------------------------------------------------------------

braid_status braid_flow_merge(braid_compiler *compiler, braid_operator *op, const braid_wire *inputs, size_t count,
                              braid_plan_flow *flow)
{
    braid_circuit *circuit = compiler->circuit;
    const braid_part part = {op, braid_arena_copy(&circuit->arena, inputs, count * sizeof *inputs), count,
                             braid_label_take(compiler)};
    if (!part.inputs || !part.label || !braid_arena_push(&circuit->arena, &circuit->parts, part)) {
        braid_operator_fini(op);
        return BRAID_ERR_NO_MEMORY;
    }
    *flow = (braid_plan_flow){.wire = {.kind = BRAID_WIRE_PART, .part = circuit->parts.count - 1},
                              .width = op->width,
                              .columns = flow->columns,
                              .grain_us = flow->grain_us};
    return BRAID_OK;
}

braid_status braid_flow_through(braid_compiler *compiler, braid_operator *op, braid_plan_flow *flow)
{
    return braid_flow_merge(compiler, op, &flow->wire, 1, flow);
}

braid_status braid_flow_through_holder(braid_compiler *compiler, braid_operator *op, const braid_wish *held,
                                       uint64_t kinship, braid_plan_flow *flow)
{
    BRAID_TRY(braid_flow_through(compiler, op, flow));
    op->kinship =
        braid_hash_word(braid_hash_word(kinship, held->node->traits.lineage), braid_name_hash(op->class->name)) | 1;
    return braid_wish_cargo(compiler->binder, held, 1, op);
}

braid_status braid_flow_retime(braid_compiler *compiler, const braid_plan_node *node, size_t column,
                               braid_plan_flow *flow)
{
    const braid_attribute *time = &node->scope.items[column];
    const braid_retime_spec spec = {flow->width, flow->columns[column]->index, time->facts.tie.low_us};
    braid_operator *op;
    BRAID_TRY(braid_retime_new(&compiler->site, &spec, &op));
    braid_label_text(compiler, "Take the time from ");
    braid_sql_print_name(&compiler->label, time->name);
    return braid_flow_through(compiler, op, flow);
}

braid_status braid_flow_widen(braid_binder *binder, braid_plan_flow *flow, const braid_plan_node *node, size_t kept)
{
    const braid_expr **columns = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, node->scope.count);
    BRAID_NEED(binder, columns);
    for (size_t i = 0; i < kept; i++)
        columns[i] = flow->columns[i];
    flow->columns = columns;
    return BRAID_OK;
}

braid_status braid_flow_place(braid_binder *binder, braid_plan_flow *flow, const braid_plan_node *node, size_t first,
                              size_t count, size_t place)
{
    for (size_t i = 0; i < count; i++) {
        flow->columns[first + i] = braid_build_column(&binder->builder, node->scope.items[first + i].type, place + i);
        BRAID_NEED(binder, flow->columns[first + i]);
    }
    return BRAID_OK;
}

braid_status braid_flow_place_all(braid_binder *binder, braid_plan_flow *flow, const braid_plan_node *node)
{
    BRAID_TRY(braid_flow_widen(binder, flow, node, 0));
    return braid_flow_place(binder, flow, node, 0, node->scope.count, 0);
}

braid_status braid_flow_place_wished(braid_binder *binder, braid_plan_flow *flow, const braid_wish *wish)
{
    BRAID_TRY(braid_flow_widen(binder, flow, wish->node, 0));
    for (size_t i = 0; i < wish->count; i++)
        BRAID_TRY(braid_flow_place(binder, flow, wish->node, wish->order[i], 1, i));
    return BRAID_OK;
}

braid_status braid_flow_append(braid_binder *binder, braid_plan_flow *flow, const braid_plan_node *node, size_t place)
{
    const size_t kept = node->input->scope.count;
    BRAID_TRY(braid_flow_widen(binder, flow, node, kept));
    return braid_flow_place(binder, flow, node, kept, node->scope.count - kept, place);
}

size_t braid_flow_extent(const braid_plan_flow *flow, const braid_wish *wish)
{
    size_t extent = 0;
    for (size_t i = 0; i < wish->count; i++)
        extent = BRAID_MAX(extent, flow->columns[wish->order[i]]->index + 1U);
    return extent;
}

// ---- Paying what is owed --------------------------------------------------------------------------------------------

static bool needs_projection(const braid_plan_flow *flow, const braid_wish *wish, braid_flow_state state)
{
    for (size_t i = 0; state >= BRAID_FLOW_PLAIN && i < wish->count; i++) {
        const braid_expr *column = flow->columns[wish->order[i]];
        if (column->kind != BRAID_EXPR_COLUMN || (state >= BRAID_FLOW_ARRANGED && column->index != i))
            return true;
    }
    return state == BRAID_FLOW_EXACT && (flow->width != wish->count || flow->wire.kind != BRAID_WIRE_PART);
}

static void label_projection(braid_compiler *compiler, const braid_plan_flow *flow, const braid_wish *wish)
{
    braid_label_text(compiler, flow->predicate ? "; Project" : "Project");
    if (flow->project) {
        braid_label_items(compiler, " ", flow->project->columns);
        return;
    }
    for (size_t i = 0; i < wish->count; i++) {
        braid_label_text(compiler, i ? ", " : " ");
        const braid_attribute *column = &wish->node->scope.items[wish->order[i]];
        const braid_plan_node *window = wish->node->window;
        if (column->facts.role && window && window->folded)
            braid_label_expr(compiler, "", window->argument);
        else
            braid_sql_print_name(&compiler->label, column->name);
    }
}

static braid_status project(braid_binder *binder, const braid_wish *wish, braid_plan_flow *flow,
                            braid_select_spec *spec)
{
    const braid_expr **columns = BRAID_ARENA_NEW(binder->builder.arena, const braid_expr *, wish->count);
    BRAID_NEED(binder, columns);
    for (size_t i = 0; i < wish->count; i++) {
        columns[i] = flow->columns[wish->order[i]];
        BRAID_TRY(braid_flow_place(binder, flow, wish->node, wish->order[i], 1, i));
    }
    spec->columns = columns;
    spec->column_count = wish->count;
    return BRAID_OK;
}

braid_status braid_flow_pay(braid_compiler *compiler, const braid_wish *wish, braid_flow_state state,
                            braid_plan_flow *flow)
{
    const bool projects = needs_projection(flow, wish, state);
    if (!projects && !(flow->condition && state >= BRAID_FLOW_SETTLED))
        return BRAID_OK;
    braid_select_spec spec = {.input_width = flow->width, .condition = flow->condition};
    braid_label_expr(compiler, "Filter ", flow->predicate);
    if (projects) {
        label_projection(compiler, flow, wish);
        BRAID_TRY(project(compiler->binder, wish, flow, &spec));
    }
    braid_operator *op;
    BRAID_TRY(braid_select_new(&compiler->site, &spec, &op));
    return braid_flow_through(compiler, op, flow);
}

braid_status braid_flow_emit(braid_compiler *compiler, const braid_wish *wish, braid_flow_state state,
                             braid_plan_flow *flow)
{
    *flow = (braid_plan_flow){0};
    BRAID_TRY(wish->node->class->emit(compiler, wish->node, wish, flow));
    return braid_flow_pay(compiler, wish, state, flow);
}

braid_status braid_flow_emit_side(braid_compiler *compiler, const braid_wish *wish, bool follows_table, braid_wire *out)
{
    braid_plan_flow flow;
    compiler->follows_table = follows_table;
    BRAID_TRY(braid_flow_emit(compiler, wish, BRAID_FLOW_ARRANGED, &flow));
    compiler->follows_table = false;
    *out = flow.wire;
    return BRAID_OK;
}

braid_status braid_flow_emit_values(braid_compiler *compiler, const braid_plan_node *input,
                                    const braid_expr *const *values, const braid_wish *wish, braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_wish below;
    BRAID_TRY(braid_wish_init(binder, input, &below));
    for (size_t i = 0; i < wish->count; i++)
        braid_wish_add_reads(&below, values[wish->order[i]]);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_PLAIN, flow));
    const braid_expr *const *leaves = flow->columns;
    BRAID_TRY(braid_flow_widen(binder, flow, wish->node, 0));
    for (size_t i = 0; i < wish->count; i++)
        BRAID_TRY(braid_substitute(binder, values[wish->order[i]], leaves, &flow->columns[wish->order[i]]));
    return BRAID_OK;
}

// ---- Expressions over a wire ----------------------------------------------------------------------------------------

braid_status braid_flow_items(braid_binder *binder, const braid_plan_flow *flow, braid_items items,
                              const braid_expr *const **out)
{
    const braid_expr **exprs = BRAID_ARENA_NEW(binder->builder.arena, const braid_expr *, items.count);
    BRAID_NEED(binder, exprs);
    for (size_t i = 0; i < items.count; i++)
        BRAID_TRY(braid_substitute(binder, items.items[i].bound, flow->columns, &exprs[i]));
    *out = exprs;
    return BRAID_OK;
}

braid_status braid_flow_call(braid_binder *binder, const braid_plan_flow *flow, const braid_bound_call *call,
                             braid_aggregate_call *out)
{
    const braid_expr *arguments[BRAID_COUNT(call->arguments)] = {0};
    for (size_t i = 0; i < call->argument_count; i++)
        BRAID_TRY(braid_substitute(binder, call->arguments[i], flow->columns, &arguments[i]));
    out->function = braid_build_aggregate(&binder->builder, call->syntax->name, arguments, call->argument_count,
                                          call->syntax->distinct);
    BRAID_NEED(binder, out->function);
    return braid_substitute(binder, call->filter, flow->columns, &out->filter);
}

static bool puts_nulls_first(const braid_item *item)
{
    return item->nulls == BRAID_NULLS_DEFAULT ? item->descending : item->nulls == BRAID_NULLS_FIRST;
}

uint64_t braid_items_hash(uint64_t hash, braid_scope scope, braid_items items)
{
    for (size_t i = 0; i < items.count; i++) {
        const braid_item *item = &items.items[i];
        const uint64_t marks[] = {braid_facts_of(scope, item->bound).origin, item->bound->type, item->descending,
                                  puts_nulls_first(item)};
        hash = braid_hash_bytes(hash, (const char *)marks, sizeof marks);
    }
    return braid_hash_word(hash, items.count);
}

braid_status braid_flow_sort_keys(braid_binder *binder, const braid_plan_flow *flow, braid_items items,
                                  const braid_sort_key **out)
{
    braid_sort_key *keys = BRAID_ARENA_NEW(binder->builder.arena, braid_sort_key, items.count);
    BRAID_NEED(binder, keys);
    for (size_t i = 0; i < items.count; i++) {
        const braid_item *item = &items.items[i];
        keys[i].descending = item->descending;
        keys[i].nulls_first = puts_nulls_first(item);
        BRAID_TRY(braid_substitute(binder, item->bound, flow->columns, &keys[i].expr));
    }
    *out = keys;
    return BRAID_OK;
}
