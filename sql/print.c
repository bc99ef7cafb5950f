// Expressions back to text that parses to the same tree.
#include "grammar.h"

// How a node is written. One that is neither infix nor prefix is an atom, a cast or a negative number.
typedef struct {
    braid_level level;
    const braid_prefix *prefix;
    const braid_infix *infix;
    bool negated; ///< The node is a "not", written as the negation of its operand's `infix`.
} layout;

static void print_at(braid_buffer *out, const braid_sql_expr *expr, braid_level level);

static void add(braid_buffer *out, const char *text)
{
    braid_buffer_add_string(out, text);
}

static void print_quoted(braid_buffer *out, const char *text, size_t length, char quote)
{
    braid_buffer_add_char(out, quote);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == quote)
            braid_buffer_add_char(out, quote);
        braid_buffer_add_char(out, text[i]);
    }
    braid_buffer_add_char(out, quote);
}

void braid_sql_print_string(braid_buffer *out, const char *text, size_t length)
{
    print_quoted(out, text, length, '\'');
}

void braid_sql_print_name(braid_buffer *out, const char *name)
{
    const size_t length = strlen(name);
    if (length && braid_word_length(name, name + length) == length && !braid_word_reserved(name, length))
        add(out, name);
    else
        print_quoted(out, name, length, '"');
}

braid_typed_name braid_name_as_typed(const char *name)
{
    braid_typed_name typed = {0};
    braid_memory memory = {0};
    braid_buffer printed = {.memory = &memory};
    braid_sql_print_name(&printed, name);
    const char *text = braid_buffer_string(&printed);
    if (printed.failed)
        text = name;
    memcpy(typed.text, text, braid_utf8_cut(text, strlen(text), sizeof typed.text - 1));
    braid_buffer_fini(&printed);
    return typed;
}

static void print_list(braid_buffer *out, const braid_sql_exprs *list, size_t first)
{
    for (size_t i = first; i < list->count; i++) {
        add(out, i > first ? ", " : "");
        braid_sql_print_expr(out, list->items[i]);
    }
}

// ---- Literals -------------------------------------------------------------------------------------------------------

static bool is_number(const braid_sql_expr *expr)
{
    return !expr->value.is_null &&
           (is_literal(expr, BRAID_TYPE_BIGINT) || (is_literal(expr, BRAID_TYPE_DOUBLE) && isfinite(expr->value.real)));
}

// A DOUBLE keeps its sign in the same bit as a BIGINT.
static bool is_negative_number(const braid_sql_expr *expr)
{
    return is_number(expr) && expr->value.integer < 0;
}

static void print_number(braid_buffer *out, const braid_sql_expr *number)
{
    char text[BRAID_NUMBER_CHARS + 1];
    const bool real = number->type == BRAID_TYPE_DOUBLE;
    text[real ? braid_real_print(number->value.real, text) : braid_integer_print(number->value.integer, text)] = '\0';
    add(out, text);
    if (real && !strpbrk(text, ".e"))
        add(out, ".0");
}

static void print_as_cast(braid_buffer *out, braid_type type, braid_value value)
{
    braid_buffer text = {.memory = out->memory};
    if (type == BRAID_TYPE_BYTES) {
        add(&text, "\\x");
        for (size_t i = 0; i < value.length; i++)
            braid_buffer_print(&text, "%02x", (unsigned char)value.bytes[i]);
    } else {
        braid_value_print(&text, type, value);
    }
    braid_sql_print_string(out, text.bytes, text.length);
    braid_buffer_print(out, "::%s", braid_type_name(type));
    out->failed |= text.failed;
    braid_buffer_fini(&text);
}

static void print_literal(braid_buffer *out, const braid_sql_expr *literal)
{
    const braid_value value = literal->value;
    char text[BRAID_TIME_CHARS];
    if (literal->type == BRAID_TYPE_NULL)
        add(out, "NULL");
    else if (value.is_null)
        braid_buffer_print(out, "NULL::%s", braid_type_name(literal->type));
    else if (literal->type == BRAID_TYPE_BOOLEAN)
        add(out, value.integer ? "TRUE" : "FALSE");
    else if (literal->type == BRAID_TYPE_TEXT)
        braid_sql_print_string(out, value.bytes, value.length);
    else if (literal->type == BRAID_TYPE_INTERVAL)
        braid_buffer_print(out, "INTERVAL '%.*s'", (int)braid_interval_print(value.integer, text), text);
    else if (is_number(literal))
        print_number(out, literal);
    else
        print_as_cast(out, literal->type, value);
}

