// Queries: WITH, SELECT, UNION ALL and the clauses that end them.
#include "parser.h"

// What one query gathers while it is read.
typedef struct {
    braid_named_windows windows, wanted_windows;
    uint32_t sources;      ///< The most in one FROM, each of which is a level of its joins.
    uint32_t window_depth; ///< A named window's keys hang below the calls that name it.
} query_scope;

static braid_sql_query *new_query(braid_parser *parser, braid_position position)
{
    braid_sql_query *query = NEW(parser, braid_sql_query);
    query->position = position;
    return query;
}

// ---- SELECT ---------------------------------------------------------------------------------------------------------

static braid_sql_item parse_item(braid_parser *parser)
{
    const bool qualified_star = at_name(parser) && next_is_one_of(parser, ".") && is_one_of(&parser->ahead[2], "*");
    if (!qualified_star && !at(parser, "*")) {
        const braid_sql_expr *expr = parse_expr(parser);
        const braid_sql_name alias = braid_parse_alias(parser),
                             label = {braid_node_uncast(expr)->label, expr->position};
        return (braid_sql_item){expr, alias.text ? alias : label};
    }
    braid_sql_expr *star = braid_node_new(parser, BRAID_SQL_STAR, NULL, here(parser));
    if (qualified_star)
        star->qualifier = braid_parser_take_token(parser).text;
    expect(parser, qualified_star ? ". *" : "*");
    return (braid_sql_item){.expr = star};
}

static void parse_items(braid_parser *parser, braid_sql_query *select)
{
    select->distinct = !take(parser, "ALL") && take(parser, "DISTINCT");
    if (select->distinct && at(parser, "ON ("))
        REFUSE(parser, here(parser), "Write SELECT key, first(x) ... GROUP BY key, or last(x) for the latest row.",
               "DISTINCT ON is not supported");
    do {
        braid_parser_check_room(parser, select->items.count, BRAID_MAX_COLUMNS, "columns");
        const braid_sql_item item = parse_item(parser);
        PUSH(parser, &select->items, item);
    } while (take(parser, ","));
}

static void parse_named_windows(braid_parser *parser, query_scope *scope)
{
    braid_seen_names seen = {0};
    parser->wanted_windows = NULL;
    do {
        braid_parser_check_room(parser, scope->windows.count, BRAID_MAX_NESTING, "named windows");
        braid_named_window window = {.name = braid_parse_name(parser, "a window's name")};
        braid_parser_check_new(parser, &seen, window.name, "window");
        expect(parser, "AS");
        window.over = braid_parse_over(parser);
        PUSH(parser, &scope->windows, window);
    } while (take(parser, ","));
    parser->wanted_windows = &scope->wanted_windows;
    scope->window_depth = parser->deepest;
}

static void fill_window(braid_parser *parser, const braid_named_windows *windows, braid_named_window wanted)
{
    for (size_t i = 0; i < windows->count; i++) {
        if (braid_name_equal(windows->items[i].name.text, wanted.name.text)) {
            *wanted.over = *windows->items[i].over;
            return;
        }
    }
    REFUSE(parser, wanted.name.position, "Add WINDOW name AS (PARTITION BY key ORDER BY ts) to the SELECT.",
           "there is no window \"%s\"", wanted.name.text);
}

// Give each OVER that named a window its content, and forget the names, which belong to one SELECT.
static void fill_windows(braid_parser *parser, query_scope *scope)
{
    for (size_t i = 0; i < scope->wanted_windows.count; i++)
        fill_window(parser, &scope->windows, scope->wanted_windows.items[i]);
    scope->windows.count = scope->wanted_windows.count = 0;
}

static braid_sql_query *parse_select(braid_parser *parser, query_scope *scope)
{
    braid_sql_query *select = new_query(parser, here(parser));
    expect(parser, "SELECT");
    parse_items(parser, select);
    uint32_t sources = 0;
    if (take(parser, "FROM"))
        select->from = braid_parse_from(parser, &sources);
    scope->sources = BRAID_MAX(scope->sources, sources);
    braid_parse_metadata(parser, select);
    if (take(parser, "WHERE"))
        select->where = parse_expr(parser);
    if (take(parser, "GROUP"))
        select->group_by = braid_parse_keys(parser);
    if (take(parser, "HAVING"))
        select->having = parse_expr(parser);
    if (take(parser, "WINDOW"))
        parse_named_windows(parser, scope);
    braid_parse_metadata(parser, select);
    return select;
}

// ---- Around it ------------------------------------------------------------------------------------------------------

