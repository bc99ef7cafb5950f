// Triples with their abbreviations, and property paths.
#include "parser.h"

static bool at_type(const parser *self)
{
    return braid_syntax_at(self, "a") && *self->token.start == 'a';
}

static place link_name(parser *self)
{
    if (!at_type(self))
        return braid_syntax_iri_constant(self, braid_syntax_iri(self));
    braid_syntax_advance(self);
    return braid_syntax_iri_constant(self, BRAID_RDF_TYPE);
}

// ---- Paths ----------------------------------------------------------------------------------------------------------

static path *alternatives(parser *self);

// `first` may be NULL.
static path *new_path(parser *self, path_kind kind, path *first)
{
    path *made = MAKE(self, path);
    made->kind = kind;
    if (first)
        APPEND(self, &made->parts, first);
    return made;
}

static path *link_to(parser *self, place name)
{
    path *made = new_path(self, PATH_LINK, NULL);
    made->link = name;
    return made;
}

static path *negated_set(parser *self)
{
    path *forward = new_path(self, PATH_OTHER_LINK, NULL), *backward = new_path(self, PATH_OTHER_LINK, NULL);
    const bool is_list = braid_syntax_accept(self, "(");
    for (bool more = !is_list || !braid_syntax_at(self, ")"); more; more = is_list && braid_syntax_accept(self, "|")) {
        path *side = braid_syntax_accept(self, "^") ? backward : forward;
        path *excluded = link_to(self, link_name(self));
        APPEND(self, &side->parts, excluded);
    }
    if (is_list)
        braid_syntax_expect(self, ")");
    if (!backward->parts.count)
        return forward;
    path *either = new_path(self, PATH_ALTERNATIVE, new_path(self, PATH_INVERSE, backward));
    if (forward->parts.count)
        APPEND(self, &either->parts, forward);
    return either;
}

static path *primary(parser *self)
{
    if (braid_syntax_accept(self, "!"))
        return negated_set(self);
    if (!braid_syntax_at(self, "("))
        return link_to(self, link_name(self));
    braid_syntax_open(self, "(");
    path *inner = alternatives(self);
    braid_syntax_close(self, ")");
    return inner;
}

static path *element(parser *self)
{
    const bool is_inverse = braid_syntax_accept(self, "^");
    path *made = primary(self);
    if (braid_syntax_accept(self, "?"))
        made = new_path(self, PATH_ZERO_OR_ONE, made);
    else if (braid_syntax_accept(self, "*"))
        made = new_path(self, PATH_ZERO_OR_MORE, made);
    else if (braid_syntax_accept(self, "+"))
        made = new_path(self, PATH_ONE_OR_MORE, made);
    return is_inverse ? new_path(self, PATH_INVERSE, made) : made;
}

static path *separated(parser *self, path_kind kind, const char *separator, path *(*read_part)(parser *self))
{
    path *first = read_part(self);
    if (!braid_syntax_at(self, separator))
        return first;
    path *whole = new_path(self, kind, first);
    while (braid_syntax_accept(self, separator)) {
        path *part = read_part(self);
        APPEND(self, &whole->parts, part);
    }
    return whole;
}

static path *sequence(parser *self)
{
    return separated(self, PATH_SEQUENCE, "/", element);
}

static path *alternatives(parser *self)
{
    return separated(self, PATH_ALTERNATIVE, "|", sequence);
}

// ---- Triples --------------------------------------------------------------------------------------------------------

static step *add_step(parser *self, step_kind kind, place subject, place predicate, place object)
{
    step *added = braid_syntax_step(self, kind, self->group);
    added->places[SUBJECT] = braid_syntax_bind(self, subject);
    added->places[PREDICATE] = braid_syntax_bind(self, predicate);
    added->places[OBJECT] = braid_syntax_bind(self, object);
    return added;
}

