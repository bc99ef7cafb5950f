// What follows FROM: streams, files, subqueries, windows and joins.
#include "parser.h"

#define JOIN_WORDS "CROSS FULL INNER JOIN LEFT NATURAL NEAREST RIGHT"

static const char *const window_forms[] = {
    [BRAID_SQL_TUMBLE] = "Write TUMBLE(stream, ts, INTERVAL '10' SECOND).",
    [BRAID_SQL_HOP] = "Write HOP(stream, ts, INTERVAL '5' SECOND, INTERVAL '1' MINUTE): the slide, then the size.",
    [BRAID_SQL_SESSION] = "Write SESSION(stream PARTITION BY key, ts, INTERVAL '1' MINUTE).",
};

static braid_sql_source *new_source(braid_parser *parser, braid_sql_source_kind kind)
{
    braid_sql_source *source = NEW(parser, braid_sql_source);
    source->kind = kind;
    source->position = here(parser);
    return source;
}

// A join shows in its first few tokens: (a JOIN, (a x JOIN, (a AS or ((a JOIN.
static bool at_enclosed_join(const braid_parser *parser)
{
    const braid_sql_token *ahead = parser->ahead;
    if (!at(parser, "(") || is_one_of(&ahead[1], "SELECT WITH") || is_one_of(&ahead[2], "SELECT WITH"))
        return false;
    return is_one_of(&ahead[2], "AS [ " JOIN_WORDS) || is_one_of(&ahead[3], JOIN_WORDS);
}

static void refuse_foreign_item(braid_parser *parser)
{
    if (at(parser, "( VALUES") || at(parser, "VALUES ("))
        REFUSE(parser, here(parser), "Write (SELECT 1 AS x UNION ALL SELECT 2), or INSERT the rows into a table.",
               "VALUES cannot be used in FROM");
    if (at_enclosed_join(parser))
        REFUSE(parser, here(parser),
               "Joins go from left to right. To do one first, write (SELECT ... FROM b JOIN c ON ...) AS name.",
               "a join cannot be put in parentheses");
}

static braid_sql_source *parse_input(braid_parser *parser)
{
    braid_sql_source *source = new_source(parser, BRAID_SQL_NAMED);
    if (at(parser, "(")) {
        source->kind = BRAID_SQL_SUBQUERY;
        source->query = braid_parse_subquery(parser);
    } else if (at_kind(parser, TOKEN_STRING)) {
        source->kind = BRAID_SQL_FILE;
        source->name = braid_parser_take_token(parser);
    } else if (at_kind(parser, TOKEN_VARIABLE)) {
        braid_parse_stream_variable(parser, source);
    } else {
        source->name = braid_parse_name(parser, "a stream, a table or a file");
        if (at_one_of(parser, ". /"))
            REFUSE(parser, source->position, "A file's path goes in single quotes, as in FROM 'readings.csv'.",
                   "a stream's name cannot go on after \"%s\"", source->name.text);
    }
    return source;
}

// ---- Windows --------------------------------------------------------------------------------------------------------

// Commas part both the keys and the arguments. So a list without parentheses runs up to the time column, which is
// DESCRIPTOR(...) or the last name before the gap.
static bool at_session_time(const braid_parser *parser)
{
    const braid_sql_token *after = &parser->ahead[2], *next = &parser->ahead[3];
    if (at(parser, "DESCRIPTOR (") || at(parser, "INTERVAL"))
        return true;
    return next_is_one_of(parser, ",") && (after->kind == TOKEN_STRING || after->kind == TOKEN_NUMBER ||
                                           (is_one_of(after, "INTERVAL") && !is_one_of(next, ",")) ||
                                           (is_one_of(after, "CAST") && is_one_of(next, "(")));
}

static void expect_in_window(braid_parser *parser, const braid_sql_source *window, const char *symbol)
{
    if (!take(parser, symbol))
        braid_parser_expected(parser, *symbol == ',' ? "\",\"" : "\")\"", window_forms[window->kind]);
}

// Takes the comma after the keys too.
static void parse_session_keys(braid_parser *parser, braid_sql_source *window)
{
    expect(parser, "BY");
    if (take(parser, "(")) {
        window->partition_by = braid_parse_exprs(parser);
        expect(parser, ")");
        expect_in_window(parser, window, ",");
    } else {
        do {
            const braid_sql_expr *key = parse_expr(parser);
            PUSH(parser, &window->partition_by, key);
            expect_in_window(parser, window, ",");
        } while (!at_session_time(parser));
    }
    braid_parser_check_room(parser, window->partition_by.count - 1, BRAID_MAX_COLUMNS, "columns");
}

