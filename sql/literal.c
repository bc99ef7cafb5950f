// Constants: numbers, strings and intervals, and the places where only a constant will do.
#include "parser.h"

#define UNIT_WORDS                                                                                                    \
    "MICROSECOND MICROSECONDS MILLISECOND MILLISECONDS SECOND SECONDS MINUTE MINUTES HOUR HOURS DAY DAYS WEEK WEEKS " \
    "MONTH MONTHS YEAR YEARS"

static const char interval_hint[] =
    "Write it as INTERVAL '90' SECOND or INTERVAL '1 day 2 hours'. Months and years have no fixed length: use days.";

static const char *joined(braid_parser *parser, const char *a, const char *between, const char *b)
{
    const char *text = braid_arena_print(parser->arena, "%s%s%s", a, between, b);
    if (!text)
        braid_parser_out_of_memory(parser);
    return text;
}

// A cast binds tighter than a sign, so -1::TEXT is not the cast of a negative number.
static bool at_number(const braid_parser *parser)
{
    return at_kind(parser, TOKEN_NUMBER) ||
           (at(parser, "-") && parser->ahead[1].kind == TOKEN_NUMBER && !is_one_of(&parser->ahead[2], "::"));
}

// The sign is read with the digits, because the least BIGINT has no positive twin.
const char *braid_parse_number_text(braid_parser *parser)
{
    const bool negative = take(parser, "-");
    const char *digits = braid_parser_take_token(parser).text;
    return negative ? joined(parser, "-", "", digits) : digits;
}

static braid_sql_expr *parse_number(braid_parser *parser)
{
    const braid_position position = here(parser);
    const char *text = braid_parse_number_text(parser);
    braid_value value = {0};
    if (strpbrk(text, ".eE")) {
        if (!braid_real_parse(text, strlen(text), &value.real))
            REFUSE(parser, position, NULL, "%s is out of range for DOUBLE", text);
        return braid_node_literal(parser, BRAID_TYPE_DOUBLE, value, position);
    }
    if (!braid_integer_parse(text, strlen(text), &value.integer))
        REFUSE(parser, position, "Add .0 to make it a DOUBLE.", "%s is out of range for BIGINT", text);
    return braid_node_literal(parser, BRAID_TYPE_BIGINT, value, position);
}

static braid_sql_expr *new_interval(braid_parser *parser, const char *text, braid_position position)
{
    int64_t us;
    if (!braid_interval_parse(text, strlen(text), &us))
        REFUSE(parser, position, interval_hint, "cannot read \"%s\" as an interval", text);
    return braid_node_literal(parser, BRAID_TYPE_INTERVAL, braid_integer(us), position);
}

// A word that would be taken for an alias. After INTERVAL '5' it is a misspelt unit, which must not pass for seconds.
static bool at_stray_word(const braid_parser *parser)
{
    return at_name(parser) && !at_one_of(parser, "ASC BETWEEN DESC END FOLLOWING IN IS NULLS PRECEDING " CLAUSE_WORDS);
}

// A string or a number, then a unit, which a string may leave out.
static braid_sql_expr *parse_interval(braid_parser *parser, braid_position position)
{
    const bool needs_unit = !at_kind(parser, TOKEN_STRING);
    const char *text = braid_parse_number_text(parser);
    if (!at_one_of(parser, UNIT_WORDS)) {
        double number;
        if (needs_unit || (braid_real_parse(text, strlen(text), &number) && at_stray_word(parser)))
            braid_parser_expected(parser, "a unit of time",
                                  "The units are MICROSECOND, MILLISECOND, SECOND, MINUTE, HOUR, DAY and WEEK.");
        return new_interval(parser, text, position);
    }
    text = joined(parser, text, " ", braid_parser_take_token(parser).text);
    if (take(parser, "(")) { // Flink's precision.
        if (!at_kind(parser, TOKEN_NUMBER))
            braid_parser_expected(parser, "a precision", NULL);
        braid_lexer_advance(parser);
        expect(parser, ")");
    }
    if (at(parser, "TO"))
        REFUSE(parser, here(parser), interval_hint, "an interval cannot have a range of units");
    return new_interval(parser, text, position);
}

braid_sql_expr *braid_parse_literal(braid_parser *parser)
{
    const braid_position position = here(parser);
    const braid_token_kind next = parser->ahead[1].kind;
    if (at_number(parser))
        return parse_number(parser);
    if (at_kind(parser, TOKEN_STRING))
        return braid_node_text(parser, braid_parser_take_token(parser).text, position);
    if (take(parser, "NULL"))
        return braid_node_literal(parser, BRAID_TYPE_NULL, braid_null(), position);
    if (take(parser, "TRUE"))
        return braid_node_literal(parser, BRAID_TYPE_BOOLEAN, braid_integer(1), position);
    if (take(parser, "FALSE"))
        return braid_node_literal(parser, BRAID_TYPE_BOOLEAN, braid_integer(0), position);
    if ((next == TOKEN_STRING || next == TOKEN_NUMBER) && take(parser, "INTERVAL"))
        return parse_interval(parser, position);
    return braid_parser_at_typed_literal(parser) ? braid_parse_cast_type(parser, "cast", NULL, position) : NULL;
}

const braid_sql_expr *braid_parse_amount(braid_parser *parser, const char *what)
{
    const braid_position position = here(parser);
    if (at_kind(parser, TOKEN_NUMBER) && next_is_one_of(parser, UNIT_WORDS))
        return parse_interval(parser, position);
    braid_parser_enter(parser);
    const braid_sql_expr *amount = braid_parse_level(parser, LEVEL_SUM);
    braid_parser_leave(parser);
    if (amount->kind == BRAID_SQL_CAST && amount->type == BRAID_TYPE_INTERVAL)
        amount = amount->arguments.items[0];
    if (is_literal(amount, BRAID_TYPE_TEXT))
        return new_interval(parser, amount->value.bytes, position);
    if (!is_literal(amount, BRAID_TYPE_BIGINT) && !is_literal(amount, BRAID_TYPE_DOUBLE) &&
        !is_literal(amount, BRAID_TYPE_INTERVAL))
        REFUSE(parser, position, "Write a number such as 10, or a length of time such as INTERVAL '10' SECOND.",
               "%s must be a constant", what);
    return amount;
}

static const braid_sql_expr *at_least(braid_parser *parser, const braid_sql_expr *amount, const char *what,
                                      int64_t least)
{
    if (amount->value.integer < least)
        REFUSE(parser, amount->position, NULL, "%s %s", what, least ? "must be more than zero" : "cannot be negative");
    return amount;
}

int64_t braid_parse_duration(braid_parser *parser, const char *what, int64_t least_us)
{
    const braid_sql_expr *amount = braid_parse_amount(parser, what);
    if (amount->type != BRAID_TYPE_INTERVAL)
        REFUSE(parser, amount->position, "Write it as INTERVAL '10' SECOND, or with MINUTE, HOUR or DAY.",
               "%s needs a unit of time", what);
    return at_least(parser, amount, what, least_us)->value.integer;
}

const braid_sql_expr *braid_parse_count(braid_parser *parser, const char *what, int64_t least)
{
    const braid_sql_expr *amount = braid_parse_amount(parser, what);
    if (amount->type != BRAID_TYPE_BIGINT)
        REFUSE(parser, amount->position, NULL, "%s must be a whole number", what);
    return at_least(parser, amount, what, least);
}