// ---- Calls ----------------------------------------------------------------------------------------------------------

static void print_order(braid_buffer *out, const braid_sql_order *order)
{
    braid_sql_print_expr(out, order->expr);
    add(out, order->descending ? " DESC" : "");
    if (order->nulls_first != order->descending)
        add(out, order->nulls_first ? " NULLS FIRST" : " NULLS LAST");
}

static void print_bound(braid_buffer *out, braid_sql_bound bound)
{
    static const char *const words[] = {"UNBOUNDED PRECEDING", " PRECEDING", "CURRENT ROW", " FOLLOWING",
                                        "UNBOUNDED FOLLOWING"};
    if (bound.distance)
        braid_sql_print_expr(out, bound.distance);
    add(out, words[bound.kind]);
}

static void print_over(braid_buffer *out, const braid_sql_over *over)
{
    add(out, over->partition_by.count ? " OVER (PARTITION BY " : " OVER (");
    print_list(out, &over->partition_by, 0);
    add(out, over->partition_by.count && over->order_by.count ? " " : "");
    for (size_t i = 0; i < over->order_by.count; i++) {
        add(out, i ? ", " : "ORDER BY ");
        print_order(out, &over->order_by.items[i]);
    }
    if (over->frame) {
        add(out, over->partition_by.count || over->order_by.count ? " " : "");
        add(out, over->frame == BRAID_SQL_ROWS ? "ROWS BETWEEN " : "RANGE BETWEEN ");
        print_bound(out, over->start);
        add(out, " AND ");
        print_bound(out, over->end);
    }
    add(out, ")");
}

// Quotes keep a name from being read as one of the forms that have a grammar of their own.
static bool would_be_a_form(const braid_sql_expr *call)
{
    const size_t length = strlen(call->name);
    const bool plain = call->arguments.count && !call->distinct && !call->filter && !call->within_group && !call->over;
    return braid_word_listed("CAST POSITION TRIM TRY_CAST", call->name, length) ||
           (!plain && braid_word_listed("EXTRACT SUBSTRING", call->name, length)) ||
           braid_window_advice(call->name, length);
}

static void print_call(braid_buffer *out, const braid_sql_expr *call)
{
    if (would_be_a_form(call))
        print_quoted(out, call->name, strlen(call->name), '"');
    else
        braid_sql_print_name(out, call->name);
    add(out, call->distinct ? "(DISTINCT " : "(");
    print_list(out, &call->arguments, 0);
    add(out, !call->arguments.count && strcmp(call->name, "count") == 0 ? "*)" : ")");
    if (call->within_group) {
        add(out, " WITHIN GROUP (ORDER BY ");
        print_order(out, call->within_group);
        add(out, ")");
    }
    if (call->filter) {
        add(out, " FILTER (WHERE ");
        braid_sql_print_expr(out, call->filter);
        add(out, ")");
    }
    if (call->over)
        print_over(out, call->over);
}

// ---- Operators ------------------------------------------------------------------------------------------------------

static const braid_prefix *find_prefix(const braid_sql_expr *expr)
{
    for (const braid_prefix *prefix = braid_prefix_operators; expr->arguments.count == 1 && prefix->name; prefix++)
        if (is_operator(expr, prefix->name))
            return prefix;
    return NULL;
}

static const braid_infix *find_infix(const braid_sql_expr *expr)
{
    for (const braid_infix *infix = braid_infix_operators; infix->name; infix++)
        if (is_operator(expr, infix->name))
            return find_prefix(expr) ? NULL : infix;
    return NULL;
}

static bool is_plain_cast(const braid_sql_expr *expr)
{
    return expr->kind == BRAID_SQL_CAST && strcmp(expr->name, "cast") == 0;
}

