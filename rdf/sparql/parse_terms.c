// IRIs, literals, variables and blank nodes.
#include "parser.h"

#include <limits.h>
#include <stdlib.h>

typedef struct {
    meaning meaning;
    name_kind kind;
    const query *owner;
    const char *text;
    size_t length;
} known_name;

meaning *braid_syntax_meaning(parser *self, name_kind kind, const char *name, size_t length)
{
    const query *owner = kind == NAME_PREFIX ? NULL : self->query;
    const uint64_t hash = braid_hash_bytes((uintptr_t)owner + kind, name, length);
    BRAID_DICT_EACH_MATCH(slot, &self->names, hash) {
        known_name *known = slot->item;
        if (known->kind == kind && known->owner == owner && known->length == length &&
            memcmp(known->text, name, length) == 0)
            return &known->meaning;
    }
    known_name *added = checked(self, braid_arena_take(&self->scratch, sizeof *added));
    *added = (known_name){.kind = kind, .owner = owner, .text = name, .length = length};
    if (!braid_dict_add(&self->names, hash, added))
        braid_syntax_fail_memory(self);
    return &added->meaning;
}

static const char *copy_text(parser *self, const char *text, size_t length)
{
    return checked(self, braid_arena_string(&self->request->arena, text, length));
}

static const char *take_spelling(parser *self)
{
    const char *text = braid_buffer_string(&self->spelling);
    if (self->spelling.failed)
        braid_syntax_fail_memory(self);
    return copy_text(self, text, self->spelling.length);
}

// ---- IRIs -----------------------------------------------------------------------------------------------------------

static const char *folder_iri(parser *self)
{
    const char *folder = self->options->folder ? self->options->folder : ".";
    char absolute[PATH_MAX];
    self->spelling.length = 0;
    braid_iri_add_file(&self->spelling, realpath(*folder ? folder : "/", absolute) ? absolute : folder);
    if (!self->spelling.failed && self->spelling.bytes[self->spelling.length - 1] != '/')
        braid_buffer_add_char(&self->spelling, '/');
    return take_spelling(self);
}

const char *braid_syntax_base(parser *self)
{
    const char *given = self->options->base_iri;
    if (!self->base)
        self->base = given ? copy_text(self, given, strlen(given)) : folder_iri(self);
    return self->base;
}

static const char *bracketed_iri(parser *self, const char *(*base_of)(parser *self))
{
    const braid_term written = braid_syntax_unescape(self, self->token.start + 1, self->token.end - 1);
    if (strlen(written.text) != written.length)
        braid_syntax_fail(self, self->token.start, NULL, "an IRI cannot hold a zero byte");
    const char *iri = take_spelling(self);
    if (braid_iri_is_absolute(iri))
        return iri;
    const char *base = base_of(self);
    self->spelling.length = 0;
    braid_iri_add_resolved(&self->spelling, iri, base);
    return take_spelling(self);
}

static const char *prefixed_iri(parser *self)
{
    const char *start = self->token.start, *colon = memchr(start, ':', (size_t)token_length(self));
    const int length = (int)(colon - start);
    const char *prefix = braid_syntax_meaning(self, NAME_PREFIX, start, (size_t)length)->iri;
    if (!prefix)
        braid_syntax_fail(self, start,
                          braid_arena_print(&self->scratch,
                                            "Declare it first, as in PREFIX %.*s: <http://example.org/>", length,
                                            start),
                          "the prefix \"%.*s:\" is not declared", length, start);
    self->spelling.length = 0;
    braid_buffer_add_string(&self->spelling, prefix);
    for (const char *at = colon + 1; at < self->token.end; at++)
        if (*at != '\\')
            braid_buffer_add_char(&self->spelling, *at);
    return take_spelling(self);
}

static const char *iri_against(parser *self, const char *(*base_of)(parser *self))
{
    if (!at_iri(self))
        braid_syntax_expected(self, "an IRI");
    const char *iri = self->token.kind == TOKEN_IRI ? bracketed_iri(self, base_of) : prefixed_iri(self);
    braid_syntax_advance(self);
    return iri;
}

const char *braid_syntax_iri(parser *self)
{
    return iri_against(self, braid_syntax_base);
}

const char *braid_syntax_file_iri(parser *self)
{
    return iri_against(self, self->has_declared_base ? braid_syntax_base : folder_iri);
}

// ---- Literals -------------------------------------------------------------------------------------------------------

braid_term braid_syntax_string(parser *self)
{
    if (self->token.kind != TOKEN_STRING)
        braid_syntax_expected(self, "text in quotes");
    const char *start = self->token.start;
    const size_t quotes = token_length(self) >= 6 && start[1] == start[0] ? 3 : 1;
    braid_term term = braid_syntax_unescape(self, start + quotes, self->token.end - quotes);
    term.text = take_spelling(self);
    braid_syntax_advance(self);
    return term;
}

