// Expressions, by precedence climbing.
#include "parser.h"

static braid_sql_expr *new_operator(braid_parser *parser, const char *name, const braid_sql_expr *first,
                                    braid_position position)
{
    braid_sql_expr *node = braid_node_new(parser, BRAID_SQL_OPERATOR, name, position);
    braid_node_add(parser, node, first);
    return node;
}

static braid_sql_expr *parse_case(braid_parser *parser)
{
    const braid_position position = here(parser);
    braid_parser_enter(parser);
    expect(parser, "CASE");
    braid_sql_expr *node = at(parser, "WHEN") ? braid_node_new(parser, BRAID_SQL_OPERATOR, "case", position)
                                              : new_operator(parser, "case of", parse_expr(parser), position);
    expect(parser, "WHEN");
    do {
        braid_node_add(parser, node, parse_expr(parser));
        expect(parser, "THEN");
        braid_node_add(parser, node, parse_expr(parser));
    } while (take(parser, "WHEN"));
    if (take(parser, "ELSE"))
        braid_node_add(parser, node, parse_expr(parser));
    expect(parser, "END");
    braid_parser_leave(parser);
    return node;
}

static braid_sql_expr *parse_column(braid_parser *parser)
{
    const braid_sql_name first = braid_parser_take_token(parser);
    braid_sql_expr *column = braid_node_new(parser, BRAID_SQL_COLUMN, first.text, first.position);
    if (!take(parser, "."))
        return column;
    column->qualifier = first.text;
    column->name = braid_parse_column_name(parser).text;
    if (at(parser, "."))
        REFUSE(parser, here(parser), "Read a field of JSON with -> or ->>, as in s.body ->> 'name'.",
               "a column's name has at most one dot");
    return column;
}

static braid_sql_expr *parse_parenthesised(braid_parser *parser)
{
    open_parenthesis(parser);
    braid_sql_expr *inner = parse_expr(parser);
    close_parenthesis(parser);
    return inner;
}

static braid_sql_expr *new_now(braid_parser *parser, const char *label, braid_position position)
{
    braid_sql_expr *call = braid_node_new(parser, BRAID_SQL_CALL, "now", position);
    call->label = label;
    return call;
}

static braid_sql_expr *parse_atom(braid_parser *parser)
{
    const braid_position position = here(parser);
    if (at(parser, "("))
        return parse_parenthesised(parser);
    if (at_kind(parser, TOKEN_VARIABLE))
        return braid_parse_column_variable(parser);
    if (at(parser, "CASE"))
        return parse_case(parser);
    if (take(parser, "CURRENT_TIMESTAMP"))
        return new_now(parser, "current_timestamp", position);
    if (take(parser, "CURRENT_DATE"))
        return braid_node_midnight(parser, new_now(parser, "current_date", position), position);
    if (at(parser, "SELECT") && parser->nesting)
        REFUSE(parser, position, "Move it to FROM or WITH, and join it.", "a subquery cannot be used in an expression");
    if (!at_name(parser) || at(parser, "GROUP BY") || at(parser, "ORDER BY"))
        braid_parser_expected(parser, "an expression", NULL);
    return next_is_one_of(parser, "(") ? braid_parse_call(parser) : parse_column(parser);
}

static braid_sql_expr *parse_operand(braid_parser *parser)
{
    const braid_position position = here(parser);
    braid_sql_expr *literal = braid_parse_literal(parser);
    if (literal)
        return literal;
    for (const braid_prefix *prefix = braid_prefix_operators; prefix->name; prefix++) {
        if (!at(parser, prefix->spelling))
            continue;
        braid_parser_enter(parser);
        braid_lexer_advance(parser);
        const braid_sql_expr *operand = braid_parse_level(parser, prefix->operand_level);
        braid_parser_leave(parser);
        return new_operator(parser, prefix->name, operand, position);
    }
    return parse_atom(parser);
}

// The operator that comes next, or NULL.
static const braid_infix *peek_infix(const braid_parser *parser)
{
    if (at_kind(parser, TOKEN_END) || at(parser, ",") || at(parser, ")"))
        return NULL;
    for (const braid_infix *infix = braid_infix_operators; infix->name; infix++)
        if (at(parser, infix->spelling) || (infix->negation && at(parser, infix->negation)))
            return infix;
    return NULL;
}