static braid_sql_name parse_time_column(braid_parser *parser, const braid_sql_source *window)
{
    const bool described = take(parser, "DESCRIPTOR (");
    if (!(at_name(parser) || at_kind(parser, TOKEN_VARIABLE)) || !next_is_one_of(parser, ", )"))
        braid_parser_expected(parser, "the name of the time column", window_forms[window->kind]);
    const braid_sql_name time = braid_parser_take_token(parser);
    if (described)
        expect(parser, ")");
    return time;
}

static braid_sql_source *parse_window(braid_parser *parser, braid_sql_source_kind kind)
{
    braid_sql_source *window = new_source(parser, kind);
    braid_lexer_advance(parser);
    expect(parser, "(");
    if (!next_is_one_of(parser, ","))
        take(parser, "TABLE");
    window->input = parse_input(parser);
    if (kind == BRAID_SQL_SESSION && take(parser, "PARTITION"))
        parse_session_keys(parser, window);
    else
        expect_in_window(parser, window, ",");
    window->time = parse_time_column(parser, window);
    expect_in_window(parser, window, ",");
    if (kind == BRAID_SQL_HOP) {
        window->slide_us = braid_parse_duration(parser, "the slide", 1);
        expect_in_window(parser, window, ",");
    }
    window->size_us = braid_parse_duration(parser, kind == BRAID_SQL_SESSION ? "the gap" : "the size", 1);
    expect_in_window(parser, window, ")");
    return window;
}

// ---- Table functions ------------------------------------------------------------------------------------------------

static braid_sql_argument parse_argument(braid_parser *parser, braid_seen_names *named)
{
    braid_sql_argument argument = {0};
    if (next_is_one_of(parser, "=>")) {
        argument.name = braid_parser_take_token(parser);
        braid_parser_check_new(parser, named, argument.name, "argument");
        expect(parser, "=>");
    } else if (named->count) {
        braid_parser_expected(parser, "name => value", "Arguments without a name go before those with one.");
    }
    const bool described = take(parser, "DESCRIPTOR (");
    if (!next_is_one_of(parser, ", )"))
        take(parser, "TABLE");
    argument.value = parse_expr(parser);
    if (described)
        expect(parser, ")");
    return argument;
}

static braid_sql_source *parse_other_function(braid_parser *parser)
{
    braid_sql_source *function = new_source(parser, BRAID_SQL_FUNCTION);
    braid_seen_names named = {0};
    function->name = braid_parser_take_token(parser);
    expect(parser, "(");
    if (!next_is_one_of(parser, ", )"))
        take(parser, "TABLE");
    function->input = parse_input(parser);
    while (take(parser, ",")) {
        const braid_sql_argument argument = parse_argument(parser, &named);
        PUSH(parser, &function->arguments, argument);
    }
    expect(parser, ")");
    return function;
}

static braid_sql_source *parse_function(braid_parser *parser)
{
    if (at(parser, "TUMBLE"))
        return parse_window(parser, BRAID_SQL_TUMBLE);
    if (at(parser, "HOP"))
        return parse_window(parser, BRAID_SQL_HOP);
    if (at(parser, "SESSION"))
        return parse_window(parser, BRAID_SQL_SESSION);
    if (at_one_of(parser, "CORRELATE MAP_AROUND SUMMARIZE"))
        return parse_other_function(parser);
    braid_parser_expected(parser, "TUMBLE, HOP, SESSION, UNNEST, CORRELATE, SUMMARIZE or MAP_AROUND",
                          window_forms[BRAID_SQL_TUMBLE]);
}

// ---- Items ----------------------------------------------------------------------------------------------------------

static braid_sql_source *parse_unnest(braid_parser *parser)
{
    braid_sql_source *source = new_source(parser, BRAID_SQL_UNNEST);
    take(parser, "LATERAL");
    expect(parser, "UNNEST (");
    source->array = parse_expr(parser);
    expect(parser, ")");
    source->alias = braid_parse_alias(parser);
    if (!source->alias.text)
        braid_parser_expected(parser, "a name for the elements", "Write UNNEST(array) AS x.");
    if (take(parser, "(")) {
        source->element = braid_parse_name(parser, "a name for the elements");
        expect(parser, ")");
    }
    return source;
}

static braid_sql_bracket parse_bracket(braid_parser *parser)
{
    braid_sql_bracket bracket = {.position = here(parser)};
    expect(parser, "[");
    bracket.partition_by = braid_parse_partition_by(parser);
    if (take(parser, "ROWS")) {
        bracket.kind = BRAID_SQL_ROWS;
        bracket.rows = braid_parse_count(parser, "the number of rows", 1)->value.integer;
    } else if (!bracket.partition_by.count && take(parser, "RANGE")) {
        bracket.kind = BRAID_SQL_RANGE;
        bracket.range_us = braid_parse_duration(parser, "the range", 0);
    } else {
        braid_parser_expected(parser, bracket.partition_by.count ? "ROWS" : "RANGE, ROWS or PARTITION BY",
                              "Write [RANGE 5 SECONDS], [ROWS 100] or [PARTITION BY key ROWS 1].");
    }
    expect(parser, "]");
    return bracket;
}

