// What is the same for every class of node: making it, checking its inputs, and its lists of items.
#include "triples.h"

enum { NODE_WORK = 512 };

const braid_node_class *const braid_node_classes[BRAID_NODE_CLASSES] = {
    &braid_scan_node,         &braid_filter_node,    &braid_project_node,   &braid_unnest_node,
    &braid_union_node,        &braid_join_node,      &braid_lookup_node,    &braid_tumble_node,
    &braid_hop_node,          &braid_session_node,   &braid_aggregate_node, &braid_over_node,
    &braid_distinct_node,     &braid_sort_node,      &braid_limit_node,     &braid_map_around_node,
    &braid_nearest_join_node, &braid_correlate_node, &braid_summarize_node, &braid_row_time_node,
};

const braid_property braid_common_properties[] = {BRAID_OPTIONAL("alias", TEXT, alias, ), {0}};

const braid_property braid_plain_entry[] = {
    BRAID_PROPERTY(braid_item, "expression", EXPRESSION, expr, .required = true),
    {0},
};

const braid_property braid_named_entry[] = {
    BRAID_PROPERTY(braid_item, "name", TEXT, name, .required = true),
    BRAID_PROPERTY(braid_item, "expression", EXPRESSION, expr, .required = true),
    {0},
};

const braid_property braid_input_entry[] = {
    BRAID_PROPERTY(braid_operand, "input", NODE, input, .required = true),
    {0},
};

braid_plan_node *braid_node_make(braid_binder *binder, const braid_node_class *class, braid_plan_node *input,
                                 braid_position position)
{
    const braid_plan_node node = {
        .class = class, .position = position, .input = input, .limit = BRAID_ABSENT, .offset = BRAID_ABSENT};
    return braid_arena_copy(binder->scratch, &node, sizeof node);
}

/// Say where a failure is: by its node if that came from triples, whose expressions have no place in a script.
static braid_status blame(braid_binder *binder, const braid_plan_node *node, braid_status status)
{
    braid_error *error = binder->builder.error;
    if (status == BRAID_OK || status == BRAID_ERR_NO_MEMORY)
        return status;
    if (node->subject)
        braid_error_prefix(error, "%s", node->subject);
    braid_error_place(error, node->position);
    return status;
}

braid_status braid_node_close(braid_binder *binder, braid_plan_node *node)
{
    if (!node->open)
        return BRAID_OK;
    node->open = false;
    return blame(binder, node, braid_join_close(binder, node));
}

static braid_status check_input(braid_binder *binder, braid_plan_node *node, const braid_plan_node *input)
{
    node->depth = BRAID_MAX(node->depth, input->depth + 1);
    if (node->depth >= BRAID_MAX_PLAN_DEPTH)
        return braid_refuse_depth(binder);
    if (input->traits.deletes && !node->class->takes_deletes)
        return braid_refuse(binder, node->position,
                            "MAP_AROUND, and EMIT CHANGES with HAVING, give deletes. Keep the rows in a table with "
                            "CREATE TABLE ... FROM, and read that; or use WHERE on its result.",
                            "the input of this %s has deletes, which it cannot take", node->class->name);
    return BRAID_OK;
}

static braid_status accept_input(braid_binder *binder, braid_plan_node *node, braid_plan_node *input)
{
    if (!input)
        return BRAID_OK;
    if (input->open && node->class == &braid_filter_node)
        BRAID_TRY(blame(binder, node, braid_join_take_filter(binder, input, node)));
    BRAID_TRY(braid_node_close(binder, input));
    return blame(binder, node, check_input(binder, node, input));
}

static braid_status bind_itself(braid_binder *binder, braid_plan_node *node)
{
    BRAID_TRY(braid_binder_spend(binder, NODE_WORK));
    if (node->columns.count + node->keys.count > BRAID_MAX_COLUMNS)
        return braid_fail(binder->builder.error, BRAID_ERR_LIMIT, "this %s is past the limit of %d columns",
                          node->class->name, BRAID_MAX_COLUMNS);
    if (node->input) {
        node->scope = node->input->scope;
        node->traits = node->input->traits;
    }
    BRAID_TRY(node->class->bind(binder, node));
    return node->alias ? braid_node_alias(binder, node, node->alias) : BRAID_OK;
}

braid_status braid_node_bind(braid_binder *binder, braid_plan_node *node)
{
    BRAID_TRY(accept_input(binder, node, node->input));
    BRAID_TRY(accept_input(binder, node, node->table));
    for (size_t i = 0; i < node->operands.count; i++)
        BRAID_TRY(accept_input(binder, node, node->operands.items[i].input));
    return blame(binder, node, bind_itself(binder, node));
}

