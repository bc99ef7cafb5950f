// Sources chosen by data: `?name` for a stream or a column, and the METADATA that says which.
#include "parser.h"

static const char form[] = "Write SELECT ... FROM ?camera METADATA { SELECT ?camera WHERE { ... } }.";

braid_sql_expr *braid_parse_column_variable(braid_parser *parser)
{
    const braid_sql_name name = braid_parser_take_token(parser);
    braid_sql_expr *column = braid_node_new(parser, BRAID_SQL_COLUMN, name.text, name.position);
    if (take(parser, ".")) {
        column->qualifier = name.text + 1;
        column->name = braid_parse_column_name(parser).text;
    }
    return column;
}

braid_sql_name braid_parse_column_name(braid_parser *parser)
{
    return at_kind(parser, TOKEN_WORD) || at_kind(parser, TOKEN_VARIABLE) ? braid_parser_take_token(parser)
                                                                          : braid_parse_name(parser, "a column's name");
}

static void parse_declared_columns(braid_parser *parser, braid_sql_choice *choice)
{
    braid_seen_names seen = {0};
    do {
        const braid_sql_name name = braid_parse_column_name(parser);
        braid_parser_check_new(parser, &seen, name, "column");
        const braid_field field = {name.text, braid_parse_type(parser)};
        PUSH(parser, &choice->columns, field);
    } while (take(parser, ","));
    expect(parser, ")");
}

void braid_parse_stream_variable(braid_parser *parser, braid_sql_source *source)
{
    braid_sql_choice *choice = NEW(parser, braid_sql_choice);
    source->kind = BRAID_SQL_CHOSEN;
    source->name = braid_parser_take_token(parser);
    source->name.text++;
    source->choice = choice;
    if (take(parser, "("))
        parse_declared_columns(parser, choice);
}

// ---- METADATA -------------------------------------------------------------------------------------------------------

static size_t give_to_query(braid_sql_name metadata, const braid_sql_query *query);

static size_t give_to_item(braid_sql_name metadata, const braid_sql_query *select, const braid_sql_source *item)
{
    item = item->input ? item->input : item;
    if (item->query)
        return give_to_query(metadata, item->query);
    if (!item->choice || item->choice->metadata.text)
        return 0;
    item->choice->metadata = metadata;
    item->choice->select = select;
    return 1;
}

// Gives the number of variables in FROM that had none, in subqueries too.
static size_t give_to_query(braid_sql_name metadata, const braid_sql_query *query)
{
    const braid_sql_source *from = query->from;
    size_t count = 0;
    for (size_t i = 0; i < query->with.count; i++)
        count += give_to_query(metadata, query->with.items[i].query);
    for (size_t i = 0; i < query->parts.count; i++)
        count += give_to_query(metadata, query->parts.items[i]);
    for (; from && from->kind == BRAID_SQL_JOIN; from = from->left)
        count += give_to_item(metadata, query, from->right);
    return count + (from ? give_to_item(metadata, query, from) : 0);
}

void braid_parse_metadata(braid_parser *parser, const braid_sql_query *query)
{
    const braid_position position = here(parser);
    if (!at(parser, "METADATA"))
        return;
    braid_lexer_advance(parser);
    if (!give_to_query(braid_parse_block(parser), query))
        REFUSE(parser, position, form, "this METADATA has no ?variable in FROM to choose a stream for");
}