static braid_sql_source *parse_item(braid_parser *parser)
{
    refuse_foreign_item(parser);
    if (at(parser, "UNNEST (") || at(parser, "LATERAL UNNEST"))
        return parse_unnest(parser);
    braid_sql_source *source;
    if (take(parser, "TABLE (")) {
        source = parse_function(parser);
        expect(parser, ")");
    } else {
        source = at_name(parser) && next_is_one_of(parser, "(") ? parse_function(parser) : parse_input(parser);
    }
    if (at(parser, "["))
        source->bracket = parse_bracket(parser);
    source->alias = braid_parse_alias(parser);
    if (source->query && source->alias.text && at(parser, "("))
        REFUSE(parser, here(parser), "Name them with AS inside the subquery, or write WITH name (x, y) AS (...).",
               "a subquery's alias takes no list of columns");
    if (at(parser, "[") && !source->bracket.kind)
        REFUSE(parser, here(parser), "Write it as s [ROWS 5] a.", "the bracket must come before the alias");
    return source;
}

// ---- Joins ----------------------------------------------------------------------------------------------------------

// False if no join that takes a condition comes next.
static bool take_join_words(braid_parser *parser, braid_sql_source *source)
{
    static const char *const words[] = {
        [BRAID_SQL_INNER] = "INNER", [BRAID_SQL_LEFT] = "LEFT", [BRAID_SQL_RIGHT] = "RIGHT", [BRAID_SQL_FULL] = "FULL"};
    bool begun = false;
    for (braid_sql_join join = BRAID_SQL_INNER; join <= BRAID_SQL_FULL && !begun; join++)
        if ((begun = take(parser, words[join])))
            source->join = join;
    if (source->join != BRAID_SQL_INNER)
        take(parser, "OUTER");
    source->nearest = source->join <= BRAID_SQL_LEFT && take(parser, "NEAREST");
    if (!begun && !source->nearest)
        return take(parser, "JOIN");
    expect(parser, "JOIN");
    return true;
}

static void parse_condition(braid_parser *parser, braid_sql_source *join)
{
    if (take(parser, "ON"))
        join->on = parse_expr(parser);
    else if (join->nearest)
        braid_parser_expected(parser, "ON", "Write ON ST_DWithin(a.geom, b.geom, metres).");
    else if (take(parser, "USING"))
        join->using = braid_parse_column_names(parser);
    else
        braid_parser_expected(parser, "ON or USING",
                              at(parser, "FOR") ? NULL : "Add ON and a condition. For every pair, write CROSS JOIN.");
}

// NULL if no join comes next.
static const braid_sql_source *parse_join(braid_parser *parser, const braid_sql_source *left)
{
    braid_sql_source join = {.kind = BRAID_SQL_JOIN, .position = here(parser), .left = left};
    if (at(parser, "NATURAL"))
        REFUSE(parser, here(parser), "Name the shared columns, as in a JOIN b USING (id).",
               "NATURAL JOIN is not supported");
    const bool crossed = take(parser, "CROSS");
    if (crossed)
        expect(parser, "JOIN");
    const bool is_product = crossed || take(parser, ",");
    if (!is_product && !take_join_words(parser, &join))
        return NULL;
    join.right = parse_item(parser);
    if (!is_product)
        parse_condition(parser, &join);
    return memcpy(NEW(parser, braid_sql_source), &join, sizeof join);
}

const braid_sql_source *braid_parse_from(braid_parser *parser, uint32_t *count)
{
    const braid_sql_source *from = parse_item(parser);
    size_t inputs = 1;
    for (bool after_comma = false;;) {
        braid_parser_note_depth(parser, ++*count, here(parser));
        after_comma |= at(parser, ",");
        const braid_sql_source *join = parse_join(parser, from);
        if (!join)
            return from;
        // A comma binds more loosely than JOIN. Only for these joins would reading from the left give other rows.
        if (after_comma && (join->join == BRAID_SQL_RIGHT || join->join == BRAID_SQL_FULL))
            REFUSE(parser, join->position, "Put the outer join first, or in a subquery.",
                   "a RIGHT or FULL join cannot follow a comma");
        if (join->right->kind != BRAID_SQL_UNNEST && ++inputs > BRAID_MAX_JOIN_INPUTS)
            REFUSE_LIMIT(parser, join->position, "Join some of them in a named query first.",
                         "the join has more inputs than the limit of %d", BRAID_MAX_JOIN_INPUTS);
        from = join;
    }
}
