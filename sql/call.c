// Calls: plain ones, the forms that SQL spells with keywords, and the clauses of aggregates and windows.
#include "parser.h"

typedef braid_sql_expr *form_parser(braid_parser *parser, braid_sql_expr *call);

static char *in_lower_case(char *text)
{
    for (char *c = text; *c; c++)
        if (*c >= 'A' && *c <= 'Z')
            *c = (char)(*c - 'A' + 'a');
    return text;
}

// ---- Between the parentheses ----------------------------------------------------------------------------------------

static braid_sql_expr *parse_later_arguments(braid_parser *parser, braid_sql_expr *call)
{
    while (take(parser, ","))
        braid_node_add(parser, call, parse_expr(parser));
    return call;
}

static braid_sql_expr *parse_arguments(braid_parser *parser, braid_sql_expr *call)
{
    const bool counts = strcmp(call->name, "count") == 0;
    if (counts ? take(parser, "*") : at(parser, ")"))
        return call;
    if (counts && at(parser, ")"))
        braid_parser_expected(parser, "an expression or *", "Count rows with count(*).");
    call->distinct = !take(parser, "ALL") && take(parser, "DISTINCT");
    braid_node_add(parser, call, parse_expr(parser));
    return parse_later_arguments(parser, call);
}

static braid_sql_expr *parse_cast(braid_parser *parser, braid_sql_expr *call)
{
    const braid_sql_expr *operand = parse_expr(parser);
    expect(parser, "AS");
    return braid_parse_cast_type(parser, call->name, operand, call->position);
}

static braid_sql_expr *parse_extract(braid_parser *parser, braid_sql_expr *call)
{
    if (!next_is_one_of(parser, "FROM") || !(at_kind(parser, TOKEN_WORD) || at_kind(parser, TOKEN_STRING)))
        return parse_arguments(parser, call);
    braid_node_add(parser, call, braid_node_text(parser, in_lower_case(braid_lexer_text(parser)), here(parser)));
    braid_lexer_advance(parser);
    expect(parser, "FROM");
    braid_node_add(parser, call, parse_expr(parser));
    return call;
}

static braid_sql_expr *parse_position(braid_parser *parser, braid_sql_expr *call)
{
    const braid_sql_expr *part = braid_parse_level(parser, LEVEL_PATTERN + 1);
    if (!take(parser, ","))
        expect(parser, "IN");
    call->name = "strpos";
    braid_node_add(parser, call, parse_expr(parser));
    braid_node_add(parser, call, part);
    return call;
}

static braid_sql_expr *parse_substring(braid_parser *parser, braid_sql_expr *call)
{
    braid_node_add(parser, call, parse_expr(parser));
    const braid_sql_expr *from = take(parser, "FROM") ? parse_expr(parser) : NULL;
    const braid_sql_expr *count = take(parser, "FOR") ? parse_expr(parser) : NULL;
    if (!from && !count)
        return parse_later_arguments(parser, call);
    if (!from && take(parser, "FROM"))
        from = parse_expr(parser);
    braid_node_add(parser, call,
                   from ? from : braid_node_literal(parser, BRAID_TYPE_BIGINT, braid_integer(1), call->position));
    if (count)
        braid_node_add(parser, call, count);
    return call;
}

static braid_sql_expr *parse_trim(braid_parser *parser, braid_sql_expr *call)
{
    call->name = "btrim";
    if (!next_is_one_of(parser, ") ,") && !take(parser, "BOTH")) {
        if (take(parser, "LEADING"))
            call->name = "ltrim";
        else if (take(parser, "TRAILING"))
            call->name = "rtrim";
    }
    const braid_sql_expr *first = at(parser, "FROM") ? NULL : parse_expr(parser);
    if (take(parser, "FROM"))
        braid_node_add(parser, call, parse_expr(parser));
    if (first)
        braid_node_add(parser, call, first);
    return parse_later_arguments(parser, call);
}

// The form that the word before a parenthesis calls for. A quoted name always makes a plain call.
static form_parser *find_form(braid_parser *parser)
{
    static const struct {
        const char *words;
        form_parser *parse;
    } forms[] = {
        {"CAST TRY_CAST", parse_cast},  {"EXTRACT", parse_extract}, {"POSITION", parse_position},
        {"SUBSTRING", parse_substring}, {"TRIM", parse_trim},
    };
    const char *advice = braid_window_advice(parser->ahead[0].start, parser->ahead[0].length);
    if (advice)
        REFUSE(parser, here(parser), advice, "%s is not a function in Braid", braid_lexer_text(parser));
    for (size_t i = 0; i < BRAID_COUNT(forms); i++)
        if (at_one_of(parser, forms[i].words))
            return forms[i].parse;
    return parse_arguments;
}

// ---- ORDER BY and OVER ----------------------------------------------------------------------------------------------

static braid_sql_order parse_order(braid_parser *parser)
{
    braid_sql_order order = {.expr = parse_expr(parser)};
    order.descending = !take(parser, "ASC") && take(parser, "DESC");
    order.nulls_first = order.descending;
    if (take(parser, "NULLS")) {
        order.nulls_first = take(parser, "FIRST");
        if (!order.nulls_first && !take(parser, "LAST"))
            braid_parser_expected(parser, "FIRST or LAST", NULL);
    }
    return order;
}

braid_sql_orders braid_parse_order_by(braid_parser *parser)
{
    braid_sql_orders orders = {0};
    if (!take(parser, "ORDER"))
        return orders;
    expect(parser, "BY");
    do {
        braid_parser_check_room(parser, orders.count, BRAID_MAX_COLUMNS, "columns");
        const braid_sql_order order = parse_order(parser);
        PUSH(parser, &orders, order);
    } while (take(parser, ","));
    return orders;
}

