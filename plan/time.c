// RowTime: its input's columns, and then as a hidden one the time that the rows carry. Lowering adds one where SQL
// names the time of a query that does not select it.
#include "flow.h"
#include "lower.h"

// ---- What the time is called ----------------------------------------------------------------------------------------

braid_carried_time braid_node_time(const braid_plan_node *node)
{
    for (const braid_attribute *column = node->scope.items; column < node->scope.items + node->scope.count; column++)
        if (braid_tie_is_exact(column->facts.tie) && !column->facts.tie.low_us && column->name[0])
            return (braid_carried_time){column->name, column->facts.origin};
    if (node->relation)
        return node->relation->time;
    if (node->drops_time || node->class == &braid_chosen_scan_node)
        return (braid_carried_time){0};
    braid_carried_time time = node->input ? braid_node_time(node->input) : (braid_carried_time){0};
    for (size_t i = 0; i < node->operands.count && !time.name; i++)
        time = braid_node_time(node->operands.items[i].input);
    return time;
}

const char *braid_node_unselected_time(const braid_plan_node *node)
{
    const char *name = braid_node_time(node).name;
    for (size_t i = 0; name && i < node->scope.count; i++)
        if (braid_name_equal(node->scope.items[i].name, name))
            return NULL;
    return name;
}

static braid_attribute time_column(const braid_plan_node *input, const char *name)
{
    braid_attribute column = braid_attribute_of(name, BRAID_TYPE_TIMESTAMP);
    column.qualifier = input->scope.count ? input->scope.items[0].qualifier : NULL;
    column.hidden = true;
    return column;
}

// ---- Lowering -------------------------------------------------------------------------------------------------------

static braid_status push(braid_binder *binder, const char *name, braid_plan_node **top)
{
    BRAID_TRY(braid_lower_push(binder, &braid_row_time_node, (*top)->position, top));
    (*top)->time_column = name;
    return braid_node_bind(binder, *top);
}

/// Refuse a name that has to be a column or the time, and is neither.
static braid_status check_known(braid_binder *binder, const braid_plan_node *input, const braid_sql_expr *named)
{
    braid_error *error = binder->builder.error;
    size_t column;
    const braid_status status = braid_scope_find(input->scope, named, &column, error);
    if (status != BRAID_ERR_NOT_FOUND)
        return status;
    const braid_error plain = *error;
    braid_error_hint(error, "The time of these rows is %s, which can be used here though it is not selected. %s",
                     braid_name_as_typed(braid_node_unselected_time(input)).text, plain.hint);
    return status;
}

braid_status braid_lower_window_time(braid_binder *binder, const braid_sql_expr *named, braid_plan_node **top)
{
    const char *name = braid_node_unselected_time(*top);
    if (!name)
        return BRAID_OK;
    return braid_name_equal(name, named->name) ? push(binder, name, top) : check_known(binder, *top, named);
}

static braid_status find_in_joins(braid_binder *binder, braid_scope time, const braid_sql_query *select, bool *found)
{
    for (const braid_sql_source *from = select->from; from->kind == BRAID_SQL_JOIN; from = from->left)
        BRAID_TRY(braid_syntax_find_column(binder, time, from->on, found));
    return braid_syntax_find_column(binder, time, select->where, found);
}

static braid_status find_in_overs(braid_binder *binder, braid_scope time, const braid_sql_query *select, bool *found)
{
    for (size_t i = 0; i < select->items.count; i++)
        BRAID_TRY(braid_syntax_find_over_key(binder, time, select->items.items[i].expr, found));
    for (size_t i = 0; i < select->order_by.count; i++)
        BRAID_TRY(braid_syntax_find_over_key(binder, time, select->order_by.items[i].expr, found));
    return BRAID_OK;
}

// Anywhere else the name may mean something that is selected, as an alias in GROUP BY or another source's column does.
braid_status braid_lower_source_time(braid_binder *binder, const braid_sql_query *select, braid_plan_node **top)
{
    const char *name = braid_node_unselected_time(*top);
    if (!name || !(*top)->scope.count)
        return BRAID_OK;
    (*top)->scope.items[0].unselected_time = name;
    braid_attribute column = time_column(*top, name);
    column.qualified_only = select->from->kind == BRAID_SQL_JOIN;
    bool is_named = false;
    BRAID_TRY(find_in_overs(binder, (braid_scope){&column, 1}, select, &is_named));
    if (column.qualified_only)
        BRAID_TRY(find_in_joins(binder, (braid_scope){&column, 1}, select, &is_named));
    return is_named ? push(binder, name, top) : BRAID_OK;
}

// ---- The node -------------------------------------------------------------------------------------------------------

static braid_status bind_row_time(braid_binder *binder, braid_plan_node *node)
{
    const braid_plan_node *input = node->input;
    const braid_carried_time time = braid_node_time(input);
    if (!time.name)
        return braid_refuse(binder, node->position, "Select a TIMESTAMP column in the query below, and use that.",
                            "the rows have no time that \"%s\" could name", node->time_column);
    BRAID_TRY(braid_scope_extend(binder, input->scope, 1, &node->scope));
    braid_attribute *added = &node->scope.items[input->scope.count];
    *added = time_column(input, node->time_column);
    added->facts = (braid_column_facts){.tie.tied = true, .origin = time.origin};
    return BRAID_OK;
}

static braid_status emit_row_time(braid_compiler *compiler, const braid_plan_node *node, const braid_wish *wish,
                                  braid_plan_flow *flow)
{
    braid_wish below;
    BRAID_TRY(braid_wish_pass_down(compiler->binder, wish, &below));
    BRAID_TRY(braid_flow_emit(compiler, &below, BRAID_FLOW_SETTLED, flow));
    const size_t width = braid_flow_extent(flow, &below);
    braid_operator *op;
    BRAID_TRY(braid_row_time_new(&compiler->site, width, &op));
    braid_label_text(compiler, "Give the rows' time as ");
    braid_sql_print_name(&compiler->label, node->time_column);
    BRAID_TRY(braid_flow_through(compiler, op, flow));
    return braid_flow_append(compiler->binder, flow, node, width);
}

static const braid_property properties[] = {BRAID_INPUT, BRAID_REQUIRED("time", TEXT, time_column, ), {0}};
const braid_node_class braid_row_time_node = {"RowTime", properties, true, bind_row_time, emit_row_time};