static void parse_with(braid_parser *parser, braid_sql_query *query)
{
    braid_seen_names seen = {0};
    if (at(parser, "RECURSIVE") && !next_is_one_of(parser, "AS ("))
        REFUSE(parser, here(parser), "A query of a WITH may read only those before it.",
               "WITH RECURSIVE is not supported");
    do {
        braid_parser_check_room(parser, query->with.count, BRAID_MAX_NESTING, "queries in a WITH");
        braid_sql_with with = {.name = braid_parse_name(parser, "a name for the query")};
        braid_parser_check_new(parser, &seen, with.name, "query name");
        if (at(parser, "("))
            with.columns = braid_parse_column_names(parser);
        expect(parser, "AS");
        with.query = braid_parse_subquery(parser);
        PUSH(parser, &query->with, with);
    } while (take(parser, ","));
}

static bool take_union(braid_parser *parser)
{
    if (!take(parser, "UNION"))
        return false;
    if (!take(parser, "ALL"))
        braid_parser_expected(parser, "ALL",
                              "Write UNION ALL. To drop duplicates, put SELECT DISTINCT * FROM (...) around it.");
    return true;
}

static void parse_limit(braid_parser *parser, braid_sql_query *query)
{
    if (!query->limit && take(parser, "LIMIT") && !take(parser, "ALL"))
        query->limit = braid_parse_count(parser, "LIMIT", 0);
}

static void parse_ending(braid_parser *parser, braid_sql_query *query)
{
    query->order_by = braid_parse_order_by(parser);
    parse_limit(parser, query);
    if (take(parser, "OFFSET")) {
        query->offset = braid_parse_count(parser, "OFFSET", 0);
        take(parser, at(parser, "ROW") ? "ROW" : "ROWS");
        parse_limit(parser, query);
    }
    const braid_position position = here(parser);
    if (take(parser, "EMIT")) {
        expect(parser, "CHANGES");
        query->emit_changes = true;
        query->emit_position = position;
    }
}

// A lone SELECT is the query itself, and takes the clauses around it. Anything else is a part of the query.
static braid_sql_query *parse_body(braid_parser *parser, query_scope *scope, braid_sql_query *whole)
{
    do {
        braid_sql_query *select = at(parser, "(") ? NULL : parse_select(parser, scope);
        if (select && !whole->parts.count && !at(parser, "UNION")) {
            select->position = whole->position;
            select->with = whole->with;
            return select;
        }
        const braid_sql_query *part = select ? select : braid_parse_subquery(parser);
        fill_windows(parser, scope);
        PUSH(parser, &whole->parts, part);
    } while (take_union(parser));
    return whole;
}

static bool only_encloses(const braid_sql_query *query)
{
    return query->parts.count == 1 && !query->with.count && !query->order_by.count && !query->limit && !query->offset &&
           !query->emit_changes;
}

const braid_sql_query *braid_parse_query(braid_parser *parser)
{
    query_scope scope = {0};
    braid_named_windows *const outer_windows = parser->wanted_windows;
    const uint32_t outer_deepest = parser->deepest;
    parser->wanted_windows = &scope.wanted_windows;
    parser->deepest = 0;

    braid_sql_query *query = new_query(parser, here(parser));
    if (take(parser, "WITH"))
        parse_with(parser, query);
    query = parse_body(parser, &scope, query);
    parse_ending(parser, query);
    braid_parse_metadata(parser, query);
    fill_windows(parser, &scope);

    // The query itself, a part of a union and a window around a subquery are a level each.
    braid_parser_note_depth(parser, parser->deepest + scope.sources + scope.window_depth + 3, query->position);
    parser->deepest = BRAID_MAX(parser->deepest, outer_deepest);
    parser->wanted_windows = outer_windows;
    return only_encloses(query) ? query->parts.items[0] : query;
}

const braid_sql_query *braid_parse_subquery(braid_parser *parser)
{
    open_parenthesis(parser);
    const braid_sql_query *query = braid_parse_query(parser);
    close_parenthesis(parser);
    return query;
}

static void parse_whole_query(braid_parser *parser, void *out)
{
    const braid_sql_query *query = braid_parse_query(parser);
    if (parser->ahead[0].start != parser->end)
        braid_parser_expected(parser, "the end of the SELECT", NULL);
    *(const braid_sql_query **)out = query;
}

braid_status braid_sql_parse_query(const char *text, braid_position start, braid_arena *arena,
                                   const braid_sql_query **out, braid_error *error)
{
    braid_sql_script script = {.text = text, .length = strlen(text), .next = {start.line, start.column, 0}};
    *out = NULL;
    return braid_parser_run(&script, arena, parse_whole_query, out, error);
}
