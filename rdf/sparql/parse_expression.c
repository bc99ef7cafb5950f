// Expressions and aggregates.
#include "functions.h"
#include "parser.h"

static const char *const aggregate_names[] = {
    [AGGREGATE_COUNT] = "COUNT",
    [AGGREGATE_SUM] = "SUM",
    [AGGREGATE_AVG] = "AVG",
    [AGGREGATE_MIN] = "MIN",
    [AGGREGATE_MAX] = "MAX",
    [AGGREGATE_SAMPLE] = "SAMPLE",
    [AGGREGATE_GROUP_CONCAT] = "GROUP_CONCAT",
};

// `first` may be NULL.
static expression *new_expression(parser *self, expression_kind kind, expression *first)
{
    expression *made = MAKE(self, expression);
    *made = (expression){.kind = kind, .operands = first, .operand_count = first != NULL};
    return made;
}

expression *braid_syntax_leaf(parser *self, place of)
{
    expression *leaf = new_expression(self, EXPRESSION_PLACE, NULL);
    leaf->place = of;
    return leaf;
}

static expression *apply(parser *self, const char *symbol, expression *first, expression *second)
{
    expression *call = new_expression(self, EXPRESSION_CALL, first);
    call->function = braid_sparql_function_named(symbol, NULL);
    call->operand_count += second != NULL;
    first->next = second;
    return call;
}

// ---- Calls ----------------------------------------------------------------------------------------------------------

// They follow the one operand that `owner` may have already.
static expression *with_operands(parser *self, expression *owner)
{
    expression **last = owner->operands ? &owner->operands->next : &owner->operands;
    braid_syntax_open(self, "(");
    for (bool more = !braid_syntax_at(self, ")"); more; more = braid_syntax_accept(self, ",")) {
        *last = braid_syntax_expression(self);
        last = &(*last)->next;
        owner->operand_count++;
    }
    braid_syntax_close(self, ")");
    return owner;
}

static void check_count(parser *self, const char *at, const char *name, size_t count, size_t least, size_t most)
{
    if (count >= least && count <= most)
        return;
    if (least == most)
        braid_syntax_fail(self, at, NULL, "%s takes %zu argument%s, not %zu", name, least, least == 1 ? "" : "s",
                          count);
    braid_syntax_fail(self, at, NULL, "%s takes %zu or %zu arguments, not %zu", name, least, most, count);
}

static expression *named_call(parser *self, const char *at, const char *name)
{
    braid_nearest nearest = {.wanted = name};
    const sparql_function *function = braid_sparql_function_named(name, &nearest);
    if (!function)
        braid_syntax_fail(self, at, nearest.best ? braid_arena_print(&self->scratch, "Try %s.", nearest.best) : NULL,
                          "there is no function \"%s\"", name);
    expression *call = with_operands(self, new_expression(self, EXPRESSION_CALL, NULL));
    call->function = function;
    check_count(self, at, function->name, call->operand_count, function->least,
                function->traits & TAKES_ANY_NUMBER ? SIZE_MAX : strlen(function->takes));
    if (function->traits & COMPILES_REGEX)
        call->number = self->request->regex_count++;
    if (function->traits & NEEDS_BASE)
        call->base = braid_syntax_base(self);
    return call;
}

static expression *aggregate_call(parser *self, const char *at, aggregate_kind kind)
{
    if (!self->takes_aggregates)
        braid_syntax_fail(self, at, "An aggregate goes in SELECT, HAVING or ORDER BY, and not inside another.",
                          "%s cannot be used here", aggregate_names[kind]);
    aggregate made = {.kind = kind, .separator = braid_term_literal(" ", NULL)};
    braid_syntax_open(self, "(");
    made.is_distinct = braid_syntax_accept(self, "DISTINCT");
    self->takes_aggregates = false;
    if (kind != AGGREGATE_COUNT || !braid_syntax_accept(self, "*"))
        made.operand = braid_syntax_expression(self);
    self->takes_aggregates = true;
    if (kind == AGGREGATE_GROUP_CONCAT && braid_syntax_accept(self, ";")) {
        braid_syntax_expect(self, "SEPARATOR");
        braid_syntax_expect(self, "=");
        made.separator = braid_syntax_string(self);
    }
    braid_syntax_close(self, ")");
    const place result = braid_syntax_new_variable(self);
    made.variable = result.index;
    APPEND(self, &self->query->aggregates, made);
    return braid_syntax_leaf(self, result);
}

// What the pattern binds stays inside it.
static expression *exists(parser *self)
{
    expression *made = new_expression(self, EXPRESSION_EXISTS, NULL);
    const bool takes_aggregates = self->takes_aggregates;
    self->takes_aggregates = false;
    made->pattern = braid_syntax_group_apart(self);
    self->takes_aggregates = takes_aggregates;
    return made;
}

static expression *bound(parser *self)
{
    braid_syntax_expect(self, "(");
    expression *made = new_expression(self, EXPRESSION_BOUND, braid_syntax_leaf(self, braid_syntax_variable(self)));
    braid_syntax_expect(self, ")");
    return made;
}