static braid_term quoted_literal(parser *self)
{
    braid_term term = braid_syntax_string(self);
    if (self->token.kind == TOKEN_LANGUAGE) {
        term.language = copy_text(self, self->token.start + 1, (size_t)token_length(self) - 1);
        if (!braid_language_is_valid(term.language, strlen(term.language)))
            braid_syntax_expected(self, "a language such as @en or @de-CH");
        braid_language_lower((char *)term.language);
        braid_syntax_advance(self);
    } else if (braid_syntax_accept(self, "^^")) {
        term.datatype = braid_syntax_iri(self);
    }
    return braid_term_normalised(term);
}

static braid_term number(parser *self)
{
    const char *text = copy_text(self, self->token.start, (size_t)token_length(self));
    braid_syntax_advance(self);
    if (strpbrk(text, "eE"))
        return braid_term_literal(text, BRAID_NS_XSD "double");
    return braid_term_literal(text, strchr(text, '.') ? BRAID_NS_XSD "decimal" : BRAID_NS_XSD "integer");
}

static place constant(parser *self, braid_term term)
{
    APPEND(self, &self->request->constants, term);
    return (place){PLACE_CONSTANT, self->request->constants.count - 1};
}

place braid_syntax_iri_constant(parser *self, const char *iri)
{
    return constant(self, braid_term_iri(iri));
}

// ---- Variables and blank nodes --------------------------------------------------------------------------------------

place braid_syntax_new_variable(parser *self)
{
    const size_t index = self->query->variables.count;
    if (index == BRAID_MAX_COLUMNS)
        braid_syntax_fail_limit(self, "the query has more variables", BRAID_MAX_COLUMNS);
    variable *added = MAKE(self, variable);
    APPEND(self, &self->query->variables, added);
    return (place){PLACE_VARIABLE, index};
}

place braid_syntax_named_variable(parser *self, const char *name, size_t length)
{
    meaning *known = braid_syntax_meaning(self, NAME_VARIABLE, name, length);
    if (!known->place.kind) {
        known->place = braid_syntax_new_variable(self);
        self->query->variables.items[known->place.index]->name = copy_text(self, name, length);
    }
    return known->place;
}

place braid_syntax_variable(parser *self)
{
    if (self->token.kind != TOKEN_VARIABLE)
        braid_syntax_expected(self, "a variable");
    if (self->refuses_variables)
        braid_syntax_fail(self, self->token.start, "Variables need INSERT { ... } or DELETE { ... }, and a WHERE.",
                          "%s cannot hold a variable", self->refuses_variables);
    const place found = braid_syntax_named_variable(self, self->token.start + 1, (size_t)token_length(self) - 1);
    braid_syntax_advance(self);
    return found;
}

place braid_syntax_bind(parser *self, place bound)
{
    if (bound.kind == PLACE_VARIABLE)
        self->query->variables.items[bound.index]->bound_at = ++self->clock;
    return bound;
}

// In a pattern, a blank node is a variable that cannot be selected.
place braid_syntax_new_blank(parser *self)
{
    if (self->refuses_blanks)
        braid_syntax_fail(self, self->token.start, "Match it with a variable, in DELETE { ... } WHERE { ... }.",
                          "%s cannot hold a blank node", self->refuses_blanks);
    return self->templates ? (place){PLACE_NEW_BLANK, self->query->new_blank_count++} : braid_syntax_new_variable(self);
}

static place labelled_blank(parser *self)
{
    meaning *known = braid_syntax_meaning(self, self->templates ? NAME_NEW_BLANK : NAME_BLANK, self->token.start,
                                          (size_t)token_length(self));
    if (!known->place.kind)
        known->place = braid_syntax_new_blank(self);
    braid_syntax_advance(self);
    return known->place;
}

place braid_syntax_variable_or_iri(parser *self)
{
    if (!at_iri(self) && self->token.kind != TOKEN_VARIABLE)
        braid_syntax_expected(self, "a variable or an IRI");
    return braid_syntax_term(self);
}

place braid_syntax_term(parser *self)
{
    switch (self->token.kind) {
    case TOKEN_VARIABLE:
        return braid_syntax_variable(self);
    case TOKEN_BLANK:
        return labelled_blank(self);
    case TOKEN_IRI:
    case TOKEN_PREFIXED:
        return braid_syntax_iri_constant(self, braid_syntax_iri(self));
    case TOKEN_STRING:
        return constant(self, quoted_literal(self));
    case TOKEN_NUMBER:
        return constant(self, number(self));
    default:
        break;
    }
    const bool is_true = braid_syntax_accept(self, "true");
    if (!is_true && !braid_syntax_accept(self, "false"))
        return (place){0};
    return constant(self, braid_term_literal(is_true ? "true" : "false", BRAID_NS_XSD "boolean"));
}

void braid_syntax_check_unbound(parser *self, const char *at, place target, size_t since)
{
    const variable *named = self->query->variables.items[target.index];
    if (named->bound_at > since)
        braid_syntax_fail(self, at, "Give the result a new name.", "?%s is already bound here", named->name);
}

const char *const *braid_syntax_names(parser *self, const variable_list *variables)
{
    const char **names = checked(self, BRAID_ARENA_NEW(&self->request->arena, const char *, variables->count));
    for (size_t i = 0; i < variables->count; i++)
        names[i] = self->query->variables.items[variables->items[i]]->name;
    return names;
}