static layout layout_of(const braid_sql_expr *expr)
{
    const braid_infix *infix = find_infix(expr);
    if (infix)
        return (layout){.level = infix->level, .infix = infix};
    infix = is_operator(expr, "not") ? find_infix(expr->arguments.items[0]) : NULL;
    if (infix && infix->negation)
        return (layout){.level = infix->level, .infix = infix, .negated = true};
    const braid_prefix *prefix = find_prefix(expr);
    if (prefix)
        return (layout){.level = prefix->level, .prefix = prefix};
    if (is_negative_number(expr))
        return (layout){.level = LEVEL_SIGN};
    return (layout){.level = is_plain_cast(expr) ? LEVEL_CAST : LEVEL_ATOM};
}

static void print_prefix(braid_buffer *out, const braid_prefix *prefix, const braid_sql_expr *operand)
{
    // Two minus signs together would start a comment, and one before a number would become part of it.
    const bool absorbed = *prefix->name == '-' && is_number(operand) && !is_negative_number(operand);
    add(out, prefix->spelling);
    add(out, prefix->level == LEVEL_NOT || layout_of(operand).level == LEVEL_SIGN ? " " : "");
    print_at(out, operand, absorbed ? LEVEL_ATOM + 1 : prefix->operand_level);
}

static void print_infix(braid_buffer *out, const braid_infix *infix, const char *spelling,
                        const braid_sql_exprs *operands)
{
    const bool associates = infix->level < LEVEL_IS || infix->level > LEVEL_PATTERN;
    print_at(out, operands->items[0], associates ? infix->level : infix->level + 1);
    braid_buffer_print(out, " %s", spelling);
    if (infix->shape == SHAPE_IN) {
        add(out, " (");
        print_list(out, operands, 1);
        add(out, ")");
        return;
    }
    const char *later = infix->shape == SHAPE_LIKE ? "ESCAPE" : infix->shape == SHAPE_BETWEEN ? "AND" : spelling;
    for (size_t i = 1; i < operands->count; i++) {
        if (i > 1)
            braid_buffer_print(out, " %s", later);
        add(out, " ");
        print_at(out, operands->items[i], infix->level + 1);
    }
}

static void print_case(braid_buffer *out, const braid_sql_expr *expr)
{
    const size_t first = is_operator(expr, "case of"), count = expr->arguments.count;
    add(out, "CASE");
    for (size_t i = 0; i < count; i++) {
        if (i < first)
            add(out, " ");
        else if ((i - first) % 2)
            add(out, " THEN ");
        else
            add(out, i + 1 < count ? " WHEN " : " ELSE ");
        braid_sql_print_expr(out, expr->arguments.items[i]);
    }
    add(out, " END");
}

static void print_cast(braid_buffer *out, const braid_sql_expr *cast)
{
    const bool plain = is_plain_cast(cast);
    add(out, plain ? "" : "TRY_CAST(");
    print_at(out, cast->arguments.items[0], plain ? LEVEL_CAST : LEVEL_OR);
    braid_buffer_print(out, plain ? "::%s" : " AS %s)", braid_type_name(cast->type));
}

static void print_column(braid_buffer *out, const braid_sql_expr *column)
{
    if (column->qualifier) {
        braid_sql_print_name(out, column->qualifier);
        add(out, ".");
    }
    if (column->kind == BRAID_SQL_STAR)
        add(out, "*");
    else
        braid_sql_print_name(out, column->name);
}

// In parentheses, unless it binds at `level` or tighter.
static void print_at(braid_buffer *out, const braid_sql_expr *expr, braid_level level)
{
    const layout form = layout_of(expr);
    add(out, form.level < level ? "(" : "");
    if (form.negated)
        print_infix(out, form.infix, form.infix->negation, &expr->arguments.items[0]->arguments);
    else if (form.infix)
        print_infix(out, form.infix, form.infix->spelling, &expr->arguments);
    else if (form.prefix)
        print_prefix(out, form.prefix, expr->arguments.items[0]);
    else if (expr->kind == BRAID_SQL_OPERATOR)
        print_case(out, expr);
    else if (expr->kind == BRAID_SQL_CAST)
        print_cast(out, expr);
    else if (expr->kind == BRAID_SQL_CALL)
        print_call(out, expr);
    else if (expr->kind == BRAID_SQL_LITERAL)
        print_literal(out, expr);
    else
        print_column(out, expr);
    add(out, form.level < level ? ")" : "");
}

void braid_sql_print_expr(braid_buffer *out, const braid_sql_expr *expr)
{
    print_at(out, expr, LEVEL_OR);
}
