// Making the nodes of an expression, and comparing them.
#include "parser.h"

braid_sql_expr *braid_node_new(braid_parser *parser, braid_sql_expr_kind kind, const char *name,
                               braid_position position)
{
    braid_sql_expr *node = NEW(parser, braid_sql_expr);
    *node = (braid_sql_expr){.kind = kind, .name = name, .position = position, .depth = 1};
    braid_parser_note_depth(parser, node->depth, position);
    return node;
}

braid_sql_expr *braid_node_literal(braid_parser *parser, braid_type type, braid_value value, braid_position position)
{
    braid_sql_expr *literal = braid_node_new(parser, BRAID_SQL_LITERAL, NULL, position);
    literal->type = type;
    literal->value = value;
    return literal;
}

braid_sql_expr *braid_node_text(braid_parser *parser, const char *text, braid_position position)
{
    return braid_node_literal(parser, BRAID_TYPE_TEXT, braid_string(text), position);
}

const braid_sql_expr *braid_node_hold(braid_parser *parser, braid_sql_expr *node, const braid_sql_expr *part)
{
    node->depth = BRAID_MAX(node->depth, part->depth + 1);
    braid_parser_note_depth(parser, node->depth, node->position);
    return part;
}

void braid_node_add(braid_parser *parser, braid_sql_expr *node, const braid_sql_expr *argument)
{
    PUSH(parser, &node->arguments, braid_node_hold(parser, node, argument));
}

const braid_sql_expr *braid_node_uncast(const braid_sql_expr *node)
{
    while (node->kind == BRAID_SQL_CAST)
        node = node->arguments.items[0];
    return node;
}

static const char *date_label(const braid_sql_expr *time)
{
    if (time->label)
        return time->label;
    return time->kind == BRAID_SQL_COLUMN || time->kind == BRAID_SQL_CALL ? time->name : "date";
}

braid_sql_expr *braid_node_midnight(braid_parser *parser, const braid_sql_expr *time, braid_position position)
{
    braid_sql_expr *call = braid_node_new(parser, BRAID_SQL_CALL, "date_trunc", position);
    braid_node_add(parser, call, braid_node_text(parser, "day", position));
    braid_node_add(parser, call, time);
    call->label = date_label(braid_node_uncast(time));
    return call;
}

static bool same_name(const char *a, const char *b)
{
    return a && b ? braid_name_equal(a, b) : a == b;
}

static bool same_exprs(const braid_sql_exprs *a, const braid_sql_exprs *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = braid_sql_expr_same(a->items[i], b->items[i]);
    return same;
}

static bool same_order(const braid_sql_order *a, const braid_sql_order *b)
{
    if (!a || !b)
        return a == b;
    return a->descending == b->descending && a->nulls_first == b->nulls_first && braid_sql_expr_same(a->expr, b->expr);
}

static bool same_bound(braid_sql_bound a, braid_sql_bound b)
{
    return a.kind == b.kind && braid_sql_expr_same(a.distance, b.distance);
}

static bool same_over(const braid_sql_over *a, const braid_sql_over *b)
{
    if (!a || !b)
        return a == b;
    bool same = a->frame == b->frame && same_bound(a->start, b->start) && same_bound(a->end, b->end) &&
                same_exprs(&a->partition_by, &b->partition_by) && a->order_by.count == b->order_by.count;
    for (size_t i = 0; same && i < a->order_by.count; i++)
        same = same_order(&a->order_by.items[i], &b->order_by.items[i]);
    return same;
}

// A DOUBLE is compared by its bits, since 0.0 and -0.0 are different literals.
static bool same_literal(const braid_sql_expr *a, const braid_sql_expr *b)
{
    return braid_value_same(a->type == BRAID_TYPE_DOUBLE ? BRAID_TYPE_BIGINT : a->type, a->value, b->value);
}

bool braid_sql_expr_same(const braid_sql_expr *a, const braid_sql_expr *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind || a->type != b->type)
        return false;
    if (a->kind == BRAID_SQL_LITERAL)
        return same_literal(a, b);
    return same_name(a->name, b->name) && same_name(a->qualifier, b->qualifier) && a->distinct == b->distinct &&
           same_exprs(&a->arguments, &b->arguments) && braid_sql_expr_same(a->filter, b->filter) &&
           same_order(a->within_group, b->within_group) && same_over(a->over, b->over);
}
