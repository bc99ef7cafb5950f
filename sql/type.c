// The names of types, in columns and in casts.
#include "parser.h"

#include <stdio.h>

static braid_type type_of(const braid_sql_token *token)
{
    char name[16] = "";
    if (token->kind != TOKEN_WORD || token->length >= sizeof name)
        return BRAID_TYPE_NULL;
    if (is_one_of(token, "TIMESTAMP_LTZ"))
        return BRAID_TYPE_TIMESTAMP;
    if (is_one_of(token, "JSONB"))
        return BRAID_TYPE_JSON;
    memcpy(name, token->start, token->length);
    return braid_type_named(name);
}

bool braid_parser_at_typed_literal(const braid_parser *parser)
{
    if (parser->ahead[1].kind == TOKEN_STRING)
        return type_of(&parser->ahead[0]) != BRAID_TYPE_NULL || at(parser, "DATE");
    return at(parser, "TIMESTAMP WITH TIME ZONE") || at(parser, "TIMESTAMP WITHOUT TIME ZONE");
}

static const char *likeliest_type(braid_parser *parser)
{
    if (at_one_of(parser, "DECIMAL NUMERIC NUMBER FLOAT4 FLOAT8"))
        return "DOUBLE";
    if (at_one_of(parser, "TINYINT LONG INT2 INT4 INT8"))
        return "BIGINT";
    if (at_one_of(parser, "DATE DATETIME"))
        return "TIMESTAMP";
    if (at_one_of(parser, "ARRAY MAP ROW STRUCT"))
        return "JSON";
    if (at(parser, "TIME"))
        return "INTERVAL";
    braid_nearest nearest = {.wanted = braid_lexer_text(parser)};
    for (braid_type type = BRAID_TYPE_BOOLEAN; type <= BRAID_TYPE_GEOMETRY; type++)
        braid_nearest_offer(&nearest, braid_type_name(type));
    return nearest.best;
}

static _Noreturn void refuse_type(braid_parser *parser)
{
    char hint[128] = "The types are BOOLEAN, BIGINT, DOUBLE, TEXT, TIMESTAMP, INTERVAL, BYTES, JSON and GEOMETRY.";
    const char *likeliest = at_kind(parser, TOKEN_WORD) ? likeliest_type(parser) : NULL;
    if (likeliest)
        (void)snprintf(hint, sizeof hint, "Try the type %s.", likeliest);
    braid_parser_expected(parser, "a type", hint);
}

braid_type braid_parse_type(braid_parser *parser)
{
    const braid_type type = type_of(&parser->ahead[0]);
    if (type == BRAID_TYPE_NULL)
        refuse_type(parser);
    if (!take(parser, "DOUBLE PRECISION"))
        braid_lexer_advance(parser);
    // A precision or a length is accepted for the sake of other systems' scripts, and changes nothing.
    if ((type == BRAID_TYPE_TIMESTAMP || type == BRAID_TYPE_TEXT) && take(parser, "(")) {
        braid_parse_count(parser, "a precision", 0);
        expect(parser, ")");
    }
    if (type == BRAID_TYPE_TIMESTAMP &&
        (take(parser, "WITH TIME") || take(parser, "WITHOUT TIME") || take(parser, "WITH LOCAL TIME")))
        expect(parser, "ZONE");
    return type;
}

// NUMERIC is for casts only, where PostgreSQL needs it in order to round. A column of it would promise exact digits.
static braid_type parse_target_type(braid_parser *parser)
{
    if (!at_one_of(parser, "NUMERIC DECIMAL"))
        return braid_parse_type(parser);
    if (next_is_one_of(parser, "("))
        REFUSE(parser, here(parser), "Write round(x::DOUBLE, places).",
               "a cast cannot give a number a precision or a scale");
    braid_lexer_advance(parser);
    return BRAID_TYPE_DOUBLE;
}

braid_sql_expr *braid_parse_cast_type(braid_parser *parser, const char *name, const braid_sql_expr *operand,
                                      braid_position position)
{
    if (type_of(&parser->ahead[0]) == BRAID_TYPE_TEXT && next_is_one_of(parser, "("))
        REFUSE(parser, here(parser), "Cast to TEXT, and shorten it with left(text, n).",
               "a cast cannot give text a length");
    const bool to_date = take(parser, "DATE");
    braid_sql_expr *cast = braid_node_new(parser, BRAID_SQL_CAST, name, position);
    cast->type = to_date ? BRAID_TYPE_TIMESTAMP : parse_target_type(parser);
    if (!operand)
        operand = braid_node_text(parser, braid_parse_string(parser, "a value").text, position);
    braid_node_add(parser, cast, operand);
    return to_date ? braid_node_midnight(parser, cast, position) : cast;
}