void braid_syntax_add_triple(parser *self, place subject, place predicate, place object)
{
    if (self->templates)
        APPEND(self, self->templates, (quad_template){{subject, predicate, object, self->template_graph}});
    else
        add_step(self, STEP_TRIPLE, subject, predicate, object);
}

// As much of a path as can be becomes triples, which are joined in the best order.
static void add_path(parser *self, place from, path *route, place to)
{
    if (route->kind == PATH_LINK) {
        braid_syntax_add_triple(self, from, route->link, to);
    } else if (route->kind == PATH_INVERSE) {
        add_path(self, to, route->parts.items[0], from);
    } else if (route->kind == PATH_SEQUENCE) {
        for (size_t i = 0; i < route->parts.count; i++) {
            const place stop = i + 1 < route->parts.count ? braid_syntax_new_variable(self) : to;
            add_path(self, from, route->parts.items[i], stop);
            from = stop;
        }
    } else {
        add_step(self, STEP_PATH, from, (place){0}, to)->path = route;
    }
}

static place node(parser *self, const char *role);

static bool at_verb(const parser *self)
{
    return at_iri(self) || at_type(self) || self->token.kind == TOKEN_VARIABLE ||
           (!self->templates &&
            (braid_syntax_at(self, "^") || braid_syntax_at(self, "!") || braid_syntax_at(self, "(")));
}

static path *verb(parser *self)
{
    if (!at_verb(self))
        braid_syntax_expected(self, "a predicate");
    if (self->token.kind == TOKEN_VARIABLE)
        return link_to(self, braid_syntax_variable(self));
    return self->templates ? link_to(self, link_name(self)) : alternatives(self);
}

static void properties(parser *self, place subject)
{
    for (bool more = true; more;) {
        path *route = verb(self);
        do
            add_path(self, subject, route, node(self, "an object"));
        while (braid_syntax_accept(self, ","));
        more = false;
        while (braid_syntax_accept(self, ";"))
            more = at_verb(self);
    }
}

static place collection(parser *self)
{
    braid_syntax_open(self, "(");
    const place nil = braid_syntax_iri_constant(self, BRAID_NS_RDF "nil");
    const place head = braid_syntax_at(self, ")") ? nil : braid_syntax_new_blank(self);
    for (place cell = head; !braid_syntax_at(self, ")");) {
        const place member = node(self, "a member of the list, or \")\"");
        const place rest = braid_syntax_at(self, ")") ? nil : braid_syntax_new_blank(self);
        braid_syntax_add_triple(self, cell, braid_syntax_iri_constant(self, BRAID_NS_RDF "first"), member);
        braid_syntax_add_triple(self, cell, braid_syntax_iri_constant(self, BRAID_NS_RDF "rest"), rest);
        cell = rest;
    }
    braid_syntax_close(self, ")");
    return head;
}

static place bracketed_blank(parser *self)
{
    const place blank = braid_syntax_new_blank(self);
    braid_syntax_open(self, "[");
    if (!braid_syntax_at(self, "]"))
        properties(self, blank);
    braid_syntax_close(self, "]");
    return blank;
}

static place node(parser *self, const char *role)
{
    if (braid_syntax_at(self, "("))
        return collection(self);
    if (braid_syntax_at(self, "["))
        return bracketed_blank(self);
    const place found = braid_syntax_term(self);
    if (!found.kind)
        braid_syntax_expected(self, role);
    return found;
}

static size_t triple_count(const parser *self)
{
    return self->templates ? self->templates->count : self->group->children.count;
}

void braid_syntax_triples(parser *self)
{
    const size_t before = triple_count(self);
    const char *start = self->token.start;
    const place subject = node(self, "a triple, or \"}\"");
    if (self->refuses_variables && subject.kind == PLACE_CONSTANT &&
        self->request->constants.items[subject.index].kind == BRAID_TERM_LITERAL)
        braid_syntax_fail(self, start, "A subject is an IRI or a blank node.", "a literal cannot be a subject");
    if (triple_count(self) == before || at_verb(self))
        properties(self, subject);
}