static expression *word_call(parser *self)
{
    const token word = self->token;
    if (braid_syntax_accept(self, "NOT")) {
        braid_syntax_expect(self, "EXISTS");
        return apply(self, "!", exists(self), NULL);
    }
    if (braid_syntax_accept(self, "EXISTS"))
        return exists(self);
    if (braid_syntax_accept(self, "BOUND"))
        return bound(self);
    if (braid_syntax_accept(self, "COALESCE"))
        return with_operands(self, new_expression(self, EXPRESSION_COALESCE, NULL));
    if (braid_syntax_accept(self, "IF")) {
        expression *choice = with_operands(self, new_expression(self, EXPRESSION_IF, NULL));
        check_count(self, word.start, "IF", choice->operand_count, 3, 3);
        return choice;
    }
    for (size_t kind = 0; kind < BRAID_COUNT(aggregate_names); kind++)
        if (braid_syntax_accept(self, aggregate_names[kind]))
            return aggregate_call(self, word.start, (aggregate_kind)kind);
    const char *name = checked(self, braid_arena_string(&self->scratch, word.start, (size_t)token_length(self)));
    braid_syntax_advance(self);
    if (braid_syntax_at(self, "("))
        return named_call(self, word.start, name);
    self->token = word;
    braid_syntax_expected(self, "an expression");
}

static expression *iri_or_call(parser *self)
{
    const char *at = self->token.start, *iri = braid_syntax_iri(self);
    if (braid_syntax_at(self, "("))
        return named_call(self, at, iri);
    return braid_syntax_leaf(self, braid_syntax_iri_constant(self, iri));
}

// ---- Operators ------------------------------------------------------------------------------------------------------

static expression *primary(parser *self)
{
    if (braid_syntax_at(self, "(")) {
        braid_syntax_open(self, "(");
        expression *inner = braid_syntax_expression(self);
        braid_syntax_close(self, ")");
        return inner;
    }
    if (at_iri(self))
        return iri_or_call(self);
    const place term = self->token.kind == TOKEN_BLANK ? (place){0} : braid_syntax_term(self);
    if (term.kind)
        return braid_syntax_leaf(self, term);
    if (self->token.kind != TOKEN_WORD)
        braid_syntax_expected(self, "an expression");
    return word_call(self);
}

static expression *unary(parser *self)
{
    static const char *const symbols[] = {"!", "-", "+"};
    for (size_t i = 0; i < BRAID_COUNT(symbols); i++)
        if (braid_syntax_accept(self, symbols[i]))
            return apply(self, symbols[i], primary(self), NULL);
    return primary(self);
}

// The first byte of whichever of the symbols is here, which is passed; or 0. In `?a -1`, the number is added.
static char accept_sign(parser *self, const char *one, const char *other)
{
    const char *start = self->token.start;
    if (*one == '+' && self->token.kind == TOKEN_NUMBER && (*start == '+' || *start == '-'))
        return '+';
    return (char)(braid_syntax_accept(self, one) || braid_syntax_accept(self, other) ? *start : '\0');
}

// A long chain is one node, so that only brackets make the tree deep.
static expression *chain(parser *self, expression_kind kind, const char *one, const char *other,
                         expression *(*read_operand)(parser *self))
{
    expression *last = read_operand(self), *whole = NULL;
    for (char sign; (sign = accept_sign(self, one, other)); whole->operand_count++) {
        if (!whole) {
            whole = new_expression(self, kind, last);
            whole->size = 1 + last->size;
        }
        last = last->next = read_operand(self);
        last->sign = sign;
        whole->size += 1 + last->size;
    }
    return whole ? whole : last;
}

static expression *product(parser *self)
{
    return chain(self, EXPRESSION_ARITHMETIC, "*", "/", unary);
}

static expression *sum(parser *self)
{
    return chain(self, EXPRESSION_ARITHMETIC, "+", "-", product);
}

static expression *relation(parser *self)
{
    static const char *const symbols[] = {"=", "!=", "<", "<=", ">", ">="};
    expression *left = sum(self);
    for (size_t i = 0; i < BRAID_COUNT(symbols); i++)
        if (braid_syntax_accept(self, symbols[i]))
            return apply(self, symbols[i], left, sum(self));
    const bool is_negated = braid_syntax_accept(self, "NOT");
    if (!is_negated && !braid_syntax_at(self, "IN"))
        return left;
    braid_syntax_expect(self, "IN");
    expression *member = with_operands(self, new_expression(self, EXPRESSION_IN, left));
    return is_negated ? apply(self, "!", member, NULL) : member;
}

static expression *conjunction(parser *self)
{
    return chain(self, EXPRESSION_AND, "&&", "&&", relation);
}

expression *braid_syntax_expression(parser *self)
{
    return chain(self, EXPRESSION_OR, "||", "||", conjunction);
}

bool braid_syntax_at_constraint(const parser *self)
{
    static const char *const clauses[] = {"HAVING", "ORDER", "LIMIT", "OFFSET", "VALUES", "GROUP"};
    for (size_t i = 0; i < BRAID_COUNT(clauses); i++)
        if (braid_syntax_at(self, clauses[i]))
            return false;
    return self->token.kind == TOKEN_WORD || at_iri(self) || braid_syntax_at(self, "(");
}

expression *braid_syntax_constraint(parser *self)
{
    if (!braid_syntax_at_constraint(self))
        braid_syntax_expected(self, "an expression in brackets");
    return primary(self);
}
