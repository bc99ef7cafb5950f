// CREATE: columns, watermarks, keys and options.
#include "parser.h"

// ---- Options --------------------------------------------------------------------------------------------------------

braid_sql_name braid_parse_option_key(braid_parser *parser)
{
    if (!at_kind(parser, TOKEN_WORD) && !at_kind(parser, TOKEN_QUOTED_NAME) && !at_kind(parser, TOKEN_STRING))
        braid_parser_expected(parser, "an option's name", NULL);
    return braid_parser_take_token(parser);
}

static const char *parse_interval_text(braid_parser *parser)
{
    char *text = braid_parser_allocate(parser, BRAID_TIME_CHARS + 1);
    text[braid_interval_print(braid_parse_duration(parser, "an option's interval", 0), text)] = '\0';
    return text;
}

braid_sql_name braid_parse_option_value(braid_parser *parser)
{
    static const char hint[] = "Put the value in single quotes, as in path = 'readings.csv'.";
    const braid_position position = here(parser);
    if (take(parser, "TRUE"))
        return (braid_sql_name){"true", position};
    if (take(parser, "FALSE"))
        return (braid_sql_name){"false", position};
    if (at(parser, "INTERVAL"))
        return (braid_sql_name){parse_interval_text(parser), position};
    if (at(parser, "-") && parser->ahead[1].kind == TOKEN_NUMBER)
        return (braid_sql_name){braid_parse_number_text(parser), position};
    if (at_kind(parser, TOKEN_END) || at_kind(parser, TOKEN_SYMBOL) || next_is_one_of(parser, ". / : -"))
        braid_parser_expected(parser, "a value", hint);
    return braid_parser_take_token(parser);
}

static braid_sql_options parse_options(braid_parser *parser)
{
    braid_sql_options options = {0};
    braid_seen_names seen = {0};
    if (!take(parser, "WITH"))
        return options;
    expect(parser, "(");
    do {
        braid_sql_option option = {.key = braid_parse_option_key(parser)};
        braid_parser_check_new(parser, &seen, option.key, "option");
        expect(parser, "=");
        option.value = braid_parse_option_value(parser);
        PUSH(parser, &options, option);
    } while (take(parser, ","));
    expect(parser, ")");
    return options;
}

// ---- Columns --------------------------------------------------------------------------------------------------------

static void parse_watermark(braid_parser *parser, braid_sql_statement *statement)
{
    static const char form[] = "Write WATERMARK FOR ts AS ts - INTERVAL '2' SECOND.";
    if (statement->object == BRAID_SQL_TABLE)
        REFUSE(parser, here(parser), "Write CREATE STREAM in place of CREATE TABLE. A table is for looking rows up.",
               "a table cannot have a WATERMARK");
    if (statement->watermark.text)
        REFUSE(parser, here(parser), "Remove one of them.", "a stream has only one WATERMARK");
    expect(parser, "WATERMARK FOR");
    statement->watermark = braid_parse_name(parser, "a column's name");
    expect(parser, "AS");
    const braid_sql_name again = braid_parse_name(parser, "the same column");
    if (!braid_name_equal(again.text, statement->watermark.text))
        REFUSE(parser, again.position, form, "the watermark for \"%s\" must be that column less a delay",
               statement->watermark.text);
    if (take(parser, "-"))
        statement->watermark_delay_us = braid_parse_duration(parser, "the delay", 0);
    else if (at(parser, "+"))
        braid_parser_expected(parser, "\"-\"", form);
}

// The key is `column`, or if that is NULL, the list that follows.
static void parse_primary_key(braid_parser *parser, braid_sql_statement *statement, const braid_sql_name *column)
{
    if (statement->object == BRAID_SQL_STREAM)
        REFUSE(parser, here(parser), "To keep the latest row of each key, write CREATE TABLE t (...) FROM stream.",
               "a stream cannot have a PRIMARY KEY");
    if (statement->primary_key.count)
        REFUSE(parser, here(parser), "For a key of several columns, write PRIMARY KEY (a, b) after them.",
               "a table has only one PRIMARY KEY");
    expect(parser, "PRIMARY KEY");
    if (column)
        PUSH(parser, &statement->primary_key, *column);
    else
        statement->primary_key = braid_parse_column_names(parser);
    take(parser, "NOT ENFORCED");
}

static void parse_metadata(braid_parser *parser, braid_sql_column *column)
{
    column->metadata = take(parser, "FROM") ? braid_parse_string(parser, "the metadata's key") : column->name;
    take(parser, "VIRTUAL");
}