static void add_all(braid_parser *parser, braid_sql_expr *node, braid_sql_exprs arguments)
{
    for (size_t i = 0; i < arguments.count; i++)
        braid_node_add(parser, node, arguments.items[i]);
}

static void parse_other_operands(braid_parser *parser, const braid_infix *infix, braid_sql_expr *node)
{
    if (infix->shape == SHAPE_POSTFIX)
        return;
    if (infix->shape == SHAPE_IN) {
        open_parenthesis(parser);
        add_all(parser, node, braid_parse_exprs(parser));
        close_parenthesis(parser);
        return;
    }
    const braid_sql_expr *second = braid_parse_level(parser, infix->level + 1);
    if (infix->shape == SHAPE_CHAIN && is_operator(second, infix->name))
        add_all(parser, node, second->arguments);
    else
        braid_node_add(parser, node, second);
    if (infix->shape == SHAPE_BETWEEN)
        expect(parser, "AND");
    if (infix->shape == SHAPE_BETWEEN || (infix->shape == SHAPE_LIKE && take(parser, "ESCAPE")))
        braid_node_add(parser, node, braid_parse_level(parser, infix->level + 1));
}

static braid_sql_expr *parse_infix(braid_parser *parser, const braid_infix *infix, braid_sql_expr *left)
{
    const braid_position position = here(parser);
    const bool negated = !take(parser, infix->spelling);
    if (negated)
        expect(parser, infix->negation);
    const bool continues = infix->shape == SHAPE_CHAIN && is_operator(left, infix->name);
    braid_sql_expr *node = continues ? left : new_operator(parser, infix->name, left, position);
    parse_other_operands(parser, infix, node);

    const braid_infix *following = infix->level == LEVEL_COMPARISON ? peek_infix(parser) : NULL;
    if (following && following->level == LEVEL_COMPARISON)
        REFUSE(parser, here(parser), "Join them with AND, or use BETWEEN.", "comparisons cannot be chained");
    return negated ? new_operator(parser, "not", node, position) : node;
}

static braid_sql_expr *parse_zone(braid_parser *parser, const braid_sql_expr *time)
{
    braid_sql_expr *call = braid_node_new(parser, BRAID_SQL_CALL, "timezone", here(parser));
    expect(parser, "AT TIME ZONE");
    braid_node_add(parser, call, braid_parse_level(parser, LEVEL_ZONE + 1));
    braid_node_add(parser, call, time);
    return call;
}

braid_sql_expr *braid_parse_level(braid_parser *parser, braid_level level)
{
    braid_sql_expr *left = parse_operand(parser);
    for (;;) {
        const braid_position position = here(parser);
        const braid_infix *infix = peek_infix(parser);
        if (infix && infix->level >= level)
            left = parse_infix(parser, infix, left);
        else if (take(parser, "::"))
            left = braid_parse_cast_type(parser, "cast", left, position);
        else if (level <= LEVEL_ZONE && at(parser, "AT TIME"))
            left = parse_zone(parser, left);
        else if (at(parser, "SIMILAR TO") || at(parser, "NOT SIMILAR TO"))
            REFUSE(parser, position, "Use LIKE, or a regular expression, as in name ~ '^(a|b).*$'.",
                   "SIMILAR TO is not supported");
        else
            return left;
    }
}

braid_sql_exprs braid_parse_exprs(braid_parser *parser)
{
    braid_sql_exprs exprs = {0};
    do {
        const braid_sql_expr *expr = parse_expr(parser);
        PUSH(parser, &exprs, expr);
    } while (take(parser, ","));
    return exprs;
}

static void parse_whole_text(braid_parser *parser, void *out)
{
    const braid_sql_expr *expr = parse_expr(parser);
    if (parser->ahead[0].start != parser->end)
        braid_parser_expected(parser, "the end of the expression", NULL);
    *(const braid_sql_expr **)out = expr;
}

braid_status braid_sql_parse_expr(const char *text, size_t length, braid_arena *arena, const braid_sql_expr **out,
                                  braid_error *error)
{
    braid_sql_script script = {.text = text, .length = length};
    *out = NULL;
    return braid_parser_run(&script, arena, parse_whole_text, out, error);
}
