// Scripts, and the short statements.
#include "parser.h"

static void parse_drop(braid_parser *parser, braid_sql_statement *statement)
{
    statement->object = braid_parse_object(parser);
    statement->if_exists = take(parser, "IF EXISTS");
    statement->name = braid_parse_name(parser, "a name");
    if (!statement->if_exists)
        statement->if_exists = take(parser, "IF EXISTS");
}

static void parse_row(braid_parser *parser, braid_sql_statement *statement)
{
    const braid_position position = here(parser);
    expect(parser, "(");
    const braid_sql_exprs row = braid_parse_exprs(parser);
    expect(parser, ")");
    braid_parser_check_room(parser, row.count - 1, BRAID_MAX_COLUMNS, "columns");
    PUSH(parser, &statement->rows, row);
    const size_t wanted = statement->targets.count ? statement->targets.count : statement->rows.items[0].count;
    if (row.count != wanted)
        REFUSE(parser, position, "Give every row one value for each column, with NULL for any that is missing.",
               "this row has %zu value%s, but %s has %zu", row.count, row.count == 1 ? "" : "s",
               statement->targets.count ? "the column list" : "the first", wanted);
}

static void parse_insert(braid_parser *parser, braid_sql_statement *statement)
{
    expect(parser, "INTO");
    statement->name = braid_parse_name(parser, "the name of a stream or a table");
    if (at(parser, "(") && !at(parser, "( SELECT"))
        statement->targets = braid_parse_column_names(parser);
    if (at_one_of(parser, "SELECT WITH") || at(parser, "( SELECT"))
        REFUSE(parser, here(parser),
               "Write CREATE QUERY name AS SELECT ..., and send its rows on with CREATE SINK out FROM name WITH (...).",
               "INSERT takes VALUES, not a SELECT");
    expect(parser, "VALUES");
    do
        parse_row(parser, statement);
    while (take(parser, ","));
}

static void parse_delete(braid_parser *parser, braid_sql_statement *statement)
{
    expect(parser, "FROM");
    statement->name = braid_parse_name(parser, "a table's name");
    if (take(parser, "WHERE"))
        statement->where = parse_expr(parser);
}

static void parse_set(braid_parser *parser, braid_sql_statement *statement)
{
    braid_sql_option option = {.key = {"timezone", here(parser)}};
    if (!take(parser, "TIME ZONE")) {
        option.key = braid_parse_option_key(parser);
        if (!take(parser, "TO"))
            expect(parser, "=");
    }
    option.value = braid_parse_option_value(parser);
    PUSH(parser, &statement->options, option);
}

static void parse_show(braid_parser *parser, braid_sql_statement *statement)
{
    static const char *const words[] = {"STREAMS", "TABLES", "QUERIES", "MAPS", "SINKS"};
    if (take(parser, "HISTORY")) {
        statement->kind = BRAID_SQL_SHOW_HISTORY;
        return;
    }
    for (statement->object = BRAID_SQL_STREAM; statement->object <= BRAID_SQL_SINK; statement->object++)
        if (take(parser, words[statement->object]))
            return;
    braid_parser_expected(parser, "STREAMS, TABLES, QUERIES, MAPS, SINKS or HISTORY", NULL);
}

static void parse_describe(braid_parser *parser, braid_sql_statement *statement)
{
    if (at_one_of(parser, "STREAM TABLE QUERY MAP SINK") && parser->ahead[1].kind != TOKEN_END)
        braid_lexer_advance(parser);
    statement->name = braid_parse_name(parser, "a name");
}

static bool at_query(const braid_parser *parser)
{
    return at_one_of(parser, "SELECT WITH (");
}

static void parse_explain(braid_parser *parser, braid_sql_statement *statement)
{
    statement->analyze = take(parser, "ANALYZE");
    if (at_query(parser)) {
        statement->query = braid_parse_query(parser);
        return;
    }
    if (parser->ahead[1].kind != TOKEN_END && !take(parser, "QUERY"))
        expect(parser, "SELECT");
    statement->name = braid_parse_name(parser, "a SELECT or a query's name");
}

static void parse_sparql(braid_parser *parser, braid_sql_statement *statement)
{
    statement->sparql = braid_parse_block(parser);
}

static void parse_query_name(braid_parser *parser, braid_sql_statement *statement)
{
    expect(parser, "QUERY");
    statement->object = BRAID_SQL_QUERY;
    statement->name = braid_parse_name(parser, "a query's name");
}

static const struct {
    const char *word;
    braid_sql_statement_kind kind;
    void (*parse)(braid_parser *parser, braid_sql_statement *statement);
} statements[] = {
    {"CREATE", BRAID_SQL_CREATE, braid_parse_create},
    {"DROP", BRAID_SQL_DROP, parse_drop},
    {"INSERT", BRAID_SQL_INSERT, parse_insert},
    {"DELETE", BRAID_SQL_DELETE, parse_delete},
    {"SET", BRAID_SQL_SET, parse_set},
    {"SHOW", BRAID_SQL_SHOW, parse_show},
    {"DESCRIBE", BRAID_SQL_DESCRIBE, parse_describe},
    {"DESC", BRAID_SQL_DESCRIBE, parse_describe},
    {"EXPLAIN", BRAID_SQL_EXPLAIN, parse_explain},
    {"SPARQL", BRAID_SQL_SPARQL, parse_sparql},
    {"PAUSE", BRAID_SQL_PAUSE, parse_query_name},
    {"RESUME", BRAID_SQL_RESUME, parse_query_name},
    {"CHECKPOINT", BRAID_SQL_CHECKPOINT, NULL},
};

static void parse_statement(braid_parser *parser, braid_sql_statement *statement)
{
    if (at_query(parser)) {
        statement->kind = BRAID_SQL_SELECT;
        statement->query = braid_parse_query(parser);
        return;
    }
    for (size_t i = 0; i < BRAID_COUNT(statements); i++) {
        if (take(parser, statements[i].word)) {
            statement->kind = statements[i].kind;
            if (statements[i].parse)
                statements[i].parse(parser, statement);
            return;
        }
    }
    take(parser, "SELECT"); // It is not there, but the hint may name it.
    braid_parser_expected(parser, "a statement",
                          at(parser, "UPDATE") ? "INSERT replaces the row of a table that has the same key." : NULL);
}

static void parse_next(braid_parser *parser, void *out)
{
    while (at_kind(parser, TOKEN_END)) {
        if (!braid_lexer_pass_semicolon(parser))
            return;
        braid_lexer_start(parser);
    }
    braid_sql_statement *statement = NEW(parser, braid_sql_statement);
    const char *start = parser->ahead[0].start;
    statement->position = here(parser);
    parse_statement(parser, statement);
    if (!at_kind(parser, TOKEN_END))
        braid_parser_expected(parser, "the end of the statement", NULL);
    statement->length = (size_t)(parser->previous.start + parser->previous.length - start);
    statement->text = memcpy(braid_parser_allocate(parser, statement->length + 1), start, statement->length);
    braid_lexer_pass_semicolon(parser);
    *(const braid_sql_statement **)out = statement;
}

braid_status braid_sql_parse_next(braid_sql_script *script, braid_arena *arena, const braid_sql_statement **out,
                                  braid_error *error)
{
    *out = NULL;
    return braid_parser_run(script, arena, parse_next, out, error);
}
