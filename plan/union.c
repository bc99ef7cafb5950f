// Union: the rows of all its operands, in the types that they have in common.
#include "flow.h"

/// Set `converted` to the operand's visible columns.
static braid_status gather_operand(braid_binder *binder, braid_plan_node *node, braid_operand *operand)
{
    const braid_scope scope = operand->input->scope;
    operand->converted = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, scope.count);
    BRAID_NEED(binder, operand->converted);
    size_t count = 0;
    for (size_t i = 0; i < scope.count; i++) {
        const braid_attribute *column = &scope.items[i];
        if (column->hidden)
            continue;
        operand->converted[count] =
            column->literal ? column->literal : braid_build_column(&binder->builder, column->type, i);
        BRAID_NEED(binder, operand->converted[count++]);
    }
    if (count != node->scope.count)
        return braid_refuse(binder, operand->position, "Give each part the same columns, using NULL for a missing one.",
                            "this part of UNION ALL has %zu columns, but the first has %zu", count, node->scope.count);
    return BRAID_OK;
}

static braid_column_facts either(braid_column_facts a, braid_column_facts b)
{
    // Windows of two sizes can share a start, which then settles nothing.
    const bool alike = a.role == b.role && a.tie.low_us == b.tie.low_us && a.tie.high_us == b.tie.high_us;
    return (braid_column_facts){.tie = braid_tie_either(a.tie, b.tie),
                                .role = alike ? a.role : BRAID_NO_ROLE,
                                .windowed_on = a.windowed_on && b.windowed_on,
                                .origin = braid_hash_word(braid_hash_word(0, a.origin), b.origin)};
}

static braid_status unify_column(braid_binder *binder, braid_plan_node *node, size_t at, const braid_expr **values)
{
    braid_attribute *column = &node->scope.items[at];
    const size_t count = node->operands.count;
    for (size_t i = 0; i < count; i++)
        values[i] = node->operands.items[i].converted[at];
    column->type = braid_build_common_type(&binder->builder, values, count, "UNION ALL");
    BRAID_NEED(binder, column->type != BRAID_TYPE_NULL);
    for (size_t i = 0; i < count; i++) {
        braid_operand *operand = &node->operands.items[i];
        operand->converted[at] = braid_build_coerce(&binder->builder, values[i], column->type, "UNION ALL");
        BRAID_NEED(binder, operand->converted[at]);
        const braid_column_facts facts = braid_facts_of(operand->input->scope, operand->converted[at]);
        column->facts = i ? either(column->facts, facts) : facts;
    }
    column->qualifier = NULL;
    column->literal = NULL;
    return BRAID_OK;
}

static braid_status bind_union(braid_binder *binder, braid_plan_node *node)
{
    BRAID_TRY(braid_scope_visible(binder, node->operands.items[0].input->scope, &node->scope));
    for (size_t i = 0; i < node->operands.count; i++) {
        braid_operand *operand = &node->operands.items[i];
        BRAID_TRY(gather_operand(binder, node, operand));
        node->traits = i ? braid_traits_merge(node->traits, operand->input->traits) : operand->input->traits;
    }
    const braid_expr **values = BRAID_ARENA_NEW(binder->scratch, const braid_expr *, node->operands.count);
    BRAID_NEED(binder, values);
    for (size_t at = 0; at < node->scope.count; at++) {
        const braid_status status = unify_column(binder, node, at, values);
        if (status != BRAID_OK) {
            braid_error_prefix(binder->builder.error, "column \"%s\"", node->scope.items[at].name);
            return status;
        }
    }
    return braid_scope_name_apart(binder, node->scope, 0);
}

static braid_status emit_union(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                               braid_plan_flow *flow)
{
    braid_wire *wires = BRAID_ARENA_NEW(compiler->binder->scratch, braid_wire, node->operands.count);
    BRAID_NEED(compiler->binder, wires);
    for (size_t i = 0; i < node->operands.count; i++) {
        const braid_operand *operand = &node->operands.items[i];
        BRAID_TRY(braid_flow_emit_values(compiler, operand->input, operand->converted, wish, flow));
        BRAID_TRY(braid_flow_pay(compiler, wish, BRAID_FLOW_ARRANGED, flow));
        wires[i] = flow->wire;
    }
    braid_operator *op;
    BRAID_TRY(braid_union_new(&compiler->site, &(braid_union_spec){wish->count}, &op));
    braid_label_text(compiler, "Union all");
    flow->grain_us = 0;
    return braid_flow_merge(compiler, op, wires, node->operands.count, flow);
}

static const braid_property union_properties[] = {
    BRAID_REQUIRED("operand", OPERANDS, operands, .entry = braid_input_entry), {0}};
const braid_node_class braid_union_node = {"Union", union_properties, true, bind_union, emit_union};