static void parse_attributes(braid_parser *parser, braid_sql_statement *statement, braid_sql_column *column)
{
    for (;;) {
        const bool has_origin = column->computed || column->path.text || column->metadata.text;
        if (!has_origin && take(parser, "PATH"))
            column->path = braid_parse_string(parser, "a path such as '$.env.temp'");
        else if (!has_origin && take(parser, "METADATA"))
            parse_metadata(parser, column);
        else if (at(parser, "PRIMARY"))
            parse_primary_key(parser, statement, &column->name);
        else if (at(parser, "NOT NULL"))
            REFUSE(parser, here(parser), "Leave it out, and filter in a query with WHERE x IS NOT NULL.",
                   "a column cannot be declared NOT NULL");
        else if (at_one_of(parser, "CHECK DEFAULT REFERENCES UNIQUE"))
            REFUSE(parser, here(parser), "Leave it out. A query can filter with WHERE, and fill in with COALESCE.",
                   "a column cannot have a constraint or a default");
        else
            return;
    }
}

static void parse_column(braid_parser *parser, braid_sql_statement *statement, braid_seen_names *seen)
{
    braid_sql_column column = {.name = braid_parse_name(parser, "a column's name")};
    braid_parser_check_new(parser, seen, column.name, "column");
    if (take(parser, "AS"))
        column.computed = parse_expr(parser);
    else
        column.type = braid_parse_type(parser);
    parse_attributes(parser, statement, &column);
    PUSH(parser, &statement->columns, column);
}

static void parse_columns(braid_parser *parser, braid_sql_statement *statement)
{
    braid_seen_names seen = {0};
    if (take(parser, "( )") || !take(parser, "("))
        return;
    do {
        if (at(parser, "WATERMARK FOR"))
            parse_watermark(parser, statement);
        else if (at(parser, "PRIMARY KEY"))
            parse_primary_key(parser, statement, NULL);
        else
            parse_column(parser, statement, &seen);
    } while (take(parser, ","));
    if (!take(parser, ")"))
        braid_parser_expected(parser, "\",\" or \")\"", NULL);
}

// ---- The statement --------------------------------------------------------------------------------------------------

static const char query_form[] = "Write CREATE QUERY name AS SELECT ...";

braid_sql_object braid_parse_object(braid_parser *parser)
{
    static const char *const words[] = {"STREAM", "TABLE", "QUERY", "MAP", "SINK"};
    for (braid_sql_object object = BRAID_SQL_STREAM; object <= BRAID_SQL_SINK; object++)
        if (take(parser, words[object]))
            return object;
    braid_parser_expected(parser, "STREAM, TABLE, QUERY, MAP or SINK",
                          at_one_of(parser, "VIEW MATERIALIZED") ? "In Braid a view is a QUERY." : NULL);
}

static void parse_stream_or_table(braid_parser *parser, braid_sql_statement *statement)
{
    parse_columns(parser, statement);
    if (statement->object == BRAID_SQL_TABLE && take(parser, "FROM"))
        statement->from = braid_parse_name(parser, "a stream's name");
    statement->options = parse_options(parser);
    if (at(parser, "AS"))
        REFUSE(parser, here(parser), query_form, "a %s cannot be made from a SELECT",
               braid_sql_object_name(statement->object));
}

static void parse_named_query(braid_parser *parser, braid_sql_statement *statement)
{
    statement->options = parse_options(parser);
    if (!take(parser, "AS"))
        braid_parser_expected(parser, "AS", query_form);
    statement->query = braid_parse_query(parser);
}

static void parse_sink(braid_parser *parser, braid_sql_statement *statement)
{
    if (!take(parser, "FROM"))
        braid_parser_expected(parser, "FROM", "Write CREATE SINK name FROM query WITH (path = 'out.csv').");
    statement->from = braid_parse_name(parser, "the name of a query or a stream");
    statement->options = parse_options(parser);
}

void braid_parse_create(braid_parser *parser, braid_sql_statement *statement)
{
    statement->or_replace = take(parser, "OR");
    if (statement->or_replace)
        expect(parser, "REPLACE");
    statement->object = braid_parse_object(parser);
    if (statement->or_replace && at(parser, "IF NOT"))
        REFUSE(parser, here(parser), "Remove one of them.", "OR REPLACE and IF NOT EXISTS contradict each other");
    statement->if_not_exists = take(parser, "IF NOT");
    if (statement->if_not_exists)
        expect(parser, "EXISTS");
    statement->name = braid_parse_name(parser, "a name");
    if (statement->object == BRAID_SQL_QUERY)
        parse_named_query(parser, statement);
    else if (statement->object == BRAID_SQL_SINK)
        parse_sink(parser, statement);
    else if (statement->object == BRAID_SQL_MAP)
        statement->options = parse_options(parser);
    else
        parse_stream_or_table(parser, statement);
}
