// The nodes that treat each row alone: Filter, Project and Unnest.
#include "flow.h"

// ---- Filter ---------------------------------------------------------------------------------------------------------

static braid_status bind_filter(braid_binder *binder, braid_plan_node *node)
{
    braid_plan_node *input = node->input;
    if (node->folded)
        return BRAID_OK;
    BRAID_TRY(braid_node_bind_predicate(binder, node, "WHERE"));
    braid_window_follow(binder, node);
    return input->class == &braid_lookup_node ? braid_lookup_share_filter(binder, node) : BRAID_OK;
}

static braid_status emit_filter(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                                braid_plan_flow *flow)
{
    braid_wish below;
    BRAID_TRY(braid_wish_pass_down(compiler->binder, wish, &below));
    if (node->folded)
        return braid_flow_emit(compiler, &below, BRAID_FLOW_ANY, flow);
    braid_wish_add_reads(&below, node->condition);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    braid_plan_flow tested = *flow;
    BRAID_TRY(braid_flow_widen(compiler->binder, &tested, node, node->scope.count));
    BRAID_TRY(braid_window_compute(compiler->binder, node, tested.columns));
    flow->predicate = node->predicate;
    return braid_substitute(compiler->binder, node->condition, tested.columns, &flow->condition);
}

static const braid_property filter_properties[] = {
    BRAID_INPUT, BRAID_REQUIRED("predicate", EXPRESSION, predicate, ), {0}};
const braid_node_class braid_filter_node = {"Filter", filter_properties, true, bind_filter, emit_filter};

// ---- Project --------------------------------------------------------------------------------------------------------

static braid_status bind_project(braid_binder *binder, braid_plan_node *node)
{
    const braid_scope input = node->input->scope;
    BRAID_TRY(braid_items_bind(binder, input, node->columns, "this list of columns"));
    BRAID_TRY(braid_scope_extend(binder, (braid_scope){0}, node->columns.count, &node->scope));
    node->window = node->input->window;
    for (size_t i = 0; i < node->columns.count; i++) {
        const braid_item *item = &node->columns.items[i];
        braid_attribute *column = &node->scope.items[i];
        *column = braid_attribute_of(item->name, item->bound->type);
        column->facts = braid_facts_of(input, item->bound);
        if (item->bound->kind != BRAID_EXPR_COLUMN && braid_reads_window(input, item->bound))
            node->window = NULL;
        if (item->expr->kind == BRAID_SQL_LITERAL) {
            column->literal = braid_bind(binder, input, item->expr, "");
            BRAID_NEED(binder, column->literal);
        }
    }
    return braid_items_name(binder, node, 0, node->columns);
}

static braid_status emit_project(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                                 braid_plan_flow *flow)
{
    const braid_expr **values = BRAID_ARENA_NEW(compiler->binder->scratch, const braid_expr *, node->columns.count);
    BRAID_NEED(compiler->binder, values);
    for (size_t i = 0; i < node->columns.count; i++)
        values[i] = node->columns.items[i].bound;
    BRAID_TRY(braid_flow_emit_values(compiler, node->input, values, wish, flow));
    flow->project = node;
    return BRAID_OK;
}

static const braid_property project_properties[] = {
    BRAID_INPUT, BRAID_REQUIRED("column", ITEMS, columns, .entry = braid_named_entry), {0}};
const braid_node_class braid_project_node = {"Project", project_properties, true, bind_project, emit_project};

// ---- Unnest ---------------------------------------------------------------------------------------------------------

static braid_status bind_unnest(braid_binder *binder, braid_plan_node *node)
{
    const braid_scope input = node->input->scope;
    node->bound_argument = braid_bind_as(binder, input, node->argument, BRAID_TYPE_JSON, "the argument of UNNEST");
    BRAID_NEED(binder, node->bound_argument);
    node->window = braid_reads_window(input, node->bound_argument) ? NULL : node->input->window;
    BRAID_TRY(braid_scope_extend(binder, input, 1, &node->scope));
    braid_attribute *element = &node->scope.items[input.count];
    *element = braid_attribute_of(node->element, BRAID_TYPE_JSON);
    element->qualifier = node->element_qualifier;
    element->facts.origin = ~braid_facts_of(input, node->bound_argument).origin;
    node->traits.lineage = braid_hash_word(node->traits.lineage, element->facts.origin);
    return BRAID_OK;
}

static braid_status emit_unnest(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                                braid_plan_flow *flow)
{
    braid_binder *binder = compiler->binder;
    braid_wish below;
    BRAID_TRY(braid_wish_pass_down(binder, wish, &below));
    braid_wish_add_reads(&below, node->bound_argument);
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    braid_unnest_spec spec = {.input_width = braid_flow_extent(flow, &below),
                              .keep_empty = node->join == BRAID_SQL_LEFT};
    BRAID_TRY(braid_substitute(binder, node->bound_argument, flow->columns, &spec.array));
    braid_operator *op;
    BRAID_TRY(braid_unnest_new(&compiler->site, &spec, &op));
    braid_label_expr(compiler, spec.keep_empty ? "Left unnest " : "Unnest ", node->argument);
    BRAID_TRY(braid_flow_through(compiler, op, flow));
    return braid_flow_append(binder, flow, node, spec.input_width);
}

static const braid_property unnest_properties[] = {
    BRAID_INPUT,
    BRAID_REQUIRED("array", EXPRESSION, argument, ),
    BRAID_REQUIRED("element", TEXT, element, ),
    BRAID_OPTIONAL("elementAlias", TEXT, element_qualifier, ),
    BRAID_OPTIONAL("kind", CHOICE, join, .choices = &braid_extension_kinds),
    {0},
};
const braid_node_class braid_unnest_node = {"Unnest", unnest_properties, true, bind_unnest, emit_unnest};