braid_sql_exprs braid_parse_partition_by(braid_parser *parser)
{
    return take(parser, "PARTITION") ? braid_parse_keys(parser) : (braid_sql_exprs){0};
}

braid_sql_exprs braid_parse_keys(braid_parser *parser)
{
    expect(parser, "BY");
    const braid_sql_exprs keys = braid_parse_exprs(parser);
    braid_parser_check_room(parser, keys.count - 1, BRAID_MAX_COLUMNS, "columns");
    return keys;
}

static const braid_sql_expr *parse_distance(braid_parser *parser, braid_sql_frame frame)
{
    static const char what[] = "a frame's distance";
    if (frame == BRAID_SQL_ROWS)
        return braid_parse_count(parser, what, 0);
    const braid_sql_expr *distance = braid_parse_amount(parser, what);
    if (distance->type == BRAID_TYPE_DOUBLE ? distance->value.real < 0 : distance->value.integer < 0)
        REFUSE(parser, distance->position, NULL, "%s cannot be negative", what);
    return distance;
}

static braid_sql_bound parse_bound(braid_parser *parser, braid_sql_frame frame)
{
    if (take(parser, "CURRENT")) {
        expect(parser, "ROW");
        return (braid_sql_bound){.kind = BRAID_SQL_CURRENT_ROW};
    }
    const braid_sql_expr *distance = take(parser, "UNBOUNDED") ? NULL : parse_distance(parser, frame);
    if (take(parser, "FOLLOWING"))
        return (braid_sql_bound){distance ? BRAID_SQL_FOLLOWING : BRAID_SQL_UNBOUNDED_FOLLOWING, distance};
    expect(parser, "PRECEDING");
    return (braid_sql_bound){distance ? BRAID_SQL_PRECEDING : BRAID_SQL_UNBOUNDED_PRECEDING, distance};
}

static void parse_frame(braid_parser *parser, braid_sql_over *over)
{
    const braid_position position = here(parser);
    const bool has_end = take(parser, "BETWEEN");
    over->start = parse_bound(parser, over->frame);
    if (has_end) {
        expect(parser, "AND");
        over->end = parse_bound(parser, over->frame);
    }
    if (over->start.kind > over->end.kind || over->start.kind == BRAID_SQL_UNBOUNDED_FOLLOWING ||
        over->end.kind == BRAID_SQL_UNBOUNDED_PRECEDING)
        REFUSE(parser, position, "Put the earlier bound first, as in BETWEEN 2 PRECEDING AND CURRENT ROW.",
               "the frame ends before it starts");
}

braid_sql_over *braid_parse_over(braid_parser *parser)
{
    braid_sql_over *over = NEW(parser, braid_sql_over);
    over->position = here(parser);
    over->end.kind = BRAID_SQL_CURRENT_ROW;
    open_parenthesis(parser);
    over->partition_by = braid_parse_partition_by(parser);
    over->order_by = braid_parse_order_by(parser);
    if (take(parser, "ROWS"))
        over->frame = BRAID_SQL_ROWS;
    else if (take(parser, "RANGE"))
        over->frame = BRAID_SQL_RANGE;
    if (over->frame)
        parse_frame(parser, over);
    close_parenthesis(parser);
    return over;
}

// The WINDOW clause comes later in the text, and fills this in.
static const braid_sql_over *parse_window_name(braid_parser *parser)
{
    if (!parser->wanted_windows || at_one_of(parser, CLAUSE_WORDS))
        braid_parser_expected(parser, "\"(\"", "Write OVER (PARTITION BY key ORDER BY ts).");
    const braid_sql_name name = braid_parse_name(parser, "\"(\" or a window's name");
    braid_sql_over *over = NEW(parser, braid_sql_over);
    PUSH(parser, parser->wanted_windows, (braid_named_window){name, over});
    return over;
}

// ---- After the parentheses ------------------------------------------------------------------------------------------

static void parse_within_group(braid_parser *parser, braid_sql_expr *call)
{
    braid_sql_order *order = NEW(parser, braid_sql_order);
    open_parenthesis(parser);
    expect(parser, "ORDER BY");
    *order = parse_order(parser);
    close_parenthesis(parser);
    braid_node_hold(parser, call, order->expr);
    call->within_group = order;
}

static void parse_filter(braid_parser *parser, braid_sql_expr *call)
{
    open_parenthesis(parser);
    expect(parser, "WHERE");
    call->filter = braid_node_hold(parser, call, parse_expr(parser));
    close_parenthesis(parser);
}

static void parse_window(braid_parser *parser, braid_sql_expr *call)
{
    const braid_sql_over *over = at(parser, "(") ? braid_parse_over(parser) : parse_window_name(parser);
    for (size_t i = 0; i < over->partition_by.count; i++)
        braid_node_hold(parser, call, over->partition_by.items[i]);
    for (size_t i = 0; i < over->order_by.count; i++)
        braid_node_hold(parser, call, over->order_by.items[i].expr);
    call->over = over;
}

braid_sql_expr *braid_parse_call(braid_parser *parser)
{
    form_parser *parse_form = find_form(parser);
    braid_sql_expr *call =
        braid_node_new(parser, BRAID_SQL_CALL, in_lower_case(braid_lexer_text(parser)), here(parser));
    braid_lexer_advance(parser);
    open_parenthesis(parser);
    call = parse_form(parser, call);
    close_parenthesis(parser);
    if (parse_form != parse_arguments)
        return call;
    if (take(parser, "WITHIN GROUP"))
        parse_within_group(parser, call);
    if (at(parser, "FILTER (") && take(parser, "FILTER"))
        parse_filter(parser, call);
    if (take(parser, "OVER"))
        parse_window(parser, call);
    return call;
}