braid_status braid_node_bind_predicate(braid_binder *binder, braid_plan_node *node, const char *place)
{
    if (!node->predicate)
        return BRAID_OK;
    node->condition = braid_bind_as(binder, node->scope, node->predicate, BRAID_TYPE_BOOLEAN, place);
    BRAID_NEED(binder, node->condition);
    return BRAID_OK;
}

braid_status braid_node_alias(braid_binder *binder, braid_plan_node *node, const char *alias)
{
    if (node->input && node->scope.items == node->input->scope.items)
        BRAID_TRY(braid_scope_extend(binder, node->scope, 0, &node->scope));
    node->alias = alias;
    for (size_t i = 0; i < node->scope.count; i++)
        node->scope.items[i].qualifier = alias;
    return BRAID_OK;
}

braid_status braid_items_of(braid_binder *binder, braid_sql_exprs exprs, braid_items *out)
{
    for (size_t i = 0; i < exprs.count; i++)
        BRAID_NEED(binder, braid_arena_push(binder->scratch, out, (braid_item){.expr = exprs.items[i]}));
    return BRAID_OK;
}

size_t braid_items_find(braid_items list, const braid_sql_expr *expr)
{
    size_t index = 0;
    while (index < list.count && !braid_sql_expr_same(list.items[index].expr, expr))
        index++;
    return index;
}

braid_operand braid_operand_of(braid_plan_node *input, braid_position position)
{
    return (braid_operand){.input = input, .range_us = BRAID_ABSENT, .rows = BRAID_ABSENT, .position = position};
}

braid_item braid_item_ordered(braid_sql_order order)
{
    const braid_nulls nulls = order.nulls_first ? BRAID_NULLS_FIRST : BRAID_NULLS_LAST;
    return (braid_item){.expr = order.expr,
                        .descending = order.descending,
                        .nulls = order.nulls_first == order.descending ? BRAID_NULLS_DEFAULT : nulls};
}

braid_status braid_items_bind(braid_binder *binder, braid_scope scope, braid_items items, const char *place)
{
    for (size_t i = 0; i < items.count; i++) {
        items.items[i].bound = braid_bind_as(binder, scope, items.items[i].expr, BRAID_TYPE_NULL, place);
        BRAID_NEED(binder, items.items[i].bound);
    }
    return BRAID_OK;
}

braid_status braid_items_name(braid_binder *binder, braid_plan_node *node, size_t first, braid_items items)
{
    BRAID_TRY(braid_scope_name_apart(binder, node->scope, first));
    for (size_t i = 0; i < items.count; i++)
        items.items[i].name = node->scope.items[first + i].name;
    return BRAID_OK;
}

// A finite input with no watermark holds the other's back only until it ends.
braid_traits braid_traits_merge(braid_traits a, braid_traits b)
{
    return (braid_traits){
        .live = a.live || b.live,
        .watermarked = (a.watermarked || b.watermarked) && (a.watermarked || !a.live) && (b.watermarked || !b.live),
        .deletes = a.deletes || b.deletes,
        .streamed = a.streamed || b.streamed,
        .snapshot = a.snapshot ? a.snapshot : b.snapshot,
        .lineage = braid_hash_word(braid_hash_word(0, a.lineage), b.lineage),
        .unmarked = a.unmarked ? a.unmarked : b.unmarked,
    };
}

braid_status braid_refuse_unwatermarked(braid_binder *binder, const braid_plan_node *input, const braid_sql_expr *time,
                                        const char *what)
{
    braid_error *error = binder->builder.error;
    const char *selected = braid_scope_time_name(input->scope);
    const char *tied = selected || !input->traits.watermarked ? selected : braid_node_unselected_time(input);
    const char *column = time && time->kind == BRAID_SQL_COLUMN ? time->name : tied ? tied : "ts";
    braid_error_set(error, BRAID_ERR_INVALID, time ? time->position : (braid_position){0},
                    "%s on live input would hold its rows for ever, since \"%s\" has no watermark", what, column);
    const braid_typed_name typed = braid_name_as_typed(column);
    if (input->traits.unmarked)
        braid_error_hint(error, "Add WATERMARK FOR %s AS %s - INTERVAL '5' SECOND to the stream behind \"%s\".",
                         typed.text, typed.text, input->traits.unmarked);
    else if (tied && !(input->relation && input->relation->kind == BRAID_SQL_STREAM))
        braid_error_hint(error, "Use \"%s\", which follows the WATERMARK.", tied);
    else if (tied)
        braid_error_hint(error, "Use \"%s\", which follows the WATERMARK, or declare the WATERMARK FOR %s.", tied,
                         typed.text);
    else
        braid_error_hint(error, "Select the WATERMARK column or window_time in the query below, and use that. In a "
                                "join, bound the times of the inputs.");
    return BRAID_ERR_INVALID;
}
