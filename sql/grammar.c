#include "grammar.h"

const braid_infix braid_infix_operators[] = {
    {"or", "OR", NULL, LEVEL_OR, SHAPE_CHAIN},
    {"and", "AND", NULL, LEVEL_AND, SHAPE_CHAIN},
    {"is null", "IS NULL", "IS NOT NULL", LEVEL_IS, SHAPE_POSTFIX},
    {"is null", "IS UNKNOWN", "IS NOT UNKNOWN", LEVEL_IS, SHAPE_POSTFIX},
    {"is null", "ISNULL", "NOTNULL", LEVEL_IS, SHAPE_POSTFIX},
    {"is true", "IS TRUE", "IS NOT TRUE", LEVEL_IS, SHAPE_POSTFIX},
    {"is false", "IS FALSE", "IS NOT FALSE", LEVEL_IS, SHAPE_POSTFIX},
    {"is distinct from", "IS DISTINCT FROM", "IS NOT DISTINCT FROM", LEVEL_IS, SHAPE_BINARY},
    {"=", "=", NULL, LEVEL_COMPARISON, SHAPE_BINARY},
    {"<>", "<>", NULL, LEVEL_COMPARISON, SHAPE_BINARY},
    {"<>", "!=", NULL, LEVEL_COMPARISON, SHAPE_BINARY},
    {"<", "<", NULL, LEVEL_COMPARISON, SHAPE_BINARY},
    {"<=", "<=", NULL, LEVEL_COMPARISON, SHAPE_BINARY},
    {">", ">", NULL, LEVEL_COMPARISON, SHAPE_BINARY},
    {">=", ">=", NULL, LEVEL_COMPARISON, SHAPE_BINARY},
    {"like", "LIKE", "NOT LIKE", LEVEL_PATTERN, SHAPE_LIKE},
    {"ilike", "ILIKE", "NOT ILIKE", LEVEL_PATTERN, SHAPE_LIKE},
    {"between", "BETWEEN", "NOT BETWEEN", LEVEL_PATTERN, SHAPE_BETWEEN},
    {"in", "IN", "NOT IN", LEVEL_PATTERN, SHAPE_IN},
    {"||", "||", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"->", "->", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"->>", "->>", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"#>", "#>", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"#>>", "#>>", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"~", "~", "!~", LEVEL_OTHER, SHAPE_BINARY},
    {"~*", "~*", "!~*", LEVEL_OTHER, SHAPE_BINARY},
    {"&", "&", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"|", "|", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"#", "#", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"<<", "<<", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {">>", ">>", NULL, LEVEL_OTHER, SHAPE_BINARY},
    {"+", "+", NULL, LEVEL_SUM, SHAPE_BINARY},
    {"-", "-", NULL, LEVEL_SUM, SHAPE_BINARY},
    {"*", "*", NULL, LEVEL_PRODUCT, SHAPE_BINARY},
    {"/", "/", NULL, LEVEL_PRODUCT, SHAPE_BINARY},
    {"%", "%", NULL, LEVEL_PRODUCT, SHAPE_BINARY},
    {"^", "^", NULL, LEVEL_POWER, SHAPE_BINARY},
    {0},
};

const braid_prefix braid_prefix_operators[] = {
    {"not", "NOT", LEVEL_NOT, LEVEL_NOT},
    {"~", "~", LEVEL_OTHER, LEVEL_SUM},
    {"-", "-", LEVEL_SIGN, LEVEL_SIGN},
    {"+", "+", LEVEL_SIGN, LEVEL_SIGN},
    {0},
};

static const struct {
    const char *words, *hint;
} foreign_windows[] = {
    {"TUMBLINGWINDOW TUMBLE TUMBLE_START TUMBLE_END",
     "Write FROM TUMBLE(stream, ts, INTERVAL '10' SECOND) GROUP BY window_start, window_end."},
    {"HOPPINGWINDOW HOP HOP_START HOP_END",
     "Write FROM HOP(stream, ts, INTERVAL '5' SECOND, INTERVAL '1' MINUTE) GROUP BY window_start, window_end."},
    {"SESSIONWINDOW SESSION SESSION_START SESSION_END",
     "Write FROM SESSION(stream PARTITION BY key, ts, INTERVAL '1' MINUTE) GROUP BY key, window_start, window_end."},
    {"SLIDINGWINDOW", "Write avg(x) OVER (ORDER BY ts RANGE BETWEEN INTERVAL '10' SECOND PRECEDING AND CURRENT ROW)."},
    {"COUNTWINDOW", "Write avg(x) OVER (ORDER BY ts ROWS BETWEEN 9 PRECEDING AND CURRENT ROW)."},
};

// Beyond ASCII anything may be in a name, except the spaces and punctuation that come with pasted text.
static bool starts_name(uint32_t c)
{
    if (c < 0x80)
        return c == '_' || braid_is_letter((char)c);
    return c > 0xA0 && (c < 0x2000 || c > 0x206F) && c != 0xFEFF && c != 0xFFFD;
}

size_t braid_word_length(const char *text, const char *end)
{
    const char *at = text;
    while (at < end) {
        const char *after = at;
        if (!starts_name(braid_utf8_next(&after, end)) && !(at > text && (braid_is_digit(*at) || *at == '$')))
            break;
        at = after;
    }
    return (size_t)(at - text);
}

bool braid_word_listed(const char *list, const char *text, size_t length)
{
    while (*list) {
        const size_t word_length = strcspn(list, " ");
        size_t same = 0;
        while (word_length == length && same < length && ascii_upper(text[same]) == list[same])
            same++;
        if (same == word_length)
            return true;
        list += word_length + (list[word_length] == ' ');
    }
    return false;
}

bool braid_word_reserved(const char *text, size_t length)
{
    return braid_word_listed("ALL AND AS CASE CURRENT_DATE CURRENT_TIMESTAMP DISTINCT ELSE FALSE FROM HAVING NOT NULL "
                             "OR SELECT THEN TRUE UNION WHEN WHERE",
                             text, length);
}

const char *braid_window_advice(const char *text, size_t length)
{
    for (size_t i = 0; i < BRAID_COUNT(foreign_windows); i++)
        if (braid_word_listed(foreign_windows[i].words, text, length))
            return foreign_windows[i].hint;
    return NULL;
}

const char *braid_sql_object_name(braid_sql_object object)
{
    static const char *const names[] = {"stream", "table", "query", "map", "sink"};
    return names[object];
}
